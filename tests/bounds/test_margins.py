"""Each margin of `bounds` against exact truth, in a case that is false without it."""

import math
from fractions import Fraction

import attrs
import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

import rsframe as rs
from helpers import evidence
from rsframe.bounds.curves import noise_based
from rsframe.bounds.draws import share
from rsframe.bounds.grid import Grid
from rsframe.bounds.perfect import Perfect
from rsframe.bounds.priors import UnderPrior
from rsframe.evidence.counts import GridEvidence
from rsframe.numerics import lower_limit
from rsframe.smoothing.prior import Member
from rsframe_gaussian import Gaussian
from rsframe_uniform import UniformBall

SEEDED = settings(derandomize=True, database=None, deadline=None)
UNIT = Gaussian(1.0)


def ball(radius):
    return UniformBall(radius=radius)


@attrs.frozen
class Plane(rs.Boundary):
    """Class 0 beyond a plane whose normal lies at `angle` in the first two coordinates.

    Under a Gaussian, `integrate` is wrong by `bias`, and says so.
    """

    distance: float
    bias: float = 0.0
    angle: float = 0.0
    convex: bool = True

    def classify(self, batch):
        raise NotImplementedError

    def integrate(self, noise, x):
        depth = x[0] * math.cos(self.angle) + x[1] * math.sin(self.angle)
        return special.ndtr((self.distance - depth) / noise.sigma) + self.bias, abs(self.bias)

    def worst_directions(self, x, label):
        return [rs.Direction(axis) for axis in np.eye(2)[: 2 if self.angle else 1]]


@attrs.frozen
class Corner(rs.Boundary):
    """Class 0 where both coordinates pass their edges. Its mass under a Gaussian is a product."""

    edges: tuple[float, float]
    convex = True

    def classify(self, batch):
        raise NotImplementedError

    def integrate(self, noise, x):
        return 1 - np.prod(special.ndtr(x - self.edges)), 1e-15

    def worst_directions(self, x, label):
        return [rs.Direction(axis) for axis in np.eye(2)]

    def nearest_change(self):
        """The length of a shift after which class 0 has half, and nearly the least such."""
        first = np.geomspace(1e-4, 8, 20_001)
        second = special.ndtri(0.5 / special.ndtr(first))
        return np.hypot(first + self.edges[0], second + self.edges[1]).min()


@attrs.frozen
class Planes(rs.PriorFamily):
    bias: float = 0.0
    unit: float = 1.0

    def ranges(self):
        return {"distance": (0.0, 3 * self.unit)}

    def bracket(self, box, dim):
        return tuple(Member(Plane(end, self.bias), np.zeros(dim)) for end in box["distance"])


def perfect(boundary):
    return Perfect(boundary, UNIT, np.zeros(2), 1)


@settings(SEEDED, max_examples=60)
@given(st.floats(0.501, 1 - 1e-12), st.floats(0.01, 100))
def test_a_gaussian_radius_is_never_above_cohens(p, sigma):
    found = rs.NC(Gaussian(sigma)).from_evidence(evidence(3, (Gaussian(sigma), p, 1))).radius
    with mpmath.workdps(40):
        exact = sigma * mpmath.sqrt(2) * mpmath.erfinv(2 * mpmath.mpf(p) - 1)
        assert exact * (1 - 1e-9) < found <= exact


def test_a_probability_that_rounds_to_one_is_not_certain():
    assert float(mpmath.ncdf(8.5)) == 1
    assert noise_based(evidence(2, (UNIT, 1, 1)), UNIT, 2).issued() <= 8.5
    # The smoothing ball may be all wrong, since it is only 1e-20 of the probe.
    assert noise_based(evidence(20, (ball(10), 1, 1)), ball(1), 2).issued() == 0


@pytest.mark.parametrize("bias", [9e-5, 0.01, -0.01])
@pytest.mark.parametrize("angle, convex", [(0, True), (0.6, True), (0.6, False)])
def test_pc_allows_for_the_error_that_a_boundary_states(bias, angle, convex):
    curve = perfect(Plane(0.1, bias, angle, convex))
    assert 0.04 < curve.issued() <= 0.1 + 1e-15
    assert curve.bound(0.05) <= mpmath.ncdf(0.05) + 1e-15


def test_newton_steps_allow_for_the_stated_error(monkeypatch):
    monkeypatch.setattr(Perfect, "_nearest_by_arcs", lambda _: math.inf)
    assert 0.0998 < perfect(Plane(0.1, 9e-5, 0.6)).issued() <= 0.1


@attrs.frozen
class Dented(Plane):
    """Its error is `bias` but for a smooth dent in the direction `dent`, which is not the worst."""

    dent: float = 0.0

    def integrate(self, noise, x):
        p, error = Plane.integrate(self, noise, x)
        return p - error * math.exp(-(((math.atan2(x[1], x[0]) - self.dent) / 0.15) ** 2)), error


@pytest.mark.parametrize("bias, angle, dent", [(0.04, 0.8, 0.2), (0.061, 0.589, 1.178)])
def test_pc_is_not_caught_in_a_minimum_that_an_error_made(bias, angle, dent):
    curve = perfect(Dented(1.0, bias, angle, dent=dent))
    assert curve.issued() <= 1 and curve.bound(1.0) <= 0.5


@settings(SEEDED, max_examples=25)
@given(st.floats(0.05, 1.5), st.floats(0.2, 3), st.booleans())
def test_pc_finds_the_worst_direction(angle, distance, convex):
    curve = perfect(Plane(distance, 0.0, angle, convex))
    assert 0.998 * distance < curve.issued() <= distance
    exact = mpmath.ncdf(0.2 * distance)
    assert exact - 1e-3 < curve.bound(0.8 * distance) <= exact


