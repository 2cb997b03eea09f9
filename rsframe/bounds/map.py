"""The map certificate (Theorem 2): a bound on the class's lead at every shift, from one probe.

Let a vote count s = 1 for the class, −1 for a rival and 0 otherwise. At a shift δ on a node, a vote
at the node j has the value Y = s·c(j − δ)/P(j), with c the weights of `kernels` and P the probe.
Those weights stay below the shifted density, and s + 1 is never negative, so

    lead(δ) ≥ E[Y] + (the weight of the nodes that the probe can draw) − 1.

E is the mean over the queries, which are independent. |Y| is at most c/P whatever the classifier
is, so limits v on E[Y²] and W on Y are known, and by Bernstein's inequality the mean of n votes
exceeds E[Y] by more than √(2vL/n) + WL/3n with risk exp(−L). Between nodes Y is the interpolation
of the nodes' own, so its √v and W are at most theirs interpolated, and the bound there is the
interpolation of the bounds. That covers all shifts.

One risk serves all shifts and all rivals. A certificate is false only if the bound fails at the
nearest shift where the lead is lost, for the class that has caught up there. Both depend on the
classifier, and not on the votes. Putting classes into one group only lowers Y.
"""

import itertools
import math
from functools import cached_property, reduce

import attrs
import numpy as np

from rsframe.bounds.kernels import Kernel
from rsframe.evidence.lattice import MapEvidence
from rsframe.evidence.measurement import Curve, formula
from rsframe.numerics import margins
from rsframe.numerics.arrays import Array, Floats
from rsframe.numerics.validation import norm_order
from rsframe.smoothing.noise import Noise

_HALVINGS = 10
_MOST_CELLS = 20_000  # That are halved at once. Past that, the search stops on the safe side.


