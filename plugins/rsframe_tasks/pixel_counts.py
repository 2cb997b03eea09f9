"""What each pixel's votes prove: a radius of its own, or SegCertify's test at one radius.

`radii` takes each pixel's limit at alpha over the number of pixels, so that all hold at once.
`at` tests every pixel at one radius with Holm's procedure, as Fischer et al. (2021) do.
"""

import bisect
import math
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

import rsframe as rs
from rsframe.numerics import Floats, packed, require, unpacked
from rsframe_tasks.two_classes import majority, radius_of, survives

MOST_PIXELS = 2**27
_SHARE = 1 - 1e-12  # So that rounded shares of the risk cannot exceed the whole.


def _written(values: NDArray[Any]) -> str:
    """The lowest byte of every value, then the next, for as many as the largest has."""
    planes = max(1, math.ceil(int(values.max()).bit_length() / 8))
    return packed(b"".join((values >> 8 * k).astype(np.uint8).tobytes() for k in range(planes)))


def _read(name: str, text: str, shape: tuple[int, ...]) -> NDArray[np.int64]:
    size = math.prod(shape)
    content = np.frombuffer(unpacked(name, text, 5 * size), np.uint8)
    require(len(content) and not len(content) % size, name, "fill the mask's shape", len(content))
    planes = content.reshape(-1, *shape)
    return np.asarray(sum(plane.astype(np.int64) << 8 * k for k, plane in enumerate(planes)))


@attrs.frozen(kw_only=True)
class PixelEvidence(rs.Measurement):
    """Each pixel's class, and how many of `n` queries gave it another. Both are compressed."""

    dim: int
    alpha: float
    n: int
    shape: tuple[int, ...]
    labels: str = attrs.field(repr=False)
    misses: str = attrs.field(repr=False)

    label = 0

    def __attrs_post_init__(self) -> None:
        usable = all(type(side) is int and side > 0 for side in self.shape)
        rule = f"hold 1 to {MOST_PIXELS:,} pixels"
        require(usable and self.pixels <= MOST_PIXELS, "the mask", rule, self.shape)

    @classmethod
    def of(cls, mask: NDArray[Any], hits: NDArray[Any], *, n: int, **fields: Any) -> Self:
        """From each pixel's class and its votes."""
        return cls(
            n=n, shape=mask.shape, labels=_written(mask), misses=_written(n - hits), **fields
        )

    @property
    def queries(self) -> int:
        """The votes of each pixel."""
        return self.n

    @property
    def pixels(self) -> int:
        """Their number."""
        return math.prod(self.shape)

    @cached_property
    def mask(self) -> NDArray[np.int64]:
        """The class that was counted at each pixel."""
        return _read("labels", self.labels, self.shape)

    @cached_property
    def hits(self) -> NDArray[np.int64]:
        """Its votes."""
        hits = self.n - _read("misses", self.misses, self.shape)
        require(hits.min() >= 0, "the wrong votes", f"be at most n = {self.n}", self.n - hits.min())
        return hits

    @cached_property
    def levels(self) -> tuple[list[int], list[int]]:
        """The distinct numbers of hits, rising; and how many pixels have at most each of them."""
        levels, sizes = np.unique(self.hits, return_counts=True)
        return levels.tolist(), sizes.cumsum().tolist()

    def risk(self, shares: int) -> float:
        """One of so many shares of alpha."""
        return self.alpha / shares * _SHARE

    def curve(self, noise: rs.Noise, norm: float) -> rs.Curve:
        """That of the weakest pixel."""
        return majority(noise, self.dim, norm, int(self.hits.min()), self.n, self.risk(self.pixels))


class PixelCertificate(rs.MaskCertificate):
    """The smoothed mask has, at each pixel, the class that the model gives it most often."""

    __slots__ = ()
    evidence: PixelEvidence

    def _radii(self) -> Floats:
        """NaN on abstention."""
        seen, risk = self.evidence, self.evidence.risk(self.evidence.pixels)
        levels = seen.levels[0]
        each = [radius_of(self.noise, seen.dim, self.norm, k, seen.n, risk) for k in levels]
        return np.array(each, float)[np.searchsorted(levels, seen.hits)]

    @property
    def mask(self) -> NDArray[Any]:
        return np.where(np.isnan(self._radii()), -1, self.evidence.mask)

    @property
    def radii(self) -> Floats:
        return np.asarray(np.nan_to_num(self._radii(), posinf=math.inf))

    def at(self, radius: float) -> NDArray[Any]:
        require(0 <= radius < math.inf, "radius", "be finite and at least 0", radius)
        seen, (levels, left) = self.evidence, self.evidence.levels

        def passes(hits: int, shares: int) -> bool:
            curve = majority(self.noise, seen.dim, self.norm, hits, seen.n, seen.risk(shares))
            return survives(curve, radius)

        # Holm's procedure goes from the most votes down, and shares alpha among the pixels left.
        # It would accept every level that passes on the smallest share, so it starts below those.
        failed = bisect.bisect(levels, False, key=lambda hits: passes(hits, seen.pixels))
        while failed and passes(levels[failed - 1], left[failed - 1]):
            failed -= 1
        fewest = [*levels, seen.n + 1][failed]
        return (seen.mask + 1) * (seen.hits >= fewest) - 1  # It is quicker than `where`.

    def __repr__(self) -> str:
        rest, certified = super().__repr__().partition(", ")[2], np.sum(self.mask >= 0)
        return f"PixelCertificate(shape={self.evidence.shape}, certified_pixels={certified}, {rest}"
