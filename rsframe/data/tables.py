"""Tables in text files: a header, then rows of as many cells. pandas reads the cells."""

import csv
import math
import re
import warnings
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rsframe.data.frames import as_number, column_named
from rsframe.models.labels import folded
from rsframe.numerics.limits import LONGEST_LINE
from rsframe.numerics.validation import require

if TYPE_CHECKING:
    from pandas import DataFrame

# What a plain `pandas.read_csv` takes for a missing value.
MISSING = {"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>", "#NA"}
MISSING |= {"-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN", "#N/A N/A"}
LAYOUT = "A table has its header first, and commas, semicolons or tabs between its cells"
_MARKS = {"point": ".", "comma": ","}
_SAY_WHICH = "Say which mark the table has for decimals: --decimal comma or --decimal point"
# Digits in groups of three, such as 1.400 or 1 400,5. The first group is the mark for thousands.
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([.,\xa0\u202f '’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")


def separator_of(header: str, row: str = "") -> str:
    """The separator that the header has outside quotes. Of several, one that the `row` has too."""
    found = [one for one in "\t;|," if one in re.sub('"[^"]*"', "", header)]
    return max(found, key=row.__contains__, default=",")


class Table:
    """The rows below the header, which is the first line that is not blank.

    Frames have the columns 0, 1, …, and the numbers of the file's lines as their index.

    Attributes:
        header: the names of the columns as they are written.
        columns: the same names in lower case.
        widths: by line, the number of cells; 0 for a blank line.
        ended: whether the last line has a line end.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.ended = path, True
        first = list(islice(filter(str.strip, self._lines()), 2)) or [""]
        self.separator = separator_of(*first)
        try:
            names = next(csv.reader(first, delimiter=self.separator, skipinitialspace=True))
            self.widths = dict(self._count_cells())
        except csv.Error as error:
            raise ValueError(f"{path} is not a table: {error}") from error
        self.header = [name.strip() for name in names]
        if not any(self.header):
            raise ValueError(f"{path} has no header that names its columns")
        self.columns = [folded(name) for name in self.header]

    def _lines(self) -> Iterator[str]:
        with self.path.open(encoding="utf-8-sig") as file:
            try:
                while line := file.readline(LONGEST_LINE + 1):
                    if len(line) > LONGEST_LINE or "\0" in line:
                        raise ValueError(
                            f"{self.path} has zero bytes, or a line past the limit of "
                            f"{LONGEST_LINE:,} characters. A table must be UTF-8 text"
                        )
                    self.ended = line.endswith("\n")
                    yield line
            except UnicodeError:
                raise ValueError(f"{self.path} is not UTF-8 text; save a table so") from None

    def _count_cells(self) -> Iterator[tuple[int, int]]:
        """Each row's line and number of cells, or 0 if blank. pandas would fill a short row."""
        lines, number = self._lines(), 1
        for line in lines:
            width, height = line.count(self.separator) + 1, 1
            if '"' in line:  # A quoted cell may hold separators and line ends.
                reader = csv.reader(chain([line], lines), delimiter=self.separator)
                width, height = len(next(reader)), reader.line_num
            yield number, width if line.strip(self.separator + '" \t\n') else 0
            number += height

    def cells(self, as_text: Collection[int]) -> "DataFrame":
        """Columns of plain numbers as numbers or NaN. The others, and those `as_text`, as text.

        A short row is filled with empty cells; see `require_whole_rows`.
        """
        import pandas

        lines = [line for line, width in self.widths.items() if width]
        self.require_whole_rows([line for line in lines if self.widths[line] > len(self.header)])
        # Before version 3.1, pandas by default misses the last bit of some numbers.
        old = tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1)
        try:
            with warnings.catch_warnings(action="ignore", category=pandas.errors.DtypeWarning):
                frame = pandas.read_csv(
                    self.path,
                    sep=self.separator,
                    header=lines[0] - 1,
                    names=range(len(self.header)),
                    index_col=False,
                    dtype=dict.fromkeys(as_text, object),
                    na_values=[""],
                    keep_default_na=False,
                    skip_blank_lines=False,
                    **({"float_precision": "round_trip"} if old else {}),
                ).set_axis(list(self.widths)[lines[0] :])
        except ValueError as error:
            raise ValueError(f"{self.path} is not a table: {error}") from error
        words = [k for k, dtype in frame.dtypes.items() if dtype.kind not in "iuf"]
        if not {*words} <= {*as_text}:  # pandas may have read the top of such a column as numbers.
            return self.cells(words)
        frame[words] = frame[words].fillna("").astype(object)
        return frame if len(frame) == len(lines) - 1 else frame.loc[lines[1:]]

    def text(self) -> "DataFrame":
        """All cells as text."""
        return self.cells(range(len(self.header)))

    def position(self, name: str) -> int:
        """Where the one column of that name is."""
        return column_named(name, self.columns, self.path)

    def require_whole_rows(self, lines: Collection[int]) -> None:
        for line in (line for line in lines if self.widths[line] != len(self.header)):
            raise ValueError(
                f"{self.path}: line {line} has {self.widths[line]} cells, but the header has "
                f"{len(self.header)}. {LAYOUT}, and no title or closing text"
            )

    def place(self, line: int, column: int) -> str:
        """Where a cell is, for a message."""
        return f"{self.path}: line {line}, column {self.header[column]!r}"

    def fault(self, line: int, column: int, text: str, rule: str) -> ValueError:
        return ValueError(f"{self.place(line, column)} must {rule}, not {text[:80]!r}")


def is_numeral(cell: str) -> bool:
    """Whether the cell is a number, with either mark for decimals."""
    return bool(_GROUPED.fullmatch(cell)) or not math.isnan(as_number(cell.replace(",", ".")))


def numbers(
    table: Table, cells: "DataFrame", decimal: str | None = None, advice: str = _SAY_WHICH
) -> "DataFrame":
    """Columns of text as floats, with NaN where a value is missing.

    Without `decimal`, the numbers must leave no doubt about their mark for decimals. If they do
    leave some, the error ends in `advice`.
    """
    require(decimal in (None, *_MARKS), "decimal", "be 'point' or 'comma'", decimal)
    cells = cells.map(str.strip)
    mark = _MARKS[decimal] if decimal else _decimal_mark(table, cells, advice)
    values = cells.map(lambda cell: _value(cell, mark)).astype(float)
    for row, k in np.argwhere((values.isna() & ~cells.isin(MISSING)).to_numpy())[:1]:
        rule = f"hold a plain number such as 1234{mark}5"
        raise table.fault(cells.index[row], cells.columns[k], cells.iat[row, k], rule)
    return values


def _value(cell: str, mark: str) -> float:
    """pandas' own option `thousands` would not do here, as it reads 4,5 as 45."""
    if (grouped := _GROUPED.fullmatch(cell)) and grouped[1] != mark:
        cell = cell.replace(grouped[1], "")
    other = "," if mark == "." else "."
    return math.nan if other in cell else as_number(cell.replace(mark, "."))


def _decimal_mark(table: Table, cells: "DataFrame", advice: str) -> str:
    """The only mark that the numbers have, if some number shows that it is not for thousands."""
    flat = cells.to_numpy().ravel()
    text = "".join(flat)
    marks = [mark for mark in ".," if mark in text]
    # Spreadsheets write semicolons where a comma marks decimals, and a point thousands.
    if not marks or (marks == ["."] and table.separator != ";"):
        return "."
    if len(marks) == 1 and any(marks[0] in one and not _GROUPED.fullmatch(one) for one in flat):
        return marks[0]
    marked = [place for place, cell in enumerate(flat) if "." in cell or "," in cell]
    doubtful = next((place for place in marked if _GROUPED.fullmatch(flat[place])), marked[0])
    row, k = divmod(doubtful, cells.shape[1])
    raise ValueError(
        f"{table.place(cells.index[row], cells.columns[k])} has {cells.iat[row, k]!r}, where a "
        f"mark may stand for thousands. {advice}"
    )
