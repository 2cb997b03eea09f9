"""Noises whose density depends on the Euclidean length. All else follows from their profiles."""

import math

import attrs

import rsframe as rs
from rsframe.numerics import Floats, non_negative, positive, require
from rsframe_shapes.lengths import Exponential, PowerLaw, exponent


@attrs.frozen
class Exp2(rs.RadialNoise):
    """Density ∝ ‖z‖₂^−j·exp(−‖z/s‖₂^k), with s such that a coordinate has RMS `sigma`. For ℓ2."""

    sigma: float = attrs.field(validator=positive)
    k: float = attrs.field(default=1, validator=exponent)
    j: float = attrs.field(default=0, validator=non_negative)

    def log_profile(self, radius: Floats, dim: int) -> Floats:
        return Exponential(dim, self.sigma * math.sqrt(dim), self.k, self.j).log_profile(radius)


@attrs.frozen
class Pow2(rs.RadialNoise):
    """Density ∝ (1 + ‖z/s‖₂^k)^−a, with s such that a coordinate has RMS `sigma`. For ℓ2."""

    sigma: float = attrs.field(validator=positive)
    k: float = attrs.field(validator=exponent)
    a: float = attrs.field(validator=positive)

    def __attrs_post_init__(self) -> None:
        rule = "exceed (d + 2)/k in dimension d, for a finite variance"
        require(self.a > 3 / self.k, "a", rule, self.a)

    def log_profile(self, radius: Floats, dim: int) -> Floats:
        return PowerLaw(dim, self.sigma * math.sqrt(dim), self.k, self.a).log_profile(radius)
