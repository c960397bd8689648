"""--stream: blocks of any sizes against one long call of ONNX Runtime."""

import wave

import mlpack_aot
import numpy as np
import pytest
from composing import compose, refusal
from devices import run_on
from everywhere import kernels_of
from harness import HOST_TARGET, assert_agree, make_model, onnx_runtime

LENGTH = 420
SIZES = [1, 16, 3, 16, 16, 2, 7, 1, 1, 5, 11]


def weights():
    random = np.random.default_rng(0)
    shapes = {
        "w1": (4, 4, 1),
        "w2": (4, 4, 2),
        "w3": (4, 4, 3),
        "w4": (4, 4, 4),
        "each": (4, 1, 5),
        "bias": (4,),
    }
    shapes |= {"square": (4, 4), "start": (1, 1, 4), "plane": (2, 1, 3, 3)}
    shapes |= {f"{kind}{gates}": (1, gates, 4) for kind in "wr" for gates in (12, 16)}
    arrays = {name: random.uniform(-0.6, 0.6, shape).astype(np.float32) for name, shape in shapes.items()}
    lists = {
        "zero": [0],
        "one": [1],
        "two": [2],
        "last": [-1],
        "end": [2**62],
        "back": [-4],
        "front": [0, 0, 2, 0, 0, 0],
    }
    lists |= {
        "pairs": [1, 4, -1, 2],
        "flat": [1, 4, -1],
        "rows": [-1, 4],
        "frames": [0, -1, 4],
        "silence": [1, 4, 2],
    }
    arrays |= {name: np.array(values) for name, values in lists.items()}
    arrays |= {
        "half": np.float32(0.5),
        "step": np.float32(0.02),
        "middle": np.uint8(120),
        "time": np.int64(2),
    }
    return arrays | {
        "triple": np.float32([1, 1, 3]),
        "hop": np.int64(4),
        "window": np.hanning(8).astype(np.float32),
    }


def model_of(body, outputs="float[a,b,c] y", batch=1):
    words = set(body.replace(",", " ").replace("(", " ").replace(")", " ").split())
    used = {name: array for name, array in weights().items() if name in words}
    return make_model(f"net (float[{batch},4,n] x) => ({outputs}) {{ {body} }}", used, opset=19)


RECURRENT = "t = Transpose <perm = [2,0,1]> ({})"
BACK = "s = Squeeze(h, one) y = Transpose <perm = [1,2,0]> (s)"

# Each has its delay, or None where the rate is no whole number.
LAYERS = {
    "padded in front": ("p = Pad(x, front) a = Conv(p, w3, bias) y = Conv <pads = [2,0]> (a, w3)", 0),
    "cut at the end": (
        "a = Conv <pads = [4,4], dilations = [2]> (x, w3, bias) y = Slice(a, zero, back, two)",
        0,
    ),
    "zeros in front": ("z = ConstantOfShape(silence) p = Concat <axis = 2> (z, x) y = Conv(p, w3)", 0),
    "another number in front": ("p = Pad(x, front, half) e = Exp(p) y = Conv(e, w3)", 0),
    "a delay line": ("y = Pad(x, front, half)", 0),
    "long histories": (
        "a = Conv <pads = [140,0], dilations = [70]> (x, w3, bias) "
        "y = Conv <pads = [70,70], dilations = [70]> (a, w3)",
        70,
    ),
    "looking ahead": (
        "a = Conv <pads = [1,1]> (x, w3, bias) b = Conv <pads = [2,2], group = 4> (a, each, bias) "
        "y = Add(b, x)",
        3,
    ),
    "no padding": ("y = Conv(x, w4, bias)", 3),
    "differences": ("a = Slice(x, one, end, two) b = Slice(x, zero, last, two) y = Sub(a, b)", 1),
    "pools": (
        "a = MaxPool <kernel_shape = [3], pads = [1,1]> (x) "
        "y = AveragePool <kernel_shape = [4], pads = [3,0]> (a)",
        1,
    ),
    "a running sum": ("a = Conv <pads = [1,1]> (x, w3, bias) y = CumSum(a, time)", 1),
    "a stride": (
        "a = Conv <pads = [2,0], strides = [2]> (x, w3, bias) b = Conv <strides = [2]> (x, w1) y = Add(a, b)",
        None,
    ),
    "two strides": (
        "a = Conv <pads = [1,1], strides = [2]> (x, w4, bias) "
        "y = MaxPool <kernel_shape = [3], strides = [3]> (a)",
        None,
    ),
    "transposed": ("y = ConvTranspose <strides = [2], pads = [1,1]> (x, w4, bias)", 1),
    "down and up": (
        "a = Conv <strides = [2]> (x, w2, bias) b = ConvTranspose <strides = [2]> (a, w2) y = Add(b, x)",
        None,
    ),
    "repeated": ('a = Resize <mode = "nearest"> (x, , triple) y = Conv <pads = [2,0]> (a, w3)', 0),
    "regrouped": ("a = Reshape(x, pairs) b = Softmax(a) y = Reshape(b, flat)", None),
    "across the channels": (
        "a = Transpose <perm = [0,2,1]> (x) b = MatMul(a, square) c = LayerNormalization(b, bias) "
        "y = Transpose <perm = [0,2,1]> (c)",
        0,
    ),
    "two axes": (
        "a = Unsqueeze(x, one) b = Conv <pads = [1,2,1,0]> (a, plane) y = ReduceMax <keepdims = 0> (b, one)",
        0,
    ),
    "LSTM": (f"{RECURRENT.format('x')} h = LSTM <hidden_size = 4> (t, w16, r16) {BACK}", 0),
    "a late GRU": (
        f"a = Conv <pads = [2,2], group = 4> (x, each, bias) {RECURRENT.format('a')} "
        f"h = GRU <hidden_size = 4> (t, w12, r12, , , start) {BACK}",
        2,
    ),
}


