"""A digest of a model's tensors, which depends on no path and no device."""

import hashlib
from collections.abc import Iterator
from typing import Any

from rsframe.models.classifier import BaseClassifier, held_by, within
from rsframe.numerics.arrays import on_host


def tensor_digest(model: Any, suffix: str = "") -> str | None:
    """The digest of a classifier or a torch module; `None` if it has no tensors, as a function.

    `suffix` is text that goes into the digest after the tensors.
    """
    held = [model]
    if isinstance(model, BaseClassifier):
        held = [value for _, one in within(model) for _, value in held_by(one)]
    digest, empty = hashlib.sha256(), True
    for content in (content for value in held for content in _contents(value)):
        digest.update(content)
        empty = False
    digest.update(suffix.encode())
    return None if empty else digest.hexdigest()[:32]


def _contents(value: Any) -> Iterator[bytes]:
    if isinstance(value, bytes):  # A whole model as its file has it, such as one in ONNX.
        yield value
    elif hasattr(value, "named_buffers"):
        state = value.state_dict() | dict(value.named_buffers())
        yield from _tensors([*(state[key] for key in sorted(state)), *_frozen_weights(value)])


def _tensors(value: Any) -> Iterator[bytes]:
    if isinstance(value, tuple | list):  # A quantised layer packs its weight and bias together.
        for part in value:
            yield from _tensors(part)
    elif hasattr(value, "is_quantized"):
        array = on_host(value.dequantize() if value.is_quantized else value.to_dense())
        yield repr(array.shape).encode() + array.tobytes()


def _frozen_weights(model: Any) -> Iterator[Any]:
    """Frozen TorchScript, which alone has no mode, keeps its weights as constants of its code."""
    for module in model.modules():
        if hasattr(module, "_c") and not module._c.hasattr("training") and hasattr(module, "code"):
            yield from module.code_with_constants[1].const_mapping.values()
