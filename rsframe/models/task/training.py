"""The part of a task that trains a model. Importing this needs no torch."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rsframe.numerics.validation import require

if TYPE_CHECKING:
    from torch import Tensor

Move: TypeAlias = Callable[[NDArray[Any], int], NDArray[Any]]
"""Crops and flips a batch as its images were. The number fills what comes in at the edges."""


class Training:
    """How a task trains a model. With float targets of the outputs' shape, define `loss` alone.

    `outputs` and `targets` are tensors with a row for each noisy input. Every command imports the
    tasks, so use a tensor's own methods, or import torch inside a method.

    Attributes:
        batch_dtype: the NumPy type of a batch of targets.
        score_name: what the mean of `held_out_scores` is called.
        score_is_share: whether that mean is a share that is right, and so shown as a percentage.
    """

    batch_dtype: ClassVar[type] = np.float32
    score_name: ClassVar[str] = "loss"
    score_is_share: ClassVar[bool] = False

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """The number to minimise, as a mean over the rows."""
        raise ValueError(f"the task {self} defines no loss, so its models cannot be trained")

    def held_out_scores(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """Numbers whose mean over the validation data is shown. By default, that is the loss."""
        return self.loss(outputs, targets).expand(len(outputs))

    def require_trainable(self, shape: tuple[int, ...], targets: NDArray[Any]) -> None:
        """Refuse a model if its output for one input, of that `shape`, does not suit the batch."""
        rule = f"give a tensor of the targets' shape {targets.shape[1:]}"
        require(shape == targets.shape[1:], "a model to train", rule, shape)

    def require_targets_kept(self, threat: Any) -> None:
        """Refuse to train under a threat whose changes of an input would make its target wrong."""

    def moved_targets(self, targets: NDArray[Any], move: Move) -> NDArray[Any]:
        """The targets of images that were cropped and flipped. By default they stay as they are."""
        return targets
