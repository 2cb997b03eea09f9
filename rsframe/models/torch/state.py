"""Changes to a model or to torch that last for one block, and are then undone.

Each holds the process's lock, so that no other thread samples while a change is made or undone.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch

from rsframe.models.exclusive import own_turn


class Generators:
    """A seeded stream for torch's global generators, which can be left and taken up again."""

    def __init__(self, device: torch.device, key: int) -> None:
        self.device = device
        self._key = key % 2**64
        self.states: list[torch.Tensor] = []

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Draw from this stream, and give the generators their own state back afterwards."""
        with own_turn(), ExitStack() as stack:
            used = _global_generators(self.device)
            for generator in used:
                stack.callback(generator.set_state, generator.get_state())
                generator.manual_seed(self._key)
            for generator, state in zip(used, self.states, strict=False):
                generator.set_state(state)
            yield
            self.states = [generator.get_state() for generator in used]


class _AppleGenerator:
    """The generator of Apple's GPU, which torch offers only through functions."""

    get_state = staticmethod(torch.mps.get_rng_state)
    set_state = staticmethod(torch.mps.set_rng_state)
    manual_seed = staticmethod(torch.mps.manual_seed)


def _global_generators(device: torch.device) -> list[Any]:
    """The CPU's global generator, and the device's."""
    if device.type == "cuda":
        torch.cuda.init()  # type: ignore[no-untyped-call]
        return [torch.default_generator, torch.cuda.default_generators[device.index]]
    return [torch.default_generator, *([_AppleGenerator] if device.type == "mps" else [])]


def seeded(device: torch.device, key: int) -> AbstractContextManager[None]:
    """Seed torch's global generators, and give them their state back afterwards."""
    return Generators(device, key).in_use()


@contextmanager
def in_mode(model: torch.nn.Module, *, training: bool) -> Iterator[None]:
    """Set the model's mode, and restore each submodule's mode afterwards."""
    with own_turn():
        # Frozen TorchScript has no mode.
        modes = [(one, one.training) for one in model.modules() if hasattr(one, "training")]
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
    with own_turn():
        kernels = [m.weight for m in model.modules() if type(m) is torch.nn.Conv2d]
        held = [(weight, weight.data) for weight in kernels if not weight.is_inference()]
        try:
            for weight, data in held:
                weight.data = data.contiguous(memory_format=torch.channels_last)
            yield
        finally:
            for weight, data in held:
                weight.data = data


def arithmetic(device: torch.device) -> dict[str, str]:
    """The switches of torch that now let this device compute in less than a model's own type.

    On CUDA, convolutions use TF32 by default, which keeps 10 bits of float32's 23.
    """
    if device.type == "mps":
        return {}
    backends, cuda = torch.backends, device.type == "cuda"
    library = backends.cudnn if cuda else backends.mkldnn
    if hasattr(backends, "fp32_precision"):  # From torch 2.9 on.
        holders = {"matmul": backends.cuda if cuda else library, "conv": library, "rnn": library}
        found = {kind: getattr(one, kind).fp32_precision for kind, one in holders.items()}
    else:
        medium = "tf32" if cuda else "bf16"
        matmul = {"high": "tf32", "medium": medium}.get(torch.get_float32_matmul_precision())
        others = "tf32" if cuda and backends.cudnn.allow_tf32 else None
        found = {"matmul": matmul, "conv": others, "rnn": others}
    if cuda:
        if os.environ.get("NVIDIA_TF32_OVERRIDE") == "0" or lacks_tf32(device):
            found = {}
        if getattr(backends.cuda.matmul, "allow_fp16_accumulation", False):
            found["accumulate"] = "fp16"
    return {kind: value for kind, value in found.items() if value not in (None, "none", "ieee")}


def lacks_tf32(card: torch.device | str) -> bool:
    """Whether the CUDA card is from before Ampere, so that the switches for TF32 do nothing."""
    return torch.cuda.get_device_capability(card) < (8, 0)


@contextmanager
def differentiable(model: torch.nn.Module) -> Iterator[None]:
    """Give the model's LSTMs and GRUs a backward pass, which cuDNN lacks in eval mode.

    In training mode without dropout, such a layer gives the same numbers.
    """
    with ExitStack() as stack:
        for layer in model.modules():
            if isinstance(layer, torch.nn.RNNBase) and not layer.training:
                stack.callback(vars(layer).update, training=False, dropout=layer.dropout)
                layer.training, layer.dropout = True, 0.0
        yield
