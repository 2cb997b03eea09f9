"""Argument checks whose messages name the parameter, the rule and the value."""

import math
from collections.abc import Callable, Iterable, Sequence, Sized
from itertools import islice
from numbers import Integral, Real
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike


def require(holds: object, name: str, rule: str, value: object) -> None:
    """Raise `ValueError("<name> must <rule>, not <value>")` unless `holds`."""
    if not holds:
        shown = repr(value)
        raise ValueError(f"{name} must {rule}, not {shown[:500]}{'…' * (len(shown) > 500)}")


def few(items: Iterable[object], count: int | None = None) -> str:
    """The first five items, and how many more there are. Give `count` for a lazy iterable."""
    count = len(items) if isinstance(items, Sized) else count or 0
    return ", ".join(map(str, islice(items, 5))) + f" and {count - 5:,} more" * (count > 5)


def require_type(name: str, value: object, kind: type, hint: str = "") -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}{hint}")


def number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} must lie within ±1e308") from None


def whole(name: str, value: object, least: int) -> int:
    """The value as an int. `1e5` counts as whole, since budgets are often written so."""
    require(number(name, value).is_integer(), name, "be a whole number", value)
    result = int(value) if isinstance(value, Integral) else int(number(name, value))
    require(result >= least, name, f"be at least {least}", value)
    return result


def as_range(value: float | Sequence[float]) -> tuple[float, float]:
    """An `attrs` converter for a prior's parameter: a number, or a `(low, high)` pair."""
    ends = value if isinstance(value, tuple | list) else (value, value)
    require(len(ends) == 2, "a prior's parameter", "be a number or a (low, high) pair", value)
    low, high = (number("a prior's parameter", end) for end in ends)
    return low, high


def as_direction(values: ArrayLike | None) -> tuple[float, ...] | None:
    """An `attrs` converter for a direction: a unit vector, or `None`."""
    if values is None:
        return None
    vector = np.asarray(values, float).ravel()
    length = float(np.linalg.norm(vector))
    require(0 < length < math.inf, "a direction", "be finite and not zero", values)
    return tuple((vector / length).tolist())


def positive_number(name: str, value: object) -> float:
    result = number(name, value)
    require(0 < result < math.inf, name, "be positive and finite", value)
    return result


def positive(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    """An `attrs` validator: the field is a positive, finite number."""
    positive_number(field.name, value)


def non_negative(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    """An `attrs` validator: the field is a finite number of at least 0."""
    usable = isinstance(value, Real) and 0 <= float(value) < math.inf
    require(usable, field.name, "be a finite number of at least 0", value)


def whole_from(least: int) -> Callable[[object, Any, Any], None]:
    """An `attrs` validator: the field is an integer of at least `least`."""

    def check(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
        usable = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
        require(usable, field.name, f"be a whole number of at least {least}", value)

    return check


def risk(value: object) -> float:
    result = number("alpha", value)
    rule = "lie strictly between 0 and 0.5 (it is the risk of a false result, such as 0.001)"
    require(0 < result < 0.5, "alpha", rule, value)
    return result


def norm_order(value: object) -> float:
    """An `attrs` converter for a norm: 1, 2 or infinity, which may be written "inf"."""
    require(value in (1, 2, math.inf, "inf"), "norm", "be 1, 2 or inf", value)
    return math.inf if value in (math.inf, "inf") else whole("norm", value, 1)


def norm_or_zero(value: object) -> float:
    """As `norm_order`, but also 0, in which a length is the number of places that change."""
    usable = value in (0, 1, 2, math.inf, "inf") and value is not False
    require(usable, "norm", "be 1, 2 or inf, or 0 for a noise such as ablation", value)
    return 0 if value == 0 else norm_order(value)
