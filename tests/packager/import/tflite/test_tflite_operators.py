"""Each TFLite operator against an oracle. One model holds many nodes, whose results are its outputs.

Integers are compared exactly with TensorFlow Lite Micro, and with LiteRT where that lacks them."""

import numpy as np
import pytest
from tflite_models import (
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    TANH,
    VALID,
    Model,
    check,
    lite,
    micro,
    optimised,
    random_array,
)

KINDS = ["float32", "int8", "int16"]
FLAGS = ("--target", "native")


class Case:
    """A model whose activations have one type. Scales are given for int8, and adapted to the others."""

    def __init__(self, dtype):
        self.dtype = dtype
        self.is_float = dtype == "float32"
        self.model = Model()
        self.graph = self.model.main
        self.random = np.random.default_rng(1)

    def scaled(self, scale, zero=0):
        forms = {"int8": (scale, zero), "uint8": (scale, zero + 128), "int16": (scale / 256, 0)}
        return forms.get(self.dtype)

    def input(self, *shape, scale=0.047, zero=-7):
        return self.graph.input(shape, self.dtype, self.scaled(scale, zero))

    def give(self, name, inputs, shape=None, to=None, **options):
        return self.graph.give(name, inputs, shape, quantization=to and self.scaled(*to), **options)

    def array(self, *shape, dtype="float32"):
        return random_array(self.random, shape, dtype)

    def layer(self, x, shape, axis=0, per_channel=True):
        """Weights and a bias."""
        if self.is_float:
            return [self.graph.constant(self.array(*shape)), self.graph.constant(self.array(shape[axis]))]
        unsigned = self.dtype == "uint8"
        scales = self.random.uniform(0.002, 0.01, shape[axis] if per_channel and not unsigned else 1)
        weights = (
            self.array(*shape, dtype="uint8") if unsigned else self.array(*shape, dtype="int8").clip(-127)
        )
        bias = self.random.integers(-9000, 9000, shape[axis], "int64" if self.dtype == "int16" else "int32")
        return [
            self.graph.constant(weights, (scales, 121 if unsigned else 0, axis)),
            self.graph.constant(bias, (scales * x.quantization[0], 0)),
        ]

    def check(self, mlpack, oracle=None, **options):
        oracle = oracle or (micro if self.dtype in ("int8", "int16") else lite)
        check(mlpack, self.model, oracle, *FLAGS, **options)


def window(padding, down, across, **fields):
    return {"padding": padding, "strideH": down, "strideW": across, **fields}


@pytest.mark.parametrize("dtype", [*KINDS, "uint8"])
def test_convolutions_and_products(mlpack, dtype):
    c = Case(dtype)
    x = c.input(2, 9, 8, 6)
    to = (0.11, 5)
    conv = {"options": "Conv2D", "fusedActivationFunction": RELU6}
    c.give("CONV_2D", [x, *c.layer(x, (5, 3, 2, 6))], (2, 5, 8, 5), to, **window(SAME, 2, 1), **conv)
    dilated = window(VALID, 1, 1, options="Conv2D", dilationHFactor=2)
    padded = c.graph.apply("PAD", [x, [[0, 0], [2, 1], [0, 1], [0, 0]]], (2, 12, 9, 6))
    c.give("CONV_2D", [padded, *c.layer(x, (7, 3, 3, 6))], (2, 8, 7, 7), to, **dilated)
    depthwise = window(SAME, 1, 2, options="DepthwiseConv2D", depthMultiplier=2)
    c.give("DEPTHWISE_CONV_2D", [x, *c.layer(x, (1, 3, 3, 12), 3)], (2, 9, 4, 12), to, **depthwise)
    for per_channel in () if dtype == "uint8" else (False, True):
        layer = c.layer(x, (11, 48), per_channel=per_channel)
        c.give("FULLY_CONNECTED", [x, *layer], (18, 11), to, options="FullyConnected")
    for padding, shape in [(SAME, (2, 18, 16, 4)), (VALID, (2, 19, 17, 4))]:
        weights, bias = c.layer(x, (4, 3, 3, 6))
        options = window(padding, 2, 2, options="TransposeConv")
        result = c.graph.tensor(shape, dtype, c.scaled(*to))
        c.graph.output(c.graph.node("TRANSPOSE_CONV", [shape, weights, x, bias], [result], **options))
    if dtype != "uint8":
        y = c.input(9, 5, 6, scale=0.013, zero=3)
        c.give("BATCH_MATMUL", [x, y], (2, 9, 8, 5), to, options="BatchMatMul", adjY=True)
    c.check(mlpack)


