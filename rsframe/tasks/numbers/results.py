"""Results in regression."""

from rsframe.models.task.results import Results


class NumberResults(Results):
    pass
