"""The cover certificate, against real changes of an input."""

import itertools
import math
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.bounds.cover import share_needed
from rsframe.bounds.reach import anchors_and_reaches
from rsframe.certifiers.ledger import Ledger
from rsframe.certifiers.planning.cover_costs import Costs, Geometry
from rsframe.certifiers.planning.cover_search import CoverSearch, Node
from rsframe.certifiers.plans import require_queries
from rsframe.certifiers.sampled import SampledCertifier, as_extra, as_radii
from rsframe.certifiers.terms import Terms
from rsframe.errors import SmoothingWarning
from rsframe.evidence.certificate import Certificate
from rsframe.evidence.cover import MOST_PARAMETERS, PASSED, CoverEvidence
from rsframe.evidence.measurement import Measurement
from rsframe.models.checks import checked_input
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics import margins
from rsframe.numerics.arrays import Array
from rsframe.numerics.limits import size_under_a_threat
from rsframe.numerics.validation import require, require_type, whole
from rsframe.sampling.streams import Seed
from rsframe.smoothing.noise import checked_norm
from rsframe.smoothing.threat import Distortion, checked_threat

_WIDEST = 64.0  # The box of a threat that has no limit.
_WIDER_NOISES = (1.25, 1.5, 2, 3, 4, 6, 8)


