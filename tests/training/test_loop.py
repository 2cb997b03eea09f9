"""The loop's options, each against a loop written out by hand or a closed form."""

import copy
import errno
import math
import os
import random

import attrs
import numpy as np
import pytest
import torch
from click.testing import CliRunner

import rsframe as rs
from helpers import IMAGES, NETWORK, linear
from rsframe.cli import main
from rsframe_gaussian import Gaussian
from rsframe_uniform import UniformBall

NOISE, nn = Gaussian(1.0), torch.nn
PAIRS = [(np.array([k % 2 * 2 - 1, k / 40, 0], np.float32), k % 2) for k in range(40)]
SOURCE = "torch.nn:Linear:in_features=3,out_features=2"


def train(model, pairs=PAIRS, noise=NOISE, **options):
    return rs.train(model, pairs, noise, **{"epochs": 4, "batch": 10, "progress": False} | options)


def same(one, other):
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values()))


@pytest.mark.parametrize(
    "name, make",
    [
        ("sgd", lambda p: torch.optim.SGD(p, 0.1, 0.8, weight_decay=0.3, nesterov=True)),
        ("adam", lambda p: torch.optim.Adam(p, 0.1, (0.8, 0.999), weight_decay=0.3)),
        ("adamw", lambda p: torch.optim.AdamW(p, 0.1, (0.8, 0.999), weight_decay=0.3)),
    ],
)
def test_with_no_noise_it_is_the_plain_loop(name, make):
    ours, given, plain = linear(), linear(), linear()
    options = {"noise": None, "batch": 40, "schedule": "constant"}
    train(ours, optimizer=name, lr=0.1, momentum=0.8, weight_decay=0.3, **options)
    train(given, optimizer=make(given.parameters()), **options)
    x, y = (torch.tensor(np.array(part)) for part in zip(*PAIRS, strict=True))
    optimizer = make(plain.parameters())
    for _ in range(4):
        optimizer.zero_grad()
        nn.functional.cross_entropy(plain(x), y).backward()
        optimizer.step()
    assert same(ours, given) and torch.allclose(ours.weight, plain.weight, atol=1e-5)


@pytest.mark.parametrize(
    "schedule, later",
    [
        ("cosine", [(1 + math.cos(math.pi * k / 12)) / 2 for k in range(12)]),
        ("linear", [1 - k / 12 for k in range(12)]),
        ("step", [1] * 4 + [0.1] * 4 + [0.01] * 4),
        (lambda done: 1 + done, [1 + k / 12 for k in range(12)]),
    ],
)
def test_schedules_after_a_warm_up(schedule, later):
    model, sizes = linear(), []
    optimizer = torch.optim.SGD(model.parameters(), 0.5)
    optimizer.register_step_pre_hook(lambda own, *_: sizes.append(own.param_groups[0]["lr"] / 0.5))
    train(model, optimizer=optimizer, schedule=schedule, warmup=1)
    assert sizes == pytest.approx([0.25, 0.5, 0.75, 1, *later])
    assert optimizer.param_groups[0]["lr"] == 0.5


def test_it_reaches_the_best_loss_under_the_noise_and_writes_a_checkpoint(tmp_path):
    model, state = linear(), torch.get_rng_state()
    pairs = [(np.array([k % 2 * 2 - 1, 0, 0], np.float32), k % 2) for k in range(257)]
    options = {"pairs": pairs, "epochs": 30, "lr": 0.1, "batch": 128}
    losses = train(model.eval(), **options, out=tmp_path / "w.pt")
    assert np.mean(losses[-10:]) == pytest.approx(0.3563, abs=0.04)  # E log(1 + exp(−2(1 + z))).
    assert not model.training and torch.equal(state, torch.get_rng_state())
    loaded = rs.load_model(SOURCE, weights=tmp_path / "w.pt", noise=Gaussian(1), device="cpu")
    assert torch.equal(loaded.model.weight, model.weight) and train(linear(), **options) == losses
    with pytest.warns(rs.SmoothingWarning, match=r"sigma=1\.0"):
        rs.load_model(SOURCE, weights=tmp_path / "w.pt", noise=UniformBall(sigma=1))


