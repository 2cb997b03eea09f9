"""The second check of a row under two masks, for `verify --prove`.

It shares no code with the certifier. It fills in the whole table of leaves from the row's JSON, one
entry at a time, and so trusts only that the masks hide what their numbers say.
"""

import itertools
from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from rsframe.proofs import FALSE, Unproved

_SURE, _CLOSE, _TIED = 1, 2, 4


def prove_two_masks(
    header: Mapping[str, Any], row: Mapping[str, Any], radius: Fraction | None
) -> None:
    """Raise `Unproved` unless every entry of the table is the row's class, however it rounds."""
    try:
        noise, claimed = header["noise"]["parameters"], row["prediction"]
        names = header["noise"]["name"], header["threat"]["name"], header["norm"]
        if names != ("double-mask", "square-sticker", 0) or not 2 <= noise["finest"] <= 16:
            raise Unproved("not a run under two masks")
        answers = {(a, b): rest for a, b, *rest in row["evidence"]["parameters"]["answers"]}
        lines = _lines(noise["coarsest"], noise["finest"], header["classes"] is not None)
        ways = [
            [[answers.get((min(two), max(two))) for two in zip(a, b, strict=True)] for b in lines]
            for a in lines
        ]
        if radius == 0:
            return _require_answer([list(map(_entry, of_row)) for of_row in ways], claimed)
        if radius is None or radius > noise["side"]:
            raise Unproved(FALSE)
        if not all(_holds(way, claimed) for way in itertools.chain(*ways)):
            raise Unproved(FALSE)
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        raise Unproved("malformed") from None


def _lines(coarsest: int, finest: int, scored: bool) -> list[list[int]]:
    """For each leaf, the numbers of the masks from the first level down to that leaf."""
    sizes, left = [coarsest**2], finest // coarsest
    for prime in range(2, finest + 1):
        while left and left % prime == 0:
            sizes, left = [*sizes, sizes[-1] * prime, sizes[-1] * prime**2], left // prime
    levels = list(zip(itertools.accumulate(sizes, initial=0), sizes, strict=False))
    return [
        [first + leaf * size // sizes[-1] for first, size in (levels if scored else levels[-1:])]
        for leaf in range(finest**2)
    ]


def _holds(way: list[Any], claimed: int) -> bool:
    """Whether each answer at which the way down might end is firmly the claimed class."""
    for level, answer in enumerate(way, 1):
        if answer is None:
            return False
        label, flags = answer
        if (flags & (_SURE | _CLOSE) or level == len(way)) and (label != claimed or flags & _TIED):
            return False
        if flags & _SURE and not flags & _CLOSE:
            break
    return True


def _entry(way: list[Any]) -> int | None:
    """The class at which the way down ends; `None` if it was not followed so far."""
    ends = (one for one in way[:-1] if one is None or one[1] & _SURE)
    end = next(ends, way[-1])
    return None if end is None else int(end[0])


def _require_answer(table: list[list[int | None]], claimed: int) -> None:
    """A row with no radius still says what the rule answers, whatever the entries not asked are."""
    if [claimed] * len(table) in table:
        return
    diagonal = Counter(of_row[k] for k, of_row in enumerate(table))
    might_win = {next(iter(seen)) for of_row in table if len(seen := set(of_row) - {None}) == 1}
    lead = (diagonal[claimed], -claimed)
    if might_win - {claimed} or any(k is None or (n, -k) > lead for k, n in diagonal.items()):
        raise Unproved("the rule answers another class")
