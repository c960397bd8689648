"""Times a call of the digit example from Python against ONNX Runtime's."""

import argparse
import statistics
import sys
import tempfile
import timeit

import goals
import mlpack_aot
import numpy as np
import onnxruntime
from harness import DIGITS, Mlpack, assert_agree

PEER = "ONNX Runtime, run()"
GOAL = 1.0


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def calls(package):
    """Each way to make the call, on one thread, from an array to a new array."""
    predict, image = mlpack_aot.load(package)["predict"], np.load(DIGITS / "sample.npy")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(DIGITS / "digits.onnx", options, ["CPUExecutionProvider"])
    names, inputs, tensor = ["scores"], {"image": image}, OnlyDLPack(image)
    return {
        PEER: lambda: session.run(names, inputs)[0],
        "mlpack, by position": lambda: predict(image),
        "mlpack, by name": lambda: predict(image=image),
        "mlpack, run()": lambda: predict.run(inputs)["scores"],
        "mlpack, DLPack": lambda: predict(tensor),
    }


def main():
    parser = argparse.ArgumentParser("scripts/bench python_call", description=__doc__)
    parser.add_argument("--rounds", type=int, default=101, help="in each, every way takes a turn")
    parser.add_argument("--calls", type=int, default=1000, help="in a turn")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        ways = calls(Mlpack(folder).build(DIGITS / "digits.onnx"))
    for call in ways.values():
        assert_agree({"scores": call()}, {"scores": ways[PEER]()}, 1e-5)

    times = {name: [] for name in ways}
    for _ in range(arguments.rounds):
        for name, call in ways.items():
            times[name].append(timeit.timeit(call, number=arguments.calls) / arguments.calls)

    print("| call | µs | ratio to ONNX Runtime |\n|---|---|---|")
    ratios = {name: statistics.median(np.divide(times[name], times[PEER])) for name in ways}
    for name, ratio in ratios.items():
        print(f"| {name} | {statistics.median(times[name]) * 1e6:.1f} | {ratio:.2f} |")
        goals.aim(ratio <= GOAL, name)
    return goals.status()


if __name__ == "__main__":
    sys.exit(main())
