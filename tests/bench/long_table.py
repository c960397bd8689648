"""Scores a long CSV file with `mlpack run`, and with pandas and ONNX Runtime, for time and memory."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import MLPACK, Mlpack, assert_agree, execute, make_model

PEER = """
import sys, numpy as np, onnxruntime, pandas as pd
x = pd.read_csv("table.csv", dtype=np.float32).to_numpy()
[y] = onnxruntime.InferenceSession("model.onnx").run(None, {"x": x})
name = sys.argv[1]
np.save(name, y) if name.endswith(".npy") else pd.DataFrame(y).to_csv(name, index=False, header=False)
"""
ROUNDS = 3


def cost(folder, command):
    execute("time", "-f", "%e %M", "-o", "usage", *command, cwd=folder)
    seconds, kibibytes = map(float, (folder / "usage").read_text().split())
    return seconds, kibibytes * 1024 / 1e6


def result(path):
    return {
        "y": np.load(path) if path.suffix == ".npy" else pd.read_csv(path, header=None).to_numpy(np.float32)
    }


def main():
    parser = argparse.ArgumentParser("scripts/bench long_table", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    random = np.random.default_rng(0)
    model = make_model(
        "g (float[n,64] x) => (float[n,10] y) { m = MatMul(x, w) y = Softmax(m) }",
        {"w": random.normal(size=(64, 10)).astype(np.float32) / 8},
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        package = Mlpack(folder).build(model, "--dim", "n=1..256")
        table = pd.DataFrame(random.normal(size=(1000, 64)).round(4)).add_prefix("c")
        header, lines = table.to_csv(index=False).split("\n", 1)
        (folder / "table.csv").write_text(f"{header}\n" + lines * (rows // 1000))
        os.sync()
        print("| output | mlpack, s | MB | pandas and ONNX Runtime, s | MB |\n|---|--:|--:|--:|--:|")
        for kind in ("npy", "csv"):
            ours = (MLPACK, "run", package, "-i", "table.csv", "-o", f"ours.{kind}")
            peer = (sys.executable, "-c", PEER, f"peer.{kind}")
            costs = np.median([[cost(folder, ours), cost(folder, peer)] for _ in range(ROUNDS)], axis=0)
            assert_agree(result(folder / f"ours.{kind}"), result(folder / f"peer.{kind}"))
            print(
                f"| `.{kind}` | "
                + " | ".join(f"{seconds:.1f} | {size:.0f}" for seconds, size in costs)
                + " |"
            )


if __name__ == "__main__":
    main()
