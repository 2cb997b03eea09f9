"""A Pillow image or a picture's path as an input."""

import os
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray
from PIL import Image

from rsframe.data.folder_reading import read_for_model
from rsframe.data.images import Images, Pictures, pixel_units
from rsframe.data.in_memory import from_images
from rsframe.models.classifier import BaseClassifier
from rsframe.models.info import info_of
from rsframe.smoothing.noise import Noise


def is_picture(x: object) -> bool:
    return isinstance(x, Image.Image | str | os.PathLike)


def read_by_default(picture: Any, h: BaseClassifier, noise: Noise) -> NDArray[Any]:
    """As a run of this model reads a folder that holds just this picture, given no flags."""
    data = from_images(Images(Pictures([picture])))
    return read_for_model(data, info_of(h), noise).input(0)


def read_like_run(picture: Any, header: Mapping[str, Any]) -> NDArray[Any]:
    """As the run read its own pictures; or, after a run on arrays, with their channels."""
    steps, described = header.get("preprocessing", {}), header.get("data", {})
    if described.get("stored_as") == "images":
        images = Images(Pictures([picture]), exif=described.get("exif"), recorded=steps)
        return from_images(images).input(0)
    shape = tuple(header.get("fingerprint", {}).get("shape", ()))
    if described.get("units") != pixel_units(0, 1) or len(shape) != 3 or shape[0] not in (1, 3):
        raise ValueError(
            "the run's inputs were not pictures of (channels, height, width) from 0 to 1, so it "
            "does not say how to read one. Give an array that is made as the run's were"
        )
    return from_images(Images(Pictures([picture]), channels=shape[0])).input(0)
