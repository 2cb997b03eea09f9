"""Checks on the input and on the model that run before any vote counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.backend import Backend, on_host
from rsframe.classifier import FAULTS, BaseClassifier, answer, labels_of
from rsframe.numerics.types import Array

CHECK_ROWS = 10


def checked_input(x: Array) -> NDArray[Any]:
    """One input as a float32 or float64 array."""
    point = on_host(x)
    if point.dtype.kind != "f":
        raise TypeError(
            f"x must hold floats, not {point.dtype}: noise is added in the input's own units, so "
            "convert it as the model expects (8-bit pixels: divide by 255)"
        )
    if point.ndim == 0 or point.size == 0:
        raise ValueError(f"x must be an array with at least one entry, not of shape {point.shape}")
    if not np.all(np.isfinite(point)):
        raise ValueError(
            f"x must be finite, but has {np.sum(~np.isfinite(point))} NaN or inf entries"
        )
    return point.astype(np.float64 if point.itemsize > 4 else np.float32)


def rounding_of(h: BaseClassifier, output: Array) -> float:
    """The share of the largest score by which rounding may move any. TF32 is CUDA's default."""
    if "16" in str(output.dtype) or "16" in str(h.settings().get("precision")):
        return 0.1
    return 0.01 if "cuda" in h.home else 1e-3


def check_model(h: BaseClassifier, backend: Backend, batch: Array) -> int | None:
    """Refuse a model whose answers depend on their batch. Gives the number of classes, if known.

    Rows of one class are asked again, in other places and among other neighbours.
    """

    def ask(rows: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], float]:
        output = answer(h, batch[backend.asarray(rows)])
        values = backend.to_numpy(backend.xp.astype(backend.asarray(output), backend.xp.float64))
        values = values if values.ndim == 2 else values.astype(np.int64)
        return values, labels_of(values), rounding_of(h, output)

    first, labels, share = ask(np.arange(len(batch)))
    for code, fault in FAULTS.items():
        if np.any(labels == code):
            raise ValueError(fault)
    classes = first.shape[1] if first.ndim == 2 else None
    if h.stochastic:
        return classes
    alike = np.flatnonzero(labels == np.bincount(labels).argmax())
    rows = np.resize(alike[::-1], 4 if classes else len(batch) - 1)
    again = ask(rows)[0]
    if classes is None:
        differs = len(set(rows[again != first[rows]])) > 1  # One may be a tie.
    else:
        allowed = share * np.abs(first[np.isfinite(first)]).max()
        differs = again.shape != first[rows].shape or not np.allclose(
            again, first[rows], 0, allowed
        )
    if differs:
        raise ValueError(
            "the model's answer for an input changes with the rest of its batch, or from call to "
            "call. Look for statistics taken over the batch and for dropout that ignores eval "
            "mode; if it is random by design, declare it stochastic"
        )
    return classes
