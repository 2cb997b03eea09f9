"""The verdict on one row of a run file."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

from flint import arb

from rsframe.proofs import reading, reasons
from rsframe.proofs.arithmetic import precision
from rsframe.proofs.cover import prove_cover
from rsframe.proofs.evidence import Noise, Observation, informs
from rsframe.proofs.reading import require
from rsframe.proofs.reasons import Unproved
from rsframe.proofs.sticker import prove_sticker
from rsframe.proofs.worst_case import least_probability

_MOST_DIMENSIONS = 10**9
_MOST_OBSERVATIONS = 100
_ROUNDING = 1 + Fraction(1, 2**51)  # Shares of alpha are floats: 2 to 4 units in the last place.
_COUNTS = {"noise", "hits", "n", "two_sided", "alpha"}

_Stored: TypeAlias = Sequence[Mapping[str, Any]]


Prover: TypeAlias = Callable[[Mapping[str, Any], Mapping[str, Any], Fraction | None], None]
"""From a header, a row and its radius (`None` if infinite). It raises `Unproved`, or returns."""

_PROVERS: dict[Any, Prover] = {"cover": prove_cover, "band-votes": prove_sticker}


def prove(header: Mapping[str, Any], row: Mapping[str, Any], prover: Prover | None) -> None:
    """Raise `Unproved` unless the row's radius follows from its counts."""
    header, row = reading.mapping(header), reading.mapping(row)
    radius = None if row.get("radius") == "inf" else reading.number(row.get("radius"))
    require("prediction" in row and (radius is None or radius >= 0))
    if row["prediction"] is None:
        require(radius == 0)
        return
    if prover:
        return prover(header, row, radius)
    require(not header.get("claim"), reasons.CLAIM)
    kind = row["evidence"].get("name") if isinstance(row.get("evidence"), Mapping) else None
    if isinstance(kind, str) and kind in _PROVERS:
        return _PROVERS[kind](header, row, radius)
    require(header.get("threat") is None and not header.get("extra"), reasons.THREAT)
    require(header.get("norm") != 0, reasons.PLACES)
    dim, stored, rivals = _evidence(row)
    alpha = reading.risk(row.get("alpha") if header.get("alpha") is None else header["alpha"])
    spent = sum(reading.risk(seen.get("alpha")) for seen in (*stored, *rivals))
    require(spent <= alpha * _ROUNDING, reasons.RISK)
    noise = reading.noise(header.get("noise"), dim)
    if noise is None:
        raise Unproved(reasons.NOISE)
    norm = reading.norm(header.get("norm"))
    used, left_out = _usable(stored, noise, dim)
    used_of_rivals, left_out_of_rivals = _usable(rivals, noise, dim)
    require(not any(seen.two_sided for seen in used_of_rivals))
    left_out = reasons.ASSUMPTION if row.get("assumptions") else left_out or left_out_of_rivals
    if radius is None:  # Counts always leave room for another class far enough away.
        raise Unproved(left_out or reasons.FALSE)
    # The class must keep more than its strongest rival can get. That is surely so above ½.
    half = arb(0.5)
    not_rival = least_probability(noise, used_of_rivals, dim, norm, radius, enough=half)
    with precision():
        enough = half.min(1 - not_rival.low).upper()
        too_little = half.min(1 - not_rival.high).lower()
    least = least_probability(noise, used, dim, norm, radius, enough=enough)
    if not least.low > enough:
        false = least.high < too_little
        raise Unproved(left_out or (reasons.FALSE if false else reasons.UNDECIDED))


def _evidence(row: Mapping[str, Any]) -> tuple[int, _Stored, _Stored]:
    """The dimension, the observations of the predicted class, and those of all but its rival."""
    require("evidence" in row)
    require(row["evidence"] is not None, reasons.NO_COUNTS)
    evidence, keys = reading.mapping(row["evidence"]), {"dim", "label", "observations"}
    require("cells" not in evidence, reasons.GRID)
    with_rivals = evidence.get("name") == "rivals"
    if with_rivals:
        evidence, keys = reading.mapping(evidence.get("parameters")), keys | {"rivals", "classes"}
    require(set(evidence) <= keys, reasons.KIND)
    label, dim = reading.whole(evidence.get("label")), reading.whole(evidence.get("dim"))
    require(reading.whole(row["prediction"]) == label, reasons.OTHER_CLASS)
    require(dim > 0 and dim == row.get("dim", dim))
    read = _counts if with_rivals else reading.mapping
    stored = [read(seen) for seen in reading.items(evidence.get("observations"))]
    listed = reading.items(evidence["rivals"]) if evidence.get("rivals") else []
    rivals = [read(seen) for seen in listed]
    size = max(len(stored), len(rivals))
    require(dim <= _MOST_DIMENSIONS and size <= _MOST_OBSERVATIONS, reasons.TOO_LARGE)
    return dim, stored, rivals


def _counts(value: object) -> Mapping[str, Any]:
    """The counts of an observation that is stored whole. The limits beside them are ignored."""
    require(reading.mapping(value).get("name") == "observation", reasons.KIND)
    fields = reading.mapping(reading.mapping(value).get("parameters"))
    require(fields.get("n") is not None, reasons.NO_COUNTS)
    return {key: entry for key, entry in fields.items() if key not in ("low", "high", "error")}


def _usable(stored: _Stored, noise: Noise, dim: int) -> tuple[list[Observation], str | None]:
    """The observations that a closed form uses and, if there are others, why it does not."""
    used, left_out = [], None
    for entry in stored:
        if "low" in entry:
            left_out = reasons.NO_COUNTS
        elif not set(entry) <= _COUNTS:  # An unknown key may change what the counts mean.
            left_out = reasons.KIND
        elif (seen := reading.observation(entry, dim)) and informs(seen.noise, noise):
            used.append(seen)
        else:
            left_out = reasons.PROBE
    return used, left_out
