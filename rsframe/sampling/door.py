"""Where a lone input meets a model. In a run or a deployment, the two have met already."""

from rsframe.data.matching import input_for
from rsframe.models.checked import carries_checks
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require_type
from rsframe.smoothing.threat import Threat


def matched_input(
    x: Array, h: BaseClassifier, threat: Threat | None
) -> tuple[Array, BaseClassifier]:
    """The input as an array, and the model in the form that takes it, such as behind a frame."""
    require_type("h", h, BaseClassifier, "; wrap it in TorchClassifier or FunctionClassifier")
    return (x, h) if carries_checks(h) else input_for(x, h, threat)
