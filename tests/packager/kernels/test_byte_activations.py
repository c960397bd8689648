"""A quantised graph keeps its activations in bytes between its layers, with free sizes too.

Every scale is a power of two, so ONNX Runtime's floats compute the sums exactly, and ties are common.
"""

import numpy as np
import pytest
import tflite_models
from everywhere import agree_everywhere, kernels_of, memory_of
from harness import assert_agree, make_model, onnx_runtime
from nodes import Data


class Network:
    """Each node's result is quantised, and dequantised for the next."""

    def __init__(self, dtype, shape):
        self.data, self.dtype, self.shape = Data(), dtype, shape
        self.constants = {"zero": dtype(np.iinfo(dtype).min + 121), "step": np.float32(1 / 16)}
        self.lines = ["x0 = DequantizeLinear(x, step, zero)"]

    def constant(self, value):
        name = f"c{len(self.constants)}"
        self.constants[name] = value
        return name

    def __call__(self, op, *inputs, step=1 / 16):
        names = [x if isinstance(x, str) else self.constant(np.asarray(x)) for x in inputs]
        name, step = f"v{len(self.lines)}", self.constant(np.float32(step))
        self.lines.append(f"{name}_real = {op}({', '.join(names)})")
        self.lines.append(f"{name}_q = QuantizeLinear({name}_real, {step}, zero)")
        self.lines.append(f"{name} = DequantizeLinear({name}_q, {step}, zero)")
        return name

    def weights(self, *shape, axis=0, bits=9, dtype=np.int8):
        limits = np.iinfo(dtype)
        stored = self.data.integers(limits.min, limits.max + 1, *shape, dtype=dtype)
        scales = np.exp2(-self.data.integers(bits, bits + 2, shape[axis])).astype(np.float32)
        zeros = (
            self.data.integers(110, 140, shape[axis], dtype=dtype)
            if limits.min == 0
            else np.zeros(shape[axis], dtype)
        )
        name = f"w{len(self.lines)}"
        operands = ", ".join(map(self.constant, (stored, scales, zeros)))
        self.lines.append(f"{name} = DequantizeLinear<axis={axis}>({operands})")
        return name

    def model(self, result, rank):
        kind = np.dtype(self.dtype).name
        head = f"net ({kind}[{self.shape}] x) => ({kind}[{','.join('?' * rank)}] {result}_q)"
        return make_model(head + "{\n" + "\n".join(self.lines) + "\n}", self.constants, 21)

    def inputs(self, *shape):
        limits = np.iinfo(self.dtype)
        return {"x": self.data.integers(limits.min, limits.max + 1, *shape, dtype=self.dtype)}


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_an_image_of_any_size(mlpack, dtype):
    net = Network(dtype, "1,3,h,w")
    x = net("Conv<pads=[1,1,1,1]>", "x0", net.weights(24, 3, 3, 3, dtype=dtype))
    pooled = net("MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>", x)
    grouped = net("Conv<pads=[1,0,1,0], group=4>", pooled, net.weights(20, 6, 3, 1, dtype=dtype))
    joined = net(
        "Concat<axis=1>", net("Mul", x, pooled, step=1 / 4), net("LeakyRelu<alpha=0.25>", grouped), step=1 / 8
    )
    padded = net("Pad", joined, [0, 0, 1, 0, 0, 0, 0, 2], step=1 / 8)
    each = net("Conv<pads=[1,1,1,1], strides=[2,2], group=44>", padded, net.weights(44, 1, 3, 3, dtype=dtype))
    larger = net(
        "ConvTranspose<strides=[2,2], pads=[1,0,0,1]>", each, net.weights(44, 10, 3, 3, axis=1, bits=10)
    )
    model = net.model(net("AveragePool<kernel_shape=[2,2]>", larger), 4)
    inputs = net.inputs(1, 3, 14, 19)
    flags = ("--dim", "h=2..14", "--dim", "w=2..19")
    package = agree_everywhere(mlpack, model, inputs, onnx_runtime(model, inputs), *flags)
    kernels = kernels_of(mlpack, package)
    assert kernels.count("qconv") >= 4
    assert not {"conv", "depthwise", "matmul"} & set(kernels)
    for size in [(2, 2), (3, 18), (13, 5)]:
        inputs = net.inputs(1, 3, *size)
        assert_agree(mlpack.run(package, inputs), onnx_runtime(model, inputs))


