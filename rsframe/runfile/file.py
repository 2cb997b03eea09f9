"""The run file: JSON Lines that are only ever appended to."""

import codecs
import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice, tee
from pathlib import Path
from typing import Any

from rsframe.data.choice import Choice
from rsframe.data.class_maps import names_by_number
from rsframe.files import PathLike
from rsframe.models.task import DEFAULT_TASK, as_task
from rsframe.numerics.validation import norm_or_zero, require, whole
from rsframe.runfile.certificates import figures_of, kind_of
from rsframe.runfile.layout import DAMAGE, FORMAT, Record, cause_of, check_header, check_row
from rsframe.runfile.results import Row, Run, leading_class, vote_share
from rsframe.runfile.units import stored_per_unit
from rsframe.runfile.upgrade import upgraded_header, upgraded_row
from rsframe.specs.description import PastLimit, decoded

_HEADER_OPENING, _ROW_OPENING = '{"format": ', '{"index": '
_LISTS = {"values": "value", "targets": "target", "changed_at": "changed_at"}  # Fields, and keys.
_LONGEST_LINE = 2**29
_SYNC_SECONDS = 1  # A quick row takes less time than the disk takes to confirm it.
# What is left where JSON's reader stops, if a line was cut between tokens or within one.
_CUT_TOKEN = re.compile(r"|t|tru?|f|fa|fals?|n|nul?|-|\.|[eE][-+]?|\\?u[0-9a-f]{0,4}")


class Tally:
    """A run that grows line by line, and keeps of each only what a report needs.

    Attributes:
        last: the latest row, which says what inputs the file is to hold.
    """

    def __init__(self, header: Record) -> None:
        self.header, self._task = header, as_task(header.get("task", DEFAULT_TASK))
        self.rows: dict[int, Row] = {}
        self.failures: dict[int, str] = {}
        self.invalid: str | None = None
        self.last: Record = {"planned": 1}
        # For each field of `Run` that maps indices to values: the values so far.
        self._by_index = defaultdict[str, dict[int, Any]](dict)
        self._sizes_judged: set[int] = set()
        self._training_data = False
        self._certificate = header.get("certificate") or ""
        self._assumptions = dict.fromkeys(header["assumptions"])

    def add(self, record: Record) -> None:
        """Take in one line. An index may come again only if its earlier line is a failure."""
        if "invalid" in record:
            self.invalid = str(record["invalid"])
            return
        prediction = record["prediction"]
        row = Row(
            whole("index", record["index"], 0),
            None if record["label"] is None else int(record["label"]),
            None if prediction is None else int(prediction),
            float(record["radius"]),
            int(record["samples"]),
            float(record["seconds"]),
            record["digest"],
            record.get("refuted", False),
        )
        if self._task.has_target(record):
            self._by_index["stable_radii"][row.index] = None if prediction is None else row.radius
            row = _against_its_truth(row, record)
        new = self.failures.pop(row.index, None) is not None or row.index not in self.rows
        require(new, "each index", "appear only once", row.index)
        if "failure" in record:
            require(row.prediction is None, "a failure's prediction", "be null", row.prediction)
            self.failures[row.index] = str(record["failure"])
        found = {
            "kept": self._task.kept(record),
            "vote_shares": vote_share(record),
            "leading": leading_class(record) if prediction is None else None,
            "figures": None if prediction is None else figures_of(record.get("evidence")),
            "clean": None if record.get("clean") is None else int(record["clean"]),
            **{field: tuple(record[key]) for field, key in _LISTS.items() if key in record},
        }
        for field, value in found.items():
            if value is not None:
                self._by_index[field][row.index] = value
        self._certificate = self._certificate or kind_of(record.get("evidence")) or ""
        self._assumptions.update(dict.fromkeys(record["assumptions"]))
        self.rows[row.index], self.last = row, record
        self._training_data |= record.get("training_data", False)
        if len(self.rows) in (record.get("data_size"), _sample_of_all(record)):
            self._sizes_judged.add(len(self.rows))  # A requirement could have passed at this size.

    def complete(self) -> bool:
        """Whether the file holds all that its last writer set out to certify."""
        enough = len(self.rows) >= self.last["planned"]
        return enough and all(index in self.rows for index in Choice.of(self.last))

    def run(self, path: Path | None, *, torn: bool = False) -> Run:
        header, data = self.header, self.header.get("data", {})
        units = header["units"] if header.get("threat") else {}
        names = names_by_number(data.get("classes", {}))
        by_index: Record = {field: dict(values) for field, values in self._by_index.items()}
        return Run(
            name=path.name if path else "run",
            rows=self.rows.values(),
            path=path,
            header=header,
            norm=norm_or_zero(header["norm"]),
            assumptions=tuple(self._assumptions),
            stop_at=None if header["stop_at"] is None else tuple(header["stop_at"]),
            complete=self.complete() and not torn,
            failures=dict(sorted(self.failures.items())),
            invalid=self.invalid,
            certificate=self._certificate,
            threat=units.get("threat", ""),
            units=units.get("radius", ""),
            per_unit=stored_per_unit(header),
            task=self._task,
            extra=float(header.get("extra", 0)),
            data_size=self.last.get("data_size"),
            data_range=tuple(data["range"]) if data.get("range") else None,
            data_units=data.get("units") or "",
            columns=tuple(data["columns"]) if data.get("columns") else None,
            class_names=names | dict(enumerate(header.get("labels", ()))),
            representative=self.last.get("representative"),
            unfinished_training=header.get("unfinished_training", ""),
            sample=_sample_of_all(self.last),
            extensions=len(self._sizes_judged - {len(self.rows)}),
            training_data=self._training_data,
            **by_index,
        )