@attrs.frozen
class CoverNC(SampledCertifier):
    """The ordinary smoothed classifier against a `Distortion`, with no assumption.

    The radius is the largest r such that the class holds while every parameter is within ±r. The
    box of parameters is cut into cells, and each is tested by noise around its own centre.

    Args:
        noise: any that certifies ℓ2. It is added after the distortion.
        threat: the distortion, of at most six parameters.
        extra: the class also holds after any further shift of this ℓ2 length.
        n: the most queries after the class is picked.
        n0: the queries that pick the class.
        alpha: the risk that the certificate is false.
        stop_at: the only radii of interest; sampling ends once each is certified or out of reach.
        backend: where noise is drawn.
    """

    threat: Distortion = attrs.field(kw_only=True, converter=checked_threat)
    extra: float = attrs.field(default=0.0, kw_only=True, converter=as_extra)
    stop_at: tuple[float, ...] | None = attrs.field(default=None, kw_only=True, converter=as_radii)

    certifies_distortions = True
    checked_against_inputs = "the stored reaches"

    def __attrs_post_init__(self) -> None:
        require_type("threat", self.threat, Distortion, ", such as camera:rotation=10")
        super().__attrs_post_init__()
        checked_norm(self.noise, 2)
        self.require_budget(limits=4)
        count, limit = whole("parameters", self.threat.parameters, 1), self.threat.limit
        if count > MOST_PARAMETERS:
            raise ValueError(
                f"the cover takes at most {MOST_PARAMETERS} parameters, and {self.threat.name} has "
                f"{count}. Its cost multiplies with each: leave some out, or cover small ones by "
                "extra (--extra)"
            )
        require(limit > 0, "the threat's limit", "be above 0", limit)
        rule = f"lie within the limit of {self.threat.name}, {limit:g}, and not all be 0"
        require(not self.stop_at or 0 < self.stop_at[-1] <= limit, "stop_at", rule, self.stop_at)

    def terms(self) -> Terms:
        return attrs.evolve(super().terms(), name="cover", norm=math.inf, extra=self.extra)

    @property
    def _half_width(self) -> float:
        if self.stop_at:
            return self.stop_at[-1]
        return float(self.threat.limit) if self.threat.limit < math.inf else _WIDEST

    def certify(self, h: BaseClassifier, x: Array, *, seed: Seed = None) -> Certificate:
        size_under_a_threat(np.shape(x))
        ledger, point = Ledger(self, h, x, seed), checked_input(x)
        geometry = Geometry(self.threat, point.astype(float), self._half_width)
        costs, label = self._costs(geometry), self.choose_class(ledger)
        search = CoverSearch(geometry, costs, label, self.stop_at)
        on_gpu = h.home.startswith(("torch:cuda", "torch:mps"))
        for look in itertools.count():
            if not (chosen := search.next_round(self.n0 + self.n - ledger.queries)):
                break
            nodes, copies = zip(*chosen, strict=True)
            more = ledger.queries + sum(copies) < self.n0 + self.n
            # Leaving the block waits for the thread, so nothing depends on which side is faster.
            with ThreadPoolExecutor(1) as host:
                if on_gpu and more:  # An error there recurs if the search comes to that cell.
                    host.submit(search.measure_ahead)
                votes = ledger.votes_around(_anchors(nodes, point), copies, "cells", look=look)
            for node, own in zip(nodes, votes, strict=True):
                search.add(node, own)
        evidence = CoverEvidence(
            label=label,
            dim=ledger.dim,
            parameters=self.threat.parameters,
            half_width=self._half_width,
            extra=self.extra,
            alpha=ledger.spend(self.alpha),
            tree=CoverEvidence.written(search.cells()),
            changed_at=search.changed_at,
        )
        return ledger.certificate(evidence, changed_at=evidence.changed_at)

    def _costs(self, geometry: Geometry) -> Costs:
        size, count = geometry.x.size, self.threat.parameters
        share_needed(self.noise, self.extra, size)  # A noise with no ℓ2 bound is refused here.
        return Costs(self.noise, size, count, self.extra, self.alpha, geometry.floor())

    def queries_needed(self, x: Array, radius: float = 1.0) -> float:
        """About the queries that certify `radius` at `x` if the votes are unanimous.

        It comes from the geometry alone, and is `inf` if no budget would do. Close votes cost more.
        """
        geometry = Geometry(self.threat, checked_input(x).astype(float), radius)
        return geometry.forecast(self._costs(geometry))

    def forecast(self, x: Array) -> list[str]:
        radius = self.stop_at[-1] if self.stop_at else min(1.0, self._half_width)
        needed = self.queries_needed(x, radius)
        if needed <= self.n:
            return [
                f"Radius {radius:g} takes about {_rough(needed)} queries if votes are unanimous."
            ]
        warnings.warn(self._remedies(x, radius, needed), SmoothingWarning, 2)
        return []

    def out_of_reach(self, x: Array, radius: float) -> str | None:
        if radius > self._half_width:
            return (
                f"the radius {radius:g} is out of reach: the search ends at {self._half_width:g}, "
                "which is the largest radius in stop_at, or else the threat's limit."
            )
        needed = self.queries_needed(x, radius)
        return None if needed <= self.n else self._remedies(x, radius, needed)

    def _remedies(self, x: Array, radius: float, needed: float) -> str:
        remedies = [f"n = {_rough(2 * needed)}"] if needed < 5e9 else []
        remedies += [*itertools.islice(self._wider_noises(x, radius), 1), "a smaller threat"]
        return (
            f"the radius {radius:g} is out of reach with n = {self.n:,}, even if all votes are "
            f"unanimous. It would take {', or '.join(remedies)}."
        )

    def _wider_noises(self, x: Array, radius: float) -> Iterator[str]:
        noise: Any = self.noise
        for factor in _WIDER_NOISES if getattr(noise, "sigma", None) else ():
            wider = attrs.evolve(self, noise=attrs.evolve(noise, sigma=factor * noise.sigma))
            if wider.queries_needed(x, radius) <= self.n / 2:
                yield f"sigma = {factor * noise.sigma:.3g} (with a model trained for it)"

    def check_plan(self, evidence: Measurement, queries: int | None) -> None:
        evidence = CoverEvidence.as_planned(evidence)
        found = evidence.parameters, evidence.half_width, evidence.extra, evidence.alpha
        own = self.threat.parameters, self._half_width, self.extra, self.alpha
        require(found == own, "the parameters, box, extra and risk", f"be the planned {own}", found)
        super().check_plan(evidence, queries)
        require_queries(queries, self.n0 + evidence.queries)

    def check_input(self, evidence: Measurement, x: Array) -> None:
        """Compute the reach of every passed cell again."""
        assert isinstance(evidence, CoverEvidence)
        point = checked_input(x).astype(float)
        require(evidence.dim == point.size, "the dimension", f"be {point.size}", evidence.dim)
        geometry = Geometry(self.threat, point, evidence.half_width)
        passed = [cell for cell in evidence.cells() if cell.fate == PASSED and cell.tally]
        step = max(1, 2**21 // point.size)
        for cells in (passed[first : first + step] for first in range(0, len(passed), step)):
            corners = geometry.corners([cell.box for cell in cells])
            reaches = anchors_and_reaches(self.threat, point, *corners)[1] * (1 + margins.REACH)
            for cell, reach in zip(cells, reaches, strict=True):
                stored = cell.tally.reach if cell.tally else 0.0
                require(stored >= reach, "a cell's reach", f"be at least {reach:.6g}", stored)

    def recompute(self, evidence: Measurement, conditional: bool) -> Certificate:
        evidence = CoverEvidence.as_planned(evidence)
        require(evidence.extra == self.extra, "extra", f"be {self.extra}", evidence.extra)
        found = super().recompute(evidence, conditional)
        return attrs.evolve(found, changed_at=evidence.changed_at)


def _anchors(nodes: tuple[Node, ...], x: NDArray[Any]) -> NDArray[Any]:
    """The cells' anchors: in the quicker type of `x`, if each reach has room for the rounding."""
    exact = np.array([node.anchor for node in nodes])
    rounded, room = exact.astype(x.dtype), [margins.REACH * node.reach for node in nodes]
    fits = np.all(np.linalg.norm(rounded - exact, axis=1) <= room)
    return np.asarray(rounded if fits else exact).reshape(-1, *x.shape)


def _rough(queries: float) -> str:
    return f"{float(f'{queries:.2g}'):,.0f}"
