"""--max-error: what it is measured on, which layers it widens, and what a build says if it is not met."""

import re

import numpy as np
import pytest
from calibrating import (
    ANY_ERROR,
    INT8,
    calibrated,
    error_of,
    layers_of,
    normal,
    perceptron,
    refusal,
    residual_network,
    results,
    rows_for,
    share,
    weights_for,
)
from harness import make_model

BYTES = ("int8", "int8")


def fragile(ending="y = MatMul(d, z)", outputs="y", **more):
    """Its third layer takes the difference of two nearly equal halves, which rounding swamps."""
    weights = weights_for({"u": (64, 64), "v": (64, 32), "z": (32, 32)})
    weights["v"] = np.hstack([weights["v"], weights["v"] + normal(7, 64, 32, scale=0.004)])
    weights["w"] = np.vstack([-np.eye(32), np.eye(32)]).astype(np.float32) * 32
    body = f"a = MatMul(x, u)  b = Tanh(a)  c = MatMul(b, v)  d = MatMul(c, w)  {ending}"
    return make_model(f"g (float[1, 8, 64] x) => ({outputs}) {{ {body} }}", weights | more)


def test_the_default_budget_widens_the_sensitive_layers_and_no_others(mlpack):
    model = fragile()
    unseen = rows_for(model, 30, seed=1)
    assert error_of(calibrated(mlpack, model, rows_for(model, 100), *INT8, *ANY_ERROR), model, unseen) > 0.2
    package = calibrated(mlpack, model, rows_for(model, 100), *INT8)
    assert error_of(package, model, unseen) < 0.05
    first, second, third, last = layers_of(mlpack, package)
    assert first == last == BYTES and second[0] == "float16" and third[1] == "float32"


@pytest.mark.parametrize("budget", ["1.5%", "0.008"])
def test_a_tighter_budget_is_met_with_some_layers_still_in_bytes(mlpack, budget):
    model = residual_network()
    package = calibrated(mlpack, model, rows_for(model, 200), *INT8, "--max-error", budget)
    limit = 0.015 if "%" in budget else 0.008
    assert mlpack.manifest(package)["calibration"]["max_error"] == limit
    assert limit / 3 < error_of(package, model, rows_for(model, 100, seed=1)) < limit
    assert any(weights == "int8" for weights, _ in layers_of(mlpack, package))


@pytest.mark.parametrize(
    ("body", "width", "budget"),
    [
        ("y = MatMul(x, w)", 10, 0.05),
        ("y = MatMul(x, w)", 100, 0.1),
        ("y = MatMul(x, w)", 128, 0.05),
        ("a = MatMul(x, w)  y = LpNormalization(a)", 100, 0.05),
        ("a = MatMul(x, w)  y = Softmax(a)", 10, 0.2),
    ],
)
def test_only_a_classifier_has_a_looser_default(mlpack, body, width, budget):
    model = make_model(f"g (float[1, 128] x) => (y) {{ {body} }}", weights_for({"w": (128, width)}))
    package = calibrated(mlpack, model, rows_for(model, 100), *INT8)
    assert mlpack.manifest(package)["calibration"]["max_error"] == budget


def test_four_bits_have_a_budget_only_if_one_is_given(mlpack):
    model = perceptron()
    rows, unseen = rows_for(model, 400), rows_for(model, 100, seed=1)
    assert error_of(calibrated(mlpack, model, rows, "--weights", "int4"), model, unseen) > 0.06
    package = calibrated(mlpack, model, rows, "--weights", "int4", "--max-error", "3%")
    assert error_of(package, model, unseen) < 0.03


@pytest.mark.parametrize(
    ("ending", "outputs"),
    [
        ("scores = MatMul(d, z)  boxes = MatMul(b, far)", "boxes, scores"),
        ("scores = MatMul(d, z)  boxes = MatMul(b, far)  y = Concat<axis = 2>(boxes, scores)", "y"),
    ],
)
def test_large_boxes_do_not_hide_small_scores(mlpack, ending, outputs):
    model = fragile(ending, outputs, far=normal(8, 64, 32, scale=100))
    found, expected = results(
        calibrated(mlpack, model, rows_for(model, 100), *INT8), model, rows_for(model, 30, seed=1)
    )
    assert share(found[-1][..., -32:], expected[-1][..., -32:]) < 0.05


