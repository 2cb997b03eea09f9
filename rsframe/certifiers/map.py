"""The map certificate."""

import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.bounds.draws import Draw
from rsframe.bounds.extra import WithExtra, lead_needed
from rsframe.bounds.kernels import density_of
from rsframe.certifiers.base import certificate_of
from rsframe.certifiers.ledger import Ledger
from rsframe.certifiers.planning.lattice_design import design_lattice, farthest
from rsframe.certifiers.planning.map_pilot import MapPilot
from rsframe.certifiers.plans import observe, require_drawn, require_queries
from rsframe.certifiers.sampled import SampledCertifier, as_extra
from rsframe.certifiers.terms import Terms
from rsframe.evidence.certificate import Certificate
from rsframe.evidence.counts import Evidence, Observation, RivalEvidence
from rsframe.evidence.lattice import (
    MOST_DIMENSIONS,
    MOST_GROUPS,
    MOST_VOTES,
    LatticeProbe,
    MapEvidence,
)
from rsframe.evidence.measurement import Curve, Measurement
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.arrays import Array, Floats
from rsframe.numerics.intervals import lower_limit
from rsframe.numerics.validation import norm_order, require
from rsframe.sampling.backends import get_backend
from rsframe.sampling.perturbation import Perturbation
from rsframe.sampling.placed import LabelsAt, Offsets
from rsframe.sampling.streams import Seed, noise_sample
from rsframe.smoothing.noise import RadialNoise
from rsframe.smoothing.threat import Span

_ROUNDS = 10
_FEW_ERRORS = 3
_LEAST_BUDGET = 1000  # With fewer queries there is no pilot, and the certificate is the classical.


