"""What passes a stated limit, or damages a run file's line, is refused with its name."""

import numpy as np
import pytest

import rsframe as rs
from helpers import below, linear, points, read_lines, write_lines
from rsframe.specs.parsing import parse_noise
from rsframe.training.objective import Augment
from rsframe_gaussian import FirstOrderNC, Gaussian
from rsframe_image import Brightness, Camera
from rsframe_tasks import PixelNC
from rsframe_uniform import UniformCube

NOISE, TURN = Gaussian(0.5), Camera(rotation=1)
NEVER = rs.FunctionClassifier(lambda batch: pytest.fail("the model was asked"))
MASKS = rs.FunctionClassifier(NEVER.function, task="segmentation")
ENLARGING = rs.FunctionClassifier(
    lambda batch: np.broadcast_to(0, (len(batch), 8193, 2**14)), task="segmentation"
)


def huge(height, width):
    """An image that takes no memory."""
    return np.broadcast_to(np.float32(0), (1, height, width))


@pytest.mark.parametrize(
    "call, named",
    [
        (lambda: rs.NC(NOISE, n=10**10 + 1), "n must be at most 10,000,000,000"),
        (lambda: rs.NC(NOISE, n0=10**30), "n0 must be at most"),
        (lambda: FirstOrderNC(NOISE, n=2**33 + 1), "n must be at most"),
        (lambda: rs.MapNC(NOISE, n=2**24 + 1), "n must be at most"),
        (lambda: rs.count_votes(below(1), NOISE, np.zeros(3), 10**11), "n must be at most"),
        (lambda: rs.Smoothed(below(1), NOISE).predict(np.zeros(3), n=10**11), "n must be at most"),
        (lambda: rs.Evidence(10**9 + 1, [rs.Observation(NOISE, 0.9, 1)]), "dim must be at most"),
        (
            lambda: rs.GridNC(UniformCube(radius=1), cells=2, reach=1).check_dimension(10**9),
            "the limits are",
        ),
        (lambda: rs.run(rs.CoverNC(NOISE, threat=TURN), NEVER, [huge(4097, 4096)]), "16,777,216"),
        (lambda: rs.CoverNC(NOISE, threat=TURN).certify(NEVER, huge(4097, 4096)), "16,777,216"),
        (lambda: rs.run(PixelNC(NOISE), MASKS, [huge(8193, 2**14)]), "134,217,728"),
        (lambda: PixelNC(NOISE).certify(MASKS, huge(8193, 2**14)), "134,217,728"),
        (lambda: PixelNC(NOISE).certify(ENLARGING, np.zeros((1, 2, 2))), "134,217,728"),
        (lambda: Brightness().dimension((1, 4097, 4096)), "16,777,216"),
        (lambda: Augment(copies=2**16 + 1), "copies must be at most"),
        (lambda: parse_noise("gaussian:sigma=" + "[" * 65 + "1" + "]" * 65), "more than 64 deep"),
        (lambda: rs.run(rs.NC(NOISE), below(1), points(), workers=1025), "workers must be at most"),
    ],
)
def test_an_argument_past_its_limit(call, named):
    with pytest.raises(ValueError, match=named):
        call()


@pytest.mark.parametrize(
    "name, size, read", [("t.csv", 2**33 + 1, rs.load_data), ("log", 2**28 + 1, rs.load_run)]
)
def test_a_file_past_its_limit(name, size, read, tmp_path):
    with (tmp_path / name).open("w") as file:
        file.write("idx\tlabel\tpredict\tradius\n" * 1000)
        file.truncate(size)  # A hole, which takes no room on disk.
    with pytest.raises(ValueError, match="the limit is"):
        read(tmp_path / name)


@pytest.fixture
def lines(tmp_path):
    certifier = rs.GridNC(UniformCube(radius=1), cells=8, reach=0.2, n=20_000)
    rs.run(certifier, below(1), points(2, dim=2), out=tmp_path / "run.jsonl", progress=False)
    return read_lines(tmp_path / "run.jsonl")


def complaint(path):
    """What `verify` says against the file, be it in an error or in its verdict."""
    try:
        verdict = rs.verify(path)
    except ValueError as error:
        return str(error)
    assert not verdict
    return str(verdict)


def test_a_grid_of_a_huge_dimension_fails_verify(lines, tmp_path):
    lines[1]["dim"] = lines[1]["evidence"]["dim"] = 10**9
    write_lines(tmp_path / "run.jsonl", lines)
    assert "dim" in complaint(tmp_path / "run.jsonl")


@pytest.mark.parametrize("key", ["noise", "certifier", "alpha", "preprocessing"])
def test_a_key_that_the_header_lacks_is_named(key, lines, tmp_path):
    del lines[0][key]
    write_lines(tmp_path / "run.jsonl", lines)
    assert key in complaint(tmp_path / "run.jsonl")


@pytest.mark.parametrize("depth", [70, 100_000])
def test_deep_json_is_refused(depth, lines, tmp_path):
    with (tmp_path / "run.jsonl").open("a") as file:
        file.write('{"index": 2, "more": ' + "[" * depth + "]" * depth + "}\n")
    with pytest.raises(ValueError, match="more than 64 deep"):
        rs.load_run(tmp_path / "run.jsonl")


def test_no_training_method_may_draw_too_many_copies():
    with pytest.raises(ValueError, match="copies must be at most"):
        rs.train(linear(), points(), NOISE, epochs=1, method="consistency", copies=10**9)
