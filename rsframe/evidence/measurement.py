"""The abstract form of evidence, which is all that a certificate rests on."""

from collections.abc import Mapping
from functools import singledispatch
from typing import TYPE_CHECKING

from rsframe.evidence.curve import Curve
from rsframe.smoothing.noise import Noise


class Measurement:
    """What sampling learnt about one class at one input.

    A subclass is `@attrs.frozen`, with fields of numbers, text, tuples, noises, observations and
    other such classes. A run file stores all of them, under the name that the hook
    `rsframe_measurements` gives the class. Store counts and not limits, so that `verify` has
    something to recompute. Define `curve`, and the first four attributes as fields or properties.

    Attributes:
        label: the class.
        dim: the dimension of the noise.
        alpha: the risk that any limit taken from it is false.
        queries: the fewest queries that can have given it.
        classes: the model's number of classes, if the limits rely on it. `verify` holds that
            against the run's header.
    """

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def label(self) -> int: ...
        @property
        def dim(self) -> int: ...
        @property
        def alpha(self) -> float: ...
        @property
        def queries(self) -> int: ...

    @property
    def classes(self) -> int | None:
        """By default, no limit relies on the number of classes."""
        return None

    @property
    def samples(self) -> int:
        """The queries that a certificate reports when it is made from this alone."""
        return self.queries

    def check_votes(self, stages: Mapping[str, Mapping[int, int]]) -> None:
        """Raise `ValueError` unless it agrees with the votes that its row keeps, for `verify`.

        `stages` has the counts by class of each stage. By default, nothing is compared.
        """

    def in_words(self) -> str:
        """What the claim at this input says beyond its radius, such as a slack; or nothing."""
        return ""

    def figures(self) -> Mapping[str, float]:
        """The numbers of `in_words`, each under a phrase that names it and its units.

        If a plugin registers the class, reports give the least and the median of each figure over
        the certified inputs, rounded down.
        """
        return {}

    def curve(self, noise: Noise, norm: float) -> Curve:
        """What it proves for smoothing by `noise`. Raise `ValueError` where it has no bound."""
        return formula(self, noise, norm)


@singledispatch
def formula(evidence: Measurement, noise: Noise, norm: float) -> Curve:
    """The curves of the framework's own measurements, which `rsframe.bounds` registers."""
    raise TypeError(f"{type(evidence).__name__} must define curve(noise, norm)")
