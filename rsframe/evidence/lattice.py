"""The evidence of the map: a probe on a lattice of shifts, and the vote at every place drawn."""

import math
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.evidence.measurement import Measurement
from rsframe.numerics.arrays import Floats
from rsframe.numerics.packing import packed, unpacked
from rsframe.numerics.validation import positive_number, require, risk, whole

MOST_DIMENSIONS = 4
MOST_NODES = 2**24
MOST_VOTES = 2**24
MOST_GROUPS = 8

WEIGHTS = np.array([0, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256])
"""A block's weight at each level. Whole numbers, so that every machine draws the same places."""


def _packed(values: NDArray[Any]) -> str:
    return packed(values.astype(np.uint8).tobytes())


def _unpacked(name: str, text: str, size: int) -> NDArray[np.uint8]:
    content = unpacked(name, text, size)
    require(len(content) == size, name, f"hold {size} bytes", len(content))
    return np.frombuffer(content, np.uint8)


def split_mix(key: int, count: int) -> NDArray[np.uint64]:
    """The first outputs of Steele, Lea and Flood's SplitMix64. The run file's format fixes it."""
    z = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(z ^ (z >> np.uint64(31)))


@attrs.frozen
class LatticeProbe:
    """A law on the nodes of a cubic lattice that is centred on the input.

    Each of the `dim` axes has `blocks` blocks of `side` nodes, `spacing` apart. A block is drawn in
    proportion to the weight of its level, and a node evenly within it. `levels` holds a byte for
    each block in row-major order, compressed.
    """

    dim: int
    blocks: int
    side: int
    spacing: float
    levels: str = attrs.field(repr=False)

    def __attrs_post_init__(self) -> None:
        rule = f"be at most {MOST_DIMENSIONS}"
        require(whole("dim", self.dim, 1) <= MOST_DIMENSIONS, "dim", rule, self.dim)
        nodes = (whole("blocks", self.blocks, 2) * whole("side", self.side, 1)) ** self.dim
        require(nodes <= MOST_NODES, "the nodes", f"number at most {MOST_NODES:,}", nodes)
        positive_number("spacing", self.spacing)

    @classmethod
    def of(cls, levels: NDArray[Any], side: int, spacing: float) -> Self:
        """From an array of levels with one axis per dimension."""
        return cls(levels.ndim, len(levels), side, spacing, _packed(levels))

    @cached_property
    def _weights(self) -> NDArray[np.int64]:
        levels = _unpacked("levels", self.levels, self.blocks**self.dim)
        require(0 < levels.max() < len(WEIGHTS), "the top level", "lie from 1 to 15", levels.max())
        return np.asarray(WEIGHTS[levels])

    @property
    def shape(self) -> tuple[int, ...]:
        """That of an array with one entry per node."""
        return (self.blocks * self.side,) * self.dim

    @property
    def axis(self) -> Floats:
        """The places of the nodes along any axis."""
        return (np.arange(self.shape[0]) - (self.shape[0] - 1) / 2) * self.spacing

    @property
    def chances(self) -> Floats:
        """For each block, the chance of any one of its nodes."""
        each = self._weights / (self._weights.sum() * self.side**self.dim)
        return np.asarray(each.reshape((self.blocks,) * self.dim))

    def nodes(self, key: int, n: int) -> NDArray[np.int64]:
        """`n` independent nodes, as one row of indices per axis.

        The nodes are lined up block by block, and each holds as many tickets as its block's weight.
        Query i draws from the i-th of n equal stretches of that line. Taken together the queries
        then follow the law exactly, and cover it more evenly than draws from the whole line would.
        With T tickets in all and r the i-th output of `split_mix`, counting from 0, query i holds
        the ticket ⌊(i·T + r mod T)/n⌋.
        """
        cells = self.side**self.dim
        ends = np.cumsum(self._weights) * cells
        drawn = (split_mix(key, n) % np.uint64(ends[-1])).astype(np.int64)
        tickets = (np.arange(n) * ends[-1] + drawn) // n
        block = np.searchsorted(ends, tickets, side="right")
        within = cells - 1 - (ends[block] - 1 - tickets) // self._weights[block]
        corner = np.array(np.unravel_index(block, (self.blocks,) * self.dim)) * self.side
        return np.asarray(corner + _z_order(self.side, self.dim)[:, within])


def _z_order(side: int, dim: int) -> NDArray[np.int64]:
    """A block's nodes in Morton's order, in which a short stretch is a compact group."""
    nodes = np.indices((side,) * dim).reshape(dim, -1)
    bits = [nodes[axis] >> bit & 1 for bit in range(side.bit_length()) for axis in range(dim)]
    return np.asarray(nodes[:, np.lexsort(bits)])


@attrs.frozen(kw_only=True)
class MapEvidence(Measurement):
    """The vote of each of `n` queries, at the nodes that `probe` draws from `key`.

    A query lies at its node plus, along each axis, the spacing times the difference of two uniform
    numbers. Its vote is one of `groups`: 0 for the class, and the others for one or more other
    classes each. With two groups the class needs a majority. `votes` holds the lowest bit of every
    vote, then the next, and so on, each eight to a byte and compressed.
    """

    probe: LatticeProbe
    key: int
    label: int
    n: int
    alpha: float
    groups: int
    votes: str = attrs.field(repr=False)

    def __attrs_post_init__(self) -> None:
        require(whole("key", self.key, 0) < 2**64, "key", "have 64 bits", self.key)
        require(whole("n", self.n, 1) <= MOST_VOTES, "n", f"be at most {MOST_VOTES:,}", self.n)
        rule = f"number at most {MOST_GROUPS}"
        require(whole("groups", self.groups, 2) <= MOST_GROUPS, "groups", rule, self.groups)
        risk(self.alpha)

    @classmethod
    def of(cls, votes: NDArray[np.int64], **fields: Any) -> Self:
        """From each query's group."""
        groups = max(2, int(votes.max()) + 1)
        bits = votes >> np.arange((groups - 1).bit_length())[:, None] & 1
        return cls(n=len(votes), groups=groups, votes=_packed(np.packbits(bits, axis=1)), **fields)

    @property
    def dim(self) -> int:
        """That of the shifts."""
        return self.probe.dim

    @property
    def queries(self) -> int:
        """The votes."""
        return self.n

    def unpacked(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The nodes, as one row of indices per axis, and the group of each one's vote."""
        planes = (self.groups - 1).bit_length()
        content = _unpacked("votes", self.votes, planes * math.ceil(self.n / 8))
        bits = np.unpackbits(content.reshape(planes, -1), axis=1, count=self.n)
        votes = (1 << np.arange(planes)) @ bits
        require(votes.max() < self.groups, "each vote", f"be below {self.groups}", votes.max())
        return self.probe.nodes(self.key, self.n), votes
