"""Targets in segmentation."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.data.class_maps import IGNORE, Numbering
from rsframe.data.dataset import Data
from rsframe.data.images import Images
from rsframe.data.layout import trial_query
from rsframe.models.classifier import BaseClassifier
from rsframe.models.task.targets import holds_numbers, wrong_label
from rsframe.numerics.arrays import on_host
from rsframe.smoothing.noise import Noise
from rsframe.tasks.classes.numbering import ClassNumbers, require_classes
from rsframe.tasks.masks.edges import has_soft_edges
from rsframe.tasks.masks.files import Masks

IGNORED = 255
"""The label of a pixel that counts nowhere."""
_TRIAL_IMAGES = 8


class MaskTargets(ClassNumbers):
    """An int32 mask of class numbers, in two or three dimensions."""

    reserved_labels = (IGNORED,)

    def target(self, label: NDArray[Any], classes: int | None) -> NDArray[np.int32]:
        if label.ndim > 2 and 1 in (label.shape[0], label.shape[-1]):  # An axis for the channel.
            label = label.squeeze(0 if label.shape[0] == 1 else -1)
        if not (holds_numbers(label, whole=True) and label.ndim in (2, 3)):
            raise wrong_label(label, "be a mask of class numbers")
        mask = np.where(label < 0, IGNORED, label.astype(np.int32))  # torch ignores negative ones.
        numbers = np.unique(mask)
        # `numbered` sees to it that a mask under a class map has no 255 here.
        if label.min() >= 0 and has_soft_edges(mask, numbers):
            raise ValueError(
                f"its mask looks like an object of {IGNORED} with soft edges, and by custom a "
                f"pixel of {IGNORED} counts nowhere. Apply a threshold and give --class-map "
                f"0=0,{IGNORED}=1; if the values are class numbers, give --class-map numbers"
            )
        require_classes(numbers[numbers != IGNORED], classes)
        return mask

    def require_labels(self, data: Data) -> None:
        if data.label_names:
            raise ValueError(
                "the labels must be masks, not classes. Give the masks as --data "
                "images:labels=masks, or images alone in a flat folder"
            )

    def numbered(
        self, data: Data, answers: Sequence[str], names: Mapping[int, str], *, training: bool
    ) -> Data:
        if data.numbering and data.numbering.by_order and not data.label_names:
            data = data.mapped(_counted_without_ignored(data.numbering))
        data = super().numbered(data, answers, names, training=training)
        if data.numbering is None:
            return data
        # A class map settles what 255 means. `target` knows a pixel that it ignores by the sign.
        given = {str(IGNORED): IGNORE, **data.numbering.numbers}
        numbers = {name: IGNORE if k == IGNORED else k for name, k in given.items()}
        return attrs.evolve(data, numbering=data.numbering._replace(numbers=numbers))

    def require_targets(self, data: Data, classes: int | None) -> None:
        for index in data.spread():  # The other masks are checked when they are read.
            data.label(index, classes)
        if data.numbering is None and _only_black_and_white(data):
            raise ValueError(
                f"the masks hold only 0 and {IGNORED}, and by custom a pixel of {IGNORED} counts "
                f"nowhere. If it marks the object, give --class-map 0=0,{IGNORED}=1; if not, "
                "--class-map numbers"
            )

    def require_same_classes(
        self, data: Data, h: BaseClassifier, noise: Noise | None, classes: int | None
    ) -> None:
        """Refuse masks that the model's answers match better once 1 is taken from each label."""
        if data.numbering:
            return
        pairs = [(x, mask) for x, mask in data.spread().values() if mask is not None]
        pixels = [np.zeros((2, 0), np.int32)]
        for x, mask in pairs[:: max(1, len(pairs) // _TRIAL_IMAGES)]:
            with suppress(Exception):  # The run reports the error when it reaches this input.
                answer = on_host(h(trial_query(x, noise)[None]))[0].astype(np.int32)
                pixels.append(np.stack([mask, answer])[:, mask != IGNORED])
        if _count_from_one(*np.concatenate(pixels, axis=1)):
            raise ValueError(
                "the masks seem to count from 1, and the model's classes from 0. If so, give "
                "--class-map 1=0,2=1,…, with 0=ignore if 0 marks unlabelled pixels. To take the "
                "masks as they are, give --class-map numbers"
            )

    def strata(self, values: NDArray[Any]) -> None:
        """A mask's first pixel says nothing about the kind of its image."""

    def target_folders(self, folder: Path) -> tuple[Path, Path] | None:
        """`folder` holds `images` and `masks`, or is `images` and lies beside `masks`."""
        for root in folder, folder.absolute().parent:
            images, masks = root / "images", root / "masks"
            if masks.is_dir() and images.is_dir() and (root is folder or images.samefile(folder)):
                return images, masks
        return None

    def target_files(self, folder: Path, images: Images) -> Masks:
        return Masks(folder, images)


def _counted_without_ignored(numbering: Numbering) -> dict[str, int]:
    """The labels counted again in the same order, passing over those that are ignored by custom."""
    names = sorted(numbering.numbers, key=numbering.numbers.__getitem__)
    counted = [name for name in names if name != str(IGNORED) and not name.startswith("-")]
    values = sorted(int(name) for name in counted if name.isdecimal())
    if str(IGNORED) in names and counted == ["0"]:  # Black and white.
        counted.append(str(IGNORED))
    elif str(IGNORED) in names and values and values[-1] - values[0] >= len(values):
        raise ValueError(
            f"beside the labels {values[:10]}, {IGNORED} may be a class or mark pixels that do not "
            f"count. Give each label's number with --class-map, as in {values[0]}=0,…,"
            f"{IGNORED}=ignore"
        )
    return dict.fromkeys(names, IGNORE) | {name: k for k, name in enumerate(counted)}


def _only_black_and_white(data: Data) -> bool:
    """Whether the masks hold just 0 and 255. Most may be empty, so a few of them cannot tell."""
    seen = set[int]()
    for mask in _masks_of(data):
        seen.update(np.unique(mask).tolist())
        if seen - {0, IGNORED}:
            return False
    return seen == {0, IGNORED}


def _masks_of(data: Data) -> Iterator[NDArray[Any]]:
    """A few masks from all over the data, and then, if there were any, every mask."""
    few = [mask for _, mask in data.spread().values() if mask is not None]
    yield from few
    for index in range(len(data)) if few else ():
        with suppress(Exception):  # The run reports the error when it reaches this input.
            if (mask := data.label(index)) is not None:
                yield mask


def _count_from_one(labels: NDArray[Any], answers: NDArray[Any]) -> bool:
    """Of the true class and the model's class for each of some pixels."""
    labelled = labels > 0  # The pixels of 0 may be the unlabelled ones.
    if not labelled.any():
        return False
    right, if_lower = (labels[labelled] - k == answers[labelled] for k in (0, 1))
    if labelled.all() and 0 in answers:
        return bool(if_lower.mean() > right.mean())
    # A model that finds only background also matches a lowered class 1, so ask for two classes.
    several = len(np.unique(labels[labelled][if_lower])) > 1
    return bool(several and if_lower.mean() > 0.5 + right.mean())
