"""Which inputs of a data set a run takes."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from rsframe.numerics.limits import MOST_SAMPLE, bounded
from rsframe.numerics.validation import whole


class Choice(Sequence[int]):
    """The indices of `pool`, or `sample` random ones among them, in ascending order.

    A sample depends only on the pool and its own size. So runs under any seeds take the same
    inputs, a larger sample holds a smaller one, and `verify` can tell if an input was hand-picked.
    """

    def __init__(self, pool: range, sample: int | None = None) -> None:
        self.pool, self.sample = pool, None
        if sample is not None and whole("sample", sample, 1) < len(pool):
            self.sample = bounded("sample", sample, 1, MOST_SAMPLE)

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Choice":
        """The choice that a line of a run file records. The first release recorded none."""
        return cls(range(*row.get("chosen", [0])), row.get("sample"))

    def record(self) -> dict[str, Any]:
        pool = {"chosen": [self.pool.start, self.pool.stop, self.pool.step]}
        return pool | ({"sample": self.sample} if self.sample else {})

    def __len__(self) -> int:
        return self.sample or len(self.pool)

    def __getitem__(self, place: Any) -> Any:
        return self._indices[place]

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __contains__(self, index: object) -> bool:
        return index in (self._drawn if self.sample else self.pool)

    @cached_property
    def _indices(self) -> Sequence[int]:
        return sorted(self._drawn) if self.sample else self.pool

    @cached_property
    def _drawn(self) -> set[int]:
        """The first steps of a Fisher–Yates shuffle, by a hash that no library's version alters."""
        swapped, drawn = dict[int, int](), set[int]()
        for k in range(len(self)):
            chance = int.from_bytes(hashlib.sha256(b"sample %d" % k).digest())
            other = k + chance % (len(self.pool) - k)
            drawn.add(self.pool[swapped.get(other, other)])
            swapped[other] = swapped.get(k, k)
        return drawn
