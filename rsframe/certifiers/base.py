"""The abstract certifier."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from rsframe.bounds.curves import noise_based
from rsframe.certificate import Certificate
from rsframe.classifier import BaseClassifier
from rsframe.evidence import Evidence, GridEvidence
from rsframe.noise import Noise
from rsframe.numerics.types import Array
from rsframe.numerics.validation import require_type
from rsframe.sampling.streams import Seed


class Certifier(ABC):
    """A way to certify smoothing by `noise`. Give it a `noise` attribute and define `certify`.

    Subclasses are `@attrs.frozen`, since a run file stores their fields. Reports and `Best` also
    read `norm` (2 if absent) and `stop_at` (`None` if absent).
    """

    if TYPE_CHECKING:

        @property
        def noise(self) -> Noise: ...

    @abstractmethod
    def certify(self, h: BaseClassifier, x: Array, *, seed: Seed = None) -> Certificate:
        """Certify the smoothed `h` at one input. `seed=(S, index)` gives that row of a run."""

    def assumptions(self) -> tuple[str, ...]:
        """All that its certificates may assume about the classifier."""
        return ()

    def recompute(self, evidence: Evidence | GridEvidence, conditional: bool) -> Certificate:
        """The certificate that stored evidence proves, with or without assumptions, for `verify`.

        By default that is the noise-based certificate.
        """
        require_type("evidence", evidence, Evidence)
        assert isinstance(evidence, Evidence)
        return unconditional(self.noise, evidence, norm_of(self))


def norm_of(certifier: Certifier) -> float:
    norm: float = getattr(certifier, "norm", 2)
    return norm


def unconditional(noise: Noise, evidence: Evidence, norm: float) -> Certificate:
    """The noise-based certificate (Definition 3)."""
    require_type("evidence", evidence, Evidence)
    return Certificate.from_curve(
        noise_based(noise, evidence, norm),
        evidence.label,
        alpha=evidence.alpha,
        samples=evidence.samples,
        noise=noise,
        norm=norm,
        evidence=evidence,
    )
