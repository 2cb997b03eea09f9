"""What a user is prepared to assume about the shape of the decision boundary."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import attrs

from rsframe.boundary import Boundary
from rsframe.numerics.types import Floats
from rsframe.numerics.validation import number, require

Ranges: TypeAlias = Mapping[str, tuple[float, float]]
"""A box of parameters: each name's (low, high)."""


class Member(NamedTuple):
    """One member of a prior: a boundary, and where the input lies."""

    boundary: Boundary
    x: Floats


class PriorFamily(ABC):
    """A set of boundaries as seen from the input, in unknown orientation.

    The certified class is the outside, and all other classes together are the inside. Subclasses
    are `@attrs.frozen`, and define `ranges` and `bracket`.
    """

    @abstractmethod
    def ranges(self) -> Ranges:
        """Each parameter's (low, high). The low end is finite."""

    @abstractmethod
    def bracket(self, box: Ranges, dim: int) -> tuple[Member, Member]:
        """The worst and the best member with parameters in `box`.

        Under every falling radial noise, each member of the box must have a probability of class 1,
        and a perfect certificate, between theirs.
        """

    def assumptions(self) -> tuple[str, ...]:
        """Sentences that state the whole prior."""
        return (f"The other classes together form a member of {self!r}.",)

    @staticmethod
    def parameter(**options: Any) -> Any:
        """An `attrs` field that takes a number or a `(low, high)` range, and holds a range."""
        return attrs.field(converter=attrs.Converter(_of_field, takes_field=True), **options)


def _of_field(value: object, field: "attrs.Attribute[Any]") -> tuple[float, float]:
    return as_range(field.name, value)


def as_range(name: str, value: object) -> tuple[float, float]:
    ends = value if isinstance(value, tuple | list) else (value, value)
    require(len(ends) == 2, name, "be a number or a (low, high) pair", value)
    low, high = (number(name, end) for end in ends)
    require(math.isfinite(low) and low <= high, name, "run up from a finite low end", value)
    return low, high


def checked_ranges(prior: PriorFamily) -> Ranges:
    return {name: as_range(name, ends) for name, ends in prior.ranges().items()}
