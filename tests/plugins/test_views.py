"""Views and the window's bound, against worst-case classifiers and pictures that Pillow changed."""

import base64
import json
import math
import zlib

import attrs
import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageFilter
from scipy import stats

import rsframe as rs
from rsframe import proofs
from rsframe.sampling.backends import get_backend
from rsframe_image import Views, WindowNC, window_nc
from rsframe_image.view_slack import slack_of
from rsframe_image.window_proof import prove_window
from rsframe_image.window_votes import Tally, WindowVotes, distances, hits_needed

SMALL = Views(rotation=10, zoom=0.1, brightness=0.2, size=16)


def photograph(seed=0, size=(90, 64)):
    pixels = np.random.default_rng(seed).integers(0, 256, (8, 8, 3), np.uint8)
    return Image.fromarray(pixels).resize(size).filter(ImageFilter.SMOOTH)


def array(picture):
    return np.asarray(picture, np.float32).transpose(2, 0, 1) / 255


def retaken(picture, rotation, zoom, brightness):
    """By other calls of Pillow than the slack's."""
    width, height = picture.size
    canvas = Image.new("RGB", (3 * width, 3 * height))
    canvas.paste(picture, (width, height))
    canvas = canvas.rotate(rotation, Image.Resampling.BICUBIC)
    half = np.array([-width, -height, width, height]) / 2 / (1 + zoom)
    box = tuple(1.5 * np.array([width, height] * 2) + half)
    moved = canvas.transform(picture.size, Image.Transform.EXTENT, box, Image.Resampling.BILINEAR)
    return ImageEnhance.Brightness(moved).enhance(1 + brightness)


@pytest.mark.parametrize("seed", range(3))
def test_a_real_change_moves_the_views_along_their_parameters(seed):
    rng, picture = np.random.default_rng(seed), photograph(seed, (200, 160))
    shares, at = rng.choice([-1, 1], 3), SMALL.window[1] * rng.choice([-1, 1], (8, 3))
    changed = array(retaken(picture, *shares * SMALL.sizes))

    def distance(by):
        one, other = (np.stack([x] * 8) for x in (changed, array(picture)))
        apart = SMALL.views(one, at) - SMALL.views(other, at + by)
        return np.linalg.norm(apart.reshape(8, -1), axis=1).max()

    slack = slack_of(SMALL, array(picture))
    assert distance(SMALL.parameters(shares)) < 1.5 * slack < distance(0) / 10


@pytest.mark.parametrize("change", [-0.021, -0.007, 0.009, 0.03])
def test_the_slack_covers_the_bands_that_a_slight_exposure_makes_in_a_sky(change):
    noise, levels = Views(brightness=0.2, size=32), np.linspace(60, 170, 128).round()
    sky = Image.fromarray(np.uint8(np.tile(levels, (128, 1)))).convert("RGB")
    exposed, at = ImageEnhance.Brightness(sky).enhance(1 + change), noise.window[1:]
    ideal = noise.views(array(sky)[None], at + np.array([0, 0, math.log1p(change)]))
    moved = np.linalg.norm(noise.views(array(exposed)[None], at) - ideal)
    assert moved <= slack_of(noise, array(sky))


def test_no_view_looks_outside_the_inscribed_disc():
    x = array(photograph(size=(160, 128)))
    outside = np.hypot(*np.ogrid[-63.5:64, -79.5:80]) > 64
    widest = (SMALL.changes + SMALL.window)[:1]
    one, other = (SMALL.views(np.where(outside, fill, x)[None], widest) for fill in (0, 1))
    assert np.abs(one - other).max() < 0.01


def test_torch_and_prepared_pictures_give_the_same_views():
    x = np.stack([array(photograph(seed)) for seed in range(10)])
    draws = np.random.default_rng(0).normal(0, 0.1, (10, SMALL.draw_size(x.shape[1:])))
    found = SMALL.queries(x, draws)
    assert found.shape == (10, 3, 16, 16)
    assert np.allclose(found, SMALL.queries(SMALL.prepared(x), draws))
    assert np.allclose(found, SMALL.queries(torch.tensor(x), torch.tensor(draws)), atol=1e-5)
    assert SMALL.queries(x[:, 0], draws[:, :259]).shape == (10, 16, 16)


