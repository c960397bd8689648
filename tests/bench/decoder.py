"""Times a language model in 4 bits side by side with ONNX Runtime GenAI and llama.cpp."""

import argparse
import ctypes
import json
import mmap
import multiprocessing
import os
import shlex
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import costs
import decoder_files
import engines
import goals
import measure
import mlpack_aot
import numpy as np
from harness import BUILD, onnx_session
from pretrained import SENTENCES

PROMPT, LONG, STEPS, CONTEXT = 128, 900, 16, 1280
MOST_ERROR = 1.05  # as a multiple of ONNX Runtime's
WRONG_PEER = 2
# By threads: the work, and the least ratio of the faster peer's time to ours.
GOALS = {1: {"prompt": 1.5, "decoding": 1.5, "decoding a long text": 1.3}, 2: {"decoding": 1.5}}


class Mlpack:
    """Each engine's `feed` takes the next tokens, and gives the last one's logits."""

    def __init__(self, package, threads):
        self.module = mlpack_aot.load(package, threads=threads)
        self.mask = np.ones((1, CONTEXT), np.int64)
        self.length = 0

    def reset(self):
        self.module.reset()
        self.length = 0

    def feed(self, tokens):
        self.length += len(tokens)
        return self.module["predict"](np.array([tokens]), self.mask[:, : self.length])[0, -1]


class GenAi:
    def __init__(self, folder, threads):
        import onnxruntime_genai as genai

        config = genai.Config(str(folder))
        config.overlay(
            json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}})
        )
        self.model = genai.Model(config)
        settings = genai.GeneratorParams(self.model)
        settings.set_search_options(max_length=CONTEXT)
        self.generator = genai.Generator(self.model, settings)

    def reset(self):
        self.generator.rewind_to(0)

    def feed(self, tokens):
        self.generator.append_tokens(np.array(tokens, np.int32))
        return self.generator.get_logits()[0, -1]


class Llama:
    """Through its C interface. Of a prompt, it computes only the last token's logits."""

    def __init__(self, path, threads, flash):
        import llama_cpp

        self.api = llama_cpp
        self.model = llama_cpp.llama_model_load_from_file(bytes(path), llama_cpp.llama_model_default_params())
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx, settings.flash_attn_type = CONTEXT, int(flash)
        settings.n_threads = settings.n_threads_batch = threads
        self.context = llama_cpp.llama_init_from_model(self.model, settings)
        self.words = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self.model))

    def reset(self):
        self.api.llama_memory_clear(self.api.llama_get_memory(self.context), False)

    def feed(self, tokens):
        array = (ctypes.c_int32 * len(tokens))(*tokens)
        assert self.api.llama_decode(self.context, self.api.llama_batch_get_one(array, len(tokens))) == 0
        return np.ctypeslib.as_array(self.api.llama_get_logits_ith(self.context, -1), (self.words,))


def shape_of(folder):
    return json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]


def bare_flags(folder):
    """For the ONNX file by itself."""
    dims = {
        "sequence_length": f"1..{PROMPT}",
        "total_sequence_length": f"1..{CONTEXT}",
        "past_sequence_length": f"0..{CONTEXT - 1}",
        "kv_cache_dim": shape_of(folder)["head_size"],
    }
    return [f"--dim={name}={size}" for name, size in dims.items()] + ["--state=present.*=past_key_values.*"]


def text_of(repository):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(decoder_files.source(repository))(" ".join(SENTENCES * 16))[
        "input_ids"
    ]


def whole_logits(folder, tokens, width):
    """ONNX Runtime's, for all the tokens in one call."""
    session = onnx_session(folder / "model.onnx")
    inputs = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, len(tokens)), np.int64)}
    for port in session.get_inputs()[2:]:
        inputs[port.name] = np.zeros((1, port.shape[1], 0, width), np.float32)
    return session.run(["logits"], inputs)[0][0]


def distance(logits, expected):
    """The root mean square of the difference, without each token's mean, which no probability depends on."""
    return float(np.sqrt((np.asarray(logits) - expected).var(-1).mean()))


def step_by_step(engine, tokens, first):
    engine.reset()
    return [engine.feed(part).copy() for part in [tokens[:first], *([token] for token in tokens[first:])]]


def seconds_for(engine, calls):
    measure.wait_until_idle()
    start = time.perf_counter()
    for tokens in calls:
        engine.feed(tokens).argmax()
    return (time.perf_counter() - start) / sum(map(len, calls))


def bandwidth(size, threads):
    """Bytes a second that these threads read from huge pages: the best of some passes over `size` bytes."""
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_HUGEPAGE)
    array = np.frombuffer(memory, np.uint8)
    array[:] = 1
    passes, read = 8, engines.timing().bench_read

    def work(part):
        read(ctypes.c_void_p(part.ctypes.data), ctypes.c_size_t(part.size), passes)

    with ThreadPoolExecutor(threads) as pool:
        start = time.perf_counter()
        list(pool.map(work, np.array_split(array, threads)))
        return passes * size / (time.perf_counter() - start)


