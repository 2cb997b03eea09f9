"""Folders of images as people keep them, and models that take them channels last."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import rsframe as rs
from helpers import linear, outcomes
from rsframe_gaussian import Gaussian
from rsframe_image import ColorCast

CERTIFIER = rs.NC(Gaussian(0.1), n=50, n0=10, probes=())


def save(*names, pixels=((0, 0, 0),), kind="PNG", **options):
    for name in names:
        (path := Path("set", name)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(pixels)).save(path, kind, **options)


def labels(**options):
    data = rs.load_data("set", **options)
    return {Path(file).parts[0]: label for file, (_, label) in zip(data.files, data, strict=True)}


def test_a_folder_is_in_torchvisions_order_and_read_lazily():
    names = ["10/10.png", "10/2.PNG", "10/sub/1.png", "9/B.jpg", "9/a.jpeg", "Z/1.png", "a/1.png"]
    for k, name in enumerate(names):
        save(name, pixels=[[k]])
    save(".ipynb_checkpoints/1.png")
    for litter in ("9/Thumbs.db", "9/._a.jpeg", "9/notes.txt", "a/2.png"):
        Path("set", litter).write_text("no image")
    data = rs.load_data("set", class_map="sorted")
    assert [(round(data[k][0].item() * 255), data[k][1]) for k in range(7)] == list(
        enumerate([0, 0, 0, 1, 1, 2, 3])
    )
    with pytest.raises(ValueError, match=r"2\.png"):
        data[7]


def test_resize_and_crop():
    wide = np.zeros((20, 61, 3))
    wide[:, 15:46, 0] = 255
    save("a/1.png", pixels=wide)
    save("a/2.png", pixels=np.zeros((30, 20)))
    data = rs.load_data("set", resize=10, crop=8)
    assert data[0][0].shape == data[1][0].shape == (3, 8, 8)
    assert data[0][0].mean(axis=(1, 2)).tolist() == [1, 0, 0]
    assert rs.load_data("set", resize=10)[0][0].shape == (3, 10, 30)
    with pytest.raises(ValueError, match="crop"):
        rs.load_data("set", crop=21)[0]


def test_no_image_is_left_out():
    save("a/1.png")
    save("a/2.JFIF", "a/3", kind="JPEG")
    assert rs.load_data("set").files == ["a/1.png", "a/2.JFIF", "a/3"]
    save("loose.png")
    with pytest.raises(ValueError, match=r"loose\.png.*--class-map"):
        rs.load_data("set")
    Path("set/a/4.heic").write_bytes(b"ftypheic")
    with pytest.raises(ValueError, match=r"4\.heic"):
        rs.load_data("set", class_map="sorted")


def test_numbered_folders():
    save("1/a.png", "2/a.png", "10/a.png")
    with pytest.raises(ValueError, match="--class-map"):
        labels()
    Path("set/1/a.png").unlink(), Path("set/1").rmdir()
    h = rs.Labelled(torch.nn.Sequential(torch.nn.Flatten(), linear()), ["2", "10"])
    run = rs.run(CERTIFIER, h, rs.load_data("set"), progress=False)
    assert [row.label for row in run.rows] == [1, 0]
    save("1/a.png")
    assert labels(class_map="sorted") == {"1": 0, "10": 1, "2": 2}
    assert "class_map" not in rs.load_data("set", class_map="sorted").preprocessing
    assert labels(class_map="natural") == {"1": 0, "2": 1, "10": 2}
    assert labels(class_map="numbers") == {"1": 1, "2": 2, "10": 10}


def test_parts_of_a_data_set():
    save("train/1.png", "car/1.png")
    assert labels() == {"car": 0, "train": 1}
    save("test/cat/1.png")
    with pytest.raises(ValueError, match=r"--data \S+test"):
        labels()
    assert len(labels(class_map="sorted")) == 3


def test_exif():
    tag = Image.Exif()
    tag[0x0112] = 6  # To be turned clockwise.
    Path("set").mkdir()
    Image.fromarray(np.uint8([[0, 255]])).save("set/1.png", exif=tag)
    with pytest.raises(ValueError, match="--exif"):
        rs.load_data("set")
    assert rs.load_data("set", exif=False)[0][0].tolist() == [[[0, 1]]]
    assert rs.load_data("set", exif=True)[0][0].tolist() == [[[0], [1]]]


@pytest.mark.parametrize("link, target", [("a/up", "a"), ("a/up", ""), ("up", ""), ("a/up", "..")])
def test_a_link_loop_is_not_followed(link, target):
    save("a/1.png", "../elsewhere/1.png")
    Path("set/b").symlink_to(Path("elsewhere").resolve())
    Path("set", link).symlink_to(Path("set", target).resolve())
    assert rs.load_data("set").files == ["a/1.png", "b/1.png"]


def test_an_image_of_another_size_is_named():
    save("1.png", "2.png", "4.png")
    save("3.png", pixels=np.zeros((1, 4)))
    h = rs.TorchClassifier(torch.nn.Sequential(torch.nn.Flatten(), linear()))
    with pytest.raises(ValueError, match=r"(?s)3\.png.*shape|shape.*3\.png"):
        rs.run(CERTIFIER, h, rs.load_data("set"), progress=False)


def test_huge_sizes_are_refused(monkeypatch):
    save("1.png", pixels=np.zeros((5000, 1)))
    with pytest.raises(ValueError, match="resize must"):
        rs.load_data("set", resize=10**400)
    with pytest.raises(ValueError, match=r"1\.png.*limit"):
        rs.load_data("set", resize=256, crop=224)[0]
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    data = rs.load_data("set")
    with pytest.raises(ValueError, match=r"1\.png.*limit"):
        data[0]


def test_colour_of_sixteen_bits_is_not_cut_to_eight():
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header, row = struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0), zlib.compress(bytes(range(7)))
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", row) + chunk(b"IEND", b"")
    Path("1.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    with pytest.raises(ValueError, match="16"):
        rs.load_data(".")[0]


def test_a_channels_last_model_has_its_scores_per_pixel_last():
    h = rs.ChannelsLast(rs.FunctionClassifier(lambda z: z, task="segmentation"))
    x = np.random.default_rng(0).random((2, 3, 5, 6))
    assert np.array_equal(h(x), x.argmax(axis=1))


def test_a_model_that_takes_its_channels_last():
    """Class 1 means that the mean of red is above 0.5, which a cast of length 6 moves by 1."""

    def red(batch):
        return (batch.mean(axis=(1, 2)) @ [1, 0, 0] > 1) * 1

    def flat(batch):  # It cannot show which form it takes.
        return red(batch.reshape(-1, 6, 6, 3))

    image = np.full((6, 6, 3), [153, 0, 0])
    save("1.png", pixels=image)
    certifier = rs.NC(Gaussian(0.5), n=2000, probes=(), threat=ColorCast())
    found = []
    for model, data in (
        (red, rs.load_data("set")),
        (flat, rs.load_data("set", channels_last=True)),
        (flat, np.float32([image]) / 255),
    ):
        h = rs.Normalized(rs.FunctionClassifier(model), [0.3, 0, 0], [0.2, 1, 1])
        out = f"{len(found)}.jsonl"
        found += outcomes(rs.run(certifier, h, data, seed=0, out=out, progress=False))
        assert rs.verify(out, data=data, model=h)
    assert len({*found}) == 1 and found[0][2] == 1 and 0.5 < found[0][3] <= 0.6
