"""When more queries are unlikely to change what the user asked for."""

from collections.abc import Sequence
from typing import Any

import attrs

from rsframe.certifiers.terms import Terms
from rsframe.errors import ImpossibleEvidence
from rsframe.evidence.counts import Evidence, Observation, RivalEvidence
from rsframe.numerics.intervals import lower_limit, upper_limit

# Per look, the chance to give up on a radius that the full budget would just reach.
_GIVE_UP = 0.02
# Per look, the chance at which a gain beyond the tolerance counts as unlikely. A miss costs only a
# sliver of radius, and to halve this chance takes an eighth more queries.
_UNLIKELY = 0.2


def settled(
    evidence: Evidence,
    terms: Terms,
    radii: Sequence[float],
    look: tuple[int, float],
    last_look: tuple[int, float],
) -> bool:
    """Whether to stop at this look. A look is a total of queries, and the risk that it takes.

    The rule decides when to stop and nothing else: the intervals hold at every look anyway. Each of
    `radii` must be certified or out of reach. With a tolerance, so must the prediction, and a
    radius that much above the present one must be out of reach.
    """
    noise, norm, tolerance = terms.noise, terms.norm, terms.tolerance
    growth, allowance = last_look[0] / look[0], last_look[1] / look[1]
    # At 0, to certify is to predict.
    radii = [max(radius, 1e-30) for radius in ([0, *radii] if tolerance else radii)]

    def in_reach(radius: float, chance: float) -> bool:
        kinds = ["observations"] + ["rivals"] * isinstance(evidence, RivalEvidence)
        hopeful: dict[str, Any] = {
            kind: [_hope(seen, growth, allowance, chance) for seen in getattr(evidence, kind)]
            for kind in kinds
        }
        return attrs.evolve(evidence, **hopeful).curve(noise, norm).reaches(radius)

    try:
        now = evidence.curve(noise, norm)
        missing = next((radius for radius in radii if not now.reaches(radius)), None)
        if missing is not None and in_reach(missing, _GIVE_UP):
            return False
        return not (tolerance and in_reach(now.issued() + tolerance, _UNLIKELY))
    except ImpossibleEvidence:
        return False


def _hope(seen: Observation, growth: float, allowance: float, chance: float) -> Observation:
    """The interval that the last look would give, if the truth were as good as is still plausible.

    The truth is better than that with about this `chance`.
    An upper limit helps by being low, so both ends move inward, and they meet if they would cross.
    """
    hits, n = seen.hits or 0, seen.n or 0
    if not n:
        return seen
    final, alpha = n * growth, seen.alpha * allowance / (1 + seen.two_sided)
    low = lower_limit(upper_limit(hits, n, chance) * final, final, alpha)
    high = upper_limit(lower_limit(hits, n, chance) * final, final, alpha) if seen.two_sided else 1
    return Observation(seen.noise, low, max(low, high))
