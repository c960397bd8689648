"""Graphs whose names do not add up, and what the fuzzers found, through the whole command."""

import re

import numpy as np
import onnx.parser
import pytest
from harness import ROOT, make_model
from onnx import numpy_helper
from tflite_models import Graph, Model

NEGATION = "g (float[2] x) => (y) { y = Neg(x) }"
FUNCTION = '<domain: "local", opset_import: ["" : 17]> F (x) => (y) { y = Neg(x) }'


def branch(nodes):
    return f"""g (bool c, float[2] x) => (y) {{
      y = If(c) <then_branch = t () => (a) {{ {nodes} }}, else_branch = e () => (b) {{ b = Abs(x) }}> }}"""


ONNX_FAULTS = {
    "cycle": (
        "g (float[2] x) => (y) { y = Neg(a) a = Add(x, b) b = Neg(c) c = Abs(a) }",
        'form a cycle: "a" needs "b" needs "c" needs "a"',
    ),
    "node that reads itself": ("g (float[2] x) => (y) { y = Add(x, y) }", 'form a cycle: "y" needs "y"'),
    "cycle in a subgraph": (branch("a = Neg(a)"), 'form a cycle: "a" needs "a"'),
    "cycle through a subgraph": (branch("a = Neg(y)"), 'form a cycle: "y" needs "y"'),
    "cycle in a loop in a subgraph": (
        branch(
            'a = Loop("", c, x) <body = l (int64 i, bool go, float[2] v) => (on, w)'
            " { on = Identity(go) w = Add(v, w) }>"
        ),
        'form a cycle: "w" needs "w"',
    ),
    "dangling input": (
        "g (float[2] x) => (y) { [sum] y = Add(x, w) }",
        'node "sum" (Add): no input, initialiser or node gives the value "w"',
    ),
    "dangling input in a subgraph": (branch("a = Neg(w)"), 'gives the value "w"'),
    "dangling output": ("g (float[2] x) => (z) { y = Neg(x) }", 'gives the value "z"'),
    "two nodes": ("g (float[2] x) => (y) { y = Neg(x) y = Abs(x) }", 'two nodes give the value "y"'),
    "two inputs": ("g (float[2] x, float[2] x) => (y) { y = Neg(x) }", 'two inputs have the name "x"'),
    "node and input": (
        "g (float[2] x, float[2] y) => (y) { y = Neg(x) }",
        '"y" is an input or an initialiser, but a node gives it too',
    ),
    "two attributes": (
        "g (float[2] x) => (y) { y = Elu<alpha = 1.0, alpha = 2.0>(x) }",
        'two attributes have the name "alpha"',
    ),
    "two functions": (NEGATION + FUNCTION * 2, 'two functions have the name "local.F"'),
}


@pytest.mark.parametrize("fault", ONNX_FAULTS)
def test_an_onnx_fault_is_named(capped, fault):
    text, words = ONNX_FAULTS[fault]
    assert words in capped.refusal(make_model(text))


def test_functions_that_call_each_other(capped):
    model = make_model("g (float[2] x) => (y) { y = local.F(x) }")
    for name, other in ("FG", "GF"):
        text = f'<domain: "local", opset_import: ["local" : 1]> {name} (x) => (y) {{ y = local.{other}(x) }}'
        model.functions.append(onnx.parser.parse_function(text))
    assert "(local.F): the function calls itself" in capped.refusal(model)


def test_an_initialiser_may_repeat_only_if_it_is_equal(capped):
    model = make_model("g () => (y) { y = Neg(w) }", {"w": np.float32([1, 2])})
    model.graph.initializer.append(numpy_helper.from_array(np.float32([1, 2]), "w"))
    assert capped.interpret(model).tolist() == [-1, -2]
    model.graph.initializer.append(numpy_helper.from_array(np.float32([1, 3]), "w"))
    assert 'two initialisers that differ have the name "w"' in capped.refusal(model)


def test_a_long_list_of_problems_is_cut(capped):
    nodes = "".join(f" v{i + 1} = Unheard(v{i})" for i in range(1500))
    message = capped.refusal(make_model(f"g (float[2] v0) => (v1500) {{ {nodes} }}"))
    assert message.count("(Unheard)") == 1001
    assert "1500 problems in all" in message


def lite_cycle(model, x, y):
    z = model.main.tensor((2,), name="z")
    model.main.node("ADD", [x, z], [y])
    model.main.node("NEG", [y], [z])
    return 'tensor "z" is read before node 1 gives it: the nodes form a cycle'


def lite_dangling_input(model, x, y):
    model.main.node("ADD", [x, model.main.tensor((2,), name="w")], [y])
    return 'node 0 (ADD, giving "y"): tensor "w" is no input or constant, and no node gives it'


