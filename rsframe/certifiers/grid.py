"""The grid certificate."""

import math

import attrs
import numpy as np

from rsframe.certifiers.ledger import Ledger
from rsframe.certifiers.plans import require_queries
from rsframe.certifiers.sampled import SampledCertifier
from rsframe.evidence.certificate import Certificate
from rsframe.evidence.counts import GridEvidence
from rsframe.evidence.measurement import Measurement
from rsframe.models.backend import Backend
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.arrays import Array
from rsframe.numerics.limits import MOST_CELLS, MOST_GRID_AXES
from rsframe.numerics.validation import norm_order, number, require, whole
from rsframe.sampling.perturbation import Perturbation
from rsframe.sampling.placed import Offsets
from rsframe.sampling.statistic import Block, Statistic
from rsframe.sampling.streams import Seed


@attrs.frozen
class _CellHits(Statistic):
    """Puts `each` queries into one cell after another, and counts the other votes and the hits."""

    cells: int
    half_width: float
    each: int
    label: int

    def shape(self, dim: int, classes: int) -> tuple[int, ...]:
        return self.cells**dim, 2

    def place(self, backend: Backend, noise: Array, start: int) -> Array:
        cell = self._cell(backend, start, len(noise))
        digits = [cell // self.cells**k % self.cells for k in reversed(range(noise.shape[1]))]
        corner = backend.xp.stack(digits, axis=1)
        return (noise + corner) * (2 * self.half_width / self.cells) - self.half_width

    def add(self, total: Array, block: Block) -> None:
        cell = self._cell(block.backend, block.start, len(block.labels))
        slots = 2 * cell + (block.labels == self.label) * 1
        block.backend.count(block.xp.reshape(total, (-1,)), slots)

    def _cell(self, backend: Backend, start: int, count: int) -> Array:
        return (backend.xp.cumulative_sum(backend.counters(count) + 1) + (start - 1)) // self.each


def _cells(value: float) -> int:
    return whole("cells", value, 1)


@attrs.frozen
class GridNC(SampledCertifier):
    """Theorem 2: cube smoothing of any classifier in low dimension, from votes in a grid.

    `cells` per axis span the cube widened by `reach`, and what lies beyond counts as the wrong
    class. The cells share `n` and `alpha` evenly; the other options are NC's.
    """

    cells: int = attrs.field(kw_only=True, converter=_cells)
    reach: float = attrs.field(kw_only=True)
    norm: float = attrs.field(default=2, kw_only=True, converter=norm_order)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        require(self.noise.box_radius(), "noise", "be uniform on a cube", self.noise)
        usable = 0 <= number("reach", self.reach) < math.inf
        require(usable, "reach", "be finite and at least 0", self.reach)

    def certify(self, h: BaseClassifier, x: Array, *, seed: Seed = None) -> Certificate:
        dim = Perturbation(self.noise, self.threat, tuple(np.shape(x))).dim
        total = self._size(dim)
        each, half_width = self.n // total, (self.noise.box_radius() or 0) + self.reach
        ledger = Ledger(self, h, x, seed)
        label = self.choose_class(ledger)
        statistic = _CellHits(self.cells, half_width, each, label)
        hits = ledger.gather(statistic, each * total, "grid", noise=Offsets(self.noise))[1][:, 1]
        alpha = ledger.spend(self.alpha)
        return ledger.certificate(
            GridEvidence(dim, self.cells, half_width, hits.tolist(), each, alpha, label)
        )

    def check_dimension(self, dim: int) -> None:
        self._size(dim)

    def _size(self, dim: int) -> int:
        grid = f"a grid of {self.cells}^{dim}"
        if dim > MOST_GRID_AXES or self.cells**dim > MOST_CELLS:
            raise ValueError(
                f"{grid} cells is too large for memory: the limits are {MOST_CELLS:,} cells and "
                f"{MOST_GRID_AXES} dimensions"
            )
        total: int = self.cells**dim
        least = total * math.floor(1 - math.log2(self.alpha / total))
        if self.n < least:
            raise ValueError(
                f"{grid} = {total:,} cells is too large for n = {self.n:,}: it can only abstain "
                f"below n = {least:,}"
            )
        return total

    def check_plan(self, evidence: Measurement, queries: int | None) -> None:
        evidence = GridEvidence.as_planned(evidence)
        total = self._size(evidence.dim)
        found, own = (evidence.n, evidence.alpha), (self.n // total, self.alpha)
        require(found == own, "the votes per cell and the risk", f"be the planned {own}", found)
        require_queries(queries, self.n0 + total * evidence.n)

    def recompute(self, evidence: Measurement, conditional: bool) -> Certificate:
        evidence = GridEvidence.as_planned(evidence)
        found = evidence.cells, evidence.half_width
        own = self.cells, (self.noise.box_radius() or 0) + self.reach
        require(found == own, "the grid's cells and half-width", f"be {own}", found)
        return super().recompute(evidence, conditional)
