"""Bands and stickers, and what an exact certificate asks of the rest of the framework."""

import itertools
import runpy
import sys
from collections import Counter

import attrs
import numpy as np
import pandas
import pytest
import torch
from click.testing import CliRunner

import rsframe as rs
from helpers import IMAGES, NETWORK, ROOT, read_lines, write_lines
from rsframe import proofs, testing
from rsframe.cli import main
from rsframe_gaussian import Gaussian
from rsframe_image import Bands, Lead, Sticker, StickerNC

BANDS = Bands(2)
BRIGHT = rs.FunctionClassifier(lambda z: (z.reshape(len(z), -1).max(1) > 1.5) * 1)


def scripted(votes, width, classes=4):
    """On ones, the band at k votes `votes[k]`. One that sees the value 2 + c votes for c."""

    def scores(z):
        top = z.reshape(len(z), -1, z.shape[-1]).max(1)
        start = ((top > 0) & (np.roll(top, 1, axis=1) == 0)).argmax(1)
        said = np.where(top.max(1) > 1, top.max(1) - 2, np.array(votes)[start]).astype(int)
        return 9.0 * (said[:, None] == np.arange(classes))

    return rs.FunctionClassifier(scores), Bands(width)


def winner(votes):
    counts = Counter(vote for vote in votes if vote >= 0)
    return min(counts, key=lambda label: (-counts[label], label), default=0)


def random_votes(rng, columns):
    shares = np.roll([0.8, 0.05, 0.05, 0.0], rng.integers(4))
    return rng.choice([0, 1, 2, 3, -1], columns, p=[*shares, 0.1]).tolist()


@pytest.mark.parametrize("seed", range(30))
def test_the_radius_is_the_last_side_at_which_no_sticker_wins(seed):
    rng = np.random.default_rng(seed)
    columns, height, width = rng.integers(6, 18), rng.integers(1, 4), int(rng.integers(1, 4))
    votes = random_votes(rng, columns)
    h, noise = scripted(votes, width)
    x = np.ones((1, height, columns))
    found = StickerNC(noise).certify(h, x)

    def classes_under(side):
        stuck = []
        for start, rival in itertools.product(range(columns - side + 1), range(4)):
            stuck.append(x.copy())
            stuck[-1][..., start : start + side] = 2 + rival
        return set(rs.Smoothed(h, noise).predict_batch(stuck))

    assert (found.label, found.alpha, found.samples) == (winner(votes), 0, columns)
    assert classes_under(int(found.radius)) == {found.label}
    assert classes_under(int(found.radius) + 1) != {found.label}


@pytest.mark.parametrize("seed", range(6))
def test_every_sticker_on_a_small_picture(seed):
    """The model is a random table of all that a band shows. Stickers may hold the fill, too."""
    rng = np.random.default_rng(seed)
    table = rng.integers(3, size=997)
    weights, x = rng.integers(997, size=33), rng.integers(1, 3, size=(3, 11))
    for k in range(11):
        if rng.random() < 0.9:
            table[(x * ((np.arange(11) - k) % 11 < 2)).ravel() @ weights % 997] = 1
    h = rs.FunctionClassifier(lambda z: table[z.reshape(len(z), -1) @ weights % 997])
    found = StickerNC(BANDS).certify(h, x)
    side, stuck = min(2, int(found.radius)), []
    places = itertools.product(range(4 - side), range(12 - side))
    for (row, column), content in itertools.product(places, np.ndindex(*[3] * side**2)):
        stuck.append(x.copy())
        stuck[-1][row : row + side, column : column + side] = np.reshape(content, (side, side))
    assert side and set(rs.Smoothed(h, BANDS).predict_batch(stuck)) == {1}


def test_a_class_that_no_band_named_is_still_a_rival():
    """Six of twelve bands are met at a side of 5. The tie goes to class 0, which was never seen."""
    h = rs.FunctionClassifier(lambda z: np.full(len(z), 7))
    assert StickerNC(BANDS).certify(h, np.ones(12)).radius == 4


def test_with_no_vote_at_all_the_class_is_the_lowest():
    h, noise = scripted([-1] * 8, 2)
    found = StickerNC(noise).certify(h, np.ones(8))
    assert (found.label, found.radius, rs.Smoothed(h, noise).predict(np.ones(8))) == (0, 0, 0)


