"""Plain array functions. The names listed here are for authors of noises and boundaries."""

from rsframe.numerics.arrays import Array, Floats, constant, on_host
from rsframe.numerics.intervals import lower_limit, upper_limit
from rsframe.numerics.inverses import normal_quantile
from rsframe.numerics.limits import as_n, as_n0, budget
from rsframe.numerics.packing import packed, unpacked
from rsframe.numerics.quadrature import converge, gauss_panels
from rsframe.numerics.radial_law import RadialLaw
from rsframe.numerics.sphere import ball_cap, coordinate_at_score, sphere_cap
from rsframe.numerics.validation import (
    as_direction,
    as_range,
    non_negative,
    norm_or_zero,
    norm_order,
    positive,
    require,
    whole_from,
)
from rsframe.numerics.wealth import log_wealth

__all__ = [
    "Array",
    "Floats",
    "RadialLaw",
    "as_direction",
    "as_n",
    "as_n0",
    "as_range",
    "ball_cap",
    "budget",
    "constant",
    "converge",
    "coordinate_at_score",
    "gauss_panels",
    "log_wealth",
    "lower_limit",
    "non_negative",
    "norm_or_zero",
    "norm_order",
    "normal_quantile",
    "on_host",
    "packed",
    "positive",
    "require",
    "sphere_cap",
    "unpacked",
    "upper_limit",
    "whole_from",
]