def test_a_label_is_judged_by_its_scores(mlpack):
    model = fragile("s = MatMul(d, z)  label = ArgMax<axis = 2>(s)", "label")
    package = calibrated(mlpack, model, rows_for(model, 100), *INT8)
    [output] = mlpack.manifest(package)["calibration"]["outputs"]
    assert output["name"] == 'the floats behind "label"'
    [found], [expected] = results(package, model, rows_for(model, 50, seed=1))
    assert np.mean(found == expected) > 0.9


def test_an_error_that_no_narrow_layer_meets_is_refused_with_the_nearest(mlpack):
    model = perceptron()
    np.save(mlpack.folder / "rows.npy", rows_for(model, 100))
    flags = (*INT8, "--calibrate", "rows.npy", "--max-error")
    message = refusal(mlpack, model, *flags, "0.01%")
    assert "cannot be kept within 0.01%" in message
    [nearest] = re.findall(r"--max-error (\S+%) accepts", message)
    assert error_of(mlpack.build(model, *flags, nearest), model, rows_for(model, 100, seed=1)) < 0.01


def test_memory_and_error_that_exclude_each_other(mlpack):
    model = residual_network()
    device = (*INT8, "--target", "cortex-m4")
    [target] = mlpack.manifest(calibrated(mlpack, model, rows_for(model, 100), *device))["targets"]
    flash = target["code_bytes"] + target["weights"]["size"]
    flags = (*device, "--calibrate", "rows.npy", "--max-flash")

    message = refusal(mlpack, model, *flags, flash + 1000, "--max-error", "0.2%")
    assert "within the limits on memory" in message and "more than --max-flash" in message
    [nearest] = re.findall(r"--max-error (\S+%) accepts", message)
    mlpack.build(model, *flags, flash + 1000, "--max-error", nearest)

    message = refusal(mlpack, model, *flags, flash - 1000)
    assert f"needs {flash} bytes of flash" in message and "every layer at its narrowest" in message


def test_the_build_and_inspect_say_what_was_gained_and_lost(mlpack):
    model = perceptron()
    np.save(mlpack.folder / "rows.npy", rows_for(model, 100))
    printed = mlpack(
        "build", mlpack.save(model), *INT8, "--calibrate", "rows.npy", "--target", "cortex-m4"
    ).stderr
    [floats] = mlpack.manifest(mlpack.build(model, "--target", "cortex-m4", name="floats"))["targets"]
    for text in (printed, mlpack("inspect", "model.mlpk").stdout):
        assert "75 to calibrate, and 25 held out" in text and "3 in int8" in text
        assert re.search(
            rf"size +1\d\.\d KiB of weights, from {floats['weights']['size'] / 1024:.1f} KiB", text
        )
        assert re.search(
            rf"RAM +\d+ B of workspace, from {floats['functions'][0]['workspace_bytes']} B", text
        )
        assert re.search(r'error +[\d.]+% in "y" \(at most 5%\), with top-1 agreement of [\d.]+%', text)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (INT8, "--quantize needs data"),
        (("--calibrate", "rows.npy"), "neither is given"),
        (("--weights", "int8", "--max-error", "2%"), "--calibrate is missing"),
        (("--integer-io",), "is for --quantize"),
        ((*INT8, "--calibrate", "rows.npy", "--max-error", "2"), "as in 2% or 0.02"),
        ((*INT8, "--calibrate", "rows.npy", "--max-error", "0%"), "above 0"),
        ((*INT8, "--calibrate", "rows.npy", "--weights", "f16"), "not with floats"),
        ((*INT8, "--calibrate", "rows.npy", "--precision", "bf16"), "does not go with"),
    ],
)
def test_flags_that_do_not_go_together(mlpack, flags, words):
    assert words in refusal(mlpack, perceptron(), *flags, status=2)