@settings(SEEDED, max_examples=60)
@given(st.floats(-0.3, 3), st.floats(0, 3))
def test_pc_of_a_curved_set_of_shifts(first, second):
    corner = Corner((first, second))
    assert 0.998 < perfect(corner).issued() / corner.nearest_change() <= 1


@pytest.mark.parametrize("fault", [lambda z: z + 0.05, lambda z: z - 0.05, lambda z: z * math.nan])
def test_pc_survives_a_wrong_newton_step(fault, monkeypatch):
    corner, honest = Corner((1.0, 0.4)), special.ndtri
    exact = corner.nearest_change()
    monkeypatch.setattr(special, "ndtri", lambda p: fault(honest(p)))
    assert 0.998 < perfect(corner).issued() / exact <= 1
    # Even if the wrong scores get past their own check, the probabilities refute the root.
    monkeypatch.setattr("rsframe.bounds.perfect.normal_quantile", special.ndtri)
    assert perfect(corner).issued() <= exact


@pytest.mark.parametrize("angle", [0.4, 0.7, 3.0, math.nan])
def test_pc_survives_a_wrong_minimiser(angle, monkeypatch):
    answer = optimize.OptimizeResult(x=angle, fun=1.0)
    monkeypatch.setattr(optimize, "minimize_scalar", lambda *_, **__: answer)
    assert 0.499 < perfect(Plane(2.0, 0.0, 0.6)).bound(2.0) <= 0.5


@pytest.mark.parametrize("bias", [0.01, -0.01])
def test_a_prior_keeps_the_true_member_though_its_probability_is_off(bias):
    p = float(mpmath.ncdf(1))
    curve = UnderPrior(UNIT, Planes(bias), evidence(2, (UNIT, p - 1e-6, p + 1e-6)))
    low, high = curve.ranges()["distance"]
    assert low <= 1 <= high and 0.8 < curve.issued() <= 1


def line(hits, n, half_width, box_radius):
    return Grid(box_radius, GridEvidence(1, len(hits), half_width, hits, n, 0.001, 1), 2)


def exact_on_line(grid, shift):
    """The least probability that the cells' limits allow at that shift, in rational arithmetic."""
    seen, r, shift = grid.evidence, Fraction(grid.box_radius), Fraction(shift)
    width, total = 2 * Fraction(seen.half_width) / seen.cells, 0
    for k, hits in enumerate(seen.hits):
        start = k * width - Fraction(seen.half_width)
        wrong = 1 - Fraction(lower_limit(hits, seen.n, seen.alpha / seen.cells))
        total += max(0, min(start + width, shift + r) - max(start, shift - r) - wrong * width)
    return total / (2 * r)


@settings(SEEDED, max_examples=40)
@given(st.floats(1, 3), st.floats(0.3, 0.9), st.floats(0, 1))
def test_rounding_never_raises_a_grid_probability(half_width, box_radius, shift):
    # Wrong cells have no sampling error to hide a rounding, and sure ones have almost none.
    grid = line([0] * 7, 100, half_width, box_radius)
    assert grid.at(np.array([shift])) == 0
    grid = line([10**15] * 7, 10**15, half_width, box_radius)
    eps = half_width - shift * box_radius
    assert grid.bound(eps) <= exact_on_line(grid, eps)


def test_rounding_never_breaks_a_tie_on_a_grid(monkeypatch):
    """The cube covers two cells of a row that is right and wrong by turns, so it has half."""
    monkeypatch.setattr(Grid, "_most_splits", 40)
    for cells in range(1000, 1030, 2):
        assert line([10**15, 0] * (cells // 2), 10**15, 1.0, 2 / cells).issued() == 0


def in_units(kind, unit):
    """One problem with all its lengths times `unit`, which changes nothing but the rounding."""
    own, wide = Gaussian(unit), Gaussian(1.5 * unit)
    if kind == "closed form":
        return noise_based(evidence(3, (own, 0.9, 1)), own, 2)
    if kind == "balls":
        return noise_based(evidence(3, (ball(1.2 * unit), 0.9, 0.95)), ball(unit), 2)
    if kind == "radial":
        return noise_based(evidence(3, (wide, 0.9, 1)), own, 2)
    if kind == "grid":
        return line([60, 90, 100, 100, 95, 80, 20], 100, 2 * unit, 0.9 * unit)
    return UnderPrior(own, Planes(0.0, unit), evidence(2, (own, 0.8, 0.9)))


@pytest.mark.parametrize("kind", ["closed form", "balls", "radial", "grid", "prior"])
def test_other_rounding_never_proves_less_than_was_issued(kind):
    curves = {unit: in_units(kind, unit) for unit in (1.0, 0.3, 0.7, 11.0)}
    issued = max(Fraction(curve.issued()) / Fraction(unit) for unit, curve in curves.items())
    assert all(issued <= Fraction(c.radius()) / Fraction(unit) for unit, c in curves.items())


def test_a_radius_that_is_reached_is_issued():
    curve = in_units("radial", 1.0)
    assert curve.reaches(0.999 * curve.issued()) and not curve.reaches(1.00001 * curve.issued())


@pytest.mark.parametrize("alpha", [0.001, 0.01, 0.05])
def test_the_shares_of_a_risk_never_exceed_it(alpha):
    for parts in range(1, 200):
        assert 0.999 * alpha < parts * Fraction(share(alpha, parts)) <= Fraction(alpha)
