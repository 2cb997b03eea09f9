"""Weights on a lattice that stay below a noise's density, wherever between nodes it is centred.

A query of the map is spread around its node by a tent: the law of linear interpolation. A shift
between nodes is treated as the same interpolation of the nodes around it. So weights c on the
offsets between nodes act, at an offset y between a query and a shift, as E c(y + ξ). Along each
axis ξ has mean 0, variance at most h²/2 and size below 2h, for a spacing h. The weights here make
that at most the density q(y), at every y. The mass that they leave out is counted against the
class.
"""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache, reduce

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from rsframe.numerics import margins
from rsframe.numerics.arrays import Floats
from rsframe.numerics.validation import require
from rsframe.smoothing.noise import Noise, RadialNoise, smoothing_law

Density = Callable[[Floats], Floats]

_KNOTS = 16  # Of the table of a profile, within the reach of ξ.
_BETWEEN = np.array([0, 0.001, 0.25, 0.5, 0.75])
_MOST_TRANSFORMED = 2**26  # The largest array of an FFT.
_MOST_DENSE = 4096  # The longest axis that a matrix convolves.
_NEGLIGIBLE = 1e-5  # The share of its top at which a profile's table ends.


def density_of(noise: Noise, dim: int) -> tuple[Density, int]:
    """A non-increasing density as a function of length, and the dimension that it lives in.

    That is 1 where the coordinates are independent, and then the noise's is the product.
    """
    if noise.coordinate_density(np.zeros(1)) is not None:
        return _of_coordinate(noise), 1
    if not isinstance(noise, RadialNoise):
        raise ValueError(
            f"the map needs the density of {noise}: make it a RadialNoise, or give it a "
            "coordinate_density. NC needs neither"
        )
    law = smoothing_law(noise, dim)
    return lambda t: np.exp(law.log_level(t)) / _sphere(dim), dim


@lru_cache(maxsize=64)
def _of_coordinate(noise: Noise) -> Density:
    def density(t: Floats) -> Floats:
        """The smaller of the two sides, so that a density that is not symmetric is still safe."""
        with np.errstate(all="ignore"):
            sides = np.array([noise.coordinate_density(sign * t) for sign in (1, -1)], float)
        return np.asarray(sides.min(axis=0))

    t = np.geomspace(1e-15, 1e15, 200_001)
    q, name = density(t), f"{type(noise).__name__}.coordinate_density"
    if not (np.all(np.isfinite(q)) and q.min() >= 0 and np.all(np.diff(q) <= 1e-9 * q[:-1])):
        raise ValueError(f"the map needs {name} to be finite, and never to rise from 0 outward")
    mass = 2 * float(q[1:] @ np.diff(t))  # That is a little too small, since q does not rise.
    require(mass <= 1, name, "have a total mass of 1", mass)
    return density


def _sphere(dim: int) -> float:
    """The area of the unit sphere."""
    return float(2 * math.pi ** (dim / 2) / math.gamma(dim / 2))


def _most_mean(profile: Floats, window: int, variance: float) -> Floats:
    """At each knot, an upper bound on the mean of a non-increasing profile over a step from there.

    The step has mean 0, that variance and at most `window` knots. A parabola that touches the
    profile and lies above it has the mean value + curvature × variance. At a jump, the largest
    value within reach is the better bound.
    """
    padded = np.pad(profile, window, constant_values=(profile[0], profile[-1]))
    near, steps = sliding_window_view(padded, 2 * window + 1), np.arange(-window, window + 1)
    slope = (near[:, window + 1] - near[:, window - 1]) / 2
    excess = near - profile[:, None] - slope[:, None] * steps
    curvature = (excess / np.maximum(steps**2, 1)).max(axis=1)
    return np.asarray(np.minimum(profile + curvature * variance, near[:, 0]))


