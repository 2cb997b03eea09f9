"""Clopper–Pearson limits on a probability. Each errs away from the observed share.

The lower limit is the p at which `hits` or more votes have chance `alpha`. SciPy's inverse of that
tail is only a guess: in 1.17 it is far off at some `n` when a parameter is 1000, and off in the
twelfth digit about once in a thousand calls.
"""

import scipy

from rsframe.numerics import margins
from rsframe.numerics.inverses import last_where

# A safe guess is kept if it gives away at most this share of its distance to 0 or 1.
_RTOL = 1e-7
_ATOL = 1e-14


def lower_limit(hits: float, n: float, alpha: float) -> float:
    """A value that exceeds the true probability with chance at most `alpha`.

    It is the Clopper–Pearson limit from `hits` in `n`, checked against the binomial tail.
    """
    if hits <= 0:
        return 0.0
    root = float(scipy.special.betaincinv(hits, n - hits + 1, alpha))
    safe, near = root - margins.LIMIT_ROUNDING, _RTOL * min(root, 1 - root) + _ATOL
    if not (0 <= root <= 1 and _tail(hits, n, safe) <= alpha <= _tail(hits, n, root + near)):
        root = float(last_where(lambda p: _tail(hits, n, float(p)) <= alpha, 1.0))
        safe = root - margins.LIMIT_ROUNDING
    return max(0.0, safe)


def upper_limit(hits: float, n: float, alpha: float) -> float:
    """A value that falls short of the true probability with chance at most `alpha`."""
    return 1.0 - lower_limit(n - hits, n, alpha)


def _tail(hits: float, n: float, p: float) -> float:
    """The chance of `hits` or more in `n`."""
    return float(scipy.special.betainc(hits, n - hits + 1, min(max(p, 0.0), 1.0)))
