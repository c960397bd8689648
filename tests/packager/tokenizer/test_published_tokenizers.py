"""Published tokenizers give the ids and the text that the `tokenizers` package does."""

import mlpack_aot
import pytest
from hub import hub_files
from texts import TOKENIZERS, assert_same_tokens, seeded_lines
from tokenizers import Tokenizer

OTHERS = [
    "FacebookAI/roberta-base",
    "google/flan-t5-small",
    "openai/whisper-tiny",
    "sentence-transformers/all-mpnet-base-v2",
]


def both(mlpack, repository):
    folder = hub_files(repository, "tokenizer.json")
    return mlpack_aot.load(mlpack.build(folder, "--task", "tokenize")), Tokenizer.from_file(
        f"{folder}/tokenizer.json"
    )


@pytest.mark.parametrize(
    "repository", TOKENIZERS + [pytest.param(name, marks=pytest.mark.full) for name in OTHERS]
)
def test_on_seeded_lines(mlpack, repository):
    assert_same_tokens(*both(mlpack, repository), seeded_lines(5000))


@pytest.mark.full
@pytest.mark.parametrize("repository", TOKENIZERS)
def test_on_every_character(mlpack, repository):
    letters = [chr(point) for point in [*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200)]]
    lines = [
        "".join(f" a{c}1 ª{c}{c}\u0301" for c in letters[at : at + 8]) for at in range(0, len(letters), 8)
    ]
    assert_same_tokens(*both(mlpack, repository), lines)
