"""Piper and Kokoro, as their publishers give them."""

import wave

import mlpack_aot
import numpy as np
import pytest
import voices
from harness import assert_agree, onnx_runtime

pytestmark = pytest.mark.full


def build(mlpack, name):
    voice = voices.VOICES[name]
    return mlpack.build(voices.fetched(*voice.source), *voice.flags, every_variant=True)


def test_piper_agrees_without_noise_and_follows_its_seed_with_it(mlpack, gallery):
    package = build(mlpack, "piper")
    quiet = voices.piper_inputs(voices.SENTENCE)
    assert_agree(mlpack.run(package, quiet), onnx_runtime(voices.fetched(*voices.PIPER), quiet), 1e-3)

    noisy = voices.piper_inputs(voices.SENTENCE, noise=1)
    first, again, other = (mlpack_aot.load(package, seed=seed)["predict"](**noisy) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    gallery(voices.PIPER[0], "within 1e-03 of ONNX Runtime, with its noise at 0")


def test_kokoro_agrees_where_its_phases_have_a_meaning(mlpack, gallery):
    voice = voices.VOICES["kokoro"]
    model = voices.steadied(voices.fetched(*voice.source), mlpack.folder / "model.onnx")
    predict = mlpack_aot.load(mlpack.build(model, *voice.flags, every_variant=True))["predict"]
    calls = [voice.inputs(voices.SENTENCE[: 20 + 10 * seed], seed) for seed in range(5)]
    distances = [
        voices.spectral_distance(predict(**one), *onnx_runtime(model, one).values()) for one in calls
    ]
    assert np.median(distances) <= voices.MOST_DISTANCE
    gallery(
        voices.KOKORO,
        f"spectra within {voices.MOST_DISTANCE} dB of ONNX Runtime's, with 1 added to each STFT",
    )


@pytest.mark.parametrize("name", ["piper", "kokoro", "kokoro_quantized"])
def test_run_writes_a_recording(mlpack, tmp_path, name):
    voice = voices.VOICES[name]
    np.savez(tmp_path / "inputs.npz", **voice.inputs(voices.SENTENCE))
    flags = ["-i", tmp_path / "inputs.npz", "-o", tmp_path / "speech.wav", "--sample-rate", voice.rate]
    mlpack("run", build(mlpack, name), *flags)
    with wave.open(str(tmp_path / "speech.wav")) as file:
        assert (file.getframerate(), file.getnchannels()) == (voice.rate, 1)
        assert 2 < file.getnframes() / voice.rate < 6


@pytest.mark.parametrize("name", ["kokoro", "kokoro_quantized"])
def test_kokoro_gives_finite_audio(mlpack, name):
    predict = mlpack_aot.load(build(mlpack, name))["predict"]
    random = np.random.default_rng(0)
    for seed in range(50):
        first, count = random.integers(0, 20), random.integers(1, 40)
        audio = predict(
            **voices.kokoro_inputs(voices.SENTENCE[first:][:count], seed, random.uniform(0.7, 1.5))
        )
        assert np.isfinite(audio).all() and audio.any(), seed
