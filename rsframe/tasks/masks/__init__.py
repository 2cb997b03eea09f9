"""The task of segmentation."""

from rsframe.models.task import Task
from rsframe.tasks.masks.answers import MaskAnswers
from rsframe.tasks.masks.outputs import MaskOutputs
from rsframe.tasks.masks.results import MaskResults
from rsframe.tasks.masks.rows import MaskRows
from rsframe.tasks.masks.targets import MaskTargets
from rsframe.tasks.masks.training import MaskTraining


class Segmentation(
    MaskOutputs, MaskTargets, MaskTraining, MaskRows, MaskResults, MaskAnswers, Task
):
    """A class per pixel, in two or three dimensions."""
