"""Which rule answers for a noise and a task."""

import attrs
import numpy as np

from rsframe.models.task import Task
from rsframe.sampling.every_draw import by_class
from rsframe.sampling.output_predictions import Median, PixelVote
from rsframe.sampling.queries import Queries
from rsframe.sampling.rule import Rule
from rsframe.sampling.sequential import Prediction, Vote
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.replacing_noise import FiniteNoise


@attrs.frozen
class EveryDrawVote(Rule):
    """Asks once under each draw of a `FiniteNoise`. Of classes that tie, the lowest wins."""

    def answers(self, queries: Queries, n: int, alpha: float) -> list[Prediction]:
        rows = queries._sampler.every_vote(queries._xs)
        return [Prediction(int(np.argmax(by_class(votes))), queries.dim) for votes in rows]

    def in_words(self) -> str:
        return (
            "The deployed vote is the very one that was certified: it is exact, and never abstains."
        )


def rule_for(noise: Noise, task: Task) -> Rule:
    rules = {"classification": Vote(), "regression": Median(), "segmentation": PixelVote()}
    return EveryDrawVote() if isinstance(noise, FiniteNoise) else rules[task]
