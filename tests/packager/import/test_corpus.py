"""The real ONNX models of the corpus agree with ONNX Runtime, and the recurrent ones stream with --state."""

import wave

import numpy as np
import onnx
import pytest
from c_programs import linking, run_c
from harness import TOLERANCE, assert_agree, onnx_runtime, onnx_session
from published import models

SILERO_FILES = ["silero-vad/silero_vad.onnx", "silero-vad/silero_vad_op18_ifless.onnx"]
GTCRN_FILES = ["gtcrn/gtcrn.onnx", "gtcrn/gtcrn_simple.onnx"]
QUANTISED_FILE = "qdq-resnet8/resnet.onnx"
FILES = models(".onnx")
GTCRN_CACHES = ["conv_cache", "tra_cache", "inter_cache"]

# The values that a model expects, where they are not about -1 to 1.
RANGES = {
    "mnist-cntk": (0, 1),
    "super-resolution": (0, 1),
    "squeezenet-fp16": (0, 255),
    "xgboost-wine": (0, 14),
}

# Reads frames and writes each one's result. Then resets, and does it all again.
STREAM = r"""
#include "stream.h"

int main(void) {
  static _Alignas(STREAM_WORKSPACE_ALIGNMENT) char workspace[STREAM_WORKSPACE_BYTES];
  stream_instance instance;
  float frame[FRAME], result[RESULT];
  CHECK(stream_init(&instance, workspace, sizeof workspace, NULL) == MLPK_OK);
  FILE* frames = fopen("frames", "rb");
  FILE* results = fopen("results", "wb");
  CHECK(frames && results);
  for (int pass = 0; pass < 2; ++pass) {
    while (fread(frame, sizeof frame, 1, frames) == 1) {
      CHECK(stream_predict(&instance, ARGUMENTS, result) == MLPK_OK);
      CHECK(fwrite(result, sizeof result, 1, results) == 1);
    }
    rewind(frames);
    stream_reset(&instance);
  }
  return fclose(results) != 0;
}
"""


def read_wave(path):
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32) / 32768


def windows(signal, size, hop):
    return np.lib.stride_tricks.sliding_window_view(signal, size)[::hop]


def random_inputs(path):
    """With free dimensions as 1."""
    graph = onnx.load(path).graph
    weights = {tensor.name for tensor in graph.initializer}
    generator = np.random.default_rng(0)
    inputs = {}
    for value in graph.input:
        if value.name not in weights:
            declared = value.type.tensor_type
            values = generator.uniform(
                *RANGES.get(path.parent.name, (-1, 1)), [dim.dim_value or 1 for dim in declared.shape.dim]
            )
            inputs[value.name] = values.astype(onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type))
    return inputs


def stream(mlpack, package, frames, result_shape, arguments="frame"):
    """Each frame's result, through the typed API."""
    folder = mlpack.unpack(package)
    frames.tofile(folder / "frames")
    macros = [f"-DFRAME={frames[0].size}", f"-DRESULT={np.prod(result_shape)}", f"-DARGUMENTS={arguments}"]
    run_c(folder, STREAM, *macros, *linking(folder))
    first, after_reset = np.fromfile(folder / "results", np.float32).reshape(2, len(frames), *result_shape)
    np.testing.assert_array_equal(after_reset, first)
    return first


def onnx_runtime_stream(path, name, frames, states, **fixed):
    """The first output for each frame. The other outputs are fed back as the states, in order."""
    session = onnx_session(path)
    results = []
    for frame in frames:
        result, *kept = session.run(None, {name: frame, **states, **fixed})
        states = dict(zip(states, kept, strict=True))
        results.append(result)
    return np.stack(results)


@pytest.mark.parametrize("name", [name for name in FILES if name != QUANTISED_FILE])
def test_agrees_with_onnx_runtime(mlpack, corpus, gallery, name):
    inputs, flags = random_inputs(corpus / name), []
    if name in SILERO_FILES:
        inputs |= {"input": read_wave(corpus / "gtcrn/mix.wav")[None, 32000:32576], "sr": np.array(16000)}
        flags = ["--shape", "input=1x576", "--shape", "state=2x1x128"]
    tolerance = 2**-10 if "fp16" in name else TOLERANCE  # a float16 result is good to its last place
    mlpack.check(corpus / name, inputs, *flags, tolerance=tolerance, every_variant=True)
    gallery(name, f"within {tolerance:.0e} of ONNX Runtime")


def test_the_quantised_resnet_agrees_up_to_rounding_ties(mlpack, corpus, gallery):
    """A sum that lands on a tie rounds by the order of its terms, which ONNX leaves open, and then an
    activation is one step off. So most images must agree like any float model, and every logit nearly."""
    path = corpus / QUANTISED_FILE
    package, session = mlpack.build(path, every_variant=True), onnx_session(path)
    graph = onnx.load(path).graph
    last = [node for node in graph.node if node.op_type == "DequantizeLinear"][-1]
    [step] = [
        onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer if tensor.name == last.input[1]
    ]
    agreeing = 0
    for image in np.random.default_rng(0).uniform(0, 255, (20, 1, 32, 32, 3)).astype(np.float32):
        actual, [expected] = (
            mlpack.run(package, {"input_1": image})["dense"],
            session.run(None, {"input_1": image}),
        )
        agreeing += np.abs(actual - expected).max() <= 1e-3 * expected.max()
        assert np.ptp(np.log(actual / expected)) < 2.5 * step, "a logit is more than one step off"
    assert agreeing >= 15
    gallery(QUANTISED_FILE, "each logit within one step of ONNX Runtime")


