"""A torch model as a base classifier."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any

import attrs
import torch

from rsframe.errors import DependentVotes, ended_device, ran_out
from rsframe.models.classifier import BaseClassifier, Stochastic, as_stochastic, shape_error
from rsframe.models.task import DEFAULT_TASK, Task, as_task
from rsframe.models.task.outputs import unwrapped
from rsframe.models.torch import batch_size as torch_batches
from rsframe.models.torch.devices import as_tensor
from rsframe.models.torch.lanes import sum_in_lanes, thread_safe
from rsframe.models.torch.onnx_engine import OnnxEngine
from rsframe.models.torch.state import (
    arithmetic,
    differentiable,
    in_mode,
    kernels_channels_last,
    seeded,
)
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require, require_type, whole

PRECISIONS = {"float16": torch.float16, "bfloat16": torch.bfloat16}
ENGINES = ("torch", "onnxruntime")


@attrs.define
class _Plan:
    """How to query the model at one shape of input, as `_survey` found by a trial pass."""

    batch: int = 2
    layout: torch.memory_format = torch.contiguous_format
    indexes: bool = False


@attrs.frozen(eq=False)
class TorchClassifier(BaseClassifier):
    """A torch model, run where it is, in eval mode and without gradients, and left as it was found.

    Args:
        model: takes a batch, and gives scores or labels.
        task: `"regression"` if it gives numbers, and `"segmentation"` if it gives masks.
        stochastic: whether it is random by design: `True` for one input a call, or `"rows"` if each
            row of a batch gets draws of its own.
        batch: the inputs per forward pass. By default, sized to the model and the device.
        precision: `"float16"` or `"bfloat16"` to run under autocast.
        compile: whether to run through `torch.compile`.
        engine: `"onnxruntime"` to export the model once and run the optimised graph, on the CPU.
            Gradients still come from the model itself.

    `precision`, `compile` and `engine` change the classifier, so deploy it with the same.
    """

    model: torch.nn.Module = attrs.field(repr=lambda model: type(model).__name__)
    stochastic: Stochastic = attrs.field(default=False, kw_only=True, converter=as_stochastic)
    batch: int | None = attrs.field(default=None, kw_only=True, eq=False)
    precision: str | None = attrs.field(default=None, kw_only=True)
    compile: bool = attrs.field(default=False, kw_only=True)
    engine: str = attrs.field(default="torch", kw_only=True, eq=False)
    task: Task = attrs.field(default=DEFAULT_TASK, kw_only=True, eq=False, converter=as_task)
    _engines: dict[Any, OnnxEngine] = attrs.field(factory=dict, init=False, repr=False)
    _plans: dict[tuple[Any, ...], _Plan] = attrs.field(factory=dict, init=False, repr=False)
    _integers: list[bool] = attrs.field(factory=list, init=False, repr=False)
    _compiled: list[Callable[..., Any]] = attrs.field(factory=list, init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        require_type("model", self.model, torch.nn.Module)
        known = self.precision is None or self.precision in PRECISIONS
        require(known, "precision", "be None, 'float16' or 'bfloat16'", self.precision)
        require(self.engine in ENGINES, "engine", f"be one of {', '.join(ENGINES)}", self.engine)
        if self.engine != "torch" and (self.stochastic or self.precision or self.compile):
            raise ValueError(f"the engine {self.engine} takes no stochastic, precision or compile")
        if self.batch is not None:
            whole("batch", self.batch, 1)

    def __reduce__(self) -> tuple[Any, ...]:
        fields = attrs.asdict(self, recurse=False, filter=lambda field, _: field.init)
        return _rebuilt, (type(self), fields)

    def placement(self) -> tuple[torch.device, torch.dtype]:
        """The device and the type of the model's first floating-point tensor."""
        for tensor in itertools.chain(self.model.parameters(), self.model.buffers()):
            if tensor.is_floating_point():
                return tensor.device, tensor.dtype
        return torch.device("cpu"), torch.get_default_dtype()

    @property
    def home(self) -> str:
        device = self.placement()[0]
        return f"torch:{device}" if device.type in ("cuda", "mps") else "torch:cpu"

    def settings(self) -> dict[str, Any]:
        device, dtype = self.placement()
        # The caller's own autocast changes the answers as `precision` does.
        outer = device.type != "meta" and torch.is_autocast_enabled(device.type)
        dtype = torch.get_autocast_dtype(device.type) if outer else dtype
        return {
            "precision": self.precision or str(dtype).removeprefix("torch."),
            "autocast": bool(self.precision or outer),
            "compile": self.compile,
            "arithmetic": arithmetic(device),
            **({} if self.engine == "torch" else {"engine": self.engine}),
        }

    def convert(self, batch: Array) -> Array:
        device, dtype = self.placement()
        plan = self._plans.get((device, *batch.shape[1:]), _Plan())
        tensor = as_tensor(batch)
        if not tensor.is_floating_point() and self._takes_integers(tensor.to(device), dtype):
            dtype = torch.int64
        if device.type == "mps":  # It has no float64, so neither a batch nor its gradient may.
            tensor = tensor.to(dtype)
        return tensor.to(device, dtype, memory_format=plan.layout)

    def _takes_integers(self, batch: torch.Tensor, floats: torch.dtype) -> bool:
        """Whether to pass integers on as token ids. False if the model takes only `floats`."""
        for dtype in () if self._integers else (torch.int64, floats):
            with suppress(Exception), in_mode(self.model, training=False), torch.no_grad():
                self.model(batch[:2].to(dtype, copy=True))
                self._integers.append(dtype == torch.int64)
                break
        return all(self._integers)  # If both failed, the real query reports why.

    @contextmanager
    def session(self, key: int) -> Iterator[None]:
        device = self.placement()[0]
        with ExitStack() as stack:
            stack.enter_context(BaseClassifier.session(self, key))
            stack.enter_context(seeded(device, key))
            stack.enter_context(in_mode(self.model, training=False))
            stack.enter_context(torch.no_grad())
            if self.precision:
                stack.enter_context(torch.autocast(device.type, PRECISIONS[self.precision]))
            if any(engine.stale() for engine in self._engines.values()):
                self._engines.clear()
            yield

    def sum_over(self, count: Callable[[range], Array], n: int, block: int) -> Array:
        # The layout changes here and not in `session`, since a session also surrounds `_survey`,
        # which must try a new shape of input in the default layout.
        agreed = {plan.layout for plan in self._plans.values()} == {torch.channels_last}
        with kernels_channels_last(self.model) if agreed and not self.compile else nullcontext():
            return sum_in_lanes(count, n, block) if self._in_lanes() else count(range(n))

    def _in_lanes(self) -> bool:
        plain = not (self.stochastic or self.precision or self.compile)
        on_cpu = self.placement()[0].type == "cpu" and not torch.is_autocast_enabled("cpu")
        safe = self.engine != "torch" or thread_safe(self.model)
        return plain and on_cpu and type(self) is TorchClassifier and safe

    def _engine(self, batch: torch.Tensor) -> OnnxEngine:
        if batch.shape[1:] not in self._engines:
            if batch.device.type != "cpu" or torch.is_autocast_enabled("cpu"):
                raise ValueError(
                    f"the engine {self.engine} runs on the CPU and without autocast; move the "
                    "model there (--device cpu), or leave out the engine"
                )
            self._engines[batch.shape[1:]] = OnnxEngine(self.model, batch)
        return self._engines[batch.shape[1:]]

    def classify(self, batch: Array) -> Any:
        if self.engine != "torch" and not torch.is_grad_enabled():
            return self._engine(batch)(batch)
        if torch.is_grad_enabled():
            with differentiable(self.model):
                output = self.model(batch)
        else:
            output = self._through_graph(batch) if self.compile else self.model(batch)
        # All that follows the model stays on the host, which has float64.
        return unwrapped(output).cpu() if batch.device.type == "mps" else output

    def _through_graph(self, batch: torch.Tensor) -> Any:
        """Run the compiled model, on fewer than twice the rows that were asked for.

        The batch axis is left free, so most models need one graph for all sizes above 1. A model
        whose code fixes the size needs a graph for each, so a batch is filled up with copies to a
        power of two.
        """
        plan = self._plans.get((batch.device, *batch.shape[1:]))
        if plan is None:  # No votes are counted before there is a plan.
            return self.model(batch)
        if not self._compiled:
            self._compiled.append(torch.compile(self.model, dynamic=False))
        size = min(1 << (len(batch) - 1).bit_length(), max(plan.batch, len(batch)))
        rows = torch.arange(size, device=batch.device) % len(batch)
        filled = batch[rows].contiguous(memory_format=plan.layout)
        dynamo: Any = torch._dynamo
        dynamo.maybe_mark_dynamic(filled, 0)
        # By default torch stops compiling after eight graphs, and runs the plain model instead.
        with dynamo.config.patch(cache_size_limit=dynamo.config.accumulated_cache_size_limit):
            return unwrapped(self._compiled[0](filled))[: len(batch)]

    def batch_size(self, example: Array) -> int:
        key = (self.placement()[0], *example.shape[1:])
        if key not in self._plans:
            self._plans[key] = self._survey(self.convert(example))
        if self.engine != "torch":
            # Every check of the model calls this, and so notices an export that has gone stale.
            example = self.convert(example)
            if not self._engine(example).agrees(example[:1]):
                self._engines.clear()
                self._engine(example)
        return self._plans[key].batch

    def takes_far_inputs(self) -> bool:
        return not any(plan.indexes for plan in self._plans.values())

    def _survey(self, example: torch.Tensor) -> _Plan:
        try:
            with torch_batches.Activations() as survey:
                self.model(example.clone())
        except (RuntimeError, ValueError, IndexError, AssertionError) as error:
            if ran_out(error) or ended_device(error):
                raise
            raise shape_error(tuple(example.shape[1:]), error) from error
        if self.batch != 1 and any(name.endswith("_dynamic") for name in survey.called):
            raise DependentVotes(
                "the model is dynamically quantised, so its answer for an input changes with the "
                "rest of its batch. Certify and deploy it with batch=1 (--batch 1), or quantise it "
                "statically"
            )
        # TorchScript hides its activations; a first convolution commonly widens this much.
        largest = max(survey.largest or 16 * example[0].nbytes, example[0].nbytes)
        if example.device.type in ("cuda", "mps"):
            # A stochastic model's draws follow its batch, which other programs must not change.
            fits = torch_batches.on_gpu(example.device, largest, steady=bool(self.stochastic))
        else:
            threads = 1 if self._in_lanes() else max(2, torch.get_num_threads())
            fits = torch_batches.on_cpu(largest, example[0].nbytes, threads)
        # TorchScript hides its work, so on a GPU it is not trusted with far inputs either.
        hidden = not survey.largest and example.device.type == "cuda"
        plan = _Plan(int(self.batch or fits), indexes=survey.indexes or hidden)
        convolves = any("conv2d" in name for name in survey.called) and example.ndim == 4
        if convolves and self.engine == "torch" and example.device.type != "mps":
            try:
                with kernels_channels_last(self.model):
                    self.model(example.clone().to(memory_format=torch.channels_last))
                plan.layout = torch.channels_last
            except RuntimeError:
                pass  # The model calls view() on a tensor, which needs the default layout.
        return plan


def _rebuilt(kind: type[TorchClassifier], fields: dict[str, Any]) -> TorchClassifier:
    return kind(**fields)
