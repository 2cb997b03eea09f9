"""The map's probe: dense where the lead is thin, and sparse where it is safe.

A probe of density Q bounds the lead at a shift to within about √(2L·‖q‖²/(n·Q)), for a noise q and
L = ln(1/alpha). So each shift needs a density that goes as 1/lead², and the radius to aim for is
the largest whose needs add up to the budget.
"""

import math
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
import scipy

from rsframe.bounds.kernels import Kernel
from rsframe.certifiers.planning.map_pilot import MapPilot, directions
from rsframe.evidence.lattice import WEIGHTS, LatticeProbe
from rsframe.numerics.arrays import Floats
from rsframe.smoothing.noise import Noise


class _Sizes(NamedTuple):
    """Per axis: the probe's blocks, and in each the forecast's cells and the most nodes."""

    blocks: int
    cells: int
    most_nodes: int


_SIZES = {1: _Sizes(128, 8, 128), 2: _Sizes(40, 4, 24), 3: _Sizes(18, 2, 8), 4: _Sizes(10, 2, 6)}
# The share of a comfortable lead that may go to sampling error. Failing there, deep inside the
# radius, would lose most of it.
_TRUST = 0.45
_SPARSEST = 1 / 24  # Of the greatest need, in case the fit has missed a boundary.
_SCATTER = 0.3  # The standard errors by which the lowest of many estimates falls short.
_RIM = 2.8  # The sigmas that the lattice reaches beyond the shifts.
_GOOD_MASS = 0.99  # A finer lattice is not worth its time.
_MOST_WORK = 13_000_000


def farthest(dim: int, scale: float, n: int, alpha: float) -> float:
    """About the longest shift that the budget and the lattice allow on a faultless classifier."""
    ball = math.pi ** (dim / 2) / math.gamma(dim / 2 + 1)
    volume = n * _TRUST**2 / _price(dim, scale, alpha)
    lattice = 0.3 * scale * _SIZES[dim].blocks * _SIZES[dim].most_nodes
    return float(max(3 * scale, min((volume / ball) ** (1 / dim), lattice)))


def _price(dim: int, scale: float, alpha: float) -> float:
    """The queries per unit of volume that settle a lead of 1, taking ‖q‖² for a Gaussian's."""
    errors = math.sqrt(2 * math.log(1 / alpha)) + _SCATTER
    return float(errors**2 / (4 * math.pi * scale**2) ** (dim / 2))


@lru_cache(maxsize=256)
def _lattice(noise: Noise, dim: int, extent: float) -> tuple[int, float, float]:
    """The nodes per block, their spacing, and the noise's mass that their weights leave out."""
    sizes = _SIZES[dim]
    found = 1, 0.0, 1.0
    for side in sorted({math.ceil(sizes.most_nodes * k / 12) for k in (1, 2, 3, 4, 6, 8, 10, 12)}):
        spacing = float(f"{2 * extent / (sizes.blocks * side):.4g}")
        kernel = Kernel(noise, dim, spacing, sizes.blocks * side)
        if found[1] and kernel.work > _MOST_WORK:
            break
        found = side, spacing, 1 - kernel.mass
        if kernel.mass >= _GOOD_MASS:
            break
    return found


def design_lattice(
    pilot: MapPilot, noise: Noise, dim: int, norm: float, scale: float, n: int, alpha: float
) -> tuple[LatticeProbe, float]:
    """The probe for `n` queries, and the radius that the pilot's fit expects of it."""
    sizes = _SIZES[dim]
    cells, seen = sizes.blocks * sizes.cells, pilot.reach + _RIM * scale
    rates = pilot.error_rate(_centres(cells, seen, dim)).reshape((cells,) * dim)
    smoothed = scipy.ndimage.gaussian_filter(rates, scale * cells / (2 * seen), mode="nearest")

    def lead_at(points: Floats) -> Floats:
        index = np.moveaxis((points + seen) * (cells / (2 * seen)) - 0.5, -1, 0)
        rate = scipy.ndimage.map_coordinates(smoothed, index, order=1, mode="nearest")
        return np.asarray(1 - pilot.reserve - (1 + pilot.rival_share) * rate)

    lengths = pilot.reach * np.linspace(0, 1, 129)
    least = np.minimum.accumulate(
        lead_at(lengths[:, None, None] * directions(dim, norm)).min(axis=1)
    )

    def attempt(step: int) -> tuple[LatticeProbe, bool]:
        # The fit may put the boundary too near, so the probe covers somewhat more than its aim.
        cover = 1.1 * lengths[step] + 0.3 * scale
        extent = scale * 2 ** (math.ceil(16 * math.log2(cover / scale + _RIM)) / 16)
        side, spacing, loss = _lattice(noise, dim, extent)
        points = _centres(cells, extent, dim)
        covered = np.linalg.norm(points, norm, axis=1) <= cover + extent / cells
        # What the lattice loses of the noise counts as wrong votes.
        thinnest = (1 + least[step]) * (1 - loss) - 1
        thin = max(min(thinnest, _TRUST * (1 - 2 * loss)), 1e-3)
        lead = np.maximum(_TRUST * ((1 + lead_at(points[covered])) * (1 - loss) - 1), thin)
        need = np.zeros(len(points))
        need[covered] = np.maximum(lead**-2, _SPARSEST / thin**2)
        density = _spread(need.reshape((cells,) * dim), 2 * extent / cells / scale)
        density = density.reshape((sizes.blocks, sizes.cells) * dim).mean(
            axis=tuple(range(1, 2 * dim, 2))
        )
        queries = _price(dim, scale, alpha) * density.mean() * (2 * extent) ** dim
        wanted = density * (WEIGHTS[-1] / density.max())
        levels = np.searchsorted([0.3, *np.sqrt(WEIGHTS[1:-1] * WEIGHTS[2:])], wanted)
        probe = LatticeProbe.of(levels, side, spacing)
        return probe, bool(thinnest > 0 and queries <= n)

    low, high = 0, int(np.sum(least > 0))
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if attempt(middle)[1] else (low, middle)
    return attempt(low)[0], float(lengths[low])


def _centres(cells: int, extent: float, dim: int) -> Floats:
    axis = (np.arange(cells) + 0.5) * (2 * extent / cells) - extent
    return np.stack(np.meshgrid(*[axis] * dim, indexing="ij"), axis=-1).reshape(-1, dim)


def _spread(need: Floats, cell: float) -> Floats:
    """At each cell, the most that any shift needs there: its need, falling off as the noise does.

    `cell` is a cell's side in sigmas.
    """
    steps = math.ceil(4.5 / cell)
    offsets = cell * np.arange(-steps, steps + 1)
    bell = -(np.maximum(np.abs(offsets) - 0.3, 0) ** 2) / 2

    def along(values: Floats, axis: int) -> Floats:
        shape = [len(bell) if k == axis else 1 for k in range(need.ndim)]
        return np.asarray(
            scipy.ndimage.grey_dilation(values, structure=bell.reshape(shape), mode="nearest")
        )

    return np.exp(reduce(along, range(need.ndim), np.log(np.maximum(need, 1e-30))))
