"""The evidence of the cover: a box of parameters cut into cells, and the votes in each."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import attrs

from rsframe.evidence.measurement import Measurement
from rsframe.numerics.limits import bounded
from rsframe.numerics.packing import packed, unpacked
from rsframe.numerics.validation import number, positive_number, require, risk

MOST_PARAMETERS = 6
MOST_CELLS = 2**18
MOST_HALVINGS = 40  # Along one axis. So many keep the edges' shares of the box exact in a float.
STEPS_PER_DOUBLING = 32

PASSED, OPEN = "+", "-"
_WORD = re.compile(r"([+\-0-9])(?:,(-?[0-9]{1,4}),([0-9]{1,11}),([0-9]{1,11}))?")


class Box(NamedTuple):
    """A cell's place. Along each axis it is the `place`-th of 2^`halvings` equal stretches."""

    place: tuple[int, ...]
    halvings: tuple[int, ...]

    @classmethod
    def root(cls, parameters: int) -> "Box":
        return cls((0,) * parameters, (0,) * parameters)

    def halves(self, axis: int) -> tuple["Box", "Box"]:
        """The lower and the upper half along that axis."""
        halvings = tuple(count + (k == axis) for k, count in enumerate(self.halvings))
        lower, upper = (
            Box(tuple(2 * i + side if k == axis else i for k, i in enumerate(self.place)), halvings)
            for side in (0, 1)
        )
        return lower, upper

    def corner(self, half_width: float, side: int) -> list[float]:
        """The lower (0) or upper (1) corner. Neighbours get the very same float for an edge."""
        pairs = zip(self.place, self.halvings, strict=True)
        return [half_width * (2 * (place + side) / 2**count - 1) for place, count in pairs]

    def distance(self, half_width: float) -> float:
        """From 0 to the cell's nearest point, in the largest parameter."""
        low, high = self.corner(half_width, 0), self.corner(half_width, 1)
        return max(0.0, *low, *(-edge for edge in high))


class Tally(NamedTuple):
    """The votes around a cell's anchor, for the class and against it.

    Every result of the cell lies within `reach` of the anchor, in ℓ2.
    """

    step: int
    hits: int
    misses: int

    @property
    def reach(self) -> float:
        return reach_at(self.step)


def reach_at(step: int) -> float:
    """Reaches are rounded up to whole steps, which keeps a row short and lets cells share work."""
    return float(2 ** (step / STEPS_PER_DOUBLING))


class Cell(NamedTuple):
    """A node of the tree.

    Attributes:
        fate: `PASSED`, `OPEN`, or the digit of the axis along which it was halved.
        tally: its votes, if it was tested.
        tested_ancestors: their number, which decides its share of the risk.
    """

    box: Box
    fate: str
    tally: Tally | None
    tested_ancestors: int


@attrs.frozen(kw_only=True)
class CoverEvidence(Measurement):
    """A tree of cells that fills the box of ±`half_width` in each of `parameters`.

    `tree` is compressed text with a word per cell, each before its lower and then its upper half.
    A word is the cell's fate and, if it was tested, its tally, as in `+,-70,41,0`.

    Attributes:
        extra: the ℓ2 length of the further shift that each passed cell also withstands.
        changed_at: the nearest parameters at which the votes clearly went to another class. No
            radius rests on it.
    """

    label: int
    dim: int
    parameters: int
    half_width: float
    extra: float
    alpha: float
    tree: str = attrs.field(repr=False)
    changed_at: tuple[float, ...] | None = None

    def __attrs_post_init__(self) -> None:
        bounded("parameters", self.parameters, 1, MOST_PARAMETERS)
        positive_number("half_width", self.half_width)
        require(0 <= number("extra", self.extra) < math.inf, "extra", "be at least 0", self.extra)
        risk(self.alpha)
        if (at := self.changed_at) is not None:
            usable = len(at) == self.parameters and max(map(abs, at)) <= self.half_width
            require(usable, "changed_at", "be parameters within the box", at)

    @staticmethod
    def written(cells: Iterable[tuple[str, Tally | None]]) -> str:
        """`tree`, from each cell's fate and tally in that order."""
        words = (",".join(map(str, (fate, *(tally or ())))) for fate, tally in cells)
        return packed(" ".join(words).encode())

    @property
    def queries(self) -> int:
        """The votes of all cells."""
        return sum(cell.tally.hits + cell.tally.misses for cell in self.cells() if cell.tally)

    def check_votes(self, stages: Mapping[str, Mapping[int, int]]) -> None:
        """The first votes must pick its class, and the others add up to those of its cells."""
        first, cells = stages["class"], stages.get("cells", {})
        picked = min(first, key=lambda label: (-first[label], label))
        require(picked == self.label, "the class", f"be {picked}, as voted", self.label)
        hits = sum(cell.tally.hits for cell in self.cells() if cell.tally)
        same = (cells.get(picked, 0), sum(cells.values())) == (hits, self.queries)
        require(same, "the votes of the cells", "be the evidence's", cells)

    def cells(self) -> Iterator[Cell]:
        """Every cell. A tree that does not fill the box raises `ValueError`."""
        waiting = [(Box.root(self.parameters), 0)]
        for word in unpacked("tree", self.tree, 32 * MOST_CELLS).decode("ascii").split():
            match = _WORD.fullmatch(word)
            if not (match and waiting):
                raise ValueError(f"the tree has no place for the cell {word[:40]!r}")
            (box, tested), fate = waiting.pop(), match[1]
            tally = Tally(*map(int, match.groups()[1:])) if match[2] else None
            if fate.isdigit():
                axis = int(fate)
                if axis >= self.parameters or box.halvings[axis] >= MOST_HALVINGS:
                    raise ValueError(f"a cell of the tree cannot be halved along the axis {axis}")
                waiting += [(half, tested + bool(tally)) for half in reversed(box.halves(axis))]
            yield Cell(box, fate, tally, tested)
        require(not waiting, "the cells", "fill the box", f"{len(waiting)} missing")
