"""The settings that a run's header states, and how two headers differ in them."""

import platform
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from typing import Any

from rsframe.certifiers.base import Certifier
from rsframe.loading.upgrade import without_capitals
from rsframe.models.backend import Backend
from rsframe.models.classifier import BaseClassifier
from rsframe.runfile.layout import FORMAT, Record
from rsframe.runfile.units import units_of
from rsframe.sampling import backends
from rsframe.smoothing.threat import Shape
from rsframe.specs.description import describe, written

# Rows that differ in any of these do not belong in one file.
_DEFINING = (
    *("noise", "threat", "certifier", "seed", "only_correct"),
    *("preprocessing", "classifier", "backend", "labels"),
)


def certifier_header(certifier: Certifier, shape: Shape) -> Record:
    """The part of a header that needs no model."""
    terms = certifier.terms()
    threat = terms.threat
    header: Record = describe(
        {
            "format": FORMAT,
            "versions": _versions(),
            "noise": terms.noise,
            **({"threat": threat, "shape": shape, **units_of(threat, shape)} if threat else {}),
            "certifier": certifier,
            "certificate": terms.name,
            "task": str(terms.task),
            **({"claim": terms.claim} if terms.claim else {}),
            "norm": terms.norm,
            "alpha": terms.alpha,
            "stop_at": terms.stop_at,
            **({"tolerance": terms.tolerance} if terms.tolerance else {}),
            **({"only_radius": terms.only_radius} if terms.only_radius else {}),
            **({"extra": terms.extra} if terms.extra else {}),
            "assumptions": certifier.assumptions(),
        }
    )
    return header


def _versions() -> dict[str, str]:
    found = {}
    for name in ("rsframe", "numpy", "scipy", "torch"):
        with suppress(metadata.PackageNotFoundError):  # A NumPy model runs without torch.
            found[name] = metadata.version(name)
    return found | {"python": platform.python_version()}


def model_settings(h: BaseClassifier) -> Record:
    settings: Record = describe({"stochastic": h.stochastic, **h.settings()})
    return settings


def machine(certifier: Certifier, h: BaseClassifier) -> Record:
    """The part of a header that may differ between workers, or change during a run."""
    kinds = dict.fromkeys(one.kind for one in _backends(certifier, h))
    return {"classifier": model_settings(h), "backend": ",".join(kinds)}


def card(certifier: Certifier, h: BaseClassifier) -> Record:
    """The model of the GPU that draws the noise, if any, under the run file's key for it."""
    cards = dict.fromkeys(one.card for one in _backends(certifier, h) if one.card)
    return {"card": " and ".join(cards)} if cards else {}


def _backends(certifier: Certifier, h: BaseClassifier) -> list[Backend]:
    return [
        backends.for_noise(terms.backend, noise, h)
        for terms in certifier.terms().parts()
        for noise in (terms.noise, *terms.probes)
    ]


def setting_differences(old: Record, new: Record) -> list[str]:
    """A phrase for each setting that keeps the rows of `new` out of a file that has `old`."""
    return [phrase for key in _DEFINING for phrase in _compared(key, old.get(key), new.get(key))]


def _compared(name: str, old: Any, new: Any) -> Iterator[str]:
    # `True` and "rows" ask one and the same model, in smaller or larger batches.
    if without_capitals(old) == without_capitals(new) or (name == "stochastic" and old and new):
        return
    if name == "certifier" and old["name"] == new["name"]:
        old, new = (side["parameters"] | {"noise": None, "threat": None} for side in (old, new))
    elif name not in ("preprocessing", "classifier"):
        yield f"{name} was {written(old)} and is now {written(new)}"
        return
    for key in {**old, **new}:
        yield from _compared(key, old.get(key), new.get(key))
