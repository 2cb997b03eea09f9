"""Which cells of the cover to halve, and which to give votes: the nearest first.

A cell's anchor, reach and tested ancestors never change once it has a vote, and a cell that was
halved gets no more. The bound asks nothing else of this search.
"""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from rsframe.bounds.cover import log_goal
from rsframe.certifiers.planning.cover_costs import Costs, Geometry, step_above
from rsframe.evidence.cover import MOST_CELLS, MOST_HALVINGS, OPEN, PASSED, Box, Tally
from rsframe.numerics.arrays import Floats
from rsframe.numerics.intervals import lower_limit, upper_limit
from rsframe.numerics.wealth import log_wealth
from rsframe.sampling.sampler import Counts

_MOST_AT_ONCE, _MOST_NUMBERS = 32, 2**21  # Of the cells in one round.
_SMALLEST_ROUND = 1000  # Queries. Fewer would leave forward passes half empty.
_FINEST = 2.0**-18  # A cell that is this narrow for its distance holds a jump, and is given up.
_SURE = 1e-4  # The chance at which a run of bad votes is taken for the truth.
_PATIENCE = 0.05  # Of what its parts would cost, a cell spends this share on learning its own.
_ROOM = 1e-6  # On log M, so that a cell which passes here passes on any machine.

# A cell's anchor (`None` if it is too wide to test), its reach, and the axis to halve it along.
_Measured: TypeAlias = tuple[Floats | None, float, int]


@attrs.define(eq=False)
class Node:
    """A cell during the search. `axis` is `None` until it has been measured."""

    box: Box
    tested_ancestors: int
    axis: int | None = None
    anchor: Floats | None = None
    reach: float = math.inf
    hits: int = 0
    misses: int = 0
    passed: bool = False
    halves: tuple["Node", ...] = ()

    @property
    def votes(self) -> int:
        return self.hits + self.misses


