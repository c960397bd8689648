"""DequantizePacked in each of GGUF's formats, against ONNX's reference."""

import numpy as np
import pytest
from nodes import Data, check_nodes, const, node, reference, refusal
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

WITH_CODEBOOKS = ("gguf:iq1", "gguf:iq2", "gguf:iq3")


def packed(name, wrap):
    """Of random bytes whose scales are finite."""
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    data = Data().integers(0, 256, 6 * size, dtype=np.uint8)
    data[1::2] &= 0xBF
    if size % 2:
        data[::size] = 120 + np.arange(6)
    return node("DequantizePacked", wrap(data), format=name, shape=[3, 2 * elements])


@pytest.mark.parametrize("wrap", [np.asarray, const], ids=["input", "constant"])
def test_formats(mlpack, wrap):
    nodes = [packed(name, wrap) for name in GGUF_FORMATS if not name.startswith(WITH_CODEBOOKS)]
    assert len(nodes) == 20
    check_nodes(mlpack, nodes, opset=29, tolerance=1e-6, oracle=reference)


def test_a_format_with_a_codebook_is_refused(mlpack):
    assert "gguf:iq2_xs" in refusal(mlpack, [packed("gguf:iq2_xs", const)], opset=29)
