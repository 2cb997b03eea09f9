"""The cover: Theorem 2 along a curved threat, for the ordinary smoothed classifier.

Every result of a cell lies within its reach of its anchor. So the class holds throughout the cell,
and after any further shift of length `extra`, if its share of the votes at the anchor exceeds the
p₀ whose worst case at the distance reach + extra is ½.

If the share is at most p₀, the wealth M of `rsframe.numerics.wealth` ever reaches 1/a with chance
at most a, so a cell may vote until it passes.

A radius is false only if some cell passes that holds a bad point, which may be taken as fixed
before any vote: the nearest one, or one as near to that as we like. The point lies in one chain of
nested cells. A cell with j tested ancestors has a = alpha/((j + 1)(j + 2)), and those add up to
less than alpha along the chain. Each cell's votes are its own, and its anchor, its reach and j are
fixed before the first of them. All else may depend on any votes so far.
"""

import math
from functools import cached_property, lru_cache

import attrs
import scipy

from rsframe.evidence.cover import OPEN, PASSED, Cell, CoverEvidence, Tally
from rsframe.evidence.measurement import Curve, formula
from rsframe.numerics import margins
from rsframe.numerics.validation import require
from rsframe.numerics.wealth import log_wealth
from rsframe.smoothing.noise import Noise


@lru_cache(maxsize=2**14)
def share_needed(noise: Noise, shift: float, dim: int) -> float:
    """A probability whose worst case after an ℓ2 shift of that length is above ½, or else 1.

    It errs high. The search only proposes a value, and `worst_case` has the last word.
    """

    def surplus(score: float) -> float:
        share = min(float(scipy.special.ndtr(score)), margins.CERTAIN)
        return float(noise.worst_case(share, shift, dim, 2)) - 0.5

    highest = float(scipy.special.ndtri(margins.CERTAIN))
    if not surplus(highest) > 0:
        return 1.0
    step = max(1e-12, noise.worst_case_tolerance / 100)
    score = scipy.optimize.brentq(surplus, 0, highest, xtol=step) if surplus(0) < 0 else 0.0
    while score < highest and not surplus(score) > 0:
        score, step = score + step, 2 * step
    return float(scipy.special.ndtr(score)) if score < highest else 1.0


def log_goal(alpha: float, tested_ancestors: int) -> float:
    """The log M at which a cell passes."""
    return math.log((tested_ancestors + 1) * (tested_ancestors + 2) / alpha)


@attrs.frozen(slots=False)
class Cover(Curve):
    """The radius is the distance to the nearest cell that has not passed."""

    evidence: CoverEvidence
    noise: Noise

    tolerance = 0.0  # The radius is a cell's edge. The certifier leaves room in each cell's test.

    def bound(self, eps: float) -> float:
        return 0.5 if eps < self._radius else 0.0

    def radius(self) -> float:
        return self._radius

    @cached_property
    def _radius(self) -> float:
        half_width = self.evidence.half_width
        failed = (
            cell.box.distance(half_width)
            for cell in self.evidence.cells()
            if cell.fate == OPEN or (cell.fate == PASSED and not self._passes(cell))
        )
        return min(failed, default=half_width)

    def _passes(self, cell: Cell) -> bool:
        seen, tally = self.evidence, cell.tally or Tally(0, 0, 0)
        p0 = share_needed(self.noise, tally.reach + seen.extra, seen.dim)
        goal = log_goal(seen.alpha, cell.tested_ancestors)
        return log_wealth(tally.hits, tally.misses, p0) >= goal


@formula.register
def _of_cover(evidence: CoverEvidence, noise: Noise, norm: float) -> Curve:
    require(norm == math.inf, "norm", "be inf, since the radius is that of a box", norm)
    return Cover(evidence, noise)
