"""A model as one ONNX file: its answers, its notes, 8 bits, and running it without torch."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image
from scipy.stats import binomtest
from torch import nn

import rsframe as rs
from helpers import ROOT, linear
from rsframe.loading.notes import trained_on
from rsframe.models import onnx_model
from rsframe.models.info import info_of
from rsframe_gaussian import Gaussian
from rsframe_image import DoubleMask

NOISE = Gaussian(0.5)
IMAGES = np.random.default_rng(0).random((12, 3, 8, 8), np.float32)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rsframe.exporting.export._MOST_QUERIES", 64)
    torch.manual_seed(0)


def scores(batch, path="m.onnx"):
    return onnxruntime.InferenceSession(path).run(None, {"batch": batch})[0]


def network():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(144, 3))


def scripted(model):
    """The older exporter takes these, in a tenth of the time."""
    return torch.jit.script(model)


@pytest.mark.parametrize("form", ["module", "script", "program"])
def test_the_file_has_the_normalisation_and_the_denoiser(form):
    model, denoiser = network().eval(), nn.Conv2d(3, 3, 1)
    mean, std = torch.tensor([0.1, 0.2, 0.3]), torch.tensor([0.5, 0.6, 0.7])
    x = torch.from_numpy(IMAGES)
    expected = model((denoiser(x) - mean[:, None, None]) / std[:, None, None]).detach().numpy()
    inner = rs.TorchClassifier(scripted(model) if form == "script" else model)
    if form == "program":
        free = ({0: torch.export.Dim.DYNAMIC},)
        torch.export.save(torch.export.export(model, (x,), dynamic_shapes=free), "m.pt2")
        inner = rs.load_model("m.pt2")
    h = rs.Denoised(denoiser, rs.Normalized(inner, mean, std))
    assert rs.export(h, IMAGES, NOISE, out="m.onnx").share == 1
    for count in 1, 7:
        assert scores(IMAGES[:count]) == pytest.approx(expected[:count], abs=1e-5)
    assert h(x).tolist() == expected.argmax(1).tolist()  # The source still works.
    assert b".py" not in Path("m.onnx").read_bytes()
    with pytest.raises(ValueError, match="normalises"):
        rs.load_model("m.onnx", normalize=(0.5, 0.5))


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("task", ["regression", "segmentation"])
def test_other_tasks(task, int8):
    model = network() if task == "regression" else nn.Conv2d(3, 4, 1)
    h = rs.TorchClassifier(scripted(model), task=task)
    assert rs.export(h, IMAGES, NOISE, out="m.onnx", int8=int8).share > 0.9
    file = rs.load_model("m.onnx")
    assert file.task == task
    assert np.isclose(file(IMAGES), h(IMAGES), atol=0.02).mean() > 0.9


class WithLen(nn.Linear):
    def forward(self, x):
        return super().forward(x.view(len(x), -1))


def test_a_model_that_fixes_its_batch():
    h = rs.Labelled(WithLen(192, 3), ["c", "b", "a"])
    assert rs.export(h, IMAGES, out="m.onnx").fixed_batch == 2
    file = rs.load_model("m.onnx")
    assert file.own_labels() == ("c", "b", "a")
    assert file(IMAGES[:7]).tolist() == h(IMAGES[:7]).tolist()


def test_a_folder_is_certified_and_deployed_from_the_notes_without_torch():
    for k, image in enumerate(IMAGES):
        Path(folder := f"pictures/{'abc'[k % 3]}").mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(np.uint8(255 * image.transpose(1, 2, 0)))
        picture.resize((20, 16)).save(f"{folder}/{k}.png")
    data, model = rs.load_data("pictures", resize=10, crop=8), network()
    rs.train(model, data, NOISE, epochs=1, progress=False)
    h = rs.TorchClassifier(model)
    rs.export(h, data, NOISE, out="m.onnx")
    file = pickle.loads(pickle.dumps(rs.load_model("m.onnx")))
    assert info_of(file) == info_of(h) and trained_on(file) == trained_on(h) != []
    with pytest.warns(rs.SmoothingWarning):
        rs.load_model("m.onnx", noise=Gaussian(1))
    script = """if True:
        import sys
        from rsframe.cli import main
        for own in "certify --n 50 --probe none --out r.jsonl", "predict --run r.jsonl --n 20":
            main(f"{own} --model m.onnx --data pictures --max 2".split(), standalone_mode=False)
        assert "torch" not in sys.modules"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "prediction_name" in done.stdout, done.stderr
    header = rs.load_run("r.jsonl").header
    assert header["noise"]["parameters"]["sigma"] == 0.5 and header["preprocessing"]["crop"] == 8
    with pytest.raises(ValueError, match="not the model"):
        rs.Smoothed.from_run("r.jsonl", h)


