"""Gaussian and generalized Gaussian noise."""

import math

import attrs
import numpy as np
from scipy import special

import rsframe as rs
from rsframe.numerics import Array, Floats, non_negative, normal_quantile, positive, require


@attrs.frozen
class Gaussian(rs.RadialNoise):
    """Independent normal coordinates with standard deviation `sigma`."""

    sigma: float = attrs.field(validator=positive)

    def log_profile(self, radius: Floats, dim: int) -> Floats:
        return -0.5 * (radius / self.sigma) ** 2

    def sample(self, stream: rs.Stream, count: int, dim: int) -> Array:
        z = stream.normal((count, dim))
        z *= self.sigma
        return z

    def coordinate_density(self, values: Floats) -> Floats:
        return np.asarray(
            np.exp(-0.5 * (values / self.sigma) ** 2) / (self.sigma * math.sqrt(math.tau))
        )

    def worst_case(self, p: float, shift: float, dim: int, norm: float) -> float:
        """Φ(Φ⁻¹(p) − shift/sigma), which a half-space attains."""
        score = normal_quantile(p) - self.euclidean(shift, dim, norm) / self.sigma
        return float(special.ndtr(score))


@attrs.frozen
class GeneralizedGaussian(rs.RadialNoise):
    """Density ∝ |z|^(−2k)·exp(−|z|²/2s²), with s such that a coordinate has RMS `sigma`.

    The nearer `k` is to half the dimension, the wider the law of |z|, and the more probes can add.
    """

    sigma: float = attrs.field(validator=positive)
    k: float = attrs.field(validator=non_negative)

    def log_profile(self, radius: Floats, dim: int) -> Floats:
        require(2 * self.k < dim, "k", f"be less than half the dimension {dim}", self.k)
        variance = self.sigma**2 * dim / (dim - 2 * self.k)
        # Relative to the typical radius, the logarithm stays small and keeps its digits.
        typical = self.sigma * math.sqrt(dim)
        return np.asarray(-2 * self.k * np.log(radius / typical) - radius**2 / (2 * variance))


def checked_gaussian(noise: rs.Noise) -> Gaussian:
    """The noise, if it has a Gaussian's profile. A subclass with another is no Gaussian."""
    if not (isinstance(noise, Gaussian) and type(noise).log_profile is Gaussian.log_profile):
        raise ValueError(f"the first-order certificate needs Gaussian noise, not {noise}")
    return noise
