"""A few shifts at the edge of a radius, which show a reader what a certificate allows."""

import math
from typing import TypeAlias

import numpy as np

from rsframe.numerics.arrays import Floats
from rsframe.smoothing.change import rounded_down

Example: TypeAlias = tuple[str, Floats]  # A caption, and the changed input.

_FEW = 3


def extreme_shifts(dim: int, radius: float, norm: float) -> Floats:
    """At most six rows of length `radius`; none in ℓ0, where a change has no largest size.

    With few coordinates, each goes alone both ways, except in ℓ∞, which allows all at once.
    Otherwise they go all up, all down, and up and down in turn.
    """
    if norm == 0:
        return np.zeros((0, dim))
    if dim == 1 or (dim <= _FEW and norm != math.inf):
        rows = np.eye(dim)
    else:
        rows = np.stack([np.ones(dim), np.resize([1.0, -1.0], dim)]) / dim ** (1 / norm)
    both_ways = np.stack([rows, -rows], axis=1).reshape(-1, dim)
    return radius * both_ways + 0.0  # Adding 0 turns -0 into 0, for the captions.


def by_largest_move(x: Floats, changed: Floats) -> Example:
    """The changed input, with a caption that says how far its values moved."""
    low, high = (float(f"{end(changed - x):.6g}") for end in (np.min, np.max))
    size = max(-low, high)
    way = "rise" if low > -size / 1000 else "fall" if high < size / 1000 else "rise or fall"
    return f"values {way} by up to {rounded_down(size, 2)}", changed
