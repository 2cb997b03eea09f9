"""The class's lead over its strongest rival, which certifies a plurality as well as a majority.

The class wins while P(class) − P(rival) > 0, which is P(class) + P(not the rival) > 1. "Not the
rival" is a class like any other, so the same bounds serve both terms.

Why two limits are enough, however many classes there are: if the certificate is false, then at the
nearest shift where the lead is lost, some class c has caught up. That shift and c depend on the
classifier and not on the votes. The largest other count is at least c's, so the limit taken from it
is no stricter than c's own, and the certificate is false only if that one limit or the class's is.
"""

import attrs

from rsframe.bounds.curves import Larger, noise_based
from rsframe.bounds.places import Places
from rsframe.evidence.counts import Evidence, RivalEvidence
from rsframe.evidence.measurement import Curve, formula
from rsframe.numerics import margins
from rsframe.numerics.search import last_positive
from rsframe.smoothing.noise import Noise, RadialNoise


@attrs.frozen
class Lead(Curve):
    """From a bound on the class, and one on all classes but the rival.

    `scale` is a length at which to start the search for the radius.
    """

    own: Curve
    not_rival: Curve
    scale: float

    @property
    def tolerance(self) -> float:  # type: ignore[override]
        return margins.LEAD_TOLERANCES * max(self.own.tolerance, self.not_rival.tolerance)

    def bound(self, eps: float) -> float:
        return self.own.bound(eps)

    def margin(self, eps: float) -> float:
        return self.own.bound(eps) - (1 - self.not_rival.bound(eps))

    def radius(self) -> float:
        return last_positive(self.margin, self.scale, self.tolerance / 10)

    def reaches(self, radius: float) -> bool:
        return self.margin(radius * (1 + margins.REACH_TOLERANCES * self.tolerance)) > 0


@formula.register
def against_rivals(evidence: RivalEvidence, noise: Noise, norm: float) -> Curve:
    """The lead that the evidence proves. It is never below what the class's own limits prove."""
    dim, own = evidence.dim, noise_based(evidence, noise, norm)
    if not evidence.rivals:
        return own
    not_rival = noise_based(Evidence(dim, evidence.rivals), noise, norm)
    scale = 1.0
    if isinstance(noise, RadialNoise):
        scale = 2 * noise.law(dim).scale / noise.euclidean(1.0, dim, norm)
    # With upper limits, each value of a bound is a search over shifts. So the lead, whose root
    # takes many values, goes without them, and the class's own radius is kept if it is the larger.
    lower = [attrs.evolve(seen, high=1.0) for seen in evidence.observations]
    lead = Lead(noise_based(Evidence(dim, lower), noise, norm), not_rival, scale)
    return Larger((own, Places(lead, dim) if norm == 0 else lead))
