"""Refuse a deployed input that is plainly no picture from 0 to 1, if the run's inputs were such.

An input within a certified radius of a picture may leave [0, 1], and must still get its answer.
So an input is refused only if twice the run's largest radius cannot explain its values.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.data.images import pixel_units
from rsframe.numerics.arrays import on_host
from rsframe.runfile.results import Run
from rsframe.smoothing.threat import Threat

_PLAINLY_OUTSIDE = 0.2  # The root mean square by which an input's values pass [0, 1].
_MOST_AXES = 64  # Of a threat whose effect on the values is tried out.


def scale_check(run: Run, threat: Threat | None) -> Callable[[NDArray[Any]], None] | None:
    """A function that raises `ValueError` for such an input; `None` if the run cannot tell."""
    if run.data_units != pixel_units(0, 1):
        return None
    reach = 2 * max((row.radius for row in run.rows), default=0)
    return partial(_require_scale, threat, run.norm, reach)


def _require_scale(threat: Threat | None, norm: float, reach: float, x: NDArray[Any]) -> None:
    outside = _outside(x)
    if not _is_plain(outside):
        return
    if norm == 0:  # A sticker may hold any values at all, but it covers a part of the picture.
        unexplained = bool(np.mean(outside > 0) > 0.5)
    elif threat:
        unexplained = _is_plain(np.maximum(outside - _overshoot(threat, x.shape, reach), 0))
    else:
        unexplained = bool(np.linalg.norm(outside, norm) > reach)
    if unexplained:
        raise ValueError(
            f"the run's inputs were pixels from 0 to 1, and this one has values from {x.min():.3g} "
            f"to {x.max():.3g}. Give the picture itself, or its pixels from 0 to 1: the smoothed "
            "model does any normalising, after the noise"
        )


def _outside(x: NDArray[Any]) -> NDArray[Any]:
    """How far each value lies from [0, 1]."""
    return np.asarray(np.abs(x - x.clip(0, 1)), float).ravel()


def _is_plain(outside: NDArray[Any]) -> bool:
    return bool(np.sqrt(np.mean(outside**2)) > _PLAINLY_OUTSIDE)


def _overshoot(threat: Threat, shape: tuple[int, ...], reach: float) -> float:
    """How far shifts of size `reach` take a picture's values out of [0, 1], summed over the axes.

    This is tried on a black picture, a white one, and each with one value of the other colour. It
    is an upper bound for a linear threat, and an estimate for any other.
    """
    dim, size = threat.dimension(shape), min(reach, threat.limit)
    if dim > _MOST_AXES or not np.isfinite(size):
        return np.inf
    black = np.zeros((2, *shape), np.float32)
    black[1].flat[0] = 1
    pictures = np.concatenate([black, 1 - black])

    def most(shift: NDArray[Any]) -> float:
        return float(_outside(on_host(threat.apply(pictures, np.tile(shift, (4, 1))))).max())

    return sum(max(most(axis), most(-axis)) for axis in np.float32(size) * np.eye(dim, dtype="f"))