def test_large_sums_round_where_the_oracle_does(mlpack):
    """Sums near 2^27 sweep over a tie, which moves if a multiplier is off in its 24th bit."""
    c = Case("int8")
    depth = 8192
    x = c.graph.input((256, depth), "int8", (np.float32(0.0371), 0))
    weights = np.int8([[127] * (depth - 1) + [1]])
    for scale in np.float32([0.0013, 0.0047, 0.0091]):
        to = (x.quantization[0] * scale * 127 * 127 * (depth - 1) / 100.5, 0)
        matrix = c.graph.constant(weights, (scale, 0))
        c.give("FULLY_CONNECTED", [x, matrix, None], (256, 1), to, options="FullyConnected")
        c.give("BATCH_MATMUL", [x, matrix], (256, 1), to, options="BatchMatMul", adjY=True)
    sweep = np.full(x.shape, 127, np.int8)
    sweep[:, -1] = range(-128, 128)
    c.check(mlpack, calls=1, make=lambda *_: sweep)


def test_ratios_of_scales_are_not_rounded_to_float(mlpack):
    """This ratio is just under 1.5, and in float32 is 1.5, which would put every odd input on a tie."""
    c = Case("int8")
    scales = np.float32(np.arange(20, 90) / 1000)
    wanted = next(s for s in scales if (s * 1.5) / s == 1.5 > float(s * 1.5) / float(s))
    x = c.input(1000, scale=wanted * 1.5, zero=0)
    c.give("RELU", [x], to=(wanted, 0))
    c.give("ABS", [x], to=(wanted, 0))
    c.give("LEAKY_RELU", [x], to=(wanted, 0), options="LeakyRelu", alpha=0.6)
    c.give("QUANTIZE", [x], to=(wanted, 0))
    c.check(mlpack)


def test_uint8_is_within_a_step_of_litert(mlpack):
    """TensorFlow Lite Micro has no uint8, and LiteRT rounds some of these in ways of its own."""
    c = Case("uint8")
    x = c.input(1, 6, 6, 8)
    c.give("FULLY_CONNECTED", [x, *c.layer(x, (11, 48))], (6, 11), (0.11, 5), options="FullyConnected")
    c.give("ADD", [x, c.input(8, scale=0.02)], to=(0.06, 1), options="Add")
    c.give("MUL", [x, x], to=(0.2, -100), options="Mul")
    c.give("AVERAGE_POOL_2D", [x], **window(SAME, 1, 1, options="Pool2D", filterHeight=3, filterWidth=3))
    c.give("CONCATENATION", [x, c.input(1, 6, 6, 8, scale=0.02)], (2, 6, 6, 8), options="Concatenation")
    c.give("RESIZE_BILINEAR", [x, [9, 9]], (1, 9, 9, 8), options="ResizeBilinear")
    c.give("SOFTMAX", [x], to=(1 / 256, -128), options="Softmax", beta=1)
    c.give("LOGISTIC", [x], to=(1 / 256, -128))
    c.check(mlpack, steps=1)


