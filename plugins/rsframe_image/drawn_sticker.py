"""A sticker drawn at scale, for the assessor's page."""

import numpy as np

from rsframe.numerics import Floats


def with_sticker(x: Floats, height: int, width: int, place: float) -> Floats:
    """The picture with a chequered sticker, at `place` from 0 (top left) to 1 (bottom right)."""
    height, width = min(height, x.shape[-2]), min(width, x.shape[-1])
    top, left = round(place * (x.shape[-2] - height)), round(place * (x.shape[-1] - width))
    rows, columns = np.indices((height, width)) // max(1, width // 4)
    changed = x.copy()
    changed[..., top : top + height, left : left + width] = np.where(
        (rows + columns) % 2, min(0, x.min()), max(1, x.max())
    )
    return changed
