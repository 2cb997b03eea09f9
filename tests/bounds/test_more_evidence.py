"""More evidence never gives less, and a long shift loses nothing."""

import math

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import rsframe as rs
from helpers import Bell, evidence
from rsframe.bounds.curves import noise_based
from rsframe.smoothing.derived_noise import Tabulated
from rsframe_gaussian import Gaussian, GeneralizedGaussian
from rsframe_piecewise import HalfSpace
from rsframe_uniform import UniformBall

SEEDED = settings(derandomize=True, database=None, deadline=None)
PEAKED, BALL = GeneralizedGaussian(1, 0.8), UniformBall(radius=2)


@attrs.frozen
class Ring(rs.RadialNoise):
    def log_profile(self, radius, dim):
        return 2 * np.log(radius) - radius**2 / 2


@pytest.mark.parametrize(
    "noise, probe",
    [
        (PEAKED, Gaussian(1.0)),
        (Bell(1.0), Ring()),
        (Tabulated([2.0], [0.0]), Bell(0.7)),
        (BALL, UniformBall(radius=2.5)),
    ],
    ids=["peaked", "rising probe", "no closed form", "balls"],
)
@settings(SEEDED, max_examples=2)
@given(st.sampled_from([2, 3, 10]), st.floats(0.3, 1.4), st.floats(1e-4, 1e-2))
def test_more_evidence_never_gives_less(noise, probe, dim, distance, width):
    exact = [(q, HalfSpace(distance).probability(q, np.zeros(dim))) for q in (noise, probe)]
    both = [(q, p - width, min(1, p + width)) for q, p in exact]
    lower = [(q, low, 1) for q, low, _ in both]
    curves = [noise_based(evidence(dim, *seen), noise, 2) for seen in (lower[:1], lower, both)]
    radii, bounds = [c.issued() for c in curves], [c.bound(distance / 2) for c in curves]
    assert radii == sorted(radii) and radii[-1] <= distance
    assert bounds == sorted(bounds)
    assert bounds[-1] <= HalfSpace(distance / 2).probability(noise, np.zeros(dim))


def test_upper_limits_on_a_peaked_noise_cost_nothing():
    def radius(high):
        seen = evidence(2, (PEAKED, 0.989, high), (Gaussian(1.0), 0.989, high))
        return noise_based(seen, PEAKED, 2).issued()

    assert radius(0.991) >= radius(1) > 1.8


@pytest.mark.parametrize("dim, size", [(2, 15), (2, 200), (3, 50), (5, 50), (10, 15)])
def test_a_shift_of_many_sigmas_is_bounded_tightly(dim, size):
    """The worst classifier is wrong outside the probe, and on a small ball around the shift."""
    hole, noise = size * 1e-7 ** (1 / dim), Gaussian(1.0)
    curve = noise_based(evidence(dim, (UniformBall(radius=size), 1 - 1e-7, 1)), noise, 2)

    def worst(shift):
        return stats.ncx2.cdf(size**2, dim, shift**2) - stats.chi.cdf(hole, dim)

    shift = size - hole - 0.1  # The small ball still lies inside the probe.
    assert worst(shift) - 1e-3 < curve.bound(shift) <= worst(shift)
    assert 0.999 * optimize.brentq(lambda s: worst(s) - 0.5, 1, size) < curve.issued() < size


@attrs.frozen
class Cauchy(rs.RadialNoise):
    def log_profile(self, radius, dim):
        return -(dim + 1) / 2 * np.log1p(radius**2)


def test_a_long_shift_of_a_heavy_tail():
    """The worst classifier is wrong where the shifted noise is likeliest: in the plane, a disc."""
    p = 1 - 1e-4
    found = Cauchy().worst_case(p, 30.0, 2, 2)

    def disc(ratio, centre_at):
        """The mass of the noise around `centre_at` in that disc, as an integral along its edge."""
        centre, size = 30 / (1 - ratio), math.sqrt(900 * ratio / (1 - ratio) ** 2 - 1)
        angle = np.linspace(0, 2 * math.pi, 4000, endpoint=False)
        edge = centre - centre_at + size * np.exp(1j * angle)
        turning = (size * np.exp(1j * angle) / edge).real
        return np.mean((1 - 1 / np.hypot(1, np.abs(edge))) * turning)

    ratio = optimize.brentq(lambda r: disc(r, 0) - (1 - p), 0.0012, 0.5)
    assert 1 - disc(ratio, 30) - 1e-3 < found <= 1 - disc(ratio, 30)
