"""The quantised operators against ONNX Runtime.

Signed weights stay within 7 bits, because ONNX Runtime's own products saturate beyond that on AVX2.
"""

from functools import partial
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import make_model
from nodes import MICROSOFT, Data, check_nodes, const, free, node, reference, run_nodes


def unsigned(data, *shape):
    return data.integers(0, 256, *shape, dtype=np.uint8)


def signed(data, *shape):
    return data.integers(-64, 64, *shape, dtype=np.int8)


def units(scale, zero, dtype=np.uint8):
    return const(scale), const(zero, dtype)


@pytest.mark.parametrize("opset", [10, 13, 21])
def test_quantize_and_dequantize(mlpack, opset):
    data = Data()
    x = np.round(data.normal(3, 4, 10, scale=40) * 4) / 4  # with many ties
    forms = [(units(0.5, 120), {}), (units(0.25, -3, np.int8), {})]
    if opset >= 13:
        forms.append(((const(data.uniform(0.1, 1, 4)), const(signed(data, 4))), {"axis": -2}))
    if opset >= 21:
        forms.append(((data.uniform(0.1, 1, 3, 4, 3), unsigned(data, 3, 4, 3)), {"axis": 2, "block_size": 4}))
        forms.append((units(0.001, 7, np.int16), {}))
    nodes = []
    for (scale, zero), attributes in forms:
        stored = data.integers(0, 100, *x.shape, dtype=getattr(zero, "array", zero).dtype)
        nodes.append(node("QuantizeLinear", free(x, 0), scale, zero, **attributes))
        nodes.append(node("DequantizeLinear", stored, scale, zero, **attributes))
    check_nodes(mlpack, nodes, opset, tolerance=0)


def test_integer_products(mlpack):
    data = Data()
    image, filters = unsigned(data, 2, 4, 7, 6), signed(data, 6, 2, 3, 2)
    window = {"group": 2, "pads": [1, 0, 2, 1], "strides": [2, 1]}
    per_filter = const(data.uniform(0.01, 0.02, 6)), const(np.zeros(6, np.int8))
    nodes = [
        node("DynamicQuantizeLinear", free(data.normal(3, 17), 0), outputs=3),
        node("DynamicQuantizeLinear", np.zeros(4, np.float32), outputs=3),
        node(
            "MatMulInteger",
            free(unsigned(data, 2, 5, 33), 1),
            const(signed(data, 33, 9)),
            np.uint8(131),
            const(signed(data, 9)),
        ),
        node("MatMulInteger", unsigned(data, 33), unsigned(data, 2, 33, 4), np.uint8(7), np.uint8(200)),
        node("MatMulInteger", signed(data, 3, 8), signed(data, 8, 2)),
        node(
            "ConvInteger",
            free(image, 0, 2),
            const(filters.astype(np.uint8)),
            np.uint8(99),
            const(3, np.uint8),
            **window,
        ),
        node(
            "QLinearMatMul",
            unsigned(data, 4, 33),
            *units(0.02, 128),
            const(signed(data, 33, 6)),
            *per_filter,
            *units(0.2, 100),
        ),
        node(
            "QLinearConv",
            image,
            *units(0.02, 128),
            const(filters),
            *per_filter,
            *units(0.1, 100),
            const(data.integers(-999, 999, 6, dtype=np.int32)),
            **window,
        ),
    ]
    check_nodes(mlpack, nodes, 13, tolerance=0)


def test_products_of_full_range_weights_are_exact(mlpack):
    left, right = np.full((3, 300), 255, np.uint8), np.full((300, 17), -128, np.int8)
    nodes = [node("MatMulInteger", left, const(right), const(1, np.uint8), const(127, np.int8))]
    check_nodes(mlpack, nodes, 13, oracle=reference)


def test_a_float8_product(mlpack):
    def stored(values):
        return const(values, ml_dtypes.float8_e4m3fn)

    left, right = [[1.5, -2], [0.25, 12]], [[3, 0.5], [-1, 7]]
    operands = [stored(left), np.float32(0.5), stored(0), stored(right), const(4.0), stored(0)]
    (y,) = run_nodes(mlpack, [node("QLinearMatMul", *operands, *units(0.25, 0, np.int8))], 21).values()
    np.testing.assert_array_equal(y, np.clip(np.matmul(left, right) * 8, -128, 127))


