"""From a bound at single shifts to one over a whole ball of them.

With upper limits the bound may dip below ½ and rise again, so the continuum between the shifts that
were evaluated is covered by the most that any probability can drift.
"""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from rsframe.numerics import margins
from rsframe.numerics.radial_law import RadialLaw
from rsframe.numerics.search import least
from rsframe.numerics.sphere import sphere_cap

AtShift = Callable[[float], float]


class Drift:
    """An upper bound on the total variation between a falling radial noise and its shift by t.

    That distance is P(|z₁| < t/2), which is concave in t. So the ray from the origin through any
    tabulated point lies above it from that point on.
    """

    def __init__(self, law: RadialLaw) -> None:
        # The slab |z₁| < t/2 holds less of a larger sphere, so counting each shell of the law at
        # its inner radius errs high.
        radii = law.at_score(np.linspace(-7, 7, 1401))
        weights = np.diff(law.cdf(radii), append=1.0)
        self._shift = law.scale * 2.0 ** np.append(np.arange(-40, -3, 2), np.arange(-3, 4, 0.25))
        height = self._shift[:, None] / (2 * radii)
        slab = 1 - 2 * sphere_cap(height, law.dim)
        if law.dim == 2:
            # In the plane `sphere_cap` is off by up to 5e-9 near height 0, which is all of a thin
            # slab. There the share is an arc of a circle.
            thin = height < 1e-5
            slab[thin] = np.arcsin(height[thin]) * 2 / np.pi
        self._moved = (slab @ weights + margins.DRIFT_TAIL) * margins.DRIFT_FACTOR

    def at(self, shift: float) -> float:
        """The most that the probability changes over a shift of that length."""
        index = max(int(np.searchsorted(self._shift, shift, side="right")) - 1, 0)
        return float(self._moved[index] * max(1.0, shift / self._shift[index]))

    def reach(self, margin: float) -> float:
        """A length of shift over which the probability changes by at most `margin`."""
        index = int(np.searchsorted(self._moved, margin, side="right")) - 1
        return 0.0 if index < 0 else float(self._shift[index] * margin / self._moved[index])


drift_of = lru_cache(maxsize=64)(Drift)


def first_crossing(
    at: AtShift, drift: Drift, rtol: float, most_steps: int, start: float = 0.0
) -> float:
    """A radius within which the bound stays above ½, found by walking outward. It errs low.

    The walk begins at `start`, which must be such a radius itself.
    """
    covered, stride = start, 0.0
    for _ in range(most_steps):
        # A shift covers `reach` on either side of it. So it may lie a `stride` beyond what is
        # covered, as long as it reaches back; if it does not, try a shorter stride.
        shift = covered + stride
        reach = drift.reach(at(shift) - 0.5)
        if reach < stride:
            stride = 0.0 if stride < rtol * covered else min(stride / 2, (stride + reach) / 3)
            continue
        covered = shift + reach
        if reach <= rtol * covered and not stride:
            break
        stride = 0.3 * reach if reach > rtol * covered else 0.0
    return covered


def infimum(at: AtShift, below: AtShift, drift: Drift, eps: float, most_splits: int) -> float:
    """A lower bound on `at` over [0, eps]. `below(s)` is a looser bound on all of [0, s]."""
    at, below = cache(at), cache(below)
    lowest = at(eps)

    def floor(span: tuple[float, float]) -> float:
        nonlocal lowest
        start, end = span
        lowest = min(lowest, at(start), at(end))
        # Whichever way a point divides the span, the drifts to its ends add up to at most this.
        moved = 2 * drift.at((end - start) / 2)
        covered = min((at(start) + at(end) - moved) / 2, at(start), at(end))
        return covered if covered >= lowest - 1e-4 else max(covered, below(end))

    def split(span: tuple[float, float], value: float) -> list[tuple[float, float]] | None:
        middle = sum(span) / 2
        return None if value >= lowest - 1e-4 else [(span[0], middle), (middle, span[1])]

    return least([(0.0, eps)], floor, split, most_splits) or 0.0
