"""--weights and --precision: what they save, what they change, and what they report."""

import re

import ml_dtypes
import numpy as np
import pytest
from everywhere import agree_everywhere, kernels_of, target_of, weights_bytes
from harness import assert_agree, make_model, onnx_runtime
from nodes import Data
from scipy.special import softmax

NETWORK = """net (float[1,32,6,5] x, int64[30] ids) => (float[30,320] y) {
    wide = Conv<pads=[1,1,1,1]>(x, filters)
    flat = Flatten<axis=2>(wide)
    pixels = Transpose(flat)
    rows = Gather(table, ids)
    hidden = Add(pixels, rows)
    head = Transpose(table)
    y = MatMul(hidden, head)
}"""


def network(dtype=np.float32):
    """With its weights rounded to a type."""
    data = Data()
    weights = {"filters": data.normal(64, 32, 3, 3, scale=0.1), "table": data.normal(320, 64)}
    inputs = {"x": data.normal(1, 32, 6, 5), "ids": data.integers(0, 320, 30)}
    return make_model(
        NETWORK, {name: one.astype(dtype).astype(np.float32) for name, one in weights.items()}
    ), inputs


@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_weights_are_rounded_to_the_nearest(mlpack, name, dtype):
    model, inputs = network()
    package = mlpack.build(model, "--weights", name)
    assert_agree(mlpack.run(package, inputs), onnx_runtime(network(dtype)[0], inputs))


@pytest.mark.parametrize(
    ("name", "bits", "most"), [("f16", 16, 5e-4), ("bf16", 16, 4e-3), ("int8", 8, 0.012), ("int4", 4.5, 0.13)]
)
def test_the_package_shrinks_and_the_reported_error_is_the_real_one(mlpack, name, bits, most):
    model, inputs = network()
    np.savez(mlpack.folder / "example.npz", **inputs)
    done = mlpack(
        "build", mlpack.save(model), "--weights", name, "--test-vector", "example.npz", "--target", "native"
    )
    package = mlpack.folder / "model.mlpk"
    assert weights_bytes(mlpack, package) <= 1.1 * (64 * 32 * 9 + 320 * 64) * bits / 8
    mlpack("verify", package)

    got, wanted = mlpack.run(package, inputs)["y"], onnx_runtime(model, inputs)["y"]
    largest, mean = re.search(
        r'"y": at most (\S+)% of its largest value, and (\S+)% by', done.stderr
    ).groups()
    assert float(largest) == pytest.approx(100 * np.abs(got - wanted).max() / np.abs(wanted).max(), rel=0.02)
    assert float(mean) == pytest.approx(100 * np.linalg.norm(got - wanted) / np.linalg.norm(wanted), rel=0.02)
    assert float(mean) < 100 * most


def test_weights_beyond_float16_stay_as_they_are(mlpack):
    weights = Data().normal(64, 64)
    weights[3, 4] = 1e5
    model = make_model("large (float[2,64] x) => (float[2,64] y) { y = MatMul(x, w) }", {"w": weights})
    mlpack.check(model, {"x": Data().normal(2, 64)}, "--weights", "f16")


def test_a_flag_without_effect_says_so(mlpack):
    path = mlpack.save(make_model("none (float[4] x) => (float[4] y) { y = Relu(x) }"))
    notes = mlpack("build", path, "--weights", "int8", "--precision", "bf16").stderr
    assert "--weights changes nothing" in notes
    assert "--precision bf16 changes nothing" in notes
    assert 'did you mean "int8"' in mlpack("build", path, "--weights", "in8", status=2).stderr


def rounded(array):
    return array.astype(ml_dtypes.bfloat16).astype(np.float32)


def test_bfloat16_products_round_their_operands_and_sum_in_float32(mlpack):
    data = Data()
    text = """products (float[1,32,12,11] image, float[37,96] x, float[96,75] z)
            => (float[1,40,6,6] a, float[37,70] b, float[37,75] c) {
        a = Conv<pads=[1,1,1,1], strides=[2,2]>(image, filters)
        b = MatMul(x, weights)
        c = MatMul(x, z)
    }"""
    weights = {"filters": data.normal(40, 32, 3, 3), "weights": data.normal(96, 70)}
    inputs = {"image": data.normal(1, 32, 12, 11), "x": data.normal(37, 96), "z": data.normal(96, 75)}
    model = make_model(text, weights)
    expected = onnx_runtime(
        make_model(text, {name: rounded(one) for name, one in weights.items()}),
        {name: rounded(one) for name, one in inputs.items()},
    )
    package = agree_everywhere(mlpack, model, inputs, expected, "--precision", "bf16", targets=["aarch64"])
    assert "bf16" in target_of(mlpack, package)["variants"][0]["name"]

    plain = mlpack.check(model, inputs, every_variant=True)
    assert not any("bf16" in variant["name"] for variant in target_of(mlpack, plain)["variants"])


def test_bfloat16_attention_takes_every_value_of_a_long_text(mlpack):
    data, keys = Data(), 20001
    model = make_model(f"""g (float[30,32] q, float[32,{keys}] k, float[{keys},64] v) => (float[30,64] y) {{
        scores = MatMul(q, k)  shares = Softmax(scores)  y = MatMul(shares, v) }}""")
    q, k = data.normal(30, 32) / 8, data.normal(32, keys)
    v = data.normal(keys, 64) + np.linspace(1, 5, keys, dtype=np.float32)[:, None]
    shares = softmax(rounded(q).astype(np.float64) @ rounded(k), axis=1)
    expected = {"y": np.float32(rounded(shares).astype(np.float64) @ rounded(v))}
    inputs = {"q": q, "k": k, "v": v}
    package = agree_everywhere(mlpack, model, inputs, expected, "--precision", "bf16", targets=["aarch64"])
    assert "attention" in kernels_of(mlpack, package)


def test_an_embedding_that_is_squared_is_narrowed_and_a_table_of_factors_is_not(mlpack):
    text = """g (int64[3] ids) => (y) {
        x = Gather(words, ids)  angles = Gather(waves, ids)  square = Mul(x, x)
        turned = Mul(square, angles)  y = Add(x, turned) }"""
    words, waves = (np.random.default_rng(n).standard_normal((n, 64), np.float32) for n in (1000, 300))
    package = mlpack.build(make_model(text, {"words": words, "waves": waves}), "--weights", "f16")
    assert weights_bytes(mlpack, package) == pytest.approx(words.nbytes / 2 + waves.nbytes, rel=0.02)


def test_rotary_angles_stay_exact_when_a_sign_is_applied_first(mlpack):
    random = np.random.default_rng(0)
    model = make_model(
        """g (float[8, 32] x, int64[8] places) => (y) {
            rows = Gather(sines, places)  signed = Mul(rows, signs)  y = Mul(x, signed) }""",
        {"sines": random.random((64, 32), np.float32), "signs": np.float32([-1, 1] * 16)},
    )
    mlpack.check(
        model, {"x": random.random((8, 32), np.float32), "places": np.arange(8)}, "--weights", "int4"
    )
