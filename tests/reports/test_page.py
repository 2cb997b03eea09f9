"""What the page says of a run, and whether its command deploys that run."""

import html
import json
import re
import shlex
from pathlib import Path

import attrs
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image

import rsframe as rs
from rsframe.cli import main
from rsframe_gaussian import Gaussian

MODELS = """
import numpy as np

def sign(): return lambda b: (b.reshape(len(b), -1)[:, 0] > 0) * 1
def words(): return lambda b: np.where(b[:, 0] > 0, "yes", "no")
def line(): return lambda b: b[:, 0]
def masks(): return lambda b: (b.reshape(-1, 1, 2) > 0) * 1
"""
LINEAR = "torch.nn:Linear:in_features=2,out_features=2"
QUICK = "--noise gaussian:sigma=0.25 --n 100"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my code").mkdir()
    Path("my code/page_models.py").write_text(MODELS)
    np.save("x.npy", [[2.0, 1], [-2, 1]])


def done(line):
    result = CliRunner().invoke(main, shlex.split(line))
    assert result.exit_code == 0, result.output
    return result.stdout


def own(name):
    return f"--model 'my code/page_models.py:{name}'"


def page_of(flags):
    done(f"certify {flags} --out runs/run.jsonl")
    return html.unescape(done("report runs/run.jsonl --format html"))


@pytest.mark.parametrize(
    "flags",
    [
        f"--model {LINEAR} --weights 'my code/w.pt' --weights-key best --normalize 0.5/2 "
        f"--denoiser {LINEAR} --denoiser-weights 'my code/w.pt' --denoiser-weights-key last",
        f"{own('words')} --classes no,yes",
        f"{own('sign')} --stochastic",
        f"{own('line')} --task regression --certifier median:within=1",
        f"{own('masks')} --task segmentation",
    ],
    ids=["denoiser", "classes", "stochastic", "regression", "masks"],
)
def test_the_command_runs_as_printed(flags):
    torch.manual_seed(0)
    weights = {key: torch.nn.Linear(2, 2).state_dict() for key in ("last", "best")}
    torch.save(weights, "my code/w.pt")
    (command,) = re.findall("<pre>rsframe (.*)</pre>", page_of(f"{flags} --data x.npy {QUICK}"))
    assert done(command.replace("NEW", "x.npy")).count("\n") == 3 or Path("answers.npz").exists()


def test_no_folder_outside_the_working_directory_is_recorded(tmp_path, monkeypatch):
    monkeypatch.chdir("my code")
    page = page_of(f"--model '{Path.cwd()}/page_models.py:sign' --data {tmp_path}/x.npy {QUICK}")
    assert tmp_path.name not in page + Path("runs/run.jsonl").read_text()


def test_a_model_without_tensors_has_a_short_digest():
    page_of(f"{own('sign')} --data x.npy {QUICK}")
    run = rs.load_run("runs/run.jsonl")

    def digest(**header):
        page = rs.report(attrs.evolve(run, header=run.header | header, path=None), format="html")
        return re.search(r"Digest of the model</th><td>([0-9a-f]{32})[^<]{0,40}<", page)[1]

    assert digest(fingerprint={"fitted": "ab" * 16}) == "ab" * 16
    assert digest(fingerprint={"labels": [0, 1]}) != digest(fingerprint={"labels": [1, 1]})


def test_the_tolerance_of_a_deployed_median_is_a_tenth_wider():
    flags = f"{own('line')} --task regression --certifier median:within=3 --data x.npy {QUICK}"
    assert re.search(r"tolerance[^.<]* 3\.3\b", page_of(flags))


@pytest.mark.parametrize("noise", [QUICK, "--noise bands:width=2"])
def test_sizes_are_said_to_be_after_resizing_and_cropping(noise):
    Path("photos").mkdir()
    Image.new("L", (60, 50), 200).save("photos/a.png")
    page = page_of(f"{own('sign')} --data photos --resize 23 --crop 17 {noise}")
    for text in page, done("report runs/run.jsonl"):
        assert re.search("resizing.* 23 pixels.* 17 by 17", text) and "as stored" not in text


class Plain(rs.Rule):
    def answers(self, queries, n, alpha):
        return ()

    def in_words(self):
        return "The rule's <own> words."


@attrs.frozen
class Fog(Gaussian):
    default_rule = Plain()

    def in_words(self):
        return "in a fog"


def test_the_noise_and_its_rule_speak_for_themselves_if_their_class_is_at_hand():
    page_of(f"{own('sign')} --data x.npy {QUICK}")
    run = rs.load_run("runs/run.jsonl")
    noise = run.header["noise"] | {"name": f"{Fog.__module__}:Fog"}
    run = attrs.evolve(run, header=run.header | {"noise": noise}, path=None)
    told, untold = (rs.report(run, format="html", classes=own) for own in ([Fog], []))
    for words in "in a fog", "&lt;own&gt; words":
        assert words in told and words not in untold
    assert "abstain" in untold


def test_columns_keep_their_capitals():
    Path("people.csv").write_text("BMI,Income,label\n2,1,1\n-2,3,0\n")
    page = page_of(f"{own('sign')} --data people.csv --threat features:scale=std {QUICK}")
    texts = [done(f"report runs/run.jsonl --format {one}") for one in ("table", "csv", "json")]
    for text in page, *texts:
        assert {*re.findall(r"(?i)\b(?:bmi|income)\b", text)} == {"BMI", "Income"}
    assert json.loads(texts[-1])[0]["per_unit"] == {"BMI": 2, "Income": 1}
