import math

import numpy as np
import pytest
from scipy import stats

from rsframe.numerics import sphere_cap
from rsframe_cone import Cone, ConePrior
from rsframe_gaussian import Gaussian
from rsframe_piecewise import Wedge
from rsframe_uniform import UniformBall


@pytest.mark.parametrize("dim", [2, 3, 784, 150_528])
def test_at_the_tip_the_mass_is_the_solid_angle(dim):
    theta, noise, x = math.acos(1 / math.sqrt(dim + 1)), UniformBall(sigma=1), np.zeros(dim)
    assert Cone(theta).probability(noise, x) == pytest.approx(1 - sphere_cap(math.cos(theta), dim))
    assert Wedge(theta).probability(noise, x) == pytest.approx(1 - theta / math.pi)


def test_a_right_angled_wedge_is_a_product_under_a_gaussian():
    inside = stats.norm.cdf(0.7 / math.sqrt(2)) * stats.norm.cdf(-0.1 / math.sqrt(2))
    found = Wedge(math.pi / 4).probability(Gaussian(1.0), np.array([0.3, 0.4, 5, -2]))
    assert found == pytest.approx(1 - inside, abs=1e-6)


def test_a_turned_cone_is_the_same_cone():
    turn = stats.ortho_group.rvs(4, random_state=0)
    x, turned = np.array([0.2, 0.5, 0, 0.1]), Cone(0.9, 0.3, turn[:, 0])
    expected = Cone(0.9, 0.3).probability(Gaussian(1.0), x)
    assert turned.probability(Gaussian(1.0), turn @ x) == pytest.approx(expected)


@pytest.mark.parametrize(
    "make, word",
    [
        (lambda: Cone(4), "theta"),
        (lambda: Cone(1, axis=[0, 0]), "direction"),
        (lambda: Wedge(1, axis=[1, 1], side=[0, 1]), "right angles"),
        (lambda: ConePrior(apex=1), "offset"),
        (lambda: ConePrior(theta=(0, 2), apex=0, offset=0), "theta"),
        (lambda: ConePrior(apex=(-math.inf, 0), offset=0), "finite low end"),
    ],
)
def test_bad_shapes_are_named(make, word):
    with pytest.raises((ValueError, TypeError), match=word):
        make()


def test_a_new_shape_cannot_keep_its_parents_integral():
    class Flattened(Cone):
        def sideways(self, points):
            return Cone.sideways(self, points) / 4

    assert Flattened(0.5)(np.array([[1.0, 1.0]])) == [0]
    with pytest.raises(TypeError, match="inherits integrate"):
        Flattened(0.5).probability(Gaussian(1.0), np.zeros(2))
