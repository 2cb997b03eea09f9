"""How an input is read as an image."""

import math

from rsframe.numerics import require

_USUAL_CHANNELS = 4  # Red, green, blue and alpha.
_MOST_CHANNELS = 512
_MOST_NUMBERS = 2**28


def require_channels_first(shape: tuple[int, ...]) -> None:
    """Refuse a shape whose last three axes may well be (height, width, channels).

    A band or a turn across the channels would be certified under the name of one in the picture.
    """
    if len(shape) < 3 or shape[-3] <= _USUAL_CHANNELS:
        return
    first, middle, last = shape[-3:]
    # A picture's height and width are more alike than either is to its number of channels.
    few_last = last <= _USUAL_CHANNELS or (last < first and first / middle < middle / last)
    if few_last or first == middle != last:
        raise ValueError(
            f"an image must be (channels, height, width), but the shape {tuple(shape)} seems to "
            f"end in its {last} channels. Give --channels-last (in a script, "
            "rs.load_data(data, channels_last=True))"
        )


def image_shape(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """The channels, the height and the width. A shape that is, or seems, otherwise is refused."""
    rule = "be (channels, height, width) or (height, width)"
    require(len(shape) in (2, 3), "the shape of an image", rule, tuple(shape))
    require_channels_first(shape)
    few = len(shape) == 2 or shape[0] <= _MOST_CHANNELS
    require(few, "an image", f"have at most {_MOST_CHANNELS} channels", tuple(shape))
    return (1 if len(shape) == 2 else shape[0]), shape[-2], shape[-1]


def require_room(directions: int, shape: tuple[int, ...]) -> None:
    """Refuse more directions than memory should hold, at one number for each coordinate."""
    numbers, rule = directions * math.prod(shape), f"hold at most {_MOST_NUMBERS:,} numbers"
    require(numbers <= _MOST_NUMBERS, "a threat's directions", rule, numbers)
