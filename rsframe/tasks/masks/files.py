"""Masks from a folder of image files."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rsframe.data.images import UNREADABLE, Images, Listing
from rsframe.models.spelling import composed
from rsframe.numerics.validation import require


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
            require(len(found) == 1, str(root), f"hold one mask for the image {file}", found)
            self._files.append(listing.root / found[0])

    def __getitem__(self, index: int) -> NDArray[Any]:
        try:
            with Image.open(self._files[index]) as image:
                if image.format == "JPEG":
                    raise ValueError("JPEG changes the class numbers; save masks as PNG")
                size = self._images.size(index)
                require(image.size == size, "its size", f"be its image's, {size}", image.size)
                # The pixels of an image with a palette are its class numbers.
                mask = np.atleast_3d(
                    np.asarray(self._images.fitted(image, Image.Resampling.NEAREST))
                )
                if np.any(mask[..., :3] != mask[..., :1]) and image.mode != "LA":
                    raise ValueError("it is in colour; save each pixel's class number instead")
        except UNREADABLE as error:
            raise ValueError(f"cannot use the mask {self._files[index]}: {error}") from error
        return mask[..., 0]