def test_microsoft_products(mlpack):
    data = Data()
    stored, weights, bias = unsigned(data, 5, 24), signed(data, 24, 6), const(data.normal(6))
    scales, zeros = const(data.uniform(0.01, 0.02, 6)), const(signed(data, 6))
    gemm = [
        stored,
        *units(0.02, 120),
        const(weights.T.copy()),
        scales,
        zeros,
        const(data.integers(-99, 99, 6, dtype=np.int32)),
    ]
    nodes = [
        node("DynamicQuantizeMatMul", free(data.normal(2, 5, 24), 1), const(weights), scales, zeros, bias),
        node(
            "MatMulIntegerToFloat", stored, const(weights), np.float32(0.1), scales, np.uint8(9), zeros, bias
        ),
        node("QGemm", *gemm, transB=1, alpha=0.5),
        node("QGemm", *gemm, *units(0.3, 128), transB=1),
    ]
    for bits, with_zeros in [(4, False), (4, True), (8, True), (2, False)]:
        packed = const(unsigned(data, 6, 3, 2 * bits))
        zero_points = const(unsigned(data, 6, (3 * bits + 7) // 8)) if with_zeros else None
        inputs = [data.normal(2, 40), packed, const(data.uniform(0.1, 1, 6, 3)), zero_points, None, bias]
        nodes.append(node("MatMulNBits", *inputs, K=40, N=6, bits=bits, block_size=16))
    for zero_points in (None, const(unsigned(data, 9, 2))):
        inputs = [
            const(unsigned(data, 9, 24)),
            np.array([[8, 0], [-2, 3]]),
            const(data.uniform(0.1, 1, 9, 3)),
        ]
        nodes.append(node("GatherBlockQuantized", *inputs, zero_points, block_size=16))
    for each in nodes:
        each.domain = MICROSOFT
    check_nodes(mlpack, nodes)


def test_microsoft_layers(mlpack):
    data = Data()
    x = [unsigned(data, 2, 3, 6, 5), *units(0.031, 120)]
    other = [unsigned(data, 2, 3, 6, 5), *units(0.017, 90)]
    result = units(0.043, 110)
    nodes = [
        node("QLinearAdd", *x, unsigned(data, 5), *other[1:], *result),
        node("QLinearMul", *x, *other, *result),
        node("QLinearSigmoid", *x, *units(1 / 256, 0)),
        node("QLinearLeakyRelu", *x, *result, alpha=0.2),
        node("QLinearWhere", data.normal(6, 5) > 0, *x, *other, *result),
        node("QLinearConcat", *result, *x, *other, axis=-2),
        node("QLinearSoftmax", *x, *units(1 / 256, 0), axis=2, opset=13),
        node("QLinearSoftmax", *x, *units(1 / 256, 0), axis=2, opset=11),
        node("QLinearGlobalAveragePool", *x, *result, channels_last=1),
        node("QLinearAveragePool", *x, *result, kernel_shape=[3, 2], pads=[1, 0, 1, 1], strides=[2, 2]),
    ]
    for each in nodes:
        each.domain = MICROSOFT
    check_nodes(mlpack, nodes)


def quantised_by_onnx_runtime(folder, style):
    """A small network as ONNX Runtime's own quantiser writes it, and an input for it."""
    from onnxruntime import quantization  # slow to import

    data = Data()
    shapes = {"w": (8, 3, 3, 3), "b": (8,), "d": (8, 1, 3, 3), "m": (16, 12), "g": (5, 12), "h": (5,)}
    model = make_model(
        """net (float[1,3,12,12] x) => (float[1,5] y) {
            first = Conv<pads = [1, 1, 1, 1]>(x, w, b)
            active = LeakyRelu(first)
            second = Conv<pads = [1, 1, 1, 1], group = 8>(active, d)
            gate = Sigmoid(second)
            gated = Mul(gate, active)
            sum = Add(gated, first)
            both = Concat<axis = 1>(sum, second)
            small = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(both)
            pooled = GlobalAveragePool(small)
            row = Flatten(pooled)
            hidden = MatMul(row, m)
            y = Gemm<transB = 1>(hidden, g, h)
        }""",
        {name: data.normal(*shape, scale=0.3) for name, shape in shapes.items()},
    )
    samples = [{"x": data.normal(1, 3, 12, 12)} for _ in range(4)]
    path = folder / "quantised.onnx"
    options = {"per_channel": True, "reduce_range": True}
    if style == "dynamic":
        quantization.quantize_dynamic(model, path, weight_type=quantization.QuantType.QUInt8, **options)
    else:
        reader = SimpleNamespace(get_next=partial(next, iter(samples), None))
        layout, unsigned_type = quantization.QuantFormat[style], quantization.QuantType.QUInt8
        quantization.quantize_static(model, path, reader, layout, activation_type=unsigned_type, **options)
    return onnx.load(path), samples[0]


@pytest.mark.parametrize("style", ["dynamic", "QOperator", "QDQ"])
def test_files_from_a_real_quantiser(mlpack, style):
    mlpack.check(*quantised_by_onnx_runtime(mlpack.folder, style), tolerance=1e-5)
