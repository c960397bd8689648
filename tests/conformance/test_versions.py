"""Each opset keeps its own meaning, and corners that ONNX's cases leave out, against ONNX Runtime.

These test the importer, so they run on the interpreter. A row is one or a few nodes in ONNX's text syntax.
"""

import re

import numpy as np
import pytest
from backends import Job
from harness import assert_agree, make_model, onnx_runtime

X = "float[2,3,4] x"
IMAGE = "float[2,4,7,6] x"


def ints(name, *values):
    return f"{name} = Constant<value = int64[{len(values)}] {{{', '.join(map(str, values))}}}>()"


def scalar(name, value, dtype="float"):
    return f"{name} = Constant<value = {dtype} {{{value}}}>()"


# (opsets, inputs, nodes). The outputs are y and, where there is one, z.
CHANGED_MEANINGS = [
    *(([7, 11, 12, 13], X, f"y = {op}(x)") for op in ("Softmax", "LogSoftmax", "Hardmax")),
    *(([7, 11, 13], X, f"y = {op}<axis = 0>(x)") for op in ("Softmax", "LogSoftmax", "Hardmax")),
    ([11, 13], X, "y = Softmax<axis = -2>(x)"),
    ([7, 10], X, "y = Clip<min = -0.5, max = 0.25>(x)"),
    ([7], X, "y = Clip<max = 0.25>(x)"),
    ([11, 13], X, scalar("high", 0.25) + " y = Clip(x, , high)"),
    ([7, 9], X, "y = Slice<starts = [1, -3], ends = [1000, -1], axes = [0, 2]>(x)"),
    ([7], X, "y = Slice<starts = [0, 1], ends = [1, 3]>(x)"),
    (
        [10, 13],
        X,
        ints("s", -1) + ints("e", -1000) + ints("a", 2) + ints("t", -3) + "y = Slice(x, s, e, a, t)",
    ),
    ([7, 11], X, "y, z = Split<axis = 2, split = [1, 3]>(x)"),
    ([7, 11, 13], X, "y, z = Split<axis = 2>(x)"),
    ([13, 18], X, ints("s", 1, 3) + "y, z = Split<axis = 2>(x, s)"),
    ([18], X, "y, z = Split<axis = 1, num_outputs = 2>(x)"),
    ([7, 11], "float[1,3,1] x", "y = Squeeze<axes = [2]>(x)"),
    ([7, 11, 13], "float[1,3,1] x", "y = Squeeze(x)"),
    ([7, 11], X, "y = Unsqueeze<axes = [4, 0]>(x)"),
    ([7, 10], X, "y = Pad<pads = [0, 1, -1, 1, 0, 2], value = 1.5>(x)"),
    *(([7], X, f'y = Pad<pads = [0, 1, 3, 0, 2, 1], mode = "{mode}">(x)') for mode in ("reflect", "edge")),
    *(
        ([11, 19], X, ints("p", 0, 1, -1, 0, 0, 2) + f'y = Pad<mode = "{mode}">(x, p)')
        for mode in ("reflect", "edge")
    ),
    ([19], X, ints("p", 0, 0, 9, 0, 4, 5) + 'y = Pad<mode = "wrap">(x, p)'),
    *(
        ([7, 11, 12] if op == "Sum" else [7, 13, 17], X, f"y = Reduce{op}<axes = [0, 2], keepdims = 0>(x)")
        for op in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp")
    ),
    ([7, 13, 18], X, "y = ReduceMean(x)"),
    ([13], X, "y = ReduceSum<noop_with_empty_axes = 1>(x)"),
    ([13], "int32[2,3,4] x", "y = ReduceMean<axes = [1]>(x) z = ReduceL2<axes = [1]>(x)"),
    ([7, 11, 12], X, "y = ArgMax<axis = 1, keepdims = 0>(x)"),
    ([7, 9, 11, 13], X, "y = Flatten<axis = 3>(x) z = Flatten<axis = 0>(x)"),
    ([7, 13, 14], X, ints("s", 0, -1, 2) + "y = Reshape(x, s)"),
    ([7, 10, 12, 13], X, "y = Dropout(x)"),
    ([7, 9, 16], X + ", float[4] slope", "y = PRelu(x, slope)"),
    (
        [7, 9, 11, 13],
        "float[3,2] a, float[4,3] b, float[4] c",
        "y = Gemm<transA = 1, transB = 1, alpha = 0.5, beta = 2.0>(a, b, c)",
    ),
    (
        [7, 9, 14, 15],
        X + ", float[3] s, float[3] b, float[3] m, float[3] v",
        "a = Abs(v) y = BatchNormalization<epsilon = 0.01>(x, s, b, m, a)",
    ),
    (
        [7],
        X + ", float[3,4] s, float[3,4] b, float[3,4] m, float[3,4] v",
        "a = Abs(v) y = BatchNormalization<spatial = 0>(x, s, b, m, a)",
    ),
    ([21], IMAGE + ", float[4] s, float[4] b", "y = GroupNormalization<num_groups = 2>(x, s, b)"),
    ([7, 11, 13], "float[1,8,2,3] x", "y = DepthToSpace<blocksize = 2>(x)"),
    ([11], "float[1,8,2,3] x", 'y = DepthToSpace<blocksize = 2, mode = "CRD">(x)'),
    (
        [9, 10],
        X,
        "i = Constant<value = int64[1,1,2] {2, 0}>() "
        "u = Constant<value = float[1,1,2] {5, 6}>() y = Scatter<axis = 1>(x, i, u)",
    ),
    (
        [11],
        "float[2] v",
        ints("i", 0, -1, 2, 7, -9) + scalar("d", 4, "int64") + "y = OneHot<axis = 0>(i, d, v)",
    ),
    ([7, 13], IMAGE, "y = LRN<size = 3, alpha = 0.5, beta = 0.6, bias = 2.0>(x)"),
    ([7, 9, 13], IMAGE, "y = MeanVarianceNormalization(x)"),
    (
        [7],
        IMAGE,
        "y = MeanVarianceNormalization<across_channels = 1>(x) "
        "z = MeanVarianceNormalization<normalize_variance = 0>(x)",
    ),
]

