"""The exact certificate against a square sticker, from answers under two masks."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

import rsframe as rs
from rsframe.numerics import Array, Floats, require
from rsframe_image.double_mask import DoubleMask, ask_until_done
from rsframe_image.drawn_sticker import AnyContent, with_sticker
from rsframe_image.layout import image_shape
from rsframe_image.mask_answers import MaskAnswers
from rsframe_image.mask_scores import CLOSE, SURE, TIED, Answer
from rsframe_image.mask_tree import Pair

_MOST_TOGETHER, _MOST_NUMBERS = 64, 2**24  # Of the inputs that are certified at once.


@attrs.frozen
class SquareSticker(AnyContent):
    """Any change within one upright square, whose side is the radius. `DoubleMaskNC` certifies it.

    The sticker is in the picture as it is certified, after any resizing and cropping.
    """

    name = "one square sticker"
    units = "pixels of its side"

    def dimension(self, shape: tuple[int, ...]) -> int:
        return math.prod(image_shape(shape))

    def per_unit(self, shape: tuple[int, ...]) -> Mapping[str, float]:
        _, height, width = image_shape(shape)
        share = f"{{area}}% of {height}×{width}"
        size = f"{{}}×{{}} pixels ({share})"
        phrase = f"one upright sticker of up to {size}, anywhere and of any content"
        brief = f"{{}}×{{}} px, {share}"
        return {rs.Change("sticker", phrase, brief=brief, area=100 / (height * width)): 1}

    def examples(self, x: Floats, radius: float, norm: float) -> Sequence[tuple[str, Floats]]:
        side = math.floor(radius)
        return [
            (f"a sticker of {side}×{side} pixels, at scale", with_sticker(x, side, side, 0.5)),
            ("or anywhere else, with any content", with_sticker(x, side, side, 0.1)),
        ]

    def check(self, noise: rs.Noise, norm: float) -> None:
        # A subclass might hide other pixels than the proof assumes.
        rule = "be DoubleMask, such as double-mask:side=32, against a square sticker"
        require(type(noise) is DoubleMask, "noise", rule, noise)


def _rows(values: Any) -> tuple[tuple[int, ...], ...]:
    return tuple(map(tuple, values))


@attrs.frozen
class MaskVotes(rs.Measurement):
    """The tree of answers at one picture.

    Attributes:
        coarsest: that of the noise, which together with `finest` numbers the masks.
        classes: `None` for a model that gives bare labels, which is asked at the leaves alone.
        answers: for each query: two masks, the class, and the flags of `mask_scores`.
    """

    coarsest: int
    finest: int
    classes: int | None
    answers: tuple[tuple[int, ...], ...] = attrs.field(converter=_rows)

    dim, alpha = 2, 0.0

    @cached_property
    def _table(self) -> MaskAnswers:
        tree = DoubleMask(1, self.coarsest, self.finest).tree
        table = MaskAnswers(tree, self.classes is not None)
        reached = set(tree.pairs(table.top))
        for row in sorted(self.answers):  # That puts parents before their children.
            usable = len(row) == 4 and all(type(one) is int and one >= 0 for one in row)
            usable = usable and row[2] < (self.classes or 2**31) and row[3] <= SURE | CLOSE | TIED
            require(usable, "an answer", "be two masks, a class and flags", row)
            pair: Pair = row[0], row[1]
            require(pair in reached, "each pair of masks", "come once, below its parents", pair)
            reached.remove(pair)
            reached.update(tree.children(pair) if tree.level(pair[0]) < tree.last else ())
            table.add(pair, Answer(*row[2:]))
        return table

    @cached_property
    def label(self) -> int:
        """What the deployed rule answers."""
        label, missing = self._table.rule()
        require(label is not None, "the answers", "settle the rule", f"none for {missing[:1]}")
        return label or 0

    @property
    def queries(self) -> int:
        return len(self.answers)

    def curve(self, noise: Any, norm: float) -> rs.Curve:
        SquareSticker().check(noise, norm)
        require(norm == 0, "norm", "be 0 for two masks", norm)
        own, rule = (self.coarsest, self.finest), f"be those of {noise}"
        require(own == (noise.coarsest, noise.finest), "the answers' masks", rule, own)
        return _UpTo(noise.side if self._table.proof()[0] else 0)


@attrs.frozen
class _UpTo(rs.Curve):
    """The class is certain up to that side, and nothing is known beyond."""

    tolerance = 0.0

    side: int

    def bound(self, eps: float) -> float:
        return float(eps <= self.side)

    def radius(self) -> float:
        return self.side

    def predicts(self) -> bool:
        return True


@attrs.frozen
class DoubleMaskNC(rs.Certifier):
    """Certifies that no sticker of the noise's `side` changes the deployed class, with no risk.

    The label is what the deployed rule answers, and the radius is that side or 0.
    """

    noise: DoubleMask
    threat: SquareSticker = attrs.field(default=SquareSticker(), kw_only=True)

    def __attrs_post_init__(self) -> None:
        rule = "be left out under two masks"
        require(self.threat == SquareSticker(), "threat", rule, self.threat)
        self.threat.check(self.noise, 0)

    def terms(self) -> rs.Terms:
        own: dict[str, Any] = {"name": "two masks", "only_radius": float(self.noise.side)}
        return rs.Terms(noise=self.noise, threat=self.threat, norm=0, alpha=0.0, **own)

    def certify(self, h: rs.BaseClassifier, x: Array, *, seed: rs.Seed = None) -> rs.Certificate:
        return self._certified(rs.ExactLedger.at(self, h, x))[0]

    def together(self, shape: tuple[int, ...], batch: int) -> int:
        return max(1, min(batch // 2, _MOST_TOGETHER, _MOST_NUMBERS // math.prod(shape)))

    def certify_batch(self, h: rs.BaseClassifier, xs: NDArray[Any]) -> list[rs.Certificate]:
        return self._certified(rs.ExactLedger(self, h, xs))

    def _certified(self, ledger: rs.ExactLedger) -> list[rs.Certificate]:
        found = ask_until_done(ledger, lambda answers: answers.proof()[1] or answers.rule()[1])
        masks = int(self.noise.coarsest), int(self.noise.finest)
        rows = ([(*pair, *answer) for pair, answer in sorted(one.known.items())] for one in found)
        return [
            ledger.certificate(place, MaskVotes(*masks, ledger.classes, answers))
            for place, answers in enumerate(rows)
        ]

    def out_of_reach(self, x: Array, radius: float) -> str | None:
        if radius <= self.noise.side:
            return None
        return f"Radius {radius:g} is out of reach of {self.noise}: give side={math.ceil(radius)}."

    def check_plan(self, evidence: rs.Measurement, queries: int | None) -> None:
        made = MaskVotes.as_planned(evidence).queries
        require(queries in (None, made), "the queries", f"number the {made} answers", queries)

    @classmethod
    def known_case(cls) -> tuple[rs.Certifier, NDArray[Any], float]:
        return cls(DoubleMask(side=3)), np.zeros((1, 12, 12), np.float32), 3
