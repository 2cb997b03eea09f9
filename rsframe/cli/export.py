"""`rsframe export`."""

from typing import Any

import click

import rsframe as rs
from rsframe.cli import flags as shared
from rsframe.cli.smoothing import noise_and_threat, require_trained_scale, trained_notes


@click.command("export")
@shared.inputs
@click.option("--out", required=True, metavar="FILE", help="Such as model.onnx.")
@click.option(
    "--int8",
    is_flag=True,
    help="8-bit weights and activations, with ranges taken from the data under the noise.",
)
def command(**flags: Any) -> None:
    """Write a model, with its normalisation and any denoiser, as one ONNX file.

    The file is another model than its source, so certify the file itself.
    """
    data, notes = shared.load_data(flags), trained_notes(flags)
    require_trained_scale(notes, data)
    noise, threat = None, shared.given_threat(flags["threat"])
    if flags["noise"] or notes.get("noise"):
        noise, threat = noise_and_threat(flags, data)
    # The file is checked on the CPU, so by default the model is too.
    device = "cpu" if flags["device"] == "auto" else flags["device"]
    h = shared.load_model(flags, noise=noise, threat=threat, device=device)
    agreement = rs.export(h, data, noise, threat=threat, out=flags["out"], int8=flags["int8"])
    click.echo(f"{agreement}\nWrote {flags['out']}. It is a model of its own: certify that file.")
