"""QDQ files as ONNX Runtime's `quantize_static` writes them, with a scale for each channel.

Activations are unsigned, and the graph is optimised first: ONNX Runtime runs them fastest so.
"""

from onnxruntime.quantization import (
    CalibrationDataReader,
    QuantFormat,
    QuantType,
    quant_pre_process,
    quantize_static,
)


class Rows(CalibrationDataReader):
    def __init__(self, inputs):
        self.inputs = inputs
        self.set_range(0, len(self))

    def __len__(self):
        return len(next(iter(self.inputs.values())))

    def set_range(self, start_index, end_index):
        rows = range(start_index, end_index)
        self.rows = ({name: array[i : i + 1] for name, array in self.inputs.items()} for i in rows)

    def get_next(self):
        return next(self.rows, None)


def quantize(path, inputs):
    """Replaces a float model of batch 1. `inputs` has the rows to calibrate with."""
    quant_pre_process(path, path, skip_symbolic_shape=True)
    quantize_static(
        path, path, Rows(inputs), QuantFormat.QDQ, per_channel=True, activation_type=QuantType.QUInt8
    )
