"""Builds models at two sizes, ten times apart, and compares the time and memory that they take."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import goals
import scale_models
from harness import MLPACK, Mlpack, assert_agree

FACTOR = 10
GOAL = 12  # on the larger build's time and memory, over the smaller one's
MEMORY_GOAL = 1.5  # on a build's memory, over the size of weights of more than LARGE bytes
LARGE = 2_000_000_000
COLUMNS = "wall s | ratio | CPU s | ratio | memory MB | ratio"


@dataclass
class Cost:
    wall: float
    cpu: float
    memory: float  # the most that no file backs; the system can take any other page back


def cost_of(*command):
    """Runs it, and requires success."""
    start, memory = time.monotonic(), 0
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as child:
        while (ended := os.wait4(child.pid, os.WNOHANG))[0] == 0:
            status = Path(f"/proc/{child.pid}/status").read_text()
            memory = max(memory, 1024 * sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status))))
            time.sleep(0.005)
        messages = child.stderr.read()
    assert ended[1] == 0, messages
    return Cost(time.monotonic() - start, ended[2].ru_utime + ended[2].ru_stime, memory)


def measure(folder, case, *flags):
    """Builds the model, and requires the right answer of its package."""
    mlpack, package = Mlpack(folder), folder / "model.mlpk"
    cost = cost_of(MLPACK, "build", mlpack.save(case.model), "-o", package, *case.flags, *flags)
    assert_agree(mlpack.run(package, case.inputs, "--trust-weights"), case.expected())
    package.unlink()
    return cost


def compare(small, large):
    """The cells of COLUMNS, and the highest ratio."""
    pairs = [(small.wall, large.wall), (small.cpu, large.cpu), (small.memory / 1e6, large.memory / 1e6)]
    cells = [
        f"{a:.{digits}f}, {b:.{digits}f} | {b / a:.1f}"
        for (a, b), digits in zip(pairs, (2, 2, 0), strict=True)
    ]
    return " | ".join(cells), max(b / a for a, b in pairs)


def graphs(folder, names, nodes):
    print(f"| {nodes:,} and {nodes * FACTOR:,} nodes | {COLUMNS} |\n{'|---' * 7}|")
    for name in names:
        costs = [measure(folder, scale_models.GRAPHS[name](count)) for count in (nodes, nodes * FACTOR)]
        cells, ratio = compare(*costs)
        print(f"| `{name}` | {cells} |", flush=True)
        goals.aim(ratio <= GOAL, name)
    print()


def weights(folder, names, size):
    print(f"| {size / 1e6:,.0f} and {size * FACTOR / 1e6:,.0f} MB | vectors | {COLUMNS} | memory / weights |")
    print(f"{'|---' * 9}|")
    files = [scale_models.Weights(folder / f"{count}.bin", count) for count in (size, size * FACTOR)]
    for name in names:
        for vectors, flags in (("yes", []), ("no", ["--no-vectors"])):
            small, large = (measure(folder, scale_models.WEIGHTS[name](file), *flags) for file in files)
            cells, ratio = compare(small, large)
            share = large.memory / (size * FACTOR)
            print(f"| `{name}` | {vectors} | {cells} | {share:.2f} |", flush=True)
            goals.aim(ratio <= GOAL and (size * FACTOR <= LARGE or share <= MEMORY_GOAL), name)
    print()


def main():
    groups = {"graphs": list(scale_models.GRAPHS), "weights": list(scale_models.WEIGHTS)}
    parser = argparse.ArgumentParser("scripts/bench scale", description=__doc__)
    parser.add_argument(
        "models", nargs="*", default=list(groups), help="names of models, `graphs` or `weights`"
    )
    parser.add_argument("--nodes", type=int, default=2000, help="of the smaller graphs")
    parser.add_argument("--megabytes", type=int, default=220, help="of the smaller weights")
    parser.add_argument("--folder", help="on a disk with room for 40 times that (default: a temporary one)")
    options = parser.parse_args()
    names = [name for word in options.models for name in groups.get(word, [word])]
    if unknown := set(names).difference(*groups.values()):
        parser.error(f"there is no model {min(unknown)}")

    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        if chosen := [name for name in names if name in groups["graphs"]]:
            graphs(Path(folder), chosen, options.nodes)
        if chosen := [name for name in names if name in groups["weights"]]:
            weights(Path(folder), chosen, options.megabytes * 1_000_000)
    return goals.status()


if __name__ == "__main__":
    sys.exit(main())
