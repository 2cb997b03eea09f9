"""Class maps as people and spreadsheets save them, and a published model's own names."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest
import transformers
from click.testing import CliRunner
from PIL import Image

import rsframe as rs
from rsframe.cli import main
from rsframe_gaussian import Gaussian

CERTIFIER = rs.NC(Gaussian(0.1), n=50, n0=10, probes=())


def labels(class_map, text="", names=("cat", "dog")):
    if text:
        Path(class_map).write_bytes(text.encode())
    data = rs.load_data(pd.DataFrame({"a": 0.0, "label": names}), class_map=class_map)
    return [label for _, label in data]


@pytest.mark.parametrize(
    "name, text",
    [
        ("dog=2,cat=1", ""),
        ('dog="2", cat=1.0', ""),
        ({"cat": "1", "dog": 2.0}, ""),
        ("m.txt", "\ufeffeel\r\nn02123045 tabby, Cat\r\ndog\r\n\r\n"),
        ("m.tsv", "2\tdog\n\n1\tcat\n0\tsea eel\n"),
        ("m.csv", 'eel,\n"tabby, cat",\ndog,\n'),
        ("m.csv", '\ufeffname;class\r\n"dog";2,0\r\ncat;"1"\r\n'),
        ("m.json", '{"cat": 1, "dog": 2, "eel": 0}'),
        ("m.json", '{"cat": "1", "dog": 2.0}'),
        ("m.json", '{"2": ["n02084071", "dog"], "1.0": ["n02123045", "cat"]}'),
    ],
)
def test_the_forms_of_a_class_map(name, text):
    assert labels(name, text) == [1, 2]
    with pytest.raises(ValueError, match="fox"):
        labels(name, names=("cat", "dog", "fox"))


@pytest.mark.parametrize(
    "name, text, word",
    [
        ("m.csv", "Class name\ncat\ndog\n", "entry 1"),
        ("m.csv", "cat,0.5,x\ndog,1.5,y\n", "entry 1"),
        ("m.txt", "cat\n\ndog\n", "entry 2"),
        ("m.json", '[["dog", 0], ["cat", 1]]', "entry 1"),
        ("m.csv", "0,cat,5\n1,dog,7\n", "entry 1"),
        ("m.csv", ",name,class\n0,dog,2\n1,cat,1\n", "entry 1"),
        ("m.txt", "cat: 1\ndog: 2\n", "entry 1"),
        ("m.txt", "2 dog\n1 cat\n", "no single class"),
        ("m.csv", "cat,1\ndog,2\ncat,3\n", "no single class"),
        ("m.json", '{"cat": 1.5, "dog": 2}', "no single class"),
    ],
)
def test_a_class_map_that_could_mislead(name, text, word):
    with pytest.raises(ValueError, match=word):
        labels(name, text)


@pytest.mark.parametrize("text", ["Pets\ncat\ndog\neel\n", "1,cat\n2,dog\n3,eel\n", "cat\ndog\n"])
def test_a_class_map_that_is_shifted_against_the_model(text):
    Path("m.txt").write_text(text)
    data = rs.load_data(pd.DataFrame({"a": [0.0], "label": "cat"}), class_map="m.txt")
    with pytest.raises(ValueError, match="the model has 3"):
        rs.run(CERTIFIER, rs.FunctionClassifier(lambda z: z * [1, 2, 3]), data, progress=False)


def save(name, side=8):
    (path := Path("set", name)).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (side, side)).save(path)


def published(**more):
    """A model that always says class 2, which it calls a tabby cat."""
    names = {0: "eel", 1: "crane", 2: "tabby, tabby cat", 3: "crane"}
    layers = {"embedding_size": 4, "hidden_sizes": [4], "depths": [1], "layer_type": "basic"}
    config = transformers.ResNetConfig(**layers, id2label=names, **more)
    model = transformers.ResNetForImageClassification(config)
    model.classifier[1].bias.data[2] = 100
    model.save_pretrained("net")
    if not more:
        settings = {"do_normalize": False, "size": {"shortest_edge": 9}, "crop_size": 8}
        Path("net/preprocessor_config.json").write_text(json.dumps(settings))
    return rs.load_model("hf:net", device="cpu")


def test_a_published_models_names_number_the_classes():
    save("Tabby_cat/1.png")
    h, data = published(), rs.load_data("set")
    assert rs.run(CERTIFIER, h, data, out="r.jsonl", progress=False).rows[0].correct
    assert rs.verify("r.jsonl", data=data) and rs.verify("r.jsonl", data=data, model=h)
    flags = ["--model=hf:net", "--data=set", "--noise=gaussian:sigma=0.1", "--n=50"]
    (row,) = csv.DictReader(CliRunner().invoke(main, ["predict", *flags]).stdout.splitlines())
    assert (row["label"], row["prediction_name"]) == ("2", "Tabby_cat")
    save("crane/1.png")
    with pytest.raises(ValueError, match=r"crane.*--class-map"):
        rs.run(CERTIFIER, h, rs.load_data("set"), progress=False)


def test_timms_preprocessing_and_size():
    """`timm` is no dependency, so its configuration is lent to a model of `transformers`."""
    h = published(pretrained_cfg={"mean": [0.1, 0.2, 0.3], "std": [2], "input_size": [3, 8, 8]})
    assert h.settings()["normalize"] == [[0.1, 0.2, 0.3], [2]]
    save("1.png", side=12)
    with pytest.raises(ValueError, match="--resize"):
        rs.run(CERTIFIER, h, rs.load_data("set"), progress=False)


def test_held_out_data_that_lacks_a_class():
    Path("all.csv").write_text("a,b,label\n" + "-9,0,cat\n9,0,dog\n" * 8)
    Path("dogs.csv").write_text("a,b,label\n9,0,dog\n")
    flags = ["--model=torch.nn:Linear:in_features=2,out_features=2", "--noise=none", "--lr=0.5"]
    flags += ["--data=all.csv", "--validation=dogs.csv", "--epochs=5", "--out=w.pt"]
    assert "is 100.0%" in CliRunner().invoke(main, ["train", *flags]).stdout
