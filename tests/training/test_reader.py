"""Training decodes a folder once, and takes a noise's `prepared` and `for_training`."""

from collections import Counter

import attrs
import numpy as np
import pytest
import torch
from array_api_compat import array_namespace
from PIL import Image

import rsframe as rs
from rsframe.data.images import Images
from rsframe.specs.description import describe
from rsframe.training import batches
from rsframe_gaussian import Gaussian


@attrs.frozen
class Corner(rs.Noise):
    """A third of the picture's top left 4×4 pixels, plus `level`. It trains at the level 100."""

    level: float = 10.0

    def sample(self, stream, count, dim):
        return stream.normal((count, dim))

    def worst_case(self, p, shift, dim, norm):
        raise ValueError("no bound")

    def draw_size(self, shape):
        return 1

    def prepared(self, batch):
        return batch if batch.shape[-2:] == (4, 4) else batch[..., :4, :4] / 3

    def queries(self, batch, draws):
        return self.prepared(batch) + array_namespace(batch).asarray(self.level)

    def for_training(self):
        return Corner(100.0)


def folder(root, sides):
    rng = np.random.default_rng(0)
    for k, side in enumerate(sides):
        (root / "ab"[k % 2]).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(256, size=(side, side, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(root / "ab"[k % 2] / f"{k}.png")
    return rs.load_data(root)


def net():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(48, 2))


def weights(data, noise, epochs=3, **options):
    rs.train(model := net(), data, noise, epochs=epochs, batch=4, progress=False, **options)
    return model[1].weight


@pytest.fixture
def decoded(monkeypatch):
    counts, read = Counter(), Images.__getitem__
    monkeypatch.setattr(Images, "__getitem__", lambda own, k: counts.update([k]) or read(own, k))
    return counts


@pytest.mark.parametrize("noise, sides", [(Gaussian(0.1), [4] * 8), (Corner(), range(5, 13))])
@pytest.mark.parametrize("options", [{}, {"loaders": 2}])
def test_a_folder_trains_as_its_prepared_arrays_do(tmp_path, noise, sides, options):
    data = folder(tmp_path, sides)
    pairs = [(noise.prepared(x[None])[0], y) for x, y in data]
    found = weights(data, noise, flip=True, pad=1, validation=data, **options)
    assert torch.equal(found, weights(pairs, noise, flip=True, pad=1))


@pytest.mark.parametrize("room, past_the_limit", [(2**31, 0), (5 * (48 + 8) + 1, 3)])
def test_more_epochs_decode_only_the_pictures_past_the_limit(
    tmp_path, monkeypatch, decoded, room, past_the_limit
):
    monkeypatch.setattr(batches, "MOST_KEPT_BYTES", room)
    totals = []
    for epochs in (1, 3):
        data = folder(tmp_path, [4] * 8)
        decoded.clear()
        weights(data, Gaussian(0.1), epochs)
        totals.append(decoded.total())
    assert totals[1] - totals[0] == 2 * past_the_limit


def test_a_data_set_of_ones_own_is_read_anew_in_each_epoch():
    class Augmenting:
        def __len__(self):
            return 4

        def __getitem__(self, index):
            return np.random.rand(48).astype("float32"), index % 2

    model, seen = net(), set()
    model.register_forward_pre_hook(
        lambda own, xs: seen.update(xs[0][:, 0].tolist() * own.training)
    )
    rs.train(model, Augmenting(), None, epochs=3, progress=False)
    assert len(seen) == 12


def test_only_the_steps_draw_from_the_noise_for_training(tmp_path):
    data, model, levels = folder(tmp_path / "data", range(5, 13)), net(), []
    model.register_forward_pre_hook(lambda own, xs: levels.append((own.training, int(xs[0].min()))))
    rs.train(model, data, Corner(), epochs=1, validation=data, progress=False)
    assert levels[-2:] == [(True, 100), (False, 10)]
    assert int(rs.add_noise(torch.zeros(1, 3, 6, 6), Corner()).min()) == 100
    rs.train(model, data, Corner(), epochs=1, out=tmp_path / "w.pt", progress=False)
    assert torch.load(tmp_path / "w.pt")["rsframe"]["noise"] == describe(Corner())
