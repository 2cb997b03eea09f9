"""Names with accents. "é" is one character or, as macOS writes it, "e" and a combining accent."""

import unicodedata
from collections.abc import Collection, Iterable


def composed(name: str) -> str:
    """One form for both ways to write an accent, by which to compare names."""
    return unicodedata.normalize("NFC", name)


def folded(name: str) -> str:
    """As `composed`, and in lower case without the spaces around it."""
    return composed(name).strip().lower()


def spelt_as(names: Iterable[str], own: Collection[str]) -> list[str]:
    """Each name with its accents written as in `own`. A name that `own` lacks stays as it is."""
    names = list(names)
    if all(name in own for name in names):
        return names
    by_form = {composed(name): name for name in sorted(own)}
    return [name if name in own else by_form.get(composed(name), name) for name in names]
