"""The Signal operators against TensorFlow Lite Micro, bit for bit."""

import wave

import numpy as np
import pytest
from composing import compose
from devices import run_on
from tflite_models import Model, check, micro, random_array, signal_node

TYPE_CODES = {"float32": 0, "int32": 2, "int16": 7}


def any_size(random, shape, dtype):
    """Integers of every bit length."""
    if dtype == "float32":
        return random_array(random, shape, dtype)
    limits = np.iinfo(dtype)
    whole = random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return np.asarray(whole >> random.integers(0, limits.bits, shape).astype(dtype))


def same_bits(mlpack, model, make=any_size, calls=6):
    check(mlpack, model, micro, "--target", "native", calls=calls, tolerance=0, make=make)


@pytest.mark.parametrize("dtype", TYPE_CODES)
def test_transforms(mlpack, dtype):
    model = Model()
    g = model.main
    for length, given in ((4, 4), (16, 16), (64, 50), (512, 480)):
        options = {"T": TYPE_CODES[dtype], "fft_length": length}
        signal_node(g, "Rfft", [g.input((2, given), dtype)], [((2, length + 2), dtype)], **options)
        signal_node(g, "Irfft", [g.input((2, length + 2), dtype)], [((2, length), dtype)], **options)
    same_bits(mlpack, model, calls=3)


def test_scaling_at_every_loudness(mlpack):
    model = Model()
    g = model.main
    for _ in range(6):
        signal_node(g, "FftAutoScale", [g.input((5,), "int16")], [((5,), "int16"), ((), "int32")])
    edges = [
        [0] * 5,
        [-32768, -5, -4, -3, -2],
        [9, 9, -32768, 3, -70],
        [1, 2, 3, 4, -32768],
        [-32768, -9, -20, 1, 0],
    ]
    edges = iter(np.int16(edges))
    same_bits(
        mlpack,
        model,
        lambda random, *like: next(edges, random_array(random, *like) >> int(random.integers(16))),
    )


def test_windows_and_energies(mlpack):
    model, random = Model(), np.random.default_rng(0)
    g = model.main
    weights = random_array(random, 40, "int16")
    signal_node(g, "Window", [g.input((3, 40), "int16"), weights], [((3, 40), "int16")], shift=12)
    signal_node(g, "Energy", [g.input((80,), "int16")], [((40,), "uint32")], start_index=0, end_index=40)
    same_bits(mlpack, model)


def test_filter_banks(mlpack):
    model, random = Model(), np.random.default_rng(0)
    g, count = model.main, 300

    def channels(dtype="uint32"):
        return g.input((count,), dtype)

    result = ((count,), "uint32")
    spans = [np.int16(values) for values in ([1, 3, 3, 20], [0, 2, 2, 9], [2, 0, 7, 11])]
    factors = [random.integers(-99, 4096, 20, np.int16) for _ in range(2)]
    signal_node(g, "FilterBank", [channels(), *factors, *spans], [((3,), "uint64")], num_channels=3)
    signal_node(g, "FilterBankSquareRoot", [channels("uint64"), np.int32(0)], [result])
    signal_node(g, "FilterBankSquareRoot", [channels("uint64"), np.int32(3)], [result])
    signal_node(
        g, "PCAN", [channels(), channels(), random_array(random, 125, "int16") >> 4], [result], snr_shift=6
    )
    for bits, scale in ((3, 64), (0, 1600)):
        signal_node(
            g,
            "FilterBankLog",
            [channels()],
            [((count,), "int16")],
            input_correction_bits=bits,
            output_scale=scale,
        )
    options = {
        "smoothing": 409,
        "one_minus_smoothing": 15975,
        "alternate_smoothing": 9830,
        "alternate_one_minus_smoothing": 6554,
    }
    options |= {
        "min_signal_remaining": 819,
        "num_channels": count,
        "smoothing_bits": 10,
        "spectral_subtraction_bits": 14,
    }
    for clamping in (False, True):
        signal_node(
            g, "FilterBankSpectralSubtraction", [channels()], [result, result], clamping=clamping, **options
        )
    same_bits(mlpack, model)


def test_square_roots_at_their_edges(mlpack):
    roots = [1, 2, 255, 4097, 65535, 65536, 2**24 + 1, 2**32 - 1]
    squares = np.array(
        [0, 2**64 - 1, 2**32 - 1, *(r * r + more for r in roots for more in (-1, 0, r, r + 1))], np.uint64
    )
    model = Model()
    g = model.main
    signal_node(
        g,
        "FilterBankSquareRoot",
        [g.input(squares.shape, "uint64"), np.int32(0)],
        [(squares.shape, "uint32")],
    )
    same_bits(mlpack, model, lambda *_: squares, calls=1)


