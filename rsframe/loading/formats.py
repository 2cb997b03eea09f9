"""Loaders of whole torch models: exported programs and TorchScript."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch.export.passes import move_to_device_pass
from torch.utils._pytree import tree_map

from rsframe.models.pieces import in_pieces
from rsframe.models.torch.onnx_engine import silenced_logging
from rsframe.numerics.validation import require

_ANY_SIZE = 2**20


def _read(source: str) -> bytes:
    if not Path(source).is_file():
        raise FileNotFoundError(f"there is no model file {source}")
    return Path(source).read_bytes()


class Exported(torch.nn.Module):
    """An exported program that takes batches of any size, and pickles as the bytes of its file."""

    def __init__(self, content: bytes, device: str) -> None:
        super().__init__()
        self._content, self._device = content, ""
        self.place(device)

    def place(self, device: str) -> None:
        if device == self._device:
            return
        program = move_to_device_pass(torch.export.load(io.BytesIO(self._content)), device)
        inputs = program.graph_signature.user_inputs
        require(len(inputs) == 1, "an exported model", "take one input", inputs)
        size = next(n for n in program.graph.nodes if n.name == inputs[0]).meta["val"].shape[0]
        if isinstance(size, int):
            self._sizes = size, size
        else:
            span = program.range_constraints[size.node.expr]
            self._sizes = int(span.lower), int(min(span.upper, _ANY_SIZE))
        self.program, self._device = program.module(), device

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._content, self._device)

    def train(self, mode: bool = True) -> "Exported":
        return self  # The program was frozen in one mode.

    def forward(self, batch: torch.Tensor) -> Any:
        least, most = self._sizes
        if least <= 2 and most == _ANY_SIZE and torch.compiler.is_compiling():
            return self.program(batch)  # Cutting it up would fix the batch's size in the trace.
        return in_pieces(self.program, batch, least, most, tree_map)


def load_exported(source: str, device: str) -> torch.nn.Module:
    content = _read(source)
    try:
        with silenced_logging():  # torch logs a traceback for each format that it tries.
            return Exported(content, device)
    except (RuntimeError, KeyError, AssertionError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{source} is damaged, or is no program from torch.export.save that this torch can "
            f"load: {error}"
        ) from error


class Scripted(torch.nn.Module):
    """A TorchScript file's model. A frozen one has constants for weights, which `to` misses."""

    def __init__(self, content: bytes, device: str) -> None:
        super().__init__()
        self._content, self._device = content, ""
        self.place(device)

    def place(self, device: str) -> None:
        if device != self._device:
            self.module = torch.jit.load(io.BytesIO(self._content), device)  # type: ignore[no-untyped-call]
            # It tells where a model with no parameters takes its inputs.
            self.register_buffer("anchor", torch.zeros(0, device=device), persistent=False)
            self._device = device

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._content, self._device), self.state_dict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.load_state_dict(state)

    def forward(self, batch: torch.Tensor) -> Any:
        return self.module(batch)


def load_scripted(source: str, device: str) -> torch.nn.Module:
    try:
        return Scripted(_read(source), device)
    except RuntimeError as error:
        raise ValueError(f"{source} is TorchScript that this torch cannot load: {error}") from error
