"""From a PyTorch module to an ONNX file and a test vector. PyTorch is imported only for a module."""

import importlib
import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .errors import ArgumentError, BuildError


def is_module(model: object) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def _leaves(value: object) -> Iterator[Any]:
    """The tensors of a result, in the exporter's order."""
    if isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(part)
    elif value is not None:
        yield value


def _by_name(torch: Any, module: Any, examples: object) -> dict[str, Any]:
    if examples is None:
        raise ArgumentError(
            "a PyTorch module needs example_inputs: a tensor, a tuple of them, or a dict by name"
        )
    signature = inspect.signature(module.forward)
    try:
        if isinstance(examples, Mapping):
            bound = signature.bind(**examples)
        else:
            bound = signature.bind(*(examples if isinstance(examples, list | tuple) else [examples]))
    except TypeError as error:
        raise ArgumentError(f"example_inputs do not fit forward{signature}: {error}") from None

    def converted(value: object) -> object:
        if isinstance(value, list | tuple | dict):
            raise ArgumentError("each of example_inputs is a tensor or a constant, and forward must name it")
        return torch.from_numpy(value) if isinstance(value, np.ndarray) else value

    return {name: converted(value) for name, value in bound.arguments.items() if not _is_empty(value)}


def _is_empty(value: object) -> bool:
    return isinstance(value, tuple | dict) and not value


def _free_axes(torch: Any, shape: Sequence[object] | str) -> dict[int, Any] | None:
    sizes = shape.split("x") if isinstance(shape, str) else shape
    ranges = (axis for axis, size in enumerate(sizes) if isinstance(size, list | tuple) or ".." in str(size))
    return dict.fromkeys(ranges, torch.export.Dim.DYNAMIC) or None


def export(
    module: Any, examples: object, shapes: Mapping[str, Sequence[object] | str], folder: Path
) -> tuple[Path, Path]:
    """Gives the model and the vector. Each range among `shapes` stays free. The module runs in evaluation
    mode, and is left in the mode that it had."""
    torch = importlib.import_module("torch")
    inputs = _by_name(torch, module, examples)
    tensors = {name: value for name, value in inputs.items() if isinstance(value, torch.Tensor)}
    free = {name: _free_axes(torch, shapes.get(name, ())) for name in inputs}
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        with torch.no_grad():
            result = module(**(inputs | {name: value.clone() for name, value in tensors.items()}))
        outputs = list(_leaves(result))
        keys = list(result) if isinstance(result, Mapping) else list(getattr(result, "_fields", ()))
        if len(keys) != len(outputs) or set(keys) & set(inputs):
            keys = ["output"] if len(outputs) == 1 else [f"output_{index}" for index in range(len(outputs))]
        model = folder / "model.onnx"
        try:
            torch.onnx.export(
                module,
                kwargs=inputs,
                f=model,
                input_names=list(tensors),
                output_names=keys,
                dynamic_shapes=free if any(free.values()) else None,
                dynamo=True,
                verbose=False,
            )
        except ImportError as error:
            raise BuildError(f"PyTorch's exporter lacks {error.name}\n  install mlpack-aot[torch]") from error
        except torch.onnx.OnnxExporterError as error:
            raise BuildError(f"PyTorch cannot export the module: {error.__cause__ or error}") from error
    finally:
        for part, training in modes:
            part.training = training

    arrays = tensors | dict(zip(keys, outputs, strict=True))
    np.savez(folder / "vector.npz", **{name: value.detach().cpu().numpy() for name, value in arrays.items()})
    return model, folder / "vector.npz"
