"""A data set from a CSV file: its rows, or the pictures that it lists beside their labels."""

import os
import unicodedata
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import attrs
import numpy as np

from rsframe.data.dataset import Data
from rsframe.data.frames import Labels, Rows, compact, numbered_labels, split_columns
from rsframe.data.in_memory import with_labels
from rsframe.data.tables import LAYOUT, MISSING, Table, is_numeral, numbers
from rsframe.numerics.limits import TABLE_BYTES, require_within

if TYPE_CHECKING:
    from pandas import DataFrame, Series


def read_csv(
    path: Path, label_column: str | None, ignored: Sequence[str], decimal: str | None
) -> Data:
    """Every column is a feature, but for the label, the `ignored` ones and a row index."""
    require_within(path, path.stat().st_size, TABLE_BYTES, "; save the numbers as a .npy")
    table = Table(path)
    try:
        features, labels = split_columns(table.header, label_column, ignored, path)
    except ValueError as error:
        raise ValueError(f"{error}. See --label-column and --ignore-columns. {LAYOUT}") from None
    # pandas would read 1.400 as 1.4, which may be wrong here, so keep the cells as text.
    cells = table.text() if decimal or table.separator == ";" else table.cells(labels)
    _require_header(table, cells[labels])
    if cells.empty:
        raise ValueError(f"{path} has a header but no rows")
    table.require_whole_rows(cells.index)
    features = [k for k in features if _is_feature(table, cells, k)]
    cells = _with_numbers(table, cells, features + labels, decimal)
    rows = _rows_of(cells[features].copy())
    if rows.text and len(table.header) == 1:
        raise ValueError(f"{path} has only one column, which holds text. {LAYOUT}")
    for row, k in np.argwhere(np.isinf(rows.matrix))[:1]:
        raise table.fault(cells.index[row], features[k], "inf", "hold a finite number")
    data = Data(rows, columns=tuple(table.header[k] for k in features))
    found = _labels(table, cells, labels)
    return with_labels(data, found) if found else data


def _labels(table: Table, cells: "DataFrame", columns: list[int]) -> Labels | None:
    """The labels in these columns. `None` if the columns are empty."""
    filled = [k for k in columns if (cells[k].notna() & (cells[k] != "")).any()]
    found = [numbered_labels(cells[k], partial(_place, table, cells.index, k)) for k in filled]
    if len(found) < 2:
        return found[0] if found else None
    if any(names for _, names in found):
        raise ValueError(
            f"several label columns of {table.path} are targets, and must hold numbers"
        )
    return np.stack([values for values, _ in found], axis=1), ()


def _place(table: Table, lines: Sequence[int], column: int, row: int) -> str:
    return table.place(lines[row], column)


def _require_header(table: Table, labels: "DataFrame") -> None:
    """Refuse a first line that is a row of data: it holds numbers, or a label of other rows."""
    names = table.header
    counted = (
        labels.shape[1]
        and len(names) > 4
        and names in ([str(k + first) for k in range(len(names))] for first in (0, 1))
    )
    # A column may be named by a number, such as a year, if a label column shows this is a header.
    numeric = (all if labels.shape[1] else any)(map(is_numeral, names))
    if not counted and (numeric or any((labels[k] == names[k]).any() for k in labels)):
        raise ValueError(
            f"{table.path} has no header, or repeats it: {', '.join(names[:5])} is a row like the "
            "others. Keep one first line that names the columns, and give --label-column a name"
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
        f"feature. Name it, or leave it out with --ignore-columns {column + 1}. {LAYOUT}"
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
    filled = cells[~cells.str.strip().isin(MISSING)]
    some = filled.iloc[:: max(1, len(filled) // 256)].str.strip()
    return bool(2 * sum(map(is_numeral, some)) >= len(some))


def _rows_of(cells: "DataFrame") -> Rows:
    """Give each column the type that `pandas.read_csv` would, as the model was fitted on that."""
    for k in cells.select_dtypes(object):
        truths = cells[k].str.lower().map({"true": True, "false": False})
        cells[k] = truths if truths.notna().all() else cells[k].mask(cells[k].isin(MISSING))
    rows = Rows.of(cells)
    dtypes = (
        np.dtype(np.int64) if dtype.kind == "f" and np.all(column == column.round()) else dtype
        for column, dtype in zip(rows.matrix.T, rows.dtypes, strict=True)
    )
    return attrs.evolve(rows, matrix=compact(rows.matrix), dtypes=list(dtypes))


def listed_pictures(
    folder: Path, path: Path, label_column: str | None, decimal: str | None
) -> tuple[list[str], Labels | None]:
    """The paths within `folder` that the table at `path` lists, in its order, and their labels."""
    require_within(path, path.stat().st_size, TABLE_BYTES)
    table, name = Table(path), label_column or "label"
    column = table.position("file")
    columns = [table.position(one) for one in ([name] if name in table.header else name.split(","))]
    cells, lines = table.text(), dict[str, int]()
    if cells.empty:
        raise ValueError(f"{path} has a header but no rows")
    table.require_whole_rows(cells.index)
    for line, cell in cells[column].items():
        file = _file_within(folder, cell)
        if file is None:
            raise table.fault(line, column, cell, f"be the path of a file within {folder}")
        if lines.setdefault(file, line) != line:
            raise table.fault(line, column, cell, f"name another file than line {lines[file]}")
    return list(lines), _labels(table, _with_numbers(table, cells, columns, decimal), columns)


def _file_within(folder: Path, cell: str) -> str | None:
    """The file's path from `folder`. The table may come from another operating system."""
    root, written = os.path.abspath(folder), cell.strip().replace("\\", "/")
    for spelling in (cell, written, *(unicodedata.normalize(k, written) for k in ("NFC", "NFD"))):
        file = Path(os.path.normpath(os.path.join(root, spelling)))
        if file.is_relative_to(root) and os.path.isfile(file):
            return str(file.relative_to(root))
    return None
