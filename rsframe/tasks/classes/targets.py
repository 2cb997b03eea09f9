"""Targets in classification."""

from rsframe.models.task.targets import Targets


class ClassTargets(Targets):
    pass
