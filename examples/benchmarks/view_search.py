"""How many photographs of a run under views does a search leave unbroken?

    python view_search.py RUN MODEL WEIGHTS FOLDER [PRECISION]

Each photograph is really changed by Pillow, to every corner of the run's sizes. It is broken once
the deployed model answers with another class than the true one. No certificate can do better than
the share that is left, and no certified photograph may be broken.
"""

import itertools
import math
import sys
from pathlib import Path

from PIL import Image, ImageEnhance

import rsframe as rs


def retaken(picture: Image.Image, rotation: float, zoom: float, brightness: float) -> Image.Image:
    cos, sin = (part(math.radians(rotation)) / (1 + zoom) for part in (math.cos, math.sin))
    x, y = picture.width / 2, picture.height / 2
    matrix = cos, -sin, x - cos * x + sin * y, sin, cos, y - sin * x - cos * y
    moved = picture.transform(
        picture.size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC
    )
    return ImageEnhance.Brightness(moved).enhance(1 + brightness)


def main(path: str, model: str, weights: str, folder: str, precision: str | None = None) -> None:
    run, files = rs.load_run(path), sorted(Path(folder).glob("*/*"))
    h = rs.load_model(model, weights=weights, precision=precision)
    smoothed = rs.Smoothed.from_run(path, h)
    options = run.header["noise"]["parameters"]
    ends = [(-options[name], options[name]) for name in ("rotation", "zoom", "brightness")]
    unbroken = certified = false = 0
    for row in run.rows:
        picture = Image.open(files[row.index]).convert("RGB")
        changed = (retaken(picture, *sizes) for sizes in [(0, 0, 0), *itertools.product(*ends)])
        holds = all(smoothed.predict(one, n=100, seed=0) in (None, row.label) for one in changed)
        claimed = bool(row.correct and row.radius >= 1)
        unbroken, certified, false = (
            unbroken + holds,
            certified + claimed,
            false + (claimed > holds),
        )
    print(
        f"Of {len(run.rows)}: {unbroken} unbroken, {certified} certified, {false} of those broken"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
