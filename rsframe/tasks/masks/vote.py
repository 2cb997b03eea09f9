"""The deployed answer of segmentation, a vote per pixel, and the statistics that count it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np
from array_api_compat import device
from numpy.typing import NDArray

from rsframe.models.task.outputs import MOST_CLASSES
from rsframe.numerics.arrays import Array, constant
from rsframe.sampling.queries import Queries
from rsframe.sampling.rule import Rule
from rsframe.sampling.statistic import Block, Statistic
from rsframe.sampling.vote import fewest_to_lead, looks

_BITS = (MOST_CLASSES - 1).bit_length()


@attrs.frozen
class PixelVotes(Statistic):
    """Each pixel's votes, from which `leaders` picks its class.

    If the number of `classes` is not known, it counts the votes for each bit of the label instead.
    That finds any class with a majority, and a pixel that has none could not be certified.
    """

    mask_shape: tuple[int, ...]
    classes: int | None

    def shape(self, dim: int, classes: int) -> tuple[int, ...]:
        return math.prod(self.mask_shape), self.classes or _BITS

    def add(self, total: Array, block: Block) -> None:
        xp = block.xp
        # A fault is refused after the stage, and until then passes as class 0.
        masks = xp.reshape(xp.clip(block.outputs, min=0), (-1, len(total)))
        if self.classes:
            slots = masks + self.classes * xp.arange(len(total), device=device(masks))
            block.backend.count(xp.reshape(total, (-1,)), xp.reshape(slots, (-1,)))
            return
        for bit in range(_BITS):
            total[:, bit] += xp.sum(2 * (masks >> bit & 1) - 1, axis=0)

    def leaders(self, total: NDArray[np.int64]) -> NDArray[np.int64]:
        """The mask."""
        flat = total.argmax(axis=1) if self.classes else (total > 0) @ (1 << np.arange(_BITS))
        return np.asarray(flat).reshape(self.mask_shape)


@attrs.frozen(eq=False)
class PixelHits(Statistic):
    """For each pixel, the votes for its class in `mask`."""

    mask: NDArray[Any]

    def shape(self, dim: int, classes: int) -> tuple[int, ...]:
        return self.mask.shape

    def add(self, total: Array, block: Block) -> None:
        total += block.xp.sum(block.outputs == constant(self.mask, block.outputs), axis=0)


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
