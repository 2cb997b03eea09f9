"""Matching data to a model. It happens once, where the user hands both over."""

from typing import Any

import attrs
import numpy as np

from rsframe.data.class_maps import Numbering
from rsframe.data.columns import for_arrays, framed, require_numbers, with_columns
from rsframe.data.dataset import Data
from rsframe.data.features import Features
from rsframe.data.folder_reading import read_for_model
from rsframe.data.frames import is_pandas, places_of
from rsframe.data.in_memory import are_dicts, as_data
from rsframe.data.layout import with_integers, with_layout
from rsframe.models.checked import carries_checks
from rsframe.models.classifier import BaseClassifier
from rsframe.models.info import info_of
from rsframe.models.labels import folded
from rsframe.numerics.arrays import Array
from rsframe.numerics.limits import size_under_a_threat
from rsframe.numerics.validation import require_type
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Threat, noise_space


def matched(
    data: Data,
    h: BaseClassifier,
    noise: Noise | None,
    threat: Threat | None,
    *,
    deploying: bool = False,
    training: bool = False,
) -> tuple[Data, BaseClassifier, Threat | None]:
    """Match the data's columns and classes to the model's by name, and fit the threat to the data.

    A folder's pictures get the size that the model's processor gives them, unless one was chosen.
    The model comes back wrapped, if it needs a frame or takes its channels last.

    Args:
        deploying: refuse a threat that takes more than names from this data, since that would make
            another smoothed classifier than the one that was certified.
        training: the model is not run, and its names count only if the data has them too.
    """
    info, data = info_of(h), data.for_task(h.task)
    data = read_for_model(data, info, noise)
    _require_within_limits(data, h, noise, threat)
    if info.class_map and data.labelled:
        # The user's class map replaces the model's. Either is recorded, even if it changes no
        # number, so that whoever reads the data again as the run did applies the same one.
        numbering = data.numbering or Numbering(info.class_map)
        data = attrs.evolve(data, numbering=numbering).preprocessed(class_map={**numbering.numbers})
    data = data.task.numbered(data, h.own_labels() or (), info.labels, training=training)
    columns = info.columns
    if training and not {*(columns or ())} <= {*(data.columns or ())}:
        columns = None
    data, threat = with_columns(data, columns, threat)
    if noise is not None:
        require_numbers(data, threat)
    data = with_integers(data, noise)
    data, h = with_layout(data, h, noise, threat, may_run=not training)
    fitted = threat and threat.fitted(data)
    if deploying and fitted != threat:
        raise ValueError(
            f"the threat ({threat and threat.name}) would be fitted to this data, and so differ "
            "from the one that was certified. Give that run's file as --run or --threat"
        )
    return data, framed(h, data, fitted), fitted


def _require_within_limits(
    data: Data, h: BaseClassifier, noise: Noise | None, threat: Threat | None
) -> None:
    """Refuse too large a first input now, before later steps make dozens of copies of it."""
    try:
        shape = tuple(np.shape(data.unchecked_input(0)))
    except Exception:  # The run reports the error when it reaches this input.
        return
    h.task.require_input(shape)
    if threat and all(shape):
        if noise and not noise_space(threat):  # The noise may reduce the input, as views do.
            shape = noise.prepared(np.broadcast_to(np.float32(0), (1, *shape))).shape[1:]
        size_under_a_threat(shape)


def by_name(xs: Any) -> Data | None:
    """A frame, its rows, dicts or a `Data`, as data without labels. `None` for other inputs."""
    if isinstance(xs, list | tuple) and xs and all(is_pandas(x, "Series") for x in xs):
        import pandas

        xs = pandas.DataFrame(xs)
    if is_pandas(xs):  # Its label column may still be empty, and must not be checked.
        return as_data(xs.drop(columns=[k for k in xs.columns if folded(str(k)) == "label"]))
    return as_data(xs).without_labels() if isinstance(xs, Data) or are_dicts(xs) else None


def matched_input(
    x: Array, h: BaseClassifier, threat: Threat | None
) -> tuple[Array, BaseClassifier]:
    """As `matched`, for one input. A row of a frame goes by name, and an array by place."""
    require_type("h", h, BaseClassifier, "; wrap it in TorchClassifier or FunctionClassifier")
    if carries_checks(h):  # In a run or a deployment, the two are matched already.
        return x, h
    if not is_pandas(x, "Series"):
        return x, for_arrays(h)
    data = by_name([x])
    assert data is not None
    names = threat.names if isinstance(threat, Features) else None
    before, columns = data, info_of(h).columns or names
    data = data.with_columns(columns) if columns else data
    in_order = places_of(columns, names, "the threat") if columns and names else []
    if threat and (in_order != sorted(in_order) or not (names or before.items is data.items)):
        raise ValueError(
            f"the threat ({threat.name}) goes by the places of the columns, so it and the input "
            f"need the model's order: {', '.join(columns or ())}"
        )
    require_numbers(data, threat)
    return data.input(0), framed(h, data, threat)