@pytest.mark.parametrize("dtype", KINDS)
def test_pooling_resizing_and_reductions(mlpack, dtype):
    c = Case(dtype)
    x = c.input(2, 7, 6, 3)
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        pool = {"options": "Pool2D", "filterHeight": 3, "filterWidth": 2}
        c.give(name, [x], (2, 4, 6, 3), **window(SAME, 2, 1), **pool)
        c.give(name, [x], (2, 5, 3, 3), **window(VALID, 1, 2), **pool, fusedActivationFunction=RELU_N1_TO_1)
    for fields in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
        c.give(
            "RESIZE_NEAREST_NEIGHBOR", [x, [10, 4]], (2, 10, 4, 3), options="ResizeNearestNeighbor", **fields
        )
        if dtype != "int16":
            c.give("RESIZE_BILINEAR", [x, [10, 4]], (2, 10, 4, 3), options="ResizeBilinear", **fields)
    c.give("MEAN", [x, [1, 2]], (2, 1, 1, 3), (0.019, 3), options="Reducer", keepDims=True)
    c.give("MEAN", [x, [-1]], (2, 7, 6), options="Reducer")
    c.give("SUM", [x, [0, 2]], (7, 3), (0.3, 1), options="Reducer")
    if dtype != "int16":
        c.give("REDUCE_MAX", [x, [1]], (2, 6, 3), options="Reducer")
        c.give("REDUCE_MIN", [x, [1]], (2, 6, 3), options="Reducer")
        c.give("ARG_MAX", [x, [2]], (2, 7, 3), dtype="int32", options="ArgMax", outputType=2)
        c.give("ARG_MIN", [x, [1]], (2, 6, 3), dtype="int32", options="ArgMin", outputType=2)
        c.give("CUMSUM", [x, 1], to=(0.1, 2), options="Cumsum", exclusive=True, reverse=True)
    c.check(mlpack)


@pytest.mark.parametrize("dtype", KINDS)
def test_activations(mlpack, dtype):
    c = Case(dtype)
    fixed = {"LOGISTIC": (1 / 256, -128), "SOFTMAX": (1 / 256, -128), "TANH": (1 / 128, 0)}
    if dtype == "int16":
        fixed = dict.fromkeys(fixed, (1 / 128, 0))
    for scale in (0.0113, 0.0625, 0.21):
        x = c.input(40, 25, scale=scale)
        c.give("LOGISTIC", [x], to=fixed["LOGISTIC"])
        c.give("TANH", [x], to=fixed["TANH"])
        c.give("SOFTMAX", [x], to=fixed["SOFTMAX"], options="Softmax", beta=0.7)
        if dtype != "int16":
            c.give("HARD_SWISH", [x], to=(scale * 0.6, -90))
            c.give("LOG_SOFTMAX", [x], to=(1 / 16, 127))
            c.give("ELU", [x], to=(scale * 0.7, -50))
            c.give("L2_NORMALIZATION", [x], to=(1 / 128, 0), options="L2Norm")
    c.give("RELU", [x], to=(0.13, -128))
    c.give("RELU6", [x])
    c.give("ABS", [x], to=(0.17, -100))
    c.give("LEAKY_RELU", [x], to=(0.15, -60), options="LeakyRelu", alpha=0.2)
    if dtype != "int16":
        slopes = c.graph.constant(c.array(25, dtype=dtype), c.scaled(0.004, 9))
        c.give("PRELU", [x, slopes], to=(0.15, -20))
        positive = c.graph.apply("ABS", [x]) if c.is_float else c.input(40, 25, zero=-128)
        c.give("RSQRT", [positive], to=(0.02, -128))
    c.check(mlpack)


@pytest.mark.parametrize("dtype", KINDS)
def test_arithmetic(mlpack, dtype):
    c = Case(dtype)
    x = c.input(3, 20, 17)
    for y in (c.input(3, 20, 17, scale=0.031, zero=12), c.input(20, 1, scale=0.09, zero=-40)):
        c.give("ADD", [x, y], to=(0.08, -3), options="Add", fusedActivationFunction=RELU, potScaleInt16=False)
        c.give("SUB", [x, y], to=(0.07, 4), options="Sub", potScaleInt16=False)
        c.give("MUL", [x, y], to=(0.2, 9), options="Mul")
        c.give("SQUARED_DIFFERENCE", [x, y], to=(0.6, -128))
        for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
            if dtype != "int16":
                c.give(name, [x, y], dtype="bool")
    same = c.input(17)
    c.give("MAXIMUM", [x, same])
    c.give("MINIMUM", [x, same])
    c.give("SELECT_V2", [c.graph.input((20, 17), "bool"), x, same], x.shape, dtype=dtype)
    if dtype != "int16":
        divisors = c.graph.constant(
            c.random.choice([-90, -17, 2, 31, 64, 127], 17).astype(dtype), c.scaled(0.02)
        )
        c.give("ADD_N", [x, c.input(3, 20, 17), x], to=(0.11, 6))
        # With a coarser output the oracle shifts by more than 31 bits, which C++ leaves undefined.
        c.give("DIV", [x, divisors], to=(0.07, 2), options="Div")
    c.check(mlpack)


