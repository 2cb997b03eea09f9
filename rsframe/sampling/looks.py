"""When a test that stops early looks at its queries, and how the looks share the risk."""

import bisect
from functools import lru_cache

from rsframe.numerics.intervals import lower_limit
from rsframe.numerics.validation import require


def leads(first: int, second: int, alpha: float) -> bool:
    """Whether `first` votes beat `second` votes, by the two-sided binomial test at that risk."""
    return lower_limit(first, first + second, alpha / 2) > 0.5


@lru_cache(maxsize=256)
def fewest_to_lead(total: int, alpha: float) -> int:
    """The fewest of `total` votes that beat all the others together, by that same test."""
    return bisect.bisect_left(range(total + 1), True, key=lambda k: leads(k, total - k, alpha))


@lru_cache(maxsize=256)
def looks(n: int, alpha: float) -> tuple[tuple[int, float], ...]:
    """The total of queries at each look, and the look's risk. The risks add up to `alpha`.

    The totals double, from the fewest with which a unanimous vote is settled. The last look keeps
    half of `alpha`, so that few inputs abstain which a single test on `n` votes would settle.
    """
    require(leads(n, 0, alpha), "n", "be large enough to predict at alpha", n)
    for first in range(2, n):
        totals = [first * 2**k for k in range(n.bit_length()) if first * 2**k < n]
        share = alpha / 2 / len(totals)
        if leads(first, 0, share):
            return (*((total, share) for total in totals), (n, alpha / 2))
    return ((n, alpha),)
