"""Noises, priors, certifiers and measurements as JSON `{name, parameters}`, and back.

A name is looked up among the installed plugins and the classes that the caller hands over, and then
in the modules of the classes found so far. Nothing is imported because a description names it.
"""

import json
import math
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from rsframe.certifiers.base import Certifier
from rsframe.numerics.limits import DEEPEST
from rsframe.registry import KINDS, registry

_KIND_OF_FIELD = {
    "prior": "priors",
    "certifiers": "certifiers",
    "noise": "noises",
    "threat": "threats",
}


class MissingClass(ValueError):
    """A description names a class that is neither installed nor given."""


class PastLimit(ValueError):
    """JSON holds what the code that reads it would overflow on."""


def decoded(line: bytes | str) -> Any:
    """The content of one line of JSON."""
    too_deep = PastLimit(f"it is nested more than {DEEPEST} deep")
    try:
        content = json.loads(line)
    except RecursionError:
        raise too_deep from None
    level = [content]
    for _ in range(DEEPEST + 1):
        if any(type(one) is int and abs(one) > sys.float_info.max for one in level):
            raise PastLimit("it holds a number beyond ±1e308")
        nests = [one for one in level if type(one) in (list, dict)]
        if not nests:
            return content
        level = [item for one in nests for item in (one.values() if type(one) is dict else one)]
    raise too_deep


def class_name(kind: type) -> str:
    """The registered name of exactly this class, or else `file.py:Class`."""
    if found := registry().registration(kind):
        return found[1]
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return f"{Path(file).name if file else kind.__module__}:{kind.__name__}"


def describe(value: Any) -> Any:
    """Strict JSON, in which an infinity is the text "inf". A certifier's backend is left out."""
    if value is None or isinstance(value, (str, int)):  # Most values are, so they go first.
        return value
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple | list):
        return [describe(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if attrs.has(type(value)):
        fields = {f.alias: getattr(value, f.name) for f in attrs.fields(type(value)) if f.init}
    elif isinstance(value, Certifier):
        fields = {key: item for key, item in vars(value).items() if not key.startswith("_")}
    else:
        raise TypeError(
            f"a run file cannot store {value!r}: settings must be numbers, text, tuples or attrs "
            "classes made of those"
        )
    if isinstance(value, Certifier):
        fields.pop("backend", None)
    return {"name": class_name(type(value)), "parameters": describe(fields)}


def rebuild(described: Any, kind: str, classes: Iterable[type] = ()) -> Any:
    """The value that `describe` was given. `kind` is the hook under which to look first."""
    if isinstance(described, list):
        return tuple(rebuild(item, kind, classes) for item in described)
    if not isinstance(described, dict):
        return float(described) if described in ("inf", "-inf") else described
    if not _is_object(described):
        return {key: rebuild(item, kind, classes) for key, item in described.items()}
    found = _find(described["name"], kind, classes)
    inner = "measurements" if kind == "measurements" else "noises"
    parameters = {
        key: rebuild(item, _KIND_OF_FIELD.get(key, inner), (*classes, found))
        for key, item in described["parameters"].items()
    }
    try:
        return found(**parameters)
    except (TypeError, AttributeError, ArithmeticError, LookupError) as error:
        name = f"the {KINDS[kind]} {described['name']!r}"
        raise ValueError(f"{name} cannot be made from its stored parameters: {error}") from error


def if_installed(record: Mapping[str, Any], key: str, classes: Iterable[type]) -> Any:
    """The record's `noise` or `threat`; `None` if it has none, or its class is not at hand."""
    with suppress(ValueError):
        return rebuild(record.get(key), f"{key}s", tuple(classes))


def with_defaults(described: Any, kind: str, classes: Iterable[type] = ()) -> Any:
    """The description, with the options that its classes have gained since it was written.

    It is left as it is if it cannot be rebuilt.
    """

    def merged(old: Any, new: Any) -> Any:
        if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            return list(map(merged, old, new))
        if isinstance(old, dict) and isinstance(new, dict):
            return new | {key: merged(item, new.get(key)) for key, item in old.items()}
        return old

    try:
        return merged(described, describe(rebuild(described, kind, tuple(classes))))
    except (TypeError, ValueError):
        return described


def classes_in(value: object) -> tuple[type, ...]:
    """The classes of which a value is made, to hand to `rebuild`."""
    if attrs.has(type(value)):
        return type(value), *classes_in(attrs.astuple(value, recurse=False))  # type: ignore[arg-type]
    if isinstance(value, Certifier):
        return type(value), *classes_in(tuple(vars(value).values()))
    parts = value if isinstance(value, tuple | list) else ()
    return tuple(dict.fromkeys(kind for part in parts for kind in classes_in(part)))


def _find(name: str, kind: str, classes: Iterable[type]) -> Any:
    for given in classes:
        if name.endswith(f":{given.__name__}"):
            return given
    for place in (kind, "noises", "priors", "certifiers"):
        if registry().has(place, name):
            return registry().find(place, name)
    for given in classes:
        beside = getattr(sys.modules.get(given.__module__), name.rpartition(":")[2], None)
        if isinstance(beside, type) and attrs.has(beside) and class_name(beside) == name:
            return beside
    raise MissingClass(
        f"the {KINDS[kind]} {name!r} is not installed: install its plugin, or hand over the class "
        "(--class file.py:Class)"
    )


def _is_object(described: Any) -> bool:
    types = isinstance(described, dict) and {key: type(item) for key, item in described.items()}
    return types == {"name": str, "parameters": dict}


def written(described: Any) -> str:
    """A description as short text, much as it is written on the command line."""
    if isinstance(described, list):
        return f"[{', '.join(map(written, described))}]"
    if not _is_object(described):
        return "none" if described is None else str(described)
    options = described["parameters"].items()
    text = ",".join(f"{key}={written(item)}" for key, item in options if item is not None)
    text = text if len(text) <= 300 else f"{text[:300]}…"  # A subspace's basis fills pages.
    return f"{described['name']}:{text}" if text else str(described["name"])
