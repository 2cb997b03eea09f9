"""Results in classification."""

from rsframe.models.task.results import Results


class ClassResults(Results):
    pass