RETIRED_OPERATORS = [
    ([7], X, "y = Affine<alpha = 2.0, beta = 0.5>(x) z = Scale<scale = 3.0>(x)"),
    ([7], X, "y = ScaledTanh<alpha = 2.0, beta = 0.5>(x) z = ParametricSoftplus<alpha = 2.0, beta = 0.5>(x)"),
    ([7], IMAGE, "y = ImageScaler<scale = 0.5, bias = [1.0, 2.0, 3.0, 4.0]>(x)"),
    ([7], IMAGE, "y = Crop<border = [1, 2, 0, 1]>(x) z = Crop<border = [1, 2, 0, 0], scale = [3, 2]>(x)"),
    ([7, 10], X, "y = ThresholdedRelu<alpha = 0.3>(x)"),
    ([9], X, ints("s", 1) + ints("e", 3) + ints("a", 2) + "y = DynamicSlice(x, s, e, a)"),
]

WINDOWS = [
    *(
        ([11, 22], IMAGE + ", float[6,2,3,2] w, float[6] b", f"y = Conv<group = 2, {attributes}>(x, w, b)")
        for attributes in (
            "strides = [2, 1], dilations = [1, 3], pads = [2, 0, 1, 3]",
            'auto_pad = "SAME_LOWER", strides = [2, 3]',
            'auto_pad = "SAME_UPPER"',
            'auto_pad = "VALID", strides = [3, 3]',
        )
    ),
    *(
        (
            [7, 11],
            IMAGE + ", float[4,3,3,2] w, float[6] b",
            f"y = ConvTranspose<group = 2, {attributes}>(x, w, b)",
        )
        for attributes in (
            "strides = [2, 3], dilations = [3, 2], pads = [2, 0, 1, 3], output_padding = [1, 2]",
            "strides = [1, 2], dilations = [2, 1], pads = [5, 3, 1, 0]",
            "strides = [4, 4]",
            "strides = [2, 2], output_shape = [14, 11]",
            'strides = [2, 1], auto_pad = "SAME_UPPER"',
            'strides = [2, 1], auto_pad = "SAME_LOWER"',
        )
    ),
    (
        [11],
        "float[1,2,5] x, float[2,1,4] w",
        "y = ConvTranspose<group = 2, strides = [2], pads = [1, 1]>(x, w)",
    ),
    *(
        (
            opsets,
            IMAGE,
            f"y = AveragePool<kernel_shape = [3, 2], count_include_pad = {padding}, {attributes}>(x)",
        )
        for padding in (0, 1)
        for opsets, attributes in (
            ([7, 11, 19], "pads = [1, 0, 2, 1], strides = [2, 2]"),
            ([7, 19], 'auto_pad = "SAME_LOWER", strides = [2, 1]'),
            ([19, 22], "pads = [1, 1, 0, 1], strides = [3, 2], ceil_mode = 1"),
            ([19], "dilations = [2, 2], pads = [1, 1, 1, 1]"),
        )
    ),
    ([7], IMAGE, "y = MaxPool<kernel_shape = [3, 3], pads = [0, 0, 1, 1], strides = [2, 2]>(x)"),
    *(
        ([10, 12], IMAGE, f"y, z = MaxPool<kernel_shape = [3, 2], pads = [1, 1, 0, 1], {attributes}>(x)")
        for attributes in ("strides = [2, 2], ceil_mode = 1", "dilations = [2, 1], storage_order = 1")
    ),
    (
        [7, 18],
        IMAGE,
        "y = LpPool<kernel_shape = [2, 2], p = 3, pads = [1, 0, 0, 1]>(x) z = GlobalLpPool<p = 1>(x)",
    ),
    (
        [11],
        "float[2,3,4,6] x",
        "p, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x) "
        "y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(p, i)",
    ),
]

