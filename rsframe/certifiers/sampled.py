"""What the certifiers that query a black box share: the budget, the class, and the counts."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, TypeAlias

import attrs
import numpy as np

from rsframe.bounds.draws import Draw, share
from rsframe.certificate import Certificate
from rsframe.certifiers.base import Certifier, norm_of
from rsframe.classifier import BaseClassifier
from rsframe.errors import ImpossibleEvidence, SmoothingWarning
from rsframe.evidence import Evidence
from rsframe.noise import Noise, checked_noise
from rsframe.numerics.intervals import lower_limit
from rsframe.numerics.types import Array
from rsframe.numerics.validation import require, risk, whole
from rsframe.sampling.backends import BackendChoice, checked_choice
from rsframe.sampling.streams import Seed
from rsframe.sampling.votes import Sampler

Probes: TypeAlias = Literal["auto"] | tuple[Noise, ...]


def as_probes(value: str | Iterable[Noise]) -> Probes:
    if isinstance(value, str):
        require(value == "auto", "probes", "be 'auto' or a list of noises (empty for none)", value)
        return "auto"
    if not isinstance(value, Iterable):
        raise TypeError(f"probes must be 'auto' or a list of noises, not {value!r}")
    return tuple(checked_noise("each probe", probe) for probe in value)


def _n(value: float) -> int:
    return whole("n", value, 1)


def _n0(value: float) -> int:
    return whole("n0", value, 1)


@attrs.frozen
class Sampled(Certifier):
    noise: Noise
    n: int = attrs.field(converter=_n, default=100_000, kw_only=True)
    n0: int = attrs.field(converter=_n0, default=100, kw_only=True)
    alpha: float = attrs.field(default=0.001, kw_only=True, converter=risk)
    backend: BackendChoice = attrs.field(
        default=None, kw_only=True, converter=checked_choice, hash=False
    )

    def __attrs_post_init__(self) -> None:
        checked_noise("noise", self.noise)

    def _require_budget(self, noises: int, two_sided: bool) -> None:
        each, risk_each = self.n // noises, self.alpha / noises / (1 + two_sided)
        least = noises * math.floor(1 - math.log2(risk_each))
        rule = f"be at least {least} at alpha = {self.alpha}, since fewer votes can only abstain"
        require(lower_limit(each, each, risk_each) > 0.5, "n", rule, self.n)

    def _pick_class(self, h: BaseClassifier, x: Array, seed: Seed) -> tuple[Sampler, int, int]:
        """The sampler, the leading class among `n0` votes, and the votes against it."""
        sampler = Sampler(h, self.noise, x, seed, self.backend)
        votes = sampler.votes(self.noise, self.n0, "class")
        return sampler, int(votes.argmax()), int(self.n0 - votes.max())

    def _finish(
        self, solve: Callable[[Evidence], Certificate], evidence: Evidence, queries: int
    ) -> Certificate:
        try:
            found = solve(evidence)
        except ImpossibleEvidence as error:
            # An interval missed, as `alpha` allows. That must not end a run over a data set.
            warnings.warn(f"abstaining, since {error}", SmoothingWarning, 3)
            found = Certificate(
                label=None,
                radius=0,
                alpha=0,
                samples=0,
                noise=self.noise,
                norm=norm_of(self),
                evidence=evidence,
            )
        return attrs.evolve(found, alpha=self.alpha, samples=queries)


def gather(
    sampler: Sampler, label: int, draws: Sequence[Draw], looks: Sequence[tuple[int, float]]
) -> Iterator[Evidence]:
    """The evidence at each look: a running total of queries, and the risk that it may spend."""
    counts = [np.zeros((2, len(draw.hedges) + 1), np.int64) for draw in draws]
    for look, (total, alpha) in enumerate(looks):
        seen = []
        for index, (draw, so_far) in enumerate(zip(draws, counts, strict=True)):
            more, stage = total // len(draws) - int(so_far[1].sum()), f"bound/{index}/{look}"
            so_far += sampler.hits(draw.noise, more, stage, label, draw.radii(sampler.dim))
            seen += draw.observations(so_far[0], so_far[1], share(alpha, len(draws)))
        yield Evidence(sampler.dim, seen, label)
