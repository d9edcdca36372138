"""Building an ONNX graph whose matrices are int8.

The graphs are written node by node rather than exported from torch, so that experts can share layers, the first run
needs seconds and little memory, and activations are quantised per token. ONNX Runtime's own dynamic quantisation
takes one scale for a whole batch, which would make a sentence's score depend on its neighbours.
"""

from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import helper, numpy_helper

_MICROSOFT = "com.microsoft"
_MICROSOFT_OPERATORS = ("Gelu", "GroupQueryAttention", "MatMulIntegerToFloat", "QuickGelu")
_PAGE = 4096
# Seven bits: without VNNI, x86 adds pairs of 8-bit products in 16 bits, and full-range weights would overflow.
WEIGHT_RANGE = 63
BLOCK = 32


@cache
def hadamard() -> np.ndarray:
    matrix = np.ones((1, 1))
    while len(matrix) < BLOCK:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]]) / np.sqrt(2)
    return matrix.astype(np.float32)


def _rotated(matrix: np.ndarray) -> np.ndarray:
    return (matrix.reshape(-1, BLOCK) @ hadamard()).reshape(matrix.shape)


class Graph:
    """Large tensors go straight to `data`, so that only one is in memory at a time."""

    def __init__(self, data: BinaryIO) -> None:
        self._data = data
        self._nodes: list[onnx.NodeProto] = []
        self._tensors: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._quantised: dict[str, tuple[str, str]] = {}

    def input(self, name: str, dtype: type, shape: list[str | int]) -> str:
        self._inputs.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        )
        return name

    def output(self, name: str) -> None:
        self._outputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))

    def op(self, kind: str, *inputs: Any, names: list[str] | None = None, **attributes: Any) -> str:
        """Add a node and return its first output. An input that is not a name becomes a constant."""
        names = names or [f"v{len(self._nodes)}"]
        input_names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        domain = _MICROSOFT if kind in _MICROSOFT_OPERATORS else None
        self._nodes.append(helper.make_node(kind, input_names, names, domain=domain, **attributes))
        return names[0]

    def constant(self, value: Any) -> str:
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        name = f"c{len(self._tensors)}"
        if array.nbytes <= _PAGE:
            self._tensors.append(numpy_helper.from_array(array, name))
            return name
        self._data.write(bytes(-self._data.tell() % _PAGE))
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=kind, data_location=onnx.TensorProto.EXTERNAL)
        location = {"location": Path(self._data.name).name, "offset": self._data.tell(), "length": array.nbytes}
        for key, entry in location.items():
            tensor.external_data.add(key=key, value=str(entry))
        self._data.write(np.ascontiguousarray(array).data)
        self._tensors.append(tensor)
        return name

    def lookup(self, table: np.ndarray, ids: str) -> str:
        return self.op("Cast", self.op("Gather", table.astype(np.float16), ids), to=onnx.TensorProto.FLOAT)

    def linear(self, x: str, weight: np.ndarray, bias: np.ndarray | None = None) -> str:
        """x @ weight.T + bias, for x of shape (batch, tokens, width)."""
        rotate = weight.shape[1] % BLOCK == 0
        if x not in self._quantised:
            self._quantised[x] = self._quantise(x, rotate)
        values, step = self._quantised[x]
        weight = _rotated(weight) if rotate else weight.copy()
        scale = np.maximum(np.maximum(weight.max(axis=1), -weight.min(axis=1)), 1e-12) / WEIGHT_RANGE
        weight /= scale[:, None]
        quantised = np.rint(weight, out=weight).astype(np.int8).T
        y = self.op("MatMulIntegerToFloat", values, quantised, 1.0, scale, np.uint8(128))
        y = self.op("Mul", y, step)
        return y if bias is None else self.op("Add", y, bias)

    def _quantise(self, x: str, rotate: bool) -> tuple[str, str]:
        if rotate:
            # A few channels are far larger than the rest and would take the whole range. Rotating blocks of
            # channels, and the weights alike, spreads them out and leaves the product as it was.
            blocks = self.op("MatMul", self.op("Reshape", x, [0, 0, -1, BLOCK]), hadamard())
            x = self.op("Reshape", blocks, [0, 0, -1])
        largest = self.op("Max", self.op("ReduceMax", self.op("Abs", x), axes=[-1]), 1e-12)
        step = self.op("Div", largest, 127.0)
        return self.op("QuantizeLinear", self.op("Div", x, step), 1.0, np.uint8(128)), step

    def save(self, path: Path) -> None:
        graph = helper.make_graph(self._nodes, "biasfix", self._inputs, self._outputs, self._tensors)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_MICROSOFT, 1)]
        path.write_bytes(helper.make_model(graph, ir_version=9, opset_imports=opsets).SerializeToString())
