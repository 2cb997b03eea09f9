"""Labels that are numbers to predict, or masks."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import rsframe as rs
from rsframe.data.checks import representative
from rsframe.tasks.masks.targets import true_mask_in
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


STRIPES = np.tile(np.uint8([0, 0, 0, 0, 1, 1, 2, 2]), (8, 1))
SHADES = rs.FunctionClassifier(lambda z: np.rint(z[:, 0]).astype(int), task="segmentation")


def targets_in_a_run(masks, h=SHADES, **options):
    """The true masks as a run records them, of images that the model takes for `STRIPES`."""
    data = rs.load_data([(STRIPES[None] * 1.0, mask) for mask in masks], **options)
    Path("run.jsonl").unlink(missing_ok=True)
    rs.run(PixelNC(Gaussian(0.01), n=20), h, data, max=1, out="run.jsonl", progress=False)
    return true_mask_in(json.loads(Path("run.jsonl").read_text().splitlines()[1])).tolist()


def test_a_class_map_and_ignored_pixels():
    mask, expected = STRIPES + 1, STRIPES.copy()
    mask[0] = expected[0] = 255
    for class_map in "natural", "sorted", "1=0,2=1,3=2", "1=0,2=1,3=2,255=ignore":
        assert targets_in_a_run([mask], class_map=class_map) == expected.tolist()
    assert targets_in_a_run([mask % 255], class_map="0=ignore,1=0,2=1,3=2") == expected.tolist()
    assert np.max(targets_in_a_run([255 * (STRIPES // 2)], class_map="natural")) == 1
    with pytest.raises(ValueError, match="255=ignore"):
        targets_in_a_run([np.uint8([0, 128, 255])[STRIPES]], class_map="natural")
    data = rs.load_data((np.eye(2), np.arange(2)), class_map="0=ignore,1=0")
    with pytest.raises(ValueError, match="ignore"):
        data.task.require_targets(data, 2)


def test_masks_that_count_from_one():
    unlabelled = np.vstack([0 * STRIPES[:5], STRIPES[5:] + 1])
    for mask in STRIPES + 1, unlabelled:
        with pytest.raises(ValueError, match="--class-map"):
            targets_in_a_run([mask])
        assert targets_in_a_run([mask], class_map="numbers") == mask.tolist()
    blind = rs.FunctionClassifier(lambda z: 0 * z[:, 0].astype(int), task="segmentation")
    assert targets_in_a_run([STRIPES], blind) == STRIPES.tolist()


def test_soft_edges_are_no_classes():
    soft = np.uint8([0, 128, 255, 255, 255, 255, 60, 0]) + 0 * STRIPES
    enlarged = np.kron(np.clip(np.arange(-9, 60) * 6, 0, 255), np.ones((4, 3), int))
    for mask in soft, enlarged:
        with pytest.raises(ValueError, match="soft"):
            label([(np.zeros(1), mask)], "segmentation")
    assert targets_in_a_run([soft], class_map="numbers") == soft.tolist()
    areas = np.uint8([0, 140, 255])[STRIPES]
    assert label([(np.zeros(1), areas)], "segmentation") == areas.tolist()


def test_one_white_object_among_many_empty_masks():
    masks = [0 * STRIPES] * 199 + [255 * (STRIPES // 2)]
    with pytest.raises(ValueError, match="0=0,255=1"):
        targets_in_a_run(masks)


def test_masks_of_several_pages_or_in_the_alpha_channel():
    save("set/images/7.png", STRIPES)
    shape = 255 * (STRIPES // 2)
    save("set/masks/7.tif", np.dstack([shape] * 4))
    assert label("set", "segmentation") == shape.tolist()
    for channels in 1, 3:
        save("set/masks/7.tif", np.dstack([0 * shape] * channels + [shape]))
        with pytest.raises(ValueError, match="alpha"):
            label("set", "segmentation")
    page = Image.fromarray(STRIPES)
    page.save("set/masks/7.tif", save_all=True, append_images=[page])
    with pytest.raises(ValueError, match="pages"):
        label("set", "segmentation")


@pytest.mark.parametrize(
    "mask, palette, refused",
    [
        (STRIPES, [0, 0, 0, 9, 0, 0, 0, 9, 0, 1, 2, 3], False),
        (STRIPES % 2, [0, 0, 0, 9, 0, 0, 7, 7, 7], False),
        (STRIPES, None, False),
        (STRIPES, [0, 0, 0, 0, 9, 0, 9, 0, 0], True),
        (STRIPES // 2 * 3, [0, 0, 0, 1, 1, 1, 2, 2, 2, 9, 0, 0], True),
    ],
)
def test_palettes_agree_in_all_files(mask, palette, refused):
    for name in "12":
        save(f"set/images/{name}.png", STRIPES)
    save("set/masks/1.png", STRIPES, [0, 0, 0, 9, 0, 0, 0, 9, 0])
    save("set/masks/2.png", mask, palette)
    if refused:
        with pytest.raises(ValueError, match="palette"):
            label("set", "segmentation")
    else:
        assert label("set", "segmentation") == STRIPES.tolist()


@pytest.mark.parametrize("step", [1, 2])
def test_scores_with_the_classes_last(step):
    def scores(z):
        return np.stack([z[:, 0, ::step, ::step] * k for k in range(3)], axis=-1)

    h = rs.FunctionClassifier(scores, task="segmentation")
    with pytest.raises(ValueError, match="classes last"):
        PixelNC(Gaussian(1), n=20).certify(h, np.zeros((1, 8, 8)))