def test_a_signal_of_any_length(mlpack):
    net = Network(np.int8, "1,8,n")
    x = net("Conv<pads=[4,0], dilations=[2]>", "x0", net.weights(32, 8, 3))
    x = net("Conv<pads=[2,2], group=32>", x, net.weights(32, 1, 5))
    model = net.model(net("Conv<strides=[3], group=2>", x, net.weights(34, 16, 4)), 3)
    inputs = net.inputs(1, 8, 150)
    package = agree_everywhere(mlpack, model, inputs, onnx_runtime(model, inputs), "--dim", "n=4..150")
    assert [kind for kind in kernels_of(mlpack, package) if kind not in ("map", "copy")] == ["qconv"] * 3
    for length in (4, 5, 77):
        inputs = net.inputs(1, 8, length)
        assert_agree(mlpack.run(package, inputs), onnx_runtime(model, inputs))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_products_of_two_activations(mlpack, dtype):
    net = Network(dtype, "3,n,22")
    keys = net("Transpose<perm=[0,2,1]>", net("MatMul", "x0", net.weights(22, 22, axis=1)))
    model = net.model(net("MatMul", net("MatMul", "x0", keys, step=2), "x0", step=32), 3)
    inputs = net.inputs(3, 37, 22)
    package = agree_everywhere(mlpack, model, inputs, onnx_runtime(model, inputs), "--dim", "n=1..37")
    for length in (1, 18):
        inputs = net.inputs(3, length, 22)
        assert_agree(mlpack.run(package, inputs), onnx_runtime(model, inputs))


@pytest.mark.parametrize(
    "op", ["HardSwish", "Sigmoid", "Gelu", "Softmax", "LayerNormalization", "MaxPool<kernel_shape=[2,2]>"]
)
def test_no_tensor_between_two_layers_is_wider_than_bytes(mlpack, op):
    net = Network(np.int8, "1,4,48,48")
    x = net("Conv", "x0", net.weights(32, 4, 1, 1))
    along_channels = op in ("Softmax", "LayerNormalization")
    if along_channels:
        x = net("Transpose<perm=[0,2,3,1]>", x)
    scale = [net.data.normal(32)] if op == "LayerNormalization" else []
    x = net(op, x, *scale, step=1 / 128 if op in ("Sigmoid", "Softmax") else 1 / 16)
    if along_channels:
        x = net("Transpose<perm=[0,3,1,2]>", x)
    model, inputs = net.model(net("Conv", x, net.weights(4, 32, 1, 1, bits=10)), 4), net.inputs(1, 4, 48, 48)
    package = mlpack.build(model)
    memory = memory_of(mlpack, package)
    assert memory["workspace_bytes"] - memory["scratch_bytes"] < 2.5 * 32 * 48 * 48

    # A function that is not exact in floats may land on the other side of a tie.
    [got], [wanted] = mlpack.run(package, inputs).values(), onnx_runtime(model, inputs).values()
    assert np.abs(got.astype(int) - wanted).max() <= 1
    assert (got != wanted).mean() < 1e-3


def test_bytes_with_two_integer_readers_are_stored_as_bytes(mlpack):
    """Squeeze and excitation, as TFLite computes it."""
    model = tflite_models.Model()
    graph, shape = model.main, [1, 24, 24, 32]
    x = graph.apply("HARD_SWISH", [graph.input(shape, "int8", (0.05, 3))], quantization=(0.03, -94))
    mean = graph.apply(
        "MEAN", [x, [1, 2]], [1, 1, 1, 32], None, (0.01, -113), options="Reducer", keepDims=True
    )
    graph.give("MUL", [x, mean], quantization=(0.02, -91), options="Mul")
    package = mlpack.build(model.save(mlpack.folder / "model.tflite"), "--target", "cortex-m4")
    assert memory_of(mlpack, package)["workspace_bytes"] < 1.1 * np.prod(shape)
