"""The tables of a report. Each holds runs in the same units, with a row for each."""

import math
from collections.abc import Callable, Sequence
from decimal import ROUND_FLOOR, Decimal
from functools import partial
from typing import TypeAlias

import attrs
import numpy as np

from rsframe.reports import notes, units
from rsframe.reports.breakdowns import THRESHOLDS, by_sigma
from rsframe.reports.groups import is_log, sigma_of
from rsframe.reports.markup import Cell, Styled, Table, percent
from rsframe.reports.summary import Summary, highest, sharing
from rsframe.smoothing.change import rounded_down

_Column: TypeAlias = tuple[Cell, Callable[[Summary], Cell]]  # A head, and how to make a cell.
_SIGMA: Cell = (Styled("sigma", latex=r"$\sigma$"),)
_ALWAYS_SHOWN = ("average_radius", "abstention_rate")


def radius_table(summaries: Sequence[Summary], intervals: bool, brief: bool) -> Table:
    first = summaries[0]
    # Named groups are competing methods, so a row with the best of them all would be no method.
    rankings = [] if first.group.named else sharing("ranking", summaries)
    same_size = len({one.points for one in summaries}) == 1

    def column(head: Cell, cell: Callable[[Summary], Cell]) -> list[Cell]:
        """Its head, a cell for each summary, and an empty one for each ranking's best."""
        return [head, *map(cell, summaries), *[""] * len(rankings)]

    columns = [["", *map(_name, summaries), *(_best_name(own, summaries) for own in rankings)]]
    if first.threat:
        further = f", then ℓ2 up to {first.extra:g}" if first.extra else ""
        columns.append(column("threat", lambda one: one.threat + further))
    if not brief and not units.all_at_once(first.group.first):
        columns.append(column("norm", lambda one: units.norm_name(one.norm)))
    if not (brief and same_size):
        columns.append(column("inputs", lambda one: f"{one.points:,}"))
    if any(one.sigma for one in summaries):
        columns.append(column(_noise_head(summaries), lambda one: one.sigma or "n/a"))
    figures: list[Sequence[Cell]] = [_radius_heads(first)]
    figures += [_shares(one, intervals) for one in summaries]
    figures += [list(map(percent, highest(own))) for own in rankings]
    columns += map(list, zip(*figures, strict=True))
    columns += (column(*one) for one in _further(summaries, "brief" if brief else "radii"))
    if not brief:
        columns.append(column("queries", _queries))
    what = notes.measured(first) + f", over {first.points:,} inputs" * (brief and same_size)
    lead = notes.legend(summaries, what, intervals) + " Queries are per input." * (not brief)
    lead += "" if brief else notes.about_accuracies(summaries)
    averages = [note for one in summaries for note in notes.about_average(one)]
    below = [_lead(first, lead), _about_units(summaries), *averages, *notes.caveats(summaries)]
    return Table(list(zip(*columns, strict=True)), below)


def sigma_table(wholes: Sequence[Summary], intervals: bool) -> Table:
    """As papers print it: a block for each sigma with a row for each method, and the envelopes."""
    first, blocks = wholes[0], by_sigma(wholes)
    shown = [one for block in blocks.values() for one in block]
    repeats = any(one.repeats for one in shown)
    further = _further(shown, "sigmas")
    # Papers print the average radius before the radii.
    split = int("average_radius" in first.task.columns("sigmas"))
    before, after = further[:split], further[split:]
    heads = [*(head for head, _ in before), *_radius_heads(first), *(head for head, _ in after)]
    grid: list[list[Cell]] = [[_noise_head(wholes), "method", *heads]]
    for sigma, block in blocks.items():
        grid += [[]] * (len(grid) > 1)
        for one in block:
            name = _name(attrs.evolve(one, seeds=one.seeds[:1]))  # The block says "envelope".
            cells = ["" if sigma == "envelope" else cell(one) for _, cell in before]
            cells += [*_shares(one, intervals), *(cell(one) for _, cell in after)]
            grid.append([sigma * (one is block[0]), name, *cells])
    sizes = " or ".join(dict.fromkeys(f"{one.points:,}" for one in wholes))
    lead = notes.legend(shown, f"{notes.measured(first)}, over {sizes} inputs", intervals)
    caveats = notes.caveats([attrs.evolve(one, repeats=repeats) for one in wholes])
    return Table(grid, [_lead(first, lead), _about_units(wholes), *caveats], left=2)


def class_table(wholes: Sequence[Summary], intervals: bool) -> Table:
    parts = [one.task.by_class(one) for one in wholes]
    averages = (one.average_radius or 0 for own in parts for one in own.values())
    more = _further(wholes, "classes", max(filter(math.isfinite, averages), default=0))
    intervals = intervals and any(any(one.interval) for own in parts for one in own.values())
    grid: list[list[Cell]] = [
        ["", "class", "inputs", *_radius_heads(wholes[0]), *(head for head, _ in more)]
    ]
    for own in parts:
        for label, one in own.items():
            name = "unread" if label == -1 else one.group.first.class_name(label)
            row = [_name(one), name, f"{one.points:,}", *_shares(one, intervals)]
            grid.append([*row, *(cell(one) for _, cell in more)])
    lead = notes.legend(wholes, notes.measured(wholes[0]), intervals)
    lead += notes.about_accuracies(wholes)
    caveats = notes.caveats([attrs.evolve(one, repeats=False) for one in wholes])
    return Table(grid, [lead, _about_units(wholes), *caveats], left=2)


