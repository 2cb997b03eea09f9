"""ζ of the paper's Table 1: how often the true class grows likelier under a wider noise."""

from collections.abc import Iterable

import attrs
import scipy

from rsframe.data.matching import matched_input
from rsframe.models.checked import checks_of, with_checks
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.arrays import Array
from rsframe.numerics.limits import budget
from rsframe.numerics.validation import risk
from rsframe.sampling.sampler import Sampler
from rsframe.sampling.streams import fixed_seed
from rsframe.sampling.votes import votes_for
from rsframe.smoothing.noise import Noise, checked_noise
from rsframe.smoothing.threat import Threat


@attrs.frozen
class Zeta:
    """Counts over the `correct` inputs: those that the smoothed classifier gets right.

    Where the probability does not change, sampling error alone makes it rise at half of the inputs
    that are not saturated, and rise significantly at no more than the test's level.
    """

    correct: int
    rises: int
    significant_rises: int

    @property
    def raw(self) -> float | None:
        """The share with more votes under the wider noise, as in the paper."""
        return self.rises / self.correct if self.correct else None

    @property
    def significant(self) -> float | None:
        """The share at which Fisher's one-sided exact test finds that rise."""
        return self.significant_rises / self.correct if self.correct else None


def zeta(
    h: BaseClassifier,
    pairs: Iterable[tuple[Array, int]],
    noise: Noise,
    wider: Noise,
    *,
    n: int = 10_000,
    level: float = 0.01,
    seed: int | None = None,
    threat: Threat | None = None,
) -> Zeta:
    """ζ from `n` votes under each noise per input. A rise hints that probes can add to the radius.

    Whether an input is classified correctly is decided on further votes, a tenth as many.
    """
    n, level, wider = budget("n", n), risk(level), checked_noise("wider", wider)
    first = fixed_seed(seed)[0]
    correct = rises = significant = 0
    checks = checks_of(h)[1]
    for index, (x, label) in enumerate(pairs):
        x, model = matched_input(x, h, threat)
        sampler = Sampler(with_checks(model, checks), noise, x, (first, index), threat=threat)
        if sampler.votes(noise, max(100, n // 10), "zeta/class").argmax() != int(label):
            continue
        near, far = (
            votes_for(int(label), sampler.votes(one, n, f"zeta/{k}"))
            for k, one in enumerate((noise, wider))
        )
        correct += 1
        rises += far > near
        significant += bool(scipy.stats.hypergeom.sf(far - 1, 2 * n, near + far, n) <= level)
    return Zeta(correct, rises, significant)
