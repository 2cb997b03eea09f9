"""Statistics of models that give numbers."""

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.numerics.arrays import Array, Floats
from rsframe.sampling.statistic import Block, Statistic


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
