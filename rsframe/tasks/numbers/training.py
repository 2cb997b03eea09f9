"""Training in regression."""

from typing import TYPE_CHECKING

from rsframe.models.task.training import Training

if TYPE_CHECKING:
    from torch import Tensor


class NumberTraining(Training):
    """The absolute error. The median minimises it, and the median is what gets certified."""

    score_name = "mean absolute error"

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        return (outputs - targets.to(outputs.dtype)).abs().mean()
