"""The threat of shifts within a given subspace."""

import math
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.numerics.arrays import Floats, on_host
from rsframe.numerics.validation import require
from rsframe.smoothing.threat import Shape, Span, orthonormal

_MOST_NUMBERS = 2**22


def _rows(basis: Any) -> tuple[tuple[float, ...], ...]:
    require(not isinstance(basis, str), "basis", "be an array, or in a spec a .npy file", basis)
    rows = on_host(basis)
    require(rows.ndim >= 2 and rows.size, "basis", "have one row per direction", rows.shape)
    rule = f"hold at most {_MOST_NUMBERS:,} numbers, since a run file stores it; subclass Span"
    require(rows.size <= _MOST_NUMBERS, "basis", rule, rows.size)
    return tuple(map(tuple, rows.astype(float).reshape(len(rows), -1).tolist()))


@attrs.frozen(cache_hash=True, repr=False)
class Subspace(Span):
    """Shifts within the span of the rows of `basis`, which need not be orthonormal.

    Each row is flat or has the input's shape. A radius is in the input's own ℓ2, and is about the
    ordinary smoothed classifier, so it compares with Cohen's.
    """

    basis: tuple[tuple[float, ...], ...] = attrs.field(converter=_rows)

    def __attrs_post_init__(self) -> None:
        self._used  # noqa: B018  Computed now, to refuse a basis that spans nothing.

    @cached_property
    def _used(self) -> tuple[int, NDArray[np.int64]]:
        """The dimension of the span, and the coordinates that a shift can change."""
        rows = np.array(self.basis)
        return len(orthonormal(rows)), np.flatnonzero(rows.any(axis=0))

    @property
    def along_axes(self) -> bool:
        return self._used[0] == len(self._used[1])

    @property
    def name(self) -> str:
        return f"a subspace of dimension {self._used[0]}"

    def directions(self, shape: Shape) -> Floats:
        return np.array(self.basis)

    def coordinates(self, shape: Shape) -> NDArray[np.int64]:
        size, own = math.prod(shape), len(self.basis[0])
        require(own == size, "each row of basis", f"have the input's size {size}", own)
        return self._used[1]

    def __repr__(self) -> str:
        return f"Subspace(<{len(self.basis)} rows of {len(self.basis[0])}>)"