def test_the_bound_is_the_share_of_bands_that_are_left():
    found = StickerNC(BANDS).certify(BRIGHT, np.ones(12))
    assert [found.bound(side) for side in (0, 1, 1.5, 5, 99)] == [1, 10 / 12, 10 / 12, 0.5, 0]


@pytest.mark.parametrize("array", [np.array, torch.tensor])
def test_each_row_is_read_by_itself_as_logits_or_probabilities(array):
    """Read as logits, the first row would have 0.28."""
    rows = [[0.34, 0.22, 0.22, 0.22], [0.28, 0.24, 0.24, 0.24], [3, -np.inf, 0, 0], [5, 5, 5, 5]]
    assert BANDS.votes(array(rows)).tolist() == [True, False, True, False]
    assert Bands(2, threshold=0).votes(array(rows)).all()


def test_a_row_of_tokens_keeps_its_type():
    def model(tokens):
        assert tokens.dtype == np.int64 and np.all(np.sum(tokens == 9, axis=1) == 17)
        return (tokens == 7).any(1) * 1

    found = StickerNC(Bands(3, fill=9)).certify(rs.FunctionClassifier(model), np.full(20, 3))
    assert found.in_words() == "one stretch of length up to 8, anywhere and of any content"


def test_inputs_share_forward_passes():
    calls = []

    def model(z):
        calls.append(len(z))
        return z @ np.arange(32.0).reshape(16, 2) % 5

    h, xs = rs.FunctionClassifier(model), np.random.default_rng(0).random((60, 16))
    alone = [StickerNC(BANDS).certify(h, x) for x in xs]
    calls.clear()
    assert rs.Smoothed(h, BANDS).predict_batch(xs) == [one.label for one in alone]
    assert 60 * 16 in calls
    calls.clear()
    rows = rs.run(StickerNC(BANDS), h, xs).rows
    assert [(r.prediction, r.radius) for r in rows] == [(c.label, c.radius) for c in alone]
    assert calls[-1] == 60 * 16


def test_one_failure_spoils_no_other_input_of_its_group():
    h = rs.FunctionClassifier(lambda z: np.where(z.max(1, keepdims=True) == 7, np.nan, z[:, :2]))
    xs = np.ones((5, 8))
    xs[3, 4] = 7
    assert list(rs.run(StickerNC(BANDS), h, xs, keep_going=True).failures) == [3]


RANDOM = rs.FunctionClassifier(lambda z: np.random.randint(2, size=len(z)), stochastic=True)
UNDECLARED = rs.FunctionClassifier(lambda z: np.random.default_rng().random((len(z), 2)))


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: StickerNC(BANDS).certify(RANDOM, np.ones(8)), "stochastic"),
        (lambda: rs.Smoothed(RANDOM, BANDS), "stochastic"),
        (lambda: StickerNC(BANDS).certify(UNDECLARED, np.ones(8)), "from call to call"),
        (lambda: rs.NC(BANDS, norm=0), "--certifier sticker"),
        (lambda: rs.Ledger(StickerNC(BANDS), BRIGHT, np.ones(8), 0).votes(9, "a"), "not sampled"),
        (lambda: StickerNC(Gaussian(1)), "be Bands"),
        (lambda: StickerNC(attrs.frozen(type("Own", (Bands,), {}))(2)), "be Bands"),
        (lambda: rs.NC(Gaussian(1), threat=Sticker()), "be Bands"),
        (lambda: StickerNC(Bands(1)).certify(BRIGHT, np.ones((8, 8, 3))), "--channels-last"),
        (lambda: StickerNC(Bands(8)).certify(BRIGHT, np.ones(8)), "less than the 8 columns"),
        (lambda: StickerNC(BANDS).certify(BRIGHT, np.ones(10**5)), "at most 65,536"),
        (lambda: StickerNC(Bands(2, 0.5)).certify(BRIGHT, np.ones(8, int)), "whole number"),
        (lambda: Bands(0), "width"),
        (lambda: Bands(2, threshold=30), "probability"),
        (lambda: Lead(side=0), "side"),
        (lambda: Lead().check(Gaussian(1), None), "be Bands"),
    ],
)
def test_what_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_bands_conform():
    testing.check_noise(BANDS, dims=(2, 28))


