"""The certificate of a mask, as runs and reports know it."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray

from rsframe.evidence.certificate import Certificate
from rsframe.numerics.arrays import Floats


class MaskCertificate(Certificate, ABC):
    """A class and a radius for each pixel. `radius` is the least of those, for the whole mask.

    `label` is 0 if every pixel is certified, and otherwise `None`.
    """

    __slots__ = ()

    @property
    @abstractmethod
    def mask(self) -> NDArray[Any]:
        """Each pixel's class, or −1 on abstention."""

    @property
    @abstractmethod
    def radii(self) -> Floats:
        """Each pixel's radius, or 0 on abstention. With the risk `alpha`, all hold at once."""

    @abstractmethod
    def at(self, radius: float) -> NDArray[Any]:
        """The mask with −1 wherever that radius is not certified.

        It holds with the risk `alpha` at any one radius that is chosen in advance.
        """
