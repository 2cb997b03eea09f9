import os
import re
import sys
from types import SimpleNamespace

import pytest

# The tests run in two processes. By default torch's idle threads spin, which would take the
# processor from the other process; this has them sleep. It must be set before torch is imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def pytest_addoption(parser):
    parser.addoption(
        "--without-torch", action="store_true", help="skip the tests that need it or an extra"
    )


def excused(report, node):
    if report.failed and node.config.getoption("--without-torch"):
        lacking = re.search(
            "No module named '(torch|dask|distributed|onnx|transformers)'", str(report.longrepr)
        )
        if lacking:
            report.outcome, report.longrepr = "skipped", (str(node.path), 0, lacking[0])
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return excused((yield), item)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return excused((yield), collector)


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    """Loading a user's file puts its folder on the path, which must not reach other tests."""
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture(autouse=True)
def seed_of_runs(request, monkeypatch):
    """A run that is given no seed takes 0, so that no test passes or fails by chance."""
    if not request.node.get_closest_marker("fresh_seeds"):
        monkeypatch.setattr("rsframe.runs.runner.secrets", SimpleNamespace(randbits=lambda _: 0))


@pytest.fixture
def install(monkeypatch):
    """Registers a plugin's hooks for the length of one test."""
    from rsframe.registry import Registry, registry

    def installed(plugin):
        own = Registry([("test", lambda: plugin)])
        assert not own.failures
        for kind, names in own.entries.items():
            for name, claims in names.items():
                monkeypatch.setitem(registry().entries[kind], name, claims)

    return installed
