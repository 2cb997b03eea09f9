"""A model knows the data that trained it, and a run over that data meets no requirement."""

import numpy as np
import pytest
import torch

import rsframe as rs
from helpers import linear
from rsframe_gaussian import Gaussian

NOISE, SOURCE = Gaussian(0.1), "torch.nn:Linear:in_features=3,out_features=2"
FIRST, SECOND, UNSEEN = (
    [(np.array([-3 + 6 * (k % 2), k / 9, part], "f4"), 1 - k % 2) for k in range(8)]
    for part in range(3)
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(model, data, **options):
    rs.train(model, data, NOISE, epochs=1, lr=1e-6, progress=False, **options)
    return model


def passes(h, data, **options):
    run = rs.run(rs.NC(NOISE, n=50, probes=()), h, data, seed=0, progress=False, **options)
    try:
        return bool(rs.report(run.path or run, require="0.3@0"))
    except rs.RequirementNotMet:
        return False


def test_no_data_of_any_training_passes():
    trained(linear(), FIRST, out="first.pt")
    tuned = trained(rs.load_model(SOURCE, weights="first.pt"), SECOND, out="second.pt")
    rs.save_checkpoint(tuned, "saved.pt", NOISE)
    for h in tuned, *(rs.load_model(SOURCE, weights=f"{name}.pt") for name in ("second", "saved")):
        assert [passes(h, data) for data in (FIRST, SECOND, UNSEEN)] == [False, False, True]
    assert not passes(tuned, FIRST, sample=6, out="run.jsonl")


def test_a_trained_module_is_known_within_another():
    h = rs.TorchClassifier(torch.nn.Sequential(trained(linear(), FIRST)).eval())
    assert not passes(h, FIRST) and passes(h, UNSEEN)


def test_data_that_was_augmented_at_random_is_known():
    class Augmented(list):
        def __getitem__(self, index):
            x, label = FIRST[index]
            return x + np.float32(np.random.normal(0, 0.01)), label

    h = rs.TorchClassifier(trained(linear(), Augmented(FIRST)).eval())
    assert not passes(h, FIRST) and passes(h, UNSEEN[:7])


def test_the_data_of_a_denoiser_does_not_pass():
    torch.save(linear().state_dict(), "plain.pt")
    denoiser = torch.nn.Linear(3, 3)
    denoiser.load_state_dict({"weight": torch.eye(3), "bias": torch.zeros(3)})
    trained(denoiser, FIRST, out="denoiser.pt")
    square = "torch.nn:Linear:in_features=3,out_features=3"
    h = rs.load_model(SOURCE, weights="plain.pt", denoiser=square, denoiser_weights="denoiser.pt")
    assert not passes(h, FIRST) and passes(h, UNSEEN)
