"""Data without labels, and models whose labels are text or ±1."""

import csv

import numpy as np
import onnx
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import rsframe as rs
from helpers import below, outcomes, points, read_lines
from rsframe.cli import main
from rsframe_gaussian import Gaussian

X = np.array([[0.1, 0.2], [0.9, 0.8], [0.2, 0.1], [0.8, 0.9]])
CERTIFIER = rs.NC(Gaussian(0.05), n=200, probes=())
MODEL = "def dark():\n    return lambda z: (z.reshape(len(z), -1).mean(1) < 0.5) * 1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shade.py").write_text(MODEL)


def command(name, data, *more, model="shade.py:dark"):
    flags = ["--model", model, "--noise", "gaussian:sigma=0.05", "--data", data]
    return CliRunner().invoke(main, [name, *flags, *more])


def predicted(data, *more, **options):
    done = command("predict", data, *more, **options)
    assert done.exit_code == 0, done.output
    return list(csv.DictReader(done.stdout.splitlines()))


def image(path, row):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.uint8([255 * row])).save(path)


@pytest.mark.parametrize("name", ["x.npz", "x.npy", "x.csv", "semicolons.csv", "flat"])
def test_every_form_without_labels(name, tmp_path):
    np.savez("x.npz", x=X)
    np.save("x.npy", X)
    np.savetxt("x.csv", X, delimiter=",", header="a,b", comments="")
    text = "a;b\r\n" + "".join(f"{a};{b}\r\n" for a, b in X).replace(".", ",")
    (tmp_path / "semicolons.csv").write_text(text, encoding="utf-8-sig")
    for k, row in enumerate(X):
        image(tmp_path / f"flat/{k}.png", row)
    rows = predicted(name)
    assert [row["prediction"] for row in rows] == list("1010") and "label" not in rows[0]
    done = command("certify", name, "--n=200", "--out=run.jsonl")
    assert "coverage" in done.stdout.lower() and "accuracy" not in done.output.lower()
    assert rs.verify("run.jsonl", data=rs.load_data(name))


@pytest.mark.parametrize("form", [np.asarray, torch.tensor, list, lambda x: [(row,) for row in x]])
def test_bare_inputs_get_the_radii_of_labelled_ones(form):
    labelled = rs.run(
        CERTIFIER, below(0.5), list(zip(X, [1, 0, 1, 0], strict=True)), progress=False
    )
    bare = rs.run(CERTIFIER, below(0.5), form(X), progress=False)
    assert outcomes(bare) == [(k, None, *rest) for k, _, *rest in outcomes(labelled)]


def test_labels_are_not_passed_over(tmp_path):
    np.savez("x.npz", x=X, kinds=[1, 0, 1, 0])
    np.savetxt("bare.csv", X, delimiter=",")
    (tmp_path / "kind.csv").write_text("a,kind\n1,cat\n")
    for name, cause in ("x.npz", "kinds"), ("bare.csv", "no header"), ("kind.csv", "--label-col"):
        with pytest.raises(ValueError, match=cause):
            rs.run(CERTIFIER, below(0.5), rs.load_data(name), progress=False)
    with pytest.raises(ValueError, match="all inputs have a label or none"):
        rs.run(CERTIFIER, below(0.5), [(X[0], 1), X[1]], progress=False)
    with pytest.raises(ValueError, match="no label"):
        rs.train(torch.nn.Linear(2, 2), X, Gaussian(0.05), epochs=1, progress=False)


def test_predictions_name_files_and_classes(tmp_path):
    image(tmp_path / "set/bright/a,1.png", X[1])
    image(tmp_path / "set/dark/b.png", X[0])
    keys = ("file", "prediction_name", "label_name")
    assert [[row[key] for key in keys] for row in predicted("set")] == [
        ["bright/a,1.png", "bright", "bright"],
        ["dark/b.png", "dark", "dark"],
    ]
    image(tmp_path / "flat/=1+1.png", X[0])
    assert predicted("flat")[0]["file"] == "'=1+1.png"
    (tmp_path / "set/dark/c.png").write_text("broken")
    done = command("predict", "set", "--out=p.csv")
    assert done.exit_code and "c.png" in done.output
    assert "is not predictions" in command("predict", "set", "--out=shade.py").output
    assert (tmp_path / "shade.py").read_text() == MODEL


