"""Certify a stored row again, with the same seed, and see whether the model gives the same row.

`verify --model` does that to catch edited counts, and resuming to catch another model.
"""

import math
import random
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.certifiers.base import Certifier
from rsframe.certifiers.best import with_fields
from rsframe.data.dataset import Data
from rsframe.models.checks import rounding_of
from rsframe.models.classifier import BaseClassifier
from rsframe.runfile.certificates import restored
from rsframe.runfile.file import RunFile
from rsframe.runfile.layout import Record
from rsframe.runfile.results import Run
from rsframe.runs.header import differences
from rsframe.runs.job import Job
from rsframe.runs.settings import card, machine
from rsframe.specs.description import classes_in

_DEVIATIONS = 6  # Under other noise, the counts of one model lie this far apart once in 10⁸ times.


def votes_differ(job: Job, stored: Record, again: Record) -> bool:
    """Whether two rows of one input have counts that neither rounding nor chance explains."""
    same_noise = _same_noise(job, stored, again)
    for first, second, total in _comparable_stages(stored, again):
        # Under the same noise, rounding turns only the votes that are nearly tied.
        allowed = 1 + total * rounding_of(job.h)
        allowed += 0 if same_noise else _DEVIATIONS * math.sqrt(total / 2)
        if any(abs(count - second.get(label, 0)) > allowed for label, count in first.items()):
            return True
    return False


def _same_noise(job: Job, stored: Record, again: Record) -> bool:
    """Whether the seed gave both rows the very same queries, and the model repeats its answers."""
    whole = "votes" in stored and not any("others" in stage for stage in stored["votes"])
    return whole and stored.get("card") == again.get("card") and not job.h.stochastic


def _comparable_stages(stored: Record, again: Record) -> Iterator[tuple[Record, Record, int]]:
    """The counts of each stage that both rows drew under the smoothing noise, and their total."""

    def by_stage(row: Record) -> dict[tuple[str, int], Record]:
        return {
            (stage["stage"].removesuffix("/0"), total): stage["counts"]
            for stage in row.get("votes") or ()
            if stage["smoothing"]
            if (total := int(sum(stage["counts"].values()) + stage.get("others", 0)))
        }

    first, second = by_stage(stored), by_stage(again)
    return ((first[key], second[key], key[1]) for key in first.keys() & second.keys())


def certifies_more(job: Job, row: Record, other: Record) -> bool:
    """Whether `row` claims more than `other` bears out: another answer, or a larger radius."""
    # Another machine rounds otherwise, which turns a few tied votes and so moves a radius.
    room = 1 + rounding_of(job.h)
    if row["prediction"] != other["prediction"]:
        return True
    if not np.allclose(row.get("value", 0), other.get("value", 0), room - 1, room - 1):
        return True
    if float(row["radius"]) > float(other["radius"]) * room:
        return True
    return _finer_radius(job, row) > _finer_radius(job, other) * room


def _finer_radius(job: Job, row: Record) -> float:
    def recompute() -> Any:
        evidence = restored(row["evidence"], classes_in(job.certifier))
        return job.certifier.recompute(evidence, True)

    return job.h.task.finer_radius(row, recompute)


def is_of_another_model(job: Job, stored: Record, x: NDArray[Any], target: Any) -> bool:
    """Whether the job's model, asked again, shows that it did not make this row."""
    again = job.certified(stored["index"], x, target)
    if any(_comparable_stages(stored, again)):
        return votes_differ(job, stored, again)
    if _same_noise(job, stored, again):
        return certifies_more(job, again, stored) or certifies_more(job, stored, again)
    return len({stored["prediction"], again["prediction"]} - {None}) > 1


def job_of(run: Run, certifier: Certifier, h: BaseClassifier, data: Data) -> Job:
    """The job that wrote the run. A model with other settings, tensors or answers is refused."""
    header = run.header
    if machine(certifier, h)["backend"] != header["backend"] and "," not in header["backend"]:
        certifier = with_fields(certifier, lambda _: {"backend": header["backend"]})
    job = Job(certifier, h, header["seed"], run.only_correct)
    if found := differences(job, header, data):
        raise ValueError(f"the votes cannot be drawn again with this model: {'; '.join(found)}")
    return job


def redraw(
    job: Job, file: RunFile, run: Run, data: Data, count: int, faults: dict[int, str]
) -> Iterator[str]:
    """Draw all the votes of `count` rows again. Add to `faults`, and give sentences on the work."""
    try:
        if threat := job.certifier.terms().threat:
            threat.require_certifiable()
    except ValueError:
        yield "Not checked: the counts, since nothing is certified under this threat."
        return
    # Another card's votes are others, and may well give a smaller radius.
    here = card(job.certifier, job.h).get("card")
    usable = [row["index"] for row in file.rows(run) if row.get("card", here) == here]
    if elsewhere := len(run.rows) - len(usable):
        yield f"Not checked: the counts of {elsewhere:,} rows, which another card than this drew."
    usable = [index for index in usable if index not in faults and index not in run.failures]
    picked = random.SystemRandom().sample(usable, min(count, len(usable)))
    exact = 0
    for stored in (row for row in file.rows(run) if row["index"] in picked):
        index = stored["index"]
        certify = partial(job.call, Job.certified, index, *data.pair(index))
        again = certify()
        if votes_differ(job, stored, again):
            faults[index] = "the model votes otherwise when the votes are drawn again"
            continue
        in_doubt = job.h.stochastic and again["evidence"] != stored["evidence"]
        if in_doubt and certify()["evidence"] != again["evidence"]:
            yield "Not checked: the other counts, since the model does not repeat with a seed."
            return
        exact += again["evidence"] == stored["evidence"]
        if certifies_more(job, stored, again):
            claimed, found = ((one["prediction"], one["radius"]) for one in (stored, again))
            faults[index] = f"its votes, drawn again, certify less: {found} and not {claimed}"
            if job.h.stochastic is True:
                faults[index] += ". If the model got batches in that run, give --stochastic-rows"
    if picked:
        inputs = ", ".join(map(str, sorted(picked)))
        yield f"All votes of the inputs {inputs} were drawn again: {exact} gave the same counts."
    if len(picked) < len(usable):
        yield "Not checked: that the other rows' counts are the model's (--redraw)."