def test_crops_flips_and_copies():
    image, seen = np.arange(1, 26, dtype=np.float32).reshape(1, 5, 5), []
    model = nn.Sequential(nn.Flatten(), nn.Linear(25, 2))
    model.register_forward_pre_hook(lambda m, given: seen.append(given[0]) if m.training else None)
    train(model, [(image, 0)] * 200, None, epochs=1, batch=200, pad=1, flip=True, copies=3)
    padded = np.pad(image[0], 1)
    crops = [padded[top : top + 5, left : left + 5] for top, left in np.ndindex(3, 3)]
    expected = {one.tobytes() for crop in crops for one in (crop, crop[:, ::-1])}
    assert len(seen[0]) == 600 and {row.numpy().tobytes() for row in seen[0]} == expected


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_keeps_float32_weights(precision):
    model, kinds = linear(), set()
    model.register_forward_hook(
        lambda m, _, output: kinds.add(output.dtype) if m.training else None
    )
    losses = train(model, precision=precision, lr=0.2, epochs=12)
    assert kinds == {getattr(torch, precision)} and model.weight.dtype == torch.float32
    assert losses[-1] < losses[0] / 2


def test_held_out_accuracy_is_under_the_noise(capsys):
    held_out = PAIRS * 100
    history = train(linear(), lr=0.2, epochs=12, batch=40, validation=held_out, progress=True)
    assert len(history.accuracies) == 12 and 0.78 < history.accuracies[-1] < 0.86  # Φ(1) is 0.84.
    assert "Epoch 12" in capsys.readouterr().err
    assert history == train(linear(), lr=0.2, epochs=12, batch=40)


class Jittered(list):
    """Draws from all three global generators, as data sets with their own augmentation do."""

    def __getitem__(self, index):
        x, y = list.__getitem__(self, index)
        return x + np.float32(np.random.rand() + random.random() + torch.rand(()).item()) / 9, y


@attrs.frozen
class Dying(rs.Objective):
    after = 2.0

    def loss(self, step):
        if step.progress > self.after:
            raise KeyboardInterrupt
        return step.cross_entropy(step.scores(step.noisy(step.draw(1))))


def network():
    torch.manual_seed(0), np.random.seed(0), random.seed(0)
    return nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2))


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.parametrize(
    "options", [{}, {"optimizer": "sgd", "warmup": 1, "precision": "float16"}, {"loaders": 1}]
)
def test_it_resumes_to_the_same_weights(tmp_path, monkeypatch, options):
    options = options | {"pairs": Jittered(PAIRS), "method": Dying(), "validation": PAIRS}
    whole, out = network(), tmp_path / "w.pt"
    losses = train(whole, **options)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Dying, "after", 0.6)
        train(network(), out=out, **options)
    with pytest.raises(ValueError, match=r"batch.*10.*20"):
        train(network(), out=out, **options | {"batch": 20})
    resumed = network()
    np.random.seed(5)
    history = train(resumed, out=out, **options)
    assert history == losses and history.accuracies == losses.accuracies and same(resumed, whole)
    assert set(torch.load(out)) == {"state_dict", "rsframe"}
    with pytest.raises(FileExistsError):
        train(network(), out=out, **options)
    assert train(again := network(), out=out, resume=True, **options) == losses and same(
        again, whole
    )


def test_a_sample_is_the_same_in_every_epoch_and_under_any_seed():
    model, seen = linear(), []
    model.register_forward_pre_hook(lambda m, given: seen.append(given[0]) if m.training else None)
    for seed in (0, 1):
        train(model, noise=None, sample=7, epochs=2, seed=seed)
    (chosen,) = {frozenset(batch[:, 1].tolist()) for batch in seen}
    assert len(chosen) == 7 and max(chosen) > 0.5


def test_loading_in_the_background_changes_nothing():
    assert train(linear(), loaders=1) == train(linear())


def test_a_full_disk_leaves_the_last_checkpoint_and_no_other_file(tmp_path, monkeypatch):
    def sync(descriptor):
        if (tmp_path / "w.pt").exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    with (
        monkeypatch.context() as patch,
        pytest.raises(OSError, match=r"No space.*w\.pt'\n.*as it was"),
    ):
        patch.setattr(os, "fsync", sync)
        train(linear(), out=tmp_path / "w.pt")
    assert os.listdir(tmp_path) == ["w.pt"]
    assert train(linear(), out=tmp_path / "w.pt") == train(linear())


@pytest.mark.parametrize("through_optimizer", [False, True])
@pytest.mark.parametrize("method", ["augment", "smoothadv"])
def test_a_frozen_part_stays_as_it_is(method, through_optimizer):
    frozen = nn.Sequential(nn.BatchNorm1d(3, affine=False), nn.Linear(3, 2), nn.BatchNorm1d(2))
    model, before = nn.Sequential(nn.BatchNorm1d(3), frozen), copy.deepcopy(frozen)
    frozen.requires_grad_(through_optimizer)
    optimizer = torch.optim.SGD(model[0].parameters(), 0.1) if through_optimizer else "adam"
    train(model, method=method, optimizer=optimizer)
    assert same(frozen, before) and model[0].num_batches_tracked == 16 and frozen.training


