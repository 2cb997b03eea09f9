"""Certify a photograph against a camera that turns, zooms and changes its exposure."""

import math
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

import rsframe as rs
from rsframe.numerics import Array, Floats, as_n, as_n0, require
from rsframe_image import window_votes as bound
from rsframe_image.retaken import Retaken
from rsframe_image.view_slack import slack_of
from rsframe_image.views import CHANGES, WINDOW_CELLS, Views
from rsframe_image.window_votes import Flags, Tally, WindowVotes

# From one look at the votes to the next: the fewest queries, and the least growth of the rounds.
_BATCH, _GROWTH = 32, 0.04
_OTHER_PILLOW = 0.95  # Another version may resample a little otherwise, and find another slack.


def _radii(values: Iterable[float] | None) -> tuple[float, ...] | None:
    if values is None:
        return None
    radii = tuple(sorted(set(map(float, values))))
    usable = radii and all(0 <= radius <= 1 for radius in radii)
    require(usable, "stop_at", "hold radii from 0 to 1, which is the whole of the sizes", values)
    return radii


@attrs.frozen(eq=False)
class _LabelsAt(rs.Statistic):
    """The label of the view at each row of `parameters`."""

    parameters: Floats

    def shape(self, dim: int, classes: int) -> tuple[int, ...]:
        return (len(self.parameters),)

    def place(self, backend: rs.Backend, noise: Array, start: int) -> Array:
        """The draws, with the chosen parameters in place of the random ones."""
        xp, own = array_namespace(noise), self.parameters[start : start + len(noise)]
        own = xp.astype(backend.asarray(own), noise.dtype)
        return xp.concat([own, noise[:, len(CHANGES) :]], axis=1)

    def add(self, total: Array, block: rs.Block) -> None:
        total[block.start : block.start + len(block.labels)] += block.labels


