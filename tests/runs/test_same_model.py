"""A model is known by its tensors and its answers, and by nothing else."""

import attrs
import numpy as np
import pandas
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import rsframe as rs
from helpers import below, linear, points, read_lines, write_lines
from released.calls import Shaky
from rsframe.runs.same_model import require_model_of
from rsframe_gaussian import Gaussian

NC = rs.NC(Gaussian(0.5), probes=(), n=200)
pytestmark = pytest.mark.filterwarnings("ignore:the accuracy")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run.jsonl"


def run(out, h, pairs=None, certifier=NC, **options):
    pairs = points(12) if pairs is None else pairs
    return rs.run(certifier, h, pairs, out=out, seed=0, progress=False, **options)


def without_fixed_queries(out):
    """Only the rows' votes are left to tell."""
    header, *rows = read_lines(out)
    del header["fingerprint"]
    header["trial"] |= {"labels": [], "answers": [], "means": []}
    return write_lines(out, [header, *rows])


class Reordering(torch.nn.Linear):
    """Classes 2 and 3 never win."""

    def __init__(self, order):
        super().__init__(3, 4)
        self.order = order
        self.load_state_dict({"weight": torch.eye(4, 3), "bias": torch.tensor([0, 1, -9, -20])})

    def forward(self, batch):
        return super().forward(batch)[:, self.order]


def unseeded(spread):
    def classify(batch):
        return (batch[:, 0] + np.random.default_rng().normal(0, spread, len(batch)) < 1) * 1

    return rs.FunctionClassifier(classify, stochastic="rows")


PAIRS = {
    "weights": lambda k: rs.TorchClassifier(linear(1 + k / 10_000)),
    "classes swapped": lambda k: rs.TorchClassifier(Reordering([0, 1, 2 + k, 3 - k])),
    "function": lambda k: below(0.5 + k / 20),
    "stochastic": lambda k: rs.TorchClassifier(Shaky(0.5 + k), stochastic=True),
}


@pytest.mark.parametrize("make", PAIRS.values(), ids=PAIRS)
def test_another_model_is_refused_by_resuming_verifying_and_deploying(out, make):
    run(out, make(0), max=2)
    found, before = run(out, make(0), max=3), out.read_bytes()
    assert rs.verify(out, data=points(12), model=make(0))
    require_model_of(found, make(0))
    for refused in (
        lambda: run(out, make(1)),
        lambda: rs.verify(out, data=points(12), model=make(1)),
        lambda: require_model_of(found, make(1)),
    ):
        with pytest.raises(ValueError, match="model"):
            refused()
    assert out.read_bytes() == before


def test_a_slight_change_shows_in_the_votes_of_finished_rows(out):
    run(out, below(1), max=10)
    without_fixed_queries(out)
    with pytest.raises(ValueError, match="votes otherwise"):
        run(out, below(1.05))
    assert rs.verify(out, data=points(12), model=below(1.05), redraw=10).faults
    assert run(out, below(1 + 1e-6)).complete


def test_a_model_that_cannot_repeat_its_votes_is_compared_by_their_shares(out):
    for count in range(8, 12):
        run(out, unseeded(0.1), max=count)
    with pytest.raises(ValueError, match="votes otherwise"):
        run(out, unseeded(5))


@attrs.frozen
class Reseeding(rs.SampledCertifier):
    def certify(self, h, x, *, seed=None):
        return rs.NC(self.noise, probes=(), n=self.n).certify(h, x, seed=(seed, 1))


def test_a_certifier_that_draws_in_its_own_way_resumes(out):
    certifier = Reseeding(NC.noise, n=200)
    run(out, below(1), certifier=certifier, max=10)
    without_fixed_queries(out)
    with pytest.raises(ValueError, match="votes otherwise"):
        run(out, below(0.5), certifier=certifier)
    assert run(out, below(1), certifier=certifier).complete


def test_other_code_with_the_same_answers_is_the_same_model(out):
    calls = []

    def counting(batch):
        calls.append(len(batch))
        return np.where(batch[:, 0] >= 1, 0, 1)

    run(out, below(1), max=2)
    assert run(out, rs.FunctionClassifier(counting)).complete


def test_a_retrained_forest_is_known_without_the_data_whose_rows_stay_private(out):
    rng = np.random.default_rng(0)
    frame = pandas.DataFrame(
        {"income": rng.normal(5e4, 1e4, 200), "year": rng.integers(1990, 2020, 200)}
    )
    frame["region"] = rng.choice(["north", "south"], 200)
    labels = (frame.income + rng.normal(0, 5e3, 200) > 5e4) * 1

    def forest(seed):
        coded = make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough")
        model = make_pipeline(coded, RandomForestClassifier(5, random_state=seed))
        return rs.FunctionClassifier(model.fit(frame, labels).predict)

    certifier = attrs.evolve(NC, threat=rs.Features(only=["income"]))
    found = run(out, forest(0), frame.assign(label=labels), certifier, max=1)
    require_model_of(found, forest(0))
    with pytest.raises(ValueError, match="answers otherwise"):
        require_model_of(found, forest(1))
    box = found.header["fingerprint"]
    assert np.abs(np.subtract.outer([box["low"][0], box["high"][0]], frame.income.values)).min() > 2


WAYS = {
    "method": lambda svc: svc.predict,
    "closure": lambda svc: lambda batch: svc.predict(batch),
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_a_model_that_gives_one_class_far_from_its_data_is_known_by_its_arrays(out, way):
    x, y = np.random.default_rng(0).random((30, 400)), np.arange(30) % 3

    def fitted(y):
        return rs.FunctionClassifier(way(SVC(gamma=1).fit(x, y)))

    found = run(out, fitted(y), (x, y), max=1)
    assert len({*found.header["fingerprint"]["labels"]}) == 1
    require_model_of(found, fitted(y))
    constants = (rs.FunctionClassifier(lambda b, k=k: np.full(len(b), k)) for k in range(3))
    for other in (fitted(np.where(y < 2, 1 - y, y)), *constants):
        with pytest.raises(ValueError, match="model"):
            require_model_of(found, other)


def test_a_function_is_known_by_inputs_on_which_its_labels_differ(out):
    def bright(level):
        return rs.FunctionClassifier(lambda b: (b.mean(1) > level) * 1)

    found = run(out, bright(0.9), np.random.default_rng(0).random((2, 400)), max=1)
    require_model_of(found, bright(0.9))
    for level in (0.8, 99):
        with pytest.raises(ValueError, match="not the model"):
            require_model_of(found, bright(level))


def test_with_nothing_to_compare_no_model_is_taken_for_the_runs(out):
    run(out, below(1), max=1)
    with pytest.raises(ValueError, match="nothing by which to know"):
        require_model_of(rs.load_run(without_fixed_queries(out)), below(1))
