"""`hf:` models see a folder as their own processor shows it to them, and keep their task."""

import json
from pathlib import Path

import attrs
import numpy as np
import pytest
import torch
import transformers
from click.testing import CliRunner
from PIL import Image

import rsframe as rs
from rsframe.cli import main
from rsframe.data.images import read_picture
from rsframe.data.matching import matched
from rsframe_gaussian import Gaussian

NOISE = Gaussian(0.01)
SIDES = {"height": 16, "width": 16}
CROPPING = {"size": {"shortest_edge": 16}, "crop_pct": 0.875}
RESNET = {"embedding_size": 4, "hidden_sizes": [4], "depths": [1], "layer_type": "basic"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def published(kind="ConvNext", settings=CROPPING, model=None, **config):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(**RESNET, **config)
    (model or transformers.ResNetForImageClassification(config)).save_pretrained("net")
    settings = {"image_processor_type": f"{kind}ImageProcessor"} | settings
    Path("net/preprocessor_config.json").write_text(json.dumps(settings))
    return rs.load_model("hf:net", device="cpu")


def saved(folder, *shapes, values=256):
    Path(folder).mkdir()
    rng = np.random.default_rng(1)
    images = [Image.fromarray(rng.integers(0, values, shape, np.uint8)) for shape in shapes]
    for k, image in enumerate(images):
        image.save(f"{folder}/{k}.png")
    return images


def processed(image, **options):
    processor = transformers.AutoImageProcessor.from_pretrained("net")
    return processor(image.convert("RGB"), return_tensors="pt", **options)


def certified(h, data, **options):
    certifier = rs.certifier_for(h, NOISE, n=30, n0=5)
    return rs.run(certifier, h, data, out="r.jsonl", seed=0, progress=False, **options)


def dimensions():
    records = map(json.loads, Path("r.jsonl").read_text().splitlines())
    return [record["dim"] for record in records if "dim" in record]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ConvNext", CROPPING),
        ("ConvNext", {"size": 16}),
        ("Bit", {"size": {"shortest_edge": 19}, "crop_size": SIDES, "resample": 1}),
        ("Bit", {"size": {"shortest_edge": 19}, "do_center_crop": False}),
        ("DeiT", {"size": {"height": 23, "width": 20}, "crop_size": {"height": 16, "width": 13}}),
        ("Levit", {"size": {"shortest_edge": 16}, "crop_size": SIDES}),
        ("PoolFormer", {"size": {"shortest_edge": 16}, "crop_size": SIDES}),
        ("ViT", {"size": {"height": 12, "width": 20}}),
    ],
)
def test_the_pixels_and_the_logits_are_the_processors(kind, settings):
    images, h = saved("set", (37, 50, 3), (61, 24, 3), (9, 9, 3)), published(kind, settings)
    data = matched(rs.load_data("set"), h, NOISE, None)[0]
    model = transformers.AutoModelForImageClassification.from_pretrained("net")
    recorded = json.loads(json.dumps(data.preprocessing))
    for k, image in enumerate(images):
        wanted = processed(image, do_rescale=False, do_normalize=False).pixel_values[0]
        assert np.array_equal(read_picture(image, recorded), wanted)
        assert np.array_equal(read_picture(f"set/{k}.png", recorded), wanted)
        logits = h.classify(torch.tensor(data.input(k))[None]).logits
        assert torch.allclose(logits, model(**processed(image)).logits, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "settings", "words"),
    [("ConvNext", CROPPING, "central 16 by 16"), ("ViT", {"size": SIDES}, "stretching it to 16")],
)
def test_a_run_of_grey_files_resumes_verifies_and_deploys(kind, settings, words):
    saved("set", (37, 50), (61, 24))
    h = published(kind, settings)
    certified(h, rs.load_data("set"), max=1)
    run = certified(h, rs.load_data("set"))
    assert dimensions() == [3 * 16 * 16] * 2 and words in str(rs.report(run))
    assert rs.verify("r.jsonl", data=rs.load_data("set"))
    assert rs.verify("r.jsonl", data=rs.load_data("set"), model=h)
    with pytest.raises(ValueError, match="--resize"):
        rs.verify("r.jsonl", data=rs.load_data("set", resize=18, crop=16))
    smoothed, labels = rs.Smoothed.from_run("r.jsonl", h), [row.prediction for row in run.rows]
    assert smoothed.predict_batch(rs.load_data("set"), seed=0) == labels
    assert smoothed.predict(rs.load_data("set", like=run.header)[0][0], seed=0) == labels[0]
    with pytest.raises(ValueError, match="size"):
        smoothed.predict(np.zeros((3, 16, 17), np.float32))
    flags = ["predict", "--run=r.jsonl", "--model=hf:net", "--data=set"]
    assert CliRunner().invoke(main, flags).exit_code == 0


