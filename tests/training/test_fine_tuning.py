"""Pretrained models learn new classes, and a checkpoint brings all that its weights need."""

import json
import shlex
from pathlib import Path

import attrs
import numpy as np
import pytest
import torch
import transformers
from click.testing import CliRunner
from PIL import Image

import rsframe as rs
from rsframe.cli import main
from rsframe.data.matching import matched
from rsframe.loading.models import read_notes
from rsframe.loading.processors import geometry_of_timm
from rsframe_gaussian import Gaussian

NOISE = Gaussian(0.05)
COLOURS = {"blue": (40, 40, 200), "green": (40, 200, 40), "red": (200, 40, 40)}
NET = (
    "from torch import nn\n"
    "def net():\n    return nn.Sequential(nn.Flatten(), nn.Linear(8 * 8, 3))\n"
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder("set", COLOURS)


def folder(root, names, **saving):
    for name in names:
        Path(root, name).mkdir(parents=True)
        for k in range(3):
            picture = Image.new("RGB", (20 + k, 30), COLOURS.get(name, "white"))
            picture.save(f"{root}/{name}/{k}.png", **saving)


def published(kind="resnet", names="abcde"):
    torch.manual_seed(0)
    if kind == "resnet":
        sizes = {"embedding_size": 8, "hidden_sizes": [8], "depths": [1], "layer_type": "basic"}
        config = transformers.ResNetConfig(**sizes, id2label=dict(enumerate(names)))
        model = transformers.ResNetForImageClassification(config)
    else:
        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
        config = transformers.Dinov2Config(**sizes, image_size=16, patch_size=8)
        model = transformers.Dinov2Model(config)
    model.save_pretrained(kind)
    settings = {"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}
    Path(kind, "preprocessor_config.json").write_text(json.dumps(settings))
    return f"hf:{kind}"


def trained(spec, data="set", noise=NOISE, weights=None, **options):
    h = rs.load_model(spec, weights=weights, device="cpu")
    data = rs.load_data(data) if isinstance(data, str) else data
    options = {"epochs": 1, "out": "w.pt", "overwrite": True, "progress": False} | options
    return h, rs.train(h, data, noise, **options)


def command(line):
    result = CliRunner().invoke(main, shlex.split(line))
    assert result.exit_code == 0, result.output
    return result.output


def logits(h, side=16):
    with h.session(0):
        return h.classify(torch.linspace(0, 1, 3 * side * side).view(1, 3, side, side)).logits


@pytest.mark.parametrize("kind", ["resnet", "backbone"])
def test_a_new_head_learns_the_classes_and_comes_back_from_the_checkpoint(kind):
    spec = published(kind)
    folder("held", ["red"])  # Alone in its folder, it is still class 2.
    options = {"epochs": 30, "lr": 0.02, "validation": rs.load_data("held")}
    h, history = trained(f"{spec}:head=new", **options)
    assert history.scores[-1] == 1 and logits(h).shape == (1, 3)
    for again in spec, f"{spec}:head=new":
        loaded = rs.load_model(again, weights="w.pt", device="cpu")
        assert torch.allclose(logits(loaded), logits(h), atol=1e-4)
        assert matched(rs.load_data("held"), loaded, NOISE, None)[0].label(0) == 2


def test_a_frozen_backbone_keeps_its_weights_and_its_batch_statistics():
    spec = published()
    before = rs.load_model(spec, device="cpu").h.model.state_dict()
    trained(f"{spec}:head=new,frozen=true")
    after = torch.load("w.pt")["state_dict"]
    changed = {key for key in before if not torch.equal(before[key], after[key])}
    assert changed == {"classifier.1.weight", "classifier.1.bias"} and after[min(changed)].any()


def test_the_users_optimiser_trains_a_head_that_is_sized_after_it_was_made():
    h = rs.load_model(f"{published()}:head=new", device="cpu")
    optimizer = torch.optim.SGD(h.h.model.parameters(), 0.1)
    rs.train(h, rs.load_data("set"), NOISE, epochs=2, optimizer=optimizer, progress=False)
    bias = h.h.model.classifier[1].bias
    assert bias.shape == (3,) and bias.any()


def test_only_its_own_classes_are_trained_into_a_head():
    arrays = [(np.zeros((3, 16, 16), np.float32), k) for k in (0, 1, 2)]
    for names, data in [
        ("abcde", "set"),
        ("abc", "set"),
        ("abcde", rs.load_data("set", class_map="sorted")),
        ("abcde", arrays),
    ]:
        with pytest.raises(ValueError, match="head=new"):
            trained(published(names=names), data)
    trained(published(), rs.load_data(arrays, class_map="numbers"))
    trained(published(names="abc"), arrays)
    assert logits(trained(published(names=["cat", "red", "green", "blue"]))[0]).shape == (1, 4)


def test_a_learnt_head_is_kept_for_its_classes_and_replaced_for_others():
    spec = f"{published()}:head=new"
    first = trained(spec, out="first.pt")[0].h.model.classifier[1].weight
    same = trained(spec, weights="first.pt", lr=1e-12, seed=1)[0].h.model.classifier[1].weight
    assert torch.allclose(same, first)
    folder("other", ["ant", "bee"])
    with pytest.raises(ValueError, match="head=new"):
        trained("hf:resnet", "other", weights="first.pt")
    trained(spec, "other", weights="first.pt")
    assert logits(rs.load_model("hf:resnet", weights="w.pt", device="cpu")).shape == (1, 2)


def test_an_untrained_head_is_not_certified():
    with pytest.raises(ValueError, match="head=new"):
        rs.load_model(published("backbone"))
    with pytest.raises(ValueError, match="--weights"):
        rs.load_model("hf:backbone:head=new", noise=NOISE)


@pytest.mark.parametrize("options", ["head=old", "size=0", "size=8,resize=false", "haed=new"])
def test_a_wrong_option_is_refused(options):
    with pytest.raises(ValueError, match=options[:4]):
        rs.load_model(f"hf:absent:{options}")


def test_only_a_pretrained_backbone_gets_the_smaller_steps():
    def settings(spec, *data, **options):
        trained(spec, *data, **options)
        noted = read_notes("w.pt")["settings"]
        return noted["optimizer"][1]["lr"], noted["batch"]

    Path("net.py").write_text(NET)
    spec = f"{published()}:head=new"
    assert settings("net.py:net", rs.load_data("set", crop=8, channels=1)) == (0.002, 128)
    assert settings(spec) == (1e-4, 32) and settings(f"{spec},frozen=true") == (0.002, 32)
    assert settings(spec, lr=0.002, batch=128) == (0.002, 128)


@attrs.frozen
class Corner(Gaussian):
    def queries(self, batch, draws):
        return super().queries(batch, draws)[..., :8, :8]


@pytest.mark.parametrize(
    ("kind", "options", "noise", "side"),
    [
        ("resnet", "", Corner(0.05), 8),
        ("resnet", ",size=12", Corner(0.05), 12),
        ("backbone", "", Corner(0.05), 16),
        ("resnet", "", NOISE, 16),
    ],
)
def test_the_checkpoint_keeps_the_size_that_small_queries_get(kind, options, noise, side):
    spec = published(kind)
    h, _ = trained(f"{spec}:head=new{options}", rs.load_data("set", crop=10), noise)
    for one in h, rs.load_model(spec, weights="w.pt", device="cpu"):
        seen = []
        first = next(m for m in one.h.model.modules() if isinstance(m, torch.nn.Conv2d))
        first.register_forward_pre_hook(lambda _, given, seen=seen: seen.append(given[0].shape))
        logits(one, 8)
        assert seen == [(1, 3, side, side)]


def test_no_command_needs_the_reading_of_the_pictures_again():
    Path("net.py").write_text(NET)
    (exif := Image.Exif())[0x0112] = 6
    folder("turned", COLOURS, exif=exif)
    reading = "--resize 10 --crop 8 --channels 1 --exif --noise gaussian:sigma=0.05"
    model = "--model net.py:net --data turned"
    command(f"train {model} {reading} --validation set --epochs 1 --out w.pt")
    model += " --weights w.pt"
    command(f"certify {model} --n 20 --n0 5 --max 2 --out r.jsonl")
    header = rs.load_run("r.jsonl").header
    assert header["preprocessing"] == {"divided_by": 255, "resize": 10, "crop": 8, "channels": 1}
    assert header["data"]["exif"] is True
    for line in "verify r.jsonl", "predict --max 1", "predict --max 1 --run r.jsonl":
        command(f"{line} {model}")
    h = rs.load_model("net.py:net", weights="w.pt")
    for options, shape in ({}, (1, 8, 8)), ({"crop": 12, "channels": 3}, (3, 12, 12)):
        data = matched(rs.load_data("set", **options), h, NOISE, None, training=True)[0]
        assert data.input(0).shape == shape


def test_a_folder_for_validation_is_read_as_the_training_data_is():
    Path("net.py").write_text(NET)
    data = rs.load_data("set", resize=10, crop=8, channels=1)
    scores = [
        trained("net.py:net", data, validation=one)[1].scores for one in (data, rs.load_data("set"))
    ]
    assert scores[0] == scores[1]


def test_a_study_trains_a_new_head_and_certifies_it():
    Path("s.toml").write_text(
        f'model = "{published()}:head=new"\nnoise = "gaussian:sigma=0.05"\n'
        '[train]\ndata = "set"\nepochs = 1\n[certify]\ndata = "set"\nn = 20\nn0 = 5\nmax = 2\n'
    )
    for _ in range(2):  # The second time, it finds its finished training.
        command("study s.toml --out results")
    assert len(rs.load_run(next(Path("results").rglob("*.jsonl"))).rows) == 2


def test_the_geometry_of_timm():
    settings = {"input_size": [3, 224, 224], "crop_pct": 0.95, "interpolation": "bicubic"}
    assert geometry_of_timm(settings).steps() == {"resize": 235, "crop": 224, "filter": "bicubic"}
    assert geometry_of_timm(settings | {"crop_mode": "squash"}) is None
