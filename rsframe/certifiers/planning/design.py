"""The probe that promises the largest radius, given the error rate at each distance.

At one shift, any family of probes acts as a single weight w(t), which proves

    ∫ min(w, q) − (mass of w) · (upper limit on the error rate under w).

A little more w on one sphere gains the share of that sphere on which the shifted noise q exceeds w,
and costs a price: the error rate there, plus what a finite budget adds. So the best w is the level
of q at the rim of the cap whose share is that price. Nothing here is a bound; it only chooses.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from rsframe.numerics.arrays import Floats
from rsframe.numerics.intervals import upper_limit
from rsframe.numerics.inverses import normal_quantile
from rsframe.numerics.quadrature import gauss_panels
from rsframe.numerics.radial_law import RadialLaw
from rsframe.numerics.search import last_above_half
from rsframe.numerics.shifted import Shifted
from rsframe.numerics.sphere import coordinate_at_score
from rsframe.smoothing.derived_noise import Tabulated

ErrorRate = Callable[[Floats], Floats]

_SCORES = np.linspace(-7, 7, 141)
_KNOT_SCORES = np.array([-4, -3, -2.3, *np.arange(-1.8, 2, 0.4), 2.3, 3, 4, 5])


class Design(NamedTuple):
    probe: Tabulated
    radius: float


@lru_cache(maxsize=64)
def _elevations(dim: int) -> Floats:
    return np.asarray(np.arcsin(coordinate_at_score(_SCORES, dim)))


def design(
    law: RadialLaw, error_rate: ErrorRate, n: int, alpha: float, rtol: float = 5e-3
) -> Design | None:
    """The best falling probe for `n` queries and the radius it promises, if there is one."""
    weights: dict[float, tuple[Floats, Floats, Floats]] = {}

    def promise(shift: float) -> float:
        shifted = Shifted(law, max(shift, 1e-3 * law.scale))
        y, width = gauss_panels(np.log(np.unique(shifted.cuts())), 12 if law.flat else 4)
        t, log_size = np.exp(y), law.dim * y + np.log(np.maximum(width, 1e-300))
        errors, rim = error_rate(t), shifted.rim(t, law.support)
        price = errors + upper_limit(0, n, alpha)
        for _ in range(3):  # The price depends on the mean error rate, which depends on w.
            score = -normal_quantile(np.minimum(price, 1))
            elevation = np.interp(score, _SCORES, _elevations(law.dim))
            level = np.where(
                (elevation > rim) & (price < 1), shifted.log_level(t, elevation), -np.inf
            )
            # Raise w to the least weight above it that never rises with the distance.
            level = np.maximum.accumulate(level[::-1])[::-1]
            mass = np.exp(np.minimum(level + log_size, 46))
            if not mass.sum() > 0:
                return 0.0
            wrong = min(n * float(mass @ errors / mass.sum()), n - 1)
            limit = upper_limit(wrong, n, alpha)
            slope = n * (upper_limit(wrong + 1, n, alpha) - limit)
            price = np.maximum(limit + slope * (errors - wrong / n), 1e-12)
        weights[shift] = y, level, mass
        return float(shifted.capped_mass(t, log_size, mass, 3).sum() - limit * mass.sum())

    radius = last_above_half(promise, 2 * law.scale, rtol)
    return Design(_tabulated(*weights[radius]), radius) if radius else None


def _tabulated(y: Floats, level: Floats, mass: Floats) -> Tabulated:
    """The weight as a noise with knots at its quantiles, rounded to be short in a run file."""
    y, level, mass = y[mass > 0], level[mass > 0], mass[mass > 0]
    if level[0] == level[-1]:
        return Tabulated([np.exp(y[-1])], [0.0])
    shares = scipy.special.ndtr(_KNOT_SCORES)
    knots = np.unique(np.interp(shares, (np.cumsum(mass) - mass / 2) / mass.sum(), y))
    radii, first = np.unique(np.exp(knots).round(10 - int(knots[0] / 2.3)), return_index=True)
    levels = np.interp(knots[first], y, level)
    return Tabulated(radii, (levels - levels[0]).round(4))
