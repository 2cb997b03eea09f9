"""The cover against distortions whose true radius is known, and its test against exact sums."""

import math
import threading

import attrs
import mpmath
import numpy as np
import pytest
from scipy import stats

import rsframe as rs
from helpers import Bell, outcomes, read_lines, write_lines
from rsframe.bounds.cover import log_goal, share_needed
from rsframe.evidence.cover import CoverEvidence, Tally
from rsframe.numerics import log_wealth, packed, unpacked
from rsframe.proofs import FALSE, unproved
from rsframe.sampling.backends import get_backend
from rsframe_gaussian import FirstOrderNC, Gaussian
from rsframe_image import Camera
from rsframe_shapes import Ablation, Laplace
from rsframe_uniform import UniformBall

NOISE, ORIGIN = Gaussian(1.0), np.zeros(2)


def above(height):
    return rs.FunctionClassifier(lambda z: (z[:, 1] > height) * 1)


@attrs.frozen
class Lift(rs.Distortion):
    """Moves a point up by the sum of its parameters. `slack` scales the enclosure's width."""

    parameters: int = 1
    slack: float = 1.0
    limit = 16.0

    def apply(self, batch, shifts):
        return batch + np.outer(shifts.sum(axis=1), [0, 1])

    def enclose(self, x, low, high):
        spread = self.slack * (high - low) / 2
        return tuple(self.apply(x, (low + high) / 2 + side * spread) for side in (-1, 1))


@attrs.frozen
class Needle(rs.Distortion):
    """Moves a point right, and for a millionth of the way from 2.2 on throws it far up."""

    parameters, limit = 1, 8.0

    def apply(self, batch, shifts):
        return self.enclose(batch, shifts, shifts)[1]

    def enclose(self, x, low, high):
        thrown = 9.0 * ((high >= 2.2) & (low <= 2.200001))
        return x + np.c_[low, 0 * low], x + np.c_[high, thrown]


@pytest.mark.parametrize(
    "noise, least",
    [(NOISE, 9.6), (Bell(1.0), 9.4), (Laplace(1.0), 9.4), (UniformBall(sigma=1.0), 9.4)],
    ids=repr,
)
def test_the_radius_nears_the_boundary_far_beyond_the_noise(noise, least):
    found = rs.CoverNC(noise, threat=Lift(), n=10_000).certify(above(10), ORIGIN, seed=0)
    assert least < found.radius <= 10 and found.label == 0 and not found.assumptions


@pytest.mark.parametrize("parameters, extra", [(1, 2.0), (2, 0.0), (3, 1.0)])
def test_all_parameters_and_the_extra_shift_hold_at_once(parameters, extra):
    certifier = rs.CoverNC(NOISE, threat=Lift(parameters), extra=extra, n=30_000)
    truth = (6 - extra) / parameters
    assert 0.5 * truth < certifier.certify(above(6), ORIGIN, seed=0).radius <= truth


def test_no_change_is_too_narrow_to_count():
    found = rs.CoverNC(NOISE, threat=Needle()).certify(above(5), ORIGIN, seed=0)
    assert 2.19 < found.radius <= 2.2


def test_it_stops_once_the_radius_is_settled_and_says_where_the_class_changed():
    certifier = rs.CoverNC(NOISE, threat=Lift(), stop_at=[3, 12])
    whole, broken = (certifier.certify(above(height), ORIGIN, seed=0) for height in (20, 7))
    assert whole.radius == 12 and whole.changed_at is None
    assert 0.5 < certifier.queries_needed(ORIGIN, 12) / (whole.samples - 100) < 2
    assert 3 <= broken.radius <= 7 < broken.changed_at[0] and broken.samples < 3000


def test_it_abstains_on_the_boundary():
    found = rs.CoverNC(NOISE, threat=Lift(), n=2000).certify(above(0), ORIGIN, seed=0)
    assert (found.label, found.radius) == (None, 0)


@pytest.mark.parametrize("p0", [0.5, 0.8, 0.97])
def test_a_cell_at_its_threshold_passes_no_more_often_than_its_level(p0):
    """The exact chance of ever passing within 300 votes, by summing over all paths."""
    goal, alive, passed = log_goal(0.1, 0), np.ones(1), 0.0
    for n in range(1, 301):
        alive = np.append(alive * (1 - p0), 0) + np.append(0, alive * p0)
        wins = [h for h in range(int(p0 * n), n + 1) if log_wealth(h, n - h, p0) >= goal]
        passed, alive[wins] = passed + alive[wins].sum(), 0
    assert 0.02 < passed <= 0.05
    assert sum(math.exp(-log_goal(0.1, j)) for j in range(10**4)) < 0.1


@pytest.mark.parametrize("hits, misses, p0", [(40, 0, 0.8), (90, 7, 0.7), (52_000, 48_000, 0.51)])
def test_the_test_statistic_errs_low(hits, misses, p0):
    with mpmath.workdps(50):
        p, mode = mpmath.mpf(p0), mpmath.mpf(hits) / (hits + misses)
        cuts = sorted({p, mpmath.mpf(1), *(min(1, mode + k / 200) for k in range(-1, 4))})
        even = mpmath.quad(lambda q: (q / p) ** hits * ((1 - q) / (1 - p)) ** misses, cuts)
        truth = mpmath.log((even / (1 - p) + (misses == 0) / p**hits) / 2)
    assert truth - 1e-6 < log_wealth(hits, misses, p0) <= truth


@pytest.mark.parametrize("shift", [0, 1e-9, 0.3, 2, 7.5, 9])
def test_the_share_that_a_cell_needs_errs_high(shift):
    assert 0 <= share_needed(NOISE, shift, 2) - stats.norm.cdf(shift) < 1e-10