def test_the_quantised_resnet_departs_only_at_ties(mlpack, corpus):
    """Each layer is given ONNX Runtime's own activations. Its codes must then be equal, except at a tie."""
    model = onnx.shape_inference.infer_shapes(onnx.load(corpus / QUANTISED_FILE))
    graph = model.graph
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    types = {value.name: value for value in [*graph.input, *graph.value_info]}
    quantisers = [n for n in graph.node if n.op_type == "QuantizeLinear" and n.input[0] not in weights]
    graph.output.extend(types[name] for node in quantisers for name in (node.input[0], node.output[0]))
    image = np.random.default_rng(1).uniform(0, 255, (1, 32, 32, 3)).astype(np.float32)
    expected = onnx_runtime(model, {"input_1": image})

    del graph.output[1:]
    del graph.value_info[:]
    inputs = {"input_1": image}
    for node in quantisers:
        codes = inputs[node.output[0]] = expected[node.output[0]]
        dtype = onnx.helper.np_dtype_to_tensor_dtype(codes.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(node.output[0], dtype, codes.shape))
        node.output[0] += "/ours"
        graph.output.append(onnx.helper.make_tensor_value_info(node.output[0], dtype, codes.shape))
    actual = mlpack.run(mlpack.build(model), inputs)

    assert len(quantisers) > 10
    assert_agree({"dense": actual["dense"]}, {"dense": expected["dense"]})
    for node in quantisers:
        steps = expected[node.input[0]].astype(np.float64) / weights[node.input[1]]
        is_tie = np.abs(steps % 1 - 0.5) < 1e-3
        apart = actual[node.output[0]].astype(int) - expected[node.output[0].removesuffix("/ours")]
        assert (np.abs(apart) <= is_tie).all(), node.name


def test_xgboost_gives_its_own_recorded_answer(mlpack, corpus):
    with np.load(corpus / "xgboost-wine/io.npz") as sample:
        outputs = mlpack.run(mlpack.build(corpus / "xgboost-wine/model.onnx"), {"input": sample["input"]})
        np.testing.assert_allclose(outputs["probabilities"], sample["probabilities"], atol=1e-6)


@pytest.mark.parametrize("name", SILERO_FILES)
@pytest.mark.parametrize(("rate", "bound"), [(16000, False), (8000, True)])
def test_silero_streams(mlpack, corpus, name, rate, bound):
    hop = rate * 32 // 1000
    size = hop + hop // 8
    signal = read_wave(corpus / "gtcrn/mix.wav")[:: 16000 // rate]
    frames = np.ascontiguousarray(windows(signal, size, hop)[:, None])
    flags = ["--shape", f"input=1x{size}", "--shape", "state=2x1x128", "--state", "stateN=state"]
    np.save(mlpack.folder / "rate.npy", np.array(rate))
    package = mlpack.build(
        corpus / name, *flags, *(["--const", "sr=rate.npy"] if bound else []), name="stream"
    )

    actual = stream(mlpack, package, frames, (1, 1), "frame" if bound else f"frame,&(int64_t){{{rate}}}")
    states = {"state": np.zeros((2, 1, 128), np.float32)}
    expected = onnx_runtime_stream(corpus / name, "input", frames, states, sr=np.array(rate))
    assert expected.min() < 0.1 < 0.9 < expected.max(), "the recording should have both speech and pauses"
    assert_agree({"speech": actual}, {"speech": expected})


@pytest.mark.parametrize("name", SILERO_FILES)
def test_silero_with_a_free_batch(mlpack, corpus, name):
    package = mlpack.build(corpus / name, "--shape", "input=1..4x576", "--shape", "state=2x1..4x128")
    frames = windows(read_wave(corpus / "gtcrn/mix.wav"), 576, 16000)
    for batch in (1, 3):
        inputs = {
            "input": frames[:batch].copy(),
            "state": np.zeros((2, batch, 128), np.float32),
            "sr": np.array(16000),
        }
        assert_agree(mlpack.run(package, inputs), onnx_runtime(corpus / name, inputs))


@pytest.mark.parametrize("name", GTCRN_FILES)
def test_gtcrn_streams(mlpack, corpus, name):
    spectra = np.fft.rfft(
        windows(read_wave(corpus / "gtcrn/mix.wav"), 512, 256) * np.sqrt(np.hanning(513)[:-1])
    )
    frames = np.stack([spectra.real, spectra.imag], axis=-1).astype(np.float32).reshape(-1, 1, 257, 1, 2)
    flags = [word for cache in GTCRN_CACHES for word in ("--state", f"{cache}_out={cache}")]
    actual = stream(mlpack, mlpack.build(corpus / name, *flags, name="stream"), frames, frames.shape[1:])
    states = {cache: np.zeros_like(random_inputs(corpus / name)[cache]) for cache in GTCRN_CACHES}
    assert_agree({"enh": actual}, {"enh": onnx_runtime_stream(corpus / name, "mix", frames, states)})
