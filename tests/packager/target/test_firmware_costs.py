"""What single layers cost on a Cortex-M4, in instructions that QEMU counts and in bytes."""

import numpy as np
import pytest
from devices import run_on
from everywhere import memory_of, weights_bytes
from harness import assert_agree, make_model, onnx_runtime
from nodes import Data, const, node, side_by_side


def on_cortex_m4(mlpack, model, inputs, *flags, tolerance=1e-5):
    """The package and the instructions of a call that agrees with ONNX Runtime."""
    package = mlpack.build(model, "--target", "cortex-m4", *flags)
    result = run_on(mlpack, package, "cortex-m4", [inputs])
    assert_agree(result.outputs[0], onnx_runtime(model, inputs), tolerance)
    return package, result.instructions[0]


d = Data()
FLOAT_LAYERS = {
    "a row times a matrix": (node("MatMul", d.normal(1, 50), const(d.normal(50, 143))), 3 * 50 * 143),
    "a power": (node("Pow", d.uniform(0.1, 9, 40), const(-0.95)), 260 * 40),
    "a square root": (node("Sqrt", d.uniform(0.1, 9, 100)), 10 * 100),
    "softplus": (node("Softplus", d.normal(100)), 200 * 100),
    "a Fourier transform": (node("DFT", d.normal(1, 512, 1), onesided=1), 71_000),
}


@pytest.mark.parametrize("name", FLOAT_LAYERS)
def test_floats_need_no_doubles_and_no_large_tables(mlpack, name):
    layer, budget = FLOAT_LAYERS[name]
    package, instructions = on_cortex_m4(mlpack, *side_by_side([layer], 20)[:2])
    assert instructions <= budget
    assert weights_bytes(mlpack, package) <= 2048 + sum(x.array.nbytes for x in layer.inputs if x.constant)


def test_a_recurrent_layer_keeps_one_step_in_memory(mlpack):
    weights = {
        "w": d.normal(1, 128, 1),
        "r": d.normal(1, 128, 32, scale=0.2),
        "head": d.normal(32, 1),
        "axis": np.array([1]),
    }
    text = """net (float[n,1,1] x) => (float[n,1,1] y) {
        h = LSTM <hidden_size = 32> (x, w, r)
        s = Squeeze(h, axis)
        m = MatMul(s, head)
        y = Add(m, x)
    }"""
    package, _ = on_cortex_m4(
        mlpack, make_model(text, weights), {"x": d.normal(512, 1, 1)}, "--dim", "n=1..512"
    )
    assert memory_of(mlpack, package)["workspace_bytes"] <= 4096
