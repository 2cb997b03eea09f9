"""The page's pictures, and its words for threats that have terms of their own."""

import base64
import html
import io
import math
import re
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import rsframe as rs
from rsframe.cli import main
from rsframe_gaussian import Gaussian
from rsframe_image import Bands, Camera, ColorCast, DoubleMask, DoubleMaskNC, Patch, StickerNC

ALWAYS_0 = rs.FunctionClassifier(lambda batch: np.tile([9.0, 0], (len(batch), 1)))
WRONG = "b/<i>&.png"
CERTIFIERS = {
    "masks": DoubleMaskNC(DoubleMask(4)),
    "bands": StickerNC(Bands(width=2)),
    "camera": rs.CoverNC(Gaussian(2), threat=Camera(brightness=0.2), n=300, stop_at=[1]),
    "plain": rs.NC(Gaussian(0.25), probes=(), n=100),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("page")
    for name, level in {"a/first.png": 100, "a/second.png": 110, WRONG: 150}.items():
        (root / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40, 30), (level, 60, 60)).save(root / "photos" / name)
    data = rs.load_data(root / "photos", resize=20, crop=16)
    for name, certifier in CERTIFIERS.items():
        rs.run(certifier, ALWAYS_0, data, out=root / f"{name}.jsonl", seed=0, progress=False)
    return root


def page_of(folder, name, **options):
    return rs.report(folder / f"{name}.jsonl", format="html", data=folder / "photos", **options)


def pictures(page):
    found = re.findall('data:image/(?:png|jpeg);base64,([^"]*)', html.unescape(page))
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(one))), int) for one in found]


def words(page):
    return " ".join(
        html.unescape(re.sub("<style.*</style>|<[^>]*>", " ", page, flags=re.S)).split()
    )


@pytest.mark.parametrize("name", CERTIFIERS)
def test_pictures_and_file_names_come_only_with_the_data(folder, name):
    page, bare = page_of(folder, name), rs.report(folder / f"{name}.jsonl", format="html")
    first, *_, failed = pictures(page)
    assert first.shape == (16, 16, 3) and (first == (100, 60, 60)).all()
    assert (failed == (150, 60, 60)).all() and WRONG in words(page) and "<i>" not in page
    assert not pictures(bare) and ".png" not in bare


def test_a_sticker_is_at_scale_and_the_model_sees_masks(folder):
    first, middle, corner, *seen, _ = pictures(page_of(folder, "masks"))
    assert [(one != first).any(axis=2).sum() for one in (middle, corner)] == [16, 16]
    assert seen and all((one == 128).all(axis=2).sum() >= 16 for one in seen)


def test_a_camera_is_shown_at_the_required_size(folder):
    _, brighter, darker, *_ = pictures(page_of(folder, "camera", require="1e-3@1"))
    assert (brighter == (120, 72, 72)).all() and (darker == (80, 48, 48)).all()


@pytest.mark.parametrize("norm", [1, 2, math.inf])
@pytest.mark.parametrize("threat", [Patch(1, 1, 3), Patch(0, 0, 1), ColorCast()])
def test_examples_lie_at_the_edge_of_the_radius(threat, norm):
    x, norm = np.zeros((3, 6, 6)), norm if threat.along_axes else 2
    lengths = [np.linalg.norm(one.ravel(), norm) for _, one in threat.examples(x, 0.7, norm)]
    assert len(lengths) >= 2 and lengths == pytest.approx([0.7] * len(lengths))


@pytest.mark.parametrize("name", ["masks", "bands", "camera"])
def test_the_page_speaks_in_the_threats_own_terms(folder, name):
    page = page_of(folder, name, require=f"1e-3@{1 if name == 'camera' else 4}")
    assert not re.search(r"radius (of )?[\dr]|\br = ", words(page))
    assert ("image/svg" in page) == (name == "bands")  # The others were asked about one size.


def test_an_exact_certificate_has_no_votes_and_no_risk(folder):
    text = words(page_of(folder, "masks", require="1e-3@4"))
    assert not re.search(r"\bvot|\brisk|random noise|alpha\b[^ ]|sigma", text)


@pytest.mark.parametrize("change", ["picture", "label"])
def test_other_data_is_refused(folder, change):
    pairs = list(rs.load_data(folder / "photos", resize=20, crop=16))
    assert pictures(rs.report(folder / "plain.jsonl", format="html", data=pairs))
    x, label = pairs[1]  # The page would not show this input.
    pairs[1] = (x / 2, label) if change == "picture" else (x, 1)
    with pytest.raises(ValueError, match="input 1"):
        rs.report(folder / "plain.jsonl", format="html", data=pairs)


@pytest.mark.filterwarnings("ignore::rsframe.SmoothingWarning")
def test_a_broken_file_is_named_only_with_the_data(folder, tmp_path):
    photos = shutil.copytree(folder / "photos", tmp_path / "photos")
    data, broken = rs.load_data(photos), photos / "a/second.png"
    broken.write_bytes(broken.read_bytes()[:60])
    run = rs.run(CERTIFIERS["plain"], ALWAYS_0, data, out=tmp_path / "run.jsonl", keep_going=True)
    assert "second.png" in run.failures[1] and "second.png" not in rs.report(run, format="html")
    assert "second.png" in rs.report(run, format="html", data=photos)


def test_the_classes_average_radii_have_the_same_decimals():
    rows = [rs.Row(k, k, k, radius) for k, radius in enumerate([0.5, 0.04149, 0.0])]
    assert {"0.500", "0.041", "0.000"} <= {
        *rs.report(rs.Run(name="a", rows=rows), show="classes").split()
    }


def test_data_needs_the_page(folder):
    line = ["report", str(folder / "masks.jsonl"), "--data", str(folder / "photos")]
    assert "--format html" in CliRunner().invoke(main, line).output
    assert pictures(CliRunner().invoke(main, [*line, "--format=html"]).stdout)


@pytest.mark.filterwarnings("ignore:the accuracy")
def test_a_page_of_many_runs_stays_small():
    data = [(x, 1) for x in np.random.default_rng(0).random((24, 3, 64, 64), np.float32)]
    certifier = rs.NC(Gaussian(0.25), probes=(), n=30, n0=2, stop_at=[0.01])
    run = rs.run(certifier, ALWAYS_0, data, progress=False)
    page = rs.report([run] * 5, format="html", data=data)
    assert 1_000_000 < len(page.encode()) < 2_000_000
