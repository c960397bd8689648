"""Times int8 models, and products in bfloat16, beside ONNX Runtime, OpenVINO and our float build."""

import argparse
import multiprocessing
import os
import shlex
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import catalogue
import engines
import goals
import measure
import numpy as np
from harness import BUILD, MLPACK, execute, onnx_runtime

FLOAT = "our float build"
# Two right engines round an int8 model apart, so each is judged by its distance from the float model.
MOST_ERROR = 1.25  # as a multiple of the peer's
WRONG_PEER = 3
# A file can be so far from the float model that zeros would pass that check.
MOST_APART = 0.25  # from the peer's output for the same file


@dataclass(frozen=True)
class Case:
    source: str  # the float model
    narrow: str | None  # the quantised file; without one, the float model under --precision bf16
    goals: dict[str, float]  # by peer, the least ratio of its time to ours
    flags: tuple[str, ...] = ()
    source_flags: tuple[str, ...] = ()


def qdq(name, goal):
    return Case(name, f"{name}_qdq", {"onnxruntime": goal, "openvino": goal, FLOAT: 1})


CASES = {
    **{f"{name}_qdq": qdq(name, 1.2) for name in ("mobilenet_v2", "efficientnet_b0", "vit_tiny", "minilm")},
    "resnet50_qdq": qdq("resnet50", 1),
    "minilm_quantized": Case(
        "minilm_free_length",
        "minilm_quantized",
        {"onnxruntime": 1.4, FLOAT: 1},
        ("--dim", "sequence_length=1..512"),
        ("--dim", "seq=1..512"),
    ),
    **{
        f"{name}_bf16": Case(name, None, {"openvino": 1}, ("--precision", "bf16"))
        for name in ("resnet50", "mobilenet_v2", "vit_tiny", "minilm")
    },
}


def case_named(name):
    """Any model of the float benchmark can be tried as NAME_qdq or NAME_bf16."""
    source, _, kind = name.rpartition("_")
    if name in CASES:
        return CASES[name]
    if source not in catalogue.MODELS or kind not in ("qdq", "bf16"):
        raise SystemExit(f"there is no case {name}\n  cases: {', '.join(CASES)}, and MODEL_qdq or MODEL_bf16")
    return qdq(source, 1) if kind == "qdq" else Case(source, None, {"openvino": 1}, ("--precision", "bf16"))


def built(model, name, flags):
    package = BUILD / "bench" / f"{name}.mlpk"
    package.parent.mkdir(exist_ok=True)
    execute(MLPACK, "build", model, "-o", package, "--target", "native", "--no-vectors", *flags)
    return package


def error_of(engine, expected):
    """The root mean square of the difference, as a share of that of the expected outputs."""
    engine.seconds(1)
    return max(
        float(np.linalg.norm(engine.outputs[name] - wanted) / np.linalg.norm(wanted))
        for name, wanted in expected.items()
    )


def race(name, options):
    """Each engine's timing and error. It pins its process, and leaves the engines open."""
    case = case_named(name)
    source = catalogue.exported(case.source)
    model = catalogue.exported(case.narrow) if case.narrow else source
    package = built(model, name, [*case.flags, *shlex.split(options.build_flags)])
    float_package = built(source, case.source, case.source_flags)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])

    samples = measure.load_samples(source.with_suffix(".npz"), 1, varied=False)
    expected = onnx_runtime(source, samples[0])
    workload = engines.Workload(model, samples, [expected])
    players = {
        measure.OURS: engines.Mlpack(workload, 1, package),
        FLOAT: engines.Mlpack(workload, 1, float_package),
    }
    if case.narrow:
        players["onnxruntime"] = engines.OnnxRuntime(workload, 1)
    errors = {player: error_of(engine, expected) for player, engine in players.items()}
    try:
        peer = engines.OpenVino(workload, 1, precision=None)
        errors["openvino"] = error_of(peer, expected)
        if errors["openvino"] <= WRONG_PEER * errors.get("onnxruntime", 1):
            players["openvino"] = peer
    except engines.Declined as reason:
        print(f"{name}: OpenVINO fails: {measure.summary(reason)}", file=sys.stderr)
    judge = "onnxruntime" if case.narrow else "openvino"
    assert errors[measure.OURS] <= MOST_ERROR * errors[judge] + 1e-5, f"{name}: the errors are {errors}"
    apart = error_of(players[measure.OURS], onnx_runtime(model, samples[0]))
    assert apart <= MOST_APART, f"{name}: the outputs are {apart:.0%} from ONNX Runtime's"

    settings = measure.Settings([0], 1, options.rounds, [], None, time.CLOCK_MONOTONIC)
    times, _ = measure.take_turns(players, settings)
    return {
        player: (measure.compare(own, times[measure.OURS]), errors[player]) for player, own in times.items()
    }


def main():
    parser = argparse.ArgumentParser("scripts/bench narrow", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; the default is all")
    options = measure.parse_race(parser, rounds=21)

    peers = ("onnxruntime", "openvino", FLOAT)
    print("| model | ms | error | ONNX Runtime | OpenVINO | our float32 |\n|---|--:|--:|--:|--:|--:|")
    for name in options.cases or CASES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            results = process.submit(race, name, options).result()
        ours, error = results[measure.OURS]
        cells = [f"{ours.seconds * 1e3:.2f}", f"{error:.2%}"]
        for peer in peers:
            timing, error = results.get(peer, (None, None))
            goals.aim(not timing or timing.ratio >= case_named(name).goals.get(peer, 0), f"{name}, {peer}")
            shown = "" if peer == FLOAT or timing is None else f" ({error:.2%})"
            cells.append(f"{timing.ratio:.2f}{shown}" if timing else "")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return goals.status(options.check)


if __name__ == "__main__":
    sys.exit(main())