def signal(batch=1, length=LENGTH):
    return np.random.default_rng(1).uniform(-1, 1, (batch, 4, length)).astype(np.float32)


def blocks_of(x, sizes=SIZES):
    return np.split(x, [end for end in np.cumsum(sizes * x.shape[2]) if end < x.shape[2]], 2)


def assert_continues(streamed, whole, delay, tolerance=1e-5):
    """The stream has silence, and then all but the end of the long call."""
    assert not streamed[..., :delay].any()
    count = min(streamed.shape[-1] - delay, whole.shape[-1])
    assert count >= whole.shape[-1] - delay - 4
    assert_agree({"y": streamed[..., delay : delay + count]}, {"y": whole[..., :count]}, tolerance)


@pytest.mark.parametrize("name", LAYERS)
def test_blocks_give_what_one_long_call_does(mlpack, name):
    body, delay = LAYERS[name]
    model, x = model_of(body), signal()
    package = mlpack.build(model, "--dim", "n=1..16", "--stream", "n")
    [output] = mlpack.manifest(package)["functions"][0]["outputs"]
    assert (output["stream"]["axis"], output["stream"].get("delay", 0)) == (2, delay or 0)
    loaded = mlpack_aot.load(package)
    streamed = np.concatenate([loaded.predict(block) for block in blocks_of(x)], 2)
    assert_continues(streamed, onnx_runtime(model, {"x": x})["y"], delay or 0)
    loaded.reset()
    again = loaded.predict(x[..., :16])
    assert_agree({"y": again}, {"y": streamed[..., : again.shape[2]]})
    mlpack("verify", package)


@pytest.mark.parametrize("name", ["a stride", "long histories", "a late GRU"])
def test_fixed_blocks_on_a_microcontroller(mlpack, name):
    model, x = model_of(LAYERS[name][0]), signal()
    package = mlpack.build(model, "--dim", "n=12", "--stream", "n", "--target", "cortex-m4")
    calls = [{"x": np.ascontiguousarray(block)} for block in blocks_of(x, [12])]
    streamed = np.concatenate([one["y"] for one in run_on(mlpack, package, "cortex-m4", calls).outputs], 2)
    assert_continues(streamed, onnx_runtime(model, {"x": x})["y"], LAYERS[name][1] or 0)


