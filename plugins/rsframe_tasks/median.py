"""The certifier for regression."""

import math
from typing import Any

import attrs
import numpy as np

import rsframe as rs
from rsframe.numerics import Array, Floats, constant, norm_or_zero, require
from rsframe_tasks.histograms import BINS, MedianCertificate, MedianEvidence, edges_of
from rsframe_tasks.two_classes import retyped

_MOST_KEPT = 10**7  # Numbers from the first queries, which are all held at once.
_LARGEST = 1e150  # Beyond it, a variance or an edge could overflow.


def _tolerances(value: Any) -> tuple[float, ...]:
    given = np.ravel(value)
    usable = given.dtype.kind in "fiu" and given.size and np.all((given > 0) & (given < _LARGEST))
    require(usable, "within", "be a number above 0, or one for each output", value)
    return tuple(given.astype(float).tolist())


@attrs.frozen(eq=False)
class _Histograms(rs.Statistic):
    """Counts each output in the bins between its row of `edges`."""

    edges: Floats

    def shape(self, dim: int, classes: int) -> tuple[int, ...]:
        return len(self.edges), BINS

    def add(self, total: Array, block: rs.Block) -> None:
        xp = block.xp
        outputs = xp.astype(block.outputs, xp.float64)
        for k, edges in enumerate(constant(self.edges, outputs)):
            column = outputs[:, k] + 0  # torch searches only a contiguous array.
            block.backend.count(total[k], xp.searchsorted(edges, column))


@attrs.frozen
class MedianNC(rs.SampledCertifier):
    """The radius within which the median of a regressor stays near the value that it gives.

    Args:
        noise: the smoothing noise.
        within: how far the median may move, in the output's units; or that for each output.
        n: the queries that fill the histogram.
        n0: the queries that pick the value and the histogram's bins.
        alpha: the risk that the certificate is false.
        norm: 1, 2 or `inf`; or 0 for a `ReplacingNoise`.
        threat: the shifts to certify, such as `rs.Features`.
        backend: where noise is drawn.
    """

    within: tuple[float, ...] = attrs.field(kw_only=True, converter=_tolerances)
    norm: float = attrs.field(default=2, kw_only=True, converter=norm_or_zero)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self.require_budget()
        rs.NC(self.noise, probes=(), norm=self.norm)  # It refuses a norm that the noise lacks.

    def terms(self) -> rs.Terms:
        claim = f"the median stays within {', '.join(f'{one:.12g}' for one in self.within)}"
        return attrs.evolve(super().terms(), name="median", task="regression", claim=claim)

    def certify(self, h: rs.BaseClassifier, x: Array, *, seed: rs.Seed = None) -> MedianCertificate:
        ledger = rs.Ledger(self, h, x, seed)
        (outputs,) = ledger.output_shape
        rule = f"be one number, or one for each of the {outputs} outputs"
        require(len(self.within) in (1, outputs), "within", rule, self.within)
        within, first = self.within * (outputs // len(self.within)), self._first_outputs(ledger)
        value, spread = np.median(first, axis=0).tolist(), first.std(axis=0).tolist()
        edges = np.array(list(map(edges_of, value, spread, within)))
        counts = ledger.gather(_Histograms(edges), self.n, "bound")[1].tolist()
        evidence = MedianEvidence(
            ledger.dim,
            ledger.spend(self.alpha),
            tuple(value),
            tuple(spread),
            within,
            tuple(map(tuple, counts)),
        )
        return retyped(ledger.certificate(evidence), MedianCertificate)

    def _first_outputs(self, ledger: rs.Ledger) -> Floats:
        values = rs.Values(self.n0, math.prod(ledger.output_shape))
        rule = f"be at most {_MOST_KEPT // values.outputs:,}"
        require(self.n0 * values.outputs <= _MOST_KEPT, "n0", rule, self.n0)
        return np.clip(values.read(ledger.gather(values, self.n0, "value")[1]), -_LARGEST, _LARGEST)

    def check_plan(self, evidence: rs.Measurement, queries: int | None) -> None:
        evidence = MedianEvidence.as_planned(evidence)
        within = self.within * (len(evidence.within) // len(self.within))
        found = evidence.queries, evidence.alpha, evidence.within, queries or self.n0 + self.n
        own = self.n, self.alpha, within, self.n0 + self.n
        require(found == own, "the votes, risk, tolerance and queries", f"be {own}", found)

    def recompute(self, evidence: rs.Measurement, conditional: bool) -> MedianCertificate:
        self.check_plan(evidence, None)
        return retyped(super().recompute(evidence, conditional), MedianCertificate)
