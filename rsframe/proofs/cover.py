"""The radius of a cover, from its tree and its counts. The reaches are taken as stored."""

import base64
import binascii
import re
import zlib
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from flint import arb

from rsframe.proofs import reading, reasons
from rsframe.proofs.arithmetic import enclose, precision
from rsframe.proofs.binomial import log_upper_tail
from rsframe.proofs.evidence import Gaussian
from rsframe.proofs.reading import require
from rsframe.proofs.reasons import Unproved

_MOST_BYTES, _MOST_PARAMETERS, _MOST_HALVINGS = 2**23, 6, 40
_WORD = re.compile(r"([+\-0-9])(?:,(-?[0-9]{1,4}),([0-9]{1,10}),([0-9]{1,10}))?")
_KEYS = {"label", "dim", "parameters", "half_width", "extra", "alpha", "tree", "changed_at"}


def prove_cover(header: Mapping[str, Any], row: Mapping[str, Any], radius: Fraction | None) -> None:
    """Raise `Unproved` unless every cell that reaches within the radius has passed its test."""
    seen = reading.mapping(reading.mapping(row["evidence"]).get("parameters"))
    require(set(seen) <= _KEYS, reasons.KIND)
    require(header.get("norm") == "inf" and header.get("threat") is not None)
    require(reading.whole(row["prediction"]) == seen.get("label"), reasons.OTHER_CLASS)
    alpha, extra = reading.risk(seen.get("alpha")), reading.number(seen.get("extra"))
    require(0 < alpha <= reading.risk(header.get("alpha")), reasons.RISK)
    require(extra >= reading.number(header.get("extra") or 0) >= 0, reasons.FALSE)
    noise = reading.noise(header.get("noise"), reading.whole(seen.get("dim")))
    if not isinstance(noise, Gaussian):
        raise Unproved(reasons.COVER_NOISE)
    half_width = reading.positive(seen.get("half_width"))
    if radius is None or not 0 < radius <= half_width:
        raise Unproved(reasons.FALSE)
    with precision():
        for nearest, tally, tested in _leaves(seen):
            # An edge is the float nearest to its share of the box.
            if Fraction(float(nearest * half_width)) >= radius:
                continue
            if tally is None:
                raise Unproved(reasons.FALSE)
            step, hits, misses = tally
            sigmas = (arb(2) ** (arb(step) / 32) + enclose(extra)) / enclose(noise.sigma)
            _require_wealth(hits, misses, sigmas, (tested + 1) * (tested + 2) / enclose(alpha))


def prove_share(hits: int, misses: int, sigmas: Fraction, alpha: Fraction) -> None:
    require(0 < alpha < 1, reasons.RISK)
    with precision():
        _require_wealth(hits, misses, enclose(sigmas), 1 / enclose(alpha))


def _require_wealth(hits: int, misses: int, sigmas: arb, goal: arb) -> None:
    wealth = _wealth(hits, misses, (-sigmas / arb(2).sqrt()).erfc() / 2)
    if not wealth >= goal:
        raise Unproved(reasons.FALSE if wealth < goal else reasons.UNDECIDED)


def _leaves(seen: Mapping[str, Any]) -> Iterator[tuple[Fraction, list[int] | None, int]]:
    """Each leaf's distance as a share of the box, its tally if passed, and its tested ancestors."""
    count = reading.whole(seen.get("parameters"))
    require(1 <= count <= _MOST_PARAMETERS)
    try:
        content = base64.b64decode(str(seen.get("tree")), validate=True)
        words = zlib.decompressobj().decompress(content, _MOST_BYTES).decode("ascii").split()
    except (binascii.Error, zlib.error, ValueError):
        raise Unproved(reasons.MALFORMED) from None
    waiting = [([(Fraction(-1), Fraction(1))] * count, 0)]
    for word in words:
        match = _WORD.fullmatch(word)
        if not (match and waiting):
            raise Unproved(reasons.MALFORMED)
        (sides, tested), fate = waiting.pop(), match[1]
        tally = [int(part) for part in match.groups()[1:]] if match[2] else None
        if not fate.isdigit():
            nearest = max(Fraction(0), *(max(low, -high) for low, high in sides))
            yield nearest, tally if fate == "+" else None, tested
            continue
        axis = int(fate)
        require(axis < count)
        low, high = sides[axis]
        require((high - low) * 2**_MOST_HALVINGS > 2)
        for half in (((low + high) / 2, high), (low, (low + high) / 2)):
            waiting.append(([*sides[:axis], half, *sides[axis + 1 :]], tested + bool(tally)))
    require(not waiting)


def _wealth(hits: int, misses: int, p0: arb) -> arb:
    """M = ∫ (p/p₀)ʰ ((1 − p)/(1 − p₀))ʷ dπ(p), for π half at 1 and half even on (p₀, 1).

    The integral of pʰ(1 − p)ʷ over (p₀, 1) is h!·w!/n! times P(Binomial(n, p₀) ≤ h), where
    n = h + w + 1.
    """
    n = hits + misses + 1
    beta = (arb(hits + 1).lgamma() + arb(misses + 1).lgamma() - arb(n + 1).lgamma()).exp()
    even = beta * (1 - log_upper_tail(hits + 1, n, p0).exp()) / (1 - p0) ** (misses + 1)
    return (even + int(misses == 0)) / p0**hits / 2
