"""One change that a threat allows, such as a rotation, and how its size is written."""

import math
import re
from collections.abc import Mapping
from decimal import ROUND_FLOOR, Context, Decimal
from typing import Self

from rsframe.numerics.validation import require, require_type

_SHORTHAND = re.compile(r"(.*?)(?: of)? up to (±?\{\}(?:°|%| pixels)?).*", re.DOTALL)


class Change(str):
    """A key of a threat's `per_unit`: a change's name, and the templates for its size.

    For example, `Change("rotation", "rotation up to ±{}°", brief="±{}°")`. Each `{}` stands for the
    size, rounded down. As a string, a change is its `phrase`, or its `name` if it has no phrase.

    Args:
        name: the key in `Certificate.changes`.
        phrase: the template for sentences. By default, the name and then "up to ±{}".
        brief: the template for the size and its unit alone. Tables and axes show it beside a
            radius, as in "r = 1 (±10°, ±20%)". By default they show none.
        area: `{area}` in a template stands for this factor times the square of the size. For a
            square's percentage of a picture, give 100 / (height * width).
    """

    name: str
    phrase: str
    brief: str
    area: float

    def __new__(cls, name: str, phrase: str = "", *, brief: str = "", area: float = 0.0) -> Self:
        for key, text in (("name", name), ("phrase", phrase), ("brief", brief)):
            require_type(f"a change's {key}", text, str)
        require(not phrase or "{}" in phrase, "a change's phrase", "have {} for the size", phrase)
        require(0 <= area < math.inf, "a change's area", "be finite and at least 0", area)
        self = super().__new__(cls, phrase or name)
        self.name, self.phrase, self.brief, self.area = name, phrase, brief, float(area)
        return self

    @classmethod
    def of(cls, key: str) -> "Change":
        """The change for any key of `per_unit`.

        A plain string is shorthand. "age" is a name alone, and "haze up to {}%" is a phrase with
        the name "haze" and the brief form "{}%".
        """
        if isinstance(key, Change):
            return key
        if parts := _SHORTHAND.fullmatch(key):
            return cls(parts[1], key, brief=parts[2].replace("pixels", "px"))
        return cls(key, key) if "{}" in key else cls(key, brief="±{}")

    def in_words(self, size: float) -> str:
        """Such as "rotation up to ±23°"."""
        if self.phrase:
            return self._filled(self.phrase, size)
        return f"{self.name} up to ±{_shortest(size, 3)}"

    def in_brief(self, size: float) -> str:
        """Such as "±23°"; empty if the change has no brief form."""
        return self._filled(self.brief, size)

    def _filled(self, template: str, size: float) -> str:
        text = template.replace("{}", _shortest(size, 3))
        return text.replace("{area}", _shortest(self.area * size * size, 3)) if self.area else text


def changes_written(changes: Mapping[str, float], norm: float = 2, extra: float = 0.0) -> str:
    """Such as "rotation up to ±23°, together with zoom up to ±11%", with each size rounded down.

    `changes` is a threat's `per_unit` times a radius. Only in ℓ∞ do the changes hold all at once.
    """
    phrases = (Change.of(key).in_words(size) for key, size in changes.items())
    text = (", together with " if norm == math.inf else "; or ").join(phrases)
    return f"{text}, and then any shift of ℓ2 length up to {_shortest(extra, 4)}" if extra else text


def rounded_down(radius: float, digits: int = 4) -> str:
    """A radius as text, cut to that many significant digits."""
    if math.isinf(radius):
        return "inf"
    return f"{Context(digits, ROUND_FLOOR).create_decimal(Decimal(repr(float(radius)))):f}"


def _shortest(size: float, digits: int) -> str:
    text = rounded_down(size, digits)
    return text.rstrip("0").rstrip(".") if "." in text else text
