"""The queries and the risk that a certificate spends."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rsframe.certifiers.terms import Committed, Terms, stated
from rsframe.data.matching import matched_input
from rsframe.errors import ImpossibleEvidence, SmoothingWarning
from rsframe.evidence.certificate import Certificate, Votes
from rsframe.evidence.measurement import Curve, Measurement
from rsframe.models.checks import checked_input
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require, require_type, risk, whole
from rsframe.sampling.provenance import warn_of_training
from rsframe.sampling.queries import Queries
from rsframe.sampling.sampler import Counts, Sampler, by_class
from rsframe.sampling.statistic import Statistic
from rsframe.sampling.streams import Seed
from rsframe.smoothing.noise import Noise

_ROUNDING = 1 + 1e-12  # Shares of a risk need not add up to it to the last bit.


def terms_for(certifier: Committed, h: BaseClassifier) -> Terms:
    """The certifier's terms, once its threat, its task and the model's weights allow them."""
    terms = certifier.terms()
    if terms.threat:
        terms.threat.check(terms.noise, terms.norm)
        terms.threat.require_certifiable()
    require_type("h", h, BaseClassifier, "; wrap it in TorchClassifier or FunctionClassifier")
    h.task.require_certified_by(certifier, terms.task)
    warn_of_training(h, terms.noise, terms.threat)
    return terms


class Ledger:
    """Makes a certifier's queries at one input, holds them to its terms, and issues the result.

    Each stage has a name, and draws noise of its own. A name can be used once, since the same name
    would draw the same noise, and votes that chose something must not also bound it.

    Attributes:
        dim: the dimension of the noise.
        classes: the model's number of classes; `None` if it gives only labels.
        output_shape: that of one input's numbers or mask; empty for a class.
    """

    def __init__(self, certifier: Committed, h: BaseClassifier, x: Array, seed: Seed) -> None:
        self._terms = terms = terms_for(certifier, h)
        self._assumptions = certifier.assumptions()
        x, h = matched_input(x, h, terms.threat)
        self._sampler = Sampler(h, terms.noise, x, seed, terms.backend, terms.threat)
        self.dim, self.classes = self._sampler.dim, self._sampler.classes
        self.output_shape = self._sampler.output_shape
        self._stages: set[str] = set()
        self._votes: dict[str, Votes] = {}
        self._risks: list[float] = []

    @property
    def queries(self) -> int:
        """The queries made so far."""
        return self._sampler.queries

    def votes(
        self, n: int, stage: str, *, noise: Noise | None = None, look: int | None = None
    ) -> Counts:
        """The votes for each class among `n` queries, under the smoothing noise or another.

        A stage that is sampled bit by bit gives each part a number, `look`.
        """
        return self.gather(None, n, stage, noise=noise, look=look)[0]

    def gather(
        self,
        statistic: Statistic | None,
        n: int,
        stage: str,
        *,
        noise: Noise | None = None,
        look: int | None = None,
    ) -> tuple[Counts, Counts]:
        """`votes`, and the statistic's sum over the same queries."""
        n, noise = whole("n", n, 0), self._terms.noise if noise is None else noise
        votes, sums = self._sampler.gather(noise, n, self._booked(n, stage, look), statistic)
        placed = statistic is not None and statistic.moves_queries
        self._keep(Votes.of(stage, None if placed else noise, votes))
        return votes, sums

    def votes_around(
        self, centres: Array, copies: int | Sequence[int], stage: str, *, look: int | None = None
    ) -> Counts:
        """A row of votes by class for each of `centres`, which are inputs of the same shape.

        Each gets `copies` queries under the smoothing noise, or its own number of them. All share
        forward passes.
        """
        centres, shape = checked_input(centres), self._sampler.perturbation.shape
        require(centres.shape[1:] == shape, "each centre", f"have the shape {shape}", centres.shape)
        each = np.array([whole("copies", n, 0) for n in np.broadcast_to(copies, len(centres))])
        name = self._booked(int(each.sum()), stage, look)
        votes = self._sampler.votes_around(centres, each, name)
        self._keep(Votes.of(stage, None, votes.sum(axis=0)))
        return votes

    def every_vote(self) -> Counts:
        """Under a `FiniteNoise`, the vote of each draw in turn: a class, or −1 for none."""
        votes: Counts = self._sampler.every_vote()[0]
        self._keep(Votes.of("class", self._terms.noise, by_class(votes)))
        return votes

    def _booked(self, n: int, stage: str, look: int | None) -> str:
        """The name under which these queries draw their noise, if the terms allow them."""
        self._terms.noise.require_sampled()
        terms, name = self._terms, stage if look is None else f"{stage}/{look}"
        require(name not in self._stages, "each stage", "have a name of its own", name)
        if terms.n is not None and terms.n0 is not None:
            total, rule = self.queries + n, f"fit in n0 + n = {terms.n0 + terms.n}"
            require(total <= terms.n0 + terms.n, "the queries", rule, total)
        self._stages.add(name)
        return name

    def _keep(self, new: Votes) -> None:
        earlier = self._votes.get(new.stage)
        self._votes[new.stage] = earlier.joined(new) if earlier else new

    def key(self, stage: str) -> int:
        """64 random bits for a stage's own draws on the host, which the seed and the name fix."""
        return self._sampler.key(stage)

    def spend(self, alpha: float) -> float:
        """Book the risk of some limits, and give it back. Book every look, not only the last."""
        self._risks.append(risk(alpha))
        spent, most = math.fsum(self._risks), self._terms.alpha or 0.5
        require(spent <= most * _ROUNDING, "the risks", f"add up to at most alpha = {most}", spent)
        return alpha

    def abstention(self) -> Certificate:
        """No claim at all, with the votes so far."""
        fields = stated(self._terms, {"samples": self.queries, "votes": (*self._votes.values(),)})
        return Certificate(label=None, radius=0, alpha=0, **fields)

    def certificate(
        self, evidence: Measurement, curve: Curve | None = None, **fields: Any
    ) -> Certificate:
        """What the evidence proves, with all that was spent on the way.

        `curve` is by default the evidence's own, and `fields` are further ones of `Certificate`.
        Its `assumptions` are the certifier's, unless fewer are given.
        Impossible evidence gives an abstention: a limit has missed, as `alpha` allows, and that
        must not end a run over a data set.
        """
        require_type("evidence", evidence, Measurement)
        terms, spent = self._terms, math.fsum(self._risks)
        rule = f"be at most the {spent:g} that was booked with spend"
        require(evidence.alpha <= spent * _ROUNDING, "the evidence's risk", rule, evidence.alpha)
        rule = f"be at most the {self.queries} that were made"
        require(evidence.queries <= self.queries, "the evidence's queries", rule, evidence.queries)
        fields = stated(terms, {"assumptions": self._assumptions} | fields) | {"evidence": evidence}
        if terms.threat:
            fields["per_unit"] = terms.threat.per_unit(self._sampler.perturbation.shape)
        fields |= {"alpha": terms.alpha or spent, "samples": self.queries}
        fields["votes"] = tuple(self._votes.values())
        try:
            curve = curve or evidence.curve(terms.noise, terms.norm)
        except ImpossibleEvidence as error:
            warnings.warn(f"abstaining, since {error}", SmoothingWarning, 3)
            return Certificate(label=None, radius=0, **fields)
        found = Certificate.from_curve(curve, evidence.label, **fields)
        if 0 < found.radius < math.inf:
            self._sampler.require_composition(found.radius)
        return found


