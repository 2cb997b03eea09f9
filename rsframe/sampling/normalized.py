"""Normalisation inside the classifier, after the noise."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import attrs
import numpy as np
from array_api_compat import array_namespace, device

from rsframe.backend import on_host
from rsframe.classifier import BaseClassifier
from rsframe.numerics.types import Array
from rsframe.numerics.validation import require, require_type


def _numbers(values: Any) -> tuple[float, ...]:
    return tuple(on_host(values).astype(float).ravel().tolist())


@attrs.frozen(eq=False)
class Normalized(BaseClassifier):
    """`h` applied to (x − `mean`) / `std`, so that noise and radii stay in the units of the data.

    Each is one number, or one per channel of an image or column of a table.
    """

    h: BaseClassifier
    mean: tuple[float, ...] = attrs.field(converter=_numbers)
    std: tuple[float, ...] = attrs.field(converter=_numbers)
    _placed: dict[Any, tuple[Array, Array]] = attrs.field(factory=dict, init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        require_type("h", self.h, BaseClassifier, "; wrap it in TorchClassifier")
        require(self.mean and np.all(np.isfinite(self.mean)), "mean", "be finite", self.mean)
        usable = self.std and all(0 < value < np.inf for value in self.std)
        require(usable, "std", "be positive and finite", self.std)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.h, self.mean, self.std)

    @property
    def stochastic(self) -> bool:  # type: ignore[override]
        return self.h.stochastic

    @property
    def home(self) -> str:
        return self.h.home

    def settings(self) -> dict[str, Any]:
        return self.h.settings() | {"normalize": [list(self.mean), list(self.std)]}

    @contextmanager
    def session(self, key: int) -> Iterator[None]:
        with self.h.session(key):
            yield

    def batch_size(self, example: Array) -> int:
        return self.h.batch_size(self._normalized(example))

    def sum_over(self, count: Callable[[range], Array], n: int, block: int) -> Array:
        return self.h.sum_over(count, n, block)

    def convert(self, batch: Array) -> Array:
        return batch

    def classify(self, batch: Array) -> Any:
        return self.h.classify(self.h.convert(self._normalized(batch)))

    def _normalized(self, batch: Array) -> Array:
        key = (str(device(batch)), str(batch.dtype), *batch.shape[1:])
        if key not in self._placed:
            rule = f"have one value, or one per channel of the shape {tuple(batch.shape[1:])}"
            sizes = {len(self.mean), len(self.std)}
            require(sizes <= {1, batch.shape[1]}, "normalize", rule, (self.mean, self.std))
            xp, shape = array_namespace(batch), (-1, *[1] * (batch.ndim - 2))
            mean, std = (
                xp.reshape(xp.asarray(values, dtype=batch.dtype, device=device(batch)), shape)
                for values in (self.mean, self.std)
            )
            self._placed[key] = mean, std
        mean, std = self._placed[key]
        result = batch - mean
        result /= std
        return result
