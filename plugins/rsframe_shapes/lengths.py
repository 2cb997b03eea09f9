"""The two profiles that the families share, as functions of a length r in any norm.

In any norm, r has the density f(r)·r^(dim − 1) up to a constant.
"""

import math
from functools import lru_cache
from numbers import Real
from typing import Any

import attrs
import numpy as np
from scipy import special

import rsframe as rs
from rsframe.numerics import Array, Floats, RadialLaw, require


def exponent(_: object, field: "attrs.Attribute[Any]", value: Any) -> None:
    """An `attrs` validator. Outside this range, lengths and their powers outgrow floats."""
    require(
        isinstance(value, Real) and 0.1 <= float(value) <= 100,
        field.name,
        "lie from 0.1 to 100",
        value,
    )


@attrs.frozen
class Exponential:
    """f = t^−j·exp(−t^k) at t = r/`scale`, such that r has the root mean square `size`."""

    dim: int
    size: float
    k: float
    j: float = 0

    def __attrs_post_init__(self) -> None:
        rule = f"be less than the dimension {self.dim}, for a finite mass"
        require(self.j < self.dim, "j", rule, self.j)

    @property
    def scale(self) -> float:
        return self.size / math.sqrt(special.poch((self.dim - self.j) / self.k, 2 / self.k))

    def log_profile(self, r: Floats) -> Floats:
        # Relative to the typical length, the logarithm stays small and keeps its digits.
        with np.errstate(over="ignore"):
            return np.asarray(-self.j * np.log(r / self.size) - (r / self.scale) ** self.k)


@attrs.frozen
class PowerLaw:
    """f = (1 + t^k)^−a at t = r/`scale`, such that r has the root mean square `size`."""

    dim: int
    size: float
    k: float
    a: float

    def __attrs_post_init__(self) -> None:
        least, formula = (self.dim + 2) / self.k, "d + 2" if self.k == 1 else "(d + 2)/k"
        rule = f"exceed {formula} = {least:g} in dimension {self.dim}, for a finite variance"
        require(self.a > least, "a", rule, self.a)
        require(self.a <= 1e9, "a", "be at most 1e9", self.a)

    @property
    def scale(self) -> float:
        inner, step = self.dim / self.k, 2 / self.k
        ratio = special.poch(self.a - (self.dim + 2) / self.k, step) / special.poch(inner, step)
        return self.size * math.sqrt(ratio)

    def log_profile(self, r: Floats) -> Floats:
        return np.asarray(-self.a * np.logaddexp(0, self.k * np.log(r / self.scale)))


@lru_cache(maxsize=64)
def _law(profile: Exponential | PowerLaw) -> RadialLaw:
    return RadialLaw.of_profile(profile.log_profile, profile.dim)


def stretched(stream: rs.Stream, z: Array, now: Array, profile: Exponential | PowerLaw) -> Array:
    """The rows `z`, whose lengths are `now`, each scaled to a fresh length of that profile."""
    xp, law = stream.xp, _law(profile)
    length = law.invert(xp, stream.constant(law.table), stream.uniform((len(z),), double=True))
    z *= (xp.astype(length, z.dtype) / xp.clip(now, 1e-12, None))[:, None]
    return z
