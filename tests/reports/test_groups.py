import json
import shutil
import subprocess

import attrs
import numpy as np
import pytest
from matplotlib.figure import Figure

import rsframe as rs


def run(radii, sigma=0.5, seed=0, weights="w", data="d", n=100, **fields):
    noise = {"name": "gaussian", "parameters": {"sigma": sigma}}
    header = {"noise": noise, "seed": seed, "weights": weights, "certifier": {"n": n}}
    rows = [rs.Row(k, 1, 1, radius, digest=f"{data}{k}") for k, radius in enumerate(radii)]
    return rs.Run(name=f"{sigma}-{seed}", rows=rows, header=header, **fields)


# At r = 1 the luckiest seed is a wide one, but the narrow ones have the higher mean.
NARROW = [run([1, 1, 1, 0], 0.25, 0), run([1, 1, 0, 0], 0.25, 1)]
WIDE = [run([2, 2, 2, 2], 1, 0), run([0, 0, 0, 0], 1, 1, "retrained")]


def figures(runs):
    return json.loads(rs.report(runs, radii=[1, 2], format="json"))


def test_seeds_are_averaged():
    (found,) = figures({"A": NARROW})
    assert (found["certified_accuracy"], found["interval"]) == ([0.625, 0], [None, None])
    assert found["deviation"] == pytest.approx([0.25 / 2**0.5, 0])
    assert "62.5% ± 17.7" in rs.report({"A": NARROW}, radii=[1])


def test_the_envelope_is_of_the_means():
    (found,) = figures({"A": NARROW + WIDE})
    assert (found["certified_accuracy"], found["average_radius"]) == ([0.625, 0.5], None)
    assert found["deviation"] == pytest.approx([0.25 / 2**0.5, 1 / 2**0.5])
    assert (found["chosen"], found["sigma"]) == (["σ = 0.25", "σ = 1"], "0.25, 1")
    assert "no single classifier" in rs.report({"A": NARROW + WIDE})


def test_a_group_has_figures_only_where_all_its_runs_do():
    (found,) = figures({"A": [NARROW[0], attrs.evolve(WIDE[0], stop_at=(2.0,))]})
    assert found["certified_accuracy"] == [None, 1]


@pytest.mark.parametrize(
    "other, word",
    [
        ({"data": "e"}, "inputs differ"),
        ({"norm": 1}, "norms differ"),
        ({"threat": "rotation"}, "threats differ"),
        ({"assumptions": ("Flat.",)}, "assumptions differ"),
        ({"n": 200}, "different certifiers"),
        ({"seed": 0}, "the same run"),
        ({"invalid": "why"}, "invalid"),
    ],
)
def test_a_group_of_unlike_runs_is_refused(other, word):
    with pytest.raises(ValueError, match=word):
        rs.report({"A": [run([1]), run([1], **{"seed": 1} | other)]})


def test_the_best_is_no_lucky_seed_and_spans_no_other_data():
    def picked(runs):
        return [one["best"][0] for one in figures(runs)]

    assert picked([NARROW[0], WIDE[0]]) == [False, True]
    assert picked({"plain": WIDE[0], "consistency": WIDE[1]}) == [True, False]
    assert not any(picked({"first": NARROW[0], "second": NARROW[1]}))
    for runs in (NARROW, WIDE, [*NARROW, WIDE[0]], [NARROW[0], run([2] * 4, 1, data="e")]):
        assert not any(picked(runs)) and "best" not in rs.report(runs).split()


def test_the_plot_has_the_envelope_and_its_band():
    axes = Figure().subplots()
    assert rs.plot({"_A $": NARROW + WIDE}, ax=axes) is axes
    assert axes.lines[0].get_xydata().tolist() == [[0, 100], [1, 62.5], [2, 50], [2.1, 0]]
    edges = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert np.isclose(edges, 62.5 + 25 / 2**0.5).any()
    rs.plot(NARROW[1], ax=axes)
    assert len(axes.get_legend().get_texts()) == 2 and axes.get_xlim() == (0, 2.1)
    assert axes.lines[0].get_color() != axes.lines[1].get_color()


@pytest.mark.parametrize("count, name", [(6, "x" * 30), (12, "run"), (12, "long name " * 6)])
def test_the_legend_is_small(count, name, monkeypatch, tmp_path):
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda self, *_, **__: drawn.append(self))
    rs.report({f"{name}{k}": run([k], k + 1) for k in range(count)}, plot=tmp_path / "a.png")
    (figure,) = drawn
    figure.draw_without_rendering()
    box, whole = (
        (figure.subfigs[0].legends or [figure.axes[0].get_legend()])[0].get_window_extent(),
        figure.bbox,
    )
    assert box.width * box.height < 0.2 * whole.width * whole.height and box.width < whole.width


def log(path, *radii, more=""):
    rows = "".join(f"{k}\t1\t1\t{r}\t{more}\n" for k, r in enumerate(radii))
    path.write_text(f"idx\tlabel\tpredict\tradius\t{'sigma' if more else 'time'}\n{rows}")
    return path


