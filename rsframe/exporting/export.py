"""Write a torch classifier as one ONNX file, with the notes that a checkpoint has."""

import json
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import torch
from numpy.typing import NDArray

from rsframe.data.checks import require_suitable
from rsframe.data.dataset import Data
from rsframe.data.folder_reading import picture_steps
from rsframe.data.in_memory import DataLike, as_data
from rsframe.data.matching import matched
from rsframe.errors import needing_install
from rsframe.exporting.agreement import Agreement, compared
from rsframe.exporting.quantising import quantised
from rsframe.files import Kind, PathLike, claimed
from rsframe.loading.modules import joined, torch_parts
from rsframe.loading.notes import trained_on, training_notes, unfinished
from rsframe.loading.onnx_files import NOTES_KEY, exported_notes
from rsframe.models.classifier import BaseClassifier, answer, shape_error, within
from rsframe.models.info import info_of
from rsframe.models.onnx_model import Onnx, exact_weight_bits
from rsframe.models.task.outputs import unwrapped
from rsframe.models.torch.classifier import TorchClassifier
from rsframe.models.torch.devices import as_tensor
from rsframe.models.torch.onnx_engine import onnx_graph, root_cause
from rsframe.models.wrappers import Labelled, as_classifier
from rsframe.numerics.validation import require
from rsframe.sampling.provenance import warn_of_training
from rsframe.smoothing.noise import Noise, checked_noise
from rsframe.smoothing.threat import Threat, checked_threat
from rsframe.specs.description import describe
from rsframe.training.noising import add_noise

# The ranges and the comparison each get queries with about so many numbers in all.
_NUMBERS, _FEWEST_QUERIES, _MOST_QUERIES = 2**24, 32, 1024
_EXPORT = Kind("a file from export", lambda path: bool(exported_notes(str(path))))


def export(
    model: torch.nn.Module | BaseClassifier,
    pairs: DataLike,
    noise: Noise | None = None,
    *,
    out: PathLike,
    threat: Threat | None = None,
    int8: bool = False,
) -> Agreement:
    """Write the base model, with its normalisation and any denoiser, as one ONNX file.

    The file is another model than its source, so certify and deploy the file itself. It is written
    only if its answers under the noise agree with the source's. Print the result to see how well
    they do, and how fast each is.

    Args:
        model: a torch module, or a classifier around one or more, as `load_model` gives.
        pairs: inputs like those that the file will get. They need no labels.
        noise: goes into the file's notes, with the `threat`, the preprocessing and the names.
        out: a name that ends in `.onnx`. Only an earlier export is replaced.
        threat: the space of shifts that the noise is in.
        int8: whether to quantise weights and activations to 8 bits, with ranges that are taken
            from the inputs under the noise.
    """
    h, threat = as_classifier(model), checked_threat(threat)
    noise = None if noise is None else checked_noise("noise", noise)
    require(Path(out).suffix.lower() == ".onnx", "out", "end in .onnx", str(out))
    require(
        noise or not (int8 or threat), "noise (--noise)", "be given for int8 or a threat", noise
    )
    _require_plain_torch(h)
    warn_of_training(h, noise, threat)
    data, h, threat = matched(as_data(pairs), h, noise, threat)
    require_suitable(data, h, noise, threat, None, training=True)
    with needing_install("onnx"):
        bits = exact_weight_bits() if int8 else 0
    notes = _notes(h, data, noise, threat) | {"weight_bits": bits}
    h = h.h if isinstance(h, Labelled) else h  # The notes have the labels.
    queries = _Queries(data, noise, threat, double=h.settings().get("precision") == "float64")
    with claimed(out, _EXPORT) as output, h.session(0):
        graph = _graph_of(h, next(queries.batches(0))[:2])
        if int8:
            _runtime_of(Onnx(graph.SerializeToString()))  # The quantiser runs this graph.
            graph = quantised(graph, queries.batches(0), bits)
        graph.metadata_props.add(key=NOTES_KEY, value=json.dumps(notes))
        file = Onnx(graph.SerializeToString(), graph.graph.output[0].name, task=h.task)
        size = _runtime_of(file).get_inputs()[0].shape[0]
        agreement = compared(h, file, queries.batches(1), int8=int8)
        with output.writing() as stream:
            stream.write(file.content)
    return attrs.evolve(agreement, fixed_batch=size if isinstance(size, int) else None)


