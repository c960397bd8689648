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
from decoder_files import genai_folder
from harness import ROOT, TORCH_VENV, execute
from hub import hub_files
from task_folders import OPTIMUM, SMOLLM, WHISPER, optimum_folder

pytestmark = pytest.mark.skipif(
    not (OPTIMUM / "requirements.txt").exists(), reason="scripts/test installs the oracle"
)
full = pytest.mark.full
needs_a_voice = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")


def oracle(kind, repository):
    hub_files(repository, "config.json")
    script, environment = (
        Path(__file__).with_name("task_oracle.py"),
        {"PYTHONPATH": str(ROOT / "tests/support")},
    )
    return json.loads(
        execute(TORCH_VENV / "bin/python", script, kind, repository, env=os.environ | environment).stdout
    )


def built(mlpack, folder):
    return mlpack_aot.load(mlpack.build(folder, every_variant=True))


def test_embeddings(mlpack, gallery):
    expected = np.array(oracle("embeddings", "sentence-transformers/all-MiniLM-L6-v2"))
    folder = hub_files("Xenova/all-MiniLM-L6-v2", "*.json", "onnx/model.onnx", "onnx/model_quantized.onnx")
    embed = built(mlpack, folder).embed
    cosines = (np.array([embed(text) for text in samples.TEXTS]) * expected).sum(1) / np.linalg.norm(
        expected, axis=1
    )
    np.testing.assert_allclose(cosines, 1, atol=1e-5)
    gallery("Xenova/all-MiniLM-L6-v2", "cosine within 1e-05 of 1, to `transformers`", "as published")


@full
def test_labels_of_texts(mlpack, gallery):
    repository = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    expected = oracle("text_labels", repository)
    classify = built(mlpack, optimum_folder(repository)).classify
    for text, scores in zip(samples.TEXTS, expected, strict=True):
        assert dict(zip(classify.outputs[0].labels, classify(text), strict=True)) == pytest.approx(
            scores, abs=1e-4
        )
    gallery(repository, "probabilities within 1e-04 of `transformers`")


@full
@pytest.mark.parametrize("repository", ["microsoft/resnet-50", "google/vit-base-patch16-224"])
def test_top_five_of_photographs(mlpack, gallery, repository):
    expected = np.array(oracle("picture_scores", repository))
    classify = built(mlpack, optimum_folder(repository)).classify
    found = np.array([classify(pixels) for pixels in samples.photographs()])
    np.testing.assert_array_equal(np.argsort(-found)[:, :5], np.argsort(-expected)[:, :5])
    np.testing.assert_allclose(found, expected, atol=1e-4)
    gallery(repository, "probabilities within 1e-04 of `transformers`, from photographs")


@full
def test_chats(mlpack, gallery):
    expected = oracle("replies", SMOLLM)
    forms = {optimum_folder(SMOLLM): None, genai_folder(SMOLLM, "fp32"): "from onnxruntime-genai in float32"}
    for folder, note in forms.items():
        module = built(mlpack, folder)
        for chat, wanted in zip(samples.CHATS, expected, strict=True):
            module.reset()
            replies = [module.generate(text, samples.NEW_TOKENS, role=role) for role, text in chat]
            assert replies[-len(wanted) :] == wanted, folder
        gallery(SMOLLM, f"the same replies as `transformers` in {len(expected)} chats", note)


@pytest.mark.parametrize(
    ("repository", "flags"),
    [
        ("distilbert/distilgpt2", []),
        pytest.param("google/flan-t5-small", [], marks=full),
        pytest.param("google/flan-t5-small", ["--no-post-process"], marks=full),
    ],
)
def test_continuations(mlpack, gallery, repository, flags):
    expected = oracle("continuations", repository)
    generate = built(mlpack, optimum_folder(repository, *flags)).generate
    assert [generate(text, samples.NEW_TOKENS) for text in samples.PROMPTS] == expected
    gallery(repository, "the same text as `transformers`", flags and f"exported with `{' '.join(flags)}`")


@full
@needs_a_voice
def test_whisper(mlpack, gallery):
    expected = oracle("windowed_transcripts", WHISPER)
    package = mlpack.build(optimum_folder(WHISPER), name="whisper", every_variant=True)
    recordings = samples.recordings()
    assert list(map(mlpack_aot.load(package).transcribe, recordings)) == expected
    gallery(WHISPER, "the same transcripts as `transformers`")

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


@full
@needs_a_voice
def test_wav2vec2(mlpack, gallery):
    repository = "facebook/wav2vec2-base-960h"
    expected = oracle("ctc_transcripts", repository)
    transcribe = built(mlpack, optimum_folder(repository)).transcribe
    assert [transcribe(sound) for sound in samples.short_recordings()] == expected
    gallery(repository, "the same transcripts as `transformers`")
