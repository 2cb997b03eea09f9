"""Threads that share a model, or only the process, get what each would get alone."""

import copy
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import rsframe as rs
from helpers import linear, points
from released.calls import Shaky
from rsframe_gaussian import Gaussian

NOISE, IMAGE = Gaussian(0.5), np.zeros((2, 5, 5), np.float32)


class Pause(torch.nn.Module):
    """Lets the other threads run in the middle of a forward pass."""

    def forward(self, batch):
        time.sleep(0.001)
        return batch


def network(*more):
    torch.manual_seed(0)
    nn = torch.nn
    layers = nn.Conv2d(2, 3, 3), *more, nn.BatchNorm2d(3), nn.Dropout(), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(27, 3)).train()


def together_and_alone(call, count=12):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(call, range(count))), list(map(call, range(count)))


@pytest.mark.parametrize("more", [(), (Pause(),)], ids=["in lanes", "with own layers"])
def test_models_that_share_layers_are_left_as_found(more):
    model, threads = network(*more), torch.get_num_threads()
    before, random_state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    both = rs.TorchClassifier(model), rs.TorchClassifier(torch.nn.Sequential(*model))
    found, expected = together_and_alone(
        lambda k: rs.count_votes(both[k % 2], NOISE, IMAGE, 17_000, k).tolist()
    )
    assert found == expected and all(module.training for module in model.modules())
    assert all(torch.equal(tensor, before[key]) for key, tensor in model.state_dict().items())
    assert model[0].weight.is_contiguous() and torch.equal(random_state, torch.get_rng_state())
    with ThreadPoolExecutor(1) as fresh:
        assert fresh.submit(torch.get_num_threads).result() == torch.get_num_threads() == threads


def shaky_function(batch):
    time.sleep(0.001)
    return (batch[:, 0] + np.random.normal(size=len(batch)) < 1) * 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: rs.TorchClassifier(torch.nn.Sequential(Pause(), Shaky(1)), stochastic="rows"),
        lambda: rs.FunctionClassifier(shaky_function, stochastic="rows", batch=500),
    ],
)
def test_stochastic_models_keep_their_own_randomness(make):
    models = [make() for _ in range(12)]
    found, expected = together_and_alone(
        lambda k: rs.count_votes(models[k], NOISE, np.zeros(3), 5000, k).tolist()
    )
    assert found == expected


def test_sampling_never_meets_a_model_in_training_mode():
    modes, done = set(), threading.Event()
    model = torch.nn.Sequential(Pause(), linear())
    model.register_forward_hook(lambda m, *_: modes.add((m.training, torch.is_grad_enabled())))
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(rs.train, model, points(), NOISE, epochs=40, progress=False)
        training.add_done_callback(lambda _: done.set())
        while not done.is_set():
            rs.count_votes(rs.TorchClassifier(model), NOISE, np.zeros(3), 10)
    assert training.result() and modes == {(True, True), (False, False)}


def test_a_wrapper_may_call_its_model_from_the_lanes():
    inner = rs.TorchClassifier(linear())

    class Wrapper(rs.BaseClassifier):
        home, session, sum_over = inner.home, inner.session, inner.sum_over

        def classify(self, batch):
            return inner(batch)

    found = [rs.count_votes(h, NOISE, np.zeros(3), 40_000, 0).tolist() for h in (Wrapper(), inner)]
    assert found[0] == found[1]
