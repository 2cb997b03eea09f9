"""Noise on a camera's parameters: the model sees views that are turned, zoomed and exposed."""

import math
from numbers import Integral, Real

import attrs
import numpy as np
from array_api_compat import array_namespace, device

import rsframe as rs
from rsframe.numerics import Array, Floats, positive, require
from rsframe_image.layout import image_shape
from rsframe_image.view_filters import reduced, viewed

CHANGES = {"rotation": 180, "zoom": 0.5, "brightness": 0.5}  # Each with its largest size.
# The range of each change is cut into cells, and the smoothed model's window is so many cells wide,
# which must divide them.
# A narrower window takes more queries. But in zoom it leaves a wider disc, and in exposure it clips
# less of a bright picture, and the model is right more often for both.
CELLS, WINDOW_CELLS = 16, np.array([16, 8, 8])
_SIZES = range(16, 513)
_IN_CACHE = 8  # The views that a processor makes at a time.


@attrs.frozen
class Views(rs.Noise):
    """A view of the picture's central disc, turned, zoomed and exposed at random, with noise on it.

    A picture has any size, and values from 0 to 1. A draw starts with the view's three parameters:
    the angle in degrees, and the logarithms of the zoom and of the exposure. Changes add up in
    those. The parameters are uniform on a box about 0, the window, which grows with the sizes.

    Args:
        rotation: the turn to certify, in degrees either way.
        zoom: to certify any factor from 1 − `zoom` to 1 + `zoom`.
        brightness: likewise, for the exposure.
        size: the side of a view, in pixels.
        sigma: that of the Gaussian noise on a view, which takes up resampling and rounding.
            By default it is 0.17 at the size 64, and in proportion at another.
    """

    default_certifier = "window"

    rotation: float = 0
    zoom: float = 0
    brightness: float = 0
    size: int = 64
    sigma: float = attrs.field(validator=positive)

    @sigma.default
    def _usual_sigma(self) -> float:
        """A little above the slack of a usual photograph, which grows with the view's side."""
        return 0.17 * self.size / 64 if isinstance(self.size, Integral) else 0.17

    def __attrs_post_init__(self) -> None:
        for name, largest in CHANGES.items():
            value = getattr(self, name)
            real = isinstance(value, Real) and not isinstance(value, bool)
            usable = real and (value == 0 or 1e-3 <= value <= largest)
            require(usable, name, f"be 0, or a size from 0.001 to {largest}", value)
        if not any(self.sizes):
            raise ValueError(
                "views need the size of at least one change, as in views:rotation=10. The changes "
                f"are {', '.join(CHANGES)}"
            )
        usable = isinstance(self.size, Integral) and self.size in _SIZES
        require(usable, "size", f"be a whole number from {_SIZES[0]} to {_SIZES[-1]}", self.size)

    @property
    def sizes(self) -> Floats:
        """Those of the rotation, the zoom and the exposure."""
        return np.array([getattr(self, name) for name in CHANGES], float)

    def parameters(self, shares: Floats) -> Floats:
        """The parameters of the changes that are these shares, from −1 to 1, of the sizes."""
        amounts = shares * self.sizes
        return np.concatenate([amounts[..., :1], np.log1p(amounts[..., 1:])], axis=-1)

    @property
    def changes(self) -> Floats:
        """The lowest and the highest parameters of the changes to certify."""
        return self.parameters(np.array([[-1.0], [1.0]]))

    @property
    def window(self) -> Floats:
        """The lowest and the highest parameters of the smoothed model's views."""
        low, high = self.changes
        return np.outer([-0.5, 0.5], (high - low) * WINDOW_CELLS / CELLS)

    @property
    def field(self) -> float:
        """The width of the disc, as a share of the picture's shorter side.

        The widest view of a picture that was zoomed out still lies within what that picture shows.
        """
        return math.exp(self.changes[0, 1] + self.window[0, 1])

    def _drawn_from(self) -> Floats:
        return self.window

    def draw_size(self, shape: tuple[int, ...]) -> int:
        return len(CHANGES) + image_shape(shape)[0] * int(self.size) ** 2

    def sample(self, stream: rs.Stream, count: int, dim: int) -> Array:
        draws = stream.normal((count, dim))
        draws *= float(self.sigma)
        for axis, (low, high) in enumerate(self._drawn_from().T.tolist()):
            draws[:, axis] = low + (high - low) * stream.uniform((count,))
        return draws

    def prepared(self, batch: Array) -> Array:
        xp = array_namespace(batch)
        image_shape(tuple(batch.shape[1:]))
        rule = "hold floats from 0 to 1 (8-bit pixels: divide by 255)"
        require(xp.isdtype(batch.dtype, "real floating"), "a picture", rule, batch.dtype)
        wide = xp.astype(batch, xp.result_type(batch.dtype, xp.float32), copy=False)
        return reduced(wide, 2 * int(self.size))

    def views(self, batch: Array, parameters: Array) -> Array:
        """Each picture's view at its row of `parameters`, without noise."""
        xp, pictures, size = array_namespace(batch), self.prepared(batch), int(self.size)
        parameters = xp.astype(parameters, pictures.dtype)
        turn, zoom, exposure = (parameters[:, axis] for axis in range(len(CHANGES)))
        # White is what the darkest view makes of a saturated pixel. So a view hardly shows whether
        # a brighter exposure clipped that pixel before. The slack takes up the rest.
        white = math.exp(self.window[0, 2])
        pictures = pictures if batch.ndim == 4 else pictures[:, None]
        each = pictures, turn * (math.pi / 180), self.field * xp.exp(-zoom), xp.exp(exposure)
        step = _IN_CACHE if str(device(batch)) == "cpu" else len(batch)
        parts = ([one[k : k + step] for one in each] for k in range(0, len(batch), step))
        found = xp.concat([viewed(*part, white=white, size=size) for part in parts])
        return found if batch.ndim == 4 else found[:, 0]

    def queries(self, batch: Array, draws: Array) -> Array:
        found = self.views(batch, draws[:, : len(CHANGES)])
        return found + array_namespace(batch).reshape(draws[:, len(CHANGES) :], found.shape)

    def noiseless(self, batch: Array) -> Array:
        xp = array_namespace(batch)
        nothing = xp.zeros((len(batch), len(CHANGES)), device=device(batch))
        return self.views(batch, nothing)

    def for_training(self) -> rs.Noise:
        return _EveryWindow(**attrs.asdict(self))

    def worst_case(self, p: float, shift: float, dim: int, norm: float) -> float:
        raise ValueError(f"{self} bounds no norm: use WindowNC (--certifier window)")

    def in_words(self) -> str:
        return "cut to a disc at its centre, changed a little at random, and with random noise"

    def check_model(self, h: rs.BaseClassifier) -> None:
        h.task.require_one_class(str(self))


@attrs.frozen(repr=False)
class _EveryWindow(Views):
    """The views that a certificate asks about: those of the picture after any of the changes."""

    def _drawn_from(self) -> Floats:
        return self.changes + self.window

    def __repr__(self) -> str:
        """Messages name the noise that the user gave."""
        return repr(Views(**attrs.asdict(self)))
