"""One page for an assessor who knows nothing of smoothing. Its words are in page.html."""

import base64
import datetime
import hashlib
import io
import math
import os
from collections.abc import Callable, Mapping, Sequence
from importlib import metadata
from typing import Any

import numpy as np

from rsframe.audit.verification import Verdict
from rsframe.data.in_memory import DataLike, as_data
from rsframe.files import PathLike
from rsframe.loading.data import load_data
from rsframe.reports import notes, tables, units
from rsframe.reports.deploy_command import deploy_command
from rsframe.reports.groups import is_log, sigma_of
from rsframe.reports.markup import Table, for_page, pieces, printable
from rsframe.reports.pictures import BYTES_PER_PAGE, Album
from rsframe.reports.plotting import figure_of, wrapped
from rsframe.reports.requirements import Audits, Requirement, required_of
from rsframe.reports.significance import all_or_nothing
from rsframe.reports.summary import Summary, sharing, summarize
from rsframe.runfile.results import Row, Run
from rsframe.sampling.rule import rule_for
from rsframe.smoothing.change import changes_written, rounded_down
from rsframe.specs.description import if_installed, rebuild, written

_MOST_LISTED, _MOST_PICTURED = 100, 24  # Of the inputs that failed.
_MOST_TICKS = 5
_ANY_NOISE = "with random noise or with parts hidden"
_ANY_RULE = (
    "Where the deployed answer is estimated from samples, it has an error and a small risk of its "
    "own, and the deployed model may abstain near an input's radius."
)