def test_conversions(mlpack):
    model = Model()
    g = model.main
    real = g.input((500,))
    for dtype, quantization in [("int8", (1 / 128, -3)), ("int16", (1e-4, 0))]:
        g.give("QUANTIZE", [real], dtype=dtype, quantization=quantization)
        x = g.input((500,), dtype, quantization)
        g.give("DEQUANTIZE", [x], dtype="float32")
        for other, wanted in [("int8", (0.013, 20)), ("int16", (3e-5, 0)), ("int32", (1e-6, 0))]:
            g.give("QUANTIZE", [x], dtype=other, quantization=wanted)
        g.give("CAST", [x], dtype="float32")
    g.give("QUANTIZE", [g.input((500,), "uint8", (0.01, 128))], dtype="int8", quantization=(0.01, 0))
    check(mlpack, model, micro, *FLAGS, tolerance=0)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_movement(mlpack, dtype):
    c = Case(dtype)
    g = c.graph
    x = c.input(2, 4, 6, 4)
    edges = [[0, 0], [1, 2], [3, 0], [0, 1]]
    c.give("RESHAPE", [x, [-1, 8]], (24, 8))
    c.give("TRANSPOSE", [x, [3, 0, 2, 1]], (4, 2, 6, 4))
    c.give("SQUEEZE", [c.give("EXPAND_DIMS", [x, -2], (2, 4, 6, 1, 4))], x.shape, options="Squeeze")
    c.give("CONCATENATION", [x, c.input(2, 1, 6, 4)], (2, 5, 6, 4), options="Concatenation", axis=-3)
    c.give("PACK", [x, x], (2, 2, 4, 6, 4), options="Pack", valuesCount=2, axis=1)
    c.give("PAD", [x, edges], (2, 7, 9, 5))
    c.give("PADV2", [x, edges, g.constant(np.array([3], dtype), x.quantization)], (2, 7, 9, 5))
    for mode in (0, 1):
        c.give("MIRROR_PAD", [x, edges], (2, 7, 9, 5), options="MirrorPad", mode=mode)
    c.give("SLICE", [x, [1, 0, 2, 1], [1, -1, 3, 2]], (1, 4, 3, 2))
    masks = {"options": "StridedSlice", "beginMask": 4, "endMask": 2, "shrinkAxisMask": 1}
    c.give("STRIDED_SLICE", [x, [-1, 1, 0, 0], [0, 0, 1, 9], [1, 2, -2, 3]], (2, 2, 2), **masks)
    masks = {"options": "StridedSlice", "ellipsisMask": 1, "newAxisMask": 2}
    c.give("STRIDED_SLICE", [x, [0, 0, 1], [0, 0, 3], [1, 1, 1]], (2, 4, 6, 1, 2), **masks)
    c.give("REVERSE_V2", [x, [2]])
    c.give("TILE", [x, [1, 2, 1, 2]], (2, 8, 6, 8))
    c.give("BROADCAST_TO", [x, [3, 2, 4, 6, 4]], (3, 2, 4, 6, 4))
    c.give("DEPTH_TO_SPACE", [x], (2, 8, 12, 1), options="DepthToSpace", blockSize=2)
    c.give("SPACE_TO_DEPTH", [x], (2, 2, 3, 16), options="SpaceToDepth", blockSize=2)
    batched = c.give("SPACE_TO_BATCH_ND", [x, [2, 3], [[1, 1], [0, 3]]], (12, 3, 3, 4))
    c.give("BATCH_TO_SPACE_ND", [batched, [2, 3], [[0, 1], [2, 0]]], (2, 5, 7, 4))
    indices = g.input((2, 3), "int32")
    c.give("GATHER", [x, indices], (2, 4, 2, 3, 4), options="Gather", axis=2)
    c.give("GATHER", [x, indices], (2, 4, 3, 4), options="Gather", axis=2, batchDims=1)
    c.give("GATHER_ND", [x, indices], (2, 4))
    c.give("DYNAMIC_UPDATE_SLICE", [x, c.input(2, 2, 3, 1), g.input((4,), "int32")])
    c.give("SHAPE", [x], (4,), dtype="int32", options="Shape", outType=2)

    def several(name, inputs, shapes, **options):
        outputs = [g.tensor(shape, dtype, x.quantization) for shape in shapes]
        g.node(name, inputs, outputs, **options)
        g.output(*outputs)

    several("SPLIT", [2, x], [(2, 4, 2, 4)] * 3, options="Split", numSplits=3)
    several("SPLIT_V", [x, [1, -1], 1], [(2, 1, 6, 4), (2, 3, 6, 4)], options="SplitV", numSplits=2)
    several("UNPACK", [x], [(4, 6, 4)] * 2, options="Unpack", num=2)
    c.check(mlpack, lite)


