"""Loops and branches as tf2onnx and PyTorch write them, against ONNX Runtime."""

import numpy as np
import pytest
from harness import assert_agree, make_model, onnx_runtime
from nodes import ONE_VARIANT, Data

DATA = Data()
CONSTANTS = {"zero": np.int64(0), "one": np.int64(1), "first": [0], "last": [-1], "unit": [1], "yes": True}


def check(mlpack, text, calls, *flags, **weights):
    model = make_model(text, CONSTANTS | weights)
    package = mlpack.build(model, *flags, *ONE_VARIANT)
    for inputs in calls:
        assert_agree(mlpack.run(package, inputs), onnx_runtime(model, inputs))
    return package


def test_a_loop_that_its_condition_counts_stacks_slices_that_follow_its_counter(mlpack):
    text = """g (float[n,3] x) => (y) {
      shape = Shape(x)  n = Gather(shape, zero)  go = Less(zero, n)
      count, y = Loop(endless, go, zero) <body = b (int64 trip, bool c, int64 i) => (more, next, row) {
        next = Add(i, one)  more = Less(next, n)  end = Unsqueeze(next, first)
        seen = Slice(x, first, end, first)  row = ReduceSum<keepdims = 0>(seen, first) }> }"""
    calls = [{"x": DATA.normal(n, 3)} for n in (1, 2, 9)]
    package = check(mlpack, text, calls, "--dim", "n=1..9", endless=np.int64(2**63 - 1))
    assert "y: f32[n,3]" in mlpack("inspect", package).stdout


DETECTIONS = """g (float[n] scores) => (pasted, table) {
  kept = Greater(scores, half)  chosen = Compress(scores, kept)
  shape = Shape(chosen)  count = Gather(shape, zero)
  pasted, table = Loop(count, yes, none, no_rows) <body = b (int64 i, bool c, all, rows) => (d, more, wider) {
    d = Identity(c)  score = Gather(chosen, i)  scaled = Mul(score, ten)  whole = Cast<to = 7>(scaled)
    size = Unsqueeze(whole, first)  patch = Expand(score, size)  more = Concat<axis = 0>(all, patch)
    total = ReduceSum(patch)  row = Unsqueeze(total, first)
    same = Cast<to = 1>(rows)  wider = Concat<axis = 0>(same, row) }> }"""
DETECTION_WEIGHTS = {
    "half": np.float32(0.5),
    "ten": np.float32(10),
    "none": np.zeros(0, np.float32),
    "no_rows": np.zeros((0, 1), np.float32),
}


def test_a_loop_over_detections_appends_results_whose_sizes_are_data(mlpack):
    calls = [{"scores": np.float32(scores)} for scores in ([0.95, 0.1, 0.62, 0.71], [0.2], [0.55])]
    flags = ["--dim", "n=1..6", "--bound", "9"]
    package = check(mlpack, DETECTIONS, calls, *flags, **DETECTION_WEIGHTS)
    np.save(mlpack.folder / "large.npy", np.float32([0.6, 1.25]))
    assert "12" in mlpack("run", package, "-i", "large.npy", status=1).stderr


SQUEEZE = """shape = Shape(x)  n = Gather(shape, zero)  is_one = Equal(n, one)
  s = If(is_one) <then_branch = t () => (a) { a = Squeeze(x, first) },
                  else_branch = e () => (b) { b = Identity(x) }>"""


def test_branches_that_differ_in_rank_take_the_nodes_that_follow(mlpack):
    """Axis 0 is another axis in each branch."""
    text = f"""g (float[n,3] x) => (y, z) {{ {SQUEEZE}
      p = Softmax<axis = 0>(s)  other = Neg(x)  q = Exp(p)  y = Reshape(q, last)  z = Add(s, other) }}"""
    check(mlpack, text, [{"x": DATA.normal(n, 3)} for n in (1, 2, 4)], "--dim", "n=1..4")


def test_an_output_keeps_an_axis_that_one_branch_drops(mlpack):
    model = make_model(f"g (float[n,3] x) => (y) {{ {SQUEEZE}  y = Softmax<axis = 0>(s) }}", CONSTANTS)
    assert "stays f32[n,3]" in mlpack("build", mlpack.save(model), "--dim", "n=1..4").stderr
    for n in (1, 3):
        inputs = {"x": DATA.normal(n, 3)}
        assert_agree(mlpack.run("model.mlpk", inputs), {"y": onnx_runtime(model, inputs)["y"].reshape(n, 3)})


@pytest.mark.parametrize("other", ["Reshape(x, last)", "Cast<to = 7>(x)"])
def test_outputs_that_differ_in_more_are_refused(mlpack, other):
    text = f"""g (bool c, float[2,3] x) => (y) {{
      s = If(c) <then_branch = t () => (a) {{ a = {other} }}, else_branch = e () => (b) {{ b = Identity(x) }}>
      y = Abs(s) }}"""
    assert "its branches give" in mlpack("build", mlpack.save(make_model(text, CONSTANTS)), status=1).stderr
