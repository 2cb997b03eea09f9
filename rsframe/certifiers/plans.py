"""Sample the draws of a plan into evidence, and recognise stored evidence as a plan's outcome.

An interval holds only if its noise, its size and its risk were fixed before its votes were drawn.
So `verify` refuses evidence that differs from the plan in any of them, however well it adds up.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from rsframe.bounds.draws import Draw, share
from rsframe.certifiers.ledger import Ledger
from rsframe.evidence.counts import Evidence, Observation, RivalEvidence
from rsframe.models.task.outputs import MOST_CLASSES
from rsframe.numerics.intervals import lower_limit, upper_limit
from rsframe.numerics.validation import require
from rsframe.sampling.placed import ShellVotes
from rsframe.sampling.sampler import Counts
from rsframe.sampling.votes import votes_for
from rsframe.smoothing.derived_noise import Truncated
from rsframe.smoothing.noise import Noise

_RIM = 0.02  # The share of a noise that rounding may move across the rim of a truncation.


def observe(
    ledger: Ledger,
    label: int,
    draws: Sequence[Draw],
    looks: Sequence[tuple[int, float]],
    *,
    rivals: bool = False,
) -> Iterator[Evidence]:
    """The evidence at each look: a running total of queries, and the risk that it may spend."""
    many = bounds_a_rival(rivals, ledger.classes)
    singled_out = None if many else label
    # Per draw, the votes in each shell: for each class, or for the others and the class.
    tables, column, done = [np.zeros((1, 0), np.int64) for _ in draws], label if many else 1, 0
    for look, (total, alpha) in enumerate(looks):
        own, others = [], []
        risk = share(ledger.spend(alpha), len(draws) * (1 + many))
        more, done = total // len(draws) - done, total // len(draws)
        for index, draw in enumerate(draws):
            radii = [hedge.cut(ledger.dim) for hedge in draw.hedges]
            hedged = ShellVotes(radii, singled_out) if radii else None
            votes, sums = ledger.gather(hedged, more, f"bound/{index}", noise=draw.noise, look=look)
            new = _by_shell(votes, sums if hedged else None, singled_out)
            width = max(new.shape[1], tables[index].shape[1], column + 1)
            table = tables[index] = _padded(tables[index], width) + _padded(new, width)
            totals = table.sum(axis=1)
            own += draw.observations(table[:, column], totals, risk)
            if many:
                strongest = np.delete(table, column, axis=1).cumsum(axis=0).max(axis=1)
                one_sided = attrs.evolve(draw, two_sided=False)
                others += one_sided.observations(
                    totals - np.diff(strongest, prepend=0), totals, risk
                )
        if rivals:
            yield RivalEvidence(ledger.dim, own, label, rivals=others, classes=ledger.classes)
        else:
            yield Evidence(ledger.dim, own, label)


def bounds_a_rival(rivals: bool, classes: int | None) -> bool:
    """With two classes, the limit on the rival is that on the class, and costs nothing more."""
    return rivals and classes != 2


def _by_shell(votes: Counts, shells: Counts | None, label: int | None) -> Counts:
    """A row per shell and a column per class; with a `label`, the columns are (others, label)."""
    if shells is not None:
        return shells[:, : len(votes)]
    if label is None:
        return votes[None]
    hits = votes_for(label, votes)
    return np.array([[votes.sum() - hits, hits]])


def _padded(table: Counts, width: int) -> Counts:
    return np.pad(table, [(0, 0), (0, width - table.shape[1])])


def require_drawn(
    evidence: Evidence, draws: Sequence[Draw], looks: Sequence[tuple[int, float]]
) -> int:
    """Refuse evidence that is not that of `draws` at one of the `looks`. Gives its queries."""
    many = bounds_a_rival(isinstance(evidence, RivalEvidence), evidence.classes)
    risks = {total // len(draws): share(alpha, len(draws) * (1 + many)) for total, alpha in looks}
    each = _require_observed(evidence.observations, draws, risks)
    one_sided = [attrs.evolve(draw, two_sided=False) for draw in draws if many]
    _require_observed(evidence.rivals, one_sided, risks)
    for own, rival in zip(evidence.observations, evidence.rivals, strict=False):
        wrong, strongest = ((seen.n or 0) - (seen.hits or 0) for seen in (own, rival))
        others = (evidence.classes or MOST_CLASSES) - 1
        possible = own.n == rival.n and wrong / others <= strongest <= wrong
        require(possible, "the rival's votes", f"be the most among {wrong} wrong ones", strongest)
    return each * len(draws)


def _require_observed(
    observations: Sequence[Observation], draws: Sequence[Draw], risks: Mapping[int, float]
) -> int:
    """The number of votes under each draw. `risks` maps each planned number to a draw's risk."""
    expected = [noise for draw in draws for noise in (draw.noise, *reversed(draw.hedges))]
    found = [seen.noise for seen in observations]
    same = len(found) == len(expected) and all(map(_same_noise, found, expected))
    require(same, "the noises observed", f"be the planned {expected}", found)
    each = (observations[0].n or 0) if observations else 0
    rule = f"number {' or '.join(map(str, risks))} under each noise, as planned"
    for draw in draws:
        size = 1 + len(draw.hedges)
        own, observations = observations[:size], observations[size:]
        require(own[0].n == each and each in risks, "the votes", rule, own[0].n)
        _require_shells(draw, own, risks[each])
    return each


def _same_noise(found: Noise, expected: Noise) -> bool:
    """A hedge's share is computed, so another machine may differ in its last digits."""
    if type(found) is Truncated and type(expected) is Truncated:
        return found.noise == expected.noise and math.isclose(
            found.kept, expected.kept, rel_tol=1e-6
        )
    return found == expected


def _require_shells(draw: Draw, own: Sequence[Observation], alpha: float) -> None:
    """The observations of one noise and its hedges, outermost first, share one set of votes."""
    counts = np.array([(seen.hits or 0, seen.n or 0) for seen in reversed(own)]).T
    hits, totals = np.diff(counts, prepend=0)
    nested = np.all((hits >= 0) & (hits <= totals))
    require(nested, "a hedge's votes", "be among those of its probe", counts.tolist())
    for hedge, inside in zip(draw.hedges, counts[1], strict=False):
        low, high = (limit(inside, counts[1, -1], 1e-12) for limit in (lower_limit, upper_limit))
        rule = f"be about {hedge.kept:.3g} of the probe's"
        require(low - _RIM <= hedge.kept <= high + _RIM, "a hedge's votes", rule, int(inside))
    for seen, planned in zip(own, draw.observations(hits, totals, alpha), strict=True):
        rule = f"be the planned {planned.alpha:.3g} of its look"
        require(math.isclose(seen.alpha, planned.alpha), "the risk", rule, seen.alpha)
        sides = seen.two_sided
        require(sides == planned.two_sided, "two_sided", f"be {planned.two_sided}", sides)


def require_queries(queries: int | None, planned: int) -> None:
    require(queries in (None, planned), "the queries", f"be the planned {planned}", queries)
