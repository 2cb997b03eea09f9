"""Names for the two kinds of array that appear in signatures."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
"""A NumPy array of doubles: all that the bounds work with."""

Array: TypeAlias = Any
"""An array of whichever backend is in use: a NumPy array or a torch tensor."""
