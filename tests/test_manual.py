"""The manual's `python` and `sh` blocks run, and print what the pages show.

An `output` block shows lines that the code block before it prints, with `…` for lines left out.
Give that code a seed and a small budget, since it runs as written. Other commands run with fewer
queries. A `text` block is not compared, so it suits output that no seed fixes.
"""

import math
import re
import shlex
import shutil
import sys
from itertools import pairwise

import pytest
from click.testing import CliRunner

import rsframe as rs
from helpers import DEMO, IMAGES, PUBLIC, ROOT, WEIGHTS
from rsframe.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


NUMBER = r"(\d+(?:,\d{3})*(?:\.\d+)?)"


def blocks(page):
    """The language, the code and the shown output of each block that runs."""
    found = re.findall(r"^```(python|sh|output)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [
        (language, code, text if following == "output" else "")
        for (language, code), (following, text) in pairwise([*found, ("", "")])
        if language != "output"
    ]


def same_number(shown, printed):
    """Another machine rounds otherwise, which may move a last digit or a few votes."""
    decimals = len(shown.partition(".")[2])
    shown, printed = (float(text.replace(",", "")) for text in (shown, printed))
    return math.isclose(shown, printed, rel_tol=0.03, abs_tol=1.5 / 10**decimals if decimals else 0)


def same_line(shown, printed):
    """The words must be equal and the numbers close. The widths of columns do not count."""
    a, b = (re.split(NUMBER, re.sub(r"([ -])\1+", r"\1", one.strip())) for one in (shown, printed))
    return a[::2] == b[::2] and all(map(same_number, a[1::2], b[1::2]))


def shows(shown, printed):
    """Whether each stretch of `shown` between two `…` is among the printed lines, in order."""
    lines = printed.splitlines()
    for stretch in map(str.splitlines, shown.split("…\n")):
        starts = range(len(lines) - len(stretch) + 1)
        start = next((k for k in starts if all(map(same_line, stretch, lines[k:]))), None)
        if start is None:
            return False
        lines = lines[start + len(stretch) :]
    return True


def run_commands(code, as_written):
    for program, *arguments in map(shlex.split, code.replace("\\\n", " ").splitlines()):
        sampling = arguments[0] in ("certify", "diagnose") and "--n" not in arguments
        exact = "bands:" in code or "double-mask:" in code
        smaller = ["--n=1000"] if sampling and not as_written and not exact else []
        done = CliRunner().invoke(main, [*arguments, *smaller])
        assert (program, done.exit_code) == ("rsframe", 0), done.output
        print(done.stdout, end="")


def test_stale_output_is_noticed():
    printed = "inputs   100\nr = 0   91.0%\nqueries  1,382\n"
    assert shows("inputs 100\n…\nqueries 1,390\n", printed)
    for stale in ("r = 0 81.0%\n", "images 100\n", "inputs 100\nqueries 1,382\n", "r = 1 91.0%\n"):
        assert not shows(stale, printed)


@pytest.mark.filterwarnings("ignore:the weights were trained")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_code_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "nets", raising=False)
    files = {
        "nets.py": DEMO / "network.py",
        "w.pt": WEIGHTS,
        "test.npz": IMAGES,
        "train.npz": DEMO / "fashion_mnist_300.npz",
    }
    for name, source in files.items():
        shutil.copy(source, name)
    names = {}
    for language, code, shown in blocks(page):
        if named := re.match(r"# file: (\S+)", code):
            (tmp_path / named[1]).write_text(code)
        elif language == "python":
            exec(code, names)
        else:
            run_commands(code, as_written=bool(shown))
        printed = capsys.readouterr().out
        assert shows(shown, printed), f"{page.name} shows\n{shown}\nbut its code prints\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
        assert not anchor or anchor in slugs, anchor


def test_the_api_reference_lists_each_public_name():
    listed = re.findall(r"^::: (.*)", (ROOT / "docs/api.md").read_text(), re.M)
    public = [*(f"rsframe.{name}" for name in rs.__all__), *PUBLIC[1:]]
    assert sorted(listed) == sorted(public)
