"""Where a torch module's weights come from, and what that means for certifying it.

The module itself keeps that, in plain values, so that a pickle of it needs no rsframe.
"""

import hashlib
import warnings
from collections.abc import Iterable, Iterator
from numbers import Real
from typing import Any

import attrs

from rsframe.errors import SmoothingWarning
from rsframe.models.classifier import BaseClassifier, held_by, within
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Span, Threat, noise_space

_ORIGIN = "rsframe_origin"


def origin_of(module: Any) -> dict[str, Any]:
    """The dictionary of what is known of the module's weights. Callers may add entries."""
    origin: dict[str, Any] = vars(module).setdefault(_ORIGIN, {})
    return origin


def origins(models: Iterable[BaseClassifier]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each module in these classifiers that has an `origin_of`, together with that origin."""
    for module in (value for one in models for _, value in held_by(one)):
        if origin := getattr(module, "__dict__", {}).get(_ORIGIN):
            yield module, origin


def smoothing_of(noise: Noise | None, threat: Threat | None) -> dict[str, list[str]]:
    """For the noise and for the threat: a digest to compare, and a few words for a warning."""
    # Under a span or a distortion the smoothed classifier is the ordinary one.
    threat = None if isinstance(threat, Span) else noise_space(threat)
    return {
        "noise": [_digest(noise), repr(noise) if noise else "none"],
        "threat": [_digest(threat), threat.name if threat else "none"],
    }


def _digest(value: Any) -> str:
    return hashlib.sha256(repr(_plain(value)).encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    """The value in one form, whether typed or read from a file: 1 is 1.0, and a tuple a list."""
    if attrs.has(kind := type(value)):
        # The names of a table's columns may be added to a threat later.
        names = [field.name for field in attrs.fields(kind) if field.init and field.name != "names"]
        return [kind.__name__, *(_plain(getattr(value, name)) for name in names)]
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return float(value) if isinstance(value, Real) else value


def ends_of(parameter: Any) -> list[float] | None:
    """The first and last value, which show later whether it changed. `None` if it is lazy."""
    if hasattr(parameter, "materialize"):
        return None
    return [parameter[(end,) * parameter.ndim].item() for end in (0, -1)]


def warn_of_training(h: BaseClassifier, noise: Noise | None, threat: Threat | None) -> None:
    """Refuse weights that were forgotten, and warn of those trained under another smoothing."""
    for module, origin in origins(one for _, one in within(h)):
        if random := origin.get("random"):
            _require_changed(module, **random)
    for _, origin in origins(_exposed(h)):
        trained = origin.get("smoothing") or {}
        for key, (digest, words) in smoothing_of(noise, threat).items() if trained else ():
            if trained[key][0] != digest:
                other = "other settings of it" if trained[key][1] == words else words
                verb = origin.get("verb", "trained")
                message = f"the weights were {verb} with the {key} {trained[key][1]}, not {other}"
                warnings.warn(f"{message}: expect smaller radii", SmoothingWarning, 1)


def _require_changed(module: Any, ends: dict[str, Any], flag: str) -> None:
    now = dict(module.named_parameters())
    if all(name in now and ends_of(now[name]) == drawn for name, drawn in ends.items()):
        raise ValueError(
            f"the model's parameter {next(iter(ends))!r} is still as it was drawn at random. Give "
            f"the trained weights with {flag}, or {flag} none to take the model as it is"
        )


def _exposed(h: BaseClassifier) -> list[BaseClassifier]:
    """The classifier, and those within it that get the noisy input."""
    found = [h]
    for one in found:
        found += [inner for inner in one.exposed() if id(inner) not in map(id, found)]
    return found