def test_a_recurrent_layer_is_in_the_mode_that_cudnn_can_differentiate():
    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.steps, self.scores = nn.GRU(1, 4, 2, dropout=0.5), nn.Linear(4, 2)

        def forward(self, batch):
            assert self.steps.training or not torch.is_grad_enabled()
            return self.scores(self.steps(batch.T[..., None])[1][-1])

    model, x = Recurrent(), torch.ones(2, 3, requires_grad=True)
    train(model, method="smoothadv", epochs=1)
    module = rs.Smoothed(rs.TorchClassifier(model), NOISE).as_module(4, seed=0)
    with torch.no_grad():
        without_dropout = module(x)
    assert torch.allclose(module(x), without_dropout) and model.steps.dropout == 0.5


@pytest.mark.parametrize(
    "options, word",
    [
        ({"method": "consistancy"}, "did you mean 'consistency'"),
        ({"method": "consistency", "copies": 1}, "at least 2"),
        ({"method": "consistency:weight=-1"}, "weight"),
        ({"method": "consistency", "noise": None}, "noise must be given"),
        ({"method": "macer", "noise": UniformBall(sigma=1)}, "Gaussian"),
        ({"method": "denoise"}, "Denoised"),
        ({"method": Dying(), "copies": 2}, "copies"),
        ({"optimizer": "rmsprop"}, "optimizer"),
        ({"optimizer": torch.optim.SGD(linear().parameters(), 1)}, "parameters of the model"),
        ({"schedule": "wavy"}, "schedule"),
        ({"warmup": 5}, "warmup"),
        ({"precision": "int8"}, "precision"),
        ({"flip": True}, "images"),
        ({"pairs": [(PAIRS[0][0], 2)]}, "0 to 1"),
    ],
)
def test_mistakes_are_named(options, word):
    with pytest.raises((ValueError, TypeError), match=word):
        train(linear(), **options)


def test_a_loop_of_your_own(tmp_path):
    batch = torch.ones(4000, 3, requires_grad=True)
    torch.manual_seed(0)
    noisy = rs.add_noise(batch, UniformBall(radius=2))
    assert 1.99 < (noisy - 1).norm(dim=1).max() <= 2.001 and noisy.requires_grad
    assert not torch.equal(noisy, rs.add_noise(batch, UniformBall(radius=2)))
    torch.manual_seed(0)
    assert torch.equal(noisy, rs.add_noise(batch, UniformBall(radius=2)))
    assert (rs.add_noise(batch, NOISE, threat=rs.Features(only=[1]))[:, ::2] == 1).all()
    rs.save_checkpoint(linear(0.7), tmp_path / "w.pt", NOISE)
    assert same(rs.load_model(SOURCE, weights=tmp_path / "w.pt", noise=NOISE).model, linear(0.7))


@pytest.mark.parametrize(
    "use",
    [
        lambda h, noise: rs.NC(noise, probes=(), n=50).certify(h, np.zeros(3)),
        lambda h, noise: rs.Smoothed(rs.Normalized(h, 0, 1), noise),
        lambda h, noise: rs.run(rs.NC(noise, probes=(), n=50), h, PAIRS, max=1, progress=False),
    ],
)
def test_the_warning_about_another_noise_reaches_scripts(tmp_path, use):
    train(model := linear(), out=tmp_path / "w.pt")
    for h in (rs.TorchClassifier(model), rs.load_model(SOURCE, weights=tmp_path / "w.pt")):
        use(h, NOISE)
        with pytest.warns(rs.SmoothingWarning, match=r"sigma=1\.0"):
            use(h, Gaussian(0.5))


def test_the_command_line(tmp_path):
    line = f"train --model {NETWORK} --data {IMAGES} --epochs 2 --out {tmp_path}/w.pt".split()
    done = CliRunner().invoke(main, [*line, "--noise=none"])
    assert done.exit_code == 0 and torch.load(tmp_path / "w.pt")["rsframe"]["noise"] is None
    flags = f"""--noise gaussian:sigma=0.5 --method consistency:weight=2 --copies 3 --optimizer sgd
        --weight-decay 1e-4 --schedule step --warmup 0.5 --pad 2 --flip --validation {IMAGES}"""
    done = CliRunner().invoke(main, [*line, *flags.split(), "--overwrite"])
    settings = torch.load(tmp_path / "w.pt")["rsframe"]["settings"]
    assert "held-out accuracy" in done.stdout and settings["optimizer"][0] == "SGD"
    assert settings["method"]["parameters"] == {
        "weight": 2,
        "entropy": 0.5,
        "copies": 3,
        "ramp": 0.2,
    }
