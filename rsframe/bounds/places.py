"""Radii in ℓ0, which count changed places."""

import bisect
import math

import attrs

from rsframe.evidence.measurement import Curve


@attrs.frozen
class Places(Curve):
    """`curve` at whole numbers, up to all `dim` places of the input.

    The radius is the largest that is safe, and is itself included. So a radius of 0 can be a
    prediction: the class leads, though one change might end that.
    """

    curve: Curve
    dim: int

    def bound(self, eps: float) -> float:
        return self.curve.bound(self._places(eps))

    def margin(self, eps: float) -> float:
        return self.curve.margin(self._places(eps))

    def radius(self) -> float:
        return max(0, self._last_above(0))

    def issued(self) -> float:
        # A share of a whole number cannot be given away, so a little of the lead is.
        return max(0, self._last_above(self.tolerance))

    def predicts(self) -> bool:
        return self.margin(0) > 0

    def reaches(self, radius: float) -> bool:
        # Asking for a hair above 0 is how callers ask whether there is a prediction at all.
        places = 0 if radius < 1e-20 else math.ceil(radius) if radius <= self.dim else math.inf
        return places <= self.dim and self.margin(places) > self.tolerance

    def _places(self, eps: float) -> int:
        return math.floor(min(eps, self.dim))

    def _last_above(self, lead: float) -> int:
        """The most places at which the margin was seen to exceed `lead`; −1 if there are none."""
        return bisect.bisect(range(self.dim + 1), False, key=lambda r: self.margin(r) <= lead) - 1
