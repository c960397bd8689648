"""`mlpack run` on pictures and recordings, against Pillow, SciPy and librosa's resampler."""

import io
import json
import struct
import wave
import zlib
from pathlib import Path

import numpy as np
import png
import pytest
import sklearn.datasets
import soundfile
import soxr
import tflite_models
from echo import Calls, assert_same, build_all, echo_model
from harness import DIGITS, make_model, onnx_runtime
from pages import Page
from PIL import Image, ImageOps
from scipy.io import wavfile

MODELS = {
    "rgb": "uint8[1,h,w,3] x",
    "rgba": "uint8[1,h,w,4] x",
    "deep": "uint16[1,h,w,3] x",
    "small": "uint8[1,11,14,3] x",
    "small_rgba": "uint8[11,14,4] x",
    "grey": "uint8[1,11,14] x",
    "nchw": "float[1,3,11,14] x",
    "nhwc": "float[1,11,14,3] x",
    "either": "float[1,3,5,3] x",
    "line": "float[1,1,8,w] x",
    "flat": "float[1,64] x",
    "pair": "float[2,1,11,14] x",
    "features": "float[1,5,6,7] x",
    "sound": "float[1,n] x",
    "window": "float[1,400] x",
    "vector": "float[400] x",
    "stereo": "float[1,2,n] x",
    "pcm": "int16[1,n,1] x",
    "told": "float[1,n] x, int64 sr",
}
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
IMAGENET = ["--mean", "0.485,0.456,0.406", "--std", "[0.229, 0.224, 0.225]"]
ORIENTATION = 0x112


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    dims = ["--dim", "h=1..64", "--dim", "w=1..64", "--dim", "n=1..4000"]
    return build_all(tmp_path_factory.mktemp("media"), MODELS, *dims)


@pytest.fixture
def calls(mlpack, package):
    return Calls(mlpack, package)


def noise(*shape, high=256):
    return np.random.default_rng(sum(shape)).integers(0, high, shape).astype("u1" if high <= 256 else "u2")


def saved(calls, name="a.png", shape=(37, 53, 3), **options):
    Image.fromarray(noise(*shape)).save(calls.folder / name, **options)
    return Image.open(calls.folder / name)


def small(picture, mode="RGB"):
    return np.array(picture.convert(mode).resize((14, 11), Image.BILINEAR))


@pytest.mark.parametrize(
    ("kind", "depth"),
    [("grey", depth) for depth in (1, 2, 4, 8, 16)]
    + [("palette", depth) for depth in (1, 2, 4, 8)]
    + [(kind, depth) for kind in ("grey+alpha", "rgb", "rgb+alpha") for depth in (8, 16)],
)
def test_every_kind_of_png(calls, kind, depth):
    planes = (3 if "rgb" in kind else 1) + ("alpha" in kind)
    samples = noise(9, 13, planes, high=2**depth)
    palette = noise(2**depth, 4) if kind == "palette" else None
    writer = png.Writer(
        13, 9, greyscale="grey" in kind, alpha="alpha" in kind, bitdepth=depth, interlace=depth in (2, 16),
        palette=None if palette is None else [tuple(colour) for colour in palette.tolist()],
    )  # fmt: skip
    with (calls.folder / "a.png").open("wb") as file:
        writer.write(file, samples.reshape(9, -1).tolist())
    if depth == 16:
        colours = samples[..., :3] if "rgb" in kind else samples[..., :1].repeat(3, 2)
        assert_same(calls("deep", "-i", "a.png")[0], colours, np.uint16)
        assert_same(calls("rgb", "-i", "a.png")[0], np.round(colours / 257), np.uint8)
    else:
        picture = Image.open(calls.folder / "a.png").convert("RGBA")
        assert_same(calls("rgba", "-i", "a.png")[0], picture, np.uint8)
        assert_same(calls("rgb", "-i", "a.png")[0], np.array(picture)[..., :3], np.uint8)
    assert ("transparent" in calls.notes) == ("alpha" in kind or kind == "palette")


def test_a_transparent_colour(calls):
    picture = saved(calls, transparency=tuple(noise(37, 53, 3)[2, 3].tolist()))
    assert_same(calls("rgba", "-i", "a.png")[0], picture.convert("RGBA"), np.uint8)


@pytest.mark.parametrize(
    ("mode", "options"),
    [("RGB", {}), ("RGB", {"subsampling": 1, "progressive": True}), ("RGB", {"keep_rgb": True}), ("L", {}),
     ("CMYK", {})],
)  # fmt: skip
def test_kinds_of_jpeg(calls, mode, options):
    Image.frombytes(mode, (53, 37), noise(37, 53, len(mode)).tobytes()).save(
        calls.folder / "a.jpg", **options
    )
    assert_same(calls("rgb", "-i", "a.jpg")[0], Image.open(calls.folder / "a.jpg").convert("RGB"), np.uint8)
    assert ("CMYK" in calls.notes) == (mode == "CMYK")


