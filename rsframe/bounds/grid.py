"""The grid certificate (Theorem 2): the least probability of a shifted cube, from counts per cell.

A cell of volume v with wrong share at most e, of which the cube covers o, gives max(0, o − e·v).
The infimum over shifts is a branch and bound over boxes of them.
"""

import math
from functools import cached_property, reduce
from typing import TypeAlias

import attrs
import numpy as np

from rsframe.bounds.curves import Larger, SingleNoise
from rsframe.bounds.draws import share
from rsframe.evidence.counts import GridEvidence
from rsframe.evidence.measurement import Curve, formula
from rsframe.numerics import margins
from rsframe.numerics.arrays import Floats
from rsframe.numerics.intervals import lower_limit
from rsframe.numerics.search import least
from rsframe.numerics.validation import norm_order, require
from rsframe.smoothing.noise import Noise

Box: TypeAlias = Floats  # One row of (low, high) per axis.

# Where the searches stop: for a radius, within `Grid.tolerance`; and for a probability.
_RTOL, _ATOL = 5e-4, 5e-4


@attrs.frozen(slots=False)
class Grid(Curve):
    box_radius: float
    evidence: GridEvidence
    norm: float

    tolerance = margins.TOLERANCE_GRID

    @cached_property
    def _edges(self) -> Floats:
        return np.linspace(-1, 1, self.evidence.cells + 1) * self.evidence.half_width

    @cached_property
    def _kinks(self) -> Floats:
        """The shifts along an axis at which a face of the cube crosses a face of a cell."""
        return np.union1d(self._edges - self.box_radius, self._edges + self.box_radius)

    @cached_property
    def _wrong(self) -> Floats:
        """The most wrong class in each cell, as a share of the cube."""
        seen = self.evidence
        counts, cell = np.unique(seen.hits, return_inverse=True)
        errors = [1 - lower_limit(k, seen.n, share(seen.alpha, len(seen.hits))) for k in counts]
        volume = (seen.half_width / seen.cells / self.box_radius) ** seen.dim
        return np.reshape(
            np.array(errors)[cell] * volume * (1 + margins.GRID_VOLUME), [seen.cells] * seen.dim
        )

    @property
    def _most_splits(self) -> int:
        return min(20_000, 10**8 // len(self.evidence.hits))

    def _overlaps(self, shifts: Floats) -> Floats:
        """The cube's share in each slab of cells, along a new last axis."""
        r, centre = self.box_radius, shifts[..., None]
        covered = np.minimum(self._edges[1:], centre + r) - np.maximum(self._edges[:-1], centre - r)
        return np.asarray(np.maximum(covered, 0) / (2 * r))

    def _surplus(self, overlaps: Floats) -> Floats:
        return np.asarray(reduce(np.multiply.outer, overlaps) - self._wrong)

    def at(self, shift: Floats) -> float:
        return float(np.maximum(self._surplus(self._overlaps(shift)), 0).sum())

    def _inner_kinks(self, low: float, high: float) -> Floats:
        return np.asarray(self._kinks[(self._kinks > low) & (self._kinks < high)])

    def _floor(self, box: Box) -> float:
        ends = self._overlaps(box)
        if any(len(self._inner_kinks(*side)) for side in box):
            return float(np.maximum(self._surplus(ends.min(axis=1)), 0).sum())
        # Between kinks, a sum over fixed cells is linear along each axis, so least at a corner.
        counted = (self._surplus(ends.mean(axis=1)) > 0).astype(float)
        corners = counted
        for pair in ends:
            corners = np.tensordot(corners, pair, (0, 1))
        return float(corners.min() - (counted * self._wrong).sum())

    def _halves(self, box: Box) -> list[Box]:
        kinks = [self._inner_kinks(*side) for side in box]
        axis = max(range(len(box)), key=lambda k: (len(kinks[k]), box[k, 1] - box[k, 0]))
        middle = kinks[axis][len(kinks[axis]) // 2] if len(kinks[axis]) else box[axis].mean()
        lower, upper = box.copy(), box.copy()
        lower[axis, 1] = upper[axis, 0] = middle
        return [lower, upper]

    def _length(self, shift: Floats) -> float:
        return float(np.linalg.norm(shift, self.norm))

    def _cube(self, half_width: float) -> Box:
        return np.tile([-half_width, half_width], (self.evidence.dim, 1))

    def bound(self, eps: float) -> float:
        lowest = math.inf

        def floor(box: Box) -> float | None:
            return self._floor(box) if self._length(_nearest(box)) <= eps else None

        def split(box: Box, value: float) -> list[Box] | None:
            nonlocal lowest
            centre = box.mean(axis=1)
            lowest = min(lowest, self.at(centre * min(1, eps / (self._length(centre) or 1))))
            return None if value >= lowest - _ATOL else self._halves(box)

        return max(
            0.0,
            (least([self._cube(eps)], floor, split, self._most_splits) or 0.0) - margins.GRID_SUM,
        )

    def radius(self) -> float:
        return self._radius

    @cached_property
    def _radius(self) -> float:
        failing = math.inf

        def floor(box: Box) -> float | None:
            return (
                None if self._floor(box) > 0.5 + margins.GRID_SUM else self._length(_nearest(box))
            )

        def split(box: Box, value: float) -> list[Box] | None:
            nonlocal failing
            for shift in (_nearest(box), box.mean(axis=1)):
                if self.at(shift) <= 0.5:
                    failing = min(failing, self._length(shift))
            return None if value >= failing * (1 - _RTOL) else self._halves(box)

        # A cube centred on the grid's face has half its volume outside, so no radius is larger.
        return least([self._cube(self.evidence.half_width)], floor, split, self._most_splits) or 0.0


def _nearest(box: Box) -> Floats:
    return np.asarray(np.clip(0.0, box[:, 0], box[:, 1]))


@formula.register
def _of_grid(evidence: GridEvidence, noise: Noise, norm: float) -> Curve:
    half_width, norm = noise.box_radius() or 0, norm_order(norm)
    require(half_width, "the noise of a grid", "be uniform on a cube", noise)
    grid = Grid(half_width, evidence, norm)
    # The classical bound is never the larger one, unless the search over shifts is cut short.
    p = max(0.0, grid.at(np.zeros(evidence.dim)) - margins.GRID_SUM)
    return Larger((grid, SingleNoise(noise, p, evidence.dim, norm)))
