"""The noise-based certificate."""

import warnings
from functools import lru_cache

import attrs
import numpy as np

from rsframe.bounds.curves import require_concentric
from rsframe.bounds.draws import Draw, listed, looks, proportional_looks, share
from rsframe.certifiers.base import certificate_of
from rsframe.certifiers.ledger import Ledger
from rsframe.certifiers.planning.auto import Auto, probes_can_help
from rsframe.certifiers.planning.stopping import settled
from rsframe.certifiers.plans import bounds_a_rival, observe, require_drawn, require_queries
from rsframe.certifiers.sampled import Probes, SampledCertifier, as_probes, as_radii
from rsframe.certifiers.terms import Terms
from rsframe.errors import SmoothingWarning
from rsframe.evidence.certificate import Certificate
from rsframe.evidence.counts import Evidence, Observation, RivalEvidence
from rsframe.evidence.measurement import Measurement
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import norm_or_zero, positive_number, require, whole
from rsframe.sampling.perturbation import Perturbation
from rsframe.sampling.placed import ShellVotes
from rsframe.sampling.streams import Seed
from rsframe.smoothing.change import rounded_down
from rsframe.smoothing.noise import RadialNoise, checked_norm, smoothing_law


def _as_tolerance(value: float | None) -> float | None:
    return None if value is None else positive_number("tolerance", value)


