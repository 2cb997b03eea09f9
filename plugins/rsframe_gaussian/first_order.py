"""The first-order certificate: Cohen's, with where the wrong votes fell on average."""

import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

import rsframe as rs
from rsframe.numerics import Array, constant, norm_order, require
from rsframe_gaussian.first_order_bound import MOST_RIVALS, FirstOrderEvidence, VoteSet
from rsframe_gaussian.noises import Gaussian, checked_gaussian

_BITS = 24  # Noise is added up in whole steps of about sigma / 2^24.
_MOST_VOTES = 2**33  # So that sums of 16-sigma noise fit in int64.


class _NoiseSums(rs.Statistic):
    """The sum of the noise over the votes for each of `rivals`, and over all other wrong votes.

    A last row takes the votes for the class itself, where leaving them out would make a GPU wait.
    """

    def __init__(self, label: int, rivals: list[int], step: float) -> None:
        self._label, self._count, self._step = label, len(rivals) + 2, step
        # Each class's row. The last entry serves all larger labels.
        self._rows = np.full(max([label, *rivals]) + 2, len(rivals))
        self._rows[[*rivals, label]] = [*range(len(rivals)), len(rivals) + 1]

    def shape(self, dim: int, classes: int) -> tuple[int, ...]:
        return self._count, dim

    def add(self, total: Array, block: rs.Block) -> None:
        xp, labels, noise = block.xp, block.labels, block.noise
        if block.backend.is_host:
            wrong = labels != self._label
            labels, noise = labels[wrong], noise[wrong]
        row = constant(self._rows, labels)[xp.where(labels < len(self._rows), labels, -1)]
        block.backend.add_rows(total, row, xp.astype(noise * (1 / self._step), xp.int64))


@attrs.frozen
class FirstOrderNC(rs.SampledCertifier):
    """For Gaussian smoothing, a certificate that also uses the mean noise of the wrong votes.

    Cohen's worst case is a half-space, whose wrong votes all lie to one side. Where their mean is
    shorter than that, or spread over many coordinates, the radius is larger: a little in ℓ2, and
    more in ℓ1. The model needs no gradients. The method is that of Mohapatra et al. (2020).

    `noise`, `n`, `n0`, `alpha`, `norm`, `rivals`, `threat` and `backend` are as for `NC`.
    """

    noise: Gaussian = attrs.field(converter=checked_gaussian)
    norm: float = attrs.field(default=2, kw_only=True, converter=norm_order)
    rivals: bool = attrs.field(
        default=False, kw_only=True, validator=attrs.validators.instance_of(bool)
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self.require_budget(limits=4 if self.rivals else 2)
        require(self.n <= _MOST_VOTES, "n", f"be at most {_MOST_VOTES:,}", self.n)

    def terms(self) -> rs.Terms:
        return attrs.evolve(super().terms(), name="first order" + " and rivals" * self.rivals)

    def certify(self, h: rs.BaseClassifier, x: Array, *, seed: rs.Seed = None) -> rs.Certificate:
        ledger = rs.Ledger(self, h, x, seed)
        first = ledger.votes(self.n0, "class")
        label, with_rivals = int(first.argmax()), self._has_rivals(ledger.classes)
        summed = _likely_rivals(first, label, ledger.classes) if with_rivals else []
        step = 2.0 ** (math.floor(math.log2(self.noise.sigma)) - _BITS)  # So division is exact.
        # NC's stage, so that the two can be compared on the same votes.
        votes, sums = ledger.gather(_NoiseSums(label, summed, step), self.n, "bound/0", look=0)
        votes = np.pad(votes, (0, max(0, 1 + max([label, *summed]) - len(votes))))
        rivals = [self._set(votes[k], row, step) for k, row in zip(summed, sums, strict=False)]
        rest = VoteSet(int(np.delete(votes, [label, *summed]).max(initial=0)))
        evidence = FirstOrderEvidence(
            noise=self.noise,
            norm=self.norm,
            dim=ledger.dim,
            label=label,
            n=self.n,
            alpha=ledger.spend(self.alpha),
            wrong=self._set(self.n - votes[label], sums[:-1].sum(axis=0), step),
            rivals=(*(one for one in rivals if one.count), rest) if with_rivals else (),
            classes=ledger.classes,
        )
        return ledger.certificate(evidence)

    def check_plan(self, evidence: rs.Measurement, queries: int | None) -> None:
        evidence, total = FirstOrderEvidence.as_planned(evidence), self.n0 + self.n
        found = evidence.n, evidence.alpha, bool(evidence.rivals), queries or total
        own = self.n, self.alpha, self._has_rivals(evidence.classes), total
        require(found == own, "the votes, risk, rivals and queries", f"be the planned {own}", found)

    def _has_rivals(self, classes: int | None) -> bool:
        """With two classes the wrong votes are the rival's, and need no second pair of limits."""
        return self.rivals and classes != 2

    def _set(self, count: int, total: NDArray[Any], step: float) -> VoteSet:
        # Each vote was cut towards 0 by less than a step. The factor covers the norm's rounding.
        most = (np.abs(total) + count) * step
        dual = {1: math.inf, 2: 2, math.inf: 1}[self.norm]
        return VoteSet(
            int(count), *(float(np.linalg.norm(most, p)) * (1 + 1e-9) for p in (2, dual))
        )


def _likely_rivals(votes: NDArray[Any], label: int, classes: int | None) -> list[int]:
    """The classes whose noise to add up: those with the most of the first votes."""
    votes = np.pad(votes, (0, 0 if classes else max(0, MOST_RIVALS + 1 - len(votes))))
    return [int(k) for k in np.argsort(-votes, kind="stable") if k != label][:MOST_RIVALS]
