"""Giving the data's classes the numbers that the model has for them."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from rsframe.data.class_maps import matching
from rsframe.data.dataset import Data
from rsframe.models.task import Task


class ClassNumbers(Task):
    """For tasks whose targets are made of class numbers: one per input, or one per pixel."""

    batch_dtype, score_name, score_is_share = np.int64, "accuracy", True

    def numbered(
        self, data: Data, answers: Sequence[str], names: Mapping[int, str], *, training: bool
    ) -> Data:
        if answers:
            return data.numbered_by(answers)
        if 0 in names and all(name == str(k) for k, name in names.items()):
            names = {}  # The "names" are only the class numbers.
        numeric = any(name.lstrip("-").isdecimal() for name in names.values())
        if data.numbering is None and names and (data.label_names or (numeric and data.labelled)):
            labels = data.distinct_labels()
            found = matching(labels, names)
            if len(found) == len(labels):
                _require_one_reading(data, found, names)
                return data.mapped(found).with_class_names(names)
            if training:  # The model is about to learn the data's classes in place of its own.
                names = {}
            elif data.label_names and not _go_by_order(labels, names):
                raise ValueError(
                    f"the model has no one label for {[k for k in labels if k not in found][:5]}; "
                    f"its own are {list(names.values())[:10]}. Give its number for each name with "
                    "--class-map"
                )
        data.require_clear_order()
        return data.with_class_names(names)


def require_classes(numbers: NDArray[np.integer], classes: int | None) -> None:
    """Refuse a class number that a model with so many `classes` does not have."""
    for number in numbers[(numbers < 0) | (numbers >= (classes or np.inf))][:1]:
        span = "start at 0" if classes is None else f"are 0 to {classes - 1}"
        raise ValueError(
            f"the label {number} is none of the model's classes, which {span}. Give the model's "
            "number for each label with --class-map; --class-map natural counts them from 0"
        )


def _require_one_reading(data: Data, found: Mapping[str, int], names: Mapping[int, str]) -> None:
    """Refuse labels such as 1 and 2 for a model whose classes 0, 1, 2 are called 1, 2, 3."""
    may_be_numbers = not data.label_names and {*found} <= {*map(str, names)}
    if may_be_numbers and any(label != str(number) for label, number in found.items()):
        raise ValueError(
            f"the labels {list(found)[:10]} may be class numbers, or the model's names for its "
            f"classes, which are {list(names.values())[:10]}. Give --class-map numbers, or the "
            "number of each"
        )


def _go_by_order(labels: Sequence[str], names: Mapping[int, str]) -> bool:
    """Whether the data has a label for each class, and calls them 0, 1, … or by ImageNet's ids."""
    plain = all(one == str(k) or re.fullmatch(r"n\d{8}", one) for k, one in enumerate(labels))
    return plain and len(labels) == len(names)
