"""An oracle for long sequences, in which a few tokens amplify float32's rounding a hundredfold.

There ONNX Runtime is itself further from the true result than the tolerance, so it cannot be the oracle.
"""

import numpy as np
import onnx
import scipy.special
from harness import TOLERANCE, onnx_runtime
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun


class Erf(OpRun):
    """The evaluator's own is slow."""

    def _run(self, x):
        return (scipy.special.erf(x),)


def wide(array):
    return array.astype(np.float64) if array.dtype == np.float32 else array


def in_float64(path, inputs):
    model = onnx.load(path)
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    for tensor in [*model.graph.initializer, *(one.t for one in attributes if one.HasField("t"))]:
        tensor.CopyFrom(numpy_helper.from_array(wide(numpy_helper.to_array(tensor)), tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == onnx.TensorProto.FLOAT:
            attribute.i = onnx.TensorProto.DOUBLE
    evaluator = ReferenceEvaluator(model, new_ops=[Erf])
    outputs = evaluator.run(None, {name: wide(array) for name, array in inputs.items()})
    return dict(zip(evaluator.output_names, outputs, strict=True))


def assert_near_float64(actual, path, inputs):
    """99 tokens in 100 are within the tolerance, and the worst is not far beyond ONNX Runtime's worst."""
    exact, peer = in_float64(path, inputs), onnx_runtime(path, inputs)
    assert list(actual) == list(exact)
    for name, wanted in exact.items():
        assert (actual[name].dtype, actual[name].shape) == (np.float32, wanted.shape), name
        error, peers_error = (np.abs(y[name] - wanted).max(-1) for y in (actual, peer))
        usual = TOLERANCE * np.abs(wanted).max()
        assert np.mean(error > usual) < 0.01, name
        assert error.max() <= max(usual, 5 * peers_error.max()), name
