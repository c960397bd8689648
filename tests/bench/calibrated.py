"""Quantises trained float models with --calibrate, beside the tools that people use for it.

There are no labels here, so every error is a distance from the float model: the root mean square of the
difference, as a share of that of its output. All tools calibrate on the same data, and are judged on
other data.
"""

import argparse
import json
import multiprocessing
import os
import shlex
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout

import calibration_data as data
import catalogue
import engines
import goals
import measure
import mlpack_aot
import numpy as np
from calibrating import INT8, share
from calibration_peers import PEERS, onnx_outputs
from harness import Mlpack
from published import corpus_folder

LEAST_SPEED = 1.8  # against our float build, with byte dot products
MOST_SECONDS = {"resnet50": 60}
MOST_INSTRUCTIONS = 1.1


def pictures(port, mean=(0.485, 0.456, 0.406), deviation=(0.229, 0.224, 0.225)):
    return lambda judging: {port: data.normalised(data.crops(224, 224, judging), mean, deviation)}


def tokens(judging):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    options = {"padding": "max_length", "truncation": True, "max_length": 128, "return_token_type_ids": True}
    return dict(tokenizer(data.paragraphs(judging), return_tensors="np", **options))


NETWORKS = {
    "resnet18": pictures("image"),
    "resnet50": pictures("image"),
    "mobilenet_v2_trained": pictures("image"),
    "vit_base": pictures("pixel_values", 0.5, 0.5),
    "minilm": tokens,
}

# The float file, the published int8 file, the side of a picture, and what a pixel is multiplied by.
TINY = {
    "resnet8": (
        "mlperf-resnet8/pretrainedResnet.tflite",
        "mlperf-resnet8/pretrainedResnet_quant.tflite",
        32,
        1,
    ),
    "vww": ("mlperf-vww/vww_96_float.tflite", "mlperf-vww/vww_96_int8.tflite", 96, 1 / 255),
}


def agreement(found, expected):
    return float(np.mean(found.argmax(-1) == expected.argmax(-1)))


def calibrated(mlpack, model, rows, *flags):
    """For the portable target, with its test vectors, as a user's build is. Gives the seconds too."""
    np.savez(mlpack.folder / "rows.npz", **rows)
    start = time.perf_counter()
    package = mlpack.build(model, "--calibrate", "rows.npz", *flags, name="ours", every_variant=True)
    return package, time.perf_counter() - start


def peers_on(model, calibration, judged, expected):
    """Each setting's error and agreement. They take minutes, so they are kept beside the model."""
    path = model.with_suffix(".peers.json")
    if not path.exists():
        with redirect_stdout(sys.stderr):  # they print their progress
            found = {
                peer: {
                    setting: (share(out, expected), agreement(out, expected))
                    for setting, [out] in run(model, calibration, judged)
                }
                for peer, run in PEERS.items()
            }
        path.write_text(json.dumps(found))
    return json.loads(path.read_text())


def speed(model, packages, rounds):
    """The second package's time over the first's, and the variant. It pins its process."""
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    samples = measure.load_samples(model.with_suffix(".npz"), 1, varied=False)
    module = mlpack_aot.load(packages[1])
    workload = engines.Workload(model, samples, [{"": module.predict(**samples[0])}])
    players = {
        name: engines.Mlpack(workload, 1, package)
        for name, package in zip((measure.OURS, "floats"), packages, strict=True)
    }
    times, _ = measure.take_turns(players, measure.Settings([0], 1, rounds, [], None, time.CLOCK_MONOTONIC))
    return measure.compare(times["floats"], times[measure.OURS]).ratio, players[measure.OURS].variant


