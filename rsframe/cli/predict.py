"""`rsframe predict`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import click

import rsframe as rs
from rsframe import files
from rsframe.cli import flags as shared
from rsframe.cli.smoothing import noise_and_threat, require_trained_scale, trained_notes
from rsframe.data.dataset import Data
from rsframe.deployment.from_run import parts_from_run, read_as_in_run, run_at
from rsframe.deployment.predicting import PREDICTIONS, predicted_rows, write_masks
from rsframe.loading.threats import stands_for
from rsframe.progress import progress_bar
from rsframe.reports.markup import as_csv
from rsframe.specs.description import describe, rebuild, written
from rsframe.specs.parsing import parse_noise


@click.command("predict")
@click.option(
    "--run", metavar="FILE", help="Deploy what this run certified: its noise, threat and the rest."
)
@shared.own_classes
@shared.inputs
@click.option(
    "--seed", type=click.IntRange(0), help="Whoever knows it knows the noise.  [default: fresh]"
)
@click.option(
    "--out", metavar="FILE", help="A CSV file, or a .npz for masks.  [default: standard output]"
)
@click.option(
    "--n",
    type=shared.count,
    metavar="N",
    help="The most queries per input.  [default: 1000; 100000 for the median of a run]",
)
@click.option(
    "--alpha", type=float, default=0.001, show_default=True, help="The risk of each prediction."
)
@shared.querying
@click.option("--max", type=int, metavar="M", help="Take only inputs below M; -1 for all.")
@shared.arithmetic
def command(**flags: Any) -> None:
    """Give the smoothed model's class or median for each input, as CSV; or its masks."""
    with ExitStack() as stack:
        output = flags["out"] and stack.enter_context(files.claimed(flags["out"], PREDICTIONS))
        smoothed, data = _from_run(flags) if flags["run"] else _from_flags(flags)
        indices, masks = shared.choose(flags, data), smoothed.h.task.answers_suffix == ".npz"
        if masks != str(flags["out"]).lower().endswith(".npz"):
            raise ValueError("masks, and only those, go into a file such as --out masks.npz")
        budget = {name: flags[name] for name in ("n", "alpha", "seed")}
        file = stack.enter_context(output.writing()) if output else None
        bar = stack.enter_context(progress_bar(bool(output), len(indices), "input"))
        totals, counts = defaultdict[str, float](float), Counter[str]()

        def rows() -> Iterator[dict[str, Any]]:
            for row, figures in predicted_rows(smoothed, data, indices, **budget):
                for words, value in figures.items():
                    totals[words] += value
                    counts[words] += 1
                bar.update()
                yield row

        if masks and file:
            write_masks(file, rows(), len(indices))
        for place, row in enumerate(() if masks else rows()):
            lines = as_csv([*[list(row)] * (place == 0), list(row.values())]) + "\n"
            click.echo(lines.encode(errors="backslashreplace"), file, nl=False)
    summary = ", ".join(words.format(total / counts[words]) for words, total in totals.items())
    click.echo(f"{len(indices):,} input{'s' * (len(indices) != 1)}: {summary}.", err=True)


def _from_flags(flags: shared.Flags) -> tuple[rs.Smoothed, Data]:
    noise, threat = noise_and_threat(flags, None)
    h = shared.load_model(flags, noise=noise, threat=threat, **shared.model_options(flags))
    data = shared.load_data(flags | {"task": h.task})
    require_trained_scale(trained_notes(flags), data)
    return rs.Smoothed(h, noise, threat=threat), data


def _from_run(flags: shared.Flags) -> tuple[rs.Smoothed, Data]:
    """A flag may repeat what the run says, which also hands over a class of the user's own."""
    given = dict[str, Any]()
    if flags["noise"]:
        given["noise"] = parse_noise(flags["noise"])
    if flags["threat"]:
        given["threat"] = shared.given_threat(flags["threat"])
    classes = [*flags["classes"], *(type(one) for one in given.values() if one)]
    run = run_at(flags["run"], classes)
    noted = {key: rebuild(run.header.get(key), f"{key}s", classes) for key in ("noise", "threat")}
    for key, value in given.items():
        if not stands_for(value, noted[key]):
            raise ValueError(
                f"--{key} {flags[key]} contradicts {run.name}, whose {key} is "
                f"{written(describe(noted[key]))}. Leave the flag out"
            )
    settings = run.header.get("classifier", {})
    recorded = {key: settings.get(key) for key in ("normalize", "stochastic", "compile", "engine")}
    recorded["precision"] = settings["precision"] if settings.get("autocast") else None
    recorded["task"] = run.task
    recorded["stochastic"] = not flags["stochastic_rows"] and recorded["stochastic"]
    recorded["batch"] = 1 if run.header.get("needs_batch_1") else None
    flags = flags | {key: flags[key] or value for key, value in recorded.items()}
    h = shared.load_model(flags, **noted, **shared.model_options(flags))
    data = read_as_in_run(shared.load_data(flags, run.header), run.header)
    return rs.Smoothed(**parts_from_run(run, h, classes)), data
