"""Clopper–Pearson limits on a probability. Each errs away from the observed share."""

from scipy import special

_ROUNDING = 1e-14


def lower_limit(hits: float, n: float, alpha: float) -> float:
    """A value that exceeds the true probability with chance at most `alpha`."""
    if hits <= 0:
        return 0.0
    return max(0.0, float(special.betaincinv(hits, n - hits + 1, alpha)) - _ROUNDING)


def upper_limit(hits: float, n: float, alpha: float) -> float:
    """A value that falls short of the true probability with chance at most `alpha`."""
    return 1.0 - lower_limit(n - hits, n, alpha)
