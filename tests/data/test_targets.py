"""Labels that are numbers to predict, or masks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import rsframe as rs
from rsframe.data.checks import representative
from rsframe_gaussian import Gaussian
from rsframe_tasks import PixelNC

MASK = np.uint8([[0, 1, 2, 255]] * 2)


def label(source, task, **options):
    return rs.load_data(source, task=task, **options).pair(0)[1].tolist()


def test_targets_from_a_table_and_from_arrays():
    Path("t.csv").write_text("price;a;rooms\n1,5;0;3\n2;0;4\n")
    assert label("t.csv", "regression", label_column="price") == [1.5]
    assert label("t.csv", "regression", label_column="rooms,price") == [3, 1.5]
    frame = pd.DataFrame({"a": [0.0], "label": 0.1, "b": 7})
    assert label(frame, "regression") == [0.1]
    assert label(frame, "regression", label_column="b,label") == [7, 0.1]
    np.savez("t.npz", x=np.zeros((1, 3)), y=[[0, 1]])
    assert label("t.npz", "regression") == label([(np.zeros(3), [0, 1])], "regression") == [0, 1]


@pytest.mark.parametrize(
    "task, given, word",
    [
        ("classification", 0.5, "--task"),
        ("classification", [0.5, 0.5], "input 0"),
        ("regression", np.nan, "nan"),
        ("regression", "cat", "cat"),
        ("segmentation", 1, "mask"),
        ("segmentation", MASK / 255, "mask"),
    ],
)
def test_a_label_of_another_task(task, given, word):
    np.savez("t.npz", x=np.zeros((1, 3)), y=[given])
    with pytest.raises(ValueError, match=word):
        label("t.npz", task)


def test_the_first_inputs_of_sorted_targets_are_not_like_the_rest():
    x, y = np.zeros((200, 1)), np.linspace(0, 1, 200)
    for targets, expected in (y, False), (np.random.default_rng(0).permutation(y), True):
        data = rs.load_data((x, targets), task="regression")
        assert representative(data, data.choose(max=40)) == expected


def test_masks_from_arrays():
    for y in MASK, MASK[None], MASK[..., None] * 1.0, np.where(MASK == 255, -100.0, MASK):
        assert label((np.zeros((1, 1, 1, 2, 4)), y[None]), "segmentation") == MASK.tolist()
    with pytest.raises(ValueError, match=r"input 0.*label 2"):
        rs.load_data([(MASK * 1.0, MASK)], task="segmentation").pair(0, classes=2)


def save(name, pixels, palette=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(np.uint8(pixels))
    if palette:
        image.putpalette(palette)
    image.save(name)


def test_masks_beside_images():
    save("set/images/7.jpg", MASK)
    save("set/masks/7_mask.png", MASK, palette=[9, 8, 7] * 256)
    save("set/masks/10_mask.png", MASK * 0)
    for source in "set", "set/images", "set/images:labels=set/masks":
        assert label(source, "segmentation") == MASK.tolist()
    assert label("set", "segmentation", resize=4, crop=4) == [[1, 1, 2, 2]] * 4
    save("set/masks/7_mask.png", np.stack([MASK, MASK, 0 * MASK], axis=2))
    with pytest.raises(ValueError, match=r"7_mask\.png"):
        label("set", "segmentation")
    save("set/images/8.png", MASK)
    with pytest.raises(ValueError, match=r"8\.png"):
        rs.load_data("set")


def test_a_black_and_white_mask_is_not_taken_for_one_to_ignore():
    data = [(np.zeros((1, 1, 2)), np.uint8([[0, 255]]))]
    h = rs.FunctionClassifier(lambda z: (z[:, 0] > 0) * 1, task="segmentation")
    with pytest.raises(ValueError, match="--class-map 0=0,255=1"):
        rs.run(PixelNC(Gaussian(1), n=20), h, data, progress=False)
    assert label(data, "segmentation", class_map="0=0,255=1") == [[0, 1]]
