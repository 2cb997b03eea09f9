"""What the objectives share: checked fields, and the smoothed classifier's probabilities."""

import math
from typing import TYPE_CHECKING, Any

import attrs

from rsframe.numerics import non_negative, whole_from

if TYPE_CHECKING:
    from torch import Tensor


def count(default: int, least: int = 1) -> Any:
    """A field for a whole number."""
    return attrs.field(default=default, validator=whole_from(least))


def amount(default: float | None) -> Any:
    """A field for a weight or a length."""
    check = attrs.validators.optional(non_negative) if default is None else non_negative
    return attrs.field(default=default, validator=check)


def log_probabilities(scores: "Tensor") -> "Tensor":
    """A masked class gets a finite logarithm, so that 0 times it is 0."""
    return scores.log_softmax(-1).clamp(min=-1e4)


def log_mean(log_each: "Tensor") -> "Tensor":
    """The logarithm of the mean probability over the copies: the soft smoothed classifier."""
    return log_each.logsumexp(0) - math.log(len(log_each))
