"""The task of classification."""

from rsframe.models.task import Task
from rsframe.tasks.classes.answers import ClassAnswers
from rsframe.tasks.classes.outputs import ClassOutputs
from rsframe.tasks.classes.results import ClassResults
from rsframe.tasks.classes.rows import ClassRows
from rsframe.tasks.classes.targets import ClassTargets
from rsframe.tasks.classes.training import ClassTraining


class Classification(
    ClassOutputs, ClassTargets, ClassTraining, ClassRows, ClassResults, ClassAnswers, Task
):
    """One class per input, named by a label or by a row of scores."""
