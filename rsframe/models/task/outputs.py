"""What tasks share in reading a model's outputs."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_torch_array

from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require

MOST_CLASSES = 2**17
NAN, OUT_OF_RANGE = -1, -2
"""The codes that `Task.votes` gives to an output which is not finite, or is no class."""
LIST_LABELS = "list them with --classes or rs.Labelled"


def unwrapped(output: Any) -> Any:
    """The array inside a tuple, a mapping with `logits`, or an object with `.logits`.

    Of a tuple that is the first array. It is refused if a later one could be meant as well.
    """
    if hasattr(output, "logits"):
        return output.logits
    if isinstance(output, Mapping):
        for key in "logits", "out":  # The latter is what torchvision's segmentation models have.
            if key in output:
                return output[key]
        raise _several(list(output))
    listed = isinstance(output, list) and output and is_torch_array(output[0])
    if not ((listed and output[0].ndim in (2, 4, 5)) or (isinstance(output, tuple) and output)):
        return output
    members = [one for one in output if getattr(one, "ndim", 1)] or output  # A loss has no axes.
    first = unwrapped(members[0])
    if hasattr(first, "shape") and any(_rivals(first, one) for one in members[1:]):
        raise _several(list(getattr(output, "_fields", range(len(output)))))
    return first


def _rivals(first: Array, other: Any) -> bool:
    """Whether `other` is or holds an array that differs from `first` and could replace it."""
    if isinstance(other, tuple | list | Mapping):
        inner = other.values() if isinstance(other, Mapping) else other
        return any(_rivals(first, one) for one in inner)
    if other is first or not getattr(other, "ndim", 0) or other.shape[:1] != first.shape[:1]:
        return False
    if other.shape != first.shape:
        one_number_each = math.prod(other.shape[1:]) == math.prod(first.shape[1:]) == 1
        return bool(other.ndim == first.ndim or one_number_each)
    if is_torch_array(first) != is_torch_array(other):
        return True
    return not ((first == other) | ((first != first) & (other != other))).all()


def _several(names: list[Any]) -> ValueError:
    return ValueError(
        f"the model has the outputs {names}, and it is unclear which one counts. Choose it with "
        f"the option output, as in --model file.py:Net:output={[0, *names][-1]}; in a script, "
        "with rs.OneOutput(h, output=…)"
    )


def holds_floats(output: Array) -> bool:
    """Of a tensor or a NumPy array. It is asked at every batch, where `isdtype` is slow."""
    return bool(output.is_floating_point() if is_torch_array(output) else output.dtype.kind == "f")


def as_numbers(output: Any, wanted: str, advice: str = "") -> tuple[Array, bool]:
    """The output as an array of real numbers, and whether those are floats."""
    output = unwrapped(output)
    output = output if is_torch_array(output) else np.asarray(output)
    floats = holds_floats(output)
    if not (floats or array_namespace(output).isdtype(output.dtype, ("integral", "bool"))):
        raise TypeError(f"the model must return {wanted}, not {output.dtype} values{advice}")
    return output, floats


def require_class_count(count: int) -> None:
    require(2 <= count <= MOST_CLASSES, "the classes", f"number 2 to {MOST_CLASSES}", count)


def labels_in_range(labels: Array) -> Array:
    xp = array_namespace(labels)
    labels = xp.astype(labels, xp.int64)
    return xp.where((labels >= 0) & (labels < MOST_CLASSES), labels, OUT_OF_RANGE)


def top_classes(scores: Array) -> Array:
    """The class of the highest score along axis 1, or `NAN`."""
    xp = array_namespace(scores)
    scores = scores if holds_floats(scores) else xp.astype(scores, xp.float32)
    # The maximum is NaN if any score is.
    top, labels = scores.max(1) if is_torch_array(scores) else (scores.max(1), scores.argmax(1))
    return xp.where(abs(top) < math.inf, labels, NAN)  # It is quicker than isfinite.