def test_operators_of_floats_and_plain_integers(mlpack):
    c = Case("float32")
    g = c.graph
    x = g.apply("MUL", [c.input(2, 5, 4, 6), np.float32([4])], options="Mul")
    y = c.input(4, 6)
    for name in [
        "CEIL",
        "COS",
        "EXP",
        "FLOOR",
        "NEG",
        "ROUND",
        "SIGN",
        "SIN",
        "SQUARE",
        "RELU_0_TO_1",
        "RELU_N1_TO_1",
        "ZEROS_LIKE",
    ]:
        g.give(name, [x])
    positive = g.apply("ABS", [x])
    for name, inputs in {
        "LOG": [positive],
        "SQRT": [positive],
        "POW": [positive, y],
        "ADD_N": [x, x, positive],
    }.items():
        g.give(name, inputs)
    for approximate in (False, True):
        g.give("GELU", [x], options="Gelu", approximate=approximate)
    whole = g.apply("CAST", [x], dtype="int32")
    for name in ("FLOOR_DIV", "FLOOR_MOD"):
        g.give(name, [x, np.float32([-0.75])])
        g.give(name, [whole, [-2, 3, 1, -1, 2, 5]])
    g.give("BITWISE_XOR", [whole, [5]])
    g.give("RIGHT_SHIFT", [whole, [1]])
    g.give("BITCAST", [x], dtype="int32")
    fields = {"radius": 2, "bias": 1.5, "alpha": 0.3, "beta": 0.6}
    g.give("LOCAL_RESPONSE_NORMALIZATION", [x], options="LocalResponseNormalization", **fields)
    g.give(
        "L2_POOL_2D", [x], (2, 3, 2, 6), **window(SAME, 2, 2, options="Pool2D", filterHeight=2, filterWidth=3)
    )
    g.give("REDUCE_PROD", [x, [1]], (2, 4, 6), options="Reducer")
    low, high = (g.apply(name, [y, np.float32([0.3])], dtype="bool") for name in ("LESS", "GREATER"))
    g.give("LOGICAL_OR", [g.give("LOGICAL_NOT", [low]), g.give("LOGICAL_AND", [low, high])])
    rows = g.give("REDUCE_ANY", [high, [1]], (4,), options="Reducer")
    g.give("REDUCE_ALL", [low, [0]], (6,), options="Reducer")
    g.give("SELECT", [rows, y, g.apply("NEG", [y])], y.shape, dtype="float32")
    g.give("WHERE", [high], (1, 2), dtype="int64")
    indices = g.input((3,), "int32")
    g.give("EMBEDDING_LOOKUP", [indices, y], (3, 6), dtype="float32")
    g.give(
        "ONE_HOT",
        [indices, 4, np.float32(2), np.float32(-1)],
        (3, 4),
        dtype="float32",
        options="OneHot",
        axis=-1,
    )
    g.give("SCATTER_ND", [g.input((4, 1), "int32"), y, [3, 6]], (3, 6), dtype="float32")
    g.give("FILL", [[2, 3], c.input()], (2, 3))
    g.give("RANGE", [g.constant(9), 1, -3], (3,))
    g.give("RANK", [x], (), dtype="int32")
    g.give("BROADCAST_ARGS", [g.constant([2, 1, 3]), [4, 1]])
    top = [g.tensor((4, 2)), g.tensor((4, 2), "int32")]
    g.node("TOPK_V2", [y, 2], top)
    g.output(*top)
    strides = window(SAME, 1, 2, options="Conv3D", strideD=2)
    g.give(
        "CONV_3D", [c.input(1, 4, 5, 6, 2), c.array(2, 3, 3, 2, 3), c.array(3)], (1, 2, 5, 3, 3), **strides
    )
    spectrum = g.apply("RFFT2D", [x, [4, 8]], (2, 5, 4, 5), "complex64")
    for name in ("REAL", "IMAG", "COMPLEX_ABS"):
        g.give(name, [g.apply("RESHAPE", [spectrum, [40, 5]], (40, 5))], dtype="float32")
    c.check(mlpack, optimised)  # LiteRT's reference kernel drops a channel from the normalisation's window


