import argparse
import json
import pickle
import zipfile

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
import transformers
from PIL import Image

import rsframe as rs
from helpers import IMAGES, NETWORK, WEIGHTS, linear
from rsframe.demo.network import fashion_mlp
from rsframe_gaussian import Gaussian

STATE = torch.load(WEIGHTS)["state_dict"]
X = rs.load_data(IMAGES)[4][0]


def votes(h, x=X):
    return rs.count_votes(h, Gaussian(0.8), x, 301, 0, backend="numpy").tolist()


def expected():
    model = fashion_mlp()
    model.load_state_dict(STATE)
    return votes(rs.TorchClassifier(model))


@pytest.mark.parametrize(
    "saved",
    [
        STATE,
        {
            "epoch": 9,
            "state_dict": {f"module.{k}": v for k, v in STATE.items()},
            "best": np.float64(1),
        },
        {
            "model": {k.replace(".", ".module."): v for k, v in STATE.items()},
            "args": argparse.Namespace(lr=1),
        },
    ],
)
def test_checkpoints(tmp_path, saved):
    torch.save(saved, tmp_path / "w.pth.tar")
    assert votes(rs.load_model(NETWORK, weights=tmp_path / "w.pth.tar")) == expected()


def test_safetensors_and_tensors_saved_from_cuda(tmp_path, monkeypatch):
    safetensors.torch.save_file(STATE, tmp_path / "w.safetensors")
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:3")
        torch.save(STATE, tmp_path / "w.pt")
    with zipfile.ZipFile(tmp_path / "w.pt") as archive:
        assert b"cuda:3" in archive.read("w/data.pkl")
    for name in ("w.safetensors", "w.pt"):
        assert votes(rs.load_model(NETWORK, weights=tmp_path / name)) == expected()


@pytest.mark.parametrize(
    "saved, word",
    [
        (STATE | {"extra": torch.ones(1)}, "model lacks extra"),
        ({"1.bias": STATE["1.bias"]}, "file lacks 1.weight"),
        (STATE | {"1.bias": torch.ones(3)}, r"1.bias \(3,\)"),
        (fashion_mlp(), "can run code"),
        (STATE | {"module.1.bias": STATE["1.bias"]}, "twice"),
        ({"epoch": 3}, "no weights"),
    ],
)
def test_weights_that_do_not_fit(tmp_path, saved, word):
    torch.save(saved, tmp_path / "w.pt")
    with pytest.raises(ValueError, match=word):
        rs.load_model(NETWORK, weights=tmp_path / "w.pt")


def test_a_file_with_siblings_and_arguments(tmp_path):
    (tmp_path / "sibling_width.py").write_text("WIDTH = 5\n")
    (tmp_path / "json.py").write_text(
        "import torch, sibling_width\ndef make(out):\n"
        "    return torch.nn.Linear(sibling_width.WIDTH, out)\n"
    )
    assert rs.load_model(f"{tmp_path}/json.py:make:out=7").model.weight.shape == (7, 5)
    assert pytest.importorskip("json") is json


@pytest.mark.parametrize("dynamic", [None, [{0: torch.export.Dim("batch", max=64)}]])
def test_an_exported_program(tmp_path, dynamic):
    model = rs.load_model(NETWORK, weights=WEIGHTS, device="cpu").model.eval()
    program = torch.export.export(model, (torch.zeros(4, 1, 28, 28),), dynamic_shapes=dynamic)
    torch.export.save(program, tmp_path / "m.pt2")
    assert votes(pickle.loads(pickle.dumps(rs.load_model(tmp_path / "m.pt2")))) == expected()


def onnx_file(folder, graph):
    header = '<ir_version: 9, opset_import: ["": 17, "ai.onnx.ml": 3]> model'
    onnx.save(onnx.parser.parse_model(f"{header} {graph}"), folder / "m.onnx")
    return folder / "m.onnx"


def test_of_several_onnx_outputs_the_name_decides(tmp_path):
    def two(name):
        ends = f"(float[N, 2] x) => (float[N, 2] features, float[N, 2] {name})"
        return onnx_file(tmp_path, f"{ends} {{ features = Neg(x) {name} = Identity(x) }}")

    x = np.float32([[0, 1]])
    assert rs.load_model(two("logits"))(x) == [1]
    with pytest.raises(ValueError, match=r"m\.onnx:output=head"):
        rs.load_model(two("head"))
    assert rs.load_model(f"{two('head')}:output=head")(x) == [1]


