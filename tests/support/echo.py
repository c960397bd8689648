"""A package whose functions give back their inputs, so that a test sees what `mlpack run` made of a file."""

import io
import zipfile

import numpy as np
import onnx
from harness import Mlpack, make_model


def echo_model(ports):
    """From "float[1,3] x, int64 k" to a model with the outputs x_out and k_out."""
    pairs = [port.rsplit(" ", 1) for port in ports.split(", ")]
    outputs = ", ".join(f"{kind} {name}_out" for kind, name in pairs)
    body = " ".join(f"{name}_out = Identity({name})" for _, name in pairs)
    return make_model(f"g ({ports}) => ({outputs}) {{ {body} }}")


def build_all(folder, models, *flags):
    """One package with a function for each model. A string stands for echo_model() of it."""
    for name, model in models.items():
        onnx.save(echo_model(model) if isinstance(model, str) else model, folder / f"{name}.onnx")
    paths = [f"{name}.onnx" for name in models]
    Mlpack(folder)("build", *paths, "-o", "all.mlpk", "--name", "all", "--scalar", "--no-vectors", *flags)
    return folder / "all.mlpk"


class Calls:
    """Calls of one package's functions, in a test's folder."""

    def __init__(self, mlpack, package):
        self.mlpack = mlpack
        self.package = package
        self.folder = mlpack.folder
        self.notes = ""

    def write(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def all(self, *arguments, **options):
        """The outputs by name. Standard error is kept in `notes`."""
        self.notes = self.mlpack("run", self.package, *arguments, "-o", "got.npz", **options).stderr
        with np.load(self.folder / "got.npz") as outputs:
            return dict(outputs)

    def __call__(self, *arguments, **options):
        """The first output."""
        return next(iter(self.all(*arguments, **options).values()))

    def refusal(self, *arguments, status=1, **options):
        done = self.mlpack("run", self.package, *arguments, status=status, **options)
        assert done.stdout == ""
        return done.stderr


def zipped(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(name), "content")
    return content.getvalue()


def assert_same(actual, expected, dtype=np.float32):
    np.testing.assert_array_equal(actual, np.asarray(expected, dtype), strict=True)
