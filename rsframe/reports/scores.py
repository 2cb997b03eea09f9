"""From a task's scores: the range of radii, and intervals over the choice of inputs."""

import math

import numpy as np

from rsframe.numerics.arrays import Floats
from rsframe.numerics.intervals import lower_limit, upper_limit
from rsframe.reports.significance import countings, lead_of_means, numbered
from rsframe.runfile.results import Run

TAIL = 0.025
"""The risk beyond each end of a 95% interval."""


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
