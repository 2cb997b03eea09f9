"""The result of every certifier."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.evidence.counts import Evidence, GridEvidence
from rsframe.evidence.measurement import Curve, Measurement
from rsframe.numerics.validation import number, require
from rsframe.smoothing.change import Change, changes_written, rounded_down
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Threat


def _sentences(values: Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


@attrs.frozen
class Votes:
    """The votes of one stage of queries.

    Attributes:
        stage: the stage's name, such as `class`, `pilot` or `bound/0`.
        noise: what was sampled; `None` if the queries were placed otherwise, as in a grid.
        counts: by class, for the classes that got any.
    """

    stage: str
    noise: Noise | None
    counts: Mapping[int, int] = attrs.field(hash=False)

    @classmethod
    def of(cls, stage: str, noise: Noise | None, votes: NDArray[np.int64]) -> Self:
        """From an array that is indexed by class."""
        return cls(stage, noise, {int(k): int(votes[k]) for k in np.flatnonzero(votes)})

    def joined(self, more: "Votes") -> Self:
        """The sum of these votes and `more`, which a later look at the same stage counted."""
        counts = dict(sorted((Counter(self.counts) + Counter(more.counts)).items()))
        return type(self)(self.stage, self.noise if more.noise == self.noise else None, counts)


@attrs.frozen(kw_only=True, repr=False)
class Certificate:
    """With risk `alpha`, no shift shorter than `radius` changes the smoothed classifier's `label`.

    Attributes:
        label: the class, or `None` on abstention.
        radius: in `norm` and in the units of the input, or of the threat; 0.0 on abstention.
        alpha: the risk of all random steps together.
        samples: the number of queries, not counting the few that check the model.
        noise: the smoothing noise.
        norm: 1, 2 or `inf`; or 0, in which the radius is the most places that may change.
        threat: the only shifts that the radius holds against; `None` for any of the whole input.
        per_unit: under a threat, what a radius of 1 allows; see `changes`.
        extra: the class also holds after any further shift of the input of this ℓ2 length.
        changed_at: under a distortion, the nearest parameters at which votes showed another class.
        evidence: what the radius was computed from; `None` for a known boundary.
        assumptions: what must be true of the classifier; empty when unconditional.
        ranges: under a prior, limits on each parameter that the evidence leaves.
        curve: the source of `bound`.
        votes: the votes of each stage, for all classes.
        refutation: why a prior was refuted, if one was. The radius is then unconditional.
        claim: what the radius promises in place of an unchanged `label`; see `Terms`.
    """

    label: int | None
    radius: float = attrs.field(converter=float)
    alpha: float
    samples: int
    noise: Noise
    norm: float = 2
    evidence: Measurement | None = None
    assumptions: tuple[str, ...] = attrs.field(default=(), converter=_sentences)
    ranges: Mapping[str, tuple[float, float]] = attrs.field(factory=dict, hash=False)
    curve: Curve | None = attrs.field(default=None, eq=False)
    threat: Threat | None = None
    per_unit: Mapping[str, float] = attrs.field(factory=dict, eq=False)
    votes: tuple[Votes, ...] = attrs.field(default=(), eq=False)
    refutation: str | None = attrs.field(default=None, eq=False)
    claim: str = ""
    extra: float = 0.0
    changed_at: tuple[float, ...] | None = attrs.field(default=None, eq=False)

    def __attrs_post_init__(self) -> None:
        require(self.radius >= 0, "radius", "be at least 0", self.radius)
        abstains = self.label is None
        require(not (abstains and self.radius), "radius", "be 0 on abstention", self.radius)

    @classmethod
    def from_curve(cls, curve: Curve, label: int, **fields: Any) -> Self:
        """The certificate that `curve` proves for `label`, or an abstention."""
        radius = curve.issued()
        certified = radius > 0 or curve.predicts()
        return cls(label=label if certified else None, radius=radius, curve=curve, **fields)

    def bound(self, eps: float) -> float:
        """A lower bound on the class's probability over all shifts up to `eps`.

        If the class was compared with its rivals, the bound may be below ½ within the radius.
        """
        require(0 <= number("eps", eps) < math.inf, "eps", "be finite and at least 0", eps)
        if self.curve is None:
            one_class = self.evidence is None or type(self.evidence) in (Evidence, GridEvidence)
            return 0.5 if one_class and eps < self.radius else 0.0
        known = 0.5 if eps < self.radius and self.curve.keeps_majority(eps) else 0.0
        return min(1.0, max(known, self.curve.bound(float(eps))))

    @property
    def changes(self) -> dict[str, float]:
        """The certified size of each change, by name, in the units that `in_words` shows.

        Each change holds alone. In ℓ∞, as under a distortion, they hold all at once.
        """
        return {Change.of(key).name: self.radius * size for key, size in self.per_unit.items()}

    def in_words(self) -> str:
        """What the class holds against, as in "rotation up to ±23°", and any change seen."""
        sizes = {key: self.radius * size for key, size in self.per_unit.items()}
        if not sizes:
            what = self.threat.name if self.threat else "any shift"
            units = f", in {self.threat.units}" if self.threat else ""
            norm = "∞" if self.norm == math.inf else f"{self.norm:g}"
            sizes = {Change(what, f"{what} of up to {{}} in ℓ{norm}{units}"): self.radius}
        abstains = self.label is None
        text = changes_written(sizes, self.norm, self.extra) if self.radius else "nothing"
        if self.evidence and not abstains and (more := self.evidence.in_words()):
            text += f"; {more}"
        if self.changed_at and self.threat:
            text += f"; the class was seen to change at {self.threat.in_words(self.changed_at)}"
        return text

    def __repr__(self) -> str:
        further = {
            "threat": self.threat and self.threat.name,
            "holds_against": (self.threat or self.extra) and self.in_words(),
            "assumptions": self.assumptions,
            "claim": self.claim,
        }
        return (
            f"Certificate(label={self.label}, radius={rounded_down(self.radius)}, "
            f"norm={self.norm}, alpha={self.alpha:g}, samples={self.samples}, noise={self.noise}"
            f"{''.join(f', {key}={value!r}' for key, value in further.items() if value)})"
        )
