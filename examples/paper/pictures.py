"""What the paper's pictures share: a command line, a canvas, and regions of the plane."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

BLUE, ORANGE, GREEN, GREY = "#56B4E9", "#E69F00", "#009E73", "#D0D0D0"


@contextmanager
def panels(about: str | None, count: int, height: float = 3.4) -> Iterator[list[Any]]:
    """A row of axes, saved to the file that the command line names."""
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("out", help="the picture to write")
    out, figure = parser.parse_args().out, Figure((3.6 * count, height), layout="compressed")
    yield list(figure.subplots(1, count, squeeze=False)[0])
    figure.savefig(out, dpi=120)


def plane(left: float, right: float, half_height: float) -> Any:
    """A grid of points, of shape (rows, columns, 2)."""
    along, across = np.linspace(left, right, 500), np.linspace(-half_height, half_height, 500)
    return np.stack(np.meshgrid(along, across), axis=-1)


def inside(boundary: Any, points: Any) -> Any:
    return boundary(points.reshape(-1, 2)).reshape(points.shape[:2]) == 0


def shade(axes: Any, points: Any, region: Any, colour: str) -> None:
    axes.contourf(points[..., 0], points[..., 1], region, [0.5, 1.5], colors=[colour])
    axes.set(aspect="equal", xticks=[], yticks=[])


def circle(axes: Any, centre: float, radius: float, style: str = "-") -> None:
    axes.add_patch(Circle((centre, 0), radius, fill=False, linestyle=style))
    axes.plot(centre, 0, "k.")
