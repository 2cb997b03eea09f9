"""The part of a task that trains a model."""

from abc import ABC


class Training(ABC):  # noqa: B024
    """How a task trains a model."""
