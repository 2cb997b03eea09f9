"""The second check of a row under views, for `verify --prove`. The slack is taken as stored.

It shares no code with the certifier. Each set of rounds is the bits of one whole number.
"""

import base64
import bisect
import itertools
import math
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cache
from typing import Any

from rsframe.proofs import FALSE, Unproved, require_share_above

_CELLS, _MOST_BYTES = 16, 10**6
_WIDTHS = {"rotation": 16, "zoom": 8, "brightness": 8}  # Of a window, in cells.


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
    content = zlib.decompressobj().decompress(base64.b64decode(seen["rounds"]), _MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise Unproved("too large to prove")
    used = [name for name in sizes if sizes[name]]
    probes = [*itertools.product(*(range(1 + _CELLS // _WIDTHS[name]) for name in used))]
    length = len(used) + len(probes)
    columns, rounds = [content[k::length] for k in range(length)], len(content) // length

    # The missed rounds of each probe. Axis by axis, probes give way to the cells that need them.
    missed = {
        probe: _bits(verdict != 1 for verdict in column)
        for probe, column in zip(probes, columns[len(used) :], strict=True)
    }
    for name, firsts in zip(used, columns, strict=False):
        width, merged = _WIDTHS[name], defaultdict[tuple[int, ...], int](int)
        if max(firsts) >= width:
            raise Unproved("malformed")
        for j in _within(name, sizes[name], radius):
            steps = {place[0] for place in missed}
            near = {k: _bits(j <= one + k * width <= j + width for one in firsts) for k in steps}
            for (k, *rest), wrong in missed.items():
                merged[*rest, j] |= wrong & near[k]
        missed = merged

    alpha = Fraction(min(seen["alpha"], header["alpha"]))

    def passes(hits: int, misses: int) -> bool:
        try:
            require_share_above(hits, misses, sigmas, alpha)
        except Unproved:
            return False
        return True

    @cache
    def needed(misses: int) -> int:
        return bisect.bisect(range(rounds + 1), False, key=lambda hits: passes(hits, misses))

    for wrong in {*missed.values()}:
        # A cell's wealth is at its highest just before a miss, or after the last round.
        runs = f"{wrong:0{rounds}b}"[::-1].split("1")
        hits_so_far = itertools.accumulate(map(len, runs))
        if not any(hits >= needed(misses) for misses, hits in enumerate(hits_so_far)):
            raise Unproved(FALSE)


def _bits(flags: Iterator[bool]) -> int:
    """The first flag is the lowest bit."""
    return int("0" + "".join("01"[flag] for flag in flags)[::-1], 2)


def _within(name: str, size: float, radius: Fraction) -> range:
    """The cells along one axis that hold a change smaller than the radius. It errs wide."""
    first: Any = (1 - radius) / 2
    last: Any = (1 + radius) / 2
    if name != "rotation":
        low, high = math.log1p(-size), math.log1p(size)
        first = (math.log1p(-size * radius) - low) / (high - low) - 1e-13
        last = (math.log1p(size * radius) - low) / (high - low) + 1e-13
    return range(max(0, math.floor(_CELLS * first)), min(_CELLS, math.ceil(_CELLS * last)))
