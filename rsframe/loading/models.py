"""A classifier from what the command line's `--model` and `--weights` name."""

import copy
import inspect
import re
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import torch

from rsframe.errors import SmoothingWarning
from rsframe.files import PathLike
from rsframe.loading.factories import RandomDraws, built
from rsframe.loading.formats import load_scripted
from rsframe.loading.hugging_face import load_diffusion
from rsframe.loading.modules import device_named, joined, move, torch_parts
from rsframe.loading.notes import note_training, notes_in
from rsframe.loading.pretrained import with_noted
from rsframe.loading.unpickling import is_torchscript, read_checkpoint
from rsframe.loading.weights import load_weights
from rsframe.models.choosing import OneOutput, with_output
from rsframe.models.classifier import BaseClassifier, FunctionClassifier
from rsframe.models.task import DEFAULT_TASK
from rsframe.models.torch.classifier import TorchClassifier
from rsframe.models.torch.state import seeded
from rsframe.models.wrappers import Denoised, Ensemble, Labelled, Normalized
from rsframe.numerics.arrays import on_host
from rsframe.registry import registry
from rsframe.sampling.provenance import origin_of, warn_of_training
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Threat
from rsframe.specs.description import describe, written
from rsframe.specs.parsing import construct, resolve


def load_model(
    source: PathLike,
    *,
    weights: PathLike | None = None,
    weights_key: str | None = None,
    device: str = "auto",
    normalize: tuple[Any, Any] | None = None,
    noise: Noise | None = None,
    threat: Threat | None = None,
    denoiser: str | None = None,
    denoiser_weights: PathLike | None = None,
    denoiser_weights_key: str | None = None,
    classes: Iterable[Any] | None = None,
    task: str | None = None,
    output: str | int | None = None,
    seed: int = 0,
    **options: Any,
) -> BaseClassifier:
    """A classifier, written as on the command line.

    Args:
        source: `file.py:name[:key=value,…]`, `module:name`, a `.pt2`, `.onnx` or TorchScript
            file, `hf:name[:key=value,…]`, or a registered boundary. `name` is a model, or a class
            or function that makes one.
        weights: a state dict, safetensors or a training checkpoint. Every key must match.
            Without them, a model whose weights are still random can be trained but not certified;
            `"none"` takes it as it is.
        weights_key: which set of weights in that file to take, such as `"model_ema"`.
        device: `"cpu"`, `"cuda[:N]"`, `"mps"`, or `"auto"` for CUDA where there is one.
        normalize: the mean and std to apply inside the classifier. By default, those that the
            checkpoint notes.
        noise: if given, warn at once if the weights were trained under another noise.
        threat: with `noise`, also warn if they were trained under another threat.
        denoiser: a model to put first, written like `source`; or `hf:name` for one step of a
            diffusion model, which needs `noise`.
        denoiser_weights: the denoiser's file of weights.
        denoiser_weights_key: which set of weights in that file to take.
        classes: the model's labels in the order of their class numbers; see `Labelled`.
        task: such as `"regression"`, unless the model or its checkpoint names the task itself.
        output: the name or place of the output that counts, if there are several. It may also
            stand in `source`, as in `file.py:Net:output=1`; see `OneOutput`.
        seed: for the weights that the model starts with.
        options: those of `TorchClassifier`.
    """
    file, denoiser_file = _path(weights), _path(denoiser_weights)
    if (weights_key and not file) or (denoiser_weights_key and not denoiser_file):
        raise ValueError("a key names weights within a file, so it needs that file too")
    device, options = device_named(device), {key: value for key, value in options.items() if value}
    saved = read_checkpoint(file) if file else {}
    notes = notes_in(saved)
    if noise and task and notes.get("task", task) != task:
        raise ValueError(f"the weights in {file} were trained for {notes['task']}, not {task}")
    own = options | ({"task": task} if (task := task or notes.get("task")) else {})
    spec = with_noted(str(source), notes.get("model_options", {}))
    h = _made(spec, device, seed, own, "--weights" if weights is None else None, output)
    if normalize is None and not h.settings().get("normalize"):
        normalize = notes.get("normalize")
    if normalize is not None:
        h = _normalized(h, normalize, str(source))
    alone = h
    if denoiser and denoiser.startswith("hf:"):
        h = Denoised(_classifier(_diffusion(denoiser, noise, threat), options), h)
    elif denoiser:
        missing = "--denoiser-weights" if denoiser_weights is None else None
        h = Denoised(_made(denoiser, device, seed, options, missing), h)
    if file:
        _load_into(h, alone, file, saved, weights_key, noise, threat)
    if denoiser_file:
        if not isinstance(h, Denoised):
            raise ValueError("denoiser_weights needs a denoiser (--denoiser)")
        saved = read_checkpoint(denoiser_file)
        _load_into(h, h.denoiser, denoiser_file, saved, denoiser_weights_key, noise, threat)
    if noise is not None:
        warn_of_training(h, noise, threat)
        then, now = notes.get("normalize"), alone.settings().get("normalize")
        if notes and then != now:
            message = f"the weights were trained with the normalisation {written(then)}, not {now}"
            warnings.warn(message, SmoothingWarning, 2)
    move(h, device)
    return h if classes is None else Labelled(h, classes)