@pytest.mark.parametrize(
    "first, second, top, share",
    [
        ("seed0", "seed1", 1.0, 0.5),
        ("sigma_0.50_a", "sigma_0.5_b", 1.0, 0.5),
        ("sigma_0.50", "sigma_0.45", 1.95, 0.75),
    ],
)
def test_logs_of_seeds_give_their_mean_and_of_sigmas_their_envelope(
    tmp_path, first, second, top, share
):
    logs = [log(tmp_path / first, 2, 0, 0, 0), log(tmp_path / second, top, 1, 1, 0)]
    assert figures({"A": logs})[0]["certified_accuracy"][0] == share
    assert ("best" in rs.report(logs).split()) == (share == 0.75)


@pytest.mark.parametrize("top", [2, 1.6, 1])
def test_logs_that_may_be_seeds_or_sigmas(tmp_path, top):
    with pytest.raises(ValueError, match=r"sigma_0\.25"):
        rs.report({"A": [log(tmp_path / "a", 2, 0), log(tmp_path / "b", top, 1)]})
    assert not any(one["best"][0] for one in figures([tmp_path / "a", tmp_path / "b"]))
    assert figures({"A": tmp_path / "a", "B": tmp_path / "b"})[1]["best"][0]
    stated = [log(tmp_path / "a", 2, 0, more="0.5"), log(tmp_path / "b", 1.6, 1, more="0.4")]
    assert figures({"A": stated})[0]["chosen"] == ["σ = 0.4", "σ = 0.5"]


def test_a_log_beside_a_run_file_may_be_another_seed(tmp_path):
    (found,) = figures({"A": [NARROW[0], log(tmp_path / "sigma_0.25", 1, 1, 0, 0)]})
    assert found["certified_accuracy"] == [0.625, 0]


PAPER = {r"latex:Ours ($\beta=1$)": WIDE[0], "5% $x_$ α": NARROW, "C": run([1], norm=np.inf)}


def test_a_table_for_a_paper():
    text = rs.report(PAPER, radii=[1], format="latex", intervals=False)
    assert r"Ours ($\beta=1$) & $\ell_2$ & 4 & 1 & \textbf{100.0\%} & " in text
    assert r"5\% \$x\_\$ $\alpha$ & $\ell_2$ & 4 & 0.25 & 62.5\% $\pm$ 17.7 & " in text
    assert r"$\ell_\infty$" in text and "interval" not in text
    assert r"\textbf{100.0\%} (39.8--100.0)" in rs.report(PAPER, radii=[1], format="latex")
    assert r"latex:\$x\$" in rs.report(attrs.evolve(WIDE[0], name="latex:$x$"), format="latex")
    brief = rs.report({"A": NARROW}, brief=True)
    assert "abstentions" not in brief and "over 4 inputs" in brief and "ℓ2" in brief


def test_a_block_for_each_sigma():
    other = [run([2, 1, 1, 1], 0.25, weights="o"), run([1, 0, 0, 0], 1, weights="o")]
    methods = {"A": NARROW + WIDE, "B": other}
    text = rs.report(methods, radii=[1, 2], show="sigmas", format="latex", intervals=False)
    rows = [line for line in text.splitlines() if "&" in line or line == r"\midrule"][2:]
    assert rows == [
        r"0.25 & A & 0.625 $\pm$ 0.177 & 62.5\% $\pm$ 17.7 & 0.0\% $\pm$ 0.0 \\",
        r" & B & \textbf{1.25} & \textbf{100.0\%} & \textbf{25.0\%} \\",
        r"\midrule",
        r"1 & A & \textbf{1.0} $\pm$ 1.414 & \textbf{50.0\%} $\pm$ 70.7 "
        r"& \textbf{50.0\%} $\pm$ 70.7 \\",
        r" & B & 0.25 & 25.0\% & 0.0\% \\",
        r"\midrule",
        r"envelope & A &  & 62.5\% $\pm$ 17.7 & \textbf{50.0\%} $\pm$ 70.7 \\",
        r" & B &  & \textbf{100.0\%} & 25.0\% \\",
    ]
    found = json.loads(rs.report(methods, show="sigmas", format="json"))
    assert [one["block"] for one in found[::2]] == ["0.25", "1", "envelope"]


def test_a_paper_gets_no_advice_on_flags():
    runs = [attrs.evolve(one, representative=False, failures={3: "why"}) for one in NARROW]
    assert all(word in rs.report(runs) for word in ("--group", "--sample", "verify"))
    for text in (rs.report(runs, format="latex"), rs.compare(*runs).text("latex")):
        assert "-{}-" not in text and "verify" not in text and "sorted data" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_tables_compile(tmp_path):
    tables = [rs.report(PAPER | {"D": NARROW + WIDE}, format="latex", plot=tmp_path / "a.svg")]
    tables += [rs.report(PAPER, format="latex", show="classes"), rs.compare(*WIDE).text("latex")]
    tables.append(rs.report({"A": NARROW + WIDE, "B": WIDE[0]}, format="latex", show="sigmas"))
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "a.tex").write_text("\n".join([start, *tables, r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "a.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
