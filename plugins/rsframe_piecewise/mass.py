"""The mass of a radial noise in a half-space or a wedge, by quadrature.

A wedge depends on two coordinates, in whose plane the noise is radial too. Seen from the noise's
centre, the wedge is a sector at infinity plus or minus one triangle for each of its two sides.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from rsframe.numerics import Floats, RadialLaw, converge, gauss_panels, sphere_cap

# Safety margins: errors that raising the order of a quadrature does not reveal.
_OMITTED_TAILS = 3e-12  # The mass that `RadialLaw.nodes` leaves out.
_QUANTILE_ERROR = 1e-7  # The relative error in a mass from placing nodes by tabulated quantiles.
_CDF_ERROR = 1e-8  # Of a tabulated law's distribution function.
_SPLINE_ERROR = 1e-7  # What a spline may miss by on the intervals that are not refined again.


def half_space_mass(law: RadialLaw, depth: float) -> tuple[float, float]:
    """The mass inside when the centre lies `depth` inside, and an estimate of its error."""

    def beyond(order: int) -> float:
        t, weights = law.nodes(order, [abs(depth)])
        return float(weights @ sphere_cap(abs(depth) / t, law.dim))

    mass, error = converge(beyond, 1e-9)
    return (1 - mass if depth > 0 else mass), error + _OMITTED_TAILS + _QUANTILE_ERROR * mass


def wedge_mass(law: RadialLaw, theta: float, depth: float, offset: float) -> tuple[float, float]:
    """The mass inside when the centre lies `depth` beyond the tip and `offset` from the axis."""
    if theta in (0, math.pi):
        return theta / math.pi, 0.0
    if theta == math.pi / 2:
        return half_space_mass(law, depth)
    disc, sin, cos = _disc(law), math.sin(theta), math.cos(theta)

    def triangle(side: float, order: int) -> float:
        inward, start = depth * sin - side * cos, -depth * cos - side * sin
        if inward == 0:
            return 0.0
        first = math.atan2(start, abs(inward))
        turns = np.arccos(abs(inward) / disc.cuts[disc.cuts > abs(inward)])
        edges = np.unique(np.maximum([first, 0, math.pi / 2, *turns, *-turns], first))
        angle, weights = gauss_panels(edges, order, clustered=True)
        return math.copysign(float(weights @ disc.within(abs(inward) / np.cos(angle))), inward)

    def mass(order: int) -> float:
        return (2 * theta + triangle(offset, order) + triangle(-offset, order)) / (2 * math.pi)

    value, error = converge(mass, 1e-7)
    return value, error + disc.error


class _Disc(NamedTuple):
    within: Callable[[Floats], Floats]
    cuts: Floats
    error: float


@lru_cache(maxsize=32)
def _disc(law: RadialLaw) -> _Disc:
    """The mass with |(z₁, z₂)| ≤ r, or 1 − E(1 − r²/|z|²)₊^(d/2 − 1), as a spline in log r."""
    last = float(law.at_score(7.0)) * min(1.0, 8 / math.sqrt(law.dim))
    first = float(law.at_score(-6.0)) * 1e-5 / math.sqrt(law.dim)
    cuts = np.union1d(np.geomspace(first, last, 60), law.at_score(np.arange(-3.0, 7)))
    cuts = np.union1d(cuts[cuts <= last], law.breaks[law.breaks <= last])
    if law.dim == 2:
        return _Disc(law.cdf, cuts, _CDF_ERROR)

    def exact(y: Floats) -> Floats:
        def one(r: float) -> float:
            t, weights = law.nodes(14, [r, 1.5 * r, 4 * r])
            return float(1 - weights @ np.maximum(1 - (r / t) ** 2, 0) ** (law.dim / 2 - 1))

        return np.array([one(r) for r in np.exp(y)])

    y = np.unique(np.log(cuts).round(12))
    values, pending, error = exact(y), np.ones(len(y) - 1, bool), 0.0
    for _ in range(12):
        middle = ((y[:-1] + y[1:]) / 2)[pending]
        truth = exact(middle)
        misses = np.abs(scipy.interpolate.CubicSpline(y, values)(middle) - truth)
        y, order = np.unique(np.append(y, middle), return_index=True)
        values = np.append(values, truth)[order]
        again = np.isin(y, middle[misses > _SPLINE_ERROR])
        pending, error = again[:-1] | again[1:], float(misses.max())
        if not pending.any():
            break
    spline = scipy.interpolate.CubicSpline(y, values)
    return _Disc(lambda r: spline(np.clip(np.log(r), y[0], y[-1])), cuts, max(error, _SPLINE_ERROR))