@pytest.mark.parametrize(
    "graph, word",
    [
        ("(int64[N, 2] y) <int64[1] k = {2}> { top, y = TopK(x, k) }", "TopK"),
        ("(float[N, 2] y) <int64[1] k = {2}> { y, places = TopK(x, k) }", "TopK"),
    ],
)
def test_an_onnx_output_that_is_no_score(tmp_path, graph, word):
    with pytest.raises(ValueError, match=word):
        rs.load_model(onnx_file(tmp_path, f"(float[N, 3] x) => {graph}"))


def test_an_onnx_regressor_says_so_itself(tmp_path):
    graph = """(float[N, 2] x) => (float[N, 2] y)
        { y = ai.onnx.ml.LinearRegressor<coefficients = [1.0, 0.0, 0.0, 2.0], targets = 2>(x) }"""
    path = onnx_file(tmp_path, graph)
    assert rs.load_model(path)(np.ones((1, 2))).tolist() == [[1, 2]]
    with pytest.raises(ValueError, match="regression"):
        rs.load_model(path, task="classification")


@pytest.mark.parametrize("batch", ["batch", 1, 8])
def test_onnx(tmp_path, batch):
    model = linear(0.3)
    graph = f"""(float[{batch}, 3] x) => (float[{batch}, 2] y)
        <float[2, 3] weight = {{1, 0, 0, 0, 0, 0}}, float[2] bias = {{0, 0.3}}>
        {{ y = Gemm<transB = 1>(x, weight, bias) }}"""
    h = pickle.loads(pickle.dumps(rs.load_model(onnx_file(tmp_path, graph), batch=50)))
    assert votes(h, np.zeros(3)) == votes(rs.TorchClassifier(model), np.zeros(3))
    with pytest.raises(ValueError, match=r"shape \(4,\)"):
        votes(h, np.zeros(4))


def test_hugging_face_normalises_and_resizes_inside_and_in_float32(tmp_path):
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1], num_labels=3)
    model = transformers.ResNetForImageClassification(config).eval()
    model.bfloat16().save_pretrained(tmp_path)
    model.float()
    settings = {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.5, 0.5, 0.25], "do_normalize": True}
    settings |= {"size": {"height": 16, "width": 16}, "resample": 3}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    x = torch.rand(2, 3, 16, 16)
    mean, std = (torch.tensor(settings[key])[:, None, None] for key in ("image_mean", "image_std"))
    found = rs.load_model(f"hf:{tmp_path}", device="cpu").classify(x).logits
    assert torch.allclose(found, model((x - mean) / std).logits, atol=1e-5)
    stored = rs.load_model(f"hf:{tmp_path}:resize=false,dtype=stored", device="cpu")
    assert stored.settings()["precision"] == "bfloat16"
    with pytest.raises(ValueError, match="itself"):
        rs.load_model(f"hf:{tmp_path}", normalize=(0.5, 0.5))
    small = x[:1, :, :4, :4]
    planes = [Image.fromarray(one.numpy()).resize((16, 16), Image.BICUBIC) for one in small[0]]
    for option, seen in ("", torch.tensor(np.stack(planes))[None]), (":resize=false", small):
        h = pickle.loads(pickle.dumps(rs.load_model(f"hf:{tmp_path}{option}", device="cpu")))
        assert torch.allclose(
            h.classify(small).logits, model((seen - mean) / std).logits, atol=1e-5
        )


def test_hugging_face_says_what_it_takes(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="bert"):
        rs.load_model(f"hf:{tmp_path}")


@pytest.mark.parametrize(
    "name, word", [("m.pt2", "damaged"), ("m.onnx", "not an ONNX"), ("m.pt", "--weights")]
)
def test_files_that_are_no_model(tmp_path, name, word):
    (tmp_path / name).write_text("text")
    with pytest.raises(ValueError, match=word):
        rs.load_model(tmp_path / name)
