"""Read ONNX files, and the notes that `export` keeps in their metadata. It needs no torch."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import attrs

from rsframe.errors import needing_install
from rsframe.loading.notes import note_training, notes_in
from rsframe.models.classifier import BaseClassifier
from rsframe.models.info import attach, attached
from rsframe.models.labels import are_class_numbers
from rsframe.models.onnx_model import CUDA_PROVIDER, Onnx
from rsframe.models.task import DEFAULT_TASK
from rsframe.models.wrappers import Labelled
from rsframe.numerics.validation import require
from rsframe.sampling.provenance import origin_of

NOTES_KEY = "rsframe"
_USUAL_OUTPUTS = ("logits", "label", "output_label", "probabilities", "probs", "scores")


def is_onnx(source: str) -> bool:
    """Whether a model's spec names an ONNX file."""
    return source.partition(":output=")[0].lower().endswith(".onnx")


def exported_notes(source: str) -> Mapping[str, Any]:
    """The notes of the model that a spec names. They are empty unless `export` wrote it."""
    if not is_onnx(source):
        return {}
    return _parsed(source.partition(":output=")[0], external_weights=False)[1]


def _parsed(path: str, *, external_weights: bool) -> tuple[Any, Mapping[str, Any]]:
    """The file's `ModelProto`, and its notes."""
    with needing_install("onnx"):
        import onnx
        import onnxruntime  # noqa: F401
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no model file {path}")
    try:
        saved = onnx.load(path, load_external_data=external_weights)
        found = {
            one.key: json.loads(one.value) for one in saved.metadata_props if one.key == NOTES_KEY
        }
    except Exception as error:
        raise ValueError(f"{path} is not an ONNX model that can be read: {error}") from error
    return saved, notes_in(found)


def _gpu_for(device: str) -> int | None:
    """The number of the CUDA device that is asked for, if ONNX Runtime was built to use one."""
    import onnxruntime

    known = re.fullmatch(r"auto|(cpu|cuda|mps)(:\d+)?", device)
    require(known, "the device", "be cpu, cuda, cuda:N or mps", device)
    kind, _, number = device.partition(":")
    usable = kind in ("auto", "cuda") and CUDA_PROVIDER in onnxruntime.get_available_providers()
    return int(number or 0) if usable else None


def _with_notes(model: Onnx, notes: Mapping[str, Any]) -> BaseClassifier:
    """The model of a file from `export`, with all that was known of its source."""
    about, size = SimpleNamespace(), notes["size"] and tuple(notes["size"])
    note_training([about], notes)
    # The model's own names count, and not those of the data on which it was exported.
    names = {int(number): name for number, name in notes["names"].items()}
    attach(about, attached(about)._replace(size=size, labels=names, class_map=notes["class_map"]))
    origin_of(about).update(verb="exported", unfinished=notes["unfinished"])
    if not notes["noise"]:  # That says nothing of how the weights were trained.
        origin_of(about)["smoothing"] = None
    known = {key: notes[key] for key in ("normalize", "weight_bits")}
    model = attrs.evolve(model, task=notes.get("task", DEFAULT_TASK), about=about, **known)
    return Labelled(model, notes["labels"]) if notes["labels"] else model


def load_onnx(source: str, device: str) -> BaseClassifier:
    path, _, chosen = source.partition(":output=")
    saved, notes = _parsed(path, external_weights=True)
    # CUDA would only imitate the 8-bit layers in floats, which is slower and rounds otherwise.
    gpu = _gpu_for("cpu" if notes.get("weight_bits") else device)
    try:
        runtime = Onnx(content := saved.SerializeToString()).runtime
    except Exception as error:
        raise ValueError(f"{path} is not an ONNX model that can be run: {error}") from error
    shapes = {entry.name: entry.shape for entry in runtime.get_inputs()}
    usable = len(shapes) == 1 or (shapes and all(one[1:] in ([], [1]) for one in shapes.values()))
    require(usable, "an ONNX model", "take one input, or one for each column of a table", shapes)
    outputs = {entry.name: entry.shape for entry in runtime.get_outputs()}
    model = Onnx(content, _output_of(path, list(outputs), chosen), gpu=gpu)
    if notes:
        return _with_notes(model, notes)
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