def minorant(density: Density, dim: int, spacing: float, most: int) -> Density:
    """The weight c as a function of an offset's length, for offsets of up to `most` nodes an axis.

    A length |y + ξ| is at least |y| plus the part of ξ along y, and the profile does not rise. So
    one dimension settles it, with a step of the same variance and of size below 2h√dim.
    """
    step = 2 * spacing * math.sqrt(dim) / _KNOTS
    t = step * np.arange(most * _KNOTS // 2 + 1)
    # The table is linear between knots, so each knot is lowered by the most that the density sags
    # below that line on either side of it. The least length caps a density that is unbounded at 0.
    samples = density(np.maximum(t[:, None] + step * _BETWEEN, spacing / 2).ravel())
    samples = samples.reshape(len(t), -1)
    q = samples[:, 0]
    sag = np.append(0, (q[:-1, None] + np.diff(q)[:, None] * _BETWEEN - samples[:-1]).max(axis=1))
    q = np.minimum.accumulate(q - np.maximum(sag, np.append(sag[1:], 0)))
    if not q[0] > 0:
        return np.zeros_like
    window = _KNOTS + 2  # Two more cover what lies between knots.
    q = np.append(q[q > _NEGLIGIBLE * q[0]], np.zeros(2 * window))
    variance = spacing**2 / 2 / step**2 * margins.MAP_VARIANCE

    def excess(c: Floats) -> Floats:
        mean = _most_mean(c, window, variance)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(mean > 0, mean / q, 0.0)

    c = q
    for _ in range(2):  # Any non-increasing c is sound below. These steps only make it a good one.
        c = np.minimum.accumulate(c / np.maximum(excess(c), 1))
    # Each weight is divided by the largest excess among the offsets at which it is used.
    worst = sliding_window_view(np.pad(excess(c), window), 2 * window + 1).max(axis=1)
    factor = (1 - margins.MAP_DENSITY) / np.maximum(worst, 1)
    t = step * np.arange(len(c))
    return lambda length: (
        np.interp(length, t, c) * factor[np.minimum(length / step, len(c) - 1).astype(int)]
    )


class Kernel:
    """The weights of a noise, times the volume of a cell, on a lattice with `nodes` per axis."""

    def __init__(self, noise: Noise, dim: int, spacing: float, nodes: int) -> None:
        density, own_dim = density_of(noise, dim)
        self._dim, self._nodes, self._separable = dim, nodes, own_dim == 1
        self._spacing = spacing
        weight = minorant(density, own_dim, spacing, nodes)
        offsets: Floats = spacing * np.arange(nodes, dtype=float)
        half = offsets[: np.flatnonzero(weight(offsets)).max(initial=0) + 1]
        self._offsets = np.append(-half[:0:-1], half)
        self._weight: Density = lambda length: weight(length) * spacing**own_dim

    @cached_property
    def _table(self) -> Floats:
        """Along one axis if the weights are a product; or else over all offsets."""
        squares = [self._offsets**2] * (1 if self._separable else self._dim)
        return self._weight(np.sqrt(reduce(np.add.outer, squares)))

    @property
    def mass(self) -> float:
        """About the share of the noise that the weights keep."""
        if self._separable:
            return float(self._table.sum() ** self._dim)
        t = np.linspace(0, (len(self._offsets) // 2 + 1) * self._spacing, 2000) / self._spacing
        shells = _sphere(self._dim) * t ** (self._dim - 1) * t[1]
        return float(self._weight(t * self._spacing) @ shells)

    @property
    def work(self) -> int:
        """The size of the arrays that `convolve` makes."""
        padding = 0 if self._separable else len(self._offsets) // 2
        return int((self._nodes + padding) ** self._dim)

    def convolve(self, values: Floats, power: int = 1) -> Floats:
        """At each node, the sum over all nodes of `values` times the weight to that power."""
        small = self.work <= _MOST_TRANSFORMED and (self._dim == 1 or self._nodes <= _MOST_DENSE)
        require(small, "the lattice", "have fewer nodes", self._nodes)
        table, half = self._table**power, len(self._offsets) // 2
        if not self._separable or self._dim == 1:
            size = [scipy.fft.next_fast_len(self._nodes + half, real=True)] * self._dim
            full = scipy.fft.irfftn(
                scipy.fft.rfftn(values, size) * scipy.fft.rfftn(table, size), size
            )
            return np.asarray(full[(slice(half, half + self._nodes),) * self._dim])
        gaps = np.abs(np.subtract.outer(*[np.arange(self._nodes)] * 2))
        matrix = np.append(table[half:], np.zeros(self._nodes))[gaps]
        for _ in range(self._dim):  # Each step moves the axis that it is done with to the end.
            values = np.tensordot(values, matrix, (0, 0))
        return values

    def largest(self, per_block: Floats) -> Floats:
        """At each node, an upper bound on the largest product of a weight and its block's value."""
        side, half = self._nodes // len(per_block), len(self._offsets) // 2
        # A weight is at most a product of one factor per axis. If it is no product itself, it is at
        # most the largest weight with any one of its offsets, and so their geometric mean.
        along = self._table.reshape(len(self._table), -1).max(axis=1)[half:]
        along = along if self._separable else along ** (1 / self._dim)
        envelope = np.append(np.maximum.accumulate(along[::-1])[::-1], np.zeros(self._nodes))
        first, node = side * np.arange(len(per_block))[:, None], np.arange(self._nodes)
        factors = envelope[np.maximum(np.maximum(first - node, node - (first + side - 1)), 0)]
        values = per_block
        for _ in range(self._dim):
            products = (
                part[..., None] * factor for part, factor in zip(values, factors, strict=True)
            )
            values = reduce(lambda top, new: np.maximum(top, new, out=top), products)
        return values
