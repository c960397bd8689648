"""Drives `mlpack build`."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np
import numpy.typing as npt

from . import _torch
from ._loader import StrPath
from ._module import read_manifest
from .errors import ArgumentError, BuildError, BuildNote

# 4, or (1, 512) with both ends included, or the command's own "1..512".
Size: TypeAlias = int | tuple[int, int] | str
Samples: TypeAlias = StrPath | npt.ArrayLike


@runtime_checkable
class Serializable(Protocol):
    """An onnx.ModelProto."""

    def SerializeToString(self) -> bytes: ...


class TorchModule(Protocol):
    """A torch.nn.Module."""

    training: bool


def find_command(command: StrPath | None = None) -> Path:
    """The `mlpack` that `build` runs: the one given, or else the first of $MLPK_COMMAND, the one that was
    built or installed with this package, and the one on PATH."""
    for origin, chosen in (("command", command), ("MLPK_COMMAND", os.environ.get("MLPK_COMMAND"))):
        if chosen:
            if found := shutil.which(os.fspath(chosen)):
                return Path(found).absolute()
            raise BuildError(f"{origin} is {os.fspath(chosen)}, which is not a program")
    if found := shutil.which(_own_command()) or shutil.which("mlpack"):
        return Path(found).absolute()
    raise BuildError(
        "the command mlpack is not on PATH, and this Python package was built without it\n"
        "  install a released wheel, or run scripts/build in a checkout and set MLPK_COMMAND to the result"
    )


def _own_command() -> Path:
    """It need not be on PATH, as in an environment that is not activated."""
    packages = Path(__file__).absolute().parent.parent
    if (packages.parent / "CMakeCache.txt").is_file():
        return packages.parent / "bin/mlpack"
    for distribution in importlib.metadata.distributions(name="mlpack-aot", path=[str(packages)]):
        for file in distribution.files or ():
            if file.name == "mlpack" and Path(file.locate()).exists():
                return Path(file.locate()).resolve()
    return packages / "bin/mlpack"  # as pip's --target has it


def _size_text(size: Size) -> str:
    if isinstance(size, tuple) and len(size) == 2:
        return f"{size[0]}..{size[1]}"
    if isinstance(size, str | int | np.integer):
        return str(size)
    raise ArgumentError(f"a size is a number or a pair of the least and the most, not {size!r}")


def _shape_text(shape: Sequence[Size] | str) -> str:
    return shape if isinstance(shape, str) else "x".join(map(_size_text, shape))


def _feature_texts(features: Sequence[str] | Mapping[str, Sequence[str]]) -> list[str]:
    def listed(names: Sequence[str]) -> str:
        if isinstance(names, str):
            raise ArgumentError(f"features are a list of names, such as {names.split(',')}")
        return ",".join('"' + str(name).replace('"', '""') + '"' for name in names)

    if isinstance(features, Mapping):
        return [f"{key}={listed(names)}" for key, names in features.items()]
    return [listed(features)] if len(features) > 0 else []


def _path_text(path: StrPath) -> str:
    """Such that the command does not take it for a flag."""
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text


def _model_paths(model: object, scratch: Path) -> list[str]:
    if isinstance(model, str | os.PathLike):
        return [_path_text(model)]
    if isinstance(model, Serializable):
        (scratch / "model.onnx").write_bytes(model.SerializeToString())
        return [str(scratch / "model.onnx")]
    if isinstance(model, list | tuple) and all(isinstance(path, str | os.PathLike) for path in model):
        return [_path_text(path) for path in model]
    raise ArgumentError(
        f"a model is a path, a list of paths, an onnx.ModelProto or a PyTorch module, "
        f"not {type(model).__name__}\n"
        "  export it to ONNX or TFLite first"
    )


def _tensor_path(tensor: StrPath | npt.ArrayLike, spare: Path) -> str:
    if isinstance(tensor, str | os.PathLike):
        return os.fspath(tensor)
    np.save(spare, np.asarray(tensor), allow_pickle=False)
    return str(spare)


def _calibration_texts(samples: Samples | Mapping[str, Samples] | None, scratch: Path) -> list[str]:
    if not isinstance(samples, Mapping):
        return [] if samples is None else [_tensor_path(samples, scratch / "samples.npy")]
    return [
        f"{key}={_tensor_path(rows, scratch / f'samples_{index}.npy')}"
        for index, (key, rows) in enumerate(samples.items())
    ]


def _execute(words: Sequence[str], log: Path) -> None:
    try:
        with log.open("wb") as file:
            process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stderr=file)
    except OSError as error:
        raise BuildError(f"cannot run {words[0]}: {error.strerror}") from None
    try:
        process.wait()
    except BaseException:
        process.terminate()  # not kill: the command removes its unfinished file
        process.wait()
        raise
    printed = log.read_text(encoding="utf-8", errors="replace")

    # Each message starts in the first column, and its further lines are indented.
    others = []
    for message in re.split(r"\n(?=\S)", printed.strip()):
        if message.startswith("note: "):
            warnings.warn(message.removeprefix("note: "), BuildNote, stacklevel=3)
        else:
            others.append(message.removeprefix("error: "))
    if process.returncode != 0:
        failure = BuildError("\n".join(others) or f"{words[0]} ended with the status {process.returncode}")
        failure.exit_status = process.returncode
        raise failure


def build(
    model: StrPath | Sequence[StrPath] | Serializable | TorchModule,
    output: StrPath | None = None,
    *,
    example_inputs: object = None,
    name: str | None = None,
    targets: str | Sequence[str] = (),
    shapes: Mapping[str, Sequence[Size] | str] | None = None,
    dims: Mapping[str, Size] | None = None,
    bounds: int | Mapping[str, int] | None = None,
    constants: Mapping[str, StrPath | npt.ArrayLike] | None = None,
    states: Mapping[str, str] | None = None,
    stream: str | None = None,
    features: Sequence[str] | Mapping[str, Sequence[str]] = (),
    optimize: Literal["speed", "size"] | None = None,
    quantize: Literal["int8"] | None = None,
    calibrate: Samples | Mapping[str, Samples] | None = None,
    max_error: float | str | None = None,
    integer_io: bool = False,
    weights: Literal["f16", "bf16", "int8", "int4"] | None = None,
    precision: Literal["f32", "bf16"] | None = None,
    task: Literal["embed", "classify", "generate", "transcribe", "tokenize"] | None = None,
    context: int | None = None,
    onnx: str | None = None,
    pictures: bool | None = None,
    vectors: bool = True,
    jobs: int | None = None,
    flags: Sequence[StrPath] = (),
    command: StrPath | None = None,
) -> Path:
    """Runs `mlpack build`, and gives the package's path. Its notes become `BuildNote` warnings, and a refusal
    becomes a `BuildError` with its message.

    model:     a model file or folder, mlpack.yaml, a list of files, an onnx.ModelProto or torch.nn.Module
    output:    the package to write; by default NAME.mlpk in the current folder
    example_inputs: for a module: a tensor, a tuple of them or a dict by name, which give the test vector
    name:      the package's name
    targets:   the machines to build for, such as "aarch64"; by default this one
    shapes:    inputs' shapes, such as {"image": [1, 3, (32, 640), (32, 640)]}
    dims:      named dimensions, such as {"batch": 4, "seq": (1, 512)}; a pair includes both ends
    bounds:    the most for sizes that depend on the data: one number, or numbers by the name of a value
    constants: arrays or tensor files to bind inputs to
    states:    for each output that is kept, the input that it becomes; a * pairs many
    stream:    the dimension along which successive calls continue one signal
    features:  the names of a table's columns, or such names by input
    quantize:  "int8" computes a float model in bytes
    calibrate: real inputs for that: a file, a folder or an array with one in each row, or those by input
    max_error: how far an output may move, such as 0.02 or "2%"
    integer_io: whether the inputs and outputs become int8 too
    weights:   what to narrow a float model's large weights to
    precision: "bf16" allows products in bfloat16
    task:      for a folder: what the package does; by default what the model is for
    context:   for a folder: the most tokens
    onnx:      for a folder: the ending of the names of the files to take, such as "quantized"
    pictures:  whether --mean and the like bring a function on pictures
    vectors:   whether the package carries test vectors
    jobs:      threads to compile on
    flags:     any further words for the command, such as ["--bindings", "rust"]
    command:   the command's path, in place of what `find_command` finds
    """
    if isinstance(flags, str):
        raise ArgumentError(f"flags is a list of words, such as {flags.split()}")
    words = [str(find_command(command)), "build"]
    with tempfile.TemporaryDirectory(prefix="mlpack-") as folder:
        scratch = Path(folder)
        vector = None
        if _torch.is_module(model):
            name = name or re.sub(r"^[\d_]+|\W", "", type(model).__name__.lower(), flags=re.ASCII) or "model"
            model, vector = _torch.export(model, example_inputs, shapes or {}, scratch)
        elif example_inputs is not None:
            raise ArgumentError("example_inputs is only for a PyTorch module")
        words += _model_paths(model, scratch)
        options: list[tuple[str, object]] = [("name", name), ("optimize", optimize), ("jobs", jobs)]
        options += [
            ("stream", stream),
            ("quantize", quantize),
            ("max-error", max_error),
            ("weights", weights),
            ("precision", precision),
            ("task", task),
            ("context", context),
            ("onnx", onnx),
            ("pictures", None if pictures is None else "yes" if pictures else "no"),
            ("test-vector", vector if vectors else None),
        ]
        options += [("target", target) for target in ([targets] if isinstance(targets, str) else targets)]
        options += [("shape", f"{key}={_shape_text(shape)}") for key, shape in (shapes or {}).items()]
        options += [("dim", f"{key}={_size_text(size)}") for key, size in (dims or {}).items()]
        named = bounds if isinstance(bounds, Mapping) else {"*": bounds}
        options += [("bound", f"{key}={most}") for key, most in named.items() if most is not None]
        options += [("state", f"{key}={value}") for key, value in (states or {}).items()]
        options += [("features", text) for text in _feature_texts(features)]
        for index, (key, tensor) in enumerate((constants or {}).items()):
            options.append(("const", f"{key}={_tensor_path(tensor, scratch / f'constant_{index}.npy')}"))
        options += [("calibrate", text) for text in _calibration_texts(calibrate, scratch)]
        words += [f"--{flag}={value}" for flag, value in options if value is not None]
        words += ["--integer-io"] if integer_io else []
        words += [] if vectors else ["--no-vectors"]
        words += [os.fspath(word) for word in flags]

        if output is not None:
            _execute([*words, "-o", _path_text(output)], scratch / "log")
            return Path(output)
        # Only the command knows the name, so the package gets it afterwards, by a rename within one folder.
        with tempfile.TemporaryDirectory(prefix=".mlpack-", dir=".") as beside:
            built = Path(beside) / "package.mlpk"
            _execute([*words, "-o", str(built)], scratch / "log")
            return built.replace(f"{read_manifest(built).name}.mlpk")
