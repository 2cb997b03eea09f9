"""The window's bound: Theorem 2 of Ettedgui et al. (2022), on a camera's parameters.

The smoothed model draws a view's parameters evenly from a box B. So a picture that was changed by s
is smoothed over the views of the original in the window s + B.
Let p(s) be the class's share there. A slack e lowers a share q at one view to no less than
Φ(Φ⁻¹(q) − e/σ), which is convex in q. So the class holds at s if p(s) > p₀ = Φ(e/σ).

Votes are drawn evenly from all the windows together. If p(s) ≤ p₀, the wealth of the votes within
that window (see `log_wealth`) ever reaches 1/alpha with a chance of at most alpha. The changes are
cut into 16 cells an axis, and the votes are sorted into 32 cells of the same width. A cell of
changes counts its hits where all of its windows overlap, and its misses wherever any of them lies.
Its wealth is then at most that of each of its windows.

A radius is false only if the cell of the nearest bad change passes. The model fixes that change
before any vote, so every cell may use all of alpha, however often the votes are looked at.
"""

import bisect
import math
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy import special

import rsframe as rs
from rsframe.numerics import Floats, log_wealth, packed, require, unpacked
from rsframe_image.views import CHANGES, Views

Counts: TypeAlias = NDArray[np.int64]

CELLS = 16  # Along each axis, of the changes and of one window. All windows span twice as many.
MOST_VOTES = 10**7


def share_needed(slack: float, sigma: float) -> float:
    """p₀, which errs high."""
    return min(1.0, float(special.ndtr(slack / sigma)) + 1e-12)


@lru_cache(maxsize=2**16)
def hits_needed(misses: int, p0: float, alpha: float) -> int:
    """The fewest hits with which a cell passes; more than `MOST_VOTES` if no number will do."""
    goal = -math.log(alpha)
    hits = range(MOST_VOTES + 1)
    return bisect.bisect(hits, False, key=lambda h: log_wealth(h, misses, p0) >= goal)


def passed(hits: Counts, misses: Counts, p0: float, alpha: float) -> NDArray[np.bool_]:
    distinct, places = np.unique(misses, return_inverse=True)
    needed = np.array([hits_needed(count, p0, alpha) for count in distinct.tolist()])
    return np.asarray(hits >= needed[places].reshape(hits.shape))


def hits_and_misses(cells: Counts, right: NDArray[np.bool_]) -> tuple[Counts, Counts]:
    """For each cell of the changes, from each vote's cell along each axis and its verdict.

    The windows of the cell j start between the edges j and j + 1, and are `CELLS` wide.
    """
    overlap = _sums(cells[right], 1, CELLS)
    anywhere = _sums(cells[~right], 0, CELLS + 1)
    return overlap, anywhere


def _sums(cells: Counts, start: int, stop: int) -> Counts:
    """For each j, the number of votes in the cells from j + `start` to before j + `stop`."""
    shape, first = (2 * CELLS + 1,) * cells.shape[1], np.arange(CELLS)
    places = np.ravel_multi_index(tuple(cells.T + 1), shape)
    counts = np.bincount(places, minlength=math.prod(shape)).reshape(shape)
    for axis in range(len(shape)):
        running = counts.cumsum(axis)
        counts = running.take(first + stop, axis) - running.take(first + start, axis)
    return counts


@lru_cache(maxsize=16)
def distances(noise: Views) -> Floats:
    """For each cell, the radius from which the changes reach into it. It errs low."""
    edges = np.linspace(noise.changes[0], noise.changes[1], CELLS + 1)
    found = np.zeros(())
    for axis in np.flatnonzero(noise.sizes):
        # The angle's edges are exact. Those of the two factors pass through a logarithm.
        shares = np.linspace(-1, 1, CELLS + 1)
        if axis:
            shares = np.expm1(edges[:, axis]) / noise.sizes[axis] * (1 - 1e-9)
        found = np.maximum.outer(found, np.maximum(0, np.maximum(shares[:-1], -shares[1:])))
    return np.abs(found)  # No cell lies at -0.0.


@attrs.frozen
class WindowVotes(rs.Measurement):
    """The cell and the verdict of each vote.

    Attributes:
        dim: that of the noise: three parameters, and the values of a view.
        slack: the ℓ2 distance by which each view may differ, fixed before any vote.
        axes: the number of changes that have a size.
        votes: packed, two bytes a vote, the lower first. They hold twice the number of the vote's
            cell, in row-major order, and 1 more if the vote was for `label`.
    """

    label: int
    dim: int
    alpha: float
    slack: float
    axes: int
    votes: str

    def __attrs_post_init__(self) -> None:
        require(0 <= self.slack < math.inf, "slack", "be a finite length", self.slack)
        require(0 < self.alpha < 1, "alpha", "be a risk", self.alpha)
        require(self.axes in (1, 2, 3), "axes", "be 1, 2 or 3", self.axes)

    @staticmethod
    def stored(cells: Counts, right: NDArray[np.bool_]) -> str:
        numbers = np.ravel_multi_index(tuple(cells.T), (2 * CELLS,) * cells.shape[1])
        return packed(np.sort(2 * numbers + right).astype("<u2").tobytes())

    @cached_property
    def _each(self) -> tuple[Counts, NDArray[np.bool_]]:
        numbers = np.frombuffer(unpacked("votes", self.votes, 2 * MOST_VOTES), "<u2")
        cells = np.unravel_index(numbers // 2, (2 * CELLS,) * self.axes)
        return np.stack(cells, axis=1), numbers % 2 == 1

    @property
    def queries(self) -> int:
        return len(self._each[1])

    @property
    def grey_levels(self) -> float:
        """The slack as a root mean square over a view's values, in 255ths."""
        return 255 * self.slack / math.sqrt(self.dim - len(CHANGES))

    def in_words(self) -> str:
        levels = math.floor(100 * self.grey_levels) / 100
        return (
            f"each view may then differ by a further {levels:g} grey levels (root mean square), "
            "within which smooth resampling is measured, not proved, to stay"
        )

    def figures(self) -> dict[str, float]:
        return {"the slack, in grey levels of 255 (root mean square)": self.grey_levels}

    def check_votes(self, stages: Any) -> None:
        counts, hits = stages.get("window", {}), int(self._each[1].sum())
        kept = sum(counts.values()), counts.get(self.label, 0)
        rule = f"agree with the row's {kept[1]} of {kept[0]}"
        require(kept == (self.queries, hits), "the votes", rule, f"{hits} of {self.queries}")

    def curve(self, noise: Any, norm: float) -> rs.Curve:
        require(type(noise) is Views, "noise", "be Views", noise)
        require(norm == math.inf, "norm", "be inf, since the changes hold all at once", norm)
        reach = distances(noise)
        require(self.axes == reach.ndim, "axes", f"be the noise's {reach.ndim}", self.axes)
        p0 = share_needed(self.slack, noise.sigma)
        failed = ~passed(*hits_and_misses(*self._each), p0, self.alpha)
        return _Majority(float(reach[failed].min(initial=1)))


@attrs.frozen
class _Majority(rs.Curve):
    """The class keeps half of the votes up to a cell's edge, and nothing is known beyond."""

    tolerance = 0.0

    edge: float

    def bound(self, eps: float) -> float:
        return 0.5 if eps < self.edge else 0.0

    def radius(self) -> float:
        return self.edge
