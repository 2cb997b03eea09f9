"""Telling the soft edges of a black and white mask from classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_WHITE, _FAINT, _BRIGHT = 255, 32, 200
_MOST_CLASSES_IN_ONE_MASK = 32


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
