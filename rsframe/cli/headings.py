"""`--help` with the flags grouped by purpose."""

from collections import defaultdict

import click

_FLAGS = {
    "The model": "model weights weights-key denoiser denoiser-weights denoiser-weights-key "
    "task normalize classes stochastic stochastic-rows",
    "The data": "data class-map arrays divide-by channels-last",
    "A folder of images": "resize crop channels suffixes exif",
    "A table": "label-column ignore-columns decimal",
    "Which inputs": "start skip max sample",
    "The certificate": "noise threat norm rivals probe prior certifier alpha",
    "The budget": "n n0 stop-at tolerance only-correct",
    "The run": "out seed keep-going",
    "Speed and machines": "device batch precision compile engine backend workers scheduler",
}
_HEADING = {f"--{flag}": heading for heading, flags in _FLAGS.items() for flag in flags.split()}


class Grouped(click.Command):
    """A command that lists its flags under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = defaultdict(list)
        for flag in self.get_params(ctx):
            if record := flag.get_help_record(ctx):
                records[_HEADING.get(flag.opts[0], "Other")].append(record)
        for heading in filter(records.get, [*_FLAGS, "Other"]):
            with formatter.section(heading):
                formatter.write_dl(records[heading])
