"""Images: a folder of them, or one folder of them per class, read lazily."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from rsframe.data.geometry import Geometry
from rsframe.files import PathLike
from rsframe.models.classifier import looks_channels_last
from rsframe.numerics.validation import require

UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
_SUFFIXES = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
# Images that Pillow may need a plugin for. If it cannot read one, that is an error.
_RARE_SUFFIXES = (".avif", ".heic", ".heif", ".jxl", ".dcm", ".dng", ".cr2", ".nef", ".exr")
_LITTER = (".", "__MACOSX", "Thumbs.db", "desktop.ini")  # What systems and archivers leave behind.
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev", "eval"}
# In these formats the first frame is the picture: a phone adds a preview, and Photoshop its layers.
_FIRST_IS_WHOLE = ("MPO", "PSD")
_EXIF = (
    "it has an EXIF tag by which viewers turn it. Give --exif to turn such images, or --no-exif to "
    "read them as they are stored, as torchvision does"
)


def read_picture(
    source: PathLike | Image.Image, preprocessing: Mapping[str, Any], exif: bool | None = None
) -> NDArray[np.uint8]:
    """One picture as (channels, height, width), with the geometry and channels that a run records.

    With `exif` left at `None`, a picture whose tag asks to turn it is refused.
    """
    geometry, channels = Geometry.of(preprocessing), preprocessing.get("channels", 3)
    with _opened(source) as image:
        geometry.resized(image.size)  # This refuses a huge image before it is unpacked.
        _require_eight_bits(image)
        if getattr(image, "is_animated", False) and image.format not in _FIRST_IS_WHOLE:
            raise ValueError("it has several pages or frames; save each in a file of its own")
        image.load()
        turned = exif is not False and _is_turned(image)
        if turned and exif is None:
            raise ValueError(_EXIF)
        upright = ImageOps.exif_transpose(image) if turned else image
        return pixels(geometry.applied(_converted(upright, channels)), channels)


def _opened(source: PathLike | Image.Image) -> AbstractContextManager[Image.Image]:
    """A file is closed afterwards, and the caller's own image is left open."""
    return nullcontext(source) if isinstance(source, Image.Image) else Image.open(source)


def is_image(file: Path, suffixes: tuple[str, ...] = _SUFFIXES) -> bool:
    """Whether a file is an image, by its suffix or else by its content."""
    if file.name.lower().endswith(suffixes):
        return not file.name.startswith("._")
    if file.name.startswith(_LITTER) or not file.is_file():
        return False
    with suppress(*UNREADABLE), Image.open(file) as image:
        return image.format not in ("HDF5", "MPEG")  # Pillow opens these but cannot read them.
    if file.suffix.lower() in _RARE_SUFFIXES:
        raise ValueError(f"Pillow cannot read the image {file}. Convert it, or take it out")
    return False


def pixels(image: Image.Image, channels: int) -> NDArray[np.uint8]:
    """An image as (channels, height, width)."""
    array = np.atleast_3d(np.asarray(_converted(image, channels)))
    return np.ascontiguousarray(array.transpose(2, 0, 1))


def are_images(points: Sequence[NDArray[Any]]) -> bool:
    """Whether the inputs are images: by shape or, if that is unclear, by like neighbours."""
    shape = points[0].shape
    if len(shape) < 2 or looks_channels_last(shape):
        return len(shape) > 2
    if len(shape) > 2 and (shape[-3] == 3 or (shape[-3] == 1 and shape[-1] == shape[-2])):
        return True
    if min(shape[-2:]) < 2 or (len(shape) > 2 and shape[-3] > 16):
        return False
    # Independent neighbours differ, in the mean square, by twice the variance.
    return all(
        sum(np.mean(np.diff(x, axis=axis) ** 2) - x.var() for x in points if x.shape == shape) < 0
        for axis in (-1, -2)
    )


def pixel_units(low: float, high: float) -> str:
    """What images with values from `low` to `high` seem to hold, in words for a reader."""
    if low < -0.1:
        return "normalised values"
    return "pixels from 0 to 1" if high < 1.1 else "pixels from 0 to 255" if high > 20 else "values"


