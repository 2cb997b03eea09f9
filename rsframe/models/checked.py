"""What the checks have found out about a model, and how that travels with the model."""

import math
from typing import Any, cast

import numpy as np
from array_api_compat import array_namespace

from rsframe.errors import DependentVotes, ended_device, ran_out
from rsframe.models.backend import Backend
from rsframe.models.checks import CHECK_ROWS, BatchCheck, draws_in_every_call
from rsframe.models.classifier import ROWS, BaseClassifier
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require_type, whole

# A dependence on the batch may show at few inputs, so one check covers no more than this many
# queries. A check asks about some twenty inputs, which is then a negligible share.
_QUERIES_BETWEEN_CHECKS = 10_000
_MOST_NUMBERS = 2**30  # In one batch, whatever the classifier asks for.
_IF_RANDOM = (
    "If it is random by design, declare it stochastic (--stochastic), or stochastic='rows' "
    "(--stochastic-rows) if no draw is shared between the rows of a batch"
)


class ModelChecks:
    """The result of a model's checks, and the size of the batches that the model gets.

    A lone `certify` checks the model anew. A run or a `Smoothed` keeps this object for all inputs.

    Args:
        trusting: whether a check that saw only labels also stands for later inputs. A run checks
            such a model again at every input, which would triple the cost of a prediction.
        steady: whether the model is known not to be random, which spares the search for draws.

    Attributes:
        classes: the number of classes, if the model gives scores.
        form: the shape of one input's output.
        batch: the inputs per call of the model.
        tight: whether memory has run out, so that all work should go one batch at a time.
    """

    def __init__(self, *, trusting: bool = False, steady: bool = False) -> None:
        self.batch, self.tight, self._trusting = 1, False, trusting
        self.classes: int | None = None
        self.form: tuple[int, ...] = ()
        self._shape: tuple[int, ...] | None = None  # Of the inputs at the last check.
        self._query_size = 1
        self._queries_left, self._most_numbers = 0, _MOST_NUMBERS
        self._leaves_generators = self._repeats_at_a_boundary = steady

    def covers(self, shape: tuple[int, ...], queries: int) -> bool:
        """Whether the last check stands for so many more queries around an input of that shape."""
        return shape == self._shape and queries <= self._queries_left

    def check(
        self, h: BaseClassifier, shape: tuple[int, ...], trial: Array, backend: Backend
    ) -> None:
        """Refuse a model whose votes would not be independent, and settle its batch size.

        `trial` is a batch as `BatchCheck` takes it, made from an input of that `shape`. Call this
        within the model's session.
        """
        self._shape, self._query_size = None, math.prod(trial.shape[1:])
        # A random model may draw once per call, and the votes of one call would then count as one.
        alone = h.stochastic and h.stochastic != ROWS
        while True:
            self.batch = 1 if alone else max(1, self._most_numbers // self._query_size)
            try:
                self.batch = min(self.batch, whole("batch_size", h.batch_size(trial[:2]), 1))
                self._check(h, _batch_check(h, trial, self.batch, backend))
                break
            except Exception as error:
                self._halve(error, self.batch)
        h.task.require_form(self.form, tuple(trial.shape[1:]), self.classes)
        self._shape = shape

    def _check(self, h: BaseClassifier, check: BatchCheck) -> None:
        self.classes, self.form = check.classes, check.form
        self._queries_left = _QUERIES_BETWEEN_CHECKS if check.telling or self._trusting else 0
        if h.stochastic:
            # A random model's batch cannot shrink once votes count, so try a full batch now.
            check.answers(np.arange(self.batch) % CHECK_ROWS)
            return
        if not self._leaves_generators and draws_in_every_call(lambda: check.answers(np.arange(1))):
            raise DependentVotes(f"the model draws random numbers in every call. {_IF_RANDOM}")
        self._leaves_generators = True
        if check.answers_vary():
            raise DependentVotes(
                "the model's answer for an input changes with the rest of its batch, or from call "
                "to call. Look for statistics taken over the batch and for dropout that ignores "
                f"eval mode. {_IF_RANDOM}. If it depends on the batch, as dynamic quantisation "
                "does, certify and deploy it with batch=1 (--batch 1)"
            )
        if not self._repeats_at_a_boundary:
            repeats = check.repeats_at_a_boundary()
            if repeats is False:
                raise DependentVotes(
                    f"the model's answer for an input changes from call to call. {_IF_RANDOM}"
                )
            self._repeats_at_a_boundary = bool(repeats)

    def answers(self, h: BaseClassifier, queries: Array) -> list[Array]:
        """The model's outputs as the task reduces them, a batch at a time."""
        outputs = []
        for first in range(0, len(queries), self.batch):
            part = queries[first : first + self.batch]
            output = h.task.checked(h.classify(h.convert(part)), len(part))
            if output.shape[1:] != self.form:
                shape = tuple(output.shape)
                raise ValueError(f"the model's output changed its form between batches, to {shape}")
            output = h.task.reduced(output)
            if first + self.batch < len(queries):  # The next call may write into the same buffer.
                output = array_namespace(output).asarray(output, copy=True)
            outputs.append(output)
        return outputs

    def count(self, queries: int) -> None:
        """Note that so many queries were made."""
        self._queries_left -= queries

    def make_room(self, h: BaseClassifier, error: Exception, queries: int) -> None:
        """After an error in a stage of so many queries, halve the batch for a retry, or raise.

        Noise is keyed by block and not by batch, so the stage will count the same votes.
        """
        size = min(self.batch, queries)
        if h.stochastic and ran_out(error) and size > 1:
            # A model's random draws may decide how much memory it needs. Keeping only the tries
            # that fit in memory would then bias the votes.
            raise MemoryError(
                f"memory ran out at a batch of {size:,}. A stochastic model is not asked "
                f"again, since that would change its votes: try --batch {size // 2}"
            ) from error
        self._halve(error, size)

    def _halve(self, error: Exception, size: int) -> None:
        if not ran_out(error):
            raise error
        if size <= 1:
            raise MemoryError(f"memory ran out, even for one input: {error}") from error
        self.batch, self.tight = size // 2, True
        self._most_numbers = self.batch * self._query_size


def _batch_check(h: BaseClassifier, trial: Array, size: int, backend: Backend) -> BatchCheck:
    if not h.takes_far_inputs():
        trial = trial[backend.asarray(np.arange(len(trial)) % CHECK_ROWS)]
    return BatchCheck(h, trial, size, backend)


def depends_on_batch(h: BaseClassifier, trial: Array, backend: Backend) -> bool:
    """Whether a model that gets one input a call would answer otherwise in larger batches."""
    try:
        return not h.stochastic and _batch_check(h, trial, CHECK_ROWS, backend).answers_vary()
    except Exception as error:
        if ended_device(error):
            raise
        return False  # The model refuses larger batches, so no result can have come from a batch.


class _WithChecks:
    """A stand-in for a classifier, which has all of its attributes and passes `isinstance` as it.

    `certify(h, x)` has no argument for a run's state, and a certifier hands only `h` on to its
    ledger. So the state travels in this stand-in, and `checks_of` takes it out again.
    """

    __slots__ = ("_with_checks",)

    def __init__(self, *parts: Any) -> None:
        self._with_checks = parts

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._with_checks[0])

    def __getattr__(self, name: str) -> Any:
        return getattr(self._with_checks[0], name)

    def __call__(self, batch: Array) -> Any:
        return self._with_checks[0](batch)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _WithChecks, self._with_checks


def with_checks(h: BaseClassifier, checks: ModelChecks, log: list[Any] | None = None) -> Any:
    """`h`, such that all sampling of it shares these `checks`. `count_votes` adds to the `log`."""
    return _WithChecks(checks_of(h)[0], checks, [] if log is None else log)


def carries_checks(h: object) -> bool:
    """Whether `h` comes from `with_checks`, and so has been matched to its data."""
    return type(h) is _WithChecks


def checks_of(h: BaseClassifier) -> tuple[BaseClassifier, ModelChecks, list[Any]]:
    """The arguments of `with_checks`. A plain classifier gets new checks and an empty log."""
    if carries_checks(h):
        return cast("Any", h)._with_checks  # type: ignore[no-any-return]
    require_type("h", h, BaseClassifier, "; wrap it in TorchClassifier or FunctionClassifier")
    return h, ModelChecks(), []
