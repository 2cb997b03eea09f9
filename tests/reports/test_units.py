"""Radii in different units never meet."""

import csv
import json
import math

import attrs
import numpy as np
import pytest
from matplotlib.figure import Figure

import rsframe as rs
from rsframe_gaussian import Gaussian
from rsframe_image import Brightness


def run(name, scale=1.0, data="", **fields):
    rows = [rs.Row(k, 1, 1, scale * k, digest=(data and f"{data}{k}") or None) for k in range(4)]
    return rs.Run(name=name, rows=rows, complete=True, **fields)


PIXELS = run("first", data_range=(0, 1))
OTHERS = {
    "ℓ∞": run("second", 10, norm=math.inf),
    "degrees": run("second", 10, threat="a turn", units="degrees"),
    "-2.1 to 2.6": run("second", 10, data_range=(-2.1, 2.6)),
    "0 to 255": run("second", 10, data_range=(0, 255)),
    "0.25": run("second", 10, threat="a patch", units="the input's units", extra=0.25),
}
each_other = pytest.mark.parametrize("word, other", OTHERS.items())


@each_other
@pytest.mark.parametrize("show", ["radii", "classes"])
def test_each_unit_has_the_table_that_it_would_have_alone(word, other, show):
    for format in ("table", "markdown", "latex"):
        alone = [rs.report(one, format=format, show=show) for one in (PIXELS, other)]
        both = rs.report([PIXELS, other], format=format, show=show)
        assert both.startswith(alone[0]) and both.endswith(alone[1])
    assert word in rs.report(other, show=show, brief=True)
    assert "from 0 to 1" in rs.report(PIXELS, show=show, brief=True)


@each_other
def test_no_best_envelope_or_comparison_spans_two_units(word, other):
    third = run("third", 2)
    found = json.loads(rs.report({"a": PIXELS, "b": other, "c": third}, radii=[4], format="json"))
    assert [(one["run"], *one["best"]) for one in found] == [
        ("a", False),
        ("b", False),
        ("c", True),
    ]
    with pytest.raises(ValueError, match="different units"):
        rs.report({"both": [PIXELS, other]})
    with pytest.raises(ValueError, match=f"different units.*{word}"):
        rs.compare(PIXELS, other)


@each_other
def test_no_column_of_a_spreadsheet_holds_two_units(word, other):
    rows = list(csv.DictReader(rs.report([PIXELS, other], radii=[2], format="csv").splitlines()))
    for start in ("certified_accuracy@2", "average_radius "):
        one, two = (key for key in rows[0] if key.startswith(start))
        assert [[bool(row[key]) for key in (one, two)] for row in rows] == [[1, 0], [0, 1]]
        assert word in two


@each_other
def test_an_axis_takes_one_unit(word, other):
    axes = Figure().subplots()
    with pytest.raises(ValueError, match="different units"):
        rs.plot([PIXELS, other], ax=axes)
    rs.plot(PIXELS, ax=axes)
    with pytest.raises(ValueError, match="different units"):
        rs.plot(other, ax=axes)
    axes.clear()
    assert len(rs.plot(other, ax=axes).lines) == 1


def test_a_plot_has_a_panel_for_each_unit(tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda self, *_, **__: drawn.append(self))
    rs.report([PIXELS, OTHERS["degrees"], run("third")], plot=tmp_path / "a.pdf")
    left, right = drawn[0].axes
    assert [line.get_label() for line in left.lines] == ["first", "third"]
    assert "a turn, in degrees" in right.get_xlabel() and left.get_xlim()[1] < 4


def test_an_older_file_has_the_scale_of_a_run_over_its_inputs():
    new = run("new", data="x", data_range=(-3, 3))
    assert rs.compare(run("old", data="x"), new).points == 4
    for other in (run("log"), run("old", data="y"), attrs.evolve(new, threat="a patch")):
        with pytest.raises(ValueError, match="different units"):
            rs.compare(other, new)


def test_a_plot_replaces_no_other_file(tmp_path):
    (tmp_path / "a.pdf").write_text("notes")
    with pytest.raises(FileExistsError):
        rs.report(PIXELS, plot=tmp_path / "a.pdf")
    assert (tmp_path / "a.pdf").read_text() == "notes"


CAMERA = {
    "norm": math.inf,
    "threat": "camera rotation with zoom",
    "units": "multiples of rotation 10° with zoom 3%",
    "per_unit": {"rotation up to ±{}°": 10.0, "zoom up to ±{}%": 3.0},
}


def test_a_camera_reads_in_plain_words():
    noisy = run("noisy", extra=0.1, **CAMERA)
    for text in (rs.report(noisy, radii=[0.7]), str(rs.compare(noisy, noisy, radii=[0.7]))):
        assert "r = 0.7 (±7°, ±2.1%)" in text and "ℓ∞" not in text and "{}" not in text
        assert "±10°, together with zoom up to ±3%" in text and "ℓ2 length up to 0.1" in text
    axes = rs.plot(noisy, ax=Figure().subplots())
    assert "0.1" in axes.get_xlabel() and "2\n±20°\n±6%" in [
        tick.get_text() for tick in axes.get_xticklabels()
    ]
    with pytest.raises(ValueError, match="extra"):
        rs.compare(noisy, run("still", **CAMERA))


def test_sizes_in_a_table_s_columns_come_with_no_range_over_all_columns():
    header = {"data": {"stored_as": "table"}, "preprocessing": {}}
    terms = {"threat": "the features age", "per_unit": {"age": 1.0}, "data_range": (0, 79)}
    first = rs.Run(name="table", rows=PIXELS.rows, complete=True, header=header, **terms)
    divided = attrs.evolve(first, header=header | {"preprocessing": {"divided_by": 10}})
    assert "own units" in rs.report(first) and "0 to 79" not in rs.report(first)
    assert "0 to 79" in rs.report(divided)


def test_a_verdict_gives_a_subspaces_radius_in_its_own_terms(tmp_path):
    """An offset t on all 16 pixels has the length 4t, so radius 2 allows ±0.5."""
    certifier = rs.NC(Gaussian(0.1), threat=Brightness(), probes=(), n=100)
    h = rs.FunctionClassifier(lambda batch: (batch.mean((1, 2, 3)) > 9) * 1)
    found = rs.run(certifier, h, [(np.zeros((1, 4, 4)), 0)], out=tmp_path / "a", progress=False)
    with pytest.raises(rs.RequirementNotMet, match=r"±0\.5 "):
        rs.report(found, require="0.5@2")
