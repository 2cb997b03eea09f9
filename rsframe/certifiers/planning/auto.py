"""`probes="auto"` for NC: whether to spend a pilot, where, and what to sample after it."""

import math
from functools import lru_cache

import attrs
import numpy as np

from rsframe.bounds.curves import SingleNoise
from rsframe.bounds.draws import HEDGE_RISK, Draw
from rsframe.certifiers.planning.design import ErrorRate, design
from rsframe.certifiers.planning.pilot import Pilot
from rsframe.evidence.counts import Evidence, Observation, RivalEvidence
from rsframe.numerics.arrays import Floats
from rsframe.numerics.intervals import lower_limit, upper_limit
from rsframe.numerics.sphere import sphere_cap
from rsframe.numerics.validation import require
from rsframe.smoothing.derived_noise import Tabulated, Truncated
from rsframe.smoothing.noise import Noise, RadialNoise, smoothing_law

_LEAST_BUDGET = 400
# A pilot is spent only if a probe multiplies the radius by this much on a classifier that never
# errs, or on a half-space. The first is the higher bar because real classifiers gain less.
_LEAST_GAIN_UNERRING = 1.06
_LEAST_GAIN_FLAT = 1.01
# Each hedge keeps the share exp(−depth) of its probe.
_HEDGE_DEPTHS = (2.5, 1.5, 0.7)


@attrs.frozen
class Auto:
    """The choices for smoothing by `noise`, when `n` queries at risk `alpha` bound the probe."""

    noise: RadialNoise
    dim: int
    n: int
    alpha: float

    @property
    def _hedged(self) -> bool:
        """Past a bounded noise's rim the model was never trained, and may turn wrong abruptly."""
        return smoothing_law(self.noise, self.dim).support < math.inf

    @property
    def _risk(self) -> float:
        return self.alpha * (1 - HEDGE_RISK * self._hedged)

    @lru_cache(maxsize=64)  # noqa: B019
    def ceiling(self) -> float:
        """The Euclidean radius of the best probe on a classifier that never errs, erring high."""
        candidates = self.noise.candidate_probes(self.dim)
        if candidates:
            return max(self._promise(probe, np.zeros_like) for probe in candidates)
        found = design(smoothing_law(self.noise, self.dim), np.zeros_like, self.n, self._risk, 1e-4)
        return found.radius * 1.002 if found else 0.0

    def pilot(self, errors: int, votes: int) -> Pilot:
        """A pilot that reaches as far as any probe that the first votes make plausible."""
        rate = lower_limit(errors, votes, 0.1)
        return _pilot(self, 2.0 ** math.floor(math.log2(rate)) if rate else 0.0)

    def choose(self, error_rate: ErrorRate) -> Draw:
        """The best probe, or the smoothing noise itself where no probe promises more."""
        candidates = self.noise.candidate_probes(self.dim)
        if candidates:
            best = max([self.noise, *candidates], key=lambda q: self._promise(q, error_rate))
            return Draw(best) if best == self.noise else Draw(best, hedges=self._hedges(best))
        found = design(smoothing_law(self.noise, self.dim), error_rate, self.n, self._risk)
        classical = SingleNoise(self.noise, self._expected(self.noise, error_rate), self.dim, 2)
        if found is None or classical.bound(found.radius / 1.005) > 0.5:
            return Draw(self.noise)
        return Draw(found.probe, hedges=self._hedges(found.probe))

    def choose_against_rivals(self, error_rate: ErrorRate, rival_share: float) -> Draw:
        """`choose`, where that share of the errors goes to the strongest rival.

        A probe is designed for the shift at which the class falls to ½. Against rivals the radius
        lies beyond that, so the smoothing noise may do better after all.
        """
        half = attrs.evolve(self, alpha=self.alpha / 2)

        def promise(probe: RadialNoise) -> float:
            own, rival = (
                [Observation(probe, half._expected(probe, rate), 1.0)]
                for rate in (error_rate, lambda t: rival_share * error_rate(t))
            )
            return RivalEvidence(self.dim, own, rivals=rival).curve(self.noise, 2).radius()

        draw = half.choose(error_rate)
        assert isinstance(draw.noise, RadialNoise)
        better = draw.noise != self.noise and promise(draw.noise) > 1.005 * promise(self.noise)
        return draw if better else Draw(self.noise)

    def recognised(self, probe: Noise) -> Draw:
        """The draw of a probe that `choose` may have given. Any other is refused."""
        if probe == self.noise:
            return Draw(probe)
        candidates = self.noise.candidate_probes(self.dim)
        possible = probe in candidates if candidates else type(probe) is Tabulated
        require(possible, "the probe", "be one that probes='auto' can choose", probe)
        assert isinstance(probe, RadialNoise)
        return Draw(probe, hedges=self._hedges(probe))

    def _expected(self, probe: RadialNoise, error_rate: ErrorRate) -> float:
        t, weights = probe.law(self.dim).nodes(3)
        return 1 - upper_limit(self.n * float(weights @ error_rate(t)), self.n, self.alpha)

    def _promise(self, probe: RadialNoise, error_rate: ErrorRate) -> float:
        seen = Observation(probe, self._expected(probe, error_rate), 1.0)
        return Evidence(self.dim, [seen]).curve(self.noise, 2).radius()

    def _hedges(self, probe: RadialNoise) -> tuple[Truncated, ...]:
        own, law = self.noise.law(self.dim), probe.law(self.dim)
        if not self._hedged:
            # A probe far wider than the noise proves nothing once its error passes a small limit.
            inside = float(law.cdf(own.quantile(0.995)))
            shares = [inside, math.sqrt(inside)] if inside < 0.3 else [inside]
            return tuple(Truncated(probe, kept) for kept in shares if 0 < kept < 0.8)
        inside = float(law.cdf(own.support))
        shares = [inside, *(kept for kept in np.exp(np.negative(_HEDGE_DEPTHS)) if kept > inside)]
        return tuple(Truncated(probe, float(kept)) for kept in shares if 0 < kept < 0.95)


@lru_cache(maxsize=64)
def _pilot(auto: Auto, rate: float) -> Pilot:
    law = smoothing_law(auto.noise, auto.dim)
    found = design(law, lambda t: np.full_like(t, rate), auto.n, auto.alpha)
    probes = auto.noise.candidate_probes(auto.dim) or ([found.probe] if found else [])
    outer = max(float(probe.law(auto.dim).quantile(0.98)) for probe in (auto.noise, *probes))
    # A probe for a bounded noise lies near its rim; for others it may lie deep inside.
    return Pilot(float(law.quantile(0.2 if auto._hedged else 0.01)), outer, auto.dim)


@lru_cache(maxsize=64)
def probes_can_help(noise: Noise, dim: int, n: int, alpha: float) -> bool:
    """Whether a probe could gain enough to pay for a pilot. It is decided before any sampling."""
    if not isinstance(noise, RadialNoise) or dim < 2 or n < _LEAST_BUDGET:
        return False
    auto, law = Auto(noise, dim, n, alpha), smoothing_law(noise, dim)

    def half_space(t: Floats) -> Floats:
        return sphere_cap(2 * law.scale / t, dim)

    def classical(error_rate: ErrorRate) -> float:
        return SingleNoise(noise, auto._expected(noise, error_rate), dim, 2).radius()

    # A probe gains by seeing beyond the noise, or by avoiding the lengths at which errors gather.
    if auto.ceiling() > _LEAST_GAIN_UNERRING * classical(np.zeros_like):
        return True
    found = design(law, half_space, n, alpha, 1e-3)
    return found is not None and found.radius > _LEAST_GAIN_FLAT * classical(half_space)
