"""Boundaries of one or two flat pieces, as classifiers and as a prior."""

import math

import attrs
import numpy as np

import rsframe as rs
from rsframe.numerics import Array, Floats, as_direction, require
from rsframe_piecewise.mass import half_space_mass, wedge_mass

__all__ = ["HalfSpace", "Wedge", "WedgePrior"]


@attrs.frozen
class HalfSpace(rs.AxialBoundary):
    """Class 0 beyond the plane through `apex · axis` at right angles to `axis` (default e₁)."""

    theta = math.pi / 2

    apex: float = 0.0
    axis: tuple[float, ...] | None = attrs.field(default=None, converter=as_direction)

    def sideways(self, points: Array) -> Array:
        return 0 * points

    def integrate(self, noise: rs.RadialNoise, x: Floats) -> tuple[float, float]:
        inside, error = half_space_mass(noise.law(x.size), float(self.position(x)[0]))
        return 1 - inside, error


@attrs.frozen
class Wedge(rs.AxialBoundary):
    """Class 0 between two half-planes that leave `apex · axis` at the angle `theta` to `axis`.

    They open towards `side` and its opposite. `axis` defaults to e₁ and `side` to e₂.
    """

    theta: float
    apex: float = 0.0
    axis: tuple[float, ...] | None = attrs.field(default=None, converter=as_direction)
    side: tuple[float, ...] | None = attrs.field(default=None, converter=as_direction)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        point = np.zeros(len(self.axis or self.side or (0, 0)))
        cosine = self.unit(self.axis, 0, point) @ self.unit(self.side, 1, point)
        require(abs(cosine) < 1e-9, "side", "be at right angles to axis", self.side or "e₂")

    def sideways(self, points: Array) -> Array:
        side = self.unit(self.side, 1, points)
        return (points @ side)[..., None] * side

    def integrate(self, noise: rs.RadialNoise, x: Floats) -> tuple[float, float]:
        depth, offset = map(float, self.position(x))
        inside, error = wedge_mass(noise.law(x.size), self.theta, depth, offset)
        return 1 - inside, error


@attrs.frozen(kw_only=True)
class WedgePrior(rs.AxialPrior):
    """The other classes form a convex wedge: `WedgePrior(theta=(0, π/2), apex=…, offset=…)`."""

    shape = Wedge


@rs.hookimpl
def rsframe_boundaries() -> dict[str, type[rs.Boundary]]:
    return {"half-space": HalfSpace, "wedge": Wedge}


@rs.hookimpl
def rsframe_priors() -> dict[str, type[rs.PriorFamily]]:
    return {"wedge": WedgePrior}
