"""Seeds for the targets that read models: the models of our own tests, and the onnx package's node cases.

A small input mutates best, so a model of many nodes is also taken apart. Each part comes as it is, with
constants for inputs so that it folds, and with free dimensions.
"""

import copy
import sys
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parents[1]
LARGEST = 6000
ONNX_TESTS = [
    *(
        f"packager/import/onnx/test_{family}_operators.py"
        for family in ("algebra", "classical", "image", "quantized")
    ),
    *(
        f"packager/import/onnx/test_{family}_operators.py"
        for family in ("recurrent", "selection", "string", "transformer")
    ),
    "packager/import/onnx/test_packed_formats.py",
    "packager/import/onnx/test_random.py",
    "packager/import/test_import_messages.py",
    "conformance/test_control_flow.py",
    "conformance/test_model_files.py",
    "conformance/test_versions.py",
]
TFLITE_TESTS = [
    "packager/import/tflite/test_tflite_operators.py",
    "packager/import/tflite/test_tflite_models.py",
    "packager/import/tflite/test_tflite_signal.py",
]


def collect_from_tests(paths, folder, patches):
    """Runs the tests with some helpers replaced, each test only up to its first use of the product."""
    import backends
    import harness
    import pytest

    def stop(*_, **__):
        pytest.skip()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(harness, "MLPACK", Path(sys.executable))
        patch.setattr(harness.Mlpack, "__call__", stop)
        patch.setattr(backends.Interpreted, "__call__", stop)
        patch.setattr(backends, "compiled", stop)
        for owner, name, value in patches:
            patch.setattr(owner, name, value)
        quiet = [
            "-p",
            "no:terminal",
            "-p",
            "no:cacheprovider",
            "-o",
            "addopts=",
            "-o",
            "tmp_path_retention_policy=all",
        ]
        pytest.main([*(str(TESTS / path) for path in paths), *quiet, f"--basetemp={folder}/tests"])


def with_short_names(model):
    """Models then share their names, so a node or a tensor of one fits into another."""
    from onnx import AttributeProto

    graph = model.graph
    model.ClearField("producer_name")
    graph.name = ""
    for output in graph.output:
        output.ClearField("type")
    if any(attribute.type == AttributeProto.GRAPH for node in graph.node for attribute in node.attribute):
        return model
    names = {"": ""}
    for node in graph.node:
        node.ClearField("name")
        node.input[:] = [names.setdefault(name, f"v{len(names)}") for name in node.input]
        node.output[:] = [names.setdefault(name, f"v{len(names)}") for name in node.output]
    for value in [*graph.input, *graph.output, *graph.initializer]:
        value.name = names.get(value.name, value.name)
    return model


def onnx_forms(model, tensors):
    """`tensors` has values for inputs, by name."""
    from onnx import TensorProto

    def form(is_constant, free=False):
        result = copy.deepcopy(model)
        for value in list(result.graph.input):
            if value.name in tensors and is_constant(tensors[value.name]):
                result.graph.initializer.append(tensors[value.name])
                result.graph.initializer[-1].name = value.name
                result.graph.input.remove(value)
        for value in result.graph.input[:1] if free else ():
            for dim in value.type.tensor_type.shape.dim:
                if dim.dim_value > 1:
                    dim.dim_param = f"n{dim.dim_value % 10}"
        return with_short_names(result).SerializeToString()

    def decides_a_shape(tensor):
        return len(tensor.dims) <= 1 and (tensor.data_type == TensorProto.INT64 or len(tensor.raw_data) <= 32)

    return [form(lambda _: True), form(decides_a_shape), form(decides_a_shape, free=True)]


def onnx_seeds(folder):
    import nodes
    import onnx
    from onnx_cases import SUITES, load_cases

    seeds = []

    def take_apart(_, parts, opset=22, ml_opset=3, **__):
        for part in parts:
            model, feeds, _ = nodes.side_by_side([part], opset, ml_opset)
            seeds.extend(
                onnx_forms(model, {name: onnx.numpy_helper.from_array(x) for name, x in feeds.items()})
            )

    helpers = [(nodes, name, take_apart) for name in ("check_nodes", "run_nodes", "refusal")]
    collect_from_tests(ONNX_TESTS, folder, helpers)
    seeds += [path.read_bytes() for path in folder.rglob("*.onnx") if path.is_file()]

    for case in (case for suite in SUITES for case in load_cases(suite)):
        seeds += onnx_forms(case.model, case.inputs)
    return [seed for seed in seeds if len(seed) <= LARGEST]


def tflite_part(file, node, form):
    """One node of the main subgraph as a model."""
    from ai_edge_litert import schema_py_generated as schema
    from tflite_models import Model

    dtypes = {number: name.lower() for name, number in vars(schema.TensorType).items() if name.isupper()}
    model = Model()
    graph = model.main.table

    def copied(index, is_input):
        tensor = copy.deepcopy(file.subgraphs[0].tensors[index])
        if tensor.buffer:
            tensor.buffer = model.main.buffer(np.asarray(file.buffers[tensor.buffer].data, np.uint8))
        elif (
            is_input and not tensor.isVariable and form == "constant" and dtypes[tensor.type] in np.sctypeDict
        ):
            tensor.buffer = model.main.buffer(np.ones(tensor.shape, dtypes[tensor.type]))
        elif is_input and not tensor.isVariable:
            if form == "free":
                tensor.shapeSignature = [*[-1] * (len(tensor.shape) - 1), *tensor.shape[-1:]]
            graph.inputs.append(len(graph.tensors))
        tensor.name = f"t{len(graph.tensors):x}"
        graph.tensors.append(tensor)
        return len(graph.tensors) - 1

    def listed(indices):
        return [] if indices is None else list(indices)

    part = copy.deepcopy(node)
    part.inputs = [index if index < 0 else copied(index, True) for index in listed(node.inputs)]
    part.outputs = graph.outputs = [copied(index, False) for index in listed(node.outputs)]
    model.file.operatorCodes.append(file.operatorCodes[node.opcodeIndex])
    part.opcodeIndex = 0
    graph.operators.append(part)
    return model


def tflite_seeds(folder):
    import flatbuffers
    import pytest
    import tflite_models
    from ai_edge_litert import schema_py_generated as schema

    def save_only(mlpack, model, *_, **__):
        model.save(mlpack.folder / "model.tflite")
        pytest.skip()

    def packed(file):
        # A field that has its default is written too, so that it can be changed in place.
        builder = flatbuffers.Builder()
        builder.ForceDefaults(True)
        builder.Finish(file.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    collect_from_tests(TFLITE_TESTS, folder, [(tflite_models, "check", save_only)])
    seeds = []
    for path in folder.rglob("*.tflite"):
        if b"TFL3" not in path.read_bytes():
            continue
        file = schema.ModelT.InitFromPackedBuf(path.read_bytes())
        seeds.append(packed(file))
        for node in file.subgraphs[0].operators:
            seeds += [packed(tflite_part(file, node, form).file) for form in ("plain", "constant", "free")]
    return [seed for seed in seeds if len(seed) <= LARGEST]


def generate_seeds(folder):
    """Each takes far longer here than in import alone."""
    return list(onnx_seeds(folder))[::3]


def stream_seeds(folder):
    collect_from_tests(["packager/stream/test_streams.py"], folder, [])
    return [path.read_bytes() for path in folder.rglob("*.onnx") if path.stat().st_size <= LARGEST]


SEEDS = {"onnx": onnx_seeds, "stream": stream_seeds, "tflite": tflite_seeds, "generate": generate_seeds}
