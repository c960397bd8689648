"""Both sides of each limit on models in docs/limits.md, under a cap on memory."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from harness import make_model, onnx_runtime
from onnx import TensorProto, helper, numpy_helper
from tflite_models import Graph, Model

X = np.float32([1, -2])
LOCAL = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'


def field(number, content):
    """Protobuf's own writers refuse to nest deeply."""
    content = content if isinstance(content, bytes) else content.SerializeToString()
    head = bytearray()
    for value in (number << 3 | 2, len(content)):
        while value >= 0x80:
            head.append(value & 0x7F | 0x80)
            value >>= 7
        head.append(value)
    return bytes(head) + content


def with_graph(graph):
    return field(8, helper.make_opsetid("", 17)) + field(7, graph)


def doubling(times, body="y = Neg(x)"):
    """A model whose functions run `body` 2 ** times times."""
    calls = [f"{LOCAL} F{i + 1} (x) => (y) {{ t = local.F{i}(x) y = local.F{i}(t) }}" for i in range(times)]
    functions = "".join([f"{LOCAL} F0 (x) => (y) {{ {body} }}", *calls])
    return make_model(f"g (float[2] x) => (y) {{ y = local.F{times}(x) }} {functions}")


def negation(shape):
    return make_model(f"g (float{list(shape)} x) => (y) {{ y = Neg(x) }}")


def lite_negation(shape):
    model = Model()
    model.main.give("NEG", [model.main.input(shape, name="x")])
    return model


@pytest.mark.parametrize("make", [negation, lite_negation])
def test_rank(capped, make):
    x = X.reshape([1] * 63 + [2])
    np.testing.assert_array_equal(capped.run(make(x.shape), {"x": x}), -x)
    assert "has 65 axes, and the limit is 64" in capped.refusal(make([1] * 65))


def test_the_rank_of_a_result(capped):
    model = make_model("g (float[2] x) => (y) { y = Unsqueeze(x, axes) }", {"axes": np.arange(64)})
    assert "has 65 axes, and the limit is 64" in capped.refusal(model)


@pytest.mark.parametrize("make", [negation, lite_negation])
def test_tensor_bytes(capped, make):
    assert "no test vectors" in capped.build(make([2**23, 2**23]))
    for shape in ([2**23, 2**23 + 1], [2**30] * 3, [0, 2**30, 2**30, 2**30]):
        assert f"is too large: the limit is {2**48} bytes" in capped.refusal(make(shape))


@pytest.mark.parametrize("attributes", ["strides = [{}]", "pads = [{0}, 0], strides = [2147483647]"])
def test_windows(capped, attributes):
    def make(size):
        text = f"g (float[1,1,2] x) => (y) {{ y = Conv<{attributes.format(size)}>(x, w) }}"
        return make_model(text, {"w": np.float32([[[3]]])})

    assert capped.run(make(2**31 - 1), {"x": X.reshape(1, 1, 2)}).ravel()[-1] == 3
    assert "2147483647" in capped.refusal(make(2**31))


def test_the_span_of_a_window(capped):
    def make(dilation):
        window = f"kernel_shape = [3], dilations = [{dilation}], pads = [0, {2 * dilation}]"
        return make_model(f"g (float[1,1,2] x) => (y) {{ y = MaxPool<{window}>(x) }}")

    assert capped.run(make(2**30 - 1), {"x": X.reshape(1, 1, 2)}).ravel().tolist() == [1, -2]
    assert f"the span {2**31 + 1}" in capped.refusal(make(2**30))


def test_inputs(capped):
    def make(count):
        return make_model(f"g ({', '.join(f'float x{i}' for i in range(count))}) => (y) {{ y = Neg(x1023) }}")

    capped.build(make(1024))
    assert len(capped.mlpack.manifest("model.mlpk")["functions"][0]["inputs"]) == 1024
    assert "more than 1024 inputs" in capped.refusal(make(1025))


