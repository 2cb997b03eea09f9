"""Noises whose coordinates are independent."""

import math
from functools import partial

import attrs
import numpy as np
from scipy import special

import rsframe as rs
from rsframe.numerics import Array, Floats, norm_order, normal_quantile, positive, require
from rsframe_shapes import rates
from rsframe_shapes.coordinates import exponential_power, symmetric
from rsframe_shapes.differential import Bound, DifferentialNoise, in_any_norm
from rsframe_shapes.lengths import Exponential, exponent


@attrs.frozen
class Laplace(DifferentialNoise):
    """Density ∝ exp(−‖z‖₁/`scale`), with standard deviation `sigma`. For ℓ1, ℓ2 and ℓ∞."""

    @property
    def scale(self) -> float:
        """The mean size of a coordinate."""
        return self.sigma / math.sqrt(2)

    def sample(self, stream: rs.Stream, count: int, dim: int) -> Array:
        return symmetric(stream, count, dim, lambda _, e: self.scale * e)

    def coordinate_density(self, values: Floats) -> Floats:
        return np.exp(-np.abs(values) / self.scale) / (2 * self.scale)

    def worst_case(self, p: float, shift: float, dim: int, norm: float) -> float:
        """In ℓ1, what a half-space keeps (Teng et al., 2019); in ℓ∞, the differential method.

        In ℓ2, the slope of the log density along a unit vector is a weighted sum of random signs.
        A sign is the conditional mean of √(π/2) times a normal, so no set gains mass faster than
        it could under a Gaussian of sigma/√π. In few dimensions the way through ℓ1 is better.
        """
        own: dict[float, Bound] = {1: _laplace_half_space, math.inf: rates.sum_of_signs(dim)}
        found = in_any_norm(own, p, shift / self.scale, dim, norm)
        if norm != 2:
            return found
        return max(found, _gaussian_half_space(p, shift * math.sqrt(math.pi) / self.sigma))


def _gaussian_half_space(p: float, sigmas: float) -> float:
    return float(special.ndtr(normal_quantile(p) - sigmas))


def _laplace_half_space(p: float, shift: float) -> float:
    if p in (0, 1):
        return p
    ahead = math.copysign(math.log(2 * min(p, 1 - p)), p - 0.5) - shift
    return 1 - math.exp(-ahead) / 2 if ahead > 0 else math.exp(ahead) / 2


@attrs.frozen
class Pareto(DifferentialNoise):
    """Density ∝ ∏ (1 + |zᵢ|/`scale`)^−(a + 1), with standard deviation `sigma`. For ℓ1."""

    a: float = attrs.field(validator=positive)

    def __attrs_post_init__(self) -> None:
        require(self.a > 2, "a", "exceed 2, for a finite variance", self.a)
        require(self.a <= 1e9, "a", "be at most 1e9", self.a)

    @property
    def scale(self) -> float:
        """The unit of the density's formula."""
        return self.sigma * math.sqrt((self.a - 1) * (self.a - 2) / 2)

    def sample(self, stream: rs.Stream, count: int, dim: int) -> Array:
        return symmetric(stream, count, dim, lambda xp, e: self.scale * xp.expm1(e / self.a))

    def coordinate_density(self, values: Floats) -> Floats:
        fall = (self.a + 1) * np.log1p(np.abs(values) / self.scale)
        return np.asarray(self.a / (2 * self.scale) * np.exp(-fall))

    def worst_case(self, p: float, shift: float, dim: int, norm: float) -> float:
        """The differential method, for which a shift along an axis sees one coordinate alone."""
        return in_any_norm({1: rates.power_law(1, self.a + 1, 1)}, p, shift / self.scale, dim, norm)


@attrs.frozen
class ExpP(DifferentialNoise):
    """Density ∝ exp(−Σ |zᵢ/`scale`|^p), with standard deviation `sigma`. For ℓ1."""

    p: float = attrs.field(validator=exponent)

    @property
    def scale(self) -> float:
        """The unit of the density's formula."""
        return Exponential(1, self.sigma, self.p).scale

    def sample(self, stream: rs.Stream, count: int, dim: int) -> Array:
        return symmetric(stream, count, dim, partial(exponential_power, p=self.p, scale=self.scale))

    def coordinate_density(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            level = np.exp(-(np.abs(values / self.scale) ** self.p))
        return np.asarray(level / (2 * self.scale * math.gamma(1 + 1 / self.p)))

    def worst_case(self, p: float, shift: float, dim: int, norm: float) -> float:
        """The differential method. For an exponent of at least 1, a half-space attains it."""
        if self.p == 1:
            return Laplace(self.sigma).worst_case(p, shift, dim, norm)
        if self.p == 2:  # It is the Gaussian.
            length = shift * math.sqrt(dim) if norm_order(norm) == math.inf else shift
            return _gaussian_half_space(p, length / self.sigma)
        along_an_axis = rates.exponential(1, self.p, 0, 1)
        return in_any_norm({1: along_an_axis}, p, shift / self.scale, dim, norm)
