import ast
import importlib
import inspect
import subprocess
import sys

import pytest

from helpers import PUBLIC, ROOT


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.module, alias.name) for alias in node.names)


def test_plugins_and_examples_use_only_public_names():
    for path in [*(ROOT / "plugins").rglob("*.py"), *(ROOT / "examples").rglob("*.py")]:
        used = [(m, name) for m, name in imports(path) if m.split(".")[0] == "rsframe" and name]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "rs":
                used.append(("rsframe", node.attr))
        for module, name in used:
            assert name in getattr(importlib.import_module(module), "__all__", ()), (path, name)


@pytest.mark.parametrize("module", PUBLIC)
def test_public_names_have_their_own_docstrings(module):
    module = importlib.import_module(module)
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isclass(value) or inspect.isfunction(value):
            assert value.__doc__, name
        for key, member in vars(value).items() if inspect.isclass(value) else ():
            if not key.startswith("_") and isinstance(
                member, property | classmethod | type(imports)
            ):
                assert inspect.getdoc(getattr(value, key)), (name, key)


def test_bounds_help_report_and_verify_need_no_torch():
    code = """
import sys
from rsframe.cli import main
for arguments in (["--help"], ["certify", "--help"], ["plugins"], ["report", RUN], ["verify", RUN]):
    main(arguments, standalone_mode=False)
sys.exit("torch" in sys.modules)
""".replace("RUN", repr(str(ROOT / "tests/runs/format1/designed.jsonl")))
    subprocess.run([sys.executable, "-c", code], check=True)


def test_start_up_loads_none_of_the_slow_parts_of_scipy():
    """After `import scipy`, a part such as `scipy.optimize` loads itself at its first use."""
    code = """
import sys
from rsframe.cli import main
parts = "fft", "interpolate", "linalg", "ndimage", "optimize", "special", "stats"
assert not any(f"scipy.{part}" in sys.modules for part in parts)
import scipy.special
needed = set(sys.modules)  # In older versions, that brings scipy.linalg.
main(["plugins"], standalone_mode=False)
sys.exit(" ".join(part for part in parts if f"scipy.{part}" in sys.modules.keys() - needed) or 0)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
