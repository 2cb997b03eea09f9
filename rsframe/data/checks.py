"""Before a run: refuse data that the model was not made for, and notice a biased choice."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from rsframe.data.choice import Choice
from rsframe.data.class_maps import Numbering
from rsframe.data.dataset import Data
from rsframe.data.images import are_images
from rsframe.data.targets import IGNORED, require_classes
from rsframe.models.cards import card_of
from rsframe.models.classifier import BaseClassifier
from rsframe.models.layouts import error_of
from rsframe.models.task.outputs import MOST_CLASSES
from rsframe.numerics.arrays import on_host
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.replacing_noise import ReplacingNoise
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
        classes: the model's number of them, if known.
        training: the data may then augment at random, and the model's answers mean nothing yet.
    """
    _require_labels_within(data, classes)
    if data.task == "segmentation" and data.numbering is None:
        _require_some_foreground(data)
    if noise is not None:
        _require_scaled_pixels(data, noise, threat)
    if not training:
        _require_steady(data)
        _require_size(data, h)
        if data.task == "classification" and data.numbering is None and data.labelled:
            _require_same_classes(data, h, classes)
        if data.task == "classification" and data.numbering and classes:
            _require_map_fits(data.numbering, classes)


def _require_labels_within(data: Data, classes: int | None) -> None:
    """Of labels that are not stored apart only some are seen here, and the rest in their turn."""
    if data.all_labels is not None and data.task == "classification":
        # The first input of each label, as long as those are few enough to be classes.
        for index in np.unique(data.all_labels, return_index=True)[1][:MOST_CLASSES].tolist():
            data.label(index, classes)
    elif data.task != "regression":
        for index, (_, label) in data.spread().items():
            if label is not None:
                require_classes(label, classes, data.name_of(index))


def _require_some_foreground(data: Data) -> None:
    masks = [mask for _, mask in data.spread().values() if mask is not None]
    if {int(value) for mask in masks for value in np.unique(mask)} == {0, IGNORED}:
        raise ValueError(
            f"the masks hold only 0 and {IGNORED}, and by custom a pixel of {IGNORED} counts "
            f"nowhere. If it marks the object, give --class-map 0=0,{IGNORED}=1; if not, "
            "--class-map numbers"
        )


def _require_scaled_pixels(data: Data, noise: Noise, threat: Threat | None) -> None:
    points = [x for x, _ in data.spread().values() if np.all(np.isfinite(x))]
    if not points or "divided_by" in data.preprocessing or points[0].dtype.kind != "f":
        return
    low, high = min(float(x.min()) for x in points), max(float(x.max()) for x in points)
    flat = points[0].size >= 64 and high >= 128 and all(np.all(x == x.round()) for x in points)
    if not (low >= 0 and 20 < high <= 255 and (flat or are_images(points))):
        return
    added = not isinstance(noise, ReplacingNoise) and (threat is None or threat.additive)
    if added and _is_wide(noise, points[0].size):
        return
    raise ValueError(
        f"the inputs reach {high:g}, like pixels from 0 to 255, and most models expect them from 0 "
        "to 1. Give --divide-by 255, or --divide-by 1 to take them as they are (in a script, "
        "rs.load_data(data, divide_by=…))"
    )


def _is_wide(noise: Noise, dim: int) -> bool:
    """As a Gaussian with a sigma of 4 or more is, which shows that pixels up to 255 are meant."""
    for norm in (2, 1):
        with suppress(ValueError):
            return noise.worst_case(0.84, 4, dim, norm) >= 0.5
    return False


def _require_steady(data: Data) -> None:
    """Files and arrays are. A data set of the user's may still have its training transforms."""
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


def _require_size(data: Data, h: BaseClassifier) -> None:
    """Refuse a folder's images if they have not been brought to a size that suits the model."""
    if not data.files or "crop" in data.preprocessing:
        return
    size, by_shape = card_of(h).size, {x.shape[1:]: k for k, (x, _) in data.spread().items()}
    for (height, width), index in by_shape.items():
        found = f"{data.name_of(index)} has {width}×{height} pixels"
        if len(by_shape) > 1 and (error := error_of(h, data.input(index))):
            raise ValueError(f"{found}, and others differ. See --resize and --crop: {error}")
        if size and "resize" not in data.preprocessing and height * width > size[0] * size[1]:
            raise ValueError(
                f"{found}, and the model sees {size[1]}×{size[0]}. Choose the size at which the "
                "noise is added, with --resize and --crop"
            )