def test_a_free_batch_that_a_reshape_joins_with_the_time(mlpack):
    body = """a = Conv <pads = [2,0]> (x, w3) b = Transpose <perm = [0,2,1]> (a) c = Reshape(b, rows)
        d = Gemm(c, square, bias) shape = Shape(b) e = Reshape(d, shape) f = Transpose <perm = [0,2,1]> (e)
        y = Conv <pads = [200,0], dilations = [100]> (f, w3)"""
    model, x = model_of(body, batch="batch"), signal(3)
    package = mlpack.build(model, "--dim", "n=1..16", "--dim", "batch=1..4", "--stream", "n")
    assert_agree(mlpack.run(package, {"x": x}), onnx_runtime(model, {"x": x}))


def test_what_comes_from_the_end_is_that_of_the_signal_so_far(mlpack):
    body = f"""{RECURRENT.format("x")} h, state = LSTM <hidden_size = 4> (t, w16, r16)
        y = MatMul(state, square) newest = Gather <axis = 2> (x, last) recent = Slice(x, back, end, two)"""
    model, x = model_of(body, "float[a,b,c] y, float[a,d,e] newest, float[a,d,f] recent"), signal()
    loaded = mlpack_aot.load(mlpack.build(model, "--dim", "n=1..16", "--stream", "n"))
    for start, end in ((0, 9), (9, 10), (10, 26)):
        expected = onnx_runtime(model, {"x": x[..., :end]})
        assert_agree(dict(zip(expected, loaded.predict(x[..., start:end]), strict=True)), expected)


def test_frames_of_a_spectrogram(mlpack):
    model = make_model(
        "net (float[1,n,1] x) => (float[1,a,b,c] y) { y = STFT(x, hop, window) }",
        {name: weights()[name] for name in ("hop", "window")},
    )
    x = {"x": signal()[0, :1, :, None]}
    assert_agree(
        mlpack.run(mlpack.build(model, "--dim", "n=1..7", "--stream", "n"), x), onnx_runtime(model, x)
    )


def test_quantised_layers_keep_bytes(mlpack):
    def requantised(source, result):
        return f"""{result}_bytes = QuantizeLinear({source}, step, middle)
            {result} = DequantizeLinear({result}_bytes, step, middle)"""

    body = f"""{requantised("x", "a")} w = DequantizeLinear(stored, step)
        b = Conv <pads = [4,0], dilations = [2]> (a, w) {requantised("b", "y")}"""
    arrays = {name: weights()[name] for name in ("step", "middle")} | {
        "stored": (weights()["w3"] * 40).astype(np.int8)
    }
    model, x = make_model(f"net (float[1,4,n] x) => (float[1,4,n] y) {{ {body} }}", arrays), {"x": signal()}
    package = mlpack.build(model, "--dim", "n=1..16", "--stream", "n")
    assert "qconv" in kernels_of(mlpack, package)
    assert {state["input"]["dtype"] for state in mlpack.manifest(package)["functions"][0]["states"]} == {
        "uint8"
    }
    whole = mlpack.run(mlpack.build(model, "--dim", f"n={LENGTH}", name="whole"), x)
    assert_agree(mlpack.run(package, x), whole, 0)
    np.testing.assert_allclose(whole["y"], onnx_runtime(model, x)["y"], rtol=0, atol=0.0201)


