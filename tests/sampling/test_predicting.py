"""Predictions in batches, and the smoothed classifier as a torch module."""

import math

import numpy as np
import pytest
import torch
from scipy import stats

import rsframe as rs
from helpers import below, linear
from rsframe.errors import DependentVotes, NotDifferentiable
from rsframe.sampling.vote import leads, looks
from rsframe_gaussian import Gaussian
from rsframe_tasks import MedianNC

NOISE = Gaussian(1.0)


@pytest.mark.parametrize(("n", "alpha"), [(11, 0.001), (20, 0.001), (300, 0.2), (1000, 0.001)])
def test_the_exact_risk_of_all_looks_at_a_tie(n, alpha):
    """The law of the votes that are still open is carried from look to look."""
    plan, law, made, risk = looks(n, alpha), np.ones(1), 0, 0.0
    for total, share in plan:
        law = np.convolve(law, stats.binom.pmf(np.arange(total - made + 1), total - made, 0.5))
        stops = [leads(max(k, total - k), min(k, total - k), share) for k in range(total + 1)]
        risk, made = risk + law[stops].sum(), total
        law[stops] = 0
    assert made == n and alpha / 5 < risk <= alpha
    assert sum(share for _, share in plan) == pytest.approx(alpha)


def test_three_tied_classes_are_named_within_the_risk():
    thirds = rs.FunctionClassifier(lambda z: z.argmax(1))
    found = rs.Smoothed(thirds, NOISE).predict_batch(np.zeros((2000, 3)), n=300, alpha=0.2, seed=0)
    assert 0 < sum(label is not None for label in found) <= 0.2 * 2000


@pytest.mark.parametrize("h", [below(1.0), rs.TorchClassifier(linear(), batch=37)])
def test_each_input_gets_its_own_class_and_stops_when_that_is_clear(h):
    firsts = np.random.default_rng(0).choice([-5.0, 0.6, 1.0, 1.4, 7.0], 1300)
    found = list(rs.Smoothed(h, NOISE).predictions(firsts[:, None] * np.eye(1, 3), seed=0))
    assert [one.label for one, x in zip(found, firsts, strict=True) if x != 1] == [
        int(x < 1) for x in firsts if x != 1
    ]
    queries = np.array([one.queries for one in found])
    assert queries[abs(firsts) > 4].max() < 20 < np.median(queries[firsts == 0.6]) < 1000
    assert sum(one.label is not None for one, x in zip(found, firsts, strict=True) if x == 1) <= 2


def test_inputs_share_passes_but_not_noise():
    seen = []

    def model(z):
        seen.append(z.copy())
        return np.ones(len(z), int)

    rs.Smoothed(rs.FunctionClassifier(model), NOISE).predict_batch(np.zeros((1100, 2)), seed=0)
    votes = np.concatenate([batch for batch in seen if len(batch) > 20])
    assert len(seen) < 20 and len(np.unique(votes, axis=0)) == len(votes) >= 1100 * 11


def test_a_threat_a_change_of_shape_and_a_far_input():
    only_second = rs.Smoothed(below(1.0), Gaussian(50.0), threat=rs.Features(only=[1]))
    assert only_second.predict_batch([np.array([0.9, 0]), np.array([1.1, 0, 0])]) == [1, 0]
    # In float32 the second input would not feel the noise, and always be in class 0.
    far = rs.Smoothed(rs.FunctionClassifier(lambda z: (z[:, 0] != 1e9) * 1), NOISE)
    assert far.predict_batch(np.array([[0], [1e9]], np.float32), seed=0) == [1, 1]
    assert far.predict_batch([]) == []


@pytest.mark.parametrize("scores", [False, True])
def test_one_prediction_is_that_of_a_batch_and_does_not_check_the_model_again(scores):
    sizes = []
    h = rs.FunctionClassifier(lambda z: sizes.append(len(z)) or (z if scores else z.argmax(1)))
    smoothed, x = rs.Smoothed(h, NOISE), np.array([0.3, 0])
    assert [smoothed.predict(x, n=200, seed=seed) for seed in range(20)] == [
        smoothed.predict_batch([x], n=200, seed=seed)[0] for seed in range(20)
    ]
    sizes.clear()
    assert smoothed.predict(np.array([0, 9.0])) == 1 and sizes == [15]


