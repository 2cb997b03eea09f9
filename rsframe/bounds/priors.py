"""The certificate under a prior (Definition 6): branch and bound over boxes of its parameters."""

import math
from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache
from typing import TypeAlias

import attrs
import numpy as np

from rsframe.bounds.perfect import Perfect
from rsframe.errors import PriorRefuted
from rsframe.evidence.counts import Evidence
from rsframe.evidence.measurement import Curve
from rsframe.numerics import margins
from rsframe.numerics.inverses import normal_quantile
from rsframe.numerics.search import least
from rsframe.smoothing.noise import RadialNoise
from rsframe.smoothing.prior import Member, PriorFamily, checked_ranges

Box: TypeAlias = tuple[tuple[float, float], ...]


def _identity(member: Member) -> Hashable:
    used = np.flatnonzero(member.x)
    return member.boundary, used.tobytes(), member.x[used].tobytes()


class Members:
    """The members of a prior that the evidence allows, as a tree of boxes grown on demand."""

    def __init__(self, prior: PriorFamily, evidence: Evidence, scale: float) -> None:
        self._prior, self._evidence, self._scale = prior, evidence, scale
        ranges = checked_ranges(prior)
        self.names = list(ranges)
        self.root: Box = tuple(ranges.values())
        self._known: dict[Hashable, tuple[float, float]] = {}
        self._splits: dict[Box, list[Box]] = {}

    def bracket(self, box: Box) -> tuple[Member, Member]:
        return self._prior.bracket(dict(zip(self.names, box, strict=True)), self._evidence.dim)

    def _probability(self, member: Member, index: int) -> tuple[float, float]:
        """Limits on the member's probability under one observed noise."""
        key = _identity(member), index
        if key not in self._known:
            p, error = member.boundary.estimate(self._evidence.observations[index].noise, member.x)
            self._known[key] = p - error, p + error
        return self._known[key]

    def allowed(self, box: Box) -> bool:
        """False if every member of the box misses some interval."""
        worst, best = self.bracket(box)
        return all(
            self._probability(worst, index)[0] <= seen.limits[1]
            and self._probability(best, index)[1] >= seen.limits[0]
            for index, seen in enumerate(self._evidence.observations)
        )

    def misses(self, member: Member) -> list[float]:
        """How far the member lies outside each interval, in normal scores."""
        found = []
        for index, seen in enumerate(self._evidence.observations):
            low, high = _scores(self._probability(member, index))
            least_seen, most_seen = _scores(seen.limits)
            found.append(max(0.0, least_seen - high, low - most_seen))
        return found

    def split(self, box: Box) -> list[Box]:
        """Halves along the parameter that most narrows the probability that is furthest out."""
        if box not in self._splits:
            index = int(np.argmax([self.misses(one) for one in self.bracket(box)]))
            index %= len(self._evidence.observations)

            def spread(parts: list[Box]) -> tuple[float, float]:
                ends = [[self._probability(m, index)[0] for m in self.bracket(p)] for p in parts]
                # If the probabilities are all 0 or 1 the gaps tie, and the parameter that has been
                # split least goes next.
                gaps = sum(abs(float(np.diff(_scores(pair))[0])) for pair in ends)
                return round(gaps, 9), -self._breadth(box, parts[0])

            options = [parts for axis in range(len(box)) if (parts := self._halves(box, axis))]
            self._splits[box] = (
                min(options, key=spread) if len(options) > 1 else (options or [[]])[0]
            )
        return self._splits[box]

    def _breadth(self, box: Box, half: Box) -> float:
        axis = next(axis for axis in range(len(box)) if box[axis] != half[axis])
        whole = self.root[axis][1] - self.root[axis][0]
        return (half[axis][1] - half[axis][0]) / (whole if whole < math.inf else 100 * self._scale)

    def _halves(self, box: Box, axis: int) -> list[Box]:
        low, high = box[axis]
        middle = (low + high) / 2 if high < math.inf else low + max(2 * abs(low), self._scale)
        if not low < middle < min(high, 1e12 * self._scale):
            return []
        return [(*box[:axis], part, *box[axis + 1 :]) for part in ((low, middle), (middle, high))]

    def minimum(
        self, value: Callable[[Member], float], rtol: float, atol: float, most_splits: int
    ) -> float | None:
        """A lower bound on `value` over the allowed members; `None` if there are none."""
        values: dict[Hashable, float] = {}
        steps = 0

        def of(member: Member) -> float:
            if _identity(member) not in values:
                values[_identity(member)] = value(member)
            return values[_identity(member)]

        def split(box: Box, floor: float) -> list[Box] | None:
            nonlocal steps
            steps += 1
            worst, best = self.bracket(box)
            if not any(self.misses(worst)) or floor == math.inf:
                return None
            # The best member is costly to evaluate and serves only to stop, so look at it seldom.
            if steps % 8 == 0 and of(best) <= floor * (1 + rtol) + atol:
                return None
            return self.split(box) or None

        def floor(box: Box) -> float | None:
            return of(self.bracket(box)[0]) if self.allowed(box) else None

        return least([self.root], floor, split, most_splits)

    def end(self, axis: int, sign: int, most_splits: int) -> float | None:
        """A limit on one parameter over the allowed members: the low for +1, the high for −1."""

        def split(box: Box, floor: float) -> list[Box] | None:
            inside = not any(any(self.misses(member)) for member in self.bracket(box))
            return None if inside else self.split(box) or None

        def floor(box: Box) -> float | None:
            return sign * box[axis][sign < 0] if self.allowed(box) else None

        found = least([self.root], floor, split, most_splits)
        return None if found is None else sign * found


