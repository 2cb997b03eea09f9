"""Tables of text, as scripts and spreadsheets save them: their header, cells and numbers."""

import csv
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rsframe.data.frames import as_number, compact
from rsframe.data.limits import LONGEST_LINE
from rsframe.models.spelling import folded
from rsframe.numerics.validation import require

if TYPE_CHECKING:
    from pandas import DataFrame

_SEPARATORS = "\t,;| "
_HEADER_WITHIN = 30
_CELLS_AT_ONCE = 2**18
_MOST_SPARE_CELLS = 256

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>")
_MARKS = {"point": ".", "comma": ","}
_SAY_WHICH = "Say which mark the table has for decimals: --decimal comma or --decimal point"
# Whole numbers in groups of three, such as 1.400, with any decimals after the other mark.
_GROUPED = {
    mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{other}]\d*)?")
    for mark, other in (".,", ",.")
}
_SPACED = re.compile(r"[-+−]?[1-9]\d{0,2}([\xa0\u202f '’]\d{3})+([.,]\d*)?")


class Table:
    """The rows below the first line with a name, in lower case, that `is_key` accepts.

    If there is none and the key is `optional`, the header is the first line that holds names alone.
    Frames have the columns 0, 1, …, and the numbers of the lines as their index.

    Attributes:
        header: its cells as written, up to the last that has a name.
        columns: the same in lower case.
        ended: whether the last line has a line end.
    """

    def __init__(
        self, path: Path, is_key: Callable[[str], object], lacking: str, *, optional: bool = False
    ) -> None:
        self.path = path
        lines = list(islice(self._lines(), _HEADER_WITHIN + 1)) or [""]
        try:
            found = _keyed_header(lines, is_key) or (_plain_header(lines) if optional else None)
            if not found:
                raise ValueError(f"{path} {lacking}. It begins {lines[0].rstrip()[:120]!r}")
            start, self.separator = found
            cells, length = _first_row(lines[start:], self.separator)
        except csv.Error as error:
            raise ValueError(f"{path} is not a table: {error}") from error
        self.header = cells[: max(k for k, name in enumerate(cells) if name) + 1]
        self.columns = [folded(name) for name in self.header]
        self._above, most, self.ended = start + length, 0, True
        for line in islice(self._lines(), start, None):
            most, self.ended = max(most, line.count(self.separator)), line.endswith("\n")
        # pandas can drop the cells beyond its columns in silence, so it gets columns for them all.
        self._width = min(max(most + 1, len(self.header)), len(self.header) + _MOST_SPARE_CELLS)

    def position(self, name: str) -> int:
        """Where the one column of that name is."""
        count = self.columns.count(folded(name))
        if count != 1:
            raise ValueError(f"{self.path} must have one column {name!r}, but has {count}")
        return self.columns.index(folded(name))

    def text(self) -> "DataFrame":
        """All cells as text, less blank lines and repeats of the header. Short rows are filled."""
        return self.cells(range(len(self.header)))

    def cells(self, as_text: Collection[int]) -> "DataFrame":
        """As `text`, but any other column that holds plain numbers alone has those, or NaN."""
        import pandas

        named, parts = len(self.header), []
        kinds = dict.fromkeys([*as_text, *range(named, self._width)], object)
        # Before version 3.1, pandas by default misses the last bit of some numbers.
        exact = {"float_precision": "round_trip"} if _version(pandas) < (3, 1) else {}
        for chunk in self._chunks(dtype=kinds, na_values=[""], **exact):
            values = chunk.select_dtypes("number")
            words = chunk.drop(columns=values.columns)
            if unexpected := {*words.columns} - {*kinds}:
                return self.cells({*as_text, *unexpected})
            words = words.fillna("").map(str.strip).astype(object)
            values = pandas.DataFrame(compact(values.to_numpy(float)), chunk.index, values.columns)
            filled, spare = words != "", words.columns >= named
            for line in chunk.index[filled.loc[:, spare].any(axis=1)][:1]:
                raise self._other_length(line, 1 + filled.columns[filled.loc[line]].max())
            words, wanted = words.loc[:, ~spare], filled.any(axis=1) | values.notna().any(axis=1)
            if words.shape[1] == named:
                wanted &= (words != self.header).any(axis=1)
            parts.append(pandas.concat([values, words], axis=1)[wanted])
        return pandas.concat(parts).sort_index(axis=1)

    def short_lines(self) -> dict[int, int]:
        """The lines with fewer cells than the header, and how many each has."""
        # Only this slower engine tells an empty cell from one that is not there.
        chunks = self._chunks(dtype=object, engine="python")
        counts = (one for chunk in chunks for one in chunk.notna().sum(axis=1).items())
        return {line: count for line, count in counts if 0 < count < len(self.header)}

    def require_whole_rows(self, cells: "DataFrame") -> None:
        last = cells.iloc[:, -1]
        short = self.short_lines() if (last.isna() | (last == "")).any() else {}
        for line in filter(cells.index.__contains__, short):
            if line == cells.index[-1] and not self.ended:
                raise ValueError(f"{self.path} is cut off: its last line has too few cells")
            raise self._other_length(line, short[line])

    def place(self, line: int, column: int) -> str:
        """A cell, for a message."""
        return f"{self._line(line)}, column {self.header[column]!r}"

    def fault(self, line: int, column: int, text: str, rule: str) -> ValueError:
        return ValueError(f"{self.place(line, column)} must {rule}, not {text[:80]!r}")

    def _other_length(self, line: int, cells: int) -> ValueError:
        return ValueError(
            f"{self._line(line)} has {cells} cells, but the header has {len(self.header)}"
        )

    def _line(self, line: int) -> str:
        """A frame's index counts a row as one line, even if a quoted cell spans several."""
        chunks = self._chunks(dtype=object, nrows=line - self._above)
        above = (chunk.loc[: line - 1].fillna("").to_numpy().flat for chunk in chunks)
        more = sum("".join(cells).count("\n") for cells in above)
        return f"{self.path}: line {line + more}"

    def _chunks(self, **options: Any) -> Iterator["DataFrame"]:
        import pandas

        options |= {"sep": self.separator, "skipinitialspace": True, "skip_blank_lines": False}
        options |= {"header": None, "names": range(self._width), "index_col": False}
        options |= {"keep_default_na": False, "chunksize": max(256, _CELLS_AT_ONCE // self._width)}
        options |= {} if "engine" in options else {"low_memory": False}
        with self.path.open(encoding="utf-8-sig") as file:
            for _ in range(self._above):
                file.readline()
            try:
                for chunk in pandas.read_csv(file, **options):
                    yield chunk.set_axis(chunk.index + self._above + 1)
            except (pandas.errors.ParserError, csv.Error) as error:
                raise ValueError(f"{self.path} is not a table: {error}") from error

    def _lines(self) -> Iterator[str]:
        with self.path.open(encoding="utf-8-sig") as file:
            try:
                while line := file.readline(LONGEST_LINE + 1):
                    if len(line) > LONGEST_LINE:
                        raise ValueError(
                            f"{self.path} has a line past the limit of {LONGEST_LINE:,} characters"
                        )
                    if "\0" in line.rstrip("\0"):  # A loss of power can leave zeros at the end.
                        raise UnicodeError
                    yield line
            except UnicodeError:
                raise ValueError(
                    f"{self.path} is not UTF-8 text; if it is a table, save it so"
                ) from None


def _version(module: Any) -> tuple[int, ...]:
    return tuple(map(int, module.__version__.split(".")[:2]))


def _first_row(lines: Sequence[str], separator: str) -> tuple[list[str], int]:
    """Its cells, and how many lines it spans."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])], reader.line_num


def _keyed_header(lines: list[str], is_key: Callable[[str], object]) -> tuple[int, str] | None:
    for start, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in (one for one in _SEPARATORS if one in line):
            names = [folded(cell) for cell in _first_row([line], separator)[0] if cell]
            # Words divide at spaces too, so there a header must match the line below it.
            below = len("".join(lines[start + 1 : start + 2]).split())
            aligned = separator != " " or below == len(names)
            if len(names) > 1 and aligned and any(map(is_key, names)):
                return start, separator
    return None


def _plain_header(lines: list[str]) -> tuple[int, str] | None:
    """The first line with several cells, since a title has one; or else the first line."""
    separator = max("\t;|,", key=lambda one: sum(one in line for line in lines))
    separator = separator if separator in "".join(lines) else ","
    rows = [[cell for cell in _first_row([line], separator)[0] if cell] for line in lines]
    start = next((k for k, row in enumerate(rows) if len(row) > 1), 0)
    above = [cell for row in rows[: start + 1] for cell in row]
    return (start, separator) if above and not any(map(is_numeral, above)) else None


def is_numeral(cell: str) -> bool:
    """Whether the cell is a number, whichever mark it has for decimals."""
    grouped = any(pattern.fullmatch(cell) for pattern in (*_GROUPED.values(), _SPACED))
    return grouped or not math.isnan(as_number(cell.replace(",", ".")))


def numbers(
    table: Table, cells: "DataFrame", decimal: str | None = None, advice: str = _SAY_WHICH
) -> "DataFrame":
    """Columns of text as floats, with NaN where a value is missing.

    Without `decimal`, every point and comma is taken for a decimal mark, and the table is refused
    with the `advice` if one of them may as well mark thousands.
    """
    require(decimal in (None, *_MARKS), "decimal", "be 'point' or 'comma'", decimal)
    mark = _MARKS.get(decimal or "") or _evident_mark(cells)
    if not mark:
        _require_clear_marks(table, cells, advice)
    values = cells.map(lambda cell: _value(cell, mark)).astype(float)
    for row, k in np.argwhere((values.isna() & ~cells.isin(MISSING)).to_numpy())[:1]:
        line, column, text = cells.index[row], cells.columns[k], cells.iat[row, k]
        if is_numeral(text) and not mark:
            raise _ambiguous(table, line, column, text, advice)
        raise table.fault(line, column, text, f"hold a plain number such as 1234{mark or '.'}5")
    return values


def _evident_mark(cells: "DataFrame") -> str | None:
    """A number with both marks, such as 1,250.5, shows which is that for decimals."""
    both = (cell for cell in cells.to_numpy().flat if "." in cell and "," in cell)
    return next((max(".,", key=cell.rfind) for cell in both if is_numeral(cell)), None)


def _value(cell: str, decimal: str | None) -> float:
    if not cell.replace(".", "").isdigit() and _SPACED.fullmatch(cell):
        cell = re.sub(r"[\s'’]", "", cell)
    other = {".": ",", ",": "."}.get(decimal or "")
    if other and other in cell:
        cell = cell.replace(other, "") if _GROUPED[other].fullmatch(cell) else ""
    return as_number(cell.replace(",", "."))


def _require_clear_marks(table: Table, cells: "DataFrame", advice: str) -> None:
    # By mark: each column's first cell with it, and the columns where it surely marks decimals.
    first: dict[str, dict[int, tuple[int, int, str]]] = {".": {}, ",": {}}
    sure: dict[str, set[int]] = {".": set(), ",": set()}
    for column, values in cells.items():
        for mark in filter("".join(values.tolist()).__contains__, ".,"):
            for line, text in ((line, text) for line, text in values.items() if mark in text):
                first[mark].setdefault(column, (line, column, text))
                if not _GROUPED[mark].fullmatch(text):
                    sure[mark].add(column)
                    break
    points, commas = first["."], first[","]
    # Spreadsheets write semicolons where the comma is taken for decimals.
    comma_likely = commas or (table.separator == ";" and not sure["."])
    for cell in (
        *(points[k] for k in points if k not in sure["."] and comma_likely),
        *(commas[k] for k in commas if k not in sure[","] and (sure["."] or not sure[","])),
        *(commas[k] for k in commas if k in points),
    ):
        raise _ambiguous(table, *cell, advice)


def _ambiguous(table: Table, line: int, column: int, text: str, advice: str) -> ValueError:
    return ValueError(
        f"{table.place(line, column)} has {text!r}, where a mark may stand for thousands. {advice}"
    )
