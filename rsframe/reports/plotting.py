"""The plot of certified accuracy against the radius, or against the class's probability."""

import itertools
import math
import os
import textwrap
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from rsframe.files import PathLike, save_figure
from rsframe.numerics.validation import require, require_type
from rsframe.reports import units
from rsframe.reports.breakdowns import by_probability, n0_only
from rsframe.reports.markup import NORM, latex_norm, printable
from rsframe.reports.notes import marks
from rsframe.reports.significance import largest_radius
from rsframe.reports.sources import Sources, load_groups
from rsframe.reports.summary import Summary, sharing, summarize
from rsframe.runfile.results import Run

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

# Okabe and Ito's colours; with the dashes they survive colour blindness and a grey print.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_WIDTH, _HEIGHT = 5.5, 3.6  # Of a panel, in inches.
_LEGEND_SHARE = 0.2  # The most of a panel's height that a legend below the axes may take.

# For each curve that is still on some axes: its run, and whether it shows p_a.
_DRAWN = WeakKeyDictionary["Artist", tuple[Run, bool]]()


def plot(runs: Sources, *, ax: "Axes | None" = None, show: str = "radii") -> "Axes":
    """Draw certified accuracy, or coverage if there are no labels, and return the axes.

    `runs` is as for `report`. `show="p_a"` draws the distribution of the class's probability
    instead. One `ax` takes radii in one unit only. Without it, pyplot makes a figure with a panel
    for each unit, and the first panel's axes are returned.
    """
    from matplotlib.axes import Axes

    require(show in ("radii", "p_a"), "show", "be radii or p_a", show)
    of_p_a = show == "p_a"
    summaries = (by_probability if of_p_a else summarize)(load_groups(runs))
    if ax is None:
        from matplotlib import pyplot

        return _draw_panels(pyplot.figure(layout="constrained"), summaries, of_p_a)[0]
    require_type("ax", ax, Axes)
    earlier = [_DRAWN[line] for line in ax.lines if line in _DRAWN]
    if any(other != of_p_a for _, other in earlier):
        raise ValueError("radii and p_a are in different units, and cannot share an axis")
    every = [run for run, _ in earlier] + [one.group.first for one in summaries]
    for a, b in itertools.combinations(every, 2):
        units.require_same(a, b, "cannot share an axis")
    _draw(ax, summaries, of_p_a)
    _legend_within(ax)
    return ax


def require_picture(path: PathLike) -> None:
    from matplotlib.backend_bases import FigureCanvasBase

    kinds = sorted(FigureCanvasBase.get_supported_filetypes())
    rule = f"end in one of {', '.join(kinds)}"
    require(Path(path).suffix.lower()[1:] in kinds, "plot", rule, str(path))


def save_plot(
    summaries: Sequence[Summary], path: PathLike, *, of_p_a: bool = False, ylabel: str | None = None
) -> None:
    require_picture(path)
    figure = figure_of(summaries, of_p_a)
    for axes in figure.axes:
        axes.set_ylabel(ylabel or axes.get_ylabel())
    save_figure(figure, path)


def figure_of(summaries: Sequence[Summary], of_p_a: bool = False) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    _draw_panels(figure, summaries, of_p_a)
    return figure


def _draw_panels(figure: "Figure", summaries: Sequence[Summary], of_p_a: bool) -> list["Axes"]:
    """A panel for each unit, two abreast. All grow to hold the longest legend."""
    tables = sharing("table", summaries)
    rows, columns = math.ceil(len(tables) / 2), min(len(tables), 2)
    figure.set_size_inches(_WIDTH * columns, _HEIGHT * rows)
    found, below = [], 0.0
    for panel, own in zip(
        figure.subfigures(rows, columns, squeeze=False).flat, tables, strict=False
    ):
        axes = panel.subplots()
        _draw(axes, own, of_p_a)
        labels = axes.get_legend_handles_labels()[1]
        if len(labels) <= 6 and max(map(len, labels)) <= 36:
            _legend_within(axes)
        else:
            below = max(below, _legend_below(axes, panel))
        found.append(axes)
    figure.set_figheight(rows * max(_HEIGHT + below, below / _LEGEND_SHARE))
    return found


