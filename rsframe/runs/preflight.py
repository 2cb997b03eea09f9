"""Before a long run: check the model at many inputs, and say what lies ahead."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rsframe.certifiers.base import Certifier
from rsframe.data.choice import Choice
from rsframe.data.dataset import Data, Pair
from rsframe.errors import SmoothingWarning, ends_run, name_input
from rsframe.numerics.intervals import lower_limit
from rsframe.runs.job import Executor, Job
from rsframe.sampling import backends
from rsframe.sampling.sampler import Sampler

_FEWEST_FOR_ACCURACY = 8


class _Tryout(NamedTuple):
    """What a few queries showed. `right` says by index whether the model's class was right."""

    device: str
    right: dict[int, bool]
    classes: int | None


def prepare(
    executor: Executor, job: Job, data: Data, wanted: Choice, left: int, tell: bool
) -> None:
    """Try the model on some of the `wanted` inputs, of which so many are `left` to certify."""
    sample = data.spread(wanted)
    tried = executor.call(_try_out, sample)
    labels = {label if isinstance(label, int) else None for _, label in sample.values()}
    chance, right = 1 / (tried.classes or max(2, len(labels))), sum(tried.right.values())
    if None not in labels and _near_chance(right, len(tried.right), chance):
        warnings.warn(
            f"the accuracy under this noise is near chance: {right} of {len(tried.right)} inputs. "
            "Check that the weights are loaded and were trained under this noise, the "
            "normalisation, and the order of the classes",
            SmoothingWarning,
            3,
        )
    terms, points = job.certifier.terms(), [sample[index][0] for index in tried.right]
    # Under a threat, the forecast may also warn of a radius that is out of reach.
    foresee = tell or terms.threat
    forecast = list(_forecast(job.certifier, points)) if foresee else []
    if not tell:
        return
    lines = [
        f"Certifying {left:,} input{'s' * (left > 1)} on {tried.device}, with seed {job.seed}."
    ]
    if names := list(data.class_names.items()):
        lines.append(f"The labels are numbered {dict(names[:20])}.")
    print(*lines, *forecast, sep="\n", file=sys.stderr)


def _forecast(certifier: Certifier, points: list[NDArray[Any]]) -> Iterator[str]:
    """What the certifier can reach; where sizes differ, at the least and the greatest seen."""
    by_size = {x.size: x for x in points}
    if len(by_size) == 1:
        yield from certifier.forecast(points[0])
    elif by_size:
        for x in by_size[min(by_size)], by_size[max(by_size)]:
            yield from (f"For an input of shape {x.shape}: {one}" for one in certifier.forecast(x))


def _try_out(job: Job, sample: Mapping[int, Pair]) -> _Tryout:
    """Check the model at each input. An input that fails here is reported when its turn comes."""
    h, terms = job.h, job.certifier.terms()
    right, classes = {}, None
    for index, (x, label) in sample.items():
        try:
            sampler = Sampler(job.checked, terms.noise, x, (0, index), terms.backend, terms.threat)
            sampler.check()  # A dependence on the batch may show at few inputs.
            classes = sampler.classes
            votes = sampler.gather(terms.noise, 5 if x.size <= 10_000 else 1, "tryout", None)[0]
            right[index] = isinstance(label, int) and int(np.argmax(votes)) == label
        except Exception as error:
            if ends_run(error):
                name_input(error, f"input {index}")
                raise
    where = backends.for_noise(terms.backend, terms.noise, h).name
    device = where if where == h.home else f"{h.home} (noise on {where})"
    return _Tryout(device, right, classes)


def _near_chance(right: int, count: int, chance: float) -> bool:
    if count < _FEWEST_FOR_ACCURACY or right / count > chance + 0.3 * (1 - chance):
        return False
    return bool(lower_limit(right, count, 0.005) <= chance)