def p_a_table(summaries: Sequence[Summary], intervals: bool) -> Table:
    heads = [(Styled(f"p_a ≥ {p:g}", latex=rf"$p_A \geq {p:g}$"),) for p in THRESHOLDS]
    grid: list[list[Cell]] = [["", _noise_head(summaries), "inputs", *heads]]
    for one in summaries:
        grid.append([_name(one), one.sigma or "n/a", f"{one.points:,}", *_shares(one, intervals)])
    first = summaries[0]
    which = "are predicted right" if first.labelled else "get a prediction"
    what = f"The share of inputs that {which}, and whose class has at least that share of the votes"
    lead = notes.legend(summaries, f"{what} under the smoothing noise", intervals)
    terms = f"The threat is {first.threat}. " if first.threat else ""
    terms += units.about_inputs([run for one in summaries for run in one.group.runs])
    doubts = [note for one in summaries for note in notes.about_p_a(one)]
    return Table(grid, [lead, terms, *doubts, *notes.caveats(summaries)])


def _further(summaries: Sequence[Summary], view: str, largest: float = 0) -> list[_Column]:
    """The columns that the task names for this view, without those that would be empty.

    With the `largest` average radius, every average gets as many decimals as that one needs.
    """
    first, found, average = summaries[0], list[_Column](), partial(_average, largest)
    for key, head in first.task.columns(view).items():
        values = np.array([one.figure(key) for one in summaries], float)
        always = view == "classes" or (key in _ALWAYS_SHOWN and view != "brief")
        if np.isnan(values).all() and not always:
            continue
        if key == "average_radius":
            found.append(((notes.unless_own_terms(first.group.first, head),), average))
            continue
        if key not in first.along_radii:
            found.append((head, partial(_cell, key)))
            continue
        for k, radius in enumerate(first.radii):
            at = notes.radius_head(first.group.first, radius)
            found.append(((f"{head}, ", *at), partial(_cell, key, at=k)))
    return found


def _cell(key: str, one: Summary, at: int | None = None) -> Cell:
    value = one.figure(key)
    if at is not None:  # The figure has a share for each radius.
        return percent(value[at])
    if value is None:
        missing = key == "clean_accuracy" and len(one.seeds) == 1 and not one.invalid
        return "not recorded" if missing else "n/a"
    return f"{value:.4g}" if key in one.figures else percent(value)


def _average(largest: float, one: Summary) -> Cell:
    if (value := one.average_radius) is None:
        return "n/a"
    text, spread = rounded_down(value, 3), one.average_radius_deviation
    if largest and math.isfinite(value):
        last_digit = Decimal(10) ** min(0, math.floor(math.log10(largest)) - 2)
        text = f"{Decimal(text).quantize(last_digit, ROUND_FLOOR):f}"
    return (Styled(text, bold=one.best_average), "" if spread is None else f" ± {spread:.3f}")


def _noise_head(summaries: Sequence[Summary]) -> Cell:
    """A noise that has no sigma is written in full, and then the head must not call it one."""
    runs = [run for one in summaries for run in one.group.runs]
    return "noise" if all(not is_log(run) and sigma_of(run) is None for run in runs) else _SIGMA


def _lead(one: Summary, text: str) -> Cell:
    """The first note. A page in the threat's own terms explains the figures above the table."""
    return (notes.unless_own_terms(one.group.first, text),)


def _about_units(summaries: Sequence[Summary]) -> Cell:
    """The page says all this under "What may change"."""
    return (Styled(units.about([run for one in summaries for run in one.group.runs]), page=""),)


def _radius_heads(one: Summary) -> list[Cell]:
    # Where the task has further figures at each radius, the head must tell them apart.
    name = ["accuracy, " if one.labelled else "coverage, "] * bool(one.along_radii)
    return [(*name, *notes.radius_head(one.group.first, radius)) for radius in one.radii]


def _name(one: Summary) -> Cell:
    return notes.after_name(one, notes.marks(one))


def _best_name(rivals: Sequence[Summary], summaries: Sequence[Summary]) -> str:
    name = "best"
    if len(rivals) < len(summaries):
        places = (k for k, one in enumerate(summaries, 1) if one.ranking == rivals[0].ranking)
        name += " of runs " + ", ".join(map(str, places))
    flags = [*dict.fromkeys(f"some with {one.certificate}" for one in rivals if one.certificate)]
    flags += ["conditional"] if rivals[0].assumptions else []
    return f"{name} ({', '.join(flags)})" if flags else name


def _shares(one: Summary, intervals: bool) -> list[Cell]:
    """A cell per radius. The best is bold, unless it is 0."""
    cells: list[Cell] = []
    figures = one.certified_accuracy, one.interval, one.deviation, one.best
    for share, span, deviation, best in zip(*figures, strict=True):
        parts: list[str | Styled] = [Styled(percent(share), bold=best and bool(share))]
        if deviation is not None:
            parts.append(f" ± {100 * deviation:.1f}")
        if span and intervals:
            parts += [f" ({100 * span[0]:.1f}", Styled("-", latex="--"), f"{100 * span[1]:.1f})"]
        cells.append(tuple(parts))
    return cells


def _queries(one: Summary) -> str:
    return "n/a" if one.queries is None else f"{one.queries:,.0f}"
