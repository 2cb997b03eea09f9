"""Hold a run file against its data, and against its model by drawing some votes again."""

import random
from collections.abc import Iterator
from functools import partial

from rsframe.certifiers.base import Certifier
from rsframe.certifiers.best import with_fields
from rsframe.data.dataset import Data
from rsframe.models.classifier import BaseClassifier
from rsframe.runfile.file import RunFile
from rsframe.runfile.results import Run
from rsframe.runs.header import differences
from rsframe.runs.job import Job
from rsframe.runs.redrawing import certifies_more, votes_differ
from rsframe.runs.settings import card, machine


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
