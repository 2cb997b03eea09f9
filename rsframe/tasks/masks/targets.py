"""Targets in segmentation."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.data.dataset import Data
from rsframe.data.images import Images
from rsframe.models.task.targets import holds_numbers, wrong_label
from rsframe.tasks.classes.numbering import ClassNumbers, require_classes, require_some_within
from rsframe.tasks.masks.files import Masks

IGNORED = 255
"""The label of a pixel that counts nowhere."""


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
        require_classes(numbers[numbers != IGNORED], classes)
        return mask

    def require_labels(self, data: Data) -> None:
        if data.label_names:
            raise ValueError(
                "the labels must be masks, not classes. Give the masks as --data "
                "images:labels=masks, or images alone in a flat folder"
            )

    def require_targets(self, data: Data, classes: int | None) -> None:
        require_some_within(data, classes)
        masks = [mask for _, mask in data.spread().values() if mask is not None]
        numbers = {int(number) for mask in masks for number in np.unique(mask)}
        if data.numbering is None and numbers == {0, IGNORED}:
            raise ValueError(
                f"the masks hold only 0 and {IGNORED}, and by custom a pixel of {IGNORED} counts "
                f"nowhere. If it marks the object, give --class-map 0=0,{IGNORED}=1; if not, "
                "--class-map numbers"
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
