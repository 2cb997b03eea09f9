"""The part of a task that says what a run file's row keeps, and when a result is right."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rsframe.numerics.validation import require


class Rows(ABC):
    """What a row keeps beside its certificate. By default the target is a row of numbers."""

    @abstractmethod
    def correct_radius(self, certificate: Any, target: Any) -> float | None:
        """The radius within which the certified result matches the target; `None` if it may not.

        It is what certified accuracy counts. `verify` computes it again from the stored evidence.
        """

    def target_keys(self, target: Any) -> dict[str, Any]:
        """The keys, with values that JSON holds, under which a row keeps the true answer."""
        return {"label": None, "target": np.ravel(target).astype(float).tolist()}

    def target_in(self, row: Mapping[str, Any]) -> Any:
        """What `target_keys` was given; `None` for a row without labels."""
        return np.array(row["target"]) if "target" in row else row["label"]

    def result_keys(self, certificate: Any, target: Any) -> dict[str, Any]:
        """The keys that follow from the certificate. `target` is `None` without labels."""
        if target is None:
            return {}
        return {"correct_radius": self.correct_radius(certificate, target)}

    def stored_votes(self, stages: Sequence[Any]) -> Sequence[Any]:
        """Which of a certificate's `Votes` the row keeps. Without classes they say nothing."""
        return ()

    def check_result(self, row: Mapping[str, Any], recompute: Callable[[], Any]) -> None:
        """Raise `ValueError` unless the row's `result_keys` are those of the certificate.

        `recompute` gives the certificate that the row's evidence proves.
        """
        certificate = recompute()
        own = self.result_keys(certificate, self.target_in(row))
        claimed, proved = row.get("correct_radius"), own.pop("correct_radius", None)
        for key, value in own.items():
            require(row.get(key) == value, f"the {key}", f"be the counts' {value}", row.get(key))
        room = certificate.curve.tolerance if certificate.curve else 0
        if claimed is not None and (proved is None or float(claimed) > proved * (1 + room)):
            raise ValueError(
                f"its radius against the truth is {claimed}, and its counts prove {proved}"
            )

    def finer_radius(self, row: Mapping[str, Any], recompute: Callable[[], Any]) -> float:
        """What the row certifies beside its `radius`, for `verify --model` to hold against it."""
        return float(row.get("correct_radius") or 0)
