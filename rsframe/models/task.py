"""What a model's outputs mean: which are valid, how they vote, and when a result is right."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from array_api_compat import array_namespace, is_torch_array
from numpy.typing import NDArray

from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require

MOST_CLASSES = 2**17
MOST_OUTPUTS = 1000
MOST_MASK_PIXELS = 2**27
NAN, OUT_OF_RANGE = -1, -2
_LIST_THEM = "list them with --classes or rs.Labelled"
_SUMMARY_SIZE = 4096


class Task(str, ABC):
    """The kind of a model's outputs. A task is also its own name, such as `"regression"`.

    Attributes:
        certifier: the name of the default certifier.
        faults: what is wrong with an output for which `votes` gives one of these negative codes.
    """

    certifier: ClassVar[str]
    faults: ClassVar[Mapping[int, str]] = {
        NAN: "the model returned NaN, +inf, or -inf for every class; check its weights and "
        "precision",
        OUT_OF_RANGE: f"the model's labels must lie from 0 to {MOST_CLASSES - 1}; if not, "
        f"{_LIST_THEM}",
    }

    @property
    def name(self) -> str:
        return str(self)

    @abstractmethod
    def checked(self, output: Any, count: int) -> Array:
        """The outputs for `count` inputs, checked without reading them off the device."""

    @abstractmethod
    def votes(self, output: Array) -> Array:
        """The class of each output, 0 if it has none, or a code from `faults`. It never waits."""

    @abstractmethod
    def classes(self, output: Array) -> int | None:
        """The number of classes, if a checked output shows it."""

    def require_input(self, shape: tuple[int, ...]) -> None:
        """Refuse an input whose output would pass a limit, before the model is asked about it."""

    def reduced(self, output: Array) -> Array:
        """What a statistic gets to see of checked outputs."""
        return output

    def summary(self, output: Array) -> Array:
        """A label or a short row of numbers per checked output, by which to compare two of them."""
        return output

    def require_meaningful(self, outputs: NDArray[Any]) -> None:
        """Refuse the summaries of trial outputs, if they have a valid form and yet mean nothing."""

    def require_votes(self, votes: Array) -> None:
        """Refuse the result of `votes` if it holds a fault's code."""
        for code, fault in self.faults.items():
            if bool((votes == code).any()):
                raise ValueError(fault)

    def require_certified_by(self, certifier: object, task: str) -> None:
        """Refuse a certifier whose `task` is another."""
        if task != self:
            raise ValueError(
                f"{type(certifier).__name__} certifies {task}, and the model's task is {self}. Use "
                f"the certifier {self.certifier}, or state the task (--task)"
            )

    def require_one_class(self, what: str) -> None:
        """Refuse `what`, which counts votes for classes, under any other task."""
        if self != CLASSIFICATION:
            raise ValueError(f"{what} needs one class per input, and the model's task is {self}")


