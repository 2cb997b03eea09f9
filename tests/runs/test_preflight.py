"""What is checked and said before the work starts."""

import numpy as np
import pytest
import torch
from click.testing import CliRunner

import rsframe as rs
from rsframe.cli import study
from rsframe.errors import DependentVotes
from rsframe_gaussian import Gaussian
from rsframe_image import Camera

NC = rs.NC(Gaussian(0.5), probes=(), n=20, n0=5)


def run(function, pairs, certifier=NC):
    return rs.run(certifier, rs.FunctionClassifier(function), pairs, seed=0, progress=False)


@pytest.mark.parametrize("label, cause", [(0, "never saw this noise"), (2, "--class-map")])
def test_a_wrong_model_gets_its_likely_cause(label, cause):
    def fragile(batch):
        return np.eye(3)[np.any(batch != 0, axis=1).astype(int)]

    with pytest.warns(rs.SmoothingWarning, match=cause):
        run(fragile, [(np.zeros(3), label)] * 10)


def test_a_model_that_is_above_chance_but_nearly_always_wrong_is_warned_of():
    pairs = [(np.zeros(3), int(k >= 3)) for k in range(40)]
    with pytest.warns(rs.SmoothingWarning, match="3 of 40"):
        run(lambda batch: np.eye(1, 1000).repeat(len(batch), 0), pairs)


def test_a_short_run_of_large_inputs_makes_most_queries_for_its_certificates():
    sizes = []
    pairs = [(np.eye(1, 10_001)[0] * 9, 0)] * 24
    run(lambda batch: sizes.append(len(batch)) or batch[:, :2], pairs)
    assert sum(sizes) < 1.4 * 24 * 25


@pytest.mark.parametrize(
    "size, n, answer",
    [(3, 20, lambda s: s), (10_001, 400, lambda s: s), (10_001, 20, lambda s: s.argmax(1))],
    ids=["small inputs", "a long run", "labels"],
)
def test_a_dependence_on_the_batch_at_one_input_is_found(size, n, answer):
    def model(batch):
        scores = batch[:, :2]
        return answer(scores - scores.mean(0) if np.median(batch[:, 2]) > 50 else scores)

    pairs = [(np.eye(1, size, 2)[0] * 100 * (k == 7), None) for k in range(24)]
    with pytest.raises(DependentVotes):
        run(model, pairs, rs.NC(Gaussian(0.5), probes=(), n=n, n0=5))


def test_a_radius_is_out_of_reach_only_if_a_faultless_model_misses_it():
    x, h = np.zeros(3), rs.FunctionClassifier(lambda batch: np.zeros(len(batch), int))
    reached = NC.certify(h, x, seed=0).radius
    assert NC.out_of_reach(x, 1.01 * reached) and not NC.out_of_reach(x, 0.99 * reached)
    assert not rs.Best(NC, rs.NC(NC.noise, n=1000)).out_of_reach(x, 1.01 * reached)
    picture = np.random.default_rng(0).random((1, 8, 8))
    cover = rs.CoverNC(NC.noise, threat=Camera(rotation=30), n=100, stop_at=[1])
    assert cover.out_of_reach(picture, 1) and cover.out_of_reach(picture, 2)
    assert not cover.out_of_reach(picture, 0.01)


def test_training_under_a_camera_forecasts_the_queries(capsys):
    x, threat = np.random.default_rng(0).random((1, 8, 8), "float32"), Camera(rotation=10)
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 2))
    rs.train(model, [(x, 0), (x, 1)], NC.noise, threat=threat, epochs=1)
    (line,) = rs.CoverNC(NC.noise, threat=threat).forecast(x)
    assert line in capsys.readouterr().err.split("step")[0]


def test_a_study_names_what_cannot_meet_its_requirement_before_it_trains(tmp_path):
    np.savez(tmp_path / "data.npz", x=np.eye(2, dtype="float32"), y=[0, 1])
    (tmp_path / "study.toml").write_text(
        'model = "torch.nn:Linear:in_features=2,out_features=2"\ndata = "data.npz"\n'
        '[train]\nepochs = 1\n[certify]\nn = 100\n[report]\nrequire = "0.5@1"\n'
        '[vary]\nnoise = ["gaussian:sigma=2", "gaussian:sigma=0.1"]\n'
    )
    arguments = [str(tmp_path / "study.toml"), "--out", str(tmp_path / "out")]
    before = CliRunner().invoke(study.command, arguments).output.split("[1/2]")[0]
    assert "sigma=0.1: the radius 1 is out of reach" in before and "sigma=2" not in before
