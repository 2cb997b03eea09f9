import attrs
import numpy as np
import pytest

import rsframe as rs
from rsframe_gaussian import Gaussian
from rsframe_piecewise import HalfSpace

NOISE = Gaussian(0.5)


@attrs.frozen
class Fixed(rs.Certifier):
    label: int
    radius: float
    assumed: tuple = ()
    noise = NOISE

    def certify(self, h, x, *, seed=None):
        fields = {"alpha": 0.01, "samples": 5, "noise": NOISE, "assumptions": self.assumed}
        return rs.Certificate(label=self.label, radius=self.radius, **fields)


def best(*members):
    return rs.Best(*members).certify(HalfSpace(0.7), np.zeros(2), seed=0)


def test_risks_and_queries_add_up():
    found = best(rs.NC(NOISE, n=1000, probes=()), rs.PC(NOISE), Fixed(1, 0.1))
    assert found.radius == pytest.approx(0.7, 1e-4)
    assert (found.alpha, found.samples) == pytest.approx((0.011, 1105))


def test_only_the_winners_assumptions_stay():
    assert best(Fixed(1, 0.2), Fixed(1, 0.3, ("flat",))).assumptions == ("flat",)
    assert best(Fixed(1, 0.4), Fixed(1, 0.3, ("flat",))).assumptions == ()


def test_it_abstains_if_the_classes_differ():
    assert best(Fixed(1, 0.2), Fixed(0, 0.3)).label is None


@pytest.mark.parametrize(
    "other, word", [(rs.NC(Gaussian(1.0)), "noise"), (rs.NC(NOISE, norm=1), "norm")]
)
def test_other_smoothed_classifiers_are_refused(other, word):
    with pytest.raises(ValueError, match=word):
        rs.Best(rs.NC(NOISE), other)
