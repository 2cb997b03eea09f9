"""The part of a task that says which outputs of a model are valid, and how they vote."""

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
NAN, OUT_OF_RANGE = -1, -2
"""The codes that `Outputs.votes` gives to an output which is not finite, or is no class."""
LIST_LABELS = "list them with --classes or rs.Labelled"


class Outputs(ABC):
    """A task's name, and its checks on what the model returns.

    Attributes:
        name: as users write it, such as `"regression"`.
        default_certifier: the registered name of the certifier to use, unless the noise or the
            threat names its own.
        faults: for each negative code that `votes` may give, what is wrong with the output.
    """

    name: ClassVar[str]
    default_certifier: ClassVar[str]
    faults: ClassVar[Mapping[int, str]] = {
        NAN: "the model returned NaN, +inf, or -inf for every class; check its weights and "
        "precision",
        OUT_OF_RANGE: f"the model's labels must lie from 0 to {MOST_CLASSES - 1}; if not, "
        f"{LIST_LABELS}",
    }

    @abstractmethod
    def checked(self, output: Any, count: int) -> Array:
        """What the model returned for `count` inputs, as an array with a row for each input.

        Raise `ValueError` for a wrong shape. Look at no values, since that makes a GPU wait.
        """

    def votes(self, output: Array) -> Array:
        """For each checked output: its class, 0 if it has none, or a code from `faults`.

        By default an output has no class, and is at fault if any of its numbers is not finite.
        """
        xp = array_namespace(output)
        finite = xp.all(xp.isfinite(xp.reshape(output, (len(output), -1))), axis=1)
        return xp.astype(~finite, xp.int64) * NAN

    def classes(self, output: Array) -> int | None:
        """The number of classes that checked outputs choose among, if their shape shows it."""
        return None

    def reduced(self, output: Array) -> Array:
        """What a `Statistic` gets to see of checked outputs. By default, all of them."""
        return output

    def predicted(self, output: Array) -> Array:
        """The base model's answers, from checked outputs: what calling a classifier gives."""
        return self.reduced(output)

    def summary(self, output: Array) -> Array:
        """A label or a short row of numbers per checked output, by which to compare two outputs."""
        return output

    def channels_first(self, output: Any) -> Any:
        """The output of a model that takes channels last, in the layout that `checked` expects."""
        return output

    def require_input(self, shape: tuple[int, ...]) -> None:  # noqa: B027
        """Refuse an input whose output would pass a limit, before the model is asked about it."""

    def require_meaningful(self, summaries: NDArray[Any]) -> None:  # noqa: B027
        """Refuse the summaries of trial outputs, if they have a valid form and yet mean nothing."""

    def require_votes(self, votes: Array) -> None:
        """Refuse the result of `votes` if it holds a fault's code."""
        for code, fault in self.faults.items():
            if bool((votes == code).any()):
                raise ValueError(fault)

    def require_certified_by(self, certifier: object, task: str) -> None:
        """Refuse a certifier whose `task` is another."""
        if task != self.name:
            raise ValueError(
                f"{type(certifier).__name__} certifies {task}, and the model's task is "
                f"{self.name}. Use the certifier {self.default_certifier}, or give --task"
            )

    def require_one_class(self, what: str) -> None:
        """Refuse `what`, which counts votes for classes, unless each input has just one class."""
        raise ValueError(f"{what} needs one class per input, and the model's task is {self.name}")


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
