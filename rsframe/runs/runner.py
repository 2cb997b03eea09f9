"""Certify a data set, one durable line per input."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack

import attrs

from rsframe.certifiers.base import Certifier
from rsframe.certifiers.best import with_fields
from rsframe.data.checks import require_suitable, require_true_threat
from rsframe.data.checksum import is_among
from rsframe.data.dataset import Data
from rsframe.data.folder_reading import read_as_begun
from rsframe.data.in_memory import DataLike, as_data
from rsframe.data.matching import matched
from rsframe.errors import DependentVotes, needing_install
from rsframe.files import PathLike, locked
from rsframe.loading.notes import trained_on
from rsframe.models.classifier import BaseClassifier
from rsframe.models.task import as_task
from rsframe.numerics.validation import require_type, whole
from rsframe.runfile.file import RunFile, Tally
from rsframe.runfile.layout import Record, require_model
from rsframe.runfile.results import Run
from rsframe.runs.header import new_header
from rsframe.runs.job import Executor, Item, Job
from rsframe.runs.preflight import prepare
from rsframe.runs.resuming import require_resumable
from rsframe.runs.settings import machine
from rsframe.runs.writer import Writer
from rsframe.sampling.provenance import warn_of_training
from rsframe.specs.description import classes_in

_SEED_BITS = 53  # Every reader of JSON keeps a whole number of that size.


def run(
    certifier: Certifier,
    h: BaseClassifier,
    pairs: DataLike,
    *,
    out: PathLike | None = None,
    seed: int | None = None,
    skip: int = 1,
    max: int | None = None,
    start: int = 0,
    sample: int | None = None,
    keep_going: bool = False,
    only_correct: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    worker_device: str | None = None,
    progress: bool = True,
    sources: Mapping[str, str] | None = None,
) -> Run:
    """Certify the inputs `start`, `start` + `skip`, … below `max` of a data set.

    Args:
        pairs: a pandas frame, or a sequence of (x, label) or of bare inputs, such as one array.
        out: the run file. If it exists, the run carries on from it. It is refused if its settings,
            model or data were others, or if it holds inputs that are not chosen now.
        seed: row `index` is `certifier.certify(h, x, seed=(seed, index))`. By default it is fresh,
            or that of the file. The result has it as `header["seed"]`.
        max: −1 means all, as `None` does.
        sample: take only that many of those inputs, at random, and the same under any seed.
        keep_going: record an input that cannot be read or certified as a failure, which counts
            as not certified, in place of raising its error. Resuming tries it again.
        only_correct: skip an input after its first votes if they pick a wrong class. Certified
            accuracy and average radius stay the same, but there is no abstention rate.
        workers: spread the inputs over that many local processes.
        scheduler: or over the Dask cluster at that address.
        worker_device: where workers put their copies of a torch model: `"cpu"`, `"cuda"` for a
            GPU each, `"cuda:N"`, `"mps"`, or `"auto"` for CUDA where there is one. By default, as
            it is here.
        progress: whether to show the device, and a bar with the time left, on standard error.
        sources: for the page and its command, the flags that name the `model`, its `weights` and
            `weights_key`, the same of a `denoiser`, and the `data`.
    """
    data = as_data(pairs)
    wanted = data.choose(skip, max, start, sample)
    certifier, h, data = _matched(certifier, h, data)
    if only_correct:
        h.task.require_one_class("only_correct")
    if only_correct and not data.labelled:
        raise ValueError("only_correct needs labels, and this data has none")
    if threat := certifier.terms().threat:
        threat.require_certifiable()
    warn_of_training(h, certifier.noise, threat)
    file = None if out is None else RunFile(out, classes_in(certifier))
    with ExitStack() as stack:
        if file:
            stack.enter_context(locked(file.path))
        tally = file.read() if file and file.path.exists() else None
        if tally:
            require_model(out, tally.header)
            data = read_as_begun(data, tally.header["preprocessing"])
        require_true_threat(data, threat)
        if seed is None:
            seed = tally.header["seed"] if tally else secrets.randbits(_SEED_BITS)
        job = Job(certifier, h, whole("seed", seed, 0), bool(only_correct))
        executor: Executor = job
        if workers is not None or scheduler is not None:
            with needing_install("dask"):
                from rsframe.runs.cluster import on_cluster
            executor = stack.enter_context(on_cluster(job, workers, scheduler, worker_device))
        if file and tally:
            require_resumable(file, tally.run(file.path), executor, data, wanted)
        tally = tally or Tally(new_header(executor, data, wanted, sources or {}))
        writer = Writer(file, tally, data, wanted, is_among(data, trained_on(h)))
        try:
            if writer.left:
                classes = tally.header.get("classes")
                require_suitable(data, h, certifier.noise, threat, classes)
                prepare(executor, job, data, wanted, writer.left, progress)
                stack.enter_context(writer.showing(progress))
                items = _items(data, writer, executor.call(_machine), keep_going)
                for record in executor.records(items):
                    writer.add(record)
                if file:
                    file.sync()
        except DependentVotes as error:
            writer.invalidate(error)
            raise
    return attrs.evolve(tally.run(file.path if file else None), classes=classes_in(certifier))


def out_of_reach(
    certifier: Certifier, h: BaseClassifier, pairs: DataLike, required: float
) -> str | None:
    """Why a run cannot reach the `required` radius or its `stop_at`, however the model is trained.

    It is judged at the first input. `None` if there is no such reason.
    """
    radius = max([required, *(certifier.terms().stop_at or ())])
    if not radius:
        return None
    certifier, _, data = _matched(certifier, h, as_data(pairs))
    return certifier.out_of_reach(data.input(0), radius)


def _matched(
    certifier: Certifier, h: BaseClassifier, data: Data
) -> tuple[Certifier, BaseClassifier, Data]:
    """Match the data's columns and classes to the model's, and fit the threat to the data."""
    require_type("certifier", certifier, Certifier)
    require_type("h", h, BaseClassifier, "; wrap it in TorchClassifier or FunctionClassifier")
    h.task.require_certified_by(certifier, certifier.terms().task)
    given = certifier.terms().threat
    data, h, threat = matched(data, h, certifier.noise, given)
    if threat != given:
        certifier = with_fields(certifier, lambda _: {"threat": threat})
    return certifier, h, data


def _machine(job: Job) -> Record:
    return machine(job.certifier, job.h)


def _items(data: Data, writer: Writer, settings: Record, keep_going: bool) -> Iterator[Item]:
    """The inputs still to certify. One that cannot be read goes to the writer, as a failure."""
    tally = writer.tally
    read = [row.label for row in tally.rows.values() if row.digest]
    labelled = None not in read if read else data.labelled
    for index in writer.todo():
        lenient = keep_going or index in tally.failures
        item = Item(index, data.name_of(index), None, settings, lenient, as_task(data.task))
        try:
            pair = data.pair(index, tally.header.get("classes"))
            if (pair[1] is not None) != labelled:
                raise ValueError(f"either all inputs have a label or none has, but see {item.name}")
        except Exception as error:
            writer.add(item.failure(error))
        else:
            yield item._replace(pair=pair)
