"""A model in ONNX as a base classifier. It needs no torch."""

import os
from functools import cache, cached_property
from typing import Any

import attrs
import numpy as np

from rsframe.models.classifier import BaseClassifier, Stochastic, as_stochastic, shape_error
from rsframe.models.pieces import in_pieces
from rsframe.models.task import DEFAULT_TASK, Task, as_task
from rsframe.numerics.arrays import Array, on_host

CUDA_PROVIDER = "CUDAExecutionProvider"


def runtime_for(
    graph: bytes, threads: int, gpu: int | None = None, *, spinning: bool = True
) -> Any:
    """A session of ONNX Runtime: on the CPU, or on the CUDA device with the number `gpu`."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.force_spinning_stop", "0" if spinning else "1")
    # TF32, which is on by default, has too few digits for small noise.
    cuda = [] if gpu is None else [(CUDA_PROVIDER, {"device_id": gpu, "use_tf32": 0})]
    return onnxruntime.InferenceSession(graph, options, [*cuda, "CPUExecutionProvider"])


@cache
def exact_weight_bits() -> int:
    """How many bits a quantised weight may have, for this processor to compute with it exactly.

    An x86 processor without VNNI adds two products in 16 bits, and clips a sum that does not fit.
    That cannot happen with weights of 7 bits. One product of the largest values shows it.
    """
    import onnx

    graph = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 13]>
        product (uint8[8, 64] x, int8[64, 8] w) => (int32[8, 8] y) { y = MatMulInteger(x, w) }"""
    )
    largest = {"x": np.full((8, 64), 255, np.uint8), "w": np.full((64, 8), 127, np.int8)}
    (sums,) = runtime_for(graph.SerializeToString(), 1).run(None, largest)
    return 8 if np.all(sums == 64 * 255 * 127) else 7


def _threads() -> int:
    """ONNX Runtime would take every core, whatever a batch system or `--workers` allows.

    The result 0 leaves the choice to it.
    """
    asked = os.environ.get("OMP_NUM_THREADS", "")
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return int(asked) if asked.isdecimal() else len(allowed)


@attrs.frozen(eq=False, slots=False)
class Onnx(BaseClassifier):
    """An ONNX model, run by ONNX Runtime.

    Attributes:
        output: the name of the output that counts.
        gpu: the number of the CUDA device to run on; `None` for the CPU.
        normalize: the mean and std that the graph is known to apply itself.
        weight_bits: 7 or 8 if `export` quantised it, and otherwise 0.
        about: for a file from `export`, an object that carries what a torch module would: the
            `ModelInfo`, and the origin of the weights.
    """

    content: bytes = attrs.field(repr=False)
    output: str = ""
    batch: int | None = attrs.field(default=None, kw_only=True, eq=False)
    stochastic: Stochastic = attrs.field(default=False, kw_only=True, converter=as_stochastic)
    task: Task = attrs.field(default=DEFAULT_TASK, kw_only=True, converter=as_task)
    gpu: int | None = attrs.field(default=None, kw_only=True)
    normalize: Any = attrs.field(default=None, kw_only=True, repr=False)
    weight_bits: int = attrs.field(default=0, kw_only=True)
    about: Any = attrs.field(default=None, kw_only=True, repr=False)

    @cached_property
    def runtime(self) -> Any:
        """It is made anew in each process, and so each worker checks its own processor."""
        if self.weight_bits and self.weight_bits > exact_weight_bits():
            raise ValueError(
                "the model was exported with weights of 8 bits, whose sums overflow on this "
                "processor (it has no VNNI). Export it again here, and certify that file"
            )
        return runtime_for(self.content, _threads(), self.gpu)

    @property
    def feature_names_in_(self) -> tuple[str, ...] | None:
        """As in scikit-learn: the names of its columns, if it has an input for each."""
        names = tuple(entry.name for entry in self.runtime.get_inputs())
        return names if len(names) > 1 else None

    @property
    def categories_(self) -> list[str]:
        """As in scikit-learn, but in one list: the text that its encoders know."""
        import onnx

        nodes = onnx.load_from_string(self.content).graph.node
        attributes = (one for node in nodes for one in node.attribute)
        return [text.decode(errors="replace") for one in attributes for text in one.strings]

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    def settings(self) -> dict[str, Any]:
        return {"normalize": self.normalize} if self.normalize else {}

    def batch_size(self, example: Array) -> int:
        """On the CPU, few enough inputs for the activations to stay in its caches."""
        numbers = 2**24 if CUDA_PROVIDER in self.runtime.get_providers() else 2**18
        return self.batch or max(2, min(2048, numbers // int(np.prod(example.shape[1:]))))

    def convert(self, batch: Array) -> Array:
        entry, *others = self.runtime.get_inputs()
        return on_host(batch) if others else _fed(entry, on_host(batch))

    def classify(self, batch: Array) -> Any:
        entries = self.runtime.get_inputs()
        size = entries[0].shape[0] if entries[0].shape else None
        fixed = size if isinstance(size, int) else 0

        def model(piece: Array) -> Array:
            try:
                feed = _by_column(entries, piece) if entries[1:] else {entries[0].name: piece}
                return self.runtime.run([self.output], feed)[0]
            except Exception as error:  # ONNX Runtime's errors have no common base.
                raise shape_error(batch.shape[1:], error) from error

        return in_pieces(model, self.convert(batch), fixed, fixed or 2**20)


def _fed(entry: Any, values: Array) -> Array:
    """The values in the type of an ONNX input. Noisy floats are never cut to integers."""
    kind = entry.type.removeprefix("tensor(").removesuffix(")")
    if kind == "string":
        return values.astype(object)
    whole = kind in ("int32", "int64", "bool") and np.array_equal(values, values.astype(kind))
    return values.astype(kind if whole or kind in ("double", "float16") else np.float32, copy=False)


def _by_column(entries: list[Any], rows: Array) -> dict[str, Array]:
    return {
        entry.name: _fed(entry, column).reshape(-1, *[1] * (len(entry.shape) - 1))
        for entry, column in zip(entries, rows.T, strict=True)
    }
