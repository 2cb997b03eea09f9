"""Targets in regression."""

from rsframe.models.task.targets import Targets


class NumberTargets(Targets):
    pass
