"""Models of any size: long or wide graphs of small nodes, and short ones with large weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from harness import onnx_runtime
from onnx import helper, numpy_helper

Arrays = dict[str, np.ndarray]


@dataclass
class Case:
    model: onnx.ModelProto
    inputs: Arrays
    expected: Callable[[], Arrays]  # from ONNX Runtime or NumPy
    flags: tuple[str, ...] = ()


class Graph:
    """g.Add(a, b) appends a node and gives its result's name. An array or a list becomes an initialiser."""

    def __init__(self):
        self.nodes, self.initializers = [], []
        self.random = np.random.default_rng(0)

    def __len__(self):
        return len(self.nodes)

    def __getattr__(self, operator):
        def add(*operands, **attributes):
            names = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
            self.nodes.append(
                helper.make_node(operator, names, [f"v{len(self)}"], f"n{len(self)}", **attributes)
            )
            return self.nodes[-1].output[0]

        return add

    def constant(self, value):
        tensor = value if isinstance(value, onnx.TensorProto) else numpy_helper.from_array(np.asarray(value))
        tensor.name = f"w{len(self.initializers)}"
        self.initializers.append(tensor)
        return tensor.name

    def noise(self, *shape, scale=1.0, around=0.0):
        return np.asarray(around + scale * self.random.standard_normal(shape), np.float32)

    def model(self, x, shape=None):
        """From the input x to y, which is the last node's result."""
        self.nodes[-1].output[0] = "y"
        given = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), shape or x.shape)
        result = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "scale", [given], [result], self.initializers)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)])

    def case(self, x, shape=None, flags=()):
        model = self.model(x, shape)
        return Case(model, {"x": x}, lambda: onnx_runtime(model, {"x": x}), flags)


# ---- Many nodes. Each step keeps its input's size, so that a fault anywhere in a chain reaches the output.


def dense(nodes):
    g, x = Graph(), "x"
    while len(g) < nodes:
        weights = g.noise(16, 16, scale=1e-3, around=g.random.permutation(np.eye(16)))
        x = g.Relu(g.Add(g.MatMul(x, weights), g.noise(16, scale=1e-3)))
    return g.case(g.noise(1, 16, around=2))


def elementwise(nodes):
    """In a random order, so that no two kernels are equal."""
    g, x = Graph(), "x"
    steps = [
        g.Neg,
        lambda x: g.Add(x, g.noise(scale=0.01)),
        lambda x: g.Sub(x, g.noise(64, scale=0.01)),
        lambda x: g.Mul(x, g.noise(scale=0.01, around=1)),
        lambda x: g.Max(x, g.noise(around=-20)),
    ]
    while len(g) < nodes:
        x = steps[g.random.integers(len(steps))](x)
    return g.case(g.noise(4, 64))


