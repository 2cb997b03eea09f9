"""The abstract training loss, and the default one. Importing this needs no torch."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import attrs

from rsframe.numerics.limits import MOST_COPIES, bounded
from rsframe.numerics.validation import require
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Threat
from rsframe.training.step import Step

if TYPE_CHECKING:
    from torch import Tensor


class Objective(ABC):
    """A loss for training under noise. Define `loss`.

    Subclasses are `@attrs.frozen`, since a checkpoint notes their fields. Plugins are imported by
    every command, so use a tensor's own methods, or import torch inside `loss`.

    Attributes:
        denoiser_only: whether it trains the denoiser of a `Denoised`, and nothing else.
    """

    denoiser_only = False

    @property
    def any_task(self) -> bool:
        """Whether it suits every task, as `step.task_loss` does, and not only classification."""
        return False

    @abstractmethod
    def loss(self, step: Step) -> "Tensor":
        """The number to minimise on one batch."""

    def check(self, noise: Noise | None, threat: Threat | None) -> None:
        """Raise `ValueError` for a noise or threat that the loss does not suit, such as `None`."""
        require(noise is not None, "noise", f"be given for {type(self).__name__}", noise)


@attrs.frozen
class Augment(Objective):
    """Cross-entropy on noisy copies, as Cohen, Rosenfeld and Kolter (2019) train.

    For a task other than classification, it is that task's loss.
    """

    copies: int = 1

    any_task = True

    def __attrs_post_init__(self) -> None:
        bounded("copies", self.copies, 1, MOST_COPIES)

    def loss(self, step: Step) -> "Tensor":
        noise = step.draw(self.copies, own_changes=True)
        return step.task_loss(step.scores(step.noisy(noise)))

    def check(self, noise: Noise | None, threat: Threat | None) -> None:
        """With no noise it is ordinary training."""
