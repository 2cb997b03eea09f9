"""The errors and the warning that callers may want to tell from others."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import attrs


class ImpossibleEvidence(ValueError):
    """No classifier has probabilities inside all the given intervals."""


class PriorRefuted(ValueError):
    """No member of the prior fits the evidence. `fallback` is the certificate without the prior."""

    def __init__(self, message: str, fallback: Any = None) -> None:
        super().__init__(message)
        self.fallback = fallback

    def without_prior(self) -> Any:
        """`fallback`, with this error as its `refutation`. Without one, the error is raised."""
        if self.fallback is None:
            raise self
        return attrs.evolve(self.fallback, refutation=str(self))


class RequirementNotMet(ValueError):
    """A run lacks the certified accuracy that was required. `report` is the report that says so."""

    def __init__(self, message: str, report: str = "") -> None:
        super().__init__(message)
        self.report = report


class DependentVotes(ValueError):
    """The model's answers depend on their batch, so no count of them bounds a probability."""


class NotDifferentiable(TypeError):
    """The classifier gives no gradients."""


class SmoothingWarning(UserWarning):
    """Something that is probably a mistake, but leaves the certificates true."""


@contextmanager
def needing_install(name: str) -> Iterator[None]:
    """Surrounds the imports of an optional dependency, to say how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {error.name}, from the extra {name!r}: in rsframe's folder, run "
            f"pip install '.[{name}]'"
        ) from error


# Only CUDA's allocator has an error class of its own, and TorchScript hides even that.
_OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",  # torch on the CPU
    "not enough memory",  # The same, on Windows
    "bad_alloc",
    "invalid buffer size",  # Apple's GPU
    "_alloc_failed",  # cuBLAS, cuFFT and cuDNN 8
    "cublas_status_not_initialized",  # cuBLAS, if it finds no room for its handle
    "_allocation_failed",  # cuDNN 9
    # torch passes over each way to convolve that finds no room, and then says that there is none.
    "unable to find an engine",
    "unable to find a valid cudnn algorithm",
    "failed to allocate memory",  # ONNX Runtime
    "is smaller than requested bytes",
)
# After one of these, every further call on that device fails too. They are CUDA's own words.
_DEVICE_LOST = (
    # In full, since torch ends harmless errors too with advice on "device-side assertions".
    "device-side assert triggered",
    "illegal memory access",
    "illegal instruction",
    "misaligned address",
    "unspecified launch failure",
    "launch timed out",
    "hardware stack error",
    "invalid program counter",
    "global/shared address space",
    "uncorrectable ecc error",
    "uncorrectable nvlink error",
    "invalid access of peer gpu memory",
    "tensor memory not completely freed",
    "mps client has been terminated",
)


def ran_out(error: BaseException) -> bool:
    """Whether the error says that a device, or the host, has run out of memory."""
    named = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    return named or any(sign in str(error).lower() for sign in _OUT_OF_MEMORY)


def ended_device(error: BaseException) -> bool:
    """Whether the error has ended a CUDA device for this process, so that nothing can go on."""
    return any(sign in str(error).lower() for sign in _DEVICE_LOST)


def ends_run(error: Exception) -> bool:
    """Whether the error would recur at every input, so that there is no going on from it."""
    return isinstance(error, DependentVotes) or ended_device(error)


def name_input(error: Exception, name: str) -> None:
    """Have the error say which input it is about."""
    if name not in str(error) and error.args == (str(error),):
        error.args = (f"{name}: {error}",)
    elif name not in str(error):
        error.add_note(f"This arose at {name}.")
    if ended_device(error):
        error.add_note(
            "After this the GPU fails at every input, so the run has stopped. Unless the card is "
            "faulty, an index may be out of range, such as a token id; --device cpu shows which."
        )
