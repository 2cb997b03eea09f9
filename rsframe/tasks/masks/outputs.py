"""Which outputs are valid in segmentation."""

import math
from typing import Any

from array_api_compat import array_namespace

from rsframe.models.classifier import looks_channels_last
from rsframe.models.task.outputs import (
    NAN,
    OUT_OF_RANGE,
    Outputs,
    as_numbers,
    holds_floats,
    labels_in_range,
    require_class_count,
    top_classes,
    unwrapped,
)
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require

MOST_MASK_PIXELS = 2**27
_SUMMARY_SIZE = 4096


class MaskOutputs(Outputs):
    """A class per pixel, in two or three dimensions: a mask of labels, or scores on axis 1."""

    name = "segmentation"
    default_certifier = "pixels"

    def checked(self, output: Any, count: int) -> Array:
        output, floats = as_numbers(output, "scores or a mask of integer labels")
        if not floats and output.ndim in (4, 5) and output.shape[1] == 1:
            output = output[:, 0]
        shape = tuple(output.shape)
        if len(shape) - floats not in (3, 4) or shape[0] != count or 0 in shape:
            raise ValueError(
                "the model must return float scores of shape (batch, classes, height, width), or "
                "an integer mask of shape (batch, height, width), either with a depth if need be. "
                f"It gave {output.dtype} of shape {shape} for {count} inputs"
            )
        if floats and shape[1] == 1:
            raise ValueError(
                "the model returned a single score per pixel, which names no class; return one "
                "score per class (for one logit s: 0 and s), or a mask such as s > 0"
            )
        if floats:
            require_class_count(shape[1])
        require_mask_size(shape[1 + floats :])
        return output

    def channels_first(self, output: Any) -> Any:
        output = unwrapped(output)
        if output.ndim != 4:  # A mask of labels has no channels.
            return output
        return array_namespace(output).permute_dims(output, (0, 3, 1, 2))

    def require_input(self, shape: tuple[int, ...]) -> None:
        # The shortest of three or more axes may hold the channels, be it first or last.
        require_mask_size(tuple(sorted(shape)[1:]) if len(shape) > 2 else shape)

    def require_form(
        self, form: tuple[int, ...], query: tuple[int, ...], classes: int | None
    ) -> None:
        sides = query[:2] if looks_channels_last(query) else query[1 - len(form) :]
        if classes and _in_proportion(form[:-1], sides) and not _in_proportion(form[1:], sides):
            raise ValueError(
                f"the model's scores of shape {form} for an input of shape {query} have the "
                "classes last. Return (batch, classes, height, width), or give --channels-last if "
                "the model also takes its images with the channels last"
            )

    def reduced(self, output: Array) -> Array:
        """Masks, with a code from `faults` at any pixel that has no class."""
        return top_classes(output) if holds_floats(output) else labels_in_range(output)

    def votes(self, output: Array) -> Array:
        xp, masks = (
            array_namespace(output),
            self.reduced(output) if holds_floats(output) else output,
        )
        least = xp.min(xp.reshape(xp.astype(masks, xp.int64, copy=False), (len(masks), -1)), axis=1)
        return xp.where(least < 0, xp.where(least == NAN, least, OUT_OF_RANGE), 0)

    def classes(self, output: Array) -> int | None:
        return int(output.shape[1]) if holds_floats(output) else None

    def summary(self, output: Array) -> Array:
        xp = array_namespace(output)
        flat = xp.reshape(output, (len(output), -1))
        if holds_floats(output):
            return flat[:, :: math.ceil(flat.shape[1] / _SUMMARY_SIZE) | 1]
        # Shares of the pixels, beside a 1 that makes room for a tie at a few of them.
        kinds = [flat == flat, *(xp.astype(flat, xp.int64) % 4 == k for k in range(4))]
        return xp.stack([xp.mean(xp.astype(one, xp.float32), axis=1) for one in kinds], axis=1)


def _in_proportion(mask: tuple[int, ...], image: tuple[int, ...]) -> bool:
    """Whether a mask has the image's sides, all divided by one whole number and then rounded."""
    factor = max(1, round(image[0] / mask[0]))
    return len(mask) == len(image) and all(
        abs(side / factor - own) < 1 for own, side in zip(mask, image, strict=True)
    )


def require_mask_size(shape: tuple[int, ...]) -> None:
    pixels = math.prod(shape)
    require(
        pixels <= MOST_MASK_PIXELS, "a mask's pixels", f"be at most {MOST_MASK_PIXELS:,}", pixels
    )
