"""Before training under a distortion, such as a camera's: what certifying will cost."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from rsframe.certifiers.cover import CoverNC
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Distortion, Threat


def certifying_forecast(
    noise: Noise | None, threat: Threat | None, x: NDArray[Any]
) -> Iterator[str]:
    """Sentences on the queries that an input like `x` will take; none under other threats.

    The cost depends on the noise and the threat and not on the model, so it is known beforehand.
    If the default `n` is too small, a warning names the `n` or the sigma that would do.
    """
    if noise is None or not isinstance(threat, Distortion):
        return
    yield "Forecasting the cost of certifying the first input. A large picture can take minutes."
    try:
        yield from CoverNC(noise, threat=threat).forecast(x)
    except ValueError as error:  # The training may still be of use, with a smaller threat later.
        yield f"This noise and threat can be trained under, but not certified: {error}"
