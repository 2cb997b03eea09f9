"""Checks on the input and on the model that run before any vote counts."""

import pickle
import random
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rsframe.errors import ended_device
from rsframe.models.backend import Backend
from rsframe.models.classifier import BaseClassifier
from rsframe.models.exclusive import own_turn
from rsframe.numerics.arrays import Array, on_host

CHECK_ROWS = 10
# The noise of the last rows of the check is stretched by these factors; see `_feels_a_far_row`.
STRETCHES = np.array([5.0] * 6 + [500.0])
_MOST_QUERIES = 64  # Of one check. The search near a boundary gets what the other parts leave.
_STEPS_BETWEEN_ROWS = 128  # That search takes so many steps from one noisy input to another.
_CALLS_WATCHED = 8


def not_floats(dtype: object) -> TypeError:
    return TypeError(
        f"x must hold floats, not {dtype}: noise is added in the input's own units, so convert it "
        "as the model expects (8-bit pixels: divide by 255). Only a noise such as ablation takes "
        "integers"
    )


def checked_input(x: Array, *, integers: bool = False, missing: bool = False) -> NDArray[Any]:
    """One input as a float32 or float64 array; or as an int64 array, if `integers` is set.

    With `missing`, a row of a table may hold NaN, which the caller keeps away from the noise.
    """
    point = on_host(x)
    if point.dtype.kind not in ("fiu" if integers else "f"):
        raise not_floats(point.dtype)
    if point.ndim == 0 or point.size == 0:
        raise ValueError(f"x must be an array with at least one entry, not of shape {point.shape}")
    if np.any(np.isinf(point) if missing and point.ndim == 1 else ~np.isfinite(point)):
        raise ValueError(
            f"x must be finite, but has {np.sum(~np.isfinite(point))} NaN or inf entries"
        )
    if point.dtype.kind != "f":
        return point.astype(np.int64)
    return point.astype(np.float64 if point.itemsize > 4 else np.float32)


def rounding_of(h: BaseClassifier, output: Array = None) -> float:
    """How far rounding may move a score, as a share of the largest score."""
    settings = h.settings()
    shortcuts = str(settings.get("arithmetic"))
    if "16" in f"{getattr(output, 'dtype', '')} {settings.get('precision')}" or "bf16" in shortcuts:
        return 0.1
    return 0.01 if "cuda" in h.home or "tf32" in shortcuts else 1e-3


def magnitudes(scores: NDArray[Any]) -> NDArray[Any]:
    """For each score, the size to which its rounding error is proportional: the largest score's.

    A score that masks a class, such as -1e9, would then hide any change in the other scores. So a
    score far larger than every row's two leading scores sets the size for itself alone.
    """
    sizes = np.where(np.isfinite(scores), np.abs(scores), 0)
    leading = np.take_along_axis(sizes, np.argsort(scores, axis=-1)[..., -2:], -1).max()
    return np.asarray(np.maximum(sizes, sizes[sizes <= 100 * leading].max()))


class _Answers(NamedTuple):
    """A model's answers to some trial inputs. `values` are the task's summaries of the outputs."""

    values: NDArray[Any]
    votes: NDArray[Any]
    rounding: float
    classes: int | None
    form: tuple[int, ...]

    def differ(self, rows: NDArray[Any], again: NDArray[Any]) -> bool:
        """Whether `again` is more than a rounding away from these `rows` of the values."""
        first = self.values[rows]
        if again.shape != first.shape:
            return True
        if first.ndim == 1:
            return len(set(rows[again != first])) > 1  # A single changed label may be a tie.
        if np.array_equal(again, first):
            return False
        allowed = self.rounding * magnitudes(self.values)[rows]
        return not np.allclose(again, first, 0, allowed, equal_nan=True)


