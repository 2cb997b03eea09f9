"""A study: its file, what it reuses, and what it does about failures."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image

import rsframe as rs
from helpers import linear
from rsframe.cli import main

STUDY = """
model = "torch.nn:Linear:in_features=3,out_features=2"
data = "points.npz"

[train]
epochs = 2
lr = 0.5

[certify]
max = 2
n = 100
probe = ["none"]

[vary]
noise = ["gaussian:sigma=0.25", "gaussian:sigma=0.5"]

[report]
radii = [0.1, 0.3]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The study's own files lie elsewhere than the working directory."""
    monkeypatch.chdir(tmp_path)
    Path("paper").mkdir()
    labels = np.arange(20) % 2
    np.savez("paper/points.npz", x=np.outer(1 - 2.0 * labels, [5, 0, 0]), y=labels)


def study(text, status=0):
    Path("paper/study.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    done = CliRunner().invoke(main, ["study", "paper/study.toml", "--out", "results"])
    assert done.exit_code == status, done.output
    return done


def made(folder):
    return {path: path.stat().st_mtime_ns for path in Path("results", folder).glob("*")}


def test_only_what_is_missing_is_done():
    study(STUDY)
    checkpoints, runs = made("checkpoints"), made("runs")
    assert sorted(
        torch.load(path)["rsframe"]["noise"]["parameters"]["sigma"] for path in checkpoints
    ) == [0.25, 0.5]
    # All 100 votes agree, which certifies 1.5 sigmas.
    assert sorted(rs.load_run(path).rows[0].radius for path in runs) == pytest.approx(
        [0.375, 0.75], 0.01
    )
    assert all(Path("results", name).exists() for name in ("accuracy.pdf", "report.html"))
    study(STUDY.replace("[vary]", "[vary]\nalpha = [0.001, 0.01]\nmethod = ['augment']"))
    assert made("checkpoints") == checkpoints and made("runs").items() > runs.items()
    assert "alpha=0.01" in Path("results/table.tex").read_text()
    study(STUDY.replace("lr = 0.5", "lr = 0.4").replace(', "gaussian:sigma=0.5"', ""))
    assert len(made("checkpoints")) == 3
    Path("results/table.tex").write_text(
        edited := "\\small" + Path("results/table.tex").read_text()
    )
    assert "table.tex" in study(STUDY, 1).stderr and Path("results/table.tex").read_text() == edited


def test_a_failure_is_named_and_the_others_go_on():
    text = STUDY.replace('"gaussian:sigma=0.25"', '"uniform-ball:sigma=0.5"')
    done = study(text.replace("[train]", "[train]\nmethod = 'macer'"), 1)
    assert "uniform-ball:sigma=0.5 failed" in done.stderr and "Gaussian" in done.stderr
    assert len(made("runs")) == 1 and "gaussian" in Path("results/table.tex").read_text()


ONE = STUDY.replace(', "gaussian:sigma=0.5"', "")
REPORT = [Path("results", name) for name in ("report.html", "table.tex", "accuracy.pdf")]


def test_nothing_passes_while_a_combination_fails(tmp_path):
    held_out = np.load("paper/points.npz")
    np.savez("paper/others.npz", x=held_out["x"] + np.arange(20)[:, None] / 50, y=held_out["y"])
    text = ONE.replace("max = 2", "data = 'others.npz'") + "require = '0.5@0.1'"
    study(text)
    assert "PASS" in REPORT[0].read_text()
    study(text.replace("[vary]", "[vary]\nalpha = [0.001, 7.5]"), 1)
    page, table = (path.read_text() for path in REPORT[:2])
    assert "PASS" not in page and "FAIL" in page and tmp_path.name not in page
    assert all("alpha=7.5" in one and "meets the" not in one for one in (page, table))


@pytest.mark.parametrize("change", ["alpha = 7.5", "data = 'lost.npz'"])
def test_no_earlier_report_outlasts_a_study_that_has_none(change):
    study(ONE)
    assert all(path.exists() for path in REPORT)
    study(ONE.replace("max = 2", change), 1)
    assert not any(path.exists() for path in REPORT) and len(made("runs")) == 1


def test_changed_data_never_gets_an_old_result_and_the_advice_works():
    study(ONE)
    saved = dict(np.load("paper/points.npz"))
    np.savez("paper/points.npz", x=saved["x"], y=1 - saved["y"])
    for (stale,) in made("checkpoints"), made("runs"):
        assert stale.name in study(ONE, 1).stderr
        stale.unlink()
    study(ONE)


def test_advice_that_names_a_flag_can_be_followed_as_a_key():
    np.savez("paper/bytes.npz", x=np.full((2, 3), 200, "u1"), y=[0, 1])
    advice = study(ONE.replace("max = 2", "data = 'bytes.npz'"), 1).stderr
    assert "--divide-by" in advice and "[certify]" in advice
    study(ONE.replace("max = 2", "data = 'bytes.npz'\ndivide_by = 255"))


def test_a_requirement_on_one_combination():
    held_out = np.load("paper/points.npz")
    np.savez("paper/others.npz", x=held_out["x"] + np.arange(20)[:, None] / 50, y=held_out["y"])
    text = STUDY.replace("max = 2", "data = 'others.npz'")
    done = study(text + "require = 'gaussian:sigma=0.5=0.5@0.6'")  # Too far for sigma 0.25.
    assert "PASS" in REPORT[0].read_text() and "out of reach" not in done.stderr
    assert "image/png" not in REPORT[0].read_text() and "(--data)" in REPORT[0].read_text()
    done = study(text + "require = 'gaussian:sigma=0.25=0.5@0.6'", 1)
    assert "FAIL" in REPORT[0].read_text() and "out of reach" in done.stderr


def test_what_does_not_shape_the_weights_does_not_train_again():
    study(ONE)
    checkpoints = made("checkpoints")
    np.save("paper/basis.npy", np.eye(3)[:1])
    text = "device = 'cpu'" + ONE.replace("[train]", "[train]\nvalidation = 'points.npz'")
    study(text.replace("[vary]", "[vary]\nthreat = ['none', 'subspace:basis=basis.npy']"))
    assert made("checkpoints") == checkpoints
    assert {bool(rs.load_run(path).threat) for path in made("runs")} == {False, True}
    study("threat = 'features:only=[0]'" + ONE)
    assert len(made("checkpoints")) == 2


def test_given_weights_seeds_and_a_requirement():
    torch.save(linear(0).state_dict(), "paper/w.pt")
    text = STUDY.replace("[train]\nepochs = 2\nlr = 0.5", "weights = 'w.pt'")
    text = text.replace("[vary]", "[vary]\nseed = [1, 2]") + "require = ['0.9@0.1']"
    done = study(text, 1)
    headers = [json.loads(path.read_text().splitlines()[0]) for path in made("runs")]
    assert sorted(header["seed"] for header in headers) == [1, 1, 2, 2]
    assert "±" in done.stdout and not made("checkpoints") and "failed" not in done.stderr


def test_a_denoiser_is_put_in_front_of_the_given_weights():
    torch.save(linear(0).state_dict(), "paper/w.pt")
    text = "weights = 'w.pt'\ndenoiser = 'torch.nn:Linear:in_features=3,out_features=3'"
    text += STUDY.replace("epochs = 2", "epochs = 30\nmethod = 'denoise'")
    study(text.replace(', "gaussian:sigma=0.5"', ""))
    assert all(row.correct for path in made("runs") for row in rs.load_run(path).rows)


@pytest.mark.parametrize(
    "old, new, word",
    [
        ("n = 100", "alhpa = 0.01", "did you mean alpha"),
        ("n = 100", "n = 'many'", "--n"),
        ("n = 100", "rivals = 'no'", "true or false"),
        ("n = 100", "data = 'lost.npz'", "lost.npz"),
        ("n = 100", "out = 'x'", "sets out itself"),
        ("n = 100", "weights = 'w.pt'", "from [train]"),
        ("epochs = 2", "", "--epochs"),
        ("[report]", "[reports]", "reports"),
        ("[report]", "[report]\nrequire = '50@0.1'", "50@0.1"),
        ("[report]", "[report]\nrequire = 'nobody=0.5@0.1'", "nobody"),
        ("[report]", "[report]\nshow = 'classes'", "classes"),
        ("[0.1, 0.3]", "[-0.1]", "radii"),
        ("[vary]", "[vary]\nlr = [0.1]", "also set"),
        ("[vary]", "[vary]\nmethod = 'augment'", "list"),
        ("[vary]", "[vary]\nweights = ['none', 'lost.pt']", "lost.pt"),
        ("n = 100", "n = “100”", "TOML"),
    ],
)
def test_a_mistake_stops_it_before_any_work(old, new, word):
    assert word in study(STUDY.replace(old, new), 1).stderr and not Path("results").exists()


@pytest.mark.parametrize("resizing", ["[train]", "[certify]"])
def test_a_warp_of_resized_pictures_stops_it_before_any_training(resizing):
    for k in range(4):
        Path(f"paper/photos/{k % 2}").mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), 50 * k).save(f"paper/photos/{k % 2}/{k}.png")
    Path("paper/net.py").write_text(
        "from torch import nn\n"
        "def net(): return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1, 2))"
    )
    text = """
        model = "net.py:net"
        data = "photos"
        noise = "gaussian:sigma=2"
        [train]
        epochs = 1
        [certify]
        threat = "camera:rotation=1"
        max = 1
        n = 100
    """
    assert "views" in study(text.replace(resizing, f"{resizing}\nresize = 4"), 1).stderr
    assert not Path("results").exists()
    study(text)
