"""The runs of one method: a mean over its seeds, and an envelope over its noises."""

import itertools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from rsframe.numerics.arrays import Floats
from rsframe.reports import units
from rsframe.runfile.results import Row, Run
from rsframe.specs.description import written

_SIGMA_IN_PATH = re.compile(r"(?:sigma|noise|σ)[ _=-]?(\d+\.\d+)", re.IGNORECASE)
_SEED_IN_PATH = re.compile(r"seed[ _=-]?\d+", re.IGNORECASE)


class Shares(NamedTuple):
    """At each radius: the share certified, its deviation over seeds, and the best level."""

    share: Floats
    deviation: Floats
    level: NDArray[np.intp]


@attrs.frozen
class Group:
    """What a report shows under one name.

    Attributes:
        levels: for each noise, its runs, which differ in seed or in retrained weights.
        named: whether the user chose the name, and so declared a method of its own.
        latex: whether the name is LaTeX.
    """

    name: str
    levels: tuple[tuple[Run, ...], ...]
    named: bool = False
    latex: bool = False

    def with_runs(self, change: Callable[[Run], Run]) -> Self:
        return attrs.evolve(self, levels=tuple(tuple(map(change, runs)) for runs in self.levels))

    @classmethod
    def of(cls, name: str, runs: Sequence[Run], *, latex: bool = False) -> Self:
        """Sort the runs by their noise. Runs that cannot be merged are refused."""
        if not runs:
            raise ValueError(f"the group {name!r} holds no runs")
        require_one_measure(runs)
        for a, b in itertools.combinations(runs, 2):
            if cause := _obstacle(a, b):
                raise ValueError(f"the group {name!r} cannot merge {a.name} and {b.name}: {cause}")
        levels: list[list[Run]] = []
        for run in sorted(runs, key=lambda run: (is_log(run), sigma_of(run) or 0)):
            if own := next((level for level in levels if same_noise(level[0], run)), None):
                own.append(run)
            else:
                levels.append([run])
        return cls(name, tuple(map(tuple, levels)), True, latex)

    @property
    def runs(self) -> list[Run]:
        return [run for level in self.levels for run in level]

    @property
    def first(self) -> Run:
        """The first run. All the others have the same inputs, units and assumptions."""
        return self.levels[0][0]

    @property
    def stop_at(self) -> tuple[float, ...] | None:
        return common_stops(self.runs)

    def level_names(self) -> list[str]:
        """A name for each level: its sigma if all sigmas differ, or else its noise or log."""
        firsts = [level[0] for level in self.levels]
        sigmas = [sigma_of(run) for run in firsts]
        if None not in sigmas and len(set(sigmas)) == len(sigmas):
            return [f"σ = {sigma:g}" for sigma in sigmas]
        return [run.name if is_log(run) else written(run.header["noise"]) for run in firsts]

    def split(self) -> list[Self]:
        """A group for each noise, for figures of which an envelope would mean nothing."""
        if len(self.levels) == 1:
            return [self]
        return [
            attrs.evolve(self, name=f"{self.name}, {name}", levels=(level,), latex=False)
            for name, level in zip(self.level_names(), self.levels, strict=True)
        ]

    def curve(self, radii: Floats) -> Shares:
        """The highest of the levels' means, with that level's sample deviation. NaN if unknown."""
        unknown = np.full(len(radii), np.nan)
        means, deviations = [], []
        for level in self.levels:
            own = np.array([run.task.shares(run, radii) for run in level])
            # Rounded, so that equal means tie in whichever order they were summed.
            means.append(own[0] if len(level) == 1 else own.mean(axis=0).round(14))
            deviations.append(own.std(axis=0, ddof=1) if len(level) > 1 else unknown)
        chosen, each = np.argmax(means, axis=0), np.arange(len(radii))
        known = self.stop_at is None or np.isin(radii, self.stop_at)
        share, deviation = (
            np.where(known, np.array(values)[chosen, each], np.nan)
            for values in (means, deviations)
        )
        return Shares(share, deviation, chosen)


def as_groups(entries: Sequence[Run | Group]) -> list[Group]:
    return [one if isinstance(one, Group) else Group(one.name, ((one,),)) for one in entries]


def partition(runs: Mapping[int, Run], alike: Callable[[Run, Run], bool]) -> list[list[int]]:
    """The runs' keys in sets. Each run joins the first set in which every member is `alike`.

    Asking one member would not do: a log has no digests, so it may match two runs that differ.
    """
    sets: list[list[int]] = []
    for key, run in runs.items():
        if fitting := next((own for own in sets if all(alike(run, runs[k]) for k in own)), None):
            fitting.append(key)
        else:
            sets.append([key])
    return sets


def common_stops(runs: Sequence[Run]) -> tuple[float, ...] | None:
    """The only radii at which all the runs have figures; `None` if none stopped early."""
    stops = [set(run.stop_at) for run in runs if run.stop_at is not None]
    return tuple(sorted(set.intersection(*stops))) if stops else None


