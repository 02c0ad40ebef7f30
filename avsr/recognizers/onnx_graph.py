"""Builds int8 transformer graphs for ONNX Runtime from pretrained weights, without torch.

A converted model is kept in the user's cache, so that later runs only have to open it.
"""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from avsr.files import replacing
from avsr.io.cache import fingerprint, user_cache
from avsr.parallel import usable_cores

Weights = Callable[[str], np.ndarray]  # gives the float32 tensor that has this name

_VERSION = 1  # of the converted files
_OPSET, _RUNTIME_DOMAIN = 20, "com.microsoft"
_RUNTIME_OPERATORS = {"BiasGelu", "MatMulIntegerToFloat", "MultiHeadAttention"}
_INLINE_BYTES = 1024  # a larger tensor is stored beside the graph
_ALIGNMENT = 65536  # of each such tensor in its file, so that it can be mapped into memory
# AVX2 adds pairs of uint8 x int8 products in 16 bits, which larger weights would overflow.
_LARGEST_WEIGHT = 63
_ROTATED = 32  # channels in a group


class Graph:
    """An ONNX graph that is being written. Methods take and return the names of tensors."""

    def __init__(self, path: Path, data: BinaryIO, weights: Weights) -> None:
        self.weights, self._path, self._data = weights, path, data
        self._names = (f"t{number}" for number in count())
        self._nodes: list[Any] = []
        self._inputs: list[Any] = []
        self._constants: list[Any] = []
        self._quantised: dict[str, tuple[str, str]] = {}

    def input(self, name: str, dtype: type = np.float32) -> str:
        from onnx import helper

        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def constant(self, array: np.ndarray | np.generic) -> str:
        from onnx import external_data_helper, numpy_helper

        tensor = numpy_helper.from_array(np.asarray(array), next(self._names))
        if array.nbytes > _INLINE_BYTES:
            offset = self._data.seek(-self._data.tell() % _ALIGNMENT, os.SEEK_CUR)
            self._data.write(tensor.raw_data)
            file = Path(self._data.name).name
            external_data_helper.set_external_data(tensor, file, offset, array.nbytes)
            tensor.ClearField("raw_data")
            tensor = type(tensor).FromString(tensor.SerializeToString())  # frees the values
        self._constants.append(tensor)
        return tensor.name

    def op(self, kind: str, *inputs: str | list[int] | np.ndarray | np.generic, **more: Any) -> str:
        """Add an operator that has one output. Inputs that are not names become constants."""
        from onnx import helper

        values = [np.array(x, np.int64) if isinstance(x, list) else x for x in inputs]
        names = [x if isinstance(x, str) else self.constant(x) for x in values]
        domain, output = _RUNTIME_DOMAIN * (kind in _RUNTIME_OPERATORS), next(self._names)
        self._nodes.append(helper.make_node(kind, names, [output], domain=domain, **more))
        return output

    def layer_norm(self, x: str, name: str, epsilon: float = 1e-5) -> str:
        scale, bias = self.weights(f"{name}.weight"), self.weights(f"{name}.bias")
        return self.op("LayerNormalization", x, scale, bias, epsilon=epsilon)

    def linear(self, x: str, name: str, bias: bool = True) -> str:
        """The linear layer `name`, with a scale for each row of its input and of its weights."""
        y = self.product(x, self.weights(f"{name}.weight"))
        return self.op("Add", y, self.weights(f"{name}.bias")) if bias else y

    def product(self, x: str, weight: np.ndarray) -> str:
        """`x` times the transpose of an (outputs, inputs) matrix, in 8-bit integers."""
        rotation = _hadamard(math.gcd(weight.shape[1], _ROTATED))
        integers, scales = np.empty(weight.shape[::-1], np.int8), np.empty(len(weight), np.float32)
        for rows in np.array_split(np.arange(len(weight)), 1 + weight.size // 2**21):
            rotated = (weight[rows].reshape(-1, len(rotation)) @ rotation).reshape(len(rows), -1)
            scales[rows] = abs(rotated).max(1) / _LARGEST_WEIGHT + 1e-12
            integers[:, rows] = np.rint(rotated / scales[rows, None]).T
        values, row_scales = self._quantise(x, rotation)
        one, middle = np.float32(1), np.uint8(128)
        y = self.op("MatMulIntegerToFloat", values, integers, one, scales, middle)
        return self.op("Mul", y, row_scales)

    def feed_forward(self, x: str, name: str) -> str:
        """The two layers `name`fc1 and `name`fc2, with a GELU between them."""
        hidden = self.linear(x, f"{name}fc1", bias=False)
        return self.linear(
            self.op("BiasGelu", hidden, self.weights(f"{name}fc1.bias")), f"{name}fc2"
        )

    def _quantise(self, x: str, rotation: np.ndarray) -> tuple[str, str]:
        """Quantise (B, length, width) activations, of which a few rows and channels are huge.

        Each row gets its own scale. Groups of channels are rotated, here and in the weights, which
        leaves the product as it is and spreads a huge channel over its group.
        """
        if x not in self._quantised:
            groups = self.op("MatMul", self.op("Reshape", x, [0, 0, -1, len(rotation)]), rotation)
            y = self.op("Reshape", groups, [0, 0, -1])
            top, bottom = (self.op(kind, y, [-1]) for kind in ("ReduceMax", "ReduceMin"))
            largest = self.op("Max", top, self.op("Neg", bottom), np.float32(1e-12))
            scales = self.op("Div", largest, np.float32(127))
            scaled = self.op("Mul", y, self.op("Reciprocal", scales))
            values = self.op("QuantizeLinear", scaled, np.float32(1), np.uint8(128))
            self._quantised[x] = values, scales
        return self._quantised[x]

    def save(self, outputs: Mapping[str, str]) -> None:
        """Write the graph. `outputs` gives a public name to each float32 tensor that it returns."""
        from onnx import TensorProto, helper

        self._nodes += [helper.make_node("Identity", [x], [name]) for name, x in outputs.items()]
        results = [helper.make_tensor_value_info(x, TensorProto.FLOAT, None) for x in outputs]
        graph = helper.make_graph(self._nodes, "avsr", self._inputs, results, self._constants)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        self._path.write_bytes(model.SerializeToString())


def _hadamard(size: int) -> np.ndarray:
    from scipy.linalg import hadamard

    return (hadamard(size) / size**0.5).astype(np.float32)


@contextmanager
def new_graph(path: Path, weights: Weights) -> Iterator[Graph]:
    """Yield an empty graph, whose weights go straight to a file beside `path`."""
    with path.with_suffix(".data").open("wb") as data:
        yield Graph(path, data, weights)


def converted(source: object, convert: Callable[[Path], None]) -> Path:
    """The folder in the user's cache that `convert` fills, once for each value of `source`."""
    from filelock import FileLock

    folder = user_cache("int8") / fingerprint(_VERSION, source)
    if not folder.is_dir():
        with FileLock(folder.with_suffix(".lock")):  # the jobs of a recipe start together
            if not folder.is_dir():
                with replacing(folder) as draft:
                    draft.mkdir()
                    convert(draft)
    return folder


def open_session(path: Path) -> Any:
    """An ONNX Runtime session on the CPU, with as many threads as torch would use."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdigit() else usable_cores()
    # Spinning threads would take the cores from the face tracker and from other programs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
