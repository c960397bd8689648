"""Times each ONNX operator by itself against ONNX Runtime, and lists the slowest first."""

import argparse
import multiprocessing
import os
import shlex
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import engines
import goals
import measure
import numpy as np
import onnx
from harness import BUILD, MLPACK, assert_agree, execute, onnx_runtime
from nodes import side_by_side
from onnx import helper
from operator_cases import cases

FOLDER = BUILD / "bench/operators"
GOAL = 0.8
MEAN_GOAL = 2.5
OPSETS = {"Swish": 24, "TensorScatter": 24, "BitCast": 26, "CumProd": 26}
OPSET = 23
RANDOM = ("Bernoulli", "Multinomial", "RandomNormalLike", "RandomUniformLike")
OPSETS |= dict.fromkeys(
    (*RANDOM, "GlobalLpPool", "MaxRoiPool", "RoiAlign"), 21
)  # the last that ONNX Runtime has
SIZED_BY_DATA = ("Compress", "NonMaxSuppression", "NonZero", "Unique")
CASES = cases()


def path_of(name):
    return FOLDER / f"{name.replace(' ', '_')}.onnx"


def model_of(case):
    """The timing loop has outputs of fixed sizes, so one whose size depends on the data is summed."""
    model, feeds, _ = side_by_side([case], OPSETS.get(case.op, OPSET))
    if case.op in SIZED_BY_DATA:
        model.graph.node.append(helper.make_node("ReduceSum", [model.graph.output[0].name], ["sum"]))
        model.graph.output[0].name = "sum"
    return model, feeds


def build(name, flags):
    path = path_of(name)
    onnx.save(model_of(CASES[name])[0], path)
    execute(
        MLPACK,
        "build",
        path,
        "-o",
        path.with_suffix(".mlpk"),
        "--name",
        "one",
        "--no-vectors",
        "--target",
        "native",
        *flags,
    )


def check(case, outputs, expected):
    """Bytes may round the other way. Random numbers have tests of their own."""
    for name, wanted in expected.items() if case.op not in RANDOM else ():
        if wanted.dtype == np.uint8 and case.op.startswith("Q"):
            np.testing.assert_allclose(outputs[name].astype(int), wanted, rtol=0, atol=1)
        else:
            assert_agree({name: outputs[name]}, {name: wanted}, 1e-4)


def race(name, rounds):
    """Our time, and ONNX Runtime's against it. It pins its process, and leaves the engines open."""
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    path, (_, feeds) = path_of(name), model_of(CASES[name])
    try:
        expected = onnx_runtime(path, feeds)
    except Exception as error:  # its exceptions have no other base
        raise engines.Declined(str(error)) from None
    workload = engines.Workload(
        path, [{key: engines.aligned(array) for key, array in feeds.items()}], [expected]
    )
    ours = engines.Mlpack(workload, 1, path.with_suffix(".mlpk"))
    ours.seconds(1)
    check(CASES[name], ours.outputs, expected)
    players = {measure.OURS: ours, measure.BASELINE: engines.OnnxRuntime(workload, 1)}
    times, _ = measure.take_turns(players, measure.Settings([0], 1, rounds, [], None, time.CLOCK_MONOTONIC))
    return statistics.median(times[measure.OURS].values()), measure.compare(
        times[measure.BASELINE], times[measure.OURS]
    )


def main():
    parser = argparse.ArgumentParser("scripts/bench operators", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="NAME", help="an operator or a case; the default is all")
    parser.add_argument("--slow", action="store_true", help=f"list only the cases with a ratio under {GOAL}")
    options = measure.parse_race(parser, rounds=7)
    names = [name for name, case in CASES.items() if not options.only or {name, case.op} & set(options.only)]
    FOLDER.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        builds = {name: pool.submit(build, name, shlex.split(options.build_flags)) for name in names}

    results, failed = {}, not names
    for name in names:
        try:
            builds[name].result()
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
                results[name] = process.submit(race, name, options.rounds).result()
        except (engines.Declined, AssertionError) as error:
            failed |= isinstance(error, AssertionError)
            print(f"{name}: not timed: {measure.summary(error)}", file=sys.stderr)

    print("| case | mlpack, µs | ONNX Runtime, µs | ratio |\n|---|--:|--:|--:|")
    for name, (seconds, peer) in sorted(results.items(), key=lambda item: item[1][1].ratio):
        goals.aim(peer.ratio >= GOAL, name)
        if peer.ratio < GOAL or not options.slow:
            print(f"| {name} | {seconds * 1e6:.1f} | {peer.seconds * 1e6:.1f} | {peer.ratio:.2f} |")
    ratios = [peer.ratio for _, peer in results.values()]
    mean, slow = statistics.geometric_mean(ratios or [1]), sum(ratio < GOAL for ratio in ratios)
    print(f"\n{len(ratios)} cases, of which {slow} are under {GOAL}; geometric mean {mean:.2f}")
    goals.aim(mean >= MEAN_GOAL, "the geometric mean")
    return 1 if failed else goals.status(options.check)


if __name__ == "__main__":
    sys.exit(main())
