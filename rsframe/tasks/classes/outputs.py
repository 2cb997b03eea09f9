"""Which outputs are valid in classification."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from rsframe.models.task.outputs import (
    LIST_LABELS,
    Outputs,
    as_numbers,
    labels_in_range,
    require_class_count,
    top_classes,
)
from rsframe.numerics.arrays import Array


class ClassOutputs(Outputs):
    """One class per input, named by a label or by a row of scores."""

    name = "classification"
    default_certifier = "nc"

    def checked(self, output: Any, count: int) -> Array:
        output, floats = as_numbers(
            output, "scores or integer labels", f". If those are its labels, {LIST_LABELS}"
        )
        if count == 1 and output.ndim == int(floats) and output.shape != (1,):
            output = output[None]  # A model that ends in squeeze() drops the axis of one input.
        shape = tuple(output.shape)
        if len(shape) not in (1, 2) or shape[0] != count:
            raise ValueError(
                f"the model must return one label or one row of scores per input, but gave shape "
                f"{shape} for {count} inputs. For masks, use --task segmentation"
            )
        if shape[1:] in ((), (1,)):
            if floats:
                raise ValueError(
                    "the model returned a single score per input, which names no class; return "
                    "one score per class (for one logit s: 0 and s), or integer labels. For a "
                    "number, use --task regression"
                )
            return array_namespace(output).reshape(output, (count,))
        require_class_count(shape[1])
        return output

    def votes(self, output: Array) -> Array:
        return labels_in_range(output) if output.ndim == 1 else top_classes(output)

    def classes(self, output: Array) -> int | None:
        return int(output.shape[1]) if output.ndim == 2 else None

    def require_meaningful(self, outputs: NDArray[Any]) -> None:
        if outputs.ndim == 1 or outputs.dtype.kind != "i" or outputs.min() < 0:
            return
        # Whole scores, such as the votes of a forest's trees, have ties or a fixed sum.
        distinct = np.all(np.diff(np.sort(outputs, axis=1), axis=1) > 0)
        ranks = np.all(np.sort(outputs, axis=1) == np.arange(outputs.shape[1]))
        one_sum = len(np.unique(outputs.sum(axis=1))) == 1 and len(np.unique(outputs, axis=0)) > 1
        if distinct and outputs.max() > 1 and (ranks or not one_sum):
            raise ValueError(
                f"the model returned rows of distinct whole numbers, such as "
                f"{outputs[0, :5].astype(int).tolist()}, which look like the indices of its top "
                "classes and not like scores. Return one label per input, or its scores as floats"
            )

    def predicted(self, output: Array) -> Array:
        return self.votes(output)

    def require_one_class(self, what: str) -> None:
        pass
