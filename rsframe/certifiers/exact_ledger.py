"""The queries of certificates that take no risk, at several inputs at once."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rsframe.certifiers.ledger import terms_for
from rsframe.certifiers.terms import Committed, stated
from rsframe.data.matching import matched_input
from rsframe.evidence.certificate import Certificate, Votes
from rsframe.evidence.measurement import Measurement
from rsframe.models.checks import checked_input
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require
from rsframe.sampling.queries import Queries
from rsframe.sampling.sampler import by_class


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
