"""One coordinate of a point drawn evenly from a sphere or a ball.

On the unit sphere of R^d, u·√(d−1)/√(1−u²) has Student's law with d − 1 degrees of freedom. That
form keeps full relative precision both near u = 0 and in the tails, in any dimension. The
exception is the plane, where SciPy's Student law is off by up to 5e-9 near u = 0.
"""

import math

import numpy as np
import scipy
from numpy.typing import ArrayLike

from rsframe.numerics.arrays import Floats
from rsframe.numerics.inverses import student_beyond


def sphere_cap(height: ArrayLike, dim: int) -> Floats:
    """The share of the unit sphere in R^dim whose first coordinate exceeds `height`."""
    u = np.clip(np.asarray(height, float), -1.0, 1.0)
    if dim == 1:
        return np.asarray(0.5 * (u < 1) + 0.5 * (u <= -1))
    with np.errstate(divide="ignore"):
        student = u * math.sqrt(dim - 1) / np.sqrt((1 - u) * (1 + u))
    return np.asarray(scipy.special.stdtr(dim - 1, -student))


def ball_cap(height: ArrayLike, dim: int) -> Floats:
    """The share of the unit ball in R^dim whose first coordinate exceeds `height`."""
    return sphere_cap(height, dim + 2)


def coordinate_at_score(score: ArrayLike, dim: int) -> Floats:
    """The quantile Φ(`score`) of one coordinate on the unit sphere in R^dim, for dim ≥ 2."""
    x = np.asarray(score, float)
    student = student_beyond(scipy.special.ndtr(-np.abs(x)), dim - 1)
    return np.asarray(np.sign(x) * np.sin(np.arctan2(student, math.sqrt(dim - 1))))


def lens(own: float, others: Floats, shift: float, dim: int) -> Floats:
    """The share of a shifted ball of radius `own` that lies in each centred ball of `others`.

    The lens is two caps, one of each ball. Where the second underflows, the result errs low.
    """
    ratio = np.exp(np.minimum(dim * np.log(others / own), 700.0))
    if shift == 0:
        return np.asarray(np.minimum(ratio, 1.0))
    plane = ((others - own) * (others + own) + shift**2) / (2 * shift)
    caps = ball_cap((shift - plane) / own, dim) + ratio * ball_cap(plane / others, dim)
    return np.asarray(np.minimum(caps, 1.0))
