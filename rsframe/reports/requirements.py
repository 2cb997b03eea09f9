"""Whether runs surely have a required certified accuracy, as a gate for a release."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import attrs

from rsframe.audit.verification import Verdict, verify
from rsframe.reports import units
from rsframe.reports.groups import is_log
from rsframe.reports.scores import TAIL, interval
from rsframe.reports.summary import Summary
from rsframe.runfile.results import Run
from rsframe.specs.description import MissingClass, rebuild


class Requirement(NamedTuple):
    share: float
    radius: float

    @classmethod
    def parse(cls, text: str) -> Self:
        with suppress(ValueError):
            share, radius = map(str.strip, str(text).split("@"))
            found = cls(float(share.replace("%", "e-2")), float(radius))
            if 0 < found.share <= 1 and 0 <= found.radius < math.inf:
                return found
        raise ValueError(
            "a requirement must be SHARE@RADIUS with a share of at most 1, such as 0.9@1 or "
            f"90%@1, not {text!r}"
        )

    def __str__(self) -> str:
        return f"{100 * self.share:.10g}% at radius {self.radius:.12g}"


class Audits:
    """What `verify` finds in each run's file. Each file is verified once, when first needed."""

    def __init__(self, classes: Iterable[type]) -> None:
        self._classes = tuple(classes)
        self._found: dict[Path, Verdict | str] = {}

    def of(self, run: Run) -> Verdict | str:
        """The verdict, or why there is none."""
        if is_log(run) or run.path is None:
            return "it has no run file with the counts of votes"
        if run.path not in self._found:
            try:
                # Without its certifier, verify cannot hold the header's claim against it.
                rebuild(run.header["certifier"], "certifiers", self._classes)
                self._found[run.path] = verify(run, classes=self._classes)
            except MissingClass as error:
                self._found[run.path] = str(error)
        return self._found[run.path]


def judged(
    summaries: list[Summary], wanted: Sequence[Requirement], audits: Audits
) -> list[Summary]:
    """The summaries with their verdicts. A group passes only if each of its runs does."""
    if not wanted:
        return summaries
    for other in summaries:
        units.require_same(
            summaries[0].group.first, other.group.first, "cannot meet one requirement"
        )
    return [_judged(one, wanted, audits) for one in summaries]


def _judged(one: Summary, wanted: Sequence[Requirement], audits: Audits) -> Summary:
    runs = one.group.runs
    for run in runs:
        for cause in _obstacles(run, wanted, audits):
            which = "it" if len(runs) == 1 else run.name
            verdict = f"does not meet the requirement, since {which} {cause}."
            return attrs.evolve(one, meets_requirement=False, verdict=verdict)
    limits = {each: min(surely_certified(run, each.radius) for run in runs) for each in wanted}
    meets = all(limit >= each.share for each, limit in limits.items())
    found = "; ".join(
        f"{each} is required, and {math.floor(1000 * limit) / 10:.1f}% is shown"
        for each, limit in limits.items()
    )
    worst = ", in its worst run" if len(runs) > 1 else ""
    verdict = (
        f"{'meets' if meets else 'does not meet'} the requirement: {found}. What is shown is the "
        f"lower end of the 95% interval less the risk alpha{worst}."
    )
    if extensions := max(run.extensions for run in runs):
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
