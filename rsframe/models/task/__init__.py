"""The abstract task, which owns all that depends on the kind of a model's outputs.

Each of its six jobs has a file here. The tasks that rsframe ships are in `rsframe.tasks`, in
folders with the same files.
"""

from functools import cache
from typing import Any, Self

from rsframe.models.task.answers import Answers
from rsframe.models.task.outputs import Outputs
from rsframe.models.task.results import Results
from rsframe.models.task.rows import Rows
from rsframe.models.task.targets import Targets
from rsframe.models.task.training import Training
from rsframe.numerics.validation import require
from rsframe.registry import registry

DEFAULT_TASK: Any = "classification"
"""The task of a model, a run file or a checkpoint that names none."""


class Task(Outputs, Targets, Training, Rows, Results, Answers, str):
    """What a model's outputs mean, from the reading of its targets to its figures in a report.

    A subclass sets `name`, `default_certifier` and `default_rule`, defines the abstract methods,
    and is registered under its name with the hook `rsframe_tasks`. A task has no state, and is
    equal to its name, so `h.task == "regression"` works.
    """

    def __new__(cls, *_: object) -> Self:
        if missing := sorted(cls.__abstractmethods__):  # Python skips this check for a `str`.
            raise TypeError(f"the task {cls.__name__} must define {', '.join(missing)}")
        return str.__new__(cls, cls.name)


def as_task(name: Any) -> Task:
    """An `attrs` converter: the installed task of that name."""
    require(isinstance(name, str), "task", "be a name such as 'regression'", name)
    return _installed(str(name))


@cache
def _installed(name: str) -> Task:
    task = registry().find("tasks", name)()
    require(isinstance(task, Task) and task == name, name, "be a Task of that name", task)
    return task  # type: ignore[no-any-return]


class TaskNamed:
    """A class attribute for a task, which is looked up when it is read and not on import."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, *_: object) -> Task:
        return as_task(self._name)
