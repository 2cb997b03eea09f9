"""A camera's changes, made digitally to a stored picture: a warp, a blur and changes of light."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import attrs
import numpy as np
from array_api_compat import array_namespace

import rsframe as rs
from rsframe.numerics import Array, Floats, require
from rsframe_image import camera_enclosure as enclosure
from rsframe_image import camera_steps as steps
from rsframe_image.layout import image_shape

_PIXEL_SLACK = 1e-6  # How far rounding, as in resizing, may have taken a pixel out of [0, 1].
_CHUNK = 2**14  # The numbers that are enclosed at a time, so that they stay in the cache.


class _Amount(NamedTuple):
    """The largest amount that a change takes, and the unit in which an amount is written."""

    largest: float
    unit: str = ""

    def shown(self, amount: float) -> float:
        return float(f"{100 * amount:.12g}") if self.unit == "%" else amount


_FACTOR = _Amount(0.99, "%")  # Below 1, so that the factor 1 + t stays positive.
_CHANGES = {
    "rotation": _Amount(180, "°"),
    "zoom": _FACTOR,
    "shear": _Amount(80, "°"),
    "shift": _Amount(256, " pixels"),
    "blur": _Amount(16, " pixels"),
    "brightness": _FACTOR,
    "offset": _Amount(1),
    "contrast": _FACTOR,
    "gamma": _FACTOR,
}
_IN_PIXELS = {
    "shift": rs.Change("shift", "shift up to ±{} pixels along each axis", brief="±{} px"),
    "blur": rs.Change("blur", "blur up to {} pixels", brief="{} px"),
}


def _size(value: Any, field: "attrs.Attribute[Any]") -> float:
    real = isinstance(value, Real) and not isinstance(value, bool)
    usable = real and (value == 0 or 1e-6 <= value <= 1e6)
    require(usable, field.name, "be 0, or a size from 1e-6 to 1e6 that holds both ways", value)
    return float(value)


def _size_field() -> Any:
    return attrs.field(default=0.0, converter=attrs.Converter(_size, takes_field=True))


@attrs.frozen
class Camera(rs.Distortion):
    """Digital changes of a picture in [0, 1], alone or together, as it is or rounded to 8 bits.

    The rounding is to the nearest level, once, at the end. Truncation is not covered. A warp is
    refused on pictures that rsframe resized or cropped: photographs take the noise `Views`.

    Each argument is the size of that change, both ways, at radius 1. The changes with a size
    above 0 are the parameters, in this order. Below, t is a parameter times its size.

    Args:
        rotation: t degrees anticlockwise. This and the next three are one bilinear warp about the
            centre, with zeros around: first the shear, then the zoom, the rotation and the shift.
        zoom: by the factor 1 + t.
        shear: to the right, by tan(t degrees) times a point's depth below the centre.
        shift: two parameters, t pixels to the right and t pixels down.
        blur: a Gaussian of |t| pixels, cut off at ⌈3|t|⌉, with mirrored edges.
        brightness: the factor 1 + t. This and the next three are each clipped to [0, 1].
        offset: plus t.
        contrast: the factor 1 + t about the grey mean.
        gamma: the power 1 + t.
    """

    rotation: float = _size_field()
    zoom: float = _size_field()
    shear: float = _size_field()
    shift: float = _size_field()
    blur: float = _size_field()
    brightness: float = _size_field()
    offset: float = _size_field()
    contrast: float = _size_field()
    gamma: float = _size_field()

    def __attrs_post_init__(self) -> None:
        if not self._sizes():
            raise ValueError(
                "a camera needs the size of at least one change, as in camera:rotation=10. Its "
                f"changes are {', '.join(_CHANGES)}"
            )

    def _sizes(self) -> dict[str, float]:
        """The size of each change that is switched on."""
        return {change: size for change in _CHANGES if (size := getattr(self, change))}

    def _parameters(self) -> list[tuple[str, str]]:
        """Each parameter's name, and the change that it belongs to."""
        return [
            (name, change)
            for change in self._sizes()
            for name in (("right", "down") if change == "shift" else (change,))
        ]

    def _amounts(self, shifts: Array) -> dict[str, Array]:
        """Each parameter's t, shaped to go with (rows, channels, height, width)."""
        usable = shifts.ndim == 2 and shifts.shape[1] == self.parameters
        require(usable, "the parameters", f"be rows of {self.parameters}", tuple(shifts.shape))
        within = (abs(shifts) <= self.limit * (1 + 1e-6)).all()
        require(within, "the parameters", f"lie within the limit of ±{self.limit:g}", shifts)
        return {
            name: getattr(self, change) * shifts[:, k, None, None, None]
            for k, (name, change) in enumerate(self._parameters())
        }

    @property
    def parameters(self) -> int:
        return len(self._parameters())

    @property
    def limit(self) -> float:
        return min(_CHANGES[change].largest / size for change, size in self._sizes().items())

    @property
    def name(self) -> str:
        return f"camera {' with '.join(self._sizes())}"

    @property
    def units(self) -> str:
        sizes = (f"{name} {_written(name, size, '.12g')}" for name, size in self._sizes().items())
        return f"multiples of {' with '.join(sizes)}"

    def per_unit(self, shape: tuple[int, ...]) -> Mapping[str, float]:
        return {_change(name): _CHANGES[name].shown(size) for name, size in self._sizes().items()}

    def in_words(self, parameters: Sequence[float]) -> str:
        words = []
        for (name, change), one in zip(self._parameters(), parameters, strict=True):
            t = one * getattr(self, change)
            text = (
                _written(change, abs(t), ".4g") if name == "blur" else _written(change, t, "+.4g")
            )
            words.append(f"{change} {text}" if name == change else f"{change} {text} {name}")
        return " with ".join(words)

    @property
    def _warps(self) -> bool:
        return bool(self.rotation or self.zoom or self.shear or self.shift)

    def scope(self) -> str:
        if not self._warps:
            return ""
        return (
            "The change is a digital warp of the picture, with black around it. A camera that "
            "really turns, zooms or moves shows more of the scene there, and is not covered."
        )

    def fault_after(self, preprocessing: Mapping[str, Any]) -> str:
        if not (self._warps and (preprocessing.get("resize") or preprocessing.get("crop"))):
            return ""
        return (
            "The warp comes after the resize or the crop. A photograph that is turned, zoomed or "
            "moved first gives another picture, and can change its class within the radius. For "
            "photographs, train and certify with --noise views:rotation=10,zoom=0.1 and no threat."
        )

    def dimension(self, shape: tuple[int, ...]) -> int:
        image_shape(shape)
        return self.parameters

    def apply(self, batch: Array, shifts: Array) -> Array:
        xp, t = array_namespace(batch), self._amounts(shifts)
        x = xp.reshape(_pictures(batch), (len(batch), *image_shape(batch.shape[1:])))
        return xp.reshape(steps.photographed(x, t), batch.shape)

    def enclose(self, x: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        picture = _pictures(np.asarray(x, float)).reshape(image_shape(x.shape))
        low, high = np.asarray(low, float), np.asarray(high, float)
        require(low.shape == high.shape and np.all(low <= high), "low", "be at most high", low)
        least, most = self._amounts(low), self._amounts(high)
        below, above = np.empty((2, len(low), *picture.shape))
        rows = math.ceil(_CHUNK / picture.size)
        for start in range(0, len(low), rows):
            part = slice(start, start + rows)
            ranges = {name: (least[name][part], most[name][part]) for name in least}
            below[part], above[part] = enclosure.photographed(picture, ranges)
        return below.reshape(len(low), *x.shape), above.reshape(len(low), *x.shape)


def _change(name: str) -> rs.Change:
    size = "±{}" + _CHANGES[name].unit
    return _IN_PIXELS.get(name) or rs.Change(name, f"{name} up to {size}", brief=size)


def _written(change: str, amount: float, form: str) -> str:
    return f"{_CHANGES[change].shown(amount):{form}}{_CHANGES[change].unit}"


def _pictures(x: Array) -> Array:
    """Refuse pixels outside [0, 1], since clipping and rounding to 8 bits assume that scale."""
    xp = array_namespace(x)
    if not xp.all((x >= -_PIXEL_SLACK) & (x <= 1 + _PIXEL_SLACK)):
        raise ValueError(
            f"a camera changes pictures in [0, 1], but these pixels run from {xp.min(x):.4g} to "
            f"{xp.max(x):.4g}. Scale them to [0, 1], and leave normalising to --normalize"
        )
    return steps.clipped(x)
