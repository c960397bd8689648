"""Whole TFLite models: signatures, state, control flow, forms of weights, quantised ports and refusals."""

import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from harness import BUILD, ROOT, assert_agree, execute
from tflite_models import (
    RESOURCE,
    SAME,
    VALID,
    Graph,
    Model,
    check,
    lite,
    micro,
    optimised,
    random_array,
    xnnpack,
)

NATIVE = ("--target", "native")
RANDOM = np.random.default_rng(2)


def handle(graph, name):
    return graph.node("VAR_HANDLE", [], [graph.tensor((), RESOURCE)], options="VarHandle", sharedName=name)


def read(graph, variable, shape=(3,)):
    return graph.node("READ_VARIABLE", [variable], [graph.tensor(shape)])


def accumulate(graph, name, x):
    variable = handle(graph, name)
    total = graph.apply("ADD", [read(graph, variable), x], options="Add")
    graph.node("ASSIGN_VARIABLE", [variable, total], [])
    return total


def quantised_identity():
    model = Model()
    x = model.main.input((6,), "int8", (0.25, -3), name="x")
    model.main.output(
        model.main.node("RESHAPE", [x, [6]], [model.main.tensor((6,), "int8", (0.25, -3), "y")])
    )
    return model


def test_quantised_ports_are_described_and_fed_from_floats(mlpack):
    package = mlpack.build(quantised_identity().save(mlpack.folder / "m.tflite"), *NATIVE)
    function = mlpack.manifest(package)["functions"][0]
    for port in function["inputs"] + function["outputs"]:
        assert port["quantization"] == {"scale": 0.25, "zero_point": -3}
    assert "x: scale 0.25, zero point -3" in mlpack("inspect", package).stdout
    header = (mlpack.unpack(package) / "include/m.h").read_text()
    assert float(re.search(r"M_PREDICT_IN_X_SCALE (\S+)f", header)[1]) == 0.25
    assert "M_PREDICT_OUT_Y_ZERO_POINT (-3)" in header
    reals = np.float32([0, 0.125, -0.625, 1.1, 1e9, -1e9])
    assert mlpack.run(package, {"x": reals})["y"].tolist() == [-3, -2, -6, 1, 127, -128]
    assert mlpack.run(package, {"x": np.int8(range(6))})["y"].tolist() == list(range(6))
    np.save(mlpack.folder / "short.npy", reals[:5])
    assert "must be i8[6], but is f32[5]" in mlpack("run", package, "-i", "short.npy", status=1).stderr


def test_each_signature_is_a_function(mlpack):
    model = Model()
    for key, graph, name in [("negate", model.main, "NEG"), ("square", Graph(model), "SQUARE")]:
        graph.give(name, [graph.input((3,))])
        model.sign(key, graph, ["x"], ["y"])
    x = np.float32([1, -2, 3])
    np.savez(mlpack.folder / "call.npz", x=x, y=x * x)
    package = mlpack.build(
        model.save(mlpack.folder / "m.tflite"), *NATIVE, "--test-vector", "square=call.npz"
    )
    origins = {test["function"]: test["origin"] for test in mlpack.manifest(package)["tests"]}
    assert origins == {"negate": "seeded", "square": "user"}
    assert_agree(mlpack.run(package, {"x": x}, "negate"), {"y": -x})
    assert_agree(mlpack.run(package, {"x": x}, "square"), {"y": x * x})
    mlpack("verify", package)


def test_variables_branches_and_loops(mlpack):
    model = Model()
    g = model.main
    start, grow, keep, holds, body = (Graph(model) for _ in range(5))
    start.node("ASSIGN_VARIABLE", [handle(start, "total"), np.float32([1, -2, 3])], [])
    grow.output(accumulate(grow, "total", grow.input((3,))))
    keep.give("NEG", [keep.input((3,))])
    holds.give("LESS", [holds.input((1,), "int32"), [3]], dtype="bool")
    holds.input((3,))
    body.give("ADD", [body.input((1,), "int32"), [1]], options="Add")
    body.output(accumulate(body, "trips", body.input((3,))))
    start.node("ASSIGN_VARIABLE", [handle(start, "trips"), np.zeros(3, np.float32)], [])

    g.node("CALL_ONCE", [], [], options="CallOnce", initSubgraphIndex=start.index)
    x = g.input((3,))
    branches = {"thenSubgraphIndex": grow.index, "elseSubgraphIndex": keep.index}
    chosen = g.give("IF", [g.input((1,), "bool"), x], (3,), "float32", options="If", **branches)
    results = [g.tensor((1,), "int32"), g.tensor((3,))]
    loop = {"condSubgraphIndex": holds.index, "bodySubgraphIndex": body.index}
    g.node("WHILE", [g.input((1,), "int32"), chosen], results, options="While", **loop)
    g.output(*results, read(g, handle(g, "total")))
    check(mlpack, model, lite, *NATIVE, calls=8)


