"""The labelled inputs as training takes them: prepared by the noise, and decoded only once."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rsframe.data.dataset import Data
from rsframe.numerics.arrays import on_host
from rsframe.smoothing.noise import Noise

MOST_KEPT_BYTES = 2**31
_LEVELS = np.float32(255)


class _Kept(NamedTuple):
    """A pair in memory. With `as_bytes`, the input is `values` divided by 255."""

    values: NDArray[Any]
    as_bytes: bool
    label: Any


class Reader:
    """Reads (x, label) by index, with x as `noise.prepared` gives it.

    A folder's pictures stay in memory, up to `MOST_KEPT_BYTES`; any further ones are decoded at
    each reading. No other data is kept, since a user's data set may transform its inputs at random.
    """

    def __init__(self, data: Data, noise: Noise | None) -> None:
        self.data, self._noise = data, noise
        self._kept: dict[int, _Kept] = {}
        self._room = MOST_KEPT_BYTES if data.files else 0

    def __getstate__(self) -> dict[str, Any]:
        """A process that is spawned to read batches must not be sent gigabytes at each epoch."""
        return vars(self) | {"_kept": {}, "_room": 0}

    def __getitem__(self, index: int) -> tuple[NDArray[Any], Any]:
        if kept := self._kept.get(index):
            return kept.values / _LEVELS if kept.as_bytes else kept.values, kept.label
        x, label = self._read(index)
        self._keep(index, x, label)
        return x, label

    def keep_all(self, indices: list[int], threads: int) -> bool:
        """Decode these pictures into memory now. Gives whether they are all there."""
        missing, step = [index for index in indices if index not in self._kept], 8 * threads
        with ThreadPoolExecutor(threads) as pool:  # Pillow decodes outside Python's lock.
            for start in range(0, len(missing), step):
                if not self._room:
                    break
                some = missing[start : start + step]
                for index, pair in zip(some, pool.map(self._read, some), strict=True):
                    self._keep(index, *pair)
        return all(index in self._kept for index in missing)

    def _read(self, index: int) -> tuple[NDArray[Any], Any]:
        x, label = labelled_at(self.data, index)
        return on_host(self._noise.prepared(x[None])[0]) if self._noise else x, label

    def _keep(self, index: int, x: NDArray[Any], label: Any) -> None:
        if not self._room:
            return
        # Bytes take a quarter of the room, and serve only if they give back the very same floats.
        pixels = np.rint(x * _LEVELS).clip(0, 255).astype(np.uint8)
        as_bytes = x.dtype == np.float32 and np.array_equal(pixels / _LEVELS, x)
        values = pixels if as_bytes else x.copy()  # A view would keep the whole picture alive.
        self._room = max(0, self._room - values.nbytes - np.asarray(label).nbytes)
        if self._room:
            self._kept[index] = _Kept(values, as_bytes, label)


def labelled_at(data: Data, index: int) -> tuple[NDArray[Any], Any]:
    x, label = data.pair(index)
    if label is None:
        raise ValueError(f"{data.name_of(index)} has no label, which training needs")
    return x, label
