"""Element types in NumPy's terms and in DLPack's."""

import importlib
import re
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from ._abi import mlpk_dtype_code
from .errors import DTypeError
from .manifest import DType

Array: TypeAlias = npt.NDArray[Any]


class PortType(NamedTuple):
    """What the native call knows of a tensor. It reads the members by position."""

    dtype: np.dtype[Any]
    code: int
    bits: int
    rank: int


def _in_dlpack(name: str) -> tuple[int, int]:
    """The schema spells a code as the whole of a type's name, or as its family: float8_e5m2, but float32."""
    family, bits = re.findall(r"^([a-z]+)(\d*)", name)[0]
    codes = mlpk_dtype_code.__members__
    return int(codes.get(f"MLPK_DTYPE_{name.upper()}") or codes[f"MLPK_DTYPE_{family.upper()}"]), int(
        bits or 8
    )


# The code and the bits of each type that a package can have, by NumPy's name for it.
DLPACK_TYPES = {dtype.value: _in_dlpack(dtype.value) for dtype in DType}

_IN_NUMPY = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)")


def numpy_dtype(name: str) -> np.dtype[Any]:
    if _IN_NUMPY.fullmatch(name):
        return np.dtype(name)
    try:
        dtype: np.dtype[Any] = np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    except (ImportError, AttributeError):
        raise DTypeError(f"NumPy alone has no {name}\n  pip install --upgrade ml_dtypes") from None
    return dtype


def port_type(name: str, rank: int) -> PortType:
    """A package extends the sign of an int4 or an int2 over its byte, which ml_dtypes does not, so those
    travel as int8."""
    return PortType(numpy_dtype("int8" if name in ("int4", "int2") else name), *DLPACK_TYPES[name], rank)