CORNERS = [
    *(
        ([22], X, scalar("k", scale) + f"a = Mul(x, k) y = {op}(a)")
        for op in ("Sinh", "Cosh", "Asinh", "Tan", "Softplus")
        for scale in (1e-4, 30.0)
    ),
    ([22], X, scalar("k", 1e30) + "a = Mul(x, k) y = Asinh(a) b = Abs(a) z = Acosh(b)"),
    ([22], X, "y = Asin(x) z = Acos(x)"),
    ([22], X, "y = Atanh(x)"),
    ([13], "int32[2,3,4] x", ints("d", 3, -3, 5, -7) + "e = Cast<to = 6>(d) y = Mod(x, e) z = Div(x, e)"),
    ([15], X + ", int64[4] n", scalar("two", 2, "int64") + "y = Pow(x, two) z = Pow(n, two)"),
    ([14], X, scalar("a", -2, "int64") + "y = CumSum<exclusive = 1, reverse = 1>(x, a)"),
    ([13], "float[0,3] x", "y = ReduceSum<keepdims = 0>(x) z = Concat<axis = 0>(x, x)"),
    ([13], "float x", ints("a", 0) + "y = Unsqueeze(x, a) z = ReduceMax(x)"),
    ([13], X, ints("s", -9) + ints("e", -9) + ints("a", 1) + ints("t", -1) + "y = Slice(x, s, e, a, t)"),
    ([13], X, "i = Constant<value = int64[1,1] {-2}>() y = Gather<axis = 1>(x, i)"),
    ([13], "float[3] v, float[2,3,4] m", "y = MatMul(v, m) z = MatMul(v, v)"),
    ([13], X, scalar("a", 0.5) + scalar("b", -1.0) + scalar("c", -0.3) + "y = Range(a, b, c)"),
]


def random_inputs(declarations):
    generator = np.random.default_rng(0)
    arrays = {}
    for dtype, shape, name in re.findall(r"(\w+)(?:\[(.*?)\])? (\w+)", declarations):
        values = generator.standard_normal([int(size) for size in shape.split(",") if size])
        arrays[name] = np.asarray(values, np.float32) if dtype == "float" else (values * 9).astype(dtype)
    return arrays


def rows():
    for opsets, inputs, nodes in CHANGED_MEANINGS + RETIRED_OPERATORS + WINDOWS + CORNERS:
        operator = re.findall(r"= (\w+)[<(]", nodes)[-1]
        for opset in opsets:
            yield pytest.param(opset, inputs, nodes, id=f"{operator}-{opset}")


@pytest.mark.parametrize(("opset", "inputs", "nodes"), list(rows()))
def test_agrees_with_onnx_runtime(opset, inputs, nodes, interpreted, tmp_path):
    outputs = ["y", "z"] if re.search(r"\bz =", nodes) else ["y"]
    model = make_model(f"g ({inputs}) => ({', '.join(outputs)}) {{ {nodes} }}", opset=opset)
    arrays = random_inputs(inputs)
    job = Job.of_arrays(model, arrays, tmp_path)
    ending = interpreted(job)
    assert ending.status == 0, ending.message
    actual = {name: job.output(index) for index, name in enumerate(outputs)}
    assert_agree(actual, onnx_runtime(model, arrays), tolerance=1e-5)