def is_log(run: Run) -> bool:
    """Whether the run lacks a run file's record of its noise, certifier and model."""
    return "noise" not in run.header


def settings(run: Run, *keys: str) -> str:
    return json.dumps([run.header.get(key) for key in keys], sort_keys=True)


def sigma_of(run: Run) -> float | None:
    """The noise's sigma. A log may state it in a column, or in a path like `test/sigma_0.25`."""
    if not is_log(run):
        sigma = run.header["noise"].get("parameters", {}).get("sigma")
        return sigma if isinstance(sigma, int | float) else None
    in_path = _SIGMA_IN_PATH.findall(str(run.path or ""))
    return run.header.get("sigma") or (float(in_path[-1]) if in_path else None)


def sigma_written(run: Run) -> str | None:
    """The noise's sigma, or the noise in full if it has none. A log's path is not trusted."""
    if is_log(run):
        return f"{run.header['sigma']:g}" if "sigma" in run.header else None
    return written(run.header["noise"]) if sigma_of(run) is None else f"{sigma_of(run):g}"


def same_noise(a: Run, b: Run) -> bool | None:
    """Whether two runs repeat one noise; `None` if a log's path and columns do not say."""
    if not is_log(a) and not is_log(b):
        return settings(a, "noise") == settings(b, "noise")
    if sigma_of(a) and sigma_of(b):
        return sigma_of(a) == sigma_of(b)
    unseeded = [_SEED_IN_PATH.sub("", str(run.path)) for run in (a, b)]
    return True if a.path and unseeded[0] == unseeded[1] else None


def unreadable(row: Row, run: Run) -> bool:
    return row.label == -1 and row.index in run.failures


def truth_of(row: Row, run: Run) -> object:
    return run.targets.get(row.index, row.label)


def same_inputs(a: Run, b: Run) -> bool:
    """Whether indices, labels and digests agree throughout, as far as both runs know them."""
    return len(a.rows) == len(b.rows) and all(
        x.index == y.index
        and (
            (truth_of(x, a), x.digest or y.digest) == (truth_of(y, b), y.digest or x.digest)
            or unreadable(x, a)
            or unreadable(y, b)
        )
        for x, y in zip(a.rows, b.rows, strict=True)
    )


def require_one_measure(runs: Sequence[Run]) -> bool:
    """Whether the runs have labels. Accuracy and coverage are never put side by side."""
    without = [run for run in runs if not run.labelled]
    labelled = [run for run in runs if run.labelled and len(run.rows) > len(run.failures)]
    if without and labelled:
        raise ValueError(
            f"{labelled[0].name} has labels and {without[0].name} has none, so one gives accuracy "
            "and the other coverage; report them apart"
        )
    return not without


def _obstacle(a: Run, b: Run) -> str | None:
    for run in (a, b):
        if run.invalid or not run.rows:
            return f"{run.name} is invalid" if run.invalid else f"{run.name} holds no results"
    if cause := units.difference(a, b):
        return f"{cause}, so their radii are in different units"
    logs, one_noise = is_log(a) or is_log(b), same_noise(a, b)
    draws = [
        (run.model, settings(run, "noise", "certifier", "classifier", "seed")) for run in (a, b)
    ]
    repeated = a is b or (a.path and a.path == b.path) or (not logs and draws[0] == draws[1])
    certifiers = [run.certificate if logs else settings(run, "certifier") for run in (a, b)]
    causes = {
        "their claims differ": a.claim != b.claim,
        "their assumptions differ": set(a.assumptions) != set(b.assumptions),
        f"their inputs differ ({len(a.rows):,} and {len(b.rows):,} of them)": not same_inputs(a, b),
        "they are the same run, with one model and one seed": repeated,
        "they have one noise but different certifiers, so they are no repeats of each other": (
            one_noise and certifiers[0] != certifiers[1]
        ),
        "they may be two seeds, to be averaged, or two sigmas, of which the better counts. Put "
        "each log's sigma in its name, as in sigma_0.25, or in a column sigma. Seeds may instead "
        "have names that differ only as seed0 and seed1 do": one_noise is None,
    }
    return next(filter(causes.get, causes), None)


def are_rivals(a: Run, b: Run) -> bool:
    return a.claim == b.claim and set(a.assumptions) == set(b.assumptions) and same_inputs(a, b)


def may_differ_by_luck(a: Group, b: Group) -> bool:
    """Whether the two groups may be one method with another seed or retrained weights.

    A file does not show whether other weights come from another method of training. So other
    weights count as another method only if the user has named the groups.
    """
    if any(map(is_log, a.runs + b.runs)):
        alike = a.first.certificate == b.first.certificate
        return not a.named and alike and same_noise(a.first, b.first) is not False

    def method(run: Run) -> tuple[str, ...]:
        model = (run.model, settings(run, "classifier")) if a.named else ()
        return settings(run, "noise", "certifier"), *model

    return set(map(method, a.runs)) == set(map(method, b.runs))
