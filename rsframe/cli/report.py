"""`rsframe report`."""

import glob
from pathlib import Path
from typing import Any

import click

import rsframe as rs
from rsframe.cli.flags import numbers, own_classes, together
from rsframe.reports.reporting import FORMATS, VIEWS
from rsframe.reports.sources import LATEX_MARK, Sources

runs_and_radii = together(
    click.argument("runs", nargs=-1),
    click.option(
        "--name",
        "names",
        multiple=True,
        help="One for each of RUNS, in order. A name that begins latex: is LaTeX.",
    ),
    click.option(
        "--group",
        "groups",
        multiple=True,
        metavar="NAME=RUN,…",
        help="One method: the mean over its seeds, the envelope over its sigmas. A RUN may "
        "hold a *.",
    ),
    click.option(
        "--radii", type=numbers, metavar="R,…", help="[default: round ones that span the runs]"
    ),
)


@click.command("report")
@runs_and_radii
@click.option(
    "--show",
    type=click.Choice(VIEWS),
    default="radii",
    show_default=True,
    help="Figures per radius; a block per sigma, as in papers; the distribution of the class's "
    "probability; or figures per class.",
)
@click.option("--format", type=click.Choice(FORMATS), default="table", show_default=True)
@click.option("--intervals/--no-intervals", default=True, help="Give the 95% intervals in a table.")
@click.option("--brief", is_flag=True, help="Keep only the columns that a paper prints.")
@click.option("--plot", metavar="FILE", help="Draw the curves into a .pdf, .png or .svg.")
@click.option(
    "--require",
    multiple=True,
    metavar="[RUN=]SHARE@RADIUS",
    help="Exit with status 1 unless every run, or the RUN with that file or name, surely has "
    "this certified accuracy, such as 0.9@1.",
)
@own_classes
@click.option(
    "--masks",
    type=click.IntRange(0),
    metavar="INDEX",
    help="Draw that input's masks into --plot, at the last of --radii, in place of the curves.",
)
@click.option(
    "--data",
    metavar="DATA",
    help="The runs' data: for pictures and file names in the html page, or for --masks.",
)
def command(
    runs: tuple[str, ...],
    names: tuple[str, ...],
    groups: tuple[str, ...],
    masks: int | None,
    data: str | None,
    **options: Any,
) -> None:
    """Tabulate run files, or logs of Cohen's script."""
    if masks is not None:
        if len(runs) != 1 or groups or not options["plot"]:
            raise click.UsageError("A picture of masks takes one run, --masks and --plot.")
        run, radius = rs.load_run(runs[0]), (options["radii"] or [0])[-1]
        images = rs.load_data(data, like=run.header) if data else None
        rs.draw_masks(run, masks, options.pop("plot"), data=images, radius=radius)
        data = data if options["format"] == "html" else None
    try:
        click.echo(rs.report(sources(runs, names, groups), data=data, **options))
    except rs.RequirementNotMet as error:
        click.echo(error.report)
        raise


def sources(runs: tuple[str, ...], names: tuple[str, ...], groups: tuple[str, ...]) -> Sources:
    if not runs and not groups:
        raise click.UsageError("Missing argument 'RUNS...': give a run file, or a --group.")
    if names and len(names) != len(runs):
        raise click.UsageError(f"Give a --name for each run: {len(runs)}, not {len(names)}.")
    if not names and not groups:
        return runs
    # A file's name is never LaTeX, however it begins.
    own = names or [f"./{run}" if run.startswith(LATEX_MARK) else run for run in runs]
    named: dict[str, list[str]] = {}
    for name, files in [*zip(own, ([run] for run in runs), strict=True), *map(_group, groups)]:
        if name in named:
            raise click.UsageError(f"The name {name!r} is given twice.")
        named[name] = files
    return named


def _matches(pattern: str) -> list[str]:
    path = Path(pattern).expanduser()
    return [str(path)] if path.is_file() else sorted(glob.glob(str(path)))


def _group(text: str) -> tuple[str, list[str]]:
    """Names and paths may both hold `=`, so the name ends at the first one that files follow."""
    missing = None
    for at in (k for k, char in enumerate(text) if char == "=" and k):
        found = {part: _matches(part) if part else [] for part in text[at + 1 :].split(",")}
        missing = next((part for part in found if not found[part]), None)
        if missing is None:
            return text[:at], [file for files in found.values() for file in files]
    if missing is None:
        raise click.UsageError(f"Write --group as NAME=RUN,RUN,…, not {text!r}.")
    raise ValueError(f"--group {text}: no file matches {missing!r}")
