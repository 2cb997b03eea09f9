"""How a job reaches a worker: as bytes, which are unpacked on the GPU that is that worker's.

GPUs go by number, and not by `CUDA_VISIBLE_DEVICES`: Dask sets a worker's variables only after it
has imported the user's script, and CUDA reads them once, which that script may have had it do.
"""

import io
import os
import pickle
import socket
import warnings
from collections.abc import Hashable, Mapping, Set
from functools import partial
from itertools import count
from typing import Any

import cloudpickle
import torch

from rsframe.specs.user_code import loose_modules


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    gpus: frozenset[str] = frozenset()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, torch.jit.ScriptModule | torch.ScriptFunction):
            tensors = value.state_dict().values() if isinstance(value, torch.nn.Module) else ()
            device = next((str(tensor.device) for tensor in tensors), "")
            return _script, (_saved(value), self._noted(device))
        if isinstance(value, torch.storage.TypedStorage):
            self._noted(str(value._untyped_storage.device))
            return _storage, value.__reduce__()[1]  # type: ignore[no-untyped-call]
        if isinstance(value, torch.device):
            return _device, (str(value),)
        return super().reducer_override(value)

    def _noted(self, device: str) -> str:
        self.gpus |= {device} if device.startswith("cuda") else set()
        return device


def packed(job: object) -> tuple[bytes, frozenset[str]]:
    """The job, with the code that lies beside the user's files; and the GPUs of its tensors."""
    modules, content = loose_modules(), io.BytesIO()
    packer = _Packer(content)
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        packer.dump(job)
    except (TypeError, RuntimeError, pickle.PickleError) as error:
        raise TypeError(f"the model and the certifier must pickle to travel: {error}") from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return content.getvalue(), packer.gpus


def unpacked(content: bytes, places: Mapping[str, str]) -> Any:
    """The job again. `places` maps each device that it was on to the device to use instead."""

    class Unpacker(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            found = super().find_class(module, name)
            # This module's functions make the tensors and devices, and need the new places.
            return partial(found, places) if module == __name__ else found

    return Unpacker(io.BytesIO(content)).load()


def _saved(script: Any) -> bytes:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.jit.save(script, content := io.BytesIO())
    return content.getvalue()


def _script(places: Mapping[str, str], content: bytes, device: str) -> Any:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return torch.jit.load(io.BytesIO(content), places.get(device))  # type: ignore[no-untyped-call]


def _storage(places: Mapping[str, str], content: bytes) -> Any:
    return torch.load(io.BytesIO(content), dict(places), weights_only=False)


def _device(places: Mapping[str, str], name: str) -> torch.device:
    return torch.device(places.get(name, name))


def own_gpus() -> tuple[str, str | None]:
    """This worker's host and visible GPUs. Workers with the same result share those GPUs."""
    return socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES")


class WorkerNumbers:
    """A number for each worker, counted from 0 among those that share GPUs.

    Attributes:
        numbers: by address. A worker keeps its number, and a newcomer takes the lowest free one.
    """

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self._gpus: dict[str, Hashable] = {}

    def update(self, alive: Mapping[str, object], joined: Mapping[str, Hashable]) -> None:
        """`joined` has `own_gpus` of the workers that have no number yet."""
        numbers = {address: k for address, k in self.numbers.items() if address in alive}
        self._gpus |= joined
        for address, gpus in sorted(joined.items()):
            taken = {k for other, k in numbers.items() if self._gpus[other] == gpus}
            numbers[address] = next(k for k in count() if k not in taken)
        self.numbers = numbers


def device_for(wanted: str | None, gpus: Set[str], number: int) -> str | None:
    """Where the worker with that number puts a model; `None` to leave it as it came.

    `gpus` are the GPUs that the model was on. `.cuda()` puts any model on `cuda:0`, so that GPU is
    not taken as the user's choice.
    """
    if wanted is None and len(gpus) == 1:
        wanted = "cuda" if "cuda:0" in gpus else min(gpus)
    if wanted in ("auto", "cuda") and torch.cuda.is_available():
        return f"cuda:{number % torch.cuda.device_count()}"
    return wanted
