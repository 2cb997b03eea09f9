"""`rsframe train`."""

from typing import Any

import click

import rsframe as rs
from rsframe.cli import flags as shared
from rsframe.specs.parsing import parse_noise

_OPTIONS = (
    *("epochs", "out", "method", "copies", "batch", "seed", "overwrite", "resume"),
    *("optimizer", "lr", "momentum", "weight_decay", "schedule", "warmup"),
    *("pad", "flip", "precision", "loaders", "sample"),
)


@click.command("train")
@shared.inputs
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--epochs", type=int, required=True)
@click.option(
    "--out", required=True, metavar="FILE", help="The checkpoint, written after each epoch."
)
@click.option(
    "--method",
    default="augment",
    show_default=True,
    metavar="NAME[:k=v,…]",
    help="Or stability, consistency, smoothadv, macer, smoothmix, denoise, or file.py:Class.",
)
@click.option("--copies", type=int, help="Noisy copies of each input.  [default: the method's]")
@click.option("--batch", type=int, help="[default: 128; 32 for an hf: model]")
@click.option(
    "--optimizer", type=click.Choice(["adam", "adamw", "sgd"]), default="adam", show_default=True
)
@click.option(
    "--lr", type=float, help="The largest step size.  [default: 0.002; less for an hf: model]"
)
@click.option("--momentum", type=float, default=0.9, show_default=True)
@click.option("--weight-decay", type=float, default=0.0, show_default=True)
@click.option(
    "--schedule",
    type=click.Choice(["cosine", "linear", "step", "constant"]),
    default="cosine",
    show_default=True,
)
@click.option("--warmup", type=float, default=0.0, help="Epochs over which the step size rises.")
@click.option("--pad", type=int, default=0, help="Move each image by up to this many pixels.")
@click.option("--flip", is_flag=True, help="Mirror each image half the time.")
@click.option("--precision", type=click.Choice(["float16", "bfloat16"]), help="Mixed precision.")
@click.option("--loaders", type=int, default=0, help="Processes that read batches ahead.")
@click.option("--sample", type=shared.count, metavar="N", help="Train on N inputs, at random.")
@click.option(
    "--validation",
    metavar="DATA",
    help="Held-out data, read as --data is, and scored after each epoch.",
)
@click.option("--overwrite", is_flag=True, help="Start afresh, and replace the checkpoint.")
@click.option(
    "--resume", is_flag=True, help="Accept a checkpoint of this training if it is finished."
)
def command(**flags: Any) -> None:
    """Train a model under a noise, or with --noise none under no noise.

    After an interruption, the same command carries on from the last epoch.
    """
    losses = rs.train(**train_arguments(flags))
    click.echo(f"Wrote {flags['out']}. The last epoch's loss was {losses[-1]:.3f}.")
    if losses.scores:
        click.echo(f"The {losses.held_out()}.")


def train_arguments(flags: shared.Flags) -> dict[str, Any]:
    """The arguments of `rs.train`, with the model and the data loaded."""
    if not flags["noise"]:
        raise click.UsageError("Missing option '--noise'. For a baseline, give --noise none.")
    noise = None if flags["noise"].lower() == "none" else parse_noise(flags["noise"])
    threat = shared.given_threat(flags["threat"])
    # Only a diffusion model needs the noise, for its timestep. Given the noise, `load_model` would
    # also warn of weights from another noise, which are a fine start for training.
    given = {"noise": noise} if str(flags["denoiser"]).startswith("hf:") else {}
    flags = flags | {name: flags[name] or "none" for name in ("weights", "denoiser_weights")}
    h = shared.load_model(flags, seed=flags["seed"], **given)
    data, validation = (
        flags[key] and shared.load_data(flags | {"data": flags[key], "task": h.task})
        for key in ("data", "validation")
    )
    loaded = {"model": h, "pairs": data, "noise": noise, "threat": threat, "validation": validation}
    return loaded | {name: flags[name] for name in _OPTIONS}
