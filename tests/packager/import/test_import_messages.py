"""What `mlpack build` makes of the shape and state flags, and what it says when it refuses a model."""

import numpy as np
import pytest
from harness import assert_agree, make_model, onnx_runtime

TWO_INPUTS = "g (float[batch,seq] ids, float[batch,seq] mask) => (y) { y = Mul(ids, mask) }"
UNNAMED = "g (float[?,3,?] image) => (y) { y = Relu(image) }"
RECURRENT = "g (float[2] x, float[2] h) => (y, next) { next = Add(x, h) y = Concat<axis = 0>(x, h) }"
RESHAPED = "g (float[6] x, int64[2] shape) => (y) { y = Reshape(x, shape) }"

# (model, flags, parts of the message)
REFUSALS = {
    "free dimension": (
        TWO_INPUTS,
        [],
        ['input "ids" is f32[batch,seq]', "--dim seq=N", "--dim seq=MIN..MAX"],
    ),
    "unnamed dimension": (UNNAMED, [], ["axis 2", "--shape image=Nx3xN"]),
    "no shape": ("g (float[] x) => (y) { y = Relu(x) }", [], ["has no shape", "--shape x="]),
    "mistyped dimension": (TWO_INPUTS, ["--dim", "sqe=4"], ['did you mean "seq"?']),
    "no named dimension": (UNNAMED, ["--dim", "batch=4"], ["no named dimension", "--shape"]),
    "mistyped input": (UNNAMED, ["--shape", "imgae=1x3x4"], ['did you mean "image"?']),
    "wrong rank": (UNNAMED, ["--shape", "image=1x3"], ["is f32[?,3,?], but --shape gives 1x3"]),
    "fixed size": (UNNAMED, ["--shape", "image=1x4x4"], ["only its free dimensions"]),
    "two flags": (TWO_INPUTS, ["--shape", "ids=1x4", "--dim", "seq=5"], ["--shape gives 4", "--dim gives 5"]),
    "swapped state": (RECURRENT, ["--state", "h=next"], ["did you mean --state next=h?"]),
    "mistyped state": (RECURRENT, ["--state", "nxet=h"], ['did you mean "next"?']),
    "state of another shape": (RECURRENT, ["--state", "y=h"], ["f32[4]", "f32[2]", "differ on axis 0"]),
    "shape from data": (RESHAPED, [], ['(Reshape): its input "shape" must be known', "--const shape=FILE"]),
    "length from a free dimension": (
        "g (float[n,2] x) => (y) { s = SplitToSequence(x) t = SequenceErase(s) y = SequenceLength(t) }",
        ["--dim", "n=1..4"],
        ['free dimension "n"', "--dim n=N"],
    ),
    "unknown attribute": ("g (float[2] x) => (y) { y = Relu<slope = 2>(x) }", [], ['attribute "slope"']),
    "attribute of an older opset": (
        "g (float[1] x) => (y) { y = Squeeze<axes = [0]>(x) }",
        [],
        ['"axes"', "opset 17"],
    ),
    "attribute of another type": ("g (float[2] x) => (y) { y = Elu<alpha = 2>(x) }", [], ["must be a float"]),
    "unknown mode": (
        'g (float[1,4,1,1] x) => (y) { y = DepthToSpace<blocksize = 2, mode = "RCD">(x) }',
        [],
        ['one of "DCR", "CRD", but is "RCD"'],
    ),
    "operator of a later opset": (
        "g (float[2] x) => (y) { y = Mish(x) }",
        [],
        ["opsets 18 to 29", "opset 17"],
    ),
    "shapes that do not fit": ("g (float[2,3] x) => (y) { y = MatMul(x, x) }", [], ["(MatMul)", "f32[2,3]"]),
    "missing value": ("g (float[2] x) => (y) { y = Add(x, w) }", [], ['gives the value "w"']),
    "cycle": ("g (float[2] x) => (y) { y = Add(x, z) z = Neg(y) }", [], ["cycle"]),
    "wrong output type": ("g (float[2] x) => (int64[2] y) { y = Neg(x) }", [], ["declared as i64"]),
    "stacking loop without a bound": (
        """g (int64 m, float x) => (y) { y = Loop(m, ) <body = b (int64 i, bool k) => (go, row) {
             go = Identity(k) row = Neg(x) }> }""",
        [],
        ["stacks a result", "--const m=FILE"],
    ),
    "growing while loop": (
        """g (bool c, float[1] x) => (y) {
           y = Loop(, c, x) <body = b (int64 i, bool k, float[] v) => (go, w) {
             go = Not(k) w = Concat<axis = 0>(v, v) }> }""",
        [],
        ["changes from f32[1] to f32[2]"],
    ),
    "unsupported operator in a live branch": (
        """g (bool c, float[2] x) => (y) { y = If(c) <then_branch = t () => (a) { a = Neg(x) },
             else_branch = e () => (b) { b = Unheard(x) }> }""",
        [],
        ["(Unheard)"],
    ),
}


