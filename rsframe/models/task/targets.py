"""The part of a task that reads the true answers in a data set."""

from abc import ABC
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

Target: TypeAlias = Any
"""The true answer for one input: an int, or an array of float64 or of integers."""


class Targets(ABC):  # noqa: B024
    """How a task reads the true answers in a data set.

    A *label* is what the data stores for an input, and a *target* is that label once checked. By
    default a target is a row of numbers, and most tasks override only `target`. The argument
    `data` is always what `rs.load_data` returns.

    Attributes:
        reserved_labels: labels that keep their value under a class map which does not list them.
    """

    reserved_labels: ClassVar[tuple[int, ...]] = ()

    def target(self, label: NDArray[Any], classes: int | None) -> Target:
        """One input's label as a target. Raise `ValueError` for a label that is not valid.

        `classes` is the model's number of classes, if that is known.
        """
        if not (holds_numbers(label) and label.ndim < 2):
            raise wrong_label(label, "be a finite number, or a row of them")
        return label.astype(float).ravel()

    def decoded(self, labels: NDArray[Any]) -> NDArray[Any]:
        """A batch of labels without any encoding, such as one-hot. By default, as they are."""
        return labels

    def require_labels(self, data: Any) -> None:
        """Refuse a data set whose kind of labels does not suit: by default, names of classes."""
        if data.label_names:
            raise ValueError(f"targets must be numbers, not text such as {data.label_names[0]!r}")
        if data.numbering:
            raise ValueError(f"a class map does not apply to the targets of {data.task}")

    def numbered(
        self, data: Any, answers: Sequence[str], names: Mapping[int, str], *, training: bool
    ) -> Any:
        """The data with its classes numbered as the model numbers them. By default, as it is.

        Args:
            answers: the labels that the model is declared to have, as by `rs.Labelled`.
            names: the names of the model's classes by number, as far as they are known.
        """
        return data

    def require_targets(self, data: Any, classes: int | None) -> None:  # noqa: B027
        """Before a run or a training: refuse targets that, taken together, would mislead."""

    def require_same_classes(  # noqa: B027
        self, data: Any, h: Any, noise: Any, classes: int | None
    ) -> None:
        """Before a run: refuse data whose classes or units seem not to be the trained model's."""

    def strata(self, values: NDArray[Any]) -> NDArray[Any] | None:
        """A group, counted from 0, for the first number of each target. By default, its quartile.

        A part of the data stands for the whole if the groups have like shares in both. `None`
        means that the targets cannot tell.
        """
        return np.searchsorted(np.quantile(values, [0.25, 0.5, 0.75]), values)

    def target_folders(self, folder: Path) -> tuple[Path, Path] | None:
        """The folder of images and that of their targets, if `folder` implies both."""
        return None

    def target_files(self, folder: Path, images: Any) -> Any:
        """The label of each of the `images`, by index, if the task reads labels from a folder."""
        return None


def holds_numbers(label: NDArray[Any], *, whole: bool = False) -> bool:
    """Whether the label is one or more finite numbers."""
    if not (label.dtype.kind in "biuf" and label.size and np.all(np.isfinite(label))):
        return False
    return not (whole and label.dtype.kind == "f" and np.any(label % 1))


def wrong_label(label: NDArray[Any], rule: str, advice: str = "") -> ValueError:
    shown = repr(label.tolist()) if label.size < 20 else f"{label.dtype} of shape {label.shape}"
    return ValueError(f"the label must {rule}, not {shown}{advice}")
