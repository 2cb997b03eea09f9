"""Each margin of `numerics` against exact truth, in a case that is false without it."""

import math

import mpmath
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rsframe.bounds.shifts import Drift
from rsframe.numerics import RadialLaw, converge
from rsframe.numerics.dual import Dual
from rsframe.numerics.nested_balls import NestedBalls
from rsframe.numerics.shifted import Shifted
from rsframe_gaussian import Gaussian
from rsframe_uniform import UniformBall

SEEDED = settings(derandomize=True, database=None, deadline=None)
DIMS = st.sampled_from([2, 3, 5, 30, 784, 150_528])


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workdps(40):
        yield


def half_space(p, shift):
    """The least probability under a unit Gaussian, which a half-space attains."""
    return mpmath.ncdf(mpmath.sqrt(2) * mpmath.erfinv(2 * mpmath.mpf(p) - 1) - shift)


def overlap(shift, dim):
    """The share that a unit ball has in common with its shift."""
    return 1 - mpmath.betainc(0.5, (dim + 1) / 2, 0, (mpmath.mpf(shift) / 2) ** 2, regularized=True)


def alone(noise, dim, p):
    return Dual(noise.law(dim), [noise.law(dim)], np.array([p]), np.ones(1))


def test_the_error_of_a_slowly_converging_rule_is_covered():
    def integral(order):
        x, weights = np.polynomial.legendre.leggauss(order)
        return float(weights @ (1 + x) ** -0.4)

    value, error = converge(integral, 1e-9)
    assert abs(value - 2**0.6 / 0.6) <= error


@settings(SEEDED, max_examples=120)
@given(DIMS, st.floats(0.1, 6), st.floats(0.05, 1.3))
@example(2, 4.825915687803383, 4.84307755307303 / 4.825915687803383)  # A kink near a panel's end.
@example(2, 1.125, 0.109375)
def test_the_dual_never_beats_a_half_space(dim, distance, way):
    p, shift = float(mpmath.ncdf(distance)), way * distance
    exact = half_space(p, shift)
    assert exact - 5e-3 < alone(Gaussian(1.0), dim, p).solve(shift).value <= exact


@settings(SEEDED, max_examples=60)
@given(DIMS, st.floats(0.6, 1 - 1e-12), st.floats(0.01, 1))
def test_the_dual_never_beats_the_worst_classifier_of_a_ball(dim, p, length):
    shift = length / math.sqrt(dim)
    exact = p - 1 + overlap(shift, dim)
    assert exact - 1e-3 < alone(UniformBall(radius=1), dim, p).solve(shift).value <= exact


@pytest.mark.parametrize(
    "dim, error, misplaced",
    [(3, 0.1, 8e-10), (3, 1e-6, 8e-13), (10**6, 0.1, 8e-9), (10**6, 1e-6, 3e-9)],
)
def test_large_multipliers_cannot_exploit_the_error_of_a_law(dim, error, misplaced):
    """Two tables of one law each misplace a little mass, so its error rate is seen as two rates."""
    law, p = UniformBall(radius=1).law(dim), 1 - error
    dual = Dual(law, [law, law], np.array([p + misplaced, 0]), np.array([1, p - misplaced]))
    shift, size = 0.5 / math.sqrt(dim), 1e-2 / misplaced
    assert dual.evaluate(shift, np.array([size + 1, -size])) <= p - 1 + overlap(shift, dim)


@pytest.mark.parametrize("dim", [1, 2, 784, 150_528, 10**7])
@pytest.mark.parametrize("table_sigma", [1.0, 1.00005])
def test_drift_covers_the_total_variation_though_its_table_is_off(dim, table_sigma):
    drift = Drift(Gaussian(table_sigma).law(dim))
    for shift in 2.0 ** np.arange(-41, 4, 0.25):
        exact = mpmath.erf(shift / mpmath.sqrt(8))
        assert drift.at(shift) >= exact
        assert mpmath.erf(drift.reach(float(exact)) / mpmath.sqrt(8)) <= float(exact)


def test_drift_covers_a_core_too_small_for_its_table():
    """A core of mass 1e-12 and almost no width leaves itself under any shift."""
    share, width = 1e-12, 1e-20

    def profile(t):
        return np.logaddexp(-t * t / 2, math.log(share / width**2) - (t / width) ** 2 / 2)

    law = RadialLaw.of_profile(profile, 2)
    shift = 1e-12
    assert Drift(law).at(shift) >= (share + mpmath.erf(shift / mpmath.sqrt(8))) / (1 + share)


@settings(SEEDED, max_examples=60)
@given(DIMS, st.sampled_from([0.75, 0.999, 1 - 1e-9]), st.floats(0.01, 1))
def test_nested_balls_never_beat_the_worst_classifier(dim, p, length):
    shift = length / math.sqrt(dim)
    exact = mpmath.mpf(p) - 1 + overlap(shift, dim)
    chain = NestedBalls(1.0, dim, np.ones(1), np.array([p]), np.ones(1))
    assert exact - 1e-9 < chain.worst_case(shift) <= exact


@settings(SEEDED, max_examples=20)
@given(st.floats(100, 300), st.floats(0.01, 0.5))
def test_a_ratio_of_volumes_in_high_dimension_is_not_rounded_up(own, depth):
    """Whatever lies outside a smaller ball may be wrong."""
    dim = 150_528
    inner = own * math.exp(-depth / dim)
    chain = NestedBalls(own, dim, np.array([inner]), np.array([0.9]), np.ones(1))
    assert chain.worst_case(0.0) <= 0.9 * (mpmath.mpf(inner) / own) ** dim


@pytest.mark.parametrize("dim", [1, 2])
def test_a_thin_shell_cannot_exploit_the_rounding_of_its_volume(dim):
    """All the wrong class that the shell holds, 0.3 of the smoothing ball, fits in that ball.

    That amount is a difference of two large volumes, each of which is known to twelve digits.
    """
    radii = 10 ** (6 / dim) + np.array([0, 4.0])
    inner, outer = (mpmath.mpf(radius) ** dim for radius in radii)
    rates = float(0.9 * (1 + 8e-13)), float((0.9 * inner + 0.3) / outer * (1 - 8e-13))
    chain = NestedBalls(1.0, dim, radii, np.array([0, 1 - rates[1]]), np.array([1 - rates[0], 1]))
    assert 0.69 < chain.worst_case(radii.mean()) <= 0.7


def test_the_dual_allows_for_an_error_that_its_rules_share(monkeypatch):
    capped = Shifted.capped_mass
    monkeypatch.setattr(Shifted, "capped_mass", lambda *given: capped(*given) * (1 + 3e-7))
    p, shift = float(mpmath.ncdf(1.8217302827606516)), 1.828417370617209
    assert alone(Gaussian(1.0), 784, p).solve(shift).value <= half_space(p, shift)
