"""Calls whose results the releases fixed.

They wrote `votes.json` and the files in this folder from the cases below. Those are the record of
what they did, so never remake them: a test that fails against them has found a broken promise.
"""

import numpy as np
import torch

import rsframe as rs
from helpers import Bell, below, linear, points
from rsframe_cone import Cone, ConePrior
from rsframe_gaussian import FirstOrderNC, Gaussian, GeneralizedGaussian
from rsframe_image import Bands, Camera, DoubleMask, DoubleMaskNC, StickerNC, Views, WindowNC
from rsframe_shapes import Ablation, Laplace
from rsframe_tasks import MedianNC, PixelNC
from rsframe_uniform import UniformBall, UniformCube

GAUSSIAN, BALL, CUBE = Gaussian(0.5), UniformBall(sigma=0.5), UniformCube(sigma=0.5)
NOISES = [GAUSSIAN, BALL, CUBE, GeneralizedGaussian(0.5, 1), rs.Truncated(Bell(0.5), 0.7)]
STRIPES = rs.FunctionClassifier(lambda z: np.digitize(z[:, -1], [-0.6, -0.1, 0.2, 0.5]))


class Shaky(torch.nn.Module):
    def __init__(self, shake=0.2):
        super().__init__()
        self.model, self.shake = linear(), shake

    def forward(self, batch):
        return self.model(batch + self.shake * torch.randn_like(batch))


def votes(noise, dim, backend):
    x = np.zeros(dim, np.float32)
    return lambda: rs.count_votes(STRIPES, noise, x, 5000, (3, 1), backend=backend).tolist()


def counts(certifier, h, dim):
    def call():
        found = certifier.certify(h, np.zeros(dim, np.float32), seed=5)
        seen = getattr(found.evidence, "observations", None)
        hits = [[one.hits, one.n] for one in seen] if seen else list(found.evidence.hits)
        return {"hits": hits, "samples": found.samples, "radius": found.radius}

    return call


def losses():
    model = torch.nn.Sequential(torch.nn.Dropout(0.2), linear())
    pairs = [(np.full(3, k / 10, np.float32), int(k < 10)) for k in range(20)]
    return rs.train(model, pairs, GAUSSIAN, epochs=3, batch=8, seed=2, progress=False)


VOTES = {
    f"{noise} in {dim} on {backend}": votes(noise, dim, backend)
    for noise in NOISES
    for dim in (3, 300)
    for backend in ("numpy", "torch:cpu")
}

CERTIFICATES = {
    "classical": counts(rs.NC(GAUSSIAN, probes=(), n=9000), rs.TorchClassifier(linear()), 3),
    "stochastic": counts(
        rs.NC(GAUSSIAN, probes=(), n=9000), rs.TorchClassifier(Shaky(), stochastic="rows"), 3
    ),
    "designed ball": counts(rs.NC(BALL, n=9000), below(1), 100),
    "designed Gaussian": counts(rs.NC(GAUSSIAN, n=9000), below(1.4), 4),
    "designed generalized": counts(rs.NC(GeneralizedGaussian(0.5, 48), n=9000), below(1), 100),
    "no pilot": counts(rs.NC(GAUSSIAN, n=9000), below(1), 784),
    "listed": counts(rs.NC(GAUSSIAN, probes=[Gaussian(0.8)], n=9001), below(1), 3),
    "early": counts(rs.NC(GAUSSIAN, probes=(), stop_at=[0.5, 0.9]), below(1), 3),
    "early ball": counts(rs.NC(BALL, stop_at=[0.5, 0.9]), below(1), 100),
    "prior": counts(rs.NCP(BALL, ConePrior(apex=0.3, offset=0), n=4000), Cone(1.0, 0.3), 2),
    "grid": counts(rs.GridNC(CUBE, cells=4, reach=0.5, n=4000), below(0.5), 2),
    "best": counts(rs.Best(rs.NC(BALL, probes=(), n=2000), rs.NC(BALL, n=4000)), below(1), 100),
}


def counting():
    calls, edge = 0, np.array([1.0])

    def classify(batch):
        nonlocal calls
        calls += 1
        return (batch[:, 0] < edge) * 1

    return rs.FunctionClassifier(classify)


def lazy():
    edge = None

    def classify(batch):
        nonlocal edge
        if edge is None:
            edge = np.array([1.0])
        return (batch[:, 0] < edge) * 1

    return rs.FunctionClassifier(classify)


