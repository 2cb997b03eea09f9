import csv
import json

import attrs
import pytest
from scipy import stats

import rsframe as rs
from helpers import ROOT

ROWS = [
    rs.Row(0, 1, 1, 0.99999, 10),
    rs.Row(1, 1, 1, 0.25, 30),
    rs.Row(2, 1, 0, 2.0, 10),
    rs.Row(3, 1, None, 0.0, 10),
]
RUN = rs.Run(name="a", rows=ROWS, complete=True)
BETTER = rs.Run(name="b", rows=[row._replace(radius=2 * row.radius) for row in ROWS], complete=True)


def figures(*runs, radii=(0, 0.25, 0.5)):
    return json.loads(rs.report(runs, radii=radii, format="json"))


def test_the_figures():
    (found,) = figures(RUN)
    assert found["certified_accuracy"] == [0.5, 0.5, 0.25]
    assert (found["abstention_rate"], found["queries"], found["points"]) == (0.25, 15, 4)
    assert found["average_radius"] == pytest.approx(1.24999 / 4)
    assert found["interval"][2] == pytest.approx(stats.binomtest(1, 4).proportion_ci(0.95))
    assert " 0.999\n" in rs.report(attrs.evolve(RUN, rows=ROWS[:1]))


def test_an_early_stop_gives_figures_only_at_its_radii():
    (found,) = figures(attrs.evolve(RUN, stop_at=(0.25,)))
    assert found["certified_accuracy"] == [None, 0.5, None] and found["average_radius"] is None


def test_the_best_is_taken_only_among_comparable_runs():
    narrow = attrs.evolve(RUN, header={"sigma": 0.25})
    wide = attrs.evolve(BETTER, header={"sigma": 0.5})
    assert [one["best"][2] for one in figures(narrow, wide)] == [False, True]
    for change in ({"norm": 1}, {"assumptions": ("Flat.",)}, {"complete": False}):
        assert "best" not in rs.report([narrow, attrs.evolve(wide, **change)])


@pytest.mark.parametrize("format", ["table", "markdown", "latex"])
def test_caveats_are_marked(format):
    text = rs.report(
        [RUN, attrs.evolve(RUN, name="b", rows=ROWS[:2], complete=False)], format=format
    )
    assert "b (unfinished, different inputs)" in text


@pytest.mark.parametrize("format", ["table", "markdown", "latex", "csv", "json"])
def test_the_assumption_is_in_every_table(format):
    text = rs.report(ROOT / "tests/runs/format1/prior.jsonl", format=format)
    assert "form a cone" in text and "refuted" in text


def test_names_stay_text(tmp_path):
    def shown(name, format):
        return rs.report(attrs.evolve(RUN, name=name), format=format, plot=tmp_path / "a.svg")

    assert r"a\|b\_\*c\* &lt;i&gt;\\n" in shown("a|b_*c* <i>\n", "markdown")
    assert r"{[}1{]} 5\% \$\textbackslash{}x\_\$ \&" in shown(r"[1] 5% $\x_$ &", "latex")
    assert list(csv.reader(shown('=f("a", 1)', "csv").splitlines()))[1][0] == '\'=f("a", 1)'
    assert r"\x1b[2J" in shown("\x1b[2J", "table") and "007" in shown("007", "table")


@pytest.mark.parametrize("show", ["radii", "classes"])
@pytest.mark.parametrize("format", ["table", "markdown", "latex"])
def test_unfinished_training_is_told(format, show):
    early = attrs.evolve(RUN, unfinished_training="epoch 1 of 50")
    assert "epoch 1 of 50" in rs.report(early, format=format, show=show)
    assert "epoch 1 of 50" in rs.compare(RUN, early).text(format)
    assert "epoch" not in rs.report(RUN, format=format, show=show)
    assert figures(early)[0]["unfinished_training"] == "epoch 1 of 50"


def test_a_spreadsheet_has_the_figures_of_the_json():
    (row,), (found,) = (
        csv.DictReader(rs.report(RUN, radii=[0.5], format="csv").splitlines()),
        figures(RUN),
    )
    assert (row["run"], row["points"], row["certified_accuracy@0.5"]) == ("a", "4", "0.25")
    assert [float(row["low@0.5"]), float(row["high@0.5"])] == found["interval"][2]
    assert float(row["average_radius"]) == found["average_radius"]