def _runtime_of(file: Onnx) -> Any:
    try:
        return file.runtime
    except Exception as error:  # ONNX Runtime's errors have no common base.
        raise ValueError(f"ONNX Runtime cannot run the model. {root_cause(error)}") from error


def _require_plain_torch(h: BaseClassifier) -> None:
    size = sum(one.nbytes for one in joined(torch_parts(h, "export")).parameters())
    rule = "take less than 2 GiB, which is the most that one ONNX file holds"
    require(size < 2**31, "the model's weights", rule, f"{size / 2**30:.1f} GiB")
    if h.stochastic:
        raise ValueError("a stochastic model cannot be exported, since no seed would reach it")
    for _, one in within(h):
        if isinstance(one, TorchClassifier) and (
            one.precision or one.compile or one.engine != "torch"
        ):
            raise ValueError("load the model to export without precision, compile or engine")


def _notes(
    h: BaseClassifier, data: Data, noise: Noise | None, threat: Threat | None
) -> dict[str, Any]:
    """A checkpoint's notes, and what else a checkpoint leaves to the model's code."""
    info = info_of(h)
    known = {
        "data": data.description(),
        "pictures": picture_steps(data) or dict(info.preprocessing or {}),
        "divided_by": data.preprocessing.get("divided_by", 1),
        "earlier_data": trained_on(h),
        "unfinished": unfinished(h),
        "labels": h.own_labels(),
        "names": info.labels,
        "size": info.size,
        "class_map": info.class_map and dict(info.class_map),
    }
    return training_notes(h, noise, threat) | dict(describe(known))


@attrs.frozen
class _Queries:
    """What the model is asked about the data: its inputs under the noise, as training draws it."""

    data: Data
    noise: Noise | None
    threat: Threat | None
    double: bool

    def batches(self, half: int) -> Iterator[NDArray[Any]]:
        """Queries at one half of the inputs, 0 or 1. The file is not judged where it was fitted."""
        first = self._query(0, (0,))
        count = int(np.clip(_NUMBERS // first.size, _FEWEST_QUERIES, _MOST_QUERIES))
        size = int(np.clip(2**18 // first.size, 2, 32))
        chosen = np.fromiter(self.data.choose(sample=min(len(self.data), 2 * count)), np.int64)
        shuffled = np.random.default_rng(0).permutation(chosen).tolist()
        indices = enumerate(cycle(shuffled[half::2] or shuffled))
        for _ in range(count // size):
            rows = {(k, i): self._query(i, (half, k)) for k, i in islice(indices, size)}
            for (_, index), row in rows.items():
                rule = f"have the first input's shape, {first.shape} (see --resize and --crop)"
                require(row.shape == first.shape, self.data.name_of(index), rule, row.shape)
            yield np.stack(list(rows.values()))

    def _query(self, index: int, seed: tuple[int, ...]) -> NDArray[Any]:
        batch = as_tensor(self.data.input(index)[None])
        if self.noise:
            batch = add_noise(batch, self.noise, threat=self.threat, seed=seed)
        if batch.is_floating_point():
            batch = batch.double() if self.double else batch.float()
        return batch[0].numpy()


class _Whole(torch.nn.Module):
    """A classifier with all its wrappers, as the one module that torch's exporter takes."""

    def __init__(self, h: BaseClassifier) -> None:
        super().__init__()
        self.parts, self.h, self.training = joined(torch_parts(h, "export")), h, False

    def forward(self, batch: torch.Tensor) -> Any:
        return unwrapped(self.h.classify(self.h.convert(batch)))


def _graph_of(h: BaseClassifier, example: NDArray[Any]) -> Any:
    batch = as_tensor(example)
    # Real calls come first. They report a wrong shape or output, and fill the wrappers' caches,
    # which would otherwise keep the tracer's stand-ins for tensors.
    try:
        answer(h, batch.clone())
    except (RuntimeError, IndexError) as error:
        raise shape_error(example.shape[1:], error) from error
    try:
        try:
            graph = onnx_graph(_Whole(h), batch, torch.export.Dim.DYNAMIC)
        except Exception:  # The model's code may fix the size of the batch.
            graph = onnx_graph(_Whole(h), batch, torch.export.Dim.STATIC)
    except ImportError:
        raise
    except Exception as error:
        raise ValueError(f"the model cannot be exported to ONNX. {root_cause(error)}") from error
    # The exporter's own notes hold the paths and lines of the user's code.
    inner = graph.graph
    values = *inner.input, *inner.output, *inner.value_info, *inner.initializer
    for part in inner, *inner.node, *values:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return graph