@pytest.fixture
def stored(tmp_path):
    h, noise = scripted([2] * 9 + [1, -1, 2, 2, 2], 2)
    rs.run(StickerNC(noise), h, (np.ones((2, 1, 3, 14)), [2, 2]), out=tmp_path / "run.jsonl")
    return tmp_path / "run.jsonl"


def test_a_run_is_proved_and_reported_in_its_own_words(stored):
    verdict, text = rs.verify(stored, prove=True), rs.report(stored)
    assert "sigma" not in text and "bands:width" in text
    assert verdict and verdict.proved == 2
    assert "one sticker of width up to 1" in text and "ℓ0" not in text
    assert rs.load_certificate(stored, 1).radius == 4


@pytest.mark.parametrize("change", [{"radius": 5}, {"prediction": 1}, {"samples": 28}])
def test_a_changed_row_fails(stored, change):
    *lines, last = read_lines(stored)
    write_lines(stored, [*lines, last | change])
    assert [index for index, _ in rs.verify(stored).faults] == [1]


def test_the_proof_reaches_just_as_far_as_the_certificate(stored):
    header, row = read_lines(stored)[:2]
    rng = np.random.default_rng(0)
    for _ in range(150):
        votes, width = random_votes(rng, rng.integers(4, 20)), int(rng.integers(1, 4))
        h, noise = scripted(votes, width)
        found = StickerNC(noise).certify(h, np.ones(len(votes)))
        header["noise"]["parameters"]["width"] = width
        row["evidence"]["parameters"]["votes"] = votes
        row |= {"shape": [len(votes)], "prediction": found.label, "radius": found.radius}
        assert proofs.unproved(header, row) is None
        assert proofs.unproved(header, row | {"radius": found.radius + 1}) == proofs.FALSE
        assert proofs.unproved(header, row | {"prediction": found.label + 1})


def test_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = ["--model", NETWORK, "--data", str(IMAGES)]
    for arguments in (
        "train --noise bands:width=4,threshold=0.1 --epochs=4 --out=w.pt",
        "certify --weights=w.pt --max=10 --out=r.jsonl",
        "certify --weights=w.pt --max=20 --out=r.jsonl",
        "verify r.jsonl --weights=w.pt --prove",
        "predict --weights=w.pt --run=r.jsonl --max=20 --out=p.csv",
    ):
        done = CliRunner().invoke(main, [*arguments.split(), *given])
        assert done.exit_code == 0, done.output
    predicted = pandas.read_csv("p.csv")
    assert list(predicted.prediction) == [row.prediction for row in rs.load_run("r.jsonl").rows]
    assert set(predicted.queries) == {28}


def test_the_lead_is_the_certificates_own():
    """With sure votes, the term is a softplus of the worst lead."""
    votes = [2] * 9 + [1, 1, 2, 2, 2]

    class Sure(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.scores = torch.nn.Parameter(30 * torch.eye(3)[votes])

        def forward(self, z):
            return self.scores[((z > 0) & (z.roll(1, 1) == 0)).int().argmax(1)]

    def loss(weight):
        method, data = Lead(side=3, weight=weight, ramp=0), [(np.ones(14, np.float32), 2)]
        return rs.train(
            Sure(), data, Bands(2, threshold=0), method=method, epochs=1, progress=False
        )[0]

    # Four bands are met. At worst 8 votes are left for the class, 2 for class 1 and none for 0.
    worst = -np.logaddexp(-(8 - 2 - 4), -(8 - 0 - 4))
    assert loss(1) - loss(0) == pytest.approx(np.logaddexp(0, -worst / 2), abs=1e-4)


def test_no_sticker_of_the_certified_side_fools_the_recipes_model(tmp_path, monkeypatch, capsys):
    recipe, weights = ROOT / "examples/sticker_recipe.py", tmp_path / "bands.pt"
    attack = [f"--model={recipe}:BandNet", f"--weights={weights}", "--inputs=6", "--steps=3"]
    for script, *arguments in (
        [recipe, "--epochs=8", f"--out={weights}"],
        [ROOT / "examples/benchmarks/sticker_attack.py", *attack],
    ):
        monkeypatch.setattr(sys, "argv", ["", f"--data={IMAGES}", *arguments])
        runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    assert "+ 0: 0 of 6" in printed and "+ 4: 0 of 6" not in printed