def test_outputs(capped):
    def make(count):
        names = ", ".join(f"y{i}" for i in range(count))
        return make_model(f"g (float[{count}] x) => ({names}) {{ {names} = Split(x) }}")

    assert capped.interpret(make(1024), {"x": np.ones(1024, np.float32)}).tolist() == [1]
    assert "more than 1024 outputs" in capped.refusal(make(1025))


def test_signatures(capped):
    def make(count):
        model = lite_negation([2])
        for index in range(count):
            model.sign(f"f{index}", model.main, ["x"], ["y"])
        return model

    assert capped.interpret(make(256), {"x": X}).tolist() == [-1, 2]
    assert "257 signatures, and the limit is 256" in capped.refusal(make(257))


def nested_functions(depth):
    calls = [f"{LOCAL} F{i + 1} (x) => (y) {{ y = local.F{i}(x) }}" for i in range(1, depth)]
    functions = "".join([f"{LOCAL} F1 (x) => (y) {{ y = Neg(x) }}", *calls])
    return make_model(f"g (bool c, float[2] x) => (y) {{ y = local.F{depth}(x) }} {functions}")


def nested_branches(depth):
    def giving(node):
        return field(1, node) + field(12, field(1, b"y"))

    graph = giving(helper.make_node("Neg", ["x"], ["y"]))
    other = giving(helper.make_node("Abs", ["x"], ["y"]))
    for _ in range(depth):
        node = helper.make_node("If", ["c"], ["y"]).SerializeToString()
        for name, branch in [(b"then_branch", graph), (b"else_branch", other)]:
            node += field(5, field(1, name) + field(6, branch))
        graph = giving(node)
    ports = make_model("g (bool c, float[2] x) => (y) { y = Neg(x) }").graph.input
    return with_graph(graph + b"".join(field(11, port) for port in ports))


def lite_branches(depth, calls_twice=False):
    model = Model()
    graphs = [model.main, *(Graph(model) for _ in range(depth + 1))]
    for index, graph in enumerate(graphs):
        c, x = graph.input((), "bool", name="c"), graph.input((2,), name="x")
        if index >= depth:
            graph.give("NEG" if index == depth else "ABS", [x])
            continue
        branches = {
            "thenSubgraphIndex": index + 1,
            "elseSubgraphIndex": index + 1 if calls_twice else depth + 1,
        }
        graph.give("IF", [c, c, x], (2,), "float32", options="If", **branches)
    return model


@pytest.mark.parametrize("make", [nested_functions, nested_branches, lite_branches])
def test_nesting(capped, make):
    assert capped.run(make(100), {"c": np.array(True), "x": X}).tolist() == [-1, 2]
    assert "nested more than 100 deep" in capped.refusal(make(101))


def test_subgraphs_that_are_nested_far_too_deep(capped):
    assert "more than 400 deep" in capped.refusal(nested_branches(2000))


def test_the_nesting_of_types(capped):
    def make(depth):
        kind = b""
        for _ in range(depth):
            kind = field(4, field(1, kind))
        graph = negation([2]).graph
        graph.ClearField("output")
        return with_graph(graph.SerializeToString() + field(12, field(1, b"y") + field(2, kind)))

    assert capped.interpret(make(198), {"x": X}).tolist() == [-1, 2]
    assert "more than 400 deep" in capped.refusal(make(199))


def test_nodes(capped):
    assert capped.interpret(doubling(15, "y = Identity(x)"), {"x": X}).tolist() == [1, -2]
    for times in (16, 90):
        assert "nodes, which is the limit" in capped.refusal(doubling(times, "y = Identity(x)"))


def test_the_nodes_of_subgraphs_that_are_called_twice(capped):
    inputs = {"c": True, "x": X}
    assert capped.interpret(lite_branches(10, calls_twice=True), inputs).tolist() == [-1, 2]
    assert "the limit for its size" in capped.refusal(lite_branches(90, calls_twice=True))


