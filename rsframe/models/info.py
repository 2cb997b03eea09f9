"""What a model says of itself: the names of its columns and classes, and its images' size."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rsframe.models.classifier import BaseClassifier, FunctionClassifier, held_by, within
from rsframe.models.labels import spelt

_ATTRIBUTE = "rsframe_info"


class ModelInfo(NamedTuple):
    """What a model says of itself.

    Attributes:
        size: the height and width of the images that it sees.
        labels: the name of each class, by number.
        columns: the names of the columns that it takes.
        preprocessing: how its training read a picture, or else how its own processor does, in the
            keys that a run records.
        class_map: its class for each value in the masks that it was trained on, if they differ.
    """

    size: tuple[int, int] | None = None
    labels: Mapping[int, str] = {}
    columns: tuple[str, ...] | None = None
    preprocessing: Mapping[str, Any] | None = None
    class_map: Mapping[str, int] | None = None


def attach(module: Any, info: ModelInfo) -> None:
    """Keep the info on a torch module, as a plain dictionary that unpickles without rsframe."""
    vars(module)[_ATTRIBUTE] = info._asdict()


def attached(module: Any) -> ModelInfo:
    return ModelInfo(**getattr(module, "__dict__", {}).get(_ATTRIBUTE, {}))


def estimator_of(h: BaseClassifier) -> Any:
    """The object whose method a `FunctionClassifier` calls; for any other classifier, itself."""
    if not isinstance(h, FunctionClassifier):
        return h
    function = getattr(h.function, "func", h.function)  # That of a functools.partial.
    return getattr(function, "__self__", function)


def frame_columns(h: BaseClassifier) -> tuple[str, ...] | None:
    """The column names, if `h` itself (no inner model) was fitted on a pandas frame."""
    estimator = estimator_of(h)
    names = getattr(estimator, "feature_names_in_", None)
    if names is None and callable(getattr(estimator, "feature_name", None)):
        names = estimator.feature_name()  # LightGBM's own Booster.
    # LightGBM makes up such names for the columns of an array.
    if names is None or all(re.fullmatch(r"Column_\d+", str(name)) for name in names):
        return None
    return tuple(map(str, names))


def info_of(h: BaseClassifier) -> ModelInfo:
    """The info of a classifier. Each field comes from the first inner model that sets it."""
    infos = [attached(value) for _, one in within(h) for _, value in held_by(one)]
    infos += [ModelInfo(None, _estimator_labels(one), frame_columns(one)) for _, one in within(h)]
    fields = zip(*infos, ModelInfo(), strict=True)
    return ModelInfo(*(next(filter(None, values), values[-1]) for values in fields))


def _estimator_labels(h: BaseClassifier) -> dict[int, str]:
    """The name of each class number, from the `classes_` of a scikit-learn estimator.

    `predict` answers with those labels themselves, and `predict_proba` with a column for each.
    """
    classes: Any = getattr(estimator_of(h), "classes_", None)
    if not isinstance(h, FunctionClassifier) or np.ndim(classes) != 1 or h.own_labels():
        return {}
    method = getattr(h.function, "__name__", "")
    if method in ("predict_proba", "predict_log_proba", "decision_function"):
        return dict(enumerate(map(spelt, classes)))
    return {int(label): spelt(label) for label in classes} if method == "predict" else {}
