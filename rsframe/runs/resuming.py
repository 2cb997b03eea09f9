"""Whether a run may add its rows to an existing file."""

import warnings
from collections.abc import Iterator

import numpy as np

from rsframe.data.choice import Choice
from rsframe.data.dataset import Data
from rsframe.errors import DependentVotes, SmoothingWarning
from rsframe.models.task import as_task
from rsframe.numerics.arrays import input_digest
from rsframe.runfile.file import RunFile
from rsframe.runfile.layout import Record
from rsframe.runfile.results import Run
from rsframe.runs.header import differences
from rsframe.runs.job import Executor
from rsframe.runs.redrawing import is_of_another_model
from rsframe.runs.same_model import same_tensors
from rsframe.runs.settings import card, setting_differences

_MOST_REDRAWN, _MOST_QUERIES = 5, 50_000


def require_resumable(
    file: RunFile, earlier: Run, executor: Executor, data: Data, wanted: Choice
) -> None:
    """Refuse a file whose settings, data or model were others, or that holds other inputs."""
    if earlier.invalid:
        raise ValueError(f"{file.path} is invalid ({earlier.invalid}). Write to another file")
    header = earlier.header
    was, now = ({"preprocessing": one} for one in (header["preprocessing"], data.preprocessing))
    found = setting_differences(was, now) or list(_data_differences(file, earlier, data))
    try:
        found = found or differences(executor, header, data)
    except DependentVotes as error:
        if not header["needs_batch_1"]:
            error.add_note("If the rows in the run file are this model's, do not rely on them.")
        raise
    # A model with no tensors is known only by its answers, and most surely by those at real inputs.
    known = bool(found) or executor.call(lambda job: bool(same_tensors(header, job.h)))
    for row in () if known else _closest_rows(file, earlier, data):
        if executor.call(is_of_another_model, row, *data.pair(row["index"])):
            found = [f"the model is another, since it votes otherwise at input {row['index']}"]
            break
    if found:
        raise ValueError(
            f"{file.path} holds another run, and is left as it is: {'; '.join(found)}. Write to "
            "another file"
        )
    if others := [row.index for row in earlier.rows if row.index not in wanted]:
        raise ValueError(
            f"{file.path} holds {len(others):,} rows outside this choice of inputs, such as input "
            f"{others[0]}, and its figures would mix the two. Write to another file (--out), or "
            "choose --start, --skip, --max and --sample so as to take in all of its rows"
        )
    here = header.get("card") and executor.call(lambda job: card(job.certifier, job.h)).get("card")
    if header.get("card") != here:
        warnings.warn(
            f"{file.path} was begun on the card {header['card']}, and this is {here}. All rows "
            "hold, but this card draws other noise from the same seed",
            SmoothingWarning,
            3,
        )


def _closest_rows(file: RunFile, earlier: Run, data: Data) -> list[Record]:
    """A few rows to certify again: those with the closest votes, which a change moves most."""
    rows = [row for row in earlier.rows if row.index < len(data) and row.samples]
    shares = {index: share.p_a for index, share in earlier.vote_shares.items()}
    rows.sort(key=lambda row: shares.get(row.index, 1))
    count = min(_MOST_REDRAWN, max(1, _MOST_QUERIES // (rows[0].samples or 1))) if rows else 0
    indices = {row.index for row in rows[:count]}
    return [row for row in file.rows(earlier) if row["index"] in indices]


def _data_differences(file: RunFile, earlier: Run, data: Data) -> Iterator[str]:
    for row in file.rows(earlier):
        if row["index"] < len(data) and (fault := data_fault(row, data, labels=True)):
            yield f"the data differs at {data.name_of(row['index'])} ({fault})"
            return


def data_fault(row: Record, data: Data, *, labels: bool = False) -> str | None:
    """A sentence if the row's input, size or label is not that of the data.

    A row without a label fits any, unless `labels` is set.
    """
    if row["index"] >= len(data):
        return f"the data has only {len(data):,} inputs"
    if "failure" in row:
        return None
    (x, label), stored = data.pair(row["index"]), as_task(data.task).target_in(row)
    size = {key: row[key] for key in ("dim", "shape") if key in row}
    if input_digest(x) != row["digest"]:
        return "its input is not the data's"
    if not size.items() <= {"dim": x.size, "shape": list(x.shape)}.items():
        return f"its size is {size}, but the data's shape is {x.shape}"
    if (labels or stored is not None) and not np.array_equal(*map(np.squeeze, (stored, label))):
        if np.size(stored) > 20 or np.ndim(stored) > 1:
            return "its true mask or target is not the data's"
        return f"its label is {stored}, but the data's is {label}"
    return None
