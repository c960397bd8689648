"""Strips change memory and time, and no bit of a result."""

import json
import re

import numpy as np
import pytest
from devices import run_on
from everywhere import memory_of
from harness import assert_agree, make_model, onnx_runtime
from tflite_models import RELU6, SAME, Model, micro, random_array

WHOLE = ("--disable-pass", "strips")


def blocks(height="96", width="96", batch="1"):
    """Inverted residuals, with a stride, a dilation, a pool, a concatenation and uneven padding."""
    random = np.random.default_rng(0)
    shapes = {
        "stem": (8, 3, 3, 3),
        "wide": (48, 8, 1, 1),
        "each": (48, 1, 3, 3),
        "narrow": (8, 48, 1, 1),
        "five": (48, 1, 5, 5),
    }
    weights = {name: random.uniform(-0.3, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}
    text = f"""net (float[{batch},3,{height},{width}] x) => (float[a,b,c,d] y) {{
        s = Conv <pads = [1,1,1,1]> (x, stem)
        e = Conv(s, wide)
        r = Relu(e)
        d = Conv <pads = [2,2,2,2], dilations = [2,2], group = 48> (r, each)
        p = Conv(d, narrow)
        sum = Add(p, s)
        e2 = Conv(sum, wide)
        g = Sigmoid(e2)
        padded = Pad(g, pads)
        d2 = Conv <strides = [2,2], group = 48> (padded, five)
        pooled = MaxPool <kernel_shape = [3,3], pads = [1,1,1,1]> (d2)
        left = Conv(pooled, narrow)
        right = Conv(d2, narrow)
        y = Concat <axis = 1> (left, right)
    }}"""
    return make_model(text, weights | {"pads": np.array([0, 0, 1, 1, 0, 0, 2, 2])})


def picture(*shape):
    return {"x": np.random.default_rng(1).uniform(-1, 1, shape).astype(np.float32)}


def stages_of(mlpack, package):
    return sum(step.get("in_strips", False) for step in memory_of(mlpack, package)["steps"])


def test_large_layers_run_by_strips_on_any_threads(mlpack):
    model, x = blocks(), picture(1, 3, 96, 96)
    whole, strips = mlpack.build(model, *WHOLE, name="whole"), mlpack.build(model)
    assert (stages_of(mlpack, whole), stages_of(mlpack, strips) >= 5) == (0, True)
    assert memory_of(mlpack, strips)["workspace_bytes"] < memory_of(mlpack, whole)["workspace_bytes"] / 2
    expected = mlpack.run(whole, x)
    assert_agree(expected, onnx_runtime(model, x))
    for threads in (1, 2, 7):
        assert_agree(mlpack.run(strips, x, "--threads", threads), expected, 0)
    profile = json.loads(mlpack("run", strips, "--profile", "--threads", 2, "--repeat", 2, "--json").stdout)
    assert all(step["ms"] > 0 for step in profile["profile"])


def test_free_sizes(mlpack):
    model = blocks("h", "w", "n")
    package = mlpack.build(model, "--dim", "n=1..3", "--dim", "h=2..120", "--dim", "w=2..100")
    assert stages_of(mlpack, package) > 0
    for shape in ((1, 3, 2, 2), (3, 3, 120, 100), (2, 3, 37, 5), (3, 3, 3, 64)):
        x = picture(*shape)
        assert_agree(mlpack.run(package, x, "--threads", 3), onnx_runtime(model, x))


def ram_of(mlpack, package):
    memory = memory_of(mlpack, package)
    return memory["workspace_bytes"] + memory["stack_bytes"]


def test_max_ram_fits_floats_and_says_when_nothing_does(mlpack):
    model, x = blocks("40", "16"), picture(1, 3, 40, 16)
    whole = mlpack.build(model, "--target", "cortex-m4", name="whole")
    assert (stages_of(mlpack, whole), ram_of(mlpack, whole) > 200 << 10) == (0, True)
    expected = run_on(mlpack, whole, "cortex-m4", [x]).outputs[0]
    message = mlpack("build", mlpack.save(model), "--target", "cortex-m4", "--max-ram", "8K", status=1).stderr
    least = int(re.search(r"it needs (\d+) bytes of RAM", message)[1])
    assert least < 64 << 10
    for limit in (least, 128 << 10):
        package = mlpack.build(model, "--target", "cortex-m4", "--max-ram", limit)
        assert limit / 2 < ram_of(mlpack, package) <= limit
        result = run_on(mlpack, package, "cortex-m4", [x])
        assert_agree(result.outputs[0], expected, 0)
        assert result.stack_bytes <= memory_of(mlpack, package)["stack_bytes"]


def quantised_blocks(height, width):
    model, random = Model(), np.random.default_rng(0)
    g = model.main

    def layer(x, filters, taps=1, stride=1, zero=-128):
        is_depthwise = filters is None
        filters = filters or x.shape[3]
        shape = (1, taps, taps, filters) if is_depthwise else (filters, taps, taps, x.shape[3])
        scales = random.uniform(0.5, 1, filters) / 40 / taps / (1 if is_depthwise else x.shape[3] ** 0.5)
        weights = g.constant(
            random.integers(-127, 128, shape, np.int8), (scales, 0, 3 if is_depthwise else 0)
        )
        bias = g.constant(random.integers(-999, 999, filters, np.int32), (scales * 0.03, 0))
        options = {
            "padding": SAME,
            "strideW": stride,
            "strideH": stride,
            "fusedActivationFunction": RELU6 if zero == -128 else 0,
        }
        name, table = ("DEPTHWISE_CONV_2D", "DepthwiseConv2D") if is_depthwise else ("CONV_2D", "Conv2D")
        result = (1, -(-x.shape[1] // stride), -(-x.shape[2] // stride), filters)
        return g.apply(
            name,
            [x, weights, bias],
            result,
            "int8",
            (0.03, zero),
            options=table,
            **options,
            **({"depthMultiplier": 1} if is_depthwise else {}),
        )

    x = layer(g.input((1, height, width, 3), "int8", (0.03, 5), name="x"), 8, 3, zero=3)
    x = g.apply("ADD", [x, layer(layer(layer(x, 70), None, 3), 8, zero=-7)], options="Add")
    g.output(layer(layer(layer(x, 70), None, 5, 2), 5, zero=0))
    return model


@pytest.mark.parametrize(("target", "width"), [("cortex-m4", 11), ("cortex-m55", 7), ("riscv32", 4)])
def test_max_ram_keeps_every_byte_of_int8(mlpack, target, width):
    path = quantised_blocks(61, width).save(mlpack.folder / "model.tflite")
    x = random_array(np.random.default_rng(1), (1, 61, width, 3), "int8")
    [expected] = micro(path)([x])
    assert len(np.unique(expected)) > 50
    whole = mlpack.build(path, "--target", target, name="whole")
    strips = mlpack.build(path, "--target", target, "--max-ram", ram_of(mlpack, whole) * 2 // 3)
    assert stages_of(mlpack, strips) > 0
    results = [run_on(mlpack, package, target, [{"x": x}]) for package in (whole, strips)]
    for result in results:
        np.testing.assert_array_equal(*result.outputs[0].values(), expected)
    assert results[1].instructions[0] < 1.15 * results[0].instructions[0]