def race(options, package, tokens, expected, threads):
    """Each engine's distance from the float model, and its seconds a token by work and round."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    players = {measure.OURS: Mlpack(package, threads)}
    if not options.alone:
        players["ONNX Runtime GenAI"] = GenAi(decoder_files.genai_folder(options.repository, "int4"), threads)
        if path := decoder_files.llama_file(options.repository):
            players["llama.cpp"] = Llama(path, threads, flash=False)
            players["llama.cpp, flash attention"] = Llama(path, threads, flash=True)
    first = PROMPT - len(expected) + 1
    errors = {
        name: distance(step_by_step(one, tokens[:PROMPT], first), expected) for name, one in players.items()
    }

    times = {work: {name: [] for name in players} for work in GOALS[1]}
    speeds = []
    for _ in range(options.rounds):
        for name, engine in players.items():
            engine.reset()
            times["prompt"][name].append(seconds_for(engine, [tokens[:PROMPT]]))
            times["decoding"][name].append(
                seconds_for(engine, [[token] for token in tokens[PROMPT:][:STEPS]])
            )
        speeds.append(bandwidth(package.stat().st_size, threads))
    if "decoding a long text" in GOALS[threads]:
        for engine in players.values():
            engine.reset()
            seconds_for(engine, [tokens[:LONG][start:][:PROMPT] for start in range(0, LONG, PROMPT)])
        for start in range(LONG, LONG + options.rounds * STEPS // 2, STEPS // 2):
            for name, engine in players.items():
                calls = [[token] for token in tokens[start:][: STEPS // 2]]
                times["decoding a long text"][name].append(seconds_for(engine, calls))
    return errors, times, statistics.median(speeds)


def report(threads, times, speed, sizes):
    """Prints a row for each work."""
    for work, goal in GOALS[threads].items():
        medians = {name: statistics.median(own) for name, own in times[work].items()}
        ours = medians.pop(measure.OURS)
        cells = [
            work,
            threads,
            f"{1 / ours:.0f}",
            "; ".join(f"{name} {1 / own:.0f}" for name, own in medians.items()),
        ]
        ratio_cell = memory_cell = ""
        if medians:
            fastest = times[work][min(medians, key=medians.get)]
            ratio = statistics.median(
                peer / own for peer, own in zip(fastest, times[work][measure.OURS], strict=True)
            )
            goals.aim(ratio >= goal, f"{work} on {threads} threads")
            ratio_cell = f"{ratio:.2f}"
        if work in sizes:
            memory_cell = f"{sizes[work] / ours / speed:.0%} of {speed / 1e9:.0f} GB/s"
        print(f"| {' | '.join(map(str, cells))} | {ratio_cell} | {memory_cell} |", flush=True)


def main():
    parser = argparse.ArgumentParser("scripts/bench decoder", description=__doc__)
    parser.add_argument("repository", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument(
        "--rounds", type=int, default=7, choices=range(1, 41), metavar="N", help="turns for each engine"
    )
    parser.add_argument("--alone", action="store_true", help="time no peer")
    parser.add_argument("--build-flags", default="", metavar="=FLAGS", help="further flags for mlpack build")
    parser.add_argument("--check", action="store_true", help="exit with 3 if a goal is missed")
    options = parser.parse_args()

    folder = decoder_files.genai_folder(options.repository, "int4")
    shape = shape_of(folder)
    flags = bare_flags(folder)
    package = BUILD / "bench/decoder.mlpk"
    package.parent.mkdir(exist_ok=True)
    built = costs.build(folder / "model.onnx", package, flags + shlex.split(options.build_flags))
    print(f"A model of {built.model_bytes / 1e6:.0f} MB became {built.package_bytes / 1e6:.0f} MB", end=" ")
    print(f"in {built.build_seconds:.0f} s and {built.build_peak_bytes / 1e6:.0f} MB of memory.")

    tokens = text_of(options.repository)
    floats = decoder_files.genai_folder(options.repository, "fp32")
    expected = whole_logits(floats, tokens[:PROMPT], shape["head_size"])[-4 * STEPS :]
    allowed = distance(whole_logits(folder, tokens[:PROMPT], shape["head_size"])[-4 * STEPS :], expected)
    token_bytes = 2 * 4 * shape["num_hidden_layers"] * shape["num_key_value_heads"] * shape["head_size"]
    weights = mlpack_aot.read_manifest(package).targets[0].weights.size
    sizes = {"decoding": weights + PROMPT * token_bytes, "decoding a long text": weights + LONG * token_bytes}

    for threads in GOALS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            errors, times, speed = process.submit(race, options, package, tokens, expected, threads).result()
        assert errors[measure.OURS] <= MOST_ERROR * allowed, (
            f"ONNX Runtime is {allowed} off, and others {errors}"
        )
        assert max(errors.values()) <= WRONG_PEER * allowed, f"a peer is wrong: {errors}"
        if threads == 1:
            print(f"Distances of the logits from the float model's: ONNX Runtime {allowed:.3f};", end=" ")
            print("; ".join(f"{name} {error:.3f}" for name, error in errors.items()))
            print(
                "\n| work | threads | tokens a second | peers | ratio | memory |\n|---|--:|--:|---|--:|---|"
            )
        report(threads, times, speed, sizes)
    return goals.status(options.check)


if __name__ == "__main__":
    sys.exit(main())
