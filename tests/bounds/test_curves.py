"""The noise-based bound against closed forms, and the worst classifier by brute force."""

import math

import attrs
import numpy as np
import pytest
from scipy import optimize, stats

import rsframe as rs
from helpers import Bell, evidence
from rsframe_gaussian import Gaussian, GeneralizedGaussian
from rsframe_piecewise import HalfSpace
from rsframe_uniform import UniformBall, UniformCube


def radius(noise, seen, **options):
    return rs.NC(noise, **options).from_evidence(seen).radius


@pytest.mark.parametrize(
    "noise, norm, published",
    [
        (Gaussian(0.5), 2, 0.640776),
        (Gaussian(0.5), 1, 0.640776),
        (Gaussian(0.5), math.inf, 0.011561),
        (UniformBall(sigma=0.5), 2, 0.524517),
        (UniformCube(sigma=0.5), 1, 0.692820),
        (UniformCube(sigma=0.5), math.inf, 0.000287989),
    ],
)
def test_values_of_yang_et_al(noise, norm, published):
    assert radius(noise, evidence(3072, (noise, 0.9, 1)), norm=norm) == pytest.approx(
        published, 1e-5
    )


def worst_classifier(noise, seen, shift):
    """The least probability over classifiers that are constant on cells of length and angle."""
    dim, noises = seen.dim, [one.noise for one in seen.observations]
    shares = stats.norm.cdf(np.linspace(-5, 6, 110))
    cuts = np.unique([0, *np.concatenate([q.law(dim).quantile(shares) for q in [noise, *noises]])])
    cuts = np.union1d(cuts, np.linspace(0, cuts[-1] + shift, 150))
    t, rims = (cuts[1:] + cuts[:-1]) / 2, np.cos(np.linspace(np.pi, 0, 61))
    u, caps = (rims[1:] + rims[:-1]) / 2, stats.beta.cdf((1 + rims) / 2, *[(dim - 1) / 2] * 2)

    def masses(q, distance):
        mass = np.exp(q.log_profile(distance, dim)) * np.diff(cuts**dim)[:, None] * np.diff(caps)
        return (mass / mass.sum()).ravel()

    rows = np.array([masses(q, t[:, None] + 0 * u) for q in noises])
    moved = masses(noise, np.sqrt(t[:, None] ** 2 + shift**2 - 2 * shift * t[:, None] * u))
    limits = [1 - one.low for one in seen.observations] + [
        one.high - 1 for one in seen.observations
    ]
    found = optimize.linprog(
        -1e4 * moved, 1e4 * np.vstack([rows, -rows]), 1e4 * np.array(limits), bounds=(0, 1)
    )
    return 1 + found.fun / 1e4


G, B = Gaussian, lambda size: UniformBall(radius=size)


@pytest.mark.parametrize(
    "noise, seen",
    [
        (G(1.0), evidence(3, (G(1.0), 0.9, 0.91), (G(1.5), 0.88, 0.89))),
        (G(1.0), evidence(2, (G(1.0), 0.85, 0.86), (G(0.6), 0.85, 0.87), (G(2.0), 0.8, 0.85))),
        (G(1.0), evidence(5, (G(1.3), 0.97, 1))),
        (G(1.0), evidence(3, (G(1.0), 0.9, 0.92), (B(3.0), 0.9, 0.95))),
        (B(1.0), evidence(3, (B(1.0), 0.9, 0.91), (B(1.3), 0.88, 0.89), (B(0.6), 0.9, 0.93))),
        (
            GeneralizedGaussian(1, 1),
            evidence(6, (rs.Truncated(GeneralizedGaussian(1, 1), 0.8), 0.97, 1)),
        ),
    ],
)
def test_the_bound_is_met_and_not_beaten(noise, seen):
    found = rs.NC(noise).from_evidence(seen)
    assert worst_classifier(noise, seen, found.radius) == pytest.approx(0.5, abs=0.005)
    eps = 0.6 * found.radius
    assert found.bound(eps) == pytest.approx(worst_classifier(noise, seen, eps), abs=0.004)


def test_a_ball_with_gaussian_probes_against_exact_shells():
    """A ball makes each shell two cells, whose volumes are closed forms in three dimensions."""
    size, own = 1.644, B(1.644)
    seen = evidence(3, (own, 0.913, 0.915), (G(0.949), 0.906, 0.908), (G(1.424), 0.9, 0.902))
    found = rs.NC(own).from_evidence(seen)

    def worst(s):
        r = np.union1d(np.linspace(0, 9, 2000), [size, 30])
        lens = (r + size - s) ** 2 * (s**2 + 2 * s * (r + size) - 3 * (r - size) ** 2) / (16 * s)
        inside = np.diff(np.where(r <= size - s, r**3, np.where(r >= size + s, size**3, lens)))
        laws = [
            np.minimum(r / size, 1) ** 3,
            stats.chi.cdf(r / 0.949, 3),
            stats.chi.cdf(r / 1.424, 3),
        ]
        share = inside / np.diff(r**3)
        rows = np.hstack([np.diff(laws) * share, np.diff(laws) * (1 - share)])
        limits = [1 - o.low for o in seen.observations] + [o.high - 1 for o in seen.observations]
        harm = np.append(inside / size**3, 0 * inside)
        return (
            1
            + optimize.linprog(
                -1e4 * harm, 1e4 * np.vstack([rows, -rows]), 1e4 * np.array(limits), bounds=(0, 1)
            ).fun
            / 1e4
        )

    assert worst(found.radius) > 0.5 > worst(1.005 * found.radius)


