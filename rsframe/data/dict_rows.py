"""Rows that are dictionaries, as Hugging Face's `datasets` gives them."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from rsframe.data.frames import Labels, split_columns
from rsframe.numerics.validation import require

_USUAL_INPUTS = ("image", "img", "pixel_values")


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
