"""Calibrated builds against ONNX Runtime's float model, on rows that the build has not seen."""

import mlpack_aot
import numpy as np
import pytest
from calibrating import (
    ANY_ERROR,
    INT8,
    calibrated,
    error_of,
    kernels_of,
    layers_of,
    normal,
    perceptron,
    residual_network,
    results,
    rows_for,
    share,
    weights_for,
)
from devices import run_on
from everywhere import weights_bytes
from harness import HOST_TARGET, assert_agree, make_model, onnx_runtime

BYTES = ("int8", "int8")


@pytest.mark.parametrize("flags", [(), ("--scalar",)])
@pytest.mark.parametrize("make", [perceptron, residual_network])
def test_a_model_runs_in_bytes_and_has_the_error_that_the_build_says(mlpack, make, flags):
    model = make()
    package = calibrated(mlpack, model, rows_for(model, 400), *INT8, *flags)
    calibration = mlpack.manifest(package)["calibration"]
    assert (calibration["samples"], calibration["held_out"]) == (300, 100)
    *layers, head = layers_of(mlpack, package)
    assert set(layers) == {BYTES} and head[0] == "int8"
    kernels = kernels_of(mlpack, package)
    assert sum(name.startswith("qconv") for name in kernels) >= len(layers), kernels

    [found], [expected] = results(package, model, rows_for(model, 200, seed=1))
    [output] = calibration["outputs"]
    assert 0.002 < share(found, expected) < 0.04
    assert output["error"] == pytest.approx(share(found, expected), rel=0.25)
    assert output["top1"] == pytest.approx(np.mean(found.argmax(-1) == expected.argmax(-1)), abs=0.06)
    mlpack("verify", package)


