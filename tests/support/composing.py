"""Writes an mlpack.yaml with its files, and builds it."""

import textwrap

import numpy as np
import onnx
from harness import ROOT, onnx_runtime

EXAMPLE = ROOT / "examples/compose"


def write(mlpack, files):
    """Each value is a model, an array, bytes or text."""
    for name, content in files.items():
        path = mlpack.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, onnx.ModelProto):
            onnx.save(content, path)
        elif isinstance(content, np.ndarray):
            np.save(path, content)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_text(textwrap.dedent(content).lstrip("\n"))


def compose(mlpack, spec, files, *flags, name="app"):
    """Builds the package `name` from the rest of an mlpack.yaml, and gives its path."""
    write(mlpack, {**files, f"{name}.yaml": f"name: {name}\n{textwrap.dedent(spec).lstrip()}"})
    mlpack("build", f"{name}.yaml", *flags)
    return mlpack.folder / f"{name}.mlpk"


def refusal(mlpack, spec, files):
    """The message for an mlpack.yaml that does not build. Its first line is line 2 of the file."""
    write(mlpack, {**files, "mlpack.yaml": f"name: app\n{textwrap.dedent(spec).lstrip()}"})
    message = mlpack("build", status=1).stderr
    assert not (mlpack.folder / "app.mlpk").exists()
    return message


def example_stages(pixels):
    """The example's outputs by function, from NumPy and from ONNX Runtime on each model apart."""
    centred = pixels - pixels.mean(dtype=np.float64)
    image = (centred / np.sqrt(centred.var() + 1)).astype(np.float32)
    features = onnx_runtime(EXAMPLE / "backbone.onnx", {"image": image})
    return {name: onnx_runtime(EXAMPLE / f"{name}_head.onnx", features) for name in ("digit", "parity")}
