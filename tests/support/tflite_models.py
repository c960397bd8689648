"""Writes TFLite models, and runs them on the two oracles: TensorFlow Lite Micro and LiteRT."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

RESOURCE = "resource"
SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4


@dataclass
class Tensor:
    index: int
    shape: tuple
    dtype: str
    quantization: tuple | None  # (scale or scales, zero point[, axis])


class Graph:
    """One subgraph. Tensors are named by their indices unless given a name."""

    def __init__(self, model):
        self.model = model
        self.index = len(model.file.subgraphs)
        self.table = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        model.file.subgraphs.append(self.table)

    def tensor(self, shape, dtype="float32", quantization=None, name=None, **fields):
        index = len(self.table.tensors)
        kind = getattr(schema.TensorType, dtype.upper())
        table = schema.TensorT(shape=list(shape), type=kind, name=name or f"t{index}", **fields)
        if quantization:
            scale, zero, axis = (*quantization, 0)[:3]
            scales = np.atleast_1d(scale).tolist()
            table.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=[zero] * len(scales), quantizedDimension=axis
            )
        self.table.tensors.append(table)
        return Tensor(index, tuple(shape), dtype, quantization)

    def input(self, *description, **fields):
        tensor = self.tensor(*description, **fields)
        self.table.inputs.append(tensor.index)
        return tensor

    def output(self, *tensors):
        self.table.outputs += [tensor.index for tensor in tensors]

    def buffer(self, array):
        self.model.file.buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))
        return len(self.model.file.buffers) - 1

    def constant(self, array, quantization=None):
        """Python's integers become int32."""
        array = array if isinstance(array, np.ndarray | np.generic) else np.array(array, np.int32)
        return self.tensor(array.shape, array.dtype.name, quantization, buffer=self.buffer(array))

    def node(self, name, inputs, outputs, options=None, custom=None, **fields):
        """`options` is the name of the table without its "Options". Gives the first output."""
        code = schema.BuiltinOperator.CUSTOM if custom is not None else getattr(schema.BuiltinOperator, name)
        version = 2 if name == "BROADCAST_TO" else 1  # its first
        codes = self.model.file.operatorCodes
        codes.append(
            schema.OperatorCodeT(min(code, 127), name if custom is not None else None, version, code)
        )
        given = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in inputs]
        table = schema.OperatorT(
            opcodeIndex=len(codes) - 1,
            inputs=[-1 if x is None else x.index for x in given],
            outputs=[x.index for x in outputs],
            customOptions=list(custom) if custom else None,
        )
        if options:
            table.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            table.builtinOptions = getattr(schema, f"{options}OptionsT")(**fields)
        self.table.operators.append(table)
        return outputs[0] if outputs else None

    def apply(self, name, inputs, shape=None, dtype=None, quantization=None, **options):
        """A node with one result, which is like the first input where nothing else is said."""
        like = next(x for x in inputs if isinstance(x, Tensor))
        if quantization is None and dtype is None:
            quantization = like.quantization
        result = self.tensor(like.shape if shape is None else shape, dtype or like.dtype, quantization)
        return self.node(name, inputs, [result], **options)

    def give(self, *arguments, **options):
        """apply(), as an output that is named for its operator."""
        result = self.apply(*arguments, **options)
        self.table.tensors[result.index].name = f"{arguments[0]}_{len(self.table.outputs)}"
        self.output(result)
        return result


class Model:
    def __init__(self):
        self.file = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
        self.main = Graph(self)

    def sign(self, key, graph, inputs, outputs):
        def named(names, indices):
            return [schema.TensorMapT(name, index) for name, index in zip(names, indices, strict=True)]

        signature = schema.SignatureDefT(
            named(inputs, graph.table.inputs), named(outputs, graph.table.outputs), key, graph.index
        )
        self.file.signatureDefs = [*(self.file.signatureDefs or []), signature]

    def save(self, path):
        builder = flatbuffers.Builder()
        builder.Finish(self.file.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return path


def signal_node(graph, name, inputs, results, **options):
    """`results` has a shape and a type for each."""
    outputs = [graph.tensor(*result) for result in results]
    graph.node(f"Signal{name}", inputs, outputs, custom=bytes(flexbuffers.Dumps(options)))
    graph.output(*outputs)


def random_array(random, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return random.uniform(-1, 1, shape).astype(dtype)
    if dtype.itemsize > 2 or dtype.kind == "b":
        return random.integers(0, 2, shape).astype(dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def micro(path):
    """A function from a list of inputs to a list of outputs, which keeps state between calls."""
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    interpreter = runtime.Interpreter.from_file(str(path), arena_size=16 << 20)
    count = schema.Model.GetRootAs(path.read_bytes()).Subgraphs(0).OutputsLength()

    def call(inputs):
        for index, array in enumerate(inputs):
            interpreter.set_input(array, index)
        interpreter.invoke()
        return [interpreter.get_output(index).copy() for index in range(count)]

    return call


def lite(path, kernels=litert.OpResolverType.BUILTIN_REF):
    """The same for LiteRT, by default with its reference kernels."""
    interpreter = litert.Interpreter(str(path), experimental_op_resolver_type=kernels, num_threads=1)
    interpreter.allocate_tensors()

    def call(inputs):
        for detail, array in zip(interpreter.get_input_details(), inputs, strict=True):
            if tuple(detail["shape"]) != array.shape:
                interpreter.resize_tensor_input(detail["index"], array.shape)
                interpreter.allocate_tensors()
        for detail, array in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(detail["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]

    return call


def optimised(path):
    return lite(path, litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


def xnnpack(path):
    """LiteRT as it runs by default. Only this knows MediaPipe's transposed convolution."""
    return lite(path, litert.OpResolverType.AUTO)


def check(mlpack, model, oracle, *flags, calls=4, tolerance=1e-5, steps=0, make=random_array):
    """Requires that a package gives what the oracle does over consecutive calls of one instance.

    The oracle's results become the package's test vectors, which `mlpack verify` then runs. Integers must be
    equal unless `steps` is given: then the calls are separate, and may differ by that much."""
    path = model.save(mlpack.folder / "model.tflite") if isinstance(model, Model) else model
    file = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    graph = file.subgraphs[0]
    names = {index: tensor.name.decode() for index, tensor in enumerate(graph.tensors)}
    for signature in file.signatureDefs or []:
        names |= {entry.tensorIndex: entry.name.decode() for entry in signature.inputs + signature.outputs}
    dtypes = {number: name.lower() for name, number in vars(schema.TensorType).items() if name.isupper()}

    random = np.random.default_rng(0)
    reference = oracle(path)
    examples = []
    for _ in range(calls):
        inputs = [make(random, graph.tensors[i].shape, dtypes[graph.tensors[i].type]) for i in graph.inputs]
        given = dict(zip([names[i] for i in graph.inputs], inputs, strict=True))
        examples.append((given, dict(zip([names[i] for i in graph.outputs], reference(inputs), strict=True))))

    if steps:
        package = mlpack.build(path, *flags)
        for given, wanted in examples:
            for name, got in mlpack.run(package, given).items():
                np.testing.assert_allclose(got.astype(int), wanted[name], rtol=0, atol=steps, err_msg=name)
        return package
    vectors = []
    for index, (given, wanted) in enumerate(examples):
        np.savez(mlpack.folder / f"call_{index}.npz", **given, **wanted)
        vectors += ["--test-vector", f"call_{index}.npz"]
    package = mlpack.build(path, *flags, *vectors, "--test-tolerance", tolerance, every_variant=True)
    assert len(mlpack.manifest(package)["tests"]) == calls
    mlpack("verify", package)
    return package
