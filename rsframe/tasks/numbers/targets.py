"""Targets in regression."""

from rsframe.models.task.targets import Targets


class NumberTargets(Targets):
    """A float64 row with a number for each output, which is what `Targets` reads by default."""
