import re
import threading
import warnings

import attrs
import numpy as np
import pandas
import pytest
import torch

import rsframe as rs
from helpers import below, linear, outcomes, points
from rsframe.runs.job import Job
from rsframe_gaussian import Gaussian

NC = rs.NC(Gaussian(0.5), probes=(), n=500)


def run(out=None, certifier=NC, h=None, pairs=None, **options):
    h = h or rs.TorchClassifier(linear())
    return rs.run(
        certifier, h, points() if pairs is None else pairs, out=out, **{"progress": False} | options
    )


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run.jsonl"


def test_a_row_is_the_certificate_of_its_seed(out):
    found = run(out, seed=7)
    assert found == rs.load_run(out) and found.complete
    assert (
        found.rows[4].radius
        == NC.certify(rs.TorchClassifier(linear()), points()[4][0], seed=(7, 4)).radius
    )


@pytest.mark.fresh_seeds
def test_the_default_seed_is_fresh():
    assert len({run().header["seed"] for _ in range(3)}) == 3


def test_the_header_names_columns_classes_and_range(out):
    frame = pandas.DataFrame({"age": [-2.0, 3.0], "b": 0.0, "c": 0.5, "label": ["yes", "no"]})
    found = run(out, pairs=frame)
    assert found == rs.load_run(out) and found.columns == ("age", "b", "c")
    assert found.class_name(1) == "yes" and found.data_range == (-2, 3)


def test_weights_from_an_unfinished_training_are_recorded(out, tmp_path):
    class Stopping(torch.nn.Linear):
        def forward(self, batch):
            if self.training and (tmp_path / "w.pt").exists():
                raise KeyboardInterrupt
            return super().forward(batch)

    with pytest.raises(KeyboardInterrupt):
        rs.train(
            Stopping(3, 2), points(), NC.noise, epochs=50, out=tmp_path / "w.pt", progress=False
        )
    h = rs.load_model("torch.nn:Linear:in_features=3,out_features=2", weights=tmp_path / "w.pt")
    assert run(out, h=h).unfinished_training == "epoch 1 of 50"
    assert "epoch 1 of 50" in rs.report(out)


@pytest.mark.parametrize("certifier", [NC, rs.MapNC(NC.noise, n=5000), rs.Best(NC, NC)])
def test_only_correct_loses_no_right_prediction(out, certifier):
    close = [(np.array([first]), 1) for first in np.linspace(0.9, 1.1, 12)]
    with warnings.catch_warnings(action="ignore"):  # The accuracy is near chance.
        whole = run(None, certifier, below(1), close, seed=0)
        part = run(out, certifier, below(1), close, seed=0, only_correct=True)
    right = [[row[:4] for row in one.rows if row.correct] for one in (whole, part)]
    assert right[0] and right[0] == right[1] and rs.verify(out)
    assert sum(row.samples for row in part.rows) < 0.8 * sum(row.samples for row in whole.rows)


def test_two_inputs_that_overlap_as_on_a_gpu_give_the_same_rows(monkeypatch):
    model, threads, serial = linear(), set(), run(seed=0)
    model.register_forward_hook(lambda *_: threads.add(threading.get_ident()))
    monkeypatch.setattr(Job, "records", lambda job, tasks: job._overlapped(iter(tasks)))
    assert outcomes(run(h=rs.TorchClassifier(model), seed=0)) == outcomes(serial)
    assert len(threads) > 1


def test_a_refused_model_leaves_no_file(out):
    with pytest.raises(ValueError, match="NaN"):
        run(out, h=rs.TorchClassifier(linear(np.nan)))
    assert not out.exists()


def test_accuracy_near_chance_is_warned_of():
    with pytest.warns(rs.SmoothingWarning, match="near chance"):
        run(pairs=[(np.zeros(3), 0)] * 10)


def test_inputs_of_several_sizes_each_get_their_limit(capsys):
    pairs = [(np.zeros(size), 1) for size in (16, 4, 9)]
    run(certifier=attrs.evolve(NC, norm="inf"), h=below(1), pairs=pairs, progress=True)
    shown = capsys.readouterr().err
    assert re.search(r"\(4,\).* is 0\.55", shown) and re.search(r"\(16,\).* is 0\.27", shown)


def test_the_device_the_limit_and_the_accuracy_are_shown(capsys):
    run(progress=True)
    shown = capsys.readouterr()
    assert not shown.out
    for word in ("torch:cpu", "can certify is 1.1", "accuracy 100.0%"):
        assert word in shown.err


@pytest.mark.parametrize(
    "pairs, word",
    [
        (zip([1], [1], strict=True), "sequence"),
        ([(np.zeros(3), 1, 2)], "input 0 must be a pair"),
        ([(np.zeros(3), "cat")], "class number"),
        ([*points(2), (np.full(3, np.nan), 1)], "input 2"),
    ],
)
def test_bad_data_is_named(pairs, word):
    with pytest.raises((ValueError, TypeError), match=word):
        run(pairs=pairs)