def network(mlpack, name, flags, rounds):
    model = catalogue.exported(name)
    calibration, judged = NETWORKS[name](False), NETWORKS[name](True)
    [expected] = onnx_outputs(model, judged)
    peers = peers_on(model, calibration, judged, expected)
    package, seconds = calibrated(mlpack, model, calibration, *INT8, *flags)
    [found] = mlpack.run(package, judged, "--split-rows").values()
    floats = mlpack.build(model, "--no-vectors", name="floats", every_variant=True)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        ratio, variant = process.submit(speed, model, (package, floats), rounds).result()

    def shown(error, agreeing):
        return f"{error:.1%}" + (f", {agreeing:.0%}" if expected.ndim == 2 else "")

    best = [min(settings.values()) for settings in peers.values()]
    [held_out] = mlpack.manifest(package)["calibration"]["outputs"]
    has_byte_products = any(word in variant for word in ("vnni", "dotprod", "i8mm"))
    goals.aim(share(found, expected) <= min(best)[0], f"{name}'s error")
    goals.aim(ratio >= LEAST_SPEED or not has_byte_products, f"{name}'s speed")
    goals.aim(seconds < MOST_SECONDS.get(name, np.inf), f"{name}'s build")
    yield {
        "model": name,
        "error, top class": shown(share(found, expected), agreement(found, expected)),
        **{peer: shown(*figures) for peer, figures in zip(peers, best, strict=True)},
        "held-out error": f"{held_out['error']:.1%}",
        "speed over our float32": f"{ratio:.2f}",
        "build": f"{seconds:.0f} s",
    }


def overlap(box, others):
    sides = np.clip(np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2]), 0, None)
    return sides.prod(1) / (
        (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1) - sides.prod(1)
    )


def faces(scores, boxes):
    """Those that non-maximum suppression keeps."""
    kept = np.empty((0, 4))
    for index in sorted(np.flatnonzero(scores[:, 1] > 0.7), key=lambda i: -scores[i, 1]):
        if not (overlap(boxes[index], kept) > 0.3).any():
            kept = np.vstack([kept, boxes[index]])
    return kept


def found_again(one, other):
    """Of the faces that one model scores over 0.7, how many have a box over 0.6 in the other."""
    matches = [
        (overlap(box, boxes[scores[:, 1] > 0.6]) > 0.5).any()
        for own, (scores, boxes) in zip(zip(*one, strict=True), zip(*other, strict=True), strict=True)
        for box in faces(*own)
    ]
    return sum(matches), len(matches)


def detector(mlpack, name, flags, _rounds):
    model = corpus_folder() / "ultraface/version-RFB-320.onnx"
    portrait, *others = data.photographs(True)
    calibration, judged = (
        {"input": data.normalised(crops, 0.5, 0.5)}
        for crops in (
            data.crops(240, 320),
            data.crops(240, 320, True, [one for other in others for one in (portrait, other)]),
        )
    )
    expected = onnx_outputs(model, judged)
    package, _ = calibrated(mlpack, model, calibration, *INT8, *flags)
    found = list(mlpack.run(package, judged, "--split-rows").values())
    (kept, wanted), (real, given) = found_again(expected, found), found_again(found, expected)
    goals.aim((kept, real) == (wanted, given), f"{name}'s faces")
    yield {
        "model": name,
        "faces kept": f"{kept} of {wanted}",
        "faces added": given - real,
        "error of scores": f"{share(found[0], expected[0]):.1%}",
        "error of boxes": f"{share(found[1], expected[1]):.1%}",
    }


def tiny(mlpack, name, flags, _rounds):
    """The published files have int8 at their ports. The instructions are a Cortex-M4's, under QEMU."""
    from devices import run_on
    from harness import HOST_TARGET

    source, published, side, scale = TINY[name]
    floats = mlpack.build(corpus_folder() / source, name="floats")
    [port] = mlpack.manifest(floats)["functions"][0]["inputs"]
    calibration, judged = (np.float32(data.crops(side, side, judging) * scale) for judging in (False, True))
    [expected] = mlpack.run(floats, {port["name"]: judged}, "--split-rows").values()
    targets = ("--target", "cortex-m4", "--target", HOST_TARGET)

    def figures(package):
        manifest = mlpack.manifest(package)
        [given], [taken] = (manifest["functions"][0][side] for side in ("inputs", "outputs"))
        [found] = mlpack.run(package, {given["name"]: judged}, "--split-rows").values()
        if affine := taken.get("quantization"):
            found = (found - np.float32(affine["zero_point"])) * affine["scale"]
        run = run_on(mlpack, package, "cortex-m4", [{given["name"]: judged[:1].astype(given["dtype"])}])
        ram = manifest["targets"][0]["functions"][0]["workspace_bytes"] + run.stack_bytes
        return share(found, expected), ram, run.instructions[0]

    def row(form, error, ram, instructions):
        cells = {"error": f"{error:.1%}", "RAM, bytes": f"{ram:,}", "instructions": f"{instructions:,}"}
        return {"on a Cortex-M4": f"{name}, {form}"} | cells

    theirs = figures(mlpack.build(corpus_folder() / published, *targets, name="published"))
    yield row("the published int8 file", *theirs)
    for form, more in (("`--integer-io`", ["--integer-io"]), ("float ports", [])):
        package, _ = calibrated(
            mlpack, corpus_folder() / source, {port["name"]: calibration}, *INT8, *targets, *more, *flags
        )
        ours = figures(package)
        goals.aim(all(np.divide(ours, theirs) <= (1, 1, MOST_INSTRUCTIONS)), f"{name}, {form}")
        yield row(form, *ours)


