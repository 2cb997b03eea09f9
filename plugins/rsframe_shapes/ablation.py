"""Randomized ablation (Levine and Feizi, 2020)."""

import math
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, Literal

import attrs
import numpy as np
from array_api_compat import array_namespace, device
from scipy import special

import rsframe as rs
from rsframe.numerics import Array, require, whole_from

ROUNDING = 1e-13
"""Added to the chance of keeping a changed place, for the rounding of its product."""


@attrs.frozen
class Ablation(rs.ReplacingNoise):
    """Keeps `keep` places of the input, drawn evenly, and sets the others to `fill`. For ℓ0.

    Args:
        keep: how many places the model sees.
        fill: the value of the others. For token ids, the id of a mask.
        channel_axis: the axis of the input whose entries together are one place, or `None`. By
            default an input of three axes is an image with up to four channels, first or last, and
            in one of fewer axes each entry is a place.
    """

    keep: int = attrs.field(validator=whole_from(1))
    fill: float = 0
    channel_axis: int | Literal["auto"] | None = attrs.field(default="auto", kw_only=True)

    def __attrs_post_init__(self) -> None:
        usable = isinstance(self.fill, Real) and math.isfinite(self.fill)
        require(usable, "fill", "be a finite number", self.fill)
        axis: Any = self.channel_axis
        usable = axis in ("auto", None) or (type(axis) is not bool and isinstance(axis, Integral))
        require(usable, "channel_axis", "be a whole number, None or 'auto'", self.channel_axis)

    def places(self, shape: tuple[int, ...]) -> int:
        return math.prod(self._layout(shape))

    def _layout(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape with 1 in place of the channels."""
        axis = _channel_axis(shape) if self.channel_axis == "auto" else self.channel_axis
        if axis is None:
            return shape
        require(-len(shape) <= axis < len(shape), "channel_axis", f"be an axis of {shape}", axis)
        return tuple(1 if k == axis % len(shape) else size for k, size in enumerate(shape))

    def _require_places(self, dim: int) -> None:
        require(self.keep <= dim, "keep", f"be at most the input's {dim} places", self.keep)

    def sample(self, stream: rs.Stream, count: int, dim: int) -> Array:
        """1 at the places that are kept, and 0 at the others."""
        self._require_places(dim)
        xp, kept = stream.xp, _distinct(stream, count, dim, self.keep)
        mask = xp.zeros((count, dim), dtype=xp.float32, device=device(kept))
        rows = xp.arange(count, device=device(kept))[:, None]
        mask[rows, kept] = xp.ones_like(kept, dtype=xp.float32)
        return mask

    def apply(self, batch: Array, draws: Array) -> Array:
        xp, fill = array_namespace(batch), float(self.fill)
        if xp.isdtype(batch.dtype, "integral"):
            require(fill.is_integer(), "fill", "be a whole number, as the inputs are", self.fill)
            fill = int(self.fill)
        kept = xp.reshape(draws > 0, (len(draws), *self._layout(tuple(batch.shape[1:]))))
        return xp.where(kept, batch, xp.full((), fill, dtype=batch.dtype, device=device(batch)))

    def worst_case(self, p: float, shift: float, dim: int, norm: float) -> float:
        """p less the chance to keep one of r changed places, 1 − C(dim − r, keep)/C(dim, keep).

        Otherwise the model sees the same with the changes as without.
        """
        require(norm == 0, "norm", "be 0 for ablation", norm)
        self._require_places(dim)
        if shift < 1:
            return p
        if shift >= dim - self.keep + 1:
            return 0.0
        log_missed = math.fsum(np.log1p(-math.floor(shift) / (dim - np.arange(self.keep))))
        return max(0.0, p + math.expm1(log_missed) - ROUNDING)


def _channel_axis(shape: tuple[int, ...]) -> int | None:
    """A wrong guess would spread one pixel over several places, so a doubtful shape is refused."""
    if len(shape) < 3:
        return None
    if len(shape) == 3 and (shape[0] <= 4 < shape[2] or shape[0] == shape[2] == 1):
        return 0
    if len(shape) == 3 and shape[2] <= 4 < shape[0]:
        return 2
    raise ValueError(
        f"it is unclear which axis of an input of shape {shape} holds a pixel's channels: give "
        "the ablation a channel_axis, or None if each entry is a place"
    )


def _distinct(stream: rs.Stream, count: int, dim: int, keep: int) -> Array:
    """In each of `count` rows, `keep` different places, with all such sets equally likely."""
    xp, tries = stream.xp, _tries(dim, keep)
    if 2 * tries > dim:
        return xp.argsort(stream.uniform((count, dim), double=True), axis=1)[:, :keep]
    # Sorting all places is slow. So draw a few with repeats, and take the first different ones.
    places = xp.astype(stream.uniform((count, tries), double=True) * dim, xp.int64)
    by_place = xp.sort(places * tries + xp.arange(tries, device=device(places)), axis=1)
    places, turns = by_place // tries, by_place % tries
    turns[:, 1:] += tries * (places[:, 1:] == places[:, :-1])  # A repeat goes to the back.
    return xp.sort(turns * dim + places, axis=1)[:, :keep] % dim


@lru_cache(maxsize=64)
def _tries(dim: int, keep: int) -> int:
    """So many draws hold `keep` different places but with chance 1e-18; or else `dim`.

    Until then, each is new with a chance above 1 − keep/dim. Keeping fewer would be safe anyway.
    """
    tries = keep
    while tries < dim and special.bdtr(keep - 1, tries, 1 - keep / dim) > 1e-18:
        tries += 1 + tries // 50
    return tries
