"""The example scripts run, on small budgets, and print what the manual says of them."""

import re
import runpy
import sys

import numpy as np
import pytest
import torch
from scipy import stats

import rsframe as rs
from helpers import IMAGES, NETWORK, ROOT, WEIGHTS, evidence
from rsframe_image import Views
from rsframe_logistic import Logistic

GIVEN = ["--model", NETWORK, "--data", IMAGES, "--inputs", 2, "--n", 1000]


@pytest.fixture
def script(monkeypatch, capsys, tmp_path):
    def run(name, *arguments):
        path = ROOT / "examples" / name
        monkeypatch.chdir(tmp_path)
        monkeypatch.syspath_prepend(path.parent)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(path), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_compose(script):
    classical, nc, ncp, best, pc = map(float, re.findall(r"radius=([\d.]+)", script("compose.py")))
    assert classical <= nc < min(ncp, best) and max(ncp, best) < pc


@pytest.mark.parametrize(
    "name, printed",
    [
        ("figure1", "ν = blue = 0.052"),
        ("figure3", "Cone, d = 3: ν(0) = 0.3672, ν(θm) = 0.0000"),
        ("figure4", "PC 0.866"),
        ("theorem2", "32: 0.69"),
        ("neyman_pearson", "NC 0.6158, linear programme 0.6158"),
    ],
)
def test_pictures(script, tmp_path, name, printed):
    assert printed in script(f"paper/{name}.py", "picture.png")
    assert (tmp_path / "picture.png").stat().st_size > 5000


def test_counterexamples(script):
    printed = script("paper/counterexamples.py")
    low, high = map(float, re.search(r"probability from (\S+) to (\S+)", printed).groups())
    assert "NC = 0.2009" in printed and low < 0.2009 < high


def test_table_1(script):
    assert script("paper/table1.py", *GIVEN, "--weights", *[WEIGHTS] * 3).count("%") == 12


@pytest.mark.filterwarnings("ignore:the weights were trained")
@pytest.mark.parametrize(
    "name, arguments, printed",
    [
        ("gain", [*GIVEN, "--ball", WEIGHTS, "--generalized", WEIGHTS, "--plot", "a.png"], "DSRS"),
        ("beyond_cohen", [*GIVEN, "--weights", WEIGHTS], "rivals, ℓ1"),
        ("threats", [*GIVEN, "--weights", WEIGHTS, "brightness", "contrast@0.3"], "contrast@0.3"),
        ("close_votes", [*GIVEN, "--weights", WEIGHTS, "--inputs", 1, "rotation=90"], "1 of 1"),
        ("methods", [*GIVEN, "--train", IMAGES, "--seconds", 0.01], "smoothmix"),
        ("noise_choice", [*GIVEN, "--train", IMAGES, "--sigmas", 1, "--keeps", 50], "Ablation"),
        ("predicting", [*GIVEN[:4], "--weights", WEIGHTS, "--inputs", 3], "predict_batch"),
        ("low_dimension", ["--n", 300, "--inputs", 1], "wine"),
        ("speed", ["--scale", 0.001, "--repeats", 1, "--no-engine"], "bare network"),
        ("end_to_end", [*GIVEN, "--weights", WEIGHTS, "--repeats", 1], "whole curve"),
        ("solver", ["--cases", 1, "--no-priors"], "150,528"),
    ],
)
def test_benchmarks(script, name, arguments, printed):
    assert printed in script(f"benchmarks/{name}.py", *arguments)


def test_the_memory_benchmark():
    assert runpy.run_path(str(ROOT / "examples/benchmarks/memory.py"))["peak"](8, 100, 2) > 50


def test_a_half_space_attains_the_logistic_radius():
    found = rs.NC(Logistic(0.5), norm=1).from_evidence(evidence(3072, (Logistic(0.5), 0.9, 1)))
    assert np.isclose(found.radius, stats.logistic(scale=0.5 / stats.logistic.std()).ppf(0.9))


@pytest.mark.filterwarnings("ignore:the radius 1 is out of reach")
def test_the_camera_recipe(script, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    script("camera_recipe.py", "--data", IMAGES, "--epochs", 1)
    assert "camera" in str(torch.load(tmp_path / "turned.pt")["rsframe"])


def test_the_views_recipe_learns_a_shape_whatever_its_colour():
    """It sees only a bright red bar, upright or lying, and is asked about a blue one."""
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 8, 7, 4), torch.nn.BatchNorm2d(8), torch.nn.ReLU()
    model = torch.nn.Sequential(*layers, torch.nn.Flatten(), torch.nn.Linear(72, 2))
    red, noise = np.full((2, 3, 32, 32), 0.1, np.float32), Views(rotation=5, size=16)
    red[0, 0, 12:20] = red[1, 0, :, 12:20] = 0.9
    pairs, method = [(red[k % 2], k % 2) for k in range(16)], "examples/views_recipe.py:Recoloured"
    rs.train(model, pairs, noise, epochs=60, lr=0.01, method=f"{ROOT}/{method}", progress=False)
    smoothed = rs.Smoothed(rs.TorchClassifier(model), noise)
    assert smoothed.predict_batch(red[:, ::-1].copy(), seed=0) == [0, 1]


def test_the_mnist_recipe(script, tmp_path):
    script("mnist_recipe.py", "--data", IMAGES, "--epochs", 1)
    assert rs.load_model(f"{ROOT}/examples/mnist_recipe.py:lenet", weights=tmp_path / "lenet.pt")

    # Tuning starts from the weights that it is given: two steps of 0.0005 cannot move them far.
    given = torch.load(tmp_path / "lenet.pt")
    given["state_dict"]["9.bias"].fill_(3)
    torch.save(given, tmp_path / "given.pt")
    script(
        "mnist_recipe.py", "--data", IMAGES, "--epochs", 1, "--tune", "given.pt", "--out", "t.pt"
    )
    moved = torch.load(tmp_path / "t.pt")["state_dict"]["9.bias"] - 3
    assert 0 < moved.abs().max() < 0.01
