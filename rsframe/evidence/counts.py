"""What sampling learnt about a classifier at one input. Certificates rest on this alone."""

import math
from collections.abc import Iterable, Mapping
from typing import Self

import attrs

from rsframe.evidence.measurement import Measurement
from rsframe.numerics.arrays import Array, on_host
from rsframe.numerics.intervals import lower_limit, upper_limit
from rsframe.numerics.limits import (
    MOST_CELLS,
    MOST_COORDINATES,
    MOST_COUNTED,
    MOST_GRID_AXES,
    bounded,
)
from rsframe.numerics.validation import number, require, require_type, risk, whole
from rsframe.smoothing.boundary import Boundary
from rsframe.smoothing.noise import Noise, checked_noise


@attrs.frozen
class Observation:
    """An interval [`low`, `high`] on the class's probability under `noise`.

    `alpha` is the risk that the interval misses; `hits` and `n` are the counts behind it, if any.
    `error` is the numerical error of a computed probability, by which the bounds widen it.
    """

    noise: Noise
    low: float = attrs.field(converter=float)
    high: float = attrs.field(converter=float)
    alpha: float = attrs.field(default=0.0, kw_only=True)
    hits: int | None = attrs.field(default=None, kw_only=True)
    n: int | None = attrs.field(default=None, kw_only=True)
    two_sided: bool = attrs.field(default=True, kw_only=True)
    error: float = attrs.field(default=0.0, kw_only=True)

    def __attrs_post_init__(self) -> None:
        checked_noise("noise", self.noise)
        limits = (self.low, self.high)
        require(0 <= self.low <= self.high <= 1, "low and high", "be in order in [0, 1]", limits)
        require(0 <= number("alpha", self.alpha) < 1, "alpha", "lie in [0, 1)", self.alpha)
        require(number("error", self.error) >= 0, "error", "be at least 0", self.error)

    @classmethod
    def from_counts(
        cls, noise: Noise, hits: int, n: int, alpha: float, *, two_sided: bool = True
    ) -> Self:
        """The Clopper–Pearson interval from `hits` votes in `n`.

        Each end takes half of `alpha`. With `two_sided=False` the lower end takes all of it and
        the upper end is 1. Make that choice before you see the counts.
        """
        hits, n, alpha = whole("hits", hits, 0), bounded("n", n, 0, MOST_COUNTED), risk(alpha)
        require(hits <= n, "hits", f"be at most n = {n}", hits)
        low = lower_limit(hits, n, alpha / 2 if two_sided else alpha)
        high = upper_limit(hits, n, alpha / 2) if two_sided else 1.0
        return cls(noise, low, high, alpha=alpha, hits=hits, n=n, two_sided=two_sided)

    @property
    def limits(self) -> tuple[float, float]:
        """The interval, widened by `error`."""
        return max(0.0, self.low - self.error), min(1.0, self.high + self.error)


def _dim(value: float) -> int:
    return bounded("dim", value, 1, MOST_COORDINATES)


def _label(value: int) -> int:
    return whole("label", value, 0)


def _observations(values: Iterable[Observation]) -> tuple[Observation, ...]:
    return tuple(values)


@attrs.frozen
class Evidence(Measurement):
    """Observations of the class `label` around one input with `dim` coordinates."""

    dim: int = attrs.field(converter=_dim)
    observations: tuple[Observation, ...] = attrs.field(converter=_observations)
    label: int = attrs.field(default=1, converter=_label)

    def __attrs_post_init__(self) -> None:
        require(self.observations, "observations", "hold at least one", self.observations)
        for seen in self.observations:
            require_type("each observation", seen, Observation)

    @classmethod
    def exact(cls, boundary: Boundary, x: Array, noises: Iterable[Noise]) -> Self:
        """The exact probabilities of class 1 of a known boundary."""
        point, seen = on_host(x).astype(float).ravel(), []
        for noise in noises:
            p, error = boundary.estimate(noise, point)
            seen.append(Observation(noise, p, p, error=error))
        return cls(point.size, seen)

    @property
    def rivals(self) -> tuple[Observation, ...]:
        """Limits on the other classes, which only `RivalEvidence` has."""
        return ()

    @property
    def alpha(self) -> float:
        """The risk that any of the intervals misses."""
        return math.fsum(seen.alpha for seen in (*self.observations, *self.rivals))

    @property
    def samples(self) -> int:
        """The counts' total. Nested observations share their queries, and count twice."""
        return sum(seen.n or 0 for seen in self.observations)

    @property
    def queries(self) -> int:
        """The largest count, since the others may be among it."""
        return max(seen.n or 0 for seen in (*self.observations, *self.rivals))

    def check_votes(self, stages: Mapping[str, Mapping[int, int]]) -> None:
        """Each of the stages `bound/0`, `bound/1`, … gave one observation, and one of rivals."""
        for stage, counts in stages.items():
            if not stage.removeprefix("bound/").isdecimal():
                continue
            total, own = sum(counts.values()), counts.get(self.label, 0)
            strongest = max((n for label, n in counts.items() if label != self.label), default=0)
            for limits, hits in (self.observations, own), (self.rivals, total - strongest):
                same = not limits or (hits, total) in [(seen.hits, seen.n) for seen in limits]
                require(same, f"the votes of {stage}", "be the evidence's", counts)


@attrs.frozen
class RivalEvidence(Evidence):
    """`Evidence`, and lower limits on the probability of all classes but the strongest rival.

    The `hits` of each of `rivals` are its `n` less the largest count of any other class. With two
    `classes` those are the class's own hits, so there are none.
    """

    rivals: tuple[Observation, ...] = attrs.field(kw_only=True, converter=_observations)
    classes: int | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        for seen in self.rivals:
            require_type("each rival", seen, Observation)
            # The strongest rival differs between noises and shifts, so no class is sure to have
            # that many votes.
            require(
                seen.high == 1, "each rival", "have a lower limit alone, and high = 1", seen.high
            )


@attrs.frozen
class GridEvidence(Measurement):
    """The votes for `label` in each cell of a grid, out of `n` per cell, in row-major order.

    The grid has `cells` per axis, from −`half_width` to `half_width`. The cells share `alpha`
    evenly.
    """

    dim: int
    cells: int
    half_width: float
    hits: tuple[int, ...] = attrs.field(converter=tuple, repr=False)
    n: int
    alpha: float
    label: int

    def __attrs_post_init__(self) -> None:
        size, dim = len(self.hits), bounded("a grid's dim", self.dim, 1, MOST_GRID_AXES)
        bounded("n", self.n, 0, MOST_COUNTED)
        cells = bounded("cells", self.cells, 1, MOST_CELLS)
        require(size == cells**dim, "hits", "hold one count per cell", size)
        span = (min(self.hits), max(self.hits))
        require(span[0] >= 0 and span[1] <= self.n, "hits", f"lie from 0 to {self.n}", span)
        risk(self.alpha)

    @property
    def queries(self) -> int:
        """The queries behind the counts."""
        return self.n * len(self.hits)
