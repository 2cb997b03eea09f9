"""The certificate of a predicted number, as runs and reports know it."""

from abc import ABC, abstractmethod
from typing import Any

from rsframe.evidence.certificate import Certificate
from rsframe.numerics.arrays import Floats


class ValueCertificate(Certificate, ABC):
    """No shift shorter than `radius` moves the smoothed output more than `within` from `value`.

    Values are floats for a model with one output, and arrays for one with several. `label` is 0,
    or `None` on abstention.
    """

    __slots__ = ()

    @property
    @abstractmethod
    def value(self) -> float | Floats:
        """The output that is certified."""

    @property
    @abstractmethod
    def within(self) -> float | Floats:
        """How far each output may move, in its own units."""

    @abstractmethod
    def interval(self, eps: float) -> tuple[Any, Any]:
        """`(low, high)`, between which the smoothed output stays under all shifts up to `eps`.

        It holds with the risk `alpha` at any one `eps` that is chosen in advance.
        """

    @abstractmethod
    def radius_for(self, target: Any) -> float | None:
        """The radius within which the smoothed output stays within `within` of `target`.

        `None` if that is not certified even with no shift. The target must be fixed in advance.
        """
