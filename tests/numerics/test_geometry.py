import math

import numpy as np
import pytest
from scipy import stats

from rsframe.bounds.shifts import Drift
from rsframe.numerics import ball_cap, coordinate_at_score, sphere_cap
from rsframe.numerics.search import last_above_half
from rsframe.numerics.sphere import lens
from rsframe_gaussian import Gaussian


@pytest.mark.parametrize("dim", [2, 3, 50, 150_528])
def test_caps_follow_the_beta_law(dim):
    u = np.array([-0.9, -0.1, 0, 0.5]) / math.sqrt(dim)
    assert sphere_cap(u, dim) == pytest.approx(stats.beta.sf((1 + u) / 2, *[(dim - 1) / 2] * 2))
    assert sphere_cap(coordinate_at_score(3.0, dim), dim) == pytest.approx(stats.norm.sf(3))


def test_caps_and_lenses_in_space():
    assert ball_cap(0.5, 3) == pytest.approx(5 / 32)
    big, s = 1.3, 0.7
    volume = (big + 1 - s) ** 2 * (s**2 + 2 * s * (big + 1) - 3 * (big - 1) ** 2) / (16 * s)
    assert lens(1.0, np.array([big]), s, 3) == pytest.approx([volume])


def test_drift_is_never_below_the_total_variation():
    drift = Drift(Gaussian(1.0).law(7))
    for shift in np.geomspace(1e-6, 5, 40):
        exact = 2 * stats.norm.cdf(shift / 2) - 1
        assert exact <= drift.at(shift) <= 1.2 * exact
        assert drift.reach(exact) <= shift


def test_the_root_search_never_overshoots():
    for root in 10 ** np.random.default_rng(0).uniform(-6, 6, 50):
        found = last_above_half(lambda s, root=root: 0.9 if s < root else 0.5, 1.0, 1e-9)
        assert root * (1 - 1e-7) < found < root
