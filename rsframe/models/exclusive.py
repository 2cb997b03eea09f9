"""Threads take turns at whatever a stage of queries changes and then puts back.

A stage sets a model's mode and the layout of its weights, torch's thread count and the global
random generators. Most of these belong to the whole process, and two models may share layers. So
there is one lock for all of them, which also rules out two threads that each wait for the other.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_turn = threading.Lock()
# A thread that waits for the turn holds this lock. A thread that gives the turn up and wants it
# again at once, as training does at each step, then has to queue behind the waiting thread.
_queue = threading.Lock()
# A context variable and not a reentrant lock, so that a stage can hand its turn to its own threads.
_held = ContextVar("held", default=False)


@contextmanager
def own_turn() -> Iterator[None]:
    """Keep other threads' stages out. It may be nested."""
    if _held.get():
        yield
        return
    with _queue:
        _turn.acquire()
    token = _held.set(True)
    try:
        yield
    finally:
        _turn.release()
        _held.reset(token)
