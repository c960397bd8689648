"""Both sides of each limit on a model's folder and on what its task is given, under a cap on memory."""

import json
import sys

import mlpack_aot
import numpy as np
import pytest
from capping import MIB, USUAL, Limits, building, capped
from folders import END, MEL, byte_tokenizer, language_model, seeded, speech_model, text_encoder, write_folder
from harness import SITE, execute, make_model
from PIL import Image

pytestmark = pytest.mark.unsanitized  # a sanitiser reserves terabytes
limit = Limits()


def folder(mlpack, files, *flags):
    return building(write_folder(mlpack, files), *flags)


def loaded(mlpack):
    return mlpack_aot.load(mlpack.folder / "model.mlpk")


def bounds(mlpack):
    """Of the task's first input."""
    return mlpack.manifest("model.mlpk")["functions"][0]["inputs"][0]["max_shape"]


def assert_embeds(mlpack):
    """The encoder adds the row of its mask to that of each token."""
    table = seeded(1, 258, 3)
    mean = table[byte_tokenizer().encode("Hi").ids].mean(0) + table[1]
    np.testing.assert_allclose(loaded(mlpack).embed("Hi"), mean / np.linalg.norm(mean), atol=1e-6)


# ---- Files of settings ----


@limit(128 * MIB, "a file of settings may have 134217728", full=True)
def bytes_of_a_file(mlpack, n):
    yield folder(mlpack, text_encoder() | {"config.json": b'{"n_positions": 20}'.ljust(n)})
    assert_embeds(mlpack)


@limit(1 << 23, "more than 8388608 values", mebibytes=3072, full=True)
def values_in_a_file(mlpack, n):
    yield folder(
        mlpack, text_encoder() | {"config.json": b'{"n_positions": 20, "x": [0' + b",0" * (n - 4) + b"]}"}
    )
    assert_embeds(mlpack)


@limit(64, "nests deeper than 64 levels")
def levels_of_a_file(mlpack, n):
    yield folder(mlpack, text_encoder(x=json.loads("[" * (n - 1) + "]" * (n - 1))))
    assert_embeds(mlpack)


# ---- Text ----


@limit(1 << 20, "must be from 2 to 1048576")
def tokens_of_an_encoder(mlpack, n):
    yield folder(mlpack, text_encoder() | {"config.json": {}}, "--context", n, "--bound", f"text={n + 1}")
    (mlpack.folder / "a.txt").write_text("a" * n)
    capped(mlpack, ["run", "model.mlpk", "-i", "a.txt", "-o", "y.npy"])
    np.testing.assert_allclose(np.load(mlpack.folder / "y.npy"), loaded(mlpack).embed("a"), atol=1e-4)
    (mlpack.folder / "a.txt").write_text("a" * (n + 1))
    assert "1048577" in capped(mlpack, ["run", "model.mlpk", "-i", "a.txt"], status=1).stderr


@limit(1 << 20, "must be from 2 to 1048576", full=True)
def tokens_of_a_decoder(mlpack, n):
    yield folder(mlpack, language_model() | {"config.json": {}}, "--context", n, "--bound", "text=99")
    usual = mlpack_aot.load(mlpack.build(write_folder(mlpack, language_model()), name="usual"))
    assert loaded(mlpack).generate("Hi", 20) == usual.generate("Hi", 20)


@limit(256 * MIB, "may be at most 268435456")
def bytes_of_a_bound_on_text(mlpack, n):
    yield folder(mlpack, {"tokenizer.json": byte_tokenizer().to_str()}, "--bound", f"text={n}")
    assert bounds(mlpack) == [n]


@limit(MIB, "--bound text=BYTES")
def bytes_of_a_text(mlpack, n):
    mlpack(*folder(mlpack, {"tokenizer.json": byte_tokenizer().to_str()}))
    (mlpack.folder / "a.txt").write_text("a" * n)
    yield "run", "model.mlpk", "tokenize", "-i", "a.txt", "-o", "ids.npy"
    assert np.load(mlpack.folder / "ids.npy").tolist() == byte_tokenizer().encode("a").ids * n