def test_a_cell_misses_every_round_that_any_of_its_windows_misses():
    rng, widths = np.random.default_rng(0), np.array([16, 8])
    tally, grid = Tally(widths, 0.9, 0.001), np.array([*np.ndindex(2, 3)])
    shifts, verdicts = rng.random((600, 2)), rng.choice(3, (600, 6), p=[0.1, 0.8, 0.1])
    for shift, row in zip(shifts, verdicts, strict=True):
        tally.add((shift * widths).astype(int), row)
    places = (shifts[:, None] + grid) * widths
    for start in rng.uniform(0, 16, (200, 2)):
        within = np.all((start <= places) & (places < start + widths), axis=2)
        assert np.all(within.sum(axis=1) == 1)
        missed = np.sum(verdicts[within] != 1)
        assert missed <= tally.misses[tuple(start.astype(int))] < 1.4 * missed


def evidence(widths, firsts, verdicts, slack=0.0):
    return WindowVotes(0, 259, 0.001, slack, widths, WindowVotes.stored(firsts, verdicts))


def issued(noise, wrong, slack, seed, rounds):
    """The radius in one change, of a classifier that errs with the chance `wrong(parameter)`."""
    rng, (axis,) = np.random.default_rng(seed), np.flatnonzero(noise.sizes)
    (low, high), half = noise.changes[:, axis], noise.window[1, axis]
    width, shifts = round(32 * half / (high - low)), rng.random((rounds, 1))
    places = low - half + 2 * half * (shifts + np.arange(1 + 16 // width))
    right = rng.random(places.shape) >= wrong(places)
    return evidence([width], shifts * width, right, slack).curve(noise, math.inf).issued()


@pytest.mark.parametrize("way", [-1, 1])
@pytest.mark.parametrize(("axis", "name"), [(0, "rotation"), (1, "zoom"), (2, "brightness")])
def test_the_radius_stops_before_the_worst_case_changes_its_class(way, axis, name):
    """The classifier errs beyond a threshold, so the share falls evenly as the window moves."""
    noise, true, slack = Views(**{name: 0.4}, sigma=0.2), 0.55, 0.15
    half, change = noise.window[1, axis], way * noise.parameters(np.full(3, way * true))[axis]
    threshold = change - half + 2 * half * stats.norm.cdf(slack / noise.sigma)
    radius = issued(noise, lambda t: way * t > threshold, slack, 0, 5000)
    assert true - 0.3 < radius <= true


def test_errors_at_a_window_s_very_edge_count():
    """Only the last windows hold all of the errors, which lie outside where the windows overlap."""
    noise, p0 = Views(rotation=8, sigma=1), 0.95
    radius = issued(noise, lambda t: t > 16 - 16 * 0.06, stats.norm.ppf(p0), 0, 5000)
    assert 0.8 < radius < 1


def test_a_share_at_the_limit_passes_no_more_often_than_alpha():
    noise, wrong = Views(rotation=8, sigma=0.2), 1 - stats.norm.cdf(1)
    assert not any(issued(noise, lambda t: wrong, 0.2, seed, 200) for seed in range(60))
    assert issued(noise, lambda t: wrong / 2, 0.2, 0, 3000) == 1


def test_a_change_within_the_slack_cannot_turn_a_certified_class():
    """The worst case for the slack: a half-space, whose boundary lies that far from every view."""
    x = np.full((1, 40, 40), 0.5, np.float32)
    slack = slack_of(Views(rotation=10, size=16), x)
    noise = Views(rotation=10, size=16, sigma=slack)

    def radius(distance):
        h = rs.FunctionClassifier(lambda z: (z[:, 0, 8, 8] > 0.5 + distance) * 1)
        return WindowNC(noise, n=3000).certify(h, x, seed=0).radius

    assert (radius(0.99 * slack), radius(2 * slack)) == (0, 1)


class Slope:
    """Class 1 where a view's slope is turned further than `degrees`."""

    def __init__(self, degrees):
        self.degrees = degrees

    def __call__(self, views):
        axis = np.linspace(-1, 1, views.shape[-1])
        angle = np.angle(views.mean((1, 2)) @ axis - 1j * views.mean((1, 3)) @ axis, deg=True)
        return np.stack([0 * angle, angle - self.degrees], axis=1)


def ramp(width=64):
    return Image.fromarray(np.uint8(np.tile(np.linspace(10, 245, width), (64, 1)))).convert("RGB")


TURNS = Views(rotation=40, size=16, sigma=0.1)


def test_the_deployed_class_holds_within_the_radius_and_changes_beyond():
    h = rs.FunctionClassifier(Slope(25))
    found = WindowNC(TURNS, n=3000).certify(h, array(ramp()), seed=0)
    assert found.label == 0 and 0.1 < found.radius < 25 / 40 and not found.assumptions
    turned = [ramp().rotate(angle, 2) for angle in (40 * found.radius, 40)]
    assert rs.Smoothed(h, TURNS).predict_batch(map(array, turned), seed=0) == [0, 1]
    assert "grey levels" in found.in_words() and "measured, not proved" in found.in_words()


@pytest.mark.parametrize(("degrees", "stop_at", "radius"), [(170, None, 1), (25, [1], None)])
def test_sampling_stops_once_the_radius_is_reached_or_out_of_reach(degrees, stop_at, radius):
    h = rs.FunctionClassifier(Slope(degrees))
    found = WindowNC(TURNS, stop_at=stop_at).certify(h, array(ramp()), seed=0)
    assert found.samples < 400 and (found.radius == radius if radius else found.radius < 1)


@pytest.fixture
def run(tmp_path):
    h, data = rs.FunctionClassifier(Slope(55)), [(array(ramp(n)), 0) for n in (64, 80)]
    certifier = WindowNC(attrs.evolve(TURNS, zoom=0.1), n=1500)
    rs.run(certifier, h, data, out=tmp_path / "run.jsonl", progress=False)
    return tmp_path / "run.jsonl", h, data


def test_a_run_is_proved_redrawn_and_deployed(run):
    path, h, data = run
    verdict = rs.verify(path, prove=True, data=data, model=h)
    assert not verdict.faults and verdict.proved == 2
    smoothed = rs.Smoothed.from_run(path, h)
    assert smoothed.predict_batch(x for x, _ in data) == [0, 0]
    with pytest.raises(ValueError, match="0 to 1"):
        smoothed.predict((data[0][0] - 0.45) / 0.225)


def rounds_of(packed, length):
    return np.frombuffer(zlib.decompress(base64.b64decode(packed)), "u1").reshape(-1, length)


def all_right(row):
    seen = row["evidence"]["parameters"]
    firsts, verdicts = np.hsplit(rounds_of(seen["rounds"], 8), [2])
    seen["rounds"] = WindowVotes.stored(firsts, np.ones_like(verdicts))


@pytest.mark.parametrize(
    ("edit", "false"),
    [
        (lambda row: row.update(radius=min(1.01, row["radius"] + 0.001)), True),
        (lambda row: row["evidence"]["parameters"].update(slack=0.3), True),
        (lambda row: row["evidence"]["parameters"].update(slack=0.0), False),
        (all_right, False),
    ],
)
def test_an_edited_row_is_found(run, edit, false):
    path, _, data = run
    header, *rows = map(json.loads, path.read_text().splitlines())
    edit(rows[0])
    assert proofs.unproved(header, rows[0], prove_window) == (proofs.FALSE if false else None)
    path.write_text("".join(json.dumps(line) + "\n" for line in (header, *rows)))
    assert list(dict(rs.verify(path, data=data).faults)) == [0]


def test_training_sees_the_views_of_every_window():
    x = torch.tensor(array(ramp())).expand(300, -1, -1, -1)
    angles = Slope(0)(rs.add_noise(x, attrs.evolve(TURNS, sigma=1e-4), seed=0).numpy())[:, 1]
    assert -81 < angles.min() < -70 and 70 < angles.max() < 81


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (lambda: Views(), "rotation"),
        (lambda: Views(zoom=10), "zoom"),
        (lambda: Views(zoom=0.1, size=3), "size"),
        (lambda: WindowNC(SMALL, stop_at=[2]), "stop_at"),
        (lambda: WindowNC(SMALL, n=20), "n must"),
        (lambda: WindowNC(SMALL, threat=rs.load_threat("camera:rotation=3")), "threat"),
        (lambda: rs.NC(SMALL), "window"),
        (
            lambda: WindowNC(SMALL).certify(rs.FunctionClassifier(Slope(9)), 9 * array(ramp())),
            "0 to",
        ),
    ],
)
def test_bad_options_are_named(make, word):
    with pytest.raises(ValueError, match=word):
        make()


