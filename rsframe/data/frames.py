"""The rows and labels of a pandas frame. Text and missing values are carried along."""

import hashlib
import math
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.models.labels import composed, folded, spelt, spelt_as
from rsframe.numerics.arrays import Floats
from rsframe.numerics.validation import require

if TYPE_CHECKING:
    from pandas import DataFrame, Series

Labels: TypeAlias = tuple[NDArray[Any], tuple[str, ...]]
"""A number for each input and, if the labels were text, the name that each number stands for."""

_COMMON = 5  # The fewest rows that must share a cell of free text for a run file to keep it.
_FEW_CATEGORIES = 12
_NO_CLASS = ("", "na", "n/a", "nan", "<na>", "null", "#n/a", "?", "-")


def is_pandas(value: object, kind: str = "DataFrame") -> bool:
    """`isinstance` for a class of pandas, without importing pandas, which is slow to load."""
    return isinstance(value, getattr(sys.modules.get("pandas"), kind, ()))


def as_number(cell: str) -> float:
    """The cell's value, or NaN."""
    try:
        return float(cell.replace("−", "-"))
    except ValueError:
        return math.nan


def compact(values: NDArray[Any]) -> NDArray[Any]:
    """The values in the shortest type that loses nothing."""
    for kind in (np.uint8, np.float32):
        with np.errstate(over="ignore", invalid="ignore"):
            short = values.astype(kind, copy=False)
        if short is values or np.all((short == values) | ((short != short) & (values != values))):
            return short
    return values


@attrs.frozen(eq=False, slots=False)
class Rows:
    """A table as a matrix, since noise is added to arrays. A missing number is NaN.

    A cell that is no number is held as a code, which depends on that cell alone. So a row has the
    same digest in every file, and the model gets the cell back as it was.

    Attributes:
        text: for each column of text, by place, its distinct cells with their codes as the index.
        dtypes: the type that each column had.
    """

    matrix: NDArray[Any]
    text: Mapping[int, "Series"]
    dtypes: Sequence[Any]

    @classmethod
    def of(cls, frame: "DataFrame") -> "Rows":
        frame, text = frame.infer_objects().set_axis(range(frame.shape[1]), axis=1), {}
        dtypes = list(frame.dtypes)
        for k in (k for k, dtype in enumerate(dtypes) if dtype.kind not in "biuf"):
            coded = frame[k].set_axis([_code(cell) for cell in frame[k]])
            text[k], frame[k] = coded[~coded.index.duplicated()], coded.index.to_numpy(float)
        plain = all(isinstance(dtype, np.dtype) for dtype in dtypes) and not text
        kind = np.result_type(np.uint8, *{*dtypes}) if plain else float
        return cls(frame.to_numpy(kind, **({} if plain else {"na_value": np.nan})), text, dtypes)

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, index: int) -> Floats:
        return np.array(self.matrix[index], float)

    def with_text(self, row: Floats) -> NDArray[Any]:
        """A row with its cells in place of their codes."""
        cells = row.astype(object) if self.text else row
        for k, values in self.text.items():
            cells[k] = values.loc[row[k]]
        return cells

    def only(self, places: Sequence[int]) -> "Rows":
        text = {new: self.text[old] for new, old in enumerate(places) if old in self.text}
        return Rows(self.matrix[:, places], text, [self.dtypes[k] for k in places])

    def common_text(self, column: int) -> list[Any]:
        """A column's most frequent cells. Rare cells are left out, as they may identify someone."""
        codes, counts = np.unique(self.matrix[:, column], return_counts=True)
        order = np.argsort(-counts, kind="stable")[:_FEW_CATEGORIES]
        fewest = 2 if len(codes) <= _FEW_CATEGORIES else _COMMON
        common = codes[order[counts[order] >= fewest]]
        cells = self.text[column].loc[common.astype(float)].dropna().tolist()
        return [cell if isinstance(cell, int | float) else str(cell) for cell in cells] or [""]

    @property
    def whole(self) -> bool:
        """Whether all columns hold integers."""
        return all(dtype.kind in "iu" for dtype in self.dtypes)

    @cached_property
    def missing(self) -> NDArray[np.bool_]:
        """For each column, whether it lacks a number anywhere."""
        return np.asarray(np.isnan(self.matrix).any(axis=0))


