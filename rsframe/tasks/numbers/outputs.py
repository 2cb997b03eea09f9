"""Which outputs are valid in regression."""

from collections.abc import Mapping
from typing import Any, ClassVar

from array_api_compat import array_namespace

from rsframe.models.task.outputs import NAN, Outputs, as_numbers
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require

MOST_OUTPUTS = 1000


class NumberOutputs(Outputs):
    """One number per input, or several. Checked outputs have a row per input."""

    name = "regression"
    default_certifier = "median"
    faults: ClassVar[Mapping[int, str]] = {NAN: "the model returned NaN or inf, which has no rank"}

    def checked(self, output: Any, count: int) -> Array:
        output, floats = as_numbers(output, "numbers")
        xp, shape = array_namespace(output), tuple(output.shape)
        # A model that ends in squeeze() drops the axis of one input.
        if not ((len(shape) in (1, 2) and shape[0] == count) or (count == 1 and len(shape) < 2)):
            raise ValueError(
                f"the model must return one number or one row of numbers per input, but gave "
                f"shape {shape} for {count} inputs"
            )
        output = xp.reshape(output if floats else xp.astype(output, xp.float64), (count, -1))
        size = output.shape[1]
        require(1 <= size <= MOST_OUTPUTS, "the outputs", f"number 1 to {MOST_OUTPUTS}", size)
        return output