class ExactLedger(Queries):
    """A ledger for `Certifier.certify_batch`: ask with `ask` or `every_vote`, and then issue.

    Its certificates have `alpha` 0, so they must rest on chosen draws alone.
    """

    def __init__(self, certifier: Committed, h: BaseClassifier, xs: NDArray[Any]) -> None:
        self._terms = terms = terms_for(certifier, h)
        self._assumptions = certifier.assumptions()
        super().__init__(h, terms.noise, xs, 0, backend=terms.backend, threat=terms.threat)

    @classmethod
    def at(cls, certifier: Committed, h: BaseClassifier, x: Array) -> Self:
        """The ledger of one input, which is given as to `certify`."""
        x, h = matched_input(x, h, certifier.terms().threat)
        return cls(certifier, h, checked_input(x, integers=True)[None])

    def certificate(self, place: int, evidence: Measurement, votes: Any = None) -> Certificate:
        """What the evidence proves for that input. `votes` is its row of `every_vote`, if any."""
        terms, spent = self._terms, int(self.spent[place])
        require(evidence.alpha == 0, "the evidence's risk", "be 0", evidence.alpha)
        rule = f"be at most the {spent} that were made"
        require(evidence.queries <= spent, "the evidence's queries", rule, evidence.queries)
        fields = stated(terms, {"assumptions": self._assumptions})
        if terms.threat:
            fields["per_unit"] = terms.threat.per_unit(self.shape)
        if votes is not None:
            fields["votes"] = (Votes.of("class", terms.noise, by_class(np.asarray(votes))),)
        curve = evidence.curve(terms.noise, terms.norm)
        fields |= {"alpha": 0.0, "samples": spent, "evidence": evidence}
        return Certificate.from_curve(curve, evidence.label, **fields)
