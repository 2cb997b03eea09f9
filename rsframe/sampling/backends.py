"""Which backend serves which noise."""

from collections.abc import Mapping
from functools import cache
from typing import TypeAlias

from rsframe.models.backend import Backend
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.validation import require
from rsframe.registry import registry
from rsframe.smoothing.boundary import Boundary
from rsframe.smoothing.noise import Noise

One: TypeAlias = str | Backend | None
BackendChoice: TypeAlias = One | Mapping[str, One]


@cache
def _named(name: str) -> Backend:
    library, _, device = name.partition(":")
    backend: Backend = registry().find("backends", library)(device)
    return backend


def get_backend(choice: str | Backend) -> Backend:
    """The backend of that name, such as `"numpy"` or `"torch:cuda:0"`."""
    if not isinstance(choice, str | Backend):
        raise TypeError(f"backend must be a name such as 'numpy' or 'torch:cpu', not {choice!r}")
    return _named(choice) if isinstance(choice, str) else choice


def checked_choice(choice: BackendChoice) -> BackendChoice:
    """The choice, once its plugins and libraries are known. Devices are checked at first use."""
    if isinstance(choice, Mapping):
        known = [name for name in registry().plugins if name != "core"]
        for plugin in choice:
            require(plugin in known, "each key of backend", f"be a plugin, one of {known}", plugin)
        return {plugin: _checked_one(one) for plugin, one in choice.items()}
    return _checked_one(choice)


def _checked_one(choice: One) -> One:
    if isinstance(choice, str):
        registry().find("backends", choice.partition(":")[0])
    elif choice is not None:
        get_backend(choice)
    return choice


def for_boundary(choice: BackendChoice, h: BaseClassifier) -> Backend | None:
    """The backend that a mapping chooses for this classifier, if it is a plugin's boundary."""
    if not (isinstance(choice, Mapping) and isinstance(h, Boundary)):
        return None
    chosen = choice.get(registry().owner(type(h)) or "")
    return None if chosen is None else get_backend(chosen)


def for_noise(choice: BackendChoice, noise: Noise, h: BaseClassifier) -> Backend:
    """The backend chosen for this noise, or else the one where the classifier lives."""
    one = choice
    if isinstance(one, Mapping):
        one = one.get(registry().owner(type(noise.origin())) or "")
    return get_backend(one or for_boundary(choice, h) or h.home)
