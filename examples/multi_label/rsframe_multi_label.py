"""A whole task as a plugin: multi-label classification, with `--task multi-label`.

The model gives a logit for each label, and a label is on where its logit is above 0. The smoothed
model decides each label by its own majority. A target is a row of 0s and 1s.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

import rsframe as rs
from rsframe.numerics import Array, lower_limit, require


@attrs.frozen
class TimesOn(rs.Statistic):
    """For each label, the number of queries in which it is on."""

    labels: int

    def shape(self, dim: int, classes: int) -> tuple[int, ...]:
        return (self.labels,)

    def add(self, total: Array, block: rs.Block) -> None:
        total += block.xp.sum(block.xp.astype(block.outputs > 0, block.xp.int64), axis=0)


@attrs.frozen
class LabelVotes(rs.Measurement):
    """The `answer`, a 0 or 1 for each label, and how many fresh queries agreed with each."""

    answer: tuple[int, ...]
    hits: tuple[int, ...]
    dim: int
    alpha: float
    queries: int

    label = 0  # A task without classes says 0 for "certified".

    def curve(self, noise: rs.Noise, norm: float) -> rs.Curve:
        # The answer holds as long as its truly weakest label does. The least of all limits is at
        # most that label's own limit, so only one limit has to hold, and alpha is not divided.
        seen = rs.Observation.from_counts(
            noise, min(self.hits), self.queries, self.alpha, two_sided=False
        )
        return rs.Evidence(self.dim, [seen]).curve(noise, norm)


@attrs.frozen
class EachLabel(rs.SampledCertifier):
    """Certifies a radius within which no label changes."""

    norm: float = attrs.field(default=2, kw_only=True)

    def terms(self) -> rs.Terms:
        claim = "every label keeps its majority"
        return attrs.evolve(super().terms(), task=MultiLabel.name, claim=claim)

    def certify(self, h: rs.BaseClassifier, x: Array, *, seed: rs.Seed = None) -> rs.Certificate:
        ledger = rs.Ledger(self, h, x, seed)
        times_on = TimesOn(ledger.output_shape[0])
        # One stage chooses the answer, and another, with noise of its own, bounds it.
        answer = 2 * ledger.gather(times_on, self.n0, "class")[1] > self.n0
        on = ledger.gather(times_on, self.n, "bound")[1]
        counts = answer.astype(int).tolist(), np.where(answer, on, self.n - on).tolist()
        risk = ledger.spend(self.alpha)
        votes = LabelVotes(tuple(counts[0]), tuple(counts[1]), ledger.dim, risk, self.n)
        return ledger.certificate(votes)

    def check_plan(self, evidence: Any, queries: int | None) -> None:
        found = evidence.queries, evidence.alpha, len(evidence.hits)
        planned = self.n, self.alpha, len(evidence.answer)
        require(found == planned, "the votes, the risk and the labels", f"be {planned}", found)


class Labels(NamedTuple):
    """A 0 or 1 for each label, or `None` on abstention; and the queries that it took."""

    answer: Any
    queries: int


class Majorities(rs.Rule):
    """Each label's majority among `n` queries, if every one of them is significant."""

    def answers(self, queries: rs.Queries, n: int, alpha: float) -> Iterator[Labels]:
        labels = queries.output_shape[0]
        for place in range(len(queries)):
            on = queries.gather(place, TimesOn(labels), n)
            # These votes both choose and test, so each side of each label gets a share of alpha.
            settled = lower_limit(np.maximum(on, n - on).min(), n, alpha / (2 * labels)) > 0.5
            yield Labels((2 * on > n).astype(int) if settled else None, n)

    def in_words(self) -> str:
        return (
            "The deployed model votes on each label, with a small risk of its own. It abstains if "
            "the vote on any label is too close to settle."
        )


class MultiLabel(rs.Task):
    """An input counts as right if all of its labels are."""

    name = "multi-label"
    default_certifier = "each-label"
    default_rule = Majorities()

    def checked(self, output: Any, count: int) -> Array:
        shape = tuple(output.shape)
        require(shape[:-1] == (count,), "the model", "give a row of logits per input", shape)
        return output

    def target(self, label: Any, classes: int | None) -> Any:
        target = super().target(label, classes)
        require(np.isin(target, (0, 1)).all(), "the label", "be a row of 0s and 1s", label)
        return target

    def loss(self, outputs: Any, targets: Any) -> Any:
        import torch  # Every command imports the plugins, and most need no torch.

        return torch.nn.functional.binary_cross_entropy_with_logits(outputs, targets)

    def result_keys(self, certificate: Any, target: Any) -> dict[str, Any]:
        answer = {"value": list(certificate.evidence.answer)}
        return answer | super().result_keys(certificate, target)

    def correct_radius(self, certificate: Any, target: Any) -> float | None:
        answer = certificate.evidence.answer
        require(len(target) == len(answer), "the target", f"hold {len(answer)} labels", target)
        right = certificate.label is not None and np.array_equal(answer, target)
        return certificate.radius if right else None

    def wording(self, summary: Any) -> rs.Wording:
        glossary = "An input counts as right only if all of its labels are."
        return super().wording(summary)._replace(glossary=glossary)


@rs.hookimpl
def rsframe_tasks() -> dict[str, type]:
    return {MultiLabel.name: MultiLabel}


@rs.hookimpl
def rsframe_certifiers() -> dict[str, type]:
    return {"each-label": EachLabel}


@rs.hookimpl
def rsframe_measurements() -> dict[str, type]:
    return {"label-votes": LabelVotes}