def test_a_large_file_may_have_more_nodes(capped):
    count = 2**17 + 1000
    model = make_model(f"g (float[2] v0) => (v{count}) {{ v1 = Neg(v0) }}")
    for i in range(1, count):
        model.graph.node.add(op_type="Identity", input=[f"v{i}"], output=[f"v{i + 1}"])
    assert capped.interpret(model, {"v0": X}).tolist() == [-1, 2]


def test_what_inlining_copies(capped):
    body = f"c = Constant<value_floats = {[1.0] * 16384}>() n = Size(c) u = Cast<to = 1>(n) y = Min(x, u)"
    assert capped.interpret(doubling(10, body), {"x": X}).tolist() == [1, -2]
    assert "importing it takes more than" in capped.refusal(doubling(12, body))


def test_lists(capped):
    def make(length):
        text = """g (float[2] x) => (y) {
          axes = ConstantOfShape<value = int64[1] {0}>(length) y = ReduceSum<keepdims = 0>(x, axes) }"""
        return make_model(text, {"length": [length]})

    assert capped.interpret(make(65536), {"x": X}) == -1
    assert "65537 items, and the limit is 65536" in capped.refusal(make(65537))


def test_sequences(capped):
    def make(length):
        nodes = "s = SplitToSequence(x) t = SequenceErase(s) y = SequenceLength(t)"
        return make_model(f"g (float[{length}] x) => (y) {{ {nodes} }}")

    assert capped.interpret(make(65536), {"x": np.zeros(65536, np.float32)}) == 65535
    assert "65537 items, and the limit is 65536" in capped.refusal(make(65537))


def test_a_sequence_that_is_spelled_out(capped):
    def make(length):
        nodes = f"s = SequenceConstruct({', '.join(['x'] * length)}) y = SequenceLength(s)"
        return make_model(f"g (float[2] x) => (y) {{ {nodes} }}")

    assert capped.interpret(make(65536), {"x": X}) == 65536
    assert "65537 items, and the limit is 65536" in capped.refusal(make(65537))


def test_unrolled_trips(capped):
    def make(trips):
        text = """g (float[1] x) => (y) {
          y = Loop(trips, , x) <body = b (int64 i, bool k, float[] v) => (k, w) {
            w = Concat<axis = 0>(x, v) }> }"""
        return make_model(text, {"trips": trips})

    assert capped.interpret(make(4096), {"x": X[:1]}).tolist() == [1] * 4097
    assert "more than 4096 trips" in capped.refusal(make(4097))


def test_einsum_operands(capped):
    def make(count):
        node = f'Einsum<equation = "{",".join("i" * count)}->i">({", ".join("x" * count)})'
        return make_model(f"g (float[2] x) => (y) {{ y = {node} }}")

    assert capped.interpret(make(32), {"x": X}).tolist() == [1, 2**32]
    assert "33 operands, and the limit is 32" in capped.refusal(make(33))


def test_the_length_of_a_transform(capped):
    def make(length):
        return make_model("g (float[1,1,1] x) => (y) { y = DFT(x, length) }", {"length": length})

    spectrum = capped.interpret(make(2**20), {"x": np.float32([[[3]]])})
    np.testing.assert_allclose(spectrum, np.broadcast_to([3, 0], (1, 2**20, 2)), atol=1e-5)
    assert "at most 1048576" in capped.refusal(make(2**20 + 1))


def test_interpolated_axes(capped):
    def make(axes):
        ports = f"float{[1, 1] + [2] * axes} x, float{[1] + [1] * axes + [axes]} grid"
        return make_model(f"g ({ports}) => (y) {{ y = GridSample(x, grid) }}", opset=20)

    x = np.arange(64, dtype=np.float32).reshape([1, 1] + [2] * 6)
    assert capped.interpret(make(6), {"x": x, "grid": np.zeros([1] * 7 + [6], np.float32)}) == x.mean()
    assert "along 7 axes, and the limit is 6" in capped.refusal(make(7))


