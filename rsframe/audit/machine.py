"""The checks of `rsframe check`: does this machine, with this device, compute what it should?"""

import inspect
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import numpy as np
import torch
from torch import nn

from rsframe import testing
from rsframe.audit.verification import verify
from rsframe.certifiers.best import Best
from rsframe.certifiers.nc import NC
from rsframe.diagnostics.attacks import attack
from rsframe.models.task import DEFAULT_TASK
from rsframe.models.torch.classifier import TorchClassifier
from rsframe.numerics.arrays import Array, Floats
from rsframe.registry import registry
from rsframe.runs.runner import run
from rsframe.sampling.votes import count_votes
from rsframe.smoothing.threat import Distortion
from rsframe.specs.parsing import construct, parse_noise, parse_options
from rsframe.testing.common import expect
from rsframe.training.loop import train

Check: TypeAlias = Callable[[], str | None]
"""It raises on a fault, and may give a remark."""

_NOISE, _DIM, _IMAGE = "gaussian:sigma=0.5", 16, (3, 8, 8)
_RISK = 1e-7  # That a certifier which is right fails its check.
_OUTPUT_SHAPES = {"classification": (2,), "regression": (1,), "segmentation": (2, 1, 1)}

# Options for what ships and has no defaults. A `sigma` is filled in wherever one is taken.
_OPTIONS = {
    "tabulated": "radii=[1,2],levels=[0,-3]",
    "generalized-gaussian": "k=4",
    "pareto": "a=5",
    "exp-p": "p=1.5",
    "pow-2": "k=2,a=20",
    "pow-inf": "a=40",
    "ablation": "keep=3",
    "bands": "width=2",
    "double-mask": "side=2",
    "views": "rotation=10",
    "retaken": "rotation=10",
    "subspace": f"basis=[{[1, 2] * (math.prod(_IMAGE) // 2)}]",
    "camera": "rotation=30,zoom=0.2,shear=9,shift=2,blur=1,brightness=0.3,contrast=0.3,gamma=0.2",
    "patch": "top=1,left=2,size=3",
    "grid": "cells=12,reach=1.2",
    "median": "within=1",
    "cone": "apex=0.2,offset=0",
}


class NotChecked(Exception):
    """A plugin's class needs options or inputs that cannot be guessed."""


def checks(device: str) -> Iterator[tuple[str, Check]]:
    """Each with its name. They cover the plugins that are installed."""
    for plugin, failure in registry().failures.items():
        yield f"plugin {plugin}", partial(expect, False, f"it failed to load: {failure}")
    for kind, check in (("noises", _noise), ("threats", _threat), ("certifiers", _certifier)):
        for name, claims in registry().entries[kind].items():
            for claim in claims:
                yield f"{kind[:-1]} {name}", partial(check, name, claim.value, device)
    yield "training", partial(_training, device)
    yield "resuming a run", partial(_resuming, device)
    yield "speed", partial(_speed, device)


def _made(name: str, maker: Any, **at_hand: Any) -> Any:
    """An instance, with those of the options `at_hand` that it takes."""
    takes = inspect.signature(maker).parameters
    options = {key: value for key, value in at_hand.items() if key in takes}
    try:
        return construct(maker, options | parse_options(_OPTIONS.get(name, "")), name)
    except (TypeError, ValueError) as error:
        raise NotChecked(f"{error}. Check it with rsframe.testing") from None


def _noise(name: str, maker: Any, device: str) -> None:
    noise = _made(name, maker, sigma=0.5, noise=parse_noise(_NOISE))
    testing.check_noise(noise, dims=[_DIM], backends=["numpy", f"torch:{device}"], draws=20_000)


def _threat(name: str, maker: Any, device: str) -> None:
    threat, x = _made(name, maker), np.random.default_rng(0).random(_IMAGE)
    try:
        threat.dimension(_IMAGE)
    except ValueError as error:
        raise NotChecked(f"{error}. Check it with rsframe.testing") from None
    testing.check_threat(threat, x, backends=["numpy", f"torch:{device}"])


