"""Radial noises that the framework makes from others: truncations and designed probes."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import attrs
import numpy as np

from rsframe.numerics.arrays import Floats
from rsframe.numerics.validation import number, require
from rsframe.smoothing.noise import Noise, RadialNoise, checked_radial


@attrs.frozen
class Truncated(RadialNoise):
    """A radial noise cut to the innermost share `kept` of its mass."""

    noise: RadialNoise
    kept: float = 0.5

    def __attrs_post_init__(self) -> None:
        checked_radial("noise", self.noise)
        require(0 < number("kept", self.kept) <= 1, "kept", "lie in (0, 1]", self.kept)

    def log_profile(self, radius: Floats, dim: int) -> Floats:
        return np.where(radius <= self.cut(dim), self.noise.log_profile(radius, dim), -np.inf)

    @lru_cache(maxsize=256)  # noqa: B019
    def cut(self, dim: int) -> float:
        """The radius at which the noise is cut."""
        law = self.noise.law(dim)
        return law.support if self.kept == 1 else float(law.quantile(self.kept))

    def ball_radius(self, dim: int) -> float | None:
        return None if self.noise.ball_radius(dim) is None else self.cut(dim)

    def breaks(self, dim: int) -> Sequence[float]:
        return [radius for radius in self.noise.breaks(dim) if radius < self.cut(dim)]

    def origin(self) -> Noise:
        return self.noise.origin()


def _floats(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(map(float, values))


@attrs.frozen
class Tabulated(RadialNoise):
    """A log density that is linear in log radius between knots: the form of designed probes.

    It is constant inside the first knot and zero beyond the last, so one knot is a uniform ball.
    """

    radii: tuple[float, ...] = attrs.field(converter=_floats)
    levels: tuple[float, ...] = attrs.field(converter=_floats)

    def __attrs_post_init__(self) -> None:
        steps = np.diff([0, *self.radii, np.inf])
        require(self.radii and np.all(steps > 0), "radii", "be positive and rising", self.radii)
        usable = len(self.levels) == len(self.radii) and np.all(np.isfinite(self.levels))
        require(usable, "levels", "hold one finite number per radius", self.levels)

    def log_profile(self, radius: Floats, dim: int) -> Floats:
        level = np.interp(np.log(radius), np.log(self.radii), self.levels)
        return np.where(radius <= self.radii[-1], level, -np.inf)

    def ball_radius(self, dim: int) -> float | None:
        return self.radii[-1] if len(set(self.levels)) == 1 else None

    def breaks(self, dim: int) -> Sequence[float]:
        return self.radii