@attrs.frozen
class WindowNC(rs.SampledCertifier):
    """Certifies `Views`: radius 1 is the whole of the noise's sizes, all at once, and is the most.

    The class holds for every picture whose views lie within a slack of those of the changed input.
    The slack is measured at each input, and `Certificate.in_words` states it.

    Sampling stops as soon as it has radius 1, or when `n` votes would not bring a larger one.

    Args:
        stop_at: the only radii that matter. Sampling stops once each is reached or out of reach.
    """

    checked_against_inputs = "the slacks of the inputs"

    noise: Views
    n: int = attrs.field(converter=as_n, default=10_000, kw_only=True)
    n0: int = attrs.field(converter=as_n0, default=30, kw_only=True)
    stop_at: tuple[float, ...] | None = attrs.field(default=None, kw_only=True, converter=_radii)

    def __attrs_post_init__(self) -> None:
        require(type(self.noise) is Views, "noise", "be Views, as in views:rotation=10", self.noise)
        require(self.n <= bound.MOST_VOTES, "n", f"be at most {bound.MOST_VOTES:,}", self.n)
        super().__attrs_post_init__()
        least = self._least_votes(0.5)
        require(self.n >= least, "n", f"be at least {least}, or it can only abstain", self.n)

    def terms(self) -> rs.Terms:
        threat = self.threat or Retaken(*self.noise.sizes)
        rule = "be left out under views, which hold their own sizes"
        require(type(threat) is Retaken, "threat", rule, threat)
        return attrs.evolve(super().terms(), threat=threat, norm=math.inf, name="window")

    @property
    def _widths(self) -> NDArray[np.int64]:
        return np.asarray(WINDOW_CELLS[self.noise.sizes > 0])

    def _least_votes(self, p0: float) -> int:
        """What radius 1 takes if every vote is right."""
        return bound.hits_needed(0, p0, self.alpha) * math.prod(bound.grid_of(self._widths))

    def certify(self, h: rs.BaseClassifier, x: Array, *, seed: rs.Seed = None) -> rs.Certificate:
        ledger, slack, widths = rs.Ledger(self, h, x, seed), slack_of(self.noise, x), self._widths
        label, alpha = self.choose_class(ledger), ledger.spend(self.alpha)
        tally = Tally(widths, bound.share_needed(slack, self.noise.sigma), alpha)
        chance, used = np.random.default_rng(ledger.key("window")), self.noise.sizes > 0
        lowest, side = self.noise.changes[0] + self.noise.window[0], 2 * self.noise.window[1]
        grid = np.zeros((math.prod(bound.grid_of(widths)), len(CHANGES)))  # In windows' sides.
        grid[:, used] = [*np.ndindex(bound.grid_of(widths))]
        offsets, verdicts = np.zeros((0, len(widths)), int), np.zeros((0, len(grid)), int)
        left, per_round = self.n, float(len(grid))
        while left >= len(grid) and (cells := self._worth_more(tally, left / per_round)).any():
            rounds = math.ceil(max(_BATCH / per_round, _GROWTH * tally.rounds))
            # The number of rounds is fixed before their places are drawn, and all of them count.
            shifts = chance.random((min(rounds, left // len(grid)), len(CHANGES)))
            firsts = (shifts[:, used] * widths).astype(int)
            asked = np.array([tally.probes_for(cells, first).ravel() for first in firsts])
            at = _LabelsAt(lowest + side * (shifts[:, None] + grid)[asked])
            labels = ledger.gather(at, len(at.parameters), "window", look=tally.rounds)[1]
            found = np.full(asked.shape, bound.NOT_ASKED)
            found[asked] = np.where(labels == label, bound.RIGHT, bound.WRONG)
            for one in zip(firsts, found, strict=True):
                tally.add(*one)
            offsets, verdicts = np.vstack([offsets, firsts]), np.vstack([verdicts, found])
            left, per_round = left - len(labels), len(labels) / len(asked)
        stored = WindowVotes.stored(offsets, verdicts)
        evidence = WindowVotes(label, ledger.dim, alpha, slack, widths.tolist(), stored)
        return ledger.certificate(evidence)

    def _worth_more(self, tally: Tally, rounds_left: float) -> Flags:
        """The cells still lacking for a radius that matters and is in reach. It claims nothing."""
        # Give each cell the benefit of the doubt: a share of hits that is two deviations better
        # than it has seemed. With each round, the log of its wealth then grows by about the
        # divergence of that share from p0. The cell is hopeful if that passes the test in time.
        misses, p0, reach = tally.misses, min(tally.p0, 1 - 1e-12), bound.distances(self.noise)
        share = 1 - np.clip(misses - 2 * np.sqrt(misses), 1e-9, None) / (tally.rounds + 1)
        growth = share * np.log(share / p0) + (1 - share) * np.log((1 - share) / (1 - p0))
        hopeful = (share > p0) & (growth * (tally.rounds + rounds_left) > -math.log(self.alpha))
        in_reach = reach[~tally.passed & ~hopeful].min(initial=1)
        # Even a radius of 0 needs the cells around it.
        wanted = [in_reach] if self.stop_at is None else np.maximum(self.stop_at, 1e-9)
        goal = max((radius for radius in wanted if radius <= in_reach), default=0)
        return np.asarray(~tally.passed & (reach < goal))

    def forecast(self, x: Array) -> list[str]:
        slack = slack_of(self.noise, x)
        least = self._least_votes(bound.share_needed(slack, self.noise.sigma))
        cost = f"At the slack {slack:g} of this input, a certificate takes over {least:,} queries."
        return [self._too_dear(slack) or cost]

    def out_of_reach(self, x: Array, radius: float) -> str | None:
        if radius > 1:
            return f"Radius {radius:g} is out of reach: 1 is the most. Give the views larger sizes."
        return self._too_dear(slack_of(self.noise, x))

    def _too_dear(self, slack: float) -> str | None:
        if self._least_votes(bound.share_needed(slack, self.noise.sigma)) <= self.n:
            return None
        return (
            f"At the slack {slack:g} of this input, radius 1 is out of reach of n = {self.n:,}. "
            f"Train and certify with sigma={1.2 * slack:.2g}, or with larger pictures."
        )

    def check_input(self, evidence: Any, x: Array) -> None:
        own = slack_of(self.noise, x)
        rule = f"be the input's, {own:g}"
        require(evidence.slack >= _OTHER_PILLOW * own, "the slack", rule, evidence.slack)

    def check_plan(self, evidence: rs.Measurement, queries: int | None) -> None:
        made = self.n0 + WindowVotes.as_planned(evidence).queries
        super().check_plan(evidence, queries)
        require(queries in (None, made), "the queries", f"number n0 and the votes, {made}", queries)

    @classmethod
    def known_case(cls) -> tuple[rs.Certifier, NDArray[Any], float]:
        return cls(Views(rotation=10, size=16)), np.full((1, 48, 48), 0.5, np.float32), 1
