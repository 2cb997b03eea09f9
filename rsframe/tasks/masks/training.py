"""Training in segmentation."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rsframe.models.task.training import Move, Training
from rsframe.numerics.validation import require
from rsframe.tasks.classes.training import require_among_classes
from rsframe.tasks.masks.targets import IGNORED

if TYPE_CHECKING:
    from torch import Tensor


class MaskTraining(Training):
    """Cross-entropy over the pixels that are not ignored."""

    batch_dtype, score_name, score_is_share = np.int64, "accuracy", True

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        counted = targets != IGNORED
        logs = outputs.movedim(1, -1).log_softmax(-1)
        losses = -logs.gather(-1, (targets * counted)[..., None])[..., 0]
        return losses.where(counted, 0).mean() / counted.float().mean().clamp(min=1e-12)

    def held_out_scores(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        return (outputs.argmax(1) == targets)[targets != IGNORED]

    def require_trainable(self, shape: tuple[int, ...], targets: NDArray[Any]) -> None:
        rule = f"give a tensor of one score per class and pixel of {targets.shape[1:]}"
        require(shape[1:] == targets.shape[1:], "a model to train", rule, shape)
        require_among_classes(np.where(targets != IGNORED, targets, 0), shape[0])

    def require_targets_kept(self, threat: Any) -> None:
        if not threat.additive:
            raise ValueError(
                f"the threat ({threat.name}) may move an image, and its mask would stay"
            )

    def moved_targets(self, targets: NDArray[Any], move: Move) -> NDArray[Any]:
        return move(targets, IGNORED)
