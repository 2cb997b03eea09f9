"""The deployed answer of segmentation: a vote per pixel."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.models.task.answers import Answers
from rsframe.sampling.looks import fewest_to_lead, looks
from rsframe.sampling.queries import Queries
from rsframe.sampling.rule import Rule
from rsframe.tasks.masks.statistics import PixelHits, PixelVotes


class MaskPrediction(NamedTuple):
    """The smoothed class of each pixel, or −1 where the queries do not settle it."""

    mask: NDArray[Any]
    queries: int


@attrs.frozen
class PixelVote(Rule):
    """Each pixel's class, or −1 where the queries show no majority for it.

    A tenth of `n` picks the classes. Fresh queries then test them, until every pixel is settled.
    """

    def answers(self, queries: Queries, n: int, alpha: float) -> Iterator[MaskPrediction]:
        first, votes = math.ceil(n / 10), PixelVotes(queries.output_shape, queries.classes)
        # The risk is that of any pixel being wrong. Each pixel's class is fixed before its test,
        # which therefore uses only one of the two sides that `looks` pays for.
        plan = looks(n - first, 2 * alpha / math.prod(queries.output_shape))
        for place in range(len(queries)):
            mask = votes.leaders(queries.gather(place, votes, first))
            hits, settled, made = np.zeros_like(mask), np.zeros(mask.shape, bool), 0
            for total, risk in plan:
                hits += queries.gather(place, PixelHits(mask), total - made)
                settled, made = settled | (hits >= fewest_to_lead(total, risk)), total
                if settled.all():
                    break
            yield MaskPrediction(np.where(settled, mask, -1), first + made)

    def in_words(self) -> str:
        return (
            "The deployed votes are random too, and have a small risk of their own. Near a pixel's "
            "radius its vote may be too close to settle, and the deployed model abstains there."
        )


class MaskAnswers(Answers):
    default_rule = PixelVote()
    answers_suffix = ".npz"

    def answer_columns(
        self, found: Any, target: Any, names: Mapping[int, str], shape: tuple[int, ...]
    ) -> dict[str, Any]:
        return {"prediction": found.mask}

    def answer_figures(self, found: Any, target: Any) -> dict[str, float]:
        return {"{:.1%} abstentions": float(np.mean(found.mask < 0))}
