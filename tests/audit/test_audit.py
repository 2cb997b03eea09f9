"""Forged files. Each forgery has the radius that its counts give, so only the plan betrays it."""

import copy

import attrs
import numpy as np
import pytest
from click.testing import CliRunner

import rsframe as rs
from helpers import below, linear, points, read_lines, write_lines
from rsframe.cli import main
from rsframe.numerics.arrays import input_digest
from rsframe.specs.description import describe
from rsframe_cone import Cone, ConePrior
from rsframe_gaussian import Gaussian
from rsframe_image import Camera
from rsframe_uniform import UniformBall, UniformCube

GAUSSIAN, BALL = Gaussian(0.5), UniformBall(sigma=0.5)
CLASSICAL = rs.NC(GAUSSIAN, probes=(), n=1000)
EARLY = rs.NC(GAUSSIAN, probes=(), n=10_000, stop_at=[0.25])
LISTED = rs.NC(GAUSSIAN, probes=[Gaussian(0.7)], n=2000)
DESIGNED = rs.NC(BALL, n=4000)
PRIOR = rs.NCP(BALL, ConePrior(theta=1, apex=(0.2, 0.4), offset=0), n=2000)


def written(tmp_path, certifier=CLASSICAL, h=None, pairs=None, **options):
    out = tmp_path / "run.jsonl"
    rs.run(certifier, h or below(1), pairs or points(), out=out, seed=0, progress=False, **options)
    return out


def edit(index, **changes):
    return lambda seen: seen[index].update(changes)


def more_votes(index, count):
    def change(seen):
        seen[index].update(hits=seen[index]["hits"] + count, n=seen[index]["n"] + count)

    return change


def split_later(seen):
    seen[0]["alpha"], seen[1]["alpha"] = 0.00099, 0.00001


FORGERIES = [
    (CLASSICAL, more_votes(0, 50), "votes"),
    (CLASSICAL, more_votes(0, -50), "votes"),
    (CLASSICAL, edit(0, noise=describe(Gaussian(0.6))), "noises"),
    (CLASSICAL, lambda seen: (seen[0].update(alpha=0.0005), seen.append(seen[0])), "noises"),
    (EARLY, more_votes(0, 1), "votes"),
    (EARLY, edit(0, alpha=0.0005), "risk"),
    (LISTED, split_later, "risk"),
    (LISTED, edit(0, two_sided=False), "two_sided"),
    (LISTED, lambda seen: seen.pop(), "noises"),
    (DESIGNED, edit(0, noise=describe(UniformBall(sigma=0.9))), "probe"),
    (DESIGNED, lambda seen: (seen[0].update(alpha=0.001), seen.__delitem__(slice(1, 9))), "noises"),
    (DESIGNED, lambda seen: seen[1].update(hits=seen[0]["hits"], n=seen[0]["n"]), "hedge"),
    (DESIGNED, lambda seen: seen[1].update(hits=seen[1]["n"] - 900), "hedge"),
    (rs.Best(CLASSICAL, EARLY), edit(0, alpha=0.002), "no member"),
    (rs.Best(CLASSICAL, rs.Best(EARLY, LISTED)), edit(0, alpha=0.002), "no member"),
    (rs.Best(EARLY, attrs.evolve(EARLY, n=9000)), edit(0, alpha=0.001), "no member"),
    (rs.Best(CLASSICAL, rs.PC(GAUSSIAN)), more_votes(0, 50), "no member"),
    (PRIOR, split_later, "risk"),
    (
        PRIOR,
        edit(1, noise={"name": "tabulated", "parameters": {"radii": [3], "levels": [0]}}),
        "NCP",
    ),
]


@pytest.mark.parametrize("certifier, change, word", FORGERIES)
def test_a_row_that_its_certifier_cannot_have_made(tmp_path, certifier, change, word):
    maker = CLASSICAL if "PC(" in repr(certifier) else certifier
    h = Cone(1.0, 0.3) if certifier is PRIOR else None
    header, row = read_lines(written(tmp_path, maker, h, [(np.zeros(3), 1)]))
    header["certifier"] = describe(certifier)
    assert rs.verify(write_lines(tmp_path / "honest", [header, row]))
    change(row["evidence"]["observations"])
    forged = write_lines(tmp_path / "forged", [header, row | {"radius": 1e-3}])
    ((_, why),) = rs.verify(forged).faults
    assert word in why


@pytest.mark.parametrize("changes", [{"n": 126}, {"alpha": 0.0005}])
def test_a_grid_keeps_to_its_plan(tmp_path, changes):
    grid = rs.GridNC(UniformCube(radius=1), cells=4, reach=0.5, n=2000)
    header, row = read_lines(written(tmp_path, grid, pairs=points(1, 2)))
    row["evidence"].update(changes)
    forged = write_lines(tmp_path / "forged", [header, row | {"radius": 1e-3}])
    assert "planned" in rs.verify(forged).faults[0][1]


