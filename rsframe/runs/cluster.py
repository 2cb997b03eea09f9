"""A job on a Dask cluster: the model goes to each worker once, and inputs a few at a time."""

import logging
import os
import threading
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, islice, takewhile
from typing import Any

import dask
import distributed
import torch

from rsframe.errors import SmoothingWarning
from rsframe.loading.modules import device_named, move
from rsframe.numerics.limits import bounded
from rsframe.runfile.layout import Record
from rsframe.runs.job import Executor, Item, Job, Result
from rsframe.runs.workers import WorkerNumbers, device_for, own_gpus, packed, unpacked

_PATIENCE = 10  # Seconds to wait for a scheduler.
_MOST_WORKERS = 1024
_PIECE = 2**28  # Bytes.
_RESUME = "The finished inputs are safe, and the same command carries on"
# Seeding and the model's mode are global to a process, whose worker may have several threads.
_ONE_AT_A_TIME = threading.Lock()
# A terminal sends Ctrl-C to local workers too, each of which would print a traceback. They are
# closed by the process that started them.
_IGNORE_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


class _Piece(distributed.WorkerPlugin):  # type: ignore[misc]
    """A part of the packed job, since a plugin of 4 GiB would not fit into Dask's messages."""

    def __init__(self, content: bytes) -> None:
        self.content = content


class _Delivery(distributed.WorkerPlugin):  # type: ignore[misc]
    """The scheduler hands plugins to every worker, also to those that join or restart later."""

    def __init__(self, job: Job, gpus: frozenset[str], device: str | None) -> None:
        self._gpus, self._wanted = gpus, device
        if job.h.home.startswith("torch:cuda:"):  # An exported program travels as its file.
            self._gpus |= {job.h.home.removeprefix("torch:")}
        self._moves = bool(device) or "cuda" in job.h.home
        self._job: Job | None = None
        self._device: str | None = None

    def job(self, number: int, pieces: Iterable[bytes]) -> Job:
        """The job, on the device of the worker with that number."""
        device = device_for(self._wanted, self._gpus, number)
        device = device and device_named(device)
        if device and device.startswith("cuda"):
            torch.cuda.set_device(device)  # For code that names no number. It holds per thread.
        if self._job is None or device != self._device:
            job = unpacked(b"".join(pieces), dict.fromkeys(self._gpus, device) if device else {})
            if device and self._moves:
                move(job.h, device)
            self._job, self._device = job, device
        return self._job


def _on_worker(
    name: str, numbers: Mapping[str, int], function: Callable[..., Any], *arguments: Any
) -> tuple[Any, list[str]]:
    worker = distributed.get_worker()
    with _ONE_AT_A_TIME, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SmoothingWarning)
        names = takewhile(worker.plugins.__contains__, (f"{name}-{k}" for k in count()))
        pieces = (worker.plugins[piece].content for piece in names)
        job = worker.plugins[name].job(numbers.get(worker.address, 0), pieces)
        result = job.call(function, *arguments)
    return result, [str(w.message) for w in caught if w.category is SmoothingWarning]


class _Remote:
    def __init__(self, client: Any, name: str) -> None:
        self._client, self._name, self._workers = client, name, WorkerNumbers()

    def size(self) -> int:
        """The number of workers. Any that have joined get their numbers now."""
        alive = self._client.nthreads()
        new = [address for address in alive if address not in self._workers.numbers]
        joined: dict[str, Any] = {}
        with suppress(OSError):  # One has left again. The others are asked next time.
            joined = self._client.run(own_gpus, workers=new, on_error="ignore") if new else {}
        self._workers.update(alive, joined)
        return max(1, len(alive))

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        result: Result = next(self._results(function, [arguments]))
        return result

    def records(self, items: Iterable[Item]) -> Iterator[Record]:
        return self._results(Job.record, ((item,) for item in items))

    def _results(
        self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]
    ) -> Iterator[Any]:
        calls, flying = iter(calls), dict[Any, tuple[Any, ...]]()
        while True:
            with self._watched():
                room = max(0, 2 * self.size() - len(flying))
            batch = list(islice(calls, room))
            if not (batch or flying):
                return
            with self._watched():
                flying |= {self._submit(function, call): call for call in batch}
                with self._client.as_current(), suppress(TimeoutError):
                    distributed.wait(list(flying), timeout=2, return_when="FIRST_COMPLETED")
            # Results come before errors, so that none that has arrived is lost.
            for future in sorted(
                (f for f in flying if f.done()), key=lambda f: f.status == "error"
            ):
                item = next(iter(flying.pop(future)), None)
                try:
                    with self._watched():
                        result, messages = future.result()
                except ChildProcessError as error:
                    if not isinstance(item, Item):
                        raise
                    result, messages = item.failure(error), []
                for message in messages:
                    warnings.warn(message, SmoothingWarning, 1)
                yield result

    def _submit(self, function: Callable[..., Any], call: tuple[Any, ...]) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # A sample of the inputs.
            about = self._name, self._workers.numbers, function
            return self._client.submit(_on_worker, *about, *call, pure=False)

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker as error:
            raise ChildProcessError(
                f"the job killed several workers in turn, perhaps for lack of memory. {_RESUME}"
            ) from error
        except Exception as error:
            gone = isinstance(error, CancelledError | distributed.comm.CommClosedError)
            if gone or self._client.status != "running":
                raise ConnectionError(f"the Dask scheduler is gone. {_RESUME}") from error
            raise


