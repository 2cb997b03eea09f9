"""The rule of a `FiniteNoise`: one query under each of its draws."""

import attrs

from rsframe.sampling.queries import Queries
from rsframe.sampling.rule import Rule
from rsframe.sampling.sampler import by_class
from rsframe.sampling.vote import Prediction


@attrs.frozen
class EveryDraw(Rule):
    """The class with the most votes; of classes that tie, the lowest. It never abstains."""

    def answers(self, queries: Queries, n: int, alpha: float) -> list[Prediction]:
        return [Prediction(int(by_class(row).argmax()), len(row)) for row in queries.every_vote()]

    def in_words(self) -> str:
        return "The deployed vote is the very one that was certified. It never abstains."