def _draw(axes: "Axes", summaries: Sequence[Summary], of_p_a: bool) -> None:
    """A step curve per group, with a band of one deviation over seeds.

    A group that stopped early has points at its radii, and no curve.
    """
    groups = [one.group for one in summaries]
    ends = [max(group.stop_at or map(largest_radius, group.runs)) for group in groups]
    end = 1 if of_p_a else 1.05 * (max(ends) or 1)
    end = max(end, axes.get_xlim()[1]) if axes.lines else end
    styles = zip(itertools.cycle(_COLOURS), itertools.cycle(_DASHES))
    unused = itertools.islice(styles, len(axes.get_legend_handles_labels()[0]), None)
    labels = _labels(summaries, of_p_a)
    for group, label, (colour, dash) in zip(groups, labels, unused, strict=False):
        stops = group.stop_at
        own = np.concatenate([run.task.steps(run, end) for run in group.runs])
        x = np.unique(np.append(np.minimum(own, end), [0, end])) if stops is None else stops
        curve = group.curve(np.array(x))
        y, spread = 100 * curve.share, 100 * curve.deviation
        if stops is None:
            (line,) = axes.step(x, y, dash, where="pre", color=colour, linewidth=1.5, label=label)
            if not np.isnan(spread).all():
                axes.fill_between(x, y - spread, y + spread, step="pre", fc=colour, alpha=0.2)
        else:
            (line,) = axes.plot(x, y, "o", color=colour, markerfacecolor="none", label=label)
            axes.vlines(x, y - spread, y + spread, color=colour)
        _DRAWN[line] = group.first, of_p_a
    _annotate(axes, summaries, of_p_a)
    axes.set(xlim=(0.5 if of_p_a else 0, end), ylim=(0, 100))


def literal(text: str) -> str:
    """Text that Matplotlib neither typesets as a formula nor, for a leading `_`, leaves out."""
    return " " * text.startswith("_") + printable(text).replace("$", r"\$")


def wrapped(text: str, width: int) -> str:
    """Literal text in lines of that width, with its norms typeset."""
    return NORM.sub(lambda match: latex_norm(match[1]), textwrap.fill(literal(text), width))


def _typeset(name: str) -> str:
    """A name in LaTeX, if Matplotlib knows its commands; otherwise its source."""
    from matplotlib.mathtext import MathTextParser

    try:
        MathTextParser("path").parse(name)
    except ValueError:
        return literal(name)
    return name


def _labels(summaries: Sequence[Summary], of_p_a: bool) -> list[str]:
    shared = os.path.commonprefix([one.run for one in summaries])  # noqa: RUF071
    paths = all(one.run == str(one.group.first.path) and not one.group.named for one in summaries)
    folder = shared[: shared.rfind(os.sep) + 1] if paths else ""
    return [
        (_typeset(one.run) if one.group.latex else literal(one.run.removeprefix(folder)))
        + literal(", from n0 votes" * bool(of_p_a and n0_only(one.group)) + marks(one))
        for one in summaries
    ]


def _annotate(axes: "Axes", summaries: Sequence[Summary], of_p_a: bool) -> None:
    first = summaries[0]
    if of_p_a:
        xlabel = "$p_A$, the class's share of votes"
        xlabel += "\n" + wrapped(f"against {first.threat}", 66) if first.threat else ""
        ylabel = f"inputs {'right' if first.labelled else 'predicted'}, with at least that $p_A$"
    else:
        xlabel = wrapped(units.radius_name(first.group.first), 66)
        ylabel = wrapped(first.wording.axis or first.measure, 40)
        if units.sizes(first.group.first, 1):
            axes.xaxis.set_major_formatter(partial(_tick, first.group.first))
        tried = [one.group.first.only_radius or 0 for one in summaries]
        if all(tried):
            axes.set_xticks(sorted({0, *tried}))
    axes.set(xlabel=xlabel, ylabel=f"{ylabel} (%)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    assumed: dict[str, list[str]] = {}
    for one in summaries:
        for sentence in one.assumptions:
            assumed.setdefault(sentence, []).append(one.run)
    if assumed:
        lines = (f"{', '.join(names)}: {sentence}" for sentence, names in assumed.items())
        earlier = axes.get_title("left").splitlines()
        caption = "\n".join([*earlier, *(wrapped(line, 100) for line in lines)])
        axes.set_title(caption, fontsize=6.5, loc="left")


def _tick(run: Run, radius: float, _: int) -> str:
    """The radius, and below it the size of each change that it allows."""
    sizes = units.sizes(run, radius) if radius or not run.only_radius else []
    return "\n".join([f"{radius:g}", *(literal(size).replace(", ", "\n") for size in sizes)])


def _legend_within(axes: "Axes") -> None:
    axes.legend(frameon=False, fontsize=8, labelspacing=0.3, loc="best")


def _legend_below(axes: "Axes", panel: "SubFigure") -> float:
    """Put the legend below, in as many columns as fit. Returns its height in inches."""
    lines, labels = axes.get_legend_handles_labels()
    for columns in (4, 3, 2, 1):
        legend = panel.legend(
            lines,
            [textwrap.fill(label, 90) for label in labels],
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            fontsize=6.5,
            labelspacing=0.25,
            columnspacing=1,
        )
        box = legend.get_window_extent()
        if box.width / panel.dpi < _WIDTH or columns == 1:
            break
        legend.remove()
    return float(box.height / panel.dpi)
