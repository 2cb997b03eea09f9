"""Training under a noise whose queries have another shape and type than its inputs."""

import attrs
import numpy as np
import pytest
import torch
from array_api_compat import array_namespace
from torch import nn

import rsframe as rs

OPTIONS = {"epochs": 10, "lr": 0.1, "batch": 8, "progress": False}
LABELS = np.arange(32) % 2
# Pictures of whole numbers, whose class is the row that is lit.
PICTURES = np.eye(2, dtype=np.int64)[LABELS][:, None, :, None].repeat(5, 3)
PAIRS = list(zip(PICTURES, LABELS, strict=True))


@attrs.frozen
class RowMeans(rs.Noise):
    """The model sees the mean of each row of a picture, with a little Gaussian noise."""

    def draw_size(self, shape):
        return shape[1]

    def sample(self, stream, count, dim):
        return 0.1 * stream.normal((count, dim))

    def noiseless(self, batch):
        xp = array_namespace(batch)
        return xp.mean(xp.astype(batch, xp.float32), axis=(1, 3))

    def queries(self, batch, draws):
        return self.noiseless(batch) + draws

    def worst_case(self, p, shift, dim, norm):
        return 0.0


def network():
    torch.manual_seed(0)
    return nn.Linear(2, 2)


def test_add_noise_gives_the_queries():
    noisy = rs.add_noise(torch.tensor(PICTURES), RowMeans(), seed=0)
    assert noisy.is_floating_point() and noisy.shape == (32, 2)
    assert 0.07 < (noisy - torch.eye(2)[LABELS]).std() < 0.13


@pytest.mark.parametrize("method", ["augment:copies=2", "stability", "consistency"])
def test_a_model_of_the_queries_learns(method):
    history = rs.train(network(), PAIRS, RowMeans(), method=method, validation=PAIRS, **OPTIONS)
    assert history.accuracies[-1] == 1


def test_a_method_that_shifts_the_input_is_refused():
    with pytest.raises(ValueError, match="RowMeans"):
        rs.train(network(), PAIRS, RowMeans(), method="smoothadv", **OPTIONS)


def test_a_denoiser_learns_the_noiseless_queries():
    h = rs.Denoised(rs.TorchClassifier(network()), rs.TorchClassifier(network()))
    history = rs.train(h, PAIRS, RowMeans(), method="denoise", **OPTIONS | {"epochs": 20})
    assert history[-1] < 0.1**2 < history[0]


def test_it_resumes_to_the_same_losses_unless_the_code_changed(tmp_path):
    def stop(module, _):
        if module.training and (tmp_path / "w.pt").exists():
            raise KeyboardInterrupt

    def train(model, out=tmp_path / "w.pt"):
        return rs.train(model, PAIRS, RowMeans(), out=out, **OPTIONS)

    (stopping := network()).register_forward_pre_hook(stop)
    with pytest.raises(KeyboardInterrupt):
        train(stopping)
    (changed := network()).register_forward_hook(lambda *given: given[2].flip(1))
    with pytest.raises(ValueError, match="code"):
        train(changed)
    assert train(network()) == train(network(), None)
