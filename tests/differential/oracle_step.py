"""One node in ONNX Runtime, with all of its operands as inputs, so that a caller can change any of them."""

import numpy as np
import onnxruntime
from harness import onnx_session
from onnx import helper

# The positions of the operands and the zero points of the operators that multiply bytes.
BYTE_PRODUCTS = {
    "MatMulInteger": (0, 1, 2, 3),
    "ConvInteger": (0, 1, 2, 3),
    "QLinearMatMul": (0, 2, 3, 5, 7),
    "QLinearConv": (0, 2, 3, 5, 7),
}
QUIETLY = onnxruntime.RunOptions()
QUIETLY.log_severity_level = 4


def model_of(graph, opset):
    domains = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=domains, ir_version=10)


def flip_sign_bit(array, dtype):
    return np.asarray(array.view(np.uint8) ^ np.uint8(128)).view(dtype)


class Step:
    """step(arrays) gives the node's results as a list. An absent operand is None."""

    def __init__(self, node, opset):
        self.node, self.opset, self.op = node, opset, node.op_type
        self.attributes = {one.name: helper.get_attribute_value(one) for one in node.attribute}
        self.session = None

    def changed(self, op=None, outputs=None, **attributes):
        """A step with another operator, or with some other attributes."""
        kept = {} if op else self.attributes
        results = outputs or self.node.output
        return Step(helper.make_node(op or self.op, [], results, **kept | attributes), self.opset)

    def __call__(self, arrays):
        if self.op == "Resize" and arrays[0].ndim == 3:
            # ONNX Runtime would interpolate along the batch and the channels too, and so spread a NaN there.
            x, _, *sizes = arrays
            sizes = [one if one is None else np.insert(one, 2, 1) for one in sizes]
            return [self.run([x[:, :, None], None, *sizes])[0][:, :, 0]]
        if self.op not in BYTE_PRODUCTS:
            return self.run(arrays)
        # ONNX Runtime's products of uint8 and int8 saturate on AVX2, and those of two uint8 are exact. Adding
        # 128 to an operand and to its zero point changes no difference between them.
        signed = [i for i in BYTE_PRODUCTS[self.op] if arrays[i].dtype == np.int8]
        [y] = self.run([flip_sign_bit(x, np.uint8) if i in signed else x for i, x in enumerate(arrays)])
        return [flip_sign_bit(y, np.int8) if 7 in signed else y]

    def run(self, arrays):
        names = ["" if x is None else f"operand_{i}" for i, x in enumerate(arrays)]
        given = {name: np.asarray(x) for name, x in zip(names, arrays, strict=True) if name}
        if self.session is None:
            node = helper.make_node(self.op, names, self.node.output, domain=self.node.domain)
            node.attribute.extend(self.node.attribute)
            inputs = [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)
                for name, x in given.items()
            ]
            outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
            graph = helper.make_graph([node], "step", inputs, outputs)
            self.session = onnx_session(model_of(graph, self.opset))
        return self.session.run(None, given, QUIETLY)
