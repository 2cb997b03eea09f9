"""Noises whose density depends on the length in ℓ1 or in ℓ∞."""

import math

import attrs

import rsframe as rs
from rsframe.numerics import Array, non_negative, positive, require
from rsframe_shapes import rates
from rsframe_shapes.coordinates import symmetric
from rsframe_shapes.differential import DifferentialNoise, in_any_norm
from rsframe_shapes.independent import Laplace
from rsframe_shapes.lengths import Exponential, PowerLaw, exponent, stretched


@attrs.frozen
class Exp1(DifferentialNoise):
    """Density ∝ exp(−‖z/s‖₁^k), with s such that a coordinate has RMS `sigma`. For ℓ1."""

    k: float = attrs.field(default=1, validator=exponent)

    def _profile(self, dim: int) -> Exponential:
        # At length 1, a coordinate has the mean square 2/(dim·(dim + 1)).
        return Exponential(dim, self.sigma * math.sqrt(dim * (dim + 1) / 2), self.k)

    def sample(self, stream: rs.Stream, count: int, dim: int) -> Array:
        """The direction of Laplace noise, at a length of its own."""
        xp, z = stream.xp, symmetric(stream, count, dim, lambda _, e: e)
        return stretched(stream, z, xp.sum(xp.abs(z), axis=1), self._profile(dim))

    def worst_case(self, p: float, shift: float, dim: int, norm: float) -> float:
        """The differential method."""
        if self.k == 1:
            return Laplace(self.sigma).worst_case(p, shift, dim, norm)
        along_an_axis = rates.exponential(dim, self.k, 0, 1)
        return in_any_norm({1: along_an_axis}, p, shift / self._profile(dim).scale, dim, norm)


@attrs.frozen
class ExpInf(DifferentialNoise):
    """Density ∝ ‖z‖∞^−j·exp(−‖z/s‖∞^k), where a coordinate has RMS `sigma`. For ℓ1 and ℓ∞."""

    k: float = attrs.field(default=1, validator=exponent)
    j: float = attrs.field(default=0, validator=non_negative)

    def _profile(self, dim: int) -> Exponential:
        rule = f"be 0, or less than d − 1 = {dim - 1}, for a bound on the density's slope"
        require(self.j == 0 or self.j < dim - 1, "j", rule, self.j)
        return Exponential(dim, _half_width(self.sigma, dim), self.k, self.j)

    def sample(self, stream: rs.Stream, count: int, dim: int) -> Array:
        return _on_cubes(stream, count, self._profile(dim))

    def worst_case(self, p: float, shift: float, dim: int, norm: float) -> float:
        """The differential method."""
        shift /= self._profile(dim).scale
        own = {m: rates.exponential(dim, self.k, self.j, chance) for m, chance in _chances(dim)}
        return in_any_norm(own, p, shift, dim, norm)


@attrs.frozen
class PowInf(DifferentialNoise):
    """Density ∝ (1 + ‖z/s‖∞)^−a, with s such that a coordinate has RMS `sigma`. For ℓ1 and ℓ∞."""

    a: float = attrs.field(validator=positive)

    def __attrs_post_init__(self) -> None:
        require(self.a > 3, "a", "exceed d + 2 in dimension d, for a finite variance", self.a)

    def _profile(self, dim: int) -> PowerLaw:
        return PowerLaw(dim, _half_width(self.sigma, dim), 1, self.a)

    def sample(self, stream: rs.Stream, count: int, dim: int) -> Array:
        return _on_cubes(stream, count, self._profile(dim))

    def worst_case(self, p: float, shift: float, dim: int, norm: float) -> float:
        """The differential method."""
        shift /= self._profile(dim).scale
        own = {m: rates.power_law(dim, self.a, chance) for m, chance in _chances(dim)}
        return in_any_norm(own, p, shift, dim, norm)


def _chances(dim: int) -> list[tuple[float, float]]:
    """By norm, the chance that a shift towards a corner moves the largest coordinate."""
    return [(1, 1 / dim), (math.inf, 1)]


def _half_width(sigma: float, dim: int) -> float:
    """The half-width of the cube on whose surface a coordinate has RMS `sigma`."""
    return sigma * math.sqrt(3 * dim / (dim + 2))


def _on_cubes(stream: rs.Stream, count: int, profile: Exponential | PowerLaw) -> Array:
    """The direction of a point in a cube, at a length of its own."""
    xp, z = stream.xp, stream.uniform((count, profile.dim))
    z -= 0.5 - float(xp.finfo(z.dtype).eps) / 4  # Half a step of the draws, so that none is 0.
    return stretched(stream, z, xp.maximum(xp.max(z, axis=1), -xp.min(z, axis=1)), profile)
