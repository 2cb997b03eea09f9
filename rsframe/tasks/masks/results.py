"""Results in segmentation."""

from rsframe.models.task.results import Results


class MaskResults(Results):
    pass
