"""A torch model, exported once and run as an optimised graph by ONNX Runtime."""

import io
import itertools
import logging
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from rsframe.errors import needing_install
from rsframe.models.checks import magnitudes
from rsframe.models.onnx_model import runtime_for
from rsframe.models.task.outputs import unwrapped

_ROUNDING = 1e-3  # Of the largest score. Folding and reordering move one by about a millionth.
_TRIAL_ROWS = 33


class _Scores(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model, self.training = model, False

    def forward(self, batch: torch.Tensor) -> Any:
        return unwrapped(self.model(batch))


class OnnxEngine:
    """The graph for inputs of one shape. It is refused unless it answers as the model does.

    The model must be in eval mode. Several threads may call the engine at once.
    """

    def __init__(self, model: torch.nn.Module, example: torch.Tensor) -> None:
        self._model, self._state = _Scores(model), _state_of(model)
        batch = _varied(example)
        self._graph, self._sessions = _exported(self._model, batch[:2]), dict[int, Any]()
        try:
            agrees = self.agrees(batch) and self.agrees(batch[:1])
        except Exception as error:  # ONNX Runtime's errors have no common base.
            raise _refusal("ONNX Runtime cannot run the exported model", error) from error
        if not agrees:
            raise ValueError(
                "the exported model does not answer as the model itself does, so it is not used; "
                "leave out the engine"
            )

    def __call__(self, batch: torch.Tensor) -> torch.Tensor:
        threads = torch.get_num_threads()  # There are fewer within a lane.
        if threads not in self._sessions:
            # Idle threads would spin on the cores that draw the next block of noise.
            self._sessions[threads] = runtime_for(self._graph, threads, spinning=False)
        (output,) = self._sessions[threads].run(None, {"batch": batch.contiguous().numpy()})
        return torch.from_numpy(output)

    def stale(self) -> bool:
        """Whether a weight, a layer or a layer's plain attribute has changed since the export."""
        return _state_of(self._model.model) != self._state

    def agrees(self, batch: torch.Tensor) -> bool:
        own, exported = self._model(batch.clone()), self(batch)
        if own.shape != exported.shape or not own.is_floating_point():
            return bool(torch.equal(own, exported))
        scores = own.double().numpy()
        return np.allclose(exported.numpy(), scores, 0, _ROUNDING * magnitudes(scores), True)


@contextmanager
def silenced_logging() -> Iterator[None]:
    """Drop the logs of torch's exporter and loader, whose errors are raised anyway."""
    disabled = logging.root.manager.disable
    logging.disable(max(disabled, logging.ERROR))
    try:
        yield
    finally:
        logging.disable(disabled)


def _state_of(model: torch.nn.Module) -> list[object]:
    """Tensors count by content, since a write through `.data` leaves no other mark."""
    state: list[object] = []
    for module in model.modules():
        own = itertools.chain(module.parameters(False), module.buffers(False))
        for value in (type(module), *own, *vars(module).values()):
            if isinstance(value, torch.Tensor):
                raw = value.detach().cpu().contiguous().flatten().view(torch.uint8)
                state.append(zlib.crc32(raw.numpy().data))
            elif isinstance(value, int | float | str | type):
                state.append(repr(value))
    return state


def _varied(example: torch.Tensor) -> torch.Tensor:
    """Inputs around the first of a batch, as far apart as its first and its last are."""
    seeded = torch.Generator().manual_seed(0)
    if not example.is_floating_point():  # Token ids must stay valid, so they are only moved about.
        ids = example.flatten()
        return ids[torch.randint(len(ids), (_TRIAL_ROWS, *example.shape[1:]), generator=seeded)]
    spread = (example[0] - example[-1]).square().mean().sqrt()
    z = torch.randn(_TRIAL_ROWS, *example.shape[1:], generator=seeded, dtype=example.dtype)
    return example[0].contiguous() + spread * z


def onnx_graph(model: torch.nn.Module, batch: torch.Tensor, size: Any) -> Any:
    """The model as a `ModelProto`. `size` is the `torch.export.Dim` of the batch's first axis.

    `torch.export` refuses a branch on an input's value, where a trace would keep one side.
    """
    with needing_install("onnx"):
        import onnx
        import onnxruntime  # noqa: F401
        import onnxscript  # noqa: F401
    names: dict[str, Any] = {"input_names": ["batch"], "output_names": ["output"]}
    with silenced_logging(), warnings.catch_warnings(action="ignore"):
        if any(isinstance(one, torch.jit.ScriptModule) for one in model.modules()):
            # Only torch's older exporter reads TorchScript.
            file: Any = io.BytesIO()
            axes = {"batch": {0: "inputs"}, "output": {0: "inputs"}}
            traced = torch.jit.trace(model, batch, check_trace=False)  # type: ignore[no-untyped-call]
            torch.onnx.export(
                traced, (batch,), file, dynamo=False, dynamic_axes=axes, opset_version=20, **names
            )
            return onnx.load_from_string(file.getvalue())
        program = torch.export.export(model, (batch,), dynamic_shapes=({0: size},), strict=False)
        exported: Any = torch.onnx.export(program, dynamo=True, verbose=False, **names)
        return exported.model_proto


def root_cause(error: BaseException) -> str:
    """The exporter wraps the error that says what is wrong in pages of advice."""
    while error.__cause__:
        error = error.__cause__
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def _exported(model: torch.nn.Module, batch: torch.Tensor) -> bytes:
    try:
        return bytes(onnx_graph(model, batch, torch.export.Dim.DYNAMIC).SerializeToString())
    except ImportError:
        raise
    except Exception as error:
        raise _refusal("the model cannot be exported to ONNX", error) from error


def _refusal(what: str, error: BaseException) -> ValueError:
    return ValueError(f"{what}, so leave out the engine. {root_cause(error)}")
