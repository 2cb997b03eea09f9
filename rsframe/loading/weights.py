"""Weights from a state dict, safetensors or a training checkpoint: every tensor, or none."""

import os
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch

from rsframe.loading.unpickling import SetAside
from rsframe.numerics.validation import few

_USUAL = ("state_dict", "model_state_dict", "model", "net", "")
_WRAPPERS = ("module", "_orig_mod")  # What DataParallel and torch.compile put into keys.
_OURS = ("rsframe", "unfinished")  # What `train` keeps beside the weights.
_DEEPEST, _LONGEST_LIST = 3, 64


class WeightSet(NamedTuple):
    """One dictionary of tensors, or those of its tensors whose names have one prefix.

    Attributes:
        place: the keys that lead to the dictionary, with dots between them.
        prefix: what is taken off the tensors' names, such as `"backbone."`.
        added: what is put before those names to give the model's.
        whole: whether the model is itself an `AveragedModel`.
    """

    place: str
    state: Mapping[Any, Any]
    prefix: str = ""
    added: str = ""
    whole: bool = False

    @property
    def name(self) -> str:
        return f"{self.place}.{self.prefix}".strip(".") or "."

    def members(self) -> list[Any]:
        """The set's keys, without the counter that torch's `AveragedModel` keeps beside a model."""
        counter = f"{self.prefix}n_averaged"
        within = (key for key in self.state if _bare(key).startswith(self.prefix))
        return [key for key in within if key != counter or self.whole]

    def renamed(self, own: Mapping[str, Any]) -> dict[str, Any]:
        """The set's values, under the model's names where the model has a match."""
        names, plain = {_bare(key): key for key in own}, not (self.prefix or self.added)
        return {
            key if plain and key in own else names.get(self._name_of(key), key): self.state[key]
            for key in self.members()
        }

    def versions(self, own: Mapping[str, Any]) -> dict[str, Any]:
        """What torch noted of each module's version, under the model's names for the modules."""
        noted = getattr(self.state, "_metadata", None)
        # A wrapper has the same bare name as the module within it, which comes later.
        found = {
            self._name_of(f"{name}.x"): entry
            for name, entry in (noted.items() if isinstance(noted, Mapping) else ())
            if _bare(f"{name}.x").startswith(self.prefix) and isinstance(entry, Mapping)
        }
        modules = {name: _bare(f"{name}.x") for name in getattr(own, "_metadata", ())}
        return {name: dict(found[key]) for name, key in modules.items() if key in found}

    def _name_of(self, key: Any) -> str:
        return self.added + _bare(key).removeprefix(self.prefix)


def load_weights(
    model: torch.nn.Module,
    path: Path,
    saved: Mapping[str, Any],
    key: str | None = None,
    flag: str = "--weights-key",
    *,
    normalized: bool = False,
) -> None:
    """Load `saved`, the content of the file at `path`. `key` names a set of weights in it.

    `normalized` is whether the classifier normalises the model's inputs.
    """
    own = model.state_dict()
    sets = sorted(_weight_sets(saved, own), key=_rank)
    if not sets:
        raise ValueError(f"{path} holds no weights: it has the keys {few(list(saved))}")
    fitting = [one for one in sets if not _faults(one, own)]
    names = list(dict.fromkeys(one.name for one in fitting))
    named = [one for one in sets if key in (None, one.name)]
    if not named:
        raise ValueError(f"{path} has no weights under {key!r}. These fit the model: {names}")
    usable = (one for one in fitting if key == one.name or not (key or _passes_over(one, fitting)))
    taken = next(usable, None)
    if taken is None:
        unfit = (one for one in named if _faults(one, own))
        faults = _faults(max(unfit, key=lambda one: len(one.renamed(own).keys() & own)), own)
        hint = f". A part of the file fits: {flag} {' or '.join(names[:5])}" if names else ""
        raise ValueError(f"the weights in {path} do not fit the model: {faults}{hint}")
    if not key:
        _require_no_rival(taken, sets, own, path, flag)
    if not (key or normalized) and any(p.isdecimal() and int(p) for p in taken.prefix.split(".")):
        raise ValueError(
            f"the weights in {path} are those of layer {taken.prefix[:-1]} of a Sequential. If a "
            "layer before it normalised, as Cohen's does, give --normalize. If the model needs "
            f"none, give {flag} {taken.name}"
        )
    _require_unaltered(taken.renamed(own), own, path)
    _load(model, taken, path)


def holds_weights(saved: Mapping[str, Any]) -> bool:
    return any(_dictionaries("", saved, 0))


def _weight_sets(saved: Mapping[Any, Any], own: Mapping[str, Any]) -> Iterator[WeightSet]:
    """Each dictionary as it stands, and under every prefix that would match a name of the model."""
    names = [_bare(key) for key in own]
    common = os.path.commonprefix(names)  # noqa: RUF071
    shared = [common[: k + 1] for k, letter in enumerate(common) if letter == "."]
    anchor = next((name for name in names if "num_batches_tracked" not in name), "")
    for place, state in _dictionaries("", saved, 0):
        yield WeightSet(place, state, whole="n_averaged" in own)
        yield from (WeightSet(place, state, added=added) for added in shared)
        ends = (key for key in map(_bare, state) if key.endswith(f".{anchor}"))
        for prefix in dict.fromkeys(key.removesuffix(anchor) for key in ends):
            yield WeightSet(place, state, prefix)


def _bare(key: Any) -> str:
    return ".".join(part for part in str(key).split(".") if part and part not in _WRAPPERS)


