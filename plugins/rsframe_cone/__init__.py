"""Cones of revolution, as classifiers and as a prior."""

import attrs

import rsframe as rs
from rsframe.numerics import Array, Floats, as_direction
from rsframe_cone.mass import cone_mass

__all__ = ["Cone", "ConePrior"]


@attrs.frozen
class Cone(rs.AxialBoundary):
    """Class 0 within the angle `theta` of `axis` (default e₁), seen from the tip `apex · axis`.

    Beyond π/2 the cone is concave.
    """

    theta: float
    apex: float = 0.0
    axis: tuple[float, ...] | None = attrs.field(default=None, converter=as_direction)

    def sideways(self, points: Array) -> Array:
        axis = self.unit(self.axis, 0, points)
        return points - (points @ axis)[..., None] * axis

    def integrate(self, noise: rs.RadialNoise, x: Floats) -> tuple[float, float]:
        depth, offset = map(float, self.position(x))
        inside, error = cone_mass(noise.law(x.size), self.theta, depth, offset)
        return 1 - inside, error


@attrs.frozen(kw_only=True)
class ConePrior(rs.AxialPrior):
    """The other classes form a convex cone: `ConePrior(theta=(0, π/2), apex=…, offset=…)`."""

    shape = Cone


@rs.hookimpl
def rsframe_boundaries() -> dict[str, type[rs.Boundary]]:
    return {"cone": Cone}


@rs.hookimpl
def rsframe_priors() -> dict[str, type[rs.PriorFamily]]:
    return {"cone": ConePrior}