@contextmanager
def on_cluster(
    job: Job, workers: int | None, scheduler: str | None, device: str | None
) -> Iterator[Executor]:
    """The job on a new local cluster of `workers`, or on the one at `scheduler`."""
    if workers is not None and scheduler is not None:
        raise ValueError("give workers to start a cluster or scheduler to join one, not both")
    size = 1 if scheduler is not None else bounded("workers", workers, 1, _MOST_WORKERS)
    if scheduler is None and device:
        device_named(device)  # A device that is not there is refused before any worker starts.
    content, gpus = packed(job)
    with ExitStack() as stack:
        # Dask logs a traceback for each lost connection, where one message says enough.
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
        security = None  # A cluster of the user's own has the TLS of their Dask configuration.
        if scheduler is None:
            security = distributed.Security.temporary()
            scheduler = stack.enter_context(_local_cluster(size, security))
        client = stack.enter_context(_joined(scheduler, security))
        if security:
            client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.http_server.stop())
            client.run(lambda dask_worker: dask_worker.http_server.stop())
        name = f"rsframe-{uuid.uuid4().hex}"
        for k, start in enumerate(range(0, len(content), _PIECE)):
            piece = _Piece(content[start : start + _PIECE])
            stack.enter_context(_registered(client, piece, f"{name}-{k}"))
        del content, piece
        stack.enter_context(_registered(client, _Delivery(job, gpus, device), name))
        yield _Remote(client, name)


@contextmanager
def _joined(address: str, security: Any) -> Iterator[Any]:
    try:
        client = distributed.Client(
            address, timeout=_PATIENCE, security=security, set_as_default=False
        )
    except OSError as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}") from error
    try:
        if not client.nthreads():
            warnings.warn(f"waiting for a worker to join {address}", SmoothingWarning, 1)
        yield client
    finally:
        with suppress(Exception):  # The scheduler may be gone.
            client.close(timeout=2)


@contextmanager
def _registered(client: Any, plugin: Any, name: str) -> Iterator[None]:
    try:
        client.register_plugin(plugin, name=name)
        del plugin
        yield
    finally:
        with suppress(Exception):
            if client.status == "running":
                client.unregister_worker_plugin(name)


@contextmanager
def _environment_kept() -> Iterator[None]:
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _local_cluster(workers: int, security: Any) -> Iterator[str]:
    """The address of a new cluster on loopback, whose workers divide the threads.

    Whoever can talk to Dask can run code, and loopback is open to every user of the machine. So
    each connection needs the key in `security`, and the HTTP servers, which Dask always starts,
    serve nothing until they are stopped.
    """
    threads = str(max(1, torch.get_num_threads() // workers))
    common = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    common |= {"protocol": "tls", "security": security}
    options = common | {"nthreads": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL}
    options["preload"] = [_IGNORE_CTRL_C]
    specs = {k: {"cls": distributed.Nanny, "options": options} for k in range(workers)}
    # These replace Dask's own: one thread, and memory trimmed at once, which slows a forward pass.
    # Dask writes them into this process's environment, which is given back afterwards.
    limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads)
    settings: dict[str, Any] = {"distributed.nanny.pre-spawn-environ": limits}
    settings |= {f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")}
    with dask.config.set(settings), _environment_kept():
        try:
            cluster = distributed.SpecCluster(
                specs, {"cls": distributed.Scheduler, "options": common}, security=security
            )
        except RuntimeError as error:
            raise ChildProcessError(
                f"the workers did not start ({error}). A script must call run under "
                "if __name__ == '__main__'"
            ) from error
        with cluster:
            yield cluster.scheduler_address
