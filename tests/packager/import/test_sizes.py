"""Sizes that come from data, sizes that stretch, and what a call says when its sizes do not fit."""

import mlpack_aot
import numpy as np
import pytest
from c_programs import linking, run_c
from everywhere import memory_of
from harness import assert_agree, make_model, onnx_runtime
from nodes import ONE_VARIANT, Data
from PIL import Image

DATA = Data()
CONSTANTS = {"zero": np.int64(0), "one": np.int64(1), "hundred": np.int64(100)}
FRAMES = make_model(
    """g (int64[n] durations) => (y) {
      frames = ReduceSum<keepdims = 0>(durations)  y = Range(zero, frames, one) }""",
    CONSTANTS,
)


def agree(mlpack, model, package, *calls):
    for inputs in calls:
        assert_agree(mlpack.run(package, inputs), onnx_runtime(model, inputs))


def failure(mlpack, package, **inputs):
    np.savez(mlpack.folder / "inputs.npz", **inputs)
    return mlpack("run", package, "-i", "inputs.npz", status=1).stderr


def test_a_size_without_a_bound_is_named_with_the_flag(mlpack):
    message = mlpack("build", mlpack.save(FRAMES), "--dim", "n=1..4", status=1).stderr
    assert "--bound" in message and "frames" in message and "--const" not in message
    assert (
        "did you mean" in mlpack("build", "model.onnx", "--dim", "n=4", "--bound", "frame=9", status=1).stderr
    )


@pytest.mark.parametrize("bound", ["20", "frames=20"])
def test_a_call_may_reach_its_bound_and_fails_past_it(mlpack, bound):
    package = mlpack.build(FRAMES, "--dim", "n=1..4", "--bound", bound, *ONE_VARIANT)
    agree(mlpack, FRAMES, package, *({"durations": np.array(d)} for d in ([0], [3, 4], [5, 5, 5, 5])))
    message = failure(mlpack, package, durations=np.array([10, 11]))
    assert "21" in message and "20" in message and "--bound" in message


def test_c_learns_of_the_sizes_and_python_and_yaml_give_a_bound(mlpack):
    (mlpack.folder / "mlpack.yaml").write_text(
        f"name: m\nfunctions: {{predict: {{model: {mlpack.save(FRAMES).name}}}}}\n"
        "dims: {n: 2}\nbounds: {frames: 20}\n"
    )
    source = """#include "m.h"
    int main(void) {
      static _Alignas(M_WORKSPACE_ALIGNMENT) char workspace[M_WORKSPACE_BYTES + 1];
      mlpk_misfit misfit = {0};
      const mlpk_options options = {.misfit = &misfit};
      m_instance instance;
      int64_t durations[] = {10, 13}, y[M_PREDICT_OUT_Y_COUNT], size;
      CHECK(m_init(&instance, workspace, sizeof workspace, &options) == MLPK_OK);
      CHECK(m_predict(&instance, durations, y, &size) == MLPK_ERROR_BOUND);
      CHECK(misfit.first == 23 && misfit.second == 20);
      return puts(misfit.text) < 0;
    }"""
    package = mlpack.build(mlpack.folder / "mlpack.yaml")
    assert "frames" in run_c(mlpack.folder, source, *linking(mlpack.unpack(package)))

    path = mlpack_aot.build(mlpack.save(FRAMES), mlpack.folder / "p.mlpk", dims={"n": 2}, bounds=20)
    assert mlpack_aot.load(path)["predict"]([10, 10]).tolist() == list(range(20))
    with pytest.raises(mlpack_aot.Error, match="23"):
        mlpack_aot.load(path)["predict"]([10, 13])


def test_a_size_that_the_model_clamps_needs_no_flag(mlpack):
    text = """g (int64[2] d) => (y) {
      sum = ReduceSum<keepdims = 0>(d)  frames = Min(sum, hundred)  y = Range(zero, frames, one) }"""
    model = make_model(text, CONSTANTS)
    agree(
        mlpack, model, mlpack.build(model, *ONE_VARIANT), {"d": np.array([3, 4])}, {"d": np.array([90, 4000])}
    )


def test_padding_to_a_multiple_stays_a_formula(mlpack):
    text = """g (float[1,3,h,w] x) => (y) {
      sizes = Shape<start = 2>(x)  rest = Mod(sizes, eight)  lack = Sub(eight, rest)  more = Mod(lack, eight)
      pads = Concat<axis = 0>(none, more)  padded = Pad(x, pads)
      wide = Conv<pads = [1, 1, 1, 1]>(padded, weights)
      y = MaxPool<kernel_shape = [8, 8], strides = [8, 8]>(wide) }"""
    model = make_model(text, {"eight": [8], "none": [0] * 6, "weights": DATA.normal(4, 3, 3, 3)})
    package = mlpack.build(model, "--dim", "h=9..64", "--dim", "w=9..64", *ONE_VARIANT)
    agree(
        mlpack, model, package, *({"x": DATA.normal(1, 3, *size)} for size in ((9, 64), (57, 16), (64, 63)))
    )
    assert memory_of(mlpack, package)["workspace_bytes"] < 1.3 * (3 + 4) * 64 * 64 * 4


def test_a_free_size_of_one_broadcasts(mlpack):
    model = make_model("g (float[n,3] a, float[m,3] b) => (y) { [sum] y = Add(a, b) }")
    package = mlpack.build(model, "--dim", "n=1..5", "--dim", "m=1..5", *ONE_VARIANT)
    sizes = ((1, 4), (5, 1), (3, 3), (1, 1))
    agree(mlpack, model, package, *({"a": DATA.normal(n, 3), "b": DATA.normal(m, 3)} for n, m in sizes))
    message = failure(mlpack, package, a=DATA.normal(2, 3), b=DATA.normal(4, 3))
    assert 'node "sum"' in message and "2 and 4" in message


def test_sizes_that_do_not_fit_name_the_rule_and_a_photo_follows_it(mlpack):
    text = """g (float[1,3,height,width] x) => (y) {
      small = AveragePool<kernel_shape = [4, 4], strides = [4, 4]>(x)  large = Resize(small, , scales)
      [skip] y = Concat<axis = 1>(x, large) }"""
    model = make_model(text, {"scales": np.float32([1, 1, 4, 4])})
    package = mlpack.build(model, "--dim", "height=4..64", "--dim", "width=4..64", *ONE_VARIANT)
    message = failure(mlpack, package, x=DATA.normal(1, 3, 10, 8))
    assert 'node "skip"' in message and "height must be a multiple of 4, but is 10" in message

    Image.new("RGB", (51, 37)).save(mlpack.folder / "photo.png")
    assert "y: f32[1,6,36,52]" in mlpack("run", package, "-i", "photo.png").stdout
