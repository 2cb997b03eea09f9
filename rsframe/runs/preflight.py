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
_NAMED = 10  # The classes whose numbers a run states.
_LARGE = 10_000  # The numbers in an input from which a query is taken to be costly.
# A check takes some twenty queries. At large inputs, the checks before a run take about a twentieth
# of the run's own queries, but are never fewer than this. The run goes on checking as it samples.
_FEWEST_CHECKS, _QUERIES_PER_CHECK = 4, 400


class _Tryout(NamedTuple):
    """What a few queries showed. `right` says by index whether the model's class was right."""

    device: str
    right: dict[int, bool]
    classes: int | None


def prepare(
    executor: Executor, job: Job, data: Data, wanted: Choice, left: int, tell: bool
) -> None:
    """Try the model on some of the `wanted` inputs, of which so many are `left` to certify."""
    sample, terms = data.spread(wanted), job.certifier.terms()
    checks = max(_FEWEST_CHECKS, left * ((terms.n0 or 0) + (terms.n or 0)) // _QUERIES_PER_CHECK)
    tried = executor.call(_try_out, sample, checks)
    labels = {label if isinstance(label, int) else None for _, label in sample.values()}
    chance, right = 1 / (tried.classes or max(2, len(labels))), sum(tried.right.values())
    if None not in labels and _near_chance(right, len(tried.right), chance):
        clean = executor.call(_right_without_noise, {k: sample[k] for k in tried.right})
        warnings.warn(
            f"the accuracy under this noise is near chance: {right} of {len(tried.right)} inputs. "
            + _likely_cause(clean, chance),
            SmoothingWarning,
            3,
        )
    points = [sample[index][0] for index in tried.right]
    # Under a threat, the forecast may also warn of a radius that is out of reach.
    foresee = tell or terms.threat
    forecast = list(_forecast(job.certifier, points)) if foresee else []
    if not tell:
        return
    lines = [
        f"Certifying {left:,} input{'s' * (left > 1)} on {tried.device}, with seed {job.seed}."
    ]
    if names := list(data.class_names.items()):
        more = f", and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
        lines.append(f"The labels are numbered {dict(names[:_NAMED])}{more}.")
    print(*lines, *forecast, sep="\n", file=sys.stderr)


def _forecast(certifier: Certifier, points: list[NDArray[Any]]) -> Iterator[str]:
    """What the certifier can reach; where sizes differ, at the least and the greatest seen."""
    by_size = {x.size: x for x in points}
    if len(by_size) == 1:
        yield from certifier.forecast(points[0])
    elif by_size:
        for x in by_size[min(by_size)], by_size[max(by_size)]:
            yield from (f"For an input of shape {x.shape}: {one}" for one in certifier.forecast(x))


def _try_out(job: Job, sample: Mapping[int, Pair], checks: int) -> _Tryout:
    """Try the model at each input. An input that fails here is reported when its turn comes.

    A dependence on the batch may show at few inputs, so the model is checked at every small input,
    and at `checks` of the large ones, evenly spaced. The sampler itself checks at the others too if
    their shape is new, or if the model's answers are labels or constant, and so tell little.
    """
    h, terms = job.h, job.certifier.terms()
    right, classes = {}, None
    checks = min(checks, len(sample))
    checked = {k * len(sample) // checks for k in range(checks)}
    for place, (index, (x, label)) in enumerate(sample.items()):
        try:
            sampler = Sampler(job.checked, terms.noise, x, (0, index), terms.backend, terms.threat)
            if x.size <= _LARGE or place in checked:
                sampler.check()
            classes = sampler.classes
            votes = sampler.gather(terms.noise, 5 if x.size <= _LARGE else 1, "tryout", None)[0]
            right[index] = isinstance(label, int) and int(np.argmax(votes)) == label
        except Exception as error:
            if ends_run(error):
                name_input(error, f"input {index}")
                raise
    where = backends.for_noise(terms.backend, terms.noise, h).name
    device = where if where == h.home else f"{h.home} (noise on {where})"
    return _Tryout(device, right, classes)


def _right_without_noise(job: Job, sample: Mapping[int, Pair]) -> list[bool]:
    """Whether the base model is right, at each input that it answers without noise."""
    found = ((job.clean_class(x, (0, index)), label) for index, (x, label) in sample.items())
    return [answer == label for answer, label in found if answer is not None]


def _likely_cause(clean: list[bool], chance: float) -> str:
    """Why a model is wrong under the noise, from whether it is right without."""
    setup = "the order of the classes (--class-map), the normalisation (--normalize), and --weights"
    if len(clean) < _FEWEST_FOR_ACCURACY:
        return f"Check that the model was trained under this noise, {setup}"
    seen = f"Without noise the base model is right at {sum(clean)} of {len(clean)}"
    if _near_chance(sum(clean), len(clean), chance):
        return f"{seen}, so the noise is probably not the cause. Check {setup}"
    return (
        f"{seen}, so it probably never saw this noise. Fine-tune it under the noise (rsframe "
        "train), put a --denoiser before it, or choose a weaker noise"
    )


def _near_chance(right: int, count: int, chance: float) -> bool:
    if count < _FEWEST_FOR_ACCURACY or right / count > chance + 0.3 * (1 - chance):
        return False
    # Among a thousand classes, a model that is wrong on nearly all inputs is still above chance.
    return right <= count / 10 or bool(lower_limit(right, count, 0.005) <= chance)
