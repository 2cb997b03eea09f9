"""Checkpoints as training scripts and frameworks write them."""

import collections
import datetime
import os
import pathlib
import pickle
import sys
import types

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

import rsframe as rs
from helpers import linear, outcomes, points
from rsframe.loading.modules import release
from rsframe.loading.unpickling import read_checkpoint
from rsframe.loading.weights import load_weights
from rsframe.models.digest import tensor_digest
from rsframe_gaussian import Gaussian

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

LINEAR = "torch.nn:Linear:in_features=3,out_features=2"
STATE = linear().state_dict()
DOUBLED = {key: 2 * value for key, value in STATE.items()}
CERTIFIER = rs.NC(Gaussian(0.5), n=200, probes=())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def under(prefix, state=STATE):
    return {prefix + key: value for key, value in state.items()}


def factor(saved, **options):
    """1 if `STATE` was loaded, and 2 if `DOUBLED` was."""
    torch.save(saved, "w.pt")
    return rs.load_model(LINEAR, weights="w.pt", **options).model.weight[0, 0].item()


def loaded(model, saved):
    torch.save(saved, path := pathlib.Path("w.pt"))
    load_weights(model, path, read_checkpoint(path), normalized=True)
    return model


def test_harmless_things_beside_the_weights(monkeypatch):
    lightning = type("AttributeDict", (dict,), {"__module__": "lightning.fabric.utilities.data"})
    with monkeypatch.context() as patch:
        for name in ("lightning", lightning.__module__):
            patch.setitem(sys.modules, name, types.SimpleNamespace(AttributeDict=lightning))
        beside = [
            *(np.ones((2, 3), np.float16), np.array([[1], None], object), np.array(["cat"])),
            *(np.True_, np.uint8(3), np.str_("cat"), np.random.get_state(), torch.__version__),
            *(pathlib.Path("d"), pathlib.PureWindowsPath("C:/d"), datetime.datetime.now()),
            *(collections.defaultdict(list, a=[1]), collections.deque([1, 2], 5), range(3)),
            *(frozenset({1}), types.SimpleNamespace(lr=1), lightning(lr=1, depth=2), b""),
        ]
        torch.save({"state_dict": STATE, "beside": beside}, "w.pt")
    assert torch.equal(rs.load_model(LINEAR, weights="w.pt").model.bias, STATE["bias"])


@pytest.mark.parametrize("protocol, word", [(2, "can run code"), (4, "protocol 4")])
def test_no_pickled_code_runs(protocol, word):
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    hidden = np.array([Payload()], object)
    torch.save({"state_dict": STATE, "more": hidden}, "w.pt", pickle_protocol=protocol)
    with pytest.raises(ValueError, match=word):
        rs.load_model(LINEAR, weights="w.pt")
    assert not os.path.exists("ran")


@pytest.mark.parametrize(
    "saved",
    [
        {"network": STATE, "optimizer": {"state": {0: {"step": torch.ones(())}}}},
        {"model": {"depth": 2}, "weights": {"best": STATE}},
        {"state_dict": under("model.module.backbone.")},
        (STATE, 90),
        {"last": STATE, "best": dict(STATE)},
        {"loss": torch.ones(()), "network": STATE},
    ],
)
def test_other_keys_and_prefixes(saved):
    assert factor(saved) == 1


def test_a_prefix_that_only_the_model_has():
    assert loaded(nn.Sequential(nn.Identity(), nn.Linear(3, 2)), DOUBLED)[1].weight[0, 0] == 2


@pytest.mark.parametrize(
    "saved, key",
    [
        ({"ema": DOUBLED, "student": STATE}, "ema"),
        ({"last": STATE, "best": DOUBLED}, "best"),
        ({"state_dict": nn.Linear(3, 5).state_dict(), "teacher": DOUBLED}, "teacher"),
        ({"state_dict": under("model_ema.", DOUBLED) | under("model.")}, "state_dict.model_ema"),
        (
            {"model": STATE, "swa": under("module.", DOUBLED) | {"n_averaged": torch.ones(())}},
            "swa",
        ),
    ],
)
def test_of_several_sets_one_must_be_chosen(saved, key):
    with pytest.raises(ValueError, match=f"--weights-key .*{key}"):
        factor(saved)
    assert factor(saved, weights_key=key) == 2
    with pytest.raises(ValueError, match=key):
        factor(saved, weights_key="other")


def test_a_part_is_taken_only_when_asked():
    saved = under("model.") | {"normalize.mean": torch.ones(3)}
    with pytest.raises(ValueError, match="--weights-key model"):
        factor(saved)
    assert factor(saved, weights_key="model") == 1


