"""The largest sizes that are taken. Each is far above real use, and the manual states them."""

import math
from pathlib import Path

from rsframe.numerics.validation import require, whole

MOST_QUERIES = 10**10
MOST_COUNTED = 2**53  # Floats hold every count up to here.
MOST_COORDINATES = 10**9
MOST_COORDINATES_UNDER_A_THREAT = 2**24
MOST_INPUTS = 10**12
MOST_CELLS, MOST_GRID_AXES = 2**20, 20
MOST_COPIES = 2**16
DEEPEST = 64
MOST_SIDE = 2**13
"""For `resize` and `crop`."""
MOST_PIXELS = 2**26
"""Of one image, after `resize`."""
MOST_VALUES = 2**28
"""Of one input in an array."""
MOST_SAMPLE = 10**6
LONGEST_LINE = 2**24
"""Of a table or a log, in characters."""

ARRAY_BYTES = 2**36
"""Of one array in a `.npz`, unpacked."""
TABLE_BYTES = 2**33
LOG_BYTES = 2**28
CLASS_MAP_BYTES = 2**24


def bounded(name: str, value: object, least: int, most: int) -> int:
    """The value as an int from `least` to `most`."""
    result = whole(name, value, least)
    require(result <= most, name, f"be at most {most:,}", value)
    return result


def budget(name: str, value: object) -> int:
    """A number of queries."""
    return bounded(name, value, 1, MOST_QUERIES)


def as_n(value: float) -> int:
    """An `attrs` converter for a certifier's `n`."""
    return budget("n", value)


def as_n0(value: float) -> int:
    """An `attrs` converter for a certifier's `n0`."""
    return budget("n0", value)


def size_under_a_threat(shape: tuple[int, ...]) -> int:
    """The coordinates of an input, for each of which a threat may keep several numbers."""
    size = math.prod(whole("each side of an input", side, 1) for side in shape)
    return bounded("an input's size under a threat", size, 1, MOST_COORDINATES_UNDER_A_THREAT)


def require_within(what: str | Path, size: int, most: int, advice: str = "") -> None:
    """Refuse a file, or a part of one, whose `size` in bytes passes the limit."""
    if size > most:
        raise ValueError(
            f"{what} takes {size / 2**20:,.0f} MiB, and the limit is {most // 2**20:,}{advice}"
        )
