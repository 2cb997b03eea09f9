"""The work of a run that needs the model: from one input to its row. It travels to workers."""

import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.certifiers.base import Certifier, check_terms
from rsframe.certifiers.best import Best
from rsframe.certifiers.ledger import Ledger
from rsframe.certifiers.terms import Terms
from rsframe.data.dataset import Pair
from rsframe.errors import PriorRefuted, ends_run, name_input
from rsframe.evidence.certificate import Certificate, Votes
from rsframe.models.checked import ModelChecks, with_checks
from rsframe.models.checks import checked_input
from rsframe.models.classifier import BaseClassifier
from rsframe.models.task import Task
from rsframe.numerics.arrays import input_digest
from rsframe.runfile.certificates import record_of, target_keys
from rsframe.runfile.layout import Record
from rsframe.runs.settings import card, machine, model_settings, setting_differences
from rsframe.sampling.backends import get_backend
from rsframe.sampling.streams import stream_key
from rsframe.smoothing.threat import Threat

Result = TypeVar("Result")

# Seconds per input. Beyond that, solving is a small part, and Ctrl-C would wait long for a thread.
_SLOWEST_OVERLAPPED = 10
# An absolute path within a message, up to its file's name.
_FOLDERS = re.compile(r"""(?<![^\s'"(])(?:[A-Za-z]:)?[/\\]+(?:[^\s/\\:'"][^/\\:'"\n]*[/\\]+)+""")


class Item(NamedTuple):
    """One input to certify.

    Attributes:
        name: what messages call it.
        pair: `None` if it could not be read.
        machine: the backend and the model's settings that the run's header names.
        keep_going: whether a failure at this input is a result, or an error.
    """

    index: int  # type: ignore[assignment]
    name: str
    pair: Pair | None
    machine: Record
    keep_going: bool
    task: Task

    def failure(self, error: Exception) -> Record:
        """The row of an input that failed with this error. Without `keep_going`, it is raised."""
        if ends_run(error) or not self.keep_going:
            name_input(error, self.name)
            if not ends_run(error):
                error.add_note("To record this input as a failure and carry on, use --keep-going.")
            raise error
        truth = target_keys(self.task, self.pair[1]) if self.pair else {"label": -1}
        digest = self.pair and input_digest(self.pair[0])
        own = {"index": self.index, **truth, "seconds": 0, "digest": digest}
        nothing = {"prediction": None, "radius": 0, "alpha": 0, "samples": 0, "evidence": None}
        # A run file gets shared, and a path may name its user.
        why = _FOLDERS.sub("", f"{type(error).__name__}: {error}")[:500]
        return own | nothing | {"assumptions": [], "failure": why}


class Executor(Protocol):
    """Runs a job, in this process or on a cluster. `records` may come in any order."""

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result: ...

    def records(self, items: Iterable[Item]) -> Iterator[Record]: ...


