"""The manual's `python` and `sh` blocks run as written, but for a smaller budget."""

import re
import shlex
import shutil
import sys

import pytest
from click.testing import CliRunner

import rsframe as rs
from helpers import DEMO, IMAGES, PUBLIC, ROOT, WEIGHTS
from rsframe.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.filterwarnings("ignore:the weights were trained")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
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
    for language, code in blocks(page):
        if named := re.match(r"# file: (\S+)", code):
            (tmp_path / named[1]).write_text(code)
        elif language == "python":
            exec(code, names)
        else:
            for program, *arguments in map(shlex.split, code.replace("\\\n", " ").splitlines()):
                sampling = arguments[0] in ("certify", "diagnose") and "--n" not in arguments
                smaller = ["--n=1000"] if sampling and "bands:" not in code else []
                done = CliRunner().invoke(main, [*arguments, *smaller])
                assert (program, done.exit_code) == ("rsframe", 0), done.output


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
