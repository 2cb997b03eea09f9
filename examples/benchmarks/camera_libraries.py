"""How far other libraries' warps and changes of light lie from those of the digital camera.

It needs torchvision and opencv-python. A call is covered if each of its pictures lies within the
limits that the camera's certificate allows at the same parameters. Every third change is a corner
of the sizes.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import cv2  # type: ignore[import-not-found]
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from torchvision.transforms import InterpolationMode  # type: ignore[import-not-found]
from torchvision.transforms import functional as v1
from torchvision.transforms.v2 import functional as v2  # type: ignore[import-not-found]

import rsframe as rs
from rsframe_image import Camera

Picture = NDArray[Any]  # (channels, height, width), as floats from 0 to 1 or in 8 bits.
Pictures = Iterator[tuple[str, Picture]]
WARP = Camera(rotation=30, zoom=0.2, shear=10, shift=3)
LIGHT = Camera(blur=2, brightness=0.3, contrast=0.3, gamma=0.3)
WARP_SIZES = np.array([WARP.rotation, WARP.zoom, WARP.shear, WARP.shift, WARP.shift])
LIGHT_SIZES = np.array([LIGHT.blur, LIGHT.brightness, LIGHT.contrast, LIGHT.gamma])


def in_8_bits(x: Picture) -> Picture:
    return np.asarray(np.rint(255 * x), np.uint8)


def sources(x: Picture, amounts: NDArray[Any]) -> NDArray[Any]:
    """The 2×3 matrix that takes a result's (column, row, 1) to the place that it comes from."""
    turn, zoom, shear, *shift = amounts
    cos, sin = math.cos(math.radians(turn)), math.sin(math.radians(turn))
    sheared = np.array([[1, math.tan(math.radians(shear))], [0, 1]])
    back = np.linalg.inv((1 + zoom) * np.array([[cos, sin], [-sin, cos]]) @ sheared)
    centre = (np.array([x.shape[2], x.shape[1]]) - 1) / 2
    return np.column_stack([back, centre - back @ (centre + shift)])


def by_torchvision(x: Picture, amounts: NDArray[Any]) -> Pictures:
    turn, zoom, shear, *shift = amounts.tolist()
    calls = {
        "bilinear, floats": (x, "bilinear", None),
        "bilinear, 8 bits": (in_8_bits(x), "bilinear", None),
        "bilinear, floats, fill=0": (x, "bilinear", [0.0]),
        "nearest, floats": (x, "nearest", None),
    }
    for name, (given, mode, fill) in calls.items():
        for version, library in ("v1", v1), ("v2", v2):
            arguments = -turn, shift, 1 + zoom, [-shear, 0.0], InterpolationMode(mode), fill
            yield f"torchvision {version}, {name}", library.affine(torch.tensor(given), *arguments)


def by_opencv(x: Picture, amounts: NDArray[Any]) -> Pictures:
    matrix, flags = sources(x, amounts), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for name, given in ("floats", x), ("8 bits", in_8_bits(x)):
        last = np.ascontiguousarray(given.transpose(1, 2, 0))
        moved = cv2.warpAffine(last, matrix, (x.shape[2], x.shape[1]), flags=flags)
        yield f"OpenCV {cv2.__version__}, bilinear, {name}", np.atleast_3d(moved).transpose(2, 0, 1)


def by_pillow(x: Picture, amounts: NDArray[Any]) -> Pictures:
    matrix = sources(x, amounts)
    matrix[:, 2] += 0.5 - matrix[:, :2].sum(axis=1) / 2  # Pillow's pixels have centres at halves.
    arguments = Image.Transform.AFFINE, matrix.ravel().tolist(), Image.Resampling.BILINEAR
    channels = map(Image.fromarray, in_8_bits(x))
    moved = [np.asarray(one.transform(one.size, *arguments)) for one in channels]
    yield "Pillow, bilinear, 8 bits", np.stack(moved)


def by_scipy(x: Picture, amounts: NDArray[Any]) -> Pictures:
    matrix = sources(x, amounts)[::-1, [1, 0, 2]]  # SciPy has the row first.
    for mode in ("grid-constant", "constant"):
        moved = [ndimage.affine_transform(one, matrix, order=1, mode=mode) for one in x]
        yield f"SciPy, order=1, {mode}", np.stack(moved)


def lit_by_torchvision(x: Picture, amounts: NDArray[Any]) -> Pictures:
    blur, brightness, contrast, gamma = amounts.tolist()
    for name, given in ("floats", x), ("8 bits", in_8_bits(x)):
        for version, library in ("v1", v1), ("v2", v2):
            kernel = [2 * math.ceil(3 * abs(blur)) + 1] * 2
            lit = library.gaussian_blur(torch.tensor(given), kernel, [abs(blur)] * 2)
            lit = library.adjust_brightness(lit, 1 + brightness)
            lit = library.adjust_gamma(library.adjust_contrast(lit, 1 + contrast), 1 + gamma)
            yield f"torchvision {version}, blur and light, {name}", lit


def measure(source: str, tries: int, side: int | None, seed: int) -> None:
    data, rng = rs.load_data(source, resize=side, crop=side), np.random.default_rng(seed)
    covered, distances = defaultdict[str, int](int), defaultdict[str, list[float]](list)
    kinds = [
        (WARP, WARP_SIZES, [by_torchvision, by_opencv, by_pillow, by_scipy]),
        (LIGHT, LIGHT_SIZES, [lit_by_torchvision]),
    ]
    for number, index in enumerate(rng.integers(len(data), size=tries)):
        x = data.input(index).astype(np.float32)
        x = x.reshape(-1, *x.shape[-2:])
        for camera, sizes, libraries in kinds:
            shape = 1, camera.parameters
            at = rng.uniform(-1, 1, shape) if number % 3 else rng.choice([-1.0, 1.0], shape)
            exact = camera.apply(x[None].astype(float), at)[0]
            (below,), (above,) = camera.enclose(x.astype(float), at, at)
            for library in libraries:
                for name, result in library(x, at[0] * sizes):
                    found = np.asarray(result)
                    found = found / 255 if found.dtype == np.uint8 else found
                    covered[name] += bool(np.all((below <= found) & (found <= above)))
                    nearest = (
                        np.linalg.norm(found - one) for one in (exact, in_8_bits(exact) / 255)
                    )
                    distances[name].append(float(min(nearest)))
    print(f"\n{source}, {tries} tries at {'×'.join(map(str, x.shape))}:\n")
    print("| Call | Covered | Median distance | Largest |\n|---|---|---|---|")
    for name, seen in distances.items():
        print(f"| {name} | {covered[name]} | {np.median(seen):.3g} | {max(seen):.3g} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help="each as for --data")
    parser.add_argument("--tries", type=int, default=300)
    parser.add_argument("--side", type=int, help="to resize and crop a folder's pictures")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    for source in flags.data:
        measure(source, flags.tries, flags.side, flags.seed)
