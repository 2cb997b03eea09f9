"""Models with several outputs, and outputs that do not mean what the data's targets mean."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

import rsframe as rs
from rsframe_gaussian import Gaussian
from rsframe_tasks import MedianNC

X = np.float32([[3, 0, 0], [0, 0, 3], [3, 0, 1]])
MAIN, AUXILIARY = [0, 2, 0], [2, 0, 2]
HEADS = """
import torch

class Heads(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(3))
    def forward(self, x):
        return x.flip(1), x * self.scale

def own(output):
    return lambda x: x * output
"""


@pytest.fixture
def heads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("two_heads.py").write_text(HEADS)
    return "two_heads.py:Heads"


@pytest.mark.parametrize(
    "outputs",
    [lambda x: (x, x.sum()), lambda x: (x.sum(), x), lambda x: (x, x + 0, x[:, :, None], None)],
)
def test_a_tuple_with_only_one_reading(outputs):
    assert rs.FunctionClassifier(outputs)(X).tolist() == MAIN


@pytest.mark.parametrize(
    "outputs, choice",
    [
        (lambda x: (-x, x), 1),
        (lambda x: (x[:, :2], [x]), None),
        (lambda x: {"aux": -x, "main": x}, "main"),
        (lambda x: {"aux": -x, "main": x}, "1"),
    ],
)
def test_outputs_that_differ_need_a_choice(outputs, choice):
    h = rs.FunctionClassifier(outputs)
    with pytest.raises(ValueError, match="output="):
        h(X)
    with pytest.raises(ValueError, match="other"):
        rs.OneOutput(h, "other")(X)
    if choice:
        assert rs.OneOutput(h, choice)(X).tolist() == MAIN


def test_the_choice_in_each_kind_of_source(heads):
    model = rs.load_model(heads).model
    torch.save(model.state_dict(), "weights.pt")
    torch.jit.trace(model, torch.zeros(2, 3)).save("heads.pt")
    torch.export.save(torch.export.export(model, (torch.zeros(2, 3),)), "heads.pt2")
    for source in heads, "heads.pt", "heads.pt2":
        assert rs.load_model(f"{source}:output=0")(X).tolist() == AUXILIARY
        h = rs.load_model(source, output=1)
        assert h(X).tolist() == pickle.loads(pickle.dumps(h))(X).tolist() == MAIN
    assert rs.load_model(heads, weights="weights.pt", output=1)(X).tolist() == MAIN
    assert rs.load_model("two_heads.py:own:output=-1")(X).tolist() == [1, 0, 1]
    h = rs.OneOutput(model, output=1)
    assert h.h(X).tolist() == MAIN and len(model(torch.zeros(1, 3))) == 2


def test_a_run_holds_to_its_choice(heads):
    def run(output):
        h = rs.load_model(heads, output=output, normalize=(0, 2))
        rs.run(rs.NC(Gaussian(0.1), n=50), h, (X, np.array(MAIN)), out="run.jsonl", progress=False)

    run(1)
    deployed = rs.Smoothed.from_run("run.jsonl", rs.load_model(heads))
    assert deployed.h(X).tolist() == MAIN
    with pytest.raises(ValueError, match="output"):
        rs.Smoothed.from_run("run.jsonl", rs.load_model(heads, output=0))
    with pytest.raises(ValueError, match="output"):
        run(0)


@pytest.mark.parametrize(
    "mean, spread, outputs, refused",
    [
        (150, 30, lambda z: z, True),
        (0, 30, lambda z: z, True),
        (150, 30, lambda z: np.log(150 + 30 * z), True),
        (150, 30, lambda z: 150 - 30 * z, False),
        (150, 30, lambda z: 150 + z, False),
        (0, 30, lambda z: np.cos(9 * z), False),
    ],
)
def test_outputs_in_other_units_than_the_targets(mean, spread, outputs, refused):
    x = np.linspace(-1.7, 1.7, 8)[:, None]
    h = rs.FunctionClassifier(outputs, task="regression")
    arguments = MedianNC(Gaussian(0.01), within=1, n=50), h, (x, mean + spread * x[:, 0])
    if refused:
        with pytest.raises(ValueError, match="targets"):
            rs.run(*arguments, progress=False)
    else:
        assert len(rs.run(*arguments, progress=False).rows) == 8


def test_outputs_that_are_only_offset_get_their_figure_and_a_warning():
    x = np.linspace(-1.7, 1.7, 8)[:, None]
    h = rs.FunctionClassifier(lambda z: z, task="regression")
    with pytest.warns(rs.SmoothingWarning, match="targets"):
        run = rs.run(MedianNC(Gaussian(0.01), within=1, n=50), h, (x, 2 + x[:, 0]), progress=False)
    assert run.certified_accuracy([0])[0] == 0
