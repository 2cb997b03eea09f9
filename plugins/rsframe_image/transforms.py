"""Transforms of an image. The noise is in their parameters, and none is added to the pixels."""

import math
from collections.abc import Sequence
from functools import lru_cache

import attrs
import numpy as np
from array_api_compat import array_namespace

import rsframe as rs
from rsframe.numerics import Array, Floats, constant
from rsframe_image.camera_steps import warped
from rsframe_image.layout import image_shape


@lru_cache(maxsize=16)
def _waves(size: int, kept: int) -> Floats:
    """The first `kept` Fourier terms along an axis: radians per pixel, and whether each stays."""
    frequencies = np.fft.fftfreq(size)[:kept]
    return np.stack([2 * np.pi * frequencies, np.abs(frequencies) < 0.5 - 0.25 / size])


@attrs.frozen
class Translation(rs.Transform):
    """A shift of the picture to the right and down, in pixels. What leaves comes back opposite.

    Parts of a pixel come from Fourier phases. The finest wave of an even side has no phase, so it
    is removed. Then shifts compose exactly, and the radius covers `roll` by whole pixels too.
    """

    parameters = 2
    units = "pixels"

    @property
    def name(self) -> str:
        return f"wrap-around {super().name}"

    def in_words(self, parameters: Sequence[float]) -> str:
        return "{:.4g} pixels right and {:.4g} down".format(*parameters)

    def scope(self) -> str:
        return (
            "The shift is digital: what leaves one side of the picture comes back at the other. A "
            "camera that really moves is not covered."
        )

    def apply(self, batch: Array, shifts: Array) -> Array:
        xp, (_, height, width) = array_namespace(batch), image_shape(batch.shape[1:])

        def phases(amounts: Array, size: int, kept: int) -> Array:
            radians, stays = constant(_waves(size, kept), shifts)
            return xp.exp(-1j * (amounts[:, None] * radians)) * stays

        across, down = (
            phases(shifts[:, 0], width, width // 2 + 1),
            phases(shifts[:, 1], height, height),
        )
        spectrum = xp.fft.rfftn(xp.reshape(batch, (len(batch), -1, height, width)), axes=(2, 3))
        moved = spectrum * (down[:, None, :, None] * across[:, None, None, :])
        return xp.reshape(xp.fft.irfftn(moved, s=(height, width), axes=(2, 3)), batch.shape)


@attrs.frozen
class Contrast(rs.Transform):
    """Each pixel's distance from the image's mean, times a factor. Nothing is clipped."""

    parameters = 1
    units = "the natural logarithm of the factor"
    limit = 8.0  # A factor of 3,000, well short of where a model's numbers overflow.

    @property
    def name(self) -> str:
        return f"unclipped {super().name}"

    def in_words(self, parameters: Sequence[float]) -> str:
        return f"contrast times {math.exp(parameters[0]):.4g}"

    def apply(self, batch: Array, shifts: Array) -> Array:
        xp = array_namespace(batch)
        flat = xp.reshape(batch, (len(batch), -1))
        mean = xp.mean(flat, axis=1, keepdims=True)
        return xp.reshape(mean + xp.exp(shifts) * (flat - mean), batch.shape)


@attrs.frozen
class Rotation(rs.Transform):
    """Noise in the angle of a turn, in degrees. Certifying is refused: use `Camera(rotation=…)`.

    Each turn blurs the picture and cuts its corners, so turns do not compose, and a class can
    change within the radius. The class is here so that runs that were stored under it open.
    """

    parameters = 1
    units = "degrees"
    composes = False
    limit = 360.0

    @property
    def name(self) -> str:
        return f"{super().name}, if turns composed"

    def scope(self) -> str:
        return "The turn is a digital warp of the picture, with black around it."

    def require_certifiable(self) -> None:
        raise ValueError(
            "a certificate under rotation would assume that turns compose, which is false. Use "
            "camera:rotation=DEGREES, or Camera(rotation=…), with a sigma in the pixels' units. "
            "For photographs, use the noise views:rotation=DEGREES"
        )

    def assumptions(self) -> tuple[str, ...]:
        return (
            "One turn after another is taken for the two in one. That is known to be false, so "
            "the class can change within the radius; certify again under camera:rotation=DEGREES.",
        )

    def apply(self, batch: Array, shifts: Array) -> Array:
        xp = array_namespace(batch)
        x = xp.reshape(batch, (len(batch), *image_shape(batch.shape[1:])))
        return xp.reshape(warped(x, {"rotation": shifts[:, :, None, None]}), batch.shape)
