"""How far the results of a cell of parameters can lie from its anchor, by their enclosures."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rsframe.numerics.arrays import Floats, on_host
from rsframe.numerics.validation import require
from rsframe.smoothing.threat import Distortion

# By the number of parameters, the parts along each side of a cell. The run file's format fixes it.
_PARTS = {1: 8, 2: 4, 3: 3, 4: 2, 5: 2, 6: 2}
_MOST_NUMBERS = 2**20  # That are enclosed at once.
_CACHED_NUMBERS = 2**16  # That are distorted at once, so that the work stays in the cache.


def results(threat: Distortion, x: Floats, parameters: Floats) -> Floats:
    """The distorted input at each row of parameters, as flat rows."""
    name, rows = f"{type(threat).__name__}.apply", np.repeat(x[None], len(parameters), axis=0)
    step = max(1, _CACHED_NUMBERS // x.size)
    for first in range(0, len(rows), step):
        batch = rows[first : first + step]
        found = on_host(threat.apply(batch, parameters[first : first + step].copy()))
        require(found.shape == batch.shape, name, f"give the shape {batch.shape}", found.shape)
        if not np.all(np.isfinite(found)):
            raise ValueError(f"{name} gave NaN or inf within the threat's limit")
        batch[:] = found
    return rows.reshape(len(parameters), -1)


def anchors_and_reaches(
    threat: Distortion, x: Floats, low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """For cells with those corners: the result m at the centre, and a limit on ‖T(a) − m‖₂.

    A cell is cut into parts, and the limit is the largest ‖max(above − m, m − below)‖₂ of a part.
    A part at an end nearly always decides it. So the parts between an end and the middle are first
    enclosed as one block, and one by one only if a block reaches farther than all single parts.
    """
    anchors, count = results(threat, x, (low + high) / 2), _PARTS[low.shape[1]]

    def reaches_of(cells: NDArray[np.int64], boxes: Floats) -> Floats:
        """By cell and by box, which `_boxes` gives."""
        lower, upper = low[cells, None], high[cells, None]
        # The last edge is the cell's own, and not what rounding makes of it.
        corners = np.where(boxes == 1, upper, lower + boxes * (upper - lower))
        starts, ends = corners.reshape(2, -1, low.shape[1])
        owners, found = cells.repeat(boxes.shape[2]), np.empty(len(starts))
        step = max(1, _MOST_NUMBERS // x.size)
        for first in range(0, len(starts), step):
            part = slice(first, first + step)
            below, above = _enclosure(threat, x, starts[part], ends[part])
            centres = anchors[owners[part]]
            farthest = np.maximum(above - centres, centres - below)
            found[part] = np.sqrt(np.einsum("ij,ij->i", farthest, farthest))
        return found.reshape(len(cells), boxes.shape[2])

    blocks = _boxes(sorted({0, 1, count // 2, count - 1, count}), low.shape[1])
    by_block = reaches_of(np.arange(len(low)), blocks)
    single = np.all(np.isclose(blocks[1, 0] - blocks[0, 0], 1 / count), axis=1)
    reaches = by_block[:, single].max(axis=1)
    unsettled = np.flatnonzero(by_block.max(axis=1) > reaches)
    reaches[unsettled] = reaches_of(unsettled, _boxes(range(count + 1), low.shape[1])).max(axis=1)
    return anchors, reaches


def _boxes(cuts: Sequence[int], parameters: int) -> Floats:
    """The boxes between those cuts along every side of a cell, which the last cut ends.

    Their lower and upper corners are shares of the sides, in the shape (2, 1, boxes, parameters).
    """
    sides = itertools.product(itertools.pairwise(cuts), repeat=parameters)
    return np.moveaxis(np.asarray(np.array([list(sides)]) / cuts[-1], float), -1, 0)


def _enclosure(threat: Distortion, x: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """As flat rows. It is refused if results from a few of the boxes lie outside of it."""
    name, shape = f"{type(threat).__name__}.enclose", (len(low), *x.shape)
    limits = [on_host(one) for one in threat.enclose(x.copy(), low.copy(), high.copy())]
    shapes = [one.shape for one in limits]
    require(shapes == [shape] * 2, name, f"give two arrays of the shape {shape}", shapes)
    below, above = (one.reshape(len(low), -1).astype(float, copy=False) for one in limits)
    if not np.all(below <= above):
        raise ValueError(f"{name} gave NaN, or a lower limit above its upper one")
    # Half of the trials are at corners, where an enclosure that is too narrow mostly shows.
    random = np.random.default_rng(0)
    boxes = random.integers(len(low), size=2 + len(low) // 8)
    shares = random.random((len(boxes), low.shape[1]))
    points = np.minimum(low[boxes] + shares * (high - low)[boxes], high[boxes])
    points[::2] = np.where(shares < 0.5, low[boxes], high[boxes])[::2]
    found = results(threat, x, points)
    beyond = np.maximum(below[boxes] - found, found - above[boxes])
    rounding = 1e-6 * (above - below)[boxes] + 1e-14 * np.abs(found).max()
    if np.any(beyond > rounding):
        worst = np.argmax((beyond - rounding).max(axis=1))
        raise ValueError(
            f"{name} is too narrow: at {threat.in_words(points[worst].tolist())}, the result of "
            f"apply lies {beyond[worst].max():.2g} outside its enclosure"
        )
    return below, above
