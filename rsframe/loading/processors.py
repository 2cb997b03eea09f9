"""What a Hugging Face image processor does to a picture, as data that needs no transformers."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image

from rsframe.data.geometry import Geometry
from rsframe.data.images import pixels

_TRIAL_SIZES = ((331, 250), (97, 140))  # Wide and tall, with odd margins for a crop to round.


def geometry_of(processor: Any, channels: int) -> Geometry | None:
    """The geometry that gives the processor's own pixels on trial pictures; `None` if none does.

    Processors read the same settings in different ways, so the settings only suggest candidates.
    """
    rng = np.random.default_rng(0)
    trials = [
        Image.fromarray(rng.integers(0, 256, (height, width, channels), np.uint8).squeeze())
        for width, height in _TRIAL_SIZES
    ]
    try:
        plain = {"do_rescale": False, "do_normalize": False, "return_tensors": "np"}
        wanted = [processor(one, **plain)["pixel_values"][0] for one in trials]
    except (ValueError, AttributeError):  # How processors refuse settings that are not theirs.
        return None
    shapes = {one.shape[1:] for one in wanted}
    for geometry in _candidates(processor, list(shapes.pop()) if len(shapes) == 1 else None):
        with suppress(ValueError):  # The candidate's crop is larger than its resized picture.
            found = (pixels(geometry.applied(one), channels) for one in trials)
            if all(map(np.array_equal, found, wanted)):
                return geometry
    return None


def geometry_of_timm(settings: Mapping[str, Any]) -> Geometry | None:
    """What timm does for testing, if its `pretrained_cfg` asks for a central square."""
    *_, height, width = settings.get("input_size") or (0, 1)
    name = settings.get("interpolation")
    central = settings.get("crop_mode", "center") == "center"
    if not (central and height == width and name in ("bilinear", "bicubic")):
        return None
    shorter = int(height / (settings.get("crop_pct") or 0.875))
    return Geometry(shorter, height, name) if shorter >= height else None


def _candidates(processor: Any, final: list[int] | None) -> Iterator[Geometry]:
    """`final` is the height and width of the processor's results, if they are all alike."""
    size, resample = dict(processor.size or {}), getattr(processor, "resample", None)
    name = Image.Resampling(Image.Resampling.BILINEAR if resample is None else resample).name
    crop = final[0] if final and final[0] == final[1] else final
    if final:
        yield Geometry(final, None, name.lower())
    # Some enlarge `size` so that the crop keeps this share of it; LeViT's share is always 7/8.
    for share in (1, getattr(processor, "crop_pct", None) or 7 / 8):
        sides = [int(size[key] / share) for key in ("height", "width") if size.get(key)]
        shorter = int((size.get("shortest_edge") or size.get("height") or 0) / share)
        for resize in (sides, shorter, None):
            yield Geometry(resize or None, crop, name.lower(), "down" if crop else None)
