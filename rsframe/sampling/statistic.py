"""What a stage of queries adds up, on the device, besides the votes for each class."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs

from rsframe.models.backend import Backend
from rsframe.numerics.arrays import Array


@attrs.frozen(eq=False, slots=False)
class Block:
    """Consecutive queries of one stage, as arrays of the backend that drew their noise.

    Attributes:
        start: the number of the first query within its stage.
        noise: the shift of each query, as a flat row. With no threat, it was added to the input.
        labels: the class that the model gave each; 0 for numbers and masks.
    """

    backend: Backend
    start: int
    noise: Array
    labels: Array
    _answers: Sequence[Array]

    @property
    def xp(self) -> Any:
        """The array API namespace of the arrays."""
        return self.backend.xp

    @cached_property
    def outputs(self) -> Array:
        """For regression a row of numbers per query, and for segmentation a mask."""
        return self.xp.concat([self.backend.asarray(part) for part in self._answers])

    @cached_property
    def scores(self) -> Array:
        """The model's scores, one row per query. A model that gives only labels is refused."""
        if self._answers[0].ndim != 2:
            raise TypeError("this certificate needs the model's scores, and it gives only labels")
        scores = self.outputs
        floats = self.xp.isdtype(scores.dtype, "real floating")
        return scores if floats else self.xp.astype(scores, self.xp.float32)


class Statistic(ABC):
    """A sum over the queries of a stage. It stays on the device, and is read once at the end.

    The sum is an array of int64, so it is exact: it cannot depend on the batch, on threads or on
    the order in which a GPU adds. To add up real numbers, scale and round them, and allow for that
    rounding in your bound. The methods may be called from several threads at once.
    """

    @abstractmethod
    def shape(self, dim: int, classes: int) -> tuple[int, ...]:
        """The shape of the sum, for noise of `dim` coordinates and labels below `classes`."""

    @abstractmethod
    def add(self, total: Array, block: Block) -> None:
        """Add the block's share to `total` in place, with `Backend.count` or `Backend.add_rows`.

        Unless the backend `is_host`, reading a value or selecting rows by a mask makes it wait.
        """

    def place(self, backend: Backend, noise: Array, start: int) -> Array:
        """The shifts to query, given rows of noise from `start` on. By default, that noise."""
        return noise

    @property
    def moves_queries(self) -> bool:
        """Whether `place` is overridden, so that the queries do not follow their noise."""
        return type(self).place is not Statistic.place
