"""The example plugin for multi-label classification, through every command."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import rsframe as rs
import rsframe_multi_label
from rsframe.cli import main
from rsframe_gaussian import Gaussian
from rsframe_multi_label import EachLabel, Majorities

NOISE = Gaussian(0.5)


@pytest.fixture
def signs(install):
    """Each label is the sign of one coordinate, so the true radius is the least |coordinate|."""
    install(rsframe_multi_label)
    return rs.FunctionClassifier(lambda z: z, task="multi-label")


@pytest.mark.parametrize("x", [[0.4, -2, 3], [0.4, -0.4, 0.4], [2, 2, -0.4]])
def test_the_radius_is_just_below_the_distance_to_the_nearest_plane(signs, x):
    for seed in range(10):
        found = EachLabel(NOISE, n=4000).certify(signs, np.array(x, float), seed=seed)
        assert found.evidence.answer == tuple(np.array(x) > 0)
        assert 0.3 < found.radius <= 0.4


def test_a_tied_label_gives_an_abstention(signs):
    x = np.array([2.0, 0, -2])
    for seed in range(10):
        assert EachLabel(NOISE, n=200).certify(signs, x, seed=seed).label is None
        assert rs.Smoothed(signs, NOISE).predict(x, n=200, seed=seed) is None


def command(line, code=0):
    done = CliRunner().invoke(main, line.split())
    assert done.exit_code == code, (done.output, done.exception)
    return done.output


def test_from_training_to_deployment(signs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    x = (random.choice([-1, 1], (64, 3)) * random.uniform(1, 1.2, (64, 3))).astype(np.float32)
    y = (x > 0).astype(int)
    np.savez("train.npz", x=x, y=y)
    y[:4, 1] ^= 1
    np.savez("test.npz", x=x[:20], y=y[:20])
    model = "--model torch.nn:Linear:in_features=3,out_features=3"
    smoothing = "--task multi-label --noise gaussian:sigma=0.25 --seed 0"
    command(f"train {model} {smoothing} --data train.npz --epochs 20 --lr 0.5 --out w.pt")
    model += " --weights w.pt"
    command(f"certify {model} {smoothing} --data test.npz --n 500 --out run.jsonl")
    command("verify run.jsonl")
    command(f"verify run.jsonl --data test.npz {model}")

    assert "80.0%" in command("report run.jsonl --radii 0.25")
    command("report run.jsonl --require 0.5@0.25")
    command("report run.jsonl --require 0.9@0.25", 1)
    page = command("report run.jsonl --format html")
    assert Majorities().in_words() in page and "all of its labels" in page

    # The first input lies between two answers, and its abstention must fill as many columns.
    h = rs.load_model("torch.nn:Linear:in_features=3,out_features=3", weights="w.pt")
    weight, bias = (one.detach().numpy() for one in h.model.parameters())
    np.savez("new.npz", x=np.vstack([np.linalg.solve(weight, -bias), x[:5]]))
    for _ in range(2):  # It may replace its own table.
        command(f"predict --run run.jsonl {model} --data new.npz --seed 0 --out new.csv")
    rows = csv.DictReader(Path("new.csv").read_text().splitlines())
    answers = [[row[f"prediction_{k}"] for k in range(3)] for row in rows]
    assert answers == [[""] * 3, *(x[:5] > 0).astype(int).astype(str).tolist()]

    lines = [json.loads(line) for line in Path("run.jsonl").read_text().splitlines()]
    lines[1]["correct_radius"] = lines[1]["radius"]
    Path("edited.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert list(dict(rs.verify("edited.jsonl").faults)) == [0]
