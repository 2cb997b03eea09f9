"""Runs that must not pass by the choice of their inputs, by copies, or by repeated looks."""

import json

import attrs
import numpy as np
import pytest
from scipy import stats

import rsframe as rs
from helpers import below, read_lines, write_lines
from rsframe.reports.requirements import surely_certified
from rsframe_gaussian import Gaussian
from rsframe_tasks import MedianNC, PixelNC

NOISE = Gaussian(0.5)
EASY = [(np.array([-4.0, k]), 1) for k in range(24)]


def run(data=EASY, **options):
    certifier = rs.NC(NOISE, n=50, n0=10, probes=())
    return rs.run(certifier, below(1), data, seed=0, progress=False, **options)


def passes(runs, requirement="0.3@0"):
    try:
        return bool(rs.report(runs, require=requirement))
    except rs.RequirementNotMet:
        return False


def figures(one, radius=0):
    return json.loads(rs.report(one, radii=[radius], format="json"))[0]


@pytest.mark.parametrize(
    "part", [{"max": 23}, {"start": 1}, {"skip": 2}, {"max": 23, "sample": 20}], ids=str
)
def test_a_part_passes_only_once_the_file_holds_the_whole(tmp_path, part):
    out = tmp_path / "run.jsonl"
    assert not passes(run(**part)) and not passes({"A": [run(out=out, **part).path]})
    assert figures(out)["interval"][0]
    assert passes(run(out=out).path) and rs.load_run(out).extensions == 0


def test_a_sample_passes_unless_rows_were_picked_from_it():
    assert passes(sample := run(sample=20, max=24))
    assert not passes(attrs.evolve(sample, rows=sample.rows[1:]))


def test_only_a_finished_size_is_a_look(tmp_path):
    out = tmp_path / "run.jsonl"
    assert [run(out=out, sample=size).extensions for size in (5, 5, 10)] == [0, 0, 1]
    write_lines(out, read_lines(out)[:-1])  # The size 10 was interrupted.
    assert [run(out=out, sample=size).extensions for size in (15, 15, None)] == [1, 1, 2]
    limit = (0.025 / 4) ** (1 / 24) - 0.001
    assert passes(out, f"{limit - 1e-6}@0") and not passes(out, f"{limit + 1e-6}@0")
    assert figures(out)["interval"] == figures(run())["interval"]


def test_trying_a_failure_again_is_no_look(tmp_path):
    broken, out = [*EASY[:-1], (np.array([np.inf, 0]), 1)], tmp_path / "run.jsonl"
    assert run(broken, out=out, keep_going=True).failures and passes(out)
    assert not (again := run(out=out)).failures and again.extensions == 0


def made(hits, digests=None, **fields):
    digests = digests or [None] * len(hits)
    rows = [rs.Row(k, 1, int(hit), 1.0, digest=digests[k]) for k, hit in enumerate(hits)]
    return rs.Run(name="made", rows=rows, header={"alpha": 0}, **fields)


def test_extending_until_it_passes_keeps_the_risk():
    """The exact chance of ever passing 60% when the true share is 60%, over twelve sizes."""

    def chance(extensions):
        unpassed = np.ones(1)  # The chance of each number of hits, with no pass so far.
        for look, size in enumerate(range(15, 181, 15)):
            unpassed = np.convolve(unpassed, stats.binom.pmf(range(16), 15, 0.6))
            for hits in range(int(0.6 * size), size + 1):
                sample = made(np.arange(size) < hits, extensions=extensions(look))
                if surely_certified(sample, 1) >= 0.6:
                    unpassed[hits:] = 0
                    break
        return 1 - unpassed.sum()

    assert chance(lambda look: look) <= 0.05 < chance(lambda look: 0)


def test_identical_inputs_count_once():
    repeated = run(EASY[:4] * 5)
    assert figures(repeated)["interval"] == figures(run(EASY[:4]))["interval"]
    assert passes(repeated, "0.39@0") and not passes(repeated, "0.4@0")  # 0.025 ** (1 / 4) = 0.398


def test_identical_masks_count_once():
    signs = rs.FunctionClassifier(lambda batch: (batch[:, 0] > 0) * 1, task="segmentation")
    data = [(np.full((1, 2, 2), 9.0 + k), np.ones((2, 2), int)) for k in range(6)]
    once, often = (
        rs.run(PixelNC(NOISE, n=50), signs, data * times, seed=0, progress=False)
        for times in (1, 4)
    )
    assert figures(often)["interval"][0] == pytest.approx(figures(once)["interval"][0])


def test_copies_that_differ_widen_both_ends():
    ((low, high),) = figures(made([1, 0, 1, 1, 0, 0, 0, 1], "aabbccdd"))["interval"]
    assert (low, high) == pytest.approx((stats.beta.ppf(0.025, 1, 4), stats.beta.ppf(0.975, 4, 1)))


def test_dropping_the_copies_of_a_hard_input_gives_no_pass():
    hard = run(EASY + [(np.array([4.0, 0]), 1)] * 8)
    assert figures(hard)["certified_accuracy"] == [0.75] and not passes(hard, "0.7@0")


def test_a_comparison_counts_identical_inputs_once():
    once, often = (
        rs.compare(*(made([hit] * 5 * times, "abcde" * times) for hit in (0, 1)), radii=[1])
        for times in (1, 20)
    )
    assert often.p_value == pytest.approx([2 / 2**5]) and often.gained == (5,)
    assert often.interval == once.interval


@pytest.mark.filterwarnings("ignore::rsframe.errors.SmoothingWarning")
def test_the_smoothed_accuracy_survives_an_early_stop():
    """The smoothed model is right at 7 of 8 inputs, and at none as far as the radius asked for."""
    data = [(np.array([0.9 if k else 3.0, k]), 1) for k in range(8)]
    certifier = rs.NC(NOISE, n=20_000, n0=300, probes=(), stop_at=[1.5], alpha=1e-6)
    early = rs.run(certifier, below(1), data, seed=0, progress=False)
    assert sum(row.correct for row in early.rows) < 7 and early.smoothed_accuracy() == 7 / 8
    assert "87.5%" in rs.report(attrs.evolve(early, clean={}))
    assert run(data).smoothed_accuracy() == run(data).certified_accuracy([0])[0] < 7 / 8


def test_a_regressions_coverage_does_not_depend_on_the_targets():
    first = rs.FunctionClassifier(lambda batch: batch[:, 0], task="regression")
    x, radii = np.c_[np.arange(3.0), np.zeros(3)], [0, 0.5, 1.1]
    for data in (x, (x, x[:, 0] + 0.7), (x, x[:, 0] + 30)):
        found = rs.run(MedianNC(NOISE, within=1, n=2000), first, data, seed=0, progress=False)
        assert found.coverage(radii).tolist() == [1, 1, 0]
