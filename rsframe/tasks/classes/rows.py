"""What a row keeps in classification: the true class, and the votes for each class."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rsframe.models.task.rows import Rows


class ClassRows(Rows):
    def correct_radius(self, certificate: Any, target: Any) -> float | None:
        return float(certificate.radius) if certificate.label == target else None

    def target_keys(self, target: Any) -> dict[str, Any]:
        return {"label": target}

    def result_keys(self, certificate: Any, target: Any) -> dict[str, Any]:
        return {}  # The row's `prediction`, `label` and `radius` say it all.

    def stored_votes(self, stages: Sequence[Any]) -> Sequence[Any]:
        return stages

    def check_result(self, row: Mapping[str, Any], recompute: Callable[[], Any]) -> None:
        if row.keys() & {"target", "true_mask", "correct_radius"}:
            raise ValueError("it has a target, which a row of a classifier has not")
