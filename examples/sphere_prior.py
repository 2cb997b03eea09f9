"""A third party's boundary and prior: the other classes form a ball.

Use it with `--prior examples/sphere_prior.py:BallPrior:size=0.1..3,gap=0..2`.
"""

import math

import attrs
import numpy as np
from array_api_compat import array_namespace

import rsframe as rs
from rsframe.numerics import Array, Floats, as_range, converge, require, sphere_cap


@attrs.frozen
class Ball(rs.Boundary):
    """Class 0 within `size` of the origin."""

    size: float

    def classify(self, batch: Array) -> Array:
        xp = array_namespace(batch)
        return xp.linalg.vector_norm(xp.reshape(batch, (len(batch), -1)), axis=1) >= self.size

    def integrate(self, noise: rs.RadialNoise, x: Floats) -> tuple[float, float]:
        """Each sphere around `x` meets the ball in a cap."""
        law, distance = noise.law(x.size), max(float(np.linalg.norm(x)), 1e-300)

        def inside(order: int) -> float:
            t, weights = law.nodes(order, [abs(distance - self.size), distance + self.size])
            height = (t**2 + distance**2 - self.size**2) / (2 * t * distance)
            return float(weights @ sphere_cap(height, x.size))

        mass, error = converge(inside, 1e-7)
        return 1 - mass, error + 1e-9

    def worst_directions(self, x: Floats, label: int) -> list[rs.Direction]:
        """From outside, straight to the centre and no further; from inside, straight out."""
        distance = float(np.linalg.norm(x))
        outward = x / distance if distance else np.eye(1, x.size)[0]
        return [rs.Direction(-outward, distance) if label else rs.Direction(outward)]


@attrs.frozen(kw_only=True)
class BallPrior(rs.PriorFamily):
    """A ball of radius `size` whose surface lies `gap` away from the input."""

    size: tuple[float, float] = attrs.field(converter=as_range)
    gap: tuple[float, float] = attrs.field(converter=as_range)

    def __attrs_post_init__(self) -> None:
        for name, (low, high) in self.ranges().items():
            require(low >= 0 and high < math.inf, name, "be finite and at least 0", (low, high))

    def ranges(self) -> rs.Ranges:
        return {"size": self.size, "gap": self.gap}

    def bracket(self, box: rs.Ranges, dim: int) -> tuple[rs.Member, rs.Member]:
        """At one gap a larger ball holds a smaller one, and a nearer ball does more harm."""

        def member(size: float, gap: float) -> rs.Member:
            return rs.Member(Ball(size), (size + gap) * np.eye(1, dim)[0])

        return member(box["size"][1], box["gap"][0]), member(box["size"][0], box["gap"][1])

    def assumptions(self) -> tuple[str, ...]:
        return (
            f"The other classes together form a ball of radius {self.size[0]} to {self.size[1]}, "
            f"whose surface lies {self.gap[0]} to {self.gap[1]} from the input.",
        )
