"""Data meets a model, once: columns and classes by their names, and images in the model's form."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import attrs
import numpy as np

from rsframe.data.class_maps import Numbering, matching
from rsframe.data.dataset import Data
from rsframe.data.features import Features, leaving_alone, moved_by
from rsframe.data.frames import is_pandas, places_of
from rsframe.data.in_memory import as_data
from rsframe.models.cards import card_of, frame_columns
from rsframe.models.classifier import (
    BaseClassifier,
    FunctionClassifier,
    looks_channels_last,
    within,
)
from rsframe.models.layouts import ChannelsLast, Framed, around_models, cells_for, error_of
from rsframe.numerics.arrays import Array
from rsframe.numerics.limits import size_under_a_threat
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.replacing_noise import ReplacingNoise
from rsframe.smoothing.threat import Threat

_ID = re.compile(r"(.*[ _.-])?(id|idx)|index|row", re.I)
_MANY_ROWS = 20  # In fewer, the values of a real feature may well all differ.


class Match(NamedTuple):
    data: Data
    h: BaseClassifier
    threat: Threat | None


def matched(
    data: Data,
    h: BaseClassifier,
    noise: Noise | None,
    threat: Threat | None,
    *,
    deploying: bool = False,
    training: bool = False,
) -> Match:
    """The three as they fit each other, with the threat fitted to the data.

    Args:
        deploying: refuse a threat that takes more than names from this data, since that would make
            another smoothed classifier than the one that was certified.
        training: the model's names count only if the data has them too, and it is not run.
    """
    card, data = card_of(h), data.for_task(h.task)
    _require_within_limits(data, h, threat)
    if h.task != "regression":
        data = _with_classes(data, h, card.labels, binding=not training)
    columns = card.columns
    if training and not {*(columns or ())} <= {*(data.columns or ())}:
        columns = None
    data, threat = _with_columns(data, columns, threat)
    if noise is not None:
        _require_numbers(data, threat)
    data = _with_integers(data, noise)
    data, h = _with_layout(data, h, threat, may_run=not training)
    fitted = threat and threat.fitted(data)
    if deploying and fitted != threat:
        raise ValueError(
            f"the threat ({threat and threat.name}) would be fitted to this data, and so differ "
            "from the one that was certified. Give that run's file as --run or --threat"
        )
    return Match(data, around_models(h, lambda model: framed(model, data, fitted)), fitted)


def _require_within_limits(data: Data, h: BaseClassifier, threat: Threat | None) -> None:
    """Refuse too large a first input now, before later steps make dozens of copies of it."""
    try:
        shape = tuple(np.shape(data.unchecked_input(0)))
    except Exception:  # What is wrong with the input is named in its turn.
        return
    h.task.require_input(shape)
    if threat and all(shape):
        size_under_a_threat(shape)


def by_name(xs: Any) -> Data | None:
    """A frame, rows of one or a data set, as inputs whose labels do not matter; else `None`."""
    if isinstance(xs, list | tuple) and xs and all(is_pandas(x, "Series") for x in xs):
        import pandas

        xs = pandas.DataFrame(xs)
    if is_pandas(xs):  # Its labels may be unknown yet.
        return as_data(xs.drop(columns=[k for k in xs.columns if str(k).lower() == "label"]))
    return xs.without_labels() if isinstance(xs, Data) else None


def inputs_for(
    xs: Iterable[Array], h: BaseClassifier, noise: Noise | None, threat: Threat | None
) -> tuple[Iterable[Array], BaseClassifier, Threat | None]:
    """As `matched`, for inputs to predict. Arrays go by place, and are not read ahead."""
    if (data := by_name(xs)) is None:
        return xs, for_arrays(h), threat
    data, h, threat = matched(data, h, noise, threat, deploying=True)
    return map(data.input, range(len(data))), h, threat


def input_for(x: Array, h: BaseClassifier, threat: Threat | None) -> tuple[Array, BaseClassifier]:
    """As `matched`, for one input. A row of a frame goes by name, and an array by place."""
    if not is_pandas(x, "Series"):
        return x, for_arrays(h)
    data = by_name([x])
    assert data is not None
    names = threat.names if isinstance(threat, Features) else None
    before, columns = data, card_of(h).columns or names
    data = data.with_columns(columns) if columns else data
    in_order = places_of(columns, names, "the threat") if columns and names else []
    if threat and (in_order != sorted(in_order) or not (names or before.items is data.items)):
        raise ValueError(
            f"the threat ({threat.name}) goes by the places of the columns, so it and the input "
            f"need the model's order: {', '.join(columns or ())}"
        )
    _require_numbers(data, threat)
    return data.input(0), around_models(h, lambda model: framed(model, data, threat))


# Classes


def _with_classes(
    data: Data, h: BaseClassifier, labels: Mapping[int, str], *, binding: bool
) -> Data:
    """The data with its labels numbered as the model numbers them."""
    if own := h.own_labels():
        numbered = data if data.numbering is not None else numbered_by(data, own)
        return attrs.evolve(numbered, class_names=dict(enumerate(own)))
    # Labels that are the class numbers themselves are no names.
    labels = {} if all(name == str(k) for k, name in labels.items()) and 0 in labels else labels
    numeric = any(name.lstrip("-").isdecimal() for name in labels.values())
    if data.numbering is None and labels and (data.label_names or (numeric and data.labelled)):
        names = data.distinct_labels()
        found = matching(names, labels)
        if len(found) == len(names):
            _require_one_reading(data, found, labels)
            return with_class_names(data.mapped(found), labels)
        if not binding:
            labels = {}
        elif data.label_names and not _go_by_order(names, labels):
            raise ValueError(
                f"the model has no one label for {[k for k in names if k not in found][:5]}; its "
                f"own are {list(labels.values())[:10]}. Give its number for each name with "
                "--class-map"
            )
    if data.doubt:
        raise ValueError(data.doubt)
    return with_class_names(data, labels)


def numbered_by(data: Data, labels: Sequence[str]) -> Data:
    numbers = {label: k for k, label in enumerate(labels)}
    # Beside a model that answers in text, a number can only be a class number.
    if not any(label.lstrip("-").isdigit() for label in labels):
        numbers |= {str(k): k for k in range(len(labels))}
    return attrs.evolve(
        data, numbering=Numbering(numbers), class_names=dict(enumerate(labels)), doubt=""
    )


def with_class_names(data: Data, labels: Mapping[int, str]) -> Data:
    """With the model's names for the classes that the data does not name."""
    names = {k: name for k, name in labels.items() if name != str(k)} and labels
    return attrs.evolve(data, class_names={**names, **data.class_names}) if names else data