# ---- Pictures ----


def picture_model(size=8):
    text = """g (float[batch,3,height,width] pixel_values) => (logits) {
      logits = ReduceMax<axes=[2,3], keepdims=0>(pixel_values) }"""
    return {"model.onnx": make_model(text), "preprocessor_config.json": {"size": size}}


@limit(16_384, "must be from 1 to 16384")
def pixels_on_a_side_of_the_models_input(mlpack, n):
    yield folder(mlpack, picture_model({"height": 2, "width": n}))
    assert loaded(mlpack).classify(np.uint8([[[0, 9, 0]]])).argmax() == 1


@limit(16_384, "at most 16384 pixels a side")
def pixels_on_a_side_of_a_picture(mlpack, n):
    mlpack(*folder(mlpack, picture_model()))
    Image.new("RGB", (n, 2), (0, 9, 0)).save(mlpack.folder / "a.png")
    yield "run", "model.mlpk", "-i", "a.png", "-o", "y.npy"
    assert np.load(mlpack.folder / "y.npy").argmax() == 1


# ---- Speech ----


def ctc_model(tokens=3, rate=16000):
    text = """g (float[batch,n] input_values) => (logits) {
      x = Unsqueeze(input_values, axis)  y = ReduceMax<axes=[2]>(x)
      logits = Pad(y, pads, low) }"""
    model = make_model(text, {"axis": [1], "pads": [0, 0, 1, 0, 0, tokens - 2], "low": np.float32(-9)})
    settings = {"sampling_rate": rate}
    return {"model.onnx": model, "vocab.json": {"<pad>": 0, "A": 1}, "preprocessor_config.json": settings}


@limit(3600, "from 1 to 3600 seconds")
def seconds_of_a_ctc_model(mlpack, n):
    yield folder(mlpack, ctc_model(), "--context", n, "--no-vectors")
    assert bounds(mlpack) == [16000 * n] and loaded(mlpack).transcribe(seeded(0, 999)) == "A"


@limit((1 << 21) - 1, "the limit is 2097151")
def tokens_of_a_ctc_model(mlpack, n):
    yield folder(mlpack, ctc_model(n), "--no-vectors")
    assert loaded(mlpack).transcribe(seeded(0, 999)) == "A"


@limit(1_000_000, "must be from 1000 to 1000000")
def samples_in_a_second(mlpack, n):
    yield folder(mlpack, ctc_model(rate=n), "--no-vectors")
    assert bounds(mlpack) == [30 * n]


def with_mel(mlpack, **settings):
    mel = MEL | settings
    write_folder(mlpack, {"preprocessor_config.json": mel})
    (mlpack.folder / "mel.yaml").write_text(
        "name: mel\nfunctions: {mel: {task: {kind: mel, folder: folder}}}"
    )
    yield building("mel.yaml", "--no-vectors")
    features = loaded(mlpack).mel(np.zeros(9, np.float32))
    frames = mel["chunk_length"] * mel["sampling_rate"] // mel["hop_length"]
    np.testing.assert_allclose(features, np.full((1, mel["feature_size"], frames), -1.5), atol=1e-5)


@limit(4096, "must be from 2 to 4096", full=True)
def samples_of_a_frame(mlpack, n):
    return with_mel(mlpack, n_fft=n, hop_length=2000)


@limit(1024, "must be from 2 to 1024")
def bands(mlpack, n):
    return with_mel(mlpack, feature_size=n)


@limit(600, "must be from 1 to 600")
def seconds_of_a_window(mlpack, n):
    return with_mel(mlpack, chunk_length=n, sampling_rate=1600)


