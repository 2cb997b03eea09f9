"""The work of a run that needs the model, in the form in which it travels to workers."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol, TypeAlias

import attrs
from numpy.typing import NDArray

from rsframe.certificate import Certificate
from rsframe.certifiers.base import Certifier, norm_of
from rsframe.classifier import BaseClassifier
from rsframe.errors import PriorRefuted
from rsframe.numerics.validation import require, require_type
from rsframe.runs.digests import input_digest
from rsframe.runs.header import backend_kind, header_for
from rsframe.runs.pairs import Pair
from rsframe.runs.preflight import Survey, survey
from rsframe.runs.records import Record, record_of
from rsframe.sampling.votes import Sampler

Task: TypeAlias = tuple[int, Pair, str]
"""An input's index, the input, and the kind of backend that the run's header names."""


class Doer(Protocol):
    """A job, here or on a cluster. `records` may come in any order."""

    def header(self, preprocessing: Record, x: NDArray[Any]) -> Record: ...

    def survey(self, sample: Sequence[Pair]) -> Survey: ...

    def records(self, tasks: Iterable[Task]) -> Iterator[Record]: ...

    def size(self) -> int: ...


@attrs.frozen
class Job:
    certifier: Certifier
    h: BaseClassifier
    seed: int

    def __attrs_post_init__(self) -> None:
        require_type("certifier", self.certifier, Certifier)
        require_type("h", self.h, BaseClassifier, "; wrap it in TorchClassifier")

    def size(self) -> int:
        return 1

    def header(self, preprocessing: Record, x: NDArray[Any]) -> Record:
        Sampler(self.h, self.certifier.noise, x, 0, getattr(self.certifier, "backend", None))
        return header_for(self.certifier, self.h, self.seed, preprocessing, x)

    def survey(self, sample: Sequence[Pair]) -> Survey:
        return survey(self.certifier, self.h, sample)

    def records(self, tasks: Iterable[Task]) -> Iterator[Record]:
        return (self.record(*task) for task in tasks)

    def record(self, index: int, pair: Pair, kind: str) -> Record:
        here = backend_kind(self.certifier, self.h)
        require(here == kind, "every worker's backend", f"be the run's, {kind}", here)
        (x, label), start, refuted = pair, time.perf_counter(), False
        digest = input_digest(x)
        try:
            certificate = self.certifier.certify(self.h, x, seed=(self.seed, index))
        except PriorRefuted as error:
            if error.fallback is None:
                raise
            certificate, refuted = error.fallback, True
        self._check(certificate)
        seconds = round(time.perf_counter() - start, 4)
        own = {"index": index, "label": label, "seconds": seconds, "digest": digest, "dim": x.size}
        return own | {"refuted": refuted} | record_of(certificate)

    def _check(self, certificate: Certificate) -> None:
        """The header speaks for every row, so no row may say otherwise."""
        certifier, name = self.certifier, f"the result of {type(self.certifier).__name__}.certify"
        require_type(name, certificate, Certificate)
        stated, found = (certifier.noise, norm_of(certifier)), (certificate.noise, certificate.norm)
        require(found == stated, name, f"have the certifier's noise and norm {stated}", found)
        alpha = getattr(certifier, "alpha", certificate.alpha)
        within = certificate.alpha <= alpha * (1 + 1e-9)
        require(within, name, f"have a risk of at most alpha = {alpha}", certificate.alpha)