def lite_dangling_output(_model, _x, _y):
    return 'tensor "y" is no input or constant, and no node gives it'


def lite_two_nodes(model, x, y):
    for name in ("NEG", "ABS"):
        model.main.node(name, [x], [y])
    return 'two nodes give the tensor "y"'


def lite_node_and_input(model, x, y):
    model.main.node("NEG", [x], [y])
    model.main.node("NEG", [y], [x])
    return 'tensor "x" is an input, but a node gives it too'


def lite_two_inputs(model, x, y):
    model.main.node("ADD", [x, model.main.input((2,), name="x")], [y])
    return 'two inputs have the name "x"'


def lite_two_outputs(model, x, y):
    model.main.node("NEG", [x], [y])
    model.main.output(model.main.node("ABS", [x], [model.main.tensor((2,), name="y")]))
    return 'two outputs have the name "y"'


def lite_two_signatures(model, x, y):
    model.main.node("NEG", [x], [y])
    for _ in range(2):
        model.sign("serve", model.main, ["x"], ["y"])
    return 'two signatures have the name "serve"'


def lite_subgraphs_that_call_each_other(model, x, y):
    other = Graph(model)
    model.main.node("WHILE", [x], [y], options="While", condSubgraphIndex=1, bodySubgraphIndex=1)
    other.give("WHILE", [other.input((2,))], options="While")
    return "subgraph 0 leads back to itself"


def lite_wide_weights_with_a_zero_point(model, _x, y):
    given = model.main.input((1, 2), "int8", (1.0, 0))
    weights = model.main.constant(np.int16([[32767, 0], [0, 1]]), (1.0, -5))
    sums = model.main.tensor((1, 2), "int8", (512.0, 0))
    model.main.node("FULLY_CONNECTED", [given, weights, None], [sums], options="FullyConnected")
    model.main.node("DEQUANTIZE", [sums], [y])
    return "an int16 tensor must have the zero point 0, but has -5"


@pytest.mark.parametrize(
    "damage",
    [
        lite_wide_weights_with_a_zero_point,
        lite_cycle,
        lite_dangling_input,
        lite_dangling_output,
        lite_two_nodes,
        lite_node_and_input,
        lite_two_inputs,
        lite_two_outputs,
        lite_two_signatures,
        lite_subgraphs_that_call_each_other,
    ],
)
def test_a_tflite_fault_is_named(capped, damage):
    model = Model()
    x, y = model.main.input((2,), name="x"), model.main.tensor((2,), name="y")
    model.main.output(y)
    words = damage(model, x, y)
    assert words in capped.refusal(model)


FINDINGS = [
    path for kind in ("onnx", "tflite") for path in sorted(ROOT.glob(f"tests/fuzz/findings/{kind}/*"))
]


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: path.name)
def test_a_finding_is_built_or_refused(capped, path):
    capped.build(path, statuses=(0, 1))


@pytest.mark.parametrize(
    "nodes",
    [
        'b = Cast<to = 2>(x) t = DequantizePacked<format = "unheard", shape = [2]>(b)',
        't = Einsum<equation="{}->i">({})'.format(",".join("i" * 33), ", ".join("x" * 33)),
    ],
)
def test_what_is_unsupported_stops_the_build_from_within_a_branch(capped, nodes):
    model = make_model(
        f"""g (float[2] x, bool c) => (y) {{
        y = If(c) <then_branch = a () => (t) {{ {nodes} }},
                   else_branch = b () => (e) {{ e = Relu(x) }}> }}""",
        opset=29,
    )
    assert re.search("not supported|the limit is 32", capped.refusal(model))


@pytest.mark.parametrize("node", ["Concat<axis=0>(s, x)", "ScatterElements(s, x, x)"])
def test_numbers_cannot_join_strings(capped, node):
    model = make_model(f'g (int64[1] x) => (y) {{ s = Constant<value_strings=["a", "b"]>() y = {node} }}')
    assert "is i64[1], but input 0 is" in capped.refusal(model)


def test_branches_that_give_different_variables(capped):
    model = Model()
    for name in ("a", "b"):
        graph = Graph(model)
        graph.output(
            graph.node("VAR_HANDLE", [], [graph.tensor((), "resource")], options="VarHandle", sharedName=name)
        )
    g = model.main
    branches = {"options": "If", "thenSubgraphIndex": 1, "elseSubgraphIndex": 2}
    chosen = g.node("IF", [g.input((1,), "bool")], [g.tensor((), "resource")], **branches)
    x = g.input((2,))
    g.node("ASSIGN_VARIABLE", [chosen, x], [])
    g.give("NEG", [x])
    assert "must give the same resource variables" in capped.refusal(model)