@limit(16, "must be from 25 to 400", beyond=20)
def hops_in_a_frame(mlpack, n):
    return with_mel(mlpack, hop_length=400 // n)


def with_speech(mlpack, positions=40, **generation):
    files = speech_model() | {"config.json": {"max_target_positions": positions}}
    files["generation_config.json"] |= generation
    return folder(mlpack, files)


@limit(65_536, "must be from 8 to 65536")
def positions_for_a_window(mlpack, n):
    """Only the end can be chosen."""
    yield with_speech(mlpack, n, suppress_tokens=list(range(END)))
    assert loaded(mlpack).transcribe(seeded(0, 999)) == ""


@limit(4096, "lang_to_id has 4097 items")
def languages(mlpack, n):
    yield with_speech(mlpack, lang_to_id={f"<|l{i}|>": 7 + i % 2 for i in range(n)})
    transcribe, sound = loaded(mlpack).transcribe, seeded(0, 999)
    assert transcribe(sound, f"l{n - 1}") == transcribe(sound, "l1") != transcribe(sound, "l0")


@limit(4096, "forced_decoder_ids has 4097 items")
def forced_ids(mlpack, n):
    yield with_speech(mlpack, forced_decoder_ids=[[1, 7]] * (n - 1) + [[1, 8]])
    transcribe, sound = loaded(mlpack).transcribe, seeded(0, 999)
    assert transcribe(sound) == transcribe(sound, "de") != transcribe(sound, "en")


@pytest.mark.parametrize("check", limit)
def test_both_sides(mlpack, check):
    check(mlpack)


def called(mlpack, call, mebibytes):
    """What Python says to a call. `run` reads no files as long as these inputs."""
    code = "import mlpack_aot, numpy\nm = mlpack_aot.load('model.mlpk')\n"
    code += f"try: {call}\nexcept mlpack_aot.Error as e: print(e)"
    cap = (
        "prlimit",
        f"--as={(USUAL + mebibytes) * MIB}",
        "env",
        f"PYTHONPATH={SITE}",
        "OMP_NUM_THREADS=1",
    )
    return execute(*cap, sys.executable, "-c", code, cwd=mlpack.folder).stdout


@pytest.mark.full
def test_the_longest_text_that_is_truncated(mlpack):
    mlpack(*folder(mlpack, text_encoder() | {"sentence_bert_config.json": {"max_seq_length": 7}}))
    call = "print((m.embed(b'a ' * 2**29 + b'{}') == m.embed('a ' * 4)).all())"
    assert called(mlpack, call.format(""), 2048) == "True\n"
    assert "1073741824" in called(mlpack, call.format("a"), 2048)


@pytest.mark.full
def test_the_longest_recording(mlpack):
    """Each window gives one timestamp, and ends."""
    mlpack(*with_speech(mlpack, suppress_tokens=[id for id in range(END) if id != 201]))
    call = "print(repr(m.transcribe(numpy.zeros(2**29 - {}, 'f4'))))"
    assert called(mlpack, call.format(1), 2048) == "''\n"
    assert "536870911" in called(mlpack, call.format(0), 2048)


def test_a_file_that_is_named_often_is_read_once(mlpack):
    modules = [{"type": "a.Pooling", "path": "./" * i + "pool"} for i in range(200)]
    files = {"modules.json": [*modules, {"type": "a.Normalize"}], "pool/config.json": {"x": [0] * 100_000}}
    capped(mlpack, folder(mlpack, text_encoder() | files))
    assert_embeds(mlpack)


def test_labels_are_counted_before_there_is_room_for_them(mlpack):
    model = make_model(
        """g (int64[batch,n] input_ids) => (logits) {
          x = Cast<to=1>(input_ids)  y = ReduceMax(x)  logits = Expand(y, shape) }""",
        {"shape": [1, 1 << 30]},
    )
    words = folder(mlpack, text_encoder(id2label={"0": "a"}) | {"model.onnx": model})
    assert "1 labels, but the model has 1073741824" in capped(mlpack, words, status=1).stderr
