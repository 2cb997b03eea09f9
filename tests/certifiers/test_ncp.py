import attrs
import numpy as np
import pytest

import rsframe as rs
from rsframe_cone import Cone, ConePrior
from rsframe_gaussian import Gaussian
from rsframe_piecewise import Wedge, WedgePrior
from rsframe_uniform import UniformBall

BALLS, X = [UniformBall(radius=1.0), UniformBall(radius=2.0)], np.zeros(3)


@pytest.mark.parametrize("shape, family", [(Cone, ConePrior), (Wedge, WedgePrior)])
def test_two_balls_identify_the_member(shape, family):
    h, ncp = shape(0.9, 0.3), rs.NCP(BALLS[0], family(apex=(0, 1), offset=0))
    found, perfect = (
        ncp.from_evidence(rs.Evidence.exact(h, X, BALLS)),
        rs.PC(BALLS[0]).certify(h, X),
    )
    assert 0.995 * perfect.radius < found.radius <= perfect.radius
    assert 0.87 < found.ranges["theta"][0] <= 0.9 <= found.ranges["theta"][1] < 0.93
    assert shape.__name__.lower() in found.assumptions[0] and "assumptions" in repr(found)


def test_it_is_the_infimum_and_no_best_fit():
    noise, prior = Gaussian(0.5), ConePrior(apex=(0, 1), offset=0)
    seen = rs.Evidence(3, [rs.Observation(noise, 0.9, 0.92)])
    found = rs.NCP(noise, attrs.evolve(prior, theta=(0, 1))).from_evidence(seen)
    allowed = [Cone(1.0, apex) for apex in np.linspace(0, 1, 200)]
    worst = next(h for h in allowed if h.probability(noise, X) >= 0.9)
    assert 0.99 < found.radius / rs.PC(noise).certify(worst, X).radius <= 1
    assert found.radius > rs.NC(noise).from_evidence(seen).radius


def test_sampled_it_finds_probes_and_beats_nc_on_a_wedge():
    h, noise, x = Wedge(0.4, 0.5), Gaussian(0.5), np.zeros(50)
    found = rs.NCP(noise, WedgePrior(apex=(0, 2), offset=0), n=30_000).certify(h, x, seed=0)
    assert 1.15 < found.radius <= rs.PC(noise).certify(h, x).radius and found.samples <= 30_100


def test_a_refuted_prior_is_an_error_with_the_unconditional_certificate():
    seen = rs.Evidence.exact(Cone(1.3, 0.3), X, BALLS)
    with pytest.raises(rs.PriorRefuted, match="refutes") as caught:
        rs.NCP(BALLS[0], ConePrior(theta=(0, 0.5), apex=(0, 1), offset=0)).from_evidence(seen)
    assert caught.value.fallback == rs.NC(BALLS[0]).from_evidence(seen)
