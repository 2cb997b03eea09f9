import math
from types import SimpleNamespace

import array_api_compat.torch
import numpy as np
import pytest

import rsframe as rs
from helpers import Bell, evidence
from rsframe.bounds.curves import noise_based
from rsframe_gaussian import Gaussian
from rsframe_uniform import UniformBall, UniformCube

NOISES = [Gaussian(0.5), Bell(0.5), UniformBall(sigma=0.5), UniformCube(sigma=0.5)]


@pytest.mark.parametrize("noise", NOISES, ids=str)
@pytest.mark.parametrize("norm", [4, 1.5, 0, -math.inf, math.nan, "2", None])
def test_an_unknown_norm_is_refused_by_name(noise, norm):
    refusal = f"norm must be 1, 2 or inf.*, not {norm!r}"
    for shift, dim in [(0.3, 5), (0.0, 5), (99.0, 5), (0.3, 1)]:
        with pytest.raises(ValueError, match=refusal):
            noise.worst_case(0.9, shift, dim, norm)
    with pytest.raises(ValueError, match=refusal):
        noise_based(evidence(5, (noise, 0.2, 1)), noise, norm)
    with pytest.raises(ValueError, match=refusal):
        rs.RadialNoise.euclidean(0.3, 5, norm)


@pytest.mark.parametrize("noise", NOISES, ids=str)
def test_the_text_inf_is_infinity(noise):
    seen = evidence(5, (noise, 0.9, 1))
    assert noise_based(seen, noise, "inf").bound(0.1) == noise_based(seen, noise, np.inf).bound(0.1)
    assert noise.worst_case(0.9, 0.1, 5, "inf") == noise.worst_case(0.9, 0.1, 5, math.inf)


@pytest.mark.parametrize("xp", [np, array_api_compat.torch], ids=["numpy", "torch"])
@pytest.mark.parametrize("dtype, step", [("float32", 2**-24), ("float64", 2**-53)])
def test_the_cubes_lattice_is_centred(xp, dtype, step):
    draws = xp.asarray([[0, 0.5 - step, 0.5, 1 - step]], dtype=getattr(xp, dtype))
    stream = SimpleNamespace(xp=xp, uniform=lambda shape: draws)
    z = UniformCube(radius=1).sample(stream, 1, 4)
    assert z.tolist() == [[step - 1, -step, step, 1 - step]]
