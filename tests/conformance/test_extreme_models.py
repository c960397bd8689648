"""Small models with extreme numbers in them. Each is built or refused within the caps on memory and time."""

import numpy as np
import pytest
from harness import make_model, onnx_runtime
from onnx import TensorProto, helper


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def graph_of(nodes, inputs, weights=None, domain=None):
    """For what is too long for ONNX's text syntax. The last node gives the output."""
    model = make_model(f"g ({inputs}) => ({nodes[-1].output[0]}) {{}}", weights, opset=18)
    model.graph.node.extend(nodes)
    if domain:
        model.opset_import.append(helper.make_opsetid(domain, 3))
    return model


def doubled(times, axis=0):
    return " ".join(f"k{i + 1} = Concat<axis={axis}>(k{i}, k{i})" for i in range(times))


def forest_with_shared_nodes(count):
    leaves = [count, count + 1]
    node = helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        nodes_treeids=[0] * (count + 2),
        nodes_nodeids=range(count + 2),
        nodes_featureids=[0] * (count + 2),
        nodes_modes=["BRANCH_LEQ"] * count + ["LEAF"] * 2,
        nodes_values=np.arange(count + 2.0),
        nodes_truenodeids=[*range(1, count + 1), 0, 0],
        nodes_falsenodeids=[*range(2, count + 2), 0, 0],
        target_treeids=[0, 0],
        target_nodeids=leaves,
        target_ids=[0, 0],
        target_weights=[1.0, 2.0],
        n_targets=1,
    )
    return graph_of([node], "float[1,1] x", domain="ai.onnx.ml")


def loop_that_fills_sequences(count):
    def sequences(prefix):
        return [
            helper.make_tensor_sequence_value_info(f"{prefix}{i}", TensorProto.FLOAT, None)
            for i in range(count)
        ]

    trip, go = (
        helper.make_value_info("trip", helper.TypeProto()),
        helper.make_value_info("go", helper.TypeProto()),
    )
    appends = [helper.make_node("SequenceInsert", [f"i{i}", "x"], [f"o{i}"]) for i in range(count)]
    body = helper.make_graph(appends, "body", [trip, go, *sequences("i")], [go, *sequences("o")])
    nodes = [
        helper.make_node("SequenceEmpty", [], ["e"]),
        helper.make_node("Loop", ["n", "", *["e"] * count], [f"s{i}" for i in range(count)], body=body),
        helper.make_node("SequenceLength", ["s0"], ["y"]),
    ]
    return graph_of(nodes, "float[1] x", {"n": 2})


def many_unknown_shapes(count):
    nodes = [helper.make_node("Neg", [f"a{i}"], [f"a{i + 1}"]) for i in range(count)]
    nodes += [helper.make_node("Reshape", ["x", f"a{count}"], [f"r{i}"]) for i in range(count)]
    nodes.append(helper.make_node("Sum", [f"r{i}" for i in range(count)], ["y"]))
    return graph_of(nodes, "float[4] x, int64[1] a0")


def long_chains_of_formulas(count):
    text = "z = NonZero(x) n = Size(z)"
    for j in range(count):
        text += f" a{j}_0 = Add(n, k)"
        for i in range(7):
            text += f" b{j}_{i} = Div(a{j}_{i}, m) c{j}_{i} = Sub(n, b{j}_{i}) a{j}_{i + 1} = Abs(c{j}_{i})"
    text += f" a = Max({', '.join(f'a{j}_7' for j in range(count))}) s = ReduceMax(a) y = ConstantOfShape(s)"
    return make_model(f"g (float[100000] x) => (y) {{ {text} }}", {"k": np.arange(256), "m": 7})


def long_name_on_many_items():
    nodes = [
        helper.make_node("SplitToSequence", ["x"], ["s"]),
        helper.make_node("SequenceErase", ["s"], ["e"], name="n" * 100_000),
        helper.make_node("SequenceLength", ["e"], ["y"]),
    ]
    return graph_of(nodes, "float[65536] x")


