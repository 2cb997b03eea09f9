"""Training a model that gives numbers, masks, or the outputs of a plugin's task."""

import numpy as np
import pytest
from torch import nn

import rsframe as rs
from rsframe.registry import Entry, registry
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
    with pytest.raises(ValueError, match="regression"):
        rs.load_model(source, weights=tmp_path / "w.pt", task="classification", noise=NOISE)
    with pytest.raises(ValueError, match="Consistency"):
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


class Tags(rs.Task):
    """Several labels at once. Of training, it defines only the loss."""

    name = "test-tags"

    def checked(self, output, count):
        return output

    def correct_radius(self, certificate, target):
        return None

    def loss(self, outputs, targets):
        return nn.functional.binary_cross_entropy_with_logits(outputs, targets)


def test_a_plugin_s_task_needs_only_its_loss(monkeypatch):
    monkeypatch.setitem(registry().entries["tasks"], Tags.name, [Entry("test", Tags)])
    x = RANDOM.choice([-1.0, 1.0], (32, 3))
    pairs, h = list(zip(x, x > 0, strict=True)), rs.TorchClassifier(nn.Linear(3, 3), task=Tags.name)
    history = rs.train(h, pairs, NOISE, copies=2, validation=pairs, **OPTIONS)
    assert history.scores[-1] == pytest.approx(history[-1], rel=0.2) and history[-1] < 0.05
    assert np.array_equal(h(x) > 0, x > 0)
    with pytest.raises(ValueError, match="shape"):
        rs.train(h, [(one, tags[:2]) for one, tags in pairs], NOISE, **OPTIONS)
