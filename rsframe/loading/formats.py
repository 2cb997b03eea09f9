"""Loaders of whole models: exported programs, TorchScript and ONNX files."""

import io
import zipfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import torch
from array_api_compat import array_namespace
from torch.export.passes import move_to_device_pass
from torch.utils._pytree import tree_map

from rsframe.errors import needing_install
from rsframe.models.classifier import BaseClassifier, Stochastic, as_stochastic, shape_error
from rsframe.models.labels import are_class_numbers
from rsframe.models.task import DEFAULT_TASK, Task, as_task
from rsframe.models.torch.onnx_engine import runtime_for, silenced_logging
from rsframe.models.wrappers import Labelled
from rsframe.numerics.arrays import Array, on_host
from rsframe.numerics.validation import require

_USUAL_OUTPUTS = ("logits", "label", "output_label", "probabilities", "probs", "scores")


def _in_pieces(model: Callable[[Array], Any], batch: Array, least: int, most: int) -> Any:
    """Run a model exported for batches of `least` to `most` inputs, padding with copies."""
    xp, outputs = array_namespace(batch), []
    for start in range(0, len(batch), most):
        piece = batch[start : start + most]
        missing = max(0, least - len(piece))
        outputs.append(model(xp.concat([piece, *[piece[:1]] * missing]) if missing else piece))

    def joined(*parts: Any) -> Any:
        """One of the model's outputs, from all pieces. Only the last piece has padding."""
        if not getattr(parts[0], "ndim", 0):
            return parts[0]
        return xp.concat([*parts[:-1], parts[-1][: len(parts[-1]) - missing]])

    return tree_map(joined, *outputs)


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
            self._sizes = int(span.lower), int(min(span.upper, 2**20))
        self.program, self._device = program.module(), device

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._content, self._device)

    def train(self, mode: bool = True) -> "Exported":
        return self  # The program was frozen in one mode.

    def forward(self, batch: torch.Tensor) -> Any:
        return _in_pieces(self.program, batch, *self._sizes)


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


