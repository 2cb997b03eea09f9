"""The part of a task that deploys it: its rule, and what `predict` writes of the answers."""

from abc import ABC
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np


class Answers(ABC):
    """How a task's answers are made and written down. `found` is one result of a `Rule`.

    Attributes:
        default_rule: a `Rule`, or its registered name. It answers unless the noise has its own.
        answers_suffix: that of the file which `predict --out` writes. With `.npz`, the column
            `prediction` holds an array for each input.
    """

    default_rule: ClassVar[Any]
    answers_suffix: ClassVar[str] = ".csv"

    def answer_columns(
        self, found: Any, target: Any, names: Mapping[int, str], shape: tuple[int, ...]
    ) -> dict[str, Any]:
        """The cells of one input in the table of `predict`. `target` is `None` without labels.

        `names` are the classes', and `shape` is that of the model's output for one input. By
        default the answer is a row of as many numbers, with a column for each.
        """
        answer = np.full(shape, None) if found[0] is None else found[0]
        columns = {"prediction": answer} | ({} if target is None else {"target": target})
        return self.numbered_columns(columns)

    def answer_figures(self, found: Any, target: Any) -> dict[str, float]:
        """Numbers whose means `predict` prints, each under a template such as `"{:.1%} right"`."""
        return {"{:.1%} abstentions": found[0] is None}

    @staticmethod
    def numbered_columns(columns: Mapping[str, Any]) -> dict[str, Any]:
        """A cell for each number of these rows, as `low_0`, `low_1`, …; empty ones for `None`."""
        rows = {name: np.ravel(values).tolist() for name, values in columns.items()}
        size = max(map(len, rows.values()))
        return {
            f"{name}_{k}" if size > 1 else name: None if columns[name] is None else row[k]
            for k in range(size)
            for name, row in rows.items()
        }
