"""The torch modules within a classifier, however it is wrapped, and their device."""

from collections.abc import Mapping

import torch

from rsframe.loading.formats import Exported, Scripted
from rsframe.models.classifier import BaseClassifier, held_by, within
from rsframe.models.torch.classifier import TorchClassifier
from rsframe.models.torch.devices import checked_device

# Lists a module's plain tensors that were once on a GPU. They follow the module to any device.
_PINNED = "_pinned_to_device"


def device_named(name: str) -> str:
    automatic = "cuda" if torch.cuda.is_available() else "cpu"
    return str(checked_device(automatic if name == "auto" else name))


def torch_parts(h: BaseClassifier, purpose: str) -> dict[str, torch.nn.Module]:
    """Every torch module that the classifier holds, once, under the names that lead to it."""
    found: dict[int, tuple[str, torch.nn.Module]] = {}
    for path, one in within(h):
        for name, value in held_by(one):
            if isinstance(value, torch.nn.Module):
                found.setdefault(id(value), (f"{path}/{name}".lstrip("/").replace(".", "_"), value))
    if not found:
        raise TypeError(f"{purpose}: the model must be a torch module, not {type(h).__name__}")
    return dict(found.values())


def in_denoiser(part: str) -> bool:
    """Whether a key of `torch_parts` leads into the field `denoiser` of a `Denoised`."""
    return part.startswith("denoiser")


def joined(parts: Mapping[str, torch.nn.Module]) -> torch.nn.Module:
    """One module that holds all the parts. A single part is returned as it is, keeping its keys."""
    return torch.nn.ModuleDict(dict(parts)) if len(parts) != 1 else next(iter(parts.values()))


def move(h: BaseClassifier, device: str) -> None:
    """Put every `TorchClassifier` within on a device. Other classifiers stay where they are."""
    for _, one in within(h):
        if isinstance(one, TorchClassifier) and isinstance(one.model, Exported | Scripted):
            one.model.place(device_named(device))  # Its graph names devices too.
        elif isinstance(one, TorchClassifier):
            one.model.to(device_named(device))
            release(one.model, torch.empty(0, device=device_named(device)).device)


def release(model: torch.nn.Module, device: torch.device) -> None:
    """After `model.to(device)`, move what `to` leaves behind.

    It misses tensors in plain attributes, and the GPUs that a `DataParallel` was made for.
    """
    for module in model.modules():
        spread = isinstance(module, torch.nn.DataParallel) and module.device_ids
        if spread and module.src_device_obj != device:
            vars(module)["device_ids"] = []  # It then calls the module within, and keeps its keys.
        held = {key: one for key, one in vars(module).items() if isinstance(one, torch.Tensor)}
        away = {key for key, one in held.items() if one.device.type != "cpu"}
        names = away | {key for key in getattr(module, _PINNED, ()) if key in held}
        if moved := {key: held[key].to(device) for key in names if held[key].device != device}:
            vars(module).update(moved | {_PINNED: frozenset(names)})
