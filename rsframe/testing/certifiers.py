"""Hold a certifier's failure rate against its `alpha`, on a classifier whose truth is known."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice, product
from typing import Any, TypeAlias

import numpy as np
from scipy import stats

from rsframe.bounds.perfect import Perfect
from rsframe.certifiers.base import Certifier, check_terms
from rsframe.certifiers.best import with_fields
from rsframe.errors import PriorRefuted
from rsframe.evidence.certificate import Certificate
from rsframe.evidence.counts import Evidence
from rsframe.evidence.measurement import Measurement
from rsframe.models.checked import ModelChecks, with_checks
from rsframe.models.classifier import BaseClassifier
from rsframe.numerics.arrays import Array, Floats, on_host
from rsframe.numerics.sphere import sphere_cap
from rsframe.runfile.certificates import kind_of, restored, stored
from rsframe.sampling.backends import get_backend
from rsframe.sampling.streams import noise_sample
from rsframe.smoothing.boundary import Boundary, Direction
from rsframe.smoothing.noise import Noise, RadialNoise
from rsframe.smoothing.prior import checked_ranges
from rsframe.specs.description import describe
from rsframe.testing.common import blamed_on, expect
from rsframe.testing.priors import random_box

_CHECK_QUERIES = 32  # The model is checked once for each ledger and each call of `count_votes`.


Case: TypeAlias = tuple[BaseClassifier, Array, Mapping[int, float]]


class _Plane(Boundary):
    """Class 1 where the product with `normal` is negative, and class 0 elsewhere.

    With a finite `back`, class 2 takes all that lies further behind the plane than that, and the
    answers are scores. It only lowers class 1, which so still has lost its lead at the plane.
    """

    def __init__(self, normal: Floats, back: float = math.inf) -> None:
        self.normal, self.back, self.queries = normal, back, 0

    def classify(self, batch: Array) -> Array:
        self.queries += len(batch)
        along = on_host(batch) @ self.normal
        labels = (along < 0) * 1 + (along < -self.back)
        return labels if self.back == math.inf else np.eye(3)[labels]

    def integrate(self, noise: RadialNoise, x: Floats) -> tuple[float, float]:
        def behind(distance: float) -> float:
            t, weights = noise.law(x.size).nodes(14, [abs(distance)])
            return float(weights @ sphere_cap(distance / t, x.size))

        along = float(x @ self.normal)
        return behind(along) - (behind(along + self.back) if self.back < math.inf else 0), 1e-6

    def worst_directions(self, x: Floats, label: int) -> list[Direction]:
        return [Direction(self.normal * (1 if label else -1))]


def check_certifier(
    certifier: Certifier,
    *,
    dim: int = 3,
    trials: int | None = None,
    seed: int = 0,
    cases: Sequence[Case] = (),
) -> None:
    """Check that it repeats with its seed, counts its queries, and fails at most at rate `alpha`.

    A trial fails if its class, its radius or one of its intervals is false. To make failures
    visible, fields named `alpha` and `n` are set to 0.1 and at most 2,000.

    Args:
        dim: that of the classifiers. They are half-spaces that lie worst for the certifier's norm,
            or members of its `prior`. Half of them give labels alone, and half give scores and
            have a third class.
        trials: by default 200, or 5 under a prior.
        cases: classifiers of your own in place of those, each as `(h, x, {class: true radius})`.
            A certifier with a `claim`, with ℓ0 or with a threat to images needs them.
    """
    with blamed_on(certifier):
        describe(certifier)
        certifier, prior = _for_trials(certifier), getattr(certifier, "prior", None)
        trials = trials or (5 if prior else 200)
        known = cycle(cases) if cases else _known_cases(certifier, dim, seed)
        faults, failed, risk = Counter[str](), 0, 0.0
        for trial, (h, x, truth) in enumerate(islice(known, trials)):
            if not truth:
                continue
            found = _certified(certifier, h, x, (seed, trial), again=not trial)
            wrong = set(_falsehoods(found, h, x, truth)) if found else {"refutes a true prior"}
            faults.update(wrong)
            failed += bool(wrong)
            risk = max(risk, found.alpha if found else certifier.terms().alpha or 0)
        expect(
            stats.binom.sf(failed - 1, trials, risk) > 1e-4,
            f"it failed in {failed} of {trials} trials at alpha = {risk:g}: "
            + "; ".join(f"{count} times it {fault}" for fault, count in faults.most_common()),
        )


def _known_cases(certifier: Certifier, dim: int, seed: int) -> Iterator[Case]:
    terms, rng = certifier.terms(), np.random.default_rng(seed)
    expect(terms.norm != 0, "without cases=, this check needs a noise that is added, not ℓ0")
    expect(not terms.claim, "it makes a claim of its own, so give cases= with the true radii")
    expect(not terms.threat, "a threat has radii in its own units, so give cases= with true ones")
    z = noise_sample(certifier.noise, get_backend("numpy"), (seed,), "check", 10_001, dim)
    while prior := getattr(certifier, "prior", None):
        assert isinstance(certifier.noise, RadialNoise)
        h, x = prior.bracket(random_box(checked_ranges(prior), float(z.std()), rng, 1), dim)[0]
        # The input may lie inside this member, and the prior speaks only of the outside.
        radius = Perfect(h, certifier.noise, x, 1).radius() * 1.002
        yield h, x, {1: radius} if radius else {}
    # In ℓ∞ the nearest plane is a diagonal one, which is √dim times nearer than in ℓ2.
    normal = np.full(dim, dim**-0.5) if terms.norm == math.inf else np.eye(1, dim)[0]
    along, nearer = z @ normal, float(normal.sum())
    for share, third in cycle(product((0.6, 0.9, 0.98), (False, True))):
        distance = float(np.quantile(along, share) - np.median(along))
        # A certifier that makes no queries reads the geometry, which has to be of two classes.
        back = distance - np.quantile(along, 0.004) if third and terms.n else math.inf
        truth = (distance + _median_allowance(certifier.noise, along)) / nearer
        yield _Plane(normal, float(back)), -distance * normal, {1: truth}


def _for_trials(certifier: Certifier) -> Certifier:
    def cheaper(one: Certifier) -> dict[str, Any]:
        n = None if hasattr(one, "cells") else one.terms().n  # Each cell of a grid needs its votes.
        return {"alpha": 0.1} | ({"n": min(n, 2000)} if n else {})

    return with_fields(certifier, cheaper)


def _median_allowance(noise: Noise, first: Floats) -> float:
    """How far the smoothed boundary may lie beyond the plane. For a symmetric noise it is on it."""
    symmetric = abs(np.mean(first > 0) - 0.5) < 0.02 or isinstance(noise, RadialNoise)
    return 0.0 if symmetric else -float(np.quantile(first, 0.48))


def _certified(
    certifier: Certifier, h: BaseClassifier, x: Array, seed: tuple[int, int], again: bool
) -> Certificate | None:
    counted = list[object]()
    try:
        found = certifier.certify(with_checks(h, ModelChecks(steady=True), counted), x, seed=seed)
    except PriorRefuted:
        return None
    check_terms(certifier, found)
    made = h.queries if isinstance(h, _Plane) else found.samples
    checks = max(3, 2 * len([*certifier.terms().parts()]), len(counted))
    honest = 0 <= made - found.samples <= _CHECK_QUERIES * checks
    expect(honest, f"it made {made} queries, but its certificate says {found.samples}")
    spent = getattr(found.evidence, "alpha", 0.0)
    within = spent <= found.alpha * (1 + 1e-9)
    expect(within, f"its intervals risk {spent:g}, and its certificate states {found.alpha:g}")
    stated = set(found.assumptions) <= set(certifier.assumptions())
    expect(stated, "assumptions() must list all that its certificates assume")
    if again:
        second = certifier.certify(h, x, seed=seed)
        same = (second.label, second.radius) == (found.label, found.radius)
        expect(same, "the same seed gave another certificate")
    if again and found.label is not None:
        _check_stored(certifier, found)
    return found


def _check_stored(certifier: Certifier, found: Certificate) -> None:
    """Evidence of a plugin's own kind must come back from a run file, and give the same radius."""
    content = json.loads(json.dumps(stored(found.evidence), allow_nan=False))
    if not isinstance(found.evidence, Measurement) or not kind_of(content):
        return
    evidence = restored(content, [type(certifier), type(found.evidence), type(found.noise)])
    certifier.check_plan(evidence, found.samples)
    again = certifier.recompute(evidence, bool(found.assumptions)).radius
    expect(again >= found.radius, f"its stored evidence proves {again}, and not {found.radius}")


def _falsehoods(
    found: Certificate, h: BaseClassifier, x: Array, truth: Mapping[int, float]
) -> Iterator[str]:
    if found.label is not None and found.label not in truth:
        yield "certifies the wrong class"
    elif found.label is not None and found.radius > truth[found.label]:
        yield "certifies a radius above the true one"
    if not (isinstance(found.evidence, Evidence) and isinstance(h, Boundary)) or found.threat:
        return
    if found.evidence.label != 1 and getattr(h, "back", math.inf) < math.inf:
        return  # Among three classes, only the probability of class 1 is known.
    for seen in found.evidence.observations:
        if isinstance(seen.noise, RadialNoise):
            p, error = h.estimate(seen.noise, x)
            p = p if found.evidence.label else 1 - p
            if not seen.low - error <= p <= seen.high + error:
                yield "gives an interval that misses the true probability"
