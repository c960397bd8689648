"""Times tokenizers, generation and transcription side by side with their peers, on one thread."""

import argparse
import difflib
import json
import operator
import os
import shlex
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import goals
import measure
import mlpack_aot
import numpy as np
import task_samples as samples
import torch
from decoder import CONTEXT, PROMPT, Mlpack, bare_flags, text_of
from decoder_files import folder_of, genai_folder, source
from huggingface_hub import snapshot_download
from narrow import built
from speech import optimised_session
from task_folders import SMOLLM, WHISPER, optimum_folder
from texts import TOKENIZERS, seeded_lines


@dataclass
class Race:
    work: str
    peer: str
    ours: Callable
    theirs: Callable
    goal: float  # the least ratio of the peer's time to ours
    agree: Callable = operator.eq


def are_alike(one, other):
    """Two engines in int8 round apart, so that a few letters differ."""
    return difflib.SequenceMatcher(None, one, other, autojunk=False).ratio() > 0.95


def ratio_of(race, rounds):
    """Our seconds, and the median ratio of the peer's time to ours."""
    ours, theirs = race.ours, race.theirs
    assert race.agree(ours(), theirs()), f"the results differ:\n{ours()}\n{theirs()}"
    times = {ours: {}, theirs: {}}
    for number in range(rounds):
        for player in list(times)[:: (-1) ** number]:
            start = time.perf_counter()
            player()
            times[player][number] = time.perf_counter() - start
    return measure.compare(times[ours], times[ours]).seconds, measure.compare(
        times[theirs], times[ours]
    ).ratio


def loaded(model, name, options, *flags):
    return mlpack_aot.load(built(model, name, [*flags, *shlex.split(options.build_flags)]), threads=1)


def tokenizers(options):
    """The peer has its fastest call, for all lines at once and with no offsets. We take a line a call."""
    from tokenizers import Tokenizer

    lines = seeded_lines(5000)
    for repository in TOKENIZERS:
        folder = snapshot_download(repository, allow_patterns=["tokenizer.json"])
        tokenize = loaded(folder, "tokenizer", options, "--task=tokenize").tokenize
        peer = Tokenizer.from_file(f"{folder}/tokenizer.json")
        peer.no_padding()
        peer.no_truncation()
        yield Race(
            f"{len(lines)} lines, {repository}",
            "tokenizers",
            lambda tokenize=tokenize: [tokenize(line).tolist() for line in lines],
            lambda peer=peer: [one.ids for one in peer.encode_batch_fast(lines)],
            2,
        )


def generation(options):
    """The prompt is one token, so that the bare decoder computes no logits that generate saves."""
    folder = genai_folder(SMOLLM, "int4")
    task = loaded(folder, "generate", options, f"--context={CONTEXT}")
    bare = Mlpack(built(folder / "model.onnx", "bare", bare_flags(folder)), 1)
    prompt = text_of(SMOLLM)[:1]

    def loop():
        bare.reset()
        ids = list(prompt)
        for _ in range(PROMPT):
            ids.append(int(bare.feed(ids[-1:]).argmax()))
        return task.detokenize(ids[1:])

    text = task.detokenize(prompt)
    yield Race(
        f"{PROMPT} tokens, int4",
        "the bare decoder",
        lambda: task.generate(text, PROMPT, role="raw"),
        loop,
        0.95,
    )


def onnx_runtime_loop(folder):
    """From features to ids, with the two decoders that need no branch and copy no cross-attention cache."""
    settings = json.loads((folder / "generation_config.json").read_text())
    encoder, first, later = (
        optimised_session(folder / f"{name}_model.onnx")
        for name in ("encoder", "decoder", "decoder_with_past")
    )
    start = [settings["decoder_start_token_id"], settings["lang_to_id"]["<|en|>"]]
    start += [settings["task_to_id"]["transcribe"], settings["no_timestamps_token_id"]]
    names = {
        one: [port.name.replace("present", "past_key_values") for port in one.get_outputs()]
        for one in (first, later)
    }
    has_position = any(port.name == "cache_position" for port in later.get_inputs())

    def decode(features):
        hidden = encoder.run(None, {"input_features": features})[0]
        results = first.run(None, {"input_ids": np.array([start]), "encoder_hidden_states": hidden})
        inputs, ids = dict(zip(names[first], results, strict=True)), []
        inputs["logits"][0, -1, settings["begin_suppress_tokens"]] = -np.inf
        while True:
            logits = inputs.pop("logits")[0, -1]
            logits[settings["suppress_tokens"]] = -np.inf
            if (token := int(logits.argmax())) == settings["eos_token_id"]:
                return ids
            if has_position:
                inputs["cache_position"] = np.array([len(start) + len(ids)])
            ids.append(token)
            inputs["input_ids"] = np.array([[token]])
            inputs |= zip(names[later], later.run(None, inputs), strict=True)

    return decode


def ctranslate2_loop():
    import ctranslate2

    folder = folder_of(WHISPER) / "ctranslate2"
    if not (folder / "model.bin").exists():
        ctranslate2.converters.TransformersConverter(str(source(WHISPER))).convert(
            folder, quantization="int8", force=True
        )
    model = ctranslate2.models.Whisper(str(folder), compute_type="int8", intra_threads=1)
    start = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    return lambda features: model.generate(
        ctranslate2.StorageView.from_array(features), [start], beam_size=1
    )[0].sequences_ids[0]


def transcription(options):
    """From samples to text. The peers have the features and the tokenizer of `transformers`."""
    from transformers import AutoProcessor

    folder, processor = optimum_folder(WHISPER), AutoProcessor.from_pretrained(WHISPER)
    recordings = [samples.read_aloud(" ".join(samples.SENTENCES[:count])) for count in (1, 6)]
    cases = {
        "float32": ("ONNX Runtime", onnx_runtime_loop(folder), 1.5),
        "int8": ("CTranslate2", ctranslate2_loop(), 1, are_alike),
    }
    for precision, (peer, decode, *demands) in cases.items():
        transcribe = loaded(
            folder, f"whisper_{precision}", options, *["--weights=int8"] * (precision == "int8")
        ).transcribe
        for sound in recordings:

            def theirs(sound=sound, decode=decode):
                features = processor(sound, sampling_rate=samples.RATE, return_tensors="np")["input_features"]
                return processor.decode(decode(np.ascontiguousarray(features))).strip()

            work = f"Whisper-tiny, {precision}, {sound.size / samples.RATE:.0f} s of speech"
            yield Race(work, peer, partial(transcribe, sound, "en"), theirs, *demands)


WORKS = {work.__name__: work for work in (tokenizers, generation, transcription)}


def main():
    parser = argparse.ArgumentParser("scripts/bench tasks", description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=f"of {', '.join(WORKS)}; the default is all")
    options = measure.parse_race(parser, rounds=7)
    if unknown := set(options.works) - set(WORKS):
        parser.error(f"there is no work {unknown.pop()}")

    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    torch.set_num_threads(1)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print("| work | ms | peer | ratio |\n|---|--:|---|--:|")
    for name in options.works or WORKS:
        for race in WORKS[name](options):
            seconds, ratio = ratio_of(race, options.rounds)
            goals.aim(ratio >= race.goal, race.work)
            print(f"| {race.work} | {seconds * 1e3:.0f} | {race.peer} | {ratio:.2f} |", flush=True)
    return goals.status(options.check)


if __name__ == "__main__":
    sys.exit(main())