def read_notes(weights: PathLike | None) -> Mapping[str, Any]:
    """What `train` noted in the file that `--weights` names, if it wrote that."""
    return notes_in(read_checkpoint(file)) if (file := _path(weights)) else {}


def _path(weights: PathLike | None) -> Path | None:
    return None if weights is None or weights == "none" else Path(weights).expanduser()


def _normalized(h: BaseClassifier, normalize: tuple[Any, Any], source: str) -> BaseClassifier:
    if h.settings().get("normalize") == [np.ravel(on_host(one)).tolist() for one in normalize]:
        return h
    if isinstance(h, Normalized):
        raise ValueError(f"{source} normalises its inputs itself, so leave normalize out")
    return Normalized(h, *normalize)


def _diffusion(source: str, noise: Noise | None, threat: Threat | None) -> torch.nn.Module:
    if noise is None:
        raise ValueError(f"the denoiser {source} needs the noise, to find its timestep")
    found = load_diffusion(source.removeprefix("hf:"), noise, threat)
    note_training([found], {"noise": describe(noise)}, noise)
    return found


def _load_into(
    h: BaseClassifier,
    target: BaseClassifier,
    path: Path,
    saved: Mapping[str, Any],
    key: str | None,
    *at_hand: object,
) -> None:
    """Load the weights of `target`, or of those parts of `h` that `train` says that it saved."""
    notes, whole = notes_in(saved), torch_parts(h, "weights")
    names, parts = notes.get("parts", ()), torch_parts(target, "weights")
    if names and whole.keys() >= {*names} and max(len(names), len(parts)) > 1:
        parts = {name: whole[name] for name in names}
    own = isinstance(h, Denoised) and target is h.denoiser
    flag = "--denoiser-weights-key" if own else "--weights-key"
    normalized = bool(target.settings().get("normalize"))
    load_weights(joined(parts), path, saved, key, flag, normalized=normalized)
    note_training(parts.values(), notes, *at_hand)


