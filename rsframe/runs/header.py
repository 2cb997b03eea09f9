"""What defines the rows of a run, and how two runs differ in it."""

import platform
from collections.abc import Iterator
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.backend import on_host
from rsframe.certifiers.base import Certifier, norm_of
from rsframe.classifier import BaseClassifier, answer
from rsframe.runs.description import describe, written
from rsframe.runs.digests import model_digest
from rsframe.runs.records import Record
from rsframe.runs.runfile import FORMAT
from rsframe.sampling import backends
from rsframe.sampling.guards import rounding_of
from rsframe.sampling.streams import noise_sample

_TRIALS = 16
_DEFINING = ("noise", "certifier", "seed", "preprocessing", "classifier", "backend")


def backend_kind(certifier: Certifier, h: BaseClassifier) -> str:
    """The kinds of backend that draw the certifier's noises, in order of first use."""
    kinds = []
    for member in getattr(certifier, "certifiers", [certifier]):
        probes = getattr(member, "probes", ())
        for noise in (member.noise, *(() if isinstance(probes, str) else probes)):
            kinds.append(backends.for_noise(getattr(member, "backend", None), noise, h).kind)
    return ",".join(dict.fromkeys(kinds))


def header_for(
    certifier: Certifier, h: BaseClassifier, seed: int, preprocessing: Record, x: NDArray[Any]
) -> Record:
    """The first line of a run file. `x` is the data's first input."""
    versions = {name: metadata.version(name) for name in ("rsframe", "numpy", "scipy", "torch")}
    header: Record = describe(
        {
            "format": FORMAT,
            "versions": versions | {"python": platform.python_version()},
            "noise": certifier.noise,
            "certifier": certifier,
            "norm": norm_of(certifier),
            "alpha": getattr(certifier, "alpha", None),
            "stop_at": getattr(certifier, "stop_at", None),
            "assumptions": certifier.assumptions(),
            "seed": seed,
            "preprocessing": preprocessing,
            "classifier": {"stochastic": h.stochastic, **h.settings()},
            "backend": backend_kind(certifier, h),
            "weights": model_digest(h),
            "trial": _trial(certifier, h, x),
        }
    )
    return header


def _trial(certifier: Certifier, h: BaseClassifier, x: NDArray[Any]) -> Record:
    """A few fixed queries, which show a change of code that no digest of weights can."""
    z = noise_sample(certifier.noise, backends.get_backend("numpy"), (0,), "trial", _TRIALS, x.size)
    batch = x + z.reshape(-1, *x.shape)
    with h.session(0):
        size = h.batch_size(batch[:2])
        outputs = [answer(h, batch[k : k + size]) for k in range(0, _TRIALS, size)]
    values = np.concatenate([on_host(output) for output in outputs])
    scores = values.ndim == 2
    return {
        "noise": float(np.abs(z).mean()),
        "answers": [] if h.stochastic else values.max(axis=1) if scores else values,
        "rounding": 3 * rounding_of(h, outputs[0]) if scores else 0,
    }


def differences(old: Record, new: Record) -> list[str]:
    """A phrase for each thing that keeps the rows of `new` out of a file that has `old`."""
    found = [phrase for key in _DEFINING for phrase in _compared(key, old[key], new[key])]
    if not found and old["weights"] != new["weights"]:
        found.append("the model or its weights differ")
    before, now = old["trial"], new["trial"]
    if not found and not np.isclose(before["noise"], now["noise"], 1e-6, 0):
        found.append("the noise draws other samples, so its code has changed")
    if not found and before["answers"]:
        first, second = (np.array(trial["answers"], float) for trial in (before, now))
        allowed = before["rounding"] * np.abs(first).max()
        if np.sum(np.abs(first - second) > allowed) > 1:  # One may be a tie.
            found.append("the model answers otherwise, so its code or the data has changed")
    return found


def _compared(name: str, old: Any, new: Any) -> Iterator[str]:
    if old == new:
        return
    if name == "certifier" and old["name"] == new["name"]:
        old, new = (side["parameters"] | {"noise": None} for side in (old, new))
    elif name not in ("preprocessing", "classifier"):
        yield f"{name} was {written(old)} and is now {written(new)}"
        return
    for key in {**old, **new}:
        yield from _compared(key, old.get(key), new.get(key))
