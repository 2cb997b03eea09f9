"""The noise and the threat of a command: those of its flags, or else those of the checkpoint."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import rsframe as rs
from rsframe.cli.flags import Flags, given_threat
from rsframe.data.dataset import Data
from rsframe.loading.models import read_notes
from rsframe.loading.onnx_files import exported_notes
from rsframe.loading.threats import stands_for
from rsframe.specs.description import MissingClass, rebuild, written
from rsframe.specs.parsing import parse_noise


def noise_and_threat(flags: Flags, data: Data | None) -> tuple[rs.Noise, rs.Threat | None]:
    """With `data`, a threat that is written in a flag takes its names and scales from that."""
    notes = trained_notes(flags)
    if data is not None:
        require_trained_scale(notes, data)
    if not (flags["noise"] or notes.get("noise")):
        raise ValueError("give --noise, as no checkpoint from train or file from export notes one")
    noise = parse_noise(flags["noise"]) if flags["noise"] else _noted(notes, "noise")
    if not flags["threat"]:
        return noise, _noted(notes, "threat")
    if not (threat := given_threat(flags["threat"])):
        return noise, None
    # The checkpoint's scales were measured on the training data, and other data would give others.
    with suppress(ValueError):
        if stands_for(threat, noted := _noted(notes, "threat")):
            return noise, noted
    return noise, threat if data is None else threat.fitted(data)


def require_trained_scale(notes: Mapping[str, Any], data: Data) -> None:
    """Only 8-bit images are divided unasked, so other data may lack the training's --divide-by."""
    divisor, stored = notes.get("divided_by", 1), notes.get("data", {}).get("stored_as")
    if divisor != 1 and stored in ("table", "floats") and "divided_by" not in data.preprocessing:
        raise ValueError(
            f"the weights were trained on data divided by {divisor:g}. Give --divide-by "
            f"{divisor:g}, or --divide-by 1 if this data has that scale already"
        )


def trained_notes(flags: Flags) -> Mapping[str, Any]:
    """The notes of the checkpoint or export whose model gets the noisy input: any denoiser."""
    if not (flags["weights"] or flags["denoiser_weights"]):
        return exported_notes(flags["denoiser"] or flags["model"])
    from rsframe.loading.modules import in_denoiser

    if flags["denoiser_weights"]:
        return read_notes(flags["denoiser_weights"])
    notes = read_notes(flags["weights"])
    has_denoiser = any(map(in_denoiser, notes.get("parts", ())))
    return notes if has_denoiser or not flags["denoiser"] else {}


def _noted(notes: Mapping[str, Any], key: str) -> Any:
    try:
        return rebuild(notes.get(key), f"{key}s")
    except MissingClass:
        raise ValueError(
            f"the weights were trained under the {key} {written(notes[key])}, which is not "
            f"installed. Give it with --{key}"
        ) from None
