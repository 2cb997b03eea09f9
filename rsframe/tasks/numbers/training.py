"""Training in regression."""

from rsframe.models.task.training import Training


class NumberTraining(Training):
    pass
