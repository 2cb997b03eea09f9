"""Noise that is small beside the input, and switches that change the arithmetic."""

import numpy as np
import pytest
import torch

import rsframe as rs
from helpers import below, linear, points
from rsframe.models.torch.state import arithmetic
from rsframe.sampling.backends import get_backend
from rsframe_gaussian import Gaussian
from rsframe_uniform import UniformBall


def certify(h, size, sigma, dtype=np.float32, **options):
    nc = rs.NC(Gaussian(sigma), **{"probes": (), "n": 10_000} | options)
    return nc.certify(h, np.full(3, size, dtype), seed=0)


def double(edge):
    model = linear().double()
    with torch.no_grad():
        model.bias[1] = edge
    return rs.TorchClassifier(model)


@pytest.mark.parametrize("size, sigma", [(1e8, 0.5), (1e5, 0.002), (3e3, 0.01)])
@pytest.mark.parametrize(
    "make",
    [
        double,
        lambda edge: rs.Normalized(double(edge), 0, 1),
        lambda edge: rs.Normalized(rs.TorchClassifier(linear(0)), edge, 1),
        below,
    ],
    ids=["float64 model", "wrapped", "centred", "function"],
)
def test_a_large_float32_input_keeps_its_noise(make, size, sigma):
    found = certify(make(size + 0.2 * sigma), size, sigma, backend="torch:cpu")
    assert 0.14 * sigma < found.radius <= 0.2 * sigma


@pytest.mark.parametrize(
    "h, size, dtype, word",
    [
        (rs.TorchClassifier(linear(2e8)), 1e8, np.float32, "float32"),
        (rs.TorchClassifier(linear(2e8)), 1e8, np.float64, "float32"),
        (below(2e17), 1e17, np.float64, "float64"),
    ],
)
def test_a_noise_that_is_rounded_away_is_refused(h, size, dtype, word):
    with pytest.raises(ValueError, match=f"lost in rounding.*{word}"):
        certify(h, size, 0.5, dtype)


def test_a_probe_that_is_rounded_away_is_refused():
    with pytest.raises(ValueError, match="lost in rounding"):
        certify(rs.TorchClassifier(linear(9)), 1, 0.5, probes=[UniformBall(radius=1e-7)])


TF32 = {"conv": "tf32", "rnn": "tf32"}


@pytest.mark.parametrize("capability, noted", [((7, 5), {}), ((8, 0), TF32), ((12, 0), TF32)])
def test_tf32_is_noted_for_the_cards_that_have_it(monkeypatch, capability, noted):
    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert arithmetic(torch.device("cuda")) == noted
    assert arithmetic(torch.device("cpu")) == {}


def test_a_run_that_names_tf32_resumes_without_it_only_on_a_card_that_has_none(
    tmp_path, monkeypatch
):
    def run(capability, noted, **options):
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr("rsframe.models.torch.classifier.arithmetic", lambda _: noted)
        nc = rs.NC(Gaussian(0.5), probes=(), n=100, backend="torch:cpu")
        h = rs.TorchClassifier(linear())
        return rs.run(nc, h, points(), out=tmp_path / "run", progress=False, **options)

    monkeypatch.setattr(
        "rsframe.sampling.precision.get_backend", lambda _: get_backend("torch:cpu")
    )
    monkeypatch.setattr(rs.TorchClassifier, "home", "torch:cuda:0")
    assert run((7, 5), TF32, max=2).header["classifier"]["arithmetic"] == TF32
    with pytest.raises(ValueError, match="arithmetic"):
        run((8, 0), {})
    assert len(run((7, 5), {}).rows) == len(points())


def test_a_run_keeps_to_one_arithmetic(tmp_path):
    def run(**options):
        nc, h = rs.NC(Gaussian(0.5), probes=(), n=100), rs.TorchClassifier(linear())
        return rs.run(nc, h, points(), out=tmp_path / "run", progress=False, **options)

    assert run(max=2).header["classifier"]["arithmetic"] == {}
    with torch.autocast("cpu"), pytest.raises(ValueError, match="float32 and is now bfloat16"):
        run()
    torch.set_float32_matmul_precision("medium")
    try:
        with pytest.raises(ValueError, match=r"arithmetic was .* 'bf16'"):
            run()
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_noise_that_a_short_type_loses_is_refused(precision):
    nc, far = rs.NC(Gaussian(0.25), probes=(), n=500), np.array([4000, 0, 0], np.float32)
    with pytest.raises(ValueError, match=f"lost in rounding.* {precision}"):
        nc.certify(rs.TorchClassifier(linear(4000.2), precision=precision), far, seed=0)
    centred = rs.Normalized(rs.TorchClassifier(linear(0.2), precision=precision), far, 1)
    assert 0.1 < nc.certify(centred, far, seed=0).radius <= 0.2