class Classification(Task):
    """One class per input, named by a label or by a row of scores."""

    certifier = "nc"

    def checked(self, output: Any, count: int) -> Array:
        output, floats = _numbers(
            output, "scores or integer labels", f". If those are its labels, {_LIST_THEM}"
        )
        if count == 1 and output.ndim == int(floats) and output.shape != (1,):
            output = output[None]  # A model that ends in squeeze() drops the axis of one input.
        shape = tuple(output.shape)
        if len(shape) not in (1, 2) or shape[0] != count:
            raise ValueError(
                f"the model must return one label or one row of scores per input, but gave shape "
                f"{shape} for {count} inputs. For masks, use --task segmentation"
            )
        if shape[1:] in ((), (1,)):
            if floats:
                raise ValueError(
                    "the model returned a single score per input, which names no class; return "
                    "one score per class (for one logit s: 0 and s), or integer labels. For a "
                    "number, use --task regression"
                )
            return array_namespace(output).reshape(output, (count,))
        _require_classes(shape[1])
        return output

    def votes(self, output: Array) -> Array:
        return _in_range(output) if output.ndim == 1 else _top(output)

    def classes(self, output: Array) -> int | None:
        return int(output.shape[1]) if output.ndim == 2 else None

    def require_meaningful(self, outputs: NDArray[Any]) -> None:
        if outputs.ndim == 1 or outputs.dtype.kind != "i" or outputs.min() < 0:
            return
        # Whole scores, such as the votes of a forest's trees, have ties or a fixed sum.
        distinct = np.all(np.diff(np.sort(outputs, axis=1), axis=1) > 0)
        ranks = np.all(np.sort(outputs, axis=1) == np.arange(outputs.shape[1]))
        one_sum = len(np.unique(outputs.sum(axis=1))) == 1 and len(np.unique(outputs, axis=0)) > 1
        if distinct and outputs.max() > 1 and (ranks or not one_sum):
            raise ValueError(
                f"the model returned rows of distinct whole numbers, such as "
                f"{outputs[0, :5].astype(int).tolist()}, which look like the indices of its top "
                "classes and not like scores. Return one label per input, or its scores as floats"
            )

    def matches(self, result: int | None, label: int | None) -> bool:
        """Whether a certified or predicted class is the right one. An abstention never is."""
        return result is not None and result == label


class Regression(Task):
    """One number per input, or several. Checked outputs have a row per input."""

    certifier = "median"
    faults: ClassVar[Mapping[int, str]] = {NAN: "the model returned NaN or inf, which has no rank"}

    def checked(self, output: Any, count: int) -> Array:
        output, floats = _numbers(output, "numbers")
        xp, shape = array_namespace(output), tuple(output.shape)
        # A model that ends in squeeze() drops the axis of one input.
        if not ((len(shape) in (1, 2) and shape[0] == count) or (count == 1 and len(shape) < 2)):
            raise ValueError(
                f"the model must return one number or one row of numbers per input, but gave "
                f"shape {shape} for {count} inputs"
            )
        output = xp.reshape(output if floats else xp.astype(output, xp.float64), (count, -1))
        size = output.shape[1]
        require(1 <= size <= MOST_OUTPUTS, "the outputs", f"number 1 to {MOST_OUTPUTS}", size)
        return output

    def votes(self, output: Array) -> Array:
        xp = array_namespace(output)
        return xp.astype(~xp.all(xp.isfinite(output), axis=1), xp.int64) * NAN

    def classes(self, output: Array) -> int | None:
        return None


class Segmentation(Task):
    """A class per pixel, in two or three dimensions: a mask of labels, or scores on axis 1."""

    certifier = "pixels"

    def checked(self, output: Any, count: int) -> Array:
        output, floats = _numbers(output, "scores or a mask of integer labels")
        if not floats and output.ndim in (4, 5) and output.shape[1] == 1:
            output = output[:, 0]
        shape = tuple(output.shape)
        if len(shape) - floats not in (3, 4) or shape[0] != count or 0 in shape:
            raise ValueError(
                "the model must return float scores of shape (batch, classes, height, width), or "
                "an integer mask of shape (batch, height, width), either with a depth if need be. "
                f"It gave {output.dtype} of shape {shape} for {count} inputs"
            )
        if floats and shape[1] == 1:
            raise ValueError(
                "the model returned a single score per pixel, which names no class; return one "
                "score per class (for one logit s: 0 and s), or a mask such as s > 0"
            )
        if floats:
            _require_classes(shape[1])
        require_mask_size(shape[1 + floats :])
        return output

    def require_input(self, shape: tuple[int, ...]) -> None:
        # The shortest of three or more axes may hold the channels, be it first or last.
        require_mask_size(tuple(sorted(shape)[1:]) if len(shape) > 2 else shape)

    def reduced(self, output: Array) -> Array:
        """Masks, with a code from `faults` at any pixel that has no class."""
        return _top(output) if _holds_floats(output) else _in_range(output)

    def votes(self, output: Array) -> Array:
        xp, masks = (
            array_namespace(output),
            self.reduced(output) if _holds_floats(output) else output,
        )
        least = xp.min(xp.reshape(xp.astype(masks, xp.int64, copy=False), (len(masks), -1)), axis=1)
        return xp.where(least < 0, xp.where(least == NAN, least, OUT_OF_RANGE), 0)

    def classes(self, output: Array) -> int | None:
        return int(output.shape[1]) if _holds_floats(output) else None

    def summary(self, output: Array) -> Array:
        xp = array_namespace(output)
        flat = xp.reshape(output, (len(output), -1))
        if _holds_floats(output):
            return flat[:, :: math.ceil(flat.shape[1] / _SUMMARY_SIZE) | 1]
        # Shares of the pixels, beside a 1 that makes room for a tie at a few of them.
        kinds = [flat == flat, *(xp.astype(flat, xp.int64) % 4 == k for k in range(4))]
        return xp.stack([xp.mean(xp.astype(one, xp.float32), axis=1) for one in kinds], axis=1)


