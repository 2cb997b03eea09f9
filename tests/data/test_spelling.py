"""Accents in either form match the model's, in either form."""

from functools import partial
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import rsframe as rs
from rsframe_gaussian import Gaussian

NOISE = Gaussian(0.01)
NFC, NFD = partial(normalize, "NFC"), partial(normalize, "NFD")
pytestmark = pytest.mark.parametrize("ours, theirs", [(NFC, NFD), (NFD, NFC)], ids=["NFC", "NFD"])


def results(h, data, threat=None):
    run = rs.run(rs.NC(NOISE, n=50, probes=(), threat=threat), h, data, progress=False)
    return [(row.label, row.prediction) for row in run.rows]


def picture(path, level):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (4, 4), level).save(path)


def test_folders_class_maps_and_the_models_own_answers(ours, theirs):
    picture(theirs("set/café/a.png"), 20), picture(theirs("set/thé/a.png"), 200)
    names = np.array([ours("café"), ours("thé")])
    model = rs.FunctionClassifier(lambda batch: names[(batch.mean((1, 2, 3)) > 0.5) * 1])
    for form in ours, theirs:
        h = rs.Labelled(model, [form("thé"), form("café")])
        assert results(h, rs.load_data("set")) == [(1, 1), (0, 0)]
    data = rs.load_data("set", class_map=ours("Café=7,café=1,thé=0"))
    assert [label for _, label in data] == [1, 0]


def test_folders_whose_order_depends_on_the_form(ours, theirs):
    picture(NFD("set/école/a.png"), 0), picture("set/ferme/a.png", 0)
    with pytest.raises(ValueError, match="--class-map"):
        rs.load_data("set")[0]
    assert rs.load_data("set", class_map=ours("école=1,ferme=0"))[0][1] == 1


def test_a_mask_belongs_to_its_image(ours, theirs):
    picture(ours("images/été.png"), 0), picture(theirs("masks/été.png"), 3)
    assert np.all(rs.load_data("images:labels=masks")[0][1] == 3)


@pytest.mark.parametrize("kind", ["method", "closure", "lightgbm", "onnx"])
def test_columns_categories_and_labels_of_a_table(ours, theirs, kind):
    age, town = ours("âge"), ours("localité")
    table = pd.DataFrame({age: np.linspace(0, 1, 60), town: [ours("Zürich"), "Bern"] * 30})
    labels = [ours("élevé"), "bas"] * 30
    coding = OneHotEncoder(handle_unknown="ignore")
    coding = make_column_transformer((coding, [1]), remainder="passthrough")
    model = make_pipeline(coding, LogisticRegression())
    if kind == "lightgbm":
        model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=3, verbose=-1)
        table = table.astype({town: "category"})
    model.fit(table.to_numpy() if kind == "closure" else table, labels)
    h = rs.FunctionClassifier(model.predict_proba)
    if kind == "closure":
        h = rs.FunctionClassifier(lambda frame: model.predict_proba(frame.to_numpy()))
    if kind == "onnx":
        h = onnx_model(age, town, ours("Zürich"))
    text = "numéro,âge,localité,qualité\n8,0.5,Zürich,élevé\n3,0.5,Bern,bas\n"
    Path("t.csv").write_text(theirs(text), "utf-8")
    data = rs.load_data("t.csv", label_column=ours("qualité"), ignore_columns=[ours("numéro")])
    assert results(h, data, rs.Features(only=[age])) == [(1, 1), (0, 0)]


def onnx_model(number, text, category):
    """Its class is 1 for that category, and 0 for any other."""
    onnx = pytest.importorskip("onnx")
    helper, types = onnx.helper, onnx.TensorProto
    encoder = {"keys_strings": [category], "values_int64s": [1], "default_int64": 0}
    node = helper.make_node("LabelEncoder", [text], ["label"], domain="ai.onnx.ml", **encoder)
    *inputs, output = (
        helper.make_tensor_value_info(name, kind, [None])
        for name, kind in {number: types.FLOAT, text: types.STRING, "label": types.INT64}.items()
    )
    graph, opsets = helper.make_graph([node], "m", inputs, [output]), [("ai.onnx.ml", 2), ("", 17)]
    opsets = [helper.make_opsetid(*one) for one in opsets]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "m.onnx")
    return rs.load_model("m.onnx")
