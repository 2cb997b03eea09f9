"""Two masks at a time, which defend a model against a sticker with no training."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from numbers import Real
from typing import Any

import attrs
import numpy as np
from array_api_compat import array_namespace, device

import rsframe as rs
from rsframe.numerics import Array, constant, require, whole_from
from rsframe_image.layout import image_shape
from rsframe_image.mask_answers import MaskAnswers
from rsframe_image.mask_scores import read_answers
from rsframe_image.mask_tree import MaskTree, Pair, hidden_along

_FINEST = 16  # That makes 32,896 pairs of leaves.
_tree = cache(MaskTree)


@attrs.frozen
class TwoMasks(rs.Rule):
    """The class of any unanimous row of the masks' table, or else the commonest on its diagonal."""

    def answers(self, queries: rs.Queries, n: int, alpha: float) -> list[rs.Prediction]:
        found = ask_until_done(queries, lambda answers: answers.rule()[1])
        return [rs.Prediction(one.rule()[0], len(one.known)) for one in found]

    def in_words(self) -> str:
        return (
            "The deployed rule is the very one that was certified. It draws nothing at random, and "
            "never abstains. The model alone, without its masks, is not certified. The "
            "certificate allows for more rounding than other devices were seen to cause; if the "
            "model gives only labels, or computes in 8 bits, it holds only for the arithmetic that "
            "it ran in."
        )


@attrs.frozen
class DoubleMask(rs.Noise):
    """Hides two rectangles of a picture, each large enough for a sticker. For a model as it is.

    Large masks are asked first, and smaller ones only where the model is unsure. Only training
    draws masks at random: a level, and then two masks of that level.

    Args:
        side: that of the square sticker, in pixels.
        coarsest: the masks along each axis in the first level.
        finest: those in the last, a multiple of `coarsest`. With both at 6 it is PatchCleanser.
        confidence: the probability of the top class from which an answer counts as sure.
        fill: the value of hidden pixels.
    """

    default_certifier = "double-mask"
    default_rule = TwoMasks()

    side: int = attrs.field(validator=whole_from(1))
    coarsest: int = attrs.field(default=2, validator=whole_from(2))
    finest: int = attrs.field(default=8, validator=whole_from(2))
    confidence: float = 0.7
    fill: float = 0.5

    def __attrs_post_init__(self) -> None:
        rule = f"be a multiple of coarsest ({self.coarsest}), and at most {_FINEST}"
        usable = self.finest % self.coarsest == 0 and self.finest <= _FINEST
        require(usable, "finest", rule, self.finest)
        usable = isinstance(self.confidence, Real) and 0 < float(self.confidence) < 1
        require(usable, "confidence", "be a probability between 0 and 1", self.confidence)
        usable = isinstance(self.fill, Real) and math.isfinite(self.fill)
        require(usable, "fill", "be a finite number", self.fill)

    @property
    def tree(self) -> MaskTree:
        """The masks of all levels, by number."""
        return _tree(int(self.coarsest), int(self.finest))

    def draw_size(self, shape: tuple[int, ...]) -> int:
        """A draw is the numbers of two masks."""
        _, height, width = image_shape(shape)
        rule = f"fit in the picture of {height}×{width} pixels"
        require(self.side <= min(height, width), "the sticker's side", rule, self.side)
        return 2

    def sample(self, stream: rs.Stream, count: int, dim: int) -> Array:
        xp, firsts = stream.xp, stream.constant(np.array(self.tree.firsts, float))
        level = xp.astype(stream.uniform((count, 1), double=True) * len(self.tree.sizes), xp.int64)
        first, size = firsts[level], firsts[level + 1] - firsts[level]
        return first + xp.floor(stream.uniform((count, dim), double=True) * size)

    def queries(self, batch: Array, draws: Array) -> Array:
        xp = array_namespace(batch)
        rule = "hold floats, as the model takes them (8-bit pixels: divide by 255)"
        require(xp.isdtype(batch.dtype, "real floating"), "a picture", rule, batch.dtype)
        masks = xp.astype(draws, xp.int64)
        rows, columns = (
            constant(hidden_along(self.tree, axis, pixels, int(self.side)), batch)[masks]
            for axis, pixels in enumerate(batch.shape[-2:])
        )
        each = rows[..., :, None] & columns[..., None, :]
        hidden = each[:, 0] | each[:, 1]
        fill = xp.full((), float(self.fill), dtype=batch.dtype, device=device(batch))
        return xp.where(hidden if batch.ndim == 3 else hidden[:, None], fill, batch)

    def worst_case(self, p: float, shift: float, dim: int, norm: float) -> float:
        raise ValueError(f"{self} bounds no norm: use DoubleMaskNC (--certifier double-mask)")

    def in_words(self) -> str:
        return "with two rectangles hidden"

    def require_sampled(self) -> None:
        raise ValueError(
            f"{self} is not sampled, but asked under chosen masks: use DoubleMaskNC "
            "(--certifier double-mask)"
        )

    def check_model(self, h: rs.BaseClassifier) -> None:
        h.task.require_one_class(str(self))
        if h.stochastic:
            raise ValueError(
                f"a stochastic model cannot be certified by {self}: each pair of masks is asked "
                "once, so the model must always answer alike. Switch its randomness off"
            )


def ask_until_done(
    queries: rs.Queries, wanted: Callable[[MaskAnswers], Sequence[Pair]]
) -> list[MaskAnswers]:
    """At each input, ask about the `wanted` pairs until there are none. All share batches."""
    noise: Any = queries.noise
    found = [MaskAnswers(noise.tree, queries.classes is not None) for _ in range(len(queries))]
    busy: Sequence[int] = range(len(found))
    while asked := [(place, pair) for place in busy for pair in wanted(found[place])]:
        places, pairs = zip(*asked, strict=True)
        outputs = queries.ask(list(places), np.array(pairs, float))
        answers = read_answers(outputs, noise.confidence, queries.short_floats)
        for place, pair, answer in zip(places, pairs, answers, strict=True):
            found[place].add(pair, answer)
        busy = list(dict.fromkeys(places))
    return found
