"""Log-mel features, CTC, and the loop of an encoder and a decoder, against SciPy and ONNX Runtime."""

import itertools

import mlpack_aot
import numpy as np
import pytest
import soundfile
from composing import compose
from folders import MEL, START, byte_tokenizer, seeded, speech_model, write_folder
from harness import make_model, onnx_runtime
from scipy.signal import ShortTimeFFT, get_window


def sound(count):
    return np.float32(np.sin(np.arange(count) ** 1.2 / 9) / 2) + seeded(0, count, scale=0.01)


def log_mel(samples):
    """Slaney's filters have 15 mels in the first kHz, and 27 for each factor of 6.4 above."""
    transform = ShortTimeFFT(get_window("hann", 400), 160, 16000)
    power = transform.spectrogram(np.pad(samples, (0, 16000 - samples.size)), p0=0, p1=100, padding="even")
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), 22)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    filters = [
        np.interp(transform.f, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(20)
    ]
    levels = np.log10(np.maximum(filters @ power, 1e-10))
    return np.float32(np.maximum(levels, levels.max() - 8) / 4 + 1)[None]


def test_log_mel_features(mlpack):
    write_folder(mlpack, {"preprocessor_config.json": MEL})
    mel = mlpack_aot.load(compose(mlpack, "functions: {mel: {task: {kind: mel, folder: folder}}}", {})).mel
    for count in (1, 7000, 16000):
        np.testing.assert_allclose(mel(sound(count)), log_mel(sound(count)), atol=1e-4)


def test_ctc(mlpack):
    letters = ["<pad>", "|", "A", "B", "Ü"]
    text = """g (float[batch,n] input_values) => (logits) {
      x = Unsqueeze(input_values, axis)  y = Conv<strides=[160]>(x, w)
      logits = Transpose<perm=[0,2,1]>(y) }"""
    model = make_model(text, {"axis": np.int64([1]), "w": seeded(1, 5, 1, 400)})
    files = {"model.onnx": model, "vocab.json": dict(zip(letters, range(5), strict=True))}
    package = mlpack.build(
        write_folder(mlpack, files | {"preprocessor_config.json": {"sampling_rate": 16000}}), "--context", 2
    )
    samples = sound(32000) + np.float32(0.25)
    logits = onnx_runtime(model, {"input_values": ((samples - samples.mean()) / samples.std())[None]})[
        "logits"
    ]
    expected = (
        "".join(letters[id] for id, _ in itertools.groupby(logits[0].argmax(1)) if id)
        .replace("|", " ")
        .strip()
    )
    assert "BB" in expected and mlpack_aot.load(package).transcribe(samples) == expected
    soundfile.write(mlpack.folder / "a.wav", samples, 16000, "FLOAT")
    assert mlpack("run", package, "-i", "a.wav").stdout == expected + "\n"
    with pytest.raises(mlpack_aot.ShapeError, match="32000"):
        mlpack_aot.load(package).transcribe(sound(32001))


def test_an_encoder_and_its_decoder(mlpack):
    files = speech_model()
    encoder, later = files["encoder_model.onnx"], files["decoder_with_past_model.onnx"]
    transcribe = mlpack_aot.load(mlpack.build(write_folder(mlpack, files))).transcribe

    keys = onnx_runtime(encoder, {"input_features": log_mel(sound(9000))})["last_hidden_state"][None]
    inputs = {f"past_key_values.0.{name}": keys[:, :, :0] for name in ("key", "value")}
    inputs |= {"past_key_values.0.encoder.key": keys, "past_key_values.0.encoder.value": np.tanh(keys)}

    def logits(ids):
        return onnx_runtime(later, inputs | {"input_ids": np.array([ids])})["logits"][0, -1, :201]

    for language, token in {"en": 7, "de": 8, "auto": 7 + logits([START])[7:9].argmax()}.items():
        ids = [START, token, 9, 200]
        while len(ids) < 40:
            ids.append(logits(ids).argmax())
        text = byte_tokenizer().decode(ids[4:]).strip(" ")
        assert len(set(text)) > 3 and transcribe(sound(9000), language) == text
    assert transcribe(np.zeros(0, np.float32)) == ""
    with pytest.raises(mlpack_aot.Error, match="not a finite number"):
        transcribe(np.float32([0, np.nan]))