def reading_the_parameters(monkeypatch):
    """Every view shows its own three parameters, so that a model can be any function of them."""

    def views(self, batch, parameters):
        found = np.zeros((len(parameters), 1, self.size, self.size))
        found[:, 0, 0, :3] = 1e6 * np.asarray(parameters)  # The noise is lost beside that.
        return found

    monkeypatch.setattr(Views, "views", views)
    monkeypatch.setattr(window_nc, "slack_of", lambda noise, x: 0.0)
    return lambda z: z[:, 0, 0, :3] / 1e6


WIDE = Views(rotation=10, zoom=0.5, brightness=0.4, size=16)
LOW, HIGH = np.array([-10, math.log(0.5), math.log(0.6)]), np.array([10, *np.log([1.5, 1.4])])


@pytest.mark.parametrize("backend", ["numpy", "torch:cpu"])
def test_the_deployed_draws_have_the_law_that_the_bound_assumes(backend):
    draws = np.asarray(WIDE.sample(get_backend(backend).stream(0), 4000, 259))
    for shares in (draws[:, :3] / (HIGH - LOW) * [1, 2, 2] + 0.5).T:
        assert stats.kstest(shares, "uniform").pvalue > 1e-3
    assert stats.kstest(draws[:200, 3:].ravel() / WIDE.sigma, "norm").pvalue > 1e-3


