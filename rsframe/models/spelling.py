"""Names with accents. "é" is one character or, as macOS writes it, "e" and a combining accent."""

import inspect
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np


def composed(name: str) -> str:
    """One form for both ways to write an accent, by which to compare names."""
    return unicodedata.normalize("NFC", name)


def folded(name: str) -> str:
    """As `composed`, and in lower case without the spaces around it."""
    return composed(name).strip().lower()


def spelt_as(names: Iterable[str], own: Collection[str]) -> list[str]:
    """Each name with its accents written as in `own`. A name that `own` lacks stays as it is."""
    names = list(names)
    if all(name in own for name in names):
        return names
    by_form = {composed(name): name for name in sorted(own)}
    return [name if name in own else by_form.get(composed(name), name) for name in names]


def text_within(model: Any) -> set[str]:
    """The text that a model holds, such as the categories of the encoders deep in a pipeline.

    The model is a function or a method. The search covers its object and the variables it uses.
    """
    function = getattr(model, "func", model)  # That of a functools.partial.
    owner = getattr(function, "__self__", function)
    left = [owner, getattr(owner, "categories_", None)]
    if inspect.isfunction(plain := getattr(function, "__func__", function)):
        used = inspect.getclosurevars(plain)
        left += [used.nonlocals, used.globals, plain.__code__.co_consts]
    found, seen = set[str](), dict[int, Any]()
    while left:
        if isinstance(value := left.pop(), str):
            found.add(str(value))
        elif id(value) not in seen:
            seen[id(value)] = value  # Keeping the value keeps its id from being used again.
            left += _parts(value)
    return found


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if inspect.ismodule(value) or inspect.isclass(value):
        return []
    if hasattr(value, "shape") and hasattr(value, "dtype"):  # An array, a tensor or a column.
        is_text = getattr(value.dtype, "kind", None) in ("O", "U", "T")
        return list(np.ravel(value)) if is_text else []
    return list(getattr(value, "__dict__", {}).values())
