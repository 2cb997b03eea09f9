"""A loss on the lead that `StickerNC` certifies."""

import math
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import rsframe as rs
from rsframe.numerics import non_negative, require, whole_from
from rsframe_image.sticker import Sticker, bands_met

if TYPE_CHECKING:
    from torch import Tensor

_SHARPNESS = 4.0  # Of a band's soft vote, as a factor on its log probabilities.
_SOFTNESS = 2.0  # In votes: a lead this far from 0 is still worth pushing.
_NO_RIVAL = 1e6


@attrs.frozen(kw_only=True)
class Lead(rs.Objective):
    """Cross-entropy on all bands of an input at once, and a term for the class's worst lead.

    That lead is the certificate's own, at the worst place of a sticker and against the worst rival,
    counted in soft votes.

    Args:
        side: that of the sticker.
        weight: of the term for the lead.
        ramp: the share of the training over which that term sets in.
    """

    side: int = attrs.field(default=5, validator=whole_from(1))
    weight: float = attrs.field(default=2.0, validator=non_negative)
    ramp: float = attrs.field(default=1.0, validator=non_negative)

    def check(self, noise: Any, threat: rs.Threat | None) -> None:
        Sticker().check(noise, 0)

    def loss(self, step: rs.Step) -> "Tensor":
        import torch

        bands: Any = step.noise
        columns = step.dim
        rule = f"be at most {columns - bands.width}, or else a sticker meets every band"
        require(self.side + bands.width <= columns, "side", rule, self.side)
        scores = step.scores(step.noisy(step.every_draw()))
        # Not voting is one more class, whose probability is the threshold.
        logs = scores.log_softmax(-1).clamp(min=-1e4)
        silence = torch.full_like(logs[..., :1], math.log(max(bands.threshold, 1e-30)))
        votes = (_SHARPNESS * torch.cat([logs, silence], -1)).softmax(-1)[..., :-1]

        first = np.arange(columns - self.side + 1) - (bands.width - 1)
        count = bands_met(columns, bands.width, self.side)
        untouched = votes.new_tensor((np.arange(columns) - first[:, None]) % columns >= count)
        left = torch.einsum("pb,bic->pic", untouched, votes)
        leads = (step.of_true_class(left)[..., None] - left).amin(0) - count
        worst = -(-leads.scatter(-1, step.y[:, None], _NO_RIVAL)).logsumexp(-1)
        shortfall = torch.nn.functional.softplus(-worst / _SOFTNESS).mean()
        return step.cross_entropy(scores) + step.ramp(self.ramp) * self.weight * shortfall
