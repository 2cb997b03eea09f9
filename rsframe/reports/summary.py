"""The figures of each run or group."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, stdev
from typing import Any

import attrs
import numpy as np

from rsframe.models.task import Task, Wording
from rsframe.reports import units
from rsframe.reports.groups import (
    Group,
    are_rivals,
    as_groups,
    may_differ_by_luck,
    partition,
    require_one_measure,
    same_inputs,
    sigma_written,
)
from rsframe.reports.significance import all_or_nothing, copies, interval, largest_radius
from rsframe.runfile.results import Run, checked_radii

_FEWEST_TO_SHOW_ORDER = 8


@attrs.frozen(kw_only=True)
class Summary:
    """A run's or a group's figures, under the keys of the JSON report; `None` where it has none.

    docs/comparing.md explains the keys. A field that `Run` also has means the same here.

    Attributes:
        certified_accuracy: at each of `radii`, the share both right and certified. Without labels,
            the share certified, which reports call coverage.
        interval: at each radius, the 95% interval over the choice of inputs.
        best: at each radius, whether the share is the highest among two or more rivals.
        average_radius: with wrong predictions and abstentions counted as 0.
        same_inputs: whether its inputs are those of the first run in the same units.
        figures: the task's own, by their JSON keys. Each is a number, or a share for each radius.
    """

    run: str
    points: int
    norm: float
    alpha: float | None
    assumptions: tuple[str, ...]
    complete: bool | None
    stop_at: tuple[float, ...] | None
    radii: tuple[float, ...]
    certified_accuracy: tuple[float | None, ...]
    interval: tuple[tuple[float, float] | None, ...]
    best: tuple[bool, ...]
    average_radius: float | None
    abstention_rate: float | None
    queries: float | None
    refuted: int
    same_inputs: bool = True
    representative: bool
    failures: int
    invalid: str | None
    certificate: str
    threat: str
    units: str
    per_unit: dict[str, float]
    data_range: tuple[float, float] | None
    extra: float
    sigma: str | None
    smoothed_accuracy: float | None
    clean_accuracy: float | None
    members: tuple[str, ...]
    seeds: tuple[int, ...]
    deviation: tuple[float | None, ...]
    average_radius_deviation: float | None
    chosen: tuple[str | None, ...]
    tolerance: float | None
    only_correct: bool
    claim: str
    unfinished_training: str
    training_data: bool
    copies: int
    task: Task
    figures: dict[str, Any]
    meets_requirement: bool | None = None
    verdict: str = ""
    # The fields below steer how a report is written, and are no keys of the JSON report.
    group: Group = attrs.field(repr=False)
    labelled: bool = attrs.field(repr=False)
    table: int = attrs.field(default=0, repr=False)  # One number for each set of units.
    ranking: int | None = attrs.field(default=None, repr=False)  # One for each set of rivals.
    repeats: bool = attrs.field(default=False, repr=False)
    best_average: bool = attrs.field(default=False, repr=False)

    @property
    def measure(self) -> str:
        return self.task.measure if self.labelled else "coverage"

    @property
    def wording(self) -> Wording:
        return self.task.wording(self)

    @property
    def along_radii(self) -> list[str]:
        """The keys of the task's own figures that have a share for each radius."""
        return [key for key, value in self.figures.items() if isinstance(value, tuple)]

    def figure(self, key: str) -> Any:
        """A figure by its JSON key, whether it is the task's own or not."""
        return self.figures[key] if key in self.figures else getattr(self, key)


def summarize(
    runs: Sequence[Run | Group],
    radii: Iterable[float] | None = None,
    also: Callable[[Group], Iterable[float]] = lambda _: (),
) -> list[Summary]:
    """A summary of each run or group. The default radii are any `stop_at`, or round numbers.

    `also` gives the radii that join the default ones in the table that holds a group.
    """
    groups = as_groups(runs)
    labelled = require_one_measure([run for group in groups for run in group.runs])
    at = None if radii is None else checked_radii(radii)
    firsts = dict(enumerate(group.first for group in groups))
    found: dict[int, Summary] = {}
    for table, places in enumerate(partition(firsts, lambda a, b: not units.difference(a, b))):
        own = [groups[k] for k in places]
        every = [run for group in own for run in group.runs]
        first = next((run for run in every if run.rows), every[0])
        shown = at or tuple(sorted(set(round_radii(every)).union(*map(also, own))))
        summaries = [
            attrs.evolve(
                summary_of(group, shown, labelled),
                table=table,
                same_inputs=same_inputs(group.first, first),
            )
            for group in own
        ]
        found |= zip(places, _ranked(summaries), strict=True)
    return [found[k] for k in firsts]


