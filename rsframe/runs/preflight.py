"""Before a long run: notice what is probably a mistake, and measure the speed."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rsframe.backend import on_host
from rsframe.certifiers.base import Certifier
from rsframe.classifier import BaseClassifier
from rsframe.numerics.intervals import lower_limit
from rsframe.runs.pairs import Pair
from rsframe.sampling import backends
from rsframe.sampling.streams import noise_sample
from rsframe.sampling.votes import Sampler

_FEWEST_FOR_ACCURACY = 8


class Survey(NamedTuple):
    doubts: list[str]
    classes: int | None
    device: str
    seconds_per_query: float


def spread(indices: Sequence[int], dim: int) -> list[int]:
    """The inputs to look at. They are spread out, since data is often sorted by class."""
    count = min(len(indices), 64 if dim <= 10_000 else 24)
    return [indices[k * len(indices) // count] for k in range(count)]


def survey(certifier: Certifier, h: BaseClassifier, sample: Sequence[Pair]) -> Survey:
    noise, choice, x = certifier.noise, getattr(certifier, "backend", None), sample[0][0]
    sampler = Sampler(h, noise, x, 0, choice)
    sampler.votes(noise, sampler.batch, "warm-up")
    start = time.perf_counter()
    sampler.votes(noise, sampler.batch, "speed")
    seconds = (time.perf_counter() - start) / sampler.batch

    host, right = backends.get_backend("numpy"), 0
    for k, (point, label) in enumerate(sample):
        z = noise_sample(noise, host, (k,), "survey", 5 if x.size <= 10_000 else 1, point.size)
        votes = on_host(h(point + z.reshape(-1, *point.shape)))
        right += int(np.bincount(votes).argmax() == label)
    classes = sampler.classes or max(2, len({label for _, label in sample}))
    doubts = [
        *_about_values([point for point, _ in sample], float(np.sqrt(np.mean(z**2)))),
        *_about_accuracy(right, len(sample), classes),
    ]
    where = backends.for_noise(choice, noise, h).name
    device = where if where == h.home else f"{h.home} (noise on {where})"
    return Survey(doubts, sampler.classes, device, seconds)


def _about_values(points: list[NDArray[Any]], noise_size: float) -> Iterator[str]:
    low, high = min(float(x.min()) for x in points), max(float(x.max()) for x in points)
    images = points[0].ndim >= 2
    pixels = images or (points[0].size >= 64 and all(np.all(x == x.round()) for x in points))
    if pixels and low >= 0 and 20 < high <= 255 and noise_size < 4:
        yield (
            f"the inputs reach {high:g}, like pixels from 0 to 255, but the noise has size "
            f"{noise_size:.2g}. Most models expect them divided by 255"
        )
    if images and -10 < low < -0.1 and high < 10:
        yield (
            f"the inputs run from {low:.3g} to {high:.3g}, so they look normalised already, and "
            "sigma and the radii are in those units. For pixel units, give raw inputs and "
            "normalise inside the classifier (--normalize)"
        )


def _about_accuracy(right: int, count: int, classes: int) -> Iterator[str]:
    chance = 1 / classes
    weak = right / count <= chance + 0.3 * (1 - chance)
    if count >= _FEWEST_FOR_ACCURACY and weak and lower_limit(right, count, 0.005) <= chance:
        yield (
            f"the accuracy under this noise is near chance: {right} of {count} inputs. Check that "
            "the weights are loaded and were trained under this noise, the normalisation, and the "
            "order of the classes"
        )


def about_label(label: int, classes: int | None) -> str | None:
    if label >= 0 and (classes is None or label < classes):
        return None
    span = "start at 0" if classes is None else f"are 0 to {classes - 1}"
    return f"some labels lie outside the model's classes, which {span}; those inputs count as wrong"
