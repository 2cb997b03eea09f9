"""Whether runs surely have a required certified accuracy, as a gate for a release."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import attrs

from rsframe.audit.verification import Verdict, verify
from rsframe.data.dataset import Data
from rsframe.reports import units
from rsframe.reports.groups import Group, is_log
from rsframe.reports.significance import TAIL, interval
from rsframe.reports.sources import LATEX_MARK
from rsframe.reports.summary import Summary
from rsframe.runfile.results import Run
from rsframe.specs.description import MissingClass, rebuild


class Requirement(NamedTuple):
    """A share to be certified at a radius. `run` is a name or a file; empty for every run."""

    share: float
    radius: float
    run: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        run, named, figures = str(text).rpartition("=")  # A name may itself hold = and @.
        with suppress(ValueError):
            share, radius = map(str.strip, figures.split("@"))
            found = cls(float(share.replace("%", "e-2")), float(radius), run.strip())
            if 0 < found.share <= 1 and 0 <= found.radius < math.inf and (found.run or not named):
                return found
        raise ValueError(
            "a requirement must be SHARE@RADIUS or RUN=SHARE@RADIUS with a share of at most 1, "
            f"such as 0.9@1, 90%@1 or run.jsonl=0.9@1, not {text!r}"
        )

    def runs_in(self, group: Group) -> list[Run]:
        """The runs of the group that have to meet it."""
        if self.run.removeprefix(LATEX_MARK * group.latex) in ("", group.name):
            return group.runs
        file = os.path.realpath(os.path.expanduser(self.run))
        return [
            run
            for run in group.runs
            if self.run == run.name or (run.path and file == os.path.realpath(run.path))
        ]


def required_of(run: Run, group: Group, wanted: Iterable[Requirement]) -> list[Requirement]:
    return [each for each in wanted if any(run is one for one in each.runs_in(group))]


class Audits:
    """What `verify` finds in each run's file. Each file is verified once, when first needed."""

    def __init__(self, classes: Iterable[type]) -> None:
        self._classes = tuple(classes)
        self._found: dict[Path, Verdict | str] = {}

    def of(self, run: Run) -> Verdict | str:
        """The verdict, or why there is none."""
        if is_log(run) or run.path is None:
            return "it has no run file with the model's answers"
        if run.path not in self._found:
            try:
                # Without its certifier, verify cannot hold the header's claim against it.
                rebuild(run.header["certifier"], "certifiers", self._classes)
                self._found[run.path] = verify(run, classes=self._classes)
            except MissingClass as error:
                self._found[run.path] = str(error)
        return self._found[run.path]

    def with_data(self, run: Run, data: Data) -> Verdict | str:
        """The verdict with the inputs and labels checked too. Other data is refused."""
        if isinstance(alone := self.of(run), str):
            return alone
        if run.labelled and not data.labelled:
            raise ValueError(
                f"{run.name} has labels, and --data has none. Leave out --data, or in Python give "
                "rs.report the data as rs.load_data read it for the run"
            )
        found, known = verify(run, classes=self._classes, data=data), dict(alone.faults)
        for index, why in (fault for fault in found.faults if fault[0] not in known):
            raise ValueError(f"--data does not fit {run.name}, at input {index}: {why}")
        return found


def judged(
    summaries: list[Summary], wanted: Sequence[Requirement], audits: Audits
) -> list[Summary]:
    """The summaries with their verdicts. A group passes only if each of its runs does."""
    for each in wanted:
        runs = [run for one in summaries for run in each.runs_in(one.group)]
        for other in runs:
            refusal = "cannot meet one requirement (write RUN=SHARE@RADIUS for each run)"
            units.require_same(runs[0], other, refusal)
    return [_judged(one, wanted, audits) for one in summaries]


def _judged(one: Summary, wanted: Sequence[Requirement], audits: Audits) -> Summary:
    group = one.group
    asked = {each: runs for each in wanted if (runs := each.runs_in(group))}
    if not asked:
        return one
    for run in group.runs:
        own = required_of(run, group, wanted)
        for cause in _obstacles(run, own, audits) if own else ():
            which = "it" if len(group.runs) == 1 else run.name
            verdict = f"does not meet the requirement, since {which} {cause}."
            return attrs.evolve(one, meets_requirement=False, verdict=verdict)
    meets, found = True, []
    for each, runs in asked.items():
        limit = min(surely_certified(run, each.radius) for run in runs)
        meets = meets and limit >= each.share
        part = len(runs) < len(group.runs)
        whose = f" of {', '.join(run.name for run in runs)}" if part else ""
        found.append(
            f"{100 * each.share:.10g}% is required{whose}, and "
            f"{math.floor(1000 * limit) / 10:.1f}% is established"
            f"{' in its worst run' * (len(runs) > 1)}, {units.at_size(group.first, each.radius)}"
        )
    less = " less the risk alpha" if one.alpha else ""
    verdict = (
        f"{'meets' if meets else 'does not meet'} the requirement: {'; '.join(found)}. What is "
        f"established is the lower end of the 95% interval{less}."
    )
    if extensions := max(run.extensions for runs in asked.values() for run in runs):
        verdict += (
            f" The run was extended {'once' if extensions == 1 else f'{extensions} times'}, and "
            "each extension is another chance to pass by luck, so that end is taken lower."
        )
    return attrs.evolve(one, meets_requirement=meets, verdict=verdict)


def surely_certified(run: Run, radius: float) -> float:
    """A lower limit on the share of the data that is truly right and robust at that radius.

    An input gets a false certificate with chance at most alpha. So the true share is at least the
    chance of being certified, less alpha; and that chance has its 95% interval.

    A user may extend a sample until it passes. So the first finished size has the interval's risk
    of 2.5%, and the k-th extension 2.5% / 2ᵏ. All the limits together then hold with 95%.
    """
    lowest, _ = interval(run, radius, math.ldexp(TAIL, -run.extensions))
    return max(0.0, lowest - float(run.header["alpha"]))


def _obstacles(run: Run, wanted: Sequence[Requirement], audits: Audits) -> Iterator[str]:
    missed = run.stop_at is not None and any(each.radius not in run.stop_at for each in wanted)
    causes = {
        "is invalid": run.invalid,
        "does not state the risk of its certificates": run.header.get("alpha") is None,
        "is unfinished": not (run.complete and run.rows),
        "is conditional on an assumption": run.assumptions,
        "has no labels": not run.labelled,
        "is over the data that trained the model; certify other data": run.training_data,
        "is not known to cover the whole data or a random sample of it; certify all inputs, or "
        "use --sample N without --start, --skip and --max": (
            len(run.rows) not in (run.data_size, run.sample)
        ),
        "stopped sampling at other radii than that required": missed,
    }
    yield from filter(causes.get, causes)
    verdict = audits.of(run)
    # A run with no file comes straight from this process, so nobody can have edited it.
    if isinstance(verdict, str) and run.path:
        yield f"cannot be verified: {verdict}"
    elif not verdict:
        yield "fails verification"
