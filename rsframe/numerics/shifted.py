"""A shifted radial noise as seen on spheres around the origin.

A point is its radius t and its elevation φ above the plane at right angles to the shift. The
shifted density rises with φ. All levels are scaled by the sphere's size, so that they stay near 1.
"""

import math
from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import ArrayLike

from rsframe.numerics.arrays import Floats
from rsframe.numerics.quadrature import gauss_panels
from rsframe.numerics.radial_law import RadialLaw
from rsframe.numerics.sphere import coordinate_at_score, sphere_cap

_SCORES = np.linspace(-6.0, 6.0, 25)
_RING_SCORES = np.array([-3, -1.5, 0, 1.5, 3, 4.5, 6])
# Log levels are capped here so that they cannot overflow. A lower level only lowers the bound.
_MOST_LEVEL = 46.0


@lru_cache(maxsize=64)
def _elevations(dim: int, cells: int) -> tuple[Floats, Floats]:
    """Edges of cells in elevation, and the share of the sphere above each edge."""
    inner = (
        coordinate_at_score(np.linspace(-5.0, 7.5, cells - 1), dim) if cells > 1 else np.empty(0)
    )
    heights = np.concatenate([[-1.0], inner, [1.0]])
    return np.arcsin(heights), sphere_cap(heights, dim)


@lru_cache(maxsize=64)
def _heights(dim: int) -> Floats:
    return coordinate_at_score(_SCORES, dim)


class Shifted:
    """The falling radial `law`, moved by `shift`."""

    def __init__(self, law: RadialLaw, shift: float) -> None:
        self.law, self.shift, self.dim = law, shift, law.dim

    def cuts(self) -> Floats:
        """Radii that follow the shifted mass, and the rims at which it starts or jumps."""
        s, heights = self.shift, _heights(self.dim)
        own = self.law.at_score(_SCORES)[:, None]
        radii = np.sqrt((own - s) ** 2 + 2 * own * s * (1 + heights)).ravel()
        order = np.argsort(radii)
        mass = np.cumsum(np.exp(-(_SCORES[:, None] ** 2 + _SCORES**2) / 2).ravel()[order])
        cuts = [np.interp(scipy.special.ndtr(_SCORES[::2]) * mass[-1], mass, radii[order]), [s]]
        cuts.append(np.hypot(np.setdiff1d(self.law.landmarks, self.law.breaks), s))
        u = np.concatenate([[-1.0], heights[::2], [1.0]])
        for rim in self.law.breaks:
            square = rim**2 - s**2 * (1 - u**2)
            half_chord, middle = np.sqrt(square[square >= 0]), s * u[square >= 0]
            cuts += [middle + half_chord, middle - half_chord]
        found = np.concatenate(cuts)
        return np.asarray(found[found > 0])

    def log_level(self, t: Floats, elevation: Floats) -> Floats:
        """The log density; beyond the support, that at its rim."""
        square = (t - self.shift) ** 2 + 2 * t * self.shift * (1 - np.sin(elevation))
        return self.law.log_level(np.clip(np.sqrt(square), 1e-30, self.law.support))

    def level(self, t: Floats, elevation: Floats, log_size: Floats) -> Floats:
        return np.asarray(np.exp(np.minimum(self.log_level(t, elevation) + log_size, _MOST_LEVEL)))

    def rim(self, t: Floats, distance: float | Floats) -> Floats:
        """The elevation above which the sphere lies within `distance` of the shifted centre."""
        with np.errstate(over="ignore"):
            excess = (t - distance) * (t + distance) + self.shift**2
            return np.asarray(np.arcsin(np.clip(excess / (2 * t * self.shift + 1e-300), -1, 1)))

    def cells(self, t: Floats, log_size: Floats, count: int) -> tuple[Floats, Floats]:
        """Per sphere, the level in each of `count` cells, and the share above each edge."""
        edges, above = _elevations(self.dim, 1 if self.law.flat else count)
        rim = self.rim(t, self.law.support)[:, None]
        edges, above = np.maximum(edges, rim), np.minimum(above, sphere_cap(np.sin(rim), self.dim))
        levels = self.level(t[:, None], (edges[:, 1:] + edges[:, :-1]) / 2, log_size[:, None])
        return np.maximum.accumulate(levels, axis=1), above

    def rings(self) -> Floats:
        """Distances from the shifted centre at which an integral over the angle needs more panels.

        Seen from the origin, a distant noise fills a narrow angle, which even panels step over. Its
        own quantiles follow it however far it goes. A near noise needs none.
        """
        if self.shift <= self.law.scale * max(4.0, math.sqrt(self.dim)):
            return np.empty(0)
        rings = self.law.at_score(_RING_SCORES)
        # A heavy tail's quantiles lie far apart, so cut also at each doubling of the median.
        doubled = self.law.quantile(0.5) * 2.0 ** np.arange(1, 24)
        return np.append(rings, doubled[doubled < min(rings[-1], 2 * self.shift)])

    def capped_mass(
        self, t: Floats, log_size: Floats, cap: Floats, order: int, rings: ArrayLike = ()
    ) -> Floats:
        """Per sphere, the mean of min(`cap`, shifted level). It errs low, by what it omits.

        Panels in the angle end at the law's breaks and at the distances `rings`.
        """
        start = self.rim(t, self.law.support)
        if self.law.flat:
            level = self.level(t, start, log_size)
            return np.asarray(np.minimum(cap, level) * sphere_cap(np.sin(start), self.dim))
        # The elevation has a spread of 1/√(d − 1). Its far tails are left out, which errs low.
        limit = min(math.pi / 2, 9 / math.sqrt(self.dim - 1))
        start = np.clip(start, -min(limit, 6.5 / math.sqrt(self.dim - 1)), limit)
        # Below the elevation `split` the level is integrated; above, it is taken as constant. The
        # level rises with the elevation, so any split errs low, and nothing is lost if the level
        # meets the cap there. The factor puts the split on the high side of a jump in the level.
        meets = self.law.radius_at_level(np.log(np.maximum(cap, 1e-300)) - log_size)
        split = np.clip(self.rim(t, meets * (1 - 1e-12)), start, limit)
        edges = start[:, None] + (split - start)[:, None] * np.linspace(0, 1, 7)
        inner = np.append(self.law.breaks[self.law.breaks < self.law.support], rings)
        if len(inner):
            rims = np.clip(self.rim(t[:, None], inner), edges[:, :1], edges[:, -1:])
            edges = np.sort(np.hstack([edges, rims]), axis=1)
        elevation, weights = gauss_panels(edges, order)
        density = np.cos(elevation) ** (self.dim - 2) / scipy.special.beta(0.5, (self.dim - 1) / 2)
        levels = np.minimum(self.level(t[:, None], elevation, log_size[:, None]), cap[:, None])
        top = np.minimum(cap, self.level(t, split, log_size)) * sphere_cap(np.sin(split), self.dim)
        return np.asarray(
            (levels * density * weights).sum(axis=1) + np.where(split < limit, top, 0)
        )