def test_a_free_dimension(mlpack):
    model = Model()
    x = model.main.input((1, 1, 4), "int8", (0.1, 3), name="x", shapeSignature=[1, -1, 4])
    model.main.give("MEAN", [x, [1]], (1, 4), quantization=(0.06, -2), options="Reducer")
    path = model.save(mlpack.folder / "m.tflite")
    assert "--shape x=1xNx4" in mlpack("build", path, status=1).stderr
    package = mlpack.build(path, *NATIVE, "--shape", "x=1x1..40x4")
    for length in (1, 7, 32):
        model.main.table.tensors[0].shape = [1, length, 4]
        given = random_array(RANDOM, (1, length, 4), "int8")
        wanted = micro(model.save(mlpack.folder / "fixed.tflite"))([given])
        assert_agree(mlpack.run(package, {"x": given}), {"MEAN_0": wanted[0]})


def test_weights_that_are_half_sparse_packed_or_hybrid(mlpack):
    model = Model()
    g = model.main
    x = g.input((2, 4), name="x")
    dense = np.float32([[1, 2, 0, 0], [3, 4, 0, 0], [0, 0, 5, 6], [0, 0, 7, -8]])

    def listed(*values):
        return schema.Uint8VectorT(list(values))

    levels = [schema.DimensionMetadataT(0, 2) for _ in range(4)]
    levels[1] = schema.DimensionMetadataT(1, 0, 3, listed(0, 1, 2), 3, listed(0, 1))
    sparsity = schema.SparsityParametersT([0, 1, 2, 3], [0, 1], levels)
    sparse = g.tensor((4, 4), buffer=g.buffer(dense[dense != 0]), sparsity=sparsity)
    nibbles = dense.astype(np.int8).view(np.uint8).ravel() & 15
    forms = [
        g.apply("DEQUANTIZE", [g.constant(dense.astype(np.float16))], dtype="float32"),
        g.apply("DENSIFY", [sparse]),
        g.tensor((4, 4), "int4", (1.0, 0), buffer=g.buffer(nibbles[::2] | nibbles[1::2] << 4)),
        g.constant((dense * [[1], [2], [4], [8]]).astype(np.int8), ([1, 1 / 2, 1 / 4, 1 / 8], 0)),
    ]
    for weights in forms:
        g.give("FULLY_CONNECTED", [x, weights, None])
    given = random_array(RANDOM, (2, 4), "float32")
    results = mlpack.run(mlpack.build(model.save(mlpack.folder / "m.tflite"), *NATIVE), {"x": given})
    assert_agree(results, {f"FULLY_CONNECTED_{i}": given @ dense.T for i in range(4)}, 1e-6)


def test_mediapipes_transposed_convolution(mlpack):
    model = Model()
    x = model.main.input((1, 6, 6, 3))
    for padding, taps, size in [(SAME, 2, 12), (VALID, 3, 13)]:
        layer = [random_array(RANDOM, shape, "float32") for shape in [(5, taps, taps, 3), (5,)]]
        options = np.int32([padding + 1, 2, 2]).tobytes()
        model.main.give("Convolution2DTransposeBias", [x, *layer], (1, size, size, 5), custom=options)
    check(mlpack, model, xnnpack, *NATIVE)


