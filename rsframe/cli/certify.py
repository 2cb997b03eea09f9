"""`rsframe certify`."""

from collections import defaultdict
from typing import Any

import click

import rsframe as rs
from rsframe.cli import flags as shared
from rsframe.cli.smoothing import noise_and_threat
from rsframe.numerics.validation import norm_or_zero
from rsframe.registry import registry
from rsframe.reports.deploy_command import MODEL_FILES, MODEL_KEYS, without_outer_folders
from rsframe.sampling.backends import BackendChoice
from rsframe.specs.parsing import construct, parse_noise, resolve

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


@click.command("certify", cls=Grouped)
@shared.inputs
@click.option("--seed", type=click.IntRange(0), help="[default: a fresh one, or that of --out]")
@click.option(
    "--out", required=True, metavar="FILE", help="The run file. An existing one is resumed."
)
@click.option(
    "--probe",
    multiple=True,
    metavar="auto|none|NOISE",
    help="none is the classical certificate; noises may repeat.  [default: auto]",
)
@click.option("--n", type=shared.count, metavar="N", help="Queries per input.  [default: 100000]")
@click.option(
    "--n0", type=shared.count, metavar="N", help="Queries that pick the class.  [default: 100]"
)
@click.option("--alpha", type=float, help="The risk of a false certificate.  [default: 0.001]")
@click.option(
    "--norm", type=click.Choice(["0", "1", "2", "inf"]), help="[default: 2; 0 for ablation]"
)
@click.option(
    "--stop-at",
    type=shared.numbers,
    metavar="R,…",
    help="Sample only until these radii are settled.",
)
@click.option(
    "--tolerance",
    type=float,
    metavar="T",
    help="Sample only until all of N is unlikely to add more than T to the radius.",
)
@click.option(
    "--only-correct", is_flag=True, help="Skip an input once its n0 votes pick a wrong class."
)
@click.option(
    "--rivals", is_flag=True, help="Also bound the strongest other class, for larger radii."
)
@click.option(
    "--extra", type=float, metavar="E", help="On top of the threat, withstand any ℓ2 shift up to E."
)
@click.option("--prior", help="Assume a boundary, such as cone:apex=0..2,offset=0.")
@click.option(
    "--certifier",
    metavar="NAME[:k=v,…]",
    help="Such as first-order.  [default: the one that suits the task, the threat and the prior]",
)
@shared.querying
@click.option("--max", type=int, metavar="M", help="Take only inputs below M; -1 for all.")
@click.option(
    "--keep-going", is_flag=True, help="Record an input that fails as not certified, and carry on."
)
@shared.arithmetic
@click.option(
    "--backend",
    multiple=True,
    metavar="[PLUGIN=]NAME",
    help="Where noise is drawn: numpy, torch:cpu, torch:cuda[:N].",
)
@click.option("--workers", type=int, help="Spread the inputs over local processes.")
@click.option("--scheduler", metavar="ADDRESS", help="Or over a Dask cluster.")
def command(**flags: Any) -> None:
    """Certify a data set, and print its table."""
    click.echo(rs.report(rs.run(**run_arguments(flags))))


def run_arguments(flags: shared.Flags) -> dict[str, Any]:
    """The arguments of `rs.run`, with the model and the data loaded."""
    data = shared.load_data(flags)
    noise, threat = noise_and_threat(flags, data)
    remote = flags["workers"] is not None or flags["scheduler"] is not None
    options = shared.model_options(flags) | {"device": "cpu" if remote else flags["device"]}
    h = shared.load_model(flags, noise=noise, threat=threat, **options)
    certifier = rs.certifier_for(h, noise, threat=threat, data=data, **_certifier_options(flags))
    names = ["out", "seed", "start", "skip", "max", "sample", "keep_going", "only_correct"]
    names += ["workers", "scheduler"]
    settings = {name: flags[name] for name in names}
    files = {key: without_outer_folders(flags[key]) for key in (*MODEL_FILES, "data") if flags[key]}
    settings["sources"] = files | {key: flags[key] for key in MODEL_KEYS if flags[key]}
    return {
        "certifier": certifier,
        "h": h,
        "pairs": data,
        "worker_device": flags["device"],
    } | settings


def _certifier_options(flags: shared.Flags) -> dict[str, Any]:
    names = ("certifier", "n", "n0", "alpha", "stop_at", "tolerance", "extra")
    return {name: flags[name] for name in names} | {
        "norm": flags["norm"] and norm_or_zero(float(flags["norm"])),
        "rivals": flags["rivals"] or None,
        "probes": _probes(flags["probe"]),
        "prior": flags["prior"] and construct(*resolve(flags["prior"], "priors"), flags["prior"]),
        "backend": _backend(flags["backend"]),
    }


def _probes(specs: tuple[str, ...]) -> str | tuple[rs.Noise, ...] | None:
    if not {"auto", "none"}.intersection(specs):
        return tuple(map(parse_noise, specs)) or None
    if len(set(specs)) > 1:
        raise ValueError("--probe auto and --probe none each stand alone")
    return "auto" if specs[0] == "auto" else ()


def _backend(specs: tuple[str, ...]) -> BackendChoice:
    chosen = dict(spec.rpartition("=")[::2] for spec in specs)
    if len(chosen) < len(specs):
        raise ValueError("--backend may be given once for each plugin, and once for all others")
    default = chosen.pop("", None)
    if not (chosen and default):
        return chosen or default
    return dict.fromkeys(set(registry().plugins) - {"core"}, default) | chosen
