"""Frames, and models that know the names of their columns and classes."""

import re
import shlex

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import rsframe as rs
from helpers import outcomes
from rsframe_gaussian import Gaussian

NOISE, INCOME = Gaussian(0.5), rs.Features(only=["Income"])


def loans(count):
    rng = np.random.default_rng(count)
    frame = pd.DataFrame(rng.normal(size=(count, 2)), columns=["age", "Income"])
    frame["region"] = rng.choice(["north", "south"], count)
    score = 3 * frame.Income + frame.age + (frame.region == "north")
    return frame.assign(label=np.where(score > 0, "approve", "deny"))


TRAIN, TEST = loans(300), loans(5)
PLAIN = LogisticRegression().fit(TRAIN[["age", "Income"]], TRAIN.label)
CODING = make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough")
PIPELINE = make_pipeline(CODING, LogisticRegression()).fit(TRAIN.drop(columns="label"), TRAIN.label)


def run(function, data, threat=None, **options):
    certifier = rs.NC(NOISE, n=500, probes=(), threat=threat)
    return rs.run(
        certifier, rs.FunctionClassifier(function), data, seed=0, progress=False, **options
    )


def assert_near(found, truth):
    radii = np.array([row.radius for row in found.rows])
    assert np.all(radii <= truth) and np.all(radii >= 0.7 * np.minimum(truth, 1) - 0.1)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_columns_in_any_order_and_among_others(method):
    function = getattr(PLAIN, method)
    found = run(function, TEST[["age", "Income", "label"]])
    truth = np.abs(PLAIN.decision_function(TEST[["age", "Income"]])) / np.linalg.norm(PLAIN.coef_)
    assert_near(found, truth)
    TEST.iloc[:, ::-1].rename(columns=str.upper).to_csv("t.csv")
    rows = [
        (row, label)
        for (_, row), label in zip(TEST.iloc[:, 1::-1].iterrows(), TEST.label, strict=True)
    ]
    by_place = TEST[["age", "Income"]].to_numpy(), TEST.label
    for data in TEST.iloc[:, ::-1], rs.load_data("t.csv"), rows, by_place:
        assert outcomes(run(function, data)) == outcomes(found)
    denied = run(function, TEST[TEST.label == "deny"])
    assert {row.label for row in denied.rows} == {1}
    with pytest.raises(ValueError, match="'age'"):
        run(function, TEST.drop(columns="age"))


def test_a_row_of_a_frame_goes_by_name():
    h, row = rs.FunctionClassifier(PLAIN.predict), pd.Series({"Income": 0.1, "age": 2.0})
    certifier = rs.NC(NOISE, n=500, probes=())
    by_place = certifier.certify(h, np.array([2.0, 0.1]), seed=0)
    assert certifier.certify(h, row, seed=0).radius == by_place.radius
    with pytest.raises(ValueError, match="model's order"):
        rs.NC(NOISE, threat=rs.Features(only=[0])).certify(h, row)


def test_a_threat_follows_its_columns():
    swapped = TEST[["Income", "age", "label"]]
    expected = outcomes(run(PLAIN.predict, TEST, rs.Features(only=["Income"], scale=2)))
    for threat in rs.Features(only=[0], scale=2), rs.Features(only=[0], scale=[2, 7]):
        assert outcomes(run(PLAIN.predict, swapped, threat)) == expected
    with pytest.raises(ValueError, match="in this order: age, Income"):
        run(PLAIN.predict, swapped, rs.Subspace([[1, 0]]))
    with pytest.raises(ValueError, match="a column that the model takes"):
        run(PLAIN.predict, TEST.assign(debt=1.0), rs.Features(only=["debt"]))


def test_an_estimator_within_a_function_never_gets_swapped_columns():
    def hidden(batch):
        return PLAIN.predict(batch) == "deny"

    ordered = TEST[["age", "Income"]]
    assert outcomes(run(hidden, ordered)) == outcomes(run(PLAIN.predict, ordered))
    with pytest.raises(ValueError, match="order"):
        run(hidden, TEST[["Income", "age"]])


def test_a_pipeline_gets_its_text():
    found = run(PIPELINE.predict, TEST.iloc[:, ::-1], INCOME, out="r.jsonl")
    assert_near(found, np.abs(PIPELINE.decision_function(TEST) / PIPELINE[-1].coef_[0, -1]))
    TEST.to_csv("t.csv", index=False)
    h = rs.FunctionClassifier(PIPELINE.predict)
    assert rs.verify("r.jsonl", data=rs.load_data("t.csv"), model=h)
    assert not rs.verify("r.jsonl", data=TEST.replace({"north": "south", "south": "north"}))
    new = pd.DataFrame({"region": ["north", "south"], "Income": 0.0, "age": -0.5})
    threat = rs.Features(only=["Income"], scale=0.01)
    assert rs.Smoothed(h, NOISE, threat=threat).predict_batch(new, seed=0) == [0, 1]
    deployed = rs.Smoothed.from_run("r.jsonl", h)
    assert deployed.predict_batch(new.assign(Income=[-2, 2]), seed=0) == [1, 0]