def highest(summaries: Sequence[Summary]) -> tuple[float | None, ...]:
    """At each radius, the highest share among the summaries."""
    columns = zip(*(one.certified_accuracy for one in summaries), strict=True)
    return tuple(max((v for v in column if v is not None), default=None) for column in columns)


def _ranked(summaries: list[Summary]) -> list[Summary]:
    """Mark the best in each set of finished rivals, unless luck alone may set them apart."""
    found = list(summaries)
    finished = {
        k: one.group.first
        for k, one in enumerate(summaries)
        if not (one.complete is False or one.invalid)
    }
    contests = [places for places in partition(finished, are_rivals) if len(places) > 1]
    for number, places in enumerate(contests):
        rivals = [summaries[k] for k in places]
        pairs = itertools.combinations((one.group for one in rivals), 2)
        repeats, tops = any(itertools.starmap(may_differ_by_luck, pairs)), highest(rivals)
        averages = [one.average_radius for one in rivals]
        top_average = 0 if None in averages else max(one or 0 for one in averages)
        for k, one in zip(places, rivals, strict=True):
            shares = zip(one.certified_accuracy, tops, strict=True)
            found[k] = attrs.evolve(
                one,
                best=tuple(not repeats and top is not None and own == top for own, top in shares),
                best_average=not repeats and one.average_radius == top_average > 0,
                ranking=None if repeats else number,
                repeats=repeats,
            )
    return found


def sharing(key: str, summaries: Sequence[Summary]) -> list[list[Summary]]:
    """The summaries in sets that agree in the attribute `key`, which is `table` or `ranking`."""
    found = defaultdict(list)
    for one in summaries:
        found[getattr(one, key)].append(one)
    return [own for number, own in found.items() if number is not None]


def round_radii(runs: Sequence[Run]) -> tuple[float, ...]:
    asked = {radius for run in runs for radius in run.stop_at or ()}
    if asked:
        return tuple(sorted(asked))
    tried = {run.only_radius for run in runs}
    if None not in tried:
        return (0.0, *sorted(filter(None, tried)))
    top = max(map(largest_radius, runs)) or 1.0
    unit = 10.0 ** math.floor(math.log10(top / 8))
    step = next(unit * k for k in (1, 2.5, 5, 10) if 8 * unit * k >= top)
    if all(run.norm == 0 for run in runs):  # These radii are whole numbers.
        step = math.ceil(step) if step != 2.5 else 2
    found = {float(f"{k * step:.6g}") for k in range(int(top / step) + 1)}
    # Where all changes hold at once, radius 1 is the range that the user asked about.
    return tuple(sorted(found | {1.0 for run in runs if units.all_at_once(run)}))


def representative(run: Run) -> bool:
    """Whether the rows can stand for the data, as a 95% interval assumes.

    A finished run records the answer. Otherwise, rows whose classes come in long stretches, and
    which span only a part of the data, show that the data is sorted by class.
    """
    if run.representative is False or (run.representative and run.complete):
        return run.representative
    labels = np.array(run.task.true_classes(run))
    if not run.data_size or len(labels) < _FEWEST_TO_SHOW_ORDER:
        return True
    spanned = (run.rows[-1].index - run.rows[0].index + 1) * (1 + 1 / len(run.rows))
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    changes_if_shuffled = 1 - shares @ shares
    shuffled = np.mean(np.diff(labels) != 0) > changes_if_shuffled / 2
    return bool(shuffled or spanned >= 0.9 * run.data_size)


