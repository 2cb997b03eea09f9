"""Limits on every pixel of a picture, while each of a camera's amounts lies in a range.

Each step takes limits on its input to limits on its output. Every step errs outward, by enough for
a user's own arithmetic in float32, which also dwarfs the rounding of the doubles here.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from typing import TypeAlias

import attrs
import numpy as np
import scipy
from numpy.typing import NDArray

from rsframe.numerics import Floats
from rsframe_image.camera_steps import RADIANS, WARPS, blur_weights, grey_mean, neighbours, offsets

Limits: TypeAlias = tuple[Floats, Floats]
"""The least and the greatest value, of an amount or of each pixel, box by box."""

# The margins for float32, whose own step at 1 is 1.2e-7.
_AMOUNT = 5e-7  # Of 1 + |t|.
_PLACE = 1e-6  # Of the largest number in working out where a pixel comes from.
_RELATIVE = 1e-5  # Of a sum or product of positive numbers, so that black stays black.
_ABSOLUTE = 2e-6  # Of a difference of pixels.
_UNDERFLOW = 1e-30  # What is smaller may become 0, and a small power would magnify the gap.

_CACHED_PIXELS = 2**13  # That are interpolated at a time, so that the work stays in the cache.


def photographed(x: Floats, ranges: Mapping[str, Limits]) -> Limits:
    """Limits on the (channels, height, width) picture after the changes, rounded or not."""
    t = {
        name: (low - _AMOUNT * (1 + abs(low)), high + _AMOUNT * (1 + abs(high)))
        for name, (low, high) in ranges.items()
    }
    below, above = _outward(*(_warped(x, t) if WARPS & t.keys() else (x[None], x[None])))
    if "blur" in t:
        below, above = _outward(*_blurred(below, above, *t["blur"]))
    if "brightness" in t:
        low, high = t["brightness"]
        below, above = _outward(below * (1 + low), above * (1 + high))
    if "offset" in t:
        low, high = t["offset"]
        below, above = _outward(below + (low - _ABSOLUTE), above + (high + _ABSOLUTE))
    if "contrast" in t:
        below, above = _outward(*_contrasted(below, above, *t["contrast"]))
    if "gamma" in t:
        low, high = t["gamma"]
        below, above = _outward(below ** (1 + high), above ** (1 + low))
    # Rounding is monotone, and the margins so far decide a tie both ways. White gets a margin too,
    # since a blur in float32 can leave it just above 1.
    below = np.minimum(below, np.rint(255 * below) * ((1 - _RELATIVE) / 255))
    return below, np.maximum(above, np.rint(255 * above) * ((1 + _RELATIVE) / 255))


def _outward(below: Floats, above: Floats) -> Limits:
    """Both limits clipped to [0, 1], and moved apart by a step's rounding error."""
    below = below.clip(0, 1) * (1 - _RELATIVE) - _UNDERFLOW
    return below.clip(0, 1), (above * (1 + _RELATIVE)).clip(0, 1)


@attrs.frozen
class _Interval:
    """The numbers within `radius` of `middle`. An operation holds all results of its operands."""

    middle: Floats
    radius: Floats

    @classmethod
    def between(cls, low: Floats, high: Floats) -> "_Interval":
        return cls((low + high) / 2, (high - low) / 2)

    def __add__(self, other: "_Interval") -> "_Interval":
        return _Interval(self.middle + other.middle, self.radius + other.radius)

    def __sub__(self, other: "_Interval") -> "_Interval":
        return _Interval(self.middle - other.middle, self.radius + other.radius)

    def __mul__(self, other: "_Interval") -> "_Interval":
        radius = self.radius * (abs(other.middle) + other.radius) + abs(self.middle) * other.radius
        return _Interval(self.middle * other.middle, radius)


def _sources(height: int, width: int, t: Mapping[str, Limits]) -> tuple[_Interval, _Interval]:
    """Where each pixel may come from, from the centre: the warp's steps undone, last first."""
    zero = np.zeros((1, 1, 1, 1))
    rows, columns = offsets(height, width)
    row, column = _Interval(rows + zero, zero), _Interval(columns + zero, zero)
    largest = max(height, width) + zero
    if "down" in t:
        row, column = row - _Interval.between(*t["down"]), column - _Interval.between(*t["right"])
        largest = largest + np.abs([*t["down"], *t["right"]]).max(axis=0)
    if "rotation" in t:
        # Turning by the middle angle first, and then by the rest, is exact to first order.
        angle = _Interval.between(*(RADIANS * end for end in t["rotation"]))
        rest = np.minimum(angle.radius, np.pi)
        middle = _Interval(np.cos(angle.middle), zero), _Interval(np.sin(angle.middle), zero)
        around = (
            _Interval.between(np.cos(rest), 1 + zero),
            _Interval(zero, np.sin(np.minimum(rest, np.pi / 2))),
        )
        for cos, sin in (middle, around):
            row, column = row * cos + column * sin, column * cos - row * sin
    if "zoom" in t:
        low, high = t["zoom"]
        factor = _Interval.between(1 / (1 + high), 1 / (1 + low))
        row, column, largest = row * factor, column * factor, largest / np.minimum(1 + low, 1)
    if "shear" in t:
        slope = _Interval.between(*(np.tan(RADIANS * end) for end in t["shear"]))
        column, largest = column - row * slope, largest * (1 + abs(slope.middle) + slope.radius)
    margin = _Interval(zero, _PLACE * largest)
    return row + margin, column + margin


