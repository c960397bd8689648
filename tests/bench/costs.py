"""Builds a package, and measures what it costs apart from its calls."""

import json
import statistics
import tempfile
from dataclasses import dataclass

from harness import MLPACK, execute


@dataclass
class Costs:
    build_seconds: float
    build_peak_bytes: int
    model_bytes: int
    package_bytes: int
    workspace_bytes: int


def build(model, package, flags):
    # A child of this process would report this process's peak memory as its own, so GNU time stands between.
    with tempfile.NamedTemporaryFile("r") as usage:
        execute("time", "-f", "%e %M", "-o", usage.name, MLPACK, "build", model, "-o", package, *flags)
        seconds, kibibytes = usage.read().split()
    manifest = json.loads(execute(MLPACK, "inspect", package, "--json").stdout)
    return Costs(
        build_seconds=float(seconds),
        build_peak_bytes=1024 * int(kibibytes),
        model_bytes=sum(file.stat().st_size for file in model.parent.glob(f"{model.name}*")),
        package_bytes=package.stat().st_size,
        workspace_bytes=manifest["functions"][0]["workspace_bytes"],
    )


def open_seconds(package, processes):
    """Opening a package with --trust-weights and setting up an instance: the median of fresh processes."""
    command = (MLPACK, "run", package, "--trust-weights", "--bench", "--repeat", 1, "--json")
    return statistics.median(json.loads(execute(*command).stdout)["load_ms"] for _ in range(processes)) / 1000