@attrs.frozen
class NC(SampledCertifier):
    """The noise-based certificate (Definition 3) of any classifier.

    Args:
        noise: the smoothing noise.
        probes: `"auto"` designs a probe per input, and means `()` where none can help. `()` is the
            classical certificate. A list is sampled beside `noise`, sharing `n` and `alpha` evenly.
        n: all queries after the class is picked, pilots included.
        n0: the queries that pick the class.
        alpha: the risk that the certificate is false.
        norm: 1, 2 or `inf`; or 0 for a `ReplacingNoise`, such as ablation.
        stop_at: the only radii of interest; sampling ends once each is certified or out of reach.
        tolerance: sampling ends once all of `n` is unlikely to add more than this to the radius.
            With `stop_at` too, it ends once both rules allow.
        rivals: whether to bound the strongest other class too. That certifies further where the
            wrong votes are spread over several classes, and a class with less than half the votes.
        threat: the shifts to certify, in whose space the noise and the probes then live.
        backend: where noise is drawn, or a mapping from plugins to that.
    """

    probes: Probes = attrs.field(default="auto", kw_only=True, converter=as_probes)
    norm: float = attrs.field(default=2, kw_only=True, converter=norm_or_zero)
    stop_at: tuple[float, ...] | None = attrs.field(default=None, kw_only=True, converter=as_radii)
    tolerance: float | None = attrs.field(default=None, kw_only=True, converter=_as_tolerance)
    rivals: bool = attrs.field(
        default=False, kw_only=True, validator=attrs.validators.instance_of(bool)
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        checked_norm(self.noise, self.norm)
        draws = self._listed()
        require_concentric(self.noise, [draw.noise for draw in draws])
        self.require_budget(len(draws), (1 + draws[0].two_sided) * (1 + self.rivals))

    def terms(self) -> Terms:
        stop_at = None if self.tolerance else self.stop_at  # A tolerance keeps the whole curve.
        return attrs.evolve(
            super().terms(), name="rivals" * self.rivals, tolerance=self.tolerance, stop_at=stop_at
        )

    def certify(self, h: BaseClassifier, x: Array, *, seed: Seed = None) -> Certificate:
        ledger = Ledger(self, h, x, seed)
        first = ledger.votes(self.n0, "class")
        if ledger.dim == 1:  # Only closed forms hold there, so refuse others before sampling.
            self.max_radius(1)
        if self.stop_at and (advice := self.shortfall(self.stop_at[-1], ledger.dim)):
            warnings.warn(advice, SmoothingWarning, 2)
        label, schedule = int(first.argmax()), self._looks(ledger.dim)
        draws = self._plan(ledger, label, self.n0 - int(first.max()))
        seen, last = observe(ledger, label, draws, schedule, rivals=self.rivals), schedule[-1]
        for look, evidence in zip(schedule, seen, strict=True):
            if look is last or settled(evidence, self.terms(), self.stop_at or (), look, last):
                break
        return ledger.certificate(evidence)

    def from_evidence(self, evidence: Evidence) -> Certificate:
        """The certificate that given intervals prove. Impossible evidence is refused."""
        return certificate_of(evidence, self.terms(), assumptions=self.assumptions())

    def max_radius(self, dim: int) -> float:
        """The most that these settings could certify, which takes a classifier that never errs.

        `dim` is that of the shifts: with no threat, the input's size.
        """
        return _max_radius(attrs.evolve(self, backend=None), whole("dim", dim, 1))

    def forecast(self, x: Array) -> list[str]:
        most = self.max_radius(Perturbation(self.noise, self.threat, np.shape(x)).dim)
        return [f"The largest radius that these settings can certify is {rounded_down(most)}."]

    def out_of_reach(self, x: Array, radius: float) -> str | None:
        return self.shortfall(radius, Perturbation(self.noise, self.threat, np.shape(x)).dim)

    def check_plan(self, evidence: Measurement, queries: int | None) -> None:
        evidence = (RivalEvidence if self.rivals else Evidence).as_planned(evidence)
        auto, dim = self._auto(evidence.dim), evidence.dim
        draws = [auto.recognised(evidence.observations[0].noise)] if auto else self._listed()
        votes = require_drawn(evidence, draws, self._looks(dim))
        require_queries(queries, self.n0 + self._pilot_size(dim) + votes)

    def recompute(self, evidence: Measurement, conditional: bool) -> Certificate:
        # This holds for a subclass too, whatever else it has changed in the plan.
        if self.stop_at or self.tolerance:
            total = evidence.queries * len(self._listed())
            allowed = next((risk for most, risk in self._looks(evidence.dim) if most >= total), 0.0)
            rule = f"be at most the {allowed:.3g} of its look"
            require(evidence.alpha <= allowed * (1 + 1e-9), "the risk", rule, evidence.alpha)
        return super().recompute(evidence, conditional)

    def _listed(self) -> list[Draw]:
        probes = [] if self.probes == "auto" else [q for q in self.probes if q != self.noise]
        return listed(self.noise, probes, two_sided=bool(probes))

    def _pilot_size(self, dim: int) -> int:
        if self.probes != "auto" or not probes_can_help(self.noise, dim, self.n, self.alpha):
            return 0
        if not self.stop_at or self.tolerance:  # A poorer probe would lose more than the tolerance.
            return self.n // 20
        # A run that may stop after a few hundred queries cannot afford thousands first.
        return min(self.n // 20, max(500, self.n // 100))

    def _looks(self, dim: int) -> list[tuple[int, float]]:
        rest = self.n - self._pilot_size(dim)
        if self.tolerance:
            return proportional_looks(rest, self.alpha)
        return looks(rest, self.alpha) if self.stop_at else [(rest, self.alpha)]

    def _auto(self, dim: int) -> Auto | None:
        if isinstance(self.noise, RadialNoise):
            smoothing_law(self.noise, dim)
            if self._pilot_size(dim):
                return Auto(self.noise, dim, *self._looks(dim)[-1])
        return None

    def _plan(self, ledger: Ledger, label: int, errors: int) -> list[Draw]:
        """The pilot's votes choose the probe, and are used for nothing else."""
        auto, size = self._auto(ledger.dim), self._pilot_size(ledger.dim)
        if auto is None:
            return self._listed()
        pilot = auto.pilot(errors, self.n0)
        votes, shells = ledger.gather(
            ShellVotes(pilot.radii, label), size, "pilot", noise=pilot.noise
        )
        error_rate = pilot.error_rate(shells[:, 1].astype(float), shells.sum(axis=1).astype(float))
        if not bounds_a_rival(self.rivals, ledger.classes):
            return [auto.choose(error_rate)]
        wrong = votes[np.arange(len(votes)) != label]
        return [auto.choose_against_rivals(error_rate, (wrong.max() + 1) / (wrong.sum() + 1))]

    def shortfall(self, radius: float, dim: int) -> str | None:
        """If `radius` is beyond `max_radius`, a sentence that says so and what would reach it."""
        return _shortfall(attrs.evolve(self, backend=None), radius, dim)


@lru_cache(maxsize=256)
def _max_radius(nc: NC, dim: int) -> float:
    draws, (total, alpha) = nc._listed(), nc._looks(dim)[-1]
    each, risk = total // len(draws), share(alpha, len(draws))
    seen = [
        Observation.from_counts(d.noise, each, each, risk, two_sided=d.two_sided) for d in draws
    ]
    radius, auto = nc.from_evidence(Evidence(dim, seen)).radius, nc._auto(dim)
    return max(radius, auto.ceiling() / auto.noise.euclidean(1, dim, nc.norm)) if auto else radius


@lru_cache(maxsize=64)
def _shortfall(nc: NC, radius: float, dim: int) -> str | None:
    most = nc.max_radius(dim)
    if radius <= most:
        return None
    remedies = []
    if nc.probes != "auto" and attrs.evolve(nc, probes="auto").max_radius(dim) >= radius:
        remedies.append("probes='auto' (--probe auto)")
    budgets = (
        nc.n * factor for factor in (2, 5, 10, 30, 100, 1000, 10_000) if nc.n * factor <= 1e10
    )
    enough = next((n for n in budgets if attrs.evolve(nc, n=n).max_radius(dim) >= radius), None)
    if enough:
        remedies.append(f"n = {enough:,}")
    if nc.norm == 0:
        remedies.append("a noise that keeps fewer places (with a model trained for it)")
    elif most > 0:  # Every radius scales with the noise.
        factor, sigma = 1.01 * radius / most, getattr(nc.noise, "sigma", None)
        wider = f"sigma = {sigma * factor:.3g}" if sigma else f"a noise {factor:.3g} times as wide"
        remedies.append(f"{wider} (with a model trained for it)")
    return (
        f"the radius {radius:g} is out of reach: these settings certify at most "
        f"{rounded_down(most)}. It would take {', or '.join(remedies) or 'a larger n'}."
    )
