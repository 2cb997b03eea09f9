"""The part of a task that reads the true answers in a data set."""

from abc import ABC


class Targets(ABC):  # noqa: B024
    """How a task reads the true answers in a data set."""