def leads(evidence: MapEvidence, noise: Noise, *, rivals: bool, sure: bool = True) -> Floats:
    """A lower bound on the lead at each node: over every group, or over all of them together.

    Without `sure` it is an estimate, with nothing taken off for chance.
    """
    probe, (nodes, votes) = evidence.probe, evidence.unpacked()
    kernel = Kernel(noise, probe.dim, probe.spacing, probe.shape[0])
    chances, places = probe.chances, np.ravel_multi_index(tuple(nodes), probe.shape)
    inverse = np.divide(1 / evidence.n, chances, np.zeros_like(chances), where=chances > 0)
    values = inverse[tuple(nodes // probe.side)]

    def summed(signs: Array) -> Array:
        return np.bincount(places, values * signs, math.prod(probe.shape)).reshape(probe.shape)

    def on_nodes(per_block: Array) -> Array:
        return reduce(lambda a, axis: a.repeat(probe.side, axis), range(probe.dim), per_block)

    if rivals and evidence.groups > 2:
        others = (kernel.convolve(summed(votes == k)) for k in range(1, evidence.groups))
        lead = kernel.convolve(summed(votes == 0) + on_nodes(chances > 0)) - reduce(
            np.maximum, others
        )
    else:
        lead = kernel.convolve(summed(np.where(votes == 0, 1, -1)) + on_nodes(chances > 0))
    lead -= 1
    if sure:
        log_risk = math.log(1 / evidence.alpha)
        variance = np.maximum(kernel.convolve(on_nodes(inverse), power=2), 0)
        # Rounding is relative to the largest term, which may lie far from a node.
        rounding = margins.MAP_ROUNDING * (1 + inverse.max())
        lead -= np.sqrt(2 * log_risk * (variance + rounding)) + rounding * evidence.n
        lead -= kernel.largest(inverse * (log_risk / 3))
    return lead


def _lengths(sizes: Floats, dim: int, norm: float) -> Floats:
    """The norm of every point whose coordinates have those sizes, with one axis per dimension."""
    if norm == math.inf:
        return reduce(np.maximum.outer, [sizes] * dim)
    return np.asarray(reduce(np.add.outer, [sizes**norm] * dim) ** (1 / norm))


def nearest_zero(values: Floats, axis: Floats, norm: float) -> float:
    """The distance to the nearest point at which the interpolated values are not positive.

    It errs low. Within a cell they are least at a corner, so only cells with such a corner are
    halved, and of those only the ones that reach nearer than the nearest such corner.
    """
    dim, size = values.ndim, float(axis[1] - axis[0])
    failing = ~(values > 0)
    nearest = min(
        float(axis[-1]), float(_lengths(np.abs(axis), dim, norm)[failing].min(initial=np.inf))
    )
    for k in range(dim):
        lower, upper = ((slice(None),) * k + (part,) for part in (slice(-1), slice(1, None)))
        failing = failing[lower] | failing[upper]
    inner = np.abs(np.clip(0, axis[:-1], axis[1:]))
    cells = np.argwhere(failing & (_lengths(inner, dim, norm) < nearest))
    offsets = np.array(list(itertools.product((0, 1), repeat=dim)))
    starts, corners = axis[cells], values[tuple(np.moveaxis(cells[:, None] + offsets, 2, 0))]
    # For each child and each of its corners, the share of each of the parent's corners.
    points = (offsets[:, None] + offsets)[:, :, None] / 2
    shares = np.where(offsets, points, 1 - points).prod(axis=3).reshape(-1, len(offsets))

    def reach(starts: Floats) -> Floats:
        return np.asarray(np.linalg.norm(np.clip(0, starts, starts + size), norm, axis=1))

    for _ in range(_HALVINGS):
        if not 0 < len(starts) <= _MOST_CELLS:
            break
        size /= 2
        starts = (starts[:, None] + size * offsets).reshape(-1, dim)
        corners = (corners @ shares.T).reshape(-1, len(offsets))
        lost = np.linalg.norm(starts, norm, axis=1)[~(corners[:, 0] > 0)]
        nearest = float(lost.min(initial=nearest))
        kept = ~(corners.min(axis=1) > 0) & (reach(starts) < nearest)
        starts, corners = starts[kept], corners[kept]
    return float(reach(starts).min(initial=nearest))


@attrs.frozen(slots=False)
class Map(Curve):
    """`bound` and `margin` hold at any one `eps` chosen in advance, and not at all at once."""

    evidence: MapEvidence
    noise: Noise
    norm: float
    reserve: float = 0.0  # The lead that must be left at every shift within the radius.

    tolerance = margins.TOLERANCE_MAP

    def _profile(self, rivals: bool) -> tuple[Floats, Floats]:
        """Rising lengths, and the least lead over the cells that reach within each."""
        probe, lead = self.evidence.probe, leads(self.evidence, self.noise, rivals=rivals)
        reach = _lengths(np.maximum(np.abs(probe.axis) - probe.spacing, 0), probe.dim, self.norm)
        lengths = np.linspace(0, probe.axis[-1], 4097)
        least = np.ones(len(lengths))
        bins = np.minimum(reach / lengths[1], len(lengths) - 1).astype(np.intp)
        np.minimum.at(least, bins.ravel(), lead.ravel())
        least[-1] = -1  # Beyond the lattice nothing is known.
        return lengths, np.maximum(np.minimum.accumulate(least), -1)

    @cached_property
    def _against_all(self) -> tuple[Floats, Floats]:
        return self._profile(rivals=False)

    @cached_property
    def _against_each(self) -> tuple[Floats, Floats]:
        return self._profile(rivals=True) if self.evidence.groups > 2 else self._against_all

    def bound(self, eps: float) -> float:
        lengths, least = self._against_all
        return (1 + float(least[np.searchsorted(lengths, eps, side="right") - 1])) / 2

    def margin(self, eps: float) -> float:
        lengths, least = self._against_each
        return float(least[np.searchsorted(lengths, eps, side="right") - 1])

    def keeps_majority(self, eps: float) -> bool:
        return self.evidence.groups == 2 and eps < self._radius

    def radius(self) -> float:
        return self._radius

    @cached_property
    def _radius(self) -> float:
        lead = leads(self.evidence, self.noise, rivals=True)
        return nearest_zero(lead - self.reserve, self.evidence.probe.axis, self.norm)


@formula.register
def _of_map(evidence: MapEvidence, noise: Noise, norm: float) -> Curve:
    return Map(evidence, noise, norm_order(norm))
