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

    def require_form(  # noqa: B027
        self, form: tuple[int, ...], query: tuple[int, ...], classes: int | None
    ) -> None:
        """Refuse the shape `form` of one checked output, if it does not suit that of its query."""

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