@pytest.mark.parametrize(("name", "orientation"), [*(("a.jpg", n) for n in range(1, 9)), ("a.png", 6)])
def test_exif_rotation(calls, name, orientation):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[0x10F], exif[ORIENTATION] = "a camera", orientation
    picture = saved(calls, name, exif=exif)
    assert_same(calls("rgb", "-i", name)[0], ImageOps.exif_transpose(picture), np.uint8)
    assert ("upright" in calls.notes) == (orientation > 1)


@pytest.mark.parametrize("name", ["bilinear", "bicubic", "lanczos", "nearest"])
@pytest.mark.parametrize("shape", [(137, 253, 3), (9, 5, 3), (700, 3, 3), (40, 31, 4)])
def test_resizing_gives_pillows_pixels(calls, name, shape):
    picture, method = saved(calls, shape=shape), Image.Resampling[name.upper()]
    expected = {"stretch": picture.resize((14, 11), method), "crop": ImageOps.fit(picture, (14, 11), method)}
    if shape[0] < 700:  # Pillow refuses to make that one no pixel wide
        expected["pad"] = ImageOps.pad(picture, (14, 11), method)
    for mode, wanted in expected.items():
        function = "small" if shape[2] == 3 else "small_rgba"
        got = calls(function, "-i", "a.png", "--filter", name, "--resize", mode)
        assert_same(got.reshape(11, 14, -1), wanted, np.uint8)


def test_layout_and_channels_follow_the_shape(calls):
    picture = saved(calls)
    pixels = small(picture)[None]
    np.testing.assert_allclose(calls("nhwc", "-i", "a.png"), pixels / 255, atol=1e-7)
    assert "a.png (53x37 RGB) becomes f32[1,11,14,3] (14x11 RGB) with --scale 1/255" in calls.notes
    got = calls("nchw", "-i", "a.png", *IMAGENET)
    np.testing.assert_allclose(got, ((pixels / 255 - MEAN) / STD).transpose(0, 3, 1, 2), atol=1e-6)
    got = calls("nchw", "-i", "a.png", "--channel-order", "bgr", "--mean", "x=104,117,123")
    assert_same(got, (pixels[..., ::-1] - np.array([104, 117, 123])).transpose(0, 3, 1, 2))
    assert_same(calls("grey", "-i", "a.png")[0], small(picture, "L"), np.uint8)
    assert_same(calls("pair", "-i", "a.png", "--scale", "1"), small(picture, "L")[None, None])
    flat = np.array(picture.convert("L").resize((8, 8), Image.BILINEAR)).reshape(1, 64)
    np.testing.assert_allclose(calls("flat", "-i", "a.png", "--scale", "16/255"), flat / 255 * 16, atol=1e-6)


def test_free_sizes_keep_the_proportions(calls):
    picture = saved(calls, shape=(100, 200, 3))
    assert_same(calls("rgb", "-i", "a.png")[0], picture.resize((64, 32), Image.BILINEAR), np.uint8)
    assert calls("line", "-i", "a.png").shape == (1, 1, 8, 16)


def test_two_layouts_are_refused(calls):
    picture = saved(calls)
    message = calls.refusal("either", "-i", "a.png")
    assert '"x" is f32[1,3,5,3]' in message and "--layout" in message
    got = calls("either", "-i", "a.png", "--layout", "nhwc", "--scale", "1")
    assert_same(got[0], picture.resize((5, 3), Image.BILINEAR))


def test_flags_that_do_not_fit(calls):
    saved(calls)
    np.save(calls.folder / "a.npy", np.zeros((1, 64), np.float32))
    for arguments, words in [
        ("features -i a.png", "cannot hold one"),
        ("nchw -i a.png --mean 1,2", "--mean has 2 numbers"),
        ("nchw -i a.png --std 0", "divided by it"),
        ("nchw -i a.png --mean y=1", 'is for "y"'),
        ("flat -i a.npy --mean 1", "--mean 1 is for pictures"),
        ("flat -i a.png --sample-rate 8000", "is for recordings"),
        ("small -i a.png --mean 128", "cannot hold that"),
    ]:
        assert words in calls.refusal(*arguments.split())
    assert "1/255" in calls.refusal("nchw", "-i", "a.png", "--scale", "much", status=2)


