"""Quantiles that are checked against their distribution functions.

SciPy inverts by iteration, which can end far from the root and report nothing. So its answer is
only a guess: it is kept, to the last bit, if the forward function confirms it, and otherwise the
forward function is searched.
"""

from collections.abc import Callable
from typing import Any, overload

import numpy as np
import scipy
from numpy.typing import ArrayLike

from rsframe.numerics.arrays import Floats

_NORMAL_RTOL = 4e-15  # Per unit of 1 + z²: eight times what rounding does to a normal tail.
_STUDENT_RTOL = 1e-6  # These quantiles only place the edges of panels.


def last_where(holds: Callable[[Floats], Any], high: float, shape: tuple[int, ...] = ()) -> Floats:
    """Elementwise, the last double in [0, `high`) at which `holds`, which is true up to a point.

    Non-negative doubles are in the same order as their bit patterns, so 63 halvings reach the last
    bit at any magnitude. The result is 0 or a point at which `holds` was seen to be true.
    """
    inside, outside = np.zeros(shape, np.int64), np.full(shape, float(high)).view(np.int64)
    for _ in range(63):
        middle = np.asarray(inside + (outside - inside) // 2)
        good = holds(middle.view(np.float64))
        inside, outside = np.where(good, middle, inside), np.where(good, outside, middle)
    return inside.view(np.float64)


@overload
def normal_quantile(p: float) -> float: ...
@overload
def normal_quantile(p: Floats) -> Floats: ...
def normal_quantile(p: float | Floats) -> float | Floats:
    """Φ⁻¹(`p`), checked against Φ. It errs only by rounding, to either side.

    It is ∓inf at 0 and 1, and NaN outside [0, 1].
    """
    share = np.asarray(p, float)
    side = np.where(share > 0.5, 1.0, -1.0)
    with np.errstate(all="ignore"):
        z, log_tail = scipy.special.ndtri(share), np.log(np.minimum(share, 1 - share))
        miss = np.abs(scipy.special.log_ndtr(-side * z) - log_tail)
        right = miss / (1 + np.minimum(z * z, 1500)) <= _NORMAL_RTOL
    if not right.all():
        size = np.where(log_tail == -np.inf, np.inf, np.nan)
        inside = np.isfinite(log_tail)
        if np.any(inside & ~right):
            found = last_where(lambda x: scipy.special.log_ndtr(-x) >= log_tail, 40, share.shape)
            size = np.where(inside, found, size)
        z = np.where(right, z, side * size)
    return np.asarray(z) if share.ndim else float(z)


def student_beyond(tail: ArrayLike, freedom: int) -> Floats:
    """The point that Student's law exceeds with probability `tail` ≤ ½, checked to six digits."""
    share = np.asarray(tail, float)
    guess = -scipy.special.stdtrit(freedom, share)
    right = np.abs(scipy.special.stdtr(freedom, -guess) - share) <= _STUDENT_RTOL * share
    if right.all():
        return np.asarray(guess)
    found = last_where(lambda x: scipy.special.stdtr(freedom, -x) >= share, 1e150, share.shape)
    return np.where(right, guess, found)
