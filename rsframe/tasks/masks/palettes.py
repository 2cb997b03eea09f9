"""Whether the masks of a folder agree on the colour of each class number.

The pixels of a mask with a palette are read as class numbers. A program that makes a palette for
each file, as PNG optimisers do, keeps the picture and changes those numbers.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from rsframe.data.images import UNREADABLE

Colour = tuple[int, ...]


def palette_conflict(files: Sequence[Path]) -> str | None:
    """Two uses of a number or a colour that contradict each other, in words; or `None`."""
    stored = dict[Path, object]()
    for file in files:  # This reads only the headers, which settles the usual case.
        with suppress(*UNREADABLE), Image.open(file) as image:
            stored[file] = image.palette and image.palette.getdata()
    if len({*stored.values()}) < 2:
        return None
    some_are_grey = None in stored.values()
    colours, numbers = dict[int, tuple[Colour, Path]](), dict[Colour, tuple[int, Path]]()
    for file in filter(stored.get, stored):
        palette, used = _palette_of(file)
        only_greys = all(len({*colour}) == 1 for colour in palette.values())
        for number, colour in used.items():
            here = f"{file.name} has the colour {colour} as number {number}"
            if some_are_grey and only_greys and colour[0] != number:
                return f"{here}, and other masks are plain grey"
            known, other = colours.setdefault(number, (colour, file))
            if known != colour:
                return f"{here}, and {other.name} has {known}"
            first, other = numbers.setdefault(colour, (number, file))
            if palette.get(first) != colour:  # One palette may well hold a colour twice.
                return f"{here}, and {other.name} as number {first}"
    return None


def _palette_of(file: Path) -> tuple[dict[int, Colour], dict[int, Colour]]:
    """The colour of each number in the palette, and of each number that a pixel has."""
    with suppress(*UNREADABLE), Image.open(file) as image:
        palette = dict(
            enumerate(map(tuple, np.reshape(image.getpalette() or [], (-1, 3)).tolist()))
        )
        counts = image.histogram()
        return palette, {number: colour for number, colour in palette.items() if counts[number]}
    return {}, {}  # The error is reported when this mask is read.