def test_a_package_records_the_defaults(mlpack):
    flags = [*IMAGENET, "--channel-order", "bgr", "--resize", "crop", "--scalar"]
    calls = Calls(mlpack, mlpack.build(echo_model("float[1,3,11,14] x, float[1,2] size"), *flags))
    x, size = mlpack.manifest(calls.package)["functions"][0]["inputs"]
    assert x["preprocessing"]["mean"] == MEAN.tolist() and not size.get("preprocessing")
    pixels = np.array(ImageOps.fit(saved(calls), (14, 11), Image.BILINEAR)) / 255
    got = calls("-i", "a.png", "-i", "size=3,4")[0].transpose(1, 2, 0)
    np.testing.assert_allclose(got, (pixels[..., ::-1] - MEAN) / STD, atol=1e-6)
    got = calls("-i", "a.png", "-i", "size=3,4", "--channel-order", "rgb", "--std", "1")[0].transpose(1, 2, 0)
    np.testing.assert_allclose(got, pixels - MEAN, atol=1e-6)
    assert (
        "no input can use" in mlpack("build", mlpack.save(echo_model("float x")), *IMAGENET, status=1).stderr
    )


def test_quantised_pictures(mlpack):
    model = tflite_models.Model()
    for name, quantization in [("unit", (1 / 255, -128)), ("other", (0.0186, -14))]:
        x = model.main.input((1, 11, 14, 3), "int8", quantization, name=name)
        model.main.give("RESHAPE", [x, [1, 11, 14, 3]])
    calls = Calls(mlpack, mlpack.build(model.save(mlpack.folder / "q.tflite"), "--scalar"))
    pixels = small(saved(calls))[None].astype(int)
    assert "does not say how pixels were scaled" in calls.refusal("-i", "a.png", "-i", "a.png")
    flags = ["--mean", "other=0.485,0.456,0.406", "--std", "other=0.229,0.224,0.225"]
    unit, other = calls.all("-i", "a.png", "-i", "a.png", *flags).values()
    assert_same(unit, pixels - 128, np.int8)
    assert_same(other, np.clip(np.round((pixels / 255 - MEAN) / STD / 0.0186) - 14, -128, 127), np.int8)


def test_the_longest_side(calls):
    Image.new("L", (65536, 1), 7).save(calls.folder / "a.png")
    assert_same(calls("grey", "-i", "a.png"), np.full((1, 11, 14), 7), np.uint8)
    Image.new("L", (65537, 1), 7).save(calls.folder / "a.png")
    assert "65537x1 pixels" in calls.refusal("grey", "-i", "a.png")