@pytest.mark.parametrize(
    ("dtype", "extras"),
    [("int8", ""), ("int16", ""), ("float32", ""), ("float32", "coupled peepholes projection norms")],
)
def test_lstm(mlpack, dtype, extras):
    c = Case(dtype)
    g = c.graph
    units, width = 7, 4 if "projection" in extras else 7
    x = c.input(5, 2, 6, scale=0.02)
    hidden = g.tensor((2, width), dtype, c.scaled(0.007, 4), isVariable=True)
    memory = g.tensor((2, units), *(() if c.is_float else ("int16", (2**-11, 0))), isVariable=True)
    weights, biases = zip(*(c.layer(x, (units, 6), per_channel=False) for _ in range(4)), strict=True)
    recurrent = [c.layer(hidden, (units, width), per_channel=False)[0] for _ in range(4)]
    peepholes = [c.array(units) if "peepholes" in extras else None for _ in range(3)]
    projection = [c.array(width, units), c.array(width)] if "projection" in extras else [None, None]
    norms = [c.array(units) if "norms" in extras else None for _ in range(4)]
    inputs = [x, *weights, *recurrent, *peepholes, *biases, *projection, hidden, memory, *norms]
    for position in (1, 5, 9, 12, 20) if "coupled" in extras else ():
        inputs[position] = None
    options = {"fusedActivationFunction": TANH, "cellClip": 1.5, "timeMajor": True}
    name = "UNIDIRECTIONAL_SEQUENCE_LSTM"
    c.give(name, inputs, (5, 2, width), (0.007, 4), options="UnidirectionalSequenceLSTM", **options)
    c.check(mlpack, calls=6, tolerance=1e-4 if c.is_float else 0)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_svdf(mlpack, dtype):
    c = Case(dtype)
    g = c.graph
    x = c.input(2, 9)
    features = c.layer(x, (6, 9), per_channel=False)[0]
    if c.is_float:
        rest = [c.array(6, 4), c.array(3), g.tensor((2, 24), isVariable=True)]
    else:
        rest = [
            g.constant(c.array(6, 4, dtype="int16") // 16, (5e-4, 0)),
            g.constant(np.int32([9000, -70000, 5]), (5e-7, 0)),
            g.tensor((2, 24), "int16", (1e-3, 0), isVariable=True),
        ]
    c.give(
        "SVDF", [x, features, *rest], (2, 3), (0.2, 3), options="SVDF", rank=2, fusedActivationFunction=RELU
    )
    c.check(mlpack, calls=8)


@pytest.mark.parametrize("version", [4, 5])
def test_non_max_suppression(mlpack, version):
    model = Model()
    g = model.main
    limits = [np.int32(12), np.float32(0.2), np.float32(0.1), np.float32(0)][: version - 1]
    results = [g.tensor((12,), "int32"), *[g.tensor((12,))][: version - 4], g.tensor((), "int32")]
    g.node(f"NON_MAX_SUPPRESSION_V{version}", [g.input((20, 4)), g.input((20,)), *limits], results)
    g.output(*results)
    check(mlpack, model, lite, *FLAGS, calls=8)


def test_quantising_by_channel_and_a_product_to_int32(mlpack):
    model = Model()
    g = model.main
    g.give("QUANTIZE", [g.input((2, 3, 4))], dtype="int8", quantization=([0.02, 0.1, 0.007], 3, 1))
    operands = [g.input((2, 3, 9), "int8", (0.5, 0)), g.input((2, 9, 5), "int8", (0.25, 0))]
    g.give("BATCH_MATMUL", operands, (2, 3, 5), "int32", (0.125, 0), options="BatchMatMul")
    check(mlpack, model, lite, *FLAGS)
