"""Queries around several inputs at once, which share forward passes."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.data.matching import matched_input
from rsframe.models.checks import rounding_of
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require, whole
from rsframe.sampling.backends import BackendChoice
from rsframe.sampling.sampler import Counts, Sampler
from rsframe.sampling.statistic import Statistic
from rsframe.sampling.streams import Seed
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Threat

Places = Sequence[int] | NDArray[np.integer[Any]]


class Queries:
    """Asks a model about a group of inputs of one shape. Inputs go by their places, from 0.

    Every call draws noise of its own, so a later call may depend on earlier answers.

    Attributes:
        noise: the smoothing noise.
        shape: that of one input.
        dim: how many numbers make one draw of the noise.
        backend: where queries are made.
        classes: the model's number of classes; `None` if it gives only labels.
        output_shape: that of one input's numbers or mask; empty for a class.
        short_floats: whether the model computes in 16 bits, and so rounds coarsely.
        spent: for each input, the queries so far.
    """

    def __init__(
        self,
        h: BaseClassifier,
        noise: Noise,
        xs: NDArray[Any],
        seed: Seed = None,
        *,
        backend: BackendChoice = None,
        threat: Threat | None = None,
    ) -> None:
        _, h = matched_input(xs[0], h, threat)
        self._sampler = sampler = Sampler(h, noise, xs[0], seed, backend, threat)
        self._xs = sampler.prepared(xs)
        self._stages = (f"predict/{number}" for number in itertools.count())
        self.noise, self.shape, self.dim = noise, xs.shape[1:], sampler.dim
        self.backend = sampler.backend(noise)
        self.classes, self.output_shape = sampler.classes, sampler.output_shape
        self.short_floats = rounding_of(h) >= 0.1
        self.spent = np.zeros(len(xs), np.int64)

    def __len__(self) -> int:
        return len(self._xs)

    def votes(self, places: Places, copies: int) -> Counts:
        """A row of votes by class for each of those inputs, from so many noisy `copies` of it."""
        self.noise.require_sampled()
        if not len(places):
            return np.zeros((0, self.classes or 2), np.int64)
        each = np.full(len(places), whole("copies", copies, 1))
        votes = self._sampler.votes_around(self._xs[places], each, next(self._stages))
        np.add.at(self.spent, places, copies)
        return votes

    def gather(self, place: int, statistic: Statistic, n: int) -> Counts:
        """The statistic's sum over `n` noisy copies of one input."""
        self.noise.require_sampled()
        around = self._xs[place : place + 1], np.zeros(whole("n", n, 1), np.int64)
        total = self._sampler.gather(self.noise, n, next(self._stages), statistic, around)[1]
        self.spent[place] += n
        return total

    def every_vote(self) -> Counts:
        """Under a `FiniteNoise`, a row per input with each draw's vote: a class, or −1 for none."""
        votes = self._sampler.every_vote(self._xs)
        self.spent += self.dim
        return votes

    def ask(
        self, places: Places, draws: Array, keep: Callable[[Array], Array] | None = None
    ) -> NDArray[Any]:
        """The model's output for each of those inputs under its row of `draws`, which you choose.

        An input may come many times, and `places` may be empty. `keep` runs on the device, and cuts
        a batch of outputs down to what you need of each. A random model is refused.
        """
        places, shape = np.asarray(places, np.int64), (len(places), self.dim)
        require(tuple(draws.shape) == shape, "draws", f"have the shape {shape}", draws.shape)
        keep = keep or (lambda outputs: outputs)
        if not len(places):
            form = (self.classes, *self.output_shape) if self.classes else self.output_shape
            nothing = np.zeros((0, *form), np.float32 if form else np.int64)
            return self.backend.to_numpy(keep(self.backend.asarray(nothing)))
        outputs = self._sampler.ask(self._xs, places, draws, keep)
        np.add.at(self.spent, places, 1)
        return outputs
