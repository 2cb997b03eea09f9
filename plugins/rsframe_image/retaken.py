"""The threat that views certify: a photograph that is taken again."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

import rsframe as rs
from rsframe.numerics import Array, Floats, require
from rsframe_image.camera import Camera
from rsframe_image.views import CHANGES, Views

_LONGEST_DRAWN = 1024  # The side up to which a photograph's changes are drawn from every pixel.


@attrs.frozen
class Retaken(rs.Threat):
    """A camera that turns about its axis, zooms and changes its exposure. `WindowNC` certifies it.

    The sizes are those of the noise `Views`. `apply` only imitates such a change.
    """

    name = "a photograph taken again"
    composes = holds_noise = False
    limit = 1.0

    rotation: float = attrs.field(default=0.0, converter=float)
    zoom: float = attrs.field(default=0.0, converter=float)
    brightness: float = attrs.field(default=0.0, converter=float)

    @property
    def _camera(self) -> Camera:
        return Camera(**attrs.asdict(self))

    @property
    def units(self) -> str:
        return self._camera.units

    def dimension(self, shape: tuple[int, ...]) -> int:
        return self._camera.dimension(shape)

    def apply(self, batch: Array, shifts: Array) -> Array:
        return self._camera.apply(batch, shifts)

    def per_unit(self, shape: tuple[int, ...]) -> Mapping[str, float]:
        return self._camera.per_unit(shape)

    def in_words(self, parameters: Sequence[float]) -> str:
        return self._camera.in_words(parameters)

    def examples(self, x: Floats, radius: float, norm: float) -> Sequence[tuple[str, Floats]]:
        step = 1 + max(x.shape) // _LONGEST_DRAWN
        return super().examples(x[..., ::step, ::step], radius, norm)

    def check(self, noise: rs.Noise, norm: float) -> None:
        # A subclass might draw its views otherwise than the bound assumes.
        same = type(noise) is Views and all(getattr(noise, k) == getattr(self, k) for k in CHANGES)
        require(same, "noise", f"be Views with the sizes of {self}", noise)

    def assumptions(self) -> tuple[str, ...]:
        return ()

    def fault_after(self, preprocessing: Mapping[str, Any]) -> str:
        if not (self.rotation and isinstance(preprocessing.get("resize"), list)):
            return ""
        return (
            "A turn of a stretched picture is no turn of the photograph. Leave out the resize, "
            "since views take pictures of any size."
        )

    def scope(self) -> str:
        return (
            "The model sees only a disc at the centre of the picture: all outside it is not looked "
            "at. A camera that is moved or tilted is not covered, nor is a change of the scene, "
            "nor a picture that was stretched beforehand. After the change, each view may differ "
            "from the ideal one by a slack, which each certificate states in grey levels. Those "
            "are the view's, which is blurred and has its contrast evened out. It is "
            "measured, not proved, that one bilinear, bicubic or Lanczos warp about the exact "
            "centre, with rounding, stays within that slack. Nearest-neighbour resampling, a crop "
            "that is half a pixel off centre, and JPEG compression were seen to exceed it, and are "
            "not covered. Nor is a sensor's noise."
        )
