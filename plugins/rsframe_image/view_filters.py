"""How a photograph becomes a view, on any backend.

Views must compose: the view of a picture that was really changed has to lie close to a view of the
original. So each view is blurred by the same Gaussian, measured in the view's own pixels, whatever
its zoom. Three steps share that blur, and their variances add up: reducing the photograph, scaling
it, and the spline through which it is turned.
"""

import math
import operator
from collections.abc import Iterable
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device

from rsframe.numerics import Array, Floats, constant

BLUR = 1.5  # The standard deviation of all blurs together, in the view's pixels.
_REDUCING = 0.5  # That of the first, in the reduced picture's pixels.
_LEAST = 0.5  # A narrower Gaussian would fall between the pixels that it reads.
_SPLINE_VARIANCE = 0.25  # That of the quadratic B-spline.
_FINER = 1.25  # How much finer than the view the picture is while it is turned.
_SURROUNDINGS, _FLATTENED = 0.05, 0.35  # A deviation as a share of the view's side, and a share.
_RIM = 2  # The width of the disc's soft edge, in the view's pixels.


def _gaussian_rows(centres: Array, count: int, deviation: Array) -> Array:
    """For each centre, weights of the pixels 0 to `count` − 1 that add up to 1."""
    xp = array_namespace(centres)
    pixels = xp.arange(count, dtype=centres.dtype, device=device(centres))
    distances = (centres[..., None] - pixels) / deviation
    # Weights so small that floats lose precision would make every product with them slow.
    weights = xp.exp(xp.minimum(distances * distances, xp.full_like(pixels, 60)) * -0.5)
    return weights / xp.sum(weights, axis=-1, keepdims=True)


@lru_cache(maxsize=16)
def _reducing(pixels: int, shorter: int, side: int) -> Floats:
    centres = _centres(side) * shorter + (pixels - 1) / 2
    rows: Floats = _gaussian_rows(centres, pixels, max(_REDUCING * shorter / side, _LEAST))
    return rows


@lru_cache(maxsize=16)
def _centres(count: int) -> Floats:
    """Those of so many pixels that fill the range from −½ to ½."""
    return (np.arange(count) + 0.5) / count - 0.5


def reduced(batch: Array, side: int) -> Array:
    """The central square of each picture, at `side` × `side` pixels."""
    height, width = batch.shape[-2:]
    if height == width == side:
        return batch
    down, across = (_reducing(n, min(height, width), side) for n in (height, width))
    return constant(down, batch) @ batch @ constant(across, batch).T


@lru_cache(maxsize=16)
def _disc(size: int) -> tuple[Floats, Floats, Floats, Any]:
    """The place across, the place down and the weight of each pixel within the disc.

    Last comes, for each pixel of the whole view, its number among those. Outside the disc it is
    that of a further one, whose weight is 0.
    """
    across, down = (one.ravel() for one in np.meshgrid(_centres(size), _centres(size)))
    weight = np.clip((0.5 - np.hypot(across, down)) * size / _RIM, 0, 1)
    inside = weight > 0
    numbers = np.where(inside, np.cumsum(inside) - 1, inside.sum())
    across, down, weight = (np.append(one[inside], 0.0) for one in (across, down, weight))
    return across, down, weight, numbers


def viewed(
    pictures: Array, turn: Array, span: Array, gain: Array, *, white: float, size: int
) -> Array:
    """The views of reduced pictures, which are (rows, channels, side, side).

    Args:
        turn: for each row, the angle in radians, anticlockwise.
        span: the width of the disc, as a share of the picture's.
        gain: the factor of exposure. Values above `white` are then clipped.
    """
    xp, (rows, channels, side, _) = array_namespace(pictures), pictures.shape
    clipped = xp.minimum(pictures, (white / gain)[:, None, None, None])

    # Scale and blur at once, across and then down. The spline needs a border of one more pixel.
    within, span = math.ceil(_FINER * size), span[:, None] * side
    count = within + 2
    centres = constant(_centres(count), span) * (span * (count / within)) + (side - 1) / 2
    variance = span**2 * ((BLUR / size) ** 2 - _SPLINE_VARIANCE / within**2) - _REDUCING**2
    deviation = xp.sqrt(xp.clip(variance, _LEAST**2, None))[..., None]
    scaling = _gaussian_rows(centres, side, deviation)
    scaled = xp.reshape(clipped, (rows, -1, side)) @ scaling.mT
    scaled = (scaling * gain[:, None, None])[:, None] @ xp.reshape(scaled, (rows, -1, side, count))

    across, down, weight, numbers = (constant(one, scaled) for one in _disc(size))
    cos, sin = xp.cos(turn)[:, None] * within, xp.sin(turn)[:, None] * within
    column, by_column = _spline(cos * across - sin * down + (count - 1) / 2)
    row, by_row = _spline(sin * across + cos * down + (count - 1) / 2)
    planes = xp.reshape(xp.arange(rows * channels, device=device(scaled)), (rows, channels, 1))
    corners, flat = planes * count**2 + (row * count + column), xp.reshape(scaled, (-1,))
    turned = _weighted(
        by_row,
        (
            _weighted(by_column, (flat[i * count + j :][corners] for j in range(3)))
            for i in range(3)
        ),
    )

    mean = xp.sum(turned * weight, axis=(1, 2), keepdims=True) / (channels * xp.sum(weight))
    disc = xp.reshape(((turned - mean) * weight)[..., numbers], (rows, channels, size, size))
    smoothing, share = (constant(one, disc) for one in _surroundings(size))
    return disc - share * (smoothing @ disc @ smoothing.T) + 0.5


@lru_cache(maxsize=16)
def _surroundings(size: int) -> tuple[Floats, Floats]:
    """A matrix that smooths a view along an axis, and the share of the result to take off a pixel.

    Libraries cut pixels off at 8 bits, which darkens whole regions by up to a level, though not
    those that are clipped. Left in the view, that alone would be half of the slack. So a view
    loses its mean, and then a part of what its surroundings share with each pixel. Taking
    off more would hide clothes and the like that differ little from their background.
    """
    _, _, weight, numbers = _disc(size)
    weight = weight[numbers].reshape(size, size)
    smoothing = _gaussian_rows(np.arange(float(size)), size, _SURROUNDINGS * size)
    return smoothing, _FLATTENED * weight / (smoothing @ weight @ smoothing.T)


def _spline(places: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    """The first of the three pixels around each place, and their weights in a quadratic B-spline.

    Its variance is the same at every place. That of linear interpolation is not, which would blur
    a view in a pattern that changes with the angle.
    """
    xp = array_namespace(places)
    nearest = xp.round(places[:, None])
    off = places[:, None] - nearest
    weights = 0.5 * (0.5 - off) ** 2, 0.75 - off * off, 0.5 * (0.5 + off) ** 2
    return xp.astype(nearest, xp.int64) - 1, weights


def _weighted(weights: Iterable[Array], parts: Iterable[Array]) -> Array:
    return reduce(operator.iadd, map(operator.mul, weights, parts))
