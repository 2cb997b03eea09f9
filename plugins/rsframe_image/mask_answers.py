"""A model's answers under pairs of masks: which class they give, and whether a sticker can move it.

The table F has a class for each two leaves of the tree. To find it, go down both lines of
ancestors, and take the first answer that is sure. The leaves themselves always are. The rule is
that of PatchCleanser (Xiang, Mahloujifar and Mittal, 2022): the class of any row of F that is
unanimous, or else the commonest class on the diagonal, the lowest of those that tie.

Let F be y throughout. Some leaf hides the sticker, and so do all of its ancestors, so that leaf's
row is still y. F is symmetric, so every other row and the diagonal hold a y too, and none can be
unanimous for another class. The rule therefore answers y.
"""

from statistics import mode

import numpy as np

from rsframe.numerics import Array
from rsframe_image.mask_scores import CLOSE, SURE, TIED, Answer
from rsframe_image.mask_tree import MaskTree, Pair

# A few queries at a time find a wrong answer early. More at a time keep the batches full.
_FEW, _MANY = 4, 16


class MaskAnswers:
    """What is known at one picture. An answer is added only after that of its parents.

    Args:
        scored: whether the model gives scores. A bare label is sure only at the leaves, so such a
            model is asked about those alone.
    """

    def __init__(self, tree: MaskTree, scored: bool) -> None:
        self.tree, self.top = tree, 0 if scored else tree.last
        self.known: dict[Pair, Answer] = {}
        # For each entry of F: the class of the lowest answer on its way so far, and the level to
        # ask next. An entry is final once that level lies past the leaves.
        square = tree.sizes[-1], tree.sizes[-1]
        self._classes, self._next = np.full(square, -1), np.full(square, self.top)

    def add(self, pair: Pair, answer: Answer) -> None:
        self.known[pair] = answer
        tree, level = self.tree, self.tree.level(pair[0])
        rows, columns = (tree.below(mask, tree.last) for mask in pair)
        if self._next[rows.start, columns.start] == level:  # No answer above it was sure.
            for block in (rows, columns), (columns, rows):
                self._classes[block] = answer.label
                self._next[block] = tree.last + 1 if answer.flags & SURE else level + 1

    def rule(self) -> tuple[int | None, list[Pair]]:
        """The rule's class, or else `None` and the pairs to ask about next."""
        final, diagonal = self._next > self.tree.last, self._classes.diagonal()
        if len(unknown := np.flatnonzero(~final.diagonal())):
            return None, self._pairs_for(unknown, unknown)
        # All unanimous rows have one class. So the rows of the commonest class need no queries:
        # unanimous or not, they leave the answer at that class.
        commonest, dissent = int(np.bincount(diagonal).argmax()), self._classes != diagonal[:, None]
        possible = (diagonal != commonest) & ~np.any(final & dissent, axis=1)
        if not possible.any():
            return commonest, []
        row = int(np.argmax(np.where(possible, final.sum(axis=1), -1)))
        if final[row].all():
            return int(diagonal[row]), []
        columns = np.flatnonzero(~final[row])
        # One entry of another class rules the row out, so those that look so far like one go first.
        columns = columns[np.lexsort((-self._next[row, columns], ~dissent[row, columns]))]
        return None, self._pairs_for(np.full_like(columns, row), columns)[:_FEW]

    def _pairs_for(self, rows: Array, columns: Array) -> list[Pair]:
        entries = zip(rows.tolist(), columns.tolist(), strict=True)
        return list(dict.fromkeys(self.tree.above(at, int(self._next[at])) for at in entries))

    def proof(self) -> tuple[bool | None, list[Pair]]:
        """Whether F is one class throughout, or else `None` and the pairs to ask about next.

        That must also hold after rounding within the margin of `mask_scores`. An answer that is
        `CLOSE` to being sure may fall either way. So it must have the one class, in case it is
        sure, and so must the answers below it, in case it is not.
        """
        deciding, missing = set[int](), list[tuple[Pair, int]]()
        waiting = [(pair, -1) for pair in self.tree.pairs(self.top)]
        for pair, class_above in waiting:  # The list grows, level by level.
            if pair not in self.known:
                missing.append((pair, class_above))
                continue
            (label, flags), leaves = self.known[pair], pair[0] >= self.tree.firsts[-2]
            if leaves or flags & (SURE | CLOSE):
                deciding.add(label)
                if flags & TIED or len(deciding) > 1:
                    return False, []
            if not leaves and flags & (SURE | CLOSE) != SURE:
                waiting += [(child, label) for child in self.tree.children(pair)]
        if not missing:
            return True, []
        # To fail early, look first below the lowest answers that were of another class.
        likely = mode(deciding or [one.label for one in self.known.values()] or [-1])
        suspects = [pair for pair, class_above in missing if class_above not in (-1, likely)]
        in_order = [pair for pair, _ in missing[: max(_MANY, len(self.known))]]
        return None, suspects[-_FEW:] or in_order