@attrs.frozen
class Halved(rs.NC):
    def certify(self, h, x, *, seed=None):
        return rs.NC(self.noise, probes=(), n=self.n // 2).certify(h, x, seed=seed)


@pytest.mark.parametrize("classes", [[Halved], []])
def test_an_unknown_member_of_best_spends_only_its_own_risk(tmp_path, classes):
    out = written(tmp_path, rs.Best(Halved(GAUSSIAN, n=4000), CLASSICAL), max=1)
    assert rs.verify(out, classes=classes)
    header, row = read_lines(out)
    row["evidence"]["observations"][0]["alpha"] = 0.002
    assert not rs.verify(write_lines(out, [header, row]), classes=classes)


def notes(path, **options):
    return " ".join(rs.verify(path, **options).notes)


def test_the_verdict_says_what_was_not_checked(tmp_path):
    out = written(tmp_path, skip=2)
    assert "covers 3 of the data's 6" in notes(out) and "missing" not in notes(out)
    assert "(--data)" in notes(out) and "(--model)" in notes(out, data=points())
    assert "Not checked" not in notes(out, data=points(), model=below(1))


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("dropped", [0, 2])
def test_a_dropped_row_is_named(tmp_path, dropped, released):
    header, *rows = read_lines(out := written(tmp_path))
    for row in rows:
        row["planned"] = 5
        if released:
            del row["chosen"], row["data_size"]
    write_lines(out, [header, *rows[:dropped], *rows[dropped + 1 :]])
    assert f"missing: {dropped}." in notes(out) and not rs.verify(out)
    assert rs.verify(out, partial=True)


def test_the_command_fails_an_unfinished_run_unless_it_is_partial(tmp_path):
    out = written(tmp_path, max=4)
    assert CliRunner().invoke(main, ["verify", str(out)]).exit_code == 0
    write_lines(out, read_lines(out)[:-1])
    done = CliRunner().invoke(main, ["verify", str(out)])
    assert done.exit_code and "--partial" in done.output and "missing: 3." in done.output
    assert CliRunner().invoke(main, ["verify", str(out), "--partial"]).exit_code == 0


@pytest.mark.parametrize(
    "change, word",
    [
        ({}, "its counts certify class 1"),
        ({"evidence": None}, "lacks the evidence"),
        ({"evidence": None, "skipped": True}, "skipped"),
        ({"evidence": {"dim": 3, "label": 1, "observations": "none"}}, "counts"),
        ({"samples": 5}, "queries"),
    ],
)
def test_a_wrong_class_cannot_pass_for_an_abstention(tmp_path, change, word):
    header, row = read_lines(out := written(tmp_path, pairs=[(np.zeros(3), 0)]))
    write_lines(out, [header, row | {"prediction": None, "radius": 0} | change])
    assert word in rs.verify(out).faults[0][1]


def test_a_copied_row_is_named(tmp_path):
    header, *rows = read_lines(out := written(tmp_path))
    rows[4] = rows[1] | {"index": 4}
    assert "repeated, in 1 further rows: 1 = 4" in notes(write_lines(out, [header, *rows]))
    assert rs.verify(out, data=points()).faults == ((4, "its input is not the data's"),)
    with pytest.raises(ValueError, match="only once"):
        rs.verify(write_lines(out, [header, *rows, rows[0]]))


def test_a_changed_label_is_found_in_the_data(tmp_path):
    pairs = [*points(5), (np.zeros(3), 0)]
    header, *rows = read_lines(out := written(tmp_path, pairs=pairs))
    rows[5]["label"] = 1
    assert "label is 1" in rs.verify(write_lines(out, [header, *rows]), data=pairs).faults[0][1]


@pytest.mark.parametrize("backend", [None, "numpy"])
def test_invented_votes_are_found_with_the_model(tmp_path, backend):
    h = rs.TorchClassifier(linear())
    out = written(tmp_path, attrs.evolve(CLASSICAL, backend=backend), h)
    assert "6 gave the same counts" in notes(out, data=points(), model=h, redraw=9)
    header, *rows = read_lines(out)
    rows[3] = copy.deepcopy(rows[3]) | {
        key: rows[2][key] for key in ("evidence", "radius", "votes")
    }
    assert rs.verify(write_lines(out, [header, *rows]), data=points())
    ((index, why),) = rs.verify(out, data=points(), model=h, redraw=9).faults
    assert index == 3 and "drawn again" in why
    with pytest.raises(ValueError, match="weights differ"):
        rs.verify(out, data=points(), model=rs.TorchClassifier(linear(1.1)))


def test_proofs_are_counted_with_the_reasons_for_the_rest(tmp_path):
    verdict = rs.verify(written(tmp_path), prove=True)
    assert verdict and verdict.proved == 6
    (tmp_path / "run.jsonl").unlink()
    verdict = rs.verify(written(tmp_path, rs.NC(GAUSSIAN, n=4000), below(9), max=1), prove=True)
    assert not (verdict or verdict.faults or verdict.proved)
    assert "Not proved in 1 of the rows" in verdict.notes[-1]


def test_an_abstention_is_no_proof(tmp_path):
    pairs = [(np.eye(3)[0], 1), (np.zeros(3), 1)]
    verdict = rs.verify(written(tmp_path, pairs=pairs, max=1), prove=True)
    assert not verdict and (verdict.proved, verdict.certificates) == (0, 0)
    verdict = rs.verify(written(tmp_path, pairs=pairs), prove=True)
    assert verdict and (verdict.proved, verdict.certificates) == (1, 1)


def test_a_covers_reaches_are_checked_against_the_data(tmp_path):
    image = np.random.default_rng(0).random((1, 6, 6)) / 4
    certifier = rs.CoverNC(GAUSSIAN, threat=Camera(rotation=5), extra=0.1, n=3000, stop_at=[1])
    header, row = read_lines(out := written(tmp_path, certifier, pairs=[(image, 1)]))
    assert rs.verify(out, data=[(image, 1)], model=below(1), prove=True) and row["radius"] >= 1
    assert (
        "are proved, given the stored reaches"
        in CliRunner().invoke(main, ["verify", str(out), "--prove"]).output
    )
    for stage, counts in enumerate([{"0": 100}, {"1": 5}]):
        forged = copy.deepcopy(row)
        forged["votes"][stage]["counts"] = counts
        assert "vote" in rs.verify(write_lines(out, [header, forged])).faults[0][1]
    write_lines(out, [header, row | {"digest": input_digest(4 * image)}])
    assert "reach" in rs.verify(out, data=[(4 * image, 1)]).faults[0][1]
    with pytest.raises(ValueError, match="extra"):
        rs.verify(write_lines(out, [header | {"extra": 0.5}, row]))


def test_a_smaller_dimension_is_found_in_the_data(tmp_path):
    header, *rows = read_lines(out := written(tmp_path, attrs.evolve(CLASSICAL, norm="inf")))
    rows[0]["dim"] = rows[0]["evidence"]["dim"] = 1
    assert "different sizes" in notes(write_lines(out, [header, *rows]))
    assert "its size" in rs.verify(out, data=points()).faults[0][1]


@pytest.mark.parametrize(
    "change, word",
    [
        (lambda row: row["evidence"]["observations"][0].update(hits=1000), "votes of bound/0"),
        (lambda row: row.update(alpha=0.001), "the run's 0.002"),
        (lambda row: row.update(samples=1000), "queries"),
    ],
)
def test_a_row_agrees_with_itself(tmp_path, change, word):
    header, row = read_lines(out := written(tmp_path, rs.Best(CLASSICAL, CLASSICAL), max=1))
    change(row)
    assert word in rs.verify(write_lines(out, [header, row])).faults[0][1]


@attrs.frozen
class Logging(rs.NC):
    def certify(self, h, x, *, seed=None):
        return rs.NC.certify(self, h, x, seed=seed)


def test_a_subclass_has_no_plan_but_still_its_looks(tmp_path):
    certifier = Logging(GAUSSIAN, probes=(), n=10_000, stop_at=[0.25])
    header, row = read_lines(out := written(tmp_path, certifier, max=1))
    assert "plan of Logging" in notes(out, classes=[Logging])
    row["evidence"]["observations"][0]["alpha"] = 0.001
    assert not rs.verify(write_lines(out, [header, row]), classes=[Logging])


def test_a_model_that_cannot_repeat_is_not_blamed(tmp_path):
    h = rs.FunctionClassifier(
        lambda z: (z[:, 0] < np.random.default_rng().normal(1, 0.5, len(z))) * 1, stochastic=True
    )
    verdict = rs.verify(
        written(tmp_path, CLASSICAL, h, points(6)[::-1]), data=points()[::-1], model=h, redraw=6
    )
    assert "does not repeat" in " ".join(verdict.notes)


def test_data_without_labels_is_refused_and_the_rows_are_not_blamed(tmp_path):
    out = written(tmp_path)
    with pytest.raises(ValueError, match="--label-column"):
        rs.verify(out, data=[x for x, _ in points()])
    assert rs.verify(out, data=points())
