"""A data set from a CSV file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import attrs
import numpy as np

from rsframe.data.dataset import Data
from rsframe.data.frames import Rows, numbered_labels, split_columns
from rsframe.data.in_memory import with_labels
from rsframe.data.limits import TABLE_BYTES, require_within
from rsframe.data.tables import MISSING, Table, is_numeral, numbers
from rsframe.models.spelling import folded

if TYPE_CHECKING:
    from pandas import DataFrame, Series


def read_csv(
    path: Path, label_column: str | None, ignored: Sequence[str], decimal: str | None
) -> Data:
    """Every column is a feature, but for the label, the `ignored` ones and a row index."""
    require_within(path, path.stat().st_size, TABLE_BYTES, "; save the numbers as a .npy")
    key = folded(str(label_column or "label"))
    lacking = f"has no header with the label column {key!r}; name it with --label-column"
    lacking = lacking if label_column else "has no header that names its columns"
    table = Table(
        path, {key, key.split(",")[0].strip()}.__contains__, lacking, optional=not label_column
    )
    features, labels = split_columns(table.header, label_column, ignored, path)
    # pandas would read 1.400 as 1.4, which may be wrong here, so keep the cells as text.
    cells = table.text() if decimal or table.separator == ";" else table.cells(labels)
    for label in labels:
        _require_header(table, cells[label], label)
    if cells.empty:
        raise ValueError(f"{path} has a header but no rows")
    table.require_whole_rows(cells)
    features = [k for k in features if _is_feature(table, cells, k)]
    cells = _with_numbers(table, cells, features + labels, decimal)
    rows = _rows_of(cells.drop(columns=list({*cells.columns} - {*features})).sort_index(axis=1))
    for row, k in np.argwhere(np.isinf(rows.matrix))[:1]:
        raise table.fault(cells.index[row], features[k], "inf", "hold a finite number")
    data = Data(rows, columns=tuple(table.header[k] for k in features))
    labels = [k for k in labels if cells[k].notna().any()]  # The column may still be empty.
    found = [
        numbered_labels(cells[label], partial(_place, table, cells.index, label))
        for label in labels
    ]
    if len(found) > 1:
        if any(names for _, names in found):
            raise ValueError(f"several label columns of {path} are targets, and must hold numbers")
        found = [(np.stack([values for values, _ in found], axis=1), ())]
    return with_labels(data, found[0]) if found else data


def _place(table: Table, lines: Sequence[int], column: int, row: int) -> str:
    return table.place(lines[row], column)


def _require_header(table: Table, labels: "Series", label: int) -> None:
    """Refuse a first row of data that passed for the header, as it holds the label's name."""
    names = table.header
    counted = len(names) > 4 and names in (
        [str(k + first) for k in range(len(names))] for first in (0, 1)
    )
    if not counted and (all(map(is_numeral, names)) or (labels == names[label]).any()):
        raise ValueError(
            f"{table.path} has no header, since the line with {names[label]!r} is a row like the "
            "others. Add a first line that names the columns, and give --label-column a name"
        )


def _is_feature(table: Table, cells: "DataFrame", column: int) -> bool:
    """False for an unnamed column that is empty, or is the index that pandas and R write."""
    if table.columns[column] and not table.columns[column].startswith("unnamed:"):
        return True
    values = cells[column]
    if (values.isna() | (values == "")).all():
        return False
    if column == 0 and values.is_unique:
        return False
    raise ValueError(
        f"{table.path}: column {column + 1} has no name, like a row index, and would count as a "
        f"feature. Name it, or leave it out with --ignore-columns {column + 1}"
    )


def _with_numbers(
    table: Table, cells: "DataFrame", columns: list[int], decimal: str | None
) -> "DataFrame":
    """Convert each of the `columns` that mostly holds numbers, and refuse other text in it."""
    import pandas

    words, wanted = cells.select_dtypes(object), {*columns}
    words = words[[k for k in words if k in wanted and _holds_numbers(words[k])]]
    if "," in "".join(words.to_numpy().flat) and not all(cells.dtypes == np.dtype(object)):
        return _with_numbers(table, table.text(), columns, decimal)
    try:
        values = numbers(table, words, decimal)
    except ValueError as error:
        error.add_note("Every column but --label-column and --ignore-columns is a feature.")
        raise
    return pandas.concat([cells.drop(columns=words.columns), values], axis=1)


def _holds_numbers(cells: "Series") -> bool:
    filled = cells[~cells.isin(MISSING)]
    some = filled.iloc[:: max(1, len(filled) // 256)]
    return bool(2 * sum(map(is_numeral, some)) >= len(some))


def _rows_of(cells: "DataFrame") -> Rows:
    """Give each column the type that `pandas.read_csv` would, as the model was fitted on that."""
    for k in cells.select_dtypes(object):
        truths = cells[k].str.lower().map({"true": True, "false": False})
        cells[k] = truths if truths.notna().all() else cells[k].mask(cells[k].isin(MISSING))
    rows = Rows.of(cells)
    dtypes = (
        np.dtype(np.int64 if np.all(column == column.round()) else float)
        if dtype.kind in "uf"
        else dtype
        for column, dtype in zip(rows.matrix.T, rows.dtypes, strict=True)
    )
    return attrs.evolve(rows, dtypes=list(dtypes))
