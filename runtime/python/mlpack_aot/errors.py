"""The exceptions. Each is an `Error`, and also the built-in exception that Python code would expect."""

from ._abi import mlpk_status


class Error(Exception):
    """Any failure of mlpack."""

    status: int | None = None
    """The loader's `mlpk_status`, or None if the failure was not the loader's."""

    def __str__(self) -> str:
        return str(self.args[0]) if self.args else ""  # a KeyError would show its message as a literal


class NotFoundError(Error, KeyError):
    """No function, output or variant has that name."""


class ArgumentError(Error, TypeError):
    """An argument is missing, unknown, or of no use as a tensor or an option."""


class DTypeError(ArgumentError):
    """An input has the wrong element type."""


class ShapeError(Error, ValueError):
    """An input has the wrong shape, or a size outside the range that the package was built for."""


class DataError(Error, ValueError):
    """The inputs' values led to an index or a size that is out of range, or a text is invalid or too long."""


class StateError(Error, RuntimeError):
    """The module is closed, or its state needs a reset."""


class FileError(Error, OSError):
    """A file cannot be read, or the system refused a request."""


class MissingFileError(FileError, FileNotFoundError):
    """There is no such file."""


class PackageError(Error, ValueError):
    """A package is damaged, not signed by the key, of a newer format, or for another machine."""


class UnresolvedImportError(PackageError):
    """A package calls a function that it does not contain."""


class ExternError(Error, RuntimeError):
    """A function in the package's own C reported a failure."""


class OutOfMemoryError(Error, MemoryError):
    """The loader ran out of memory."""


class BuildError(Error, RuntimeError):
    """The command is missing, or refused to build."""

    exit_status: int | None = None
    """The command's, if it ran."""


class BuildNote(UserWarning):
    """Something that a build decided by itself, such as the size of a batch."""


_BY_STATUS: dict[int, type[Error]] = {
    mlpk_status.MLPK_ERROR_ARGUMENT: ArgumentError,
    mlpk_status.MLPK_ERROR_CPU: PackageError,
    mlpk_status.MLPK_ERROR_COUNT: ArgumentError,
    mlpk_status.MLPK_ERROR_DTYPE: DTypeError,
    mlpk_status.MLPK_ERROR_SHAPE: ShapeError,
    mlpk_status.MLPK_ERROR_RANGE: ShapeError,
    mlpk_status.MLPK_ERROR_INDEX: DataError,
    mlpk_status.MLPK_ERROR_BOUND: DataError,
    mlpk_status.MLPK_ERROR_TEXT: DataError,
    mlpk_status.MLPK_ERROR_CONTEXT: DataError,
    mlpk_status.MLPK_ERROR_STATE: StateError,
    mlpk_status.MLPK_ERROR_NAME: NotFoundError,
    mlpk_status.MLPK_ERROR_IO: FileError,
    mlpk_status.MLPK_ERROR_PACKAGE: PackageError,
    mlpk_status.MLPK_ERROR_MEMORY: OutOfMemoryError,
    mlpk_status.MLPK_ERROR_IMPORT: UnresolvedImportError,
    mlpk_status.MLPK_ERROR_EXTERN: ExternError,
}


def _for_status(status: int, message: str, kind: type[Error] | None = None) -> Error:
    error = (kind or _BY_STATUS.get(status, Error))(message)
    error.status = status
    return error