@pytest.mark.parametrize("labels", [("no", "yes"), (-1, 1), (0.0, 1.0), (-5, -2)])
def test_scikit_learn_labels(labels):
    y = np.array(labels)[[1, 0, 1, 0]]
    h = rs.FunctionClassifier(make_pipeline(LogisticRegression()).fit(X, y).predict)
    pairs = list(zip(X, y, strict=True))
    run = rs.run(CERTIFIER, h, pairs, out="run.jsonl", progress=False)
    assert [(row.label, row.prediction) for row in run.rows] == [(1, 1), (0, 0)] * 2
    assert rs.verify("run.jsonl", data=pairs) and rs.verify("run.jsonl", data=pairs, model=h)
    assert not rs.verify("run.jsonl", data=list(zip(X, y[::-1], strict=True)))
    with pytest.raises(ValueError, match=r"'7'.*input 0"):
        rs.run(CERTIFIER, h, [(X[0], 7)], progress=False)


def test_a_table_is_matched_by_name_though_it_lacks_a_class(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,label\n0.1,0.2,dark\n")
    (tmp_path / "words.py").write_text(
        "def words():\n    return lambda z: ['dark' if row[0] < 0.5 else 'bright' for row in z]"
    )
    assert "--classes" in command("predict", "t.csv", model="words.py:words").output
    (row,) = predicted("t.csv", "--classes=bright,dark", model="words.py:words")
    assert (row["prediction"], row["label"], row["prediction_name"]) == ("1", "1", "dark")
    wrong = command("predict", "t.csv", "--classes=light,bright,x", model="words.py:words")
    assert wrong.exit_code and "'dark'" in wrong.output


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        ({"classlabels_strings": ["no", "yes"]}, onnx.TensorProto.STRING),
        ({"classlabels_ints": [-1, 1]}, onnx.TensorProto.INT64),
    ],
)
def test_onnx_labels(labels, kind):
    make, floats = onnx.helper, onnx.TensorProto.FLOAT
    weights = {"coefficients": [1.0, 0.0, -1.0, 0.0], "intercepts": [-0.5, 0.5]}
    node = make.make_node(
        "LinearClassifier", ["x"], ["y", "p"], domain="ai.onnx.ml", **weights, **labels
    )
    inputs = [make.make_tensor_value_info("x", floats, [None, 2])]
    graph = make.make_graph([node], "g", inputs, [make.make_tensor_value_info("y", kind, [None])])
    opsets = [make.make_opsetid("ai.onnx.ml", 1), make.make_opsetid("", 17)]
    onnx.save(make.make_model(graph, opset_imports=opsets, ir_version=8), "m.onnx")
    np.save("x.npy", X)
    low, high = map(str, *labels.values())
    rows = predicted("x.npy", "--batch=7", model="m.onnx")
    assert [row["prediction_name"] for row in rows] == [high, low] * 2


def test_rows_keep_the_clean_class():
    """The model is in class 0 only at the clean input, which the noise never hits."""
    h = rs.FunctionClassifier(lambda z: (z[:, 0] != 0.6) * 1)
    rs.run(CERTIFIER, h, points(2), out="run.jsonl", progress=False)
    rows = read_lines("run.jsonl")[1:]
    assert [(row["clean"], row["prediction"]) for row in rows] == [(1, 1), (0, 1)]


def test_predicting_does_not_fit_a_threat_to_new_data():
    np.save("x.npy", X)
    threat = "--threat=features:scale=std"
    assert "Give that run's file" in command("predict", "x.npy", threat).output
    command("certify", "x.npy", threat, "--probe=none", "--n=200", "--out=run.jsonl")
    assert [row["prediction"] for row in predicted("x.npy", "--threat=run.jsonl")] == list("1010")


def test_the_names_of_some_classes_are_not_given_to_others(tmp_path):
    (tmp_path / "three.py").write_text(
        "def three():\n    return lambda z: z[:, [0, 1, 0]] * [1, 1, 0]"
    )
    (tmp_path / "t.csv").write_text("a,b,label\n1,0,cat\n0,1,eel\n")
    done = command("predict", "t.csv", model="three.py:three")
    assert done.exit_code and "names 2 classes" in done.stderr and not done.stdout