CLASSICAL = rs.NC(GAUSSIAN, probes=(), n=500)
RUNS = {  # Each file holds the first two of `helpers.points()`.
    "torch": (rs.NC(BALL, n=2000), lambda: rs.TorchClassifier(linear())),
    "normalized": (CLASSICAL, lambda: rs.Normalized(rs.TorchClassifier(linear()), 0.1, 2)),
    "stochastic": (CLASSICAL, lambda: rs.TorchClassifier(Shaky(), stochastic=True)),
    "function": (rs.Best(CLASSICAL, rs.NC(GAUSSIAN, n=300, stop_at=[0.2])), lambda: below(1)),
    "counting": (CLASSICAL, counting),
    "lazy": (CLASSICAL, lazy),
}


def three():
    """Class 1 as for `below(1)`, and beyond it two others."""
    model = torch.nn.Linear(3, 3)
    with torch.no_grad():
        model.weight.copy_(torch.tensor([[1, 0.1, 0], [0, 0, 0], [1, -0.1, 0]]))
        model.bias.copy_(torch.tensor([0, 1, 0]))
    return rs.TorchClassifier(model)


LATER_RUNS = {  # Of version 0.2.0, likewise: one for each kind of row that it added.
    "rivals": (rs.NC(BALL, n=2000, rivals=True), three),
    "tolerance": (rs.NC(GAUSSIAN, probes=(), n=5000, tolerance=0.05), three),
    "first_order": (FirstOrderNC(GAUSSIAN, n=2000, norm=1, rivals=True), three),
    "map": (rs.MapNC(GAUSSIAN, n=4000, threat=rs.Subspace([[1, 0, 0]]), rivals=True), three),
    "features": (rs.NC(GAUSSIAN, n=500, threat=rs.Features(scale=[1, 2, 3])), three),
    "laplace": (rs.NC(Laplace(0.5), n=500, norm=1), three),
    "ablation": (rs.NC(Ablation(1), n=500, norm=0), three),
}

IMAGES = [(x + np.linspace(0, 0.3, 36).reshape(1, 6, 6), 1) for x in (0, 0.1, 0.2)]

FORMAT_3_RUNS = {  # Likewise, each with its own data.
    "cover": (
        rs.CoverNC(GAUSSIAN, threat=Camera(rotation=10), extra=0.05, n=3000, stop_at=[1]),
        below(1),
        IMAGES,
    ),
    "map_extra": (
        rs.MapNC(GAUSSIAN, n=2000, threat=rs.Subspace([[1, 0, 0]]), extra=0.1),
        below(1),
        points(3),
    ),
    "sticker": (StickerNC(Bands(width=1)), below(1), IMAGES),
    "double_mask": (  # Of version 0.4.0. The model is sure only where a mask hides the corner.
        DoubleMaskNC(DoubleMask(side=1, finest=4)),
        rs.FunctionClassifier(lambda z: np.stack([0 * z[:, 0, 0, 0], 0.4 + 2 * z[:, 0, 0, 0]], 1)),
        IMAGES,
    ),
    "views": (  # Of version 0.4.0. Verifying measures the slacks again, which needs the same views.
        WindowNC(Views(rotation=10, zoom=0.1, size=16, sigma=0.1), n=600),
        rs.FunctionClassifier(lambda z: (z[:, 0, 8, 8] < 0.75) * 1),
        [(x.repeat(8, 1).repeat(8, 2), label) for x, label in IMAGES],
    ),
    "median": (
        MedianNC(GAUSSIAN, within=1, n=500),
        rs.FunctionClassifier(lambda z: z[:, 0], task="regression"),
        [(x, x[0] + 0.25) for x, _ in points(3)],
    ),
    "pixels": (
        PixelNC(GAUSSIAN, n=100),
        rs.FunctionClassifier(lambda z: (z[:, 0] < 1) * 1, task="segmentation"),
        [(x, np.ones((6, 6), int)) for x, _ in IMAGES],
    ),
}


def training(out):
    """`unfinished_0.3.pt` is what this left when it was stopped in its second epoch."""
    pairs = [(np.full(3, k / 10, np.float32), int(k < 10)) for k in range(20)]
    h = rs.Normalized(rs.TorchClassifier(linear()), 0.5, 2)
    return rs.train(h, pairs, GAUSSIAN, epochs=3, batch=8, seed=2, out=out, progress=False)