LAYERS = {
    "transposed": ("float[1, 8, 6, 6] x", "y = ConvTranspose<strides = [2, 2]>(x, w)", (8, 4, 3, 3)),
    "one axis": ("float[1, 8, 40] x", "y = Conv<dilations = [2], pads = [2, 2]>(x, w)", (16, 8, 3)),
    "three axes": ("float[1, 8, 4, 4, 4] x", "y = Conv(x, w)", (16, 8, 2, 2, 2)),
    "two filters for a channel": ("float[1, 8, 8, 8] x", "y = Conv<group = 8>(x, w)", (16, 1, 3, 3)),
    "padded at the end alone": ("float[1, 8, 3, 3] x", "y = Conv<pads = [0, 0, 2, 2]>(x, w)", (16, 8, 3, 3)),
    "a pad of its own": (
        "float[1, 8, 4, 4] x",
        "n = Constant<value_ints = [0, 0, 2, 2, 0, 0, 2, 2]>()  p = Pad(x, n)  y = Conv(p, w)",
        (16, 8, 1, 1),
    ),
    "weights on the left": ("float[1, 24, 5] x", "y = MatMul(w, x)", (24, 24)),
    "a large transposed matrix": ("float[1, 160] x", "y = Gemm<transB = 1>(x, w)", (160, 160)),
    "in a branch": (
        "float[1, 24] x",
        """s = ReduceSum<keepdims = 0>(x)  z = Constant<value_float = 0.0>()  c = Greater(s, z)
        y = If(c) <then_branch = a () => (float[1, 24] p) { p = MatMul(x, w) },
                   else_branch = b () => (float[1, 24] q) { n = Neg(x)  q = MatMul(n, w) }>""",
        (24, 24),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_each_kind_of_layer(mlpack, name):
    """Each channel has a mean of its own, which a shift may remove only where nothing is padded."""
    port, body, shape = LAYERS[name]
    model = make_model(f"g ({port}) => (y) {{ {body} }}", weights_for({"w": shape}))
    means = np.linspace(-3, 3, rows_for(model, 1).shape[1], dtype=np.float32)
    rows = (rows_for(model, 120).T + means[:, None]).T
    package = calibrated(mlpack, model, rows[:100], *INT8)
    assert {weights for weights, _ in layers_of(mlpack, package)} == {"int8"}
    assert 0.001 < error_of(package, model, rows[100:]) < 0.02


def test_unequal_channels_of_a_depthwise_layer_are_equalised(mlpack):
    """With one scale, the smallest would have 4 of the codes."""
    sizes = np.geomspace(1, 64, 32, dtype=np.float32).reshape(32, 1, 1, 1)
    weights = weights_for({"u": (32, 8, 1, 1), "d": (32, 1, 3, 3), "v": (8, 32, 1, 1)})
    model = make_model(
        """g (float[1, 8, 12, 12] x) => (y) {
            a = Conv(x, u)  r = Relu(a)  b = Conv<group = 32, pads = [1, 1, 1, 1]>(r, d)  y = Conv(b, v) }""",
        weights | {"u": weights["u"] * sizes, "d": weights["d"] / sizes},
    )
    package = calibrated(mlpack, model, rows_for(model, 40), *INT8, *ANY_ERROR)
    assert set(layers_of(mlpack, package)) == {BYTES}
    assert error_of(package, model, rows_for(model, 10, seed=1)) < 0.03


def test_an_outlying_channel_of_a_transformer_is_smoothed(mlpack):
    weights = weights_for({"w": (64, 64)}) | {
        "gain": np.ones(64, np.float32),
        "shift": np.zeros(64, np.float32),
    }
    weights["gain"][5], weights["shift"][9] = 40, 300
    weights["w"][[5, 9]] /= [[40], [300]]
    model = make_model(
        "g (float[1, 20, 64] x) => (y) { n = LayerNormalization(x, gain, shift)  y = MatMul(n, w) }", weights
    )
    package = calibrated(mlpack, model, rows_for(model, 40), *INT8, *ANY_ERROR)
    assert layers_of(mlpack, package) == [BYTES]
    assert error_of(package, model, rows_for(model, 10, seed=1)) < 0.025


def test_one_stray_value_does_not_set_the_range(mlpack):
    """Four samples have it, so that some are fitted to. The whole range would give an error of over 6%."""
    model = make_model("g (float[1, 4096, 8] x) => (y) { y = MatMul(x, w) }", weights_for({"w": (8, 16)}))
    rows = rows_for(model, 400)
    rows[:4, 0, 0] = [30, -30, 30, -30]
    package = calibrated(mlpack, model, rows, *INT8, *ANY_ERROR, "--scalar")
    assert error_of(package, model, rows_for(model, 4, seed=1)) < 0.035


@pytest.mark.parametrize("flags", [INT8, ("--weights", "int8")])
def test_the_mean_error_of_the_weights_is_corrected(mlpack, flags):
    """Every small weight rounds to 0, and their inputs are all near 1."""
    matrix = np.full((128, 16), 0.003, np.float32)
    matrix[0] = 1
    model = make_model(
        "g (float[1, 128, 4, 4] x) => (y) { y = Conv(x, w) }", {"w": matrix.T.reshape(16, 128, 1, 1)}
    )
    rows = 1 + rows_for(model, 50) / 20
    assert error_of(calibrated(mlpack, model, rows[:40], *flags, *ANY_ERROR), model, rows[40:]) < 0.01


def test_dead_channels_and_idle_inputs_keep_their_biases(mlpack):
    weights = weights_for({"u": (48, 96)})
    weights["u"][:, :8], weights["u"][:, 8:16] = 0, 1e-30
    model = perceptron(u=weights["u"], b=np.float32([0, 0, 2, -2] * 24))
    rows = rows_for(model, 240)
    rows[:, :4] = 0
    for flags in [(), ("--scalar",)]:
        assert (
            error_of(calibrated(mlpack, model, rows[:200], *INT8, *ANY_ERROR, *flags), model, rows[200:])
            < 0.03
        )


@pytest.mark.parametrize(("cell", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
def test_recurrent_layers(mlpack, cell, gates):
    model = make_model(
        f"""g (float[30, 1, 16] x) => (y) {{
            y = {cell}<hidden_size = 32, direction = "bidirectional">(x, w, r, b) }}""",
        {
            "w": normal(1, 2, 32 * gates, 16, scale=0.25),
            "r": normal(2, 2, 32 * gates, 32, scale=0.1),
            "b": normal(3, 2, 64 * gates, scale=0.1),
        },
    )
    package = calibrated(mlpack, model, normal(4, 40, 30, 1, 16), *INT8)
    assert layers_of(mlpack, package) == [BYTES] * (6 if cell == "GRU" else 4)
    assert 0.001 < error_of(package, model, normal(5, 10, 30, 1, 16)) < 0.03


def test_state_passes_between_the_rows_of_a_sample(mlpack):
    """The state grows to several times what one call gives it, and must not be clipped there."""
    model = make_model(
        """g (float[1, 32] x, float[1, 32] old) => (y, new) <float keep = {0.9}> {
            kept = Mul(old, keep)  new = Add(kept, x)  y = MatMul(new, w) }""",
        weights := weights_for({"w": (32, 32)}),
    )
    rows = 1 + normal(1, 2100, 32)
    predict = mlpack_aot.load(calibrated(mlpack, model, rows[:2000], *INT8, "--state", "new=old")).predict
    state, expected = 0, []
    for row in rows[2000:]:
        state = 0.9 * state + row
        expected.append(state @ weights["w"])
    assert share([predict(row[None])[0] for row in rows[2000:]], expected) < 0.02


def test_data_guides_the_rounding_to_four_bits(mlpack):
    """The inputs lie near a space of 16 dimensions."""
    model = make_model("g (float[1, 8, 256] x) => (y) { y = MatMul(x, w) }", weights_for({"w": (256, 128)}))
    rows = normal(1, 220, 8, 16) @ normal(2, 16, 256) + normal(3, 220, 8, 256, scale=0.3)
    blind = mlpack.build(model, "--weights", "int4", name="blind")
    guided = calibrated(mlpack, model, rows[:200], "--weights", "int4")
    assert layers_of(mlpack, guided) == [("int4", "float32")]
    assert weights_bytes(mlpack, guided) == weights_bytes(mlpack, blind)
    assert error_of(guided, model, rows[200:]) < error_of(blind, model, rows[200:]) / 3

    both = calibrated(mlpack, model, rows[:200], "--weights", "int4", *INT8, name="both")
    assert layers_of(mlpack, both) == [("int4", "int8-blocks")]
    assert error_of(both, model, rows[200:]) < error_of(blind, model, rows[200:]) / 3


@pytest.mark.parametrize("flags", [(), INT8])
def test_convolutions_in_four_bits(mlpack, flags):
    model = make_model(
        "g (float[1, 64, 6, 6] x) => (y) { y = Conv<pads = [1, 1, 1, 1]>(x, w) }",
        weights_for({"w": (32, 64, 3, 3)}),
    )
    rows = np.einsum("nkhw,kc->nchw", normal(1, 110, 4, 6, 6), normal(2, 4, 64)) + rows_for(model, 110) / 10
    package = calibrated(mlpack, model, rows[:100], "--weights", "int4", *flags, *ANY_ERROR)
    assert weights_bytes(mlpack, package) < 32 * 64 * 9 * 0.65
    assert error_of(package, model, rows[100:]) < 0.05  # to the nearest, it is 9%


def test_shared_weights_are_stored_once(mlpack):
    model = make_model(
        """g (float[1, 4, 256] x) => (y) {
            a = MatMul(x, w)  t = Tanh(a)  b = MatMul(t, w)  u = Tanh(b)  y = MatMul(u, w) }""",
        weights_for({"w": (256, 256)}),
    )
    package = calibrated(mlpack, model, rows_for(model, 40), *INT8)
    assert weights_bytes(mlpack, package) < 256 * 256 * 1.3
    assert error_of(package, model, rows_for(model, 10, seed=1)) < 0.03


def test_a_microcontroller_keeps_bytes_between_layers_and_agrees_with_the_host(mlpack):
    model = residual_network()
    targets = ("--target", "cortex-m4", "--target", HOST_TARGET)
    package = calibrated(mlpack, model, rows_for(model, 100), *INT8, *targets, "--max-ram", "cortex-m4=24K")
    assert any(name.startswith("qadd") for name in kernels_of(mlpack, package))
    inputs = {"x": rows_for(model, 1, seed=1)}
    assert_agree(run_on(mlpack, package, "cortex-m4", [inputs]).outputs[0], mlpack.run(package, inputs))


@pytest.mark.parametrize("flags", [(), ("--scalar",)])
def test_integer_inputs_and_outputs(mlpack, flags):
    model = residual_network()
    rows = np.float32(np.random.default_rng(0).integers(-64, 192, (110, 3, 32, 32)) * (4 / 255))
    package = calibrated(mlpack, model, rows[:100], *INT8, "--integer-io", *flags)
    [function] = mlpack.manifest(package)["functions"]
    (given, taken) = (function[side][0] for side in ("inputs", "outputs"))
    assert given["dtype"] == taken["dtype"] == "int8"
    assert given["quantization"] == {"scale": pytest.approx(4 / 255, rel=1e-3), "zero_point": -64}
    codes = mlpack.run(package, {"x": rows[100:]})["y"]
    reals = (codes - np.float32(taken["quantization"]["zero_point"])) * taken["quantization"]["scale"]
    _, [expected] = results(mlpack.build(model, name="floats"), model, rows[100:])
    assert share(reals, expected[:, 0]) < 0.04
    mlpack("verify", package)


def test_positions_beyond_the_samples_keep_their_angles(mlpack):
    model = make_model(
        """g (float[1, 1] place, float[1, 32] x) => (y) {
            angles = MatMul(place, rates)  turns = Cos(angles)  t = Mul(x, turns)  y = MatMul(t, w) }""",
        weights_for({"w": (32, 32)}) | {"rates": np.geomspace(1, 1e-3, 32, dtype=np.float32)[None]},
    )
    np.savez(mlpack.folder / "rows.npz", place=np.float32(np.arange(100) % 10)[:, None], x=normal(1, 100, 32))
    package = mlpack.build(model, *INT8, "--calibrate", "rows.npz")
    far = {"place": np.float32([[500]]), "x": normal(2, 1, 32)}
    assert share(mlpack.run(package, far)["y"], onnx_runtime(model, far)["y"]) < 0.03


def test_a_pictures_pixels_are_kept_exactly(mlpack):
    """Each colour has a scale and a mean of its own, and the layer only copies them."""
    model = make_model(
        "g (float[1, 3, 16, 16] x) => (y) { y = Conv<pads = [1, 1, 1, 1]>(x, w) }",
        {"w": np.float32(np.eye(3)[:, :, None, None] * np.pad([[1]], 1))},
    )
    pixels = np.random.default_rng(0).integers(0, 256, (50, 16, 16, 3))
    rows = np.float32((pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(0, 3, 1, 2)
    assert error_of(calibrated(mlpack, model, rows[:40], *INT8), model, rows[40:]) < 1e-4
