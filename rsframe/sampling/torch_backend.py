"""Noise drawn for torch, in float32, on the CPU or on a CUDA device. For mps, on the CPU.

On the CPU, `torch.randn` is slow, keeps 32 bits of its seed and ends its tails at 5.8. So there
SFC64 gives the bits, and NumPy's vector kernels shape them.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import array_api_compat.torch
import numpy as np
import torch
from numpy.typing import NDArray

from rsframe.models.backend import Backend, Stream
from rsframe.models.torch.devices import as_tensor
from rsframe.models.torch.state import arithmetic
from rsframe.numerics.arrays import Array, Floats, constant


def box_muller(bits: np.random.Generator, count: int) -> NDArray[np.float32]:
    """Twice `count` standard normal numbers, from 32 bits each."""
    words = bits.integers(0, 2**64, count, np.uint64).view(np.int32).reshape(2, -1)
    length, angle = pairs = words.astype(np.float32)
    np.abs(length, out=length)
    if length.min(initial=256) < 256:
        # The tails come from the smallest values, where 31 bits are too coarse. A value in that
        # range is drawn again within it, from 53 bits.
        rare = length < 256
        length[rare] = 256 * (1 - bits.random(int(rare.sum())))
    length *= 2.0**-31
    np.log(length, out=length)
    length *= -2
    np.sqrt(length, out=length)
    angle *= math.pi / 2**31
    cosine = np.cos(angle, out=words[0].view(np.float32))
    np.sin(angle, out=angle)
    angle *= length
    length *= cosine
    return pairs.ravel()


class HostStream(Stream):
    xp = array_api_compat.torch

    def __init__(self, key: int) -> None:
        self._bits = np.random.Generator(np.random.SFC64(key))

    def normal(self, shape: tuple[int, ...]) -> Array:
        size = math.prod(shape)
        return torch.from_numpy(box_muller(self._bits, (size + 1) // 2)[:size].reshape(shape))

    def uniform(self, shape: tuple[int, ...], *, double: bool = False) -> Array:
        return torch.from_numpy(self._bits.random(shape, np.float64 if double else np.float32))


class DeviceStream(Stream):
    """torch's own generator, which on CUDA is Philox and runs on the device."""

    xp = array_api_compat.torch

    def __init__(self, device: torch.device, key: int) -> None:
        self._device, self._generator = device, None
        if self._device.type != "meta":
            self._generator = torch.Generator(self._device).manual_seed(key % 2**64)

    def normal(self, shape: tuple[int, ...]) -> Array:
        return torch.randn(
            shape, generator=self._generator, device=self._device, dtype=torch.float32
        )

    def uniform(self, shape: tuple[int, ...], *, double: bool = False) -> Array:
        dtype = torch.float64 if double else torch.float32
        drawn = torch.rand(shape, generator=self._generator, device=self._device, dtype=dtype)
        # cuRAND's numbers lie between the steps that the host's take, and that samplers rely on.
        steps = 2.0 ** (53 if double else 24)
        return drawn.mul_(steps).floor_().div_(steps)

    def constant(self, table: Floats) -> Array:
        like = torch.empty(0, dtype=getattr(torch, table.dtype.name), device=self._device)
        return constant(table, like)


class TorchBackend(Backend):
    xp = array_api_compat.torch

    def __init__(self, device: torch.device) -> None:
        if device.type == "mps":  # Lengths and sums of noise need float64, which it lacks.
            device = torch.device("cpu")
        self.device, self.name, self.kind = device, f"torch:{device}", f"torch:{device.type}"
        # A CPU block stays in the cache; a GPU block is large enough to hide its kernel launches.
        self.block_size = 2**19 if device.type == "cpu" else 2**24
        self.is_host = device.type == "cpu"

    @property
    def card(self) -> str | None:
        if self.device.type != "cuda":
            return None
        # torch deals a block's numbers out over as many threads as the card can run at once.
        found = torch.cuda.get_device_properties(self.device)
        return f"{found.name} with {found.multi_processor_count} multiprocessors"

    def stream(self, key: int) -> Stream:
        return HostStream(key) if self.device.type == "cpu" else DeviceStream(self.device, key)

    def asarray(self, values: Array) -> Array:
        return as_tensor(values).to(self.device)

    def count(self, totals: Array, index: Array) -> None:
        totals.index_add_(0, index, torch.ones_like(index))  # bincount would wait for its size.

    @contextmanager
    def full_precision(self) -> Iterator[Any]:
        real = self.device.type != "meta"
        with torch.autocast(self.device.type, enabled=False) if real else nullcontext():
            yield torch.float64 if "matmul" in arithmetic(self.device) else torch.float32

    def add_rows(self, totals: Array, index: Array, rows: Array) -> None:
        totals.index_add_(0, index, rows)

    def counters(self, size: int) -> Array:
        return torch.zeros(size, dtype=torch.int64, device=self.device)