def _code(cell: Any) -> float:
    written = f"{isinstance(cell, str)} {cell}".encode(errors="replace")
    return int.from_bytes(hashlib.sha256(written).digest()[:6]) / 2**48


def numbered_labels(labels: Any, place: Callable[[int], str]) -> Labels:
    """Text labels are numbered in sorted order, as scikit-learn numbers them.

    `place` says for a message where the label of an input stands.
    """
    import pandas

    codes, distinct = pandas.Series(labels).factorize(use_na_sentinel=False)
    # An accent may be one character or two. The first spelling of a label is kept.
    first: dict[str, str] = {}
    texts = ("" if pandas.isna(one) else spelt(one).strip() for one in distinct)
    cells = [first.setdefault(composed(text), text) for text in texts]

    def fault(k: int, rule: str) -> ValueError:
        return ValueError(f"{place(int(np.argmax(codes == k)))} must {rule}, not {cells[k][:80]!r}")

    values = np.array([as_number(cell) for cell in cells])
    if np.isfinite(values).any():
        for k in np.flatnonzero(~np.isfinite(values))[:1]:
            raise fault(int(k), "hold a number, as others do")
        whole = np.all((values == values.round()) & (np.abs(values) < 2**53))
        return values.astype(np.int64 if whole else float)[codes], ()
    spellings: dict[str, str] = {}
    for j, cell in enumerate(cells):
        key = unicodedata.normalize("NFKC", cell).casefold().rstrip(".,;")
        if key in _NO_CLASS or not key.isprintable():
            raise fault(j, "name a class")
        if spellings.setdefault(key, cell) != cell:
            raise fault(j, f"be spelt {spellings[key]!a} as before")
    numbers = {name: number for number, name in enumerate(sorted({*cells}))}
    return np.array([numbers[cell] for cell in cells], np.int64)[codes], tuple(numbers)


def split_columns(
    names: Sequence[str], label_column: str | None, ignored: Sequence[str], source: object
) -> tuple[list[int], list[int]]:
    """The places of the feature columns, and those of the label columns.

    `label_column` may name several, with commas between them. A column to ignore may be given by
    its place, counted from 1.
    """
    plain = [folded(name) for name in names]
    place = partial(column_named, columns=plain, source=source)
    counted = {str(k + 1): k for k in range(len(names))}
    left_out = {
        counted[name] if name in counted and name not in plain else place(name) for name in ignored
    }
    key = str(label_column or "label")
    keys = [key] if folded(key) in plain else key.split(",") if label_column else []
    labels = [k for k in map(place, keys) if k not in left_out]
    features = [k for k in range(len(names)) if k not in labels and k not in left_out]
    if not features:
        raise ValueError(f"{source} must have a column of features, but has only {names[:20]}")
    return features, labels


def column_named(name: str, columns: list[str], source: object) -> int:
    """The place of the one column of that name. The `columns` are `folded` already."""
    if (count := columns.count(folded(name))) != 1:
        raise ValueError(f"{source} must have one column {name!r}, but has {count}")
    return columns.index(folded(name))


def places_of(wanted: Sequence[str], names: Sequence[str], owner: str) -> list[int]:
    """Where each wanted column is among the `names`.

    Failing the exact name, case is ignored, and a space is an underscore, as LightGBM writes it.
    """
    exact, loose = defaultdict(list), defaultdict(list)
    for place, name in enumerate(names):
        exact[name].append(place)
        loose[_folded(name)].append(place)
    if list(wanted) == list(names):
        return list(range(len(names)))
    own = dict(zip(wanted, spelt_as(wanted, exact), strict=True))
    found = {name: exact[own[name]] or loose[_folded(name)] for name in wanted}
    for name in (name for name in wanted if len(found[name]) != 1):
        raise ValueError(
            f"{owner} must have one column {name!r}, but has {len(found[name])}. Its columns are "
            f"{', '.join(names[:30])}{', …' * (len(names) > 30)}"
        )
    places = [found[name][0] for name in wanted]
    require(len({*places}) == len(places), "the columns", "have distinct names", wanted)
    return places


def _folded(name: str) -> str:
    return composed(name).strip().casefold().replace(" ", "_")
