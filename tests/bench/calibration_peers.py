"""The outputs of a float model of batch 1 once a peer has quantised it, under each of its settings."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.quantization import (
    CalibrationMethod,
    QuantFormat,
    QuantType,
    quant_pre_process,
    quantize_static,
)
from static_quantization import Rows


def each_row(inputs):
    return list(iter(Rows(inputs).get_next, None))


def joined(results):
    return [np.concatenate(output) for output in zip(*results, strict=True)]


def onnx_outputs(model, inputs):
    onnxruntime.set_default_logger_severity(3)
    session = onnxruntime.InferenceSession(model)
    return joined(session.run(None, row) for row in each_row(inputs))


def onnx_runtime(model, calibration, judged):
    """With a scale for each channel. Its defaults quantise every operator, which ruins some models."""
    methods = (CalibrationMethod.MinMax, CalibrationMethod.Percentile)
    with tempfile.TemporaryDirectory() as folder:
        prepared, quantised = Path(folder) / "prepared.onnx", Path(folder) / "quantised.onnx"
        quant_pre_process(model, prepared, skip_symbolic_shape=True)
        for method, operators in itertools.product(methods, (None, ["Conv", "MatMul", "Gemm"])):
            quantize_static(
                prepared,
                quantised,
                Rows(calibration),
                QuantFormat.QDQ,
                operators,
                per_channel=True,
                activation_type=QuantType.QUInt8,
                calibrate_method=method,
                extra_options={"CalibStridedMinMax": 5},  # or it would hold every tensor of every sample
            )
            yield f"{method.name}, {'products' if operators else 'all'}", onnx_outputs(quantised, judged)


def nncf(model, calibration, judged):
    """On OpenVINO's own graph, where it has all its algorithms. What stays in floats runs in float32."""
    import nncf as library
    import openvino
    from openvino.passes import ConstantFolding, Manager

    def folded():
        """It fails on a lookup with constant indices."""
        graph, passes = core.read_model(model), Manager()
        passes.register_pass(ConstantFolding())
        passes.run_passes(graph)
        return graph

    core = openvino.Core()
    rows = each_row(calibration)
    has_attention = sum(node.get_type_name() == "Softmax" for node in core.read_model(model).get_ops()) > 1
    settings = {"mixed": {"preset": library.QuantizationPreset.MIXED}, "default": {}}
    if has_attention:
        settings["transformer"] = {"model_type": library.ModelType.TRANSFORMER}
    for name, options in settings.items():
        quantised = library.quantize(folded(), library.Dataset(rows), subset_size=len(rows), **options)
        compiled = core.compile_model(quantised, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        yield name, joined(compiled(row).to_tuple() for row in each_row(judged))


PEERS = {"ONNX Runtime": onnx_runtime, "NNCF": nncf}