class CoverSearch:
    """Alternate `next_round` and `add`, until the round is empty.

    Attributes:
        changed_at: the nearest parameters at which the votes clearly went to another class.
    """

    def __init__(
        self, geometry: Geometry, costs: Costs, label: int, stop_at: Sequence[float] | None
    ) -> None:
        self._geometry, self._costs, self._label, self._stop_at = geometry, costs, label, stop_at
        self._root, self._cells, self._spent = Node(Box.root(costs.parameters), 0), 1, 0
        self._order = itertools.count()
        self._open: list[tuple[float, int, int, Node]] = []
        # No radius can pass the horizon, so cells beyond it are left alone.
        self._horizon = geometry.half_width if costs.share_needed(costs.floor) < 1 else 0.0
        self.changed_at: tuple[float, ...] | None = None
        self._most = max(1, min(_MOST_AT_ONCE, _MOST_NUMBERS // geometry.x.size))
        self._ahead: dict[Box, _Measured] = {}
        self._push(self._root)

    def next_round(self, budget: int) -> list[tuple[Node, int]]:
        """Cells and the votes to give each, at most `budget` in all."""
        room, chosen = min(budget, max(_SMALLEST_ROUND, self._spent // 16)), []
        for node in self._nearest_ready() if budget else ():
            if room > 0:
                votes = min(self._next_votes(node), budget)
                chosen.append((node, votes))
                room, budget = room - votes, budget - votes
            else:
                self._push(node)
        return chosen

    def measure_ahead(self) -> None:
        """Measure the cells that the next round is likely to need, while this one gets its votes.

        It only keeps the measurements for later, so the search takes the same steps without it.
        """
        nearest = heapq.nsmallest(self._most, self._open)
        boxes = [node.box for *_, node in nearest if node.axis is None]
        room, ahead = self._most - len(nearest) + len(boxes), dict[Box, _Measured]()
        while boxes := [box for box in boxes if self._rank(box)[0] < self._horizon]:
            boxes.sort(key=self._rank)
            found, boxes = self._measured(boxes[:room]), boxes[room:]
            ahead |= found
            for box, (anchor, _, axis) in found.items():
                if anchor is not None:
                    room -= 1
                elif box.halvings[axis] < MOST_HALVINGS:
                    boxes += box.halves(axis)
                else:
                    room = 0
            if room <= 0:
                break
        self._ahead = ahead

    def add(self, node: Node, votes: Counts) -> None:
        """Take a cell's new votes, by class, and pass it, halve it or keep it waiting."""
        hits = int(votes[self._label]) if self._label < len(votes) else 0
        node.hits, node.misses = node.hits + hits, node.misses + int(votes.sum()) - hits
        self._spent += int(votes.sum())
        if self._still_needed(node) <= 0:
            node.passed, node.anchor = True, None
            return
        hopeless = self._costs.share_needed(self._costs.floor)
        if upper_limit(node.hits, node.votes, _SURE) < hopeless:
            self._note_loss(node, hits, votes)
        if self._better_halved(node):
            self._halve(node)
        else:
            self._push(node)

    def cells(self) -> Iterator[tuple[str, Tally | None]]:
        """Each cell's fate and tally, in the order of `CoverEvidence.tree`."""
        waiting = [self._root]
        while waiting:
            node = waiting.pop()
            waiting += reversed(node.halves)
            fate = str(node.axis) if node.halves else PASSED if node.passed else OPEN
            yield (
                fate,
                Tally(step_above(node.reach), node.hits, node.misses) if node.votes else None,
            )

    def _rank(self, box: Box) -> tuple[float, int]:
        # Of cells equally near the smallest goes first, so that a hopeless spot is soon found.
        return box.distance(self._geometry.half_width), -sum(box.halvings)

    def _push(self, node: Node) -> None:
        heapq.heappush(self._open, (*self._rank(node.box), next(self._order), node))

    def _nearest_ready(self) -> list[Node]:
        """Take the nearest open cells off the heap, once all of them are narrow enough to test."""
        ready: list[Node] = []
        while not ready or any(node.anchor is None for node in ready):
            for node in ready:
                if node.anchor is None:
                    self._halve(node)
                else:
                    self._push(node)
            ready = []
            while self._open and self._open[0][0] < self._horizon and len(ready) < self._most:
                ready.append(heapq.heappop(self._open)[-1])
            if not ready:
                break
            new = {node.box: node for node in ready if node.axis is None}
            for box, found in self._measured(list(new)).items():
                new[box].anchor, new[box].reach, new[box].axis = found
        return ready

    def _measured(self, boxes: list[Box]) -> dict[Box, _Measured]:
        found = {box: self._ahead.pop(box) for box in boxes if box in self._ahead}
        if new := [box for box in boxes if box not in found]:
            measured = self._geometry.measured(new, self._costs)
            for box, anchor, reach, axis in zip(new, *measured, strict=True):
                found[box] = None if self._costs.too_wide(reach) else anchor, reach, axis
        return found

    def _halve(self, node: Node) -> None:
        assert node.axis is not None
        half_width, halvings = self._geometry.half_width, node.box.halvings[node.axis]
        distance, node.anchor = node.box.distance(half_width), None
        narrow = halvings == MOST_HALVINGS or half_width / 2**halvings < _FINEST * distance
        if narrow or self._cells + 2 > MOST_CELLS:
            self._lower_horizon(distance)
            return
        tested = node.tested_ancestors + (node.votes > 0)
        node.halves = tuple(Node(box, tested) for box in node.box.halves(node.axis))
        self._cells += 2
        for half in node.halves:
            self._push(half)

    def _lower_horizon(self, distance: float) -> None:
        if self._stop_at and distance:
            # If no radius of interest is left, the cells that touch 0 still decide the prediction.
            nearer = (radius for radius in self._stop_at if 0 < radius <= distance)
            distance = max(nearer, default=math.ulp(0))
        self._horizon = min(self._horizon, distance)

    def _note_loss(self, node: Node, hits: int, votes: Counts) -> None:
        """The class cannot be certified at this cell's centre, and may have changed there."""
        low, high = self._geometry.corners([node.box])
        centre, most = (low[0] + high[0]) / 2, int(votes.max())
        distance = float(np.abs(centre).max())
        self._lower_horizon(distance)
        nearer = self.changed_at is None or distance < max(map(abs, self.changed_at))
        if nearer and lower_limit(most, most + hits, _SURE) > 0.5:
            self.changed_at = tuple(centre.tolist())

    def _still_needed(self, node: Node) -> float:
        """What log M lacks for the cell to pass."""
        wealth = log_wealth(node.hits, node.misses, self._costs.share_needed(node.reach))
        return log_goal(self._costs.alpha, node.tested_ancestors) + _ROOM - wealth

    def _going_on(self, node: Node, share: float) -> float:
        """The further votes that the cell would need, if the class had that share."""
        whole = self._costs.of_cell(node.reach, share, node.tested_ancestors)
        return min(whole, self._costs.votes(node.reach, share, self._still_needed(node)))

    def _better_halved(self, node: Node) -> bool:
        costs, share = self._costs, (node.hits + 0.5) / (node.votes + 1)
        if upper_limit(node.hits, node.votes, 0.02) <= costs.share_needed(node.reach):
            return True
        parts = costs.of_parts(node.reach, share, node.tested_ancestors + 1)
        return parts < self._going_on(node, share) and node.votes >= _PATIENCE * parts

    def _next_votes(self, node: Node) -> int:
        """First the fewest that could pass. Then what seems needed, but at most as many again."""
        if not node.votes:
            return math.ceil(self._costs.of_cell(node.reach, 1, node.tested_ancestors))
        wanted = self._going_on(node, (node.hits + 0.5) / (node.votes + 1))
        return math.ceil(min(max(wanted, node.votes / 8), node.votes))
