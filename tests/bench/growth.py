"""Does jobs at their usual size and at ten times it, and compares time and memory with what each needs."""

import argparse
import math
import sys
import tempfile
import time

import goals
from growth_jobs import GROUPS
from harness import Mlpack
from scale import FACTOR

MARGIN = 1.2  # on a job's ratio, for caches and noise
LEAST_MARGIN = 0.5
LEAST_MEMORY = 1e6  # less counts as this much, since pages and the allocator decide it
SECONDS = 8  # of turns for each job, to outlast other work on the host. That only adds, so the least counts


def is_within(ratio, need):
    return ratio <= max(MARGIN * need, need + LEAST_MARGIN)


def judged(job):
    """The cells of its row, and whether it grows no faster than it needs."""
    runs = [job.prepare(times) for times in (1, FACTOR)]
    seconds, memory = [math.inf] * 2, [math.inf] * 2
    end = time.monotonic() + SECONDS
    while math.inf in seconds or time.monotonic() < end:
        for i, run in enumerate(runs):
            cost = run()
            seconds[i], memory[i] = min(seconds[i], cost.cpu), min(memory[i], max(cost.memory, LEAST_MEMORY))
    ratios = seconds[1] / seconds[0], memory[1] / memory[0]
    passes = is_within(ratios[0], job.time) and is_within(ratios[1], job.memory)
    cells = f"{1000 * seconds[0]:.1f}, {1000 * seconds[1]:.0f} | {ratios[0]:.1f} | {job.time:.3g} | "
    return (
        cells + f"{memory[0] / 1e6:.0f}, {memory[1] / 1e6:.0f} | {ratios[1]:.1f} | {job.memory:.3g}",
        passes,
    )


def report(jobs):
    """Prints the table, and gives the exit status."""
    print(f"| job | usual size | CPU ms | ratio | needs | memory MB | ratio | needs |\n|---|---{'|--:' * 6}|")
    for job in jobs:
        cells, passes = judged(job)
        print(f"| {job.name} | {job.size} | {cells} |", flush=True)
        goals.aim(passes, job.name)
    return goals.status()


def main():
    parser = argparse.ArgumentParser("scripts/bench growth", description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(GROUPS), help=f"any of {', '.join(GROUPS)}")
    names = parser.parse_args().groups
    if unknown := set(names) - set(GROUPS):
        parser.error(f"there is no group {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        return report(job for name in names for job in GROUPS[name](Mlpack(folder)))


if __name__ == "__main__":
    sys.exit(main())
