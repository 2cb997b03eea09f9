import attrs
import numpy as np
import pytest
import torch
from scipy import stats

import rsframe as rs
from helpers import below, linear
from rsframe.models.pieces import in_pieces
from rsframe.models.torch.lanes import thread_safe
from rsframe.sampling.torch_backend import HostStream, box_muller
from rsframe_cone import Cone
from rsframe_gaussian import Gaussian
from rsframe_uniform import UniformBall

X = np.zeros(3, np.float32)


def test_the_fast_normal_keeps_its_law_and_its_tails():
    z = np.concatenate([HostStream(key).normal((2_000_001,)).numpy() for key in range(10)])
    assert stats.kstest(z[::10], "norm").pvalue > 1e-3
    for edge in (3, 4, 4.7):
        for side in (z, -z):
            assert (
                stats.binomtest(int(np.sum(side > edge)), len(z), stats.norm.sf(edge)).pvalue > 1e-3
            )
    first, second = z[:1_000_000], z[1_000_001:2_000_001]  # The two halves of each pair.
    assert abs(np.corrcoef(first**2, second**2)[0, 1]) < 0.004


def test_the_far_tail_goes_beyond_what_31_bits_give():
    class Zeros:
        random = np.random.default_rng(0).random

        def integers(self, low, high, count, dtype):
            return np.zeros(count, dtype)

    lengths = box_muller(Zeros(), 100_000)[:100_000]
    assert stats.kstest(np.exp(-(lengths.astype(float) ** 2) / 2) * 2**23, "uniform").pvalue > 1e-3
    assert lengths.max() > 7


def test_votes_depend_on_neither_batch_nor_threads_nor_lanes():
    def votes(batch, threads, hooked):
        model, before = linear(0.3), torch.get_num_threads()
        if hooked:
            model.register_forward_hook(lambda *_: None)
        assert thread_safe(model) != hooked
        torch.set_num_threads(threads)
        try:
            found = rs.count_votes(
                rs.TorchClassifier(model, batch=batch), UniformBall(sigma=1), X, 70_001, 0
            )
            assert torch.get_num_threads() == threads
        finally:
            torch.set_num_threads(before)
        return found.tolist()

    first = votes(None, 1, False)
    assert sum(first) == 70_001
    assert first == votes(333, 2, False) == votes(10_000, 3, False) == votes(None, 2, True)


def test_seeds_and_stages_give_independent_noise():
    keys = [(0, ""), (1, ""), ((0, 1), ""), (((0, 1), 1), ""), (0, "again")]
    votes = [
        rs.count_votes(below(0), Gaussian(1.0), X, 10**5, seed, stage=s)[0] for seed, s in keys
    ]
    assert len(set(votes)) == 5


def test_backends_are_chosen_per_plugin():
    def votes(backend):
        return rs.count_votes(below(0), rs.Truncated(Gaussian(1.0)), X, 10**4, 0, backend=backend)[
            0
        ]

    assert votes({"gaussian": "torch:cpu"}) == votes("torch:cpu") != votes("numpy")
    assert votes({"uniform": "torch:cpu"}) == votes("numpy")


def test_a_boundary_evaluates_on_its_plugins_backend(monkeypatch):
    kinds, classify = set(), Cone.classify
    monkeypatch.setattr(Cone, "classify", lambda h, z: kinds.add(type(z)) or classify(h, z))
    rs.count_votes(
        Cone(1.0), Gaussian(1.0), X, 10, backend={"cone": "torch:cpu", "gaussian": "numpy"}
    )
    assert kinds == {torch.Tensor}


def test_an_absent_device_is_named():
    with pytest.raises(ValueError, match="cuda:99"):
        rs.count_votes(below(0), Gaussian(1.0), X, 10, backend="torch:cuda:99")


@pytest.mark.parametrize("backend", ["numpy", "torch:cpu"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_one_bad_draw_is_refused_though_later_blocks_are_good(backend, bad):
    blocks = []

    @attrs.frozen
    class Slips(rs.Noise):
        def sample(self, stream, count, dim):
            z = stream.normal((count, dim))
            blocks.extend([count] * (count > 100))  # The small ones serve the model's check.
            z[0, 0] = bad if len(blocks) == 1 and count > 100 else 0
            return z

        def worst_case(self, p, shift, dim, norm):
            return 0.0

    blind = rs.FunctionClassifier(lambda batch: np.zeros(len(batch), int))
    with pytest.raises(ValueError, match="NaN or inf"):
        rs.count_votes(blind, Slips(), X, 20_000, 0, backend=backend)
    assert len(blocks) > 2


@pytest.mark.parametrize("pieces", [False, True])
def test_a_model_may_write_every_output_into_one_buffer(pieces):
    buffer = np.zeros((16, 2), np.float32)

    def reusing(batch):
        buffer[: len(batch), 1] = batch[:, 0]
        return buffer[: len(batch)]

    class Batched(rs.FunctionClassifier):
        def batch_size(self, example):
            return 64 if pieces else 16

    def votes(model):
        h = Batched(lambda batch: in_pieces(model, batch, 1, 16) if pieces else model(batch))
        return rs.count_votes(h, Gaussian(1.0), X, 1000, 0).tolist()

    assert votes(reusing) == votes(lambda batch: reusing(batch).copy())
