"""The pictures of the assessor's page: what a certificate allows, and what the model sees."""

import base64
import io
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rsframe.data.dataset import Data
from rsframe.numerics.arrays import input_digest, on_host
from rsframe.runfile.results import Row, Run
from rsframe.sampling.numpy_backend import NumpyBackend
from rsframe.sampling.perturbation import Perturbation
from rsframe.smoothing.extremes import Example, by_largest_move, extreme_shifts
from rsframe.smoothing.threat import Threat
from rsframe.specs.description import if_installed

BYTES_PER_PAGE = 1_400_000  # It leaves room under 2 MB for the text and the plots.
_SIDE, _SMALL_SIDE = 224, 128  # The longest side of an example, and of an input that failed.
_LOSSLESS_SIDE = 64
_QUERIES = 4


class Picture(NamedTuple):
    """`source` holds the picture itself. A `coarse` one is to be enlarged with sharp pixels."""

    caption: str
    source: str
    coarse: bool


class Album:
    """One run's pictures, which together take at most `room` bytes. The later ones are left out.

    Data that is no pictures, such as a table, gives none.
    """

    def __init__(self, run: Run, data: Data, room: float) -> None:
        self._run, self._data, self._room = run, data, room
        self._threat: Threat | None = if_installed(run.header, "threat", run.classes)

    def name(self, row: Row) -> str:
        """The input's file, or else its index."""
        files = self._data.files
        return files[row.index] if files and row.index < len(files) else f"input {row.index}"

    def allowed(self, row: Row, radius: float) -> list[Picture]:
        """The input, and then changes of it at the edge of the radius."""
        if (x := self._input(row)) is None:
            return []
        changes: Iterable[Example] = ()
        if radius and self._threat:
            changes = self._threat.examples(x, radius, self._run.norm)
        elif radius and not self._run.threat:
            shifts = extreme_shifts(x.size, radius, self._run.norm)[:3]
            changes = (by_largest_move(x, x + shift.reshape(x.shape)) for shift in shifts)
        return self._drawn([("unchanged", x), *changes], _SIDE)

    def seen(self, row: Row) -> list[Picture]:
        """A few queries that the run's noise makes of the input."""
        x, noise = self._input(row), if_installed(self._run.header, "noise", self._run.classes)
        if x is None or noise is None or (self._run.threat and not self._threat):
            return []
        smoothing = Perturbation(noise, self._threat, x.shape)
        queries = smoothing.noisy(NumpyBackend(), x, (0, row.index), "page", _QUERIES)
        return self._drawn((("", on_host(query)) for query in queries), _SIDE)

    def failed(self, row: Row) -> list[Picture]:
        """The input and, where that is known, the change of it that gets another answer."""
        if (x := self._input(row)) is None:
            return []
        found = [("unchanged", x)]
        if self._threat and (shift := self._run.changed_at.get(row.index)):
            changed = self._threat.apply(x[None], np.array([shift]))[0]
            found.append((self._threat.in_words(shift), changed))
        return self._drawn(found, _SMALL_SIDE)

    def _input(self, row: Row) -> NDArray[Any] | None:
        """The input, if it is a picture. Nothing is shown that the row's digest does not match."""
        if row.digest is None or row.index in self._run.failures:
            return None
        x = self._data.input(row.index) if row.index < len(self._data) else None
        if x is None or input_digest(x) != row.digest:
            raise ValueError(
                f"--data does not fit {self._run.name}, which had another input {row.index}"
            )
        is_picture = self._run.data_units or self._data.stored_as == "images"
        return x.astype(np.float32) if is_picture and _channels_last(x) is not None else None

    def _drawn(self, examples: Iterable[Example], side: int) -> list[Picture]:
        found = []
        for caption, x in examples:
            if (pixels := _channels_last(x)) is not None:
                picture = _encoded(caption, self._in_levels(pixels), side)
                self._room -= len(picture.source)
                found += [picture] if self._room >= 0 else []
        return found

    def _in_levels(self, x: NDArray[Any]) -> NDArray[np.uint8]:
        """From 0 to 255, on one scale for the whole run. What lies beyond that is clipped."""
        low, high = self._run.data_range or (0, 1)
        if low >= 0 and high <= 1:
            low, high = 0, 1
        levels = np.nan_to_num(255 * (x - low) / (high - low or math.inf))
        return np.asarray(levels.clip(0, 255).round(), np.uint8)


def _channels_last(x: NDArray[Any]) -> NDArray[Any] | None:
    """A grey picture as (height, width), or a colour one as (height, width, 3); else `None`."""
    if x.ndim == 3 and len(x) in (1, 3):
        x = np.moveaxis(x, 0, -1)
    if x.ndim == 3 and x.shape[-1] == 1:
        x = x[..., 0]
    return x if x.ndim == 2 or x.shape[2:] == (3,) else None


def _encoded(caption: str, levels: NDArray[np.uint8], side: int) -> Picture:
    """Made from the pixels alone, so that none of a file's tags, such as a place, is passed on."""
    image, file = Image.fromarray(levels), io.BytesIO()
    image.thumbnail((side, side))
    coarse = max(image.size) <= _LOSSLESS_SIDE
    kind = "png" if coarse else "jpeg"
    image.save(file, kind, quality=80)
    content = base64.b64encode(file.getvalue()).decode()
    return Picture(caption, f"data:image/{kind};base64,{content}", coarse)
