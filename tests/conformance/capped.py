"""The command and the interpreter, with little memory and an end to their time."""

from pathlib import Path

import numpy as np
from backends import load_array
from harness import BUILD, MLPACK, execute
from onnx import numpy_helper, save_tensor

# Of address space, of which LLVM's libraries take a quarter. A process that passes either cap is no refusal.
CAPS = ("prlimit", f"--as={3 << 29}", "--cpu=120")


class Capped:
    """Models are ONNX protos, their bytes, paths, or those of tflite_models.py."""

    def __init__(self, mlpack):
        self.mlpack = mlpack
        self.folder = mlpack.folder

    def save(self, model):
        if isinstance(model, Path):
            return model
        if hasattr(model, "save"):
            return model.save(self.folder / "model.tflite")
        path = self.folder / "model.onnx"
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return path

    def build(self, model, *flags, statuses=(0,)):
        """What the command says. The package is model.mlpk."""
        words = ["build", self.save(model), "-o", "model.mlpk", "--target", "native", "-j", "1", *flags]
        done = execute(*CAPS, MLPACK, *words, cwd=self.folder, status=None)
        assert done.returncode in statuses, done.stderr
        assert "not enough memory" not in done.stderr
        return done.stderr

    def refusal(self, model, *flags):
        return self.build(model, *flags, statuses=(1,))

    def run(self, model, inputs, *flags):
        """The first output."""
        self.build(model, *flags)
        return next(iter(self.mlpack.run("model.mlpk", inputs).values()))

    def interpret(self, model, inputs=None, dims=None):
        """The same without compiling, where that would take long."""
        fields = [self.save(model), self.folder]
        for index, (name, array) in enumerate((inputs or {}).items()):
            save_tensor(numpy_helper.from_array(np.asarray(array)), self.folder / f"input_{index}.pb")
            fields += ["input", name, self.folder / f"input_{index}.pb"]
        for name, bounds in (dims or {}).items():
            fields += ["dim", name, *bounds]
        reply = execute(*CAPS, BUILD / "bin/mlpk_interpret", input="\t".join(map(str, fields))).stdout
        assert reply.startswith("0 "), reply
        return load_array(self.folder / "output_0.pb")