@pytest.mark.parametrize("regular", [False, True])
def test_detection(mlpack, regular):
    model = Model()
    g = model.main
    inputs = [g.input((1, 60, 4)), g.input((1, 60, 4)), RANDOM.uniform(0.3, 0.7, (60, 4)).astype(np.float32)]
    outputs = [g.tensor(shape) for shape in [(1, 3, 4), (1, 3), (1, 3), (1,)]]
    options = {"max_detections": 3, "max_classes_per_detection": 1, "num_classes": 3}
    options |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.4, "use_regular_nms": regular}
    options |= {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    g.node("TFLite_Detection_PostProcess", inputs, outputs, custom=flexbuffers.Dumps(options))
    g.output(*outputs)
    check(mlpack, model, lite, *NATIVE, calls=10)


def refusal(mlpack, model):
    return mlpack("build", model.save(mlpack.folder / "m.tflite"), status=1).stderr


def test_one_error_lists_every_node_that_cannot_be_compiled(mlpack):
    model = Model()
    g = model.main
    x = g.input((2, 3))
    g.give("FlexErf", [g.apply("LSH_PROJECTION", [x])], custom=b"")
    g.give("ADD", [x, g.input((5,))])
    g.give("RESHAPE", [x, g.input((2,), "int32", name="shape")])
    g.give("NEG", [x], dtype="string")
    message = refusal(mlpack, model)
    for words in [
        "node 0 (LSH_PROJECTION",
        "TFLITE_BUILTINS",
        "node 2 (ADD",
        '"shape" must be known',
        "string",
    ]:
        assert words in message


def test_signatures_that_share_a_variable_are_refused(mlpack):
    model = Model()
    for key, graph in [("first", model.main), ("second", Graph(model))]:
        graph.output(accumulate(graph, "total", graph.input((3,))))
        model.sign(key, graph, ["x"], ["y"])
    assert "cannot share state" in refusal(mlpack, model)


def test_a_subgraph_that_calls_itself_is_refused(mlpack):
    model = Model()
    model.main.give("WHILE", [model.main.input((1,), "bool")], options="While")
    assert "call themselves" in refusal(mlpack, model)


def test_damaged_files_are_refused(mlpack):
    path = quantised_identity().save(mlpack.folder / "m.tflite")
    whole = path.read_bytes()
    for length in range(0, len(whole) - 40, 37):
        path.write_bytes(whole[:length])
        cause = "cannot be read as a TFLite model" if length else "is empty"
        assert cause in mlpack("build", path, status=1).stderr
    model = quantised_identity()
    model.main.table.operators[0].inputs[0] = 99
    assert "refers to tensor 99" in refusal(mlpack, model)
    model = quantised_identity()
    model.file.buffers[1].data = [6]
    assert "has only 1 bytes" in refusal(mlpack, model)


def test_the_operator_page_is_current():
    generated = execute(BUILD / "bin/mlpk_tflite_operator_docs").stdout
    assert (ROOT / "docs/tflite-operators.md").read_text() == generated


def test_uint8_weights_beside_floats_are_signed_bytes(mlpack):
    weights = np.random.default_rng(0).integers(-127, 128, (5, 16)).astype(np.int8)
    model = Model()
    given = [model.main.input([1, 16]), model.main.constant(weights.view(np.uint8), (0.01, 0)), None]
    model.main.give("FULLY_CONNECTED", given, [1, 5], options="FullyConnected")
    check(mlpack, model, optimised, tolerance=2e-2)  # LiteRT also rounds the activations


def test_4_bit_results_saturate_at_4_bits(mlpack):
    model = Model()
    small = model.main.apply("QUANTIZE", [model.main.input([64])], dtype="int4", quantization=(0.05, 0))
    model.main.give("DEQUANTIZE", [small], dtype="float32")
    check(mlpack, model, lite)


def test_a_slice_whose_end_is_an_offset(mlpack):
    model = Model()
    x = model.main.input([10])
    for begin, offset, step in ((-3, 3, 1), (-8, 5, 2), (2, 4, 1), (7, -4, -1)):
        size = [len(range(0, offset, step))]
        model.main.give(
            "STRIDED_SLICE", [x, [begin], [offset], [step]], size, options="StridedSlice", offset=True
        )
    check(mlpack, model, lite)


def test_a_loop_that_fills_a_list_by_slices_that_follow_its_counter(mlpack):
    """As the converter writes a Keras layer that returns sequences."""
    model = Model()
    g = model.main
    holds, body = Graph(model), Graph(model)
    holds.give("LESS", [holds.input((1,), "int32"), [5]], dtype="bool")
    holds.input((5, 3))
    i, rows = body.input((1,), "int32"), body.input((5, 3))
    following = body.give("ADD", [i, [1]], options="Add")

    def pair(first, second):
        return body.apply("CONCATENATION", [first, [second]], (2,), options="Concatenation")

    def part(start, size):
        result = body.tensor((1, 3), shapeSignature=[-1, 3])
        return body.node("SLICE", [rows, start, size], [result], options="Slice")

    row = body.apply("TANH", [part(pair(i, 0), [1, 3])])
    parts = [part([0, 0], pair(i, -1)), row, part(pair(following, 0), [-1, -1])]
    body.give("CONCATENATION", parts, (5, 3), options="Concatenation")
    results = [g.tensor((1,), "int32"), g.tensor((5, 3))]
    loop = {"condSubgraphIndex": holds.index, "bodySubgraphIndex": body.index}
    g.node("WHILE", [[0], g.input((5, 3))], results, options="While", **loop)
    g.output(results[1])
    check(mlpack, model, lite, *NATIVE)
