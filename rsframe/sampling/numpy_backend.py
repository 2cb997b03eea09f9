"""Noise drawn by NumPy, in float64."""

import numpy as np

from rsframe.models.backend import Backend, Stream
from rsframe.numerics.arrays import Array, on_host


class NumpyStream(Stream):
    xp = np

    def __init__(self, key: int) -> None:
        self._generator = np.random.Generator(np.random.SFC64(key))

    def normal(self, shape: tuple[int, ...]) -> Array:
        return self._generator.standard_normal(shape)

    def uniform(self, shape: tuple[int, ...], *, double: bool = False) -> Array:
        return self._generator.random(shape)


class NumpyBackend(Backend):
    name = kind = "numpy"
    xp = np
    block_size = 2**18
    is_host = True

    def stream(self, key: int) -> Stream:
        return NumpyStream(key)

    def asarray(self, values: Array) -> Array:
        return on_host(values)

    def count(self, totals: Array, index: Array) -> None:
        np.add.at(totals, index, 1)

    def add_rows(self, totals: Array, index: Array, rows: Array) -> None:
        for k in np.unique(index):
            totals[k] += rows[index == k].sum(axis=0)
