"""The certifier that a script and the commands get by default."""

import math

import attrs
import numpy as np
import pytest

import rsframe as rs
from rsframe.specs.parsing import parse_noise
from rsframe_gaussian import FirstOrderNC, Gaussian
from rsframe_image import StickerNC
from rsframe_tasks import MedianNC, PixelNC

NOISE, DATA = Gaussian(0.5), [(np.full((1, 8, 8), k / 2), k) for k in range(2)]


def model(task="classification"):
    return rs.FunctionClassifier(np.sum, task=task)


@pytest.mark.parametrize(
    "task, noise, threat, options, kind, norm",
    [
        ("classification", "gaussian:sigma=1", None, {}, rs.NC, 2),
        ("classification", "gaussian:sigma=1", "brightness", {}, rs.MapNC, 2),
        ("classification", "gaussian:sigma=1", "brightness", {"probes": ()}, rs.NC, 2),
        ("classification", "gaussian:sigma=1", "brightness", {"certifier": "nc"}, rs.NC, 2),
        ("classification", "gaussian:sigma=1", "features:scale=std", {}, rs.NC, 2),
        ("classification", "gaussian:sigma=1", "features:scale=std,only=[0]", {}, rs.MapNC, 2),
        ("classification", "gaussian:sigma=1", "camera:rotation=5", {}, rs.CoverNC, math.inf),
        ("classification", "bands:width=2", None, {}, StickerNC, 0),
        ("classification", "ablation:keep=5", None, {}, rs.NC, 0),
        ("regression", "gaussian:sigma=1", "brightness", {"within": 1}, MedianNC, 2),
        ("segmentation", "ablation:keep=5", None, {"n": None}, PixelNC, 0),
    ],
)
def test_the_choice(task, noise, threat, options, kind, norm):
    threat = threat and rs.load_threat(threat)
    found = rs.certifier_for(model(task), parse_noise(noise), threat=threat, data=DATA, **options)
    assert type(found) is kind and found.terms().norm == norm and found.noise == parse_noise(noise)


def test_a_noise_s_own_certifier_wins_or_is_refused():
    @attrs.frozen
    class ForMedians(Gaussian):
        default_certifier = "median:within=3"

    assert rs.certifier_for(model("regression"), ForMedians(1)).within is not None
    with pytest.raises(ValueError, match=r"median.*classification"):
        rs.certifier_for(model(), ForMedians(1))


def test_options_reach_the_certifier_or_are_refused():
    found = rs.certifier_for(model(), NOISE, certifier="first-order:norm=1", n=5000)
    assert found == FirstOrderNC(NOISE, norm=1, n=5000)
    with pytest.raises(ValueError, match="--n"):
        rs.certifier_for(model(), NOISE, certifier="nc:n=10", n=5000)
    with pytest.raises(ValueError, match="--norm"):
        rs.certifier_for(model(), parse_noise("bands:width=2"), norm=2)


def test_the_map_is_not_given_up_in_silence():
    threat = rs.load_threat("brightness")
    with pytest.raises(ValueError, match="data"):
        rs.certifier_for(model(), NOISE, threat=threat)
    with pytest.warns(rs.SmoothingWarning):
        found = rs.certifier_for(model(), NOISE, threat=threat, data=DATA, stop_at=[1])
    assert found == rs.MapNC(NOISE, threat=threat)
