"""The results of a run as they come in: into the file, the tally and the progress bar."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rsframe.data.checks import representative
from rsframe.data.choice import Choice
from rsframe.data.dataset import Data
from rsframe.progress import progress_bar
from rsframe.runfile.file import RunFile, Tally
from rsframe.runfile.layout import Record

_DEPENDENT = "the model's answer for an input changes with the rest of its batch, or at random"


class Writer:
    """Adds rows to the `tally`, and to the file if there is one. All its rows are `wanted`.

    `training_data` says that the model was trained on this very data.
    """

    def __init__(
        self, file: RunFile | None, tally: Tally, data: Data, wanted: Choice, training_data: bool
    ) -> None:
        self._file, self.tally, self._wanted = file, tally, wanted
        self._plan = wanted.record() | {
            "representative": representative(data, wanted),
            "data_size": len(data),
            "planned": len(wanted),
            **({"training_data": True} if training_data else {}),
        }
        self._right = sum(row.correct for row in tally.rows.values())
        self._bar: Any = None
        self.left = len(wanted) - len(tally.rows) + len(tally.failures)
        if file:
            file.mend()

    def todo(self) -> Iterator[int]:
        """The indices of the inputs that have no row yet, or that failed."""
        rows, failures = self.tally.rows, self.tally.failures
        return (index for index in self._wanted if index not in rows or index in failures)

    @contextmanager
    def showing(self, shown: bool) -> Iterator[None]:
        done = len(self._wanted) - self.left
        with progress_bar(shown, len(self._wanted), "input", done) as self._bar:
            yield

    def add(self, record: Record) -> None:
        index, rows = record["index"], self.tally.rows
        if not ("failure" in record and index in self.tally.failures):
            self._append(record | self._plan)
            self._right += rows[index].correct
        if record["label"] is not None:
            self._bar.set_postfix_str(f"accuracy {self._right / len(rows):.1%}", refresh=False)
        self._bar.update()

    def invalidate(self, error: Exception) -> None:
        """Note in the file that the rows before this error cannot be relied on either."""
        if self._file and self.tally.rows:
            self._append({"invalid": _DEPENDENT})
            error.add_note(f"That holds for all rows of {self._file.path}, now marked as invalid.")

    def _append(self, record: Record) -> None:
        if self._file:
            self._file.append(self.tally.header, record)
        self.tally.add(record)
