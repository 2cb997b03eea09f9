"""The GPU path. torch's meta device stands in for one: reading a value from it is an error."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import rsframe as rs
from helpers import linear
from rsframe import testing
from rsframe.sampling.placed import LabelsAt, Offsets, ShellVotes
from rsframe.sampling.sampler import Sampler
from rsframe.sampling.torch_backend import TorchBackend
from rsframe_gaussian import FirstOrderNC, Gaussian, GeneralizedGaussian
from rsframe_gaussian.first_order import _NoiseSums
from rsframe_image import Lighting, Patch, Rotation, Translation
from rsframe_uniform import UniformBall, UniformCube

NOISES = [
    Gaussian(0.5),
    UniformBall(sigma=0.5),
    UniformCube(sigma=0.5),
    GeneralizedGaussian(0.5, 0.5),
]
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


class Meta(TorchBackend):
    def __init__(self):
        super().__init__(torch.device("meta"))
        self.block_size, self.reads = 2**14, 0

    def to_numpy(self, values):
        self.reads += 1
        return np.zeros(values.shape, str(values.dtype).removeprefix("torch."))


class HostWork(TorchDispatchMode):
    """Counts the operations that take or make a tensor on the host."""

    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.count += any(isinstance(t, torch.Tensor) and not t.is_meta for t in (result, *args))
        return result


def convolutional():
    return torch.nn.Sequential(
        torch.nn.Conv2d(3, 4, 3), torch.nn.Flatten(), torch.nn.Linear(144, 5)
    )


@pytest.mark.parametrize("noise", NOISES, ids=repr)
def test_a_stage_stays_on_the_device_and_is_read_once(noise):
    backend, h = Meta(), rs.Normalized(rs.TorchClassifier(convolutional().to("meta")), 0.5, 0.2)
    sampler, costs = Sampler(h, noise, np.zeros((3, 8, 8), np.float32), 0, backend), []
    for n in (64, 640):
        backend.reads = 0
        with HostWork() as host:
            sampler.votes(noise, n, "class")
            sampler.gather(noise, n, "bound", ShellVotes([1.0, 2.0], 1))
            sampler.gather(noise, n, "sums", _NoiseSums(1, [0, 2], 2.0**-24))
        costs.append((backend.reads, host.count))
    assert costs[0] == costs[1] and costs[0][0] == 3 and costs[0][1] <= 10


@pytest.mark.parametrize(
    "threat", [Lighting(), Patch(0, 0, 2), Translation(), Rotation(), rs.Features(only=[1])]
)
def test_a_threat_stays_on_the_device(threat):
    backend, h = Meta(), rs.TorchClassifier(convolutional().to("meta"))
    sampler, costs = Sampler(h, NOISES[0], np.ones((3, 8, 8), np.float32), 0, backend, threat), []
    for n in (64, 64, 640):
        backend.reads, places = 0, LabelsAt(np.zeros((n, sampler.dim)), 0.1)
        with HostWork() as host:
            sampler.gather(Offsets(NOISES[0], tent=True), n, "map", places)
        costs.append((backend.reads, host.count))
    assert costs[1] == costs[2] and costs[1][0] == 1


@cuda
@pytest.mark.parametrize("noise", NOISES, ids=repr)
def test_cuda_draws_the_stated_law(noise):
    testing.check_noise(noise, backends=("numpy", "torch:cuda"))


@cuda
@pytest.mark.parametrize("options", [{}, {"precision": "float16"}, {"batch": 77}])
def test_cuda_certifies_a_half_space(options):
    h = rs.TorchClassifier(linear(dim=100).cuda(), **options)
    assert 0.9 < rs.NC(NOISES[1]).certify(h, torch.zeros(100).cuda(), seed=0).radius <= 1.002


@cuda
def test_cuda_waits_no_more_often_for_a_larger_budget():
    h = rs.TorchClassifier(convolutional().cuda(), batch=1000)
    sampler, waits = Sampler(h, NOISES[1], np.zeros((3, 8, 8), np.float32), 0), []
    for n in (1000, 500_000):
        torch.cuda.set_sync_debug_mode("warn")
        try:
            with pytest.warns(UserWarning, match="synchroniz") as caught:
                sampler.gather(NOISES[1], n, "bound", ShellVotes([1.0], 1))
        finally:
            torch.cuda.set_sync_debug_mode("default")
        waits.append(len(caught))
    assert waits[1] <= waits[0]


@cuda
@pytest.mark.parametrize(
    "certifier",
    [
        rs.MapNC(NOISES[0], threat=rs.Subspace(np.eye(100)[:2] + np.eye(100)[1:3])),
        rs.MapNC(NOISES[0], threat=rs.Features(only=[0, 1], scale=0.2), norm=1),
        FirstOrderNC(NOISES[0], rivals=True),
    ],
)
def test_cuda_under_threats_and_to_first_order(certifier):
    h, x = rs.TorchClassifier(linear(dim=100).cuda()), np.zeros(100, np.float32)
    found, on_cpu = (
        certifier.certify(one, x, seed=0) for one in (h, rs.TorchClassifier(linear(dim=100)))
    )
    assert found.radius == pytest.approx(on_cpu.radius, rel=0.05)
