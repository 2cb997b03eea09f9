"""Changes to a model or to torch that last for one block, and are then undone."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def seeded(device: torch.device, key: int) -> Iterator[None]:
    """Seed torch's global generators, and give them their state back afterwards."""
    gpus = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        torch.default_generator.manual_seed(key % 2**64)
        for index in gpus:
            torch.cuda.default_generators[index].manual_seed(key % 2**64)
        yield


@contextmanager
def in_mode(model: torch.nn.Module, *, training: bool) -> Iterator[None]:
    """Set the model's mode, and give each submodule its own back afterwards."""
    modes = [(module, module.training) for module in model.modules()]
    changed = any(mode != training for _, mode in modes)
    try:
        if changed:
            model.train(training)
    except NotImplementedError:
        changed = False  # An exported program was frozen in one mode.
    try:
        yield
    finally:
        if changed:
            model.train(modes[0][1])
        for module, mode in modes:
            if module.training != mode:
                module.training = mode


@contextmanager
def kernels_channels_last(model: torch.nn.Module) -> Iterator[None]:
    """Lay out the convolutions' weights as their inputs are, which spares a copy in every pass."""
    kernels = [m.weight for m in model.modules() if type(m) is torch.nn.Conv2d]
    held = [(weight, weight.data) for weight in kernels if not weight.is_inference()]
    try:
        for weight, data in held:
            weight.data = data.contiguous(memory_format=torch.channels_last)
        yield
    finally:
        for weight, data in held:
            weight.data = data
