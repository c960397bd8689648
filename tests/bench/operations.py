"""Counts a model's arithmetic by the textbook, so that the count depends on no engine's algorithms."""

import json
import tempfile
from math import prod
from pathlib import Path

import onnxruntime


def recurrent(inputs, _):
    return prod(inputs[0][:2]) * (prod(inputs[1]) + prod(inputs[2]))


# From the shapes of a node's inputs and of its first output.
MULTIPLY_ADDS = {
    "Conv": lambda inputs, output: prod(output) * prod(inputs[1][1:]),
    "ConvTranspose": lambda inputs, _: prod(inputs[0]) * prod(inputs[1][1:]),
    "MatMul": lambda inputs, output: prod(output) * inputs[0][-1],
    "Gemm": lambda inputs, output: prod(inputs[0]) * output[1],
    "GRU": recurrent,
    "LSTM": recurrent,
    "RNN": recurrent,
}


def shapes(described):
    """The profile describes each tensor as {type: shape}."""
    return [shape for tensor in described for shape in tensor.values()]


def run_and_count(model, samples):
    """The outputs for each sample, and the floating-point operations in the products of one call.

    Both come from ONNX Runtime with its rewrites off. Its profile has the shapes that every node really saw.
    """
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.enable_profiling = True
        options.profile_file_prefix = f"{folder}/profile"
        options.add_session_config_entry("session.disable_prepacking", "1")  # or weights have no shapes
        session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
        session.run(None, samples[0])
        events = json.loads(Path(session.end_profiling()).read_text())

    nodes = [event["args"] for event in events if "input_type_shape" in event["args"]]
    multiply_adds = sum(
        count(shapes(node["input_type_shape"]), shapes(node["output_type_shape"])[0])
        for node in nodes
        if (count := MULTIPLY_ADDS.get(node["op_name"]))
    )
    names = [output.name for output in session.get_outputs()]
    outputs = [dict(zip(names, session.run(names, sample), strict=True)) for sample in samples]
    return outputs, 2 * multiply_adds
