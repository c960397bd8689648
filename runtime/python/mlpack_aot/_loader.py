"""The loader's packages and runners as objects that free themselves."""

import codecs
import ctypes
import dataclasses
import functools
import importlib
import json
import mmap
import os
import sys
import types
from pathlib import Path
from typing import Any, TypeAlias

from . import _abi
from .errors import ArgumentError, Error, FileError, MissingFileError, _for_status
from .manifest import Descriptor, Manifest

StrPath: TypeAlias = str | os.PathLike[str]
Content: TypeAlias = bytes | bytearray | memoryview


@functools.cache
def native() -> types.ModuleType:
    """Imported on first use, so that the manifest's classes work in a checkout that has not been built."""
    try:
        return importlib.import_module("._native", __package__)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{Path(__file__).parent} holds only the sources of mlpack_aot\n"
            "  run `pip install .` in the checkout, or build mlpk_python and put build/python on PYTHONPATH"
        ) from error


@functools.cache
def library() -> ctypes.CDLL:
    opened = ctypes.CDLL(native().__file__)
    _abi.declare(opened)
    return opened


def last_error(status: int, kind: type[Error] | None = None, advice: str = "") -> Error:
    """This thread's last failure in the loader."""
    return _for_status(status, library().mlpk_last_error().decode(errors="replace") + advice, kind)


def check(status: int) -> None:
    if status != _abi.mlpk_status.MLPK_OK:
        raise last_error(status)


def c_name(name: str) -> bytes:
    """A name to look up. What a C string cannot hold is escaped, so that it matches nothing."""
    return name.replace("\0", "\\0").encode(errors="backslashreplace")


def read_key(key: StrPath | bytes) -> bytes:
    """The PEM text of a key that is given as text or by its path."""
    if isinstance(key, str) and "-----BEGIN" in key:
        key = key.encode()
    elif not isinstance(key, bytes):
        try:
            key = Path(key).read_bytes()
        except OSError as error:
            kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
            raise kind(f"cannot read the key {error.filename}: {error.strerror}") from None
    # A C string cannot hold UTF-16. PEM is ASCII, so that is its zeros and its mark away from UTF-8.
    return key.replace(b"\0", b"").removeprefix(codecs.BOM_UTF16_LE).removeprefix(codecs.BOM_UTF16_BE)


@dataclasses.dataclass(frozen=True, kw_only=True)
class OpenOptions:
    name: str | None = None
    key: bytes | None = None
    trust_weights: bool = False
    list_only: bool = False

    def for_loader(self) -> _abi.mlpk_open_options:
        flag = _abi.mlpk_open_flag
        return _abi.mlpk_open_options(
            flags=(flag.MLPK_OPEN_TRUST_WEIGHTS if self.trust_weights else 0)
            | (flag.MLPK_OPEN_LIST_ONLY if self.list_only else 0),
            name=None if self.name is None else c_name(self.name),
            public_key=self.key,
        )


class Package:
    """An open package. It pickles as the bytes that were checked, and its options."""

    def __init__(self, source: StrPath | Content, options: OpenOptions) -> None:
        self.options = options
        self.handle = ctypes.POINTER(_abi.mlpk_package)()
        self._close = library().mlpk_close
        if isinstance(source, Content):
            self._open_memory(source)
        elif isinstance(source, str | os.PathLike):
            self._open_path(os.fsdecode(source))
        else:
            raise ArgumentError(f"a package is a path or bytes, not {type(source).__name__}")

    def _open_memory(self, content: Content) -> None:
        # A copy that nobody else can change, and on a page boundary, so that the weights are used in place.
        size = memoryview(content).nbytes
        self._memory = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE)
        self._memory.write(content)
        address = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        check(library().mlpk_open_memory(address, size, self.options.for_loader(), self.handle))

    def _open_path(self, path: str) -> None:
        if "\0" in path:
            raise ArgumentError(f"the path {path!r} holds a null character")
        status = library().mlpk_open(os.fsencode(path), self.options.for_loader(), self.handle)
        if status != _abi.mlpk_status.MLPK_OK:
            is_missing = status == _abi.mlpk_status.MLPK_ERROR_IO and not os.path.exists(path)
            raise last_error(status, MissingFileError if is_missing else None)

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        if self.handle and not is_finalizing():
            self._close(self.handle)

    def __reduce__(self) -> tuple[Any, ...]:
        size = ctypes.c_size_t()
        address = library().mlpk_package_bytes(self.handle, size)
        return Package, (bytes((ctypes.c_char * size.value).from_address(address)), self.options)

    @functools.cached_property
    def document(self) -> dict[str, Any]:
        document: dict[str, Any] = json.loads(library().mlpk_package_manifest(self.handle))
        return document

    @functools.cached_property
    def manifest(self) -> Manifest | Descriptor:
        return (Manifest if "files" in self.document else Descriptor).from_json(self.document)

    def function(self, index: int) -> _abi.mlpk_function:
        """It points into the package."""
        function: _abi.mlpk_function = library().mlpk_package_function(self.handle, index).contents
        return function

    def full_name(self, name: str) -> str:
        """The name of the function that the loader takes this one for."""
        found = ctypes.POINTER(_abi.mlpk_function)()
        check(library().mlpk_package_find_function(self.handle, c_name(name), found))
        return str(found.contents.name.decode())


class Runner:
    """A workspace, state and threads, for one call at a time. Whoever makes the call holds a reference."""

    def __init__(self, package: Package, threads: int, seed: int) -> None:
        self.package = package  # which owns the bytes that the runner reads
        self._handle = ctypes.POINTER(_abi.mlpk_runner)()
        self._destroy = library().mlpk_runner_destroy
        self._pool_process = os.getpid() if threads > 1 else None
        should_stop = _abi.mlpk_should_stop(native().should_stop_address())
        options = _abi.mlpk_options(threads=threads, should_stop=should_stop, seed=seed)
        check(library().mlpk_runner_create(package.handle, options, self._handle))
        self.address = ctypes.addressof(self._handle.contents)

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        # At exit a daemon thread may still be in a call, and a fork's child has no threads to wait for.
        if self._handle and not is_finalizing() and self._pool_process in (None, os.getpid()):
            self._destroy(self._handle)

    def reset(self) -> None:
        library().mlpk_runner_reset(self._handle)

    @property
    def variant(self) -> str:
        return str(library().mlpk_runner_variant(self._handle).decode())
