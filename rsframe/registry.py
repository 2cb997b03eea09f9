"""Hooks, and look-up by name among all installed plugins."""

import difflib
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib import metadata
from types import SimpleNamespace
from typing import Any, NamedTuple

import pluggy

from rsframe.errors import SmoothingWarning

hookimpl = pluggy.HookimplMarker("rsframe")
"""Marks a plugin's hook, a function such as `rsframe_noises` that maps names to classes."""

_hookspec = pluggy.HookspecMarker("rsframe")

KINDS = {
    "tasks": "task",
    "noises": "noise",
    "threats": "threat",
    "boundaries": "boundary",
    "priors": "prior",
    "certifiers": "certifier",
    "measurements": "measurement",
    "proofs": "proof",
    "rules": "rule",
    "objectives": "method",
    "backends": "backend",
    "loaders": "loader",
}
"""What a plugin may offer, with the word for it in messages. The hook of a kind is `rsframe_KIND`.

Most hooks map names to classes. Three map to functions:
- proofs: a measurement's name to its second check for `verify --prove`; see `rsframe.proofs`.
- backends: a name to a function from the text after `name:` to a `Backend`.
- loaders: a prefix (`hf:`) or suffix (`.onnx`) to a function from (source, device) to a model.
"""

BUILT_IN: dict[str, object] = {}
"""Plugins that need no entry point. rsframe adds `builtin.py` here, after its other imports."""


class Entry(NamedTuple):
    plugin: str
    value: Any


class Registry:
    """All that the plugins offer. A plugin that fails to load is skipped; the rest still work.

    If two plugins register the same name, a user picks with `plugin.name`, as in `shapes.laplace`.
    """

    def __init__(self, plugins: list[tuple[str, Callable[[], object]]]) -> None:
        self.entries: dict[str, dict[str, list[Entry]]] = {k: defaultdict(list) for k in KINDS}
        self.plugins: list[str] = []
        self.failures: dict[str, str] = {}
        for plugin, load in plugins:
            try:
                offers = _offers(load())
            except Exception as error:
                self.failures[plugin] = f"{type(error).__name__}: {error}"
                continue
            self.plugins.append(plugin)
            for kind, name, value in offers:
                self.entries[kind][name].append(Entry(plugin, value))

    def _claims(self, kind: str, name: str) -> list[Entry]:
        plugin, _, bare = name.partition(".")
        of_plugin = [one for one in self.entries[kind].get(bare, []) if one.plugin == plugin]
        return self.entries[kind].get(name) or of_plugin

    def has(self, kind: str, name: str) -> bool:
        return bool(self._claims(kind, name))

    def find(self, kind: str, name: str) -> Any:
        claims = self._claims(kind, name)
        if not claims:
            known = sorted(self.entries[kind])
            close = difflib.get_close_matches(name, known, 1)
            message = f"unknown {KINDS[kind]} {name!r}"
            message += f"; did you mean {close[0]!r}?" if close else "."
            message += f" Installed: {', '.join(known)}."
            for plugin, reason in self.failures.items():
                message += f" The plugin {plugin!r} failed to load ({reason})."
            raise ValueError(message)
        if len(claims) > 1:
            both = " and ".join(repr(claim.plugin) for claim in claims)
            raise ValueError(
                f"the {KINDS[kind]} {name!r} is claimed by the plugins {both}; put yours in front, "
                f"as in {claims[0].plugin}.{name}"
            )
        return claims[0].value

    def registration(self, cls: type) -> tuple[str, str] | None:
        """The plugin that registered exactly this class, and the name to give to `find`."""
        for names in self.entries.values():
            for name, claims in names.items():
                for claim in claims:
                    if claim.value is cls:
                        return claim.plugin, f"{claim.plugin}.{name}" if claims[1:] else name
        return None

    def owner(self, cls: type) -> str | None:
        """The plugin that registered this class or its nearest ancestor."""
        return next((found[0] for found in map(self.registration, cls.__mro__) if found), None)


def _offers(plugin: object) -> list[tuple[str, str, Any]]:
    manager = pluggy.PluginManager("rsframe")
    hooks: Any = SimpleNamespace(**{f"rsframe_{kind}": _hookspec(lambda: None) for kind in KINDS})
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    manager.check_pending()  # It refuses a hook whose name is misspelt.
    offers = []
    for kind in KINDS:
        for result in getattr(manager.hook, f"rsframe_{kind}")():
            if not isinstance(result, Mapping):
                raise TypeError(f"rsframe_{kind} must return a mapping from names, not {result!r}")
            offers += [(kind, name, value) for name, value in result.items()]
    return offers


@cache
def registry() -> Registry:
    """The installed plugins, loaded at the first call."""
    points = sorted(metadata.entry_points(group="rsframe"), key=lambda point: point.name)
    own = [(name, partial(BUILT_IN.get, name)) for name in BUILT_IN]
    found = Registry([*own, *((point.name, point.load) for point in points)])
    for plugin, reason in found.failures.items():
        warnings.warn(f"the plugin {plugin!r} failed to load: {reason}", SmoothingWarning, 2)
    return found
