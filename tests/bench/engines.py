"""mlpack and its peers behind one interface, each through its public C API and timed by timing.c.

Every engine reads the same input buffers, and writes to outputs that were allocated beforehand. Nothing is
freed: a process measures one model and ends.
"""

import ctypes
import functools
import importlib.util
import time
from ctypes import byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import BUILD
from mlpack_aot import _abi as abi
from onnx.helper import np_dtype_to_tensor_dtype


class Declined(Exception):
    """An engine is not installed, or cannot run a model."""


@dataclass
class Workload:
    model: Path
    samples: list[dict[str, np.ndarray]]  # the inputs of consecutive calls
    expected: list[dict[str, np.ndarray]]  # ONNX Runtime's outputs for them, with its rewrites off


def aligned(array):
    """A copy that starts on a cache line."""
    space = np.empty(array.nbytes + 64, np.uint8)
    copy = space[-space.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def extents(array):
    return (c_int64 * array.ndim)(*array.shape)


def wheel_library(package, pattern):
    """Opens a shared library of an installed Python package, without importing the package."""
    spec = importlib.util.find_spec(package)
    if spec is None:
        raise Declined("not installed")
    return ctypes.CDLL(str(next(Path(spec.origin).parent.glob(pattern))))


class Call(ctypes.Structure):
    _fields_ = (("function", c_void_p), ("arguments", c_void_p * 8))


@functools.cache
def timing():
    library = ctypes.CDLL(str(BUILD / "lib/libmlpk_bench_timing.so"))
    library.bench_time.restype = c_double
    library.bench_time.argtypes = (c_void_p, c_void_p, c_size_t, c_size_t, c_size_t, c_int)
    return library


def peak(variant, clock):
    """One reading of the core's floating-point operations a second, on the registers of a variant."""
    registers = (
        "avx512" if variant.startswith("avx512") else "avx2" if variant.startswith("avx") else "baseline"
    )
    function = getattr(timing(), f"bench_peak_{registers}")
    function.restype = c_double
    return function(clock)


class Engine:
    """A subclass opens the model, then gives `prepare` its entry point and the arguments of each sample."""

    def __init__(self, workload):
        self.outputs = {name: aligned(np.zeros_like(array)) for name, array in workload.expected[0].items()}
        self.next = 0

    def prepare(self, adapter, function, arguments):
        self.adapter = adapter
        self.arguments = arguments  # keeps what the ring points to alive
        self.ring = (Call * len(arguments))()
        for call, values in zip(self.ring, arguments, strict=True):
            call.function = ctypes.cast(function, c_void_p)
            for index, value in enumerate(values):
                call.arguments[index] = ctypes.cast(value, c_void_p)

    def seconds(self, calls, clock=time.CLOCK_MONOTONIC):
        """The time of one call, as the mean of consecutive ones on the next samples."""
        total = timing().bench_time(self.adapter, self.ring, len(self.ring), self.next, calls, clock)
        if total < 0:
            raise Declined(self.last_error())
        self.next = (self.next + calls) % len(self.ring)
        return total / calls

    def last_error(self):
        return "a call failed"


class Mlpack(Engine):
    """Whole calls by name through the loader, with its checks of count, type and shape."""

    TYPE_CODES = {"i": 0, "u": 1, "f": 2, "b": 6}

    def __init__(self, workload, threads, package, variant=None):
        super().__init__(workload)
        self.library = loader = ctypes.CDLL(str(BUILD / "lib/libmlpk_loader.so"))
        abi.declare(loader)
        opened = ctypes.POINTER(abi.mlpk_package)()
        runner = ctypes.POINTER(abi.mlpk_runner)()
        options = abi.mlpk_options(threads=threads, variant=variant and variant.encode())
        if loader.mlpk_open(bytes(package), None, byref(opened)) or loader.mlpk_runner_create(
            opened, byref(options), byref(runner)
        ):
            raise Declined(self.last_error())
        self.variant = loader.mlpk_runner_variant(runner).decode()

        function = loader.mlpk_package_function(opened, 0).contents
        names = [function.inputs[index].name.decode() for index in range(function.input_count)]
        self.tensors = []
        outputs = self.values(self.outputs.values())
        inputs = [self.values([sample[name] for name in names]) for sample in workload.samples]
        name = c_char_p(b"predict")
        arguments = [(runner, name, values, len(values), outputs, len(outputs)) for values in inputs]
        self.prepare(timing().bench_mlpack, loader.mlpk_runner_call, arguments)

    def values(self, arrays):
        values = (abi.mlpk_value * len(arrays))()
        for value, array in zip(values, arrays, strict=True):
            dtype = abi.mlpk_dtype(self.TYPE_CODES[array.dtype.kind], 8 * array.itemsize, 1)
            device = abi.mlpk_device_type.MLPK_DEVICE_CPU
            self.tensors.append(
                abi.mlpk_tensor(array.ctypes.data, device, 0, array.ndim, dtype, extents(array))
            )
            value.kind = abi.mlpk_value_kind.MLPK_VALUE_TENSOR
            value.pointer = ctypes.addressof(self.tensors[-1])
        return values

    def last_error(self):
        return self.library.mlpk_last_error().decode()


class OnnxRuntime(Engine):
    """With all graph optimisations, also the one that drops idle quantisations; else its defaults."""

    # The wheel has the library but not its header. These are positions in version 5 of the OrtApi table,
    # which later versions only append to.
    POSITIONS = {
        "GetErrorMessage": 2,
        "CreateEnv": 3,
        "CreateSession": 7,
        "Run": 9,
        "CreateSessionOptions": 10,
        "SetSessionGraphOptimizationLevel": 23,
        "SetIntraOpNumThreads": 24,
        "CreateTensorWithDataAsOrtValue": 49,
        "CreateCpuMemoryInfo": 69,
        "AddSessionConfigEntry": 130,
    }
    LOG_ERRORS = 3
    ENABLE_ALL = 99

    def __init__(self, workload, threads):
        super().__init__(workload)
        library = wheel_library("onnxruntime", "capi/libonnxruntime.so*")
        library.OrtGetApiBase.restype = ctypes.POINTER(ctypes.CFUNCTYPE(ctypes.POINTER(c_void_p), c_int))
        self.table = library.OrtGetApiBase()[0](5)

        environment = self.create("CreateEnv", self.LOG_ERRORS, b"bench")
        options = self.create("CreateSessionOptions")
        self.call("SetSessionGraphOptimizationLevel", options, self.ENABLE_ALL)
        self.call("SetIntraOpNumThreads", options, threads)
        self.call("AddSessionConfigEntry", options, b"session.enable_quant_qdq_cleanup", b"1")
        start = time.perf_counter()
        session = self.create("CreateSession", environment, bytes(workload.model), options)
        self.open_seconds = time.perf_counter() - start

        self.memory = self.create("CreateCpuMemoryInfo", 0, 0)
        output_names, outputs = self.values(self.outputs)
        arguments = [
            (session, None, *self.values(sample), len(sample), output_names, len(outputs), outputs)
            for sample in workload.samples
        ]
        self.prepare(timing().bench_onnxruntime, self.table[self.POSITIONS["Run"]], arguments)

    def function(self, name, result):
        return ctypes.CFUNCTYPE(result)(self.table[self.POSITIONS[name]])

    def call(self, name, *arguments):
        if status := self.function(name, c_void_p)(*arguments):
            raise Declined(self.function("GetErrorMessage", c_char_p)(c_void_p(status)).decode())

    def create(self, name, *arguments):
        handle = c_void_p()
        self.call(name, *arguments, byref(handle))
        return handle

    def values(self, arrays):
        names = (c_char_p * len(arrays))(*(name.encode() for name in arrays))
        return names, (c_void_p * len(arrays))(*map(self.tensor, arrays.values()))

    def tensor(self, array):
        data = c_void_p(array.ctypes.data), c_size_t(array.nbytes)
        kind = extents(array), c_size_t(array.ndim), np_dtype_to_tensor_dtype(array.dtype)
        return self.create("CreateTensorWithDataAsOrtValue", self.memory, *data, *kind)


class OpenVino(Engine):
    """Tuned for latency, and held to a precision. With none it picks bfloat16 where the CPU has it."""

    ELEMENT_TYPES = {"bool": 1, "float16": 3, "float32": 4, "float64": 5, "int32": 9, "int64": 10}

    class Shape(ctypes.Structure):
        _fields_ = (("rank", c_int64), ("dims", ctypes.POINTER(c_int64)))

    def __init__(self, workload, threads, precision="f32"):
        super().__init__(workload)
        self.library = wheel_library("openvino", "libs/libopenvino_c.so*")
        self.library.ov_get_last_err_msg.restype = c_char_p
        properties = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": str(threads),
            "ENABLE_CPU_PINNING": "NO",
        } | ({"INFERENCE_PRECISION_HINT": precision} if precision else {})
        words = [word.encode() for pair in properties.items() for word in pair]
        core, model = self.create("ov_core_create"), c_void_p()
        source = bytes(workload.model), b"CPU"
        self.call(
            "ov_core_compile_model_from_file", core, *source, c_size_t(len(words)), byref(model), *words
        )
        requests = [(self.request(model, sample | self.outputs),) for sample in workload.samples]
        self.prepare(timing().bench_openvino, self.library.ov_infer_request_infer, requests)

    def call(self, name, *arguments):
        if getattr(self.library, name)(*arguments) != 0:
            raise Declined(self.last_error())

    def create(self, name, *arguments):
        handle = c_void_p()
        self.call(name, *arguments, byref(handle))
        return handle

    def request(self, model, arrays):
        request = self.create("ov_compiled_model_create_infer_request", model)
        for name, array in arrays.items():
            kind = self.ELEMENT_TYPES[array.dtype.name], self.Shape(array.ndim, extents(array))
            tensor = self.create("ov_tensor_create_from_host_ptr", *kind, c_void_p(array.ctypes.data))
            self.call("ov_infer_request_set_tensor", request, name.encode(), tensor)
        return request

    def last_error(self):
        """Without the source locations that come first."""
        lines = (self.library.ov_get_last_err_msg() or b"a call failed").decode().splitlines()
        return "\n".join(line for line in lines if not line.startswith(("Exception from", "Check '")))