def test_damaged_pictures(calls):
    saved(calls, "a.png"), saved(calls, "a.jpg"), saved(calls, "a.webp"), saved(calls, "a.gif")
    whole_png, whole_jpeg = (calls.folder / "a.png").read_bytes(), (calls.folder / "a.jpg").read_bytes()
    header = b"IHDR" + struct.pack(">II", 20000, 20000) + whole_png[24:29]
    for content, words in [
        (whole_png[:3000], "cut short"),
        (whole_png[:3000] + b"??" + whole_png[3002:], "damaged PNG"),
        (whole_png[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole_png[33:], "20000x20000"),
        (whole_jpeg[:1000], "cut short"),
        (whole_jpeg[:100], "JPEG file"),
        (
            whole_jpeg.replace(struct.pack(">HH", 37, 53), struct.pack(">HH", 9000, 9000), 1),
            "cannot hold 9000x9000",
        ),
        ((calls.folder / "a.webp").read_bytes(), "WebP picture"),
        ((calls.folder / "a.gif").read_bytes(), "GIF picture"),
        (b"<!DOCTYPE html><title>Sign in</title>", "an HTML page"),
    ]:
        assert words in calls.refusal("small", "-i", calls.write("b.jpg", content))
    table = whole_jpeg.index(b"\xff\xdb")
    calls.write("b.jpg", whole_jpeg[:table] + b"odd" + whole_jpeg[table:])
    assert_same(calls("rgb", "-i", "b.jpg")[0], Image.open(calls.folder / "a.jpg"), np.uint8)
    assert "extraneous bytes" in calls.notes


@pytest.mark.parametrize(
    ("function", "flags"),
    [("nchw", []), ("nhwc", ["--scale", "1"]), ("nchw", ["--mean", "0.5", "--std", "0.5"]), ("small", []),
     ("nchw", ["--channel-order", "bgr"]), ("grey", [])],
)  # fmt: skip
def test_an_output_as_png(calls, function, flags):
    expected = small(saved(calls), "L" if function == "grey" else "RGB")
    calls.mlpack("run", calls.package, function, "-i", "a.png", *flags, "-o", "out.png")
    assert_same(np.array(Image.open(calls.folder / "out.png")), expected, np.uint8)


def test_a_picture_is_expected(calls):
    pixels = small(saved(calls))
    Image.fromarray(pixels).save(calls.folder / "same.png")
    Image.fromarray(pixels[::-1]).save(calls.folder / "other.png")
    calls.mlpack("run", calls.package, "nchw", "-i", "a.png", "--expect", "same.png")
    calls.mlpack("run", calls.package, "nchw", "-i", "a.png", "--expect", "other.png", status=3)
    assert "not a picture" in calls.refusal("flat", "-i", "a.png", "-o", "out.png")


def tone(frames, rate=16000, channels=1):
    time = np.arange(frames)[:, None] / rate
    return (0.7 * np.sin(2 * np.pi * 440 * time * np.arange(1, channels + 1))).astype(np.float32)


def record(calls, frames, rate=16000, channels=1):
    """Writes a.wav with Python's own module, and gives its samples."""
    samples = np.round(tone(frames, rate, channels) * 32767).astype("<i2")
    with wave.open(str(calls.folder / "a.wav"), "wb") as file:
        file.setparams((channels, 2, rate, frames, "NONE", ""))
        file.writeframes(samples.tobytes())
    return samples / np.float32(32768)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
@pytest.mark.filterwarnings("ignore:Chunk")
def test_kinds_of_wav(calls, subtype):
    soundfile.write(
        calls.folder / "a.wav", tone(999), 16000, subtype, format="WAVEX" if "24" in subtype else "WAV"
    )
    stored = wavfile.read(calls.folder / "a.wav")[1]
    zero, full = {"u": (128, 128), "i": (0, 2 ** (8 * stored.itemsize - 1)), "f": (0, 1)}[stored.dtype.kind]
    np.testing.assert_allclose(
        calls("sound", "-i", "a.wav")[0], (stored.astype(float) - zero) / full, atol=1e-7
    )
    assert "16000 Hz" in calls.notes


@pytest.mark.parametrize(
    ("name", "error"), [("a.flac", 1e-4), ("a.aiff", 1e-4), ("a.ogg", 0.1), ("a.mp3", 0.3)]
)
def test_other_recordings(calls, name, error):
    soundfile.write(calls.folder / name, tone(3000), 16000)
    np.testing.assert_allclose(calls("sound", "-i", name)[0, :3000], tone(3000)[:, 0], atol=error)


def test_channels_and_integer_samples(calls):
    samples = record(calls, 500, channels=2)
    assert_same(calls("stereo", "-i", "a.wav")[0], samples.T)
    assert_same(calls("sound", "-i", "a.wav")[0], samples.mean(1))
    assert "mean of its 2 channels" in calls.notes
    samples = record(calls, 500)
    assert_same(calls("pcm", "-i", "a.wav")[0], samples * 32768, np.int16)
    assert "spectrogram" in calls.refusal("features", "-i", "a.wav")


def test_a_long_recording_is_cut_into_windows(calls):
    samples = np.pad(record(calls, 1000)[:, 0], (0, 200))
    assert_same(calls("window", "-i", "a.wav"), samples.reshape(3, 400))
    assert "200 samples of silence" in calls.notes
    assert_same(calls("vector", "-i", "a.wav"), samples.reshape(3, 400))
    expected = [samples[start : start + 400] for start in (0, 250, 500, 750)]
    assert_same(calls("window", "-i", "a.wav", "--hop", "250"), expected)
    assert "skipped" in calls.refusal("window", "-i", "a.wav", "--hop", "401")


def test_the_rate_is_converted(calls):
    samples = record(calls, 4410, 44100)
    got = calls("sound", "-i", "a.wav", "--sample-rate", "16000")[0]
    np.testing.assert_allclose(got, soxr.resample(samples[:, 0], 44100, 16000), atol=1e-5)
    np.testing.assert_allclose(got[200:-200], tone(1600)[200:-200, 0], atol=1e-3)
    assert "--sample-rate 16000" in calls.refusal("told", "-i", "a.wav", "-i", "sr=16000")
    assert calls("told", "-i", "a.wav", "-i", "sr=16000", "--sample-rate", "16000").shape == (1, 1600)


def test_the_rate_that_a_model_states(mlpack):
    model = echo_model("float[1,800] x")
    model.metadata_props.add(key="sample_rate", value="8000")
    calls = Calls(mlpack, mlpack.build(model, "--scalar"))
    samples = record(calls, 1600)
    np.testing.assert_allclose(calls("-i", "a.wav")[0], soxr.resample(samples[:, 0], 16000, 8000), atol=1e-5)


def test_a_recorded_rate(mlpack):
    calls = Calls(mlpack, mlpack.build(echo_model("float[1,800] x"), "--sample-rate", "8000", "--scalar"))
    record(calls, 1600)
    np.testing.assert_allclose(calls("-i", "a.wav")[0, 100:-100], tone(800, 8000)[100:-100, 0], atol=1e-3)


def test_cut_and_streamed_recordings(calls):
    samples = record(calls, 1000)
    whole = (calls.folder / "a.wav").read_bytes()
    assert "cut short" in calls.refusal("sound", "-i", calls.write("b.wav", whole[:900]))
    assert "cannot be read as a recording" in calls.refusal("sound", "-i", calls.write("b.wav", whole[:20]))
    calls.write("b.wav", whole[:4] + b"\xff" * 4 + whole[8:40] + b"\xff" * 4 + whole[44:])
    with (calls.folder / "b.wav").open("rb") as file:
        assert_same(calls("sound", "-i", "-", stdin=file), samples.T)


def test_handwritten_digits(mlpack, corpus):
    package = mlpack.build(corpus / "mnist-cntk/mnist.onnx", "--scalar", "--no-vectors")
    for digit in (0, 3, 7):
        picture = io.BytesIO()
        Image.open(corpus / f"tflm-mnist-lstm/sample{digit}.png").convert("RGB").resize((90, 90)).save(
            picture, "JPEG"
        )
        (mlpack.folder / "photo").write_bytes(picture.getvalue())
        printed = mlpack("run", package, "-i", "photo", "--top", "1", "--json").stdout
        assert json.loads(printed)["outputs"][0]["top"][0][0]["index"] == digit


@pytest.mark.full
def test_a_photo_gives_what_pillow_and_onnx_runtime_do(mlpack, corpus):
    model = corpus / "ultraface/version-RFB-320.onnx"
    photo = Path(sklearn.datasets.__file__).parent / "images/china.jpg"
    pixels = np.float32(Image.open(photo).resize((320, 240), Image.BILINEAR)).transpose(2, 0, 1)[None]
    np.savez(mlpack.folder / "expected.npz", **onnx_runtime(model, {"input": (pixels - 127) / 128}))
    package = mlpack.build(model, "--mean", "127", "--std", "128", "--target", "native", "--no-vectors")
    mlpack("run", package, "-i", photo, "--expect", "expected.npz")
    mlpack("run", package, "-i", photo, "--expect", "expected.npz", "--channel-order", "bgr", status=3)


def test_the_page(tmp_path):
    classifier = make_model("""
        g (float[1, 3, 224, 224] image) => (float[1, 3] scores) {
            scores = ReduceMean<axes = [2, 3], keepdims = 0>(image) }""")
    vad = make_model("""
        g (float[a, b] input, float[2, 1, 128] state, int64 sr)
            => (float[a, 1] output, float[2, 1, 128] stateN) {
            output = ReduceMax<axes = [1]>(input)  stateN = Sigmoid(state) }""")
    files = {"resnet18.onnx": classifier, "imagenet.txt": "a\nb\nc\n", "vad.onnx": vad}
    with Page("docs/inputs.md", tmp_path, files=files) as page:
        folder = Path(page.sh("pwd").strip())
        Image.open(DIGITS / "seven.png").save(folder / "cat.jpg")
        soundfile.write(folder / "speech.wav", tone(4410, 44100, 2), 44100)
        page.run()
        assert np.loadtxt(folder / "speech.csv").shape == (3,)


def test_an_output_is_written_as_a_recording(mlpack):
    package = mlpack.build(make_model("g (float[2,n] x) => (y) { y = Neg(x) }"), "--dim", "n=1..400")
    x = np.sin(np.arange(600, dtype=np.float32)).reshape(2, 300)
    x[1, 7] = -1.5
    np.save(mlpack.folder / "x.npy", x)
    notes = mlpack("run", package, "-i", "x.npy", "-o", "y.wav", "--sample-rate", 24000).stderr
    samples, rate = soundfile.read(mlpack.folder / "y.wav")
    assert rate == 24000 and "1 sample outside" in notes
    np.testing.assert_allclose(samples, np.clip(-x.T, -1, 1), atol=2**-15)
    assert "--sample-rate" in mlpack("run", package, "-i", "x.npy", "-o", "y.wav").stderr

    x[0, 0] = np.nan
    np.save(mlpack.folder / "x.npy", x)
    assert "nan" in mlpack("run", package, "-i", "x.npy", "-o", "y.wav", status=1).stderr
