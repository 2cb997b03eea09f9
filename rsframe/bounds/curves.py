"""The noise-based certificate (Definition 3) as a function of the shift."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, lru_cache

import attrs
import numpy as np

from rsframe.bounds.shifts import AtShift, first_crossing, infimum
from rsframe.certificate import Curve
from rsframe.errors import ImpossibleEvidence
from rsframe.evidence import Evidence
from rsframe.noise import Noise, RadialNoise, smoothing_law
from rsframe.numerics.drift import drift_of
from rsframe.numerics.dual import Dual, Fit
from rsframe.numerics.nested_balls import NestedBalls
from rsframe.numerics.radial_law import RadialLaw
from rsframe.numerics.search import last_above_half
from rsframe.numerics.types import Floats
from rsframe.numerics.validation import require

_CERTAIN = (
    1 - 1e-15
)  # A probability of 1 may be a rounded one, and must not buy an infinite radius.


@attrs.frozen
class SingleNoise(Curve):
    """The classical bound, from the noise's own `worst_case`."""

    noise: Noise
    p: float
    dim: int
    norm: float

    def bound(self, eps: float) -> float:
        p = min(self.p, _CERTAIN)
        value = float(self.noise.worst_case(p, eps, self.dim, self.norm))
        name = f"{type(self.noise).__name__}.worst_case"
        require(value <= p + 1e-9, name, f"be a number no greater than p = {p}", value)
        return min(p, max(0.0, value))

    def radius(self) -> float:
        if self.p <= 0.5:
            self.bound(0.0)  # A norm that the noise refuses is an error even on abstention.
            return 0.0
        return last_above_half(self.bound, 1.0, 1e-13)


@attrs.frozen(slots=False)
class Concentric(Curve):
    """The bound from radial probes. Subclasses solve it at one Euclidean shift."""

    noise: RadialNoise
    probes: tuple[RadialNoise, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    dim: int
    norm: float

    most_steps = 0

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
        return np.minimum(self.low, _CERTAIN), np.array(self.high)

    @property
    def monotone(self) -> bool:
        """With lower limits on falling probes, a bound at one shift holds for all smaller ones."""
        return min(self.high) == 1 and all(probe.law(self.dim).falls for probe in self.probes)

    def nearby(self) -> AtShift:
        """`at`, for a run of shifts that lie close together."""
        return self.at

    def bound(self, eps: float) -> float:
        shift = self.noise.euclidean(eps, self.dim, self.norm)
        if self.monotone or not shift:
            return self.at(shift)
        low = [p * q.law(self.dim).falls for p, q in zip(self.low, self.probes, strict=True)]
        probes = [q if q.law(self.dim).falls else self.noise for q in self.probes]
        below = attrs.evolve(self, probes=tuple(probes), low=tuple(low), high=(1.0,) * len(low))
        return infimum(self.at, below.at, drift_of(self.law), shift, self.most_steps)

    def radius(self) -> float:
        return self._euclidean_radius / self.noise.euclidean(1.0, self.dim, self.norm)

    def reaches(self, radius: float) -> bool:
        shift = self.noise.euclidean(radius, self.dim, self.norm) * (1 + 2 * self.play)
        return self.at(shift) > 0.5 and (self.monotone or super().reaches(radius))

    @cached_property
    def _euclidean_radius(self) -> float:
        if self.monotone:
            return last_above_half(self.at, 2 * self.law.scale, self.play / 3)
        return first_crossing(self.nearby(), drift_of(self.law), self.play / 6, self.most_steps)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), attrs.astuple(self, recurse=False)


class Balls(Concentric):
    """All noises are uniform balls, and the worst case is a closed form."""

    play = 1e-6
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

    play = 2e-4
    most_steps = 150

    @cached_property
    def _dual(self) -> Dual:
        return Dual(self.law, [probe.law(self.dim) for probe in self.probes], *self.limits)

    @cached_property
    def _solve(self) -> Callable[[float], Fit]:
        return lru_cache(maxsize=8)(self._dual.solve)

    def at(self, shift: float) -> float:
        return self._solve(shift).value

    def possible(self) -> bool:
        return self._dual.one_sided or self.at(0.0) <= 1 + 1e-6

    def nearby(self) -> AtShift:
        fitted, multipliers = -math.inf, np.empty(0)

        def at(shift: float) -> float:
            nonlocal fitted, multipliers
            if abs(shift - fitted) < 2e-3 * shift:
                return self._dual.evaluate(shift, multipliers)
            value, multipliers = self._solve(shift)
            fitted = shift
            return value

        return at


@attrs.frozen
class Larger(Curve):
    """The better of several bounds on one probability."""

    curves: tuple[Curve, ...]

    def issued(self) -> float:
        return max(curve.issued() for curve in self.curves)

    def bound(self, eps: float) -> float:
        return max(curve.bound(eps) for curve in self.curves)

    def radius(self) -> float:
        return max(curve.radius() for curve in self.curves)

    def reaches(self, radius: float) -> bool:
        return any(curve.reaches(radius) for curve in self.curves)


def require_concentric(noise: Noise, probes: list[Noise]) -> None:
    for probe in probes:
        if probe != noise and not (
            isinstance(noise, RadialNoise) and isinstance(probe, RadialNoise)
        ):
            raise ValueError(
                f"no sound bound is known for smoothing by {noise} with the probe {probe}: a probe "
                "other than the smoothing noise needs both to be radial"
            )


def noise_based(noise: Noise, evidence: Evidence, norm: float) -> Curve:
    """The curve that the evidence proves for smoothing by `noise`, if it is possible at all."""
    dim, limits = evidence.dim, _merged(evidence)
    require_concentric(noise, list(limits))
    if not isinstance(noise, RadialNoise):
        return SingleNoise(noise, limits[noise][0], dim, norm)
    smoothing_law(noise, dim)
    closed_form = noise in limits and type(noise).worst_case is not RadialNoise.worst_case
    own = [SingleNoise(noise, limits[noise][0], dim, norm)] if closed_form else []
    if len(limits) == 1 and own:
        return own[0]
    if len(limits) == 1:  # Alone, the smoothing noise's upper limit adds nothing.
        limits = {q: (low, 1.0 if q == noise else high) for q, (low, high) in limits.items()}
    probes = tuple(probe for probe in limits if isinstance(probe, RadialNoise))
    low, high = zip(*limits.values(), strict=True)
    flat = all(q.ball_radius(dim) is not None for q in (noise, *probes))
    curve = (Balls if flat else Radial)(noise, probes, low, high, dim, norm)
    if not curve.possible():
        raise _impossible(evidence)
    return Larger((*own, curve)) if own else curve


def _merged(evidence: Evidence) -> dict[Noise, tuple[float, float]]:
    limits: dict[Noise, tuple[float, float]] = {}
    for seen in evidence.observations:
        low, high = limits.get(seen.noise, (0.0, 1.0))
        low, high = max(low, seen.limits[0]), min(high, seen.limits[1])
        if low > high:
            raise _impossible(evidence)
        limits[seen.noise] = low, high
    return limits


def _impossible(evidence: Evidence) -> ImpossibleEvidence:
    listed = "; ".join(
        f"[{s.low:.6g}, {s.high:.6g}] under {s.noise}" for s in evidence.observations
    )
    return ImpossibleEvidence(
        f"the evidence is impossible: these noises overlap too much for any classifier to have "
        f"probabilities in {listed}"
    )
