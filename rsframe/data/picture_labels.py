"""Pictures whose labels are in a table, beside the paths of their files."""

import os
import unicodedata
from pathlib import Path

from rsframe.data.csv_data import label_cells
from rsframe.data.frames import Labels
from rsframe.data.limits import TABLE_BYTES, require_within
from rsframe.data.tables import Table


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
    return list(lines), label_cells(table, cells, columns, decimal)


def _file_within(folder: Path, cell: str) -> str | None:
    """The file's path from `folder`. The table may come from another operating system."""
    root, written = os.path.abspath(folder), cell.strip().replace("\\", "/")
    for spelling in (cell, written, *(unicodedata.normalize(k, written) for k in ("NFC", "NFD"))):
        file = Path(os.path.normpath(os.path.join(root, spelling)))
        if file.is_relative_to(root) and os.path.isfile(file):
            return str(file.relative_to(root))
    return None
