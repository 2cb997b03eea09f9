"""What scikit-learn's estimators, and their like, have learnt: their arrays and their text.

Such a model often gives only labels, and far from its data the same label everywhere. Two such
models then answer alike at made-up inputs, and only a digest of their arrays tells them apart.
"""

import hashlib
import inspect
import io
import pickle
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from rsframe.models.classifier import BaseClassifier, held_by, within

_LEVELS = 2**10  # Values are rounded, so that fitting again on another machine keeps the digest.
_LONGEST_SETTING = 1000  # Longer text or bytes are a whole model, as boosted trees store theirs.


def fitted_digest(h: BaseClassifier) -> str | None:
    """The digest of the estimators that the classifier holds or calls; `None` if there are none."""
    walker = _Walker()
    for value in (value for _, one in within(h) for _, value in held_by(one)):
        for estimator in (one for one in _used_by(value) if _is_estimator(one)):
            with suppress(Exception):  # An estimator that cannot be pickled is left out.
                walker.dump(estimator)
    return walker.digest.hexdigest()[:32] if walker.arrays else None


def _is_estimator(value: Any) -> bool:
    return not inspect.isclass(value) and hasattr(type(value), "fit")


def _used_by(value: Any) -> Iterator[Any]:
    """The value, the object whose method it is, and the variables that its code names."""
    value = getattr(value, "func", value)  # The function of a functools.partial.
    owner = getattr(value, "__self__", value)
    yield owner
    if inspect.isfunction(value) or inspect.ismethod(value):
        with suppress(ValueError):  # A variable may have been deleted.
            variables = inspect.getclosurevars(value)
            yield from (*variables.nonlocals.values(), *variables.globals.values())
    if not (_is_estimator(owner) or inspect.ismodule(owner)):
        yield from getattr(owner, "__dict__", {}).values()


class _Walker(pickle.Pickler):
    """Hashes every array in an estimator. It is a pickler because pickling visits them all."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.digest, self.arrays = hashlib.sha256(), 0

    def persistent_id(self, value: Any) -> int | None:
        """`None` has the pickler look inside the value."""
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            for column in [value[name] for name in value.dtype.names or ()] or [value]:
                self._add(repr(column.shape).encode() + _rounded(column))
        elif isinstance(value, str | bytes | bytearray) and len(value) > _LONGEST_SETTING:
            self._add(value.encode() if isinstance(value, str) else bytes(value))
        elif isinstance(value, dict) and "mean_fit_time" in value:
            pass  # The log of a search over settings, whose times differ at each fitting.
        elif not (inspect.isfunction(value) or isinstance(value, np.random.RandomState)):
            return None
        return 0

    def _add(self, content: bytes) -> None:
        self.digest.update(content)
        self.arrays += 1


def _rounded(array: Any) -> bytes:
    if array.dtype.kind != "f":
        return bytes(array.tobytes())
    values = np.nan_to_num(array.astype(float), posinf=0, neginf=0)
    largest = np.abs(values).max(initial=0) or 1
    return bytes(
        f"{largest:.3g}".encode() + np.int16(np.rint(values / largest * _LEVELS)).tobytes()
    )


def text_within(model: Any) -> set[str]:
    """The text that a model holds, such as the categories of the encoders deep in a pipeline.

    The model is a function, a method or a classifier. The search also covers the variables it uses.
    """
    code = getattr(getattr(model, "func", model), "__code__", None)
    owner, *variables = _used_by(model)
    left = [owner, getattr(owner, "categories_", None), *variables, code and code.co_consts]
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
