"""Plain array functions. The names listed here are for authors of noises and boundaries."""

from rsframe.numerics.quadrature import converge, gauss_panels
from rsframe.numerics.radial_law import RadialLaw
from rsframe.numerics.sphere import ball_cap, coordinate_at_score, sphere_cap
from rsframe.numerics.types import Array, Floats
from rsframe.numerics.validation import positive, require

__all__ = [
    "Array",
    "Floats",
    "RadialLaw",
    "ball_cap",
    "converge",
    "coordinate_at_score",
    "gauss_panels",
    "positive",
    "require",
    "sphere_cap",
]
