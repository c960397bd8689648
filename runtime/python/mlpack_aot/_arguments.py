"""How an argument that is not yet a dense NumPy array becomes one."""

import contextlib
from typing import Any

import numpy as np

from . import _dlpack
from ._frames import table_of
from ._tensors import DLPACK_TYPES, Array, PortType, numpy_dtype, port_type
from .errors import ArgumentError, DataError, DTypeError, ShapeError
from .manifest import Port

# Looking up a dtype's name costs more than a call.
_types: dict[np.dtype[Any], PortType] = {}


def prepare(value: object, port: Port, subject: str) -> tuple[Array, PortType]:
    """A dense array, on the value's own memory where that can be, and its type. An array keeps its type,
    right or wrong, for the loader to judge. `subject` names the input in messages."""
    array = _as_array(value, port, subject)
    found = _types.get(array.dtype)
    if found is None:
        if array.dtype.name not in DLPACK_TYPES:
            raise DTypeError(f"{subject} must be {port.dtype.value}, but is {array.dtype}")
        found = _types[array.dtype] = port_type(array.dtype.name, 0)
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype == found.dtype:
        return array, found
    return array.astype(found.dtype, order="C"), found


def _as_array(value: object, port: Port, subject: str) -> Array:
    if isinstance(value, np.ndarray):
        if type(value) is not np.ndarray and np.ma.is_masked(value):
            raise DataError(f"{subject} has masked elements, which a package cannot skip\n  use filled()")
        return np.asarray(value)
    table = table_of(value, port.features, subject) if port.features else None
    if table is not None:
        # Each column has a type of its own, so a frame has none, as Python's numbers have none.
        numbers = _from_numbers(table, numpy_dtype(port.dtype.value), subject)
        is_vector = len(port.shape) == 1 and len(table) == 1
        return numbers[0] if is_vector else numbers.reshape(len(table), *port.max_shape[1:] or [-1])
    if hasattr(value, "__dlpack__"):
        return _dlpack.view(value, subject)
    if isinstance(value, int | float | list | tuple | range):
        return _from_numbers(value, numpy_dtype(port.dtype.value), subject)
    array = np.asarray(value)  # NumPy's scalars, buffers, data frames, pictures
    if array.dtype.kind in "OSU":
        advice = "\n  pass inputs by name with ** or run()" if isinstance(value, dict) else ""
        raise ArgumentError(
            f"{subject} must be an array, a DLPack tensor or numbers, but is {type(value).__name__}{advice}"
        )
    return array


def _from_numbers(numbers: object, dtype: np.dtype[Any], subject: str) -> Array:
    """Python's numbers have no width, so they take the input's. Only a float may round."""
    try:
        given = np.asarray(numbers)
    except ValueError:
        raise ShapeError(f"{subject} has rows of different lengths") from None
    if given.dtype.kind not in "biuf" and given.dtype != dtype:
        raise DTypeError(f"{subject} must hold only numbers that fit {dtype}")
    with np.errstate(all="ignore"):
        array = given.astype(dtype)
        if "float" in dtype.name:
            # No rounding moves a value this far, but overflow and saturation do.
            wrong = ~np.isclose(array.astype(float), given.astype(float), 0.5, 0.5, equal_nan=True)
        else:
            # NumPy makes floats of some mixtures, such as 2**63 and 1, so these are taken as written.
            if given.dtype.kind == "f" and dtype.itemsize == 8:
                given = np.asarray(numbers, object)
                with contextlib.suppress(OverflowError, ValueError):
                    array = given.astype(dtype)
            wrong = array.astype(object) != given.astype(object)
    if wrong.any():
        raise DataError(f"{subject} must be {dtype}, which cannot hold {given[wrong][0]}")
    return array
