"""Two ways to take a model from file to outputs: the real command, and the importer with the interpreter."""

import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import onnx
import onnx.numpy_helper
from harness import BUILD, MLPACK, execute

REFUSED = 1


@dataclass
class Job:
    """A model, and a TensorProto file for each input. Outputs go to the folder."""

    model: Path
    inputs: dict
    folder: Path
    constants: set = field(default_factory=set)  # the names of the inputs to bind at build time
    shapes: dict = field(default_factory=dict)
    dims: dict = field(default_factory=dict)  # (min, max) by name

    @classmethod
    def of_arrays(cls, model, arrays, folder, **options):
        onnx.save(model, folder / "model.onnx")
        inputs = {name: folder / f"input_{index}.pb" for index, name in enumerate(arrays)}
        for name, array in arrays.items():
            onnx.save_tensor(onnx.numpy_helper.from_array(np.asarray(array)), inputs[name])
        return cls(folder / "model.onnx", inputs, folder, **options)

    def output(self, index):
        return load_array(self.folder / f"output_{index}.pb")


@dataclass
class Ending:
    status: int  # as the command's exit status
    step: str  # "build" or "run"
    message: str

    @property
    def refused(self):
        return (self.status, self.step) == (REFUSED, "build")


def load_array(path):
    return onnx.numpy_helper.to_array(onnx.load_tensor(path))


class Interpreted:
    """One process of interpret.cpp for any number of jobs."""

    def __init__(self):
        self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.communicate()
            self.process = None

    def __call__(self, job):
        if not self.process:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.process = subprocess.Popen([BUILD / "bin/mlpk_interpret"], text=True, **pipes)
        fields = [job.model, job.folder]
        for name, path in job.inputs.items():
            fields += ["const" if name in job.constants else "input", name, path]
        for name, shape in job.shapes.items():
            fields += ["shape", name, " ".join(map(str, shape))]
        for name, bounds in job.dims.items():
            fields += ["dim", name, *bounds]
        print(*fields, sep="\t", file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline()
        if not reply:
            dead, self.process = self.process, None
            dead.communicate()
            return Ending(dead.returncode, "run", "the process died")
        status, step, message = reply.rstrip("\n").split(" ", 2)
        return Ending(int(status), step, message.replace("\t", "\n"))


def command(*arguments):
    done = execute(MLPACK, *arguments, status=None)
    return Ending(done.returncode, arguments[0], done.stderr)


def build(package, jobs):
    """`mlpack build` for this CPU's one instruction-set variant."""
    flags = {}
    for job in jobs:
        flags |= {f"{name}={job.inputs[name]}": "--const" for name in job.constants}
        flags |= {f"{name}={'x'.join(map(str, shape))}": "--shape" for name, shape in job.shapes.items()}
        flags |= {f"{name}={low}..{high}": "--dim" for name, (low, high) in job.dims.items()}
    options = [word for value, flag in flags.items() for word in (flag, value)]
    models = [job.model for job in jobs]
    return command("build", *models, "-o", package, "--target", "native", "--no-vectors", "-j", "1", *options)


def run(package, job, *function):
    inputs = [f"{name}={path}" for name, path in job.inputs.items() if name not in job.constants]
    options = [word for value in inputs for word in ("-i", value)]
    return command("run", package, *function, "-o", job.folder, "--format", "pb", *options)


def compiled(job):
    package = job.folder / "model.mlpk"
    ending = build(package, [job])
    return run(package, job) if ending.status == 0 else ending


def under_own_names(job, stem):
    """The job as the file STEM.onnx. A flag applies to every model that has its name, so the inputs that
    flags name get the stem too."""
    model = onnx.load(job.model)
    names = {name: f"{stem}_{name}" if name in {*job.constants, *job.shapes} else name for name in job.inputs}
    for value in model.graph.input:
        if (name := names.get(value.name, value.name)) != value.name:
            model.graph.node.insert(0, onnx.helper.make_node("Identity", [name], [value.name]))
            value.name = name
    onnx.save(model, job.folder / f"{stem}.onnx")
    return replace(
        job,
        model=job.folder / f"{stem}.onnx",
        inputs={names[name]: path for name, path in job.inputs.items()},
        constants={names[name] for name in job.constants},
        shapes={names[name]: shape for name, shape in job.shapes.items()},
    )


def compiled_together(jobs):
    """One ending for each job. They share a package, because most of a small build's time is the same for
    any number of functions. A build that fails is halved until the job at fault stands alone."""
    if len(jobs) <= 1:
        return [compiled(job) for job in jobs]
    named = [under_own_names(job, f"case{index}") for index, job in enumerate(jobs)]
    package = jobs[0].folder / "cases.mlpk"
    if build(package, named).status == 0:
        return [run(package, job, job.model.stem) for job in named]
    endings = compiled_together(jobs[: len(jobs) // 2]) + compiled_together(jobs[len(jobs) // 2 :])
    assert any(ending.status for ending in endings), "models that build alone do not build together"
    return endings
