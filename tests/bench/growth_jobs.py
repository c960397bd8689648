"""The jobs of growth.py, on small models with seeded weights."""

import ctypes
import math
import multiprocessing
import re
import time
import wave
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import mlpack_aot
import numpy as np
import onnx
from calibrating import ANY_ERROR, INT8, normal, weights_for
from folders import (
    END,
    START,
    WIDTH,
    WORDS,
    byte_tokenizer,
    language_model,
    speech_model,
    text_encoder,
    write_folder,
)
from harness import MLPACK, assert_agree, make_model, onnx_runtime
from PIL import Image
from scale import FACTOR, Cost, cost_of
from small_tokenizers import MODELS, trained
from texts import PROSE
from tokenizers import decoders, pre_tokenizers

RATE = 16000


@dataclass
class Job:
    name: str
    size: str  # the usual one
    prepare: Callable[[int], Callable[[], Cost]]  # for so many times that size
    time: float = FACTOR  # by how much the job's operations grow
    memory: float = FACTOR  # and the bytes that it must hold at once


def cost_of_call(package, call, check):
    """Of call(module) in a process of its own, without opening the package. Memory is what the first call
    adds. A short call is repeated."""

    def status(key):
        return 1024 * int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    def work(pipe):
        module = mlpack_aot.load(package)
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, seconds, end = status("VmRSS"), [], time.process_time() + 0.3
        while not seconds or time.process_time() < end:
            start = time.process_time()
            result = call(module)
            seconds.append(time.process_time() - start)
            if len(seconds) == 1:
                first, memory = result, status("VmHWM") - before
        pipe.send((Cost(math.nan, min(seconds), memory), first))

    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=work, args=[theirs])
    child.start()
    theirs.close()
    cost, result = ours.recv()
    child.join()
    assert check(result), "the result is wrong"
    return cost


def building(mlpack, source, *flags):
    return partial(
        cost_of, MLPACK, "build", source, "-o", mlpack.folder / "built.mlpk", "--target", "native", *flags
    )


# ---- The context ----


def decoder_folder(mlpack, positions):
    """It never stops, and each token is one letter."""
    tokenizer = byte_tokenizer()
    letters = set(tokenizer.encode("abcdefghijklmnopqrstuvwxyz").ids)
    files = language_model(suppress_tokens=[id for id in range(WORDS) if id not in letters])
    [places] = [tensor for tensor in files["model.onnx"].graph.initializer if tensor.name == "places"]
    places.CopyFrom(onnx.numpy_helper.from_array(normal(9, positions, WIDTH), "places"))
    return write_folder(mlpack, files | {"config.json": {"max_position_embeddings": positions}}, "decoder")


def context(mlpack):
    folder = decoder_folder(mlpack, 4096 * FACTOR)
    yield Job(
        "build a decoder",
        "4,096 tokens",
        lambda times: building(mlpack, folder, "--context", 4096 * times),
        1,
        1,
    )

    usual = 1024  # at ten times 4,096 the cache's size slows each step too

    def generating(prompt_share, times):
        tokens = usual * times
        package = mlpack.build(folder, "--context", tokens, name=f"decoder{times}")
        prompt = (PROSE * tokens)[: max(int(prompt_share * tokens), 1)]
        count = tokens + 1 - len(prompt)
        return partial(
            cost_of_call,
            package,
            lambda module: module.generate(prompt, count),
            lambda reply: len(reply) == count,
        )

    def steps(tokens, has_logits):
        """Four square matrices and the head. On average a token attends to half of all, with two products, a
        mask and a softmax. Those last count 16 an element, as in docs/limits.md."""
        return tokens * (WIDTH * (4 * WIDTH + WORDS * has_logits) + tokens / 2 * (2 * WIDTH + 2 * 16))

    for name, share in (("read a prompt that fills the context", 1), ("generate until it is full", 0)):
        need = steps(usual * FACTOR, not share) / steps(usual, not share)
        yield Job(name, "1,024 tokens", partial(generating, share), need)