@attrs.frozen
class MapNC(SampledCertifier):
    """Theorem 2: a radius near the true one, where the shifts have at most four dimensions.

    It probes far beyond the noise and keeps the place of every vote, from which it bounds the
    smoothed classifier at every shift. A pilot of a tenth of `n` designs the probe, or picks the
    classical certificate where that promises more. The noise must be radial, or have a
    `coordinate_density`. The options are `NC`'s; without a `threat`, the input itself must be
    small. With `extra`, for a Gaussian under a subspace, the class also holds after any further
    shift of that ℓ2 length.
    """

    norm: float = attrs.field(default=2, kw_only=True, converter=norm_order)
    rivals: bool = attrs.field(
        default=False, kw_only=True, validator=attrs.validators.instance_of(bool)
    )
    extra: float = attrs.field(default=0.0, kw_only=True, converter=as_extra)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self.require_budget(limits=1 + self.rivals)
        rule = f"be at most {MOST_VOTES:,}, since every vote is kept"
        require(self.n <= MOST_VOTES, "n", rule, self.n)
        # A span takes only independent coordinates, and such a noise is radial only if Gaussian.
        usable = isinstance(self.threat, Span) and isinstance(self.noise, RadialNoise)
        rule = "be 0 unless the noise is a Gaussian and the threat a subspace of the input"
        require(usable or not self.extra, "extra", rule, self.extra)

    def terms(self) -> Terms:
        name = "map" + " and rivals" * self.rivals
        return attrs.evolve(super().terms(), name=name, extra=self.extra)

    def check_dimension(self, dim: int) -> None:
        if dim > MOST_DIMENSIONS:
            raise ValueError(
                f"the map covers shifts of at most {MOST_DIMENSIONS} dimensions, and these have "
                f"{dim:,}. Name a smaller threat, or use NC (--certifier nc), whose probes work in "
                "any dimension"
            )
        density_of(self.noise, dim)

    def certify(self, h: BaseClassifier, x: Array, *, seed: Seed = None) -> Certificate:
        self.check_dimension(Perturbation(self.noise, self.threat, tuple(np.shape(x))).dim)
        ledger = Ledger(self, h, x, seed)
        label, probe = self._plan(ledger)
        rest = self.n - self._pilot_size
        if probe is None:
            looks = [(rest, self.alpha)]
            (evidence,) = observe(ledger, label, [Draw(self.noise)], looks, rivals=self.rivals)
            return ledger.certificate(evidence, self._curve(evidence))
        votes = mapped(ledger, self, probe, label, rest, "map")
        return ledger.certificate(votes, self._curve(votes))

    def recompute(self, evidence: Measurement, conditional: bool) -> Certificate:
        assumed = self.assumptions() if conditional else ()
        return certificate_of(evidence, self.terms(), self._curve(evidence), assumptions=assumed)

    def _curve(self, evidence: Measurement) -> Curve:
        curve = evidence.curve(self.noise, self.norm)
        return WithExtra(curve, self.noise, self.extra) if self.extra else curve

    def check_plan(self, evidence: Measurement, queries: int | None) -> None:
        rest = self.n - self._pilot_size
        if type(evidence) is MapEvidence and self._pilot_size:
            found = evidence.n, evidence.alpha, evidence.groups > 2 and not self.rivals
            rule = f"be the planned {rest} and {self.alpha}, with no rivals unless asked for"
            require(found == (rest, self.alpha, False), "the votes and the risk", rule, found[:2])
        else:
            evidence = (RivalEvidence if self.rivals else Evidence).as_planned(evidence)
            require_drawn(evidence, [Draw(self.noise)], [(rest, self.alpha)])
        require_queries(queries, self.n0 + self.n)

    @property
    def _pilot_size(self) -> int:
        return self.n // 10 if self.n >= _LEAST_BUDGET else 0

    def choose_class(self, ledger: Ledger) -> int:
        return int(self._first_votes(ledger)[0].argmax())

    @property
    def _rounds(self) -> list[int]:
        """The queries in each round of the pilot."""
        return [int(n) for n in np.diff(np.linspace(0, self._pilot_size, _ROUNDS + 1).astype(int))]

    def _ask(self, ledger: Ledger, places: Floats, look: int) -> NDArray[Any]:
        at, offsets = LabelsAt(places), Offsets(self.noise, tent=True)
        return ledger.gather(at, len(places), "pilot", noise=offsets, look=look)[1]

    def _first_votes(self, ledger: Ledger) -> tuple[NDArray[Any], Floats, NDArray[Any]]:
        """The votes that pick the class; a sample of the noise; and the labels at its first rows.

        Those rows are the pilot's first round. It is under the noise itself, so it votes too.
        """
        first, size = ledger.votes(self.n0, "class"), self._rounds[0]
        host, key = get_backend("numpy"), ledger.key("pilot")
        z = noise_sample(self.noise, host, (key,), "pilot", max(size, 1000), ledger.dim)
        labels = self._ask(ledger, z[:size], 0) if size else np.zeros(0, np.int64)
        votes = np.bincount(labels, minlength=len(first))
        votes[: len(first)] += first
        return votes, z, labels

    def _plan(self, ledger: Ledger) -> tuple[int, LatticeProbe | None]:
        """The class, and the probe unless the classical certificate promises more."""
        (votes, z, labels), dim = self._first_votes(ledger), ledger.dim
        if not self._pilot_size:
            return int(votes.argmax()), None
        rest = self.n - self._pilot_size
        # For a Gaussian that scale is sigma, and unlike a variance it is steady under heavy tails.
        label, scale = int(votes.argmax()), float(np.quantile(np.abs(z), 0.85)) / 1.44
        scale = float(f"{scale:.2g}")
        limit = math.inf if self.threat is None else self.threat.limit
        most = min(farthest(dim, scale, rest, self.alpha), limit)
        reserve = lead_needed(self.noise, self.extra)
        pilot = MapPilot(label, self.norm, scale, most, self.rivals, ledger.key("pilot"), reserve)
        pilot.add(z[: len(labels)], labels)
        for look, size in enumerate(self._rounds[1:], 1):
            places = pilot.next_round(size)
            pilot.add(places, self._ask(ledger, places, look))
        probe, radius = design_lattice(pilot, self.noise, dim, self.norm, scale, rest, self.alpha)
        better = radius > self._classical_forecast(self._expected(votes, pilot), label, dim)
        return label, probe if better else None

    def _expected(self, votes: NDArray[Any], pilot: MapPilot) -> Floats:
        """The first votes, with the pilot's fit in place of errors that are too few to go by.

        No error among a thousand votes does not mean none among a hundred thousand.
        """
        expected, total, label = votes.astype(float), votes.sum(), votes.argmax()
        if (errors := total - votes[label]) < _FEW_ERRORS:
            z = noise_sample(self.noise, get_backend("numpy"), (0,), "forecast", 20_000, pilot.dim)
            missing = max(0.0, total * float(pilot.error_rate(z).mean()) - errors)
            expected[label] -= missing
            expected[np.argsort(votes)[-2]] += missing
        return expected

    def _classical_forecast(self, votes: NDArray[Any], label: int, dim: int) -> float:
        """The classical radius if the remaining queries vote alike; −1 if there is no bound."""
        rest, risk = self.n - self._pilot_size, self.alpha / (1 + self.rivals)
        own, rival = (
            [Observation(self.noise, lower_limit(rest * hits / votes.sum(), rest, risk), 1)]
            for hits in (votes[label], votes.sum() - np.delete(votes, label).max())
        )
        evidence = RivalEvidence(dim, own, rivals=rival if self.rivals else ())
        try:
            return self._curve(evidence).radius()
        except ValueError:  # In one dimension, or in this norm, the noise has no bound of its own.
            return -1.0


def mapped(
    ledger: Ledger, certifier: MapNC, probe: LatticeProbe, label: int, n: int, stage: str
) -> MapEvidence:
    """Spend `n` queries and the certifier's risk on that probe."""
    key = ledger.key(stage)
    at = LabelsAt(probe.axis[probe.nodes(key, n).T], probe.spacing)
    votes, labels = ledger.gather(at, n, stage, noise=Offsets(certifier.noise, tent=True))
    groups = _groups(votes, label, MOST_GROUPS if certifier.rivals else 2)
    alpha = ledger.spend(certifier.alpha)
    return MapEvidence.of(groups[labels], probe=probe, key=key, label=label, alpha=alpha)


def _groups(votes: NDArray[Any], label: int, count: int) -> NDArray[np.int64]:
    """Each class's group, so that a row stays short. The largest class goes to the emptiest one.

    A group has at least the votes of any of its classes, so it may be chosen from the votes.
    """
    groups, loads = np.zeros(len(votes), np.int64), np.zeros(count - 1)
    for other in np.argsort(-votes, kind="stable")[: np.count_nonzero(votes)]:
        if other != label:
            groups[other] = 1 + loads.argmin()
            loads[groups[other] - 1] += votes[other]
    return groups
