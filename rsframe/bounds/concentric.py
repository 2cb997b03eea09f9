"""The bound from radial probes: in closed form among balls, and else through the dual."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Self

import attrs
import numpy as np

from rsframe.bounds.shifts import AtShift, drift_of, first_crossing, infimum
from rsframe.evidence.measurement import Curve
from rsframe.numerics import margins
from rsframe.numerics.arrays import Floats
from rsframe.numerics.dual import Dual, Fit
from rsframe.numerics.nested_balls import NestedBalls
from rsframe.numerics.radial_law import RadialLaw
from rsframe.numerics.search import last_above_half
from rsframe.smoothing.noise import RadialNoise, smoothing_law


@attrs.frozen(slots=False)
class Concentric(Curve):
    """The bound from radial probes. Subclasses solve it at one Euclidean shift.

    Attributes:
        most_steps: the most shifts that a walk or a branch and bound evaluates.
        search_rtol: the share of a radius within which its search stops; less than `tolerance`.
    """

    noise: RadialNoise
    probes: tuple[RadialNoise, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    dim: int
    norm: float

    most_steps = 0
    search_rtol = 0.0

    @abstractmethod
    def at(self, shift: float) -> float:
        """The bound at a shift of exactly that Euclidean length."""

    @abstractmethod
    def possible(self) -> bool:
        """False if no classifier fits the limits."""

    @property
    def law(self) -> RadialLaw:
        return smoothing_law(self.noise, self.dim)

    @property
    def limits(self) -> tuple[Floats, Floats]:
        return np.minimum(self.low, margins.CERTAIN), np.array(self.high)

    @property
    def monotone(self) -> bool:
        """With lower limits on falling probes, a bound at one shift holds for all smaller ones."""
        return min(self.high) == 1 and all(
            probe.law(self.dim).non_increasing for probe in self.probes
        )

    def nearby(self) -> AtShift:
        """`at`, for a run of shifts that lie close together."""
        return self.at

    @cached_property
    def _weaker(self) -> Self:
        """For a curve that is not monotone, one from less evidence, which it must never fall below.

        The upper limits go first, and then the probes that rise, which leaves a monotone curve.
        """
        if min(self.high) < 1:
            return attrs.evolve(self, high=(1.0,) * len(self.high))
        falling = {
            q: p
            for q, p in zip(self.probes, self.low, strict=True)
            if q.law(self.dim).non_increasing
        } or {self.noise: 0.0}
        low = tuple(falling.values())
        return attrs.evolve(self, probes=tuple(falling), low=low, high=(1.0,) * len(low))

    def _up_to(self, shift: float) -> float:
        """A bound on all shifts up to that one, from the part of the evidence that is monotone."""
        return self.at(shift) if self.monotone else self._weaker._up_to(shift)

    def bound(self, eps: float) -> float:
        shift = self.noise.euclidean(eps, self.dim, self.norm)
        if self.monotone:
            return self.at(shift)
        drift, steps = drift_of(self.law), self.most_steps
        found = infimum(self.at, self._up_to, drift, shift, steps) if shift else self.at(0.0)
        return max(found, self._weaker.bound(eps))

    def radius(self) -> float:
        return self._euclidean_radius / self.noise.euclidean(1.0, self.dim, self.norm)

    def reaches(self, radius: float) -> bool:
        shift = self.noise.euclidean(radius, self.dim, self.norm)
        beyond = shift * (1 + margins.REACH_TOLERANCES * self.tolerance)
        return self.at(beyond) > 0.5 and (self.monotone or super().reaches(radius))

    @cached_property
    def _euclidean_radius(self) -> float:
        if self.monotone:
            return last_above_half(self.at, 2 * self.law.scale, self.search_rtol)
        # The walk's steps are short where the noise is peaked, and may run out. So it begins at the
        # radius that less evidence proves, and spends them only on what the rest adds.
        start = self._weaker._euclidean_radius
        drift = drift_of(self.law)
        return first_crossing(self.nearby(), drift, self.search_rtol / 2, self.most_steps, start)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), attrs.astuple(self, recurse=False)


class Balls(Concentric):
    """All noises are uniform balls, and the worst case is a closed form."""

    tolerance = margins.TOLERANCE_BALLS
    search_rtol = 1e-6 / 3
    most_steps = 4000

    @cached_property
    def _chain(self) -> NestedBalls:
        radii = np.array([probe.ball_radius(self.dim) for probe in self.probes])
        return NestedBalls(self.law.support, self.dim, radii, *self.limits)

    def at(self, shift: float) -> float:
        return self._chain.worst_case(shift)

    def possible(self) -> bool:
        return self._chain.possible


class Radial(Concentric):
    """Any radial noises, through the dual."""

    tolerance = margins.TOLERANCE_RADIAL
    search_rtol = 2e-4 / 3
    most_steps = 150

    @cached_property
    def _dual(self) -> Dual:
        laws = [probe.law(self.dim) for probe in self.probes]
        return Dual(self.law, laws, *self.limits)

    @cached_property
    def _solve(self) -> Callable[[float], Fit]:
        return lru_cache(maxsize=8)(self._dual.solve)

    def at(self, shift: float) -> float:
        return self._solve(shift).value

    def possible(self) -> bool:
        return self._dual.one_sided or self.at(0.0) <= 1 + 1e-6

    def nearby(self) -> AtShift:
        """Any multipliers give a bound, so those fitted at one shift serve its neighbours."""
        fitted, multipliers = -math.inf, np.empty(0)

        def at(shift: float) -> float:
            nonlocal fitted, multipliers
            if abs(shift - fitted) < 2e-3 * shift:
                return self._dual.evaluate(shift, multipliers)
            value, multipliers = self._solve(shift)
            fitted = shift
            return value

        return at
