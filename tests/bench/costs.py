"""Builds a package, and measures what it costs apart from its calls."""

import json
import re
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import MLPACK, execute


@dataclass
class Costs:
    build_seconds: float
    build_peak_bytes: int
    model_bytes: int
    package_bytes: int
    workspace_bytes: int
    arena_bytes: int
    alive_bytes: int


def build(model, package, flags):
    # A child of this process would report this process's peak memory as its own, so GNU time stands between.
    with tempfile.TemporaryDirectory() as folder:
        usage = Path(folder, "usage")
        command = (MLPACK, "build", model, "-o", package, "--dump-ir", folder, *flags)
        execute("time", "-f", "%e %M", "-o", usage, *command)
        seconds, kibibytes = usage.read_text().split()
        plan = next(Path(folder).glob("*plan*")).read_text()
    arena, alive = re.match(r"arena of (\d+) bytes, at most (\d+) alive", plan).groups()
    manifest = json.loads(execute(MLPACK, "inspect", package, "--json").stdout)
    return Costs(
        build_seconds=float(seconds),
        build_peak_bytes=1024 * int(kibibytes),
        model_bytes=sum(file.stat().st_size for file in model.parent.glob(f"{model.name}*")),
        package_bytes=package.stat().st_size,
        workspace_bytes=manifest["functions"][0]["workspace_bytes"],
        arena_bytes=int(arena),
        alive_bytes=int(alive),
    )


def open_seconds(package, processes):
    """Opening a package with --trust-weights and setting up an instance: the median of fresh processes."""
    command = (MLPACK, "run", package, "--trust-weights", "--bench", "--repeat", 1, "--json")
    return statistics.median(json.loads(execute(*command).stdout)["load_ms"] for _ in range(processes)) / 1000
