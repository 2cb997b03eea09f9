"""The rules for classes: a vote that stops as soon as it is settled, and one over every draw.

In the first, each input's votes are tested at a few totals that are fixed beforehand. The test at
each look is the two-sided binomial test between the two leading classes, which names a class other
than the likeliest with at most its own risk, however many classes there are (Hung and Fithian,
"Rank verification for exponential families", 2019). The risks of the looks add up to `alpha`.
"""

import bisect
from functools import lru_cache
from typing import NamedTuple

import attrs
import numpy as np

from rsframe.numerics.intervals import lower_limit
from rsframe.numerics.validation import require
from rsframe.sampling.queries import Queries
from rsframe.sampling.rule import Rule
from rsframe.sampling.sampler import by_class


@lru_cache(maxsize=2**14)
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


class Prediction(NamedTuple):
    """The smoothed class, or `None` on abstention, and the queries that it took."""

    label: int | None
    queries: int


@attrs.frozen
class Vote(Rule):
    """The class that is ahead once the lead is significant; `None` if `n` votes leave it open."""

    def answers(self, queries: Queries, n: int, alpha: float) -> list[Prediction]:
        found = [Prediction(None, n)] * len(queries)
        waiting, votes, made = np.arange(len(queries)), np.zeros((len(queries), 2), np.int64), 0
        for total, risk in looks(n, alpha):
            more = queries.votes(waiting, total - made)
            # A model that gives labels may show a new class at any look.
            votes = np.pad(votes, ((0, 0), (0, max(0, more.shape[1] - votes.shape[1]))))
            votes[:, : more.shape[1]] += more
            tops = np.partition(votes, -2)[:, -2:].tolist()
            settled = np.array([leads(first, second, risk) for second, first in tops])
            for place, label in zip(waiting[settled], votes[settled].argmax(axis=1), strict=True):
                found[place] = Prediction(int(label), total)
            waiting, votes, made = waiting[~settled], votes[~settled], total
            if not len(waiting):
                break
        return found

    def in_words(self) -> str:
        return (
            "The deployed vote is random too, and has a small risk of its own. Near an input's "
            "radius the vote may be too close to settle, and the deployed model then abstains."
        )


@attrs.frozen
class EveryDraw(Rule):
    """For a `FiniteNoise`: the class with the most votes, or the lowest of those that tie."""

    def answers(self, queries: Queries, n: int, alpha: float) -> list[Prediction]:
        return [Prediction(int(by_class(row).argmax()), len(row)) for row in queries.every_vote()]

    def in_words(self) -> str:
        return "The deployed vote is the very one that was certified. It never abstains."
