"""Which inputs a run file covers. Leaving out or copying rows changes every figure of a report."""

import math
from collections import defaultdict
from collections.abc import Iterator

from rsframe.data.choice import Choice
from rsframe.numerics.validation import few
from rsframe.runfile.results import Run

_SHOWN = 5


def gaps(run: Run, choice: Choice) -> Iterator[str]:
    """A sentence for each way in which the rows are not those of the file's `choice` of inputs."""
    present = {row.index for row in run.rows}
    if not run.complete:
        yield "The run is unfinished, or rows were taken out."
    if not present:
        return
    if choice.sample and (others := sorted(index for index in present if index not in choice)):
        yield f"These inputs are not in {_written(choice)}: {few(others)}."
    # The file's own word on what was chosen could be edited, so even spacing is expected as well.
    first = min(choice.pool.start, *present)
    even = range(first, max(present) + 1, math.gcd(*(index - first for index in present)) or 1)
    for expected in [choice] if choice.sample else [choice, Choice(even)]:
        if count := len(expected) - sum(index in expected for index in present):
            absent = few((index for index in expected if index not in present), count)
            yield f"Of {_written(expected)}, these are missing: {absent}."
            break


def coverage(run: Run, choice: Choice, data_size: int | None) -> Iterator[str]:
    """Sentences on what part of the data the run takes, and on what is repeated."""
    if len(choice) and (choice.sample or choice.pool.start):  # Either would explain a gap.
        yield f"The run was to take {_written(choice)}."
    if data_size and len(run.rows) < data_size:
        yield f"The run covers {len(run.rows):,} of the data's {data_size:,} inputs."
    copies = defaultdict(list)
    for row in run.rows:
        copies[row.digest].append(row.index)
    if groups := [group for digest, group in copies.items() if digest and len(group) > 1]:
        listed = few((" = ".join(map(str, group[:_SHOWN])) for group in groups), len(groups))
        count = sum(len(group) - 1 for group in groups)
        yield f"Some inputs are repeated, in {count:,} further rows: {listed}."


def _written(choice: Choice) -> str:
    indices = choice.pool
    sample = f"a random sample of {choice.sample:,} of " if choice.sample else ""
    steps = f" in steps of {indices.step}" if indices.step > 1 else ""
    return f"{sample}the inputs {indices[0]} to {indices[-1]}{steps}"
