"""Texts, chats, photographs and recordings for whole tasks."""

import io
import subprocess
import wave

import numpy as np
from harness import onnx_session
from PIL import Image
from scipy.signal import resample_poly
from sklearn.datasets import load_sample_images
from texts import seeded_lines
from voices import PIPER, VOICES, fetched, piper_inputs

RATE = 16000
NEW_TOKENS = 64

SENTENCES = [
    "The ferry left the harbour an hour late because of the fog.",
    "Knead the dough for ten minutes, then let it rest under a damp cloth.",
    "A compiler turns source code into instructions that a processor can run.",
    "The orchestra tuned up while the audience was still finding its seats.",
    "Interest rates rose for the third time this year.",
    "Bees find their way home by the angle of the sun.",
    "What a warm and funny film, I loved every minute of it.",
    "The plot is dull and the acting is worse.",
]
TEXTS = [*SENTENCES, "Crème brûlée à São Paulo, s'il vous plaît !", "", *seeded_lines(40, seed=5)]

PROMPTS = [
    "translate English to German: The house is wonderful.",
    "Answer the question: what is the capital of France?",
    f"summarize: {' '.join(SENTENCES)}",
]

# The messages of the user and the system. The model answers each of the user's.
CHATS = [
    *(
        [("user", text)]
        for text in (
            "Why is the sky blue?",
            "Write a Python function that reverses a list.",
            "Erkläre mir bitte, wie Bienen Honig machen.",
            "Translate 你好，世界 into English, and add an emoji like 😀.",
            "  List five fruits:\n\n1.\t",
            f"Summarise this text. {' '.join(SENTENCES * 3)}",
        )
    ),
    [("system", "You are a pirate."), ("user", "Where do you keep your gold?")],
    [("system", "Answer in one word."), ("user", "What is 12 + 30?"), ("user", "And twice that?")],
    [("user", "My name is Zoë."), ("user", "What is my name?"), ("user", "Write a poem about it.")],
    [("user", "Tell me a long story."), ("user", "Go on.")],
]


def photographs():
    """Of many sizes and proportions, below and above a model's."""
    sizes = [(640, 427), (224, 224), (97, 301), (1600, 1201), (333, 50), (257, 256)]
    return [
        np.asarray(Image.fromarray(one).resize(size)) for one in load_sample_images().images for size in sizes
    ]


def read_aloud(text):
    """By Piper, whose voice is clear enough for engines in int8 to agree."""
    command = ["espeak-ng", "-q", "--ipa", "-v", "en-us", text]
    phonemes = ". ".join(
        subprocess.run(command, capture_output=True, check=True, text=True).stdout.splitlines()
    )
    sound = onnx_session(fetched(*PIPER)).run(None, piper_inputs(phonemes + "."))[0].ravel()
    return resample_poly(sound, RATE, VOICES["piper"].rate).astype(np.float32)


def spoken(text, voice="en-us"):
    command = ["espeak-ng", "--stdout", "-s", "150", "-v", voice, text]
    with wave.open(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
        return resample_poly(samples, RATE, file.getframerate()).astype(np.float32)


def short_recordings():
    return [*map(spoken, SENTENCES[:4]), spoken(" ".join(SENTENCES[:6]))]


def recordings():
    """Also another language, and two that need several of Whisper's windows."""
    german = spoken("Guten Morgen, wie geht es Ihnen heute? Das Wetter ist sehr schön.", "de")
    return [
        *short_recordings(),
        german,
        spoken(" ".join(SENTENCES)),
        spoken(" ".join(SENTENCES[::-1] + SENTENCES[2:] * 2)),
    ]
