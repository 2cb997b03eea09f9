"""The checksum of a whole data set, by which a checkpoint knows the data of its training."""

from collections.abc import Collection, Sequence

import numpy as np

from rsframe.data.dataset import Data, Pair
from rsframe.numerics.arrays import input_digest


def places_summed(data: Data) -> range:
    """The indices of the inputs that go into the checksum."""
    return range(0, len(data), max(1, len(data) // 16))


def checksum(size: int, pairs: Sequence[Pair], *, steady: bool) -> str:
    """One digest of the data's size and those pairs. Stored checkpoints rely on this formula.

    Inputs that are not `steady`, but augmented at random, are left out, and their labels stay.
    """
    sums = [x.sum(dtype=float) for x, _ in pairs if steady]
    return input_digest(np.array([size, *(np.sum(y) for _, y in pairs), *sums]))


def is_among(data: Data, checksums: Collection[str]) -> bool:
    """Whether a training on this data, with random augmentation or without, noted one of these."""
    if not checksums:
        return False
    try:
        pairs = [data.pair(index) for index in places_summed(data)]
    except Exception:  # A training would have failed at that input too. A run names it in its turn.
        return False
    labelled = all(label is not None for _, label in pairs)
    return labelled and any(
        checksum(len(data), pairs, steady=steady) in checksums for steady in (True, False)
    )