def _warped(x: Floats, t: Mapping[str, Limits]) -> Limits:
    """The extremes of the bilinear picture over each pixel's box of sources.

    It is linear along each axis between the grid's lines. So over a box that spans at most three
    pixels a side, the extremes are among nine points: the ends and the line between, both ways.
    """
    channels, height, width = x.shape
    padded = np.zeros((channels, height + 4, width + 4))
    padded[:, 1:-3, 1:-3] = x
    row, column = _sources(height, width, t)
    # From here on, the pixels of all boxes are one flat list, and the channels come first.
    spans = np.broadcast_arrays(*_span(row, height), *_span(column, width))
    top, upper, lower, left, near, far = (one.ravel() for one in spans)
    corner, farthest = top * (width + 4) + left, np.maximum(lower, far)
    below, above = np.empty((2, channels, len(corner)))

    def enclose(places: slice | NDArray[np.int64], side: int) -> None:
        down, across = _weights(upper[places], lower[places]), _weights(near[places], far[places])
        below[:, places], above[:, places] = _extremes(padded, corner[places], down, across, side)

    for first in range(0, len(corner), _CACHED_PIXELS):
        enclose(slice(first, first + _CACHED_PIXELS), 2)
    # Four corners are enough unless a line of the grid crosses the box, as it does for few pixels.
    enclose(np.flatnonzero(farthest > 1), 3)

    # Over a wider box, take the extremes of the pixels in a square that holds it.
    size = 3
    while farthest.max() > size - 1:
        smaller, size = size, size * 3 // 2
        wide = (farthest > smaller - 1) & (farthest <= size - 1)
        if wide.any():
            window = {"size": size, "origin": -(size // 2), "mode": "constant", "axes": (1, 2)}
            below[:, wide] = _at(scipy.ndimage.minimum_filter(padded, **window), corner[wide])
            above[:, wide] = _at(scipy.ndimage.maximum_filter(padded, **window), corner[wide])
    shape = channels, -1, height, width
    return below.reshape(shape).swapaxes(0, 1), above.reshape(shape).swapaxes(0, 1)


def _at(picture: Floats, places: NDArray[np.int64]) -> Floats:
    """Each channel's pixels at those flat indices."""
    return picture.reshape(len(picture), -1).take(places, axis=1)


def _extremes(
    padded: Floats,
    corner: NDArray[np.int64],
    down: Sequence[Floats],
    across: Sequence[Floats],
    side: int,
) -> Limits:
    """Over the points between the `side` × `side` pixels from each flat index in `corner` on."""
    lines = [
        _points([_at(padded, corner + (line * padded.shape[2] + k)) for k in range(side)], across)
        for line in range(side)
    ]
    points = [one for column in zip(*lines, strict=True) for one in _points(column, down)]
    return reduce(np.minimum, points), reduce(np.maximum, points)


def _span(place: _Interval, size: int) -> tuple[NDArray[np.int64], Floats, Floats]:
    """The pixel of the padded picture at which the range begins, and its two ends from there."""
    middle = place.middle + (size + 1) / 2
    low, high = ((middle + way).clip(0, size + 1) for way in (-place.radius, place.radius))
    first = np.floor(low)
    return first.astype(np.int64), low - first, high - first


def _weights(low: Floats, high: Floats) -> tuple[Floats, ...]:
    """For `_points`, from ends with 0 ≤ low < 1 and low ≤ high ≤ 2."""
    line = np.minimum(high, 1)
    past = high - line
    return 1 - low, low, 1 - line, line, 1 - past, past


def _points(pixels: Sequence[Floats], weights: Sequence[Floats]) -> tuple[Floats, ...]:
    """Interpolates three pixels at the range's start, at the line within it, and at its end.

    With no line within the range, the second point is its end, and two pixels are enough.
    """
    (first, second, *third), (a, b, c, d, e, f) = pixels, weights
    line = c * first + d * second
    return a * first + b * second, line, *(e * line + f * one for one in third)


def _blurred(below: Floats, above: Floats, low: Floats, high: Floats) -> Limits:
    """Along one axis a blur is s₀ + Σ Tⱼ (sⱼ − sⱼ₋₁), summed by parts.

    Here sⱼ is the mean of the two pixels at distance j, and Tⱼ the weight at distance j or more.
    Tⱼ grows with |t|, also where the cutoff jumps, so each term is extreme at an end of its range.
    No weight is negative, so the blur is monotone in each pixel.
    """
    least = np.maximum(np.maximum(low, -high), 0)
    weights = blur_weights(np.stack([least, np.maximum(-low, high)]))
    tails = list(accumulate(weights[:0:-1]))[::-1]

    def extreme(x: Floats, pick: np.ufunc) -> Floats:
        for axis in (2, 3):
            steps = (far - near for near, far in pairwise(neighbours(x, axis)))
            x = x + sum(pick(*(tail * step)) for tail, step in zip(tails, steps, strict=False))
        return x

    return extreme(below, np.minimum), extreme(above, np.maximum)


def _contrasted(below: Floats, above: Floats, low: Floats, high: Floats) -> Limits:
    """(1 + t) x − t g rises with the pixel x, and is linear in t and in the grey mean g."""
    greys = np.stack([grey_mean(below) * (1 - _RELATIVE), grey_mean(above) * (1 + _RELATIVE)])
    darkest = np.minimum(*((1 + t) * below - np.maximum(*(t * greys)) for t in (low, high)))
    lightest = np.maximum(*((1 + t) * above - np.minimum(*(t * greys)) for t in (low, high)))
    return darkest - _ABSOLUTE, lightest + _ABSOLUTE
