"""The exact certificate against one sticker, at any place and of any content."""

import bisect
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

import rsframe as rs
from rsframe.numerics import Array, Floats, require
from rsframe_image.bands import Bands
from rsframe_image.drawn_sticker import AnyContent, with_sticker

NO_VOTE = -1
_MOST_CLASSES = 2**17
_PASSES = 8  # The forward passes of one group of inputs, which share the cost of its ledger.


@attrs.frozen
class Sticker(AnyContent):
    """Any change within neighbouring columns, which a radius counts. `StickerNC` certifies it.

    The sticker lies within the input, and does not wrap around from the last column to the first.
    """

    name = "one sticker or replaced stretch"
    units = "neighbouring columns (the last axis)"

    def dimension(self, shape: tuple[int, ...]) -> int:
        return math.prod(shape)

    def per_unit(self, shape: tuple[int, ...]) -> Mapping[str, float]:
        name, anything = "one sticker of width", "any height and content"
        if len(shape) == 1:
            name, anything = "one stretch of length", "any content"
        return {rs.Change(name, f"{name} up to {{}}, anywhere and of {anything}"): 1}

    def examples(self, x: Floats, radius: float, norm: float) -> Sequence[tuple[str, Floats]]:
        side = math.floor(radius)
        return [
            (f"a square of width {side}, at scale", with_sticker(x, side, side, 0.5)),
            ("as wide, and of full height", with_sticker(x, x.shape[-2], side, 0.25)),
        ]

    def check(self, noise: rs.Noise, norm: float) -> None:
        # A subclass might show the model other columns than the bound assumes.
        rule = "be Bands, such as bands:width=2, against a sticker"
        require(type(noise) is Bands, "noise", rule, noise)


def bands_met(columns: int, width: int, side: int) -> int:
    """How many bands a sticker meets. The first of them starts `width` − 1 columns before it."""
    return min(columns, side + width - 1) if side else 0


@attrs.frozen
class BandVotes(rs.Measurement):
    """The vote of the band that starts at each column: a class, or −1 for none."""

    votes: tuple[int, ...] = attrs.field(converter=tuple)

    alpha = 0.0

    def __attrs_post_init__(self) -> None:
        usable = all(type(one) is int and NO_VOTE <= one < _MOST_CLASSES for one in self.votes)
        require(usable and self.votes, "votes", "be classes, or -1 for none", self.votes)

    @property
    def label(self) -> int:
        """The class with the most votes; of several, the lowest."""
        return int(np.bincount([one for one in self.votes if one != NO_VOTE] or [0]).argmax())

    @property
    def dim(self) -> int:
        return len(self.votes)

    @property
    def queries(self) -> int:
        return len(self.votes)

    def curve(self, noise: Any, norm: float) -> rs.Curve:
        Sticker().check(noise, norm)
        require(norm == 0, "norm", "be 0 for bands", norm)
        noise.places((self.dim,))
        return _WorstSticker(self, noise.width)


@attrs.frozen(slots=False)
class _WorstSticker(rs.Curve):
    """The votes that are left when a sticker turns every band that it meets to one rival.

    The class holds if, for every place and rival, its lead among the other bands exceeds the
    number met, or equals it against a higher class. All is in whole numbers, so nothing errs.
    """

    tolerance = 0.0

    seen: BandVotes
    width: int

    @cached_property
    def _classes(self) -> NDArray[np.int64]:
        """The class, then its rivals. Of the classes with no vote, only the lowest can matter."""
        label = self.seen.label
        return np.array([label, *{0, 1, *self.seen.votes} - {label, NO_VOTE}])

    @cached_property
    def _running(self) -> NDArray[np.int32]:
        """Among the first k bands: the votes for the class, and then its lead over each rival.

        The bands that wrap around also come first, so those that a sticker meets are consecutive.
        """
        votes = self.seen.votes
        ordered = np.array([NO_VOTE, *votes[len(votes) + 1 - self.width :], *votes])
        running = (self._classes[:, None] == ordered).cumsum(axis=1, dtype=np.int32)
        running[1:] = running[0] - running[1:]
        return np.asarray(running)

    def _left(self, eps: float) -> tuple[NDArray[np.int32], int]:
        """The least that a sticker leaves of each row of `_running`; and the bands it meets."""
        columns, running = self.seen.dim, self._running
        count = bands_met(columns, self.width, math.floor(min(eps, columns)))
        met = running[:, count:] - running[:, : running.shape[1] - count]
        return running[:, columns] - met.max(axis=1), count

    def bound(self, eps: float) -> float:
        return int(self._left(eps)[0][0]) / self.seen.dim

    def margin(self, eps: float) -> float:
        left, count = self._left(eps)
        return (int(left[1:].min()) - count) / self.seen.dim

    def radius(self) -> float:
        """The widest sticker that the class withstands. Leads only fall as a sticker widens."""
        needed = self._classes[1:] < self._classes[0]

        def overturns(side: int) -> bool:
            left, count = self._left(side)
            return bool(min((left[1:] - needed).tolist()) < count)

        # A sticker that meets more than half of the bands always wins.
        return bisect.bisect(range(1, self.seen.dim // 2 + 2 - self.width), False, key=overturns)

    def predicts(self) -> bool:
        return True


@attrs.frozen
class StickerNC(rs.Certifier):
    """Asks every band once, and certifies the largest side of a square sticker, with no risk.

    The class holds for that side itself, at any place and with any content, and for a sticker of
    that width and any height. For a signal or a row of tokens, the radius is a stretch's length.
    """

    noise: Bands
    threat: Sticker = attrs.field(default=Sticker(), kw_only=True)

    def __attrs_post_init__(self) -> None:
        require(self.threat == Sticker(), "threat", "be left out under bands", self.threat)
        self.threat.check(self.noise, 0)

    def terms(self) -> rs.Terms:
        return rs.Terms(noise=self.noise, threat=self.threat, norm=0, alpha=0.0, name="sticker")

    def certify(self, h: rs.BaseClassifier, x: Array, *, seed: rs.Seed = None) -> rs.Certificate:
        ledger = rs.Ledger(self, h, x, seed)
        return ledger.certificate(BandVotes(ledger.every_vote().tolist()))

    def together(self, shape: tuple[int, ...], batch: int) -> int:
        return max(1, _PASSES * batch // self.noise.places(shape))

    def certify_batch(self, h: rs.BaseClassifier, xs: NDArray[Any]) -> list[rs.Certificate]:
        ledger = rs.ExactLedger(self, h, xs)
        return [
            ledger.certificate(place, BandVotes(votes.tolist()), votes)
            for place, votes in enumerate(ledger.every_vote())
        ]

    def check_plan(self, evidence: rs.Measurement, queries: int | None) -> None:
        evidence = BandVotes.as_planned(evidence)
        rule = f"be one for each of the {evidence.dim} bands"
        require(queries in (None, evidence.dim), "the queries", rule, queries)

    @classmethod
    def known_case(cls) -> tuple[rs.Certifier, NDArray[Any], float]:
        """Of twelve bands that agree, a sticker of width 5 meets half."""
        return cls(Bands(width=2)), np.zeros(12, np.float32), 5