def _dictionaries(place: str, value: Any, depth: int) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    if isinstance(value, list | tuple):
        inner = dict(enumerate(value[:_LONGEST_LIST]))
    elif isinstance(value, Mapping):
        inner = {key: item for key, item in value.items() if key not in _OURS}
        if any(isinstance(item, torch.Tensor) for item in inner.values()):
            yield place, value
    else:
        return
    for key, item in inner.items() if depth < _DEEPEST else ():
        yield from _dictionaries(f"{place}.{key}".lstrip("."), item, depth + 1)


def _require_no_rival(
    taken: WeightSet, sets: list[WeightSet], own: Mapping[str, Any], path: Path, flag: str
) -> None:
    """Refuse to guess if another set fits the model too, or has a usual key and nearly fits."""
    state = taken.renamed(own)

    def is_rival(one: WeightSet) -> bool:
        other = one.renamed(own)
        if _faults(one, own):
            usual = one is sets[0] and one.place in _USUAL and one.place != taken.place
            return usual and not other.keys().isdisjoint(own)
        return any(_shape(v) is not None and not v.equal(state.get(k, v)) for k, v in other.items())

    if rivals := [one.name for one in sets if one.name != taken.name and is_rival(one)]:
        names = " or ".join(list(dict.fromkeys([taken.name, *rivals]))[:8])
        raise ValueError(f"{path} holds several sets of weights. Choose one: {flag} {names}")


def _require_unaltered(state: Mapping[str, Any], own: Mapping[str, Any], path: Path) -> None:
    """Refuse weights that torch would load in silence as other numbers than the file means."""
    if _is_set_aside(state):
        raise ValueError(f"the weights in {path} include a NumPy array or another such object")
    tensors = {key: one for key, one in state.items() if _shape(one) and _shape(own.get(key))}
    if quantised := [
        key
        for key, one in tensors.items()
        if own[key].is_floating_point()
        and one.dtype in (torch.int8, torch.uint8)
        and not one.equal(one.bool())  # A mask loses nothing.
    ]:
        raise ValueError(
            f"{path} holds 8-bit integers where the model has floats, and no quantiser's scale is "
            f"applied: {few(quantised)}. Save them as floats"
        )
    last = {_place(own[key]): one for key, one in tensors.items() if _place(own[key])}
    if lost := [
        key
        for key, one in tensors.items()
        if (other := last.get(_place(own[key]), one)) is not one and not one.equal(other)
    ]:
        raise ValueError(f"the model ties weights that differ in {path}: {few(lost)}")


def _rank(one: WeightSet) -> int:
    return _USUAL.index(one.place) if one.place in _USUAL else len(_USUAL)


def _passes_over(one: WeightSet, fitting: list[WeightSet]) -> bool:
    """Whether taking this set leaves out tensors of its dictionary that no fitting set uses."""
    used = {key for other in fitting if other.state is one.state for key in other.members()}
    return bool(one.prefix) and len(used) < len(one.state)


def _faults(one: WeightSet, own: Mapping[str, Any]) -> str:
    state = one.renamed(own)
    twice = len(state) < len(one.members())
    # A tensor may be absent if it is tied to another, or is a counter that old files lack.
    given = {_place(own[key]) for key in state if key in own} - {None}
    lacking = [key for key in own if key not in state and _place(own[key]) not in given]
    faults = {
        "the file lacks": [key for key in lacking if "num_batches_tracked" not in key],
        "the model lacks": [key for key in state if key not in own],
        "the file has twice": [key for key in one.members() if twice and key not in own],
        "shapes differ at": [
            f"{key} {_shape(value)}, where the model has {_shape(own[key])}"
            for key, value in state.items()
            if key in own and _shape(own[key]) not in (None, _shape(value))
        ],
    }
    return "; ".join(f"{fault} {few(keys)}" for fault, keys in faults.items() if keys)


def _place(value: Any) -> tuple[Any, ...] | None:
    known = _shape(value) is not None and value.layout == torch.strided and value.data_ptr()
    return (value.data_ptr(), value.dtype, value.shape, value.stride()) if known else None


def _load(model: torch.nn.Module, weights: WeightSet, path: Path) -> None:
    """Load a set that has no `_faults`. A tensor that it lacks is tied to another, or a counter."""
    own = model.state_dict()
    state: Any = OrderedDict(weights.renamed(own))
    given = {_place(own[key]): value for key, value in state.items() if _place(own[key])}
    state |= {key: given.get(_place(own[key]), own[key]) for key in own if key not in state}
    # safetensors, and a dictionary that a script rebuilt, have lost the modules' versions. Since
    # every name matches, the model's own versions stand in.
    state._metadata = dict(getattr(own, "_metadata", {})) | weights.versions(own)
    try:
        model.load_state_dict(state)
    except (RuntimeError, KeyError, AssertionError) as error:
        raise ValueError(f"the model refuses the weights in {path}: {error}") from error


def _is_set_aside(value: Any, depth: int = 0) -> bool:
    inner = list(value.values()) if isinstance(value, Mapping) else value
    nested = isinstance(inner, list | tuple) and depth < 8
    return isinstance(value, SetAside) or (
        nested and any(_is_set_aside(v, depth + 1) for v in inner)
    )


def _shape(value: Any) -> tuple[int, ...] | None:
    known = isinstance(value, torch.Tensor) and not torch.nn.parameter.is_lazy(value)
    return tuple(value.shape) if known else None
