"""A classifier from what the command line's `--model` and `--weights` name.

What needs torch is imported where it is used, so that an ONNX file loads without it.
"""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rsframe.errors import SmoothingWarning
from rsframe.files import PathLike
from rsframe.loading.model_options import with_options
from rsframe.loading.notes import notes_in
from rsframe.loading.onnx_files import is_onnx
from rsframe.models.classifier import BaseClassifier
from rsframe.models.layouts import with_output
from rsframe.models.wrappers import Denoised, Labelled, Normalized
from rsframe.numerics.arrays import on_host
from rsframe.registry import registry
from rsframe.sampling.provenance import warn_of_training
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Threat
from rsframe.specs.description import written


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
    options, saved = {key: value for key, value in options.items() if value}, _checkpoint(file)
    notes = notes_in(saved)
    if noise and task and notes.get("task", task) != task:
        raise ValueError(f"the weights in {file} were trained for {notes['task']}, not {task}")
    own = options | ({"task": task} if (task := task or notes.get("task")) else {})
    spec, needs_torch = str(source), bool(file or denoiser or not is_onnx(str(source)))
    if needs_torch:
        from rsframe.loading import hugging_face, modules, pretrained, torch_models

        spec = pretrained.with_noted(spec, notes.get("model_options", {}))
    h = _made(spec, device, seed, own, "--weights" if weights is None else None, output)
    if normalize is None and not h.settings().get("normalize"):
        normalize = notes.get("normalize")
    if normalize is not None:
        h = _normalized(h, normalize, str(source))
    alone = h
    if denoiser and denoiser.startswith("hf:"):
        diffusion = hugging_face.load_diffusion(denoiser.removeprefix("hf:"), noise, threat)
        h = Denoised(with_options(diffusion, options), h)
    elif denoiser:
        missing = "--denoiser-weights" if denoiser_weights is None else None
        h = Denoised(_made(denoiser, device, seed, options, missing), h)
    if file:
        torch_models.load_into(h, alone, file, saved, weights_key, noise, threat)
    if denoiser_file:
        if not isinstance(h, Denoised):
            raise ValueError("denoiser_weights needs a denoiser (--denoiser)")
        saved = _checkpoint(denoiser_file)
        torch_models.load_into(
            h, h.denoiser, denoiser_file, saved, denoiser_weights_key, noise, threat
        )
    if noise is not None:
        warn_of_training(h, noise, threat)
        then, now = notes.get("normalize"), alone.settings().get("normalize")
        if notes and then != now:
            message = f"the weights were trained with the normalisation {written(then)}, not {now}"
            warnings.warn(message, SmoothingWarning, 2)
    if needs_torch:
        modules.move(h, device)
    return h if classes is None else Labelled(h, classes)


def read_notes(weights: PathLike | None) -> Mapping[str, Any]:
    """What `train` noted in the file that `--weights` names, if it wrote that."""
    return notes_in(_checkpoint(_path(weights)))


def _path(weights: PathLike | None) -> Path | None:
    return None if weights is None or weights == "none" else Path(weights).expanduser()


def _normalized(h: BaseClassifier, normalize: tuple[Any, Any], source: str) -> BaseClassifier:
    if h.settings().get("normalize") == [np.ravel(on_host(one)).tolist() for one in normalize]:
        return h
    if isinstance(h, Normalized) or (is_onnx(source) and h.settings().get("normalize")):
        raise ValueError(f"{source} normalises its inputs itself, so leave normalize out")
    return Normalized(h, *normalize)


def _made(
    source: str,
    device: str,
    seed: int,
    options: dict[str, Any],
    missing: str | None,
    output: str | int | None = None,
) -> BaseClassifier:
    """The classifier that `source` names. `missing` is the flag for its weights, if left out."""
    if not is_onnx(source):
        from rsframe.loading.torch_models import made

        return made(source, device, seed, options, missing, output)
    if output is not None and ":output=" not in source:
        source, output = f"{source}:output={output}", None
    model = registry().find("loaders", ".onnx")(source, device)
    return with_output(with_options(model, options), output)


def _checkpoint(file: Path | None) -> Mapping[str, Any]:
    if not file:
        return {}
    from rsframe.loading.unpickling import read_checkpoint

    return read_checkpoint(file)
