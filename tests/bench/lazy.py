"""Times the first call of a small model among 100 packages on the search path, in fresh processes."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import goals
import importing
import numpy as np
from harness import BUILD, HOST_TARGET, MLPACK, assert_agree, execute

GOAL_MS = 50


def build(folder, count):
    """`mid` imports from `leaf`. The rest are other models. All have every variant of the target."""
    packages = {name: importing.PACKAGES[name] for name in ("leaf", "mid")}
    packages |= {f"spare{i}": {"f": importing.layer(1000 + i)} for i in range(count - 2)}
    for name, functions in packages.items():
        importing.build(folder / "build", name, functions, targets=[HOST_TARGET])
    for place, names in [("many", packages), ("two", ["leaf", "mid"])]:
        (folder / place).mkdir()
        for name in names:
            shutil.copy(folder / "build" / f"{name}.mlpk", folder / place)
    importing.X.tofile(folder / "x.f32")
    np.save(folder / "x.npy", importing.X)
    return list(reversed(packages))


def through_the_api(folder, place, names):
    with open(folder / "x.f32", "rb") as x:
        printed = execute(BUILD / "bin/mlpk_bench_lazy", folder / place, "f", *names, stdin=x).stdout
    milliseconds, opened, linked, *y = printed.split()
    assert_agree({"y": np.float32([y])}, {"y": importing.expected(f"{names[-1]}.f")})
    return float(milliseconds), opened, linked


def whole_command(folder, name):
    start = time.perf_counter()
    done = execute(MLPACK, "run", f"many/{name}.mlpk", "f", "-L", "many", "-i", "x.npy", "--json", cwd=folder)
    milliseconds = (time.perf_counter() - start) * 1000
    assert json.loads(done.stdout)["outputs"]
    return milliseconds, "", ""


def main():
    parser = argparse.ArgumentParser("scripts/bench lazy", description=__doc__)
    parser.add_argument("--packages", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        names = build(folder, options.packages)
        cases = {
            f"a model and its import, among {len(names)}": lambda: through_the_api(folder, "many", ["mid"]),
            "the same, with only those two there": lambda: through_the_api(folder, "two", ["mid"]),
            f"a model without imports, among {len(names)}": lambda: through_the_api(folder, "many", ["leaf"]),
            f"linking all {len(names)} first": lambda: through_the_api(folder, "many", names),
            "the whole process of `mlpack run -L`": lambda: whole_command(folder, "mid"),
            "the same without imports, so with no session": lambda: whole_command(folder, "leaf"),
        }
        rounds = [[case() for case in cases.values()] for _ in range(options.rounds)]

    medians = [statistics.median(turn[i][0] for turn in rounds) for i in range(len(cases))]
    print("| first call | opened | linked | ms | against the first row |\n|---|---|---|---|---|")
    for label, median, (_, opened, linked) in zip(cases, medians, rounds[0], strict=True):
        print(f"| {label} | {opened} | {linked} | {median:.1f} | {median / medians[0]:.2f} |")
    goals.aim(medians[0] < GOAL_MS, "the first row")
    return goals.status()


if __name__ == "__main__":
    sys.exit(main())
