"""Which axes the build records as independent rows, and that `run` splits no other."""

import numpy as np
import pytest
from harness import assert_agree, make_model, onnx_runtime
from nodes import ONE_VARIANT, Data

DATA = Data()
WEIGHTS = {
    "w": DATA.normal(3, 3),
    "lw": DATA.normal(1, 8, 3),
    "lr": DATA.normal(1, 8, 2),
    "k": DATA.normal(1, 1, 3, 1),
    "zero": 0,
    "image": [1, 1, -1, 3],
    "flat": [-1, 3],
}

# Each is the body of a model with the input float[n,1,3] x.
INDEPENDENT = {
    "dense": "y = MatMul(x, w)",
    "reshaped": "f = Reshape(x, flat)  p = MatMul(f, w)  y = Softmax(p)",
    "attention in a row": "t = Transpose<perm=[0,2,1]>(x)  s = MatMul(t, x)  y = Softmax(s)",
    "rows move to another axis": "y = Transpose<perm=[1,2,0]>(x)",
    "batch of a recurrent layer": "t = Transpose<perm=[1,0,2]>(x)  y = LSTM<hidden_size=2>(t, lw, lr)",
}
MIXED = {
    "steps of a recurrent layer": "y = LSTM<hidden_size=2>(x, lw, lr)",
    "running sum": "y = CumSum(x, zero)",
    "centred": "m = ReduceMean<axes=[0]>(x)  y = Sub(x, m)",
    "attention across rows": "f = Reshape(x, flat)  s = Gemm<transB=1>(f, f)  y = MatMul(s, f)",
    "convolution in time": "i = Reshape(x, image)  y = Conv<pads=[1,0,1,0]>(i, k)",
    "scaled by the length": "s = Size(x)  c = Cast<to=1>(s)  y = Div(x, c)",
}
X = {"x": DATA.normal(7, 1, 3)}


def model_of(body):
    return make_model(f"g (float[n,1,3] x) => (y) {{ {body} }}", WEIGHTS)


@pytest.mark.parametrize("flags", [[], ["--dim", "n=1..3"]], ids=["default", "range"])
@pytest.mark.parametrize("body", INDEPENDENT.values(), ids=INDEPENDENT)
def test_independent_rows_are_run_in_batches(mlpack, body, flags):
    package = mlpack.check(model_of(body), X, *flags, *ONE_VARIANT)
    assert mlpack.manifest(package)["functions"][0]["inputs"][0]["row_axis"] == 0


@pytest.mark.parametrize("body", MIXED.values(), ids=MIXED)
def test_a_sequence_is_never_cut(mlpack, body):
    model = model_of(body)
    np.save(mlpack.folder / "x.npy", X["x"])
    for size in ("n=1", "n=1..3"):
        package = mlpack.build(model, "--dim", size, *ONE_VARIANT)
        assert "may be one sequence" in mlpack("run", package, "-i", "x.npy", status=1).stderr


@pytest.mark.parametrize("name", ["steps of a recurrent layer", "running sum", "attention across rows"])
def test_only_a_batch_defaults_to_1(mlpack, name):
    assert "--dim n=" in mlpack("build", mlpack.save(model_of(MIXED[name])), status=1).stderr


def test_the_user_may_know_better(mlpack):
    model = model_of(MIXED["running sum"])
    package = mlpack.build(model, "--dim", "n=1", *ONE_VARIANT)
    rows = [onnx_runtime(model, {"x": row[None]})["y"] for row in X["x"]]
    assert_agree(mlpack.run(package, X, "--split-rows"), {"y": np.concatenate(rows)})