CLASSIFICATION = Classification("classification")
REGRESSION = Regression("regression")
SEGMENTATION = Segmentation("segmentation")
TASKS: Mapping[str, Task] = {task: task for task in (CLASSIFICATION, REGRESSION, SEGMENTATION)}


def as_task(name: str) -> Task:
    """An `attrs` converter: the task of that name."""
    require(isinstance(name, str) and name in TASKS, "task", f"be one of {', '.join(TASKS)}", name)
    return TASKS[name]


def unwrapped(output: Any) -> Any:
    """The array inside a tuple, a mapping with `logits`, or an object with `.logits`."""
    if hasattr(output, "logits"):
        return output.logits
    if isinstance(output, Mapping):
        if (
            "out" in output and "logits" not in output
        ):  # As torchvision's segmentation models have it.
            return output["out"]
        require("logits" in output, "the model's output", "have the key 'logits'", list(output))
        return output["logits"]
    if isinstance(output, list) and output and is_torch_array(output[0]) and output[0].ndim == 2:
        return output[0]
    return unwrapped(output[0]) if isinstance(output, tuple) and output else output


def _holds_floats(output: Array) -> bool:
    """Of a tensor or a NumPy array. It is asked at every batch, where `isdtype` is slow."""
    return bool(output.is_floating_point() if is_torch_array(output) else output.dtype.kind == "f")


def _numbers(output: Any, wanted: str, advice: str = "") -> tuple[Array, bool]:
    """The output as an array of real numbers, and whether those are floats."""
    output = unwrapped(output)
    output = output if is_torch_array(output) else np.asarray(output)
    floats = _holds_floats(output)
    if not (floats or array_namespace(output).isdtype(output.dtype, ("integral", "bool"))):
        raise TypeError(f"the model must return {wanted}, not {output.dtype} values{advice}")
    return output, floats


def require_mask_size(shape: tuple[int, ...]) -> None:
    pixels = math.prod(shape)
    require(
        pixels <= MOST_MASK_PIXELS, "a mask's pixels", f"be at most {MOST_MASK_PIXELS:,}", pixels
    )


def _require_classes(count: int) -> None:
    require(2 <= count <= MOST_CLASSES, "the classes", f"number 2 to {MOST_CLASSES}", count)


def _in_range(labels: Array) -> Array:
    xp = array_namespace(labels)
    labels = xp.astype(labels, xp.int64)
    return xp.where((labels >= 0) & (labels < MOST_CLASSES), labels, OUT_OF_RANGE)


def _top(scores: Array) -> Array:
    """The class of the highest score along axis 1, or `NAN`."""
    xp = array_namespace(scores)
    scores = scores if _holds_floats(scores) else xp.astype(scores, xp.float32)
    # The maximum is NaN if any score is.
    top, labels = scores.max(1) if is_torch_array(scores) else (scores.max(1), scores.argmax(1))
    return xp.where(abs(top) < math.inf, labels, NAN)  # It is quicker than isfinite.
