"""Changes that are added to an image. They leave the smoothed classifier as it is."""

import math
from collections.abc import Mapping

import attrs
import numpy as np
from numpy.typing import NDArray

import rsframe as rs
from rsframe.numerics import Floats, require, whole_from
from rsframe_image.layout import image_shape, require_room

_MOST_WAVES = 256


def _offset(whose: str, where: str) -> rs.Change:
    name = f"{whose} offset"
    return rs.Change(
        name, name + " of up to ±{}, the same for all pixels, unclipped", brief=f"±{{}} {where}"
    )


class _Light(rs.Span):
    """Light that is added without clipping, so pixels may leave [0, 1], unlike in a real photo."""

    @property
    def name(self) -> str:
        return f"unclipped {super().name}"


@attrs.frozen
class Brightness(_Light):
    """One offset, added to every pixel and channel, unclipped. `Camera(offset=…)` clips."""

    def directions(self, shape: tuple[int, ...]) -> Floats:
        return np.ones((1, *image_shape(shape)))

    def per_unit(self, shape: tuple[int, ...]) -> Mapping[str, float]:
        return {_offset("one", "on all pixels"): math.prod(shape) ** -0.5}


@attrs.frozen
class ColorCast(_Light):
    """One offset for each channel, unclipped."""

    def directions(self, shape: tuple[int, ...]) -> Floats:
        channels, height, width = image_shape(shape)
        require_room(channels, shape)
        return np.repeat(np.eye(channels), height * width, axis=1)

    def per_unit(self, shape: tuple[int, ...]) -> Mapping[str, float]:
        return {
            _offset("a single channel's", "on one channel"): math.prod(shape[-2:]) ** -0.5,
            _offset("all channels' common", "on all channels"): math.prod(shape) ** -0.5,
        }


@attrs.frozen
class Lighting(_Light):
    """Uneven light, unclipped and the same in all channels: a mix of the lowest `waves` cosines.

    The first is constant, the second runs from left to right, and the third from top to bottom.
    """

    waves: int = attrs.field(default=3, validator=[whole_from(1), attrs.validators.le(_MOST_WAVES)])

    def directions(self, shape: tuple[int, ...]) -> Floats:
        channels, height, width = image_shape(shape)
        rule = f"be at most the image's {height * width} pixels"
        require(self.waves <= height * width, "waves", rule, self.waves)
        require_room(self.waves, shape)
        pairs = np.ndindex(min(height, self.waves), min(width, self.waves))
        lowest = sorted(pairs, key=lambda pair: (pair[0] ** 2 + pair[1] ** 2, pair))[: self.waves]

        def wave(half_periods: int, size: int) -> Floats:
            return np.cos(np.pi * half_periods * (np.arange(size) + 0.5) / size)

        planes = [np.outer(wave(down, height), wave(across, width)) for down, across in lowest]
        return np.repeat(np.array(planes)[:, None], channels, axis=1)

    def per_unit(self, shape: tuple[int, ...]) -> Mapping[str, float]:
        name = "a mix of those waves"
        phrase = name + " of up to {} in root mean square over the pixels, unclipped"
        return {rs.Change(name, phrase, brief="{} in root mean square"): math.prod(shape) ** -0.5}


@attrs.frozen
class Patch(rs.Span):
    """Any change within a square of `size` pixels a side, whose corner is at `top` and `left`."""

    top: int = attrs.field(validator=whole_from(0))
    left: int = attrs.field(validator=whole_from(0))
    size: int = attrs.field(validator=whole_from(1))

    def coordinates(self, shape: tuple[int, ...]) -> NDArray[np.int64]:
        _, height, width = full = image_shape(shape)
        bottom, right = self.top + self.size, self.left + self.size
        rule = f"lie within the image of {height} by {width}"
        require(bottom <= height and right <= width, "the patch", rule, self)
        places = np.arange(math.prod(full)).reshape(full)
        return places[:, self.top : bottom, self.left : right].ravel()
