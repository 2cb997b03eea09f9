"""What the window's bound takes for granted of its rounds, and exactly where a cell passes."""

import itertools
import math

import attrs
import numpy as np
import pytest
from scipy import stats

import rsframe as rs
from rsframe import proofs
from rsframe_image import Views, WindowNC, window_nc
from rsframe_image.window_proof import prove_window
from rsframe_image.window_votes import WindowVotes

ALL = Views(rotation=10, zoom=0.5, brightness=0.4, size=16, sigma=1)


def shifts_of_rounds(monkeypatch, seed):
    """Each round's first probe as shares of the lowest window, for a model that is always right."""
    asked = []

    def views(self, batch, parameters):
        asked.append(np.array(parameters))
        return np.zeros((len(parameters), 1, 16, 16))

    monkeypatch.setattr(Views, "views", views)
    monkeypatch.setattr(window_nc, "slack_of", lambda noise, x: 2.0)
    h = rs.FunctionClassifier(lambda z: np.zeros(len(z), int))
    found = WindowNC(ALL).certify(h, np.zeros((1, 32, 32), np.float32), seed=seed)
    first_probes = np.concatenate(asked)[-found.evidence.queries :: 18]
    return (first_probes - ALL.changes[0] - ALL.window[0]) / (2 * ALL.window[1])


def test_every_round_has_a_fresh_and_even_shift_along_each_axis(monkeypatch):
    shifts = np.vstack([shifts_of_rounds(monkeypatch, seed) for seed in range(2)])
    assert len(shifts) > 600 and len(np.unique(shifts.round(12))) == shifts.size
    assert np.all((shifts.min(axis=0) < 0.02) & (shifts.max(axis=0) > 0.98))
    assert all(stats.kstest(axis, "uniform").pvalue > 1e-3 for axis in shifts.T)
    assert np.abs(np.corrcoef(shifts.T) - np.eye(3)).max() < 0.15


def checked(noise, seen, radius):
    """Whether the certifier's curve, and the second check, each grant the radius."""
    sizes = dict(zip(("rotation", "zoom", "brightness"), noise.sizes.tolist(), strict=True))
    header = {
        "alpha": seen.alpha,
        "noise": {"name": "views", "parameters": sizes | {"sigma": noise.sigma}},
        "threat": {"name": "retaken", "parameters": sizes},
    }
    row = {"prediction": 0, "radius": radius, "evidence": {"parameters": attrs.asdict(seen)}}
    granted = seen.curve(noise, math.inf).radius() >= radius
    return granted, proofs.unproved(header, row, prove_window) is None


@pytest.mark.parametrize("misses", [0, 4])
def test_both_checks_pass_at_the_first_round_with_a_wealth_of_one_over_alpha(misses):
    p0 = stats.norm.cdf(0.3 / 0.2)
    p = np.linspace(p0, 1, 20_001)

    def wealth(hits):
        ratios = (p / p0) ** hits * ((1 - p) / (1 - p0)) ** misses
        return (ratios.mean() + ratios[-1]) / 2

    needed = next(hits for hits in itertools.count() if wealth(hits) >= 1000)
    for hits in needed - 1, needed:
        verdicts = [[0, 0]] * misses + [[1, 1]] * hits
        rounds = WindowVotes.stored([[3]] * len(verdicts), verdicts)
        seen = WindowVotes(0, 259, 0.001, 0.3, [16], rounds)
        assert checked(Views(rotation=8, sigma=0.2), seen, 1.0) == (hits == needed,) * 2


def test_both_checks_stop_at_the_nearest_change_whose_window_holds_a_wrong_probe():
    """The last probe of both axes is wrong. Windows may hold it from the cell (11, 11) on."""
    verdicts = [[1] * 8 + [0]] * 30
    seen = WindowVotes(0, 259, 0.001, 0, [8, 8], WindowVotes.stored([[3, 3]] * 30, verdicts))
    edge = (0.5 * 3 ** (11 / 16) - 1) / 0.5  # The factors go from 0.5 to 1.5 in 16 equal ratios.
    noise = Views(zoom=0.5, brightness=0.5)
    assert checked(noise, seen, edge - 1e-6) == (True, True)
    assert checked(noise, seen, edge + 1e-6) == (False, False)


def test_the_widest_view_ignores_the_border_that_zooming_out_adds():
    noise = Views(zoom=0.5, size=32)
    border = np.hypot(*np.ogrid[-31.5:32, -31.5:32]) > 0.5 * 32
    picture = np.random.default_rng(0).random((1, 1, 64, 64))
    black, white = (noise.views(np.where(border, v, picture), noise.window[:1]) for v in (0, 1))
    assert np.abs(black - white).max() < 1e-9


def test_the_darkest_view_ignores_what_a_brighter_exposure_clipped():
    noise, picture = Views(brightness=0.5, size=16), np.random.default_rng(0).random((1, 1, 32, 32))
    clipped = noise.views(np.minimum(1.5 * picture, 1), noise.window[:1])
    assert np.allclose(clipped, noise.views(picture, noise.window[:1] + noise.changes[1]))
