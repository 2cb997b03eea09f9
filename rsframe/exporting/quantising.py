"""Static 8-bit quantisation, by ONNX Runtime's quantiser.

Every range is fixed in the file, and any other scale comes from one token of one input. So no
answer depends on the other rows of its batch.
"""

import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.models.torch.onnx_engine import silenced_logging

_PRODUCTS = ("Gemm", "MatMul")
_BETWEEN_CONVOLUTIONS = ("Relu", "Clip", "Add", "MaxPool", "Concat")


def quantised(graph: Any, batches: Iterable[NDArray[Any]], weight_bits: int) -> Any:
    """A `ModelProto` in 8 bits, with the ranges that its activations have on these batches.

    The ranges are plain minima and maxima, since narrower ones turned more answers.
    `weight_bits` is 8, or 7 for a processor whose sums of 8-bit products overflow.
    """
    import onnx
    from onnxruntime import quantization

    feeds = ({graph.graph.input[0].name: batch} for batch in batches)
    _scale_each_token(graph.graph)
    nodes = _nodes_to_quantise(graph.graph)
    with tempfile.TemporaryDirectory() as folder, silenced_logging():
        onnx.save(graph, path := Path(folder, "model.onnx"))
        quantization.quantize_static(
            path,
            path,
            SimpleNamespace(get_next=partial(next, feeds, None)),
            op_types_to_quantize=sorted({node.op_type for node in nodes}),
            nodes_to_quantize=[node.name for node in nodes],
            per_channel=True,
            reduce_range=weight_bits < 8,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            # A linear layer gives floats at no cost, and scores in 8 bits would often tie.
            extra_options={"OpTypesToExcludeOutputQuantization": list(_PRODUCTS)},
        )
        return onnx.load(path)


def _scale_each_token(graph: Any) -> None:
    """Rewrite each x @ W as s · ((x / s) @ W), where s is the largest magnitude in each row of x.

    A few of a transformer's tokens have values far larger than the rest. With one range for all
    tokens, the rest would get only a few of the 256 steps. After the division all lie in [-1, 1].
    """
    from onnx.helper import make_node
    from onnx.numpy_helper import from_array

    matrices = {name for name, one in _weights(graph).items() if len(one.dims) == 2}
    nodes, scaled = [], set[str]()
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in matrices:
            nodes.append(node)
            continue
        (x, weight), (y,) = node.input, node.output
        if x not in scaled:  # An attention's three products share their input.
            scaled.add(x)
            nodes += [
                make_node("Constant", [], [f"{x}:axis"], value_ints=[-1]),
                make_node("Constant", [], [f"{x}:least"], value=from_array(np.float32(1e-20))),
                make_node("Abs", [x], [f"{x}:sizes"]),
                make_node("ReduceMax", [f"{x}:sizes", f"{x}:axis"], [f"{x}:largest"]),
                make_node("Max", [f"{x}:largest", f"{x}:least"], [f"{x}:scale"]),
                make_node("Div", [x, f"{x}:scale"], [f"{x}:scaled"]),
            ]
        nodes += [
            make_node("MatMul", [f"{x}:scaled", weight], [f"{y}:unscaled"], node.name),
            make_node("Mul", [f"{y}:unscaled", f"{x}:scale"], [y]),
        ]
    graph.ClearField("node")
    graph.node.extend(nodes)


def _nodes_to_quantise(graph: Any) -> list[Any]:
    """The layers with weights, and the cheap steps that lie between convolutions.

    The rest stays in floats. In a transformer that is the attention and the sums along its
    residual path, whose few large values would leave no steps for the others.
    """
    weights = set(_weights(graph))
    nodes, in_8_bits = [], set[str]()
    for node in graph.node:  # They are in the order of their computation.
        weighted = node.op_type in ("Conv", *_PRODUCTS) and node.input[1] in weights
        between = node.op_type in _BETWEEN_CONVOLUTIONS and {*node.input} - weights <= in_8_bits
        if weighted or between:
            nodes.append(node)
            in_8_bits.update(() if node.op_type in _PRODUCTS else node.output)
    if not nodes:
        raise ValueError(
            "the model has no convolution or linear layer in float32, so leave out --int8"
        )
    return nodes


def _weights(graph: Any) -> dict[str, Any]:
    """The graph's constants in float32, by name. The quantiser passes over float64 in silence."""
    return {one.name: one for one in graph.initializer if one.data_type == one.FLOAT}