def as_page(
    summaries: Sequence[Summary],
    table: Callable[[Sequence[Summary]], Table],
    wanted: Sequence[Requirement],
    audits: Audits,
    failures: Mapping[str, str],
    data: PathLike | DataLike | None,
) -> str:
    """A page with no script, which needs no other file. Whatever users wrote stays text."""
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("rsframe.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["pieces"] = pieces
    every = [(run, one) for one in summaries for run in one.group.runs]
    data = data if data is None or isinstance(data, str | os.PathLike) else as_data(data)
    room = BYTES_PER_PAGE / len(every)
    return pages.get_template("page.html").render(
        summaries=summaries,
        failures=failures,
        faults=[(one.run, fault) for one in summaries for fault in units.faults(one.group.runs)],
        noises=dict.fromkeys(
            _noise_and_rule(run)[0] for one in summaries for run in one.group.runs
        ),
        sections=[_section(own, table(own)) for own in sharing("table", summaries)],
        runs=[_details(run, one, wanted, audits, data, room) for run, one in every],
        own_terms=all(units.all_at_once(run) for run, _ in every),
        gated=bool(wanted),
        today=datetime.datetime.now(datetime.UTC).date(),
        version=metadata.version("rsframe"),
    )


def _section(summaries: Sequence[Summary], table: Table) -> dict[str, Any]:
    runs = [run for one in summaries for run in one.group.runs]
    first, risks = summaries[0], [one.alpha for one in summaries]
    return {
        "run": runs[0],
        "summaries": summaries,
        "measure": first.measure,
        "labelled": first.labelled,
        "units": units.units_of(runs[0]),
        "all_at_once": units.all_at_once(runs[0]),
        "inputs": units.about_inputs(runs),
        "scope": units.scope(runs[0]),
        "figures": [(one.run, sentence) for one in summaries for sentence in notes.figures(one)],
        "examples": [
            (units.size_name(runs[0], radius), example)
            for radius in first.radii
            if radius and (example := _example(runs[0], radius))
        ],
        "size": f"{_size(runs[0]):,}",
        "rules": _rules(runs),
        "wording": first.wording,
        "alpha": None if None in risks else max(risk or 0 for risk in risks),
        "table": table,
        "has_sigma": any(sigma_of(run) is not None for run in runs),
        "plot": None if units.only_size(runs) else _plot(summaries),
    }


def _plot(summaries: Sequence[Summary]) -> str:
    figure, run, file = figure_of(summaries), summaries[0].group.first, io.BytesIO()
    if units.all_at_once(run):
        axes, radii = figure.axes[0], summaries[0].radii
        ticks = radii[:: math.ceil(len(radii) / _MOST_TICKS)]
        axes.set_xticks(ticks, [wrapped(units.size_name(run, one), 14) for one in ticks])
        axes.set_xlabel(wrapped(run.threat, 60))
    figure.savefig(file, format="svg", metadata={"Date": None})
    return base64.b64encode(file.getvalue()).decode()


def _noise_and_rule(run: Run) -> tuple[str, str]:
    """In words, what the run's noise does to an input, and what its deployment promises."""
    try:
        noise = rebuild(run.header["noise"], "noises", run.classes)
        rule = rule_for(noise, run.task).for_run(run.header["certifier"]["parameters"])
    except (KeyError, ValueError):  # The run is a log, or its noise's class is not installed.
        return _ANY_NOISE, _ANY_RULE
    return noise.in_words(), rule.in_words()


def _rules(runs: Sequence[Run]) -> dict[str, list[str]]:
    """Each promise of a deployment, with the names of the runs that it holds for."""
    found: dict[str, list[str]] = {}
    for run in runs:
        found.setdefault(_noise_and_rule(run)[1], []).append(run.name)
    return found


def _size(run: Run) -> int:
    """The number of values in one of the run's inputs; 1 if that is not recorded."""
    return int(math.prod(run.header.get("fingerprint", {}).get("shape", ())))


def _example(run: Run, radius: float) -> str:
    """What a radius allows, in the units in which the user has the data."""
    if run.threat:
        return units.allowed(run, radius)
    size = _size(run)
    if run.norm == 0 or size == 1:
        return ""
    divisor = run.header.get("preprocessing", {}).get("divided_by", 1)

    def change(what: str, by: float) -> str:
        words = changes_written({f"{what} by up to ±{{}}": by})
        levels = f" (±{rounded_down(by * divisor, 3)} before dividing by {divisor:g})"
        return words if divisor == 1 else words + levels

    every = change(f"all {size:,} values at once", radius / size ** (1 / run.norm))
    return every if run.norm == math.inf else f"{every}; or {change('any one value', radius)}"


def _details(
    run: Run,
    whole: Summary,
    wanted: Sequence[Requirement],
    audits: Audits,
    source: PathLike | DataLike | None,
    room: float,
) -> dict[str, Any]:
    required = (each.radius for each in required_of(run, whole.group, wanted))
    radius = max(required, default=_asked_size(run))
    typical = radius or whole.radii[len(whole.radii) // 2]
    (own,) = summarize([run], sorted({whole.radii[0], typical}))
    classes = None
    if own.labelled and own.points and run.task.columns("classes"):
        grid = for_page(tables.class_table([own], True)).grid
        classes = Table([row[1:] for row in grid], ())
    audit, album = audits.of(run), None
    if source is not None and not is_log(run):
        data = load_data(source, like=run.header)
        audit, album = audits.with_data(run, data), Album(run, data, room)
    return {
        "name": run.name if whole.run == run.name else f"{whole.run}: {run.name}",
        "facts": _facts(run),
        "command": deploy_command(run) if run.path and not is_log(run) else None,
        "names_model": "model" in run.header.get("sources", {}),
        "classes": classes,
        "example": album and _pictured_example(run, typical, album),
        "failed": _failed(run, radius, album),
        "points": own.points,
        "audit": audit,
        "notes": [] if isinstance(audit, str) else _notes(audit, run, album is not None),
        "with_data": album is not None,
    }


def _asked_size(run: Run) -> float:
    """The one radius that the run is about; 0 if it is about all radii alike."""
    # A camera's radius 1 is the sizes that the user wrote.
    written_sizes = units.all_at_once(run) and run.norm == math.inf and run.stop_at is None
    return units.only_size([run]) or float(written_sizes)


def _notes(verdict: Verdict, run: Run, with_data: bool) -> list[str]:
    """Why an input failed may quote its file or its values, so that is told only with the data."""
    private = () if with_data else run.failures.values()
    return [note for note in verdict.notes if not any(why in note for why in private)]


def _pictured_example(run: Run, radius: float, album: Album) -> dict[str, Any] | None:
    """The first input that counts in full at the radius; or the first of all, if none does."""
    rows = [row for row in run.rows if row.index not in run.failures]
    if run.invalid or not rows:
        return None
    missed = {row.index for row, _ in _missed(run, radius)}
    row = next((row for row in rows if row.index not in missed), rows[0])
    return {
        "name": album.name(row),
        "certified": row.index not in missed,
        "at": units.at_size(run, radius),
        "allowed": album.allowed(row, radius),
        "seen": album.seen(row),
    }


def _failed(run: Run, radius: float, album: Album | None) -> dict[str, Any]:
    """The inputs that failed: the first ones with their pictures, and further ones in a table."""
    missed, pictured, listed = _missed(run, radius), [], []
    for place, (row, share) in enumerate(missed[:_MOST_LISTED]):
        truth, answer = run.task.row_in_words(run, row, 4)
        name = album.name(row) if album else str(row.index)
        cause = f": {run.failures[row.index]}" if album and row.index in run.failures else ""
        words = [name, truth, _outcome(run, row, answer, share) + cause]
        if album and place < _MOST_PICTURED and (pictures := album.failed(row)):
            pictured.append((pictures, *words))
        else:
            listed.append(words)
    return {
        "at": units.at_size(run, radius) if radius else "",
        "count": len(missed),
        "shown": len(pictured) + len(listed),
        "pictured": pictured,
        "table": listed and Table([["input", "truth", "outcome"], *listed], (), 3),
    }


def _facts(run: Run) -> dict[str, str]:
    header, sources = run.header, run.header.get("sources", {})
    inputs = _digest("".join(row.digest or "" for row in run.rows))

    def listed(settings: dict[str, Any]) -> str:
        stated = (item for item in settings.items() if item[1] not in (None, {}, []))
        return ", ".join(f"{key} = {written(value)}" for key, value in stated)

    certifier = header.get("certifier", {})
    options = certifier.get("parameters", {}) | {"noise": None, "threat": None}
    found = {
        "Model": sources.get("model"),
        "Weights": sources.get("weights"),
        "Digest of the model": _model_digest(run),
        "Data": sources.get("data"),
        "Inputs": f"{len(run.rows):,}" + (f" of {run.data_size:,}" if run.data_size else ""),
        "Digest of the inputs": not is_log(run) and inputs,
        "Noise": header.get("noise") and written(header["noise"]),
        "Certifier": certifier
        and f"{certifier.get('name')}: {listed(options)}".removesuffix(": ").rstrip(": "),
        "Seed": "seed" in header and str(header["seed"]),
        "Started": header.get("started"),
        "Versions": listed(header.get("versions", {})),
    }
    optional = {
        "Denoiser": sources.get("denoiser"),
        "Denoiser's weights": sources.get("denoiser_weights"),
        "Threat": header.get("threat") and written(_without_names(header["threat"])),
        "Columns": ", ".join(run.columns or ()),
        "Preprocessing": listed(header.get("preprocessing", {})),
        "Settings of the model": listed(header.get("classifier", {})),
    }
    recorded = {key: value or "not recorded" for key, value in found.items()}
    return recorded | {key: value for key, value in optional.items() if value}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _model_digest(run: Run) -> str | None:
    """A digest of the model's tensors or fitted arrays, or failing those of its answers."""
    answers = run.header.get("fingerprint") or run.header.get("trial")
    of_answers = answers and f"{_digest(str(answers))} (of its answers to trial inputs)"
    return run.header.get("weights") or (answers or {}).get("fitted") or of_answers


def _without_names(threat: dict[str, Any]) -> dict[str, Any]:
    """A threat's description less its copy of the columns' names, which the page lists anyway."""
    fields = threat.get("parameters", {})
    return threat | {"parameters": {key: fields[key] for key in fields if key != "names"}}


def _missed(run: Run, radius: float) -> list[tuple[Row, float | None]]:
    """Each input that does not count in full, with the lowest shares first.

    Beside it is the share of it that counts; `None` if inputs count whole or not at all.
    """
    hits, totals = run.task.scores(run, radius)
    missed = [] if run.invalid else np.flatnonzero(hits < totals).tolist()
    whole, shares = all_or_nothing(hits, totals), {k: hits[k] / totals[k] for k in missed}
    return [
        (run.rows[k], None if whole else shares[k]) for k in sorted(missed, key=shares.__getitem__)
    ]


def _outcome(run: Run, row: Row, answer: str, share: float | None) -> str:
    if row.index in run.failures:
        return "could not be processed"
    if share is not None:
        return f"only {share:.1%} of its {run.task.counted} count"
    if row.prediction is None:
        outcome = "no answer, or a wrong one" if run.only_correct else "no answer"
    elif row.correct or not run.labelled:
        reach = units.size_name(run, float(rounded_down(row.radius, 3)))
        outcome = f"certified only up to {reach}" if row.radius else "not certified"
        outcome = f"answered {answer}, but {outcome}" if answer else outcome
    else:
        outcome = run.task.error_in_words(answer)
    if (shift := run.changed_at.get(row.index)) and (
        threat := if_installed(run.header, "threat", run.classes)
    ):
        outcome += f"; another answer was seen at {threat.in_words(shift)}"
    return outcome
