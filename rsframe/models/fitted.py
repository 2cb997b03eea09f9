"""A digest of the arrays that scikit-learn's estimators, and their like, have learnt.

Such a model often gives only labels, and far from its data one label to everything. Its answers at
made-up inputs then cannot tell it from another model, but its arrays can.
"""

import hashlib
import inspect
import io
import pickle
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from rsframe.models.classifier import BaseClassifier, held_by, within

_LEVELS = 2**10  # Values are rounded, so that fitting again on another machine keeps the digest.
_LONGEST_SETTING = 1000  # Longer text or bytes are a whole model, as boosted trees store theirs.


def fitted_digest(h: BaseClassifier) -> str | None:
    """That of the estimators which the classifier holds or calls; `None` if none is found."""
    walker = _Walker()
    for value in (value for _, one in within(h) for _, value in held_by(one)):
        for estimator in (one for one in _used_by(value) if _is_estimator(one)):
            with suppress(Exception):  # What cannot be pickled is left to be known by its answers.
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
    """Pickling visits all that an estimator holds. This takes in the arrays, and writes nothing."""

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
