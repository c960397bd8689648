"""TVM and IREE as peers: each with its default pipeline for this CPU, with no tuning, on one thread.

Unlike those of engines.py, their calls are made from Python, which adds microseconds to each.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from engines import Declined, Engine


class CompiledPeer(Engine):
    """A subclass has compile(workload), which gives a function of no arguments for each sample."""

    PACKAGE = ""

    def __init__(self, workload, threads):
        super().__init__(workload)
        if importlib.util.find_spec(self.PACKAGE) is None:
            raise Declined("not installed")
        if threads > 1:
            raise Declined("measured on one thread only")
        try:
            self.calls = self.compile(workload)
            self.calls[0]()
        except Exception as error:  # they refuse models with errors of every type
            raise Declined(f"{type(error).__name__}: {error}") from error

    def seconds(self, calls, clock=time.CLOCK_MONOTONIC):
        start = time.clock_gettime(clock)
        for _ in range(calls):
            result = self.calls[self.next]()
            self.next = (self.next + 1) % len(self.calls)
        total = time.clock_gettime(clock) - start
        self.outputs = dict(zip(self.outputs, self.arrays(result), strict=True))
        return total / calls


class Tvm(CompiledPeer):
    PACKAGE = "tvm"

    def compile(self, workload):
        os.environ |= {"TVM_NUM_THREADS": "1", "TVM_BIND_THREADS": "0"}
        sys.modules.setdefault("torch", None)  # or TVM imports it, which takes seconds
        import tvm
        from tvm import relax
        from tvm.relax.frontend.onnx import from_onnx

        shapes = {name: list(array.shape) for name, array in workload.samples[0].items()}
        module = relax.transform.DecomposeOpsForInference()(from_onnx(onnx.load(workload.model), shapes))
        target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
        executable = tvm.compile(module, target, relax_pipeline=relax.get_default_pipeline(target))
        self.machine = relax.VirtualMachine(executable, tvm.cpu())
        main = self.machine["main"]
        samples = [[tvm.runtime.tensor(array) for array in sample.values()] for sample in workload.samples]
        return [lambda tensors=tensors: main(*tensors) for tensors in samples]

    def arrays(self, result):
        return [tensor.numpy() for tensor in ([result] if len(self.outputs) == 1 else result)]


class Iree(CompiledPeer):
    PACKAGE = "iree"
    FLAGS = (
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=host",
        "--iree-opt-level=O3",
        "--iree-opt-data-tiling",
    )

    def compile(self, workload):
        from iree import runtime

        with tempfile.TemporaryDirectory() as folder:
            source, compiled = Path(folder, "model.mlir"), Path(folder, "model.vmfb")
            self.tool("iree-import-onnx", workload.model, "--opset-version", "17", "-o", source)
            self.tool("iree-compile", source, *self.FLAGS, "-o", compiled)
            context = runtime.SystemContext(config=runtime.Config("local-sync"))
            module = runtime.VmModule.copy_buffer(context.instance, compiled.read_bytes())
        context.add_vm_module(module)
        main = module.lookup_function(next(name for name in module.function_names if "$" not in name))

        def bind(sample):
            inputs = runtime.VmVariantList(len(sample))
            for array in sample.values():
                inputs.push_ref(runtime.asdevicearray(context.config.device, array)._buffer_view)

            def call():
                results = runtime.VmVariantList(len(self.outputs))
                context.vm_context.invoke(main, inputs, results)
                return results

            return call

        self.device = context.config.device
        return [bind(sample) for sample in workload.samples]

    @staticmethod
    def tool(name, *arguments):
        command = [Path(sys.executable).with_name(name), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=1200, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"{name}: {done.stderr.rpartition('error: ')[2] or done.returncode}")

    def arrays(self, result):
        from iree import runtime

        views = [result.get_as_object(index, runtime.HalBufferView) for index in range(len(result))]
        return [np.array(runtime.DeviceArray(self.device, view).to_host()) for view in views]
