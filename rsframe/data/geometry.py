"""How a picture is resized and cropped before the noise, as plain data that a run file records."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from PIL import Image

from rsframe.numerics.limits import MOST_PIXELS, MOST_SIDE, bounded
from rsframe.numerics.validation import require

_FILTERS = {one.name.lower(): one for one in Image.Resampling}


class Geometry(NamedTuple):
    """A resize and then a central crop. The fields are keys of a run's `preprocessing`.

    `--resize` and `--crop` set the first two, which then work as torchvision's do. Only a model's
    own processor sets the others.

    Attributes:
        resize: the length of the shorter side, or the [height, width] to stretch to.
        crop: the side of the square to keep, or a [height, width].
        filter: the name of one of Pillow's filters; by default bilinear.
        crop_rounding: where the crop starts if its margin is an odd number of pixels. `"down"` is
            the rule of transformers; by default, half the margin is rounded to an even number.
    """

    resize: int | list[int] | None = None
    crop: int | list[int] | None = None
    filter: str | None = None
    crop_rounding: str | None = None

    @staticmethod
    def of(preprocessing: Mapping[str, Any]) -> "Geometry":
        """The checked geometry within a run's `preprocessing`."""
        resize, crop, name, rounding = map(preprocessing.get, Geometry._fields)
        require(name in (None, *_FILTERS), "filter", f"be one of {', '.join(_FILTERS)}", name)
        require(rounding in (None, "down"), "crop_rounding", "be 'down'", rounding)
        return Geometry(_sides("resize", resize), _sides("crop", crop), name, rounding)

    def steps(self) -> dict[str, Any]:
        """The fields that are set, for a run's `preprocessing`."""
        return {key: value for key, value in self._asdict().items() if value}

    def resized(self, size: tuple[int, int]) -> tuple[int, int]:
        """The width and height, before the crop, of a picture that had this width and height."""
        if isinstance(self.resize, list):
            height, width = self.resize
        else:
            width, height = (int((self.resize or min(size)) * side / min(size)) for side in size)
        if width * height > MOST_PIXELS and (self.resize or not self.crop):
            raise ValueError(
                f"its {width}×{height} pixels pass the limit of {MOST_PIXELS:,}; see --resize"
            )
        return width, height

    def applied(self, image: Image.Image, how: Image.Resampling | None = None) -> Image.Image:
        """The picture, resized and cropped. `how` replaces the filter, as a mask needs."""
        if self.resize:
            how = _FILTERS[self.filter or "bilinear"] if how is None else how
            image = image.resize(self.resized(image.size), how)
        if not self.crop:
            return image
        height, width = _height_and_width(self.crop)
        margins = image.width - width, image.height - height
        require(min(margins) >= 0, "crop", f"fit its size {image.size}", self.crop)
        left, top = (one // 2 if self.crop_rounding else round(one / 2) for one in margins)
        return image.crop((left, top, left + width, top + height))

    def fixed_size(self) -> tuple[int, int] | None:
        """The height and width of the result, if they are the same for every picture."""
        if self.crop:
            return _height_and_width(self.crop)
        return _height_and_width(self.resize) if isinstance(self.resize, list) else None

    def in_words(self) -> str:
        """Such as "resizing its shorter side to 256 pixels". Empty if nothing is done."""
        steps = []
        if isinstance(self.resize, list):
            steps.append("stretching it to {1} by {0} pixels".format(*self.resize))
        elif self.resize:
            steps.append(f"resizing its shorter side to {self.resize} pixels")
        if self.crop:
            sides = _height_and_width(self.crop)
            steps.append("cropping it to the central {1} by {0} pixels".format(*sides))
        return " and ".join(steps)


def _height_and_width(sides: int | list[int]) -> tuple[int, int]:
    return (sides[0], sides[1]) if isinstance(sides, list) else (sides, sides)


def _sides(name: str, value: Any) -> int | list[int] | None:
    if isinstance(value, list) and len(value) == 2:
        return [bounded(name, one, 1, MOST_SIDE) for one in value]
    return None if value is None else bounded(name, value, 1, MOST_SIDE)