@pytest.mark.parametrize("noise", [Gaussian(2.0), DoubleMask(side=2, fill=5.0)], ids=str)
def test_the_ranges_are_those_under_the_noise(noise):
    """The clean inputs lie in [0, 1], and their ranges would clip most of these queries."""
    model = network()
    rs.export(scripted(model), IMAGES, noise, out="m.onnx", int8=True)
    queries = rs.add_noise(torch.from_numpy(IMAGES), noise, seed=1)
    own, small = model(queries).detach().numpy(), scores(queries.numpy())
    assert 0 < np.abs(small - own).max() < 0.05 * np.abs(own).max()
    beside_a_far_row = np.stack([queries[0], 1000 * queries[1]])
    assert np.array_equal(scores(beside_a_far_row)[0], small[0])


def test_one_huge_token_leaves_the_other_tokens_their_precision():
    """A transformer has such tokens. One range for all would round the others to 0."""
    tokens = np.random.default_rng(0).normal(size=(12, 3, 16)).astype("f4")
    tokens[:, 0] *= 1000
    model = nn.Sequential(nn.Linear(16, 4, bias=False), nn.Flatten())
    rs.export(scripted(model), tokens, NOISE, out="m.onnx", int8=True)
    tokens[0, 2] = 0
    own, small = model(torch.from_numpy(tokens)).detach().numpy(), scores(tokens)
    assert 0 < np.abs(small - own)[:, 4:].max() < 0.05
    assert np.array_equal(scores(np.stack([tokens[1], 1000 * tokens[2]]))[0], small[1])


def test_a_file_that_loses_all_but_the_background_is_refused():
    """A tenth of the pixels are objects, by a channel that one step of another channel swamps."""
    model = nn.Conv2d(3, 2, 1).requires_grad_(False)
    model.weight.zero_()[1, 0] = 1
    model.bias.copy_(torch.tensor([1.25, 0]))
    h = rs.TorchClassifier(scripted(model), task="segmentation")
    with pytest.raises(ValueError, match="commonest"):
        rs.export(
            h, IMAGES * np.float32([1, 1e4, 1])[:, None, None], NOISE, out="m.onnx", int8=True
        )


def test_a_processor_that_overflows_gets_seven_bits_and_refuses_eight(monkeypatch):
    def largest_weight():
        tables = map(onnx.numpy_helper.to_array, onnx.load("m.onnx").graph.initializer)
        return max(np.abs(one).max() for one in tables if one.dtype == np.int8)

    monkeypatch.setattr(onnx_model, "exact_weight_bits", lambda: 7)
    for bits in 7, 8:
        monkeypatch.setattr("rsframe.exporting.export.exact_weight_bits", lambda bits=bits: bits)
        rs.export(scripted(linear()), IMAGES[:, :, 0, 0], NOISE, out="m.onnx", int8=True)
        assert 2 ** (bits - 2) < largest_weight() <= 2 ** (bits - 1)
        if bits == 7:
            rs.load_model("m.onnx")(IMAGES[:, :, 0, 0])
    with pytest.raises(ValueError, match="VNNI"):
        rs.load_model("m.onnx")(IMAGES[:, :, 0, 0])


def test_deployment_notices_kernels_that_compute_otherwise(monkeypatch):
    """The bytes are the same, and the kernels round the inputs to half as many steps."""
    rs.export(scripted(network()), IMAGES, NOISE, out="m.onnx", int8=True)
    certifier = rs.NC(NOISE, n=20, n0=5, probes=())
    rs.run(certifier, rs.load_model("m.onnx"), IMAGES[:1], out="r.jsonl", progress=False)
    rs.Smoothed.from_run("r.jsonl", rs.load_model("m.onnx"))
    run, step = onnxruntime.InferenceSession.run, np.float32(1 / 25)

    def coarser(self, names, feed):
        return run(self, names, {"batch": np.round(feed["batch"] / step) * step})

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", coarser)
    with pytest.raises(ValueError, match="answers otherwise"):
        rs.Smoothed.from_run("r.jsonl", rs.load_model("m.onnx"))


