"""Certify a data set, one durable line per input."""

import datetime
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from rsframe.certificate import rounded_down
from rsframe.certifiers.base import Certifier
from rsframe.certifiers.nc import NC
from rsframe.classifier import BaseClassifier
from rsframe.errors import SmoothingWarning, extra
from rsframe.numerics.validation import whole
from rsframe.runs import preflight
from rsframe.runs.digests import input_digest
from rsframe.runs.header import differences
from rsframe.runs.job import Doer, Job, Task
from rsframe.runs.pairs import Pairs, chosen, pair_at
from rsframe.runs.progress import progress_bar
from rsframe.runs.records import Record
from rsframe.runs.results import Run
from rsframe.runs.runfile import PathLike, RunFile, Tally


def run(
    certifier: Certifier,
    h: BaseClassifier,
    pairs: Pairs,
    *,
    out: PathLike | None = None,
    seed: int = 0,
    skip: int = 1,
    max: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    worker_device: str | None = None,
    progress: bool = True,
) -> Run:
    """Certify the inputs 0, `skip`, 2·`skip`, … below `max` of a sequence of (x, label).

    Args:
        out: the run file. If it exists, the run carries on from it, and is refused if its settings,
            weights or data were others. The result holds all its rows.
        seed: row `index` is `certifier.certify(h, x, seed=(seed, index))`.
        workers: spread the inputs over that many local processes.
        scheduler: or over the Dask cluster at that address.
        worker_device: where workers put their copies of a torch model: `"cpu"`, `"cuda"`, or
            `"auto"` for CUDA where there is one. By default, as it is here.
        progress: whether to show the device, the expected time and a bar on standard error.
    """
    job, wanted = Job(certifier, h, whole("seed", seed, 0)), chosen(pairs, skip, max)
    file, first = None if out is None else RunFile(out), pair_at(pairs, 0)[0]
    with ExitStack() as stack:
        if file:
            stack.enter_context(file.locked())
        earlier = file.read() if file and file.path.exists() else None
        doer: Doer = job
        if workers is not None or scheduler is not None:
            with extra("dask"):
                from rsframe.runs.cluster import on_cluster
            doer = stack.enter_context(on_cluster(job, workers, scheduler, worker_device))
        header = doer.header(getattr(pairs, "preprocessing", {}), first)
        if file and earlier:
            _require_same(file, earlier, header, pairs)
        if file:
            file.mend()
        tally, unwritten = earlier or Tally(header), [] if earlier else [header]
        todo = [index for index in wanted if index not in tally.rows]
        planned, right = len(tally.rows) + len(todo), sum(r.correct for r in tally.rows.values())
        if todo:
            classes = _prepare(doer, certifier, pairs, todo, first.size, progress)
            bar = stack.enter_context(progress_bar(progress, planned, "input", len(tally.rows)))
            for record in doer.records(_tasks(pairs, todo, header["backend"], classes)):
                record["planned"] = planned
                if file:
                    file.append(*unwritten, record)
                unwritten, right = [], right + tally.add(record).correct
                bar.set_postfix_str(f"accuracy {right / len(tally.rows):.1%}", refresh=False)
                bar.update()
    return tally.run(file.path if file else None)


def _require_same(file: RunFile, earlier: Tally, header: Record, pairs: Pairs) -> None:
    found = differences(earlier.header, header)
    if earlier.header["preprocessing"] == header["preprocessing"]:
        for row in earlier.rows.values():
            if row.index < len(pairs):
                x, label = pair_at(pairs, row.index)
                if (input_digest(x), label) != (row.digest, row.label):
                    found.insert(0, f"the data differs at input {row.index}")
                    break
    if found:
        raise ValueError(
            f"{file.path} holds another run, and is left as it is: {'; '.join(found)}. Write to "
            "another file"
        )


def _prepare(
    doer: Doer, certifier: Certifier, pairs: Pairs, todo: Sequence[int], dim: int, tell: bool
) -> int | None:
    """Warn of likely mistakes and say what lies ahead. Gives the model's number of classes."""
    sample = [pair_at(pairs, index) for index in preflight.spread(todo, dim)]
    survey = doer.survey(sample)
    about_labels = (preflight.about_label(label, survey.classes) for _, label in sample)
    for doubt in dict.fromkeys([*survey.doubts, *filter(None, about_labels)]):
        warnings.warn(doubt, SmoothingWarning, 3)
    if tell:
        lines = [f"Certifying {len(todo):,} inputs on {survey.device}."]
        queries = sum(getattr(m, "n", 0) for m in getattr(certifier, "certifiers", [certifier]))
        if queries:
            seconds = round(len(todo) * queries * survey.seconds_per_query / doer.size())
            about = "at most" if getattr(certifier, "stop_at", None) else "about"
            lines.append(
                f"Estimated time for the queries: {about} {datetime.timedelta(0, seconds)}."
            )
        if names := getattr(pairs, "preprocessing", {}).get("classes"):
            lines.append(f"The labels are numbered {dict(enumerate(names[:20]))}.")
        if isinstance(certifier, NC):
            most = rounded_down(certifier.max_radius(dim))
            lines.append(f"The largest radius that these settings can certify is {most}.")
        print(*lines, sep="\n", file=sys.stderr)
    return survey.classes


def _tasks(pairs: Pairs, todo: Sequence[int], kind: str, classes: int | None) -> Iterator[Task]:
    for index in todo:
        pair = pair_at(pairs, index)
        if doubt := preflight.about_label(pair[1], classes):
            warnings.warn(doubt, SmoothingWarning, 1)
        yield index, pair, kind
