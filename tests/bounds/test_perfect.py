import math

import numpy as np
import pytest
from scipy import special

import rsframe as rs
from rsframe_cone import Cone
from rsframe_gaussian import Gaussian
from rsframe_piecewise import HalfSpace, Wedge
from rsframe_uniform import UniformBall


@pytest.mark.parametrize("noise", [Gaussian(0.5), UniformBall(sigma=0.5)])
@pytest.mark.parametrize("dim, apex", [(2, 0.7), (150_528, 0.7), (10, -0.3)])
def test_a_half_space_has_its_distance(noise, dim, apex):
    found = rs.PC(noise).certify(HalfSpace(apex), np.zeros(dim))
    assert found.label == (apex > 0) and abs(apex) * (1 - 1e-4) < found.radius <= abs(apex)


@pytest.mark.parametrize(
    "h, x",
    [
        (Cone(0.8, 0.3), [0.1, 0.9, 0]),
        (Cone(2.2, 0.8), [-0.6, 0.1, 0]),
        (Wedge(0.7), [1.5, 0.2, 0.3]),
    ],
)
def test_off_the_axis_against_a_scan_of_shifts(h, x):
    noise = Gaussian(0.5)
    found = rs.PC(noise).certify(h, np.array(x))
    turns = np.linspace(0, 2 * math.pi, 90)
    circle = np.stack([np.cos(turns), np.sin(turns), 0 * turns], axis=1)

    def least(length):
        return min(abs(1 - found.label - h.probability(noise, x + length * u)) for u in circle)

    assert least(found.radius) > 0.5 > least(1.01 * found.radius)
    assert least(0.2) - 1e-3 < found.bound(0.2) <= least(0.2)


def test_an_empty_cone_has_an_infinite_radius():
    assert rs.PC(Gaussian(1.0)).certify(Cone(0.0), np.zeros(3)).radius == math.inf


@pytest.mark.parametrize("dim", [2, 10, 100])
def test_theorem_1_for_cones(dim):
    angles = np.linspace(0, math.acos(0.25), 5)
    nu = [rs.underestimation(Cone(a), UniformBall(radius=1), np.zeros(dim), 0.5) for a in angles]
    assert nu[0] == pytest.approx(1 - special.betainc((dim + 1) / 2, 0.5, 1 - 0.25**2), abs=1e-6)
    assert nu[-1] < 1e-5 and np.all(np.diff(nu) < 1e-6)


def test_theorem_1_fails_for_wedges():
    nu = rs.underestimation(Wedge(math.acos(0.25)), UniformBall(radius=1), np.zeros(10), 0.5)
    assert nu == pytest.approx(0.0673, abs=1e-4)


def test_a_black_box_is_refused():
    with pytest.raises(TypeError, match="Boundary"):
        rs.PC(Gaussian(1.0)).certify(rs.FunctionClassifier(abs), np.zeros(2))
