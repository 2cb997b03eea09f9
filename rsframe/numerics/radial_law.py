"""The law of |z| for a density that depends on |z| alone."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from rsframe.numerics.arrays import Array, Floats
from rsframe.numerics.inverses import normal_quantile
from rsframe.numerics.profile_scan import Panels, Profile, Scan, scan
from rsframe.numerics.quadrature import gauss_nodes

_SCORES = np.array([-7.0, -5.5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5.5, 7])


class RadialLaw:
    """A radial density in a given dimension, normalised and tabulated. See `RadialNoise.law`.

    Attributes:
        dim: the dimension.
        support: the radius beyond which the density is zero, or `inf`.
        breaks: the radii at which the profile jumps or bends, a finite `support` included.
        non_increasing: whether the density never rises with the radius.
        flat: whether it is known to be constant on a ball.
    """

    def __init__(self, profile: Profile, dim: int, found: Scan, *, flat: bool = False) -> None:
        self.dim, self.support, self.flat = dim, found.support, flat
        self.non_increasing = found.non_increasing
        breaks = np.append(found.jumps, found.support)
        self.breaks = np.unique(breaks[np.isfinite(breaks)])
        self._profile = profile
        start, width, rise, log_mass = found.panels
        self._log_total = float(scipy.special.logsumexp(log_mass))
        mass = np.exp(log_mass - self._log_total)
        below = np.cumsum(mass) - mass
        # The formulas for a panel divide by its rise.
        rise = np.where(np.abs(rise) < 1e-12, 1e-12, rise)
        self.table = np.stack([np.maximum.accumulate(below), mass, start, width, rise])

    @classmethod
    def of_profile(cls, profile: Profile, dim: int, breaks: Sequence[float] = ()) -> Self:
        """Integrate a log density, given up to a constant, to about nine digits."""
        found = scan(profile, dim, breaks)
        return cls(profile, dim, found._replace(jumps=np.append(found.jumps, breaks)))

    @classmethod
    def of_ball(cls, radius: float, dim: int) -> Self:
        """The uniform law on a ball, in closed form."""
        # The law of log |z| is one exponential. Three panels hold all but e⁻⁴⁵ of its mass.
        rise = np.full(3, 15.0)
        start = math.log(radius) - np.array([45.0, 30.0, 15.0]) / dim
        log_mass = dim * start + np.log(np.expm1(rise) / dim)
        found = Scan(Panels(start, rise / dim, rise, log_mass), np.empty(0), radius, True)
        return cls(lambda t: np.where(t <= radius, 0.0, -np.inf), dim, found, flat=True)

    def log_level(self, radius: Floats) -> Floats:
        """The log density there, scaled so that log |z| has density exp(level + dim·log|z|)."""
        return self._profile(radius) - self._log_total

    def radius_at_level(self, level: Floats) -> Floats:
        """For a law that falls, about the radius at which `log_level` comes down to `level`."""
        depth, y = self._depths
        return np.exp(np.interp(-level, depth, y))

    @cached_property
    def _depths(self) -> tuple[Floats, Floats]:
        y = np.union1d(self.table[2], self.table[2] + self.table[3])
        depth = -self.log_level(np.minimum(np.exp(y), self.support))
        return np.maximum.accumulate(depth), y

    @staticmethod
    def invert(xp: Any, table: Array, share: Array) -> Array:
        """`quantile` for any array namespace, given `table` as an array of that namespace."""
        index = xp.clip(xp.searchsorted(table[0], share, side="right") - 1, 0, None)
        below, mass, start, width, rise = (row[index] for row in table)
        within = xp.clip((share - below) / mass, 0.0, 1.0)
        return xp.exp(start + width * xp.log1p(within * xp.expm1(rise)) / rise)

    def quantile(self, share: ArrayLike) -> Floats:
        """The radius within which that share of the mass lies."""
        radius = self.invert(np, self.table, np.asarray(share, float))
        return np.asarray(np.minimum(radius, self.support))

    def at_score(self, score: ArrayLike) -> Floats:
        """The quantile Φ(`score`)."""
        return self.quantile(scipy.special.ndtr(score))

    def cdf(self, radius: ArrayLike) -> Floats:
        """The share of the mass within `radius`."""
        y = np.log(np.maximum(radius, 1e-300))
        index = np.maximum(np.searchsorted(self.table[2], y, side="right") - 1, 0)
        below, mass, start, width, rise = self.table[:, index]
        within = np.expm1(rise * np.clip((y - start) / width, 0, 1)) / np.expm1(rise)
        return np.asarray(np.minimum(below + mass * within, 1.0))

    @cached_property
    def landmarks(self) -> Floats:
        """The radii, besides quantiles, at which to cut a quadrature.

        They are the breaks, and as many more as it takes to resolve separate shells, whose gap a
        rule between two quantiles would step over.
        """
        found, edges = [self.breaks], np.log(np.union1d(self.at_score(_SCORES), self.breaks))
        start, end = edges[:-1], edges[1:]
        while 0 < len(start) < 1000:
            y, weights = gauss_nodes(start, end, 12)
            summed = np.sum(weights * np.exp(self.log_level(np.exp(y)) + self.dim * y), axis=1)
            mass = self.cdf(np.exp(end)) - self.cdf(np.exp(start))
            missed = (np.abs(summed - mass) > 1e-5 * mass + 1e-11) & (end - start > 1e-9)
            middle = (start + end)[missed] / 2
            start, end = np.append(start[missed], middle), np.append(middle, end[missed])
            found.append(np.exp(middle))
        return np.concatenate(found)

    def nodes(self, order: int, cuts: ArrayLike = ()) -> tuple[Floats, Floats]:
        """Radii and weights for a mean over the law, with panels that end at the radii `cuts`.

        The outermost 3e-12 of the mass is left out.
        """
        scores = normal_quantile(self.cdf(np.append(self.landmarks, cuts)))
        edges = np.union1d(_SCORES, np.clip(scores, _SCORES[0], _SCORES[-1]))
        x, weights = gauss_nodes(edges[:-1], edges[1:], order, clustered=True)
        weights = weights * np.exp(-x * x / 2)
        weights *= (np.diff(scipy.special.ndtr(edges)) / weights.sum(axis=1))[:, None]
        return self.at_score(x.ravel()), weights.ravel()

    @cached_property
    def scale(self) -> float:
        """The typical size of one coordinate: the median radius over √dim."""
        return float(self.quantile(0.5)) / math.sqrt(self.dim)

    @cached_property
    def log_concave(self) -> bool:
        """Whether the profile falls and is concave, judged at 2,000 radii."""
        if not self.non_increasing or np.any(self.breaks < self.support):
            return False
        level = self._profile(np.linspace(0, float(self.at_score(7.0)), 2002)[1:-1])
        return bool(np.all(np.diff(level, 2) <= 1e-13 * (1 + np.abs(level).max())))
