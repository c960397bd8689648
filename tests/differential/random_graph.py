"""A graph that grows a node at a time. ONNX Runtime runs each new node on samples, which gives its shapes,
and the ranges for quantising it. A layer that does not fit what is there is taken back."""

from dataclasses import dataclass

import numpy as np
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors
from oracle_step import Step, model_of
from random_inputs import random_input

REFUSALS = (errors.Fail, errors.InvalidArgument, errors.InvalidGraph, errors.NotImplemented)


class Unfit(Exception):
    pass


def require(condition):
    if not condition:
        raise Unfit


@dataclass(eq=False)
class Value:
    name: str
    samples: list  # with the free sizes at their least, between, and at their greatest

    @property
    def shape(self):
        """A free size is a tuple."""
        sizes = zip(*(x.shape for x in self.samples), strict=True)
        return tuple(each[0] if len(set(each)) == 1 else each for each in sizes)

    @property
    def rank(self):
        return self.samples[0].ndim

    def least(self, axis):
        return self.samples[0].shape[axis]

    def fixed(self, axis):
        require(isinstance(self.shape[axis], int))
        return self.shape[axis]


class Graph:
    def __init__(self, random, opset, most_elements):
        self.random, self.opset, self.most_elements = random, opset, most_elements
        self.is_wide = self.chance(0.2)  # with more channels than usual
        self.dims = {}  # three sizes by name
        self.inputs = {}  # a shape and a type by name
        self.nodes, self.weights, self.values, self.outputs = [], [], [], []

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, least, most):
        return int(self.random.integers(least, most + 1))

    def chance(self, share):
        return self.random.random() < share

    def normal(self, *shape, deviation=1.0):
        return self.random.normal(0, deviation, shape).astype(np.float32)

    def positive(self, *shape):
        return self.random.uniform(0.5, 1.5, shape).astype(np.float32)

    def free(self, name, least, most):
        self.dims[name] = (least, self.between(least + 1, most - 1) if most - least > 1 else most, most)
        return name

    def shape_at(self, shape, which):
        return [self.dims[size][which] if size in self.dims else size for size in shape]

    def input(self, shape, dtype=np.float32):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = (shape, dtype)
        samples = [random_input(self.random, self.shape_at(shape, which), dtype) for which in range(3)]
        self.values.append(Value(name, samples))
        return self.values[-1]

    def constant(self, data):
        """Python's floats are float32, and its integers int64."""
        array = np.asarray(data)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return Value(self.weights[-1].name, [array] * 3)

    def __call__(self, op, *operands, results=1, **attributes):
        """Adds a node. An operand is a value, None, or a constant's data."""
        operands = [x if x is None or isinstance(x, Value) else self.constant(x) for x in operands]
        name = f"{op.lower()}{len(self.nodes)}"
        names = [name, *(f"{name}_{i}" for i in range(1, results))]
        node = helper.make_node(op, [x.name if x else "" for x in operands], names, name, **attributes)
        step = Step(node, self.opset)
        try:
            runs = [step([x and x.samples[which] for x in operands]) for which in range(3)]
        except REFUSALS as refusal:
            raise Unfit from refusal
        require(all(0 < y.size <= self.most_elements for run in runs for y in run))
        values = [Value(name, samples) for name, *samples in zip(names, *runs, strict=True)]
        self.nodes.append(node)
        self.values += values
        return values[0] if results == 1 else values

    def output(self, *values):
        self.outputs += [x for x in values if x not in self.outputs and x.name not in self.inputs]

    def grow(self, x, layers, count=1):
        """Applies that many random layers in a row. A layer is a function of the graph and a value."""
        for _ in range(50 * count):
            lists = (self.nodes, self.weights, self.values, self.outputs)
            lengths = [len(one) for one in lists]
            try:
                x = self.pick(*layers)(self, x)
            except Unfit:
                for one, length in zip(lists, lengths, strict=True):
                    del one[length:]
                continue
            count -= 1
            if count == 0:
                return x
        raise Unfit

    def model(self):
        def port(name, dtype, shape):
            return helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
            )

        inputs = [port(name, dtype, shape) for name, (shape, dtype) in self.inputs.items()]
        outputs = [port(y.name, y.samples[0].dtype, [None] * y.rank) for y in self.outputs]
        return model_of(helper.make_graph(self.nodes, "random", inputs, outputs, self.weights), self.opset)
