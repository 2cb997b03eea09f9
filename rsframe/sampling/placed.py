"""Statistics that keep where each vote fell: at places chosen on the host, or in shells."""

from collections.abc import Sequence

import attrs
import numpy as np

from rsframe.models.backend import Backend, Stream
from rsframe.numerics.arrays import Array, Floats, constant
from rsframe.sampling.statistic import Block, Statistic
from rsframe.smoothing.noise import Noise, lengths


@attrs.frozen
class Offsets(Noise):
    """Offsets for a statistic to place, which are drawn on the backend of the noise `like`.

    Each coordinate is uniform on [0, 1) or, if `tent`, the difference of two such numbers.
    """

    like: Noise
    tent: bool = False

    def sample(self, stream: Stream, count: int, dim: int) -> Array:
        if self.tent:
            return stream.uniform((count, dim)) - stream.uniform((count, dim))
        return stream.uniform((count, dim), double=True)

    def worst_case(self, p: float, shift: float, dim: int, norm: float) -> float:
        return 0.0

    def origin(self) -> Noise:
        return self.like.origin()


@attrs.frozen(eq=False)
class Labels(Statistic):
    """The label of each of `count` queries."""

    count: int

    def shape(self, dim: int, classes: int) -> tuple[int, ...]:
        return (self.count,)

    def add(self, total: Array, block: Block) -> None:
        total[block.start : block.start + len(block.labels)] += block.labels


@attrs.frozen(eq=False)
class LabelsAt(Labels):
    """The label at each row of `places`, moved by `spacing` times its row of noise."""

    places: Floats
    spacing: float = 0.0
    count: int = attrs.field(init=False, default=attrs.Factory(lambda own: len(own.places), True))

    def place(self, backend: Backend, noise: Array, start: int) -> Array:
        return constant(self.places, noise)[start : start + len(noise)] + self.spacing * noise


class ShellVotes(Statistic):
    """A row per shell, innermost first, with the votes for each class.

    With a `label` there are two columns, for all other classes and for that class.
    """

    def __init__(self, radii: Sequence[float], label: int | None = None) -> None:
        self._radii, self._label = np.array(radii, float), label

    def shape(self, dim: int, classes: int) -> tuple[int, ...]:
        return len(self._radii) + 1, classes if self._label is None else 2

    def add(self, total: Array, block: Block) -> None:
        xp = block.xp
        distances = xp.astype(lengths(xp, block.noise), xp.float64)
        shell = xp.searchsorted(constant(self._radii, distances), distances)
        column = block.labels if self._label is None else (block.labels == self._label) * 1
        block.backend.count(xp.reshape(total, (-1,)), shell * total.shape[1] + column)
