"""Training in segmentation."""

from rsframe.models.task.training import Training


class MaskTraining(Training):
    pass
