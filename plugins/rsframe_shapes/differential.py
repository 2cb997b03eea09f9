"""The differential method of Yang et al. (2020), solved without quadrature.

Let γ be the slope of the noise's log density along a direction of length 1. As the input moves that
way, a set of mass q gains mass at the rate E[γ; set], which for any c is at most

    c·q + E(γ − c)₊.

This limit is convex in the direction, so in ℓ1 and ℓ∞ it peaks at a corner of the unit ball. Each c
thus gives a line in q that limits the rate, and on each line dq/dt = c·q + b has a closed form. A
poor choice of c, or of where to change lines, costs radius and never soundness.

The method is exact where one set stays the worst all the way. Near the limits on a family's a and j
it certifies next to nothing. On 96 cases at d = 10 and 784, this plugin's radii are those of the
authors' code `rs4a` to five digits, or up to 8% larger; the radial ones may be 0.09% smaller, which
is the solver's allowance for its own error.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import attrs
import numpy as np
from scipy import special

import rsframe as rs
from rsframe.numerics import Floats, norm_order, positive

_ROUNDING = 1e-15  # Taken off a probability, for its way to a distance and back.

Bound: TypeAlias = Callable[[float, float], float]
"""From a probability and the length of a shift to the least probability after that shift."""


@attrs.frozen
class DifferentialNoise(rs.Noise):
    """A noise that this method bounds. Each coordinate has the root mean square `sigma`."""

    sigma: float = attrs.field(validator=positive)

    worst_case_tolerance = 1e-6  # Another machine may change lines at slightly other places.


class Lines(NamedTuple):
    """Upper limits `slope`·q + `intercept` on the rate, each tightest at about q = `near`."""

    near: Floats
    slope: Floats
    intercept: Floats


class RateLimit:
    """A `Bound` from lines whose `near` rises up to ½. It errs low.

    A set's complement loses what the set gains, so the limit at 1 − q is that at q.
    """

    def __init__(self, lines: Lines) -> None:
        usable = np.isfinite(lines.slope) & np.isfinite(lines.intercept) & (lines.intercept > 0)
        near, self._slope, self._intercept = (part[usable] for part in lines)
        with np.errstate(all="ignore"):
            crossings = np.nan_to_num(-np.diff(self._intercept) / np.diff(self._slope))
        # Line i serves from knot i to knot i + 1.
        self._knots = np.concatenate([[0], np.clip(crossings, near[:-1], near[1:]), [0.5]])
        lengths = self._to_next_knot(np.arange(len(near)), self._knots[:-1])
        self._to_half = np.append(np.cumsum(lengths[::-1])[::-1], 0)

    def __call__(self, p: float, shift: float) -> float:
        if shift == 0:
            return p
        ahead = math.copysign(self._distance(min(p, 1 - p)), p - 0.5) - shift
        mass = self._mass(abs(ahead))
        return min(p, max(0.0, (1 - mass if ahead > 0 else mass) - _ROUNDING))

    def _to_next_knot(self, line: np.ndarray | int, mass: Floats | float) -> Floats:
        steady = (self._knots[line + 1] - mass) / (self._slope[line] * mass + self._intercept[line])
        # That is steady·log(1 + x)/x for x = slope·steady, written so that x may be 0.
        return np.asarray(steady / special.exprel(np.log1p(self._slope[line] * steady)))

    def _distance(self, mass: float) -> float:
        """The shortest shift that can raise a mass of at most ½ to ½."""
        line = min(int(np.searchsorted(self._knots, mass, "right")), len(self._slope)) - 1
        return float(self._to_next_knot(line, mass) + self._to_half[line + 1])

    def _mass(self, distance: float) -> float:
        """The inverse of `_distance`."""
        if distance >= self._to_half[0]:
            return 0.0
        line = int(np.searchsorted(-self._to_half, -distance)) - 1
        rest, slope, end = (
            distance - self._to_half[line + 1],
            self._slope[line],
            self._knots[line + 1],
        )
        fall = (slope * end + self._intercept[line]) * rest * special.exprel(-slope * rest)
        return max(0.0, float(end - fall))


def in_any_norm(own: Mapping[float, Bound], p: float, shift: float, dim: int, norm: float) -> float:
    """The bound for `norm`, from the bounds for a noise's `own` norms.

    A shift of length 1 in ℓn is at most dim^(1/m − 1/n) long in ℓm for m < n, and 1 for m > n.
    """
    norm = norm_order(norm)
    if norm in own:
        return own[norm](p, shift)
    return max(bound(p, shift * dim ** max(0, 1 / m - 1 / norm)) for m, bound in own.items())
