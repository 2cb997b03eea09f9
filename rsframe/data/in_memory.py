"""`Data` from what a script hands over.

That may be a frame, a data set, a torch `DataLoader`, a list, a pair of arrays, or rows that are
dictionaries, as Hugging Face's `datasets` gives them.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import attrs
import numpy as np
from PIL import Image

from rsframe.data.dataset import Data
from rsframe.data.frames import Labels, Rows, is_pandas, numbered_labels, split_columns
from rsframe.data.images import Images
from rsframe.numerics.arrays import on_host
from rsframe.numerics.validation import require

if TYPE_CHECKING:
    from pandas import DataFrame

_USUAL_INPUTS = ("image", "img", "pixel_values")


class DataLike(Protocol):
    """A frame; a sequence of (x, label), of dicts or of bare inputs; or the tuple (xs, labels)."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: Any, /) -> Any: ...


def as_data(given: DataLike) -> Data:
    """A `Data` from whatever a user hands over as data."""
    given = without_loader(given)
    if isinstance(given, Data):
        return given
    if is_pandas(given):
        return from_frame(given)
    if isinstance(given, str) or not (hasattr(given, "__len__") and hasattr(given, "__getitem__")):
        hint = "; rs.load_data reads a file" if isinstance(given, str) else ""
        raise TypeError(
            "the data must be a frame or a sequence of (x, label), such as a Dataset or "
            f"list(zip(x, y)), not a {type(given).__name__}{hint}"
        )
    if isinstance(given, Mapping) and 0 not in given:
        raise TypeError(f"the data is a dictionary; give one of its parts, {list(given)[:10]}")
    if isinstance(given, tuple) and len(given) == 2 and _are_inputs_and_labels(*given):
        return with_labels(as_data(given[0]), labels_from(given[1], "the labels"))
    if are_dicts(given):
        return from_dicts(given)
    if isinstance(given, list | tuple) and given:
        return _from_list(given)
    return Data(given)


def _are_inputs_and_labels(xs: Any, labels: Any) -> bool:
    """Whether a tuple of two is (inputs, labels), and not two inputs without labels."""
    shape, other = tuple(getattr(xs, "shape", ())), tuple(np.shape(labels))
    fewer = len(other) < len(shape) or (len(shape) == 2 and other != shape)
    return len(shape) > 1 and other[:1] == shape[:1] and fewer


def _from_list(items: Sequence[Any]) -> Data:
    """Rows that were taken out of a frame keep their names."""
    rows = [item[0] if isinstance(item, tuple | list) and item else item for item in items]
    if not all(is_pandas(row, "Series") for row in rows):
        return Data(items)
    import pandas

    data = from_frame(pandas.DataFrame(rows))
    if all(isinstance(item, tuple | list) and len(item) == 2 for item in items):
        return with_labels(data, labels_from([label for _, label in items], "the labels"))
    return data


def labels_from(labels: Any, source: str) -> Labels:
    """Numbers stay as they are, whatever their shape, and text is numbered."""
    values = on_host(labels)
    values = values.ravel() if values.size == len(values) else values
    if values.ndim > 1 or values.dtype.kind in "biuf":
        require(values.dtype.kind in "biuf", source, "hold numbers", values.dtype)
        return values, ()
    return numbered_labels(values, lambda index: f"input {index} of {source}")


def with_labels(data: Data, labels: Labels) -> Data:
    numbers, names = labels
    done = data.preprocessing | ({"classes": list(names)} if names else {})
    return attrs.evolve(
        data,
        labels=numbers,
        label_names=names,
        class_names=dict(enumerate(names)),
        preprocessing=done,
    )


def from_images(images: Images) -> Data:
    """Pictures without labels, from 0 to 1."""
    done, files = {"divided_by": 255} | images.steps(), images.files if images.root else None
    return Data(images, preprocessing=done, files=files, exif=images.exif)


def from_dicts(
    rows: Any, label_column: str | None = None, ignored: Sequence[str] = (), **reading: Any
) -> Data:
    """Pillow images are read as a folder's are, with the options of `Images` in `reading`."""
    first = rows[0]
    if all(one is None or np.isscalar(one) for one in first.values()):
        import pandas

        frame = pandas.DataFrame([dict(rows[index]) for index in range(len(rows))])
        data = from_frame(frame, label_column, ignored)
        if data.labels is None:
            return data
        named = with_feature_names(rows, label_column or "label", (data.labels, data.label_names))
        return with_labels(data, named) if named else data.without_labels()
    key, *label_keys = keys = keys_of(first, label_column, ignored)
    inputs, label = Fields(rows, (key,)), first[label_keys[0]] if label_keys else None
    pictures, is_mask = isinstance(first[key], Image.Image), on_host(label).ndim > 1
    if is_mask or not (pictures or isinstance(label, str) or hasattr(rows, "features")):
        return Data(Fields(rows, keys))  # The labels need no numbering, so they are read lazily.
    data = from_images(Images(inputs, **reading)) if pictures else Data(inputs)
    values = label_values(rows, label_keys[0]) if label_keys else []
    if all(value is None for value in values):
        return data
    labels = labels_from([on_host(value).tolist() for value in values], "the labels")
    named = with_feature_names(rows, label_keys[0], labels)
    return with_labels(data, named) if named else data


