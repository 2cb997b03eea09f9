"""The noise-based certificate (Definition 3) as a function of the shift."""

import attrs

from rsframe.bounds.concentric import Balls, Concentric, Radial
from rsframe.bounds.places import Places
from rsframe.errors import ImpossibleEvidence
from rsframe.evidence.counts import Evidence
from rsframe.evidence.measurement import Curve, formula
from rsframe.numerics import margins
from rsframe.numerics.search import last_positive
from rsframe.numerics.validation import require
from rsframe.smoothing.noise import Noise, RadialNoise, checked_norm, smoothing_law


@attrs.frozen
class SingleNoise(Curve):
    """The classical bound, from the noise's own `worst_case`."""

    noise: Noise
    p: float
    dim: int
    norm: float

    @property
    def tolerance(self) -> float:  # type: ignore[override]
        return max(margins.TOLERANCE_CLOSED_FORM, self.noise.worst_case_tolerance)

    def bound(self, eps: float) -> float:
        p = min(self.p, margins.CERTAIN)
        value = float(self.noise.worst_case(p, eps, self.dim, self.norm))
        name = f"{type(self.noise).__name__}.worst_case"
        require(value <= p + 1e-9, name, f"be a number no greater than p = {p}", value)
        return min(p, max(0.0, value))

    def radius(self) -> float:
        if self.p <= 0.5:
            self.bound(0.0)  # A norm that the noise refuses is an error even on abstention.
            return 0.0
        return last_positive(self.margin, 1.0, margins.TOLERANCE_CLOSED_FORM / 100)


@attrs.frozen
class Larger(Curve):
    """The better of several bounds on one probability."""

    curves: tuple[Curve, ...]

    @property
    def tolerance(self) -> float:  # type: ignore[override]
        return max(curve.tolerance for curve in self.curves)

    def issued(self) -> float:
        return max(curve.issued() for curve in self.curves)

    def bound(self, eps: float) -> float:
        return max(curve.bound(eps) for curve in self.curves)

    def radius(self) -> float:
        return max(curve.radius() for curve in self.curves)

    def predicts(self) -> bool:
        return any(curve.predicts() for curve in self.curves)

    def reaches(self, radius: float) -> bool:
        return any(curve.reaches(radius) for curve in self.curves)

    def margin(self, eps: float) -> float:
        return max(curve.margin(eps) for curve in self.curves)

    def keeps_majority(self, eps: float) -> bool:
        return any(curve.keeps_majority(eps) for curve in self.curves)


class _OwnAndAll(Larger):
    """The bound from the smoothing noise's observation alone, and then that from all of them.

    The second is the larger but for its solver's tolerance. So the first, which costs a search of
    its own, is solved only if one evaluation shows that it comes close.
    """

    def _contenders(self) -> tuple[Curve, ...]:
        own, joint = self.curves
        return self.curves if own.reaches(0.995 * joint.issued()) else (joint,)

    def issued(self) -> float:
        return max(curve.issued() for curve in self._contenders())

    def radius(self) -> float:
        return max(curve.radius() for curve in self._contenders())


def require_concentric(noise: Noise, probes: list[Noise]) -> None:
    for probe in probes:
        if probe != noise and not (
            isinstance(noise, RadialNoise) and isinstance(probe, RadialNoise)
        ):
            raise ValueError(
                f"no sound bound is known for smoothing by {noise} with the probe {probe}: a probe "
                "other than the smoothing noise needs both to be radial"
            )


@formula.register
def noise_based(evidence: Evidence, noise: Noise, norm: float) -> Curve:
    """The curve that the evidence proves for smoothing by `noise`, if it is possible at all.

    It is never below that of the lower limits alone, nor that of the smoothing noise's own
    observation. A norm that the noise cannot certify raises `ValueError`.
    """
    norm, dim, limits = checked_norm(noise, norm), evidence.dim, _merged(evidence)
    require_concentric(noise, list(limits))
    if not isinstance(noise, RadialNoise):
        single = SingleNoise(noise, limits[noise][0], dim, norm)
        return Places(single, dim) if norm == 0 else single
    smoothing_law(noise, dim)

    def concentric(limits: dict[Noise, tuple[float, float]]) -> Concentric:
        probes = tuple(probe for probe in limits if isinstance(probe, RadialNoise))
        low, high = zip(*limits.values(), strict=True)
        flat = all(q.ball_radius(dim) is not None for q in (noise, *probes))
        curve = (Balls if flat else Radial)(noise, probes, low, high, dim, norm)
        if not curve.possible():
            raise _impossible(evidence)
        return curve

    if noise not in limits:
        return concentric(limits)
    # Alone, the smoothing noise's upper limit adds nothing.
    p, closed_form = limits[noise][0], type(noise).worst_case is not RadialNoise.worst_case
    own = SingleNoise(noise, p, dim, norm) if closed_form else concentric({noise: (p, 1.0)})
    if len(limits) == 1:
        return own
    return (Larger if closed_form else _OwnAndAll)((own, concentric(limits)))


def _merged(evidence: Evidence) -> dict[Noise, tuple[float, float]]:
    limits: dict[Noise, tuple[float, float]] = {}
    for seen in evidence.observations:
        low, high = limits.get(seen.noise, (0.0, 1.0))
        low, high = max(low, seen.limits[0]), min(high, seen.limits[1])
        if low > high:
            raise _impossible(evidence)
        limits[seen.noise] = low, high
    return limits


def _impossible(evidence: Evidence) -> ImpossibleEvidence:
    listed = "; ".join(
        f"[{s.low:.6g}, {s.high:.6g}] under {s.noise}" for s in evidence.observations
    )
    return ImpossibleEvidence(
        f"the evidence is impossible: these noises overlap too much for any classifier to have "
        f"probabilities in {listed}"
    )