def test_tied_weights_in_safetensors():
    def network(tied):
        model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3))
        model[1].weight = model[0 if tied else 1].weight
        return model

    safetensors.torch.save_model(first := network(True), "w.safetensors")
    second = loaded(network(True), saved := read_checkpoint(pathlib.Path("w.safetensors")))
    assert torch.equal(first(torch.ones(3)), second(torch.ones(3)))
    with pytest.raises(ValueError, match=r"\d\.weight"):
        loaded(network(False), saved)


class Versioned(nn.Module):
    """Version 1 kept the logarithm of the scale."""

    _version = 2

    def __init__(self, scale=0.0):
        super().__init__()
        self.register_buffer("scale", torch.tensor(scale))

    def _load_from_state_dict(self, state, prefix, metadata, *rest):
        if metadata["version"] < 2:
            state[prefix + "scale"] = state[prefix + "scale"].exp()
        super()._load_from_state_dict(state, prefix, metadata, *rest)


def test_modules_get_their_versions():
    saved = nn.ModuleDict({"net": nn.DataParallel(nn.Sequential(Versioned(3.0)))}).state_dict()
    assert loaded(nn.Sequential(Versioned()), saved)[0].scale == 3
    assert loaded(nn.Sequential(Versioned()), dict(saved))[0].scale == 3
    saved._metadata["net.module.0"]["version"] = 1
    assert loaded(nn.Sequential(Versioned()), saved)[0].scale == pytest.approx(np.exp(3))
    with pytest.raises(ValueError, match="lacks scale"):
        loaded(Versioned(), {"log": torch.tensor(0.0)})


@pytest.mark.parametrize("frozen", [False, True])
def test_torchscript(frozen):
    def scripted(edge):
        model = torch.jit.script(linear(edge).eval())
        return torch.jit.freeze(model) if frozen else model

    def rows(h):
        return outcomes(rs.run(CERTIFIER, h, points(2), seed=0, progress=False))

    scripted(1.0).save("m.pt")
    h, expected = pickle.loads(pickle.dumps(rs.load_model("m.pt"))), rs.TorchClassifier(linear())
    before = tensor_digest(h)
    assert rows(h) == rows(rs.TorchClassifier(scripted(1.0))) == rows(expected)
    assert before == tensor_digest(h)
    assert len({tensor_digest(rs.TorchClassifier(scripted(edge))) for edge in (1.0, 1.0, 2.0)}) == 2
    with pytest.raises(ValueError, match=r"TorchScript.*--model"):
        rs.load_model(LINEAR, weights="m.pt")


def test_a_factory_that_calls_cuda_runs_on_the_cpu():
    pathlib.Path("pinning.py").write_text(
        "import torch\n"
        "class Centre(torch.nn.Module):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "        self.means = torch.zeros(3).cuda()\n"
        "    def forward(self, x):\n"
        "        return x - self.means\n"
        "def make():\n"
        "    net = torch.nn.DataParallel(torch.nn.Linear(3, 2)).cuda()\n"
        "    return torch.nn.Sequential(Centre(), net)\n"
    )
    torch.save(under("1.module."), "w.pt")
    h = rs.load_model("pinning.py:make", weights="w.pt", device="cpu")
    assert h(np.float32([[0, 0, 0], [2, 0, 0]])).tolist() == [1, 0]


def test_what_is_pinned_follows_the_model():
    class OnGpu(torch.Tensor):
        device = torch.device("cuda", 0)

        def to(self, device):
            return torch.zeros(3, device=device)

    model = nn.DataParallel(linear())
    model.device_ids, model.src_device_obj = [0, 1], OnGpu.device
    model.means, model.table = torch.zeros(3).as_subclass(OnGpu), torch.zeros(3)
    release(model, OnGpu.device)
    assert model.device_ids == [0, 1]
    for device in "cpu", "meta":
        release(model, torch.device(device))
        assert (model.means.device.type, model.table.device.type) == (device, "cpu")
    assert not model.device_ids


@pytest.mark.parametrize("prefix", ["1.", "model.1.", "net.module.1."])
def test_a_layer_left_out_before_the_model(prefix):
    with pytest.raises(ValueError, match="--normalize") as caught:
        factor(under(prefix))
    assert factor(under(prefix), weights_key=str(caught.value).split()[-1]) == 1
    h = rs.load_model(LINEAR, weights="w.pt", normalize=(5, 1))
    assert h(np.float32([[5.9, 0, 0], [6.1, 0, 0]])).tolist() == [1, 0]


def test_weights_that_loading_would_alter():
    assert factor(STATE | {"weight": DOUBLED["weight"].long()}) == 2
    with pytest.raises(ValueError, match=r"8-bit integers.*weight"):
        factor(STATE | {"weight": DOUBLED["weight"].to(torch.int8)})
    tied = nn.Sequential(linear(), linear())
    tied[1].weight = tied[0].weight
    with pytest.raises(ValueError, match=r"ties weights.*: 0\.weight$"):
        loaded(tied, under("0.") | under("1.", DOUBLED))
