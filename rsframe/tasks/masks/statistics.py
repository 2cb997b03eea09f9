"""Statistics of models that give masks."""

import math
from typing import Any

import attrs
import numpy as np
from array_api_compat import device
from numpy.typing import NDArray

from rsframe.models.task.outputs import MOST_CLASSES
from rsframe.numerics.arrays import Array, constant
from rsframe.sampling.statistic import Block, Statistic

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
