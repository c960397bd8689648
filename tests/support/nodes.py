"""Single ONNX nodes with their inputs. A test puts many side by side in one model, and so builds once."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from harness import assert_agree, onnx_runtime
from onnx import helper, numpy_helper

ML = "ai.onnx.ml"
MICROSOFT = "com.microsoft"
ONE_VARIANT = ("--target", "native")  # the only one that would run, in a third of the time


@dataclass
class Input:
    array: np.ndarray
    constant: bool = False
    free_axes: tuple = ()


@dataclass
class Node:
    op: str
    inputs: list
    outputs: tuple
    domain: str
    attributes: dict = field(default_factory=dict)


def const(values, dtype=None):
    """An initialiser. Python's floats become float32."""
    array = np.asarray(values, dtype)
    from_python = dtype is None and not isinstance(values, np.ndarray | np.generic)
    return Input(array.astype(np.float32) if from_python and array.dtype.kind == "f" else array, True)


def free(array, *axes):
    """An input whose sizes on these axes are free. Equal sizes share a dimension, with room to spare."""
    return Input(array, free_axes=axes)


def node(op, *inputs, outputs=1, domain="", **attributes):
    """An array is an input of the model, and None is left out. `outputs` is a count, or their positions."""
    given = [x if x is None or isinstance(x, Input) else Input(np.asarray(x)) for x in inputs]
    return Node(op, given, tuple(range(outputs)) if isinstance(outputs, int) else outputs, domain, attributes)


class Data:
    """Seeded arrays."""

    def __init__(self):
        self.generator = np.random.default_rng(0)

    def normal(self, *shape, scale=1.0, dtype=np.float32):
        return np.asarray(self.generator.standard_normal(shape) * scale, dtype)

    def uniform(self, low, high, *shape):
        return np.asarray(self.generator.uniform(low, high, shape), np.float32)

    def integers(self, low, high, *shape, dtype=np.int64):
        return np.asarray(self.generator.integers(low, high, shape), dtype)


def side_by_side(nodes, opset, ml_opset=3):
    """The model, its inputs by name, and the flags that give its free dimensions their ranges."""
    graph = helper.make_graph([], "nodes", [], [])
    feeds, sizes = {}, set()
    for number, each in enumerate(nodes):
        prefix = f"{each.op}_{number}"
        names = ["" if x is None else f"{prefix}_in{i}" for i, x in enumerate(each.inputs)]
        for name, x in zip(names, each.inputs, strict=True):
            if x is None:
                continue
            if x.constant:
                graph.initializer.append(numpy_helper.from_array(x.array, name))
                continue
            shape = [f"n{size}" if axis in x.free_axes else size for axis, size in enumerate(x.array.shape)]
            sizes.update(x.array.shape[axis] for axis in x.free_axes)
            element = helper.np_dtype_to_tensor_dtype(x.array.dtype)
            graph.input.append(helper.make_tensor_value_info(name, element, shape))
            feeds[name] = x.array
        results = [f"{prefix}_out{i}" if i in each.outputs else "" for i in range(max(each.outputs) + 1)]
        graph.node.append(helper.make_node(each.op, names, results, prefix, domain=each.domain))
        graph.node[-1].attribute.extend(helper.make_attribute(*item) for item in each.attributes.items())
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in results if name)
    versions = {"": opset, ML: ml_opset, MICROSOFT: 1}
    opsets = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
    flags = [word for size in sorted(sizes) for word in ("--dim", f"n{size}={min(size, 1)}..{size + 3}")]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds, flags


def run_nodes(mlpack, nodes, opset=22, ml_opset=3):
    """The outputs of all nodes, in order."""
    model, feeds, flags = side_by_side(nodes, opset, ml_opset)
    return mlpack.run(mlpack.build(model, *flags, *ONE_VARIANT), feeds)


def check_nodes(mlpack, nodes, opset=22, ml_opset=3, tolerance=1e-5, oracle=onnx_runtime):
    model, feeds, _ = side_by_side(nodes, opset, ml_opset)
    assert_agree(run_nodes(mlpack, nodes, opset, ml_opset), oracle(model, feeds), tolerance)


def reference(model, feeds):
    """The outputs of ONNX's reference evaluator, for what ONNX Runtime lacks."""
    from onnx.reference import ReferenceEvaluator  # slow to import

    evaluator = ReferenceEvaluator(model)
    return dict(zip(evaluator.output_names, evaluator.run(None, feeds), strict=True))


def refusal(mlpack, nodes, opset=22, ml_opset=3):
    """What a build that must fail says."""
    model, _, flags = side_by_side(nodes, opset, ml_opset)
    return mlpack("build", mlpack.save(model), *flags, status=1).stderr
