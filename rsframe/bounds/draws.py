"""What to sample, with which share of the queries and of `alpha`, and the intervals that result."""

import math
from collections.abc import Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.evidence.counts import Observation
from rsframe.numerics import margins
from rsframe.smoothing.derived_noise import Truncated
from rsframe.smoothing.noise import Noise

HEDGE_RISK = 0.1


@attrs.frozen
class Draw:
    """One noise to sample. The draws of a plan share the queries and `alpha` evenly.

    `hedges` are truncations of the noise, innermost first. The samples that fall inside one are
    samples of it, so it is bounded too, at no cost in queries, on a share `HEDGE_RISK` of the risk.
    """

    noise: Noise
    two_sided: bool = False
    hedges: tuple[Truncated, ...] = ()

    def observations(
        self, hits: NDArray[np.int64], totals: NDArray[np.int64], alpha: float
    ) -> list[Observation]:
        """The intervals from the counts in each shell between the hedges."""
        spare = alpha * HEDGE_RISK if self.hedges else 0.0
        risks = [*(share(spare, len(self.hedges)) for _ in self.hedges), alpha - spare]
        noises = [*self.hedges, self.noise]
        rows = zip(noises, np.cumsum(hits), np.cumsum(totals), risks, strict=True)
        return [Observation.from_counts(*row, two_sided=self.two_sided) for row in rows][::-1]


def share(alpha: float, parts: int) -> float:
    """An even share, a hair small so that rounding cannot make the shares exceed the whole."""
    return alpha if parts == 1 else alpha / parts * (1 - margins.RISK_SHARE)


def listed(noise: Noise, probes: Sequence[Noise], *, two_sided: bool) -> list[Draw]:
    """The smoothing noise and each distinct probe."""
    return [Draw(one, two_sided) for one in dict.fromkeys([noise, *probes])]


def looks(n: int, alpha: float) -> list[tuple[int, float]]:
    """The totals at which early stopping looks, and the risk that each look may spend.

    The risks add up to `alpha`, so the intervals hold at all looks at once, whichever is the last.
    Run files rely on this schedule: `verify` checks their risks against it.
    """
    early = math.floor(math.log(max(n / 200, 1), 1.6))
    if not early:
        return [(n, alpha)]
    totals = [math.ceil(n / 1.6**k) for k in range(early, 0, -1)]
    return [*((total, share(alpha / 2, early)) for total in totals), (n, alpha / 2)]


def proportional_looks(n: int, alpha: float) -> list[tuple[int, float]]:
    """Like `looks`, for a run that wants a whole curve: each look's risk goes with its total.

    Such a run mostly stops at the later looks, and at any of them. So they lie closer, and share
    the risk that `looks` would spend on the first few hundred queries.
    """
    early = math.floor(math.log(max(n / 200, 1), 1.4))
    totals = [math.ceil(n / 1.4**k) for k in range(early, -1, -1)]
    unit = share(alpha, sum(totals))
    return [(total, unit * total) for total in totals] if early else [(n, alpha)]
