"""Two runs or groups, compared input by input."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import Any, cast

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.files import PathLike
from rsframe.numerics.validation import require
from rsframe.reports import markup, notes, units
from rsframe.reports.groups import Group, common_stops, require_one_measure, truth_of, unreadable
from rsframe.reports.markup import FORMATS, Cell, Styled, percent
from rsframe.reports.significance import TAIL, all_or_nothing, holm, lead, numbered
from rsframe.reports.sources import Runs, Sources, load_groups
from rsframe.reports.summary import representative, round_radii, summarize
from rsframe.runfile.results import Row, Run, checked_radii, html_table

_SHOWN = ("share_a", "share_b", "gained", "lost", "difference", "interval", "p_value")
_PER_RADIUS = (*_SHOWN, "uncorrected_p_value")


@attrs.frozen(kw_only=True)
class Comparison:
    """Two runs or groups over their common inputs. Figures are `None` outside a `stop_at`.

    Attributes:
        a, b: their names.
        measure: such as `certified accuracy`, or `coverage` if there are no labels.
        points: the number of common inputs.
        share_a, share_b: at each of `radii`, each run's measure over those inputs.
        gained, lost: the inputs that B certifies more often than A, and less often. Here and
            in the interval and the p-values, identical inputs count once.
        difference: B − A.
        interval: the difference's 95% interval over the choice of inputs, valid at all radii
            together.
        p_value: two-sided, with Holm's correction for the number of radii. There is neither an
            interval nor a p-value for inputs that are not like the data.
        uncorrected_p_value: for a radius that was chosen alone and in advance.
        notes: every caveat that belongs to the figures.
    """

    a: str
    b: str
    measure: str
    norm: float
    points: int
    radii: tuple[float, ...]
    share_a: tuple[float | None, ...]
    share_b: tuple[float | None, ...]
    gained: tuple[int | None, ...]
    lost: tuple[int | None, ...]
    difference: tuple[float | None, ...]
    interval: tuple[tuple[float, float] | None, ...]
    p_value: tuple[float | None, ...]
    uncorrected_p_value: tuple[float | None, ...]
    notes: tuple[str, ...]
    _heads: tuple[Cell, ...] = attrs.field(repr=False)

    def text(self, format: str = "table") -> str:
        """The comparison as a table, or as markdown, latex, csv or json."""
        require(format in FORMATS, "format", f"be one of {', '.join(FORMATS)}", format)
        if format == "json":
            return markup.as_json(attrs.asdict(self, filter=lambda field, _: bool(field.repr)))
        if format == "csv":
            head = ["a", "b", "points", "radius", *_SHOWN[:5], "low", "high", "p_value"]
            lead, remarks = [self.a, self.b, self.points], " ".join(self.notes)
            rows = [
                [*lead, *figures, *(span or (None, None)), p, remarks]
                for *figures, span, p in self._rows()
            ]
            return markup.as_csv([[*head, "notes"], *rows])
        return markup.rendered([markup.Table(self._grid(), self.notes)], format)

    def __str__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return html_table([map(markup.plain, row) for row in self._grid()], self.notes)

    def _rows(self) -> list[tuple[Any, ...]]:
        return list(zip(self.radii, *(getattr(self, key) for key in _SHOWN), strict=True))

    def _grid(self) -> list[list[Cell]]:
        grid: list[list[Cell]] = [
            ["", "A", "B", "B better", "A better", "B - A", "95% interval", "p"]
        ]
        for head, figures in zip(self._heads, self._rows(), strict=True):
            _, a, b, gained, lost, difference, span, p = figures
            row: list[Cell] = ["n/a"] * 7
            if difference is not None:
                row = [percent(a), percent(b), f"{gained:,}", f"{lost:,}"]
                row += [(_points(difference),), "n/a", "n/a"]
            if span:
                row[5] = (_points(span[0]), " to ", _points(span[1]))
                row[6] = f"{p:.2g}" if p > 1e-300 else "< 1e-300"
            grid.append([head, *row])
        return grid


def _points(share: float) -> Styled:
    return Styled(f"{100 * share:+.1f}", latex=f"${100 * share:+.1f}$")


def compare(
    a: Sources, b: Run | PathLike | None = None, *, radii: Iterable[float] | None = None
) -> Comparison:
    """B − A in certified accuracy at each radius, with its interval and a test.

    Give two runs, or `{name: runs, name: runs}` for two groups as in `report`. Pairing removes the
    variation between inputs, and so finds differences that the two sides' own intervals hide. By
    default the radii are those of any `stop_at`, or round ones.
    """
    groups = load_groups(a if b is None else cast("Runs", [a, b]))
    require(len(groups) == 2, "a comparison", "have two runs or groups", len(groups))
    first, second = groups
    runs = first.runs + second.runs
    _require_comparable(first.first, second.first)
    labelled, pairs = require_one_measure(runs), _paired(first.first, second.first)
    if not pairs:
        raise ValueError(f"{first.name} and {second.name} have no inputs in common")
    if (stops := common_stops(runs)) == ():
        raise ValueError(f"{first.name} and {second.name} stopped early, at no common radius")
    at = (stops or round_radii(runs)) if radii is None else checked_radii(radii)
    known = [radius for radius in dict.fromkeys(at) if stops is None or radius in stops]
    places = [
        np.searchsorted([row.index for row in group.first.rows], [row.index for row in rows])
        for group, rows in zip(groups, zip(*pairs, strict=True), strict=True)
    ]
    inputs = numbered([x.digest or y.digest for x, y in pairs])
    found = {
        radius: _figures(groups, places, inputs, radius, TAIL / len(known)) for radius in known
    }
    corrected = holm([one["uncorrected_p_value"] for one in found.values()])
    for one, p in zip(found.values(), corrected, strict=True):
        one["p_value"] = p
        if not all(map(representative, runs)):
            one |= dict.fromkeys(("interval", "p_value", "uncorrected_p_value"))
    return Comparison(
        a=first.name,
        b=second.name,
        measure=first.first.task.measure if labelled else "coverage",
        norm=first.first.norm,
        points=len(pairs),
        radii=at,
        heads=tuple(notes.radius_head(first.first, radius) for radius in at),
        notes=tuple(_notes(groups, pairs, known)),
        **{key: tuple(found.get(radius, {}).get(key) for radius in at) for key in _PER_RADIUS},
    )


def _require_comparable(a: Run, b: Run) -> None:
    for run in (a, b):
        if run.invalid:
            raise ValueError(f"{run.name} is invalid, and has no figures: {run.invalid}")
    if a.claim != b.claim:
        raise ValueError(f"{a.name} and {b.name} make different claims, and cannot be compared")
    units.require_same(a, b, "cannot be compared")


def _figures(
    groups: Sequence[Group],
    places: Sequence[NDArray[np.intp]],
    inputs: NDArray[np.intp],
    radius: float,
    risk: float,
) -> dict[str, Any]:
    """The figures at one radius. `places` are the common inputs' positions in each group's rows.

    `inputs` has one number for all the copies of an input.
    """
    # For each group and noise: (runs, what counts or out of how much, inputs).
    sides = [
        [
            np.array([run.task.scores(run, radius) for run in level])[..., own]
            for level in group.levels
        ]
        for group, own in zip(groups, places, strict=True)
    ]
    totals = np.max([level[:, 1].max(axis=0) for side in sides for level in side], axis=0)
    largest = totals.max() or 1
    a, b = ([level[:, 0] / largest for level in side] for side in sides)
    x, y = (max(side, key=np.mean).mean(axis=0) for side in (a, b))
    binary = all(all_or_nothing(level[:, 0], level[:, 1]) for side in sides for level in side)
    weights, whole = None if binary else totals / largest, totals.sum() / largest
    ahead, behind = lead(a, b, risk, weights, inputs), lead(b, a, risk, weights, inputs)
    gains = np.bincount(inputs, y - x)
    return {
        "share_a": float(x.sum() / whole),
        "share_b": float(y.sum() / whole),
        "gained": int(np.sum(gains > 0)),
        "lost": int(np.sum(gains < 0)),
        "difference": float(np.sum(y - x) / whole),
        "interval": (ahead.least, -behind.least),
        "uncorrected_p_value": min(1.0, 2 * ahead.p, 2 * behind.p),
    }


def _paired(a: Run, b: Run) -> list[tuple[Row, Row]]:
    """The rows of each input that both runs hold: by index, or by digest if the order differs."""
    others = {row.index: row for row in b.rows}
    pairs, unread, moved = [], [], []
    for x in a.rows:
        y = others.get(x.index)
        if y is not None and (unreadable(x, a) or unreadable(y, b)):
            unread.append((x, y))
        elif y is not None and (x.digest or y.digest) == (y.digest or x.digest):
            pairs.append((x, others.pop(x.index)))
        else:
            moved.append(x)
    # An unreadable input has no digest. Pair it by index only if the indices matched for the rest.
    aligned = bool(pairs) and not any(x.index in others for x in moved)
    if aligned:
        for _, y in unread:
            del others[y.index]
    else:
        moved += [x for x, _ in unread]
    waiting = defaultdict[str | None, deque[Row]](deque)
    for y in others.values():
        waiting[y.digest].append(y)
    pairs += [(x, waiting[x.digest].popleft()) for x in moved if x.digest and waiting[x.digest]]
    for x, y in pairs:
        if (one := truth_of(x, a)) != (other := truth_of(y, b)):
            raise ValueError(
                f"{a.name} and {b.name} are over different data: input {x.index} has the label "
                f"{one} in one and {other} in the other"
            )
    return pairs + (unread if aligned else [])


def _notes(groups: Sequence[Group], pairs: list[tuple[Row, Row]], radii: list[float]) -> list[str]:
    runs = groups[0].runs + groups[1].runs
    summaries = [summarize([group], radii or [0])[0] for group in groups]
    at = summaries[0].radii[0]
    exact = len(runs) == 2 and all(all_or_nothing(*run.task.scores(run, at)) for run in runs)
    test = "McNemar's exact test" if exact else "a paired test over the inputs"
    together = f" It and the intervals are corrected for the {len(radii)} radii." * (len(radii) > 1)
    found = [
        f"A is {groups[0].name}, and B is {groups[1].name}.",
        f"{notes.measured(summaries[0])}, over {len(pairs):,} common inputs. Differences are in "
        "percentage points.",
        units.about(runs),
        f"p is from {test}, two-sided.{together} It covers the choice of inputs, and not the luck "
        "of training.",
    ]
    if not all(x.digest and y.digest for x, y in pairs):
        found.append("Where there is no digest, as in a log, inputs are paired by index and label.")
    for own in summaries:
        if rest := own.points - len(pairs):
            found.append(f"{own.run} has {rest:,} other inputs, which are left out.")
        if own.complete is False:
            found.append(f"{own.run} is unfinished.")
        found += (markup.plain(tuple(markup.pieces(note))) for note in notes.caveats([own]))
    return list(dict.fromkeys(found))