def _require_one_reading(data: Data, found: Mapping[str, int], labels: Mapping[int, str]) -> None:
    """Numbers may be the model's labels, or the places of those."""
    places = not data.label_names and {*found} <= {*map(str, labels)}
    if places and any(name != str(number) for name, number in found.items()):
        raise ValueError(
            f"the labels {list(found)[:10]} may be class numbers, or the model's names for its "
            f"classes, which are {list(labels.values())[:10]}. Give --class-map numbers, or the "
            "number of each"
        )


def _go_by_order(names: Sequence[str], labels: Mapping[int, str]) -> bool:
    """Whether there is a name for each class that says no more than its place.

    Such are 0, 1, …, and the ids that ImageNet has for its folders.
    """
    plain = all(name == str(k) or re.fullmatch(r"n\d{8}", name) for k, name in enumerate(names))
    return plain and len(names) == len(labels)


# Columns


def _with_columns(
    data: Data, columns: Sequence[str] | None, threat: Threat | None
) -> tuple[Data, Threat | None]:
    """The data with the model's `columns`, or else the threat's, and the threat to suit."""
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
    """A column that is named like an id, and numbers the rows, is no feature."""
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


def _require_numbers(data: Data, threat: Threat | None) -> None:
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


def _with_integers(data: Data, noise: Noise | None) -> Data:
    """Whole numbers stay integers under a noise that replaces them by whole numbers."""
    if not isinstance(noise, ReplacingNoise) or data.preprocessing.get("divided_by", 1) != 1:
        return data
    if data.stored_as == "integers" or (data.table and data.table.whole):
        with suppress(ValueError):
            x = data.input(0).astype(np.int64)
            noise.apply(x[None], np.zeros((1, noise.places(x.shape))))
            return attrs.evolve(data, integers=True)
    return data


def framed(model: BaseClassifier, data: Data, threat: Threat | None) -> BaseClassifier:
    """The model behind a frame, if it was fitted on one or the data has text."""
    wanted, rows = frame_columns(model), data.table
    if not (wanted or (rows and rows.text) or _asks_for_names(model, data)):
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


def _asks_for_names(model: BaseClassifier, data: Data) -> bool:
    """Whether a function hides an estimator that was fitted on a frame, as scikit-learn tells.

    Given a frame, that refuses columns in another order, which it cannot see in an array.
    """
    if not (data.table and data.columns and isinstance(model, FunctionClassifier)):
        return False
    with warnings.catch_warnings(record=True, action="always") as told:
        error = error_of(model, data.table[0])
    said = " ".join([str(error), *(str(one.message) for one in told)])
    if not re.search(r"feature names|DataFrame|dataframe", said):
        return False
    refusal = error_of(Framed(model, data.columns), data.table[0])
    if re.search(r"feature.names|columns are missing", str(refusal)):
        raise ValueError(
            "the model was fitted on other columns, or in another order. Hand over its own predict "
            f"method, which tells their names. It said: {' '.join(str(refusal).split())[:300]}"
        )
    return refusal is None


def for_arrays(h: BaseClassifier) -> BaseClassifier:
    """A model that was fitted on a frame gets one, with the columns in its own order."""
    if any(isinstance(one, Framed) for _, one in within(h)):
        return h
    return around_models(h, lambda m: Framed(m, names) if (names := frame_columns(m)) else m)


# Images


def _with_layout(
    data: Data, h: BaseClassifier, threat: Threat | None, *, may_run: bool
) -> tuple[Data, BaseClassifier]:
    """Channels come first in the data if a threat needs that, and last for a model that does."""
    x = next((x for x, _ in data.spread().values()), None)
    if x is None or x.ndim != 3:
        return data, h
    shapes = x.shape, np.moveaxis(x, 2, 0).shape
    needed = threat and [_applies(threat, shape) for shape in shapes] == [False, True]
    if needed and looks_channels_last(x.shape) and not (may_run and error_of(h, x)):
        data = channels_first(data).preprocessed(model_channels_last=True)
    turned = taking_channels_last(h)
    if turned is h or data.preprocessing.get("model_channels_last"):
        return data, turned
    image = may_run and looks_channels_last(np.moveaxis(x, 0, 2).shape)
    return data, turned if image and error_of(h, x) and not error_of(turned, x) else h


def taking_channels_last(h: BaseClassifier) -> BaseClassifier:
    done = any(isinstance(one, ChannelsLast) for _, one in within(h))
    return h if done else around_models(h, ChannelsLast)


def channels_first(data: Data) -> Data:
    last = any(looks_channels_last(x.shape) for x, _ in data.spread().values())
    return data.preprocessed(channels_last=True) if last else data


def _applies(threat: Threat, shape: tuple[int, ...]) -> bool:
    with suppress(ValueError):
        return bool(threat.dimension(shape))
    return False
