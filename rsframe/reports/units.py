"""What a run's radii measure: whether two runs have the same units, and the words for them.

Radii that measure different things never share a table, an axis, a group or a comparison.
"""

import math
from collections.abc import Sequence

from rsframe.data.geometry import Geometry
from rsframe.runfile.results import Run
from rsframe.runfile.units import scope_and_fault
from rsframe.smoothing.change import Change, changes_written

_MOST_SIZES = 3
_NORMALISED_BELOW = -0.1  # Pictures with lower pixels than this have had a mean taken off.


def norm_name(norm: float) -> str:
    return "ℓ∞" if math.isinf(norm) else f"ℓ{norm:g}"


def units_of(run: Run) -> str:
    return run.units or ("places" if run.norm == 0 else "the input's units")


def unusual_range(run: Run) -> tuple[float, float] | None:
    """The range of the inputs; `None` for pixels from 0 to 1, which readers assume."""
    low, high = run.data_range or (0, 1)
    return None if low >= 0 and 0.5 <= high <= 1 else (low, high)


def _same_scale(a: Run, b: Run) -> bool:
    if unusual_range(a) == unusual_range(b):
        return True
    # An older file has no range, but its inputs may be among those of the other run.
    fewer, more = sorted(({row.digest for row in run.rows} - {None} for run in (a, b)), key=len)
    return bool(fewer) and fewer <= more


def difference(a: Run, b: Run) -> str | None:
    """Why the radii of two runs are in different units; `None` if the units are the same."""
    # Two threats may have one name, as two subspaces do.
    threats = [(run.threat, run.units, run.per_unit, run.header.get("threat")) for run in (a, b)]
    causes = {
        "their tasks differ": a.task != b.task,
        "their tolerances differ": a.task.tolerance(a) != b.task.tolerance(b),
        "their threats differ": threats[0] != threats[1],
        "their norms differ": a.norm != b.norm,
        "they allow different extra shifts": a.extra != b.extra,
    }
    cause = next(filter(causes.get, causes), None)
    return cause or (None if _same_scale(a, b) else "their inputs are on different scales")


def require_same(a: Run, b: Run, refusal: str) -> None:
    if cause := difference(a, b):
        raise ValueError(
            f"radii in different units {refusal}, and {cause}: {a.name} has the {radius_name(a)}; "
            f"{b.name} has the {radius_name(b)}"
        )


def _range_written(span: tuple[float, float]) -> str:
    return "from {:.4g} to {:.4g}".format(*span)


def all_at_once(run: Run) -> bool:
    """Whether a radius allows each of the threat's changes in full, as a camera's does.

    A report then lists the changes and leaves out the norm, which would add nothing.
    """
    return run.norm in (0, math.inf) and bool(run.per_unit)


def allowed(run: Run, radius: float) -> str:
    """Such as "rotation up to ±5°, together with zoom up to ±2.5%"."""
    return changes_written(_changes(run, radius), run.norm)


def sizes(run: Run, radius: float) -> list[str]:
    """What a radius allows in brief, such as ±5° and ±2.5%, if a few changes hold all at once."""
    if not all_at_once(run) or len(run.per_unit) > _MOST_SIZES:
        return []
    found = (Change.of(key).in_brief(size) for key, size in _changes(run, radius).items())
    return list(filter(None, found))


def size_name(run: Run, radius: float) -> str:
    """A radius in the threat's own terms where it has such, as in "±5°"; or else "radius 0.5"."""
    if not all_at_once(run):
        # The radius is then a true length, and each change may have all of it to itself.
        found = [Change.of(key).in_brief(size) for key, size in _changes(run, radius).items()]
        own_terms = radius and 0 < len(found) <= _MOST_SIZES and all(found)
        return f"radius {radius:.12g}" + (f" ({' or '.join(found)})" if own_terms else "")
    if not radius:
        return "no change"
    if len(run.per_unit) > _MOST_SIZES:
        return f"{100 * radius:.12g}% of the threat's sizes"
    changes = ((Change.of(key), size) for key, size in _changes(run, radius).items())
    return ", ".join(one.in_brief(size) or f"{one.name} {size:.12g}" for one, size in changes)


