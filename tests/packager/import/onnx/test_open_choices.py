"""Where ONNX leaves a choice, the result is ONNX Runtime's, or the model is refused."""

import numpy as np
import pytest
from harness import assert_agree, make_model, onnx_runtime
from nodes import ONE_VARIANT, Data, check_nodes, const, node, reference


def test_nearest_resize_at_exact_ties(mlpack):
    modes = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric"]
    nodes = [
        node(
            "Resize",
            *(np.arange(old, dtype=np.float32).reshape(1, 1, 1, -1), None, None, const([1, 1, 1, new])),
            coordinate_transformation_mode=mode,
            nearest_mode=rounding,
        )
        for old, new in [(20, 6), (6, 20), (14, 21), (7, 13)]
        for mode in modes
        for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor"]
    ]
    check_nodes(mlpack, nodes, 19, tolerance=0)


def test_aligned_corners_with_a_fractional_length(mlpack):
    given = (Data().normal(1, 2, 5, 5), None, const([1, 1, 1.5, 0.7]))
    modes = ["linear", "cubic", "nearest"]
    nodes = [node("Resize", *given, mode=m, coordinate_transformation_mode="align_corners") for m in modes]
    check_nodes(mlpack, nodes, 19)


def test_unpooling_puts_each_value_back_on_an_odd_map(mlpack):
    model = make_model("""g (float[2,3,5,7] x) => (y) {
        pooled, at = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)
        shape = Shape(x)
        y = MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(pooled, at, shape)
    }""")
    mlpack.check(model, {"x": Data().normal(2, 3, 5, 7)}, *ONE_VARIANT, tolerance=0)


def test_a_window_larger_than_its_input(mlpack):
    text = "g (float[1,2,h,4] x) => (y) {{ y = MaxPool<kernel_shape=[{},2], strides=[2,2]>(x) }}"
    model = make_model(text.format(2))
    package = mlpack.build(model, "--dim", "h=1..5", *ONE_VARIANT)
    for height in (1, 2, 5):
        inputs = {"x": Data().normal(1, 2, height, 4)}
        assert_agree(mlpack.run(package, inputs), onnx_runtime(model, inputs), 0)
    assert (
        "window" in mlpack("build", mlpack.save(make_model(text.format(5))), "--dim", "h=2", status=1).stderr
    )


def test_a_query_that_sees_no_key_gives_zeros(mlpack):
    data = Data()
    q, k, v = data.normal(2, 2, 3, 4), data.normal(2, 2, 5, 4), data.normal(2, 2, 5, 4)
    mask = data.uniform(0, 1, 3, 5) > 0.4
    mask[1] = False
    nodes = [
        node("Attention", q, k, v, mask),
        node("Attention", q, k, v, np.where(mask, 0, -np.inf).astype(np.float32), is_causal=1),
        node("Attention", q, k, v, None, None, None, np.int64([4, 2]), is_causal=1),
    ]
    check_nodes(mlpack, nodes, 24, oracle=reference)


def squeezing(then):
    return make_model(f"g (float[batch,1,3] x) => (y) {{ s = Squeeze(x)  y = {then} }}")


@pytest.mark.parametrize("then", ["Softmax<axis=0>(s)", "Shape(s)", "Transpose(s)", "ArgMax<axis=0>(s)"])
def test_a_squeeze_that_may_shift_later_axes_is_refused(mlpack, then):
    model = squeezing(then)
    assert "names no axes" in mlpack("build", mlpack.save(model), "--dim", "batch=1..4", status=1).stderr
    mlpack.check(model, {"x": Data().normal(2, 1, 3)}, "--dim", "batch=2..4", *ONE_VARIANT)


def test_axes_from_the_end_may_follow_such_a_squeeze(mlpack):
    model, inputs = squeezing("Softmax<axis=-1>(s)"), {"x": Data().normal(1, 1, 3)}
    found = mlpack.run(mlpack.build(model, "--dim", "batch=1..4", *ONE_VARIANT), inputs)
    assert_agree({"y": found["y"][0]}, onnx_runtime(model, inputs))


def test_the_angle_of_the_origin_is_zero(mlpack):
    """NumPy's arctan2 has the values, as PyTorch's does."""
    model = make_model("g (float[5] y, float[5] x) => (angle) { slope = Div(y, x)  angle = Atan(slope) }")
    y, x = np.float32([0, 1, 0, np.nan, -1e-30]), np.float32([0, 0, 2, 0, 1e-30])
    np.testing.assert_allclose(
        mlpack.run(mlpack.build(model), {"y": y, "x": x})["angle"], np.arctan2(y, x), 1e-6
    )


def test_arc_cosines_keep_their_digits_up_to_the_ends(mlpack):
    near_one = 1 - np.logspace(-7, -1, 100)
    x = np.float32([*np.linspace(-1, 1, 2001), *near_one, *-near_one, 1.001, -3, np.inf, np.nan])
    model = make_model(f"g (float[{len(x)}] x) => (y) {{ y = Acos(x) }}")
    with np.errstate(invalid="ignore"):
        expected = np.arccos(x.astype(float))
    np.testing.assert_allclose(mlpack.run(mlpack.build(model, *ONE_VARIANT), {"x": x})["y"], expected, 4e-7)
