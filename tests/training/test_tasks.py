"""Training a model that gives numbers, masks, or the outputs of a plugin's task."""

import numpy as np
import pytest
from torch import nn

import rsframe as rs
from rsframe_gaussian import Gaussian

NOISE, RANDOM = Gaussian(0.1), np.random.default_rng(0)
OPTIONS = {"epochs": 30, "lr": 0.2, "batch": 16, "progress": False}


def test_regression_learns_a_line_and_its_checkpoint_notes_the_task(tmp_path):
    x = RANDOM.normal(size=(128, 2))
    pairs, h = list(zip(x, x @ [2.0, -1.0], strict=True)), nn.Linear(2, 1)
    h = rs.TorchClassifier(h, task="regression")
    history = rs.train(h, pairs, NOISE, validation=pairs, out=tmp_path / "w.pt", **OPTIONS)
    # What is left is the noise along the slope: E|N(0, 0.1² × 5)|.
    assert history.errors[-1] == pytest.approx(0.1 * (5 * 2 / np.pi) ** 0.5, abs=0.04)
    source = "torch.nn:Linear:in_features=2,out_features=1"
    loaded = rs.load_model(source, weights=tmp_path / "w.pt")
    assert rs.Smoothed(loaded, NOISE).predict(np.array([1.0, 0])) == pytest.approx(2, abs=0.15)
    with pytest.raises(ValueError, match="trained for regression"):
        rs.load_model(source, weights=tmp_path / "w.pt", task="classification", noise=NOISE)
    with pytest.raises(ValueError, match="one class"):
        rs.train(h, pairs, NOISE, method="consistency", **OPTIONS)
    with pytest.raises(ValueError, match="target"):
        rs.train(h, list(zip(x, x, strict=True)), NOISE, **OPTIONS)


def test_masks_move_with_their_images_and_some_pixels_are_ignored():
    x = RANDOM.choice([-1.0, 1.0], (32, 1, 5, 6))
    masks = (x[:, 0] > 0).astype(int)
    masks[:, 0] = 255
    pairs, h = list(zip(x, masks, strict=True)), nn.Conv2d(1, 2, 1)
    h = rs.TorchClassifier(h, task="segmentation")
    history = rs.train(h, pairs, NOISE, validation=pairs, pad=2, flip=True, **OPTIONS)
    assert history.accuracies[-1] == 1 and history[-1] < 0.02
    before = h.model.weight.clone()
    rs.train(h, [(x[0], np.full((5, 6), 255))], NOISE, **OPTIONS)
    assert h.model.weight.equal(before)
    with pytest.raises(ValueError, match="pixel"):
        rs.train(h, [(x[0], masks[0, :3])], NOISE, **OPTIONS)
