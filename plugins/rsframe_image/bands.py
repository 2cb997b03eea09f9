"""Band smoothing (Levine and Feizi, 2020, "(De)Randomized Smoothing")."""

import math
from numbers import Real

import attrs
import numpy as np
from array_api_compat import array_namespace, device

import rsframe as rs
from rsframe.numerics import Array, require, whole_from
from rsframe_image.layout import require_channels_first

MOST_COLUMNS = 2**16


@attrs.frozen
class Bands(rs.FiniteNoise):
    """Keeps `width` neighbouring columns and sets the rest to `fill`. For stickers.

    The columns are the last axis. One band starts at each, and the last ones wrap around.

    Args:
        width: how many columns the model sees at once.
        fill: the value of the others. One that no input holds lets a model tell blank from black.
            For token ids, the id of a mask.
        threshold: a band whose top class has a lower probability does not vote.
    """

    default_certifier = "sticker"

    width: int = attrs.field(validator=whole_from(1))
    fill: float = 0
    threshold: float = 0.3

    def __attrs_post_init__(self) -> None:
        usable = isinstance(self.fill, Real) and math.isfinite(self.fill)
        require(usable, "fill", "be a finite number", self.fill)
        usable = isinstance(self.threshold, Real) and 0 <= self.threshold < 1
        require(usable, "threshold", "be a probability below 1", self.threshold)

    def places(self, shape: tuple[int, ...]) -> int:
        require_channels_first(shape)
        self._require_columns(shape[-1])
        return shape[-1]

    def _require_columns(self, columns: int) -> None:
        rule = f"be less than the {columns} columns of the input's last axis"
        require(self.width < columns, "width", rule, self.width)
        rule = f"number at most {MOST_COLUMNS:,}, as each takes a query"
        require(columns <= MOST_COLUMNS, "the columns", rule, columns)

    def draws(self, numbers: Array, dim: int) -> Array:
        """1 in the columns of the band that starts at each of `numbers`, and 0 in the others."""
        self._require_columns(dim)
        xp = array_namespace(numbers)
        from_start = (xp.arange(dim, device=device(numbers)) - numbers[:, None]) % dim
        return xp.astype(from_start < self.width, xp.float32)

    def apply(self, batch: Array, draws: Array) -> Array:
        xp, fill = array_namespace(batch), float(self.fill)
        if xp.isdtype(batch.dtype, "integral"):
            require(fill.is_integer(), "fill", "be a whole number, as the inputs are", self.fill)
            fill = int(self.fill)
        kept = xp.astype(draws > 0, batch.dtype).reshape(len(draws), *[1] * (batch.ndim - 2), -1)
        return batch * kept + (fill - fill * kept)  # As inputs are finite, this is a quick `where`.

    def votes(self, scores: Array) -> Array:
        """Whether the top class's probability reaches the threshold.

        Each row is read by itself as probabilities or as logits. Were that decided for a whole
        batch, a sticker could change the votes of bands that it does not touch.
        """
        xp = array_namespace(scores)
        scores = xp.astype(scores, xp.result_type(scores.dtype, xp.float32))
        top = xp.max(scores, axis=1)
        with np.errstate(all="ignore"):  # Scores that are not finite are refused later.
            probabilities = xp.all(scores >= 0, axis=1) & (abs(xp.sum(scores, axis=1) - 1) < 0.01)
            of_logits = 1 / xp.sum(xp.exp(scores - top[:, None]), axis=1)
        return xp.where(probabilities, top, of_logits) >= self.threshold

    def worst_case(self, p: float, shift: float, dim: int, norm: float) -> float:
        """The class's share of the bands, less `width` of them for each column that changes."""
        require(norm == 0, "norm", "be 0 for bands", norm)
        self._require_columns(dim)
        return max(0.0, p - math.floor(min(shift, dim)) * self.width / dim)
