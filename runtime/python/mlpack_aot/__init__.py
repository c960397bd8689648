"""Loads, calls and builds the packages of mlpack, the ahead-of-time model packager.

module = mlpack_aot.load(mlpack_aot.build("digits.onnx"))
scores = module["predict"](image)
"""

import json

from ._build import build, find_command
from ._function import Function
from ._module import Module, load, read_manifest
from ._outputs import Outputs
from .errors import (
    ArgumentError,
    BuildError,
    BuildNote,
    DataError,
    DTypeError,
    Error,
    ExternError,
    FileError,
    MissingFileError,
    NotFoundError,
    OutOfMemoryError,
    PackageError,
    ShapeError,
    StateError,
    UnresolvedImportError,
)
from .manifest import FORMAT_VERSION, Manifest

__all__ = [
    "ArgumentError",
    "BuildError",
    "BuildNote",
    "DTypeError",
    "DataError",
    "Error",
    "ExternError",
    "FileError",
    "Function",
    "Manifest",
    "MissingFileError",
    "Module",
    "NotFoundError",
    "OutOfMemoryError",
    "Outputs",
    "PackageError",
    "ShapeError",
    "StateError",
    "UnresolvedImportError",
    "build",
    "find_command",
    "load",
    "parse_manifest",
    "read_manifest",
]


def parse_manifest(text: str | bytes) -> Manifest:
    """Reads manifest.json. Unknown fields are ignored, and a newer format is a ValueError."""
    document = json.loads(text)
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(f"format_version is {version}, and this release reads up to {FORMAT_VERSION}")
    return Manifest.from_json(document)
