"""The gate for a release, and the page that shows it."""

import json
import re

import attrs
import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import rsframe as rs
from helpers import below, read_lines, write_lines
from rsframe.cli import main
from rsframe_gaussian import Gaussian

# At radius 0.25, 36 of the 40 are certified, 2 are too near the boundary, and 2 are wrong.
DATA = [(np.array([x, k], float), 1) for k, x in enumerate([-1] * 36 + [0.8] * 2 + [3] * 2)]
LIMIT = stats.beta.ppf(0.025, 36, 5) - 0.01


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    certifier = rs.NC(Gaussian(0.5), probes=(), n=1000, alpha=0.01)
    out = tmp_path_factory.mktemp("gate") / "run.jsonl"
    return rs.run(certifier, below(1), DATA, out=out, seed=12345, progress=False)


def test_the_gate_is_the_lower_limit_less_alpha(run):
    (found,) = json.loads(rs.report(run, format="json", require=f"{LIMIT - 1e-9}@0.25"))
    assert found["meets_requirement"] is True
    with pytest.raises(rs.RequirementNotMet) as caught:
        rs.report(run, format="json", require=["10%@0", f"{LIMIT + 1e-9}@0.25"])
    assert json.loads(caught.value.report)[0]["meets_requirement"] is False


@pytest.mark.parametrize("format", ["table", "markdown", "latex", "csv", "json", "html", "cohen"])
def test_the_verdict_is_the_exit_status(run, format):
    for share, status in (("0.5", 0), ("0.85", 1)):
        line = ["report", str(run.path), f"--format={format}", f"--require={share}@0.25"]
        done = CliRunner().invoke(main, line)
        assert done.exit_code == status and done.stdout
        assert format == "cohen" or ("does not meet" in done.stdout) == bool(status)


@pytest.mark.parametrize(
    "change, word",
    [
        ({"complete": False}, "unfinished"),
        ({"assumptions": ("Flat.",)}, "conditional"),
        ({"invalid": "why"}, "invalid"),
        ({"data_size": None}, "--sample"),
        ({"stop_at": (0.5,)}, "other radii"),
        ({"header": {}}, "risk"),
    ],
)
def test_what_never_passes(run, change, word):
    with pytest.raises(rs.RequirementNotMet, match=word):
        rs.report(attrs.evolve(run, **change), require="0.1@0.25")


def test_a_forged_radius_never_passes(run, tmp_path):
    lines = read_lines(run.path)
    lines[37]["radius"] = 1.0
    forged = write_lines(tmp_path / "forged.jsonl", lines)
    with pytest.raises(rs.RequirementNotMet, match="fails verification"):
        rs.report(forged, require="0.1@0.25")
    assert "Do not rely" in rs.report(forged, format="html")


def test_a_group_passes_only_if_each_run_does(run):
    rows = [row._replace(radius=0.0) for row in run.rows]
    weak = attrs.evolve(run, rows=rows, path=None, header=run.header | {"seed": 1})
    with pytest.raises(rs.RequirementNotMet):
        rs.report({"A": [run, weak]}, require="0.1@0.25")
    with pytest.raises(ValueError, match="different units"):
        rs.report([run, attrs.evolve(run, norm=1)], require="0.1@0.25")


@pytest.mark.parametrize("text", ["90@1", "0.9", "0.9@-1", "0@1", "nan@1", "0.9@1@2"])
def test_a_requirement_is_a_share_at_a_radius(run, text):
    with pytest.raises(ValueError, match="SHARE@RADIUS"):
        rs.report(run, require=text)


def test_the_page(run):
    named = attrs.evolve(run, class_names={0: "<i>far", 1: "near"})
    page = rs.report({"<script>x": named}, radii=[0.25], format="html", require="0.5@0.25")
    assert "<script" not in page and "<i>" not in page and "&lt;script&gt;x" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    for words in ("PASS", "90.0%", "<b>0.01</b>", "12345", "rsframe predict --run", "Not checked"):
        assert words in page
    assert "all 2 values at once by up to ±0.176" in page
    assert "4 of 40" in page and page.count("taken for &lt;i&gt;far") == 2