def test_a_long_history_is_not_copied_at_each_call(mlpack):
    costs = []
    for dilation in (64, 4096):
        model = model_of(f"y = Conv <pads = [{2 * dilation},0], dilations = [{dilation}]> (x, w3)")
        package = mlpack.build(model, "--dim", "n=8", "--stream", "n", "--target", "cortex-m4")
        costs.append(min(run_on(mlpack, package, "cortex-m4", [{"x": signal(length=8)}] * 3).instructions))
    assert costs[1] < 1.2 * costs[0]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("[guilty] y = Softmax(x)", "any distance apart"),
        ("[guilty] m = ReduceMax(x, two) y = Sub(x, m)", "any distance apart"),
        ("[guilty] y = Slice(x, last, zero, two, last)", "reverses"),
        ("[guilty] y = Concat <axis = 2> (x, x)", "one signal after another"),
        ('[guilty] y = Pad <mode = "reflect"> (x, front)', "reflects"),
        ('[guilty] y = Conv <auto_pad = "SAME_UPPER", strides = [2]> (x, w3)', "depends on the length"),
        ('[guilty] y = Resize <mode = "linear"> (x, , triple)', "do not advance evenly"),
        ("e = Gather <axis = 2> (x, last) [guilty] y = Add(x, e)", "known only at its end"),
        ("a = Conv <pads = [1,1]> (x, w3) [guilty] y = Gather <axis = 2> (a, last)", "padded or cut"),
        ("s = Shape <start = 2> (x) f = Cast <to = 1> (s) [guilty] y = Div(x, f)", "depends on the length"),
        (
            RECURRENT.format("x")
            + f' [guilty] h = GRU <hidden_size = 4, direction = "reverse"> (t, w12, r12) {BACK}',
            "backwards",
        ),
    ],
)
def test_a_layer_that_cannot_stream_is_named(mlpack, body, reason):
    message = mlpack(
        "build", mlpack.save(model_of(body)), "--dim", "n=1..16", "--stream", "n", status=1
    ).stderr
    assert 'node "guilty"' in message
    assert reason in message


def test_the_dimension_must_exist(mlpack):
    path = mlpack.save(model_of("y = Relu(x)"))
    assert 'did you mean "n"?' in mlpack("build", path, "--dim", "n=1..16", "--stream", "N", status=1).stderr
    assert "--dim n=" in mlpack("build", path, "--stream", "n", status=1).stderr


def test_run_feeds_a_recording_block_by_block(mlpack):
    taps = {"w": np.float32([[[0.2, 0.5, 0.1]]])}
    model = make_model("net (float[1,1,n] x) => (float[1,1,n] y) { y = Conv <pads = [1,1]> (x, w) }", taps)
    samples = np.random.default_rng(0).integers(-9000, 9000, 1000, np.int16)
    with wave.open(str(mlpack.folder / "in.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    package = compose(mlpack, "dims: {n: 64}\nstream: n\nfunctions: {f: {model: m.onnx}}", {"m.onnx": model})
    notes = mlpack("run", package, "-i", "in.wav", "-o", "out.npy").stderr
    for words in (
        "1000 positions are run in 16 blocks of 64",
        "24 positions of silence",
        "delayed by 1 position",
    ):
        assert words in notes
    whole = onnx_runtime(model, {"x": samples.astype(np.float32)[None, None] / 32768})["y"]
    assert_continues(np.load(mlpack.folder / "out.npy"), whole, 1)
    assert "y: in blocks along axis 2, delayed by 1" in mlpack("inspect", package).stdout
    assert "#define APP_F_OUT_Y_DELAY 1 " in (mlpack.unpack(package) / "include/app.h").read_text()
    assert "median" in mlpack("run", package, "--bench", "--repeat", 2).stdout


def test_a_streamed_model_is_a_stage_with_state(mlpack):
    model, x = model_of(LAYERS["long histories"][0]), signal()
    spec = """
        dims: {n: 1..16}
        stream: n
        functions: {inner: {model: m.onnx, internal: true}, f: {pipeline: [{call: inner}]}}
    """
    loaded = mlpack_aot.load(compose(mlpack, spec, {"m.onnx": model}))
    streamed = np.concatenate([loaded.f(block) for block in blocks_of(x)], 2)
    assert_continues(streamed, onnx_runtime(model, {"x": x})["y"], 70)


SLIDING = """
    functions:
      inner: {{model: m.onnx, internal: true}}
      f: {{pipeline: [{{call: inner, slide: {{x: {}}}}}]}}
"""


def test_an_input_slides(mlpack):
    files = {"m.onnx": make_model("net (float[1,3,2] x) => (float[1,3,2] y) { y = Neg(x) }")}
    loaded = mlpack_aot.load(compose(mlpack, SLIDING.format(2), files, "--target", HOST_TARGET))
    results = [loaded.f(np.float32([i, i + 1])).ravel().tolist() for i in (1, 3, 5, 7)]
    assert results[0::3] == [[0, 0, 0, 0, -1, -2], [-3, -4, -5, -6, -7, -8]]
    (mlpack.folder / "app.mlpk").unlink()
    assert "more than what is new" in refusal(mlpack, SLIDING.format(6), files)
