"""True masks: the size they may have, and what their values mean."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.data.class_maps import IGNORE, Numbering
from rsframe.data.dataset import Data
from rsframe.numerics.packing import unpacked
from rsframe.numerics.validation import require

IGNORED = 255
"""The label of a pixel that counts nowhere."""
MOST_MASK_PIXELS = 2**27
_WHITE, _FAINT, _BRIGHT = 255, 32, 200
_MOST_CLASSES_IN_ONE_MASK = 32


def counted_without_ignored(numbering: Numbering) -> dict[str, int]:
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


def only_black_and_white(data: Data) -> bool:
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


def count_from_one(labels: NDArray[Any], answers: NDArray[Any]) -> bool:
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


def require_mask_size(shape: tuple[int, ...]) -> None:
    pixels = math.prod(shape)
    require(
        pixels <= MOST_MASK_PIXELS, "a mask's pixels", f"be at most {MOST_MASK_PIXELS:,}", pixels
    )


def true_mask_in(row: Mapping[str, Any]) -> NDArray[Any] | None:
    """The row's true mask, if it has one."""
    if "true_mask" not in row:
        return None
    require_mask_size(shape := tuple(map(int, row["true_mask"]["shape"])))
    content = unpacked("the true mask", row["true_mask"]["pixels"], 4 * math.prod(shape))
    return np.frombuffer(content, "<i4").reshape(shape)


def has_soft_edges(mask: NDArray[Any], numbers: NDArray[Any]) -> bool:
    """Whether a mask with these distinct `numbers` is a white object with shades of grey around it.

    A class covers areas. The shades that smoothing leaves form lines one pixel wide or, if the mask
    was enlarged afterwards, are very many.
    """
    shades = numbers[(numbers > 0) & (numbers < _WHITE)]
    if numbers[-1] != _WHITE or not shades.size or shades[-1] < _FAINT:
        return False
    grey = (mask > 0) & (mask < _WHITE)
    if len(shades) > _MOST_CLASSES_IN_ONE_MASK and shades[-1] >= _BRIGHT:
        return bool(np.sum(mask == _WHITE) > np.bincount(mask[grey]).max())
    corner = mask[..., :-1, :-1]
    in_area = (corner == mask[..., 1:, :-1]) & (corner == mask[..., :-1, 1:])
    in_area &= (corner == mask[..., 1:, 1:]) & grey[..., :-1, :-1]
    return bool(4 * in_area.sum() < grey.sum())
