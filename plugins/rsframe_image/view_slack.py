"""How far a view moves when a picture is really resampled and rounded. This is measured."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rsframe.numerics import Array, Floats, on_host, require
from rsframe_image.layout import image_shape
from rsframe_image.views import Views

_MARGIN = 1.3  # Bicubic warps were seen to move a view 1.27 times as far as any trial.
# The trials below are those at which photographs were seen to move their views the most.
_SLIGHT_TURN, _SLIGHTER_TURNS = 1.3, (0.6, 0.15)  # Degrees.
_SLIGHT_ZOOM = 0.01
_SLIGHT_DARKENINGS = np.geomspace(0.004, 0.04, 24)
_WINDOW_CORNERS = (0, 0, 1), (1, 1, 1), (1, 0, 0)  # 1 is the upper end of an axis.
_LARGEST = 512  # A larger picture is changed at this size, where resampling shows more.
_FILTERS = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC


def slack_of(noise: Views, x: Array) -> float:
    """The most that Pillow's changes of this picture moved a view, in ℓ2, with a margin."""
    x = on_host(x)
    low, high = float(x.min()), float(x.max())
    rule = "have values from 0 to 1. Give --normalize for a model that takes them normalised"
    require(low >= -1e-3 and high <= 1 + 1e-3, "a picture to view", rule, (low, high))
    planes = _central_square(np.reshape(x, image_shape(x.shape)))
    original, largest = noise.prepared(_as_batch(_shrunk(planes))), 0.0
    at = np.unique([_corner(noise.window, ends) for ends in _WINDOW_CORNERS], axis=0)

    def views(picture: NDArray[Any], parameters: Floats) -> NDArray[Any]:
        every = np.broadcast_to(picture, (len(parameters), *picture.shape[1:]))
        return np.asarray(noise.views(every, parameters)).reshape(len(parameters), -1)

    for shares, pictures in _changed(noise, planes):
        expected = views(original, at + noise.parameters(shares))
        for picture in pictures:
            moved = np.linalg.norm(views(noise.prepared(picture), at) - expected, axis=1)
            largest = max(largest, float(moved.max()))
    return math.ceil(1000 * _MARGIN * largest + 1e-9) / 1000


def _corner(box: Floats, ends: tuple[int, ...]) -> Floats:
    return np.asarray(box[ends, range(len(ends))])


def _central_square(x: NDArray[Any]) -> list[Image.Image]:
    """Each channel in 8 bits, without most of what no view reaches."""
    top, left = ((n - min(x.shape[1:])) // 2 for n in x.shape[1:])
    x = x[:, top : x.shape[1] - top, left : x.shape[2] - left]
    return [Image.fromarray(np.rint(one.clip(0, 1) * 255).astype(np.uint8)) for one in x]


def _shrunk(planes: list[Image.Image]) -> list[Image.Image]:
    if min(planes[0].size) <= _LARGEST:
        return planes
    return [one.resize((_LARGEST, _LARGEST), Image.Resampling.BICUBIC) for one in planes]


def _as_batch(planes: list[Image.Image]) -> NDArray[Any]:
    return np.stack([np.asarray(one, np.float32) for one in planes])[None] / 255


def _share(amount: float, size: float) -> float:
    """The amount as a share of a change's size, as far as that size allows it."""
    return min(1.0, amount / size) if size else 0.0


def _exposed(x: NDArray[Any], factor: float) -> NDArray[Any]:
    """The levels from 0 to 255. Pillow cuts off the fraction, and does not round."""
    return np.asarray(np.floor(x * np.float32(255 * factor) + 1e-3).clip(0, 255))


def _changed(noise: Views, whole: list[Image.Image]) -> Iterator[tuple[Floats, list[Any]]]:
    """Changes as shares of the sizes, each with the picture that each filter makes of it."""
    planes, brightened = _shrunk(whole), None
    if noise.brightness and planes is not whole:
        # A brighter exposure clips fine highlights, which shrinking would first average away.
        levels = _exposed(np.arange(256, dtype=np.float32) / 255, 1 + noise.brightness)
        brightened = _shrunk([one.point(levels.astype(int).tolist()) for one in whole])
    turns, zooms, exposures = ((-1.0, 1.0) if size else (0.0,) for size in noise.sizes)
    # A filter's errors beat against the pixels, and slow beats pass the blur. So the slightest
    # changes can move a view the most.
    slight = _share(_SLIGHT_TURN, noise.rotation)
    warps = {*itertools.product(turns, zooms), *((slight, zoom) for zoom in (*zooms, zooms[0] / 2))}
    warps |= {(_share(turn, noise.rotation), 0.0) for turn in _SLIGHTER_TURNS}
    warps.add((0.0, _share(_SLIGHT_ZOOM, noise.zoom)))
    for turn, zoom in sorted(warps):
        angle, scale = math.radians(turn * noise.rotation), 1 + zoom * noise.zoom
        cos, sin = math.cos(angle) / scale, math.sin(angle) / scale
        x, y = planes[0].width / 2, planes[0].height / 2
        matrix = cos, -sin, x - cos * x + sin * y, sin, cos, y - sin * x - cos * y
        size, affine = planes[0].size, Image.Transform.AFFINE
        warped = [
            _as_batch([one.transform(size, affine, matrix, f) for one in planes]) for f in _FILTERS
        ]
        for exposure in exposures:
            exposed = [_exposed(one, 1 + exposure * noise.brightness) / 255 for one in warped]
            if brightened and exposure > 0:
                moved = [one.transform(size, affine, matrix, _FILTERS[0]) for one in brightened]
                exposed.append(_as_batch(moved))
            yield np.array([turn, zoom, exposure]), exposed
    # At a factor near 1, cutting off the fraction makes broad bands in a sky, which pass the blur.
    unwarped = _as_batch(planes)
    for darker in sorted({_share(one, noise.brightness) for one in _SLIGHT_DARKENINGS} - {0}):
        yield np.array([0, 0, -darker]), [_exposed(unwarped, 1 - darker * noise.brightness) / 255]
