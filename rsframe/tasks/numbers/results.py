"""Results in regression, where an input is right if its median stays near its target."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from rsframe.models.task.results import Results, Wording
from rsframe.reports.summary import Summary
from rsframe.runfile.results import Run


class NumberResults(Results):
    measure = "share within tolerance"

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
