"""A report's figures taken apart: by sigma, and by the class's share of votes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import attrs

from rsframe.reports.groups import Group, sigma_of, sigma_written
from rsframe.reports.summary import Summary, summarize
from rsframe.runfile.results import Run

THRESHOLDS = (0.5, 0.7, 0.9, 0.99, 0.999)


def by_sigma(wholes: Sequence[Summary]) -> dict[str, list[Summary]]:
    """For each sigma in rising order, the methods that have it, ranked anew; then the envelopes."""
    blocks = defaultdict[tuple[float, str], list[Group]](list)
    for group in (one.group for one in wholes):
        keys = [_block_of(level[0]) for level in group.levels]
        for key, part in zip(keys, group.split(), strict=True):
            named = attrs.evolve(group, levels=part.levels)
            blocks[key].append(named if keys.count(key) == 1 else part)
    found = {key[1]: summarize(blocks[key], wholes[0].radii) for key in sorted(blocks)}
    return found | ({"envelope": list(wholes)} if any(len(one.seeds) > 1 for one in wholes) else {})


def _block_of(run: Run) -> tuple[float, str]:
    if (sigma := sigma_of(run)) is not None:
        return sigma, f"{sigma:g}"
    if noise := sigma_written(run):
        return math.inf, noise
    raise ValueError(
        f"{run.name} does not state its sigma: put it in the log's name, as in sigma_0.25, or in "
        "a column sigma"
    )


def by_probability(groups: Sequence[Group]) -> list[Summary]:
    """For each noise, figures with `p_a`, the class's share of votes, in place of the radius.

    The average radius grows most through inputs that are easy already (Sun et al., arXiv
    2410.06895). This distribution shows where a method gains, and does not depend on the certifier.
    """
    changed = [
        attrs.evolve(part, levels=(tuple(map(_with_p_a, part.runs)),))
        for group in groups
        for part in group.split()
    ]
    # A radius's assumptions and claim do not apply to a share of votes. No run is marked as the
    # best, since that would only reward the narrowest noise.
    unranked: dict[str, Any] = {"best": (False,) * len(THRESHOLDS), "repeats": False}
    return [
        attrs.evolve(one, assumptions=(), certificate="", claim="", refuted=0, **unranked)
        for one in summarize(changed, THRESHOLDS)
    ]


def _with_p_a(run: Run) -> Run:
    run.task.require_one_class(f"the p_a of {run.name}")
    lacking = [r for r in run.rows if r.prediction is not None and r.index not in run.vote_shares]
    if lacking:
        raise ValueError(
            f"{run.name} has no p_a: {len(lacking):,} of its {len(run.rows):,} rows record no "
            "votes under the smoothing noise. Logs never do, nor do old run files of probes"
        )
    rows = [
        row if row.prediction is None else row._replace(radius=run.vote_shares[row.index].p_a)
        for row in run.rows
    ]
    # A share of votes has no norm, so runs in different norms may stand side by side.
    return attrs.evolve(run, rows=rows, stop_at=None, norm=2, extra=0.0)


def n0_only(group: Group) -> int:
    """How many rows have as their only votes under the smoothing noise the first n0."""
    return sum(
        run.vote_shares[row.index].n0_only
        for run in group.runs
        for row in run.rows
        if row.index in run.vote_shares and not (run.only_correct and row.prediction is None)
    )
