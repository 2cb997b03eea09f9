"""Masks from a folder of image files."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rsframe.data.images import UNREADABLE, Images, Listing
from rsframe.models.labels import composed
from rsframe.numerics.validation import require

Colour = tuple[int, ...]


class Masks:
    """For each of the `images`, the mask of the same name in a folder, resized and cropped alike.

    A mask's name may have another suffix, and more after an underscore or a hyphen: 7_mask.png.
    """

    def __init__(self, root: Path, images: Images) -> None:
        listing, exact, longer = Listing(root), defaultdict(list), defaultdict(list)
        for file in listing.files:
            exact[stem := composed(os.path.splitext(file)[0])].append(file)
            longer[re.sub(r"[_-][^\W\d_]+$", "", stem)].append(file)
        self._images, self._files = images, []
        for file in images.files:
            found = exact[stem := composed(os.path.splitext(file)[0])] or longer[stem]
            if len(found) != 1:
                raise ValueError(
                    f"{root} must hold one mask for the image {file}: a file named {stem}.png, or "
                    f"with one more word as in {stem}_mask.png, in any image format. "
                    + (f"It has {found}" if found else f"Its names are like {listing.files[0]}")
                    + "; rename the files, or link to them under such names"
                )
            self._files.append(listing.root / found[0])

    @cached_property
    def _palette_conflict(self) -> str | None:
        return palette_conflict(self._files)

    def __getitem__(self, index: int) -> NDArray[Any]:
        try:
            with Image.open(self._files[index]) as image:
                if image.format == "JPEG":
                    raise ValueError("JPEG changes the class numbers; save masks as PNG")
                if (pages := getattr(image, "n_frames", 1)) > 1:
                    raise ValueError(
                        f"it has {pages} pages; save each as a file, or volumes in a .npz"
                    )
                if image.mode in ("P", "PA") and self._palette_conflict:
                    raise ValueError(
                        f"the masks' palettes differ: {self._palette_conflict}. Save all with one "
                        "palette, or as grey images of class numbers"
                    )
                size = self._images.size(index)
                require(image.size == size, "its size", f"be its image's, {size}", image.size)
                # The pixels of an image with a palette are its class numbers.
                fitted = self._images.geometry.applied(image, Image.Resampling.NEAREST)
                mask = np.atleast_3d(np.asarray(fitted))
                if image.mode in ("LA", "PA", "RGBA"):
                    _require_idle_alpha(mask[..., 0], mask[..., -1])
                    mask = mask[..., :-1]
                if np.any(mask[..., :3] != mask[..., :1]):
                    raise ValueError("it is in colour; save each pixel's class number instead")
        except UNREADABLE as error:
            raise ValueError(f"cannot use the mask {self._files[index]}: {error}") from error
        return mask[..., 0]


def _require_idle_alpha(values: NDArray[Any], alpha: NDArray[Any]) -> None:
    """Refuse an alpha channel that tells pixels of one value apart, since it is not read."""
    if len(np.unique(256 * values.astype(int) + alpha)) > len(np.unique(values)):
        raise ValueError(
            "its alpha channel (transparency) holds a shape of its own; save the mask as a grey "
            "image of class numbers"
        )


def palette_conflict(files: Sequence[Path]) -> str | None:
    """Two uses of a number or a colour that contradict each other, in words; or `None`.

    The pixels of a mask with a palette are read as class numbers. A program that makes a palette
    for each file, as PNG optimisers do, keeps the picture and changes those numbers.
    """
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