@attrs.frozen(slots=False)
class UnderPrior(Curve):
    noise: RadialNoise
    prior: PriorFamily
    evidence: Evidence

    tolerance = margins.TOLERANCE_PRIOR

    @cached_property
    def _members(self) -> Members:
        return Members(self.prior, self.evidence, self.noise.law(self.evidence.dim).scale)

    def _perfect(self, member: Member) -> Perfect:
        return Perfect(member.boundary, self.noise, member.x, 1)

    def _found(self, value: float | None) -> float:
        if value is None:
            raise PriorRefuted(
                f"the evidence refutes the prior: no member of {self.prior} has probabilities "
                "inside all the observed intervals"
            )
        return value

    @property
    def _effort(self) -> tuple[float, int]:
        """The tolerance and the most splits. Each further free parameter multiplies the boxes."""
        free = sum(low < high for low, high in self._members.root)
        return (1e-3, 1500) if free <= 2 else (1e-2, 400)

    @cached_property
    def _radius(self) -> float:
        rtol, most = self._effort
        return self._found(
            self._members.minimum(lambda m: self._perfect(m).radius(), rtol, 0, most)
        )

    def radius(self) -> float:
        return self._radius

    def bound(self, eps: float) -> float:
        rtol, most = self._effort
        found = self._members.minimum(lambda m: self._perfect(m).bound(eps), 0, rtol / 3, most)
        return self._found(found)

    def ranges(self) -> dict[str, tuple[float, float]]:
        """Limits that hold every allowed member. They err wide."""
        members, most = self._members, self._effort[1] // 12
        return {
            name: (
                self._found(members.end(axis, 1, most)),
                self._found(members.end(axis, -1, most)),
            )
            for axis, name in enumerate(members.names)
        }

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), attrs.astuple(self, recurse=False)


@lru_cache(maxsize=4096)
def _score(p: float) -> float:
    """The normal score, kept finite at 0 and 1."""
    return normal_quantile(min(max(p, 1e-15), 1 - 1e-15))


def _scores(pair: tuple[float, ...] | list[float]) -> list[float]:
    return [_score(p) for p in pair]
