"""The rule for classes: a vote that stops as soon as it is settled.

Each input's votes are tested at a few totals that are fixed beforehand. The test at each look is
the two-sided binomial test between the two leading classes, which names a class other than the
likeliest with at most its own risk, however many classes there are (Hung and Fithian, "Rank
verification for exponential families", 2019). The risks of the looks add up to `alpha`.
"""

from typing import NamedTuple

import attrs
import numpy as np

from rsframe.sampling.looks import leads, looks
from rsframe.sampling.queries import Queries
from rsframe.sampling.rule import Rule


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
