"""Before training under a distortion, such as a camera's: what certifying will cost."""

from typing import Any

from numpy.typing import NDArray

from rsframe.certifiers.cover import CoverNC
from rsframe.smoothing.noise import Noise
from rsframe.smoothing.threat import Distortion, Threat


def certifying_forecast(noise: Noise | None, threat: Threat | None, x: NDArray[Any]) -> list[str]:
    """Sentences on the queries that an input like `x` will take; none under other threats.

    The cost depends on the noise and the threat and not on the model, so it is known beforehand.
    If the default `n` is too small, a warning names the `n` or the sigma that would do.
    """
    if noise is None or not isinstance(threat, Distortion):
        return []
    try:
        lines = CoverNC(noise, threat=threat).forecast(x)
    except ValueError as error:  # The training may still be of use, with a smaller threat later.
        return [f"This noise and threat can be trained under, but not certified: {error}"]
    return [f"To certify an input like the first: {line}" for line in lines]