def _made(
    source: str,
    device: str,
    seed: int,
    options: dict[str, Any],
    missing: str | None,
    output: str | int | None = None,
) -> BaseClassifier:
    """The classifier that `source` names. `missing` is the flag for its weights, if left out."""
    draws, finished = RandomDraws(), False
    path, _, named = source.partition(":output=")
    if path.lower().endswith(".onnx") and output is not None and not named:
        source, output = f"{path}:output={output}", None
    elif named and (path.lower().endswith(".pt2") or is_torchscript(Path(path))):
        source, output = path, _one_choice(output, named)
    with seeded(torch.device("cpu"), seed):
        model = _from_file(source, device)
        if model is None:
            model, finished, named = built(partial(_from_code, source), draws if missing else None)
            output = _one_choice(output, named)
    h = _classifier(model, options)
    for module in _modules(h):
        if missing and (ends := draws.left_in(module)):
            origin_of(module)["random"] = {"ends": ends, "flag": missing}
    if finished and _modules(h):
        # A file is imported once, so without a copy, two loadings would share one set of weights.
        with suppress(RuntimeError, TypeError):  # Some cannot be copied, as under weight_norm.
            h = copy.deepcopy(h)
    for module in _modules(h):
        origin_of(module).update({"loaded": True} | ({} if missing else {"random": False}))
    return with_output(h, output)


def _one_choice(given: str | int | None, in_source: str | int | None) -> str | int | None:
    if given is not None and in_source is not None:
        raise ValueError(f"the output is chosen twice, as {given!r} and as {in_source!r}")
    return in_source if given is None else given


def _modules(h: BaseClassifier) -> list[torch.nn.Module]:
    with suppress(TypeError):
        return list(torch_parts(h, "loading").values())
    return []


def _from_file(source: str, device: str) -> Any:
    for mark in registry().entries["loaders"]:
        # A suffix may have options after it, as in model.onnx:output=scores.
        pattern = rf"(?i){re.escape(mark)}(:\w+=.*)?$" if mark[0] == "." else f"^{re.escape(mark)}"
        if re.search(pattern, source):
            return registry().find("loaders", mark)(source, device)
    return load_scripted(source, device) if is_torchscript(Path(source)) else None


def _from_code(source: str) -> tuple[Any, bool, Any]:
    """The model, whether the code holds it as a finished object, and any chosen output."""
    if ":" not in source and source not in registry().entries["boundaries"]:
        raise ValueError(
            f"the model must be written file.py:name or module:name, or be TorchScript or one of "
            f"{', '.join(registry().entries['loaders'])}, not {source!r}. Weights go in --weights"
        )
    found, options = resolve(source, "boundaries")
    if inspect.isclass(found) or inspect.isroutine(found):
        own = "output" in inspect.signature(found).parameters
        output = None if own else options.pop("output", None)
        return construct(found, options, source), False, output
    output = options.pop("output", None)
    if options:
        raise ValueError(f"{source} names a finished model, which takes no options")
    return found, True, output


def _classifier(model: Any, options: dict[str, Any]) -> BaseClassifier:
    if isinstance(model, torch.nn.Module):
        return TorchClassifier(model, **options)
    if isinstance(model, Normalized | Labelled | OneOutput):
        return attrs.evolve(model, h=_classifier(model.h, options))
    if isinstance(model, Denoised):
        shared = {key: value for key, value in options.items() if key != "task"}
        return Denoised(_classifier(model.denoiser, shared), _classifier(model.h, options))
    if isinstance(model, Ensemble):
        return Ensemble(*(_classifier(one, options) for one in model.members))
    if not isinstance(model, BaseClassifier):
        function = getattr(model, "predict", model)
        if not callable(function):
            raise TypeError(
                f"the model must be a torch module, a BaseClassifier or a function of NumPy "
                f"batches, not {type(model).__name__}"
            )
        model = FunctionClassifier(function)
    if options.get("task") == model.task:
        options = {key: value for key, value in options.items() if key != "task"}
    elif "task" in options and model.task != DEFAULT_TASK:
        raise ValueError(f"the model's task is {model.task}, so it cannot be {options['task']}")
    for name in options:
        if not (attrs.has(type(model)) and name in attrs.fields_dict(type(model))):
            raise ValueError(f"{name} does not apply to a {type(model).__name__}")
    classifier: BaseClassifier = attrs.evolve(model, **options) if options else model
    return classifier
