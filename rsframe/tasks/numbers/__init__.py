"""The task of regression."""

from rsframe.models.task import Task
from rsframe.tasks.numbers.answers import NumberAnswers
from rsframe.tasks.numbers.outputs import NumberOutputs
from rsframe.tasks.numbers.results import NumberResults
from rsframe.tasks.numbers.rows import NumberRows
from rsframe.tasks.numbers.targets import NumberTargets
from rsframe.tasks.numbers.training import NumberTraining


class Regression(
    NumberOutputs, NumberTargets, NumberTraining, NumberRows, NumberResults, NumberAnswers, Task
):
    """One number per input, or several."""
