"""The task of regression."""

import math
import warnings
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from rsframe.data.dataset import Data
from rsframe.data.layout import noiseless_answers
from rsframe.errors import SmoothingWarning
from rsframe.models.classifier import BaseClassifier
from rsframe.models.task import Task, Wording
from rsframe.models.task.outputs import NAN, as_numbers
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require
from rsframe.reports.summary import Summary
from rsframe.runfile.results import Run
from rsframe.smoothing.noise import Noise
from rsframe.tasks.numbers.certificate import ValueCertificate
from rsframe.tasks.numbers.median import Median

if TYPE_CHECKING:
    from torch import Tensor

MOST_OUTPUTS = 1000
_FEWEST_PAIRS = 5


class Regression(Task):
    """One number per input, or several. An input is right if its median stays near its target."""

    name = "regression"
    default_certifier = "median"
    faults: ClassVar[Mapping[int, str]] = {NAN: "the model returned NaN or inf, which has no rank"}
    score_name = "mean absolute error"
    measure = "share within tolerance"
    default_rule = Median()

    def checked(self, output: Any, count: int) -> Array:
        output, floats = as_numbers(output, "numbers")
        xp, shape = array_namespace(output), tuple(output.shape)
        # A model that ends in squeeze() drops the axis of one input.
        if not ((len(shape) in (1, 2) and shape[0] == count) or (count == 1 and len(shape) < 2)):
            raise ValueError(
                f"the model must return one number or one row of numbers per input, but gave "
                f"shape {shape} for {count} inputs"
            )
        output = xp.reshape(output if floats else xp.astype(output, xp.float64), (count, -1))
        size = output.shape[1]
        require(1 <= size <= MOST_OUTPUTS, "the outputs", f"number 1 to {MOST_OUTPUTS}", size)
        return output

    def require_same_classes(
        self, data: Data, h: BaseClassifier, noise: Noise | None, classes: int | None
    ) -> None:
        """Refuse targets that seem to be in other units than the model's outputs."""
        found = noiseless_answers(data.spread().values(), h, noise)
        pairs = [
            np.stack([answer, target]) for target, answer in found if answer.shape == target.shape
        ]
        if len(pairs) < _FEWEST_PAIRS or len({pair.shape for pair in pairs}) > 1:
            return
        for outputs, targets in np.transpose(pairs):
            if not _in_other_units(outputs, targets):
                continue
            message = (
                f"the model's outputs lie from {outputs.min():.4g} to {outputs.max():.4g}, and "
                f"the targets from {targets.min():.4g} to {targets.max():.4g}, so their units "
                "seem to differ. If the model was trained on scaled targets, undo the scaling "
                "in the model, or scale the targets alike. To certify the model's own values, "
                "leave the targets out (--ignore-columns, --arrays)"
            )
            if not 1 / 2 <= outputs.std() / targets.std() <= 2:
                raise ValueError(message)
            # With the same spread the model may merely be biased, and its poor figure is then true.
            warnings.warn(message, SmoothingWarning, 2)

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """The absolute error. The median minimises it, and the median is what gets certified."""
        return (outputs - targets.to(outputs.dtype)).abs().mean()

    def correct_radius(self, certificate: ValueCertificate, target: Any) -> float | None:
        return certificate.radius_for(target)

    def result_keys(self, certificate: ValueCertificate, target: Any) -> dict[str, Any]:
        value = np.ravel(certificate.value).tolist()
        return {"value": value} | super().result_keys(certificate, target)

    def errors(self, run: Run) -> dict[int, float]:
        """See `Run.errors`."""
        both = sorted(run.values.keys() & run.targets.keys())
        return {k: float(np.abs(np.subtract(run.values[k], run.targets[k])).mean()) for k in both}

    def figures(self, runs: Sequence[Run], radii: Sequence[float]) -> dict[str, float]:
        errors = [error for run in runs for error in self.errors(run).values()]
        return {"mean_error": fmean(errors) if errors else math.nan}

    def columns(self, view: str) -> dict[str, str]:
        error = {"mean_error": "mean absolute error"}
        if view in ("radii", "brief"):
            return super().columns("brief") | error | super().columns(view)
        return super().columns(view)

    def tolerance(self, run: Run) -> str:
        return run.claim  # It states the tolerance.

    def wording(self, summary: Summary) -> Wording:
        claim, labelled = summary.claim, summary.labelled
        legend = f"The share of inputs at which, up to radius r, {claim} of the target"
        return Wording(
            legend=legend if labelled else "",
            axis=f"{summary.measure}: {claim}",
            caveat="" if labelled else f"certifies that {claim} of its value.",
            guarantee=(
                "The model gives numbers, and the vote takes their median. The guarantee is that ",
                claim,
                f" of the {'true value' if labelled else 'value given'}, and not that it stays the "
                "same.",
            ),
        )

    def error_in_words(self, answer: str) -> str:
        return f"{answer}, which is not surely within the tolerance"

    def answer_columns(
        self, found: Any, target: Any, names: Mapping[int, str], shape: tuple[int, ...]
    ) -> dict[str, Any]:
        columns = {"prediction": found.value, "low": found.low, "high": found.high}
        if target is not None:
            size = np.size(found.low)
            require(len(target) == size, "the target", f"hold {size} numbers", target)
            columns["target"] = target
        return self.numbered_columns(columns)

    def answer_figures(self, found: Any, target: Any) -> dict[str, float]:
        figures = super().answer_figures(found, target)
        if target is None or found.value is None:
            return figures
        error = float(np.abs(found.value - target).mean())
        return {"a mean absolute error of {:.4g}": error} | figures


def _in_other_units(outputs: NDArray[Any], targets: NDArray[Any]) -> bool:
    """Whether the outputs are of another size, and lie apart from the targets or follow them.

    The outputs of a model that is merely poor lie among the targets, and do not follow them well.
    """
    if not (np.ptp(outputs) and np.ptp(targets)):
        return False
    if 1 / 2 <= np.linalg.norm(outputs) / np.linalg.norm(targets) <= 2:
        return False
    if outputs.max() < targets.min() or targets.max() < outputs.min():
        return True
    shifted = abs(outputs.mean() - targets.mean()) > targets.std()
    stretched = not 1 / 5 <= outputs.std() / targets.std() <= 5
    return bool((shifted or stretched) and np.corrcoef(outputs, targets)[0, 1] > 0.7)