def test_sizes_that_are_known_at_the_call(capped):
    body = "a = NonZero(x) b = Cast<to = 1>(a) c = ReduceSum<keepdims = 0>(b) y = Mul(x, c)"
    assert capped.interpret(doubling(14, body), {"x": X}).tolist() == [1, -2]
    model = doubling(14, body)
    model.graph.node.append(helper.make_node("NonZero", ["y"], ["z"]))
    model.graph.output[0].name = "z"
    assert "more than 16384 sizes" in capped.refusal(model)


def pooled_and_joined(layers, both_pooled):
    """Each layer nests the formula of the length once more, and may double it."""
    nodes = "v0 = Identity(x)"
    for i in range(layers):
        nodes += f" a{i} = MaxPool<kernel_shape = [1], strides = [2]>(v{i})"
        nodes += f" b{i} = MaxPool<kernel_shape = [1], strides = [3]>(v{i})"
        nodes += f" v{i + 1} = Concat<axis = 2>(a{i}, {f'b{i}' if both_pooled else 'x'})"
    return make_model(f"g (float[1,1,n] x) => (v{layers}) {{ {nodes} }}")


@pytest.mark.parametrize(("accepted", "refused", "both_pooled"), [(100, 101, False), (12, 14, True)])
def test_formulas(capped, accepted, refused, both_pooled):
    inputs = {"x": np.arange(7, dtype=np.float32).reshape(1, 1, 7)}
    model = pooled_and_joined(accepted, both_pooled)
    [expected] = onnx_runtime(model, inputs).values()
    np.testing.assert_array_equal(capped.interpret(model, inputs, {"n": (1, 1000)}), expected)
    message = capped.refusal(pooled_and_joined(refused, both_pooled), "--dim", "n=1..1000")
    assert "more than 16384 parts, or is nested more than 100 deep" in message


def test_work_on_formulas(capped):
    def make(times):
        model = pooled_and_joined(11, both_pooled=True)
        model.functions.extend(doubling(times).functions)
        model.graph.node.append(helper.make_node(f"F{times}", ["v11"], ["z"], domain="local"))
        model.graph.node.append(helper.make_node("Flatten", ["z"], ["y"]))
        model.graph.output[0].name = "y"
        model.functions[0].node[0].CopyFrom(helper.make_node("CumSum", ["x", "axis"], ["y"], reverse=1))
        model.functions[0].node.append(helper.make_node("Constant", [], ["axis"], value_int=2))
        return model

    assert capped.interpret(make(2), {"x": np.ones((1, 1, 1), np.float32)}, {"n": (1, 1000)}).size > 0
    assert "working out its shapes takes more than" in capped.refusal(make(12), "--dim", "n=1..1000")


def sparse_onnx(length):
    model = make_model("g () => (y) { y = Size(w) }")
    parts = [numpy_helper.from_array(np.uint8([7]), "w"), numpy_helper.from_array(np.int64([1]))]
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [length]))
    return model


def sparse_tflite(length):
    model = Model()
    level = schema.DimensionMetadataT(1, 0, 3, schema.Uint8VectorT([0, 1]), 3, schema.Uint8VectorT([1]))
    sparsity = schema.SparsityParametersT([0], [], [level])
    weights = model.main.tensor(
        (length,), "uint8", buffer=model.main.buffer(np.uint8([7])), sparsity=sparsity
    )
    model.main.give("SHAPE", [weights], (1,), "int32")
    return model


@pytest.mark.parametrize("make", [sparse_onnx, sparse_tflite])
def test_sparse_tensors(capped, make):
    assert capped.interpret(make(2**28)) == 2**28
    assert "holding its sparse" in capped.refusal(make(2**28 + 2**20))


