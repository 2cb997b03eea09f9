"""Hold a prior's bracketing members against random ones."""

import math
from collections.abc import Sequence

import numpy as np

from rsframe.bounds.perfect import Perfect
from rsframe.smoothing.noise import RadialNoise
from rsframe.smoothing.prior import Member, PriorFamily, Ranges, checked_ranges
from rsframe.specs.description import describe
from rsframe.testing.classifiers import check_probability
from rsframe.testing.common import blamed_on, expect, trial_noises

_SLACK = 2e-3  # The perfect certificate's own tolerance, twice.


def check_prior(
    prior: PriorFamily,
    *,
    dims: Sequence[int] = (2, 10),
    sigma: float = 0.5,
    boxes: int = 8,
    seed: int = 0,
) -> None:
    """Check that in random boxes of parameters each member lies between the two of `bracket`.

    Members are compared by their probability and their perfect certificate, under noise of size
    `sigma`.
    """
    rng = np.random.default_rng(seed)
    with blamed_on(prior):
        describe(prior)
        stated = prior.assumptions()
        sentences = not isinstance(stated, str) and all(isinstance(s, str) and s for s in stated)
        expect(stated and sentences, "assumptions must give a tuple of sentences")
        whole = checked_ranges(prior)
        for dim in dims:
            noises = trial_noises(sigma, dim)
            for k in range(boxes):
                box, noise = random_box(whole, sigma, rng, 2) if k else whole, noises[k % 2]
                point = random_box(box, sigma, rng, 1)
                member = prior.bracket(point, dim)[0]
                _check_order(prior.bracket(box, dim), member, noise, sigma, f"{point} in {box}")
                for end in prior.bracket(point, dim)[1:]:
                    _check_order((end, member), member, noise, sigma, f"the single member {point}")
            check_probability(member.boundary, noises[0], member.x, seed)


def random_box(box: Ranges, sigma: float, rng: np.random.Generator, ends: int) -> Ranges:
    """A random box within `box`; with one end, a point."""
    found = {}
    for name, (low, high) in box.items():
        values = rng.uniform(low, high if high < math.inf else low + 4 * sigma, ends)
        found[name] = float(values.min()), float(values.max())
    return found


def _check_order(
    bracket: tuple[Member, Member], member: Member, noise: RadialNoise, sigma: float, where: str
) -> None:
    for eps, what in ((0.0, "probability"), (sigma, "perfect certificate")):
        worst, own, best = (
            Perfect(one.boundary, noise, one.x, 1).bound(eps)
            for one in (bracket[0], member, bracket[1])
        )
        expect(
            worst - _SLACK <= own <= best + _SLACK,
            f"bracket does not hold {where}: its {what} is {own:.4f}, but the worst member has "
            f"{worst:.4f} and the best {best:.4f}",
        )
