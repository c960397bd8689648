"""Two ways to take a model from file to outputs: the real command, and the importer with the interpreter."""

import subprocess
from dataclasses import dataclass, field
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


def compiled(job):
    """`mlpack build` for this CPU's one instruction-set variant, then `mlpack run`."""
    package = job.folder / "model.mlpk"
    build = ["build", job.model, "-o", package, "--target", "native", "--no-vectors", "-j", "1"]
    run = ["run", package, "-o", job.folder, "--format", "pb"]
    for name, path in job.inputs.items():
        if name in job.constants:
            build += ["--const", f"{name}={path}"]
        else:
            run += ["-i", f"{name}={path}"]
    for name, shape in job.shapes.items():
        build += ["--shape", f"{name}={'x'.join(map(str, shape))}"]
    for name, (low, high) in job.dims.items():
        build += ["--dim", f"{name}={low}..{high}"]
    for arguments in (build, run):
        done = execute(MLPACK, *arguments, status=None)
        if done.returncode != 0:
            break
    return Ending(done.returncode, arguments[0], done.stderr)