def test_false_radii_are_rarer_than_alpha():
    certifier = rs.CoverNC(NOISE, threat=Lift(), n=600, alpha=0.3, stop_at=[0.5])
    radii = [certifier.certify(above(0.49), ORIGIN, seed=seed).radius for seed in range(40)]
    assert sum(radius > 0.49 for radius in radii) <= stats.binom.isf(1e-3, 40, 0.3)


@pytest.mark.parametrize(
    "call, word",
    [
        (lambda: rs.CoverNC(NOISE, threat=Lift(slack=0.9)).certify(above(9), ORIGIN), "too narrow"),
        (lambda: rs.CoverNC(NOISE, threat=Lift(7)), "at most 6 parameters"),
        (lambda: rs.CoverNC(NOISE, threat=Lift(), stop_at=[17]), "limit"),
        (lambda: rs.CoverNC(NOISE, threat=Lift(), extra=-1), "extra"),
        (lambda: rs.CoverNC(Ablation(2), threat=Lift()), "norm"),
        (lambda: rs.NC(NOISE, threat=Lift()), "CoverNC"),
        (lambda: rs.MapNC(NOISE, threat=Lift()), "CoverNC"),
        (lambda: FirstOrderNC(NOISE, threat=Lift()), "CoverNC"),
    ],
)
def test_what_cannot_be_certified_is_refused(call, word):
    with pytest.raises(ValueError, match=word):
        call()


def test_a_radius_out_of_reach_is_told_with_the_budget_and_the_sigma_for_it():
    certifier = rs.CoverNC(Gaussian(0.1), threat=Lift(2), n=2000)
    with pytest.warns(rs.SmoothingWarning, match=r"out of reach.*n = [\d,]+, or sigma = 0\.\d"):
        certifier.forecast(ORIGIN)


BRIGHT = rs.FunctionClassifier(lambda z: (z.mean(axis=(1, 2, 3)) > 0.4) * 1)
PICTURES = [(np.full((1, 4, 4), level, np.float32), 1) for level in (0.6, 0.8)]
LIGHT = rs.CoverNC(Gaussian(0.1), threat=Camera(offset=0.1), extra=0.04, n=5000)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    out = tmp_path_factory.mktemp("cover") / "run"
    rs.run(LIGHT, BRIGHT, PICTURES, out=out, seed=0, progress=False)
    return out


def test_a_run_verifies_and_is_proved(stored):
    run = rs.load_run(stored)
    assert [1.6 < run.rows[0].radius <= 1.9, 3.5 < run.rows[1].radius <= 3.9] == [True, True]
    assert rs.verify(stored, data=PICTURES, model=BRIGHT, prove=True)


def test_a_run_goes_through_workers(stored):
    assert outcomes(rs.run(LIGHT, BRIGHT, PICTURES, seed=0, workers=1)) == outcomes(
        rs.load_run(stored)
    )


def test_the_torch_backend_finds_the_same():
    found = attrs.evolve(LIGHT, backend="torch:cpu").certify(BRIGHT, PICTURES[0][0], seed=0)
    assert 1.6 < found.radius <= 1.9


def forged(stored, path, change):
    """The run, with `change` made to the tally of each passed cell of its first row."""
    header, row, *rest = read_lines(stored)
    fields = row["evidence"]["parameters"]
    cells = CoverEvidence(**fields).cells()
    fields["tree"] = CoverEvidence.written(
        (one.fate, change(one.tally) if one.fate == "+" else one.tally) for one in cells
    )
    return write_lines(path, [header, row, *rest]), unproved(header, row)


def test_weaker_votes_and_smaller_reaches_are_found_out(stored, tmp_path):
    path, reason = forged(stored, tmp_path / "a", lambda t: Tally(t.step, t.hits - 5, t.misses + 5))
    assert not rs.verify(path) and reason == FALSE
    path, reason = forged(stored, tmp_path / "b", lambda t: t._replace(step=t.step - 2))
    assert rs.verify(path) and reason is None
    assert "reach" in rs.verify(path, data=PICTURES).faults[0][1]


def test_a_tree_must_fill_its_box(stored, tmp_path):
    header, row, *rest = read_lines(stored)
    fields = row["evidence"]["parameters"]
    fields["tree"] = packed(unpacked("tree", fields["tree"], 10**6).rpartition(b" ")[0])
    assert (
        "fill the box" in rs.verify(write_lines(tmp_path / "a", [header, row, *rest])).faults[0][1]
    )
    assert unproved(header, row)


def test_for_a_gpu_cells_are_measured_during_the_votes_and_the_evidence_is_the_same(monkeypatch):
    threads = []

    @attrs.frozen
    class Watched(Lift):
        def enclose(self, x, low, high):
            threads.extend([threading.current_thread()] * len(low))
            return super().enclose(x, low, high)

    nc = rs.CoverNC(NOISE, threat=Watched(2), n=8000, backend="numpy")
    plain, h = nc.certify(above(20), ORIGIN, seed=0), above(20)
    assert set(threads) == {threading.current_thread()}
    enclosed = len(threads)
    threads.clear()
    monkeypatch.setattr("rsframe.sampling.precision.get_backend", lambda _: get_backend("numpy"))
    monkeypatch.setattr(rs.FunctionClassifier, "home", "torch:cuda:0")
    assert nc.certify(h, ORIGIN, seed=0).evidence == plain.evidence
    assert threads.count(threading.current_thread()) < 0.7 * enclosed
    assert len(threads) < 1.5 * enclosed
