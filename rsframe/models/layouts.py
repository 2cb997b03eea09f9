"""Wrappers for a model that takes a frame or its channels last, or that gives several outputs."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from array_api_compat import array_namespace

from rsframe.models.classifier import BaseClassifier, FunctionClassifier, answer
from rsframe.models.fitted import text_within
from rsframe.models.info import estimator_of
from rsframe.models.labels import spelt_as
from rsframe.models.task.outputs import unwrapped
from rsframe.models.wrappers import Adapter, Denoised, Ensemble, Labelled, Normalized, Wrapper
from rsframe.numerics.arrays import Array, on_host
from rsframe.numerics.validation import require

if TYPE_CHECKING:
    from pandas import DataFrame, Series


@attrs.frozen(eq=False)
class ChannelsLast(Adapter):
    """A model that takes (height, width, channels), for images that are (channels, height, width).

    Folders, `Normalized` and the image threats have the latter form, and Keras the former.
    """

    def classify(self, batch: Array) -> Any:
        return self.task.channels_first(self.h.classify(self.h.convert(_channels_last(batch))))

    def batch_size(self, example: Array) -> int:
        return self.h.batch_size(_channels_last(example))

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


def _name_or_place(output: Any) -> str | int:
    usable = isinstance(output, str | int) and not isinstance(output, bool) and output != ""
    require(usable, "output", "be a name, or a place counted from 0", output)
    return int(output) if str(output).removeprefix("-").isdecimal() else str(output)


@attrs.frozen(eq=False)
class OneOutput(Adapter):
    """One output of a model that gives several, such as `(auxiliary, main)`.

    `output` is a place counted from 0, a dictionary's key, or the name of a field. A lone array
    passes as it is, since many models give their further outputs only in training.
    """

    output: str | int = attrs.field(converter=_name_or_place)

    def __attrs_post_init__(self) -> None:
        # Compiling and exporting need a single output, so a torch module must make the choice
        # itself. TorchScript takes no hooks.
        h: Any = self.h
        module = getattr(h, "model", None) if attrs.has(type(h)) else None
        if hasattr(module, "_forward_hooks") and not hasattr(module, "_c"):
            object.__setattr__(self, "h", attrs.evolve(h, model=_hooked(module, self.output)))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.h, self.output)

    def convert(self, batch: Array) -> Array:
        return self.h.convert(batch)

    def classify(self, batch: Array) -> Any:
        return _chosen(self.output, self.h.classify(batch))

    def settings(self) -> dict[str, Any]:
        return self.h.settings() | {"output": self.output}


def with_output(h: BaseClassifier, output: str | int | None) -> BaseClassifier:
    """`h` with that output chosen, inside any normalisation or labels. `None` chooses nothing."""
    return h if output is None else around_models(h, partial(OneOutput, output=output))


def _chosen(choice: str | int, outputs: Any) -> Any:
    if hasattr(outputs, "shape"):
        return outputs
    if isinstance(outputs, tuple | list):
        names, members = list(getattr(outputs, "_fields", ())), list(outputs)
    else:
        named = outputs if isinstance(outputs, Mapping) else getattr(outputs, "__dict__", {})
        names, members = list(named), list(named.values())
    if choice in names:
        return unwrapped(members[names.index(choice)])
    known = isinstance(choice, int) and -len(members) <= choice < len(members)
    require(known, "output", f"be one of {[*names, *range(len(members))]}", choice)
    return unwrapped(members[int(choice)])


def _hooked(module: Any, choice: str | int) -> Any:
    """A twin of the module that gives only that output, and shares its weights and their keys."""
    twin = object.__new__(type(module))
    vars(twin).update(vars(module), _forward_hooks=module._forward_hooks.copy())
    twin.register_forward_hook(partial(_hook, choice))
    return twin


def _hook(choice: str | int, module: Any, inputs: Any, outputs: Any) -> Any:
    return _chosen(choice, outputs)
