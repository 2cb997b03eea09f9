"""Tables in text files, as scripts and spreadsheets save them. pandas reads their cells."""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rsframe.data.frames import as_number, compact
from rsframe.data.limits import LONGEST_LINE
from rsframe.models.spelling import folded
from rsframe.numerics.validation import require

if TYPE_CHECKING:
    from pandas import DataFrame

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>")
_HEADER_WITHIN = 30  # Lines.
_CELLS_AT_ONCE = 2**20
_MARKS = {"point": ".", "comma": ","}
_SAY_WHICH = "Say which mark the table has for decimals: --decimal comma or --decimal point"
# Digits in groups of three, such as 1.400 or 1 400,5: the mark for thousands, and any for decimals.
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([.,\xa0\u202f '’])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d*)?")


class Table:
    """The rows below the header: the first line with a name, in lower case, that `is_key` accepts.

    If there is no such line and the key is `optional`, the header is the first line that has
    several cells. Blank lines and repeats of the header are left out. Frames have the columns
    0, 1, …, and the numbers of the file's lines as their index.

    Attributes:
        header: the names of the columns as they are written.
        columns: the same names in lower case.
        short: how many cells each line has that has too few. Frames show the rest as empty.
        ended: whether the last line has a line end.
    """

    def __init__(
        self, path: Path, is_key: Callable[[str], object], lacking: str, *, optional: bool = False
    ) -> None:
        self.path, self.ended, self.short = path, True, dict[int, int]()
        lines = self._lines()
        first = list(islice(lines, _HEADER_WITHIN + 1)) or [""]
        try:
            if not (found := _header(first, is_key, optional)):
                raise ValueError(f"{path} {lacking}. It begins {first[0].rstrip()[:120]!r}")
            start, self.separator = found
            self._read(chain(first[start:], lines), start)
        except csv.Error as error:
            raise ValueError(f"{path} is not a table: {error}") from error

    def _read(self, lines: Iterator[str], number: int) -> None:
        """Keep the rows for pandas, which would silently fill a short row or cut a long one."""
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        names = [cell.strip() for cell in next(reader)]
        self.header = names[: max(k for k, name in enumerate(names) if name) + 1]
        self.columns, width = [folded(name) for name in self.header], len(self.header)
        self._rows, self._numbers, number = io.BytesIO(), [], number + reader.line_num
        for line in lines:
            start = number = number + 1
            plain = '"' not in line and line.count(self.separator) + 1 == width
            blank, maybe_header = not line.strip(self.separator + " \t\n"), self.header[-1] in line
            if not plain or blank or maybe_header or self.separator == " ":
                rest = chain([line], lines, _unclosed(start))  # A quoted cell may span lines.
                reader = csv.reader(rest, delimiter=self.separator, skipinitialspace=True)
                cells = [cell.strip() for cell in next(reader)]
                number += reader.line_num - 1
                if not any(cells) or cells[:width] == self.header:
                    continue
                if any(cells[width:]):
                    raise self._other_length(start, len(cells))
                if len(cells) < width:
                    self.short[start] = len(cells)
                quoted = ('"' + cell.replace('"', '""') + '"' for cell in cells[:width])
                line = self.separator.join(quoted) + self.separator * (width - len(cells)) + "\n"
            self._rows.write(line.encode())
            self._numbers.append(start)

    def _lines(self) -> Iterator[str]:
        with self.path.open(encoding="utf-8-sig") as file:
            try:
                while line := file.readline(LONGEST_LINE + 1):
                    if len(line) > LONGEST_LINE:
                        raise ValueError(
                            f"{self.path} has a line past the limit of {LONGEST_LINE:,} characters"
                        )
                    self.ended = line.endswith("\n")
                    line = line.rstrip("\0")  # A loss of power can leave zeros at the end.
                    if "\0" in line:
                        raise UnicodeError
                    yield line or "\n"
            except UnicodeError:
                raise ValueError(
                    f"{self.path} is not UTF-8 text; if it is a table, save it so"
                ) from None

    def cells(self, as_text: Collection[int]) -> "DataFrame":
        """Columns of plain numbers as numbers or NaN. The others, and those `as_text`, as text."""
        import pandas

        self._rows.seek(0)
        # Before version 3.1, pandas by default misses the last bit of some numbers.
        old = tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1)
        chunks = pandas.read_csv(
            self._rows,
            sep=self.separator,
            names=range(len(self.header)),
            dtype=dict.fromkeys(as_text, object),
            na_values=[""],
            keep_default_na=False,
            skip_blank_lines=False,
            low_memory=False,
            chunksize=max(256, _CELLS_AT_ONCE // len(self.header)),
            **({"float_precision": "round_trip"} if old else {}),
        )
        frame = pandas.concat(map(_compacted, chunks)).sort_index(axis=1).set_axis(self._numbers)
        words = [k for k, dtype in frame.dtypes.items() if dtype.kind not in "iuf"]
        if not {*words} <= {*as_text}:
            return self.cells(words)
        frame[words] = frame[words].fillna("").map(str.strip).astype(object)
        return frame

    def text(self) -> "DataFrame":
        """All cells as text."""
        return self.cells(range(len(self.header)))

    def position(self, name: str) -> int:
        """Where the one column of that name is."""
        count = self.columns.count(folded(name))
        if count != 1:
            raise ValueError(f"{self.path} must have one column {name!r}, but has {count}")
        return self.columns.index(folded(name))

    def require_whole_rows(self, cells: "DataFrame") -> None:
        for line in filter(cells.index.__contains__, self.short):
            if line == cells.index[-1] and not self.ended:
                raise ValueError(f"{self.path} is cut off: its last line has too few cells")
            raise self._other_length(line, self.short[line])

    def place(self, line: int, column: int) -> str:
        """Where a cell is, for a message."""
        return f"{self.path}: line {line}, column {self.header[column]!r}"

    def fault(self, line: int, column: int, text: str, rule: str) -> ValueError:
        return ValueError(f"{self.place(line, column)} must {rule}, not {text[:80]!r}")

    def _other_length(self, line: int, cells: int) -> ValueError:
        return ValueError(
            f"{self.path}: line {line} has {cells} cells, but the header has {len(self.header)}"
        )


def _compacted(chunk: "DataFrame") -> "DataFrame":
    """With its numbers in the shortest type, since a table of pixels has millions of cells."""
    import pandas

    values = chunk.select_dtypes("number")
    short = pandas.DataFrame(compact(values.to_numpy(float)), chunk.index, values.columns)
    return pandas.concat([short, chunk.drop(columns=values.columns)], axis=1)


def _unclosed(line: int) -> Iterator[str]:
    """What follows a file's last line. Only a reader inside a quoted cell gets this far."""
    yield from ()
    raise csv.Error(f"the quotation mark in line {line} is never closed")


def _header(
    lines: list[str], is_key: Callable[[str], object], optional: bool
) -> tuple[int, str] | None:
    """The place of the header among the first lines of a file, and its separator."""

    def names(line: str, separator: str) -> list[str]:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        return [folded(cell) for cell in cells if cell.strip()]

    for start, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        for separator in "\t,;| ":
            found = names(line, separator) if separator in line else []
            # A title has spaces too, so a header with spaces must match the line below it.
            aligned = separator != " " or len(found) == len(below.split())
            if len(found) > 1 and aligned and any(map(is_key, found)):
                return start, separator
    separator = max("\t;|,", key=lambda one: sum(one in line for line in lines))
    separator = separator if separator in "".join(lines) else ","
    rows = [names(line, separator) for line in lines]
    start = next((k for k, row in enumerate(rows) if len(row) > 1), 0)
    numeric = any(is_numeral(cell) for row in rows[: start + 1] for cell in row)
    return (start, separator) if optional and rows[start] and not numeric else None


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
    mark = _MARKS[decimal] if decimal else _decimal_mark(table, cells, advice)
    values = cells.map(lambda cell: _value(cell, mark)).astype(float)
    for row, k in np.argwhere((values.isna() & ~cells.isin(MISSING)).to_numpy())[:1]:
        rule = f"hold a plain number such as 1234{mark}5"
        raise table.fault(cells.index[row], cells.columns[k], cells.iat[row, k], rule)
    return values


def _value(cell: str, mark: str) -> float:
    if (grouped := _GROUPED.fullmatch(cell)) and grouped[1] != mark:
        cell = cell.replace(grouped[1], "")
    other = "," if mark == "." else "."
    return math.nan if other in cell else as_number(cell.replace(mark, "."))


def _decimal_mark(table: Table, cells: "DataFrame", advice: str) -> str:
    """The one mark that the numbers use. 1,250.5 settles it, and 1,250 alone does not."""
    first, sure = dict[str, int](), set[str]()
    for place, cell in enumerate(cells.to_numpy().flat):
        for mark in ".,":
            if mark not in sure and mark in cell and is_numeral(cell):
                if "." in cell and "," in cell:
                    return max(".,", key=cell.rfind)
                first.setdefault(mark, place)
                if not (grouped := _GROUPED.fullmatch(cell)) or grouped[1] != mark:
                    sure.add(mark)
    # Spreadsheets write semicolons where a comma marks decimals, and a point thousands.
    if not first or ({*first} == {"."} and table.separator != ";"):
        return "."
    if len(first) == len(sure) == 1:
        return sure.pop()
    row, k = divmod(first[min(first, key=sure.__contains__)], cells.shape[1])
    raise ValueError(
        f"{table.place(cells.index[row], cells.columns[k])} has {cells.iat[row, k]!r}, where a "
        f"mark may stand for thousands. {advice}"
    )
