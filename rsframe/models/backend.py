"""Where noise is drawn: the abstract `Backend`, and the `Stream` that it hands to a sampler."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.numerics.arrays import Array, Floats, on_host


class Stream(ABC):
    """The random numbers of one block of noise. `xp` is their array API namespace."""

    xp: Any

    @abstractmethod
    def normal(self, shape: tuple[int, ...]) -> Array:
        """Standard normal numbers, in float32 or better."""

    @abstractmethod
    def uniform(self, shape: tuple[int, ...], *, double: bool = False) -> Array:
        """Uniform numbers in [0, 1), in steps of 2⁻²⁴ or finer; of 2⁻⁵³ if `double`."""

    def constant(self, table: Floats) -> Array:
        """A NumPy table that never changes, as an array of this backend. A device keeps it."""
        return self.xp.asarray(table)


class Backend(ABC):
    """An array library on a device.

    Attributes:
        name: as users write it, such as `torch:cuda:0`.
        kind: the name without a device number. Those of one kind and `card` draw the same noise.
        xp: the array API namespace.
        block_size: how many numbers make a block of noise. It is part of the random stream.
        is_host: whether its arrays are in the host's memory, so that reading one never waits.
    """

    name: str
    kind: str
    xp: Any
    block_size: int
    is_host: bool = False

    @property
    def card(self) -> str | None:
        """The model of the device, if another model would draw other noise from the same key."""
        return None

    @abstractmethod
    def stream(self, key: int) -> Stream:
        """The stream for a 128-bit key. Different keys give independent streams."""

    @abstractmethod
    def asarray(self, values: Array) -> Array:
        """A NumPy array or a torch tensor as an array of this backend, of the same element type."""

    def to_numpy(self, values: Array) -> NDArray[Any]:
        """Bring an array to the host. Sampling does so once per stage."""
        return on_host(values)

    @abstractmethod
    def count(self, totals: Array, index: Array) -> None:
        """Add one to `totals` at each entry of `index`, in place, without waiting on the device."""

    @contextmanager
    def full_precision(self) -> Iterator[Any]:
        """Surrounds the making of queries, which no setting meant for the model may make coarser.

        It gives the shortest type in which products of matrices are then as exact as in float32.
        """
        yield self.xp.float32

    def add_rows(self, totals: Array, index: Array, rows: Array) -> None:
        """Add each of `rows` to the row of `totals` that `index` names, in place and exactly."""
        for k in range(len(totals)):
            totals[k] += self.xp.sum(self.xp.where((index == k)[:, None], rows, 0), axis=0)

    def counters(self, size: int) -> Array:
        """`size` zeros of type int64."""
        return self.asarray(np.zeros(size, np.int64))
