"""Intervals over the choice of inputs, and whether one method certifies more of them than another.

No test is asymptotic. `gains` holds, for each input, the share of B's runs that certify the input
less the share of A's.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from rsframe.numerics.arrays import Floats
from rsframe.numerics.intervals import lower_limit, upper_limit
from rsframe.runfile.results import Run

TAIL = 0.025
"""The risk beyond each end of a 95% interval."""
_STAKES = np.geomspace(0.01, 0.99, 12)
_STEP = 1e-9


def largest_radius(run: Run) -> float:
    """The largest finite radius that counts."""
    radii = run.task.counted_radii(run)
    return float(radii[radii < math.inf].max(initial=0))


def all_or_nothing(hits: Floats, totals: Floats) -> bool:
    """Whether each input scores 0 or 1 out of 1, as binomial tests and an average radius need."""
    return bool(np.all(totals == 1) and np.isin(hits, (0, 1)).all())


def copies(run: Run) -> int:
    """How many rows repeat the input of an earlier row."""
    digests = [row.digest for row in run.rows if row.digest]
    return len(digests) - len(set(digests))


def interval(run: Run, radius: float, risk: float = TAIL) -> tuple[float, float]:
    """Limits of the share that counts, over the choice of inputs, with `risk` beyond each end.

    Identical inputs count once; see `countings`. The parts of an input, such as its pixels, are far
    from independent, so each input is one observation. The limits then assume that no input of the
    data has more parts than the largest in the run.
    """
    hits, totals = run.task.scores(run, radius)
    inputs = numbered([row.digest for row in run.rows])
    if all_or_nothing(hits, totals):
        return (
            min(lower_limit(int(hits[k].sum()), len(k), risk) for k in countings(hits, inputs)),
            max(upper_limit(int(hits[k].sum()), len(k), risk) for k in countings(-hits, inputs)),
        )
    weights, gains = totals / totals.max(), (2 * hits - totals) / totals.max()
    ahead, behind = (
        min(lead_of_means(own[k], risk, weights[k]).least for k in countings(own, inputs))
        for own in (gains, -gains)
    )
    return (1 + ahead) / 2, (1 - behind) / 2


class Lead(NamedTuple):
    """A lower limit on B's true lead, and the one-sided p-value against there being none."""

    least: float
    p: float


def numbered(digests: Sequence[str | None]) -> NDArray[np.intp]:
    """For each row, a number that identical inputs share. A row with no digest has its own."""
    first: dict[str | int, int] = {}
    return np.array([first.setdefault(one or k, k) for k, one in enumerate(digests)], np.intp)


def countings(gains: Floats, inputs: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """The sets of rows over which a lower limit must hold. `inputs` are `numbered`.

    Copies of an input are no further observations, so one set has each input once, as the copy
    with the least gain. But copies may also show how common an input is, and dropping those of a
    hard input would raise the limit. So the other set has all rows, and the lesser limit counts.
    """
    rising = np.argsort(gains, kind="stable")
    once = rising[np.unique(inputs[rising], return_index=True)[1]]
    return [np.arange(len(gains)), *[once] * (len(once) < len(gains))]


def lead_of_runs(gains: Floats, risk: float) -> Lead:
    """For one run against one, so that each gain is −1, 0 or 1. The test is McNemar's exact one.

    The lead is c (2g − 1), where c is the chance that an input changes, and g that a change is a
    gain. Both have Clopper–Pearson limits, g given the number of changes. The true sign decides
    which limit of c matters, so a fifth of the risk goes to c and the rest to g.
    """
    gained, lost, n = int(np.sum(gains > 0)), int(np.sum(gains < 0)), len(gains)
    changes = lower_limit(gained + lost, n, risk / 5), upper_limit(gained + lost, n, risk / 5)
    g = lower_limit(gained, gained + lost, 4 * risk / 5)
    p = float(scipy.special.betainc(gained, lost + 1, 0.5)) if gained else 1.0
    return Lead(min(c * (2 * g - 1) for c in changes), p)


def lead_of_means(gains: Floats, risk: float, weights: Floats | float = 1.0) -> Lead:
    """For means over seeds or pixels, by betting (Waudby-Smith and Ramdas, arXiv 2010.09686).

    An input has a weight w of at most 1 and a gain within ±w. The lead is E[gain] / E[w]. If that
    is at most m, staking a share s on an input multiplies one's wealth by
    1 + s (gain − m w) / (1 + m), which is positive, and at most 1 in expectation. By Markov's
    inequality, the mean wealth over fixed stakes then reaches 1 / risk with chance at most `risk`.
    """

    def log_wealth(m: float) -> float:
        factors = 1 + np.outer(_STAKES, (gains - m * weights) / (1 + m))
        return float(scipy.special.logsumexp(np.log(factors).sum(axis=1), b=1 / len(_STAKES)))

    least = -1.0
    if log_wealth(-1 + _STEP) > -np.log(risk):
        least = scipy.optimize.brentq(lambda m: log_wealth(m) + np.log(risk), -1 + _STEP, 1) - _STEP
    return Lead(least, float(np.exp(-max(0.0, log_wealth(0)))))


def lead(
    a: list[Floats],
    b: list[Floats],
    risk: float,
    weights: Floats | None = None,
    inputs: NDArray[np.intp] | None = None,
) -> Lead:
    """The lead of B's best noise over A's best. Each noise has an array of (runs, inputs).

    The arrays hold 0 or 1; or, with `weights`, anything from 0 to the input's weight. `inputs`
    are `numbered`, and by default all differ.

    B leads if one of its noises leads all of A's. Picking B's noise takes Bonferroni's correction.
    A's noises need none, since only the test against A's truly best noise has to hold.
    """

    def test(x: Floats, y: Floats) -> Lead:
        gains = y.mean(axis=0) - x.mean(axis=0)
        leads = [
            lead_of_runs(gains[rows], risk / len(b))
            if weights is None and len(x) == len(y) == 1
            else lead_of_means(
                gains[rows], risk / len(b), 1.0 if weights is None else weights[rows]
            )
            for rows in countings(gains, np.arange(len(gains)) if inputs is None else inputs)
        ]
        return Lead(min(one.least for one in leads), max(one.p for one in leads))

    found = np.array([[test(x, y) for x in a] for y in b])
    least, p = found[..., 0].min(axis=1).max(), found[..., 1].max(axis=1).min()
    return Lead(float(least), min(1.0, len(b) * float(p)))


def holm(p_values: list[float]) -> list[float]:
    """Holm's correction: with these, any false finding among all the tests is as rare as stated."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [float(one) for one in np.minimum(corrected, 1)[np.argsort(order)]]