def _sample_of_all(record: Record) -> int | None:
    """The size of the sample that the row was written for, if that is one of the whole data."""
    choice = Choice.of(record)
    return choice.sample if choice.pool == range(int(record.get("data_size", 0))) else None


def _against_its_truth(row: Row, record: Record) -> Row:
    """The prediction 0 stands for an answer that is certified to match, and 1 for any other."""
    if (radius := record.get("correct_radius")) is None:
        return row._replace(label=0, prediction=None if row.prediction is None else 1)
    return row._replace(label=0, prediction=0, radius=float(radius))


class RunFile:
    """One run file. `classes` are the Python classes that it names and no plugin registers.

    Attributes:
        torn_at: after a reading, where a last line that was cut off begins.
    """

    def __init__(self, path: PathLike, classes: Iterable[type] = ()) -> None:
        self.path, self._classes = Path(path).expanduser(), tuple(classes)
        self.torn_at: int | None = None
        self._has_header, self._next_sync = False, 0.0

    def read(self) -> Tally | None:
        """All that the file holds; `None` if that is not even a header."""
        lines = self._lines()
        number, header = next(lines, (0, None))
        if not number:
            return None
        if not isinstance(header, dict) or "format" not in header:
            raise self._foreign()
        if header["format"] not in range(1, FORMAT + 1):
            raise ValueError(
                f"{self.path} has format {header['format']!r}, and this rsframe reads formats up "
                f"to {FORMAT}: upgrade it"
            )
        lines, ahead = tee(lines)
        rows = (row for _, row in ahead if isinstance(row, dict) and "failure" not in row)
        first, self._has_header = next(rows, {}), True
        del ahead, rows  # Otherwise `tee` would keep every later line in memory.
        with self._blaming(number):
            check_header(header)
        as_task(header.get("task", DEFAULT_TASK))  # A task that is not installed is no damage.
        with self._blaming(number):
            tally = Tally(upgraded_header(header, first, self._classes))
            tally.run(None)  # It fails if the header lacks anything else that a report needs.
        for number, row in lines:
            with self._blaming(number):
                check_row(row)
                require("invalid" in row or "planned" in row, "a row", "say what was planned", row)
                tally.add(upgraded_row(row, tally.header))
        return tally

    def rows(self, run: Run) -> Iterator[Record]:
        """The whole line of each of the run's rows. A file that is being written may have more."""
        indices = {row.index for row in run.rows}
        for _, row in islice(self._lines(), 1, None):
            if row.get("index") in indices and ("failure" in row) == (row["index"] in run.failures):
                yield upgraded_row(row, run.header) | {"index": int(row["index"])}

    def _lines(self) -> Iterator[tuple[int, Any]]:
        """The number and the content of each whole line, the header first."""
        self.torn_at, offset, torn, first = None, 0, 0, True
        # Latin-1 has one character per byte, so that lengths are offsets, and `newline` ends a line
        # at LF, CR or both without translating them.
        with self.path.open(encoding="latin-1", newline="") as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE + 1), ""), 1):
                if len(line) > _LONGEST_LINE:
                    raise self._damaged(number, f"it is longer than {_LONGEST_LINE >> 20} MiB")
                if line.strip():
                    if torn:
                        raise self._damaged(torn, "it is not JSON")
                    try:
                        content = decoded(line.encode("latin-1"))
                    except PastLimit as error:
                        raise self._damaged(number, error) from None
                    except ValueError as error:
                        if not _is_torn(line, _HEADER_OPENING if first else _ROW_OPENING):
                            damaged = self._damaged(number, f"it is not JSON{_where(error)}")
                            raise self._foreign() if first else damaged from None
                        self.torn_at, torn = offset, number
                    else:
                        yield number, content
                    first = False
                offset += len(line)

    @contextmanager
    def _blaming(self, number: int) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            raise self._damaged(number, cause_of(error)) from error

    def _damaged(self, number: int, cause: object) -> ValueError:
        return ValueError(f"{self.path}: line {number} is damaged: {cause}")

    def _foreign(self) -> ValueError:
        return ValueError(f"{self.path} is not a run file: its first line is no rsframe header")

    def mend(self) -> None:
        """Make the file, just read, end with a whole line."""
        if self.torn_at is not None:
            os.truncate(self.path, self.torn_at)
        if self.path.exists() and self.path.stat().st_size:
            with self.path.open("rb") as file:
                file.seek(-1, os.SEEK_END)
                last = file.read()
            if last != b"\n":
                self._write(b"\n")

    def append(self, header: Record, row: Record) -> None:
        """Add a line, which a kill can then not lose. The caller holds the file's lock.

        The header waits for the first row, so that a refused run leaves no file.
        """
        self._write(encoded(row) if self._has_header else encoded(header, row))
        self._has_header = True

    def sync(self) -> None:
        """Flush all lines to the disk, so that they survive a loss of power too."""
        self._next_sync = 0.0
        self._write(b"")

    def _write(self, data: bytes) -> None:
        try:
            with self.path.open("ab") as file:
                file.write(data)
                file.flush()
                if (now := time.monotonic()) >= self._next_sync:
                    os.fsync(file.fileno())
                    self._next_sync = now + _SYNC_SECONDS
        except OSError as error:
            raise OSError(
                error.errno,
                f"cannot write {self.path} ({error.strerror}). The finished inputs are safe, and "
                "the same command carries on",
            ) from error


