"""When a model is checked, and what becomes of a random one."""

import functools
import random
import threading

import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression

import rsframe as rs
from helpers import linear
from rsframe.models.checked import ModelChecks, with_checks
from rsframe_gaussian import Gaussian
from rsframe_shapes import Ablation


def test_one_check_covers_at_most_ten_thousand_queries():
    model, rows = linear(), []
    model.register_forward_hook(lambda _, given, __: rows.append(len(given[0])))
    h, checked = with_checks(rs.TorchClassifier(model), ModelChecks()), []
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
    h = with_checks(h, ModelChecks())
    nc.certify(h, np.zeros(20), seed=0)
    with pytest.raises(ValueError, match="rest of its batch"):
        nc.certify(h, np.arange(20.0), seed=0)


def test_a_certifier_in_a_run_gets_what_passes_for_the_users_model():
    seen = []

    class Looking(rs.NC):
        def certify(self, h, x, *, seed=None):
            seen.append((isinstance(h, rs.TorchClassifier), h.model, h(x[None]).tolist()))
            return super().certify(h, x, seed=seed)

    h = rs.TorchClassifier(linear())
    rs.run(Looking(Gaussian(0.5), probes=(), n=100), h, np.zeros((1, 3)), progress=False)
    assert seen == [(True, h.model, [1])]


@pytest.mark.parametrize(
    "words, size", [([True], 1), (["rows"], 50), (["rows", False], 50), (["rows", True], 1)]
)
def test_a_random_model_gets_batches_only_on_its_users_word(words, size):
    sizes = []

    def scores(batch):
        sizes.append(len(batch))
        return batch

    h = rs.Ensemble(*(rs.FunctionClassifier(scores, stochastic=word) for word in words))
    rs.count_votes(h, Gaussian(0.5), np.zeros(2), 50, 0)
    assert sizes[-1] == size and (size > 1 or max(sizes) == 1)


def test_another_word_for_a_random_model_is_refused():
    with pytest.raises(ValueError, match="rows"):
        rs.FunctionClassifier(lambda b: b, stochastic="row")


@pytest.mark.parametrize("draw", [np.random.random, random.random, lambda: torch.rand(()).item()])
def test_an_undeclared_draw_is_refused_however_seldom_it_changes_an_answer(draw):
    h = rs.FunctionClassifier(lambda b: b - [9 * (draw() < 1e-9), 0])
    with pytest.raises(ValueError, match="--stochastic"):
        SMALL.certify(h, np.zeros(2), seed=0)


def test_the_draws_of_another_thread_are_not_held_against_the_model():
    done = threading.Event()

    def drawing():
        while not done.wait(0.001):
            random.random()

    def slow(batch):
        done.wait(0.01)
        return batch

    (thread := threading.Thread(target=drawing)).start()
    try:
        assert SMALL.certify(rs.FunctionClassifier(slow), np.array([9.0, 0]), seed=0).label == 0
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("spread", [0.03, 0.1, 0.5])
@pytest.mark.parametrize("one_hot", [False, True])
def test_a_draw_per_call_from_an_own_generator_gives_no_false_certificate(spread, one_hot):
    """The offset is symmetric, so the true radius is 0.75."""
    own, nc, false = np.random.default_rng(0), rs.NC(Gaussian(0.5), probes=(), n=1000), 0

    def classify(batch):
        labels = (batch[:, 0] + own.normal(0, spread) > 0) * 1
        return np.eye(2)[labels] if one_hot else labels

    for seed in range(100):
        try:
            found = nc.certify(rs.FunctionClassifier(classify), np.array([0.75, 0]), seed=seed)
            false += found.radius > 0.75
        except ValueError as error:
            assert "stochastic" in str(error)
    assert false <= 1


@pytest.mark.parametrize("margin", [0, 0.75, 5, 1e4])
@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("batch", [1, 2, 1000])
def test_the_checks_of_a_lone_certificate_make_at_most_64_queries(margin, one_hot, batch):
    sizes = []

    def classify(inputs):
        sizes.append(len(inputs))
        labels = (inputs[:, 0] > 0) * 1
        return np.eye(2)[labels] if one_hot else labels

    for seed in range(4):
        sizes.clear()
        h, nc = rs.FunctionClassifier(classify, batch=batch), rs.NC(Gaussian(0.5), probes=(), n=20)
        found = nc.certify(h, np.array([margin, 0.0]), seed=seed)
        assert found.samples <= sum(sizes) <= found.samples + 64


def test_a_steady_model_that_gives_labels_is_never_taken_for_a_random_one():
    h = rs.TorchClassifier(torch.nn.Sequential(linear(dim=50)), precision="bfloat16")
    labels = rs.FunctionClassifier(lambda b: h(b).numpy())
    assert all(SMALL.certify(labels, np.zeros(50), seed=seed).label == 1 for seed in range(20))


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


class FixedSize(torch.nn.Module):
    def forward(self, batch):
        return torch.cat([2 * part for part in batch.split(256)]) * len(range(len(batch)))


@pytest.mark.parametrize("model, most_graphs", [(linear(), 2), (FixedSize(), 10)])
def test_a_compiled_model_runs_few_spare_rows_and_always_in_a_graph(
    monkeypatch, model, most_graphs
):
    graphs, ran = [], []

    def backend(graph, _):
        graphs.append(graph)
        return lambda *given: (ran.append(len((found := graph(*given))[0])), found)[1]

    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend=backend))
    h = rs.TorchClassifier(model, compile=True, batch=4096)
    asked = [100, 1, 2, 3, 7, 9, 20, 33, 129, 500, 101]
    with h.session(0):
        h.batch_size(torch.zeros(2, 3))
        for rows in asked:
            batch = torch.randn(rows, 3)
            assert torch.equal(h.classify(batch).argmax(1), model(batch).argmax(1))
    assert all(rows <= run < 2 * rows for rows, run in zip(asked, ran, strict=True))
    assert len(graphs) <= most_graphs
