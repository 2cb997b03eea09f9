"""The window's bound: Theorem 2 of Ettedgui et al. (2022), on a camera's parameters.

The smoothed model draws a view's parameters evenly from a box B. So a picture that was changed by s
is smoothed over the views of the original in the window s + B.
Let p(s) be the class's share there. A slack e lowers a share q at one view to no less than
Φ(Φ⁻¹(q) − e/σ), which is convex in q. So the class holds at s if p(s) > p₀ = Φ(e/σ).

Votes come in rounds. A round has a grid of probes, one window apart, and the whole grid is shifted
at random. So every window holds exactly one probe of each round, at a uniform place within it.
If p(s) ≤ p₀, the wealth of that window's votes (see `log_wealth`) ever reaches 1/alpha with a
chance of at most alpha.

The changes are cut into cells. A round is a hit for a cell only if every probe that any of its
windows could hold was asked, and was right. So a cell's wealth is at most that of each of its
windows, whichever probes were left out to save time.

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
from rsframe_image.views import CELLS, CHANGES, WINDOW_CELLS, Views

Counts: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

MOST_VOTES = 10**6
WRONG, RIGHT, NOT_ASKED = range(3)  # The verdicts of a probe.


def share_needed(slack: float, sigma: float) -> float:
    """p₀, which errs high."""
    return min(1.0, float(special.ndtr(slack / sigma)) + 1e-12)


@lru_cache(maxsize=2**16)
def hits_needed(misses: int, p0: float, alpha: float) -> int:
    """The fewest hits with which a cell passes; more than `MOST_VOTES` if no number will do."""
    goal = -math.log(alpha)
    hits = range(MOST_VOTES + 1)
    return bisect.bisect(hits, False, key=lambda h: log_wealth(h, misses, p0) >= goal)


def grid_of(widths: Counts) -> tuple[int, ...]:
    """The probes of a round along each axis, for windows that are so many cells wide."""
    return tuple(1 + CELLS // width for width in widths.tolist())


@lru_cache(maxsize=64)
def _held(width: int, offset: int) -> Floats:
    """Along one axis, 1 for each cell (row) and each probe (column) that its windows may hold.

    The windows of the cell j start between the edges j and j + 1, so they lie within the cells
    from j to j + `width`. The first probe lies in the cell `offset`.
    """
    ahead = offset + width * np.arange(1 + CELLS // width) - np.arange(CELLS)[:, None]
    return ((ahead >= 0) & (ahead <= width)).astype(float)


def _linked(flags: Flags, matrices: list[Floats]) -> Flags:
    """Whether any flag is set that the matrices, one for each axis, link to each place."""
    sums = flags.astype(float)
    for matrix in matrices:  # Each product takes the first axis, and puts its own last.
        sums = sums.reshape(matrix.shape[1], -1).T @ matrix.T
    return sums.reshape([len(matrix) for matrix in matrices]) > 0


class Tally:
    """Each cell's missed rounds so far, and whether it has ever passed."""

    def __init__(self, widths: Counts, p0: float, alpha: float) -> None:
        self.widths, self.p0, self.alpha, self.rounds = widths, p0, alpha, 0
        self.misses = np.zeros((CELLS,) * len(widths), np.int64)
        self.passed = np.zeros(self.misses.shape, bool)

    def _held(self, offsets: Counts) -> list[Floats]:
        return [*map(_held, self.widths.tolist(), offsets.tolist())]

    def probes_for(self, cells: Flags, offsets: Counts) -> Flags:
        """The probes of a round that these cells need, if its first lies in the cell `offsets`."""
        return _linked(cells, [matrix.T for matrix in self._held(offsets)])

    def add(self, offsets: Counts, verdicts: Counts) -> None:
        """Count one more round."""
        self.rounds += 1
        self.misses += _linked(verdicts != RIGHT, self._held(offsets))
        # A cell needs more hits the more it has missed, so most counts need no look.
        misses = int(self.misses[~self.passed].min(initial=self.rounds))
        while self.rounds - misses >= hits_needed(misses, self.p0, self.alpha):
            self.passed |= self.misses == misses
            misses += 1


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
    """The place and the verdicts of each round of votes, in their order.

    Attributes:
        dim: that of the noise: three parameters, and the values of a view.
        slack: the ℓ2 distance by which each view may differ, fixed before any vote.
        widths: the window's width in cells, for each change that has a size.
        rounds: packed bytes. A round has the cell of its first probe along each axis, and then
            the verdict of each probe in row-major order: 0 wrong, 1 for `label`, 2 not asked.
    """

    label: int
    dim: int
    alpha: float
    slack: float
    widths: tuple[int, ...] = attrs.field(converter=tuple)
    rounds: str

    def __attrs_post_init__(self) -> None:
        require(0 <= self.slack < math.inf, "slack", "be a finite length", self.slack)
        require(0 < self.alpha < 1, "alpha", "be a risk", self.alpha)
        usable = 0 < len(self.widths) <= len(CHANGES) and {*self.widths} <= {*WINDOW_CELLS}
        require(usable, "widths", "be those of a window", self.widths)

    @staticmethod
    def stored(offsets: Counts, verdicts: Counts) -> str:
        """`rounds`, from two tables that have a row for each round."""
        return packed(np.hstack([offsets, verdicts]).astype(np.uint8).tobytes())

    @cached_property
    def _each(self) -> tuple[Counts, Counts]:
        axes = len(self.widths)
        length = axes + math.prod(grid_of(np.array(self.widths)))
        table = np.frombuffer(unpacked("rounds", self.rounds, length * MOST_VOTES), np.uint8)
        offsets, verdicts = np.hsplit(table.reshape(-1, length).astype(np.int64), [axes])
        usable = np.all(offsets < self.widths) and np.all(verdicts <= NOT_ASKED)
        require(usable, "rounds", "hold cells of a window, and verdicts", "other numbers")
        idle = np.all(verdicts == NOT_ASKED, axis=1).sum()
        require(not idle, "each round", "have a vote", f"{idle} without any")
        return offsets, verdicts

    @property
    def queries(self) -> int:
        return int(np.sum(self._each[1] != NOT_ASKED))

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
        counts, hits = stages.get("window", {}), int(np.sum(self._each[1] == RIGHT))
        kept = sum(counts.values()), counts.get(self.label, 0)
        rule = f"agree with the row's {kept[1]} of {kept[0]}"
        require(kept == (self.queries, hits), "the votes", rule, f"{hits} of {self.queries}")

    def curve(self, noise: Any, norm: float) -> rs.Curve:
        require(type(noise) is Views, "noise", "be Views", noise)
        require(norm == math.inf, "norm", "be inf, since the changes hold all at once", norm)
        widths = WINDOW_CELLS[noise.sizes > 0]
        require([*self.widths] == [*widths], "widths", f"be the noise's {widths}", self.widths)
        tally = Tally(widths, share_needed(self.slack, noise.sigma), self.alpha)
        for offsets, verdicts in zip(*self._each, strict=True):
            tally.add(offsets, verdicts)
        return _Majority(float(distances(noise)[~tally.passed].min(initial=1)))


@attrs.frozen
class _Majority(rs.Curve):
    """The class keeps half of the votes up to a cell's edge, and nothing is known beyond."""

    tolerance = 0.0

    edge: float

    def bound(self, eps: float) -> float:
        return 0.5 if eps < self.edge else 0.0

    def radius(self) -> float:
        return self.edge
