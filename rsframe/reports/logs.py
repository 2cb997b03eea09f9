"""Reading and writing the log of Cohen's script: idx, label, predict, radius, correct, time."""

import datetime
import math
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rsframe.data.frames import as_number
from rsframe.data.tables import LAYOUT, Table, numbers
from rsframe.errors import SmoothingWarning
from rsframe.numerics.arrays import Floats
from rsframe.numerics.limits import LOG_BYTES, require_within
from rsframe.reports.markup import as_csv
from rsframe.reports.summary import representative
from rsframe.reports.units import unusual_range
from rsframe.runfile.results import Row, Run
from rsframe.smoothing.change import rounded_down

if TYPE_CHECKING:
    from pandas import DataFrame

_CLOCK = re.compile(r"(?:(\d+) days?, )?(?:(\d+):(?=\d+:))?(?:(\d+):)?(\d+(?:[.,]\d*)?(?:e-?\d+)?)")
_NAMES = (("idx", "index"), ("label",), ("predict", "prediction", "pred"))
_RANGE = "least_input", "greatest_input"
_ORDER = "(0|1|2|inf|infty|∞)"
_NORM = f"[lℓ][_-]?{_ORDER}"
_RADIUS = re.compile(rf"radius|radius[ _(-]*{_NORM}\)?|{_NORM}[ _-]*radius")
_ORDERS = {None: 2, "0": 0, "1": 1, "2": 2}
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def read_log(path: Path) -> Run:
    """The log as a run. Its radii stand as written, though Cohen's script rounds to nearest.

    A row is certified only if nothing in it says otherwise.
    """
    require_within(path, path.stat().st_size, LOG_BYTES)
    table = Table(path)
    if not any(map(_RADIUS.fullmatch, table.columns)):
        raise ValueError(
            f"{path} is neither a run file nor a log with a column 'radius'. It begins "
            f"{table.separator.join(table.header)[:120]!r}. {LAYOUT}"
        )
    places = [
        table.position(next((name for name in names if name in table.columns), names[0]))
        for names in _NAMES
    ]
    radius, norm = _radius_column(table)
    cells, torn = _body(table)
    indices, labels, predictions, radii = _figures(table, cells[[*places, table.position(radius)]])
    failed = (radii < 0) | (predictions < 0)
    if "correct" in table.columns:
        marks, right = _marks(table, cells), labels == predictions
        failed |= right & ((marks == 0) | ((radii == 0) & ~(marks > 0)))
        if len(odd := indices[np.where(right, (marks == 0) & (radii > 0), marks == 1)]):
            _warn(
                table,
                f"the column correct contradicts label and predict in {len(odd):,} of "
                f"{len(cells):,} rows, first at idx {odd[0]:.0f}. None of those counts as correct",
            )
    times = cells[table.position("time")] if "time" in table.columns else [""] * len(cells)
    rows = []
    for k, time in enumerate(times):
        row = Row(int(indices[k]), int(labels[k]), None, 0.0, seconds=_seconds(time))
        rows.append(
            row
            if failed[k]
            else row._replace(prediction=int(predictions[k]), radius=float(radii[k]))
        )
    terms = _terms(table, cells)
    terms |= {} if radius == "radius" else {"norm": norm}
    terms |= {"complete": False} if torn or not rows else {}
    return Run(name=path.name, rows=rows, path=path, **terms)


def _warn(table: Table, text: str) -> None:
    warnings.warn(f"{table.path}: {text}", SmoothingWarning, 4)


def _radius_column(table: Table) -> tuple[str, float]:
    """The name and the norm of the column of radii. Of several, `radius` or else ℓ2 is taken."""
    norms = {
        match[0]: _ORDERS.get(match[1] or match[2], math.inf)
        for match in map(_RADIUS.fullmatch, table.columns)
        if match
    }
    usual = ["radius"] if "radius" in norms else [name for name in norms if norms[name] == 2]
    if len(names := usual or list(norms)) > 1:
        raise ValueError(f"{table.path} has the radii {', '.join(names)}; keep one of them")
    return names[0], norms[names[0]]


def _body(table: Table) -> tuple["DataFrame", bool]:
    """The rows, less a closing line of words; and whether the last row is still being written."""
    cells, torn = table.text().map(lambda cell: cell.strip(" \t[]")), False
    if len(cells) and (width := table.widths[cells.index[-1]]) < len(table.header):
        if width == 1 and cells.iat[-1, 0][:1].isalpha():
            _warn(table, f"its closing text is set aside: {cells.iat[-1, 0][:80]!r}")
            cells = cells.iloc[:-1]
        elif not table.ended:
            cells, torn = cells.iloc[:-1], True
    table.require_whole_rows(cells.index)
    return cells, torn


