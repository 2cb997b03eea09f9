"""The deployed answer of regression, a median, and the statistic that it is taken from."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.numerics.arrays import Array, Floats
from rsframe.numerics.validation import require
from rsframe.sampling.queries import Queries
from rsframe.sampling.rule import Rule
from rsframe.sampling.statistic import Block, Statistic
from rsframe.sampling.vote import fewest_to_lead, looks

_MOST_VALUES = 10**8
_SHARE_OF_TOLERANCE = 0.1


@attrs.frozen
class Values(Statistic):
    """The `outputs` numbers of each of `count` queries, exactly. `read` takes them from the sum."""

    count: int
    outputs: int

    def shape(self, dim: int, classes: int) -> tuple[int, ...]:
        return self.count, self.outputs

    def add(self, total: Array, block: Block) -> None:
        # Each place is added to once, so it can hold the very bits of a float.
        bits = block.xp.astype(block.outputs, block.xp.float64).view(block.xp.int64)
        total[block.start : block.start + len(bits)] += bits

    def read(self, total: NDArray[np.int64]) -> Floats:
        """A row per query."""
        return total.view(np.float64)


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
