"""When a model is checked, and which random models are asked one input at a time."""

import random

import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression

import rsframe as rs
from helpers import linear
from rsframe.models.checked import CheckedModel
from rsframe_gaussian import Gaussian
from rsframe_shapes import Ablation


def test_one_check_covers_at_most_ten_thousand_queries():
    model, rows = linear(), []
    model.register_forward_hook(lambda _, given, __: rows.append(len(given[0])))
    h, checked = rs.TorchClassifier(model), []
    with CheckedModel(h).in_use():
        for seed, n in enumerate([3000] * 5 + [100, 10_000]):
            rows.clear()
            found = rs.NC(Gaussian(0.5), probes=(), n=n).certify(h, np.zeros(3), seed=seed)
            checked.append(sum(rows) > found.samples)
    assert checked == [True, False, False, True, False, False, True]


class ByTheMean(torch.nn.Module):
    """Every row gets the answer for the mean of its batch. A third class is masked."""

    def __init__(self, mask=-10.0):
        super().__init__()
        self.mask = mask

    def forward(self, x):
        mean = x.mean().expand(len(x))
        return torch.stack([mean, -mean, torch.full_like(mean, self.mask)], 1)


SMALL = rs.NC(Gaussian(0.5), probes=(), n=500)


@pytest.mark.parametrize("mask", [-10, -1e3, -1e9, -np.inf])
def test_a_masked_class_hides_no_dependence_on_the_batch(mask):
    with pytest.raises(ValueError, match="rest of its batch"):
        SMALL.certify(rs.TorchClassifier(ByTheMean(mask)), np.zeros(2), seed=0)


def test_a_model_that_was_changed_is_checked_anew():
    model = torch.nn.Sequential(torch.nn.Linear(3, 3))
    h = rs.TorchClassifier(model)
    SMALL.certify(h, np.zeros(3), seed=0)
    model.append(ByTheMean())
    with pytest.raises(ValueError, match="rest of its batch"):
        SMALL.certify(h, np.zeros(3), seed=0)


def test_a_check_on_inputs_that_are_all_alike_covers_no_other():
    h, nc = rs.TorchClassifier(ByTheMean()), rs.NC(Ablation(2), norm=0, n=500)
    with CheckedModel(h).in_use():
        nc.certify(h, np.zeros(20), seed=0)
        with pytest.raises(ValueError, match="rest of its batch"):
            nc.certify(h, np.arange(20.0), seed=0)


def last_batch(offsets, scores):
    """The size of the last batch that a model with these random offsets gets in a stage."""
    sizes = []

    def classify(batch):
        sizes.append(len(batch))
        lead = batch[:, 0] + offsets(len(batch))
        return np.c_[-lead, lead] if scores else (lead > 0) * 1

    h = rs.FunctionClassifier(classify, stochastic=True)
    rs.count_votes(h, Gaussian(0.5), np.array([0.3, 0]), 50, 0)
    return sizes[-1]


@pytest.mark.parametrize("scores", [False, True])
@pytest.mark.parametrize(
    "offsets, size",
    [
        (lambda n: np.random.normal(size=n), 50),
        (lambda n: np.random.default_rng().normal(size=n), 1),
        (lambda n: np.random.normal(), 1),
        (lambda n: np.random.normal(size=n) + 0.1 * np.random.normal(), 1),
        (lambda n: np.random.normal(size=n) * np.random.uniform(0.1, 2), 1),
        (lambda n: np.random.normal(size=n) - 9 * (np.random.random() < 0.001), 1),
        (lambda n: np.random.normal(size=n) - 9 * (random.random() < 0.001), 1),
        (lambda n: np.random.normal(size=n) + np.random.default_rng().normal(), 1),
        (lambda n: np.random.default_rng(0).normal(size=n), 1),
    ],
    ids=[
        "own",
        "unseeded",
        "shared",
        "partly",
        "scale",
        "rare",
        "python",
        "own generator",
        "repeated",
    ],
)
def test_only_a_model_that_draws_for_each_row_gets_batches(offsets, size, scores):
    assert last_batch(offsets, scores) == size


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_rare_draw_for_the_whole_batch_from_an_own_generator_is_seen(make):
    own = make(0)
    assert last_batch(lambda n: np.random.normal(size=n), True) == 50  # While it is not used.
    assert last_batch(lambda n: np.random.normal(size=n) - 9 * (own.random() < 1e-6), True) == 1


