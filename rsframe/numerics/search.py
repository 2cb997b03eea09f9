"""Searches that stop on the safe side."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable
from typing import TypeVar

import scipy

Box = TypeVar("Box")


def last_above_half(probability: Callable[[float], float], guess: float, rtol: float) -> float:
    """The largest shift found at which a falling `probability` still exceeds ½."""
    return last_positive(lambda shift: probability(shift) - 0.5, guess, rtol)


def last_positive(function: Callable[[float], float], guess: float, rtol: float) -> float:
    """The largest shift found at which a falling `function` still exceeds 0; 0 if there is none.

    The result is always a point that was evaluated, so it never overshoots.
    """
    seen: dict[float, float] = {}

    def margin(shift: float) -> float:
        if shift not in seen:
            # Exactly 0 is a failure, but would end the root search at once.
            seen[shift] = function(shift) or -1e-17
        return seen[shift]

    low = high = guess
    if margin(guess) > 0:
        while margin(high) > 0:
            if high > 1e30 * guess:
                return high
            low, high = high, high * (1.5 if high < 8 * guess else 4)
    else:
        if not margin(0.0) > 0:
            return 0.0
        low = guess / 2 if margin(guess / 2) > 0 else 0.0
    scipy.optimize.brentq(margin, low, high, xtol=1e-300, rtol=rtol, maxiter=200, disp=False)

    def first_bracket() -> tuple[float, float]:
        failed = min(shift for shift, value in seen.items() if not value > 0)
        return max((shift for shift in seen if shift < failed), default=0.0), failed

    def closed_in() -> bool:
        pairs = itertools.pairwise(sorted(seen))
        return any((seen[a] > 0) != (seen[b] > 0) and b - a <= 2 * rtol * b for a, b in pairs)

    # Brent's answer is ignored: only the points that it evaluated count. If no two of them enclose
    # a crossing tightly, bisection finishes the search.
    for _ in range(64):
        if closed_in():
            break
        margin(sum(first_bracket()) / 2)
    return first_bracket()[0]


def least(
    roots: Iterable[Box],
    floor: Callable[[Box], float | None],
    split: Callable[[Box, float], Iterable[Box] | None],
    most_splits: int,
) -> float | None:
    """Best-first branch and bound: a lower bound on a minimum, or `None` if no box is left.

    `floor` bounds the objective from below on a box, or gives `None` to drop it. `split` gets the
    box with the lowest floor, and that floor; it gives parts that cover the box, or `None` to
    accept the floor. Running out of splits costs tightness only.
    """
    heap: list[tuple[float, int, Box]] = []
    newest_first = itertools.count(0, -1)

    def push(boxes: Iterable[Box], inherited: float) -> None:
        for box in boxes:
            value = floor(box)
            if value is not None:
                heapq.heappush(heap, (max(value, inherited), next(newest_first), box))

    push(roots, -math.inf)
    for _ in range(most_splits):
        if not heap:
            break
        value, _, box = heapq.heappop(heap)
        parts = split(box, value)
        if parts is None:
            return value
        push(parts, value)
    return heap[0][0] if heap else None