class Listing:
    """The images of a folder, in the order of torchvision's `ImageFolder`.

    Attributes:
        classes: the names of the folders within; none for a flat folder.
        files: each image's path within the folder.
        labels: each image's place among `classes`.
    """

    def __init__(self, root: Path, more_suffixes: Iterable[str] = ()) -> None:
        self.root = root.absolute()
        self._suffixes = (*_SUFFIXES, *(f".{one.lstrip('*.').lower()}" for one in more_suffixes))
        self.classes, self._loose = self._entries(self.root, ())
        found = [
            (os.path.relpath(os.path.join(folder, name), self.root), label)
            for label, kind in enumerate(self.classes)
            for folder, names in sorted(self._walk(self.root / kind, (root.resolve(),)))
            for name in names
        ]
        self.files, self.labels = [file for file, _ in found], [label for _, label in found]
        if not self.files:
            self.classes, self.files, self._loose = [], self._loose, []
        if not self.files:
            raise ValueError(f"{root} must hold images, or one folder of images per class")

    def require_classes(self) -> None:
        """Refuse folders that may well be no classes. "train" alone may be a vehicle."""
        splits = [name for name in self.classes if name.lower() in _SPLITS]
        nested = any(self._entries(self.root / name, ())[0] for name in splits)
        if nested or len(splits) > 1 or 0 < len(splits) == len(self.classes):
            part = next((name for name in splits if not name.lower().startswith("tr")), splits[0])
            raise ValueError(
                f"each of the folders {', '.join(splits)} would count as one class. If they are "
                f"parts of a data set, give one: --data {self.root / part}. If they are classes, "
                "give --class-map sorted"
            )
        if self._loose:
            raise ValueError(
                f"{self.root} holds folders of images, and {len(self._loose):,} in no folder, such "
                f"as {self._loose[0]}. Move those, or give --class-map sorted to take the folders "
                "as the classes and leave the rest out"
            )

    def _entries(self, folder: Path, above: tuple[Path, ...]) -> tuple[list[str], list[str]]:
        """The folders to enter, and the images. A link to a folder `above` would be a loop."""
        inner, images, above = [], [], (*above, folder.resolve())
        for entry in os.scandir(folder):
            if not os.path.isdir(entry):
                images += [entry.name] * is_image(Path(entry), self._suffixes)
            elif not entry.name.startswith(_LITTER):
                real = Path(entry).resolve()
                inner += [entry.name] * (not any(one.is_relative_to(real) for one in above))
        return sorted(inner), sorted(images)

    def _walk(self, folder: Path, above: tuple[Path, ...]) -> Iterator[tuple[str, list[str]]]:
        inner, images = self._entries(folder, above)
        yield str(folder), images
        for name in inner:
            yield from self._walk(folder / name, (*above, folder.resolve()))


class Images:
    """The pixels of some pictures, each read by `read_picture`.

    `files` is any sequence of Pillow images or paths. With a `root`, the paths lie within it.

    Attributes:
        settled: whether a run's record has decided the reading, so that a model may not change it.
    """

    def __init__(
        self,
        files: Any,
        root: Path | None = None,
        resize: int | None = None,
        crop: int | None = None,
        channels: int | None = None,
        exif: bool | None = None,
    ) -> None:
        self.geometry = Geometry.of({"resize": resize, "crop": crop})
        self._given, self.exif, self.settled = (self.geometry, channels), exif, False
        require(channels in (None, 1, 3), "channels", "be 1 or 3", channels)
        self.root, self.files, grey = root, files, True
        for index in range(0, len(self), max(1, len(self) // 64)):
            turned = False
            with suppress(*UNREADABLE), _opened(self._source(index)) as image:
                grey, turned = grey and _is_grey(image), "exif" in image.info and _is_turned(image)
            if turned and exif is None:
                raise self._unusable(index, _EXIF)
        self._guessed_grey = channels is None and grey
        self.channels = channels or (1 if self._guessed_grey else 3)

    def with_defaults(
        self, geometry: Geometry, channels: int | None, *, settled: bool = False
    ) -> "Images":
        """The same files with this geometry and these channels, where the user chose none."""
        images, (own_geometry, own_channels) = copy.copy(self), self._given
        images.geometry = own_geometry if own_geometry.steps() else geometry
        images.channels = own_channels or channels or self.channels
        images._guessed_grey, images.settled = self._guessed_grey and not channels, settled
        return images

    def steps(self) -> dict[str, Any]:
        """How the files are read, for a run's `preprocessing`."""
        return self.geometry.steps() | {"channels": self.channels}

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> NDArray[np.uint8]:
        try:
            with _opened(self._source(index)) as image:
                if self._guessed_grey and not _is_grey(image):
                    raise ValueError("it is in colour among grey ones; choose --channels 1 or 3")
                return read_picture(image, self.steps(), self.exif)
        except UNREADABLE as error:
            raise self._unusable(index, error) from error

    def _source(self, index: int) -> Any:
        source = self.root / self.files[index] if self.root else self.files[index]
        if not is_picture(source):
            raise TypeError(f"input {index} must be a picture as others are, not {source!r:.60}")
        return source

    def _unusable(self, index: int, cause: object) -> ValueError:
        source = self._source(index)
        name = f"at place {index}" if isinstance(source, Image.Image) else source
        return ValueError(f"cannot use the image {name}: {cause}")

    def size(self, index: int) -> tuple[int, int]:
        """The width and height of an image before it is resized."""
        with _opened(self._source(index)) as image:
            turned = self.exif and _is_turned(image)
            return (ImageOps.exif_transpose(image) if turned else image).size


def _require_eight_bits(image: Image.Image) -> None:
    """Pillow opens colour of 16 bits as RGB, and keeps only the high byte of each value."""
    deep = any(";16" in str(tile[3]) for tile in getattr(image, "tile", ()))
    if image.mode.startswith(("I", "F")) or (deep and image.format != "BMP"):
        raise ValueError("it has 16 or more bits per value; save floats in a .npz instead")


def _converted(image: Image.Image, channels: int) -> Image.Image:
    _require_eight_bits(image)
    return image.convert("L" if channels == 1 else "RGB")


def _is_turned(image: Image.Image) -> bool:
    """Whether the image's EXIF tag tells viewers to turn or mirror it."""
    with suppress(*UNREADABLE):  # A damaged tag does not spoil the pixels.
        return image.getexif().get(ExifTags.Base.Orientation) in range(2, 9)
    return False


def _is_grey(image: Image.Image) -> bool:
    return image.mode in ("1", "L", "LA")


def is_picture(x: object) -> bool:
    """Whether it is a Pillow image or a path."""
    return isinstance(x, Image.Image | str | os.PathLike)
