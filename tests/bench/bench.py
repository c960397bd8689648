"""Exports models, builds them, checks their outputs, and times mlpack side by side with other engines."""

import argparse
import dataclasses
import importlib.metadata
import json
import multiprocessing
import os
import platform
import re
import shlex
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import catalogue
import costs
import goals
import measure
import report
from engines import Declined
from harness import BUILD, MLPACK, execute

PACKAGES = BUILD / "bench"
DISTRIBUTIONS = {
    "onnxruntime": "onnxruntime",
    "openvino": "openvino",
    "tvm": "apache-tvm",
    "iree": "iree-base-compiler",
}


def parse_arguments():
    names = ", ".join([*catalogue.GROUP_GOALS, *catalogue.MODELS])
    parser = argparse.ArgumentParser(
        "scripts/bench", description=__doc__, epilog=f"groups and models: {names}"
    )
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help="a model, a group, or FILE.onnx with inputs in FILE.npz")
    add("--quick", action="store_true", help="few rounds, one variant, no test vectors, no other peers")
    add("--peers", nargs="*", choices=measure.PEERS, help="beside ONNX Runtime; the default is openvino")
    add("--threads", type=int, default=1, metavar="N", help="for every engine, on as many cores")
    add("--batch", default="1", metavar="N|A..N", help="time N rows a call, with the batch fixed or free")
    add("--rounds", type=int, metavar="N", help="turns for each engine; the default is 41")
    add("--cpu-time", action="store_true", help="leave out the time that other processes take on the core")
    add("--core", type=int, metavar="N", help="the first core to use; the default is to use the last ones")
    add("--variant", metavar="NAME", help="mlpack's instruction set; the peers still use their best")
    add("--exporter", choices=catalogue.EXPORTERS, default=catalogue.EXPORTERS[0], help="of PyTorch's two")
    add("--build-flags", default="", metavar="=FLAGS", help="further flags for mlpack build")
    add("--profile", action="store_true", help="also print each package's profile")
    add("--check", action="store_true", help="exit with 3 if a goal is missed")
    add("--json", type=Path, metavar="FILE", help="write the results")
    add("--results", type=Path, metavar="FILE", help="report what --json wrote, and measure nothing")
    report.add_arguments(parser)
    arguments = parser.parse_args()

    if not re.fullmatch(r"(\d+\.\.)?[1-9]\d*", arguments.batch):
        parser.error(f"--batch is a number or a range such as 1..16, not {arguments.batch}")
    if not 1 <= arguments.threads <= len(usable_cores(arguments)):
        parser.error(f"--threads is from 1 to the number of cores, {len(usable_cores(arguments))}")
    if arguments.cpu_time and arguments.threads > 1:
        parser.error("--cpu-time is for one thread")
    for word in arguments.models:
        if word not in catalogue.MODELS | catalogue.GROUP_GOALS and not word.endswith(".onnx"):
            parser.error(f"there is no model {word}\n  {parser.epilog}")
    return arguments


def usable_cores(arguments):
    cores = sorted(os.sched_getaffinity(0))
    return cores[::-1] if arguments.core is None else [core for core in cores if core >= arguments.core]


def settings_of(arguments):
    default_peers = [] if arguments.quick else ["openvino"]
    return measure.Settings(
        cores=usable_cores(arguments)[: arguments.threads],
        rows=int(arguments.batch.rpartition(".")[2]),
        rounds=arguments.rounds or (9 if arguments.quick else 41),
        peers=default_peers if arguments.peers is None else arguments.peers,
        variant=arguments.variant,
        clock=time.CLOCK_PROCESS_CPUTIME_ID if arguments.cpu_time else time.CLOCK_MONOTONIC,
    )


def chosen_models(arguments):
    """Above batch 1, only those that have a free batch."""
    models = []
    for word in arguments.models or catalogue.GROUP_GOALS:
        if word.endswith(".onnx"):
            models.append(catalogue.Model(word, 1, group="own"))
        else:
            models += [model for model in catalogue.MODELS.values() if word in (model.name, model.group)]
    return [model for model in models if model.has_batch or arguments.batch == "1"]