@pytest.mark.parametrize("seed", range(8))
def test_a_half_space_is_never_overclaimed_and_probes_never_hurt(seed):
    rng = np.random.default_rng(seed)
    dim, distance = [2, 5, 784, 150_528][seed % 4], rng.uniform(0.1, 3.5)
    sigmas = [1.0, *(1 + rng.uniform(-0.6, 1, 1) / math.sqrt(dim))]
    exact = [(Bell(s), stats.norm.cdf(distance / s)) for s in sigmas]
    seen = evidence(dim, *((q, p - 1e-5, p + 1e-5) for q, p in exact))
    classical = stats.norm.ppf(seen.observations[0].low)
    assert 0.997 * classical < radius(Bell(1.0), seen) <= distance


def test_the_radius_is_the_first_crossing():
    """All the wrong class lies in a near shell, so the bound dips below ½ and rises again."""
    seen = evidence(2, (B(1.0), 1, 1), (B(2.0), 0.25, 0.25), (B(9.0), 1 - 3 / 81, 1 - 3 / 81))
    found = rs.NC(B(1.0)).from_evidence(seen)
    assert worst_classifier(B(1.0), seen, 4.0) > 0.9
    assert found.radius == pytest.approx(0.8079, abs=2e-3)
    assert found.bound(4.0) < 0.42


@pytest.mark.parametrize(
    "seen",
    [
        evidence(3, (G(1.0), 0.99, 1), (G(1.01), 0.1, 0.2)),
        evidence(3, (B(1.0), 0, 0.1), (B(1.01), 0.9, 1)),
        evidence(3, (G(1.0), 0.9, 1), (G(1.0), 0.6, 0.8)),
    ],
)
def test_impossible_evidence_is_refused(seen):
    with pytest.raises(rs.ImpossibleEvidence):
        radius(seen.observations[0].noise, seen)


def test_noises_with_no_joint_bound_are_refused():
    with pytest.raises(ValueError, match="no sound bound"):
        rs.NC(UniformCube(sigma=1), probes=[G(1.0)])


def test_the_cube_in_l2_against_random_shifts():
    rng = np.random.default_rng(0)
    for length in (0.3, 1.1, 1.7):
        directions = rng.normal(size=(20_000, 3)) ** 3
        shifts = np.abs(directions) * length / np.linalg.norm(directions, axis=1)[:, None]
        least = np.prod(1 - shifts / 2, axis=1).min()
        assert least - 2e-3 < UniformCube(radius=1).worst_case(1, length, 3, 2) <= least


def test_in_one_dimension_the_walk_does_not_step_past_the_crossing():
    seen = evidence(1, (B(1.0), 0.585, 0.586), (B(2.0), 0.5425, 0.5435))
    assert 0.169 < radius(B(1.0), seen) <= 0.17


@attrs.frozen
class Mixture(rs.RadialNoise):
    """Two Gaussians. In high dimension they are two thin shells with nothing between them."""

    first: float
    second: float
    share: float

    def log_profile(self, radius, dim):
        parts = (self.first, self.share), (self.second, 1 - self.share)
        return np.logaddexp(
            *(np.log(w) - dim * np.log(s) - (radius / s) ** 2 / 2 for s, w in parts)
        )

    def within(self, distance):
        inside = stats.norm.cdf(distance / np.array([self.first, self.second]))
        return inside @ [self.share, 1 - self.share]


@pytest.mark.parametrize("dim", [10, 784, 12_288, 150_528])
def test_noises_with_two_shells(dim):
    p, noise = stats.norm.cdf(1), Mixture(1.0, 4.0, 0.3)
    # Right within a half-space on the shell of sigma 1, half the time on 3, and never on 30.
    half = (Mixture(1.0, 3.0, 0.5), p / 2 + 0.249, p / 2 + 0.251)
    if dim > 10:
        assert (
            radius(
                G(1.0),
                evidence(dim, (G(1.0), 0.6, 1), half, (Mixture(3.0, 30.0, 0.9), 0.449, 0.451)),
            )
            <= 1
        )
    own, probe = noise.within(0.1), stats.norm.cdf(0.1)
    seen = evidence(dim, (noise, own - 1e-5, own + 1e-5), (G(1.0), probe - 1e-5, probe + 1e-5))
    assert 0.09 < radius(noise, seen) <= 0.1
    found, error = HalfSpace(1.0).estimate(noise, np.zeros(dim))
    assert abs(found - noise.within(1.0)) <= error < 1e-3
