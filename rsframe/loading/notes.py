"""What a checkpoint notes of its training, and how that gets to the model that has its weights."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from rsframe.data.recorded import remember
from rsframe.loading.upgrade import upgraded
from rsframe.models.classifier import BaseClassifier, held_by, within
from rsframe.models.task import DEFAULT_TASK
from rsframe.sampling.provenance import origin_of, origins, smoothing_of
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Threat
from rsframe.specs.description import describe, rebuild

_TRAINED_ON = "rsframe_trained_on"  # The attribute of a torch module that lists the checksums.


def notes_in(saved: Mapping[str, Any]) -> Mapping[str, Any]:
    """A checkpoint's notes, which are empty unless `train` or `save_checkpoint` wrote it."""
    notes = saved.get("rsframe")
    return upgraded(notes) if isinstance(notes, Mapping) and notes else {}


def training_notes(h: BaseClassifier, noise: Noise | None, threat: Threat | None) -> dict[str, Any]:
    normalize = h.settings().get("normalize")
    notes = {"noise": describe(noise), "threat": describe(threat), "normalize": normalize}
    # A bare torch module has the default task whatever it is for, so that task is not noted.
    return notes | ({} if h.task == DEFAULT_TASK else {"task": h.task.name})


def note_training(modules: Iterable[Any], notes: Mapping[str, Any], *at_hand: object) -> None:
    """Record on modules that got new weights how those were trained. `notes` may be empty.

    `at_hand` are noises and threats whose classes the notes may name, though no plugin has them.
    """
    smoothing, classes = None, [type(one) for one in at_hand if one]
    with suppress(ValueError):
        noted = (rebuild(notes.get(key), f"{key}s", classes) for key in ("noise", "threat"))
        smoothing = smoothing_of(*noted) if notes else None
    epoch, epochs = notes.get("epochs"), notes.get("settings", {}).get("epochs")
    progress = {"epoch": epoch, "epochs": epochs} if epoch and epochs and epoch < epochs else None
    for module in modules:
        origin_of(module).update(random=None, smoothing=smoothing, unfinished=progress)
        remember(module, notes)
        note_data([module], notes)


def note_data(modules: Iterable[Any], notes: Mapping[str, Any]) -> None:
    """Record on the modules the checksums of the data of this training and of earlier ones."""
    checksums = [*notes.get("earlier_data", ()), notes.get("settings", {}).get("data")]
    for module in modules:
        vars(module)[_TRAINED_ON] = list(filter(None, checksums))


def trained_on(h: BaseClassifier) -> list[str]:
    """The checksum of each data set that is known to have trained any part of the classifier."""
    held = (value for _, one in within(h) for _, value in held_by(one))
    # A trained torch module may since have become a layer of another.
    layers = (
        layer
        for one in held
        for layer in (one.modules() if hasattr(type(one), "named_modules") else [one])
    )
    noted = (getattr(layer, "__dict__", {}).get(_TRAINED_ON, ()) for layer in layers)
    return sorted({one for checksums in noted for one in checksums})


def unfinished(h: BaseClassifier) -> dict[str, int] | None:
    """Such as `{"epoch": 1, "epochs": 50}`, if the weights' training stopped early."""
    found = (origin.get("unfinished") for _, origin in origins(one for _, one in within(h)))
    return next(filter(None, found), None)