def _require_map_fits(numbering: Numbering, classes: int) -> None:
    """A heading in a list, or numbers that start at 1, would shift every class."""
    if numbering.classes > classes or (numbering.exactly and numbering.classes < classes):
        raise ValueError(
            f"the class map is for {numbering.classes} classes, and the model has {classes}. Its "
            "numbers must start at 0, and a list must hold every class and nothing else"
        )


def _require_same_classes(data: Data, h: BaseClassifier, classes: int | None) -> None:
    """For labels that were numbered without the model's help."""
    names, known = data.label_names, card_of(h).labels
    if classes is None and known:
        classes = max(known) + 1
        _require_labels_within(data, classes)
        for label in {label for _, label in data.spread().values()} & {*range(min(known))}:
            raise ValueError(
                f"the data has the label {label}, and the model's are {list(known)[:10]}. Give the "
                "model's number for each label with --class-map"
            )
    labels, answers = _clean_answers(data, h) if classes is None else ((), ())
    fewest = max(answers, default=0) + 1
    if names and (fewest > len(names) if classes is None else classes != len(names)):
        raise ValueError(
            f"the data names {len(names)} classes, {list(names[:10])}, and the model has "
            f"{classes or f'at least {fewest}'}. Give the model's number for each name with "
            "--class-map, or all of its labels with --classes"
        )
    if len({*labels}) > 1 and 0 not in labels and 0 in answers:
        right, if_lower = (np.mean(np.subtract(labels, k) == answers) for k in (0, 1))
        if if_lower > 0.5 + right:
            raise ValueError(
                "the labels seem to count from 1, and the model's classes from 0. Give "
                "--class-map natural if so, or --class-map numbers to take them as they are"
            )


def _clean_answers(data: Data, h: BaseClassifier) -> tuple[list[int], list[int]]:
    """Some labels, and the model's for those inputs. Little else shows which classes it has."""
    labels, answers = [], []
    for x, label in data.spread().values():
        with suppress(Exception):  # It is named in its turn.
            if label is not None and (data.label_names or not _has_class_zero(data)):
                answers.append(int(on_host(h(x[None]))[0]))
                labels.append(label)
    return labels, answers


def _has_class_zero(data: Data) -> bool:
    labels = {label for _, label in data.spread().values()}
    return 0 in labels or len(labels) < 2


def representative(data: Data, choice: Choice) -> bool:
    """Whether the chosen inputs may stand for the whole data, as far as their labels tell."""
    pool, stored = choice.pool, data.all_labels
    if len(pool) == len(data) or data.task == "segmentation":
        return True
    if stored is not None:
        labels = _kinds(stored, data.task)
        taken = labels[pool.start : pool.stop : pool.step]
    else:
        everywhere, chosen = (
            [np.ravel(label)[0] for _, label in data.spread(indices).values() if label is not None]
            for indices in (None, pool)
        )
        labels, taken = np.split(
            _kinds(np.array(everywhere + chosen), data.task), [len(everywhere)]
        )
    if not (len(labels) and len(taken)) or labels.min() == labels.max():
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


def _kinds(labels: NDArray[Any], task: str) -> NDArray[Any]:
    """Labels numbered from 0. A target's number is that of its quartile."""
    if task == "regression" and len(labels):
        return np.searchsorted(np.quantile(labels, [0.25, 0.5, 0.75]), labels)
    return np.unique(labels, return_inverse=True)[1]


def _grouped(labels: NDArray[Any], shares: NDArray[Any]) -> bool:
    """Whether the labels are in order, or change far less often than shuffled ones would."""
    steps = np.diff(labels)
    in_order = len(labels) >= _FEWEST_FOR_ORDER and (np.all(steps >= 0) or np.all(steps <= 0))
    return bool(in_order or np.mean(steps != 0) < (1 - shares @ shares) / 2)


def _unlikely(counts: NDArray[Any], shares: NDArray[Any]) -> bool:
    """Whether a random choice would give some class such a count less than once in 10,000 times."""
    n = int(counts.sum())
    tails = np.minimum(special.bdtr(counts, n, shares), special.bdtr(n - counts, n, 1 - shares))
    return bool(2 * len(shares) * tails.min() < 1e-4)