class BatchCheck:
    """Asks a model about the same inputs again and again, in calls of at most `size` rows.

    Votes bound a probability only if they are independent, so no answer may depend on the other
    rows of its batch. `batch` holds `CHECK_ROWS` noisy inputs, and one for each of `STRETCHES`.

    Attributes:
        classes: the number of classes, if the model gives scores.
        form: the shape of one input's output.
    """

    def __init__(self, h: BaseClassifier, batch: Array, size: int, backend: Backend) -> None:
        self._h, self._backend, self._batch, self._size = h, backend, batch, size
        self._queries = 0
        self._labels: dict[int, int] = {}  # Of the rows of the batch that were asked about.
        first = self._first = self._ask(np.arange(min(CHECK_ROWS, max(size, 2))))
        h.task.require_votes(first.votes)
        h.task.require_meaningful(first.values)
        self.classes, self.form = first.classes, first.form

    @property
    def telling(self) -> bool:
        """False if the model gave labels or constant scores, which hide a small dependence."""
        values = self._first.values
        return values.ndim == 2 and not np.array_equal(values[0], values[1])

    def answers_vary(self) -> bool:
        """Whether an answer changes with the rest of its batch, or from call to call."""
        first = self._first
        return self._feels_other_rows(first, first.votes) or self._feels_a_far_row(first)

    def answers(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The summaries of the outputs for the given rows of the batch."""
        return self._ask(rows).values

    def repeats_at_a_boundary(self) -> bool | None:
        """Whether the model gives the same labels each time, at inputs close to a change of class.

        Scores that move with every input would show a random draw anywhere, but labels show it
        only near a boundary. The result is `None` if no boundary is found.
        """
        values, xp = self._first.values, self._backend.xp
        if self._size == 1 or (values.ndim == 2 and len(np.unique(values, axis=0)) == len(values)):
            return True
        if not xp.isdtype(self._batch.dtype, "real floating"):
            return None
        try:
            with np.errstate(all="ignore"):
                return self._repeats_along_a_line()
        except Exception as error:
            if ended_device(error):
                raise
            return None  # A model may refuse inputs that its noise would never produce.

    def _repeats_along_a_line(self) -> bool | None:
        """Bisect the line between two rows of different classes, then step to and fro there.

        Each step goes towards the other class, so the walk stays where the label is least sure.
        Each query is a call of its own, and so meets a new draw of a model that draws once a call.
        """
        batch, labels, far = self._batch, self._labels, len(self._batch) - 1
        if unasked := [row for row in range(far) if row not in labels]:
            self._ask(np.array(unasked))
        # The stretched rows come first, since a draw is least likely to have decided their labels.
        first, *others = (row for row in [*reversed(range(far)), far] if row in labels)
        last = next((row for row in others if labels[row] != labels[first]), None)
        if last is None:
            return None

        def distance(a: int, b: int) -> Any:
            return np.sqrt(
                np.nansum(self._backend.to_numpy(batch[a] - batch[b]).astype(float) ** 2)
            )

        apart = distance(first, last) / distance(0, 1)
        steps = 2 ** round(np.log2(np.clip(np.nan_to_num(apart * _STEPS_BETWEEN_ROWS), 16, 2**16)))
        place = stride = steps // 2
        seen: dict[int, set[bool]] = {}  # At each place, whether the label was the first row's.
        while self._queries < _MOST_QUERIES:
            point = batch[first] + place / steps * (batch[last] - batch[first])
            alike = bool(self._ask_about(point[None, ...]).votes[0] == labels[first])
            seen.setdefault(place, set()).add(alike)
            if sum(len(answers) > 1 for answers in seen.values()) > 1:  # One place may be a tie.
                return False
            stride = max(stride // 2, 1)
            place = min(place + stride, steps) if alike else max(place - stride, 0)
        return True

    def _ask(self, rows: NDArray[Any]) -> _Answers:
        answers = self._ask_about(self._batch[self._backend.asarray(rows)])
        self._labels.update(zip(rows.tolist(), answers.votes.tolist(), strict=False))
        return answers

    def _ask_about(self, batch: Array) -> _Answers:
        h, backend, xp = self._h, self._backend, self._backend.xp
        batch, summaries, votes = xp.asarray(batch, copy=True), [], []  # Models may alter inputs.
        self._queries += len(batch)
        for start in range(0, len(batch), self._size):
            part = batch[start : start + self._size]
            output = h.task.checked(h.classify(h.convert(part)), len(part))
            summaries.append(xp.asarray(backend.asarray(h.task.summary(output)), copy=True))
            votes.append(backend.asarray(h.task.votes(output)))
        joined = xp.concat(summaries)
        wide = xp.float64 if xp.isdtype(joined.dtype, "real floating") else xp.int64
        values, classes = backend.to_numpy(xp.astype(joined, wide)), h.task.classes(output)
        rounding, form = rounding_of(h, output), tuple(output.shape[1:])
        return _Answers(values, backend.to_numpy(xp.concat(votes)), rounding, classes, form)

    def _feels_other_rows(self, first: _Answers, labels: NDArray[Any]) -> bool:
        """Whether rows of one class answer otherwise in a batch that holds only that class."""
        alike = np.flatnonzero(labels == np.bincount(labels).argmax())
        rows = np.resize(alike[::-1], 4 if first.values.ndim == 2 else len(labels) - 1)
        return first.differ(rows, self._ask(rows).values)

    def _feels_a_far_row(self, first: _Answers) -> bool:
        """Whether a very distant input in the batch changes the answers of the others.

        A quantiser that takes its range from the batch hardly tells noisy copies of one input from
        each other, but a distant row widens that range greatly. Labels show a change only if they
        are of several classes, so a model that gives no scores gets inputs that lie further apart.
        """
        if self._size == 1:
            return False
        scores, far = first.values.ndim == 2, len(self._batch) - 1
        rows = (np.arange(2) if scores else np.arange(CHECK_ROWS, far))[: self._size - 1]
        try:
            with np.errstate(all="ignore"):
                alone = first if scores else self._ask(rows)
                again = self._ask(np.append(rows, far)).values[:-1]
        except Exception as error:
            if ended_device(error):
                raise
            return False  # A model may refuse inputs that its noise would never produce.
        return alone.differ(np.arange(len(rows)), again)


@own_turn()
def draws_in_every_call(ask: Callable[[], object]) -> bool:
    """Whether a global generator moves during each of several calls of `ask`.

    A model that draws once for a whole batch makes the batch's votes count as one. Such a draw may
    change the answers in only one call of a hundred, which no test of the answers would show. But
    the draw is made in every call, and so moves the generator of Python, NumPy or torch.

    Another thread of the program may draw too. So after each call this waits for as long as the
    call took, and a generator that moves in that pause is not held against the model.
    """
    suspects = {*_generator_states()}
    for _ in range(_CALLS_WATCHED):
        before, start = _generator_states(), time.perf_counter()
        ask()
        after = _generator_states()
        suspects = {name for name in suspects if before[name] != after[name]}
        if not suspects:
            return False
        time.sleep(time.perf_counter() - start)
        suspects &= {
            name for name, state in _generator_states().items() if state == after.get(name)
        }
    return bool(suspects)


def _generator_states() -> dict[str, object]:
    states: dict[str, object] = {"python": random.getstate()}
    states |= {"numpy": pickle.dumps(np.random.get_state(legacy=False))}
    if torch := sys.modules.get("torch"):
        gpus = torch.cuda.default_generators  # Empty until CUDA is in use.
        for number, generator in enumerate([torch.default_generator, *gpus]):
            states[f"torch {number}"] = generator.get_state().numpy().tobytes()
    return states