def test_what_gets_no_noise_reaches_the_model_untouched():
    frame = pd.DataFrame(
        {
            "Income": [0.5, -0.5, 1.0],
            "children": [1, 2, 3],
            "owner": [True, False, True],
            "debt": [0.1, np.nan, 0.3],
            "note": ["=1+1", None, "NA"],
            "grade": pd.Categorical([3, 1, 3], categories=[3, 2, 1]),
            "since": pd.to_datetime(["2020-01-01", "2021-02-03", None]),
        }
    )
    seen = []
    smoothed = rs.Smoothed(
        rs.FunctionClassifier(lambda batch: seen.append(batch) or np.zeros(len(batch), int)),
        NOISE,
        threat=INCOME,
    )
    smoothed.predict_batch(frame, seed=0)
    found = seen[-1].drop(columns="Income").drop_duplicates().reset_index(drop=True)
    pd.testing.assert_frame_equal(found, frame.drop(columns="Income"))


@pytest.mark.parametrize("threat", [None, rs.Features(scale="std")])
def test_the_refusal_of_text_and_gaps_shows_a_threat_that_works(threat):
    train = TRAIN.assign(age=TRAIN.age.mask(TRAIN.age > 1), region=TRAIN.region.astype("category"))
    model = HistGradientBoostingClassifier(max_iter=5).fit(train.iloc[:, :3], train.label)
    test = TEST.assign(age=[np.nan, 0, 0, np.nan, 0])
    with pytest.raises(ValueError, match=r"'age'.*input 0") as refusal:
        run(model.predict, test, threat)
    (spec,) = shlex.split(re.search(r"--threat ('.*?')", str(refusal.value))[1])
    assert spec.endswith("only=[Income]")
    assert len(run(model.predict, test, rs.load_threat(spec)).rows) == 5


def test_a_missing_value_in_an_array():
    h, x = rs.FunctionClassifier(lambda z: np.isnan(z[:, 0]) * 1), np.array([np.nan, 0])
    assert rs.MapNC(NOISE, n=200, threat=rs.Features(only=[1])).certify(h, x, seed=0).label == 1
    with pytest.raises(ValueError, match=r"features:only=\[1\]"):
        rs.NC(NOISE).certify(h, x)


@pytest.mark.parametrize(
    "library, name", [("xgboost", "XGBClassifier"), ("lightgbm", "LGBMClassifier")]
)
def test_boosted_trees_get_their_categories(library, name):
    options = {"enable_categorical": True} if library == "xgboost" else {"verbose": -1}
    model = getattr(pytest.importorskip(library), name)(n_estimators=20, n_jobs=1, **options)
    x = TRAIN.iloc[:, :3].astype({"region": "category"}).rename(columns={"age": "age now"})
    model.fit(x, (x.region == "south") * 1)
    for region, label in ("south", 1), ("north", 0):
        frame = pd.DataFrame({"region": [region], "Income": 0.0, "age now": np.nan})
        assert run(model.predict, frame, INCOME).rows[0].prediction == label


def test_a_trained_module_remembers_its_names():
    model = torch.nn.Linear(2, 2)
    rs.train(model, TRAIN.drop(columns="region"), NOISE, epochs=20, lr=0.1, progress=False)
    new = pd.DataFrame({"Income": [-1.0], "age": 1.0, "label": "deny"})
    certifier, h = rs.NC(NOISE, n=200, probes=()), rs.TorchClassifier(model)
    (row,) = rs.run(certifier, h, new, seed=0, progress=False).rows
    assert (row.label, row.prediction) == (1, 1)
    with pytest.raises(ValueError, match="wait"):
        rs.run(certifier, h, new.assign(label="wait"), progress=False)


def test_a_network_takes_no_text_and_an_id_is_no_feature():
    h, certifier = rs.TorchClassifier(torch.nn.Linear(3, 2)), rs.NC(NOISE, threat=INCOME)
    with pytest.raises(ValueError, match="--ignore-columns region"):
        rs.run(certifier, h, TEST, progress=False)
    with pytest.raises(ValueError, match="--ignore-columns loan_id"):
        rs.run(certifier, h, TEST.drop(columns="region").assign(loan_id=range(5)), progress=False)


def test_an_onnx_model_with_an_input_for_each_column():
    """The scores are the income, and 1 in the south."""
    make, kinds = onnx.helper, onnx.TensorProto
    south = {"keys_strings": ["north", "south"], "values_floats": [0.0, 1.0]}
    nodes = [
        make.make_node("LabelEncoder", ["region"], ["south"], domain="ai.onnx.ml", **south),
        make.make_node("Concat", ["Income", "south"], ["logits"], axis=1),
    ]
    columns = ("Income", kinds.FLOAT), ("region", kinds.STRING)
    inputs = [make.make_tensor_value_info(name, kind, [None, 1]) for name, kind in columns]
    outputs = [make.make_tensor_value_info("logits", kinds.FLOAT, [None, 2])]
    opsets = [make.make_opsetid("ai.onnx.ml", 2), make.make_opsetid("", 17)]
    graph = make.make_graph(nodes, "g", inputs, outputs)
    onnx.save(make.make_model(graph, opset_imports=opsets, ir_version=8), "m.onnx")
    certifier = rs.NC(NOISE, n=500, probes=(), threat=INCOME)
    data = TEST.iloc[:, 2::-1]
    found = rs.run(certifier, rs.load_model("m.onnx"), data, seed=0, progress=False)
    assert_near(found, np.abs(TEST.Income - (TEST.region == "south")))
