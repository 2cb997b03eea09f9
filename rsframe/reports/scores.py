"""What counts as certified at a radius: whole inputs, or in segmentation their pixels."""

import math
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from rsframe.models.task import SEGMENTATION
from rsframe.numerics.arrays import Floats
from rsframe.numerics.intervals import lower_limit, upper_limit
from rsframe.reports.significance import countings, lead_of_means, numbered
from rsframe.runfile.results import Row, Run

TAIL = 0.025
"""The risk beyond each end of a 95% interval."""
_MASKS_LOOKED_AT = 5


class Pixels(NamedTuple):
    """Counts of pixels at one radius. Each array is (inputs, classes).

    Attributes:
        true: those of each class. Without labels, all pixels are of one class.
        right: those among them that are certified as that class.
        abstained: those among them that are not certified as any.
        predicted: those certified as that class, rightly or not.
    """

    true: Floats
    right: Floats
    abstained: Floats
    predicted: Floats

    def of_class(self, label: int | None) -> "Pixels":
        """`None` stands for all classes."""
        return self if label is None else Pixels(*(one[:, label : label + 1] for one in self))

    def share(self, counts: Floats) -> float:
        return float(counts.sum() / (self.true.sum() or math.nan))

    def mean_iou(self) -> float:
        """Over the classes that occur. An abstention counts against the pixel's true class."""
        union = (self.true + self.predicted - self.right).sum(axis=0)
        ratios = self.right.sum(axis=0)[union > 0] / union[union > 0]
        return float(ratios.mean()) if len(ratios) else math.nan


# Testing all pixels takes a while, and the table, the plot and the page each ask for it.
_PIXELS = WeakKeyDictionary[Run, dict[float, Pixels]]()


def has_masks(run: Run) -> bool:
    return run.task == SEGMENTATION


def pixels(run: Run, radius: float) -> Pixels:
    known = _PIXELS.setdefault(run, {})
    if radius not in known:
        counts = _confusions(run, radius)
        certified = counts[..., :-1]
        right = certified.diagonal(axis1=1, axis2=2).copy()
        known[radius] = Pixels(counts.sum(2), right, counts[..., -1].copy(), certified.sum(1))
    return known[radius]


def _confusions(run: Run, radius: float) -> Floats:
    """(inputs, true class, certified class), with abstentions in a last column."""
    counts = np.zeros((len(run.rows), 1, 2))
    if run.invalid:
        return counts
    if run.labelled:
        found = [own[0] for own in run.pixel_counts([radius]).values()]
        return np.array(found, float) if found else counts
    for k, row in enumerate(run.rows):
        if row.index not in run.failures:
            counts[k, 0] = np.bincount(run.masks(row.index)[1].at(radius).ravel() < 0, minlength=2)
    # An input that failed is taken to be like the largest, with no pixel certified.
    counts[counts.sum(axis=2) == 0] = 0, counts.sum(axis=2).max(initial=0)
    return counts


def _counts(row: Row, labelled: bool) -> bool:
    """Whether the row has the right prediction, or without labels any prediction."""
    return row.correct if labelled else row.prediction is not None


def counted_radii(run: Run) -> Floats:
    """In rising order, the radii of the rows that count."""
    labelled, rows = run.labelled, () if run.invalid else run.rows
    return np.sort([row.radius for row in rows if _counts(row, labelled)])


def largest_radius(run: Run) -> float:
    """The largest finite one that counts. That of pixels is judged from a few masks."""
    radii = counted_radii(run)
    if has_masks(run) and not run.invalid:
        indices = [row.index for row in run.rows if row.index not in run.failures]
        each = (np.unique(run.masks(k)[1].radii) for k in indices[:_MASKS_LOOKED_AT])
        radii = np.concatenate([radii, *each])
    return float(radii[radii < math.inf].max(initial=0))


def scores(run: Run, radius: float) -> tuple[Floats, Floats]:
    """For each row: how much of it counts at that radius, and out of how much."""
    if has_masks(run):
        found = pixels(run, radius)
        return found.right.sum(axis=1), found.true.sum(axis=1)
    labelled = run.labelled
    hits = [_counts(row, labelled) and row.radius >= radius for row in run.rows]
    return np.array(hits, float), np.ones(len(hits))


def shares(run: Run, radii: Sequence[float] | Floats) -> Floats:
    """At each radius, the share that counts; NaN if the run has no figures."""
    if has_masks(run):
        return np.array([one.share(one.right) for one in (pixels(run, r) for r in radii)])
    reached, size = counted_radii(run), math.nan if run.invalid else len(run.rows) or math.nan
    return np.asarray((len(reached) - np.searchsorted(reached, radii)) / size)


def copies(run: Run) -> int:
    """How many rows repeat the input of an earlier row."""
    digests = [row.digest for row in run.rows if row.digest]
    return len(digests) - len(set(digests))


def interval(run: Run, radius: float, risk: float = TAIL) -> tuple[float, float]:
    """The interval of that share over the choice of inputs, with `risk` beyond each end.

    Identical inputs count once; see `countings`. The pixels of one input are far from independent,
    so each input is one observation. That takes no input of the data to have more pixels than the
    largest here.
    """
    hits, totals = scores(run, radius)
    inputs = numbered([row.digest for row in run.rows])
    if not has_masks(run):
        return (
            min(lower_limit(int(hits[k].sum()), len(k), risk) for k in countings(hits, inputs)),
            max(upper_limit(int(hits[k].sum()), len(k), risk) for k in countings(-hits, inputs)),
        )
    weights, gains = totals / totals.max(), (2 * hits - totals) / totals.max()
    ahead, behind = (
        min(lead_of_means(own[k], risk, weights[k]).least for k in countings(own, inputs))
        for own in (gains, -gains)
    )
    return (1 + ahead) / 2, (1 - behind) / 2
