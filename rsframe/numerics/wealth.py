"""A test that a share of votes is above p₀, which may be looked at after every vote.

With h votes for the class and w against, M = ∫ (p/p₀)ʰ ((1 − p)/(1 − p₀))ʷ dπ(p) is a
supermartingale if the share is at most p₀, where π is half at 1 and half even on (p₀, 1). By
Ville's inequality it ever reaches 1/a with chance at most a. It rises with h and falls with w.
"""

import math

import scipy

from rsframe.numerics import margins


def log_wealth(hits: int, misses: int, p0: float) -> float:
    """log M, which errs low. The even half of π makes an incomplete beta function."""
    above = scipy.special.betaincc(hits + 1, misses + 1, p0)
    if p0 >= 1 or not above > 0:
        return -math.inf
    even = scipy.special.betaln(hits + 1, misses + 1) + math.log(above)
    even -= (misses + 1) * math.log1p(-p0)
    mixed = even if misses else math.log1p(math.exp(even))
    return float(mixed - hits * math.log(p0) - math.log(2) - margins.WEALTH * (1 + hits + misses))
