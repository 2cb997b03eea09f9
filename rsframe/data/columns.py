"""Matching a table's columns to the model's and the threat's."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rsframe.data.dataset import Data
from rsframe.data.features import Features, leaving_alone, moved_by
from rsframe.data.frames import places_of
from rsframe.models.classifier import BaseClassifier, FunctionClassifier, within
from rsframe.models.info import frame_columns
from rsframe.models.layouts import Framed, around_models, cells_for, error_of
from rsframe.smoothing.threat import Threat

_ID = re.compile(r"(.*[ _.-])?(id|idx)|index|row", re.I)
_MANY_ROWS = 20  # In fewer rows, the values of a real feature may well all differ.


def with_columns(
    data: Data, columns: Sequence[str] | None, threat: Threat | None
) -> tuple[Data, Threat | None]:
    """Put the data and the threat in the order of the model's `columns`, or else the threat's."""
    if isinstance(threat, Features):
        threat = given = threat.named(data.columns or columns)
        if columns:
            threat = given.reordered(columns)
            if threat != given and not data.columns:
                raise ValueError(
                    "the data has no names for its columns, so it and the threat's names need the "
                    f"model's order: {', '.join(columns)}"
                )
        elif given.names and data.columns:
            own = [data.columns[k] for k in places_of(given.names, data.columns, "the data")]
            data = data.with_columns(own)
    if not columns:
        _require_no_id(data)
        return data, threat
    before, data = data, data.with_columns(columns)
    if threat and not isinstance(threat, Features) and before.items is not data.items:
        raise ValueError(
            f"the threat ({threat.name}) goes by the places of the columns, and the data's are not "
            f"the model's. Give the data exactly these, in this order: {', '.join(columns)}"
        )
    return data, threat


def _require_no_id(data: Data) -> None:
    """Refuse a column that is named like an id and numbers the rows, as it is no feature."""
    if not (data.table and data.columns) or len(data) < 3:
        return
    for name, values in zip(data.columns, data.table.matrix.T, strict=True):
        if not _ID.fullmatch(name) or np.any(values % 1):
            continue
        steps = np.diff(np.sort(values))
        if np.all(steps == 1) or (len(data) >= _MANY_ROWS and np.all(steps > 0)):
            raise ValueError(
                f"the column {name!r} looks like an id, and would count as a feature. Leave it "
                f"out with --ignore-columns {name}, or rename it if it is one"
            )


def require_numbers(data: Data, threat: Threat | None) -> None:
    """Refuse text and missing values in the columns that get noise."""
    if not (rows := data.table):
        return
    unusable = rows.missing.copy()
    unusable[list(rows.text)] = True
    for k in np.flatnonzero(unusable & moved_by(threat, len(unusable)))[:1].tolist():
        name = repr(data.columns[k]) if data.columns else k
        found = (
            f"holds text, such as {rows.text[k].iloc[0]!r}"
            if k in rows.text
            else f"has no value for input {np.isnan(rows.matrix[:, k]).argmax()}"
        )
        label = "" if data.labelled else ", or --label-column if it is the label"
        raise ValueError(
            f"the column {name} {found}, and so cannot get noise. "
            f"{leaving_alone(unusable, threat, data.columns)}. If it is no feature, see "
            f"--ignore-columns{label}"
        )


def framed(h: BaseClassifier, data: Data, threat: Threat | None) -> BaseClassifier:
    """`h`, with a frame for each model in it that was fitted on a frame or must get text."""
    return around_models(h, lambda model: _framed(model, data, threat))


def _framed(model: BaseClassifier, data: Data, threat: Threat | None) -> BaseClassifier:
    wanted, rows = frame_columns(model), data.table
    if not (wanted or (rows and rows.text) or _needs_a_frame(model, data)):
        return model
    if not rows:
        return Framed(model, data.columns, wanted)
    if not (wanted or isinstance(model, FunctionClassifier)):
        names = ",".join(str(data.columns[k] if data.columns else k + 1) for k in rows.text)
        raise ValueError(f"this model takes no text; leave it out with --ignore-columns {names}")
    kept = ~moved_by(threat, len(rows.dtypes)) & ("divided_by" not in data.preprocessing)
    dtypes = {k: rows.dtypes[k] for k in np.flatnonzero(kept).tolist() if k not in rows.text}
    text = {k: cells_for(model, cells) for k, cells in rows.text.items()}
    return Framed(model, data.columns, wanted, text, dtypes)


def _needs_a_frame(model: BaseClassifier, data: Data) -> bool:
    """Whether a function fails on an array, or scikit-learn warns of it, and a frame works.

    A function may hide an estimator that was fitted on a frame. Given an array, the estimator only
    warns, even if the columns are in another order. Given a frame, it checks their names.
    """
    if not (data.table and data.columns and isinstance(model, FunctionClassifier)):
        return False
    with warnings.catch_warnings(record=True, action="always") as told:
        error = error_of(model, data.table[0])
    warned = any(w.category is UserWarning and "sklearn" in Path(w.filename).parts for w in told)
    if not (error or warned):
        return False
    with warnings.catch_warnings(action="ignore"):
        refusal = error_of(Framed(model, data.columns), data.table[0])
    if warned and isinstance(refusal, ValueError):
        raise ValueError(
            "the model does not take this table's columns, and may have been fitted on other "
            "columns, or in another order. Hand over its own predict method, which tells their "
            f"names. It said: {' '.join(str(refusal).split())[:300]}"
        )
    return refusal is None


def for_arrays(h: BaseClassifier) -> BaseClassifier:
    """`h` for bare arrays: a model that was fitted on a frame gets them under its own names."""
    if any(isinstance(one, Framed) for _, one in within(h)):
        return h
    return around_models(h, lambda m: Framed(m, names) if (names := frame_columns(m)) else m)
