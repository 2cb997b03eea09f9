"""The checksum of a data set, by which a run notices a checkpoint's training data."""

from collections.abc import Collection, Sequence

import numpy as np

from rsframe.data.dataset import Data, Pair
from rsframe.numerics.arrays import input_digest


def places_summed(data: Data) -> range:
    """The indices of the inputs that go into the checksum."""
    return range(0, len(data), max(1, len(data) // 16))


def checksum(size: int, pairs: Sequence[Pair], *, steady: bool) -> str:
    """One digest of the data's size and the `pairs`. Stored checkpoints rely on this formula.

    If the data is not `steady`, but augments its inputs at random, only the labels count.
    """
    sums = [x.sum(dtype=float) for x, _ in pairs if steady]
    return input_digest(np.array([size, *(np.sum(y) for _, y in pairs), *sums]))


def is_among(data: Data, checksums: Collection[str]) -> bool:
    """Whether any of the `checksums` is this data's, with or without random augmentation."""
    if not checksums:
        return False
    try:
        pairs = [data.pair(index) for index in places_summed(data)]
    except Exception:  # No training can have read this data. The run reports the error later.
        return False
    labelled = all(label is not None for _, label in pairs)
    return labelled and any(
        checksum(len(data), pairs, steady=steady) in checksums for steady in (True, False)
    )
