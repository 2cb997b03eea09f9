"""The batches of an epoch: decoded once, cropped and flipped, in this process or in others."""

import random
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import attrs
import numpy as np
import torch
from numpy.typing import NDArray

from rsframe.data.dataset import Data
from rsframe.numerics.arrays import on_host
from rsframe.numerics.validation import require
from rsframe.smoothing.noise import Noise

MOST_KEPT_BYTES = 2**31
_LEVELS = np.float32(255)
Batch = tuple[NDArray[Any], NDArray[Any]]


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


@attrs.frozen
class Epoch:
    """A batch for each of `parts`. Crops and flips depend only on `seed` and the step."""

    reader: Reader
    parts: Sequence[NDArray[np.int64]]
    seed: tuple[int, int]
    pad: int
    flip: bool

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, step: int) -> Batch:
        chance = np.random.default_rng([*self.seed, step])
        if torch.utils.data.get_worker_info():
            # A data set's own random choices must not depend on which process makes them.
            key = int(np.random.default_rng([*self.seed, step, 1]).integers(2**32))
            for reseed in (torch.manual_seed, np.random.seed, random.seed):
                reseed(key)
        points, labels = zip(*(self.reader[k] for k in self.parts[step].tolist()), strict=True)
        shapes = {point.shape for point in points}
        require(
            len(shapes) == 1, "training inputs", "have one shape (see --resize, --crop)", shapes
        )
        shapes, task = set(map(np.shape, labels)), self.reader.data.task
        require(len(shapes) == 1, "the targets or masks", "have one shape", shapes)
        x = np.stack(points)
        y: NDArray[Any] = np.array(labels, task.batch_dtype)
        if not (self.pad or self.flip):
            return x, y
        require(x.ndim in (3, 4), "inputs to crop or flip", "be images", x.shape[1:])
        corners = chance.integers(0, 2 * self.pad + 1, (len(x), 2))
        mirrored = (chance.random(len(x)) < 0.5) & self.flip

        def move(images: NDArray[Any], fill: int) -> NDArray[Any]:
            size, rule = images.shape[-2:], f"have the images' size {x.shape[-2:]}"
            require(size == x.shape[-2:], "masks to crop or flip", rule, size)
            return _moved(images, self.pad, corners, mirrored, fill)

        return move(x, 0), task.moved_targets(y, move)

    def batches(self, loaders: int) -> Iterator[Batch]:
        """The batches in order. `loaders` is the number of processes that read them ahead."""
        # What a process decodes is lost when it ends, so pictures that fit are kept in this one.
        if not loaders or self.reader.keep_all(np.concatenate(self.parts).tolist(), loaders):
            return (self[step] for step in range(len(self)))
        source: Any = self
        # With a generator of its own, the loader leaves torch's global one alone.
        options = {"num_workers": loaders, "collate_fn": tuple, "generator": torch.Generator()}
        return iter(torch.utils.data.DataLoader(source, None, **options))  # type: ignore[arg-type]


def _moved(
    images: NDArray[Any], pad: int, corners: NDArray[Any], mirrored: NDArray[Any], fill: int
) -> NDArray[Any]:
    """Each image padded with `fill`, cropped to its size at its corner, and perhaps mirrored."""
    height, width = images.shape[-2:]
    padded = np.pad(images, [(0, 0)] * (images.ndim - 2) + [(pad, pad)] * 2, constant_values=fill)
    crops = [
        image[..., top : top + height, left : left + width][..., :: -1 if turn else 1]
        for image, (top, left), turn in zip(padded, corners, mirrored, strict=True)
    ]
    return np.stack(crops)


def checksums(batch: Batch) -> list[int]:
    """The checksum of a batch's inputs, and that of its labels."""
    return [zlib.crc32(np.ascontiguousarray(part).data) for part in batch]


def host_randomness() -> list[Any]:
    """The state of NumPy's and Python's global generators, from which a data set may draw."""
    name, words, *rest = np.random.get_state()
    return [[name, np.asarray(words).tolist(), *rest], random.getstate()]


def restore_host_randomness(state: list[Any]) -> None:
    np.random.set_state(tuple(state[0]))
    random.setstate(state[1])


@contextmanager
def host_seeded(seed: int) -> Iterator[None]:
    """Seed NumPy's and Python's global generators, and restore their state afterwards."""
    before = host_randomness()
    np.random.seed(seed)
    random.seed(seed)
    try:
        yield
    finally:
        restore_host_randomness(before)
