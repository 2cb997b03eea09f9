import numpy as np
import pytest

import rsframe as rs
from helpers import below
from rsframe_uniform import UniformCube

CUBE = UniformCube(radius=1.0)


def test_it_converges_to_the_perfect_certificate():
    """The wrong class is the square |x − 0.9| < 0.3, |y| < 0.3, which a shifted cube can hold."""
    h = rs.FunctionClassifier(lambda z: (np.abs(z - [0.9, 0]).max(axis=1) > 0.3) * 1)
    grids = [rs.GridNC(CUBE, cells=k, reach=0.6, n=1500 * k * k) for k in (4, 32)]
    coarse, fine = (grid.certify(h, np.zeros(2), seed=0).bound(0.5) for grid in grids)
    assert coarse < fine and 0.91 - 0.02 < fine <= 0.91


@pytest.mark.parametrize("norm", [1, 2, np.inf])
def test_a_half_space_is_not_overclaimed(norm):
    found = rs.GridNC(CUBE, cells=12, reach=1, norm=norm).certify(below(0.6), np.zeros(2), seed=0)
    assert 0.52 < found.radius <= 0.6


@pytest.mark.parametrize("dim, word", [(784, "memory"), (3, "32,768 cells is too large for n")])
def test_a_grid_too_large_is_refused_with_its_size(dim, word):
    with pytest.raises(ValueError, match=word):
        rs.GridNC(CUBE, cells=32, reach=1).certify(below(1), np.zeros(dim))
