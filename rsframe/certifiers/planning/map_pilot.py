"""The map's pilot: widen the search round by round, and fit where the class is lost."""

import itertools
import math
from functools import cache
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from rsframe.numerics.arrays import Floats

_RIDGE = 0.003


@cache
def directions(dim: int, norm: float) -> Floats:
    """Fixed shifts of length 1, spread over all directions."""
    spread = np.random.default_rng(0).normal(size=(2 * 5 ** (dim - 1) * dim**2, dim))
    spread = np.concatenate([np.eye(dim), -np.eye(dim), spread])
    return np.asarray(spread / np.linalg.norm(spread, norm, axis=1)[:, None])


def _monomials(points: Floats) -> Floats:
    """All products of up to three coordinates, one row of them per point."""
    columns: dict[tuple[int, ...], Floats] = {(): np.ones(len(points))}
    for degree in (1, 2, 3):
        for axes in itertools.combinations_with_replacement(range(points.shape[1]), degree):
            columns[axes] = columns[axes[:-1]] * points[:, axes[-1]]
    return np.array(list(columns.values())).T


def _logistic(terms: Floats, outcomes: NDArray[np.bool_]) -> Floats:
    """Logistic regression by damped Newton steps. A ridge keeps a sharp boundary finite."""

    def cost(at: Floats) -> float:
        logits = terms @ at
        return float(
            np.logaddexp(0, np.where(outcomes, -logits, logits)).sum() + _RIDGE * at @ at / 2
        )

    found = np.zeros(terms.shape[1])
    found[0] = scipy.special.logit((outcomes.sum() + 0.5) / (len(outcomes) + 1))
    before = cost(found)
    for _ in range(20):
        rate = scipy.special.expit(terms @ found)
        curvature = (terms.T * (rate * (1 - rate))) @ terms + _RIDGE * np.eye(len(found))
        step = np.linalg.solve(curvature, terms.T @ (outcomes - rate) - _RIDGE * found)
        while (after := cost(found + step)) > before + 1e-9:
            step /= 2
        found, gain, before = found + step, before - after, after
        if gain < 0.1:
            break
    return found


class MapPilot:
    """The votes so far, and a cubic logistic fit of the chance of a wrong one.

    Attributes:
        reach: the length up to which the last round looked.
        rival_share: of the wrong votes around the nearest boundary, the strongest class's.
        reserve: the lead that must be left at every shift, for a further one on top.
    """

    def __init__(
        self,
        label: int,
        norm: float,
        scale: float,
        most: float,
        rivals: bool,
        key: int,
        reserve: float = 0.0,
    ) -> None:
        self._label, self._norm, self._scale, self._rivals = label, norm, scale, rivals
        self._most, self._random = most, np.random.default_rng(key)
        self._points, self._labels = list[Floats](), list[NDArray[Any]]()
        self.reach = self._unit = min(3 * scale, most)
        self.rival_share, self.reserve, self._coefficients = 1.0, reserve, np.zeros(1)

    @property
    def dim(self) -> int:
        return int(self._points[0].shape[1])

    def add(self, points: Floats, labels: NDArray[Any]) -> None:
        self._points.append(points)
        self._labels.append(labels)
        self._fit()

    def next_round(self, count: int) -> Floats:
        """Places that fill a ball which ends a little past the nearest boundary."""
        dim = self.dim
        wanted = 1.15 * self._nearest()[0] + 2 * self._scale
        self.reach = min(max(wanted, 3 * self._scale, self.reach / 2), 2 * self.reach, self._most)
        spread = self._random.normal(size=(count, dim))
        lengths = self.reach * self._random.random(count) ** (1 / dim)
        return np.asarray(spread * (lengths / np.linalg.norm(spread, self._norm, axis=1))[:, None])

    def error_rate(self, points: Floats) -> Floats:
        """The fit's chance of a wrong vote. Beyond its reach it goes on as it is at the rim."""
        lengths = np.linalg.norm(points, self._norm, axis=1)
        within = points / np.maximum(lengths, self._unit)[:, None]
        return np.asarray(scipy.special.expit(_monomials(within) @ self._coefficients))

    def _nearest(self) -> tuple[float, Floats]:
        """The length and the place of the nearest shift at which the fit loses the lead."""
        rays = directions(self.dim, self._norm)
        lengths = self.reach * np.linspace(0, 1, 21)
        points = lengths[:, None, None] * rays
        rates = self.error_rate(points.reshape(-1, rays.shape[1])).reshape(points.shape[:2])
        lost = np.flatnonzero(rates.max(axis=1) * (1 + self.rival_share) >= 1 - self.reserve)
        step = lost[0] if len(lost) else -1
        return lengths[step] if len(lost) else math.inf, points[step, rates[step].argmax()]

    def _fit(self) -> None:
        points, labels = np.concatenate(self._points), np.concatenate(self._labels)
        near = np.linalg.norm(points, self._norm, axis=1) <= 1.2 * self.reach
        points, labels, self._unit = points[near], labels[near], self.reach
        terms, wrong = _monomials(points / self._unit), labels != self._label
        self._coefficients = _logistic(terms, wrong)
        if self._rivals and wrong.any():
            gaps = np.linalg.norm(points[wrong] - self._nearest()[1], axis=1)
            closest = labels[wrong][np.argsort(gaps)[: max(30, len(gaps) // 5)]]
            self.rival_share = (np.bincount(closest).max() + 1) / (len(closest) + 1)
