"""The `rsframe` command: one thin module per subcommand."""

import io
import sys
import warnings
from typing import Any

import click
from tqdm import tqdm

from rsframe.cli import (
    certify,
    check,
    compare,
    demo,
    diagnose,
    export,
    plugins,
    predict,
    report,
    study,
    train,
    verify,
)
from rsframe.cli.errors import as_message
from rsframe.cli.flags import refuse_repeats
from rsframe.errors import SmoothingWarning


class _Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        """Output is UTF-8. Windows would redirect it in a code page that lacks ℓ and ∞."""
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        return super().main(*args, **options)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            refuse_repeats(command, click.Context(command, parent=ctx), rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        """A user's mistake, or a failure of their model, ends in one message."""
        shown: set[str] = set()

        def show(message: Warning | str, *where: Any, **more: Any) -> None:
            if str(message) not in shown:
                shown.add(str(message))
                tqdm.write(f"Warning: {message}", file=sys.stderr)

        with warnings.catch_warnings():
            warnings.simplefilter("always", SmoothingWarning)
            warnings.showwarning = show
            try:
                return super().invoke(ctx)
            except KeyboardInterrupt:
                click.echo("\nInterrupted. A run or a training keeps what it finished.", err=True)
                ctx.exit(130)
            except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
                raise
            except Exception as error:
                if ctx.params["traceback"]:
                    raise
                raise click.ClickException(as_message(error)) from error


@click.group(
    cls=_Commands,
    commands=[
        m.command
        for m in (
            demo,
            certify,
            predict,
            report,
            compare,
            verify,
            diagnose,
            train,
            export,
            study,
            check,
            plugins,
        )
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option("--traceback", is_flag=True, help="Show where an error arose.")
@click.version_option(package_name="rsframe")
def main(traceback: bool) -> None:
    """Certify classifiers by randomized smoothing."""