def residual(nodes):
    g, x = Graph(), "x"

    def convolve(x, taps):
        return g.Conv(x, g.noise(8, 8, taps, taps, scale=0.02), g.noise(8, scale=0.01), pads=[taps // 2] * 4)

    while len(g) < nodes:
        x = g.Add(x, convolve(g.Relu(convolve(x, 3)), 1))
    return g.case(g.noise(1, 8, 6, 6))


def concat(nodes):
    """Branches of five widths, all of which are alive at once."""
    g = Graph()
    products = [g.MatMul("x", g.noise(8, 16 * (1 + i % 5))) for i in range(nodes // 2)]
    g.Concat(*[g.Softmax(product) for product in products[::-1]], axis=1)
    return g.case(g.noise(1, 8))


def sums(nodes):
    """Slices of one input, and branches that end in another order than they began."""
    g = Graph()
    count = nodes // 3
    products = [g.MatMul(g.Slice("x", [i], [i + 1]), g.noise(8, 16)) for i in range(count)]
    g.Sum(*[g.Softmax(products[i]) for i in g.random.permutation(count)])
    return g.case(g.noise(count, 8))


def views(nodes):
    g, x = Graph(), "x"
    while len(g) < nodes:
        x = g.Transpose(g.Reshape(x, [4, 6, 8]), perm=[1, 0, 2])
        x = g.Slice(g.Reshape(x, [3, 8, 8]), [-1], [-100], [int(g.random.integers(2))], [-1])
    return g.case(g.noise(2, 12, 8))


def flips(nodes):
    """Views that need no copy however many there are."""
    g, x = Graph(), "x"
    while len(g) < nodes:
        x = g.Slice(g.Transpose(x, perm=[2, 0, 1]), [-1], [-100], [int(g.random.integers(3))], [-1])
    return g.case(g.noise(4, 5, 6))


def transformer(nodes):
    g, x, width = Graph(), "x", 32

    def linear(x, rows=width, columns=width, scale=0.1):
        return g.Add(g.MatMul(x, g.noise(rows, columns, scale=scale)), g.noise(columns, scale=0.01))

    def normalize(x):
        return g.LayerNormalization(x, g.noise(width, scale=0.1, around=1), g.noise(width, scale=0.1))

    def heads(x, order):
        return g.Transpose(g.Reshape(linear(x), [1, -1, 2, width // 2]), perm=order)

    while len(g) < nodes:
        n = normalize(x)
        scores = g.Mul(g.MatMul(heads(n, [0, 2, 1, 3]), heads(n, [0, 2, 3, 1])), np.float32(0.25))
        mixed = g.Transpose(g.MatMul(g.Softmax(scores), heads(n, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        x = g.Add(x, linear(g.Reshape(mixed, [1, -1, width]), scale=0.005))
        x = g.Add(x, linear(g.Relu(linear(normalize(x), columns=64)), rows=64, scale=0.005))
    return g.case(g.noise(1, 11, width), [1, "length", width], ("--dim", "length=1..32"))


def loops(nodes):
    """Recurrent layers, each of which becomes a loop."""
    g, x = Graph(), "x"
    while len(g) < nodes:
        states = g.RNN(x, g.noise(1, 8, 8, scale=0.1), g.noise(1, 8, 8, scale=0.1), hidden_size=8)
        x = g.Add(x, g.Mul(g.Squeeze(states, [1]), g.noise(8, scale=0.01)))
    return g.case(g.noise(100, 1, 8))


GRAPHS = {
    make.__name__: make
    for make in (dense, elementwise, residual, concat, sums, views, flips, transformer, loops)
}

# ---- Large weights


class Weights:
    """A file of external data, of which every model uses about all."""

    PERIOD = 1_000_003  # a prime, so that no two tensors are equal, and an offset that wraps is noticed

    def __init__(self, path, size, dtype=np.float32):
        self.path, self.count = Path(path), size // np.dtype(dtype).itemsize
        block = np.random.default_rng(1).standard_normal(self.PERIOD).astype(dtype)
        with open(path, "wb") as file:
            for start in range(0, self.count, self.PERIOD):
                file.write(block[: self.count - start])
        self.elements = np.memmap(path, dtype, "r")

    def tensor(self, start, *shape):
        """An initialiser, and the same as an array."""
        array = self.elements[start : start + math.prod(shape)].reshape(shape)
        tensor = onnx.TensorProto(dims=shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
        tensor.data_location = onnx.TensorProto.EXTERNAL
        place = {"location": self.path.name, "offset": start * array.itemsize, "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        return tensor, array

    def matrix(self):
        side = math.isqrt(self.count)
        return self.tensor(0, side, self.count // side)


def layers(weights, transposed=False):
    """Matrices of 512 x 512, each of which adds a little to its input."""
    g, x, side, gain = Graph(), "x", 512, np.float32(0.002)
    arrays = []
    for start in range(0, weights.count - side * side + 1, side * side):
        tensor, array = weights.tensor(start, side, side)
        arrays.append(array.T if transposed else array)
        if array.dtype == np.float16:
            tensor = g.Cast(tensor, to=onnx.TensorProto.FLOAT)
        x = g.Add(x, g.Mul(g.Gemm(x, tensor, transB=1) if transposed else g.MatMul(x, tensor), gain))
    given = g.noise(1, side)

    def expected():
        y = given
        for array in arrays:
            y = y + y @ array.astype(np.float32) * gain
        return {"y": y}

    return Case(g.model(given), {"x": given}, expected)


def layers_transposed(weights):
    return layers(weights, transposed=True)


def matmul(weights):
    g, (tensor, array) = Graph(), weights.matrix()
    g.MatMul("x", tensor)
    x = g.noise(2, array.shape[0])
    return Case(g.model(x), {"x": x}, lambda: {"y": x @ array})


def gemm_transposed(weights):
    g, (tensor, array) = Graph(), weights.matrix()
    g.Gemm("x", tensor, transB=1)
    x = g.noise(2, array.shape[1])
    return Case(g.model(x), {"x": x}, lambda: {"y": x @ array.T})


def gather(weights):
    g, (tensor, array) = Graph(), weights.tensor(0, weights.count // 256, 256)
    g.Gather(tensor, "x")
    x = np.linspace(0, len(array) - 1, 33).astype(np.int32)
    return Case(g.model(x), {"x": x}, lambda: {"y": np.array(array[x])})


WEIGHTS = {make.__name__: make for make in (layers, layers_transposed, matmul, gemm_transposed, gather)}
