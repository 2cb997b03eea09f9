"""A plugin's task that names only its measure is reported truly, from the rows' own radii."""

import csv
import io
import json

import pytest
from matplotlib.figure import Figure
from scipy import stats

import rsframe as rs
from rsframe.registry import Registry

SHARES = {0: 3 / 5, 0.5: 2 / 5, 1: 1 / 5}


class Tags(rs.Task):
    name, measure = "tags", "share with all tags right"
    default_certifier = default_rule = "none"

    def checked(self, output, count):
        return output

    def correct_radius(self, certificate, target):
        return None


Tags.__abstractmethods__ = frozenset()  # Reports call none of the others.


class Plugin:
    @rs.hookimpl
    def rsframe_tasks(self):
        return {"tags": Tags}


def written(path, task, radii):
    """Each input is certified up to 2, but right only up to its radius. The last one abstains."""
    made_up = {"name": "made-up", "parameters": {}}
    header = {"format": 3, "task": task, "noise": made_up, "certifier": made_up, "norm": 2}
    header |= {"alpha": 0.001, "stop_at": None, "assumptions": [], "preprocessing": {}}
    lines = [header | {"claim": "no tag changes"}]
    for k, radius in enumerate([*radii, None]):
        row = {"index": k, "label": None, "target": [1, k % 2], "correct_radius": radius}
        row |= (
            {"prediction": 0, "radius": 2} if k < len(radii) else {"prediction": None, "radius": 0}
        )
        row |= {"samples": 9, "seconds": 1, "digest": f"d{k}", "assumptions": [], "planned": 5}
        lines.append(row | {"chosen": [0, 5, 1], "data_size": 5})
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.fixture
def run(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("rsframe.models.task.registry", lambda: Registry([("tags", Plugin)]))
        return rs.load_run(written(tmp_path / "a.jsonl", "tags", [0.2, 0.7, 1.5, None]))


def test_figures_count_the_radius_against_the_target(run):
    (found,) = json.loads(rs.report(run, radii=SHARES, format="json"))
    (cells,) = csv.DictReader(io.StringIO(rs.report(run, radii=SHARES, format="csv")))
    assert found["task"] == "tags" and found["certified_accuracy"] == [*SHARES.values()]
    assert [float(cells[f"certified_accuracy@{r}"]) for r in SHARES] == [*SHARES.values()]
    assert found["interval"][0][0] == pytest.approx(stats.beta.ppf(0.025, 3, 3), abs=1e-6)
    assert found["average_radius"] == pytest.approx(2.4 / 5) and found["abstention_rate"] == 1 / 5
    assert found["smoothed_accuracy"] is None and run.coverage([2]) == [4 / 5]


def test_the_table_the_page_and_the_plot_name_the_measure_and_the_claim(run):
    for format in "table", "html":
        text = rs.report(run, radii=SHARES, format=format).lower()
        assert Tags.measure in text and "no tag changes" in text and "40.0%" in text
        assert "cohen" not in text and "taken for" not in text
    axes = rs.plot(run, ax=Figure().subplots())
    assert Tags.measure in axes.get_ylabel() and [0.7, 40] in axes.lines[0].get_xydata().tolist()


def test_runs_are_compared_input_by_input(run, tmp_path):
    found = rs.compare(run, written(tmp_path / "b.jsonl", "tags", [1, 1, 0.1, 1]), radii=[0.5])
    assert (found.gained, found.lost, found.measure) == ((2,), (1,), Tags.measure)


@pytest.mark.parametrize("show", ["classes", "p_a"])
def test_views_of_classes_are_refused(run, show):
    with pytest.raises(ValueError, match="tags"):
        rs.report(run, show=show)


def test_a_file_whose_task_is_not_installed_is_not_called_damaged(tmp_path):
    with pytest.raises(ValueError, match="absent") as error:
        rs.load_run(written(tmp_path / "a.jsonl", "absent", [1]))
    assert "is damaged" not in str(error.value)
