"""Choose and make the certifier, for scripts and commands alike."""

import inspect
import warnings
from collections.abc import Mapping
from typing import Any

from rsframe.certifiers.base import Certifier
from rsframe.certifiers.map import MapNC
from rsframe.data.folder_reading import read_for_model
from rsframe.data.in_memory import DataLike, as_data
from rsframe.errors import SmoothingWarning
from rsframe.models.classifier import BaseClassifier
from rsframe.models.info import info_of
from rsframe.numerics.validation import norm_or_zero, require, require_type
from rsframe.smoothing.noise import Noise, checked_noise
from rsframe.smoothing.threat import Threat, checked_threat
from rsframe.specs.parsing import construct, resolve


def certifier_for(
    h: BaseClassifier,
    noise: Noise,
    *,
    threat: Threat | None = None,
    data: DataLike | None = None,
    certifier: str | None = None,
    **options: Any,
) -> Certifier:
    """The certifier that `rsframe certify` uses for this model, noise and threat.

    It is the `default_certifier` of the threat, or else of the noise, or else of the model's task.
    Where the task's is `NC`, a `prior` gives `NCP`, and a threat of at most four dimensions gives
    `MapNC` unless `probes` are given.

    Args:
        data: needed with most threats, whose dimension depends on the shape of an input.
        certifier: one to make in place of the default, written as for `--certifier`.
        options: the certifier's own, such as `n` and `alpha`; those that are `None` are left out.
            `norm` is by default the first of the noise's `norms`.
    """
    require_type("h", h, BaseClassifier)
    noise, threat = checked_noise("noise", noise), checked_threat(threat)
    options = {"noise": noise, "threat": threat} | options
    options = {name: value for name, value in options.items() if value is not None}
    if certifier:
        return _made(certifier, options)
    for owner in threat, noise:
        if owner and owner.default_certifier:
            found = _made(owner.default_certifier, options)
            if (task := found.terms().task) != h.task:
                raise ValueError(
                    f"{owner} needs the certifier {owner.default_certifier}, which certifies "
                    f"{task}, and the model's task is {h.task}"
                )
            return found
    if h.task.default_certifier != "nc":
        return _made(h.task.default_certifier, options)
    if "prior" in options:
        return _made("ncp", options)
    if not threat or "probes" in options or not _map_applies(h, noise, threat, data):
        return _made("nc", options)
    # These options ask for the same radii sooner, and NC's radii would be far smaller.
    if [options.pop(name) for name in ("stop_at", "tolerance") if name in options]:
        message = "the map takes all of n. --certifier nc stops early, at smaller radii"
        warnings.warn(message, SmoothingWarning, 2)
    return _made("map", options)


def _map_applies(h: BaseClassifier, noise: Noise, threat: Threat, data: DataLike | None) -> bool:
    """Whether the shifts have few enough dimensions for the map, and the noise has a density."""
    if data is None:
        raise ValueError(f"give data, since the certifier for {threat.name} depends on its shape")
    data = read_for_model(as_data(data), info_of(h), noise)
    shapes = [x.shape for x, _ in data.spread().values()]
    try:
        for shape in shapes[:1]:
            MapNC(noise).check_dimension(threat.fitted(data).dimension(shape))
    except ValueError:
        return False
    return True


def _made(spec: str, given: Mapping[str, Any]) -> Certifier:
    """The certifier that `spec` names, with the options in `spec` and the `given` ones."""
    maker, options = resolve(spec, "certifiers")
    takes = inspect.signature(maker).parameters
    for name, value in given.items():
        flag = "--probe" if name == "probes" else f"--{name.replace('_', '-')}"
        if name in takes and options.setdefault(name, value) != value:
            raise ValueError(f"{flag} and the certifier's option {name} disagree")
        if name not in takes and name != "norm":  # A certifier with one norm is checked below.
            raise ValueError(f"{flag} does not apply to the certifier {spec}")
    usual = next(iter(given["noise"].norms), 2)
    if "norm" in takes and usual != 2:  # Under the other noises, a certifier keeps its own default.
        options.setdefault("norm", usual)
    found: Certifier = construct(maker, options, f"the certifier {spec}")
    require_type(spec, found, Certifier)
    if "norm" in given:
        rule = f"be {found.terms().norm:g} for the certifier {spec}"
        require(norm_or_zero(given["norm"]) == found.terms().norm, "--norm", rule, given["norm"])
    return found
