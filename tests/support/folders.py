"""Small models' folders with seeded weights, laid out as Optimum writes them.

`folders.py FOLDER` unpacks packages of them there, under the names that examples/tasks includes.
"""

import json
import sys

import numpy as np
from c_programs import random
from composing import write
from harness import Mlpack, make_model
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

START, END = 256, 257
WORDS, WIDTH, POSITIONS = 258, 64, 512
MEL = {"sampling_rate": 16000, "n_fft": 400, "hop_length": 160, "feature_size": 20, "chunk_length": 1}


def seeded(seed, *shape, scale=1.0):
    return random(seed, *shape) * np.float32(scale)


def byte_tokenizer():
    """A token for each byte, so that a text's ids do not depend on where it is cut."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: number for number, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    tokenizer.add_special_tokens(["<|start|>", "<|end|>"])
    return tokenizer


def write_folder(mlpack, files, name="folder"):
    """A dictionary or a list becomes JSON, and None no file."""
    texts = {path: json.dumps(one) if isinstance(one, dict | list) else one for path, one in files.items()}
    write(mlpack, {f"{name}/{path}": one for path, one in texts.items() if one is not None})
    return mlpack.folder / name


def decoder(dtype=np.float32, source=0):
    """One layer of attention, with a head that is a turned copy of the embedding. Its weights are exact
    in `dtype`. With a `source` of so many positions, it also attends to an encoder's keys and values."""
    table = seeded(1, WORDS, WIDTH).astype(dtype).astype(np.float32)
    weights = {
        name: seeded(2 + i, WIDTH, WIDTH, scale=0.2).astype(dtype).astype(np.float32)
        for i, name in enumerate(["wq", "wk", "wv", "wo"])
    }
    weights |= {
        "table": table,
        "head": table.T.copy(),
        "places": seeded(9, POSITIONS, WIDTH),
        "never": np.float32(-1e9),
        "nought": np.float32(0),
    }
    weights |= {"zero": np.int64(0), "one": np.int64(1), "first": np.int64([1]), "eighth": np.float32(0.125)}
    crossed = f""", float[batch,1,{source},{WIDTH}] "past_key_values.0.encoder.key",
        float[batch,1,{source},{WIDTH}] "past_key_values.0.encoder.value" """
    crossing = """far = Transpose<perm=[0,1,3,2]>("past_key_values.0.encoder.key")  near = MatMul(q, far)
        share = Softmax(near)  heard = MatMul(share, "past_key_values.0.encoder.value")
        both = Add(mixed, heard)"""
    text = f"""decoder (int64[batch,n] input_ids, float[batch,1,past,{WIDTH}] "past_key_values.0.key",
        float[batch,1,past,{WIDTH}] "past_key_values.0.value" {crossed * bool(source)})
        => (logits, "present.0.key", "present.0.value") {{
      sizes = Shape<start=2, end=3>("past_key_values.0.key")  before = Squeeze(sizes)
      counts = Shape<start=1>(input_ids)  count = Squeeze(counts)  total = Add(before, count)
      new = Range(before, total, one)  all = Range(zero, total, one)  rows = Unsqueeze(new, first)
      later = Greater(all, rows)  mask = Where(later, never, nought)
      words = Gather(table, input_ids)  where = Gather(places, new)
      sum = Add(words, where)  x = Unsqueeze(sum, first)
      long = MatMul(x, wq)  q = Mul(long, eighth)  k = MatMul(x, wk)  v = MatMul(x, wv)
      "present.0.key" = Concat<axis=2>("past_key_values.0.key", k)
      "present.0.value" = Concat<axis=2>("past_key_values.0.value", v)
      keys = Transpose<perm=[0,1,3,2]>("present.0.key")  scores = MatMul(q, keys)  masked = Add(scores, mask)
      shares = Softmax(masked)  mixed = MatMul(shares, "present.0.value")
      {crossing if source else "both = Identity(mixed)"}
      joined = Add(both, long)  flat = Squeeze(joined, first)  wide = MatMul(flat, wo)  y = Tanh(wide)
      logits = MatMul(y, head) }}"""
    return make_model(text, weights)


def language_model(template=None, **generation):
    return {
        "model.onnx": decoder(),
        "config.json": {"max_position_embeddings": POSITIONS},
        "generation_config.json": {"eos_token_id": END, **generation},
        "tokenizer.json": byte_tokenizer().to_str(),
        "tokenizer_config.json": {
            "chat_template": template,
            "bos_token": "<|start|>",
            "eos_token": {"content": "<|end|>"},
        },
    }


def encoder(output="last_hidden_state"):
    tail = "ReduceMean<axes=[1], keepdims=0>(y)" if output == "logits" else "Identity(y)"
    text = f"""encoder (int64[batch,n] input_ids, int64[batch,n] attention_mask,
        int64[batch,n] token_type_ids) => ({output}) {{
      marks = Add(attention_mask, token_type_ids)  shift = Gather(table, marks)
      words = Gather(table, input_ids)  y = Add(words, shift)  {output} = {tail} }}"""
    return make_model(text, {"table": seeded(1, WORDS, 3)})


def text_encoder(output="last_hidden_state", **config):
    return {
        "model.onnx": encoder(output),
        "config.json": {"max_position_embeddings": 20, **config},
        "tokenizer.json": byte_tokenizer().to_str(),
    }


def speech_model():
    encoder = make_model(
        """g (float[batch,20,100] input_features) => (last_hidden_state) {
          y = Conv<strides=[2]>(input_features, w)  last_hidden_state = Transpose<perm=[0,2,1]>(y) }""",
        {"w": seeded(1, WIDTH, 20, 2)},
    )
    first = make_model(
        f"""g (int64[batch,n] input_ids, float[batch,50,{WIDTH}] encoder_hidden_states)
          => ("present.0.encoder.key", "present.0.encoder.value") {{
          "present.0.encoder.key" = Unsqueeze(encoder_hidden_states, axis)
          "present.0.encoder.value" = Tanh("present.0.encoder.key") }}""",
        {"axis": np.int64([1])},
    )
    settings = {
        "decoder_start_token_id": START,
        "eos_token_id": END,
        "no_timestamps_token_id": 200,
        "suppress_tokens": list(range(201, END + 1)),
    }
    settings |= {"lang_to_id": {"<|en|>": 7, "<|de|>": 8}, "task_to_id": {"transcribe": 9}}
    files = {
        "encoder_model.onnx": encoder,
        "decoder_model.onnx": first,
        "decoder_with_past_model.onnx": decoder(source=50),
    }
    files |= {"config.json": {"max_target_positions": 40}, "generation_config.json": settings}
    return files | {"preprocessor_config.json": MEL, "tokenizer.json": byte_tokenizer().to_str()}


if __name__ == "__main__":
    command = Mlpack(sys.argv[1])
    for name, files in {
        "minilm": text_encoder(),
        "smol": language_model(),
        "whisper": speech_model(),
    }.items():
        command(
            "extract", command.build(write_folder(command, files, f"{name}-model"), name=name), "-C", name
        )
