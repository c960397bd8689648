"""Weights of 16 bits or fewer stay that narrow in the package, and give their values on every processor."""

import ml_dtypes
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from everywhere import agree_everywhere, kernels_of, weights_bytes
from harness import assert_agree, make_model, onnx_runtime
from nodes import MICROSOFT, Data, const, free, node, side_by_side
from onnx import TensorProto
from tflite_models import Model, lite, xnnpack

PADDING = 2048  # bytes between constants, and of small ones


def assert_as_small(mlpack, package, stored_bytes):
    assert weights_bytes(mlpack, package) <= 1.1 * stored_bytes + PADDING


def stored_bytes_of(model):
    return sum(len(tensor.raw_data) for tensor in model.graph.initializer)


def narrow_network(dtype):
    """A convolution, a depthwise one, products of many rows and of one, and a tied embedding."""
    data = Data()
    shapes = {
        "conv": (48, 16, 3, 3),
        "each": (48, 1, 3, 3),
        "dense": (48, 96),
        "row": (80, 96),
        "table": (400, 96),
    }
    weights, lines = {}, []
    for name, shape in shapes.items():
        if np.dtype(dtype).kind in "iu":
            axis = int(name == "dense")
            weights[f"{name}_stored"] = data.integers(0, 120, *shape, dtype=dtype)
            weights[f"{name}_scale"] = data.uniform(0.001, 0.003, shape[axis])
            weights[f"{name}_zero"] = data.integers(50, 70, shape[axis], dtype=dtype)
            lines.append(f"{name} = DequantizeLinear<axis={axis}>({name}_stored, {name}_scale, {name}_zero)")
        else:
            weights[f"{name}_stored"] = data.normal(*shape, scale=0.1).astype(dtype)
            lines.append(f"{name} = Cast<to={TensorProto.FLOAT}>({name}_stored)")
    text = f"""narrow (float[1,16,5,7] x, int64[35] ids) => (float[35,400] logits, float[1,80] pooled) {{
        {" ".join(lines)}
        wide = Conv<pads=[1,1,1,1]>(x, conv)
        mixed = Conv<pads=[1,1,1,1], group=48>(wide, each)
        flat = Flatten<axis=2>(mixed)
        pixels = Transpose(flat)
        product = MatMul(pixels, dense)
        looked_up = Gather(table, ids)
        hidden = Add(product, looked_up)
        tied = Transpose(table)
        logits = MatMul(hidden, tied)
        mean = ReduceMean<axes=[0]>(hidden)
        pooled = Gemm<transB=1>(mean, row)
    }}"""
    return make_model(text, weights), {"x": data.normal(1, 16, 5, 7), "ids": data.integers(-400, 400, 35)}


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int8, np.uint8])
def test_weights_stay_as_the_file_has_them(mlpack, dtype):
    model, inputs = narrow_network(dtype)
    package = agree_everywhere(mlpack, model, inputs, onnx_runtime(model, inputs))
    assert_as_small(mlpack, package, stored_bytes_of(model))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("stored", ["table", "head"])
def test_a_tied_embedding_is_stored_once_whichever_way_it_lies(mlpack, dtype, stored):
    kind = {np.float32: "float", np.float16: "float16"}[dtype]
    table = Data().integers(-3, 4, 1001, 72).astype(dtype)
    model = make_model(
        f"""tied (int64[1,7] ids) => ({kind}[1,7,1001] y) {{
            {"head = Transpose(table)" if stored == "table" else "table = Transpose(head)"}
            rows = Gather(table, ids)
            y = MatMul(rows, head)
        }}""",
        {stored: table if stored == "table" else table.T.copy()},
    )
    package = mlpack.check(model, {"ids": np.array([[0, 15, 16, 999, 1000, -1, -1001]])})
    assert_as_small(mlpack, package, stored_bytes_of(model))


