"""Training in classification."""

from rsframe.models.task.training import Training


class ClassTraining(Training):
    pass
