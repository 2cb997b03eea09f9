"""A second check of a run file's radii, in ball arithmetic.

It shares no code with the solver: it reads the JSON of a row, and imports only the standard library
and python-flint. Every number is an `arb`, an interval that is certain to hold the true value. A
comparison of two is true only if it holds throughout both, so `not a < b` does not imply `a >= b`.

A plugin registers a check for its own evidence under `rsframe_proofs`: a function of the header,
the row and the radius as a `Fraction`, which raises `Unproved`. Give it the reason `FALSE` only if
the stored radius is shown to be too large.
"""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from rsframe.proofs.reasons import FALSE, Unproved

__all__ = ["FALSE", "Unproved", "require_share_above", "unproved"]


def unproved(header: Mapping[str, Any], row: Mapping[str, Any], prover: Any = None) -> str | None:
    """None if the row's radius is proved from its counts; else a short reason.

    The reason is `FALSE` only if all of the row's evidence was used, and the worst case that fits
    it loses the lead within the radius. A malformed row gets a reason too. `prover` is a plugin's
    check for the row's kind of evidence.
    """
    from rsframe.proofs.rows import prove  # Only this needs python-flint, which is an extra.

    try:
        prove(header, row, prover)
    except Unproved as reason:
        return str(reason)
    return None


def require_share_above(hits: int, misses: int, sigmas: Fraction, alpha: Fraction) -> None:
    """Raise `Unproved` unless the cover's test, at that risk, finds a share above Φ(`sigmas`)."""
    from rsframe.proofs.cover import prove_share

    prove_share(hits, misses, sigmas, alpha)
