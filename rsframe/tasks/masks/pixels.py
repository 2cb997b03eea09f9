"""A run's certified masks, and their pixels counted against the true masks."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from rsframe.numerics.arrays import Floats
from rsframe.numerics.validation import require
from rsframe.runfile.certificates import restored
from rsframe.runfile.results import Run
from rsframe.specs.description import classes_in, rebuild
from rsframe.tasks.masks.certificate import MaskCertificate
from rsframe.tasks.masks.targets import IGNORED, true_mask_in

_MOST_CLASSES = 2**12
_MOST_COUNTS = 2**23  # That are in memory at once, unless a single radius has more.


class Pixels(NamedTuple):
    """Counts of pixels at one radius. Each array is (inputs, classes).

    Attributes:
        true: the pixels of each true class. Without labels, all pixels are of one class.
        right: the true pixels that are certified as their class.
        abstained: the true pixels that are not certified as any class.
        predicted: the pixels that are certified as that class, rightly or not.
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


# Testing all pixels takes a while, and the table, the plot and the page each need the result.
_PIXELS = WeakKeyDictionary[Run, dict[float, Pixels]]()


def pixels(run: Run, radius: float) -> Pixels:
    return pixels_at(run, [radius])[0]


def pixels_at(run: Run, radii: Sequence[float] | Floats) -> list[Pixels]:
    """Reading a mask from its line takes longer than testing it, so radii share one reading."""
    known = _PIXELS.setdefault(run, {})
    wanted, step = [radius for radius in radii if radius not in known], 1
    while wanted:
        group, wanted = wanted[:step], wanted[step:]
        for radius, counts in zip(group, _confusions(run, group), strict=True):
            certified = counts[..., :-1]
            right = certified.diagonal(axis1=1, axis2=2).copy()
            known[radius] = Pixels(counts.sum(2), right, counts[..., -1].copy(), certified.sum(1))
            step = 1 + _MOST_COUNTS // (1 + counts.size)
    return [known[radius] for radius in radii]


def _confusions(run: Run, radii: Sequence[float]) -> Floats:
    """(radii, inputs, true class, certified class), with abstentions in a last column."""
    counts = np.zeros((len(radii), len(run.rows), 1, 2))
    if run.invalid:
        return counts
    if run.labelled:
        found = list(pixel_counts(run, radii).values())
        return np.stack(found, axis=1, dtype=float) if found else counts
    for k, row in enumerate(run.rows):
        if row.index not in run.failures:
            masks = map(mask_certificate(run, row.index).at, radii)
            counts[:, k, 0] = [np.bincount(mask.ravel() < 0, minlength=2) for mask in masks]
    # An input that failed is taken to be like the largest, with no pixel certified.
    counts[counts.sum(axis=3) == 0] = 0, counts.sum(axis=3).max(initial=0)
    return counts


def mask_certificate(run: Run, index: int) -> MaskCertificate:
    """An input's certificate, computed from the counts of votes in its line."""
    line, certifier = run.kept[index], rebuild(run.header["certifier"], "certifiers", run.classes)
    evidence = restored(line["evidence"], classes_in(certifier))
    certificate: MaskCertificate = certifier.recompute(evidence, bool(line["assumptions"]))
    return certificate


def pixel_counts(run: Run, radii: Sequence[float]) -> dict[int, NDArray[np.int64]]:
    """See `Run.pixel_counts`."""
    each, classes = dict[int, list[NDArray[np.int64]]](), int(run.header.get("classes") or 1)
    for index, line in run.kept.items():
        if (truth := true_mask_in(line)) is None:
            continue
        masks: Iterable[NDArray[Any]] = [np.full(truth.shape, -1)] * len(radii)
        if index not in run.failures:
            masks = map(mask_certificate(run, index).at, radii)
        counted = truth != IGNORED
        truth = truth[counted].astype(np.int64)
        each[index] = [_confusion(truth, mask[counted]) for mask in masks]
        classes = max([classes, *map(len, each[index])])
    if not each:
        return {}
    found = {index: np.zeros((len(radii), classes, classes + 1), np.int64) for index in each}
    for index, tables in each.items():
        for wide, table in zip(found[index], tables, strict=True):
            wide[: len(table), : len(table)], wide[: len(table), -1] = table[:, 1:], table[:, 0]
    # An input that could not be read is taken to be like the largest, with no pixel certified.
    largest = max(found.values(), key=np.sum)
    unread = np.zeros_like(largest)
    unread[..., -1] = largest.sum(axis=-1)
    return {index: found[index] if index in found else unread.copy() for index in sorted(run.kept)}


def _confusion(truth: NDArray[np.int64], mask: NDArray[Any]) -> NDArray[np.int64]:
    """Pixels by true class and by certified class, with the abstentions in a first column."""
    size = 1 + int(max(truth.max(initial=0), mask.max(initial=0)))
    require(size <= _MOST_CLASSES, "the classes of a mask", "number at most 4,096", size)
    cells = truth * (size + 1) + mask + 1
    return np.bincount(cells, minlength=size * (size + 1)).reshape(size, -1)