def test_a_run_that_took_pictures_at_their_own_size_goes_on_so():
    """As earlier versions did: they enlarged small pictures only after the noise."""
    saved("set", (8, 8, 3), (8, 8, 3))
    h = published()
    earlier = rs.load_data("set", like={"preprocessing": {"divided_by": 255, "channels": 3}})
    certified(h, earlier, max=1)
    certified(h, rs.load_data("set"))
    assert dimensions() == [3 * 8 * 8] * 2
    assert rs.verify("r.jsonl", data=rs.load_data("set"), model=h)


@attrs.frozen
class Corner(Gaussian):
    """Its queries happen to have the model's own size."""

    def queries(self, batch, draws):
        return super().queries(batch, draws)[..., :16, :16]


def test_the_users_size_or_a_noise_of_views_keeps_the_processor_out():
    saved("set", (20, 30, 3))
    h, unresized = published(), rs.load_model("hf:net:resize=false", device="cpu")
    for model, noise, options, shape in [
        (h, NOISE, {"resize": 10}, (3, 10, 15)),
        (h, NOISE, {"crop": 10}, (3, 10, 10)),
        (h, Corner(0.01), {}, (3, 20, 30)),
        (unresized, NOISE, {}, (3, 20, 30)),
        (h, None, {}, (3, 16, 16)),
    ]:
        data = matched(rs.load_data("set", **options), model, noise, None)[0]
        assert data.input(0).shape == shape


def test_queries_are_resized_in_16_bits():
    published()
    model = transformers.AutoModelForImageClassification.from_pretrained("net")
    model.bfloat16().save_pretrained("net")
    x = torch.rand(2, 3, 8, 8)
    wide = rs.load_model("hf:net", device="cpu").classify(x).logits
    narrow = rs.load_model("hf:net:dtype=stored", device="cpu").classify(x.bfloat16()).logits
    assert narrow.dtype == torch.bfloat16 and torch.allclose(narrow.float(), wide, atol=0.05)


def test_the_problem_type_is_the_task():
    assert published(problem_type="regression").task == "regression"
    with pytest.raises(ValueError, match="multi-label"):
        published(problem_type="multi_label_classification")


def test_a_segmenters_masks_are_the_processors_and_are_reduced_once():
    lists = {"depths": 1, "sr_ratios": 1, "hidden_sizes": 4, "patch_sizes": 7, "strides": 4}
    lists |= {"num_attention_heads": 1, "mlp_ratios": 1}
    config = transformers.SegformerConfig(
        num_encoder_blocks=1, decoder_hidden_size=4, **{key: [one] for key, one in lists.items()}
    )
    model = transformers.SegformerForSemanticSegmentation(config).eval()
    h = published("Segformer", {"size": SIDES, "do_reduce_labels": True}, model)
    (image,), (mask,) = saved("set", (23, 41, 3)), saved("truth", (23, 41), values=3)
    wanted = processed(image, segmentation_maps=mask)
    for class_map in None, "0=ignore,1=0,2=1":
        data = matched(rs.load_data("set:labels=truth", class_map=class_map), h, NOISE, None)[0]
        x, label = data.pair(0)
        assert np.array_equal(label, wanted.labels[0])
    processor = transformers.AutoImageProcessor.from_pretrained("net")
    (own,) = processor.post_process_semantic_segmentation(model(wanted.pixel_values), [(16, 16)])
    assert torch.equal(h.classify(torch.tensor(x)[None]).argmax(1)[0], own)
    certified(h, rs.load_data("set:labels=truth"))
    assert rs.verify("r.jsonl", data=rs.load_data("set:labels=truth"))
    assert rs.verify("r.jsonl", data=rs.load_data("set:labels=truth"), model=h)


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp", "mpo"])
def test_several_frames_are_refused_but_for_a_phones_preview(suffix):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    first.save(path := f"both.{suffix}", save_all=True, append_images=[second])
    if suffix == "mpo":
        assert read_picture(path, {}).shape == (3, 8, 8)
    else:
        with pytest.raises(ValueError, match="frames"):
            read_picture(path, {})
