"""Only the same training is resumed, and no other file is touched."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import rsframe as rs
from helpers import linear
from rsframe.loading.notes import unfinished
from rsframe_gaussian import Gaussian

NOISE, SOURCE = Gaussian(1.0), "torch.nn:Linear:in_features=3,out_features=2"
PAIRS = [(np.array([k % 2 * 2 - 1, k / 40, 0], np.float32), k % 2) for k in range(40)]
RELEASED = Path(__file__).with_name("unfinished_0.2.pt")  # Stopped in the second of four epochs.


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(model, pairs=PAIRS, **options):
    options = {"epochs": 4, "batch": 10, "out": "w.pt", "progress": False} | options
    return rs.train(model, pairs, NOISE, **options)


def interrupted(model, pairs=PAIRS, during=None):
    """In the second epoch."""
    steps = []

    def stop(module, _):
        steps.extend([1] * module.training)
        if len(steps) == 7:
            if during:
                during()
            raise KeyboardInterrupt

    module = getattr(model, "model", model)
    with module.register_forward_pre_hook(stop), pytest.raises(KeyboardInterrupt):
        train(model, pairs)
    return Path("w.pt").read_bytes()


def network(activation=nn.ReLU, dropout=0.5, seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(3, 64), activation(), nn.Dropout(dropout), nn.Linear(64, 2))


def swapped():
    model = network()
    model.register_forward_hook(lambda *given: given[2].flip(1))
    return model


@pytest.mark.parametrize(
    "make, pairs, word",
    [
        (network, [PAIRS[0], (PAIRS[1][0], 0), *PAIRS[2:]], "labels"),
        (network, [PAIRS[0], (PAIRS[1][0] + 0.01, 1), *PAIRS[2:]], "inputs"),
        (lambda: network(nn.GELU), PAIRS, "code"),
        (lambda: network(dropout=0.1), PAIRS, "code"),
        (swapped, PAIRS, "code"),
        (lambda: network(seed=1), PAIRS, "first weights"),
    ],
)
def test_another_training_is_refused_and_nothing_changes(make, pairs, word):
    content, model = interrupted(network()), make()
    with pytest.raises(ValueError, match=word):
        train(model, pairs, resume=True)
    assert Path("w.pt").read_bytes() == content and torch.equal(model[0].weight, make()[0].weight)


def test_other_first_weights_from_a_file():
    for edge in (1, 2):
        torch.save(linear(edge).state_dict(), f"{edge}.pt")
    interrupted(rs.load_model(SOURCE, weights="1.pt"))
    with pytest.raises(ValueError, match="--weights"):
        train(rs.load_model(SOURCE, weights="2.pt"))
    assert train(rs.load_model(SOURCE, weights="w.pt")) == train(linear(1), out=None)


def test_the_same_model_object_carries_on():
    interrupted(model := network())
    assert train(model) == train(network(), out=None)


def test_a_script_without_a_seed_carries_on_unless_it_starts_from_trained_weights():
    interrupted(network(seed=2**60))
    train(tuned := network(seed=2**61), out=None, lr=0.3)
    with pytest.raises(ValueError, match="first weights"):
        train(tuned)
    assert train(network(seed=2**61)) == train(network(seed=2**60), out=None)


def test_data_that_augments_at_random_carries_on():
    class Jittered(list):
        def __getitem__(self, index):
            x, y = super().__getitem__(index)
            return x + np.float32(np.random.default_rng().random()), y

    interrupted(network(), Jittered(PAIRS))
    assert len(train(network(), Jittered(PAIRS))) == 4


def test_a_released_checkpoint_loads_and_carries_on():
    def model():
        return rs.Normalized(rs.TorchClassifier(linear()), 0.5, 2)

    shutil.copy(RELEASED, "w.pt")
    loaded = rs.load_model(SOURCE, weights="w.pt")
    assert loaded.settings()["normalize"] == [[0.5], [2]]
    with pytest.raises(ValueError, match="normalisation"):
        rs.Normalized(loaded, 0.5, 2)
    with pytest.raises(ValueError, match="labels"):
        train(model(), [(x, 1 - y) for x, y in PAIRS])
    assert train(model()) == pytest.approx(train(model(), out=None))


def test_a_model_knows_that_its_training_is_unfinished():
    interrupted(linear())
    assert unfinished(rs.load_model(SOURCE, weights="w.pt")) == {"epoch": 1, "epochs": 4}
    train(h := rs.load_model(SOURCE, weights="w.pt"))
    assert unfinished(h) is unfinished(rs.load_model(SOURCE, weights="w.pt")) is None


def test_one_writer_at_a_time():
    def second():
        with pytest.raises(BlockingIOError):
            train(linear(), overwrite=True)
        with pytest.raises(BlockingIOError):
            rs.save_checkpoint(linear(), "w.pt", NOISE)

    interrupted(linear(), during=second)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_only_weights_are_replaced():
    Path("run.jsonl").write_text('{"format": 2}\n')
    torch.jit.script(linear()).save("script.pt")
    for name in ("run.jsonl", "script.pt"):
        content = Path(name).read_bytes()
        with pytest.raises(FileExistsError, match="weights"):
            rs.save_checkpoint(linear(), name, NOISE)
        with pytest.raises(FileExistsError, match="weights"):
            train(linear(), out=name, overwrite=True)
        assert Path(name).read_bytes() == content
    torch.save(linear().state_dict(), "w.pt")
    with pytest.raises(FileExistsError, match="--overwrite"):
        train(linear())
    rs.save_checkpoint(linear(0.5), "w.pt", NOISE)
    assert rs.load_model(SOURCE, weights="w.pt").model.bias[1] == 0.5