@pytest.mark.parametrize(
    "shake, size",
    [
        (lambda z: torch.nn.functional.dropout(z, 0.2, training=True), 50),
        (lambda z: z + torch.randn_like(z) * torch.rand(len(z), 1), 50),
        (lambda z: z + torch.randn(z.shape[1]), 1),
        (lambda z: z + torch.randn_like(z)[0], 1),
        (lambda z: z - z.mean(0) + torch.randn_like(z), 1),
        (lambda z: (z + torch.randn_like(z)) * (torch.rand(()) > 0.001), 1),
    ],
    ids=["dropout", "own", "shared", "first row", "batch statistics", "rare"],
)
def test_the_same_for_torch(shake, size):
    model, sizes = linear(), []
    model.register_forward_pre_hook(lambda _, z: (sizes.append(len(z[0])), shake(z[0]))[1])
    rs.count_votes(rs.TorchClassifier(model, stochastic=True), Gaussian(0.5), np.zeros(3), 50, 0)
    assert sizes[-1] == size


def test_a_fair_coin_certifies_nothing():
    coin = rs.FunctionClassifier(lambda b: np.full(len(b), np.random.randint(2)), stochastic=True)
    assert all(SMALL.certify(coin, np.zeros(2), seed=seed).radius == 0 for seed in range(5))


def test_outputs_that_are_no_scores_are_refused():
    x = np.random.default_rng(0).normal(size=(20, 8))
    predict = LinearRegression().fit(x, x[:, :2]).predict
    with pytest.raises(TypeError, match="regressor"):
        rs.FunctionClassifier(predict, task="classification")
    with pytest.raises(ValueError, match="task is regression"):
        SMALL.certify(rs.FunctionClassifier(predict), x[0])
    for top in (5, 8):
        ranked = rs.FunctionClassifier(lambda b, top=top: np.argsort(-b)[:, :top])
        with pytest.raises(ValueError, match="indices"):
            SMALL.certify(ranked, x[0], seed=0)
    one_hot = rs.FunctionClassifier(lambda b: np.c_[b[:, 0] < 0, b[:, 0] >= 0] * 1)
    assert SMALL.certify(one_hot, np.ones(2), seed=0).label == 1


def test_votes_around_centres_are_counted_for_each():
    h = rs.FunctionClassifier(lambda b: np.digitize(b[:, 0], [10, 20]))
    ledger = rs.Ledger(SMALL, h, np.zeros(2), 0)
    votes = ledger.votes_around(np.array([[15.0, 0], [0, 0], [30, 0]]), [5, 7, 9], "around")
    assert votes.tolist() == [[0, 5, 0], [7, 0, 0], [0, 0, 9]] and ledger.queries == 21


def test_a_model_that_looks_its_input_up_gets_no_far_input():
    class Binned(torch.nn.Embedding):
        largest = 0.0

        def forward(self, batch):
            Binned.largest = max(Binned.largest, float(batch.abs().max()))
            return super().forward((batch[:, 0] + 5).long())

    SMALL.certify(rs.TorchClassifier(Binned(10, 2)), np.zeros(1), seed=0)
    assert 1 < Binned.largest < 2.5


def test_a_fault_that_ends_the_device_is_never_swallowed():
    def classify(batch):
        if np.abs(batch).max() > 50:
            raise RuntimeError("CUDA error: device-side assert triggered")
        return batch

    with pytest.raises(RuntimeError, match="device-side"):
        SMALL.certify(rs.FunctionClassifier(classify), np.zeros(2), seed=0)


def test_a_compiled_model_meets_one_shape(monkeypatch):
    shapes, model = set(), linear()
    monkeypatch.setattr(torch, "compile", lambda m, **_: lambda b: (shapes.add(b.shape), m(b))[1])
    found = [
        SMALL.certify(rs.TorchClassifier(model, compile=compiled, batch=64), np.zeros(3), seed=0)
        for compiled in (True, False)
    ]
    assert found[0] == found[1] and shapes == {(64, 3)}
