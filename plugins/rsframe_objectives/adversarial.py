"""Training on shifts that an attack on the smoothed classifier finds.

Under a threat, the attack keeps to its shifts. `ramp` is the share of the training over which the
attack sets in. Unlike the authors' attacks, these do not clip to [0, 1]: a certificate covers
shifts out of that range too.
"""

from typing import TYPE_CHECKING, Any

import attrs

import rsframe as rs
from rsframe.numerics import require
from rsframe_objectives.common import amount, count, log_mean, log_probabilities

if TYPE_CHECKING:
    from torch import Tensor


def _attack(step: rs.Step, noise: Any, steps: int, size: float, most: float) -> "Tensor":
    """Shifts that lower the true class's mean probability, by gradient steps of length `size`.

    They are kept within the ℓ2 length `most`.
    """
    import torch

    shifts = step.x.new_zeros(len(step.x), step.dim)
    with step.evaluating():
        for _ in range(steps):
            scores = step.scores(step.noisy(noise, shifts.requires_grad_()))
            kept = step.of_true_class(log_mean(log_probabilities(scores))).sum()
            (slope,) = torch.autograd.grad(kept, shifts)
            slope = slope.nan_to_num(0, 0, 0)
            shifts = shifts.detach() - size * torch.nn.functional.normalize(slope, eps=1e-30)
            length = shifts.norm(dim=1, keepdim=True).clamp(min=1e-30)
            shifts = shifts * (most / length).clamp(max=1)
    return shifts


class _Adversarial(rs.Objective):
    def check(self, noise: rs.Noise | None, threat: rs.Threat | None) -> None:
        super().check(noise, threat)
        rule = f"be one that is added to the input, for the attack of {type(self).__name__}"
        require(noise and noise.additive, "noise", rule, noise)


@attrs.frozen(kw_only=True)
class SmoothAdv(_Adversarial):
    """Salman et al. (2019): cross-entropy on noisy copies of the worst shift within `epsilon`.

    By default `epsilon` is two sigmas. The attack and the loss use the same noise.
    """

    epsilon: float | None = amount(None)
    steps: int = count(2)
    copies: int = count(2)
    ramp: float = amount(0.2)

    def loss(self, step: rs.Step) -> "Tensor":
        noise = step.draw(self.copies)
        most = step.ramp(self.ramp) * (2 * step.sigma if self.epsilon is None else self.epsilon)
        shifts = _attack(step, noise, self.steps, 2 * most / self.steps, most)
        return step.cross_entropy(step.scores(step.noisy(noise, shifts)))


@attrs.frozen(kw_only=True)
class SmoothMix(_Adversarial):
    """Jeong et al. (2021): on the way to an unbounded attack, the answer must grow unsure in step.

    The attack takes `steps` of length `step_size`, by default one sigma. `weight` is their η. That
    term counts only for inputs that are classified rightly.
    """

    weight: float = amount(5.0)
    steps: int = count(4)
    step_size: float | None = amount(None)
    copies: int = count(2)
    ramp: float = amount(0.2)

    def loss(self, step: rs.Step) -> "Tensor":
        noise = step.draw(self.copies)
        size = step.sigma if self.step_size is None else self.step_size
        far = _attack(step, noise, self.steps, size, size * self.steps)
        scores, way = step.scores(step.noisy(noise)), far.new_empty(len(far), 1).uniform_(0, 0.5)
        allowed = scores[0].isfinite()  # A masked class gets no share of the doubt.
        unsure = allowed / allowed.sum(-1, keepdim=True)
        mean = scores.softmax(-1).mean(0)
        target, right = (1 - way) * mean + way * unsure, mean.argmax(1) == step.y
        mixed = log_probabilities(step.scores(step.noisy(noise, way * far)))
        divergence = (right * (target * (target.clamp(min=1e-30).log() - mixed)).sum(-1)).mean()
        return step.cross_entropy(scores) + step.ramp(self.ramp) * self.weight * divergence
