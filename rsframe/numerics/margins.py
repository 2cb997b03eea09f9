"""Every safety margin of `numerics` and `bounds`, with the error that it covers.

A margin is an amount given away so that a numerical error cannot make a bound false. Tolerances,
which only trade tightness for time, stay beside their searches. Plugins keep their own margins.

One margin has no constant. A boundary's `integrate` states its own error: `bounds.perfect`
subtracts it from each probability, and `bounds.priors` widens each probability by it on both sides.

Each margin has a test that fails without it, with two exceptions. The share given away for other
machines is tested by solving one problem in several units of length. And no case is known that
needs `MAP_VARIANCE`, since lowering the map's knots covers the same error.
"""

LIMIT_ROUNDING = 1e-14
"""Subtracted from a binomial lower limit. The beta function that checks the limit is rounded, and
so is the complement that turns it into an upper limit."""

RISK_SHARE = 1e-12
"""Taken off an even share of a risk, so that the rounded shares cannot exceed the whole."""

CERTAIN = 1 - 1e-15
"""The most that a lower limit counts for. A probability of 1 may be a rounded one, and must not buy
an infinite radius."""

QUADRATURE_FACTOR = 2
"""A quadrature's error is taken as this many times the change that refining it makes. The change
alone is too small at a kink, where refining may remove less than half of the error."""

QUADRATURE_FLOOR = 0.03
"""The share of its tolerance that the dual gives away besides. Now and then its rules agree by
chance, and their difference then says too little."""

DRIFT_FACTOR = 1.0001
"""Multiplies a total variation, which is summed over a tabulated law and not the true one."""

DRIFT_TAIL = 3e-12
"""Added to a total variation, for the innermost 1.3e-12 of the mass, which the sum leaves out, and
for the rounding of 1 − 2·cap at tiny shifts."""

GRID_VOLUME = 1e-12
"""The share by which a grid cell's wrong volume is raised, for the rounding of a power."""

GRID_SUM = 1e-12
"""Subtracted from a probability on a grid, for the rounding of the cells' edges and of the sum."""

ARC_MINIMUM = 2e-5
"""Subtracted, per sigma of shift, from the least probability found on an arc of directions. The
search stops a few thousandths of a radian from the minimum, and so a little above it."""

LOCAL_SEARCH_ERROR = 1e-4
"""The largest error in a boundary's probabilities at which a local search over directions is
trusted. A larger error can make a false minimum, so then every arc of directions is bounded."""

TANGENT_RADIUS = 7e-4
"""The share taken off the distance to a tangent plane. The plane's normal comes from finite
differences, and an error of a radians in it lengthens the distance by a share of about a²/2."""

WEALTH = 1e-13
"""Subtracted, per vote, from the logarithm of a cell's test statistic, for the rounding of the
beta functions and the logarithms in it."""

REACH = 1e-4
"""The share by which a cell's reach is raised twice: once for an anchor that is rounded to float32,
and once for the rounding of its norm and for enclosures that differ between machines."""

MAP_VARIANCE = 1.05
"""Multiplies the variance of the step between a node and a query, for the map's weights. The
parabola that bounds a mean is held against a table at its knots only, and dips between them."""

MAP_DENSITY = 1e-6
"""The share taken off the map's weights, for the error of a density's normalisation."""

MAP_ROUNDING = 1e-14
"""Per unit of the largest term, the rounding of the map's convolutions."""

# The values of `Curve.tolerance`: the share of a radius that a certificate gives away, so that the
# same evidence never proves less on a machine that rounds differently. Each exceeds the precision
# of its curve's search, because a rounding can move the point at which a search stops by that much.

TOLERANCE_CLOSED_FORM = 1e-11
"""For one noise's `worst_case`. It also covers the rounding of that formula."""

TOLERANCE_BALLS = 1e-6
"""For nested balls, whose bound is cheap enough to search to a third of this."""

TOLERANCE_RADIAL = 2e-4
"""For the dual, whose multipliers and panels depend on the last bits of its table."""

TOLERANCE_GRID = 1e-3
"""For the grid, whose branch and bound stops within half of this."""

TOLERANCE_PRIOR = 1e-3
"""For a prior, whose branch and bound may split its boxes in another order."""

TOLERANCE_MAP = 1e-3
"""For the map, where a rounding may keep a cell or clear it in the last halving."""

LEAD_TOLERANCES = 5
"""A lead's tolerance, in those of its two curves. Where both are far from ½ they are flatter than
there, so the same error in a probability moves the radius further."""

REACH_TOLERANCES = 2
"""To tell from one shift whether a radius will be issued, look this many tolerances beyond it: one
that the certificate gives away, and one for where the search stops."""


def law_relative(dim: int) -> float:
    """The share by which the dual widens an error rate, for the error of a tabulated density.

    A law is normalised to about nine digits, and its log density is a difference of terms that grow
    with `dim`. The multipliers magnify both errors, so they are charged to the evidence.
    """
    return 1e-8 + 1e-13 * dim


def law_absolute(dim: int) -> float:
    """The amount by which the dual widens an error rate, for mass that its panels miss.

    They leave out each law's far tails, and rounding a rim's radius moves `dim` roundings of mass.
    """
    return 1e-12 + 4e-15 * dim


def ball_rounding(dim: int) -> float:
    """Widens the error rates in nested balls, and is subtracted from the bound that they give.

    A ratio of volumes is a ratio of radii to the power `dim`, which multiplies its rounding.
    """
    return 1e-12 + 1e-15 * dim
