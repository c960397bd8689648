"""Published models, built from their folders with no flag, answer as `transformers` does."""

import json
import os
import shutil
from pathlib import Path

import mlpack_aot
import numpy as np
import pytest
import task_samples as samples
from c_programs import WARNINGS, linking
from catalogue import VENV
from decoder_files import genai_folder
from harness import ROOT, execute
from hub import hub_files
from task_folders import OPTIMUM, SMOLLM, WHISPER, optimum_folder

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(
        not (OPTIMUM / "requirements.txt").exists(), reason="scripts/bench installs the oracle"
    ),
]
needs_a_voice = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")


def oracle(kind, repository):
    hub_files(repository, "config.json")
    script, environment = (
        Path(__file__).with_name("task_oracle.py"),
        {"PYTHONPATH": str(ROOT / "tests/support")},
    )
    return json.loads(
        execute(VENV / "bin/python", script, kind, repository, env=os.environ | environment).stdout
    )


def test_embeddings(mlpack):
    expected = np.array(oracle("embeddings", "sentence-transformers/all-MiniLM-L6-v2"))
    folder = hub_files("Xenova/all-MiniLM-L6-v2", "*.json", "onnx/model.onnx", "onnx/model_quantized.onnx")
    embed = mlpack_aot.load(mlpack.build(folder)).embed
    cosines = (np.array([embed(text) for text in samples.TEXTS]) * expected).sum(1) / np.linalg.norm(
        expected, axis=1
    )
    np.testing.assert_allclose(cosines, 1, atol=1e-5)


def test_labels_of_texts(mlpack):
    repository = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    expected = oracle("text_labels", repository)
    classify = mlpack_aot.load(mlpack.build(optimum_folder(repository))).classify
    for text, scores in zip(samples.TEXTS, expected, strict=True):
        assert dict(zip(classify.outputs[0].labels, classify(text), strict=True)) == pytest.approx(
            scores, abs=1e-4
        )


@pytest.mark.parametrize("repository", ["microsoft/resnet-50", "google/vit-base-patch16-224"])
def test_top_five_of_photographs(mlpack, repository):
    expected = np.array(oracle("picture_scores", repository))
    classify = mlpack_aot.load(mlpack.build(optimum_folder(repository))).classify
    found = np.array([classify(pixels) for pixels in samples.photographs()])
    np.testing.assert_array_equal(np.argsort(-found)[:, :5], np.argsort(-expected)[:, :5])
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_chats(mlpack):
    expected = oracle("replies", SMOLLM)
    for folder in (optimum_folder(SMOLLM), genai_folder(SMOLLM, "fp32")):
        module = mlpack_aot.load(mlpack.build(folder))
        for chat, wanted in zip(samples.CHATS, expected, strict=True):
            module.reset()
            replies = [module.generate(text, samples.NEW_TOKENS, role=role) for role, text in chat]
            assert replies[-len(wanted) :] == wanted, folder


@pytest.mark.parametrize(
    ("repository", "flags"),
    [
        ("distilbert/distilgpt2", []),
        ("google/flan-t5-small", []),
        ("google/flan-t5-small", ["--no-post-process"]),
    ],
)
def test_continuations(mlpack, repository, flags):
    expected = oracle("continuations", repository)
    generate = mlpack_aot.load(mlpack.build(optimum_folder(repository, *flags))).generate
    assert [generate(text, samples.NEW_TOKENS) for text in samples.PROMPTS] == expected


@needs_a_voice
def test_whisper(mlpack):
    expected = oracle("windowed_transcripts", WHISPER)
    package, recordings = mlpack.build(optimum_folder(WHISPER), name="whisper"), samples.recordings()
    assert list(map(mlpack_aot.load(package).transcribe, recordings)) == expected

    example = mlpack.folder / "transcribe"
    execute(
        "gcc",
        *WARNINGS,
        ROOT / "examples/tasks/transcribe.c",
        *linking(mlpack.unpack(package)),
        "-o",
        example,
    )
    recordings[-1].tofile(mlpack.folder / "samples")
    with open(mlpack.folder / "samples") as file:
        assert execute(example, stdin=file).stdout == expected[-1] + "\n"


@needs_a_voice
def test_wav2vec2(mlpack):
    expected = oracle("ctc_transcripts", "facebook/wav2vec2-base-960h")
    transcribe = mlpack_aot.load(mlpack.build(optimum_folder("facebook/wav2vec2-base-960h"))).transcribe
    assert [transcribe(sound) for sound in samples.short_recordings()] == expected