def at_size(run: Run, radius: float) -> str:
    """Such as "at ±5°", "with no change" or "at radius 0.5"."""
    return f"{'with' if all_at_once(run) and not radius else 'at'} {size_name(run, radius)}"


def only_size(runs: Sequence[Run]) -> float | None:
    """The radius, if the runs were all asked about that one alone."""
    asked = {size for run in runs for size in run.stop_at or [run.only_radius]} - {0}
    return asked.pop() if len(asked) == 1 else None


def _changes(run: Run, radius: float) -> dict[str, float]:
    # In floating point, 0.7 * 3 is 2.0999…, which would be rounded down to 2.09.
    return {name: float(f"{radius * size:.12g}") for name, size in run.per_unit.items()}


def radius_name(run: Run) -> str:
    """The label of an axis."""
    text = "radius" if all_at_once(run) else f"{norm_name(run.norm)} radius"
    text += f" against {run.threat}, in {run.units}" if run.threat else ""
    text += f", and then any shift of ℓ2 length up to {run.extra:g}" if run.extra else ""
    span = None if _sized_by_column(run) else unusual_range(run)
    return text + (f", for inputs {_range_written(span)}" if span else "")


def about(runs: Sequence[Run]) -> str:
    """What the radii of runs in the same units mean, and what they leave out."""
    return " ".join(filter(None, (_about_radii(runs[0]), about_inputs(runs), scope(runs[0]))))


def _about_radii(run: Run) -> str:
    """What a radius means, in full sentences."""
    if run.norm == 0 and not run.threat:
        return "The radii are in ℓ0: each is the number of places that may change."
    lengths = f"{norm_name(run.norm)} lengths in {units_of(run)}"
    if not run.threat:
        return f"The radii are {lengths}."
    text = f"The radii cover one kind of change alone: {run.threat}."
    text += "" if all_at_once(run) else f" They are {lengths}."
    if run.per_unit:
        example = run.only_radius or 1
        text += f" A radius of {example:g} allows {allowed(run, example)}."
    if run.extra:
        text += f" At every radius, any further shift of ℓ2 length up to {run.extra:g} may follow."
    return text


def scope(run: Run) -> str:
    """Sentences on what a reader might take the run's threat to cover, and it does not."""
    return scope_and_fault(run.header, run.classes)[0]


def faults(runs: Sequence[Run]) -> list[str]:
    """Why the radii of stored runs mislead, where such a run would be refused today."""
    found = (scope_and_fault(run.header, run.classes)[1] for run in runs)
    return list(dict.fromkeys(filter(None, found)))


def _sized_by_column(run: Run) -> bool:
    """Whether sizes are in each column's own units, so that an overall range says nothing."""
    table = (run.header.get("data") or {}).get("stored_as") == "table"
    return table and bool(run.per_unit) and not run.header["preprocessing"].get("divided_by")


def about_inputs(runs: Sequence[Run]) -> str:
    """The range and the size of the inputs, which set the scale of radii and sigmas."""
    steps = " or after ".join(dict.fromkeys(filter(None, map(_resizing, runs))))
    if not steps:
        return _about_range(runs)
    which = "All" if all(map(_resizing, runs)) else "In the runs that resized or cropped, all"
    return (
        f"{_about_range(runs)} {which} changes and their sizes are in the picture as certified, "
        f"after {steps}, and not in the original file."
    )


def _resizing(run: Run) -> str:
    """What was done to the size of each picture before the noise, if anything."""
    return Geometry.of(run.header.get("preprocessing", {})).in_words()


def _about_range(runs: Sequence[Run]) -> str:
    if all(map(_sized_by_column, runs)):
        return "Each column has its own units."
    spans = [run.data_range for run in runs if run.data_range]
    if not spans:
        return "The range of the inputs is not recorded."
    span = min(low for low, _ in spans), max(high for _, high in spans)
    pictures = [run.data_range for run in runs if run.data_units and run.data_range]
    normalised = any(low < _NORMALISED_BELOW for low, _ in pictures)
    text = f"The inputs {'are normalised already, and ' * normalised}range {_range_written(span)}"
    if any(run.data_units and unusual_range(run) for run in runs):
        return f"{text}, so lengths do not compare with those for pixels from 0 to 1."
    return f"{text}."
