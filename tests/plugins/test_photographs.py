"""What is refused on photographs, and what reports say of a camera and of views."""

import html

import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance

import rsframe as rs
from helpers import read_lines, write_lines
from rsframe.models.info import ModelInfo, attach
from rsframe.sampling.numpy_backend import NumpyBackend
from rsframe.sampling.sampler import Sampler
from rsframe_gaussian import Gaussian
from rsframe_image import Camera, Retaken, Views, WindowNC
from rsframe_image.view_slack import slack_of

STEADY = rs.FunctionClassifier(lambda batch: (batch.mean((1, 2, 3)) > 9) * 1)


@pytest.fixture
def folder(tmp_path):
    for seed in range(3):
        (inner := tmp_path / "pictures" / str(seed // 2)).mkdir(parents=True, exist_ok=True)
        coarse = np.random.default_rng(seed).integers(0, 256, (3 + 4 * seed,) * 2 + (3,), np.uint8)
        Image.fromarray(coarse).resize((24, 24)).save(inner / f"{seed}.png")
    return tmp_path / "pictures"


def covered(camera, data, h=STEADY, **options):
    certifier = rs.CoverNC(Gaussian(2), threat=camera, n=300, stop_at=[1])
    return rs.run(certifier, h, data, max=1, progress=False, **options)


def network():
    return torch.nn.Sequential(
        torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, 2)
    )


def all_words(path):
    page = html.unescape(rs.report([path], format="html"))
    return [" ".join(text.split()) for text in (rs.report([path]), page)]


@pytest.mark.parametrize("reading", [{"resize": 16}, {"crop": 16}])
@pytest.mark.parametrize("change", ["rotation", "zoom", "shear", "shift"])
def test_a_warp_after_a_resize_or_a_crop_is_refused(folder, tmp_path, change, reading):
    camera, data = Camera(**{change: 0.1}), rs.load_data(folder, **reading)
    with pytest.raises(ValueError, match="views"):
        covered(camera, data, out=tmp_path / "run.jsonl")
    with pytest.raises(ValueError, match="views"):
        rs.train(network(), data, noise=Gaussian(1), threat=camera, epochs=1)
    assert not (tmp_path / "run.jsonl").exists()


def test_a_warp_is_refused_where_the_model_asks_for_the_resize(folder):
    attach(module := network(), ModelInfo(preprocessing={"resize": 16, "filter": "bicubic"}))
    with pytest.raises(ValueError, match="views"):
        covered(Camera(rotation=1), rs.load_data(folder), rs.TorchClassifier(module))


def test_light_is_certified_after_a_resize(folder):
    assert covered(Camera(brightness=0.1), rs.load_data(folder, resize=16)).rows[0].radius >= 1


def test_a_turn_of_stretched_pictures_is_refused(folder):
    certifier = WindowNC(Views(rotation=5, size=16))
    with pytest.raises(ValueError, match="stretch"):
        rs.run(certifier, STEADY, rs.load_data(folder, resize=[16, 24]), progress=False)


def test_a_stored_warp_says_what_it_is_and_what_came_before_it(folder, tmp_path):
    camera, path = Camera(rotation=1), tmp_path / "run.jsonl"
    covered(camera, rs.load_data(folder), out=path)
    fault = camera.fault_after({"crop": 24})
    for text in [*all_words(path), " ".join(rs.verify(path).notes)]:
        assert camera.scope() in text and fault not in text

    header, *rows = read_lines(path)
    header["preprocessing"]["crop"] = 24
    write_lines(path, [header, *rows])
    verdict = rs.verify(path, data=rs.load_data(folder), model=STEADY)
    assert verdict and all(fault in text for text in [*all_words(path), " ".join(verdict.notes)])
    assert rs.Smoothed.from_run(path, STEADY).predict(folder / "0" / "0.png") == 0


def test_reports_give_the_least_and_the_median_slack(folder, tmp_path):
    noise, path = Views(rotation=5, size=16, sigma=2), tmp_path / "run.jsonl"
    rs.run(WindowNC(noise), STEADY, rs.load_data(folder), out=path, progress=False)
    slacks = [row["evidence"]["parameters"]["slack"] for row in read_lines(path)[1:]]
    levels = sorted(255 * slack / np.sqrt(3 * 16 * 16) for slack in slacks)
    least, median, largest = (f" {str(one)[: 3 if one >= 1 else 4]}" for one in levels)
    assert len({least, median, largest}) == 3
    for text in all_words(path):
        sentence = next(one for one in text.split(". ") if "median" in one)
        assert least in sentence and median in sentence and largest not in sentence
        assert Retaken(rotation=5).scope() in text


def test_the_slack_of_a_large_photograph_holds_the_clipping_of_fine_highlights():
    noise, pixels = Views(brightness=0.2, size=16), np.full((1100, 1100), 150, np.uint8)
    pixels[::2, :550], pixels[1::2, :550] = 255, 45
    brighter = ImageEnhance.Brightness(Image.fromarray(pixels)).enhance(1.2)
    before, after = (np.asarray(one, np.float32)[None, None] / 255 for one in (pixels, brighter))
    at = noise.window[:1]
    moved = noise.views(after, at) - noise.views(before, at + noise.changes[1])
    assert 0.05 < np.linalg.norm(moved) <= slack_of(noise, before[0])


def test_a_large_photograph_is_sampled_as_a_small_one_is():
    noise, backend = Views(rotation=5, size=16), NumpyBackend()
    pictures = (np.zeros((3, side, side), np.float32) for side in (32, 400))
    small, large = (Sampler(STEADY, noise, x, 0).perturbation.rows(backend) for x in pictures)
    assert small == large > 1


def test_the_limit_on_an_input_under_a_threat_is_one_on_the_reduced_picture(monkeypatch, folder):
    monkeypatch.setattr("rsframe.numerics.limits.MOST_COORDINATES_UNDER_A_THREAT", 5000)
    certifier, data = WindowNC(Views(rotation=5, size=16)), rs.load_data(folder, resize=100)
    assert rs.run(certifier, STEADY, data, max=1, progress=False).rows[0].radius == 1
    with pytest.raises(ValueError, match="5,000"):
        covered(Camera(brightness=0.1), data)