def test_a_failure_names_its_input():
    h = rs.FunctionClassifier(lambda z: np.where(z > 50, np.nan, z))
    xs = np.zeros((30, 2))
    xs[17] = 99
    with pytest.raises(ValueError, match=r"input 17\b.*NaN"):
        rs.Smoothed(h, NOISE).predict_batch(xs)


def test_a_deployed_median_is_within_a_tenth_of_the_tolerance_or_abstains(tmp_path):
    h, out = rs.FunctionClassifier(lambda z: z, task="regression"), tmp_path / "run.jsonl"
    rs.run(MedianNC(NOISE, within=[1, 5], n=100), h, np.zeros((1, 2)), out=out, progress=False)
    smoothed = rs.Smoothed.from_run(out, h)
    found = list(smoothed.predictions(np.zeros((300, 2)), alpha=0.05, seed=0))
    assert sum(np.any(np.abs(one.value) > [0.1, 0.5]) for one in found) <= 0.05 * 300
    assert all(np.all(one.high - one.value <= [0.1, 0.5]) for one in found)
    assert max(one.queries for one in found) < 10_000
    assert smoothed.predict(np.zeros(2), n=200, seed=0) is None


def test_masks_stop_early_and_name_a_tied_pixel_within_the_risk():
    h = rs.FunctionClassifier(lambda z: (z > 0) * 1, task="segmentation")
    (clear,) = rs.Smoothed(h, NOISE).predictions(np.full((1, 2, 2), 9.0), seed=0)
    assert clear.mask.tolist() == [[1, 1], [1, 1]] and clear.queries < 130
    tied = rs.Smoothed(h, NOISE).predict_batch(np.zeros((300, 2, 2)), n=100, alpha=0.2, seed=0)
    assert 0 < sum(np.any(mask >= 0) for mask in tied) <= 0.2 * 300


def test_what_predict_batch_refuses():
    with pytest.raises(ValueError, match="input 1: x must be finite"):
        rs.Smoothed(below(1.0), NOISE).predict_batch([np.zeros(2), np.full(2, np.nan)])
    with pytest.raises(ValueError, match="large enough"):
        rs.Smoothed(below(1.0), NOISE).predict_batch([np.zeros(2)], n=5)
    with pytest.raises(DependentVotes):
        rs.Smoothed(rs.FunctionClassifier(lambda z: z - z.mean(0)), NOISE).predict_batch(np.eye(2))


class Probit(torch.nn.Module):
    """Class 1 has the probability Φ(x), and so under unit noise Φ(x/√2)."""

    def __init__(self, logits):
        super().__init__()
        self.logits = logits

    def forward(self, z):
        both = torch.special.ndtr(torch.cat([-z, z], dim=1))
        return both.log() + 3 if self.logits else both


@pytest.mark.parametrize("logits", [True, False])
def test_the_module_has_the_mean_probability_and_its_gradient(logits):
    module = rs.Smoothed(rs.TorchClassifier(Probit(logits)), NOISE).as_module(20_000, seed=0)
    x = torch.tensor([[-1.0], [0.5]], requires_grad=True)
    p = module(x).exp()[:, 1]
    p.sum().backward()
    at = np.array([-1, 0.5]) / math.sqrt(2)
    assert p.detach().numpy() == pytest.approx(stats.norm.cdf(at), abs=0.01)
    assert x.grad[:, 0].numpy() == pytest.approx(stats.norm.pdf(at) / math.sqrt(2), abs=0.01)
    assert torch.equal(module(x), module(x)) and "certifies nothing" in module.__doc__


def test_the_module_sees_through_wrappers_and_needs_gradients():
    model = linear()
    h = rs.Normalized(rs.TorchClassifier(model), 0, 2)
    module, x = rs.Smoothed(h, NOISE).as_module(4), torch.zeros(1, 3)
    assert next(module.parameters()) is model.weight and not torch.equal(module(x), module(x))
    with pytest.raises(NotDifferentiable):
        rs.Smoothed(below(1.0), NOISE).as_module()
