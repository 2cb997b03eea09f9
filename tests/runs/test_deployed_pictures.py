"""A deployed model takes pictures and paths, and refuses inputs on another scale."""

from pathlib import Path

import attrs
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import ExifTags, Image

import rsframe as rs
from rsframe.cli import main
from rsframe_gaussian import Gaussian

NOISE = Gaussian(0.1)
MODEL = """import numpy as np
def bright():
    return scores
def scores(batch):
    mean = np.asarray(batch).reshape(len(batch), -1).mean(axis=1)
    return np.stack([0.5 - mean, mean - 0.5], axis=1)
"""


@pytest.fixture
def h(tmp_path, monkeypatch):
    """Class 1 is bright. The folder `photos` has pictures of many sizes, with turning EXIF tags."""
    monkeypatch.chdir(tmp_path)
    rng, exif = np.random.default_rng(0), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for label in range(2):
        Path(f"photos/{label}").mkdir(parents=True)
        for k in range(2):
            pixels = rng.integers(0, 55, (14 + k, 20 + label, 3)) + 200 * label
            Image.fromarray(np.uint8(pixels)).save(f"photos/{label}/{k}.png", exif=exif)
    Path("bright.py").write_text(MODEL)
    return rs.load_model("bright.py:bright")


def deployed(h, data, noise=NOISE, **options):
    certifier = rs.NC(noise, n=100, probes=(), **options)
    run = rs.run(certifier, h, data, out="run.jsonl", progress=False)
    return rs.Smoothed.from_run("run.jsonl", h), max(row.radius for row in run.rows)


@attrs.frozen
class Echo(rs.Rule):
    """Answers with the inputs of the group, as they reach the noise."""

    def in_words(self):
        return "echoes"

    def answers(self, queries, n, alpha):
        return [((x, len(queries)),) for x in queries._xs]


@pytest.mark.parametrize(
    "options", [{"exif": True}, {"exif": False, "resize": 10, "crop": 8, "channels": 1}]
)
def test_a_picture_is_read_exactly_as_the_run_read_its_files(h, options):
    data = rs.load_data("photos", **options)
    smoothed, paths = deployed(h, data)[0], sorted(Path("photos").glob("*/*"))
    with Image.open(paths[2]) as image:
        given = [paths[0], str(paths[1]), image, paths[3]]
        assert smoothed.predict_batch(given) == [0, 0, 1, 1]
        echoes = attrs.evolve(smoothed, rule=Echo()).predict_batch(given)
    assert all(np.array_equal(x, own) for (x, _), (own, _) in zip(echoes, data, strict=True))
    line = f"predict --model bright.py:bright --run run.jsonl --data {paths[3]}"
    assert CliRunner().invoke(main, line).stdout.splitlines()[1].startswith("0,1,")


def test_a_run_on_rows_deploys_on_rows_and_on_pictures(h):
    rows = [{"image": Image.new("RGB", (9 + k, 8), (230 * k,) * 3), "label": k} for k in (0, 1)]
    smoothed = attrs.evolve(deployed(h, rs.load_data(rows, resize=4, crop=4))[0], rule=Echo())
    for given in (rows, [row["image"] for row in rows]):
        found = [(x.shape, round(255 * x.max())) for x, _ in smoothed.predict_batch(given)]
        assert found == [((3, 4, 4), 0), ((3, 4, 4), 230)]


def test_without_a_run_a_picture_is_read_as_load_data_would(h):
    smoothed = rs.Smoothed(h, NOISE)
    assert [smoothed.predict(Image.new("L", (9, 7), value)) for value in (20, 230)] == [0, 1]
    for path, cause in (("photos/0/0.png", "EXIF"), ("gone.png", "gone")):
        with pytest.raises(ValueError, match=cause):
            smoothed.predict(path)
    with pytest.raises(TypeError):
        smoothed.predict_batch("photos/0/0.png")


def test_a_run_on_rows_of_numbers_refuses_a_picture(h):
    smoothed, _ = deployed(h, [(np.float32([9, 0.5, 3]), 1), (np.float32([-9, 0.5, 3]), 0)])
    assert smoothed.predict(np.float32([900, 50, 300])) == 1  # A table may pass its range.
    with pytest.raises(ValueError, match="not pictures"):
        smoothed.predict(Image.new("L", (3, 1)))


@pytest.mark.parametrize("threat", [None, "brightness", "color-cast"])
def test_a_normalised_input_is_refused(h, threat):
    data = rs.load_data("photos", exif=False, crop=14)
    smoothed, _ = deployed(h, data, threat=threat and rs.load_threat(threat))
    normalised = (data[0][0] - 0.45) / 0.225
    for given in ([normalised], rs.load_data(normalised[None], divide_by=1)):
        with pytest.raises(ValueError, match="pixels from 0 to 1"):
            smoothed.predict_batch(given)


@pytest.mark.parametrize("threat", [None, "brightness"])
def test_an_input_within_a_certified_radius_is_answered_however_far_it_leaves_the_range(h, threat):
    never_bright = rs.FunctionClassifier(lambda batch: h.classify(batch) - np.float32([0, 9]))
    black = np.zeros((3, 4, 4), np.float32)
    options = {"threat": threat and rs.load_threat(threat)}
    smoothed, radius = deployed(never_bright, [(black, 0)], Gaussian(1.5), **options)
    shift = radius / black.size**0.5
    assert shift > 0.25 and smoothed.predict(black - np.float32(shift)) == 0


def test_inputs_that_a_noise_prepares_alike_share_a_group(h):
    @attrs.frozen
    class Corner(Gaussian):
        def prepared(self, batch):
            return batch[..., :4, :4]

    pictures = [Image.new("RGB", (side, 5)) for side in (5, 6, 7)]
    echoes = rs.Smoothed(h, Corner(0.1), rule=Echo()).predict_batch(pictures)
    assert [(x.shape, together) for x, together in echoes] == [((3, 4, 4), 3)] * 3
