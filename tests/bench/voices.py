"""Speech synthesisers from Hugging Face, unchanged, with their build flags and inputs for them."""

import json
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx

PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
MOST_DISTANCE = 0.25  # decibels; on Kokoro, two settings of ONNX Runtime are about 0.1 apart
# "The kettle is on, and tea will be ready in five minutes."
SENTENCE = "ðə kˈɛɾəl ɪz ˈɔn, ænd tˈiː wɪl biː ɹˈɛdi ɪn fˈaɪv mˈɪnɪts."  # noqa: RUF001


def fetched(repository, name):
    return Path(huggingface_hub.hf_hub_download(repository, name))


def piper_inputs(phonemes, seed=0, noise=0):
    """A pad follows each phoneme. The scales are of the noise, the length and the durations' noise."""
    table = json.loads(fetched(PIPER[0], PIPER[1] + ".json").read_text())["phoneme_id_map"]
    ids = [number for symbol in f"^{'_'.join(['', *phonemes, ''])}$" for number in table[symbol]]
    return {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        "scales": np.array([0.667 * noise, 1 + seed / 10, 0.8 * noise], np.float32),
    }


def kokoro_inputs(phonemes, seed=0, speed=1):
    """The style is seeded noise of a voice's size."""
    table = json.loads(fetched(KOKORO, "tokenizer.json").read_text())["model"]["vocab"]
    return {
        "input_ids": np.array([[0, *(table[symbol] for symbol in phonemes), 0]]),
        "style": np.random.default_rng(seed).normal(0, 0.15, (1, 256)).astype(np.float32),
        "speed": np.array([speed], np.float32),
    }


@dataclass(frozen=True)
class Voice:
    source: tuple[str, str]
    flags: tuple[str, ...]
    inputs: object
    rate: int
    float_name: str | None = None  # of a quantised model


KOKORO_FLAGS = ("--dim", "sequence_length=1..256", "--bound", "1000")
VOICES = {
    "piper": Voice(PIPER, ("--dim", "phonemes=1..256", "--bound", "2000"), piper_inputs, 22050),
    "kokoro": Voice((KOKORO, "onnx/model.onnx"), KOKORO_FLAGS, kokoro_inputs, 24000),
    "kokoro_quantized": Voice(
        (KOKORO, "onnx/model_quantized.onnx"), KOKORO_FLAGS, kokoro_inputs, 24000, "kokoro"
    ),
}


def steadied(model, path):
    """Kokoro takes the phase of bins that hold only rounding noise, so no two engines agree on its audio.
    This copy adds 1 to each STFT, which gives every phase a meaning, and can be compared."""
    proto = onnx.load(model)
    for index, node in reversed(list(enumerate(proto.graph.node))):
        if node.op_type == "STFT":
            result = node.output[0]
            node.output[0] += "_bare"
            proto.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(1), result + "_offset"))
            offset = onnx.helper.make_node("Add", [node.output[0], result + "_offset"], [result])
            proto.graph.node.insert(index + 1, offset)
    onnx.save(proto, path)
    return path


def spectral_distance(audio, expected):
    """The root mean square of the difference between short spectra, in decibels."""

    def levels(signal):
        frames = np.lib.stride_tricks.sliding_window_view(signal.ravel(), 512)[::128]
        return 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(512))) + 1e-4)

    assert audio.shape == expected.shape
    return float(np.sqrt(np.mean((levels(audio) - levels(expected)) ** 2)))
