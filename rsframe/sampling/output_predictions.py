"""The rules for models that give numbers or masks."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.numerics.validation import require
from rsframe.sampling.looks import fewest_to_lead, looks
from rsframe.sampling.outputs import PixelHits, PixelVotes, Values
from rsframe.sampling.queries import Queries
from rsframe.sampling.rule import Rule

_MOST_VALUES = 10**8
_SHARE_OF_TOLERANCE = 0.1


class MedianPrediction(NamedTuple):
    """The median of the queries, and two limits of the true median. Several outputs give arrays.

    `value` is `None` on abstention.
    """

    value: Any
    low: Any
    high: Any
    queries: int


@attrs.frozen
class Median(Rule):
    """The median of each output. Two of the queries, picked by rank, limit the true median.

    Attributes:
        within: the tolerance that was certified, or one for each output. Sampling then goes on
            until both limits lie within a tenth of it from the answer, and abstains if `n` queries
            do not get there. Without a tolerance, the answer is the median of `n` queries.
    """

    within: tuple[float, ...] | None = None

    @property
    def n(self) -> int:
        return 100_000 if self.within else 1000

    def for_run(self, certifier_options: Mapping[str, Any]) -> Self:
        within = certifier_options.get("within")
        return attrs.evolve(self, within=within and tuple(np.ravel(within).astype(float).tolist()))

    def answers(self, queries: Queries, n: int, alpha: float) -> Iterator[MedianPrediction]:
        outputs = math.prod(queries.output_shape)
        require(n * outputs <= _MOST_VALUES, "n", "leave room for all outputs in memory", n)
        plan = looks(n, alpha / outputs)  # The limits of all outputs hold at once.
        plan = plan if self.within else ((n, alpha / outputs),)
        allowed = _SHARE_OF_TOLERANCE * np.array(self.within or math.inf)
        for place in range(len(queries)):
            ranked = np.zeros((0, outputs))
            for total, risk in plan:
                more = Values(total - len(ranked), outputs)
                drawn = more.read(queries.gather(place, more, more.count))
                ranked = np.sort(np.concatenate([ranked, drawn]), axis=0)
                rank, median = fewest_to_lead(total, risk), np.median(ranked, axis=0)
                low, high = ranked[total - rank], ranked[rank - 1]
                if settled := np.all(np.maximum(median - low, high - median) <= allowed):
                    break
            value, low, high = (one.item() if outputs == 1 else one for one in (median, low, high))
            yield MedianPrediction(value if settled else None, low, high, total)

    def in_words(self) -> str:
        if not self.within:
            return "The deployed answer is the median of a sample, whose error comes on top."
        deployed = ", ".join(f"{(1 + _SHARE_OF_TOLERANCE) * one:.12g}" for one in self.within)
        return (
            "The deployed model samples until its answer is within a tenth of the tolerance of the "
            "true median, with a small risk of its own, or else it abstains. So the tolerance of "
            f"what is deployed is {deployed}."
        )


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
