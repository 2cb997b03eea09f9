"""The deployed answer of classification: a class, which a table also gives by name."""

from collections.abc import Mapping
from typing import Any

from rsframe.models.task.answers import Answers
from rsframe.sampling.vote import Vote


class ClassAnswers(Answers):
    default_rule = Vote()

    def answer_columns(
        self, found: Any, target: Any, names: Mapping[int, str], shape: tuple[int, ...]
    ) -> dict[str, Any]:
        classes = {"prediction": found[0]} | ({} if target is None else {"label": target})
        columns = dict[str, Any]()
        for key, number in classes.items():
            columns |= {key: number} | ({f"{key}_name": _name(names, number)} if names else {})
        return columns

    def answer_figures(self, found: Any, target: Any) -> dict[str, float]:
        right: dict[str, float] = {} if target is None else {"{:.1%} right": found[0] == target}
        return right | super().answer_figures(found, target)


def _name(names: Mapping[int, str], number: int | None) -> Any:
    """−1 is given as a number, since text that starts with a minus is escaped for spreadsheets."""
    if number is None or number not in names:
        return None
    name = names[number]
    return int(name) if name.startswith("-") and name[1:].isdecimal() else name
