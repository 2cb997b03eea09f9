"""What the threats of a sticker share, and a sticker drawn at scale for the assessor's page."""

import numpy as np

import rsframe as rs
from rsframe.numerics import Array, Floats


class AnyContent(rs.Threat):
    """A part of the input gets any values at all. A radius is the size of that part."""

    additive = True
    holds_noise = False

    def apply(self, batch: Array, shifts: Array) -> Array:
        return batch + shifts.reshape(batch.shape)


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
