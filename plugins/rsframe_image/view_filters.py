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
from scipy import special

from rsframe.numerics import Array, Floats, constant

_BLUR = 2  # The standard deviation of all blurs together, in the view's pixels.
_REDUCING = 0.5  # That of the first, in the reduced picture's pixels.
_LEAST = 0.5  # A narrower Gaussian would fall between the pixels that it reads.
_SPLINE_VARIANCE = 0.25  # That of the quadratic B-spline.
_FINER = 1.25  # How much finer than the view the picture is while it is turned.
# A pixel's surroundings are weighed by a Gaussian. Its deviation, as a share of the view's side:
_SURROUNDINGS = 0.1
_FLATTENED = 0.8  # The share of its surroundings' mean that a pixel loses.
_FAINT, _STRONG = 0.04, 0.1  # Any contrast well above _FAINT is scaled to _STRONG.
_BEYOND = 16  # How far the second blur reaches, in the reduced picture's pixels.
_RIM = 1  # The width of the disc's soft edge before the blur, in the view's pixels.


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
def _from_centre(count: int) -> Floats:
    return np.hypot(_centres(count), _centres(count)[:, None])


@lru_cache(maxsize=16)
def _disc(size: int) -> tuple[Floats, Floats, Any]:
    """The place across and the place down of each pixel within the disc.

    Last comes, for each pixel of the whole view, its number among those, or 0 outside the disc.
    """
    (across, down), inside = np.meshgrid(_centres(size), _centres(size)), _from_centre(size) < 0.5
    return across[inside], down[inside], np.where(inside.ravel(), np.cumsum(inside) - 1, 0)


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

    # Cut the disc, less its mean, before the blur. Otherwise the blur would reach past the disc,
    # and the disc would have to be smaller.
    inwards = 0.5 - constant(_from_centre(side), span) / span[:, None, None, None]
    cut = xp.clip(inwards * (size / _RIM), 0, 1)
    cut_sum = xp.reshape(clipped, (rows, channels, -1)) @ xp.reshape(cut, (rows, -1, 1))
    clipped -= (xp.mean(cut_sum, axis=1) / xp.sum(cut, axis=(2, 3)))[..., None, None]
    clipped *= cut

    # Scale and blur at once, across and then down. The spline needs a border of one more pixel.
    within, span = math.ceil(_FINER * size), span[:, None] * side
    count = within + 2
    centres = constant(_centres(count), span) * (span * (count / within)) + (side - 1) / 2
    variance = span**2 * ((_BLUR / size) ** 2 - _SPLINE_VARIANCE / within**2) - _REDUCING**2
    deviation = xp.sqrt(xp.clip(variance, _LEAST**2, None))[..., None]
    # The cut picture is 0 beyond its border too, and those pixels take their share of the weights.
    scaling = _gaussian_rows(centres + _BEYOND, side + 2 * _BEYOND, deviation)
    scaling = scaling[..., _BEYOND:-_BEYOND]
    scaled = xp.reshape(clipped, (rows, -1, side)) @ scaling.mT
    scaled = (scaling * gain[:, None, None])[:, None] @ xp.reshape(scaled, (rows, -1, side, count))

    across, down, numbers = (constant(one, scaled) for one in _disc(size))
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

    return _evened(xp.reshape(turned[..., numbers], (rows, channels, size, size)))


def _evened(views: Array) -> Array:
    """Each pixel's contrast with its surroundings, with faint edges raised and strong ones lowered.

    Libraries cut pixels off at 8 bits, which darkens whole regions by up to a level, though not
    those that are clipped. Taking off the surroundings removes most of that. Resampling errs most
    where the contrast is strong, so lowering the contrast there keeps the slack small. And faint
    edges, such as a pale shirt's on a sheet, would otherwise be lost in the noise.
    """
    xp = array_namespace(views)
    inside, smoothing, share = (constant(one, views) for one in _surroundings(views.shape[-1]))
    views = views * inside
    views -= (_FLATTENED * share) * (smoothing @ views @ smoothing.T)
    energy = share * (smoothing @ xp.mean(views * views, axis=1, keepdims=True) @ smoothing.T)
    return views * (_STRONG / xp.sqrt(_FAINT**2 + energy)) + 0.5


@lru_cache(maxsize=16)
def _surroundings(size: int) -> tuple[Floats, Floats, Floats]:
    """The disc, a matrix that smooths along an axis, and a factor that makes up for the rim."""
    inwards = (0.5 - _from_centre(size)) * size
    weight = (inwards > 0) * special.ndtr((inwards - _RIM / 2) / _BLUR)  # The rim after the blur.
    smoothing = _gaussian_rows(np.arange(float(size)), size, _SURROUNDINGS * size)
    return np.where(inwards > 0, 1.0, 0.0), smoothing, weight / (smoothing @ weight @ smoothing.T)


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
