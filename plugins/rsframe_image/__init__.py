"""Threats to images: a camera's changes, stickers, and idealised changes of light and place.

An image is (channels, height, width), or (height, width).
"""

from typing import Any

import rsframe as rs
from rsframe_image.bands import Bands
from rsframe_image.camera import Camera
from rsframe_image.double_mask import DoubleMask
from rsframe_image.double_mask_nc import DoubleMaskNC, MaskVotes, SquareSticker
from rsframe_image.double_mask_proof import prove_two_masks
from rsframe_image.lead import Lead
from rsframe_image.retaken import Retaken
from rsframe_image.sticker import BandVotes, Sticker, StickerNC
from rsframe_image.subspaces import Brightness, ColorCast, Lighting, Patch
from rsframe_image.transforms import Contrast, Rotation, Translation
from rsframe_image.views import Views
from rsframe_image.window_nc import WindowNC
from rsframe_image.window_proof import prove_window
from rsframe_image.window_votes import WindowVotes

__all__ = [
    "Bands",
    "Brightness",
    "Camera",
    "ColorCast",
    "Contrast",
    "DoubleMask",
    "DoubleMaskNC",
    "Lead",
    "Lighting",
    "Patch",
    "Retaken",
    "Rotation",
    "SquareSticker",
    "Sticker",
    "StickerNC",
    "Translation",
    "Views",
    "WindowNC",
]


@rs.hookimpl
def rsframe_threats() -> dict[str, type[rs.Threat]]:
    return {
        "camera": Camera,
        "brightness": Brightness,
        "color-cast": ColorCast,
        "lighting": Lighting,
        "patch": Patch,
        "translation": Translation,
        "contrast": Contrast,
        "rotation": Rotation,
        "sticker": Sticker,
        "square-sticker": SquareSticker,
        "retaken": Retaken,
    }


@rs.hookimpl
def rsframe_noises() -> dict[str, type[rs.Noise]]:
    return {"bands": Bands, "double-mask": DoubleMask, "views": Views}


@rs.hookimpl
def rsframe_certifiers() -> dict[str, type[rs.Certifier]]:
    return {"sticker": StickerNC, "double-mask": DoubleMaskNC, "window": WindowNC}


@rs.hookimpl
def rsframe_measurements() -> dict[str, type]:
    return {"band-votes": BandVotes, "mask-votes": MaskVotes, "window-votes": WindowVotes}


@rs.hookimpl
def rsframe_proofs() -> dict[str, Any]:
    return {"mask-votes": prove_two_masks, "window-votes": prove_window}


@rs.hookimpl
def rsframe_objectives() -> dict[str, type[rs.Objective]]:
    return {"lead": Lead}