def from_frame(
    frame: "DataFrame", label_column: str | None = None, ignored: Sequence[str] = ()
) -> Data:
    """Every column is a feature, but for the label and the `ignored` ones."""
    names = [str(name) for name in frame.columns]
    features, labels = split_columns(names, label_column, ignored, "the frame")
    # scikit-learn too takes only text for names, and goes by place otherwise.
    named = any(isinstance(frame.columns[k], str) for k in features)
    columns = tuple(names[k] for k in features) if named else None
    data = Data(Rows.of(frame.iloc[:, features]), columns=columns)
    source = f"the column {', '.join(repr(names[k]) for k in labels)}"
    return with_labels(data, labels_from(frame.iloc[:, labels], source)) if labels else data


def without_loader(given: Any) -> Any:
    """A `DataLoader`'s data set, if the loader only batches and shuffles. Other data as it is."""
    data = sys.modules.get("torch.utils.data")  # Importing torch is slow, and may not be needed.
    if data is None or not isinstance(given, data.DataLoader):
        return given
    batches = given.batch_sampler
    sampler = batches.sampler if type(batches) is data.BatchSampler else None
    each_once = (
        type(sampler) in (data.SequentialSampler, data.RandomSampler)
        and not getattr(sampler, "replacement", False)
        and len(batches.sampler) == len(batches.sampler.data_source) == len(given.dataset)
    )
    if not each_once:
        raise ValueError(
            "this DataLoader may not give each item of its data set once, by its sampler or its "
            "batching. Give loader.dataset for all items, or a torch.utils.data.Subset of them"
        )
    if given.collate_fn is not data.default_collate or (
        type(given).__iter__ is not data.DataLoader.__iter__
    ):
        raise ValueError(
            "this DataLoader may change its items, by a collate_fn or an __iter__ of its own. "
            "Give a data set whose items are as the model takes them, such as loader.dataset"
        )
    return given.dataset


def are_dicts(rows: Any) -> bool:
    """Whether this is a sequence of dictionaries, as far as its first row tells."""
    try:
        return isinstance(rows[0], Mapping)
    except Exception:  # The run reports the error when it reaches this input.
        return False


@attrs.frozen
class Fields:
    """Of each row, the value under one key; or the tuple of those under several."""

    rows: Any
    keys: tuple[Any, ...]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        row = self.rows[int(index)]
        for key in self.keys:
            require(key in row, f"row {index}", f"have the key {key!r}", list(row))
        values = tuple(np.asarray(row[k]) if type(row[k]) is list else row[k] for k in self.keys)
        return values if len(values) > 1 else values[0]


def keys_of(
    row: Mapping[Any, Any], label_column: str | None, ignored: Sequence[str]
) -> tuple[Any, ...]:
    """The key of the input, and then that of the label if there is one."""
    keys = list(row)
    label_column = label_column or ("labels" if "labels" in row and "label" not in row else None)
    others, labels = split_columns(list(map(str, keys)), label_column, ignored, "each row")
    # Beside a label, a picture may come with its id, its file's name and the like.
    usual = [place for place in others if keys[place] in _USUAL_INPUTS]
    inputs = usual if usual and labels else others
    if len(inputs) > 1 or len(labels) > 1:
        raise ValueError(
            f"the rows have the keys {keys[:20]}, and must have one input and at most one label. "
            "Choose with --label-column and --ignore-columns (in a script, "
            "rs.load_data(rows, label_column=…, ignore_columns=[…]))"
        )
    return tuple(keys[place] for place in inputs + labels)


def label_values(rows: Any, key: Any) -> list[Any]:
    """Each row's label. A `datasets.Dataset` gives a column without decoding its pictures."""
    if hasattr(rows, "column_names") and getattr(rows, "format", {}).get("type") != "custom":
        return list(rows[key])
    labels = Fields(rows, (key,))
    return [labels[index] for index in range(len(rows))]


def with_feature_names(rows: Any, key: Any, labels: Labels) -> Labels | None:
    """The labels with the names of a `datasets.ClassLabel`, in which −1 stands for no label."""
    features, (numbers, own) = getattr(rows, "features", None), labels
    names = getattr(features.get(key), "names", None) if isinstance(features, Mapping) else None
    if own or not names:
        return labels
    if np.all(numbers == -1):
        return None
    for index in np.flatnonzero(~np.isin(numbers, range(len(names))))[:1]:
        raise ValueError(f"row {index} has the label {numbers[index]}, which is no class")
    # Names that repeat cannot tell classes apart, and names that count from 0 add nothing.
    plain = len({*names}) < len(names) or names == [str(k) for k in range(len(names))]
    return numbers, () if plain else tuple(names)
