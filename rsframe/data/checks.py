"""Before a run: refuse data that the model was not made for, and notice a biased choice."""

from contextlib import suppress
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from rsframe.data.choice import Choice
from rsframe.data.dataset import Data
from rsframe.data.geometry import Geometry
from rsframe.data.images import are_images
from rsframe.data.layout import trial_query
from rsframe.models.classifier import BaseClassifier
from rsframe.models.info import info_of
from rsframe.models.layouts import error_of
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Threat

_FEWEST_FOR_ORDER = 8
_LEAST_BIAS = 0.1  # The share of a choice's inputs that would have to change class.
_READINGS = 32  # A flip that happens half the time escapes them once in 2³².


def require_suitable(
    data: Data,
    h: BaseClassifier,
    noise: Noise | None,
    threat: Threat | None,
    classes: int | None,
    *,
    training: bool = False,
) -> None:
    """Refuse what would give a wrong figure. The data is matched to the model already.

    Args:
        classes: the model's number of classes, if known.
        training: the data may then augment at random, and the model's answers mean nothing yet.
    """
    data.task.require_targets(data, classes)
    if noise is not None:
        _require_scaled_pixels(data, noise, threat)
    if not training:
        _require_steady(data)
        _require_size(data, h, noise)
        data.task.require_same_classes(data, h, noise, classes)


def require_true_threat(data: Data, threat: Threat | None) -> None:
    """Refuse to train or certify under a threat that the data's preprocessing makes misleading."""
    if threat and (fault := threat.fault_after(data.preprocessing)):
        steps = Geometry.of(data.preprocessing).in_words()
        reading = steps and f" Each picture is read by {steps}, as a flag or the model asks."
        raise ValueError(f"{threat.name} is refused on this data.{reading} {fault.rstrip('.')}")


def _require_scaled_pixels(data: Data, noise: Noise, threat: Threat | None) -> None:
    points = [x for x, _ in data.spread().values() if np.all(np.isfinite(x))]
    if not points or "divided_by" in data.preprocessing or points[0].dtype.kind != "f":
        return
    low, high = min(float(x.min()) for x in points), max(float(x.max()) for x in points)
    flat = points[0].size >= 64 and high >= 128 and all(np.all(x == x.round()) for x in points)
    if not (low >= 0 and 20 < high <= 255 and (flat or are_images(points))):
        return
    added = noise.additive and (threat is None or threat.additive)
    if added and _is_wide(noise, points[0].size):
        return
    raise ValueError(
        f"the inputs reach {high:g}, like pixels from 0 to 255, and most models expect them from 0 "
        "to 1. Give --divide-by 255, or --divide-by 1 to take them as they are (in a script, "
        "rs.load_data(data, divide_by=…))"
    )


def _is_wide(noise: Noise, dim: int) -> bool:
    """Whether the noise is as wide as a Gaussian of sigma 4, and so meant for pixels up to 255."""
    for norm in (2, 1):
        with suppress(ValueError):
            return noise.worst_case(0.84, 4, dim, norm) >= 0.5
    return False


def _require_steady(data: Data) -> None:
    """Refuse a data set that gives another input at each reading, as under augmentation."""
    seen = data.spread()
    if not seen or data.table or data.files or isinstance(data.items, np.ndarray | list | tuple):
        return
    for index in np.resize(list(seen), max(len(seen), _READINGS)).tolist():
        x, label = data.spread([index]).get(index, seen[index])
        if not (np.array_equal(label, seen[index][1]) and np.array_equal(x, seen[index][0], True)):
            raise ValueError(
                f"{data.name_of(index)} is another at each reading, so the data set draws at "
                "random, as augmentation does. Give it its transforms for testing"
            )


def _require_size(data: Data, h: BaseClassifier, noise: Noise | None) -> None:
    """Refuse a folder's images if they have not been brought to a size that suits the model."""
    if data.stored_as != "images" or "crop" in data.preprocessing:
        return
    queries = {index: trial_query(x, noise) for index, (x, _) in data.spread().items()}
    size, by_shape = info_of(h).size, {x.shape[1:]: k for k, x in queries.items() if x.ndim == 3}
    for (height, width), index in by_shape.items():
        found = f"{data.name_of(index)} has {width}×{height} pixels"
        if len(by_shape) > 1 and (error := error_of(h, queries[index])):
            raise ValueError(f"{found}, and others differ. See --resize and --crop: {error}")
        if size and "resize" not in data.preprocessing and height * width > size[0] * size[1]:
            raise ValueError(
                f"{found}, and the model sees {size[1]}×{size[0]}. Choose the size at which the "
                "noise is added, with --resize and --crop"
            )


def representative(data: Data, choice: Choice) -> bool:
    """Whether the chosen inputs may stand for the whole data, as far as their labels tell."""
    pool, stored = choice.pool, data.all_labels
    if len(pool) == len(data):
        return True
    values, count = stored, len(data)
    if values is None:
        everywhere, chosen = (
            [np.ravel(label)[0] for _, label in data.spread(indices).values() if label is not None]
            for indices in (None, pool)
        )
        values, count = np.array(everywhere + chosen), len(everywhere)
    if not count or (strata := data.task.strata(values)) is None:
        return True
    labels = strata[:count]
    taken = strata[count:] if stored is None else strata[pool.start : pool.stop : pool.step]
    if not len(taken) or labels.min() == labels.max():
        return True
    size = max(labels.max(), taken.max()) + 1
    shares, counts = (
        np.bincount(labels, minlength=size) / len(labels),
        np.bincount(taken, minlength=size),
    )
    if np.abs(counts / len(taken) - shares).sum() / 2 <= _LEAST_BIAS:
        return True
    part = pool.start >= pool.step or pool.stop < len(data)
    if part and _grouped(labels, shares):
        return False
    return stored is None or not _unlikely(counts, shares)


def _grouped(labels: NDArray[Any], shares: NDArray[Any]) -> bool:
    """Whether the labels are in order, or change far less often than shuffled ones would."""
    steps = np.diff(labels)
    in_order = len(labels) >= _FEWEST_FOR_ORDER and (np.all(steps >= 0) or np.all(steps <= 0))
    return bool(in_order or np.mean(steps != 0) < (1 - shares @ shares) / 2)


def _unlikely(counts: NDArray[Any], shares: NDArray[Any]) -> bool:
    """Whether a random choice would give some class such a count less than once in 10,000 times."""
    n = int(counts.sum())
    tails = scipy.special.bdtr([counts, n - counts], n, [shares, 1 - shares])
    return bool(2 * len(shares) * tails.min() < 1e-4)