def language_model(mlpack, _name, flags, _rounds):
    """A task's package gives only text, so this builds the folder's ONNX file by itself."""
    import decoder
    import decoder_files
    from scipy.special import log_softmax
    from task_folders import SMOLLM
    from transformers import AutoTokenizer

    folder, gguf = decoder_files.genai_folder(SMOLLM, "fp32"), decoder_files.llama_file(SMOLLM)
    tokenizer = AutoTokenizer.from_pretrained(decoder_files.source(SMOLLM))
    shape, length = decoder.shape_of(folder), decoder.PROMPT

    def texts(judging):
        ids = np.array(tokenizer("\n\n".join(data.paragraphs(judging)))["input_ids"])
        return ids[: len(ids) // length * length].reshape(-1, length)

    rows = {"input_ids": texts(False), "attention_mask": np.ones_like(texts(False))}
    package, seconds = calibrated(
        mlpack, folder / "model.onnx", rows, "--weights", "int4", *decoder.bare_flags(folder), *flags
    )
    blind = mlpack.build(
        folder / "model.onnx", "--weights", "int4", "--no-vectors", *decoder.bare_flags(folder), name="blind"
    )
    story = tokenizer(" ".join(decoder.SENTENCES))["input_ids"]
    judged = [*texts(True)[::4].tolist(), story]
    expected = np.concatenate(
        [log_softmax(decoder.whole_logits(folder, ids, shape["head_size"]), -1) for ids in judged]
    )

    def figures(engine, path):
        found = log_softmax(np.concatenate([decoder.step_by_step(engine, ids, 1) for ids in judged]), -1)
        divergence = (np.exp(expected) * (expected - found)).sum(-1)
        return (
            divergence.mean(),
            divergence[-len(story) :].mean(),
            agreement(found, expected),
            path.stat().st_size / 1e6,
        )

    theirs, ours = (
        figures(decoder.Llama(gguf, 2, flash=False), gguf),
        figures(decoder.Mlpack(package, 2), package),
    )
    goals.aim(ours[0] < theirs[0] and ours[-1] <= theirs[-1], "the language model")
    for form, (alike, other, agreeing, megabytes) in {
        f"`--weights int4 --calibrate`, built in {seconds:.0f} s": ours,
        "llama.cpp's Q4_0": theirs,
        "`--weights int4`": figures(decoder.Mlpack(blind, 2), blind),
    }.items():
        yield {
            "SmolLM2-135M": form,
            "divergence": f"{alike:.3f}",
            "on other prose": f"{other:.3f}",
            "top token": f"{agreeing:.0%}",
            "file": f"{megabytes:.0f} MB",
        }


CASES = (
    dict.fromkeys(NETWORKS, network)
    | {"ultraface": detector}
    | dict.fromkeys(TINY, tiny)
    | {"smollm": language_model}
)


def main():
    parser = argparse.ArgumentParser("scripts/bench calibrated", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; the default is all")
    options = measure.parse_race(parser, rounds=21)
    columns = None
    for name in options.cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            for row in CASES[name](Mlpack(folder), name, shlex.split(options.build_flags), options.rounds):
                if list(row) != columns:
                    columns = list(row)
                    print(f"\n| {' | '.join(columns)} |\n|---{'|--:' * (len(columns) - 1)}|")
                print(f"| {' | '.join(map(str, row.values()))} |", flush=True)
    return goals.status(options.check)


if __name__ == "__main__":
    sys.exit(main())