FAR = 2**29
BUILT = {
    "a padded pool": lambda: make_model(
        f"g (float[1,1,4] x) => (y) {{ y = MaxPool<kernel_shape=[2], pads=[{2**31 - 1},0]>(x) }}"
    ),
    "many empty matrices": lambda: make_model(
        "g (float[1,0] x) => (y) { y = MatMul(x, w) }", {"w": ones(2**40, 0, 4)}
    ),
    "a dilated 3x3 convolution": lambda: make_model(
        f"g (float[64,16,4,4] x) => (y) {{ y = Conv<dilations={[FAR] * 2}, pads={[FAR] * 4}>(x, w) }}",
        {"w": ones(16, 16, 3, 3)},
    ),
    "a forest with shared nodes": lambda: forest_with_shared_nodes(200_000),
    "a loop that fills many sequences": lambda: loop_that_fills_sequences(30_000),
}
REFUSED = {
    "importing it takes more": [long_name_on_many_items, lambda: many_unknown_shapes(30_000)],
    "working out its shapes takes more": [lambda: long_chains_of_formulas(100)],
    "packing its weights takes more": [
        lambda: make_model(
            f"g (float[1,1] x) => (y) {{ {doubled(25)} y = MatMul(x, k25) }}", {"k0": ones(1, 1, 1)}
        ),
        lambda: make_model(
            f"g (float[1,{2**31},1] x, float[1,{2**31},3] w) => (y) {{ y = Conv<pads=[1,1]>(x, w) }}"
        ),
    ],
}


@pytest.mark.parametrize("case", BUILT)
def test_it_is_built(capped, case):
    assert "built" in capped.build(BUILT[case](), "--no-vectors")


@pytest.mark.parametrize(("cause", "make"), [(cause, make) for cause in REFUSED for make in REFUSED[cause]])
def test_it_is_refused(capped, cause, make):
    assert cause in capped.refusal(make(), "--no-vectors")


@pytest.mark.parametrize(
    "node", ["Compress(data, all)", "DequantizeLinear(bytes, one, zeros)", "Resize(data, , data)"]
)
def test_a_large_folded_operand_is_not_widened(capped, node):
    text = f"""g (uint8[4] bytes) => (y) {{
        data = ConstantOfShape(n)
        all = ConstantOfShape<value = bool[1] {{1}}>(more)
        zeros = ConstantOfShape<value = uint8[1] {{0}}>(more)
        z = {node}
        y = Unknown(z) }}"""
    weights = {
        "n": [200_000_000 if "Compress" in node else 60_000_000],
        "more": [200_000_000],
        "one": np.float32(1),
    }
    assert "error: " in capped.refusal(make_model(text, weights))


@pytest.mark.parametrize("channels_last", [False, True])
def test_the_gaps_of_a_dilation_take_no_workspace(capped, mlpack, channels_last):
    """All taps but the middle one fall into the padding."""
    x = np.arange(90, dtype=np.float32).reshape((1, 30, 3) if channels_last else (1, 3, 30))
    turn = f"t = Transpose<perm={[0, 2, 1] if channels_last else [0, 1, 2]}>(x)"
    conv = f"y = Conv<dilations=[{FAR}], pads=[{FAR},{FAR}]>(t, w)"
    text = f"g (float{list(x.shape)} x) => (y) {{ {turn} {conv} }}"
    weights = np.arange(18, dtype=np.float32).reshape(2, 3, 3)
    y = capped.run(make_model(text, {"w": weights}), {"x": x})
    np.testing.assert_array_equal(y[0], weights[:, :, 1] @ (x[0].T if channels_last else x[0]))
    assert mlpack.manifest("model.mlpk")["functions"][0]["workspace_bytes"] < 4096


@pytest.mark.parametrize("depth", [30_000, 70_000])
def test_a_sum_that_the_model_spells_in_floats_does_not_wrap(capped, depth):
    model = make_model(
        f"""g (uint8[1,{depth}] x) => (y) {{
            a = DequantizeLinear(x, scale)  b = DequantizeLinear(w, scale)  y = MatMul(a, b) }}""",
        {"w": np.full((depth, 1), 127, np.int8), "scale": np.float32(2**-7)},
    )
    y = capped.run(model, {"x": np.full((1, depth), 255, np.uint8)})
    np.testing.assert_allclose(y, [[depth * 255 * 127 * 2**-14]], rtol=1e-3)


@pytest.mark.parametrize("length", [1, 2, 4])
def test_arithmetic_on_a_size_wraps(capped, length):
    model = make_model(
        "g (float[n] x) => (bool[1] y) { n = Shape(x) p = Mul(n, k) q = Sub(p, five) c = Less(q, zero)"
        " i = Cast<to=7>(c) e = ConstantOfShape(i) s = Shape(e) y = Cast<to=9>(s) }",
        {"k": [3 * 2**61], "five": [5], "zero": [0]},
    )
    inputs = {"x": np.zeros(length, np.float32)}
    assert capped.run(model, inputs, "--dim", "n=1..8") == onnx_runtime(model, inputs)["y"]
