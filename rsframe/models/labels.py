"""How labels and names are spelt, and the class numbers that stand for labels such as text or ±1.

An accented letter has two spellings: "é" is one character or, as macOS writes it, "e" and a
combining accent. Both are the same name.
"""

import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from rsframe.numerics.arrays import Array, on_host
from rsframe.numerics.validation import require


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


def spelt(label: Any) -> str:
    """A label as text. 1, 1.0 and "1" are the same label."""
    label = label.item() if hasattr(label, "item") else label
    if isinstance(label, int | float) and float(label).is_integer():
        return str(int(label))
    return label.decode() if isinstance(label, bytes) else str(label)


def checked_labels(labels: Iterable[Any]) -> tuple[str, ...]:
    """An `attrs` converter: the labels as text. The place of each is its class number."""
    require(not isinstance(labels, str), "classes", "be a list of labels", labels)
    names = tuple(map(spelt, labels))
    require(2 <= len(names) == len({*names}), "classes", "be two or more distinct labels", names)
    return names


def are_class_numbers(labels: Iterable[Any]) -> bool:
    """Whether a model with these labels can be taken as it is."""
    values = np.asarray(labels)
    return values.dtype.kind in "biu" and bool(np.all(values >= 0))


def numbered(output: Array, labels: tuple[str, ...]) -> Array:
    """A model's labels as their places in `labels`. Scores, with a column a label, pass through."""
    shape = np.shape(output)
    if shape[1:] not in ((), (1,)):
        require(shape[1:] == (len(labels),), "the model", f"score {len(labels)} classes", shape[1:])
        return output
    places = {label: place for place, label in enumerate(labels)}
    seen, inverse = np.unique(on_host(output).ravel(), return_inverse=True)
    given = spelt_as(map(spelt, seen), places)
    for label in given:
        require(label in places, "the model's labels", f"be among {labels[:20]}", label)
    return np.array([places[label] for label in given])[inverse]
