"""Write checkpoints, which note how the weights are to be used."""

import io
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch

from rsframe.files import Kind, Output, PathLike, claimed
from rsframe.loading.modules import joined, torch_parts
from rsframe.loading.notes import trained_on, training_notes
from rsframe.loading.pretrained import options_to_note
from rsframe.loading.unpickling import read_checkpoint
from rsframe.loading.weights import holds_weights
from rsframe.models.classifier import BaseClassifier
from rsframe.models.info import info_of
from rsframe.models.wrappers import Labelled, as_classifier
from rsframe.numerics.validation import require
from rsframe.smoothing.noise import Noise, checked_noise
from rsframe.smoothing.threat import Threat, checked_threat


def save_checkpoint(
    model: torch.nn.Module | BaseClassifier,
    path: PathLike,
    noise: Noise | None,
    *,
    threat: Threat | None = None,
) -> None:
    """For a loop of your own: save the weights, with their noise, threat and normalisation.

    `--weights` and `load_model` read the file, and take those from it. Earlier weights of that name
    are replaced whole, or left as they were. No other kind of file is replaced.
    """
    h = as_classifier(model)
    notes = training_notes(h, noise and checked_noise("noise", noise), checked_threat(threat))
    info = info_of(h)
    labels = dict(enumerate(h.own_labels() or ())) or info.labels
    names = {"columns": info.columns, "classes": {name: k for k, name in labels.items()}}
    parts = torch_parts(h.h if isinstance(h, Labelled) else h, "a checkpoint")
    with claimed_checkpoint(path) as output:
        notes |= {"pictures": dict(info.preprocessing or {}), "model_options": options_to_note(h)}
        write(output, parts, notes | {"data": names, "earlier_data": trained_on(h)})


def claimed_checkpoint(path: PathLike) -> AbstractContextManager[Output]:
    usable = Path(path).suffix != ".safetensors"
    require(usable, "out", "be a torch checkpoint, such as w.pt", str(path))
    return claimed(path, Kind("a file of weights", _holds_weights))


def _holds_weights(path: Path) -> bool:
    try:
        return holds_weights(read_checkpoint(path))
    except ValueError:
        return False


def write(
    output: Output,
    parts: Mapping[str, torch.nn.Module],
    notes: Mapping[str, Any],
    progress: Mapping[str, Any] | None = None,
) -> None:
    """`progress` is what an unfinished training needs to carry on."""
    state = joined(parts).state_dict()
    for key, value in state.items():
        state[key] = value.cpu() if isinstance(value, torch.Tensor) else value
    saved = {"state_dict": state, "rsframe": {**notes, "parts": list(parts)}}
    # torch reports a failed write as an obscure error of its own, so the bytes are made first.
    torch.save(saved | ({"unfinished": progress} if progress else {}), content := io.BytesIO())
    with output.writing() as file:
        file.write(content.getbuffer())
