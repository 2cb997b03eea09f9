"""The part of a task that scores a run's results, and names them in a report."""

import math
from abc import ABC
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rsframe.numerics.arrays import Floats


class Wording(NamedTuple):
    """A task's own words about one run or group. All are plain text, and may be left empty.

    Attributes:
        legend: what the figures are, below a table. Empty for "<measure> at radius r".
        axis: the label of a plot's vertical axis. Empty for the measure's name.
        marks: short caveats that follow the run's name wherever it is shown.
        caveat: a note below a table, which continues the run's name: "certifies that …".
        guarantee: for the page, what a certificate says, in pieces. Every second piece is bold.
        not_covered: for the page, a limit of the guarantee, which continues the run's name.
        glossary: for the page, sentences that explain the task's own columns.
    """

    legend: str = ""
    axis: str = ""
    marks: tuple[str, ...] = ()
    caveat: str = ""
    guarantee: tuple[str, ...] = ()
    not_covered: str = ""
    glossary: str = ""


class Results(ABC):  # noqa: B024
    """How a task's results are scored and reported.

    By default each input is right or wrong as a whole, up to the `correct_radius` in its row. To
    count parts of inputs instead, such as pixels, define `counted_radii`, `scores`, `shares` and
    `steps` together. Below, `run` is an `rs.Run` and `row` one of its `rs.Row`. A `summary` holds
    the figures of a run or a group under the keys of the JSON report.

    Attributes:
        measure: the name of the share that is right and certified.
        counted: what that is a share of.
    """

    measure: ClassVar[str] = "certified accuracy"
    counted: ClassVar[str] = "inputs"

    def has_target(self, line: Mapping[str, Any]) -> bool:
        """Whether a line of a run file holds a true answer other than a class."""
        return "target" in line

    def kept(self, line: Mapping[str, Any]) -> Any:
        """What `run.kept` holds of an input's line, for the methods below. `None` for nothing."""
        return None

    def counted_radii(self, run: Any) -> Floats:
        """In rising order, the radii of the right answers; without labels, of all answers."""
        radii = _reach(run)
        return np.sort(radii[radii >= 0])

    def scores(self, run: Any, radius: float) -> tuple[Floats, Floats]:
        """Two whole numbers for each row: how much counts at that radius, and out of how much."""
        return (_reach(run) >= radius).astype(float), np.ones(len(run.rows))

    def shares(self, run: Any, radii: Sequence[float] | Floats) -> Floats:
        """At each radius, the share that counts of all the `scores`. NaN if there are none."""
        reached = self.counted_radii(run)
        size = math.nan if run.invalid else len(run.rows) or math.nan
        return np.asarray((len(reached) - np.searchsorted(reached, radii)) / size)

    def steps(self, run: Any, end: float) -> Floats:
        """The radii at which a plot from 0 to `end` evaluates `shares`."""
        return self.counted_radii(run)

    def figures(self, runs: Sequence[Any], radii: Sequence[float]) -> dict[str, Any]:
        """The task's own figures, by their JSON keys, as a mean over seeds of one noise.

        Each is one number, or a list with a share for each radius. NaN stands for no figure.
        """
        return {}

    def columns(self, view: str) -> dict[str, str]:
        """The further columns of a table, as `{JSON key: head}`.

        `view` is `radii`, `brief`, `sigmas` or `classes`. A task with no columns for `classes` has
        no results per class.
        """
        abstentions = {"abstention_rate": "abstentions"} if view == "radii" else {}
        return {} if view == "classes" else {"average_radius": "average radius", **abstentions}

    def by_class(self, summary: Any) -> dict[int, Any]:
        """A summary for each true class, for the view `classes`."""
        return {}

    def true_classes(self, run: Any) -> list[int]:
        """Each row's true class. Empty unless every input has exactly one, and it is known."""
        return []

    def tolerance(self, run: Any) -> object:
        """How near to its target an answer had to be. Runs that differ in it share no table."""
        return None

    def wording(self, summary: Any) -> Wording:
        """The words around the figures. By default they state the certifier's claim."""
        if not summary.claim:
            return Wording()
        return Wording(
            caveat=f"certifies that {summary.claim}.",
            guarantee=("The guarantee is that ", summary.claim, "."),
        )

    def row_in_words(self, run: Any, row: Any, digits: int) -> tuple[str, str]:
        """An input's true answer and the smoothed model's, as short text."""
        truth, answer = (
            ", ".join(f"{one:.{digits}g}" for one in known.get(row.index, ()))
            for known in (run.targets, run.values)
        )
        return truth, answer

    def error_in_words(self, answer: str) -> str:
        """Why an input counts at no radius, given its answer from `row_in_words`."""
        return f"{answer or 'an answer'}, which is not surely right"


def _reach(run: Any) -> Floats:
    """For each row, the radius up to which it counts, or −1 if it never does."""
    if run.invalid:
        return np.full(len(run.rows), -1.0)
    if run.labelled:
        return np.array([row.radius if row.prediction == row.label else -1.0 for row in run.rows])
    return np.array([-1.0 if row.prediction is None else row.radius for row in run.rows])
