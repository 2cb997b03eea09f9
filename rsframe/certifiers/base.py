"""The abstract certifier."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from numpy.typing import NDArray

import rsframe.bounds  # noqa: F401  It registers the curves of the framework's measurements.
from rsframe.certifiers.ledger import Ledger
from rsframe.certifiers.terms import Terms, stated
from rsframe.errors import PriorRefuted
from rsframe.evidence.certificate import Certificate
from rsframe.evidence.measurement import Curve, Measurement
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require, require_type
from rsframe.sampling.streams import Seed
from rsframe.smoothing.noise import Noise, defined_below
from rsframe.smoothing.threat import Distortion, Threat


class Certifier(ABC):
    """A way to certify smoothing by `noise`. Give it a `noise` attribute and define `certify`.

    Subclasses are `@attrs.frozen`, since a run file stores their fields.

    Attributes:
        certifies_distortions: whether its radii are in the parameters of a `Distortion`. The noise
            does not live among those, so any other certifier is refused such a threat.
        checked_against_inputs: what `check_input` checks, which `verify` takes on trust if it is
            not given the data.
    """

    certifies_distortions: ClassVar[bool] = False
    checked_against_inputs: ClassVar[str] = "the stored facts about each input"

    if TYPE_CHECKING:

        @property
        def noise(self) -> Noise: ...

    def __init_subclass__(cls, **options: Any) -> None:
        """A subclass that certifies in its own way loses what its parent knew of the old way."""
        super().__init_subclass__(**options)
        if defined_below(cls, "certify", "check_plan"):
            cls.check_plan = Certifier.check_plan  # type: ignore[method-assign]
        if defined_below(cls, "certify", "certify_batch"):
            cls.together = Certifier.together  # type: ignore[method-assign]
            cls.certify_batch = Certifier.certify_batch  # type: ignore[method-assign]

    @abstractmethod
    def certify(self, h: BaseClassifier, x: Array, *, seed: Seed = None) -> Certificate:
        """Certify the smoothed `h` at one input. `seed=(S, index)` gives that row of a run."""

    def together(self, shape: tuple[int, ...], batch: int) -> int:
        """How many inputs of that shape a run should give to `certify_batch` at once.

        `batch` is the model's number of queries per forward pass. With 1, a run calls `certify`.
        """
        return 1

    def certify_batch(self, h: BaseClassifier, xs: NDArray[Any]) -> list[Certificate]:
        """`certify` for a stack of inputs. Override it, and `together`, to share forward passes.

        That suits a certifier which makes few queries and no random ones; see `ExactLedger`.
        """
        return [self.certify(h, x) for x in xs]

    def choose_class(self, ledger: Ledger) -> int:
        """The class that `certify` will try to certify, from its first queries.

        `only_correct` skips the inputs at which this is wrong. Override it if you choose otherwise.
        """
        return int(ledger.votes(self.terms().n0 or 0, "class").argmax())

    def terms(self) -> Terms:
        """What it commits to. By default, those of its attributes that are named as a term."""
        names = ("norm", "alpha", "n", "n0", "stop_at", "backend")
        own = {name: getattr(self, name) for name in names if hasattr(self, name)}
        probes = getattr(self, "probes", ())
        listed = (
            [q for q in probes if isinstance(q, Noise)] if isinstance(probes, tuple | list) else []
        )
        threat = getattr(self, "threat", None)
        threat = threat if isinstance(threat, Threat) else None
        if isinstance(threat, Distortion) and not self.certifies_distortions:
            raise ValueError(
                f"{type(self).__name__} cannot certify {threat.name}, which is a distortion: use "
                "CoverNC (--certifier cover)"
            )
        return Terms(noise=self.noise, threat=threat, probes=tuple(listed), **own)

    def assumptions(self) -> tuple[str, ...]:
        """What it assumes; by default, what its threat does. A `Ledger` puts that on its result."""
        threat = self.terms().threat
        return threat.assumptions() if threat else ()

    def check_dimension(self, dim: int) -> None:  # noqa: B027
        """Raise `ValueError` if it cannot certify shifts of that dimension. A run asks first."""

    def forecast(self, x: Array) -> list[str]:
        """Sentences on what it can reach at inputs like this one, for a run to print beforehand."""
        return []

    def out_of_reach(self, x: Array, radius: float) -> str | None:
        """If no model could get `radius` at inputs like `x`, a sentence with the remedies."""
        return None

    def check_input(self, evidence: Measurement, x: Array) -> None:  # noqa: B027
        """Raise `ValueError` if the evidence does not fit its input, for `verify --data`."""

    def check_plan(self, evidence: Measurement, queries: int | None) -> None:
        """Raise `ValueError` if this certifier cannot have gathered the evidence, for `verify`.

        `queries` are all that it made, where the row says so. By default, the evidence must fit in
        the terms' `alpha` and `n`. Override it to hold the evidence against your own plan.
        """
        terms = self.terms()
        alpha, n = terms.alpha or math.inf, terms.n or math.inf
        within = evidence.alpha <= alpha * (1 + 1e-9)
        require(within, "the risks", f"add up to at most alpha = {alpha}", evidence.alpha)
        require(evidence.queries <= n, "the votes", f"fit in n = {n}", evidence.queries)

    @classmethod
    def known_case(cls) -> "tuple[Certifier, NDArray[Any], float] | None":
        """For `rsframe check`, if the certifier needs a noise of its own.

        Give a certifier, an input, and its radius for a model that is always sure of one class.
        """
        return None

    def recompute(self, evidence: Measurement, conditional: bool) -> Certificate:
        """The certificate that stored evidence proves, with or without assumptions, for `verify`.

        By default it comes from the evidence's own curve.
        """
        assumed = self.assumptions() if conditional else ()
        return certificate_of(evidence, self.terms(), assumptions=assumed)


def certificate_of(
    evidence: Measurement, terms: Terms, curve: Curve | None = None, **fields: Any
) -> Certificate:
    """What given evidence proves, by default through its own curve."""
    require_type("evidence", evidence, Measurement)
    return Certificate.from_curve(
        curve or evidence.curve(terms.noise, terms.norm),
        evidence.label,
        alpha=evidence.alpha,
        samples=evidence.samples,
        evidence=evidence,
        **stated(terms, fields),
    )


def unrefuted(certificate: Certificate) -> Certificate:
    """The certificate, or the error by which `certify` tells of a refuted prior."""
    if certificate.refutation:
        raise PriorRefuted(certificate.refutation, certificate)
    return certificate


def check_terms(certifier: Certifier, certificate: Certificate) -> None:
    """Refuse a certificate that contradicts its certifier's terms, which the header states."""
    terms, name = certifier.terms(), f"the result of {type(certifier).__name__}.certify"
    require_type(name, certificate, Certificate)
    own, found = ((one.noise, one.norm, one.threat, one.extra) for one in (terms, certificate))
    require(found == own, name, f"have the noise, norm, threat and extra {own}", found)
    claim = certificate.claim
    require(claim == terms.claim, name, f"have the certifier's claim {terms.claim!r}", claim)
    alpha = certificate.alpha if terms.alpha is None else terms.alpha
    within = certificate.alpha <= alpha * (1 + 1e-9)
    require(within, name, f"have a risk of at most alpha = {alpha}", certificate.alpha)
