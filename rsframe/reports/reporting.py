"""`report`: from runs and options to a table, a page, CSV, JSON or a log."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs

from rsframe.data.in_memory import DataLike
from rsframe.errors import RequirementNotMet
from rsframe.files import PathLike
from rsframe.numerics import validation
from rsframe.reports import markup, notes, tables, units
from rsframe.reports.breakdowns import by_probability, by_sigma, n0_only
from rsframe.reports.groups import Group
from rsframe.reports.logs import as_log
from rsframe.reports.markup import Table
from rsframe.reports.page import as_page
from rsframe.reports.plotting import save_plot
from rsframe.reports.requirements import Audits, Requirement, judged
from rsframe.reports.sources import Sources, load_groups, without_shared_folder
from rsframe.reports.summary import Summary, sharing, summarize
from rsframe.runfile.results import checked_radii

FORMATS = (*markup.FORMATS, "html", "cohen")
VIEWS = ("radii", "sigmas", "p_a", "classes")

_ALONG_RADII = (
    "certified_accuracy",
    "coverage",
    "share",
    "low",
    "high",
    "best",
    "deviation",
    "chosen",
)
_Record: TypeAlias = dict[str, Any]


def report(
    runs: Sources,
    *,
    radii: Iterable[float] | None = None,
    format: str = "table",
    plot: PathLike | None = None,
    show: str = "radii",
    intervals: bool = True,
    brief: bool = False,
    require: Iterable[str] | str = (),
    classes: Iterable[type] = (),
    failures: Mapping[str, str] | None = None,
    data: PathLike | DataLike | None = None,
) -> str:
    """Certified accuracy and the other figures of runs, or of their files, as text.

    Runs whose radii are in different units get a table each, and a panel each in the plot.

    Args:
        runs: one, several, or `{name: runs}`. The runs under one name give their mean over seeds,
            and the envelope of those means over noises. A name that begins `latex:` is LaTeX.
        radii: by default those of any `stop_at`, or round ones.
        format: table, markdown, latex, csv or json; html for a page that an assessor can read; or
            cohen for one run as a log of Cohen's script.
        plot: a picture to write, such as `accuracy.pdf`.
        show: radii; sigmas for a block per sigma, as in papers; p_a for the distribution of the
            class's probability; or classes.
        intervals: whether a table gives the 95% intervals.
        brief: leave out of a table the columns that a paper rarely prints.
        require: such as `"0.9@1"`, for a certified accuracy of at least 90% at radius 1. Unless
            every run surely has it, `RequirementNotMet` is raised, whose `report` is the text.
            `"run.jsonl=0.9@1"` asks it of one run or group alone, by its file or its name.
        classes: the runs' Python classes that no plugin registers. They are needed to score masks,
            and to verify each run's file for a page or a requirement.
        failures: `{name: why}` for runs that belong in the report but could not be made, as in a
            study. Tables and the page name them, and no requirement is met while there are any.
        data: for html, the runs' data, as `load_data` takes it. It is read as each run read it and
            checked against the run, and the page then holds pictures and file names from it.
    """
    radii = None if radii is None else checked_radii(radii)  # An iterator is read only once.
    wanted, failures = checked_options(format, show, radii, plot, require), failures or {}
    if data is not None and format != "html":
        raise ValueError("--data puts pictures into the page, so it needs --format html")
    classes = tuple(classes)
    groups, audits = load_groups(runs), Audits(classes)
    if classes:
        groups = [one.with_runs(lambda run: attrs.evolve(run, classes=classes)) for one in groups]
    groups = without_shared_folder(groups) if format == "html" else groups
    absent = [each.run for each in wanted if not any(map(each.runs_in, groups))]
    if absent and not failures:  # A misspelt name must not open the gate.
        names = ", ".join(group.name for group in groups)
        raise ValueError(f"a requirement names {absent[0]!r}, but the runs are {names}")
    summaries = judged(_summaries(groups, show, radii, wanted), wanted, audits)
    summaries = [*map(_without_a_pass, summaries)] if failures else summaries

    def table(own: Sequence[Summary]) -> Table:
        found = figures(own)
        missing = (f"{name} failed, and is missing from these figures." for name in failures)
        return found._replace(notes=[*missing, *found.notes])

    def figures(own: Sequence[Summary]) -> Table:
        if show in ("sigmas", "classes"):
            found = (tables.sigma_table if show == "sigmas" else tables.class_table)(own, intervals)
            return markup.for_page(found) if format == "html" else found
        found = (
            tables.p_a_table(own, intervals)
            if show == "p_a"
            else tables.radius_table(own, intervals, brief)
        )
        found = markup.for_page(found) if format == "html" else found
        # With a column per run, a table fits a terminal or a page.
        turned = found._replace(grid=list(zip(*found.grid, strict=True)))
        return turned if format in ("table", "html") else found

    if format == "cohen":
        every = [run for group in groups for run in group.runs]
        validation.require(len(every) == 1, "the format cohen", "get one run", len(every))
        text = as_log(every[0])
    elif format == "html":
        text = as_page(summaries, table, wanted, audits, failures, data)
    elif format == "json":
        text = markup.as_json([record for _, record in _records(summaries, show)])
    elif format == "csv":
        text = _spreadsheet(_records(summaries, show))
    else:
        text = markup.rendered(map(table, sharing("table", summaries)), format)
    if plot is not None:
        save_plot(summaries, plot, of_p_a=show == "p_a")
    unmet = [f"{one.run} {one.verdict}" for one in summaries if one.meets_requirement is False]
    if unmet := unmet + [f"{name} is missing, and so meets no requirement." for name in absent]:
        raise RequirementNotMet(markup.printable(" ".join(unmet)), text)
    return text


def _without_a_pass(one: Summary) -> Summary:
    """A requirement is on every run, and so it is not met if a run is missing."""
    if not one.meets_requirement:
        return one
    verdict = "does not meet the requirement, since a run that belongs in this report failed."
    return attrs.evolve(one, meets_requirement=False, verdict=verdict)


def checked_options(
    format: str,
    show: str,
    radii: Iterable[float] | None,
    plot: object,
    required: Iterable[str] | str,
) -> list[Requirement]:
    """Refuse the options of `report` that are wrong for any runs. Gives the requirements."""
    wanted = [*map(Requirement.parse, [required] if isinstance(required, str) else required)]
    if radii is not None:
        checked_radii(radii)
    require, by_radius = validation.require, show in ("radii", "sigmas")
    require(format in FORMATS, "format", f"be one of {', '.join(FORMATS)}", format)
    require(show in VIEWS, "show", f"be one of {', '.join(VIEWS)}", show)
    require(show == "radii" or format != "cohen", "the format cohen", "show radii", show)
    require(by_radius or format != "html", "the format html", "show radii or sigmas", show)
    require(by_radius or not wanted, "a report with a requirement", "show radii or sigmas", show)
    require(show != "classes" or plot is None, "plot", "be left out of results per class", plot)
    require(show != "p_a" or radii is None, "radii", "be left out of the shares of votes", radii)
    return wanted


def _summaries(
    groups: Sequence[Group], show: str, radii: Iterable[float] | None, wanted: Sequence[Requirement]
) -> list[Summary]:
    def required(group: Group) -> list[float]:
        return [each.radius for each in wanted if each.runs_in(group)]

    if show != "classes":
        return by_probability(groups) if show == "p_a" else summarize(groups, radii, required)
    # Split each envelope into its noises, or it would pick another sigma for each class.
    found = summarize([part for group in groups for part in group.split()], radii)
    for one in found:
        if not one.task.columns("classes"):
            raise ValueError(f"there are no results per class, since the task is {one.task}")
    if not found[0].labelled:
        raise ValueError("results per class need labels, and these runs have none")
    if not any(one.points for one in found):
        raise ValueError("there are no results per class, since the runs hold none")
    return found


def _records(summaries: Sequence[Summary], show: str) -> list[tuple[Summary, _Record]]:
    """The objects of a JSON report, each beside a summary that tells its units."""
    if show == "p_a":
        return [(one, _p_a_record(one)) for one in summaries]
    if show == "classes":
        return [
            (whole, {"class": k, "class_name": whole.group.first.class_name(k), **_record(one)})
            for whole in summaries
            for k, one in whole.task.by_class(whole).items()
        ]
    if show == "radii":
        return [(one, _record(one)) for one in summaries]
    return [
        (own[0], {"block": sigma, **_record(one)})
        for own in sharing("table", summaries)
        for sigma, block in by_sigma(own).items()
        for one in block
    ]


def _record(one: Summary) -> _Record:
    """A summary as a JSON object. Without labels, no key speaks of accuracy."""
    found: _Record = {}
    for key, value in attrs.asdict(one, recurse=False, filter=lambda f, _: bool(f.repr)).items():
        found |= value if key == "figures" else {key: value}
    found |= {"task": str(one.task), "per_unit": one.per_unit}
    if not one.labelled:
        del found["smoothed_accuracy"], found["clean_accuracy"]
        found["coverage"] = found.pop("certified_accuracy")
    return found


def _p_a_record(one: Summary) -> _Record:
    return {key: getattr(one, key) for key in ("run", "points", "threat", "data_range")} | {
        "n0_only": n0_only(one.group),
        "notes": [*map(markup.plain, [*notes.about_p_a(one), *notes.caveats([one])])],
        "thresholds": one.radii,
        "share": one.certified_accuracy,
        "interval": one.interval,
        "deviation": one.deviation,
    }


def _spreadsheet(records: Sequence[tuple[Summary, _Record]]) -> str:
    """The records as rows. If there are several units, each has its own columns for figures."""
    mixed = len({one.table for one, _ in records}) > 1
    rows = [
        _flat(one, record, f" [{one.table + 1}: {units.radius_name(one.group.first)}]" * mixed)
        for one, record in records
    ]
    head = list(dict.fromkeys(key for row in rows for key in row))
    return markup.as_csv([head, *([row.get(key) for key in head] for row in rows)])


def _flat(one: Summary, record: _Record, suffix: str) -> _Record:
    """With a key such as `low@0.5` for each entry of a list that runs along the radii."""
    places = record.pop("radii", None) or record.pop("thresholds")
    ends = zip(*(span or (None, None) for span in record.pop("interval")), strict=True)
    record |= zip(("low", "high"), ends, strict=True)
    lists = {key: record.pop(key) for key in (*_ALONG_RADII, *one.along_radii) if key in record}
    row = {}
    for key, value in record.items():
        items = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
        cell = "; ".join(map(str, items)) if isinstance(items, list | tuple) else value
        row[key + suffix * key.startswith("average_radius")] = cell
    for k, place in enumerate(places):
        row |= {f"{key}@{place:.12g}{suffix}": values[k] for key, values in lists.items()}
    return row