def refusal(mlpack, model, *flags):
    message = mlpack("build", mlpack.save(model), "-o", "out.mlpk", *flags, status=1).stderr
    assert not (mlpack.folder / "out.mlpk").exists()
    return message


def input_shapes(mlpack, package):
    return {port["name"]: port["shape"] for port in mlpack.manifest(package)["functions"][0]["inputs"]}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_gives_the_cause_and_the_way_out(mlpack, name):
    text, flags, parts = REFUSALS[name]
    message = refusal(mlpack, make_model(text), *flags)
    assert all(part in message for part in parts), message


def test_one_build_lists_every_unsupported_node(mlpack):
    model = make_model("""g (float[n,m] x, bool c) => (y) {
      [first] a = Unheard(x)
      [fine] b = Relu(a)
      [second] d = vendor.Special(b)
      y = If(c) <then_branch = t () => (e) { [third] e = ImageDecoder(d) },
                 else_branch = f () => (h) { h = Neg(d) }> }""")
    for flags in (["--dim", "m=2"], []):
        message = refusal(mlpack, model, *flags)
        for node in ('"first" (Unheard)', '"second" (vendor.Special)', '"third" (ImageDecoder)'):
            assert node in message
        assert "fine" not in message
    assert "--dim m=N" in message


def test_an_opset_from_the_future_is_refused(mlpack):
    assert "opset 30 of ai.onnx" in refusal(mlpack, make_model(RECURRENT, opset=30))


def test_a_function_that_calls_itself_is_refused(mlpack):
    function = '<domain: "local", opset_import: ["local" : 1]> F (x) => (y) { y = local.F(x) }'
    assert "calls itself" in refusal(
        mlpack, make_model("g (float[2] x) => (y) { y = local.F(x) }" + function)
    )


def test_a_node_that_no_output_needs_is_not_checked(mlpack):
    package = mlpack.build(make_model("g (float[2] x) => (y) { unused = Unheard(x) y = Neg(x) }"))
    assert mlpack.run(package, {"x": np.float32([1, 2])})["y"].tolist() == [-1, -2]


def test_a_free_batch_becomes_one_with_a_note(mlpack):
    done = mlpack("build", mlpack.save(make_model(TWO_INPUTS)), "--dim", "seq=4", "-o", "out.mlpk")
    assert done.stderr.count('batch dimension "batch" is 1') == 1
    assert input_shapes(mlpack, "out.mlpk") == {"ids": [1, 4], "mask": [1, 4]}


def test_a_shape_sets_its_named_dimensions_in_the_other_inputs(mlpack):
    package = mlpack.build(make_model(TWO_INPUTS), "--shape", "ids=2x5")
    assert input_shapes(mlpack, package) == {"ids": [2, 5], "mask": [2, 5]}


def test_a_dimension_of_minus_one_takes_a_range(mlpack):
    model = make_model("g (float[2,-1] x) => (y) { y = Softmax(x) }")
    package = mlpack.build(model, "--shape", "x=2x1..9")
    for length in (1, 9):
        inputs = {"x": np.arange(2 * length, dtype=np.float32).reshape(2, length)}
        assert_agree(mlpack.run(package, inputs), onnx_runtime(model, inputs))


def test_a_constant_must_fit_its_input(mlpack):
    np.save(mlpack.folder / "shape.npy", np.int32([3, 2]))
    message = refusal(mlpack, make_model(RESHAPED), "--const", "shape=shape.npy")
    assert "is i64[2], but its --const file holds i32[2]" in message


def test_an_initialiser_that_is_also_an_input_is_a_weight_that_const_replaces(mlpack):
    model = make_model("g (float[2] x, float[2] w) => (y) { y = Mul(x, w) }", {"w": np.float32([2, 3])})
    inputs = {"x": np.float32([1, 10])}
    assert mlpack.run(mlpack.build(model), inputs)["y"].tolist() == [2, 30]
    np.save(mlpack.folder / "w.npy", np.float32([5, 7]))
    assert mlpack.run(mlpack.build(model, "--const", "w=w.npy"), inputs)["y"].tolist() == [5, 70]
