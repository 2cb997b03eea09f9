"""Training in classification."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rsframe.models.task.training import Training
from rsframe.numerics.validation import require

if TYPE_CHECKING:
    from torch import Tensor


class ClassTraining(Training):
    """Cross-entropy on logits."""

    batch_dtype, score_name, score_is_share = np.int64, "accuracy", True

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        return -outputs.log_softmax(-1).gather(-1, targets[:, None]).mean()

    def held_out_scores(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        return outputs.argmax(1) == targets

    def require_trainable(self, shape: tuple[int, ...], targets: NDArray[Any]) -> None:
        require(len(shape) == 1, "a model to train", "give a tensor of one score per class", shape)
        require_among_classes(targets, shape[0])


def require_among_classes(labels: NDArray[Any], classes: int) -> None:
    rule = f"be one of the model's classes, 0 to {classes - 1}"
    for label in int(labels.min()), int(labels.max()):
        require(0 <= label < classes, "each label", rule, label)
