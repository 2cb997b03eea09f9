"""The perfect certificate (Definition 4) of a known boundary.

The boundary names at most two directions along which the probability falls, and the worst shift
lies between them. With one, that is a root search. With two, each arc of directions is bounded at
its outer corner, which does at least as much harm as any point of the arc.
"""

import math
from collections import deque
from functools import cached_property

import attrs
import numpy as np
import scipy

from rsframe.evidence.measurement import Curve
from rsframe.numerics import margins
from rsframe.numerics.arrays import Floats
from rsframe.numerics.inverses import normal_quantile
from rsframe.numerics.search import last_above_half, least
from rsframe.numerics.validation import require
from rsframe.smoothing.boundary import Boundary, Direction
from rsframe.smoothing.noise import RadialNoise, smoothing_law

_RTOL, _ATOL = 7e-4, 3e-4  # Where the searches stop, for a radius and for a probability.
_ANGLE_TOL = 5e-3
_TURN = 0.04  # A tangent's normal may be wrong by about this angle within its margin.
_QUARTER = math.pi / 2


@attrs.frozen(slots=False, eq=False)
class Perfect(Curve):
    boundary: Boundary
    noise: RadialNoise
    x: Floats
    label: int

    @cached_property
    def _directions(self) -> list[Direction]:
        smoothing_law(self.noise, self.x.size)
        found = self.boundary.worst_directions(self.x, self.label)
        require(len(found) <= 2, "worst_directions", "give at most two", len(found))
        return found

    @property
    def _scale(self) -> float:
        return self.noise.law(self.x.size).scale

    @property
    def _unimodal(self) -> bool:
        """A log-concave noise gives a convex set a log-concave mass: a local search is global."""
        return self.label == 1 and self.boundary.convex and self.noise.law(self.x.size).log_concave

    def _estimate(self, *steps: float) -> tuple[float, float]:
        moves = zip(steps, self._directions, strict=False)
        point = self.x + sum(min(step, limit) * vector for step, (vector, limit) in moves)
        p, error = self.boundary.estimate(self.noise, point)
        return (p if self.label else 1 - p), error

    def _at(self, *steps: float) -> float:
        p, error = self._estimate(*steps)
        return max(0.0, p - error)

    def _corner(self, length: float, start: float, end: float) -> float:
        return self._at(length * math.cos(start), length * math.sin(end))

    def bound(self, eps: float) -> float:
        if len(self._directions) < 2 or not eps:
            return self._at(eps)
        angles = np.linspace(0, _QUARTER, 5)
        values = [self._corner(eps, angle, angle) for angle in angles]
        lowest, best = min(values), int(np.argmin(values))
        if self._unimodal and 1e-3 < lowest < 0.999:  # On a plateau the best angle means nothing.
            around = angles[max(best - 1, 0)], angles[min(best + 1, 4)]
            found = self._least_on_arc(eps, *around)
            if found is not None:
                return min(lowest, found) - margins.ARC_MINIMUM * max(1.0, eps / self._scale)

        def split(arc: tuple[float, float], value: float) -> list[tuple[float, float]] | None:
            nonlocal lowest
            middle = sum(arc) / 2
            lowest = min(lowest, self._corner(eps, middle, middle))
            return None if value >= lowest - _ATOL else [(arc[0], middle), (middle, arc[1])]

        return least([(0.0, _QUARTER)], lambda arc: self._corner(eps, *arc), split, 1000) or 0.0

    def _least_on_arc(self, eps: float, start: float, end: float) -> float | None:
        """The probability near its one minimum on an arc; `None` if that cannot be confirmed."""

        def at(angle: float) -> float:
            return self._corner(eps, angle, angle)

        found = scipy.optimize.minimize_scalar(
            at, bounds=(start, end), options={"xatol": _ANGLE_TOL}
        )
        angle = float(found.x)
        if not start <= angle <= end:
            return None
        _, error = self._estimate(eps * math.cos(angle), eps * math.sin(angle))
        if error >= margins.LOCAL_SEARCH_ERROR:
            return None
        # The minimum is enclosed if each side is higher, or is the end of the arc.
        value = at(angle)
        sides = max(angle - 2 * _ANGLE_TOL, start), min(angle + 2 * _ANGLE_TOL, end)
        beside = [at(side) for side in sides]
        enclosed = all(
            p >= value or side in (start, end) for side, p in zip(sides, beside, strict=True)
        )
        return min(value, *beside) if enclosed else None

    def radius(self) -> float:
        return self._radius

    @cached_property
    def _radius(self) -> float:
        limits = [direction.limit for direction in self._directions]
        if math.inf not in limits and self._at(*limits) > 0.5:
            return math.inf
        if not limits:
            return 0.0
        if len(limits) == 1:
            return last_above_half(self._at, self._scale, 1e-7)
        return (self._nearest_by_tangents() if self._unimodal else None) or self._nearest_by_arcs()

    def _ray(self, angle: float, guess: float) -> float:
        return last_above_half(lambda length: self._corner(length, angle, angle), guess, _RTOL / 8)

    def _nearest_by_arcs(self) -> float:
        """Halve the arcs of directions until each is clear just short of the nearest crossing."""
        # `nearest` only falls, so an arc that was cleared at an earlier value stays cleared.
        nearest, arcs = self._ray(_QUARTER / 2, self._scale), deque([(0.0, _QUARTER)])
        while arcs and nearest:
            start, end = arcs.popleft()
            if self._corner(nearest * (1 - _RTOL), start, end) > 0.5:
                continue
            middle = (start + end) / 2
            if end - start < _RTOL / 8:
                corner = last_above_half(lambda r: self._corner(r, start, end), nearest, _RTOL)  # noqa: B023
                nearest = min(nearest, corner)
                continue
            if self._corner(nearest * (1 - _RTOL / 3), middle, middle) <= 0.5:
                nearest = self._ray(middle, nearest)
            arcs += [(start, middle), (middle, end)]
        # The arcs are clear only this far: a direction that was not tried may cross earlier.
        return nearest * (1 - _RTOL)

    def _nearest_by_tangents(self) -> float | None:
        """The shifts that change the class form a convex set, beyond each of its tangents.

        Newton steps on the normal score find the nearest tangent. `None` if they do not settle,
        or if the probabilities at the result do not confirm it.
        """
        start = self._at(0.0)
        if start <= 0.5:
            return None
        y = np.array([self._ray(0.0, self._scale) if start > 0.999 else 0.0, 0.0])
        h, damping, last_miss = 0.02 * self._scale, 1.0, math.inf
        for _ in range(25):
            p, error = self._estimate(*y)
            ahead = [self._estimate(*(y + step))[0] for step in h * np.eye(2)]
            if not 0 < p < 1:
                return None
            slope = (normal_quantile(p) - normal_quantile(np.array(ahead))) / h
            steepness = float(np.linalg.norm(slope))
            if not 0 < steepness < math.inf:
                return None
            # The tangent plane lies `short` beyond y along `normal`, and `distance` from the input.
            # At the nearest tangent, y is the foot of the perpendicular, and `miss` is 0.
            normal, short = slope / steepness, normal_quantile(p - error) / steepness
            distance = float(normal @ y) + short
            miss = float(np.linalg.norm(distance * normal - y))
            if miss < 0.012 * distance and abs(short) < 2e-3 * distance:
                radius = distance * (1 - margins.TANGENT_RADIUS)
                smooth = error < margins.LOCAL_SEARCH_ERROR
                return radius if smooth and self._holds_around(radius, normal) else None
            damping, last_miss = damping / (2 if miss > 0.7 * last_miss else 1), miss
            y = y + short * normal + damping * ((distance - short) * normal - y)
        return None

    def _holds_around(self, radius: float, normal: Floats) -> bool:
        """Whether the class keeps its lead at `radius`, along `normal` and to either side of it."""
        angles = math.atan2(normal[1], normal[0]) + np.array([0, -_TURN, _TURN])
        return all(self._corner(radius, angle, angle) > 0.5 for angle in angles)
