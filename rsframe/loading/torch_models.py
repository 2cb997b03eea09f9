"""The steps of `load_model` that need torch: making a model, and loading its weights."""

import copy
import inspect
import re
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from rsframe.loading.formats import load_scripted
from rsframe.loading.model_options import with_options
from rsframe.loading.modules import device_named, joined, torch_parts
from rsframe.loading.notes import note_training, notes_in
from rsframe.loading.unpickling import is_torchscript
from rsframe.loading.weights import load_weights
from rsframe.models.classifier import BaseClassifier
from rsframe.models.layouts import with_output
from rsframe.models.torch.state import seeded
from rsframe.models.wrappers import Denoised
from rsframe.registry import registry
from rsframe.sampling.provenance import ends_of, origin_of
from rsframe.specs.parsing import construct, resolve

_DRAWS = re.compile(r"uniform|normal_|^normal$|orthogonal|^randn?(_like)?$")


class _WithoutCuda(TorchFunctionMode):
    """A context in which `.cuda()` does nothing, for a factory on a machine with no CUDA."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0] if func is torch.Tensor.cuda else func(*args, **(kwargs or {}))


class _RandomDraws(TorchFunctionMode):
    """A context that notes the tensors which are filled at random.

    A factory that loads its own weights draws random ones first. So only the values can tell
    whether a finished model still has random weights.
    """

    def __init__(self) -> None:
        super().__init__()
        self._drawn: list[Any] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        draws = _DRAWS.search(getattr(func, "__name__", ""))
        if (draws or func is torch.Tensor.copy_) and _is_matrix(result):
            ends = ends_of(result)
            self._drawn = [*self._drawn, ends] if draws else [e for e in self._drawn if e != ends]
        return result

    def left_in(self, module: torch.nn.Module) -> dict[str, Any]:
        """`ends_of` each of the module's weights that is still random, or is yet to be drawn.

        A part that is frozen beside others that are not, such as a projection, is random by design.
        """
        own = dict(module.named_parameters())
        trainable = {name: one for name, one in own.items() if one.requires_grad} or own
        return {
            name: ends_of(one)
            for name, one in trainable.items()
            if torch.nn.parameter.is_lazy(one) or (_is_matrix(one) and ends_of(one) in self._drawn)
        }


def _is_matrix(value: Any) -> bool:
    plain = type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided
    return bool(plain and value.ndim > 1 and value.numel() and not value.is_meta)


def load_into(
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


def made(
    source: str,
    device: str,
    seed: int,
    options: dict[str, Any],
    missing: str | None,
    output: str | int | None = None,
) -> BaseClassifier:
    """The classifier that `source` names. `missing` is the flag for its weights, if left out."""
    draws, finished, device = _RandomDraws(), False, device_named(device)
    path, _, named = source.partition(":output=")
    if named and (path.lower().endswith(".pt2") or is_torchscript(Path(path))):
        source, output = path, _one_choice(output, named)
    with seeded(torch.device("cpu"), seed):
        model = _from_file(source, device)
        if model is None:
            cuda = nullcontext() if torch.cuda.is_available() else _WithoutCuda()
            with draws if missing else nullcontext(), cuda:
                model, finished, named = _from_code(source)
            output = _one_choice(output, named)
    h = with_options(model, options)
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