def test_a_page_of_runs_that_record_little():
    rows = [rs.Row(0, None, 1, 1.0), rs.Row(1, None, None, 0.0)]
    runs = [rs.Run(name=str(norm), rows=rows, norm=norm) for norm in (0, 1, 2, np.inf)]
    page = rs.report([*runs, rs.Run(name="empty", rows=[])], format="html")
    assert page.count("<img") == 4 and "not recorded" in page and "PASS" not in page


def test_the_page_names_no_folder_above_its_runs(run, tmp_path):
    copies = [tmp_path / name / "run.jsonl" for name in ("one", "two")]
    for path in copies:
        path.parent.mkdir()
        write_lines(path, read_lines(run.path))
    page = rs.report(copies, format="html")
    assert "--run=run.jsonl" in page and "two/run.jsonl" in page and tmp_path.name not in page


@attrs.frozen
class Own(Gaussian):
    """A noise that no plugin registers."""


def test_a_file_that_cannot_be_verified_never_passes(tmp_path):
    certifier, out = rs.NC(Own(0.5), probes=(), n=200), tmp_path / "own.jsonl"
    rs.run(certifier, below(1), DATA[:8], out=out, seed=0, progress=False)
    with pytest.raises(rs.RequirementNotMet, match=r"cannot be verified.*--class"):
        rs.report(out, require="0.5@0.25")
    assert "meets" in rs.report(out, require="0.5@0.25", classes=[Own])
    line = ["report", str(out), "--require=0.5@0.25", f"--class={__file__}:Own"]
    assert CliRunner().invoke(main, line).exit_code == 0
    assert "--class=test_requirements.py:Own" in rs.report(out, format="html")


def test_the_pages_command_deploys_a_noise_of_ones_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("NEW.npy", np.zeros((2, 2)))
    (tmp_path / "own_parts.py").write_text(
        "import attrs, rsframe_gaussian\n"
        "@attrs.frozen\nclass Mine(rsframe_gaussian.Gaussian): pass\n"
        "def model(): return lambda z: (z[:, 0] < 1) * 1\n"
    )
    certify = "certify --model own_parts.py:model --data NEW.npy --n 200 --probe none --out r.jsonl"
    done = CliRunner().invoke(main, f"{certify} --noise own_parts.py:Mine:sigma=0.2")
    assert done.exit_code == 0, done.output
    (command,) = re.findall("<pre>rsframe (.*)</pre>", rs.report("r.jsonl", format="html"))
    done = CliRunner().invoke(main, f"{command}.npy")
    assert done.exit_code == 0 and done.stdout.splitlines()[1].startswith("0,1,"), done.output


def test_a_requirement_on_one_run_leaves_the_others_alone(run):
    other = attrs.evolve(run, norm=1, name="a=b@c", path=None)

    def verdicts(*wanted, runs=(run, other)):
        try:
            text = rs.report(runs, format="json", require=wanted)
        except rs.RequirementNotMet as error:
            text = error.report
        return [(one["meets_requirement"], 0.123 in one["radii"]) for one in json.loads(text)]

    assert verdicts(f"{run.path}=0.5@0.123", "a=b@c=0.99@0") == [(True, True), (False, False)]
    assert verdicts("a=b@c=0.5@0.123") == [(None, False), (True, True)]
    assert verdicts("10%@0", "run.jsonl=0.99@0", runs={"A": run}) == [(False, False)]
    assert verdicts("A=0.5@0", runs={"A": run, "B": other}) == [(True, False), (None, False)]


def test_a_requirement_on_a_run_that_is_not_there_is_never_met(run):
    with pytest.raises(ValueError, match=r"rum\.jsonl"):
        rs.report(run, require="rum.jsonl=0.5@0")
    with pytest.raises(rs.RequirementNotMet):
        rs.report(run, require="lost=0.5@0", failures={"lost": "why"})
