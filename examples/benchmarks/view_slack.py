"""How often a library's real turn, zoom and exposure leave a photograph's views within its slack.

It needs torchvision and opencv-python. A try is a photograph, a change and a few views. A third
of the changes are corners of the sizes, a third are uniform within them, and a third are slight.
One view of each try is a corner of the window.
"""

import argparse
import io
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2  # type: ignore[import-not-found]
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageEnhance
from torchvision.transforms import InterpolationMode  # type: ignore[import-not-found]
from torchvision.transforms.v2 import functional  # type: ignore[import-not-found]

from rsframe_image import Views
from rsframe_image.view_slack import slack_of

Pictures = Iterator[tuple[str, Image.Image]]
VIEWS = 4  # Of each try. The try counts as within the slack only if all of them are.


def by_pillow(picture: Image.Image, turn: float, zoom: float, gain: float) -> Pictures:
    cos, sin = math.cos(math.radians(turn)) / zoom, math.sin(math.radians(turn)) / zoom
    (width, height), filters = picture.size, Image.Resampling
    x, y = width / 2, height / 2
    matrix = cos, -sin, x - cos * x + sin * y, sin, cos, y - sin * x - cos * y
    moved = {
        name: picture.transform(picture.size, Image.Transform.AFFINE, matrix, filters[name.upper()])
        for name in ("nearest", "bilinear", "bicubic")
    }
    # Pillow has Lanczos only for resizing. The black border is what zooming out reaches into.
    turned = picture.rotate(turn, filters.BICUBIC).crop((-width, -height, 2 * width, 2 * height))
    box = (3 - 1 / zoom) * x, (3 - 1 / zoom) * y, (3 + 1 / zoom) * x, (3 + 1 / zoom) * y
    moved["bicubic turn, then Lanczos zoom"] = turned.resize(picture.size, filters.LANCZOS, box)
    for name, one in moved.items():
        yield f"Pillow, {name}", ImageEnhance.Brightness(one).enhance(gain)


def by_torchvision(picture: Image.Image, turn: float, zoom: float, gain: float) -> Pictures:
    """On tensors of 8 bits. A Pillow picture is handed to Pillow."""
    tensor = functional.pil_to_tensor(picture)
    for name in ("nearest", "bilinear"):
        moved = functional.affine(tensor, -turn, [0, 0], zoom, [0, 0], InterpolationMode(name))
        exposed = functional.adjust_brightness(moved, gain)
        yield f"torchvision, {name}", functional.to_pil_image(exposed)


def by_opencv(picture: Image.Image, turn: float, zoom: float, gain: float) -> Pictures:
    centre = (picture.width - 1) / 2, (picture.height - 1) / 2
    matrix = cv2.getRotationMatrix2D(centre, turn, zoom)
    filters = {
        "nearest": cv2.INTER_NEAREST,
        "bilinear": cv2.INTER_LINEAR,
        "bicubic": cv2.INTER_CUBIC,
        "Lanczos": cv2.INTER_LANCZOS4,
    }
    for name, flag in filters.items():
        moved = cv2.warpAffine(np.asarray(picture), matrix, picture.size, flags=flag)
        yield f"OpenCV, {name}", Image.fromarray(cv2.convertScaleAbs(moved, alpha=gain))


def compressed(picture: Image.Image, quality: int | None) -> Image.Image:
    if quality is None:
        return picture
    picture.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def array(picture: Image.Image) -> NDArray[Any]:
    return np.ascontiguousarray(np.asarray(picture, np.float32).transpose(2, 0, 1) / 255)


def views(noise: Views, picture: Image.Image, at: NDArray[Any]) -> NDArray[Any]:
    prepared = noise.prepared(array(picture)[None])
    every = np.broadcast_to(prepared, (len(at), *prepared.shape[1:]))
    return np.asarray(noise.views(every, at)).reshape(len(at), -1)


def measure(noise: Views, folder: Path, tries: int, qualities: list[int], seed: int) -> None:
    rng, suffixes = np.random.default_rng(seed), Image.registered_extensions()
    files = sorted(file for file in folder.rglob("*") if file.suffix.lower() in suffixes)
    shares, slacks = defaultdict[tuple[str, int | None], list[float]](list), []
    for number, place in enumerate(np.resize(rng.permutation(len(files)), tries)):
        picture = Image.open(files[place]).convert("RGB")
        slacks.append(slack_of(noise, array(picture)))
        change = rng.uniform(-1, 1, 3) if number % 3 else rng.choice([-1.0, 1.0], 3)
        if number % 3 == 2:
            change *= 10 ** rng.uniform(-2, 0, 3)
        at = rng.uniform(noise.window[0], noise.window[1], (VIEWS, 3))
        at[0] = np.sign(at[0]) * noise.window[1]
        expected = views(noise, picture, at + noise.parameters(change))
        turn, zoom, gain = (change * noise.sizes + [0, 1, 1]).tolist()
        for library in (by_pillow, by_torchvision, by_opencv):
            for name, changed in library(picture, turn, zoom, gain):
                for quality in (None, *qualities):
                    found = views(noise, compressed(changed, quality), at)
                    distance = np.linalg.norm(found - expected, axis=1).max()
                    shares[name, quality].append(distance / slacks[-1])
    levels = 255 * np.percentile(slacks, [0, 50, 100]) / math.sqrt(expected.shape[1])
    print(f"\n{folder}: the least, median and largest slack are {levels.round(2)} grey levels.")
    print(f"Of {tries} tries, those within it, and the largest distance as a multiple of it:\n")
    print("| Pipeline | Not compressed |" + "".join(f" JPEG {one} |" for one in qualities))
    print("|---" * (2 + len(qualities)) + "|")
    for name in dict.fromkeys(name for name, _ in shares):
        rows = (np.array(shares[name, quality]) for quality in (None, *qualities))
        cells = (f"{(one <= 1).sum()} ({one.max():.2f})" for one in rows)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each holds photographs")
    parser.add_argument("--sizes", nargs=3, type=float, default=[10, 0.1, 0.2], help="of Views")
    parser.add_argument("--jpeg", nargs="*", type=int, default=[90, 75], help="the qualities")
    parser.add_argument("--tries", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    for folder in flags.folders:
        measure(Views(*flags.sizes), folder, flags.tries, flags.jpeg, flags.seed)
