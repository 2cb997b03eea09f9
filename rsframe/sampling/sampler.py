"""Query a classifier under noise and add up its votes, all on one backend."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.data.features import require_present
from rsframe.models.backend import Backend
from rsframe.models.checked import checks_of, depends_on_batch
from rsframe.models.checks import CHECK_ROWS, STRETCHES, checked_input, not_floats
from rsframe.models.classifier import BaseClassifier
from rsframe.models.task.outputs import MOST_CLASSES, holds_floats
from rsframe.numerics.arrays import Array, on_host
from rsframe.sampling import backends
from rsframe.sampling.allocator import keep_freed_memory
from rsframe.sampling.perturbation import Drawn, Perturbation, composition_fault
from rsframe.sampling.placed import Labels
from rsframe.sampling.precision import widened
from rsframe.sampling.statistic import Block, Statistic
from rsframe.sampling.streams import Seed, fixed_seed, stream_key
from rsframe.smoothing.derived_noise import Tabulated
from rsframe.smoothing.noise import Noise, checked_noise
from rsframe.smoothing.replacing_noise import FiniteNoise, as_finite
from rsframe.smoothing.threat import Threat, checked_threat

Counts: TypeAlias = NDArray[np.int64]

# A vote is a class or, below 0, the code of a fault. The task's codes are -1 and -2.
_BAD_NOISE, _FAULT_CODES = -3, 3
_NOT_FINITE = "the noise's sampler, or the threat, gave NaN or inf"
NO_VOTE = -1
_MOST_DRAWN = 2**22  # Numbers of chosen draws that are in memory at once.


def by_class(votes: Counts, classes: int | None = None) -> Counts:
    """The number of votes for each class, from the vote of each draw."""
    return np.bincount(votes[votes != NO_VOTE], minlength=classes or 2)


class Sampler:
    """The queries around one input, or around centres of its shape.

    Stages of different names draw independent noise. The input is matched to the model already.

    Attributes:
        dim: the dimension of the noise.
        queries: how many have counted so far.
        classes: the model's number of classes, if it gives scores.
        output_shape: that of one input's numbers or mask; empty for a class.
    """

    def __init__(
        self,
        h: BaseClassifier,
        noise: Noise,
        x: Array,
        seed: Seed,
        backend: backends.BackendChoice = None,
        threat: Threat | None = None,
    ) -> None:
        self._h, self._checks, _ = checks_of(h)
        self._noise = checked_noise("noise", noise)
        noise.check_model(self._h)
        self._x = checked_input(x, integers=True, missing=True)
        require_present(self._x, threat)
        self._seed, self._choice = fixed_seed(seed), backends.checked_choice(backend)
        self._place = backends.for_boundary(self._choice, self._h)
        self.perturbation = Perturbation(noise, checked_threat(threat), self._x.shape)
        self._x = self.prepared(self._x[None])[0]
        self.perturbation = attrs.evolve(self.perturbation, prepared_shape=self._x.shape)
        self.dim, self.queries = self.perturbation.dim, 0
        self._widened_for: dict[Noise, NDArray[Any]] = {}
        self._backend_for: dict[Noise, Backend] = {}
        self._checked_here = False
        keep_freed_memory()
        self.require_composition()
        if not self._checks.covers(self._x.shape, 1):
            self.check()
        self.classes, form = self._checks.classes, self._checks.form
        self.output_shape = form[1:] if self.classes else form

    def prepared(self, inputs: NDArray[Any]) -> NDArray[Any]:
        """The inputs as the noise prepares them, unless a threat must change them first."""
        return inputs if self.perturbation.threat else on_host(self._noise.prepared(inputs))

    @property
    def batch(self) -> int:
        """The inputs per call of the model."""
        return self._checks.batch

    def check(self) -> None:
        """Check the model at this input, even where a check at another one still stands."""
        if self._checked_here:
            return
        # A new thread keeps the thread count that torch has at its first operation. So that comes
        # within the session, while no other thread has lowered the count.
        with self._h.session(stream_key(self._seed, "check", -1)):
            backend = self._place or self.backend(self._noise)
            self._checks.check(self._h, self._x.shape, self._trial_inputs(), backend)
        self._checked_here = True

    def depends_on_batch(self) -> bool:
        """For a model that is asked about one input at a time, whether it has to be."""
        with self._h.session(stream_key(self._seed, "check", -1)):
            backend = self._place or self.backend(self._noise)
            return depends_on_batch(self._h, self._trial_inputs(), backend)

    def key(self, stage: str) -> int:
        """64 random bits that the seed and the name fix, apart from all the noise."""
        return stream_key(self._seed, stage, -2) % 2**64

    def require_composition(self, radius: float | None = None) -> None:
        """Refuse a transform that claims to compose and does not, at that distance if given."""
        threat = self.perturbation.threat
        if threat is None or threat.additive or not threat.composes:
            return
        shifts = self.perturbation.sample(backends.get_backend("numpy"), self._seed, "check", 4)[0]
        if fault := composition_fault(threat, self._x, shifts, radius):
            raise ValueError(fault)

    def votes(self, noise: Noise, n: int, stage: str) -> Counts:
        """The votes for each class. A `FiniteNoise` gives those of all its draws, whatever `n`."""
        self._h.task.require_one_class("counting votes")
        if isinstance(noise, FiniteNoise) and noise == self._noise:
            return by_class(self.every_vote()[0], self.classes)
        return self.gather(noise, n, stage, None)[0]

    def every_vote(self, centres: NDArray[Any] | None = None) -> Counts:
        """For the input, or for each of `centres`, a row with the vote of each draw."""
        self._h.task.require_one_class("counting votes")
        noise, dim, backend = as_finite(self._noise), self.dim, self.backend(self._noise)
        centres, xp = self._x[None] if centres is None else centres, backend.xp

        def vote_of(outputs: Array) -> Array:
            labels = self._h.task.votes(outputs)
            if self.classes is None:  # A bare label always votes.
                return labels
            scores = outputs if holds_floats(outputs) else xp.astype(outputs, xp.float32)
            return xp.where(noise.votes(scores), labels, NO_VOTE)

        parts, total, step = [], len(centres) * dim, max(1, _MOST_DRAWN // dim)
        for start in range(0, total, step):
            owners, numbers = np.divmod(np.arange(start, min(start + step, total)), dim)
            draws = noise.draws(backend.asarray(numbers), dim)
            parts.append(self.ask(centres, owners, draws, vote_of))
        return np.concatenate(parts).reshape(-1, dim)

    def votes_around(self, centres: NDArray[Any], copies: Counts, stage: str) -> Counts:
        """A row of votes by class for each of `centres`, from its number of noisy `copies`."""
        self._h.task.require_one_class("counting votes")
        owners = np.repeat(np.arange(len(centres)), copies)
        n = len(owners)
        votes, labels = self.gather(self._noise, n, stage, Labels(n), (centres, owners))
        table = np.bincount(owners * len(votes) + labels, minlength=len(centres) * len(votes))
        return table.reshape(len(centres), -1)

    def gather(
        self,
        noise: Noise,
        n: int,
        stage: str,
        statistic: Statistic | None,
        around: tuple[NDArray[Any], Counts] | None = None,
    ) -> tuple[Counts, Counts]:
        """The votes for each class, and the statistic's sum.

        `around` holds centres to use in place of the input, and the number of each query's centre.

        One array holds counts of faults, then the votes, then that sum. So nothing is read from
        the device until the end, and then only once.
        """
        h, checks, threat = self._h, self._checks, self.perturbation.threat
        if not checks.covers(self._x.shape, n):
            self.check()
        backend, classes = self.backend(noise), self.classes or MOST_CLASSES
        xp, shape = backend.xp, statistic.shape(self.dim, classes) if statistic else (0,)
        # Offsets that a statistic goes on to place say nothing of the size of the shifts.
        size_of = self._noise if statistic and statistic.moves_queries else noise
        centres = backend.asarray(self._centres(size_of, around[0] if around else None))
        owners = backend.asarray(around[1]) if around else None
        bad = _BAD_NOISE + _FAULT_CODES

        def count(span: range) -> Array:
            totals, start = backend.counters(_FAULT_CODES + classes + math.prod(shape)), span.start
            sums = xp.reshape(totals[_FAULT_CODES + classes :], shape)
            check = xp.zeros_like(totals[0], dtype=xp.float64)  # One NaN or inf stays in this sum.
            for drawn, rest in self._chunks(backend, stage, span, noise):
                z = statistic.place(backend, drawn, start) if statistic else drawn
                x = centres if owners is None else centres[owners[start : start + len(z)]]
                inputs = self._placed(self.perturbation.apply(backend, x, Drawn(z, rest)))
                check += z.sum()
                if threat and not threat.additive:  # It may overflow where its shifts do not.
                    totals[bad] += xp.sum(~xp.isfinite(backend.asarray(inputs)))
                answers = checks.answers(h, inputs)
                parts = [backend.asarray(h.task.votes(part)) for part in answers]
                labels = xp.concat(parts) if len(parts) > 1 else parts[0]
                backend.count(totals, labels + _FAULT_CODES)
                if statistic:  # A fault is refused below, and until then passes as class 0.
                    labels = xp.where(labels < 0, 0, labels)
                    statistic.add(sums, Block(backend, start, z, labels, answers))
                start += len(z)
            totals[bad] += xp.sum(~xp.isfinite(check))
            return totals

        while True:
            try:
                with h.session(stream_key(self._seed, stage, -1)):
                    counts = backend.to_numpy(h.sum_over(count, n, self.perturbation.rows(backend)))
                break
            except Exception as error:
                checks.make_room(h, error, n)
        for code, fault in sorted({**h.task.faults, _BAD_NOISE: _NOT_FINITE}.items()):
            if counts[code + _FAULT_CODES]:
                raise ValueError(fault)
        self.queries += n
        checks.count(n)
        votes, sums = np.split(counts[_FAULT_CODES:], [classes])
        used = self.classes or max(2, np.flatnonzero(votes).max(initial=0) + 1)
        return votes[:used].copy(), sums.reshape(shape)

    def ask(
        self, centres: NDArray[Any], owners: Counts, draws: Array, keep: Callable[[Array], Array]
    ) -> NDArray[Any]:
        """See `Queries.ask`. Query k is `centres[owners[k]]` under `draws[k]`."""
        h, checks, backend = self._h, self._checks, self.backend(self._noise)
        if h.stochastic:
            raise ValueError(f"a stochastic model cannot be asked once per draw of {self._noise}")
        if not checks.covers(self._x.shape, len(owners)):
            self.check()
        inputs, xp = backend.asarray(self._centres(self._noise, centres)), backend.xp
        places, draws = backend.asarray(owners), backend.asarray(draws)
        kept: dict[int, Array] = {}

        def count(span: range) -> Array:
            """It fills `kept` by first query, so the parts may be made in any order."""
            faults = backend.counters(_FAULT_CODES + 1)
            for start in span[:: checks.batch]:
                rows = slice(start, min(start + checks.batch, span.stop))
                batch = self.perturbation.apply(backend, inputs[places[rows]], Drawn(draws[rows]))
                (outputs,) = checks.answers(h, self._placed(batch))
                votes = backend.asarray(h.task.votes(outputs))
                backend.count(faults, xp.where(votes < 0, votes, 0) + _FAULT_CODES)
                kept[start] = xp.asarray(keep(backend.asarray(outputs)), copy=True)
            return faults

        while True:
            try:
                with h.session(stream_key(self._seed, "ask", -1)):
                    faults = backend.to_numpy(h.sum_over(count, len(owners), checks.batch))
                break
            except Exception as error:
                kept.clear()
                checks.make_room(h, error, len(owners))
        h.task.require_votes(np.flatnonzero(faults) - _FAULT_CODES)
        self.queries += len(owners)
        checks.count(len(owners))
        return on_host(xp.concat([kept[start] for start in sorted(kept)]))

    def _chunks(self, backend: Backend, stage: str, span: range, noise: Noise) -> Iterator[Drawn]:
        """Noise for whole batches at once or, where memory is tight, for one batch at a time."""
        for chunk in self.perturbation.chunks(backend, self._seed, stage, span, noise, self.batch):
            step = self.batch if self._checks.tight else len(chunk.shifts)
            for start in range(0, len(chunk.shifts), step):
                yield Drawn(*(None if z is None else z[start : start + step] for z in chunk))

    def backend(self, noise: Noise) -> Backend:
        """Where this noise is drawn."""
        if noise not in self._backend_for:
            owner = self._noise if isinstance(noise.origin(), Tabulated) else noise
            self._backend_for[noise] = backends.for_noise(self._choice, owner, self._h)
        return self._backend_for[noise]

    def _placed(self, batch: Array) -> Array:
        return self._place.asarray(batch) if self._place else batch

    def _trial_noise(self, noise: Noise) -> Drawn:
        backend = self.backend(noise)
        return self.perturbation.sample(backend, self._seed, "check", CHECK_ROWS, noise)

    def _trial_inputs(self) -> Array:
        backend, drawn = self.backend(self._noise), self._trial_noise(self._noise)
        centre = backend.asarray(self._centres(self._noise))
        return self._placed(self.perturbation.with_far_rows(backend, centre, drawn, STRETCHES))

    def _centres(self, noise: Noise, given: NDArray[Any] | None = None) -> NDArray[Any]:
        """The input, or the `given` centres, in a type that is wide enough to take this noise."""
        if given is not None:
            # The largest value of each coordinate decides whether float32 would lose the noise.
            largest = np.abs(given).max(axis=0)
            require_present(largest, self.perturbation.threat)
            return given.astype(self._widened(largest, noise).dtype, copy=False)
        if noise not in self._widened_for:
            self._widened_for[noise] = self._widened(self._x, noise)
        return self._widened_for[noise]

    def _widened(self, x: NDArray[Any], noise: Noise) -> NDArray[Any]:
        if not self._noise.additive:  # Nothing is added, so nothing is lost in rounding.
            return x
        if x.dtype.kind != "f":
            raise not_floats("integers")
        backend, threat = self.backend(noise), self.perturbation.threat
        drawn, xp = self._trial_noise(noise), backend.xp
        moved = drawn.shifts
        if threat is not None:
            # What is added is measured at 0, where no rounding can hide it.
            start = backend.asarray(np.zeros(x.shape) if threat.additive else self._x.astype(float))
            moved = self.perturbation.apply(backend, start, drawn).reshape(CHECK_ROWS, -1)
            moved = moved - moved[:1]
        reach = backend.to_numpy(xp.max(xp.abs(moved), axis=0))
        if not np.all(np.isfinite(reach)):
            raise ValueError(_NOT_FINITE)
        return widened(self._h, x, reach, strict=not threat or threat.additive)