@attrs.frozen(eq=False, slots=False)
class Onnx(BaseClassifier):
    """An ONNX model, run by ONNX Runtime on the CPU. `output` names the one that counts."""

    content: bytes = attrs.field(repr=False)
    output: str = ""
    batch: int | None = attrs.field(default=None, kw_only=True, eq=False)
    stochastic: Stochastic = attrs.field(default=False, kw_only=True, converter=as_stochastic)
    task: Task = attrs.field(default=DEFAULT_TASK, kw_only=True, converter=as_task)

    @cached_property
    def runtime(self) -> Any:
        return runtime_for(self.content)

    @property
    def feature_names_in_(self) -> tuple[str, ...] | None:
        """As in scikit-learn: the names of its columns, if it has an input for each."""
        names = tuple(entry.name for entry in self.runtime.get_inputs())
        return names if len(names) > 1 else None

    @property
    def categories_(self) -> list[str]:
        """As in scikit-learn, but in one list: the text that its encoders know."""
        import onnx

        nodes = onnx.load_from_string(self.content).graph.node
        attributes = (one for node in nodes for one in node.attribute)
        return [text.decode(errors="replace") for one in attributes for text in one.strings]

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self)

    def batch_size(self, example: Array) -> int:
        return self.batch or max(2, min(2048, 2**18 // int(np.prod(example.shape[1:]))))

    def convert(self, batch: Array) -> Array:
        entry, *others = self.runtime.get_inputs()
        return on_host(batch) if others else _fed(entry, on_host(batch))

    def classify(self, batch: Array) -> Any:
        entries = self.runtime.get_inputs()
        size = entries[0].shape[0] if entries[0].shape else None
        fixed = size if isinstance(size, int) else 0

        def model(piece: Array) -> Array:
            try:
                feed = _by_column(entries, piece) if entries[1:] else {entries[0].name: piece}
                return self.runtime.run([self.output], feed)[0]
            except Exception as error:  # ONNX Runtime's errors have no common base.
                raise shape_error(batch.shape[1:], error) from error

        return _in_pieces(model, self.convert(batch), fixed, fixed or 2**20)


def _fed(entry: Any, values: Array) -> Array:
    """The values in the type of an ONNX input. Noisy floats are never cut to integers."""
    kind = entry.type.removeprefix("tensor(").removesuffix(")")
    if kind == "string":
        return values.astype(object)
    whole = kind in ("int32", "int64", "bool") and np.array_equal(values, values.astype(kind))
    return values.astype(kind if whole or kind in ("double", "float16") else np.float32, copy=False)


def _by_column(entries: list[Any], rows: Array) -> dict[str, Array]:
    return {
        entry.name: _fed(entry, column).reshape(-1, *[1] * (len(entry.shape) - 1))
        for entry, column in zip(entries, rows.T, strict=True)
    }


def load_onnx(source: str, device: str) -> BaseClassifier:
    with needing_install("onnx"):
        import onnx
        import onnxruntime  # noqa: F401
    path, _, chosen = source.partition(":output=")
    _read(path)
    try:
        saved = onnx.load(path)  # That takes in external weights too.
        runtime = Onnx(content := saved.SerializeToString()).runtime
    except Exception as error:
        raise ValueError(f"{path} is not an ONNX model that can be run: {error}") from error
    shapes = {entry.name: entry.shape for entry in runtime.get_inputs()}
    usable = len(shapes) == 1 or (shapes and all(one[1:] in ([], [1]) for one in shapes.values()))
    require(usable, "an ONNX model", "take one input, or one for each column of a table", shapes)
    outputs = {entry.name: entry.shape for entry in runtime.get_outputs()}
    model = Onnx(content, _output_of(path, list(outputs), chosen))
    shape, last = outputs[model.output], _last_operation(saved.graph, model.output)
    if last.endswith("Regressor"):
        return attrs.evolve(model, task="regression")
    if last == "TopK" and shape[1:] not in ([], [1]):
        raise ValueError(
            f"the output {model.output!r} of {path} comes from {last}, so it is neither a label "
            "nor a score for each class"
        )
    labels = _onnx_labels(saved.graph)
    if len(shape) > 1:  # Scores are in the order of the labels, whatever those are.
        named = shape[1:] == [len(labels)] and labels != list(range(len(labels)))
        return Labelled(model, labels) if named else model
    return model if are_class_numbers(labels or [0]) else Labelled(model, labels)


def _output_of(path: str, names: list[str], chosen: str) -> str:
    """The output to use: the chosen one, the only one, or one with a usual name for scores."""
    known = (name for usual in _USUAL_OUTPUTS for name in names if name.lower() == usual)
    found = chosen or (names[0] if len(names) == 1 else next(known, None))
    if found not in names:
        raise ValueError(
            f"{path} has the outputs {', '.join(names)}. Name the one with the scores or the "
            f"labels, as in --model {path}:output={names[-1]}"
        )
    return str(found)


def _last_operation(graph: Any, output: str) -> str:
    """The operation that makes the output, passing over changes of type and shape."""
    makers = {name: node for node in graph.node for name in node.output}
    node = makers.get(output)
    while node and node.op_type in ("Identity", "Cast", "Reshape"):
        node = makers.get(node.input[0])
    return str(node.op_type) if node else ""


def _onnx_labels(graph: Any) -> list[Any]:
    """The labels that a converter of scikit-learn's models noted, in either of its two places."""
    import onnx

    for attribute in (one for node in graph.node for one in node.attribute):
        if attribute.name.startswith("classlabels_"):
            return list(onnx.helper.get_attribute_value(attribute))
    tables = (onnx.numpy_helper.to_array(one) for one in graph.initializer if one.name == "classes")
    return next((table.tolist() for table in tables), [])
