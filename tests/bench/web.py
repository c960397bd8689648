"""Times a model's WebAssembly in Node beside its native sse2 variant."""

import argparse
import json
import os
import statistics
import subprocess
import time

import catalogue
import mlpack_aot
import numpy as np
from harness import BUILD, MLPACK, assert_agree, execute, onnx_runtime

# Each line that it reads asks for one call, whose milliseconds it prints.
PROGRAM = """
import { readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { load } from "./js/net.mjs";

const model = await load(), inputs = JSON.parse(readFileSync("inputs.json"));
for (const port of model.functions[0].inputs)
  inputs[port.name] = globalThis[port.array].from(inputs[port.name], port.array[0] === "B" ? BigInt : Number);
writeFileSync("output.bin", model.predict(inputs));
for await (const _ of createInterface({ input: process.stdin })) {
  const start = performance.now();
  model.predict(inputs);
  console.log(performance.now() - start);
}
"""


def main():
    parser = argparse.ArgumentParser("scripts/bench web", description=__doc__)
    parser.add_argument("model", nargs="?", default="mobilenet_v2", help="of fixed sizes, with one output")
    parser.add_argument("--rounds", type=int, default=41, metavar="N", help="turns for each")
    options = parser.parse_args()

    model, folder = catalogue.exported(options.model), BUILD / "bench/web"
    folder.mkdir(parents=True, exist_ok=True)
    flags = [
        "--name",
        "net",
        "--target",
        "x86-64",
        "--variant",
        "sse2",
        "--target",
        "wasm32",
        "--bindings",
        "js",
    ]
    execute(MLPACK, "build", model, *flags, "--no-vectors", cwd=folder)
    execute("tar", "xf", "net.mlpk", "js", cwd=folder)
    inputs = dict(np.load(model.with_suffix(".npz")))
    (folder / "inputs.json").write_text(json.dumps({name: x.ravel().tolist() for name, x in inputs.items()}))
    (folder / "time.mjs").write_text(PROGRAM)

    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    native = mlpack_aot.load(folder / "net.mlpk")["predict"]
    times = []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(["node", "time.mjs"], cwd=folder, **pipes) as node:
        for _ in range(options.rounds):
            node.stdin.write("\n")
            in_node = float(node.stdout.readline())
            start = time.perf_counter()
            native(**inputs)
            times.append((in_node, (time.perf_counter() - start) * 1e3))
    [(name, expected)] = onnx_runtime(model, inputs).items()
    for found in (
        native(**inputs),
        np.fromfile(folder / "output.bin", expected.dtype).reshape(expected.shape),
    ):
        assert_agree({name: found}, {name: expected}, 1e-4)
    web, sse2 = map(statistics.median, zip(*times, strict=True))
    ratio = statistics.median(a / b for a, b in times)
    print(f"{options.model}: {web:.1f} ms in Node, {sse2:.1f} ms with sse2; {ratio:.2f} times as long")


if __name__ == "__main__":
    main()