def test_a_round_s_probes_are_one_window_apart_and_where_the_evidence_says(monkeypatch):
    parameters, asked = reading_the_parameters(monkeypatch), []

    def model(z):
        asked.append(parameters(z))
        return (asked[-1][:, 0] > 19) * 1

    certifier, x = WindowNC(WIDE), np.zeros((1, 32, 32), np.float32)
    found = certifier.certify(rs.FunctionClassifier(model), x, seed=0)
    widths, side = np.array([16, 8, 8]), 2 * WIDE.window[1]
    firsts, verdicts = np.hsplit(rounds_of(found.evidence.rounds, 21), [3])
    made = np.concatenate(asked)[-found.evidence.queries :]
    places, (rounds, probes) = (made - LOW) / side + 0.5, np.nonzero(verdicts != 2)
    shifts = places - np.array([*np.ndindex(2, 3, 3)])[probes]
    assert np.array_equal(np.floor(shifts * widths), firsts[rounds])
    assert np.allclose(shifts, shifts[np.searchsorted(rounds, rounds)], atol=1e-4)
    assert np.array_equal(verdicts[rounds, probes], made[:, 0] <= 19)


def test_only_the_windows_that_have_not_passed_are_asked_again(monkeypatch):
    """The model errs in 30% of one corner's window, and nowhere else."""
    parameters, chance = reading_the_parameters(monkeypatch), 0.3

    def model(z):
        corner = np.all(parameters(z) > HIGH - WIDE.window[1], axis=1)
        return 1 * (corner & (z[:, 0, 5, 5] > WIDE.sigma * stats.norm.isf(chance)))

    def certificate():
        x = np.zeros((1, 32, 32), np.float32)
        return WindowNC(WIDE, n=2000).certify(rs.FunctionClassifier(model), x, seed=0)

    found = certificate()
    verdicts = rounds_of(found.evidence.rounds, 21)[:, 3:]
    assert found.radius == 1 and found.evidence.queries < verdicts.size / 2
    chance = 0.5
    assert 0.5 < certificate().radius < 1


@pytest.mark.parametrize("misses", [0, 3, 20])
def test_a_cell_passes_only_with_a_wealth_of_one_over_alpha(misses):
    def wealth(hits, p0=0.8):
        p = np.linspace(p0, 1, 20_001)
        ratios = (p / p0) ** hits * ((1 - p) / (1 - p0)) ** misses
        return (ratios.mean() + ratios[-1]) / 2

    hits = hits_needed(misses, 0.8, 0.001)
    assert wealth(hits - 1) < 1000 <= wealth(hits)


@pytest.mark.parametrize("name", ["zoom", "brightness"])
def test_a_cell_of_factors_starts_no_nearer_than_its_distance(name):
    shares = np.linspace(-1, 1, 2001)[1:-1]
    cells = (16 * np.log(2 + shares) / math.log(3)).astype(int)
    assert np.all(distances(Views(**{name: 0.5}))[cells] <= np.abs(shares))


@pytest.mark.parametrize(
    ("first", "verdicts", "proved"),
    [
        (15, [[1, 0]] * 30, True),
        (15, [[1, 0]] * 30 + [[0, 0]] * 99, True),
        (15, [[0, 0]] * 99 + [[1, 0]] * 30, False),
        (15, [[2, 1]] * 30, False),
        (8, [[1, 1]] * 30, True),
        (8, [[1, 0]] * 30, False),
        (7, [[2, 1]] * 30, False),
    ],
)
def test_both_checks_count_every_probe_that_a_window_may_hold(first, verdicts, proved):
    """Radius 1/8 needs the changes' cells 7 and 8, whose windows lie in the cells 7 to 24."""
    seen = evidence([16], [[first]] * len(verdicts), verdicts)
    assert (seen.curve(Views(rotation=8), math.inf).radius() >= 0.125) == proved
    sizes = {"rotation": 8, "zoom": 0, "brightness": 0}
    header = {
        "alpha": 0.001,
        "noise": {"name": "views", "parameters": sizes | {"sigma": 1}},
        "threat": {"name": "retaken", "parameters": sizes},
    }
    row = {"prediction": 0, "radius": 0.125, "evidence": {"parameters": attrs.asdict(seen)}}
    assert proofs.unproved(header, row, prove_window) == (None if proved else proofs.FALSE)
