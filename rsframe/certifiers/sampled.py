"""What the certifiers that query a black box share: the fields of a budget."""

import math
from collections.abc import Iterable
from typing import Literal, TypeAlias

import attrs

from rsframe.certifiers.base import Certifier
from rsframe.numerics.intervals import lower_limit
from rsframe.numerics.limits import as_n, as_n0
from rsframe.numerics.validation import number, require, risk
from rsframe.sampling.backends import BackendChoice, checked_choice
from rsframe.smoothing.noise import Noise, checked_noise
from rsframe.smoothing.threat import Threat, checked_threat

Probes: TypeAlias = Literal["auto"] | tuple[Noise, ...]


def as_probes(value: str | Iterable[Noise]) -> Probes:
    if isinstance(value, str):
        require(value == "auto", "probes", "be 'auto' or a list of noises (empty for none)", value)
        return "auto"
    if not isinstance(value, Iterable):
        raise TypeError(f"probes must be 'auto' or a list of noises, not {value!r}")
    return tuple(checked_noise("each probe", probe) for probe in value)


def as_radii(values: Iterable[float] | None) -> tuple[float, ...] | None:
    if values is None:
        return None
    if not isinstance(values, Iterable):
        raise TypeError(f"stop_at must be a list of radii, not {values!r}")
    radii = tuple(sorted({number("each radius in stop_at", value) for value in values}))
    usable = radii and all(0 <= radius < math.inf for radius in radii)
    require(usable, "stop_at", "hold one or more finite radii of at least 0", values)
    return radii


def as_extra(value: float) -> float:
    length = number("extra", value)
    require(0 <= length < math.inf, "extra", "be a finite length of at least 0", value)
    return length


@attrs.frozen
class SampledCertifier(Certifier):
    """A certifier with the fields `noise`, `n`, `n0`, `alpha`, `backend`, `threat`."""

    noise: Noise
    n: int = attrs.field(converter=as_n, default=100_000, kw_only=True)
    n0: int = attrs.field(converter=as_n0, default=100, kw_only=True)
    alpha: float = attrs.field(default=0.001, kw_only=True, converter=risk)
    backend: BackendChoice = attrs.field(
        default=None, kw_only=True, converter=checked_choice, hash=False
    )
    threat: Threat | None = attrs.field(default=None, kw_only=True, converter=checked_threat)

    def __attrs_post_init__(self) -> None:
        checked_noise("noise", self.noise)
        if self.threat:
            self.threat.check(self.noise, self.terms().norm)

    def require_budget(self, noises: int = 1, limits: int = 1) -> None:
        """Refuse an `n` that can only abstain, if that many noises have that many limits each."""
        each, risk_each = self.n // noises, self.alpha / noises / limits
        least = noises * math.floor(1 - math.log2(risk_each))
        rule = f"be at least {least} at alpha = {self.alpha}, since fewer votes can only abstain"
        require(lower_limit(each, each, risk_each) > 0.5, "n", rule, self.n)
