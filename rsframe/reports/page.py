"""One page for an assessor who knows nothing of smoothing. Its words are in page.html."""

import base64
import datetime
import hashlib
import io
import math
from collections.abc import Callable, Mapping, Sequence
from importlib import metadata
from typing import Any

import numpy as np

from rsframe.reports import notes, tables, units
from rsframe.reports.deploy_command import deploy_command
from rsframe.reports.groups import is_log
from rsframe.reports.markup import Table, pieces, printable
from rsframe.reports.plotting import figure_of
from rsframe.reports.requirements import Audits, Requirement
from rsframe.reports.scores import all_or_nothing
from rsframe.reports.summary import Summary, sharing, summarize
from rsframe.runfile.results import Row, Run
from rsframe.sampling.rule import rule_for
from rsframe.smoothing.change import changes_written, rounded_down
from rsframe.specs.description import rebuild, written

_MOST_LISTED = 100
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
    radius = max((each.radius for each in wanted), default=0.0)
    return pages.get_template("page.html").render(
        summaries=summaries,
        failures=failures,
        faults=[(one.run, fault) for one in summaries for fault in units.faults(one.group.runs)],
        noises=dict.fromkeys(
            _noise_and_rule(run)[0] for one in summaries for run in one.group.runs
        ),
        sections=[_section(own, table(own)) for own in sharing("table", summaries)],
        runs=[_details(run, one, radius, audits) for one in summaries for run in one.group.runs],
        radius=f"{radius:.12g}" if radius else None,
        today=datetime.datetime.now(datetime.UTC).date(),
        version=metadata.version("rsframe"),
    )


def _section(summaries: Sequence[Summary], table: Table) -> dict[str, Any]:
    runs, picture = [run for one in summaries for run in one.group.runs], io.BytesIO()
    figure_of(summaries).savefig(picture, format="svg", metadata={"Date": None})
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
            (f"{radius:.12g}", example)
            for radius in first.radii
            if radius and (example := _example(runs[0], radius))
        ],
        "size": f"{_size(runs[0]):,}",
        "rules": _rules(runs),
        "wording": first.wording,
        "alpha": None if None in risks else max(risk or 0 for risk in risks),
        "table": table,
        "plot": base64.b64encode(picture.getvalue()).decode(),
    }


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


def _details(run: Run, whole: Summary, radius: float, audits: Audits) -> dict[str, Any]:
    (own,) = summarize(
        [run], sorted({whole.radii[0], radius or whole.radii[len(whole.radii) // 2]})
    )
    classes = None
    if own.labelled and own.points and run.task.columns("classes"):
        classes = Table([row[1:] for row in tables.class_table([own], True).grid], ())
    missed = _missed(run, radius)
    return {
        "name": run.name if whole.run == run.name else f"{whole.run}: {run.name}",
        "facts": _facts(run),
        "command": deploy_command(run) if run.path and not is_log(run) else None,
        "names_model": "model" in run.header.get("sources", {}),
        "classes": classes,
        "missed": Table([["input", "truth", "outcome"], *missed[:_MOST_LISTED]], (), 3),
        "misses": len(missed),
        "points": own.points,
        "audit": audits.of(run),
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
        "Certifier": certifier and f"{certifier.get('name')}: {listed(options)}".rstrip(": "),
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


def _missed(run: Run, radius: float) -> list[list[str]]:
    """A row for each input that does not count in full, with the lowest shares first."""
    hits, totals = run.task.scores(run, radius)
    missed = [] if run.invalid else np.flatnonzero(hits < totals).tolist()
    whole, found = all_or_nothing(hits, totals), []
    for k in sorted(missed, key=lambda k: hits[k] / totals[k]):
        row = run.rows[k]
        truth, answer = run.task.row_in_words(run, row, 4)
        if row.index in run.failures:
            outcome = f"could not be processed: {run.failures[row.index]}"
        elif whole:
            outcome = _outcome(run, row, answer)
        else:
            outcome = f"only {hits[k] / totals[k]:.1%} of its {run.task.counted} count"
        found.append([str(row.index), truth, outcome])
    return found


def _outcome(run: Run, row: Row, answer: str) -> str:
    if row.prediction is None:
        outcome = "no answer, or a wrong one" if run.only_correct else "no answer"
    elif row.correct or not run.labelled:
        outcome = f"certified only up to radius {rounded_down(row.radius, 3)}"
    else:
        outcome = run.task.error_in_words(answer)
    seen = ", ".join(f"{one:.4g}" for one in run.changed_at.get(row.index, ()))
    return f"{outcome}; seen to change at the parameters {seen}" if seen else outcome