def _figures(table: Table, cells: "DataFrame") -> Floats:
    """The four columns of indices, labels, predictions and radii, as checked numbers."""
    values = numbers(table, cells, advice="Save the log with decimal points, and no other mark")
    index, *_, radius = cells.columns
    faults = {
        "hold a number": values.isna(),
        "hold a whole number": values.drop(columns=radius) % 1 != 0,
        "name each input once": values[index].duplicated().to_frame(),
    }
    for rule, found in faults.items():
        for row, k in np.argwhere(found.to_numpy())[:1]:
            raise table.fault(cells.index[row], cells.columns[k], cells.iat[row, k], rule)
    return np.array(values, float).T


def _marks(table: Table, cells: "DataFrame") -> Floats:
    """The column `correct` as 1, 0 or NaN for each row. Some scripts write a running total."""
    column = table.position("correct")
    written = cells[[column]].map(lambda cell: _TRUTHS.get(cell.lower(), cell))
    marks = np.array(numbers(table, written, advice="Write 1 or 0"), float).ravel()
    return np.diff(marks, prepend=0) if np.any(marks > 1) and np.all(np.diff(marks) >= 0) else marks


def _seconds(cell: str) -> float | None:
    """Plain seconds, or a `timedelta` as Python prints it. `None` for any other text."""
    match = _CLOCK.fullmatch(cell)
    if not match:
        return None
    parts = (float(part.replace(",", ".")) for part in match.groups("0"))
    return sum(part * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=True))


def _terms(table: Table, cells: "DataFrame") -> dict[str, Any]:
    """The fields of a `Run` that further columns state."""
    places = {name.replace(" ", "_"): k for k, name in enumerate(table.columns)}
    stated = {name: cells[k].iloc[0] for name, k in places.items() if cells[k].nunique() == 1}
    values = {name: as_number(text.replace(",", ".")) for name, text in stated.items()}
    known = {name: value for name, value in values.items() if math.isfinite(value)}
    terms = {
        "header": {
            key: known[key] for key in ("sigma", "tolerance", "only_correct") if key in known
        },
        "certificate": stated.get("certificate", ""),
        "unfinished_training": stated.get("unfinished_training", ""),
        "representative": False if known.get("unrepresentative") else None,
        "complete": False if known.get("unfinished") else None,
    }
    if norm := re.fullmatch(f"[lℓ]?[_-]?{_ORDER}", stated.get("norm", "").lower()):
        terms["norm"] = _ORDERS.get(norm[1], math.inf)
    if len(cells) and places.keys() & set(_RANGE):
        if not known.keys() >= set(_RANGE):
            raise ValueError(f"{table.path}: {' and '.join(_RANGE)} must each hold one number")
        terms["data_range"] = tuple(known[name] for name in _RANGE)
    return terms


def _further_columns(run: Run) -> dict[str, Any]:
    """Columns for what Cohen's cannot say, which `_terms` reads back. A usual run needs none."""
    found: dict[str, Any] = {
        "certificate": run.certificate,
        "tolerance": run.tolerance,
        "only_correct": int(run.only_correct),
        "unfinished_training": run.unfinished_training,
        "unrepresentative": int(not representative(run)),
        "unfinished": int(run.complete is False),
    }
    found = {name: value for name, value in found.items() if value}
    found |= zip(_RANGE, unusual_range(run) or (), strict=False)
    return found


def as_log(run: Run) -> str:
    """The run as a log of Cohen's script, with radii rounded down.

    Cohen's own tools ignore further columns, so a run whose figures they would misstate is refused.
    For the same reason a radius in another norm than ℓ2 goes under a name that they do not find.
    """
    if run.invalid:
        raise ValueError(f"{run.name} is invalid: {run.invalid}")
    if not run.labelled:
        raise ValueError(
            f"{run.name} has no labels, which Cohen's format needs; use --format csv or json"
        )
    obstacles = {
        f"holds against {run.threat} alone": run.threat,
        f"certifies only that {run.claim}": run.claim,
        "is conditional on a prior": run.assumptions,
        "stopped sampling early": run.stop_at is not None,
    }
    if why := next(filter(obstacles.get, obstacles), None):
        raise ValueError(
            f"{run.name} {why}, which Cohen's format cannot say, so its readers would be misled; "
            "use --format csv or json"
        )
    radius = "radius" if run.norm == 2 else f"radius_l{run.norm:g}"
    further = _further_columns(run)
    lines: list[list[Any]] = [["idx", "label", "predict", radius, "correct", "time", *further]]
    for row in run.rows:
        outcome = -1 if row.prediction is None else row.prediction, rounded_down(row.radius, 6)
        time = datetime.timedelta(seconds=row.seconds or 0)
        lines.append([row.index, row.label, *outcome, int(row.correct), time, *further.values()])
    return as_csv(lines, separator="\t")
