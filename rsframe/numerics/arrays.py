"""The two kinds of array that appear in signatures, and moving them to and from a device."""

import hashlib
import threading
from collections import OrderedDict
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
"""A NumPy array of doubles: all that the bounds work with."""

Array: TypeAlias = Any
"""An array of whichever backend is in use: a NumPy array or a torch tensor."""


_MOST_KEPT = 32
_kept: OrderedDict[tuple[Any, ...], tuple[NDArray[Any], Array]] = OrderedDict()
_lock = threading.Lock()


def constant(table: NDArray[Any], like: Array) -> Array:
    """A table that never changes, on the device of `like` and, if it holds floats, in its type.

    The same table, as from a cached function, is sent there only once.
    """
    dtype = like.dtype if table.dtype.kind == "f" else None
    key = id(table), str(dtype), str(device(like)), type(like)
    with _lock:
        if key not in _kept:
            placed = array_namespace(like).asarray(table, dtype=dtype, device=device(like))
            _kept[key] = table, placed  # That keeps the table alive, so no other can take its id.
            if len(_kept) > _MOST_KEPT:
                _kept.popitem(last=False)
        return _kept[key][1]


def on_host(values: Array) -> NDArray[Any]:
    """A tensor on any device, or anything array-like, as a NumPy array."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.itemsize < 4 else values
    return np.asarray(values)


def input_digest(x: NDArray[Any]) -> str:
    """The digest by which a stored file recognises an input, whatever its floating-point type."""
    values = np.ascontiguousarray(x, "<f8").tobytes()
    return hashlib.sha256(repr(x.shape).encode() + values).hexdigest()[:16]
