"""Batches of any size, for a model that was exported for some sizes only."""

import operator
from collections.abc import Callable
from typing import Any

from array_api_compat import array_namespace

from rsframe.numerics.arrays import Array


def in_pieces(
    model: Callable[[Array], Any],
    batch: Array,
    least: int,
    most: int,
    for_each_output: Callable[..., Any] = operator.call,
) -> Any:
    """Run a model exported for batches of `least` to `most` inputs, padding with copies.

    For a model with several outputs, give torch's `tree_map` as `for_each_output`.
    """
    xp, outputs = array_namespace(batch), []

    def copied(output: Any) -> Any:
        """The next call of the model may write into the same buffer."""
        return xp.concat([output]) if getattr(output, "ndim", 0) else output

    for start in range(0, len(batch), most):
        piece = batch[start : start + most]
        missing = max(0, least - len(piece))
        padded = xp.concat([piece, *[piece[:1]] * missing]) if missing else piece
        outputs.append(for_each_output(copied, model(padded)))

    def joined(*parts: Any) -> Any:
        """One of the model's outputs, from all pieces. Only the last piece has padding."""
        if not getattr(parts[0], "ndim", 0):
            return parts[0]
        return xp.concat([*parts[:-1], parts[-1][: len(parts[-1]) - missing]])

    return for_each_output(joined, *outputs)
