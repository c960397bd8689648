"""DistilGPT-2 continues a prompt with the same greedy tokens as ONNX Runtime, over a growing cache."""

import catalogue
import numpy as np
import pytest
from c_programs import linking, run_c
from harness import assert_agree, onnx_session

pytestmark = [pytest.mark.full, pytest.mark.parametrize("exporter", catalogue.EXPORTERS)]

NEW_TOKENS = 24
DIMS = ("--dim", "seq=1..32", "--dim", "past=0..63", "--dim", "total=1..64")

# Generates twice, with a reset in between. The cache never leaves the instance.
GENERATE = r"""
#include "gpt.h"

enum { VOCABULARY = 50257, LONGEST = 64 };

int main(void) {
  static int64_t tokens[LONGEST] = {PROMPT}, mask[LONGEST], positions[LONGEST];
  static float logits[PROMPT_LENGTH][VOCABULARY];
  static _Alignas(GPT_WORKSPACE_ALIGNMENT) char workspace[GPT_WORKSPACE_BYTES];
  gpt_instance instance;
  CHECK(gpt_init(&instance, workspace, sizeof workspace, NULL) == MLPK_OK);
  for (int i = 0; i < LONGEST; ++i) mask[i] = 1, positions[i] = i;
  FILE* results = fopen("results", "wb");
  CHECK(results);
  for (int pass = 0; pass < 2; ++pass) {
    for (int64_t past = 0, total = PROMPT_LENGTH; total < PROMPT_LENGTH + NEW_TOKENS; past = total++) {
      const int64_t seq = total - past;
      CHECK(gpt_predict(&instance, seq, total, tokens + past, mask, positions + past, logits[0]) == MLPK_OK);
      tokens[total] = 0;
      for (int token = 1; token < VOCABULARY; ++token) {
        if (logits[seq - 1][token] > logits[seq - 1][tokens[total]]) tokens[total] = token;
      }
    }
    CHECK(fwrite(tokens + PROMPT_LENGTH, sizeof tokens[0], NEW_TOKENS, results) == NEW_TOKENS);
    gpt_reset(&instance);
  }
  return fclose(results) != 0;
}
"""


def caches(example):
    """For each input of the cache, the output that feeds it."""
    return {name: name.replace("past", "present") for name in example if name.startswith("past")}


def generate(step, example):
    """The new tokens, and the outputs of every step. The cache starts empty."""
    tokens = example["input_ids"][0].tolist()
    cache = {name: example[name][:, :, :0] for name in caches(example)}
    past, steps = 0, []
    for _ in range(NEW_TOKENS):
        inputs = {
            "input_ids": np.array([tokens[past:]]),
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            "position_ids": np.arange(past, len(tokens))[None],
        }
        steps.append(step(inputs | cache))
        cache = {name: steps[-1][output] for name, output in caches(example).items()}
        past = len(tokens)
        tokens.append(int(steps[-1]["logits"][0, -1].argmax()))
    return tokens[-NEW_TOKENS:], steps


def generate_with_onnx_runtime(model, example):
    session = onnx_session(model)
    names = [output.name for output in session.get_outputs()]
    tokens, steps = generate(
        lambda inputs: dict(zip(names, session.run(names, inputs), strict=True)), example
    )
    assert len(set(tokens)) > NEW_TOKENS // 3, "a text that only repeats itself would show little"
    return tokens, steps


def test_with_the_cache_passed_by_the_caller(mlpack, exported, exporter):
    model, example = exported("distilgpt2", exporter)
    package = mlpack.build(model, *DIMS, "--no-vectors")
    tokens, steps = generate(lambda inputs: mlpack.run(package, inputs, "--trust-weights"), example)
    expected_tokens, expected_steps = generate_with_onnx_runtime(model, example)
    assert tokens == expected_tokens
    for actual, expected in zip(steps, expected_steps, strict=True):
        assert_agree(actual, expected)


def test_with_the_cache_as_state(mlpack, exported, exporter):
    model, example = exported("distilgpt2", exporter)
    states = [word for name, output in caches(example).items() for word in ("--state", f"{output}={name}")]
    folder = mlpack.unpack(mlpack.build(model, *DIMS, *states, "--no-vectors", name="gpt"))
    prompt = example["input_ids"][0]
    macros = {"PROMPT": ",".join(map(str, prompt)), "PROMPT_LENGTH": len(prompt), "NEW_TOKENS": NEW_TOKENS}
    run_c(folder, GENERATE, *(f"-D{name}={value}" for name, value in macros.items()), *linking(folder))
    expected, _ = generate_with_onnx_runtime(model, example)
    assert np.fromfile(folder / "results", np.int64).tolist() == 2 * expected
