"""The keys `units` and `changes` of a header, which describe its threat to a reader.

A report's figures come from these keys alone, so they do not need the threat's class.
"""

from collections.abc import Iterable

from rsframe.numerics.validation import require
from rsframe.runfile.layout import Record
from rsframe.smoothing.change import Change
from rsframe.smoothing.threat import Shape, Threat
from rsframe.specs.description import if_installed


def units_of(threat: Threat, shape: Shape) -> Record:
    """Both keys, for inputs of that shape. `changes` has an entry for each key of `per_unit`."""
    per_unit = threat.per_unit(shape)
    sizes = {str(key): size for key, size in per_unit.items()}
    return {
        "units": {"threat": threat.name, "radius": threat.units, "per_unit": sizes},
        "changes": [dict(vars(Change.of(key))) for key in per_unit],
    }


def stored_per_unit(header: Record) -> dict[str, float]:
    """The threat's `per_unit`, as the header states it."""
    if not header.get("threat"):
        return {}
    sizes = header["units"]["per_unit"]
    keys = [Change(**fields) for fields in header.get("changes", ())] or sizes
    return {key: float(size) for key, size in zip(keys, sizes.values(), strict=True)}


def scope_and_fault(header: Record, classes: Iterable[type]) -> tuple[str, str]:
    """The `scope` of the header's threat, and its fault after the header's preprocessing.

    Both come from the threat's class, so that an older file gets today's words.
    """
    threat = if_installed(header, "threat", classes)
    if not isinstance(threat, Threat):
        return "", ""
    return threat.scope(), threat.fault_after(header.get("preprocessing", {}))


def require_true_units(header: Record, threat: Threat, shape: Shape) -> None:
    """Refuse a header that has other words than the threat's own, or states larger sizes.

    The sizes must hold for an input of this `shape`. The words are for the shape that the header
    names, which they may mention.
    """
    own, named = units_of(threat, shape), tuple(header.get("shape", shape))
    worded = units_of(threat, named if len(named) == len(shape) else shape)
    stated: Record = {key: header.get(key) for key in own}
    sizes = [list(one["units"]["per_unit"].values()) for one in (stated, own)]
    true = _words(stated) == _words(worded) and all(
        said <= size * (1 + 1e-9) for said, size in zip(*sizes, strict=True)
    )
    require(true, "the header's units", f"be the threat's {own}", stated)


def _words(header: Record) -> Record:
    return header | {"units": header["units"] | {"per_unit": list(header["units"]["per_unit"])}}
