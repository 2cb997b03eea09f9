"""Cut a radial profile into panels on which its law is an exponential in log radius.

With y = log |z|, the law of y has log density ψ(y) = profile(eʸ) + d·y, up to a constant. Panels
are split until ψ is straight on them or they can hold no mass. A profile that does not rise is at
most its value at a panel's inner end, so for those no mass is missed, however thin its shell.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from rsframe.numerics.arrays import Floats

Profile = Callable[[Floats], Floats]

_SCAN = np.linspace(-70.0, 50.0, 1201)
_QUARTERS = np.linspace(0.0, 1.0, 5)
_NEGLIGIBLE = -40.0  # The log of a share of the mass.
_MOST_PANELS = 400_000


class Panels(NamedTuple):
    start: Floats
    width: Floats
    rise: Floats  # of ψ across the panel
    log_mass: Floats


class Scan(NamedTuple):
    panels: Panels
    jumps: Floats
    support: float
    non_increasing: bool


def scan(profile: Profile, dim: int, breaks: Sequence[float]) -> Scan:
    edges = np.union1d(_SCAN, np.log(np.asarray(breaks, float)))
    start, end = edges[:-1], edges[1:]
    done: list[Panels] = []
    jumps, reached, non_increasing, floor = [], [], True, -np.inf
    while len(start):
        if len(start) > _MOST_PANELS:
            raise ValueError("log_profile is too rough to integrate; is it computed in float64?")
        width = end - start
        y = start[:, None] + width[:, None] * _QUARTERS
        y[:, -1] = end
        level = profile(np.exp(y))
        psi = level + dim * y
        rounding = 4e-15 * (np.abs(np.nan_to_num(level[:, 0], neginf=0)) + dim * np.abs(start) + 1)
        non_increasing &= bool(np.all(level[:, 1:] <= level[:, :-1] + rounding[:, None]))
        reached.append(y[level > -np.inf].max(initial=-np.inf))

        # A panel is dropped if the most mass that it can hold is negligible beside the least that
        # some other panel holds.
        floor = max(floor, float(np.max(psi.min(axis=1) + np.log(width))))
        ceiling = level.max(axis=1) + dim * end + np.log(width)
        matters = (ceiling > floor + _NEGLIGIBLE) & (ceiling > -np.inf)
        with np.errstate(invalid="ignore", over="ignore"):
            rise = psi[:, -1] - psi[:, 0]
            bend = psi - psi[:, :1] - rise[:, None] * _QUARTERS
            crooked = np.abs(bend).max(axis=1) - rounding
            straight = (crooked * np.maximum(rise**2, 0.01) < 1e-7) & (np.abs(rise) < 20)
        keep = matters & straight
        # Simpson's rule gives the mean of the remaining bend as 2/3 of its value at the middle.
        log_mass = psi[keep, 0] + np.log(width[keep] * scipy.special.exprel(rise[keep]))
        done.append(Panels(start[keep], width[keep], rise[keep], log_mass + bend[keep, 2] * 2 / 3))

        rest = matters & ~straight
        # A panel this narrow that is still not straight holds a jump. Each round quarters the
        # widths, so a jump falls in this range of widths once.
        jumps.append(start[rest & (width < 1e-10) & (width >= 2.5e-11)])
        rest &= width > 8 * np.spacing(np.maximum(np.abs(start), 1.0))
        start, end = y[rest, :-1].ravel(), y[rest, 1:].ravel()

    panels = _ordered(done)
    support = _support(profile, max(reached))
    found = np.exp(np.concatenate(jumps))
    for known in (*breaks, support):
        found = found[np.abs(found / known - 1) > 1e-9]
    return Scan(panels, found, support, non_increasing)


def _ordered(parts: list[Panels]) -> Panels:
    panels = Panels(*map(np.concatenate, zip(*parts, strict=True)))
    if not len(panels.start):
        raise ValueError("log_profile has no mass that a scan finds; give a thin ring's breaks")
    share = panels.log_mass - scipy.special.logsumexp(panels.log_mass)
    at_ends = (panels.start < _SCAN[2]) | (panels.start > _SCAN[-3])
    if np.any(share[at_ends] > -28):
        raise ValueError("log_profile must have finite mass, lying between radii 1e-30 and 1e21")
    order = np.argsort(panels.start)
    order = order[share[order] > _NEGLIGIBLE - 5]
    return Panels(*(part[order] for part in panels))


def _support(profile: Profile, reached: float) -> float:
    """The largest radius at which the profile is finite, to the last bit."""
    if reached >= _SCAN[-1]:
        return np.inf
    inside, outside = np.exp(reached), np.exp(reached + 0.11)
    for _ in range(10):
        radii = np.linspace(inside, outside, 65)
        last = min(int(np.flatnonzero(profile(radii) > -np.inf).max(initial=0)), 63)
        inside, outside = radii[last], radii[last + 1]
    return float(inside)
