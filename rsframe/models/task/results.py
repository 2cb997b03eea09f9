"""The part of a task that stores a result in a row, judges it, and reports it."""

from abc import ABC


class Results(ABC):  # noqa: B024
    """How a task stores a result in a row, judges it, and reports it."""
