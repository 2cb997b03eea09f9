"""The noise-based certificate under a prior on the boundary."""

from typing import Any

import attrs
import numpy as np

from rsframe.bounds.curves import Larger
from rsframe.bounds.draws import listed
from rsframe.bounds.priors import UnderPrior
from rsframe.certifiers.base import certificate_of, unrefuted
from rsframe.certifiers.ledger import Ledger
from rsframe.certifiers.planning.pilot import even_in_log
from rsframe.certifiers.plans import observe, require_drawn, require_queries
from rsframe.certifiers.sampled import Probes, SampledCertifier, as_probes
from rsframe.errors import ImpossibleEvidence, PriorRefuted
from rsframe.evidence.certificate import Certificate
from rsframe.evidence.counts import Evidence
from rsframe.evidence.measurement import Measurement
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.arrays import Array, Floats
from rsframe.numerics.validation import require, require_type
from rsframe.sampling.placed import ShellVotes
from rsframe.sampling.streams import Seed
from rsframe.smoothing.derived_noise import Tabulated
from rsframe.smoothing.noise import Noise, checked_radial
from rsframe.smoothing.prior import PriorFamily, checked_ranges

_LADDER = 1.5 ** np.arange(9)  # The radii that the pilot tries, in units of the noise's length.
_INFORMATIVE = 0.03  # The share of wrong votes at which a shell counts as meeting the boundary.


@attrs.frozen
class NCP(SampledCertifier):
    """The least ℓ2 certificate among the members of `prior` that fit the evidence.

    This is Definition 6. It is true only if the prior is, and says so in `assumptions`. It is never
    below NC on the same evidence. `probes="auto"` finds balls that reach the boundary; the other
    options are NC's. Evidence that fits no member raises `PriorRefuted`, which carries the
    unconditional certificate.
    """

    prior: PriorFamily
    probes: Probes = attrs.field(default="auto", kw_only=True, converter=as_probes)

    def __attrs_post_init__(self) -> None:
        checked_radial("noise", self.noise)
        rule = "be None for NCP, since a prior is about the boundary in the input's own space"
        require(self.threat is None, "threat", rule, self.threat)
        require_type("prior", self.prior, PriorFamily)
        checked_ranges(self.prior)
        require(self.assumptions(), "the prior's assumptions", "be stated", self.assumptions())
        for probe in () if self.probes == "auto" else self.probes:
            checked_radial("each probe", probe)
        self.require_budget(4 if self.probes == "auto" else 1 + len(self.probes), limits=2)

    def assumptions(self) -> tuple[str, ...]:
        return tuple(self.prior.assumptions())

    def certify(self, h: BaseClassifier, x: Array, *, seed: Seed = None) -> Certificate:
        ledger = Ledger(self, h, x, seed)
        label = self.choose_class(ledger)
        probes = self._find_probes(ledger, label) if self.probes == "auto" else self.probes
        draws, rest = listed(self.noise, probes, two_sided=True), self.n + self.n0 - ledger.queries
        (evidence,) = observe(ledger, label, draws, [(rest, self.alpha)])
        try:
            return unrefuted(ledger.certificate(evidence, **self._under_prior(evidence)))
        except ImpossibleEvidence:
            return ledger.certificate(evidence, assumptions=())  # That abstains, with a warning.

    def from_evidence(self, evidence: Evidence) -> Certificate:
        """The certificate that given intervals prove under the prior."""
        require_type("evidence", evidence, Evidence)
        return unrefuted(certificate_of(evidence, self.terms(), **self._under_prior(evidence)))

    def _under_prior(self, evidence: Evidence) -> dict[str, Any]:
        """The fields of a certificate that the prior decides."""
        blind = evidence.curve(self.noise, 2)
        for seen in evidence.observations:
            law = checked_radial("each probe", seen.noise).law(evidence.dim)
            rule = "not rise with the distance"
            require(law.non_increasing, "each probe of a prior", rule, seen.noise)
        curve = UnderPrior(checked_radial("noise", self.noise), self.prior, evidence)
        try:
            curve.radius()
            ranges = curve.ranges()
        except PriorRefuted as error:
            return {"curve": blind, "assumptions": (), "refutation": str(error)}
        return {
            "curve": Larger((blind, curve)),
            "assumptions": self.assumptions(),
            "ranges": ranges,
        }

    def check_plan(self, evidence: Measurement, queries: int | None) -> None:
        evidence = Evidence.as_planned(evidence)
        probes, pilot = self.probes, 0
        if probes == "auto":
            probes, pilot = tuple(seen.noise for seen in evidence.observations[1:]), self.n // 20
            sizes = [q.radii[0] for q in probes if type(q) is Tabulated and q.levels == (0,)]
            radii = self._ladder(evidence.dim)
            choices = [_ball_radii(radii, first) for first in range(len(radii))]
            known = any(
                len(one) == len(sizes) and np.allclose(one, sizes, 1e-6, 0) for one in choices
            )
            require(known and len(sizes) == len(probes), "the probes", "be NCP's own balls", probes)
        draws = listed(self.noise, probes, two_sided=True)
        votes = require_drawn(evidence, draws, [(self.n - pilot, self.alpha)])
        require_queries(queries, self.n0 + pilot + votes)

    def recompute(self, evidence: Measurement, conditional: bool) -> Certificate:
        if conditional and isinstance(evidence, Evidence):
            return self.from_evidence(evidence)
        return super().recompute(evidence, conditional)

    def _find_probes(self, ledger: Ledger, label: int) -> tuple[Noise, ...]:
        """The first ball that meets the boundary tells its distance; a far wider one, its angle."""
        radii = self._ladder(ledger.dim)
        pilot = even_in_log(radii[0] / 1.5, radii[-1], ledger.dim)
        by_shell = ShellVotes(radii[:-1].tolist(), label)
        shells = ledger.gather(by_shell, self.n // 20, "pilot", noise=pilot)[1]
        meets = np.flatnonzero(shells[:, 0] > _INFORMATIVE * shells.sum(axis=1))
        first = int(meets[0]) if len(meets) else len(radii) - 1
        return tuple(Tabulated([radius], [0.0]) for radius in _ball_radii(radii, first))

    def _ladder(self, dim: int) -> Floats:
        law = checked_radial("noise", self.noise).law(dim)
        return np.asarray(float(law.quantile(0.7)) * _LADDER)


def _ball_radii(ladder: Floats, first: int) -> list[float]:
    return [ladder[first], 3 * ladder[first]] if first else [3 * ladder[0]]
