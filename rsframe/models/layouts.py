"""Wrappers that hand a model its batch in the form that it takes: a frame, or channels last."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from array_api_compat import array_namespace

from rsframe.models.classifier import BaseClassifier, FunctionClassifier, answer
from rsframe.models.fitted import text_within
from rsframe.models.info import estimator_of
from rsframe.models.spelling import spelt_as
from rsframe.models.wrappers import Denoised, Ensemble, Labelled, Normalized, Wrapper, as_classifier
from rsframe.numerics.arrays import Array, on_host
from rsframe.numerics.validation import require

if TYPE_CHECKING:
    from pandas import DataFrame, Series


@attrs.frozen(eq=False)
class ChannelsLast(Wrapper):
    """A model that takes (height, width, channels), for images that are (channels, height, width).

    Folders, `Normalized` and the image threats have the latter form, and Keras the former.
    """

    h: BaseClassifier = attrs.field(converter=as_classifier)

    def classify(self, batch: Array) -> Any:
        return self.task.channels_first(self.h.classify(self.h.convert(_channels_last(batch))))

    def batch_size(self, example: Array) -> int:
        return self.h.batch_size(_channels_last(example))

    def sum_over(self, count: Callable[[range], Array], n: int, block: int) -> Array:
        return self.h.sum_over(count, n, block)

    def settings(self) -> dict[str, Any]:
        return self.h.settings() | {"channels_last": True}


def _channels_last(batch: Array) -> Array:
    require(batch.ndim == 4, "an image", "be (channels, height, width)", tuple(batch.shape[1:]))
    xp = array_namespace(batch)
    turned = xp.permute_dims(batch, (0, 2, 3, 1))
    # Flattening lays the values out in their new order, which some models rely on.
    return xp.reshape(xp.reshape(turned, (-1,)), turned.shape)


@attrs.frozen(eq=False)
class Framed(Wrapper):
    """A model that takes a pandas frame.

    Attributes:
        columns: the names of the batch's columns.
        wanted: the columns that the model takes, in the model's order.
        text: for each column of text, the cells that its numbers stand for; see `data.frames.Rows`.
        dtypes: the types of the other columns that get no noise.
    """

    h: BaseClassifier
    columns: tuple[str, ...] | None
    wanted: tuple[str, ...] | None = None
    text: Mapping[int, "Series"] = attrs.field(factory=dict, repr=False)
    dtypes: Mapping[int, Any] = attrs.field(factory=dict, repr=False)

    def classify(self, batch: Array) -> Any:
        return self.h.classify(self._frame(on_host(batch).reshape(len(batch), -1)))

    def _frame(self, rows: Any) -> "DataFrame":
        import pandas

        if self.columns:
            rule = f"hold the {len(self.columns)} columns {', '.join(self.columns[:30])}"
            require(rows.shape[1] == len(self.columns), "each input", rule, rows.shape[1])
        frame = pandas.DataFrame(rows, columns=self.columns, copy=True)
        for k, dtype in self.dtypes.items():
            frame.isetitem(k, frame.iloc[:, k].astype(dtype))
        for k, cells in self.text.items():
            places = cells.index.get_indexer(rows[:, k])
            if np.any(places < 0):
                raise ValueError(f"the text in column {frame.columns[k]!r} cannot be normalised")
            frame.isetitem(k, cells.array.take(places))
        return frame[list(self.wanted)] if self.wanted and self.wanted != self.columns else frame


def cells_for(h: BaseClassifier, cells: "Series") -> "Series":
    """A column's distinct cells of text as the model takes them: in its spelling, and its type.

    An encoder that ignores unknown categories would drop a cell with otherwise coded accents.
    """
    if accented := [cell for cell in cells if isinstance(cell, str) and not cell.isascii()]:
        known = text_within(h.function if isinstance(h, FunctionClassifier) else h)
        if (own := spelt_as(accented, known)) != accented:
            spellings = dict(zip(accented, own, strict=True))
            cells = cells.map(lambda cell: spellings.get(cell, cell))
    return cells.astype("category") if _takes_categories(h) else cells


def _takes_categories(h: BaseClassifier) -> bool:
    """XGBoost and LightGBM take text only as pandas' categories, which they match by name."""
    estimator = estimator_of(h)
    while hasattr(estimator, "best_estimator_"):
        estimator = estimator.best_estimator_
    return type(estimator).__module__.startswith(("xgboost", "lightgbm"))


def around_models(
    h: BaseClassifier, wrap: Callable[[BaseClassifier], BaseClassifier]
) -> BaseClassifier:
    """`h` with `wrap` applied to each model, inside any normalisation, labels or ensemble."""
    if isinstance(h, Framed):
        return wrap(h.h)
    if isinstance(h, Normalized | Labelled | Denoised):
        inner = around_models(h.h, wrap)
        return h if inner is h.h else attrs.evolve(h, h=inner)
    if isinstance(h, Ensemble):
        members = tuple(around_models(member, wrap) for member in h.members)
        return h if members == h.members else Ensemble(*members)
    return wrap(h)


def error_of(h: BaseClassifier, x: Array) -> Exception | None:
    """What goes wrong, if anything, when the model is asked about `x`."""
    try:
        with h.session(0):
            answer(h, np.stack([x]))
    except Exception as error:
        return error
    return None