def encoded(*records: Record) -> bytes:
    return "".join(json.dumps(one, allow_nan=False) + "\n" for one in records).encode()


def _where(error: ValueError) -> str:
    return f" at column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""


def _is_torn(line: str, opening: str) -> bool:
    """Whether the line is the start of one record, cut off by a kill or a full disk.

    Resuming erases such a line and no other: any other damage may hide results. After a loss of
    power, some file systems leave zeros in place of the last bytes.
    """
    text = line.rstrip("\0\r\n")
    closed = text.rstrip(", ").endswith("}") and line[-1] in "\r\n"
    if closed or not opening.startswith(text[: len(opening)]) or _ROW_OPENING in text[1:]:
        return False
    try:
        json.JSONDecoder().raw_decode(text)  # It accepts a whole record, whatever follows.
    except json.JSONDecodeError as error:
        read, rest = text[: error.pos].rstrip(), text[error.pos :]
        # Where a string may begin, the reader stops at its quote only if the string never ends.
        open_string = rest.startswith('"') and read.endswith(tuple("{[,:"))
        return open_string or bool(_CUT_TOKEN.fullmatch(rest))
    except (ValueError, RecursionError):  # A number of thousands of digits, or a deep nest.
        pass
    return False


def read_run(path: PathLike, classes: Iterable[type] = ()) -> Run | None:
    """The run in a run file; `None` if the file does not begin like one."""
    file = RunFile(path, classes)
    with file.path.open("rb") as stream:
        start = stream.read(64).removeprefix(codecs.BOM_UTF8).lstrip()
    if start and not start.startswith(b"{"):
        return None
    tally = file.read()
    if tally is None:
        raise ValueError(f"{path} is empty: it holds no results")
    return tally.run(file.path, torn=file.torn_at is not None)
