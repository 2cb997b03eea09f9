from types import SimpleNamespace

import pytest

import rsframe as rs
import rsframe_shapes
from helpers import Bell
from rsframe.registry import Registry, registry


class Offer:
    def __init__(self, name):
        self.name = name

    @rs.hookimpl
    def rsframe_noises(self):
        return {self.name: Bell}


def test_the_shipped_plugins_come_through_entry_points():
    assert {"gaussian", "uniform", "cone", "piecewise"} <= set(registry().plugins)


def test_a_broken_plugin_harms_no_other():
    found = Registry([("broken", lambda: SimpleNamespace().load), ("good", lambda: Offer("bell"))])
    assert found.find("noises", "bell") is Bell
    with pytest.raises(ValueError, match=r"did you mean 'bell'.*'broken' failed"):
        found.find("noises", "bel")


def test_a_name_claimed_twice_names_both():
    found = Registry([("one", lambda: Offer("bell")), ("two", lambda: Offer("bell"))])
    with pytest.raises(ValueError, match="'one' and 'two'"):
        found.find("noises", "bell")


def test_a_plugins_name_in_front_settles_a_clash():
    found = Registry([("mine", lambda: Offer("laplace")), ("shapes", lambda: rsframe_shapes)])
    assert found.find("noises", "mine.laplace") is Bell
    assert found.registration(rsframe_shapes.Laplace) == ("shapes", "shapes.laplace")
    assert registry().find("noises", "shapes.laplace") is rsframe_shapes.Laplace
    assert not found.has("noises", "gaussian.laplace")


def test_a_misspelt_hook_is_reported():
    found = Registry([("typo", lambda: SimpleNamespace(rsframe_noise=rs.hookimpl(lambda: {})))])
    assert "rsframe_noise" in found.failures["typo"] and not found.plugins
