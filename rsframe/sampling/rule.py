"""The abstract rule, by which queries become a deployed answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, Self

from rsframe.models.task import Task
from rsframe.numerics.validation import require_type
from rsframe.registry import registry
from rsframe.sampling.queries import Queries
from rsframe.smoothing.noise import Noise


class Rule(ABC):
    """How a smoothed model answers: by a vote, a median, or queries that follow earlier answers.

    The noise names its rule in `default_rule`, or else the task does. `Smoothed`, the command
    `predict` and the assessor's page all go through it.
    """

    @property
    def n(self) -> int:
        """The most queries per input, unless the user gives a number."""
        return 1000

    @abstractmethod
    def answers(self, queries: Queries, n: int, alpha: float) -> Iterable[Any]:
        """A named tuple for each input of `queries`, in order, such as a `Prediction`.

        Its first field is the answer, or `None` on abstention, and its field `queries` is the
        cost. An answer may differ from the smoothed model's with a chance of at most `alpha`.
        """

    @abstractmethod
    def in_words(self) -> str:
        """Sentences for an assessor on how the deployed answer relates to the certified one."""

    def for_run(self, certifier_options: Mapping[str, Any]) -> Self:
        """The rule that deploys a run whose certifier had these options. By default, this one."""
        return self


def rule_for(noise: Noise | None, task: Task) -> Rule:
    """The rule that the noise names, or else the task."""
    named = (noise and noise.default_rule) or task.default_rule
    rule: Rule = registry().find("rules", named)() if isinstance(named, str) else named
    require_type("default_rule", rule, Rule)
    return rule
