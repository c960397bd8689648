"""Drives the built command as a user does, and compares its results with ONNX Runtime's."""

import json
import os
import platform
import subprocess
from collections import namedtuple
from pathlib import Path

import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MLPK_BUILD", ROOT / "build"))
MLPACK = BUILD / "bin/mlpack"
# The folder with the Python package. A build with sanitisers has none, and borrows that of the usual build.
SITE = BUILD / "python" if (BUILD / "python").is_dir() else ROOT / "build/python"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mlpack-aot"
TORCH_VENV = CACHE / "venv"  # with PyTorch, the exporters and the peers; scripts/common.sh installs it
DIGITS = ROOT / "examples/digits"
HOST_TARGET = {"x86_64": "x86-64", "aarch64": "aarch64"}[platform.machine()]
TOLERANCE = 1e-5  # real errors are up to about 1e-6

Build = namedtuple("Build", "model flags package every_variant")


def execute(*command, status=0, timeout=600, **options):
    """Runs a program and checks its exit status, unless that is None. Gives the finished process."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=timeout, check=False, **options)
    assert status in (None, done.returncode), (
        f"{' '.join(words)}\nexited with {done.returncode}, not {status}\n{done.stdout}{done.stderr}"
    )
    return done


def make_model(text, weights=None, opset=17):
    """A model from a graph in ONNX's text syntax, and arrays by name as its initialisers."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]>\n{text}')
    for name, array in (weights or {}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def onnx_session(model):
    """ONNX Runtime on a path or a ModelProto, with its own rewrites off."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def onnx_runtime(model, inputs):
    """ONNX Runtime's outputs by name."""
    session = onnx_session(model)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def assert_agree(actual, expected, tolerance=TOLERANCE):
    """The same names, types and shapes; equal integers; floats within a share of each output's largest."""
    assert list(actual) == list(expected)
    for name, wanted in expected.items():
        got = actual[name]
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), name
        if wanted.dtype.kind == "f":
            largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * largest, err_msg=name)
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=name)


def best_variant():
    if HOST_TARGET == "aarch64":
        return "neon"
    flags = set(Path("/proc/cpuinfo").read_text().split())
    if {"avx512f", "avx512bw", "avx512dq", "avx512vl"} <= flags:
        return "avx512vnni" if "avx512_vnni" in flags else "avx512"
    return "avx2" if {"avx2", "fma"} <= flags else "sse2"


class Mlpack:
    """The command, with a folder as its working directory."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.last_build = None

    def __call__(self, *arguments, **options):
        """mlpack("run", path, status=1).stderr"""
        return execute(MLPACK, *arguments, cwd=self.folder, **options)

    def save(self, model, name="model"):
        """The path of a model, which is first written if it is a ModelProto."""
        if not isinstance(model, onnx.ModelProto):
            return Path(model)
        path = self.folder / f"{name}.onnx"
        onnx.save(model, path)
        return path

    def build(self, model, *flags, name=None, every_variant=False):
        """Builds a path or a ModelProto, and gives the package's path. Unless the flags choose targets or
        variants, a model's has only the one that `run` would pick."""
        path = self.save(model, name or "model")
        choosers = ("--target", "--variant", "--scalar")
        if not (
            every_variant or path.suffix == ".yaml" or any(str(flag).startswith(choosers) for flag in flags)
        ):
            flags = (*flags, "--variant", best_variant())
        package = self.folder / f"{name or path.stem}.mlpk"
        self("build", path, "-o", package, *(["--name", name] if name else []), *flags)
        self.last_build = Build(path, flags, package, every_variant)
        return package

    def manifest(self, package):
        return json.loads(self("inspect", package, "--json").stdout)

    def unpack(self, package):
        """Unpacks with plain tar, and gives the folder."""
        folder = self.folder / f"{Path(package).stem}-unpacked"
        folder.mkdir(exist_ok=True)
        execute("tar", "xf", package, "-C", folder)
        return folder

    def run(self, package, inputs, *arguments):
        """The outputs by name for the arrays by name. The arguments may start with a function's name."""
        given = []
        for index, (name, array) in enumerate(inputs.items()):
            np.save(self.folder / f"input_{index}.npy", array)
            given += ["-i", f"{name}=input_{index}.npy"]
        self("run", package, *arguments, *given, "-o", "outputs.npz")
        with np.load(self.folder / "outputs.npz") as outputs:
            return dict(outputs)

    def check(self, model, inputs, *flags, tolerance=TOLERANCE, every_variant=False):
        """Builds and runs a model, and requires agreement with ONNX Runtime. Gives the package's path."""
        package = self.build(model, *flags, every_variant=every_variant)
        assert_agree(self.run(package, inputs), onnx_runtime(model, inputs), tolerance)
        return package