def files_of(model, arguments):
    """The ONNX file, and the file of inputs."""
    if model.group == "own":
        path = Path(model.name).resolve()
        if not (path.exists() and path.with_suffix(".npz").exists()):
            raise Declined(f"both {path} and {path.with_suffix('.npz')} must exist")
        return path, path.with_suffix(".npz")
    batched = f"{model.name}_batch"
    path = catalogue.exported(model.name if arguments.batch == "1" else batched, arguments.exporter)
    return path, (catalogue.exported(batched, arguments.exporter) if model.varied else path).with_suffix(
        ".npz"
    )


def build_flags(model, arguments):
    dims = model.dims | ({} if arguments.batch == "1" else {"batch": arguments.batch})
    flags = [word for name, size in dims.items() for word in ("--dim", f"{name}={size}")]
    if arguments.quick:
        flags += [
            "--no-vectors",
            *(["--variant", arguments.variant] if arguments.variant else ["--target", "native"]),
        ]
    return flags + shlex.split(arguments.build_flags)


def run_model(model, arguments, settings):
    path, inputs = files_of(model, arguments)
    package = PACKAGES / f"{path.stem}.mlpk"
    built = costs.build(path, package, build_flags(model, arguments))
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        measured = process.submit(measure.measure, path, inputs, model.varied, package, settings).result()
    if arguments.profile:
        given = ["-i", inputs] if arguments.batch == "1" and not model.varied else []
        flags = ["--threads", arguments.threads, "--variant", measured.variant, *given]
        print(execute(MLPACK, "run", package, "--profile", *flags).stdout, file=sys.stderr)
    return {
        "name": model.name,
        "goal": model.goal if has_own_goals(arguments) else 1,
        "open_seconds": costs.open_seconds(package, 1 if arguments.quick else 5),
        **dataclasses.asdict(built),
        **dataclasses.asdict(measured),
    }


def has_own_goals(arguments):
    """With more threads or rows, the goal is only to be level."""
    return arguments.threads == 1 and arguments.batch == "1"


def cpu_name():
    fields = dict(re.findall(r"^(.+?)\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in fields:
        return platform.machine()
    return fields["model name"] + (
        f" (family {fields['cpu family']}, model {fields['model']})" if "model" in fields else ""
    )


def describe_run(arguments, settings):
    installed = {
        distribution.name.replace("_", "-"): distribution.version
        for distribution in importlib.metadata.distributions()
    }
    engines = [name for name in (measure.BASELINE, *settings.peers) if DISTRIBUTIONS[name] in installed]
    groups = {
        group: {"goal": goal, "models": [m.name for m in catalogue.MODELS.values() if m.group == group]}
        for group, goal in catalogue.GROUP_GOALS.items()
    }
    return {
        "command": shlex.join(["scripts/bench", *sys.argv[1:]]),
        "cpu": cpu_name(),
        "versions": {name: installed[DISTRIBUTIONS[name]] for name in engines},
        "threads": arguments.threads,
        "batch": settings.rows,
        "rounds": settings.rounds,
        "groups": groups if has_own_goals(arguments) else {},
    }


def run(arguments):
    settings = settings_of(arguments)
    results = describe_run(arguments, settings) | {"models": [], "skipped": {}, "failed": {}}
    PACKAGES.mkdir(exist_ok=True)
    for model in chosen_models(arguments):
        try:
            results["models"].append(run_model(model, arguments, settings))
            outcome = f"{report.ratio(results['models'][-1]):.2f}"
        except catalogue.Unavailable as reason:
            outcome = results["skipped"][model.name] = str(reason)
        except (AssertionError, BrokenProcessPool, Declined) as error:
            outcome = str(error)
            results["failed"][model.name] = measure.summary(error)
        print(f"{model.name}: {outcome}", file=sys.stderr, flush=True)
        if arguments.json:
            arguments.json.write_text(json.dumps(results, indent=1))
    return results


def main():
    arguments = parse_arguments()
    results = json.loads(arguments.results.read_text()) if arguments.results else run(arguments)
    report.write(results, arguments)
    if results["failed"] or not results["models"]:
        return 1
    report.note_goals(results)
    return goals.status(arguments.check)


if __name__ == "__main__":
    sys.exit(main())
