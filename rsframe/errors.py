"""The errors and the warning that callers may want to tell from others."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rsframe.certificate import Certificate


class ImpossibleEvidence(ValueError):
    """No classifier has probabilities inside all the given intervals."""


class PriorRefuted(ValueError):
    """No member of the prior fits the evidence. `fallback` is what holds without the prior."""

    def __init__(self, message: str, fallback: "Certificate | None" = None) -> None:
        super().__init__(message)
        self.fallback = fallback


class SmoothingWarning(UserWarning):
    """Something that is probably a mistake, but leaves the certificates true."""
