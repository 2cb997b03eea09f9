"""What a cell of the cover is likely to cost, and whether its halves would cost less."""

import math

import attrs
import numpy as np

from rsframe.bounds.cover import log_goal, share_needed
from rsframe.bounds.reach import anchors_and_reaches, results
from rsframe.evidence.cover import MOST_HALVINGS, STEPS_PER_DOUBLING, Box, reach_at
from rsframe.numerics import margins
from rsframe.numerics.arrays import Floats
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Distortion

_SMALLEST_STEP, _LARGEST_STEP = -9999, 9999
_DESCENTS = 8


def step_above(reach: float) -> int:
    """The least step whose reach is at least that, with room for rounding."""
    steps = STEPS_PER_DOUBLING * math.log2(max(reach, 1e-300) * (1 + 2 * margins.REACH))
    return math.ceil(min(max(steps, _SMALLEST_STEP), _LARGEST_STEP))


@attrs.frozen
class Costs:
    """The queries that cells need, for one input.

    Attributes:
        floor: the reach of a cell of no width, such as from rounding to 8 bits.
    """

    noise: Noise
    dim: int
    parameters: int
    extra: float
    alpha: float
    floor: float

    def share_needed(self, reach: float) -> float:
        """p₀, a little higher than `verify` will find it on any machine."""
        room = 1 + max(margins.TOLERANCE_CLOSED_FORM, self.noise.worst_case_tolerance)
        return share_needed(self.noise, (reach_at(step_above(reach)) + self.extra) * room, self.dim)

    def votes(self, reach: float, share: float, goal: float) -> float:
        """Those after which log M has likely risen by `goal`, if the class has that share."""
        p0 = self.share_needed(reach)
        if share <= p0:
            return math.inf
        if share == 1:
            return (goal + math.log(2)) / -math.log(p0)
        gain = share * math.log(share / p0) + (1 - share) * math.log((1 - share) / (1 - p0))
        return goal / gain if gain > 0 else math.inf

    def of_cell(self, reach: float, share: float, tested_ancestors: int) -> float:
        """The votes of a fresh cell. Spreading π over many shares costs about 2 of log M."""
        goal = log_goal(self.alpha, tested_ancestors) + 2 * (share < 1)
        return self.votes(reach, share, goal)

    def of_parts(self, reach: float, share: float, tested_ancestors: int) -> float:
        """The fewest votes of all its parts, if a cell is halved once or more."""
        least = math.inf
        for halvings in range(1, 12 * self.parameters):
            smaller = self.floor + max(0, reach - self.floor) * 2 ** (-halvings / self.parameters)
            cost = 2**halvings * self.of_cell(smaller, share, tested_ancestors)
            if cost > least:
                break
            least = cost
        return least

    def too_wide(self, reach: float) -> bool:
        """Whether to halve a cell before its first vote, since even unanimous votes cost more."""
        whole = self.of_cell(reach, 1, 0)
        return whole == math.inf or self.of_parts(reach, 1, 0) < whole


@attrs.frozen(eq=False)
class Geometry:
    """The cells of the box of ±`half_width`, for one input."""

    threat: Distortion
    x: Floats
    half_width: float

    def corners(self, boxes: list[Box]) -> tuple[Floats, Floats]:
        low, high = ([box.corner(self.half_width, side) for box in boxes] for side in (0, 1))
        return np.array(low), np.array(high)

    def floor(self) -> float:
        zero = np.zeros((1, self.threat.parameters))
        return float(anchors_and_reaches(self.threat, self.x, zero, zero)[1][0])

    def extents(self, boxes: list[Box]) -> Floats:
        """For each cell and axis, half the distance between the results at opposite faces.

        A cell's reach is at least the largest of them, and they cost far less than it does.
        """
        (low, high), count = self.corners(boxes), self.threat.parameters
        middle, found = (low + high) / 2, np.empty(low.shape)
        for axis in range(count):
            faces = [np.where(np.arange(count) == axis, side, middle) for side in (low, high)]
            # Neighbouring cells share a face.
            distinct, which = np.unique(np.concatenate(faces), axis=0, return_inverse=True)
            lower, upper = np.split(results(self.threat, self.x, distinct)[which], 2)
            found[:, axis] = np.linalg.norm(upper - lower, axis=1) / 2
        return found

    def measured(
        self, boxes: list[Box], costs: Costs
    ) -> tuple[list[Floats | None], list[float], list[int]]:
        """Each cell's anchor, reach, and the axis along which to halve it.

        A cell that is plainly too wide is not enclosed. It has no anchor, and a rough reach.
        """
        extents = self.extents(boxes)
        reaches = costs.floor + np.linalg.norm(extents, axis=1)
        anchors: list[Floats | None] = [None] * len(boxes)
        near = [k for k, reach in enumerate(reaches) if not costs.too_wide(reach)]
        hidden = np.zeros(len(boxes))
        if near:
            low, high = self.corners([boxes[k] for k in near])
            found, enclosed = anchors_and_reaches(self.threat, self.x, low, high)
            hidden[near] = np.clip(enclosed - 2 * reaches[near], 1e-300, 1e300)
            reaches[near] = enclosed
            for k, anchor in zip(near, found, strict=True):
                anchors[k] = anchor.copy()
        # What the faces do not explain, such as a jump, may lie along any axis: take the longest.
        halvings = np.array([box.halvings for box in boxes])
        longest = halvings == halvings.min(axis=1, keepdims=True)
        return anchors, reaches.tolist(), (extents + hidden[:, None] * longest).argmax(1).tolist()

    def forecast(self, costs: Costs) -> float:
        """About the queries that cover the whole box if all votes are unanimous.

        It is Knuth's estimate of a tree's size: a few random paths down to a leaf each stand for
        all the leaves of their depth.
        """
        if costs.share_needed(costs.floor) == 1:
            return math.inf
        boxes, total = [Box.root(costs.parameters)] * _DESCENTS, 0.0
        random = np.random.default_rng(0)
        while boxes:
            deeper = []
            for box, anchor, reach, axis in zip(boxes, *self.measured(boxes, costs), strict=True):
                if anchor is not None and not costs.too_wide(reach):
                    total += 2 ** sum(box.halvings) * costs.of_cell(reach, 1, 0)
                elif box.halvings[axis] == MOST_HALVINGS:
                    return math.inf
                else:
                    deeper.append(box.halves(axis)[random.integers(2)])
            boxes = deeper
        return total / _DESCENTS
