"""The certifier for segmentation."""

import math

import attrs
import numpy as np

import rsframe as rs
from rsframe.numerics import Array, as_n, as_n0, norm_or_zero, require
from rsframe_tasks.pixel_counts import PixelCertificate, PixelEvidence
from rsframe_tasks.two_classes import retyped


@attrs.frozen
class PixelNC(rs.SampledCertifier):
    """A radius for each pixel of a mask, all of which hold at once.

    Args:
        noise: the smoothing noise.
        n: the queries that bound each pixel's class.
        n0: the queries that pick the classes; by default a tenth of `n`, and at least 10.
        alpha: the risk that the certificate is false at any pixel.
        norm: 1, 2 or `inf`; or 0 for a `ReplacingNoise`.
        threat: the shifts to certify.
        backend: where noise is drawn.
    """

    n: int = attrs.field(default=300, kw_only=True, converter=as_n)
    n0: int = attrs.field(
        default=attrs.Factory(lambda own: max(10, own.n // 10), takes_self=True),
        kw_only=True,
        converter=as_n0,
    )
    norm: float = attrs.field(default=2, kw_only=True, converter=norm_or_zero)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self.require_budget()
        rs.NC(self.noise, probes=(), norm=self.norm)  # It refuses a norm that the noise lacks.

    def terms(self) -> rs.Terms:
        claim = "each certified pixel keeps its class"
        return attrs.evolve(super().terms(), name="pixels", task="segmentation", claim=claim)

    def certify(self, h: rs.BaseClassifier, x: Array, *, seed: rs.Seed = None) -> PixelCertificate:
        h.task.require_input(np.shape(x))
        ledger = rs.Ledger(self, h, x, seed)
        pixels = math.prod(ledger.output_shape)
        self.require_budget(limits=pixels)
        votes = rs.PixelVotes(ledger.output_shape, ledger.classes)
        mask = votes.leaders(ledger.gather(votes, self.n0, "mask")[1])
        hits = ledger.gather(rs.PixelHits(mask), self.n, "bound")[1]
        risk = ledger.spend(self.alpha)
        evidence = PixelEvidence.of(mask, hits, n=self.n, dim=ledger.dim, alpha=risk)
        return retyped(ledger.certificate(evidence), PixelCertificate)

    def check_plan(self, evidence: rs.Measurement, queries: int | None) -> None:
        evidence = PixelEvidence.as_planned(evidence)
        found = evidence.n, evidence.alpha, queries or self.n0 + self.n
        own = self.n, self.alpha, self.n0 + self.n
        require(found == own, "the votes, the risk and the queries", f"be {own}", found)

    def recompute(self, evidence: rs.Measurement, conditional: bool) -> PixelCertificate:
        self.check_plan(evidence, None)
        return retyped(super().recompute(evidence, conditional), PixelCertificate)
