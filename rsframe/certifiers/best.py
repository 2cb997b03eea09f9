"""Several certifiers of one smoothed classifier, joined."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import attrs

from rsframe.bounds.curves import Larger
from rsframe.certifiers.base import Certifier, unrefuted
from rsframe.certifiers.terms import Terms
from rsframe.errors import PriorRefuted
from rsframe.evidence.certificate import Certificate
from rsframe.evidence.measurement import Measurement
from rsframe.models.classifier import BaseClassifier
from rsframe.models.task import as_task
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require, require_type, risk
from rsframe.sampling.streams import Seed, fixed_seed
from rsframe.smoothing.noise import Noise

Result = TypeVar("Result")


@attrs.frozen(init=False)
class Best(Certifier):
    """The largest radius among certifiers that share a noise, a norm, a threat and a claim.

    Their risks and queries add up. The result has the winner's evidence and assumptions, and is an
    abstention if two of them certify different classes.
    """

    certifiers: tuple[Certifier, ...]

    def __init__(self, *members: Certifier, certifiers: tuple[Certifier, ...] = ()) -> None:
        members = (*members, *certifiers)
        require(members, "certifiers", "hold at least one", members)
        for member in members:
            require_type("each certifier", member, Certifier)
            as_task(member.terms().task).require_one_class("Best")
            for term in ("noise", "norm", "threat", "claim", "extra"):
                first, its = (getattr(one.terms(), term) for one in (members[0], member))
                require(its == first, term, f"be {first!r} for all", its)
        object.__setattr__(self, "certifiers", members)
        if self.alpha:
            risk(self.alpha)

    @property
    def noise(self) -> Noise:
        """The smoothing noise that all share."""
        return self.certifiers[0].noise

    @property
    def norm(self) -> float:
        """The norm that all share."""
        return self.certifiers[0].terms().norm

    @property
    def alpha(self) -> float:
        """The sum of the risks."""
        return math.fsum(member.terms().alpha or 0 for member in self.certifiers)

    @property
    def stop_at(self) -> tuple[float, ...] | None:
        """If any stops early, the radii at which the result is as good as a full run's."""
        lists = [set(at) for m in self.certifiers if (at := m.terms().stop_at) is not None]
        return tuple(sorted(set.intersection(*lists))) if lists else None

    def assumptions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(a for member in self.certifiers for a in member.assumptions()))

    def terms(self) -> Terms:
        members = tuple(member.terms() for member in self.certifiers)
        names = dict.fromkeys(one.name or "classical" for one in members)
        name = " or ".join(names) if any(one.name for one in members) else ""
        return Terms(
            noise=self.noise,
            norm=self.norm,
            alpha=self.alpha,
            stop_at=self.stop_at,
            tolerance=max(one.tolerance or 0 for one in members) or None,
            name=name,
            threat=members[0].threat,
            claim=members[0].claim,
            extra=members[0].extra,
            members=members,
        )

    def check_dimension(self, dim: int) -> None:
        for member in self.certifiers:
            member.check_dimension(dim)

    def out_of_reach(self, x: Array, radius: float) -> str | None:
        reasons = [member.out_of_reach(x, radius) for member in self.certifiers]
        return reasons[0] if all(reasons) else None

    def certify(self, h: BaseClassifier, x: Array, *, seed: Seed = None) -> Certificate:
        # Adding risks needs no independence, and one seed makes all pick the same class.
        seed = fixed_seed(seed)
        return unrefuted(_joined([_even_if_refuted(one, h, x, seed) for one in self.certifiers]))

    def check_plan(self, evidence: Measurement, queries: int | None) -> None:
        self._gatherers(evidence)
        least = evidence.queries + sum(terms.n0 or 0 for terms in self.terms().parts())
        require(queries is None or queries >= least, "the queries", f"be at least {least}", queries)

    def check_input(self, evidence: Measurement, x: Array) -> None:
        for member in self._gatherers(evidence):
            member.check_input(evidence, x)

    def recompute(self, evidence: Measurement, conditional: bool) -> Certificate:
        """The best certificate among the members that can have gathered the evidence."""
        found = _of_any(self._gatherers(evidence), lambda m: m.recompute(evidence, conditional))
        return max(found.values(), key=lambda one: one.radius)

    def _gatherers(self, evidence: Measurement) -> list[Certifier]:
        """The evidence is the winner's alone, and may spend only that member's risk."""
        passed = _of_any(self.certifiers, lambda member: member.check_plan(evidence, None))
        return [self.certifiers[index] for index in passed]


def _even_if_refuted(member: Certifier, h: BaseClassifier, x: Array, seed: Seed) -> Certificate:
    try:
        return member.certify(h, x, seed=seed)
    except PriorRefuted as error:
        fallback: Certificate = error.without_prior()
        return fallback


def _of_any(members: Sequence[Certifier], call: Callable[[Certifier], Result]) -> dict[int, Result]:
    """The results of the members that do not refuse, by their place. At least one must not."""
    results, reasons = {}, []
    for index, member in enumerate(members):
        try:
            results[index] = call(member)
        except (TypeError, ValueError) as error:
            reasons.append(f"for {type(member).__name__}, {error}")
    if not results:
        raise ValueError(f"the evidence fits no member of Best: {'; '.join(reasons)}")
    return results


def _joined(found: list[Certificate]) -> Certificate:
    winner = max(found, key=lambda one: (one.radius, one.label is not None, not one.assumptions))
    agree = len({one.label for one in found} - {None}) <= 1
    # The bound may use any member that certifies the class and assumes no more than the winner.
    curves = tuple(
        one.curve
        for one in found
        if one.curve and one.label is not None and set(one.assumptions) <= set(winner.assumptions)
    )
    return attrs.evolve(
        winner,
        label=winner.label if agree else None,
        radius=winner.radius if agree else 0,
        curve=(Larger(curves) if curves else winner.curve) if agree else None,
        alpha=math.fsum(one.alpha for one in found),
        samples=sum(one.samples for one in found),
        refutation=next((one.refutation for one in found if one.refutation), None),
    )


def with_fields(certifier: Certifier, changes: Callable[[Certifier], dict[str, Any]]) -> Certifier:
    """A copy with the changes to fields that it has. In a `Best`, each member is changed."""
    if isinstance(certifier, Best):
        return type(certifier)(*(with_fields(one, changes) for one in certifier.certifiers))
    kind: Any = type(certifier)
    fields = attrs.fields_dict(kind) if attrs.has(kind) else {}
    own = {key: value for key, value in changes(certifier).items() if key in fields}
    return attrs.evolve(certifier, **own) if own else certifier  # type: ignore[misc]
