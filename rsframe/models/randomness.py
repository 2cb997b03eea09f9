"""Whether a random model draws for each row of a batch, or once for all of them.

A draw for the whole batch makes its votes count as one. It may change the answers in one call of a
hundred, so no test of the answers could rule it out. But it is made in every call, and so the draws
themselves are counted: two calls must take just as many as one call with the rows of both.

The draws of a NumPy or Python generator of the model's own cannot be counted, so a model that draws
from one in every call gets no batches. A rare draw for the whole batch can still escape, beside
others for each row from a global generator: if it is made in only some calls, or comes from a
generator that is made anew each time, from the operating system, or from outside Python.
"""

import gc
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rsframe.errors import ended_device
from rsframe.models.classifier import BaseClassifier

Ask: TypeAlias = Callable[[NDArray[Any]], NDArray[Any]]
Seeded: TypeAlias = Callable[[int, NDArray[Any]], NDArray[Any]]

_MOST_ROWS = 16
_REPEATS = 8


class _Drawn(NamedTuple):
    """Where NumPy's global generator stands afterwards, and how many numbers torch drew."""

    numpy: bytes
    torch: int


def rows_draw_alone(h: BaseClassifier, ask: Ask, batch: int) -> bool:
    """Whether the model was seen to draw for each row, and to treat each row alone.

    `ask` gives the answers, in one call, for the trial inputs with the given numbers. The last of
    those lies far from the others.
    """
    rows, python = np.arange(min(batch, _MOST_ROWS) // 2 * 2), random.getstate()

    def drawn(*calls: NDArray[Any]) -> _Drawn:
        with h.session(0), _torch_draws() as counts:
            for call in calls:
                ask(call)
            state = np.random.get_state()
        return _Drawn(np.hstack(state[1:]).tobytes(), sum(counts))  # type: ignore[index]

    def seeded(key: int, which: NDArray[Any]) -> NDArray[Any]:
        with h.session(key):
            return ask(which)

    counted = drawn() != drawn(rows) == drawn(*np.split(rows, 2))
    try:
        with np.errstate(all="ignore"):
            alone = counted and _repeats(seeded, rows) and _copies_differ(seeded, len(rows))
    except Exception as error:  # A model may refuse the far input, and then nothing is known.
        if ended_device(error):
            raise
        return False
    return alone and random.getstate() == python and not _uses_own_generator(seeded, rows)


def _uses_own_generator(seeded: Seeded, rows: NDArray[Any]) -> bool:
    """Whether some generator, other than NumPy's global one, moves on in every call.

    The model may keep it anywhere, so all of the process's are watched. One that another thread
    uses for a moment stands still in some call.
    """
    kinds = np.random.BitGenerator, random.Random
    shared = np.random.get_bit_generator()  # type: ignore[attr-defined]
    moving = [one for one in gc.get_objects() if issubclass(type(one), kinds) and one is not shared]
    for key in range(_REPEATS):
        before = [_state(one) for one in moving]
        seeded(key, rows)
        moving = [one for one, old in zip(moving, before, strict=True) if _state(one) != old]
        if not moving:
            return False
    return True


def _state(generator: np.random.BitGenerator | random.Random) -> object:
    if isinstance(generator, random.Random):
        return random.Random.getstate(generator)  # A SystemRandom's own method would raise.
    return pickle.dumps(generator.state)


def _repeats(seeded: Seeded, rows: NDArray[Any]) -> bool:
    """Whether the same seed gives a row the same answer, whatever the last row of its batch is.

    That fails for statistics over the batch, and for a generator that the session does not seed,
    whose draws cannot be counted.
    """
    with_far_row = np.append(rows[:-1], -1)
    return all(
        np.array_equal(seeded(key, rows)[:-1], seeded(key, with_far_row)[:-1], equal_nan=True)
        for key in range(_REPEATS)
    )


def _copies_differ(seeded: Seeded, size: int) -> bool:
    """False if copies of an input always share one answer, though it changes from call to call."""
    for row in range(0, _MOST_ROWS, 4):
        calls = np.stack([seeded(key, np.full(size, row)) for key in range(_REPEATS)])
        if np.all(calls == calls[:, :1]) and np.any(calls != calls[0]):
            return False
    return True


@contextmanager
def _torch_draws() -> Iterator[list[int]]:
    if "torch" not in sys.modules:
        yield []
        return
    from rsframe.models.torch.draws import Draws

    with Draws() as draws:
        yield draws.counts
