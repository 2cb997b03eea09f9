"""Training the denoiser in front of a fixed classifier."""

from typing import TYPE_CHECKING

import attrs

import rsframe as rs
from rsframe.numerics import require
from rsframe_objectives.common import amount, count, log_probabilities

if TYPE_CHECKING:
    from torch import Tensor


@attrs.frozen(kw_only=True)
class Denoise(rs.Objective):
    """Salman et al. (2020): the squared error of the denoiser of a `Denoised`, and nothing else.

    `stability` weighs a further term: the cross-entropy of the classifier on denoised inputs,
    against its own class for the clean ones. Neither term uses the labels.
    """

    stability: float = amount(0.0)
    copies: int = count(1)

    denoiser_only = True

    @property
    def any_task(self) -> bool:
        return not self.stability

    def loss(self, step: rs.Step) -> "Tensor":
        cleaned = step.denoised(step.noisy(step.draw(self.copies)))
        clean, rule = step.clean, f"have the shape of its queries, {tuple(cleaned.shape[2:])}"
        require(
            clean.shape == cleaned.shape[1:],
            "a noise's noiseless input",
            rule,
            tuple(clean.shape[1:]),
        )
        error = (cleaned - clean).square().mean()
        if not self.stability:
            return error
        assert isinstance(step.h, rs.Denoised)
        own, scores = (step.h.answer_of(step.h.h, x) for x in (clean, cleaned.flatten(0, 1)))
        classes = own.argmax(1).repeat(self.copies)[:, None]
        loss: Tensor = error - self.stability * log_probabilities(scores).gather(1, classes).mean()
        return loss
