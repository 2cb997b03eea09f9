"""Running out of memory, wherever in a step it happens, and the size of a GPU's batch."""

import attrs
import numpy as np
import pytest
import torch

import rsframe as rs
from helpers import below, linear
from rsframe.errors import ends_run
from rsframe.models.checked import ModelChecks, with_checks
from rsframe.models.torch import batch_size as torch_batches
from rsframe.sampling.placed import LabelsAt, Offsets
from rsframe.sampling.sampler import Sampler
from rsframe_gaussian import Gaussian

NOISE, X = Gaussian(0.5), np.zeros(3, np.float32)
ADVICE = "\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.\n"
ERRORS = [
    torch.OutOfMemoryError("CUDA out of memory"),
    MemoryError(),
    RuntimeError("CUDA error: out of memory" + ADVICE),
    RuntimeError("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`"),
    RuntimeError("MPS backend out of memory (MPS allocated: 9.05 GB)"),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    RuntimeError("GET was unable to find an engine to execute this computation"),
    RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
    Exception("[ONNXRuntimeError] : 1 : FAIL : Failed to allocate memory for requested buffer"),
]


class Cramped(torch.nn.Module):
    def __init__(self, room, error=ERRORS[0], shake=0.0):
        super().__init__()
        self.model, self.room, self.error, self.shake = linear(), room, error, shake
        self.failures = 0

    def forward(self, batch):
        if len(batch) > self.room:
            self.failures += 1
            raise self.error
        return self.model(batch + self.shake * torch.randn_like(batch) if self.shake else batch)


@pytest.mark.parametrize("error", ERRORS, ids=repr)
def test_a_model_that_runs_out_keeps_its_votes_and_fails_only_on_the_way_down(error):
    cramped, nc = Cramped(100, error), rs.NC(NOISE, n=9000)
    h, roomy = rs.TorchClassifier(cramped), rs.TorchClassifier(linear())
    h = with_checks(h, ModelChecks())
    for seed in (0, 1):
        assert nc.certify(h, X, seed=seed) == nc.certify(roomy, X, seed=seed)
    assert 0 < cramped.failures <= 6


@pytest.mark.parametrize(
    "cause, ends",
    [
        ("out of memory", False),
        ("invalid configuration argument", False),
        ("device-side assert triggered", True),
        ("the launch timed out and was terminated", True),
        ("uncorrectable ECC error encountered", True),
        ("operation not supported on global/shared address space", True),
    ],
)
def test_only_an_error_that_outlasts_its_input_ends_a_run(cause, ends):
    assert ends_run(RuntimeError(f"CUDA error: {cause}{ADVICE}")) == ends


def test_a_transform_that_runs_out_gets_smaller_steps():
    @attrs.frozen
    class Shift(rs.Transform):
        room: int
        parameters = 1

        def apply(self, batch, shifts):
            if len(batch) > self.room:
                raise torch.OutOfMemoryError
            return batch + shifts

    tight, roomy = (
        rs.count_votes(rs.TorchClassifier(linear()), NOISE, X, 9000, 0, threat=Shift(room))
        for room in (50, 10**6)
    )
    assert tight.tolist() == roomy.tolist()


@pytest.mark.parametrize("failing", [1, 2, 3])
def test_a_step_that_fails_after_counting_is_counted_once(failing):
    calls = []

    class Failing(LabelsAt):
        def add(self, total, block):
            super().add(total, block)
            calls.append(block.start)
            if len(calls) == failing:
                raise MemoryError

    places, offsets = np.random.default_rng(0).normal(size=(5000, 3)), Offsets(NOISE)
    sampler = Sampler(attrs.evolve(below(0.5), batch=500), NOISE, X, 0)
    found = sampler.gather(offsets, 5000, "map", Failing(places, 1.0))
    own = Sampler(below(0.5), NOISE, X, 0).gather(offsets, 5000, "map", LabelsAt(places, 1.0))
    assert calls.count(0) == 2 and sampler.queries == 5000
    assert all(map(np.array_equal, found, own))


def test_a_stochastic_model_is_fitted_before_its_votes_and_never_asked_again():
    def votes(room, **options):
        h = rs.TorchClassifier(Cramped(room, shake=0.5), stochastic="rows", **options)
        return rs.count_votes(h, NOISE, X, 3000, 0).tolist()

    assert votes(100) == votes(10**6, batch=64)
    calls = iter(range(10**6))

    def tiring(batch):
        if len(batch) == 128 and next(calls) > 3:
            raise MemoryError
        return (np.random.normal(size=len(batch)) > 0) * 1

    with pytest.raises(MemoryError, match="--batch 64"):
        rs.count_votes(rs.FunctionClassifier(tiring, stochastic="rows", batch=128), NOISE, X, 3000)


def test_no_room_at_all_is_no_problem_of_shapes():
    with pytest.raises(MemoryError, match="even for one"):
        rs.count_votes(rs.TorchClassifier(Cramped(0)), NOISE, X, 10)


@pytest.mark.parametrize(
    "free, cached, activation, steady, batch",
    [
        (64, 0, 2**20, False, 2048),
        (1, 0, 2**20, False, 32),
        (0, 2, 2**20, False, 64),
        (1, 0, 2**20, True, 2048),
        (64, 0, 8, False, 2**15),
        (0, 0, 2**20, False, 2),
    ],
)
def test_a_cuda_batch_follows_the_free_memory(monkeypatch, free, cached, activation, steady, batch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free * 2**30, 80 * 2**30))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: (5 + cached) * 2**30)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 5 * 2**30)
    assert torch_batches.on_gpu(torch.device("cuda:1"), activation, steady=steady) == batch
