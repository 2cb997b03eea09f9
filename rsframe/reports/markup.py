"""Figures as a terminal table, Markdown, LaTeX, CSV or JSON. Whatever a cell holds stays text."""

import csv
import html
import io
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import attrs
from tabulate import SEPARATING_LINE, tabulate

from rsframe.specs.description import describe

FORMATS = ("table", "markdown", "latex", "csv", "json")
NORM = re.compile(r"ℓ(∞|\d+(?:\.\d+)?)")


@attrs.frozen
class Styled:
    """A piece of text that is bold, or has its own LaTeX or its own words for the page."""

    text: str
    latex: str | None = None
    bold: bool = False
    page: str | None = None


Cell: TypeAlias = str | tuple[str | Styled, ...]
Grid: TypeAlias = Sequence[Sequence[Cell]]


class Table(NamedTuple):
    """The first row is the head, and an empty row a rule. The first `left` columns hold names."""

    grid: Grid
    notes: Sequence[Cell]
    left: int = 1


def advice(text: str) -> Styled:
    """Words on commands and flags, which have no place in a paper or on the page."""
    return Styled(text, latex="", page="")


_ESCAPES = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # They would be read as options of the \\ before.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "ℓ": r"$\ell$",
    "∞": r"$\infty$",
    "°": r"$^\circ$",
    "±": r"$\pm$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "−": "$-$",
    **{
        char: f"$\\{unicodedata.name(char).split()[-1].lower().replace('lamda', 'lambda')}$"
        for char in "αβγδεζηθικλμνξπρστυφχψω"
    },
}
_LATEX = str.maketrans(_ESCAPES)


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def printable(text: str) -> str:
    """Line breaks and terminal codes, spelt out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _joined(
    cell: Cell, text: Callable[[str], str], styled: Callable[[Styled], str] | None = None
) -> str:
    return "".join(
        text(part) if isinstance(part, str) else styled(part) if styled else text(part.text)
        for part in ((cell,) if isinstance(cell, str) else cell)
    )


def plain(cell: Cell) -> str:
    return _joined(cell, printable)


def pieces(cell: Cell) -> list[Styled]:
    """The pieces of a cell, in the words of the page."""
    parts = (cell,) if isinstance(cell, str) else cell
    styled = (Styled(part) if isinstance(part, str) else part for part in parts)
    worded = (one if one.page is None else attrs.evolve(one, text=one.page) for one in styled)
    return [part for part in worded if part.text]


def for_page(table: Table) -> Table:
    """The table without those notes and columns whose words the page leaves out."""
    kept = [k for k, head in enumerate(table.grid[0]) if k < table.left or pieces(head)]
    grid = [row and [row[k] for k in kept] for row in table.grid]
    return Table(grid, [note for note in table.notes if pieces(note)], table.left)


def _tabulated(table: Table, text: Callable[[Cell], str], style: str) -> str:
    rule = [SEPARATING_LINE] if style == "simple" else []  # Markdown has no rules within a table.
    head, *body = table.grid
    rows = [one for row in body for one in ([list(map(text, row))] if row else rule)]
    align = ["left"] * table.left + ["right"] * (len(head) - table.left)
    return tabulate(rows, list(map(text, head)), style, disable_numparse=True, colalign=align)


def as_terminal(grid: Grid, notes: Sequence[Cell], left: int = 1) -> str:
    body = _tabulated(Table(grid, notes, left), plain, "simple")
    return "\n".join([body, *([""] if notes else []), *map(plain, notes)])


def _as_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        escaped = re.sub(r"([\\`*_\[\]|~$#@])", r"\\\1", html.escape(printable(text), quote=False))
        return escaped.replace("://", "\\://").replace("www.", "www\\.")

    def text(cell: Cell) -> str:
        return _joined(cell, escape, lambda part: escape(part.text).join(["**" * part.bold] * 2))

    # A note that began like an item of a list would become one.
    notes = (re.sub(r"^(\d*)([-+.)])", r"\1\\\2", text(note)) for note in table.notes)
    return "\n\n".join([_tabulated(table, text, "pipe"), *notes])


def latex_norm(order: str) -> str:
    order = r"\infty" if order == "∞" else order if len(order) == 1 else f"{{{order}}}"
    return rf"$\ell_{order}$"


def _latex_text(text: str) -> str:
    pieces = NORM.split(printable(text))  # Text and the orders of norms take turns.
    return "".join(
        latex_norm(piece) if k % 2 else re.sub("-(?=-)", "-{}", piece.translate(_LATEX))
        for k, piece in enumerate(pieces)
    )


def _as_latex(table: Table) -> str:
    """A `tabular` with the rules of the booktabs package."""

    def styled(part: Styled) -> str:
        source = _latex_text(part.text) if part.latex is None else part.latex
        return rf"\textbf{{{source}}}" if part.bold else source

    def text(cell: Cell) -> str:
        return _joined(cell, _latex_text, styled)

    head, *rows = (
        " & ".join(map(text, row)) + r" \\" if row else r"\midrule" for row in table.grid
    )
    begin = rf"\begin{{tabular}}{{{'l' * table.left:r<{len(table.grid[0])}}}}"
    lines = [begin, r"\toprule", head, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    return "\n".join([*lines, *(rf"\par{{\footnotesize {text(one)}\par}}" for one in table.notes)])


def rendered(tables: Iterable[Table], format: str) -> str:
    """One below the other: as a `table` for a terminal, as `markdown` or as `latex`."""
    if format == "latex":
        return "\n\\bigskip\n".join(map(_as_latex, tables))
    texts = (as_terminal(*one) if format == "table" else _as_markdown(one) for one in tables)
    return "\n\n\n".join(texts)


def as_csv(rows: Sequence[Sequence[Any]], separator: str = ",") -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def safe(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + printable(cell)

    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator="\n")
    writer.writerows([[safe(cell) for cell in row] for row in rows])
    return out.getvalue().removesuffix("\n")


def as_json(content: Any) -> str:
    return json.dumps(describe(content), indent=2)