# ---- The text ----

TEXT = 100_000
TOKENIZERS = {
    "WordPiece": MODELS["wordpiece"],
    "byte-level BPE": lambda: trained("bpe", None, pre_tokenizers.ByteLevel(), decoders.ByteLevel()),
    "Unigram": MODELS["unigram"],
}
TEXTS = {"prose": f"{PROSE} ", "one word": "theferryleft", "spaces": " "}


def text_of(kind, times):
    return (TEXTS[kind] * (TEXT * times // len(TEXTS[kind]) + 1))[: TEXT * times]


def tokenizing(package, oracle, kind, times):
    text = text_of(kind, times)
    ids = oracle.encode(text).ids
    return partial(
        cost_of_call, package, lambda module: module.tokenize(text), lambda found: found.tolist() == ids
    )


def detokenizing(package, oracle, kind, times):
    """It is so fast that a shorter text would time the caches."""
    ids, copies = oracle.encode(text_of(kind, 1)).ids, 10 * times
    first = oracle.decode(ids)
    array, text = np.tile(ids, copies), first + oracle.decode(2 * ids)[len(first) :] * (copies - 1)
    return partial(cost_of_call, package, lambda module: module.detokenize(array), text.__eq__)


def embedding(package, model, most, times):
    text = text_of("prose", times)
    ids = np.array([byte_tokenizer().encode(text[:most]).ids])
    mean = onnx_runtime(model, {"input_ids": ids})["last_hidden_state"][0].mean(0, np.float64)
    check = partial(np.allclose, mean / np.linalg.norm(mean), atol=1e-4)
    return partial(cost_of_call, package, lambda module: module.embed(text), check)


def encoder_model():
    return make_model(
        """g (int64[batch, n] input_ids) => (last_hidden_state) {
            e = Gather(table, input_ids)  last_hidden_state = MatMul(e, w) }""",
        weights_for({"w": (16, 16)}) | {"table": normal(1, WORDS, 16)},
    )


def text(mlpack):
    for name, make in TOKENIZERS.items():
        oracle = make()
        package = mlpack.build(
            write_folder(mlpack, {"tokenizer.json": oracle.to_str()}, "words"),
            "--bound",
            f"text={100 * TEXT}",
        )
        for kind in TEXTS:
            # Merges are taken from a heap that is as large as the word.
            has_heap = "BPE" in name and kind != "prose"
            need = FACTOR * math.log(TEXT * FACTOR, TEXT) if has_heap else FACTOR
            yield Job(f"tokenize {kind}, {name}", "100 kB", partial(tokenizing, package, oracle, kind), need)
        # WordPiece makes one id of an endless word, and none of spaces.
        for kind in TEXTS if name != "WordPiece" else ["prose"]:
            yield Job(f"detokenize {kind}, {name}", "1 MB", partial(detokenizing, package, oracle, kind))

    model = encoder_model()
    files = text_encoder() | {"model.onnx": model, "config.json": {}}
    package = mlpack.build(write_folder(mlpack, files, "whole"), "--context", TEXT * FACTOR)
    yield Job("embed, without attention", "100 kB", partial(embedding, package, model, None))
    files["sentence_bert_config.json"] = {"max_seq_length": 256}
    package = mlpack.build(write_folder(mlpack, files, "truncated"))
    yield Job("embed, truncated", "100 kB", partial(embedding, package, model, 256))


# ---- The recording ----


def record(path, seconds, rate=RATE, seed=0):
    """Gives its samples as floats."""
    samples = np.random.default_rng(seed).integers(-9999, 9999, int(seconds * rate), np.int16)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return np.float32(samples) / 32768


def filters(length, tail="Identity(b)"):
    return make_model(
        f"""g (float[1, 1, {length}] x) => (y) {{
            a = Conv<pads = [8, 0]>(x, u)  r = Relu(a)  b = Conv<pads = [2, 0]>(r, v)  y = {tail} }}""",
        weights_for({"u": (16, 1, 9), "v": (1, 16, 3)}),
    )


def running(mlpack, package, rate, flags, check, times):
    """check(samples, output) may fail."""
    path, output = mlpack.folder / f"sound{times}.wav", mlpack.folder / "y.npy"
    samples = record(path, 60 * times, rate)

    def run():
        cost = cost_of(MLPACK, "run", package, "-i", path, "-o", output, *flags)
        check(samples, np.load(output, mmap_mode="r"))
        return cost

    return run


def recording(mlpack):
    # Each window has one timestamp, and then letters until its positions are used up.
    files = speech_model()
    files["generation_config.json"]["suppress_tokens"] = [*range(94, 201), *range(202, START), START, END]
    package = mlpack.build(write_folder(mlpack, files, "speech"))

    def transcribing(times):
        samples = normal(1, 60 * times * RATE, scale=0.1)
        return partial(
            cost_of_call,
            package,
            lambda module: module.transcribe(samples),
            lambda text: len(text) > 600 * times,
        )

    yield Job("transcribe, beside the samples", "1 minute", transcribing, memory=1)

    def ends_alike(samples, output):
        expected = onnx_runtime(filters("n"), {"x": samples[None, None, -999:]})["y"]
        assert output.size == samples.size
        assert_agree({"y": output[..., -900:]}, {"y": expected[..., -900:]})

    package = mlpack.build(filters("n"), "--stream", "n", "--dim", "n=1..256", name="stream")
    yield Job(
        "`run` with `--stream`",
        "1 minute",
        partial(running, mlpack, package, 48000, [], ends_alike),
        memory=1,
    )

    model = filters(RATE, "ReduceMax<axes = [2]>(b)")

    def last_window_alike(samples, output):
        assert len(output) == 1 + (samples.size - RATE) // 320
        assert_agree({"y": output[-1:]}, onnx_runtime(model, {"x": samples[None, None, -RATE:]}))

    package = mlpack.build(model, name="windows")
    prepare = partial(running, mlpack, package, RATE, ["--hop", 320], last_window_alike)
    yield Job("`run` with `--hop`, a second each 20 ms", "1 minute", prepare, memory=1)


# ---- The calibration set ----


def calibration(mlpack):
    def job(name, source, write, *flags):
        def prepare(times):
            folder = mlpack.folder / f"{name}{times}"
            folder.mkdir()
            for number in range(100 * times):
                write(folder / str(number), number)
            return building(
                mlpack, mlpack.save(source, name), *INT8, *ANY_ERROR, "--calibrate", folder, *flags
            )

        return Job(f"calibrate on {name}", "100 files", prepare, memory=1)

    def picture(path, seed):
        pixels = np.random.default_rng(seed).integers(0, 256, (192, 192, 3), np.uint8)
        Image.fromarray(pixels).save(path.with_suffix(".png"), compress_level=0)

    def lines(path, seed):
        path.with_suffix(".txt").write_text("".join(f"{seed} {line} {PROSE[:40]}\n" for line in range(1000)))

    network = make_model(
        """g (float[1, 3, 192, 192] x) => (y) {
            a = Conv(x, u)  r = Relu(a)  b = Conv(r, v)  s = Relu(b)  y = Conv<strides = [4, 4]>(s, w) }""",
        weights_for({"u": (32, 3, 3, 3), "v": (32, 32, 3, 3), "w": (8, 32, 1, 1)}),
    )
    yield job("pictures", network, picture, "--scale", "1/255")
    yield job("recordings", filters(RATE), lambda path, seed: record(path.with_suffix(".wav"), 5, seed=seed))
    files = text_encoder(max_position_embeddings=64) | {"model.onnx": encoder_model()}
    yield job("lines", write_folder(mlpack, files, "encoder"), lines)


GROUPS = {"context": context, "text": text, "recording": recording, "calibration": calibration}
