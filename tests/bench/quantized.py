"""Measures the corpus's TFLite and quantised models: under QEMU, or on the host against their peers."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass

import cycles
import engines
import goals
import numpy as np
from devices import BOARDS, numpy_type, run_on
from harness import Mlpack, execute
from measure import calls_in_a_turn, compare
from published import corpus_folder, models

KIB = 1024
FLASH_ALLOWANCE = 24 * KIB  # over the size of the model's file


@dataclass(frozen=True)
class Budget:
    model: str
    instructions: int
    workspace: int


MLPERF_TINY = {
    "keyword spotting": Budget("mlperf-kws/kws_ref_model.tflite", 4_000_000, 17 * KIB),
    "ResNet-8": Budget("mlperf-resnet8/pretrainedResnet_quant.tflite", 16_000_000, 40 * KIB),
    "visual wake words": Budget("mlperf-vww/vww_96_int8.tflite", 10_000_000, 40 * KIB),
    "anomaly detection": Budget("mlperf-ad/ad01_int8.tflite", 450_000, 1 * KIB),
}
SMALLEST = "tflm-hello-world/hello_world_int8.tflite"
HOST_MODELS = [
    *(name for name in models(".tflite") if "front-end" not in name),  # LiteRT has no Signal operators
    "qdq-resnet8/resnet.onnx",
]


def random_inputs(function, seed=0):
    random = np.random.default_rng(seed)
    inputs = {}
    for port in function["inputs"]:
        dtype, shape = np.dtype(numpy_type(port)), port["max_shape"]
        values = random.random(shape) if dtype.kind == "f" else random.integers(-128, 128, shape)
        inputs[port["name"]] = values.astype(dtype)
    return inputs


def is_trivial(name):
    """Calling LiteRT from Python takes most of such a model's time, so its ratio says little."""
    return name.startswith("tflm-hello-world")


def on_device(mlpack, budget, target, estimates_cycles=False):
    """Each figure's name, value and limit. Flash is every section of the library that is loaded."""
    model = corpus_folder() / budget.model
    package = mlpack.build(model, "--target", target, "--no-vectors", name="model")
    [function] = mlpack.manifest(package)["functions"]
    result = run_on(mlpack, package, target, [random_inputs(function)])
    library = mlpack.unpack(package) / "targets" / target / "libmodel.a"
    totals = execute(BOARDS[target].compiler.replace("gcc", "size"), "--totals", library).stdout.splitlines()[
        -1
    ]
    estimated = []
    if estimates_cycles:
        counted, estimate = cycles.estimate(result.program, function["symbol"])
        assert abs(counted.total() / result.instructions[0] - 1) < 0.01, "the trace misses instructions"
        estimated = [("cycles", estimate.total(), None)]
    return [
        ("instructions", result.instructions[0], budget.instructions),
        *estimated,
        ("workspace", function["workspace_bytes"], budget.workspace),
        ("flash", sum(map(int, totals.split()[:2])), model.stat().st_size + FLASH_ALLOWANCE),
        ("stack", result.stack_bytes, None),
    ]


def report_device(mlpack, target):
    """The limits are for the Cortex-M4."""
    is_m4 = target == "cortex-m4"
    columns = ["model", "instructions", *["cycles, estimated"] * is_m4, "workspace", "flash", "stack"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for name, budget in MLPERF_TINY.items():
        figures = on_device(mlpack, budget, target, estimates_cycles=is_m4)
        goals.aim(not is_m4 or all(value <= (limit or value) for _, value, limit in figures), name)
        cells = [f"{value:,}" for _, value, _ in figures]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return goals.status()


class LiteRt:
    """LiteRT with its default delegate, XNNPACK. Its wheel has no C interface to the interpreter."""

    def __init__(self, model, inputs=()):
        from ai_edge_litert.interpreter import Interpreter  # noqa: PLC0415

        self.interpreter = Interpreter(str(model), num_threads=1)
        self.interpreter.allocate_tensors()
        for port, array in zip(self.interpreter.get_input_details(), inputs, strict=False):
            self.interpreter.set_tensor(port["index"], array)

    def seconds(self, calls, clock):
        invoke = self.interpreter.invoke
        start = time.clock_gettime(clock)
        for _ in range(calls):
            invoke()
        return (time.clock_gettime(clock) - start) / calls


def race(players, rounds):
    """Each player's time for a call, by round. The thread's own clock leaves out other processes."""
    clock = time.CLOCK_THREAD_CPUTIME_ID
    calls = [calls_in_a_turn(player, clock)[0] for player in players]
    times = [{} for _ in players]
    for number in range(rounds):
        for player, count, own in zip(players, calls, times, strict=True):
            player.seconds(1 + count // 8, clock)
            own[number] = player.seconds(count, clock)
    return times


def on_host(mlpack, model, options):
    """Our time and the peer's. For Python's share, LiteRT is let off its time for the smallest model."""
    package = mlpack.build(model, "--no-vectors", *options.flags, name="model")
    inputs = random_inputs(mlpack.manifest(package)["functions"][0])
    workload = engines.Workload(model, [inputs], [mlpack.run(package, inputs)])
    ours = engines.Mlpack(workload, 1, package)
    if model.suffix == ".onnx":
        own, peer = race([ours, engines.OnnxRuntime(workload, 1)], options.rounds)
    else:
        players = [ours, LiteRt(model, inputs.values()), LiteRt(corpus_folder() / SMALLEST)]
        own, peer, overhead = race(players, options.rounds)
        if not is_trivial(model.parent.name):
            peer = {number: seconds - overhead[number] for number, seconds in peer.items()}
    return statistics.median(own.values()), compare(peer, own)


def report_host(folder, options):
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print("| model | mlpack, µs | peer, µs | ratio | quartiles |\n|---|---|---|---|---|")
    ratios = []
    for name in HOST_MODELS:
        if options.only and not any(part in name for part in options.only):
            continue
        seconds, peer = on_host(Mlpack(tempfile.mkdtemp(dir=folder)), corpus_folder() / name, options)
        spread = "{:.2f} to {:.2f}".format(*peer.quartiles)
        row = f"{seconds * 1e6:.1f} | {peer.seconds * 1e6:.1f} | {peer.ratio:.2f} | {spread}"
        print(f"| {name} | {row} |", flush=True)
        if name.endswith(".tflite") and not is_trivial(name):
            ratios.append(peer.ratio)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\ngeometric mean against LiteRT, without the sine models: {mean:.2f}")
    return 0


def main():
    parser = argparse.ArgumentParser("scripts/bench quantized", description=__doc__)
    parser.add_argument("machine", choices=["host", *BOARDS])
    parser.add_argument("only", nargs="*", help="on the host, only the models with such a word in their path")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--flags", type=str.split, default=[], help="for mlpack build, on the host")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.machine == "host":
            return report_host(folder, options)
        return report_device(Mlpack(folder), options.machine)


if __name__ == "__main__":
    sys.exit(main())
