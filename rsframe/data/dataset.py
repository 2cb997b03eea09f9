"""The data object: inputs and labels, their names, and their preprocessing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rsframe.data.choice import Choice
from rsframe.data.class_maps import (
    ClassMap,
    Numbering,
    class_numbers,
    have_one_order,
    names_by_number,
)
from rsframe.data.frames import Rows, places_of
from rsframe.data.images import Images, are_images, pixel_units, pixels
from rsframe.models.checks import checked_input
from rsframe.models.labels import spelt, spelt_as
from rsframe.models.task import DEFAULT_TASK, Target, Task, as_task
from rsframe.numerics.arrays import on_host
from rsframe.numerics.limits import MOST_INPUTS, bounded
from rsframe.numerics.validation import require, whole

Pair: TypeAlias = tuple[NDArray[Any], Target]


@attrs.frozen(eq=False, slots=False, repr=False)
class Data:
    """A sequence of (x, label). The label is `None` in data without labels.

    Attributes:
        items: the stored inputs; or pairs (x, label), if `labels` is `None`.
        labels: the stored labels, if they can be had without reading the inputs.
        label_names: if the labels were text or folders, the name that each stored number means.
        preprocessing: what is done to each input and label, as a run file records it.
        columns: the names of a table's columns, in the order of x.
        files: for a folder, each image's path within the folder.
        exif: for a folder, the user's choice whether to turn images as their EXIF tags say.
        read_labels: for labels in files, as masks are: gives them for other `items`, resized alike.
        numbering: the model's class number for each label, once that is decided.
        class_names: the name of each class number, as far as the names are known.
        integers: whether the inputs are handed over as integers, as token ids are.
        unlabelled: whether to pass over the labels that pairs in `items` hold.
        task: the model's task, which turns a stored label into a checked target.
    """

    items: Any
    labels: Any = None
    label_names: tuple[str, ...] = ()
    preprocessing: dict[str, Any] = attrs.field(factory=dict)
    columns: tuple[str, ...] | None = None
    files: list[str] | None = None
    exif: bool | None = None
    numbering: Numbering | None = None
    class_names: Mapping[int, str] = attrs.Factory(
        lambda self: dict(enumerate(self.label_names)), takes_self=True
    )
    integers: bool = False
    task: Task = attrs.field(default=DEFAULT_TASK, converter=as_task)
    read_labels: Callable[[Any], Any] | None = None
    unlabelled: bool = False

    def __attrs_post_init__(self) -> None:
        if not len(self):
            raise ValueError("the data holds no inputs")
        bounded("the number of inputs", len(self), 1, MOST_INPUTS)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        x, label = self._read(index)
        return self.table.with_text(x) if self.table else x, self._numbered(label, index)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"Data(<{len(self):,} inputs>)"

    @property
    def table(self) -> Rows | None:
        return self.items if isinstance(self.items, Rows) else None

    def name_of(self, index: int) -> str:
        """What a message calls that input."""
        return f"input {index}" + (f" ({self.files[index]})" if self.files else "")

    def input(self, index: int) -> NDArray[Any]:
        """One checked input. A table's text is in codes, which `Framed` decodes for the model."""
        return self._checked(self.unchecked_input(index), index)

    def unchecked_input(self, index: int) -> Any:
        return self._read(index)[0]

    def pair(self, index: int, classes: int | None = None) -> Pair:
        """One checked input, and its target or `None`. An error names the input.

        `classes` is the model's number of classes, if known.
        """
        x, label = self._read(index)
        return self._checked(x, index), self._checked_label(label, index, classes)

    def label(self, index: int, classes: int | None = None) -> Target | None:
        """The target alone. The input is not read if the labels are stored apart."""
        return self._checked_label(self._stored_label(index), index, classes)

    def checked_target(self, label: Any, index: int, classes: int | None) -> Target:
        """A label that already has the model's numbers, as the task's target."""
        try:
            return self.task.target(on_host(label), classes)
        except ValueError as error:
            raise ValueError(f"{self.name_of(index)}: {error}") from error

    def choose(
        self, skip: int = 1, max: int | None = None, start: int = 0, sample: int | None = None
    ) -> Choice:
        """The indices start, start + skip, … below `max`, or a `sample` of them.

        A `max` of −1 means no limit, as in Cohen's script.
        """
        end = len(self) if max in (None, -1) else min(len(self), whole("max", max, 1))
        limit = f"max, {end}, which is an index and no count"
        limit = limit if end < len(self) else f"the number of inputs, {end}"
        require(whole("start", start, 0) < end, "start", f"lie below {limit}", start)
        return Choice(range(int(start), end, whole("skip", skip, 1)), sample)

    def spread(self, indices: Sequence[int] | None = None) -> dict[int, Pair]:
        """A few pairs to inspect, by index. They are spaced evenly, as data is often sorted."""
        if indices is None:
            return self._spread

        def readable(count: int) -> dict[int, Pair]:
            found = dict[int, Pair]()
            for index in _apart(indices, count):
                with suppress(Exception):  # The run reports the error when it reaches this input.
                    x, label = self._read(index)
                    found[index] = self._checked(x, index), None
                    found[index] = found[index][0], self._checked_label(label, index, None)
            return found

        large = any(x.size > 10_000 for x, _ in readable(2).values())
        return readable(24 if large else 64)

    @cached_property
    def _spread(self) -> dict[int, Pair]:
        return self.spread(range(len(self)))

    @property
    def labelled(self) -> bool:
        """Whether most inputs have a label, so that an error blames the input that differs."""
        if self.labels is not None:
            return True
        missing = []
        for index in _apart(range(len(self)), 24):
            with suppress(Exception):
                missing.append(self.stored(index)[1] is None)
        return 2 * sum(missing) <= len(missing)

    @cached_property
    def all_labels(self) -> NDArray[Any] | None:
        """The stored labels, if each is one number and no input must be read to know them."""
        if not isinstance(self.labels, np.ndarray):
            return None
        labels = self.task.decoded(self.labels)
        return labels if labels.ndim == 1 else None

    def distinct_labels(self) -> tuple[str, ...]:
        """Each label once, as text. Unless the labels are stored apart, this reads all the data."""
        if self.all_labels is not None:
            return self.label_names or tuple(map(spelt, np.unique(self.all_labels)))
        labels = (self._stored_label(index) for index in range(len(self)))
        values = (np.unique(on_host(self._decoded(one))) for one in labels if one is not None)
        return tuple(sorted({spelt(value) for some in values for value in some}))

    def require_clear_order(self) -> None:
        """Refuse folders of classes that have no numbering yet, and could be sorted in two ways."""
        if self.numbering is None and not self._folders_have_one_order:
            raise ValueError(
                f"the folders {', '.join(self.label_names[:12])} could be numbered in several "
                "ways. Give --class-map sorted to sort them as text, as torchvision does; natural "
                "to put 2 before 10; or numbers if each name is its class number"
            )

    @cached_property
    def _folders_have_one_order(self) -> bool:
        return not self.files or have_one_order(self.label_names)

    def for_task(self, task: str) -> "Data":
        data = self if task == self.task else attrs.evolve(self, task=task)
        data.task.require_labels(data)
        return data

    def mapped(self, class_map: ClassMap) -> "Data":
        """The same data with other class numbers. A map that changes none is not recorded."""
        if not (names := self.distinct_labels()):
            raise ValueError("a class map applies only to data that has labels")
        numbering = class_numbers(class_map, names)
        numbers = numbering.numbers
        before = {name: str(k) if self.label_names else name for k, name in enumerate(names)}
        same = before == {name: str(number) for name, number in numbers.items()}
        called = names_by_number(numbers) if self.label_names or not same else {}
        done = self.preprocessing | ({} if same else {"class_map": numbers})
        return attrs.evolve(self, numbering=numbering, class_names=called, preprocessing=done)

    def numbered_by(self, names: Sequence[str]) -> "Data":
        """For a model whose classes have these names. A class map that was given still holds."""
        numbers = {name: k for k, name in enumerate(names)}
        # If the model's names are all text, a number in the data can only be a class number.
        if not any(name.lstrip("-").isdigit() for name in names):
            numbers |= {str(k): k for k in range(len(names))}
        numbering = self.numbering or Numbering(numbers)
        return attrs.evolve(self, numbering=numbering, class_names=dict(enumerate(names)))

    def with_class_names(self, names: Mapping[int, str]) -> "Data":
        """With these names for the classes that the data does not name itself."""
        if all(name == str(k) for k, name in names.items()):
            return self
        return attrs.evolve(self, class_names={**names, **self.class_names})

    def with_columns(self, columns: Sequence[str]) -> "Data":
        """Only these columns, in this order. Data without names gets them, column by column."""
        if not (self.columns and self.table):
            sizes = [x.size for x, _ in self.spread().values()]
            rule = f"hold the {len(columns)} columns {', '.join(columns[:30])}"
            require(len(columns) in sizes or not sizes, "each input", rule, sizes[:1])
            return attrs.evolve(self, columns=tuple(columns))
        places = places_of(columns, self.columns, "the data")
        same = places == list(range(len(self.columns)))
        rows = self.table if same else self.table.only(places)
        return attrs.evolve(self, items=rows, columns=tuple(columns))

    def without_labels(self) -> "Data":
        return attrs.evolve(self, labels=None, label_names=(), numbering=None, unlabelled=True)

    def preprocessed(self, **steps: Any) -> "Data":
        """With more `preprocessing`."""
        if "divided_by" in steps and self.table and self.table.text:
            raise ValueError("text cannot be divided; leave its columns out with --ignore-columns")
        return attrs.evolve(self, preprocessing=self.preprocessing | steps)

    def description(self) -> dict[str, Any]:
        """What a run file or a checkpoint keeps of the data, beside its `preprocessing`."""
        points = [x for x, _ in self.spread().values()]
        text = list(self.table.text) if self.table else []
        values = np.concatenate([[], *(np.delete(x, text) for x in points)])
        values = values[np.isfinite(values)]
        span = [float(values.min()), float(values.max())] if values.size else None
        own = {name: k for k, name in self.class_names.items()}
        return {
            "columns": self.columns and list(self.columns),
            "text": {str(k): self.items.common_text(k) for k in text},
            "classes": own
            | (dict(self.numbering.numbers) if self.numbering and self.label_names else {}),
            "range": span,
            "units": pixel_units(*span) if span and are_images(points) else None,
            "stored_as": self.stored_as,
            "exif": self.exif,
        }

    @property
    def stored_as(self) -> str:
        """The kind of storage. A run's preprocessing applies only to data of the same kind."""
        if self.table or isinstance(self.items, Images):
            return "table" if self.table else "images"
        with suppress(Exception):
            kind = on_host(self.stored(0)[0]).dtype.kind
            return {"f": "floats", "i": "integers", "u": "integers"}[kind]
        return "other"

    def stored(self, index: int) -> tuple[Any, Any]:
        """The input and any label, before all preprocessing."""
        item = self.items[index]
        if self.labels is not None:
            label = self.labels[index]
            return item, label if label.ndim else label.item()
        is_array = hasattr(item, "shape") and str(getattr(item, "dtype", "")) != "object"
        if is_array or isinstance(item, Image.Image):
            return item, None
        if isinstance(item, Mapping) or not hasattr(item, "__len__") or len(item) not in (1, 2):
            raise TypeError(
                f"input {index} must be a pair (x, label) or an array, not this "
                f"{type(item).__name__}"
            )
        return item[0], item[1] if len(item) == 2 and not self.unlabelled else None

    def _read(self, index: int) -> tuple[Any, Any]:
        """The input after its preprocessing, and the label as it is stored."""
        x, label = self.stored(index)
        if isinstance(x, Image.Image):
            x = pixels(x, 1 if x.mode == "L" else 3) / np.float32(255)
        elif self.integers:
            x = on_host(x).astype(np.int64)
        elif "divided_by" in self.preprocessing:
            x = on_host(x) / np.float32(self.preprocessing["divided_by"])
        if self.preprocessing.get("channels_last"):
            x = on_host(x)
            require(x.ndim == 3, "channels-last inputs", "have three axes", x.shape)
            x = np.ascontiguousarray(x.transpose(2, 0, 1))
        return x, label

    def _checked(self, x: Any, index: int) -> NDArray[Any]:
        try:
            # Integers and missing values are refused where they meet a noise that is added.
            return checked_input(x, integers=True, missing=True)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{self.name_of(index)}: {error}") from error

    def _stored_label(self, index: int) -> Any:
        return self.stored(index)[1] if self.labels is None else self.labels[index]

    def _checked_label(self, stored: Any, index: int, classes: int | None) -> Target | None:
        if stored is None:
            return None
        return self.checked_target(self._numbered(stored, index), index, classes)

    def _decoded(self, label: Any) -> Any:
        batch = on_host(label)[None]
        return label if (plain := self.task.decoded(batch)) is batch else plain.tolist()[0]

    def _numbered(self, label: Any, index: int) -> Any:
        """A stored label as the model numbers it."""
        self.require_clear_order()
        label = None if label is None else self._decoded(label)
        if label is None or self.numbering is None:
            return label
        numbers = {str(k): k for k in self.task.reserved_labels} | dict(self.numbering.numbers)
        values, places = np.unique(on_host(label), return_inverse=True)
        names = [self.label_names[one] if self.label_names else spelt(one) for one in values]
        names = spelt_as(names, numbers)
        for name in (name for name in names if name not in numbers):
            raise ValueError(
                f"the label {name!r} of {self.name_of(index)} is not among the model's: "
                f"{list(self.class_names.values())[:20]}. See --class-map"
            )
        result = np.array([numbers[name] for name in names])[places]
        return result.item() if result.size == 1 and result.ndim < 2 else result


def _apart(indices: Sequence[int], count: int) -> list[int]:
    count = min(count, len(indices))
    return [indices[k * len(indices) // count] for k in range(count)]
