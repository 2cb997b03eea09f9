"""A second check of a run file's radii, in ball arithmetic.

It shares no code with the solver: it reads the JSON of a row, and imports only the standard library
and python-flint. Every number is an `arb`, an interval that is certain to hold the true value. A
comparison of two is true only if it holds throughout both, so `not a < b` does not imply `a >= b`.

A plugin registers a check for its own evidence under `rsframe_proofs`: a function of the header,
the row and the radius as a `Fraction`, which raises `Unproved`. Give it the reason `FALSE` only if
the stored radius is shown to be too large.
"""

from rsframe.proofs.reasons import FALSE, Unproved
from rsframe.proofs.rows import unproved

__all__ = ["FALSE", "Unproved", "unproved"]