def test_delays_and_overlaps(mlpack):
    model = Model()
    g = model.main
    for length in (3, 25):
        signal_node(g, "Delay", [g.input((2, 10), "int16")], [((2, 10), "int16")], delay_length=length)
    for dtype in ("int16", "float32"):
        signal_node(
            g,
            "OverlapAdd",
            [g.input((2, 3, 10), dtype)],
            [((2, 12), dtype)],
            T=TYPE_CODES[dtype],
            frame_step=4,
        )
    same_bits(mlpack, model, random_array)


@pytest.mark.parametrize(
    ("name", "given", "result", "options"),
    [
        ("Framer", (2, 8), (2, 2, 10), {"frame_size": 10, "frame_step": 4, "prefill": True}),
        ("Framer", (2, 4), (2, 1, 10), {"frame_size": 10, "frame_step": 4, "prefill": False}),
        (
            "Stacker",
            (3,),
            (15,),
            {"num_channels": 3, "stacker_left_context": 2, "stacker_right_context": 2, "stacker_step": 3},
        ),
        (
            "Stacker",
            (3,),
            (6,),
            {"num_channels": 3, "stacker_left_context": 1, "stacker_right_context": 0, "stacker_step": 1},
        ),
    ],
)
def test_frames_that_are_not_always_ready(mlpack, name, given, result, options):
    """The reference leaves a frame that is not ready unwritten."""
    model, random = Model(), np.random.default_rng(0)
    signal_node(
        model.main, name, [model.main.input(given, "int16")], [(result, "int16"), ((), "bool")], **options
    )
    path = model.save(mlpack.folder / "model.tflite")
    calls = [random_array(random, given, "int16") for _ in range(9)]
    actual = run_on(
        mlpack, mlpack.build(path, "--target", "cortex-m4"), "cortex-m4", [{"t0": x} for x in calls]
    ).outputs
    expected = list(map(micro(path), ([x] for x in calls)))
    assert [bool(one["t2"]) for one in actual] == [bool(is_ready) for _, is_ready in expected]
    ready = [
        (one["t1"], frames) for one, (frames, is_ready) in zip(actual, expected, strict=True) if is_ready
    ]
    assert len(ready) >= 3
    np.testing.assert_array_equal(*zip(*ready, strict=True))


def test_a_length_that_is_no_power_of_two_is_refused(mlpack):
    model = Model()
    signal_node(
        model.main, "Rfft", [model.main.input((12,), "int16")], [((14,), "int16")], T=7, fft_length=12
    )
    assert "a power of two" in mlpack("build", model.save(mlpack.folder / "model.tflite"), status=1).stderr


SPOTTER = """
    targets: [cortex-m4]
    functions:
      features: {{model: {front_end}, internal: true}}
      classify: {{model: {classifier}, internal: true}}
      spot:
        pipeline:
          - {{call: features, slide: {{{samples}: 320}}}}
          - {{call: classify, inputs: {{Reshape_1: features.{features}}}, slide: {{Reshape_1: 40}}}}
"""


def test_a_keyword_spotter_goes_from_samples_to_scores_on_a_cortex_m4(mlpack, corpus):
    front_end = corpus / "tflm-front-end/audio_preprocessor_int8.tflite"
    classifier = corpus / "tflm-micro-speech/micro_speech_quantized.tflite"
    with wave.open(str(corpus / "gtcrn/mix.wav")) as file:
        speech = np.frombuffer(file.readframes(320 * 70), np.int16)
    features, classify = micro(front_end), micro(classifier)
    padded, window, expected = np.pad(speech, (160, 0)), np.full(1960, -128, np.int8), []
    for start in range(0, len(speech), 320):
        window = np.concatenate([window[40:], *features([padded[None, start : start + 480]])])
        expected += classify([window[None]])
    assert len({scores.tobytes() for scores in expected}) > 10

    [function] = mlpack.manifest(mlpack.build(front_end))["functions"]
    names = {"samples": function["inputs"][0]["name"], "features": function["outputs"][0]["name"]}
    package = compose(mlpack, SPOTTER.format(front_end=front_end, classifier=classifier, **names), {})
    result = run_on(
        mlpack, package, "cortex-m4", [{names["samples"]: block} for block in speech.reshape(-1, 320)]
    )
    np.testing.assert_array_equal([next(iter(one.values())) for one in result.outputs], expected)
    print(f"{max(result.instructions)} instructions for 20 ms; {mlpack('inspect', package).stdout}")
