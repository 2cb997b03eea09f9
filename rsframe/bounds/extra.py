"""A further ℓ2 shift on top of one within a subspace, for a Gaussian.

The class survives a shift of length e if Φ⁻¹(own) − Φ⁻¹(rival) > 2e/σ. For a given lead, that gap
is least where the two lie evenly about ½. So a lead above 2Φ(e/σ) − 1 is enough, whether the rival
is one class or all the others.
"""

import attrs

from rsframe.bounds.cover import share_needed
from rsframe.bounds.map import Map
from rsframe.evidence.measurement import Curve
from rsframe.numerics import margins
from rsframe.smoothing.noise import Noise


def lead_needed(gaussian: Noise, extra: float) -> float:
    """2Φ(e/σ) − 1, which errs high. It is the same in every dimension."""
    return 2 * share_needed(gaussian, extra, 2) - 1 if extra else 0.0


@attrs.frozen
class WithExtra(Curve):
    """What `curve` still proves after any further shift of the length `extra`."""

    curve: Curve
    gaussian: Noise
    extra: float

    @property
    def tolerance(self) -> float:  # type: ignore[override]
        return self.curve.tolerance

    def bound(self, eps: float) -> float:
        before = min(self.curve.bound(eps), margins.CERTAIN)
        return float(self.gaussian.worst_case(before, self.extra, 2, 2)) if before > 0 else 0.0

    def margin(self, eps: float) -> float:
        """The lead beyond what is needed. If positive, the lead after the shift is no less."""
        return self.curve.margin(eps) - lead_needed(self.gaussian, self.extra)

    def radius(self) -> float:
        if isinstance(self.curve, Map):
            return attrs.evolve(self.curve, reserve=lead_needed(self.gaussian, self.extra)).radius()
        return super().radius()
