import sys

import pytest


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    """Loading a user's file puts its folder on the path, which must not reach other tests."""
    monkeypatch.setattr(sys, "path", list(sys.path))
