import pickle

import numpy as np
import pytest

import rsframe as rs
from helpers import evidence
from rsframe.smoothing.change import rounded_down
from rsframe_gaussian import Gaussian


def test_radii_are_shown_rounded_down():
    assert [rounded_down(r) for r in (0.99999, 12.3459, 0.00028799, np.inf)] == [
        "0.9999",
        "12.34",
        "0.0002879",
        "inf",
    ]


def test_a_certificate_pickles_with_its_bound():
    seen = evidence(4, (Gaussian(1.0), 0.9, 0.91), (Gaussian(1.5), 0.88, 0.89))
    found = rs.NC(Gaussian(1.0)).from_evidence(seen)
    copy = pickle.loads(pickle.dumps(found))
    assert copy == found and copy.bound(0.3) == found.bound(0.3) > 0.8
    with pytest.raises(ValueError, match="eps"):
        found.bound(-1)