@attrs.frozen
class _Slide(Distortion):
    """Moves the input along its first axis."""

    parameters = 1
    limit = 4.0

    def apply(self, batch: Array, shifts: Array) -> Array:
        return batch + shifts * np.eye(1, batch.shape[1])

    def enclose(self, x: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        return self.apply(x[None], low), self.apply(x[None], high)


def _half_space(device: str, task: str = DEFAULT_TASK) -> TorchClassifier:
    """A model whose true radius around 0 is 1: that of class 0, or to a value of ±1."""
    if (shape := _OUTPUT_SHAPES.get(task)) is None:
        raise NotChecked(f"no true radius is known for the task {task}")
    layer = nn.Linear(2, shape[0]).requires_grad_(False)
    layer.weight.zero_()[-1, 0] = 1
    layer.bias.zero_()[:-1] = 1
    return TorchClassifier(nn.Sequential(layer, nn.Unflatten(1, shape)).to(device), task=task)


class _Sure(nn.Linear):
    """Sure of class 0, at inputs of any shape."""

    def __init__(self) -> None:
        super().__init__(1, 2)
        self.load_state_dict({"weight": torch.zeros(2, 1), "bias": torch.tensor([9.0, 0])})

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return super().forward(batch.flatten(1)[:, :1])


def _certifier(name: str, maker: Any, device: str) -> str | None:
    noise = parse_noise("uniform-cube:radius=1.5" if name == "grid" else _NOISE)
    if name in ("pc", "ncp"):  # These take a known boundary, which no device holds.
        prior = _made("cone", registry().find("priors", "cone"))
        ball = parse_noise("uniform-ball:sigma=0.5")
        testing.check_certifier(_made(name, maker, noise=ball, prior=prior), trials=2)
        return None
    if case := maker.known_case():
        certifier, x, truth = case
        radius = certifier.certify(TorchClassifier(_Sure().to(device)), x, seed=0).radius
        expect(radius == truth, f"it certifies the radius {radius:g}, and not {truth:g}")
        return None
    at_hand: dict[str, Any] = {"noise": noise, "n": 20_000, "alpha": _RISK}
    at_hand |= {"threat": _Slide()} if maker.certifies_distortions else {}
    if maker is Best:
        certifier = Best(NC(**at_hand, probes=()), NC(**at_hand, rivals=True))
    else:
        certifier = _made(name, maker, **at_hand)
    if certifier.terms().claim and certifier.terms().task == DEFAULT_TASK:
        raise NotChecked("it makes a claim of its own. Check it with rsframe.testing")
    h, x = _half_space(device, certifier.terms().task), np.zeros(2, np.float32)
    found: Any = certifier.certify(h, x, seed=0)
    truth = 1 - float(np.abs(getattr(found, "value", 0)).max())
    result = f"radius {found.radius:.3f} of a true {truth:.3f}"
    expect(found.radius <= truth, f"a false certificate: {result}")
    expect(found.radius >= truth / 2, f"far too small a certificate: {result}")
    expect(certifier.certify(h, x, seed=0).radius == found.radius, "a seed does not repeat")
    return result


class _Recurrent(nn.Module):
    """On CUDA, an attack on it needs a backward pass that cuDNN does not offer."""

    def __init__(self) -> None:
        super().__init__()
        self.steps, self.scores = nn.GRU(1, 8, batch_first=True), nn.Linear(8, 2)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = self.scores(self.steps(batch[..., None])[1][0])
        return scores


def _training(device: str) -> str:
    noise, pairs = parse_noise(_NOISE), _two_classes(64)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        h = TorchClassifier(_Recurrent().to(device))
    options: dict[str, Any] = {"method": "smoothadv:epsilon=0.2", "validation": pairs}
    share = train(h, pairs, noise, epochs=8, batch=16, lr=0.05, progress=False, **options)
    expect(share.accuracies[-1] > 0.9, f"an easy task was learnt to {share.accuracies[-1]:.0%}")
    expect(attack(h, noise, pairs[0][0], n=1000, seed=0), "the attack finds no change of class")
    return "a recurrent network, trained adversarially and attacked"


def _two_classes(count: int) -> list[tuple[Any, int]]:
    """As `_half_space` divides them."""
    return [(np.full(2, 4 * (k % 2) - 1 + k / count, np.float32), k % 2) for k in range(count)]


def _resuming(device: str) -> None:
    certifier, h, pairs = NC(parse_noise(_NOISE), n=1000), _half_space(device), _two_classes(6)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.jsonl")
        seed = run(certifier, h, pairs, out=path, max=3, progress=False).header["seed"]
        resumed = run(certifier, h, pairs, out=path, progress=False)
        verdict = verify(path, data=pairs, model=h)
    whole = run(certifier, h, pairs, seed=seed, progress=False)
    radii = [[row.radius for row in one.rows] for one in (resumed, whole)]
    expect(radii[0] == radii[1], f"a resumed run gives {radii[0]}, and a whole one {radii[1]}")
    expect(verdict, f"verify rejects the run: {verdict}")


def _speed(device: str) -> str:
    """Queries per second, beside the network alone on a batch that is there already."""
    widths = (3, 32), (32, 64), (64, 128)
    layers = [one for pair in widths for one in (nn.Conv2d(*pair, 3, 2, 1), nn.ReLU())]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(2048, 10)).to(device).eval()
    batch = torch.rand(256 if device == "cpu" else 4096, 3, 32, 32, device=device)
    noise = parse_noise(_NOISE)
    h, x, repeats = TorchClassifier(model), batch[0].cpu().numpy(), 16

    @torch.no_grad()
    def bare() -> object:
        return [model(batch).argmax(1) for _ in range(repeats)][-1].tolist()

    def rate(work: Callable[[], object]) -> float:
        work()  # The first time also picks kernels and a batch size.
        start = time.perf_counter()
        work()
        return repeats * len(batch) / (time.perf_counter() - start)

    ours, alone = rate(lambda: count_votes(h, noise, x, repeats * len(batch))), rate(bare)
    return f"{ours:,.0f} queries a second with a small CNN, which alone does {alone:,.0f}"
