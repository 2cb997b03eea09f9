"""The second check of a row under views, for `verify --prove`. The slack is taken as stored.

It shares no code with the certifier. Each set of votes is the bits of one whole number.
"""

import base64
import itertools
import math
import zlib
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from rsframe.proofs import FALSE, Unproved, require_share_above

_CELLS, _MOST_VOTES = 16, 10**6


def prove_window(
    header: Mapping[str, Any], row: Mapping[str, Any], radius: Fraction | None
) -> None:
    """Raise `Unproved` unless every cell of changes that reaches within the radius has passed."""
    try:
        _prove(header, row, radius)
    except (KeyError, TypeError, ValueError, ArithmeticError, zlib.error):
        raise Unproved("malformed") from None


def _prove(header: Mapping[str, Any], row: Mapping[str, Any], radius: Fraction | None) -> None:
    noise, seen = header["noise"]["parameters"], row["evidence"]["parameters"]
    sizes = {name: noise[name] for name in ("rotation", "zoom", "brightness")}
    names = header["noise"]["name"], header["threat"]["name"], header["threat"]["parameters"]
    if names != ("views", "retaken", sizes) or seen["label"] != row["prediction"]:
        raise Unproved("not this class under views")
    sigmas = Fraction(seen["slack"]) / Fraction(noise["sigma"])
    if radius is None or not 0 < radius <= 1 or sigmas < 0:
        raise Unproved(FALSE)
    content = zlib.decompressobj().decompress(base64.b64decode(seen["votes"]), 2 * _MOST_VOTES + 2)
    if len(content) > 2 * _MOST_VOTES:
        raise Unproved("too large to prove")
    votes = [int.from_bytes(content[k : k + 2], "little") for k in range(0, len(content), 2)]
    right = _bits(vote % 2 == 1 for vote in votes)

    axes = []  # For each axis and cell: the votes in all of its windows, and those in any.
    for place, name in enumerate(name for name in reversed(sizes) if sizes[name]):
        along = [vote // 2 // (2 * _CELLS) ** place % (2 * _CELLS) for vote in votes]
        axes.append(
            [
                (
                    _bits(j < cell < j + _CELLS for cell in along),
                    _bits(j <= cell <= j + _CELLS for cell in along),
                )
                for j in _within(name, sizes[name], radius)
            ]
        )
    fewest: dict[int, int] = {}  # The fewest hits of a cell, by its misses.
    for cell in itertools.product(*axes):
        hits, misses = right, ~right
        for in_all, in_any in cell:
            hits, misses = hits & in_all, misses & in_any
        wrong = misses.bit_count()
        fewest[wrong] = min(hits.bit_count(), fewest.get(wrong, len(votes)))
    alpha = Fraction(min(seen["alpha"], header["alpha"]))
    for wrong, hit in fewest.items():
        require_share_above(hit, wrong, sigmas, alpha)


def _bits(flags: Iterator[bool]) -> int:
    return int("0" + "".join("01"[flag] for flag in flags), 2)


def _within(name: str, size: float, radius: Fraction) -> range:
    """The cells along one axis that hold a change smaller than the radius. It errs wide."""
    first: Any = (1 - radius) / 2
    last: Any = (1 + radius) / 2
    if name != "rotation":
        low, high = math.log1p(-size), math.log1p(size)
        first = (math.log1p(-size * radius) - low) / (high - low) - 1e-13
        last = (math.log1p(size * radius) - low) / (high - low) + 1e-13
    return range(max(0, math.floor(_CELLS * first)), min(_CELLS, math.ceil(_CELLS * last)))
