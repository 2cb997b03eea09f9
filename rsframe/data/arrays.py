"""Inputs and labels from NumPy's `.npz` and `.npy` files."""

import math
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rsframe.data.dataset import Data
from rsframe.data.in_memory import labels_from, with_labels
from rsframe.numerics.limits import ARRAY_BYTES, MOST_VALUES, require_within
from rsframe.numerics.validation import require

# `arr_1` is what numpy.savez calls a second array that was given no name.
_LABELS = re.compile(r"(.*[_ -])?(y|ys|labels?|targets?)([_ -].*)?|y(train|val|test)|arr_1", re.I)
_NOT_INPUTS = re.compile(rf"{_LABELS.pattern}|(.*_)?(ids?|idx|index|indices)", re.I)
_LEAST_SIDE = 8  # Of a grey image that has no axis for its channel.
_BRIGHTEST_OF_NO_IMAGE = 20  # Values up to this are more likely counts or codes than pixels.


def read_arrays(path: Path, names: Sequence[str], labels: Path | None) -> Data:
    """`names` picks the inputs and any labels in a `.npz`. `labels` is a `.npy` of the labels."""
    x, y = _read_npz(path, names) if path.suffix.lower() == ".npz" else (_read_npy(path), None)
    require(x.ndim >= 2, f"the inputs in {path}", "have one row per input", x.shape)
    rule = f"have at most {MOST_VALUES:,} values"
    require(math.prod(x.shape[1:]) <= MOST_VALUES, f"each input in {path}", rule, x.shape[1:])
    if labels:
        path, y = labels, _read_npy(labels)
    if y is None:
        return Data(x)
    rule = f"have a row for each of the {len(x)} inputs"
    require(y.shape[:1] == x.shape[:1], f"the labels in {path}", rule, y.shape)
    return with_labels(Data(x), labels_from(y, str(path)))


def default_divisor(x: Any, path: Path) -> int | None:
    """255 for 8-bit images. Other 8-bit arrays are refused, as they may or may not be pixels."""
    if x.dtype != np.uint8:
        return None
    sides = x.shape[1:3] if x.shape[-1] in (1, 3, 4) else x.shape[-2:]
    shaped = x.ndim > 2 and min(sides) >= (_LEAST_SIDE if x.ndim == 3 else 2)
    if not shaped or 0 < x[:: max(1, len(x) // 64)].max() <= _BRIGHTEST_OF_NO_IMAGE:
        raise ValueError(
            f"{path} holds 8-bit values that may be no pixels. Give --divide-by 255 if they are, "
            "or --divide-by 1 to take them as they are"
        )
    return 255


def _read_npy(path: Path) -> Any:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, OverflowError) as error:
        raise ValueError(
            f"{path} is damaged, or is no array of numbers from numpy.save: {error}"
        ) from error


def _read_npz(path: Path, names: Sequence[str] | None) -> tuple[Any, Any]:
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is damaged, or was not saved by numpy.savez")
    with np.load(path) as arrays:
        names = names or _evident(arrays.files)
        if len(names) not in (1, 2) or not {*names} <= {*arrays.files}:
            raise ValueError(
                f"{path} holds the arrays {arrays.files[:20]}. Name the inputs and any labels "
                "among them: --arrays INPUTS,LABELS"
            )
        for member in arrays.zip.infolist():
            if member.filename.removesuffix(".npy") in names:
                advice = "; save it as a .npy, which is read lazily"
                require_within(
                    f"{member.filename} in {path}", member.file_size, ARRAY_BYTES, advice
                )
        try:
            x, *y = (np.asarray(arrays[name]) for name in names)
        except (ValueError, OverflowError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{path} must hold whole arrays of numbers: {error}") from error
        except MemoryError as error:
            raise ValueError(f"{path} is damaged, or too large for the memory: {error}") from error
    return x, y[0] if y else None


def _evident(names: list[str]) -> list[str]:
    """The arrays of the inputs and any labels: `x` and `y`, or the only arrays, told by name."""
    if {"x", "y"} <= {*names}:
        return ["x", "y"]
    inputs = [name for name in names if not _NOT_INPUTS.fullmatch(name)]
    labels = [name for name in names if _LABELS.fullmatch(name) and "name" not in name.lower()]
    return inputs + labels if len(inputs) == 1 and len(names) == 1 + len(labels) else []
