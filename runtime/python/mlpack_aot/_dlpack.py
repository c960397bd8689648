"""NumPy views of DLPack tensors, including those of types that `numpy.from_dlpack` does not know."""

import ctypes
import math
from typing import Any

import numpy as np

from ._abi import mlpk_device_type, mlpk_tensor
from ._tensors import DLPACK_TYPES, Array, numpy_dtype
from .errors import ArgumentError, DTypeError

_PADDED = 4  # DLPack's flag for elements of under 8 bits that take a byte each
_NAMES = {pair: name for name, pair in DLPACK_TYPES.items()}

_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Versioned(ctypes.Structure):
    """DLManagedTensorVersioned. The older DLManagedTensor starts with its tensor."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", mlpk_tensor),
    )


class _Borrowed:
    """An array's base. The capsule is never marked as used, so its own destructor gives the tensor back."""

    def __init__(self, capsule: object, interface: dict[str, Any]) -> None:
        self.capsule = capsule
        self.__array_interface__ = interface


def view(producer: Any, subject: str) -> Array:
    """An array on the producer's memory. `subject` names it in messages."""
    try:
        return np.from_dlpack(producer)
    except (BufferError, RuntimeError, TypeError, ValueError):
        pass  # NumPy does not tell a type that it lacks from a refusal
    try:
        try:
            capsule = producer.__dlpack__(max_version=(1, 1))
        except TypeError:
            capsule = producer.__dlpack__()
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"{subject} cannot be shared through DLPack: {error}") from error

    if _is_capsule(capsule, b"dltensor"):
        return _as_array(
            capsule, mlpk_tensor.from_address(_capsule_pointer(capsule, b"dltensor")), 0, subject
        )
    if not _is_capsule(capsule, b"dltensor_versioned"):
        raise ArgumentError(f"{subject} has a __dlpack__ that gives no unused DLPack capsule")
    managed = _Versioned.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
    if managed.major != 1:
        raise ArgumentError(
            f"{subject} is a tensor of DLPack {managed.major}, and this release reads up to 1"
        )
    return _as_array(capsule, managed.tensor, managed.flags, subject)


def _as_array(capsule: object, tensor: mlpk_tensor, flags: int, subject: str) -> Array:
    if tensor.device_type != mlpk_device_type.MLPK_DEVICE_CPU:
        raise ArgumentError(
            f"{subject} must be in the CPU's memory, but is on device type {tensor.device_type}\n"
            "  copy it there first, as with tensor.cpu()"
        )
    element = tensor.dtype
    name = _NAMES.get((element.code, element.bits))
    if name is None or element.lanes != 1:
        raise DTypeError(
            f"{subject} has a type that no package takes: "
            f"DLPack's code {element.code}, with {element.bits} bits and {element.lanes} lanes"
        )
    if element.bits < 8 and not flags & _PADDED:
        raise DTypeError(f"{subject} has packed {name} elements, but each must take a byte")

    dtype = numpy_dtype(name)
    shape = tuple(tensor.shape[: tensor.ndim]) if tensor.ndim else ()
    if math.prod(shape) == 0:
        return np.empty(shape, dtype)
    if not tensor.data:
        raise ArgumentError(f"{subject} has a null data pointer")
    strides = (
        tuple(step * dtype.itemsize for step in tensor.strides[: tensor.ndim]) if tensor.strides else None
    )
    interface = {
        "version": 3,
        "data": (tensor.data + tensor.byte_offset, True),
        "typestr": np.dtype(f"u{dtype.itemsize}").str,
        "shape": shape,
        "strides": strides,
    }
    return np.asarray(_Borrowed(capsule, interface)).view(dtype)
