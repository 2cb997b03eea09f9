"""Targets in classification."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.data.class_maps import IGNORE, Numbering
from rsframe.data.dataset import Data
from rsframe.data.layout import trial_query
from rsframe.models.classifier import BaseClassifier
from rsframe.models.info import info_of
from rsframe.models.task.outputs import MOST_CLASSES
from rsframe.models.task.targets import holds_numbers, wrong_label
from rsframe.numerics.arrays import on_host
from rsframe.smoothing.noise import Noise
from rsframe.tasks.classes.numbering import ClassNumbers, require_classes, require_some_within


class ClassTargets(ClassNumbers):
    """A class number, which the data may store as a number, a name or a one-hot row."""

    def target(self, label: NDArray[Any], classes: int | None) -> int:
        if not (holds_numbers(label, whole=True) and label.size == 1):
            advice = ". For targets or masks, see --task" if holds_numbers(label) else ""
            raise wrong_label(label, "be a class number", advice)
        number = int(label.item())
        require_classes(np.array([number]), classes)
        return number

    def decoded(self, labels: NDArray[Any]) -> NDArray[Any]:
        if labels.ndim != 2 or labels.shape[1] < 2:
            return labels
        one_hot = ((labels == 1).sum(axis=1) == 1) & ((labels != 0).sum(axis=1) == 1)
        return np.asarray(labels.argmax(axis=1)) if np.all(one_hot) else labels

    def require_labels(self, data: Data) -> None:
        """Numbers, names and class maps all suit."""

    def require_targets(self, data: Data, classes: int | None) -> None:
        if data.numbering and IGNORE in data.numbering.numbers.values():
            raise ValueError("a class map can ignore only the pixels of masks, not whole inputs")
        if data.all_labels is None:
            require_some_within(data, classes)
            return
        first_of_each = np.unique(data.all_labels, return_index=True)[1]
        for index in first_of_each[:MOST_CLASSES].tolist():
            data.label(index, classes)

    def require_same_classes(
        self, data: Data, h: BaseClassifier, noise: Noise | None, classes: int | None
    ) -> None:
        if data.numbering and classes:
            _require_map_fits(data.numbering, classes)
        if data.numbering or not data.labelled:
            return
        # Nothing tied the labels to the model's classes, so look for signs that they differ.
        if classes is None and (known := info_of(h).labels):
            classes = max(known) + 1
            self.require_targets(data, classes)
            for label in {label for _, label in data.spread().values()} & {*range(min(known))}:
                raise ValueError(
                    f"the data has the label {label}, and the model's are {list(known)[:10]}. Give "
                    "the model's number for each label with --class-map"
                )
        labels, answers = _clean_answers(data, h, noise) if classes is None else ([], [])
        names, fewest = data.label_names, max(answers, default=0) + 1
        if names and (fewest > len(names) if classes is None else classes != len(names)):
            raise ValueError(
                f"the data names {len(names)} classes, {list(names[:10])}, and the model has "
                f"{classes or f'at least {fewest}'}. Give the model's number for each name with "
                "--class-map, or all of its labels with --classes"
            )
        _require_counted_from_zero(labels, answers)

    def strata(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.unique(values, return_inverse=True)[1]


def _require_map_fits(numbering: Numbering, classes: int) -> None:
    """A heading in a list of classes, or numbers that start at 1, would shift every class."""
    if numbering.classes > classes or (numbering.exactly and numbering.classes < classes):
        raise ValueError(
            f"the class map is for {numbering.classes} classes, and the model has {classes}. Its "
            "numbers must start at 0, and a list must hold every class and nothing else"
        )


def _clean_answers(
    data: Data, h: BaseClassifier, noise: Noise | None
) -> tuple[list[int], list[int]]:
    """The labels of a few inputs, and the classes that the base model gives those inputs.

    For a model that returns no scores, its answers are the only sign of which classes it has.
    """
    seen = {label for _, label in data.spread().values()}
    if not data.label_names and (0 in seen or len(seen) < 2):
        return [], []
    labels, answers = [], []
    for x, label in data.spread().values():
        with suppress(Exception):  # The run reports the error when it reaches this input.
            if label is not None:
                answers.append(int(on_host(h(trial_query(x, noise)[None]))[0]))
                labels.append(label)
    return labels, answers


def _require_counted_from_zero(labels: list[int], answers: list[int]) -> None:
    if len({*labels}) > 1 and 0 not in labels and 0 in answers:
        right, if_lower = (np.mean(np.subtract(labels, k) == answers) for k in (0, 1))
        if if_lower > 0.5 + right:
            raise ValueError(
                "the labels seem to count from 1, and the model's classes from 0. Give "
                "--class-map natural if so, or --class-map numbers to take them as they are"
            )
