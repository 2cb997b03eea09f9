"""The abstract evidence, which is all that a certificate rests on, and the curve that it proves."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import singledispatch
from typing import TYPE_CHECKING, Self, cast

from rsframe.numerics import margins
from rsframe.numerics.search import last_positive
from rsframe.numerics.validation import require
from rsframe.smoothing.noise import Noise


class Curve(ABC):
    """Lower bounds on a class's probability and on its lead, as functions of the shift.

    Define `bound`. If the evidence also limits the other classes, define `margin` too. The radius
    is where the margin first reaches 0. A curve must pickle.

    Attributes:
        tolerance: the share by which `radius` may vary between machines. Certificates give that
            much away, so that a radius recomputed elsewhere is never the smaller one.
    """

    tolerance: float = margins.TOLERANCE_CLOSED_FORM

    @abstractmethod
    def bound(self, eps: float) -> float:
        """A lower bound on the class's probability, over all shifts up to `eps`."""

    def margin(self, eps: float) -> float:
        """A lower bound on the class's lead over every other, over all shifts up to `eps`.

        By default all the remaining probability may go to one rival.
        """
        return 2 * self.bound(eps) - 1

    def radius(self) -> float:
        """A length below which the margin stays above 0; 0 if it does not start there."""
        return last_positive(self.margin, 1.0, max(self.tolerance / 100, 1e-15))

    def issued(self) -> float:
        """The radius that a certificate states."""
        return self.radius() * (1 - self.tolerance)

    def predicts(self) -> bool:
        """Whether a certificate names the class even at a radius of 0, as only one in ℓ0 does."""
        return False

    def reaches(self, radius: float) -> bool:
        """Whether a certificate from this curve has at least that radius."""
        return self.issued() >= radius

    def keeps_majority(self, eps: float) -> bool:
        """Whether the radius alone shows that the class keeps half of the votes up to `eps`."""
        return type(self).margin is Curve.margin and eps < self.radius()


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
        queries: the fewest queries that can have given this evidence.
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

    @classmethod
    def as_planned(cls, evidence: "Measurement") -> Self:
        """For `check_plan`: the evidence, which is refused unless it has exactly this class."""
        found = type(evidence)
        require(found is cls, "the evidence", f"be the planned {cls.__name__}", found.__name__)
        return cast("Self", evidence)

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
