"""Learn how the error rate changes with the distance, from a small pilot."""

import math

import numpy as np
import scipy

from rsframe.certifiers.planning.design import ErrorRate
from rsframe.numerics.arrays import Floats
from rsframe.numerics.inverses import normal_quantile
from rsframe.smoothing.derived_noise import Tabulated

_BINS = 12
# In each shell, the fitted curve has as much weight as this many observed errors.
_TRUST = 10
# The normal scores that the probability of a right vote may have in the middle shell.
_LEVELS = np.arange(-1.0, 4.6, 0.05)
# How much that score falls across the shells beyond what a half-space gives, with prior weights.
_TILTS = {
    0: 0.6,
    0.3: 0.1,
    -0.3: 0.1,
    0.7: 0.05,
    -0.7: 0.05,
    1.5: 0.04,
    -1.5: 0.01,
    3: 0.03,
    6: 0.02,
}


def even_in_log(inner: float, outer: float, dim: int) -> Tabulated:
    """A noise whose log length is even between the two radii, with a flat core."""
    return Tabulated([inner, outer], [0.0, -dim * math.log(outer / inner)])


class Pilot:
    """A noise that spreads its queries from `inner` to `outer`, counted in the shells `radii` cut.

    The estimate is a posterior mean over a family of curves: those of a half-space, whose normal
    score goes as 1/distance; those tilted either way; and those that end in a cliff. Being a mean,
    it allows for errors that a small pilot did not happen to see.
    """

    def __init__(self, inner: float, outer: float, dim: int) -> None:
        self.noise = even_in_log(inner, outer, dim)
        edges = np.geomspace(inner, outer, _BINS + 1)
        self.radii = edges[1:-1].tolist()
        self._centres = np.sqrt(edges[1:] * edges[:-1])
        nearness = self._centres[_BINS // 2] / self._centres
        tilt = (nearness - 1) / (nearness[0] - nearness[-1])
        flat = _LEVELS[:, None] * nearness
        curves = [(flat + amount * tilt, weight) for amount, weight in _TILTS.items()]
        for start in range(1, _BINS):
            beyond = np.arange(_BINS) >= start
            curves += [(np.where(beyond, after, flat), 1e-4) for after in (0.5, -2.0)]
        scores = np.concatenate([curve for curve, _ in curves])
        self._log_prior = np.log(np.repeat([weight for _, weight in curves], len(_LEVELS)))
        self._log_wrong, self._log_right = scipy.special.log_ndtr([-scores, scores])

    def error_rate(self, hits: Floats, totals: Floats) -> ErrorRate:
        log_weight = self._log_prior + self._log_right @ hits + self._log_wrong @ (totals - hits)
        mean = scipy.special.softmax(log_weight) @ np.exp(self._log_wrong)
        # Where a shell saw many errors, its own count outweighs the family, which may not fit.
        mean *= (totals - hits + _TRUST) / (totals * mean + _TRUST)
        scores = normal_quantile(np.clip(mean, 1e-12, 1 - 1e-12))
        return lambda t: scipy.special.ndtr(np.interp(t, self._centres, scores))
