"""Noise drawn by torch, in float32, on the CPU or on a CUDA device. For mps, on the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import array_api_compat.torch
import torch

from rsframe.models.torch.devices import as_tensor
from rsframe.models.torch.state import arithmetic
from rsframe.numerics.arrays import Array, Floats, constant
from rsframe.sampling.host_stream import HostStream
from rsframe.smoothing.backend import Backend, Stream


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