class Centred(nn.Linear):
    def forward(self, x):
        return nn.functional.linear(x - x.mean(0), self.weight)


class Otherwise(nn.Linear):
    def forward(self, x):
        return super().forward(x) * (2 if torch.compiler.is_compiling() else 1)


def test_unfit_files_are_refused_and_nothing_is_lost():
    rows = np.random.default_rng(0).normal(1, 1, (64, 3)).astype("f4")
    rs.export(scripted(linear()), rows, out="m.onnx")
    before = Path("m.onnx").read_bytes()
    Path("other.onnx").write_bytes(onnx.ModelProto(ir_version=8).SerializeToString())
    # One step of the large column is wider than the column that decides.
    lopsided = rows * np.float32([1, 1e4, 1])
    for model, data, options, word in [
        (scripted(linear()), lopsided, {"noise": NOISE, "int8": True}, "agree"),
        (scripted(linear()), rows, {"int8": True}, "--noise"),
        (scripted(linear().double()), rows, {"noise": NOISE, "int8": True}, "float32"),
        (scripted(network().double()), IMAGES, {"noise": NOISE, "int8": True}, "cannot run"),
        (nn.Linear(2**15, 2**14, device="meta"), rows, {}, "2 GiB"),
        (scripted(Centred(3, 2)), rows, {}, "rest of its batch"),
        (Otherwise(3, 2), rows, {}, "other scores"),
        (rs.TorchClassifier(linear(), stochastic=True), rows, {}, "stochastic"),
        (linear(), rows[:, :2], {}, "shape"),
        (nn.Flatten(), [IMAGES[0], IMAGES[1, :, :4]], {}, "shape"),
        (linear(), rows, {"out": "m.pt"}, "onnx"),
        (linear(), rows, {"out": "other.onnx"}, "exists"),
    ]:
        with pytest.raises((ValueError, FileExistsError), match=word):
            rs.export(model, data, **{"out": "m.onnx"} | options)
    assert Path("m.onnx").read_bytes() == before


def test_threads_and_cuda(monkeypatch):
    rs.export(scripted(linear()), IMAGES[:, :, 0, 0], out="m.onnx")
    asked, session = [], onnxruntime.InferenceSession

    def on_the_cpu(graph, options, providers):
        asked.append((options.intra_op_num_threads, providers[0]))
        return session(graph, options, providers[-1:])

    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setattr(onnxruntime, "InferenceSession", on_the_cpu)
    with_cuda = [*onnxruntime.get_available_providers(), "CUDAExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: with_cuda)
    cuda = "CUDAExecutionProvider", {"device_id": 1, "use_tf32": 0}
    for device, provider in ("cuda:1", cuda), ("cpu", "CPUExecutionProvider"):
        rs.load_model("m.onnx", device=device)(IMAGES[:, :, 0, 0])
        assert asked[-1] == (3, provider)


def test_the_manuals_vote_is_that_of_smoothed(monkeypatch):
    """The model gives class 1 where the first coordinate is below 1."""
    rs.export(scripted(linear()), IMAGES[:, :, 0, 0], NOISE, out="model.onnx")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/deploying.md").read_text(), re.S)
    exec(next(code for code in blocks if "def vote" in code), names := {})
    xs = np.float32([[first, 0, 0] for first in (0, 0.8, 1, 1.2, 2)])
    smoothed = rs.Smoothed(rs.load_model("model.onnx"), NOISE).predict_batch(xs, seed=0)
    generator = np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda: generator(0))
    assert [names["vote"](x, 0.5) for x in xs] == smoothed == [1, 1, None, 0, 0]
    noise = 0.5 * generator(0).standard_normal((100, 3))
    for first in np.linspace(0.7, 1.3, 41):
        settled = binomtest(int(np.sum(first + noise[:, 0] < 1)), 100).pvalue <= 0.001
        assert (names["vote"](np.array([first, 0, 0]), 0.5, n=100) is not None) == settled
