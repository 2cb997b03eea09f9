"""A cell's reach, against the distances of its results and against each of its parts."""

import itertools

import attrs
import numpy as np
import pytest

import rsframe as rs
from rsframe.bounds.reach import anchors_and_reaches
from rsframe_image import Camera

ZERO, ONE = np.zeros((1, 1)), np.ones((1, 1))


@attrs.frozen
class Spike(rs.Distortion):
    """Moves a point right, and at the parameter `place` also up by 3.

    The enclosure is too high by the box's width, so a wide box is looser than its parts.
    """

    place: float
    parameters = 1

    def apply(self, batch, shifts):
        return batch + np.c_[shifts, 3 * (shifts == self.place)]

    def enclose(self, x, low, high):
        spiked = (low <= self.place) & (self.place <= high)
        return x + np.c_[low, 0 * low], x + np.c_[high, 3 * spiked + high - low]


@pytest.mark.parametrize("part", range(8))
def test_any_one_part_can_decide_the_reach(part):
    reach = anchors_and_reaches(Spike((part + 0.5) / 8), np.zeros(2), ZERO, ONE)[1][0]
    assert reach == pytest.approx(np.hypot((abs(part - 3.5) + 0.5) / 8, 3 + 1 / 8))


@pytest.mark.parametrize(
    "camera, shape",
    [
        (Camera(rotation=20), (3, 70, 130)),
        (Camera(blur=2), (1, 9, 8)),
        (Camera(zoom=0.2, shear=9), (2, 9, 8)),
    ],
    ids=["large", "blur", "two"],
)
def test_no_result_of_a_cell_lies_beyond_its_reach(camera, shape):
    rng, count = np.random.default_rng(0), camera.parameters
    x, low = rng.random(shape), rng.uniform(-0.5, 0.3, (3, count))
    high = low + np.c_[[0.003, 0.03, 0.6]]
    shares = np.array(list(itertools.product(np.linspace(0, 1, 9), repeat=count)))
    for start, end, anchor, reach in zip(
        low, high, *anchors_and_reaches(camera, x, low, high), strict=True
    ):
        found = camera.apply(np.stack([x] * len(shares)), start + shares * (end - start))
        found = np.concatenate([found, np.round(255 * found) / 255]).reshape(-1, x.size)
        assert 0.4 * reach < np.linalg.norm(found - anchor, axis=1).max() <= reach