def summary_of(group: Group, radii: tuple[float, ...], labelled: bool) -> Summary:
    """One group's figures, without regard to any other."""
    runs, run, curve = group.runs, group.first, group.curve(np.array(radii))
    n, shares, names = len(run.rows), known(curve.share), group.level_names()
    one_noise = n > 0 and not run.invalid and len(group.levels) == 1
    whole_inputs = all_or_nothing(*run.task.scores(run, radii[0]))
    whole_runs = runs if one_noise and group.stop_at is None and whole_inputs else []
    averages = [math.fsum(one.task.counted_radii(one)) / n for one in whole_runs]
    silent = [sum(r.prediction is None for r in one.rows) - len(one.failures) for one in whole_runs]
    samples = [[row.samples for row in one.rows if row.samples is not None] for one in runs]
    cleans = [clean for one in runs if (clean := one.clean_accuracy()) is not None]
    smoothed = [share for one in runs if (share := one.smoothed_accuracy()) is not None]
    alphas, states = [one.header.get("alpha") for one in runs], {one.complete for one in runs}
    sigmas = [sigma_written(level[0]) for level in group.levels]
    only_correct = any(one.only_correct for one in runs)
    like_the_data = all(map(representative, runs))
    spread = len(averages) > 1 and all(map(math.isfinite, averages))
    return Summary(
        run=group.name,
        points=n,
        norm=run.norm,
        alpha=None if None in alphas else max(alpha or 0 for alpha in alphas),
        assumptions=run.assumptions,
        complete=False if False in states else None if None in states else True,
        stop_at=group.stop_at,
        radii=radii,
        certified_accuracy=shares,
        interval=tuple(
            interval(run, radius)
            if like_the_data and len(runs) == 1 and share is not None
            else None
            for radius, share in zip(radii, shares, strict=True)
        ),
        representative=like_the_data,
        best=(False,) * len(radii),
        average_radius=fmean(averages) if averages else None,
        abstention_rate=fmean(silent) / n if silent and not only_correct else None,
        queries=fmean(map(sum, samples)) / n if all(samples) else None,
        refuted=sum(row.refuted for one in runs for row in one.rows),
        failures=sum(len(one.failures) for one in runs),
        invalid=run.invalid,
        certificate=", ".join(dict.fromkeys(one.certificate for one in runs if one.certificate)),
        threat=run.threat,
        units=units.units_of(run),
        per_unit=run.per_unit,
        data_range=next((one.data_range for one in runs if one.data_range), None),
        extra=run.extra,
        sigma=", ".join(sigma or "n/a" for sigma in sigmas) if any(sigmas) else None,
        smoothed_accuracy=fmean(smoothed) if one_noise and smoothed else None,
        clean_accuracy=fmean(cleans) if one_noise and len(cleans) == len(runs) else None,
        members=tuple(one.name for one in runs),
        seeds=tuple(map(len, group.levels)),
        deviation=known(curve.deviation),
        average_radius_deviation=stdev(averages) if spread else None,
        chosen=tuple(
            names[level] if share and len(names) > 1 else None
            for share, level in zip(shares, curve.level, strict=True)
        ),
        tolerance=max(one.tolerance or 0 for one in runs) or None,
        only_correct=only_correct,
        claim=run.claim,
        unfinished_training=next(filter(None, (one.unfinished_training for one in runs)), ""),
        training_data=any(one.training_data for one in runs),
        copies=max(map(copies, runs)),
        task=run.task,
        figures=_own_figures(group, radii, curve.level, one_noise),
        group=group,
        labelled=labelled,
    )


def _own_figures(
    group: Group, radii: Sequence[float], picked: Iterable[int], one_noise: bool
) -> dict[str, Any]:
    """The task's figures. At each radius, an envelope has the figures of the noise `picked`."""
    each = [group.first.task.figures(level, radii) for level in group.levels]
    return {
        key: known(each[level][key][k] for k, level in enumerate(picked))
        if np.ndim(first)
        else known([first if one_noise else math.nan])[0]
        for key, first in each[0].items()
    }


def known(values: Iterable[float]) -> tuple[float | None, ...]:
    """The values, with `None` for NaN."""
    return tuple(None if math.isnan(value) else float(value) for value in values)
