import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from click.testing import CliRunner

import rsframe as rs
from helpers import IMAGES, NETWORK, ROOT, WEIGHTS, outcomes, read_lines, write_lines
from rsframe.cli import main
from rsframe_uniform import UniformBall

INPUTS = [
    f"--model={NETWORK}",
    f"--weights={WEIGHTS}",
    f"--data={IMAGES}",
    "--noise=uniform-ball:sigma=0.5",
]
CERTIFY = ["certify", *INPUTS, "--n=1e3", "--max=3", "--out=run.jsonl"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def overridden(arguments):
    """Without those of `CERTIFY` that are given again."""
    names = [str(one).split("=")[0] for one in arguments]
    return [
        one
        for k, one in enumerate(arguments)
        if one not in CERTIFY or names[k] not in names[k + 1 :]
    ]


def rsframe(*arguments, status=0):
    done = CliRunner().invoke(main, overridden(arguments), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


@pytest.mark.parametrize("flag", ["--ball", "--map=map.png"])
def test_the_demo_shows_the_gain(flag):
    table = rsframe("demo", "--max=6", "--n=5000", flag).stdout
    lines = [line for line in table.splitlines() if line.startswith("average radius")]
    classical, multi_noise = (float(x) for line in lines for x in line.split()[2:] if x != "n/a")
    assert ("fooled: dress" in table) == (flag != "--ball")
    assert multi_noise > 1.5 * classical > 0.5 and "Zalando" in table


def test_certify_report_and_verify(tmp_path):
    assert "average radius" in rsframe(*CERTIFY).stdout
    h, nc = rs.load_model(NETWORK, weights=WEIGHTS), rs.NC(UniformBall(sigma=0.5), n=1000)
    assert outcomes(rs.load_run("run.jsonl")) == outcomes(
        rs.run(nc, h, rs.load_data(IMAGES), max=3)
    )
    shown = rsframe("report", "run.jsonl", "--format=json", "--radii=0.5,9", "--plot=a.pdf").stdout
    assert (
        json.loads(shown)[0]["certified_accuracy"][1] == 0 and (tmp_path / "a.pdf").stat().st_size
    )
    assert "All 3 rows" in rsframe("verify", "run.jsonl").stdout
    lines = read_lines("run.jsonl")
    lines[2]["radius"] += 1e-4
    write_lines(tmp_path / "run.jsonl", lines)
    assert "Input 1" in rsframe("verify", "run.jsonl", status=1).stdout


@pytest.mark.parametrize(
    "flags, key, value",
    [
        (["--probe=none", "--norm=inf"], "norm", "inf"),
        (["--stop-at=0.5,0.25"], "stop_at", [0.25, 0.5]),
        (
            [
                "--probe=uniform-ball:sigma=0.501",
                "--probe=uniform-ball:sigma=0.502",
                "--alpha=0.01",
            ],
            "alpha",
            0.01,
        ),
        (["--backend=uniform=numpy", "--backend=torch:cpu"], "backend", "numpy"),
        ([f"--certifier={ROOT}/examples/dsrs.py:DSRS:alpha=0.02"], "alpha", 0.02),
        (["--prior=wedge:theta=pi/2,apex=0..9,offset=0", "--max=1"], "norm", 2),
    ],
)
def test_flags_reach_the_run_file(flags, key, value):
    rsframe(*CERTIFY, *flags)
    assert read_lines("run.jsonl")[0][key] == value and rs.verify("run.jsonl")


@pytest.mark.parametrize(
    "flag, word",
    [
        ("--noise=gausian:sigma=1", "gaussian"),
        ("--data=absent.npz", "absent.npz"),
        ("--alpha=0.95", "alpha"),
        ("--device=cuda:99", "cuda:99"),
        ("--normalize=1/0", "std"),
        ("--certifier=pc", "--n "),
        ("--backend=gausian=numpy", "gausian"),
        ("--prior=cone:apex=1", "offset"),
        ("--out=.", "folder"),
        ("--skip=0", "skip"),
    ],
)
def test_a_mistake_gives_one_line(flag, word):
    done = rsframe(*CERTIFY, flag, status=1)
    (line,) = done.stderr.splitlines()
    assert word in line and not done.stdout


@pytest.mark.parametrize("where", [[], ["--workers=1"]])
def test_ctrl_c_then_the_same_command(tmp_path, where):
    arguments, out = (
        overridden([*CERTIFY, "--max=100", "--probe=none", "--seed=1"]),
        tmp_path / "run.jsonl",
    )
    process = subprocess.Popen(
        [sys.executable, "-m", "rsframe", *arguments, *where],
        stderr=subprocess.PIPE,
        process_group=0,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not out.exists():
        time.sleep(0.002)
    os.killpg(process.pid, signal.SIGINT)  # As a terminal sends it: to the workers too.
    assert "Traceback" not in process.communicate()[1] and process.returncode == 130
    rsframe(*arguments)
    rsframe(*arguments, "--out=whole.jsonl")
    assert outcomes(rs.load_run(out)) == outcomes(rs.load_run("whole.jsonl"))


def test_a_file_that_a_model_leaves_open_is_written_when_the_command_ends(tmp_path):
    (tmp_path / "own.py").write_text(
        "import rsframe as rs\n"
        "LOG = open('asked.log', 'w')\n"
        "def classify(batch):\n"
        "    LOG.write('x' * len(batch))\n"
        "    return (batch[:, 0] > 0).astype(int)\n"
        "h = rs.FunctionClassifier(classify)\n"
    )
    np.savez("data.npz", x=np.ones((1, 3)), y=[1])
    command = "certify --model own.py:h --data data.npz --noise gaussian:sigma=1 --n 99 --out run"
    subprocess.run([sys.executable, "-m", "rsframe", *command.split()], check=True)
    assert len((tmp_path / "asked.log").read_text()) >= rs.load_run("run").rows[0].samples


def test_train_then_certify_under_another_noise():
    rsframe("train", *INPUTS, "--noise=gaussian:sigma=0.25", "--epochs=1", "--out=w.pt")
    assert "Warning: the weights were trained" in rsframe(*CERTIFY, "--weights=w.pt").stderr


def test_diagnose_orders_the_three_numbers():
    shown = rsframe("diagnose", *INPUTS, "--max=2", "--n=2000").stdout
    classical, multi_noise, limit = map(float, shown.splitlines()[3].split()[3:])
    assert classical < multi_noise < limit and "ζ" in shown


def test_diagnose_draws_the_attack_above_the_certificates(tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda self, *_, **__: drawn.append(self)
    )
    rsframe("diagnose", *INPUTS, "--max=2", "--n=2000", "--plot=a.png")
    *certified, attack = drawn[0].axes[0].lines
    areas = [np.diff(line.get_xdata()) @ line.get_ydata()[1:] for line in (*certified, attack)]
    assert 0 < areas[0] < areas[1] < areas[2] and "attack" in attack.get_label()
    assert "plot must end in" in rsframe("diagnose", *INPUTS, "--plot=a.txt", status=1).stderr


def test_diagnose_without_labels(tmp_path):
    np.savez("x.npz", x=[rs.load_data(IMAGES)[0][0]])
    flags = "--data=x.npz", "--n=500", "--no-attack", "--plot=a.svg"
    assert "no ζ, since the inputs have no labels" in rsframe("diagnose", *INPUTS, *flags).stdout
    assert "coverage" in (tmp_path / "a.svg").read_text()


def test_names_groups_and_compare(tmp_path):
    for name, radii in {"sigma_1.0": (1, 0), "sigma_2.0": (2, 0), "other": (1, 1)}.items():
        rows = "".join(f"{k}\t1\t1\t{radius}\n" for k, radius in enumerate(radii))
        (tmp_path / name).write_text("idx\tlabel\tpredict\tradius\n" + rows)
    flags = "--radii=1,2", "--format=json"
    shown = rsframe("report", "other", "--name=B", "--group=k=2=sigma_*", *flags).stdout
    found = {one["run"]: one["certified_accuracy"] for one in json.loads(shown)}
    assert found == {"B": [1, 0], "k=2": [0.5, 0.5]}
    assert json.loads(rsframe("compare", "sigma_2.0", "other", *flags).stdout)["difference"] == [
        0.5,
        -0.5,
    ]
    for arguments, status, word in [
        (["--group=A=other,absent"], 1, "no file matches 'absent'"),
        (["--group=other"], 2, "NAME=RUN"),
        (["other", "sigma_1.0", "--name=A"], 2, "for each run"),
        (["other", "--name=A", "--group=A=sigma_1.0"], 2, "twice"),
    ]:
        assert word in rsframe("report", *arguments, status=status).stderr


def test_plugins():
    assert "uniform\n  noises: uniform-ball, uniform-cube" in rsframe("plugins").stdout


def test_verify_takes_several_files_the_data_and_the_model(tmp_path):
    rsframe(*CERTIFY)
    lines = read_lines("run.jsonl")
    lines[1]["label"] += 1
    write_lines(tmp_path / "relabelled.jsonl", lines)
    shown = rsframe("verify", "run.jsonl", "relabelled.jsonl", "--prove").stdout
    assert shown.count("3 of 3 certificates are proved") == 2
    done = rsframe("verify", "relabelled.jsonl", "absent", "run.jsonl", *INPUTS[:3], status=1)
    assert "Input 0: its label" in done.stdout and "3 gave the same counts" in done.stdout
    assert "2 of 3 files fail" in done.stderr


GAUSSIAN = [
    *INPUTS[::2],
    f"--weights={WEIGHTS}".replace("ball", "gaussian"),
    "--noise=gaussian:sigma=0.5",
]


@pytest.mark.parametrize(
    "flags, certifier",
    [
        (["--threat=brightness"], "map"),
        (["--threat=brightness", "--probe=none"], "nc"),
        (["--threat=patch:top=0,left=0,size=3"], "nc"),
        (["--threat=lighting", "--certifier=first-order", "--rivals"], "first-order"),
    ],
)
def test_a_threat_picks_the_map_where_it_applies(flags, certifier):
    shown = rsframe("certify", *GAUSSIAN, "--n=2000", "--max=1", "--out=run.jsonl", *flags).stdout
    assert read_lines("run.jsonl")[0]["certifier"]["name"] == certifier and "alone" in shown
    assert "alone" in rsframe("verify", "run.jsonl").stdout


def test_diagnose_and_train_under_a_threat(tmp_path):
    flags = "--threat=lighting:waves=2", "--n=4000", "--max=1", "--map=map.png"
    shown = rsframe("diagnose", *GAUSSIAN, *flags).stdout
    classical, mapped, limit = map(float, shown.splitlines()[2].split()[3:])
    assert classical < mapped < limit and "lighting" in shown and (tmp_path / "map.png").exists()
    rsframe("train", *GAUSSIAN, "--threat=translation", "--epochs=1", "--out=w.pt")
