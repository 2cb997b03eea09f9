import numpy as np
import pytest
import torch
from scipy import fft, ndimage

import rsframe as rs
from rsframe import testing
from rsframe_gaussian import Gaussian
from rsframe_image import (
    Bands,
    Brightness,
    Camera,
    ColorCast,
    Contrast,
    Lighting,
    Patch,
    Rotation,
    Translation,
)

IMAGE = np.random.default_rng(0).random((3, 8, 7))
THREATS = [
    Brightness(),
    ColorCast(),
    Lighting(),
    Patch(1, 2, 3),
    Translation(),
    Contrast(),
    Rotation(),
]


def moved(threat, *shift, x=IMAGE):
    return threat.apply(x[None], np.array([shift], float))[0]


@pytest.mark.parametrize("x", [IMAGE, IMAGE[0]], ids=["colour", "flat"])
@pytest.mark.parametrize("threat", THREATS, ids=repr)
def test_each_conforms_and_has_gradients(threat, x):
    testing.check_threat(threat, x)
    shifts = torch.full(
        (1, threat.dimension(x.shape)), 0.3, dtype=torch.float64, requires_grad=True
    )
    assert torch.autograd.gradcheck(lambda s: threat.apply(torch.tensor(x)[None], s), shifts)


def test_the_subspaces_are_what_their_names_say():
    assert np.allclose(moved(Brightness(), 1) - IMAGE, *Brightness().per_unit(IMAGE.shape).values())
    cast = moved(ColorCast(), 0, 1, 0) - IMAGE
    assert np.allclose(cast[1], 56**-0.5) and not cast[::2].any()
    spectrum = fft.dctn(moved(Lighting(4), 1, 2, 3, 4) - IMAGE, norm="ortho")
    assert np.allclose(spectrum[0, :2, :2], [[1, 2], [3, 4]]) and np.isclose(
        np.sum(spectrum**2), 30
    )
    changed = moved(Patch(1, 2, 3), *np.ones(27)) != IMAGE
    assert changed[:, 1:4, 2:5].all() and changed.sum() == 27


def test_translation_covers_rolling_by_whole_pixels():
    rolled = np.roll(IMAGE, (-1, 3), (1, 2))
    assert np.allclose(moved(Translation(), 0.4, 0.3, x=rolled), moved(Translation(), 3.4, -0.7))
    assert np.allclose(
        moved(Translation(), 3, -1, x=IMAGE[:, 1:]), np.roll(IMAGE[:, 1:], (-1, 3), (1, 2))
    )


def test_contrast_and_rotation():
    doubled = moved(Contrast(), np.log(2))
    assert np.allclose([doubled.mean(), doubled.std()], [IMAGE.mean(), 2 * IMAGE.std()])
    turned = ndimage.rotate(IMAGE, 25, (1, 2), reshape=False, order=1, mode="grid-constant")
    assert np.allclose(moved(Rotation(), 25), turned)


def test_rotation_does_not_compose():
    class Claiming(Rotation):
        composes = True

    with pytest.raises(AssertionError, match="does not compose"):
        testing.check_threat(Claiming(), IMAGE)


@pytest.mark.parametrize("backend", ["numpy", "torch:cpu"])
def test_a_spot_that_may_move_four_pixels(backend):
    t = np.arange(32.0)
    x = np.exp(-((t[:, None] - 16) ** 2 + (t - 14) ** 2) / 8).astype(np.float32)
    h = rs.FunctionClassifier(lambda b: (b.sum(axis=1) @ t / b.sum(axis=(1, 2)) > 18) * 1)
    found = rs.MapNC(Gaussian(1.0), threat=Translation(), n=10_000, backend=backend).certify(
        h, x, seed=0
    )
    assert 3.7 < found.radius <= 4


def test_contrast_is_not_followed_into_overflow():
    h = rs.FunctionClassifier(lambda batch: np.zeros(len(batch), int))
    certifier = rs.MapNC(Gaussian(1.0), threat=Contrast(), n=20_000, backend="torch:cpu")
    assert 8 < certifier.certify(h, IMAGE.astype(np.float32), seed=0).radius < 12


@pytest.mark.parametrize(
    "make, word",
    [
        (lambda: Lighting(0), "waves"),
        (lambda: Lighting(2.5), "whole"),
        (lambda: Lighting(9).dimension((2, 2)), "4 pixels"),
        (lambda: Patch(-1, 0, 2), "top"),
        (lambda: Patch(6, 0, 3).dimension(IMAGE.shape), "within the image"),
        (lambda: ColorCast().dimension((32, 32, 3)), "channels-last"),
        (lambda: moved(Translation(), 1, 1, x=np.ones(9)), "shape of an image"),
    ],
)
def test_mistakes_are_named(make, word):
    with pytest.raises(ValueError, match=word):
        make()


@pytest.mark.parametrize("shape", [(64, 64, 13), (48, 64, 13), (32, 32, 2), (9, 9, 200)])
@pytest.mark.parametrize("threat", [None, Camera(rotation=1), Brightness(), Translation()], ids=str)
def test_channels_at_the_end_are_refused_however_many(shape, threat):
    noise, last = Gaussian(0.5) if threat else Bands(2), torch.zeros(1, *shape)
    with pytest.raises(ValueError, match="--channels-last"):
        rs.add_noise(last, noise, threat=threat)
    first = last.permute(0, 3, 1, 2)
    assert rs.add_noise(first, noise, threat=threat).shape == first.shape


@pytest.mark.parametrize("shape", [(200, 16, 12), (8, 64, 1000), (13, 13, 13), (3, 3, 8)])
def test_many_channels_at_the_start_are_taken(shape):
    assert Bands(2).places(shape) == shape[-1] and ColorCast().dimension(shape) == shape[0]


def test_channels_at_the_end_are_refused_in_training_and_deployment():
    x, net = np.zeros((16, 16, 5), "f4"), torch.nn.Linear(1280, 2)
    net = torch.nn.Sequential(torch.nn.Flatten(), net)
    for noise, threat in (Bands(2), None), (Gaussian(0.5), Camera(rotation=1)):
        with pytest.raises(ValueError, match="--channels-last"):
            rs.train(net, [(x, 0), (x, 1)], noise, threat=threat, epochs=1)
    with pytest.raises(ValueError, match="--channels-last"):
        rs.Smoothed(rs.TorchClassifier(net), Bands(2)).predict(x)
