"""A threat from what the command line's `--threat` names."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from rsframe.data.features import Features
from rsframe.data.in_memory import DataLike, as_data
from rsframe.files import PathLike
from rsframe.numerics.validation import require_type
from rsframe.registry import registry
from rsframe.smoothing.threat import Span, Threat, checked_threat
from rsframe.specs.description import decoded, rebuild
from rsframe.specs.parsing import construct, resolve


def load_threat(
    source: PathLike, data: DataLike | None = None, *, classes: Iterable[type] = ()
) -> Threat:
    """A threat, written as on the command line, or the one that a run file records.

    Args:
        source: such as `lighting:waves=3`, `subspace:basis=rows.npy`, `features:scale=std` or
            `file.py:Class`; or a run file, whose threat has the scales that were certified.
        data: for a threat that takes names or scales from a data set.
        classes: for a run file, its threat's class if no plugin registers it.
    """
    spec = str(source)
    known = spec.partition(":")[0] in registry().entries["threats"]
    if not known and (spec.endswith(".jsonl") or os.path.isfile(spec)):
        found = _of_run(Path(spec).expanduser(), tuple(classes))
    else:
        maker, options = resolve(spec, "threats")
        found = construct(maker, {key: _read(value) for key, value in options.items()}, spec)
    require_type(spec, found, Threat)
    threat = checked_threat(found)
    assert threat is not None
    return threat if data is None else threat.fitted(as_data(data))


def stands_for(given: Threat | None, fitted: Threat | None) -> bool:
    """Whether `fitted` is what became of `given` when it took names and scales from some data."""
    if isinstance(given, Features) and isinstance(fitted, Features):
        measured = given.scale == "std" and isinstance(fitted.scale, tuple)
        scale = fitted.scale if measured else given.scale
        given = attrs.evolve(given, scale=scale, names=given.names or fitted.names)
    return given == fitted


def shapes_training(threat: Threat | None) -> bool:
    """Under a `Span`, such as lighting, a model meets the same noise as under no threat."""
    return not isinstance(threat, Span | None)


def _of_run(path: Path, classes: tuple[type, ...]) -> Any:
    with path.open(encoding="utf-8-sig") as file:
        try:
            described = decoded(file.readline()).get("threat")
        except (ValueError, AttributeError):
            described = None
    if not isinstance(described, dict):
        raise ValueError(f"{path} is not a run file that records a threat")
    return rebuild(described, "threats", classes)


def _read(value: Any) -> Any:
    """An option that names a `.npy` file stands for its array."""
    if not (isinstance(value, str) and value.lower().endswith(".npy")):
        return value
    try:
        return np.load(Path(value).expanduser())
    except (ValueError, EOFError) as error:
        raise ValueError(f"{value} is damaged, or is not numbers saved by numpy.save") from error
