"""Data that the model was not made for is refused, and its units are told."""

import attrs
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression

import rsframe as rs
from helpers import IMAGES, below
from rsframe.data.checks import require_suitable
from rsframe.data.matching import matched
from rsframe_gaussian import Gaussian

PIXELS = np.load(IMAGES)["x"][:4].astype(float)
X, Y = np.eye(3)[[0, 1, 2] * 2], np.arange(6) % 3
SCORES = rs.FunctionClassifier(lambda z: z)
LABELS = rs.FunctionClassifier(lambda z: z.argmax(axis=1))


def run(h, data, sigma=0.1):
    return rs.run(rs.NC(Gaussian(sigma), n=50, n0=10, probes=()), h, data, seed=0, progress=False)


def right(h, data):
    return all(row.correct for row in run(h, data).rows)


@pytest.mark.parametrize("data", [PIXELS, pd.DataFrame(PIXELS.reshape(4, -1)).add_prefix("p")])
def test_pixels_up_to_255(data):
    with pytest.raises(ValueError, match="--divide-by 255"):
        run(below(1), data)
    run(below(1), rs.load_data(data, divide_by=1)), run(below(1), data, sigma=64)


def test_a_run_knows_the_range_and_units_of_its_data():
    for data, units in (
        (PIXELS / 255, "pixels from 0 to 1"),
        (PIXELS / 64 - 1, "normalised values"),
        (np.random.default_rng(0).normal(size=(2, 12, 32)), None),
    ):
        described = run(below(1), data).header["data"]
        assert (described["range"], described["units"]) == ([data.min(), data.max()], units)


@pytest.mark.parametrize("h", [SCORES, LABELS])
def test_labels_that_count_from_one(h):
    for data in (X, Y + 1), list(zip(X, Y + 1, strict=True)):
        with pytest.raises(ValueError, match="--class-map natural"):
            run(h, data)
        assert right(h, rs.load_data(data, class_map="natural"))


def test_an_estimator_whose_labels_count_from_one():
    model = LogisticRegression(C=100).fit(X, Y + 1)
    assert right(rs.FunctionClassifier(model.predict), (X, Y + 1))
    assert right(rs.FunctionClassifier(model.predict_proba), (X, Y + 1))
    assert right(rs.FunctionClassifier(model.predict_proba), (X, Y))
    with pytest.raises(ValueError, match="label 0"):
        run(rs.FunctionClassifier(model.predict), (X, Y))
    with pytest.raises(ValueError, match="--class-map numbers"):
        run(rs.FunctionClassifier(model.predict_proba), (X[:2], [1, 2]))


@pytest.mark.parametrize(
    "h", [SCORES, LABELS, rs.FunctionClassifier(LogisticRegression(C=100).fit(X, Y).predict)]
)
def test_text_labels_that_lack_a_class(h):
    assert right(h, (X, np.array(["bird", "cat", "dog"])[Y]))
    with pytest.raises(ValueError, match="--class-map"):
        run(h, (X[1:3], ["cat", "dog"]))
    assert right(h, rs.load_data((X[1:3], ["cat", "dog"]), class_map="cat=1,dog=2"))


def test_a_data_set_that_flips_at_random():
    class Flipping(torch.utils.data.Dataset):
        chance = np.random.default_rng(0)

        def __len__(self):
            return 1

        def __getitem__(self, index):
            return X[0, :: self.chance.choice([1, -1])], 0

    with pytest.raises(ValueError, match=r"input 0.*random"):
        run(SCORES, Flipping())


@attrs.frozen
class Corner(rs.Noise):
    """Shows the model a 2×2 corner of an image of any size."""

    def sample(self, stream, count, dim):
        return stream.normal((count, dim))

    def worst_case(self, p, shift, dim, norm):
        return 0.0

    def queries(self, batch, draws):
        return self.noiseless(batch) + draws[:, :1, None, None]

    def noiseless(self, batch):
        return batch[:, :, :2, :2]


def test_the_model_is_tried_on_what_the_noise_shows_it(tmp_path):
    for side in 5, 6:
        Image.new("RGB", (side, side)).save(tmp_path / f"{side}.png")
    data, h = rs.load_data(tmp_path), rs.FunctionClassifier(lambda z: z.reshape(len(z), 12))
    with pytest.raises(ValueError, match="--resize"):
        require_suitable(data, h, Gaussian(1), None, 12)
    data, h, _ = matched(data, h, Corner(), None)
    require_suitable(data, h, Corner(), None, 12)
