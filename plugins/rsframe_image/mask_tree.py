"""Rectangular masks in a tree, such that one line of descent hides a sticker wherever it is."""

import itertools
from bisect import bisect_right
from functools import cached_property, lru_cache
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

Pair = tuple[int, int]
"""Two masks of one level, the lower number first. They may be the same mask."""


@attrs.frozen(slots=False)
class MaskTree:
    """The masks of all levels, numbered from 0, the coarsest level first.

    The first level cuts the places that a sticker can have into `coarsest` × `coarsest` groups.
    Each further level splits every group by rows or, in turn, by columns, until there are `finest`
    groups along both. A mask hides every sticker that lies at one of its group's places.
    """

    coarsest: int
    finest: int

    @cached_property
    def _grids(self) -> list[tuple[int, int]]:
        """For each level, its number of groups down and across."""
        grids = [(self.coarsest, self.coarsest)]
        while (now := grids[-1][0]) < self.finest:
            finer = next(n for n in range(2 * now, self.finest + 1, now) if self.finest % n == 0)
            grids += [(finer, now), (finer, finer)]
        return grids

    @cached_property
    def sizes(self) -> list[int]:
        """The number of masks in each level."""
        return [down * across for down, across in self._grids]

    @cached_property
    def firsts(self) -> list[int]:
        """The number of each level's first mask, and then the number of all masks."""
        return [0, *itertools.accumulate(self.sizes)]

    @property
    def last(self) -> int:
        """The finest level, whose masks are the leaves."""
        return len(self.sizes) - 1

    def level(self, mask: int) -> int:
        return bisect_right(self.firsts, mask) - 1

    def below(self, mask: int, level: int) -> slice:
        """The descendants of a mask in that level, counted from the level's first mask."""
        own = self.level(mask)
        each, place = self.sizes[level] // self.sizes[own], mask - self.firsts[own]
        return slice(place * each, (place + 1) * each)

    def above(self, leaves: Pair, level: int) -> Pair:
        """The ancestors in that level of two leaves, which are counted from the first leaf."""
        each, first = self.sizes[-1] // self.sizes[level], self.firsts[level]
        return first + min(leaves) // each, first + max(leaves) // each

    def pairs(self, level: int) -> list[Pair]:
        masks = range(self.firsts[level], self.firsts[level + 1])
        return list(itertools.combinations_with_replacement(masks, 2))

    def children(self, pair: Pair) -> list[Pair]:
        level = self.level(pair[0]) + 1
        masks = range(self.firsts[level], self.firsts[level + 1])
        ones, others = (masks[self.below(mask, level)] for mask in pair)
        return [(one, other) for one in ones for other in others if one <= other]

    @cached_property
    def groups(self) -> NDArray[np.int64]:
        """For each mask, and for down and across: its group's number, and the number of groups."""
        down, across = self._grids[0]
        levels = [[((i, down), (j, across)) for i in range(down) for j in range(across)]]
        for down, across in self._grids[1:]:
            levels.append(
                [
                    ((i, down), (j, across))
                    for (row, rows), (column, columns) in levels[-1]
                    for i in range(row * down // rows, (row + 1) * down // rows)
                    for j in range(column * across // columns, (column + 1) * across // columns)
                ]
            )
        return np.array([mask for level in levels for mask in level])


@lru_cache(maxsize=32)
def hidden_along(tree: MaskTree, axis: int, pixels: int, side: int) -> NDArray[Any]:
    """For each mask, whether it hides each row (axis 0) or each column (axis 1) of a picture."""
    group, groups = tree.groups[:, axis, :1], tree.groups[:, axis, 1:]
    places, pixel = pixels - side + 1, np.arange(pixels)
    # Rounding down gives a group's edge the same place in every level, so children stay within it.
    first, last = group * places // groups, (group + 1) * places // groups - 1
    return np.asarray((first <= pixel) & (pixel < last + side))