@attrs.frozen
class Job:
    """A certifier, the model that it queries at every input, and the run's seed."""

    certifier: Certifier
    h: BaseClassifier
    seed: int
    only_correct: bool = False
    _checks: ModelChecks = attrs.field(init=False, factory=ModelChecks)

    @property
    def checked(self) -> BaseClassifier:
        """The model, with the checks that all inputs share. Sample this in place of `h`."""
        model: BaseClassifier = with_checks(self.h, self._checks)
        return model

    def __attrs_post_init__(self) -> None:
        if self.only_correct and not all(terms.n0 for terms in self.certifier.terms().parts()):
            raise self._cannot_skip()

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """`function(job, *arguments)`, where the model is."""
        return function(self, *arguments)

    def records(self, items: Iterable[Item]) -> Iterator[Record]:
        if type(self.certifier).together is not Certifier.together and not self.only_correct:
            return self._in_groups(iter(items))
        overlap = "cuda" in self.h.home and not self.h.stochastic
        return self._overlapped(iter(items)) if overlap else map(self.record, items)

    def _in_groups(self, items: Iterator[Item]) -> Iterator[Record]:
        """As many inputs at a time as the certifier asks for, so that they share forward passes."""
        for first in items:
            assert first.pair is not None
            group, size = [first], 1
            with suppress(ValueError):  # A wrong shape is named when the input is certified.
                size = self.certifier.together(first.pair[0].shape, self._checks.batch)
            try:
                group.extend(islice(items, size - 1))
            except Exception:  # The inputs before one that cannot be read still get their rows.
                yield from map(self.record, group)
                raise
            yield from self._certified_together(group) or map(self.record, group)

    def _certified_together(self, group: list[Item]) -> list[Record]:
        """Nothing if any input fails: each is then certified by itself, which names the fault."""
        self._require_machine(group[0])
        pairs, start = [item.pair for item in group if item.pair], time.perf_counter()
        try:
            xs = checked_input(np.stack([x for x, _ in pairs], casting="no"), integers=True)
            found = self.certifier.certify_batch(self.checked, xs)
            each, gpu = (time.perf_counter() - start) / len(group), card(self.certifier, self.h)
            return [
                self._row(item.index, *pair, certificate, each) | gpu
                for item, pair, certificate in zip(group, pairs, found, strict=True)
            ]
        except Exception as error:
            if ends_run(error):
                raise
            return []

    def _overlapped(self, items: Iterator[Item]) -> Iterator[Record]:
        """Two inputs at a time, so that a GPU gets the queries of one while the other is solved.

        The threads take turns at the model, and each row's noise is its own, so no row changes.
        """
        start = time.perf_counter()
        yield from map(self.record, islice(items, 1))
        with ThreadPoolExecutor(2) as pool:
            # Another thread would lack the caller's autocast.
            alike = pool.submit(model_settings, self.h).result() == model_settings(self.h)
            if not alike or time.perf_counter() - start > _SLOWEST_OVERLAPPED:
                yield from map(self.record, items)
            running = deque(pool.submit(self.record, item) for item in islice(items, 2))
            while running:
                yield running.popleft().result()
                running.extend(pool.submit(self.record, item) for item in islice(items, 1))

    def record(self, item: Item) -> Record:
        """The input's row, or that of its failure."""
        assert item.pair is not None
        self._require_machine(item)
        try:
            return self.certified(item.index, *item.pair)
        except Exception as error:
            return item.failure(error)

    def _require_machine(self, item: Item) -> None:
        for phrase in setting_differences(item.machine, machine(self.certifier, self.h)):
            raise ValueError(f"a run needs one setting throughout and on every worker: {phrase}")

    def certified(self, index: int, x: NDArray[Any], label: Any) -> Record:
        """The row of one input."""
        certifier, seed, start = self.certifier, (self.seed, index), time.perf_counter()
        skipped = self._skipped(x, label, seed) if self.only_correct else None
        counted: list[tuple[Votes, Threat | None]] = []
        try:
            h = with_checks(self.h, self._checks, counted)
            certificate = skipped or certifier.certify(h, x, seed=seed)
        except PriorRefuted as error:
            certificate = error.without_prior()
        seconds, votes = time.perf_counter() - start, [votes for votes, _ in counted]
        row = self._row(index, x, label, certificate, seconds, votes) | card(certifier, self.h)
        # `only_correct` skips an input by the votes of the stage `class`. A certifier that picks
        # its class otherwise could get a skipped input right, so refuse it.
        unsaid = any(type(one).choose_class is Certifier.choose_class for one in members(certifier))
        if self.only_correct and unsaid and "class" not in [v.stage for v in certificate.votes]:
            raise self._cannot_skip()
        if counted and not certificate.votes and certificate.threat not in [t for _, t in counted]:
            raise ValueError(
                f"{type(certifier).__name__} counted its votes under another threat than it "
                "states; hand its threat to count_votes, or use a Ledger"
            )
        return row | ({"skipped": True} if skipped else {})

    def _row(
        self,
        index: int,
        x: NDArray[Any],
        label: Any,
        certificate: Certificate,
        seconds: float,
        counted: Sequence[Votes] = (),
    ) -> Record:
        check_terms(certifier := self.certifier, certificate)
        return {
            "index": index,
            **target_keys(self.h.task, label),
            "seconds": round(seconds, 6),
            **about_input(x, certifier.terms()),
            **record_of(certificate, self.h.task, label, counted),
            "clean": self.clean_class(x, (self.seed, index)),
        }

    def _skipped(
        self, x: NDArray[Any], label: int | None, seed: tuple[int, int]
    ) -> Certificate | None:
        """An abstention if the certifier would pick another class than `label`; otherwise `None`.

        The seed and the stage's name fix the noise, so `certify` would count these very votes.
        """
        ledgers = []
        for member in members(self.certifier):
            ledgers.append(Ledger(member, self.checked, x, seed))
            if member.choose_class(ledgers[-1]) == label:
                return None
        return attrs.evolve(ledgers[0].abstention(), samples=sum(one.queries for one in ledgers))

    def _cannot_skip(self) -> ValueError:
        return ValueError(
            "only_correct needs a certifier that picks its class by choose_class(ledger), and "
            f"{type(self.certifier).__name__} does not"
        )

    def clean_class(self, x: NDArray[Any], seed: tuple[int, int]) -> int | None:
        """The base model's class with no noise; `None` on any error, as nothing rests on it."""
        with suppress(Exception):
            self.h.task.require_one_class("a class without noise")
            batch = self.certifier.noise.noiseless(get_backend(self.h.home).asarray(x[None].copy()))
            if batch is None:
                return None
            with self.h.session(stream_key(seed, "clean", -1)):
                (output,) = self._checks.answers(self.h, batch)
            label = int(self.h.task.votes(output)[0])
            return label if label >= 0 else None
        return None


def members(certifier: Certifier) -> list[Certifier]:
    """The certifiers that sample for themselves: all that a `Best` joins, or else the one given."""
    if not isinstance(certifier, Best):
        return [certifier]
    return [one for member in certifier.certifiers for one in members(member)]


def about_input(x: NDArray[Any], terms: Terms) -> Record:
    shape = {"shape": list(x.shape)} if terms.threat or terms.norm == 0 else {}
    return {"digest": input_digest(x), "dim": x.size} | shape
