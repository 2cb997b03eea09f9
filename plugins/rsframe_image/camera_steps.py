"""The steps of a camera, on NumPy or torch batches of (rows, channels, height, width).

An amount t has one value for each row, as (rows, 1, 1, 1).
"""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np
from array_api_compat import array_namespace, device
from numpy.typing import NDArray

from rsframe.numerics import Array, Floats, constant

WARPS = frozenset({"rotation", "zoom", "shear", "right", "down"})
RADIANS = math.pi / 180


def photographed(x: Array, t: Mapping[str, Array]) -> Array:
    """The pictures after each change that `t` has an amount for."""
    if WARPS & t.keys():
        x = warped(x, t)
    if "blur" in t:
        weights = blur_weights(abs(t["blur"]))
        for axis in (2, 3):
            x = sum(w * pair for w, pair in zip(weights, neighbours(x, axis), strict=False))
    if "brightness" in t:
        x = clipped(x * (1 + t["brightness"]))
    if "offset" in t:
        x = clipped(x + t["offset"])
    if "contrast" in t:
        x = x + t["contrast"] * (x - grey_mean(x))
    return clipped(x) ** (1 + t["gamma"]) if "gamma" in t else clipped(x)


def clipped(x: Array) -> Array:
    return x.clip(0, 1)


@lru_cache(maxsize=16)
def offsets(height: int, width: int) -> tuple[Floats, Floats]:
    """Each row's place below the centre, as (height, 1), and each column's to the right of it."""
    rows, columns = (np.arange(-(size - 1) / 2, size / 2, dtype=float) for size in (height, width))
    return rows[:, None], columns


def warped(x: Array, t: Mapping[str, Array]) -> Array:
    """Each pixel of the result comes from its place with the warp's steps undone, last first."""
    xp, some = array_namespace(x), next(iter(t.values()))
    angle, zoom, shear, right, down = (
        t.get(name, 0 * some) for name in ("rotation", "zoom", "shear", "right", "down")
    )
    row, column = (constant(places, some) for places in offsets(*x.shape[2:]))
    row, column = row - down, column - right
    cos, sin = xp.cos(angle * RADIANS) / (1 + zoom), xp.sin(angle * RADIANS) / (1 + zoom)
    row, column = cos * row + sin * column, cos * column - sin * row
    return _sampled(x, row, column - xp.tan(shear * RADIANS) * row)


def _sampled(x: Array, row: Array, column: Array) -> Array:
    """Bilinear values at places from the centre, each (rows, 1, height, width), among zeros."""
    xp, (count, channels, height, width) = array_namespace(x), x.shape
    # With one zero before each side and two behind it, every place has its four neighbours.
    padded = xp.zeros((count, channels, height + 3, width + 3), dtype=x.dtype, device=device(x))
    padded[:, :, 1:-2, 1:-2] = x
    row = (row + (height + 1) / 2).clip(0, height + 1)
    column = (column + (width + 1) / 2).clip(0, width + 1)
    top, left = xp.floor(row), xp.floor(column)
    planes = xp.reshape(xp.arange(count * channels, device=device(x)), (count, channels, 1, 1))
    within = xp.astype(top, xp.int64) * (width + 3) + xp.astype(left, xp.int64)
    corner = xp.reshape(planes * (height + 3) * (width + 3) + within, (-1,))
    pixels, lower, further = xp.reshape(padded, (-1,)), row - top, column - left

    def across(first: int) -> Array:
        one, next_one = (xp.reshape(pixels[k:][corner], x.shape) for k in (first, first + 1))
        return (1 - further) * one + further * next_one

    return (1 - lower) * across(0) + lower * across(width + 3)


def blur_weights(sigma: Array) -> list[Array]:
    """The weight of the pixel itself, of the two at distance 1 together, of those at 2, …"""
    xp = array_namespace(sigma)
    cutoff, spread = xp.ceil(3 * sigma), 2 * sigma.clip(0.01) ** 2  # Below 0.01, weights are 0.
    distances = range(int(xp.max(cutoff)) + 1)
    weights = [xp.exp(-(d**2) / spread) * (d <= cutoff) * (2 if d else 1) for d in distances]
    total = sum(weights)
    return [weight / total for weight in weights]


def neighbours(x: Array, axis: int) -> Iterator[Array]:
    """Each pixel, then the mean of the two at distance 1 along the axis, of those at 2, …"""
    xp, size, distance = array_namespace(x), x.shape[axis], 0
    yield x
    while True:
        distance += 1
        sides = (constant(_mirrored(size, step), x) for step in (-distance, distance))
        yield sum(xp.take(x, places, axis=axis) for places in sides) / 2


@lru_cache(maxsize=256)
def _mirrored(size: int, step: int) -> NDArray[np.int64]:
    """The places `step` further on. A mirror stands on the first pixel, and one on the last."""
    return np.pad(np.arange(size), abs(step), "reflect")[abs(step) + step :][:size]


def grey_mean(x: Array) -> Array:
    """The mean of each picture, with three channels weighted as red, green and blue."""
    xp = array_namespace(x)
    means = xp.mean(x, axis=(2, 3), keepdims=True)
    if x.shape[1] == 3:
        return 0.2989 * means[:, :1] + 0.587 * means[:, 1:2] + 0.114 * means[:, 2:]
    return xp.mean(means, axis=1, keepdims=True)
