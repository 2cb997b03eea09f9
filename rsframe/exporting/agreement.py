"""Compare an exported file with its source, and refuse a file that is unfit."""

import time
from collections.abc import Iterable
from itertools import chain
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.models.checks import magnitudes, rounding_of
from rsframe.models.classifier import BaseClassifier, answer
from rsframe.numerics.arrays import on_host
from rsframe.sampling.allocator import keep_freed_memory

LEAST_IN_FLOATS, LEAST_IN_8_BITS = 0.95, 0.8
"""The share of the answers that must agree. In floats, only ties may differ."""
_CLOSE = 0.1  # Two numbers agree within this share of their output's standard deviation.
_FEWEST_RARER = 10  # Fewer answers beside the commonest class might all be near ties.


@attrs.frozen
class Agreement:
    """How an exported file compares with its source.

    Attributes:
        share: of the answers, those that agree: classes, pixels, or numbers within a tenth of the
            standard deviation that the source's numbers have.
        queries: on how many queries that was measured.
        model_speed: the source's queries per second.
        file_speed: the file's, on the CPU.
        fixed_batch: the one size of batch that the file takes; `None` if it takes any.
    """

    share: float
    queries: int
    model_speed: float
    file_speed: float
    fixed_batch: int | None = None

    def __str__(self) -> str:
        fixed = (
            f"\nThe model fixes the size of its batch, so the file takes {self.fixed_batch} inputs "
            "at a time, and rsframe feeds it so. To free the size, write x.shape[0] for len(x)."
        )
        return (
            f"The file agrees with the model in {self.share:.1%} of the answers to "
            f"{self.queries:,} queries. It answers {self.file_speed:,.1f} queries a second, and "
            f"the model {self.model_speed:,.1f}.{fixed if self.fixed_batch else ''}"
        )


def compared(
    model: BaseClassifier, file: BaseClassifier, batches: Iterable[NDArray[Any]], *, int8: bool
) -> Agreement:
    """Ask both about the batches, within the model's session."""
    rest = iter(batches)
    first, answers = next(rest), list[list[NDArray[Any]]]()
    _require_independent_rows(file, first)

    def ask_both(_: range) -> NDArray[Any]:
        """Collect the answers, and give the seconds that each side took."""
        seconds = np.zeros(2)
        for batch in chain([first], rest):
            (own, own_time), (exported, exported_time) = _timed(model, batch), _timed(file, batch)
            if not int8 and not _same_scores(own, exported, rounding_of(model)):
                raise ValueError("the exported graph computes other scores than the model does")
            for output in own, exported:
                model.task.require_votes(model.task.votes(output))
            answers.append([on_host(model.task.predicted(one)) for one in (own, exported)])
            seconds += own_time, exported_time
        return seconds

    # These calls set the model up as sampling does, without which it would seem slower than it is.
    keep_freed_memory()
    model.batch_size(first[:2])
    seconds = model.sum_over(ask_both, 1, 1)
    own, exported = map(np.concatenate, zip(*answers, strict=True))
    alike = own == exported
    if own.dtype.kind == "f":
        alike = np.isclose(exported, own, 1e-5, _CLOSE * own.std(axis=0))
    share, least = float(alike.mean()), LEAST_IN_8_BITS if int8 else LEAST_IN_FLOATS
    if share < least:
        raise ValueError(
            f"the file would agree with the model in only {share:.1%} of the answers, where "
            f"{least:.0%} are needed{'. Leave out --int8' if int8 else ''}"
        )
    if own.dtype.kind != "f":
        _require_rarer_classes(own, alike)
    return Agreement(share, len(own), *(len(own) / seconds).tolist())


def _require_rarer_classes(own: NDArray[Any], alike: NDArray[Any]) -> None:
    """Where one class prevails, as a mask's background does, a constant would agree often too."""
    classes, counts = np.unique(own, return_counts=True)
    rarer = alike[own != classes[counts.argmax()]]
    if len(rarer) >= _FEWEST_RARER and rarer.mean() < 0.5:
        raise ValueError(
            f"the file would agree with the model in only {rarer.mean():.1%} of the answers that "
            "are not the commonest class. Leave out --int8"
        )


def _timed(h: BaseClassifier, batch: NDArray[Any]) -> tuple[NDArray[Any], float]:
    batch, began = batch.copy(), time.perf_counter()  # A model may alter its input.
    return on_host(answer(h, batch)), time.perf_counter() - began


def _same_scores(first: NDArray[Any], second: NDArray[Any], rounding: float) -> bool:
    """Whether two outputs differ by no more than rounding. Of labels, only the shape counts."""
    if first.shape != second.shape or first.dtype.kind != "f":
        return first.shape == second.shape
    return np.allclose(second, first, 0, rounding * magnitudes(first), equal_nan=True)


def _require_independent_rows(file: BaseClassifier, batch: NDArray[Any]) -> None:
    together = answer(file, batch)[:4]
    alone = np.concatenate([answer(file, row[None]) for row in batch[:4]])
    if not _same_scores(together, alone, rounding_of(file)):
        raise ValueError(
            "the file's answer for an input would change with the rest of its batch, or from call "
            "to call. Look for statistics taken over the batch, and for dropout that ignores eval "
            "mode"
        )