def nbits(data, x, bits, block, columns, zeros=None, **attributes):
    depth = getattr(x, "array", x).shape[-1]
    blocks = -(-depth // block)
    packed = data.integers(0, 256, columns, blocks, block * bits // 8, dtype=np.uint8)
    operands = [x, const(packed), const(data.uniform(-0.1, 0.1, columns, blocks))]
    if zeros == "packed":
        operands.append(const(data.integers(0, 256, columns, -(-blocks * bits // 8), dtype=np.uint8)))
    if zeros == "float":
        operands.append(const(data.uniform(5, 10, columns, blocks)))
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return node("MatMulNBits", *operands, domain=MICROSOFT, **sizes, **attributes)


def whole_steps(data, *shape):
    """Each run of 16 reaches 127 steps, so that rounding it to bytes changes nothing."""
    x = data.integers(-127, 128, *shape).astype(np.float32)
    x[..., ::16] = 127
    return x / 64


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_blocks_of_few_bits(mlpack, bits, level):
    data = Data()
    forms = [
        (whole_steps(data, 1, 256), 32, 80, None),
        (whole_steps(data, 13, 256), 32, 77, "packed"),
        (whole_steps(data, 2, 3, 384), 128, 48, "packed"),
        (whole_steps(data, 5, 96), 16, 64, "float" if bits == 4 else None),
        (whole_steps(data, 4, 200), 64, 32, None),  # the last block is short
    ]
    model, inputs, _ = side_by_side(
        [nbits(data, x, bits, *form, accuracy_level=level) for x, *form in forms], 21
    )
    package = agree_everywhere(mlpack, model, inputs, onnx_runtime(model, inputs))
    assert_as_small(mlpack, package, stored_bytes_of(model))
    assert ("qmatmul" in kernels_of(mlpack, package)) == (level == 4)


def test_activations_are_rounded_to_bytes_only_where_the_model_allows(mlpack):
    data = Data()
    x = data.normal(9, 128)
    exact, rounded = (nbits(Data(), free(x, 0), 4, 32, 40, accuracy_level=level) for level in (1, 4))
    model, inputs, flags = side_by_side([exact, rounded], 21)
    first, second = mlpack.run(mlpack.build(model, *flags), inputs).values()
    wanted, peer = onnx_runtime(model, inputs).values()
    assert_agree({"y": first}, {"y": wanted})
    assert 0 < np.linalg.norm(second - wanted) < 1.05 * np.linalg.norm(peer - wanted)


def nibbles(graph, values, quantization=None):
    flat = values.reshape(-1).astype(np.uint8) & 15
    return graph.tensor(values.shape, "int4", quantization, buffer=graph.buffer(flat[::2] | flat[1::2] << 4))


def check_tflite(mlpack, model, oracle, x, stored_bytes):
    path = model.save(mlpack.folder / "model.tflite")
    [expected] = oracle(path)([x])
    package = agree_everywhere(mlpack, path, {"x": x}, {"FULLY_CONNECTED_0": expected})
    assert_as_small(mlpack, package, stored_bytes)


@pytest.mark.parametrize("rows", [1, 5])
def test_tflite_weights_in_blocks(mlpack, rows):
    data, model = Data(), Model()
    graph = model.main
    weights = nibbles(graph, data.integers(-8, 8, 160, 256))
    scales = graph.constant((data.integers(1, 99, 160, 8) / 1024).astype(np.float16))
    graph.table.tensors[weights.index].quantization = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=schema.BlockwiseQuantizationT(scales.index, -1, 32),
    )
    graph.give(
        "FULLY_CONNECTED",
        [graph.input((rows, 256), name="x"), weights],
        (rows, 160),
        options="FullyConnected",
    )
    # XNNPACK rounds the input to 255 steps of its range, which these are already.
    x = data.integers(-128, 128, rows, 256).astype(np.float32)
    x[:, :2] = -128, 127
    check_tflite(mlpack, model, xnnpack, x, 160 * (128 + 16))


def test_tflite_integer_layers_with_weights_of_four_bits(mlpack):
    data, model = Data(), Model()
    graph = model.main
    x = graph.input((1, 6, 5, 32), "int8", (0.05, 3), name="x")
    filters = nibbles(graph, data.integers(-7, 8, 64, 3, 3, 32), (data.uniform(0.01, 0.02, 64), 0))
    bias = graph.constant(data.integers(-99, 99, 64, dtype=np.int32))
    window = {"options": "Conv2D", "strideW": 1, "strideH": 1}
    wide = graph.apply("CONV_2D", [x, filters, bias], (1, 6, 5, 64), quantization=(0.1, -5), **window)
    weights = nibbles(graph, data.integers(-7, 8, 48, 1920), (0.004, 0))
    graph.give("FULLY_CONNECTED", [wide, weights], (1, 48), quantization=(0.1, 2), options="FullyConnected")
    stored_bytes = (64 * 9 * 32 + 48 * 1920) // 2
    check_tflite(mlpack, model, lite, data.integers(-128, 128, 1, 6, 5, 32, dtype=np.int8), stored_bytes)
