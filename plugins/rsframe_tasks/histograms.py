"""What a histogram of a model's outputs proves about their median (Chiang et al., 2020).

The median stays at or below a threshold while more than half of the outputs do, and likewise from
above. So each side of each output is a problem of two classes.

A radius is the least over sides and outputs, and each of them gets all of the risk: the radius is
false only if it is so for the side whose true radius is the least, which no vote decides. An
interval makes a claim about all of its ends at once, so they share the risk.
"""

import bisect
import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

import rsframe as rs
from rsframe.numerics import Floats, require
from rsframe_tasks.two_classes import majority, radius_of, survives

BINS = 166


def edges_of(value: float, spread: float, within: float) -> Floats:
    """The rising edges of the bins, which the run file's format fixes. Some may be equal.

    A bin holds the outputs above its lower edge, up to and with its upper one. The first and the
    last are open. The edges at `value` and just below it serve a model whose output is constant.
    """
    coarse, fine = np.arange(-16, 17) / 8 * within, np.arange(-64, 65) / 16 * spread
    own = [math.nextafter(value, -math.inf), *inner_limits(value, within)]
    return np.sort(np.concatenate([value + coarse, value + fine, own]))


def inner_limits(centre: float, within: float) -> tuple[float, float]:
    """`centre` ± `within`, rounded inwards."""
    return math.nextafter(centre - within, centre), math.nextafter(centre + within, centre)


@attrs.frozen
class MedianEvidence(rs.Measurement):
    """For each output: its `value`, `spread` and tolerance, and the counts in the bins they fix."""

    dim: int
    alpha: float
    value: tuple[float, ...]
    spread: tuple[float, ...]
    within: tuple[float, ...]
    counts: tuple[tuple[int, ...], ...] = attrs.field(repr=False)

    label = 0

    def __attrs_post_init__(self) -> None:
        numbers, counts = np.array([self.value, self.spread, self.within]), np.array(self.counts)
        usable = numbers.ndim == 2 and np.isfinite(numbers).all() and np.all(numbers[1:] >= 0)
        require(usable, "each value, spread and tolerance", "be finite", numbers.tolist())
        usable = counts.shape == (len(self.value), BINS) and counts.dtype.kind == "i"
        usable = usable and counts.min() >= 0 and len(set(counts.sum(axis=1).tolist())) == 1
        require(usable, "the counts", f"fill {BINS} bins per output, with one total", counts.shape)

    @property
    def queries(self) -> int:
        """The outputs in each histogram."""
        return sum(self.counts[0])

    def cumulative(self, output: int) -> tuple[Floats, NDArray[np.int64]]:
        """The edges, and for each the number of outputs at or below it."""
        edges = edges_of(self.value[output], self.spread[output], self.within[output])
        return edges, np.cumsum(self.counts[output])[:-1]

    def fewest_within(self, targets: Any) -> int:
        """Over sides and outputs, the fewest queries that surely lie on the good side.

        Each threshold is moved to the edge on its safe side.
        """
        hits = []
        for output, target in enumerate(targets):
            edges, below = self.cumulative(output)
            low, high = inner_limits(target, self.within[output])
            hits.append(self.queries - below[edges >= low].min(initial=self.queries))
            hits.append(below[edges <= high].max(initial=0))
        return int(min(hits))

    def curve(self, noise: rs.Noise, norm: float) -> rs.Curve:
        hits = self.fewest_within(self.value)
        return majority(noise, self.dim, norm, hits, self.queries, self.alpha)


class MedianCertificate(rs.ValueCertificate):
    """The smoothed output is the median of the model's outputs under the noise."""

    __slots__ = ()
    evidence: MedianEvidence

    @property
    def value(self) -> float | Floats:
        return _unwrapped(self.evidence.value)

    @property
    def within(self) -> float | Floats:
        return _unwrapped(self.evidence.within)

    def interval(self, eps: float) -> tuple[Any, Any]:
        require(0 <= eps < math.inf, "eps", "be finite and at least 0", eps)
        seen, n = self.evidence, self.evidence.queries
        risk = seen.alpha / (2 * len(seen.value)) * (1 - 1e-12)

        def enough(hits: int) -> bool:
            return survives(majority(self.noise, seen.dim, self.norm, hits, n, risk), eps)

        # Whatever the search returns has passed `enough` itself, unless it is n + 1.
        needed, lows, highs = bisect.bisect_left(range(n + 1), True, n // 2, key=enough), [], []
        for edges, below in map(seen.cumulative, range(len(seen.value))):
            lows.append(edges[n - below >= needed].max(initial=-math.inf))
            highs.append(edges[below >= needed].min(initial=math.inf))
        return _unwrapped(lows), _unwrapped(highs)

    def radius_for(self, target: Any) -> float | None:
        seen, targets = self.evidence, np.ravel(np.asarray(target, float))
        usable = len(targets) == len(seen.value) and np.isfinite(targets).all()
        require(usable, "the target", f"be {len(seen.value)} finite number(s)", target)
        hits = seen.fewest_within(targets.tolist())
        return radius_of(self.noise, seen.dim, self.norm, hits, seen.queries, seen.alpha)

    def __repr__(self) -> str:
        rest = super().__repr__().partition(", ")[2]
        return f"MedianCertificate(value={self.value}, within={self.within}, {rest}"


def _unwrapped(values: Any) -> float | Floats:
    return float(values[0]) if len(values) == 1 else np.array(values, float)
