"""`rsframe verify`."""

import click

import rsframe as rs
from rsframe.runs.markup import printable
from rsframe.runs.specs import resolve

_SHOWN = 20


@click.command("verify")
@click.argument("run")
@click.option(
    "--class",
    "classes",
    multiple=True,
    metavar="file.py:Class",
    help="A noise, prior or certifier of the run that no plugin registers.",
)
def command(run: str, classes: tuple[str, ...]) -> None:
    """Recompute every radius of a run file from its counts."""
    verdict = rs.verify(run, classes=[resolve(spec)[0] for spec in classes], progress=True)
    for line in (*verdict.notes, *(f"Input {k}: {why}" for k, why in verdict.faults[:_SHOWN])):
        click.echo(printable(line))
    if not verdict:
        raise click.ClickException(f"{len(verdict.faults):,} of {verdict.rows:,} rows fail")
    click.echo(f"All {verdict.rows:,} rows follow from their counts.")
