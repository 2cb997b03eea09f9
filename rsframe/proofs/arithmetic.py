"""The working precision, and the forms in which numbers enter and leave a proof."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import NamedTuple

from flint import arb, ctx

_BITS = 256
_LOCK = threading.RLock()


@contextmanager
def precision() -> Iterator[None]:
    """Set flint's precision, which all threads share, and restore it afterwards.

    Proofs take turns. Other code that lowers the precision meanwhile only widens the intervals,
    which can leave a row undecided but cannot prove a false one.
    """
    with _LOCK, ctx.workprec(_BITS):
        yield


def enclose(value: Fraction) -> arb:
    """An interval that holds the fraction."""
    return arb(value.numerator) / value.denominator


class Bracket(NamedTuple):
    """Two exact numbers with a probability between them.

    One `arb` would not do: its width has 30 bits, so a distant end would blur the other.
    """

    low: arb
    high: arb

    @classmethod
    def around(cls, value: arb) -> "Bracket":
        """The ends of max(0, `value`), or 0 and 1 if the arithmetic broke down."""
        if not value.is_finite():
            return cls(arb(0), arb(1))
        return cls(max(arb(0), value.lower()), max(arb(0), value.upper()))