def test_external_data_that_many_tensors_share(capped):
    def make(count):
        model = make_model("g () => (y) { y = Size(w0) }")
        for index in range(count):
            tensor = model.graph.initializer.add(name=f"w{index}", data_type=TensorProto.FLOAT, dims=[2**20])
            tensor.data_location = TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value=f"{'here/' * (index % 30)}w.bin")
        return model

    (capped.folder / "w.bin").write_bytes(bytes(2**22))
    (capped.folder / "here").symlink_to(".")
    assert capped.interpret(make(64 + 128)) == 2**20
    assert "holding its sparse and external tensors" in capped.refusal(make(64 + 128 + 2))


def test_a_buffer_that_many_tensors_share(capped):
    def make(shapes):
        model = Model()
        buffer = model.main.buffer(np.zeros(2**20, np.uint8))
        tensors = [model.main.tensor(shape, "uint8", buffer=buffer) for shape in shapes]
        model.main.give("SHAPE", tensors[:1], (1,), "int32")
        return model

    assert capped.interpret(make([(2**20,)] * 500)) == 2**20
    assert "holding its sparse and shared tensors" in capped.refusal(make([(2**20 - i,) for i in range(500)]))


@pytest.mark.parametrize(
    ("nodes", "accepted", "refused"),
    [
        ("m = Neg(zeros)", 3000, 5000),  # the bytes of both, and a working copy
        ("m = MatMul(zeros, zeros)", 1024, 2048),  # the steps
    ],
)
def test_folding(capped, nodes, accepted, refused):
    def make(size):
        text = f"""g (float[2] x) => (y) {{ zeros = ConstantOfShape(shape) {nodes}
          most = ReduceMax<keepdims = 0>(m) axis = Cast<to = 7>(most) y = Unsqueeze(x, axis) }}"""
        return make_model(text, {"shape": [size, size]})

    assert capped.interpret(make(accepted), {"x": X}).shape == (1, 2)
    assert "would pass the limits on folding" in capped.refusal(make(refused))


@pytest.mark.full
def test_packed_weights(capped):
    """The kernel reads a row of zeros for the padding."""

    def make(channels):
        return make_model(
            f"g (float[1,{channels},1] x, float[1,{channels},3] w) => (y) {{ y = Conv<pads=[1,1]>(x, w) }}"
        )

    capped.build(make(2**27), "--no-vectors")
    assert "packing its weights takes more than" in capped.refusal(make(2**27 + 2**20), "--no-vectors")


def test_what_is_not_folded_is_left_to_the_call(capped):
    nodes = "".join(f" v{i + 1} = Add(v{i}, v0)" for i in range(40))
    text = f"""g (float[2] x) => (y) {{ v0 = ConstantOfShape<value = float[1] {{1}}>(shape) {nodes}
      most = ReduceMax(v40) y = Mul(x, most) }}"""
    assert capped.run(make_model(text, {"shape": [2**24]}), {"x": X}, "--no-vectors").tolist() == [41, -82]


@pytest.mark.parametrize(
    ("node", "accepted", "refused", "unit"),
    [("Neg(x)", 1024, 12000, "bytes"), ("MatMul(x, x)", 512, 4096, "steps")],
)
def test_test_vectors(capped, node, accepted, refused, unit):
    def make(size):
        return make_model(f"g (float[{size},{size}] x) => (y) {{ y = {node} }}")

    capped.build(make(accepted))
    capped.mlpack("verify", "model.mlpk")
    assert len(capped.mlpack.manifest("model.mlpk")["tests"]) == 1
    assert f"{unit}, which is the limit" in capped.build(make(refused))
    assert not capped.mlpack.manifest("model.mlpk").get("tests")


@pytest.mark.full
def test_a_loop_without_an_end_gets_no_test_vectors(capped):
    text = """g (float[2] x) => (y) {
      y = Loop(, , x) <body = b (int64 i, bool k, float[2] v) => (k, w) { w = Neg(v) }> }"""
    assert "steps, which is the limit" in capped.build(make_model(text))
