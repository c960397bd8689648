"""build --check, on models for which the compiled code really does give other numbers, and on sound ones."""

import numpy as np
import onnx
import pytest
from harness import DIGITS, HOST_TARGET, make_model, onnx_runtime
from pages import Page
from published import models

NATIVE = ["--target", "native"]
OTHER_TARGET = "aarch64" if HOST_TARGET == "x86-64" else "x86-64"
RANDOM = np.random.default_rng(0)
FILTERS = (RANDOM.normal(size=(32, 32, 3, 3)) / 16).astype(np.float32)
SMOOTH = "Conv<pads = [1, 1, 1, 1]>"
PICTURE = "float[1, 32, 32, 32]"

# The sums of a convolution with these filters just fit float32, and those of Winograd's method do not.
HUGE_FILTERS = FILTERS * np.float32(2e22)
HUGE = RANDOM.normal(size=(1, 32, 32, 32)).astype(np.float32) * np.float32(1e15)


def named(model):
    """Each node by its first output."""
    graphs = [model.graph]
    for graph in graphs:
        for node in graph.node:
            node.name = node.output[0]
            graphs += [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    return model


def overflowing_model():
    text = f"g ({PICTURE} x) => (y) {{ flipped = Neg(x)  smooth = {SMOOTH}(flipped, w)  y = Abs(smooth) }}"
    return named(make_model(text, {"w": HUGE_FILTERS}))


def check(mlpack, model, inputs, *flags, status=0):
    np.savez(mlpack.folder / "call.npz", **inputs)
    arguments = ["--check", "--test-vector", "call.npz", "-o", "out.mlpk", *flags]
    done = mlpack("build", mlpack.save(model), *arguments, status=status)
    assert (mlpack.folder / "out.mlpk").exists() == (status == 0)
    return done.stdout


def test_a_sound_model_passes_and_its_package_is_the_same(mlpack, digits):
    printed = mlpack("build", DIGITS / "digits.onnx", "--check").stdout
    assert "predict: agrees with the interpreter at 5 nodes, in 1 call on seeded inputs" in printed
    assert (mlpack.folder / "digits.mlpk").read_bytes() == digits.read_bytes()


def test_a_cross_target_says_what_is_run(mlpack):
    targets = ["--target", "cortex-m4", "--target", OTHER_TARGET, "--target", "c"]
    lines = mlpack("build", DIGITS / "digits.onnx", "--check", "--no-vectors", *targets).stdout.splitlines()
    assert lines[0] == "cortex-m4: dsp run as plain C on this CPU, not as the target's machine code"
    assert lines[1].startswith(OTHER_TARGET) and "as plain C" in lines[1]
    assert lines[2] == "c: plain run on this CPU"
    assert "agrees" in lines[3]


def test_the_named_node_is_the_one_that_differs_from_onnx_runtime(mlpack):
    model = overflowing_model()
    printed = check(mlpack, model, {"x": HUGE}, *NATIVE, status=3)
    assert 'predict: departs at node "smooth"' in printed
    assert "--disable-pass winograd\n" in printed

    ours = mlpack.run(mlpack.build(model, *NATIVE), {"x": HUGE})["y"]
    differing = np.isfinite(ours) != np.isfinite(onnx_runtime(model, {"x": HUGE})["y"])
    assert f"result  {differing.sum()} of {ours.size} in f32[1,32,32,32]; at [" in printed
    assert "agrees" in check(mlpack, model, {"x": HUGE}, *NATIVE, "--disable-pass", "winograd")


def test_a_cross_targets_own_kernels_are_the_ones_checked(mlpack):
    assert "on wasm32 (simd128)" in check(
        mlpack, overflowing_model(), {"x": HUGE}, "--target", "wasm32", status=3
    )


def test_a_departure_that_reaches_no_output(mlpack):
    text = f"g ({PICTURE} x) => (y) {{ smooth = {SMOOTH}(x, w)  y = Mul(smooth, nan) }}"
    model = named(make_model(text, {"w": HUGE_FILTERS, "nan": np.float32("nan")}))
    printed = check(mlpack, model, {"x": HUGE}, *NATIVE, status=3)
    assert 'node "smooth"' in printed and "none shows a difference" in printed


CANCELLING = np.float32([[1e8, *[1] * 62, -1e8]])
SUM = "g (float[1, 64] x) => (float[1, 1] y) { flipped = Neg(x)  total = MatMul(flipped, w)  y = Neg(total) }"


def summing_model():
    return named(make_model(SUM, {"w": np.ones((64, 1), np.float32)}))


def test_terms_that_cancel(mlpack):
    model = summing_model()
    printed = check(mlpack, model, {"x": CANCELLING}, *NATIVE, status=3)
    assert 'node "total"' in printed and "expected -62.0 " in printed and "rounding errors" in printed

    slightly = {"x": np.zeros((1, 64), np.float32)}
    slightly["x"][0, [0, 31, 32, 63]] = [2**24, 98, 1, -(2**24)]  # at any vector width, the 1 meets the 2^24
    assert "expected -99.0 " in check(mlpack, model, slightly, *NATIVE, status=3)
    assert "agrees" in check(mlpack, model, slightly, *NATIVE, "--test-tolerance", 0.05)


def test_noise_that_is_harmless_is_no_departure(mlpack):
    """The mean of centred values is all rounding error."""
    model = make_model("""g (float[4, 999] x) => (float[4, 999] y) {
        mean = ReduceMean<axes = [1]>(x)  centred = Sub(x, mean)
        noise = ReduceMean<axes = [1]>(centred)  y = Add(centred, noise) }""")
    assert "agrees" in check(mlpack, model, {"x": RANDOM.normal(5, 9, (4, 999)).astype(np.float32)}, *NATIVE)


@pytest.mark.parametrize(("close_rows", "status", "words"), [(1, 0, "has a tie"), (200, 3, "departs")])
def test_a_rare_tie_is_reported_and_passes(mlpack, close_rows, status, words):
    """In float32, 2^24 + 1 + 1 is 2^24 if it is added up from the left."""
    text = "g (float[2000, 3] x) => (bool[2000, 16] y) { total = MatMul(x, w)  y = Greater(total, limit) }"
    ones = np.zeros((3, 16), np.float32)
    ones[:, 0] = 1
    x = np.zeros((2000, 3), np.float32)
    x[:close_rows] = [2**24, 1, 1]
    model = named(make_model(text, {"w": ones, "limit": np.float32(2**24)}))
    printed = check(mlpack, model, {"x": x}, *NATIVE, status=status)
    assert f'{words} at node "y"' in printed and "on a boundary" in printed


def test_a_node_in_a_branch_with_state_and_a_free_dimension(mlpack):
    model = make_model(
        """g (float[n, 64] x, float[1, 1] old) => (float[n, 1] y, float[1, 1] new) {
            one = Constant<value = float {1}>()
            new = Add(old, one)
            late = Greater(old, one)
            y = If<then_branch = a () => (float[n, 1] r) { total = MatMul(x, w)  r = Neg(total) },
                   else_branch = b () => (float[n, 1] s) { s = ReduceMax<axes = [1]>(x) }>(late)
        }""",
        {"w": np.ones((64, 1), np.float32)},
    )
    flags = [*NATIVE, "--dim", "n=1..9", "--state", "new=old", *["--test-vector", "call.npz"] * 2]
    printed = check(mlpack, named(model), {"x": CANCELLING}, *flags, status=3)
    assert 'node "total"' in printed and "in call 3" in printed


def test_sizes_that_depend_on_the_data(mlpack):
    model = make_model("g (float[n] x) => (int64[1, k] y) { r = Relu(x)  y = NonZero(r) }")
    assert "agrees" in mlpack("build", mlpack.save(model), "--check", "--dim", "n=1..50", *NATIVE).stdout


def test_a_check_that_could_run_nothing_fails(mlpack):
    model = make_model("g (float[4] x) => (float[4] y) { a = Exp(x)  b = Neg(a)  y = Sqrt(b) }")
    done = mlpack("build", mlpack.save(model), "--check", status=1)
    assert "no valid input could be made up" in done.stdout and "--test-vector" in done.stderr
    assert not (mlpack.folder / "model.mlpk").exists()


def test_functions_that_call_others(mlpack):
    """The seeded inputs of `add` are harmless, and those that `spread` gives it are not."""
    weights = {"w": np.ones((64, 1), np.float32)}
    spread = "g (float[1, 64] raw) => (float[1, 64] x) { s = Sign(raw)  a = Abs(s)  x = Mul(a, c) }"
    onnx.save(named(make_model(SUM, weights)), mlpack.folder / "add.onnx")
    onnx.save(make_model(spread, {"c": CANCELLING}), mlpack.folder / "spread.onnx")
    (mlpack.folder / "mlpack.yaml").write_text("""
        name: app
        check: true
        imports:
          other.source: {signature: "(raw: f32[1,64]) -> (x: f32[1,64])"}
        functions:
          spread: {model: spread.onnx, internal: true}
          add: {model: add.onnx, internal: true}
          own: {pipeline: [{call: spread}, {call: add}]}
          foreign: {pipeline: [{call: other.source}, {call: add}]}
    """)
    printed = mlpack("build", "mlpack.yaml", *NATIVE, status=3).stdout
    assert "add: agrees" in printed
    assert 'own: departs at node "total", in "add"' in printed
    assert 'foreign: skipped, as the interpreter cannot run the import "other.source"' in printed


QUICK = ["tflm-micro-speech/micro_speech_quantized.tflite", "xgboost-wine/model.onnx"]
FILES = models(".onnx", ".tflite")


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.full) for name in FILES]
)
def test_the_corpus_raises_no_alarm(mlpack, corpus, name):
    flags = []
    if "silero" in name:  # these sizes suit only one sample rate, which made-up inputs would not have
        np.save(mlpack.folder / "rate.npy", np.int64(16000))
        flags = ["--shape", "input=1x576", "--shape", "state=2x1x128", "--const", "sr=rate.npy"]
    printed = mlpack("build", corpus / name, "--check", *NATIVE, "--target", "cortex-m4", *flags).stdout
    assert ": agrees" in printed and "skipped" not in printed


def test_the_page(tmp_path):
    files = {"digits.onnx": DIGITS / "digits.onnx", "sum.onnx": summing_model(), "steep.npy": CANCELLING}
    with Page("docs/debugging.md", tmp_path, files=files) as page:
        page.run()
    assert (tmp_path / "report.html").exists()
