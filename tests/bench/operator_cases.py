"""One node of each ONNX operator, at a size at which models use it.

A case is named for its operator, and after a space for its form.
"""

import numpy as np
from nodes import MICROSOFT, ML, Data, const, node
from onnx import TensorProto

MAP = (1, 64, 56, 56)
TOKENS = (1, 128, 768)

# The operators that have no case, by the reason.
LEFT_OUT = {
    "it is worked out at build time": """BlackmanWindow Constant ConstantFill ConstantOfShape EyeLike
        HammingWindow HannWindow MelWeightMatrix Optional OptionalGetElement OptionalHasElement Range
        SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength SequenceMap
        SplitToSequence ConcatFromSequence Shape Size ZipMap""",
    "its time is that of its body": "If Loop Scan",
    "it is an older or a typed name of one that has a case": """Affine CastLike Crop DynamicSlice ImageScaler
        ParametricSoftplus Scale ScaledTanh Scatter Upsample TransposeMatMul RandomNormal RandomUniform""",
    "it takes strings, which the timing loop cannot pass": """CategoryMapper RegexFullMatch StringConcat
        StringNormalizer StringSplit Tokenizer""",
    "another benchmark times it in whole models": """DynamicQuantizeLSTM EmbedLayerNormalization
        GatherBlockQuantized GroupQueryAttention QAttention QEmbedLayerNormalization TreeEnsemble
        TreeEnsembleClassifier TreeEnsembleRegressor""",
    "it has no case yet": """Adagrad Adam CausalConvWithState DequantizePacked Expm1 FlexAttention GeGLU
        GroupedMatMul LinearAttention Log1p LogCumSumExp Momentum Pack SwiGLU TfIdfVectorizer Unpack""",
}


def ints(*values):
    return const(values, np.int64)


def elementwise(d):
    x, y, unit = d.normal(*MAP), d.normal(*MAP), d.uniform(-0.99, 0.99, *MAP)
    positive, whole = d.uniform(0.1, 9, *MAP), d.integers(1, 999, *MAP, dtype=np.int32)
    names = """Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity IsInf
        IsNaN LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Swish Tanh
        ThresholdedRelu"""
    yield from ((op, node(op, x)) for op in names.split())
    yield from ((op, node(op, unit)) for op in ("Acos", "Asin", "Atanh", "Tan"))
    yield from ((op, node(op, positive + 1)) for op in ("Acosh", "Log", "Reciprocal", "Sqrt"))
    names = "Add Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Sub Sum"
    yield from ((op, node(op, x, y)) for op in names.split())
    yield from ((op, node(op, x > 0, y > 0)) for op in ("And", "Or", "Xor"))
    yield from (
        (op, node(op, whole, whole[:, ::-1].copy()))
        for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "Mod")
    )
    yield "Not", node("Not", x > 0)
    yield "BitwiseNot", node("BitwiseNot", whole)
    yield "BitShift", node("BitShift", whole.astype(np.uint32), const([3], np.uint32), direction="LEFT")
    yield "Div", node("Div", x, positive)
    yield "Div of integers", node("Div", whole, const(7, np.int32))
    yield "Mod of floats", node("Mod", x, positive / 8, fmod=1)
    yield "Pow", node("Pow", positive, x)
    yield "Pow by 0.3", node("Pow", positive, const(0.3))
    yield "Add by channel", node("Add", x, const(d.normal(64, 1, 1)))
    yield "Mul of three channels", node("Mul", d.normal(1, 224, 224, 3), const(d.normal(3)))
    yield "Add of float64", node("Add", x.astype(float), y.astype(float))
    yield "Exp of float64", node("Exp", x.astype(float))
    yield "Clip", node("Clip", x, const(0.0), const(6.0))
    yield "PRelu", node("PRelu", x, const(d.normal(64, 1, 1)))
    yield "Where", node("Where", x > 0, x, y)
    yield "Dropout", node("Dropout", x)
    yield "BitCast", node("BitCast", x, to=TensorProto.INT32)
    for name in ("FLOAT16", "INT32", "INT64", "DOUBLE", "BOOL"):
        yield f"Cast to {name.lower()}", node("Cast", x, to=getattr(TensorProto, name))
    for dtype in ("float16", "uint8", "int64"):
        yield f"Cast from {dtype}", node("Cast", positive.astype(dtype), to=TensorProto.FLOAT)
    yield from ((op, node(op, x)) for op in ("RandomNormalLike", "RandomUniformLike"))
    yield "Bernoulli", node("Bernoulli", np.abs(unit))
    yield "Multinomial", node("Multinomial", d.normal(4, 32000))


def movement(d):
    x, tokens, picture = d.normal(*MAP), d.normal(*TOKENS), d.normal(1, 3, 224, 224)
    yield "Reshape", node("Reshape", x, ints(64, -1))
    yield "Flatten", node("Flatten", x)
    yield "Squeeze", node("Squeeze", x, ints(0))
    yield "Unsqueeze", node("Unsqueeze", x, ints(0))
    yield "Transpose", node("Transpose", x, perm=[0, 2, 3, 1])
    yield "Transpose of heads", node("Transpose", d.normal(1, 128, 12, 64), perm=[0, 2, 1, 3])
    yield "Transpose to three channels last", node("Transpose", picture, perm=[0, 2, 3, 1])
    yield (
        "Transpose of bytes",
        node("Transpose", d.integers(0, 256, 1, 224, 224, 3, dtype=np.uint8), perm=[0, 3, 1, 2]),
    )
    yield "DepthToSpace", node("DepthToSpace", x, blocksize=2, mode="CRD")
    yield "SpaceToDepth", node("SpaceToDepth", x, blocksize=2)
    yield "Expand", node("Expand", d.normal(1, 64, 1, 56), ints(*MAP))
    yield "Tile", node("Tile", d.normal(1, 16, 56, 28), ints(1, 4, 1, 2))
    yield "Concat", node("Concat", x, x + 1, axis=1)
    yield "Concat of few columns", node("Concat", d.normal(8400, 4), d.normal(8400, 2), axis=1)
    yield "Split", node("Split", tokens, axis=2, num_outputs=3, outputs=3)
    yield "Slice", node("Slice", x, ints(4, 4), ints(52, 52), ints(2, 3))
    yield "Slice by 2", node("Slice", picture, ints(0, 0), ints(224, 224), ints(2, 3), ints(2, 2))
    for mode in ("constant", "reflect", "edge"):
        yield f"Pad {mode}", node("Pad", x, ints(0, 0, 1, 1, 0, 0, 1, 1), mode=mode)
    yield "Pad of a signal", node("Pad", d.normal(1, 1, 48000), ints(0, 0, 200, 0, 0, 200), mode="reflect")
    yield "CenterCropPad", node("CenterCropPad", picture, ints(200, 200), axes=[2, 3])
    yield "Trilu", node("Trilu", d.normal(512, 512))
    yield "Gather", node("Gather", const(d.normal(5000, 384)), d.integers(0, 5000, 1, 512))
    yield "Gather of columns", node("Gather", d.normal(256, 1000), d.integers(0, 1000, 300), axis=1)
    yield "GatherElements", node("GatherElements", tokens, d.integers(0, 768, *TOKENS), axis=2)
    yield "GatherND", node("GatherND", d.normal(100, 100, 32), d.integers(0, 100, 2000, 2))
    order = np.argsort(d.normal(*TOKENS))
    yield "ScatterElements", node("ScatterElements", tokens, order[..., :64], tokens[..., :64].copy(), axis=2)
    yield "ScatterND", node("ScatterND", tokens[0], np.arange(0, 128, 2)[:, None], d.normal(64, 768))
    yield (
        "TensorScatter",
        node("TensorScatter", d.normal(1, 8, 512, 64), d.normal(1, 8, 4, 64), np.array([9])),
    )
    yield "ReverseSequence", node("ReverseSequence", d.normal(100, 8, 256), d.integers(50, 100, 8))
    yield "OneHot", node("OneHot", d.integers(0, 1000, 128), ints(1000), const([0.0, 1.0]))
    yield (
        "Col2Im",
        node("Col2Im", d.normal(1, 144, 784), ints(56, 56), ints(3, 3), strides=[2, 2], pads=[1] * 4),
    )
    yield (
        "Col2Im of frames",
        node("Col2Im", d.normal(1, 512, 100), ints(1, 13184), ints(1, 512), strides=[1, 128]),
    )


def reductions(d):
    x, tokens = d.normal(*MAP), d.normal(*TOKENS)
    for op in ("L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Sum", "SumSquare"):
        yield f"Reduce{op}", node(f"Reduce{op}", tokens, ints(2))
    yield "ReduceLogSum", node("ReduceLogSum", np.abs(tokens), ints(2))
    yield "ReduceProd", node("ReduceProd", 1 + tokens / 100, ints(2))
    yield "ReduceMean of channels", node("ReduceMean", x, ints(1))
    yield "ReduceMax of three columns", node("ReduceMax", d.normal(50000, 3), ints(1))
    yield "ReduceSum of all", node("ReduceSum", np.abs(x))
    yield from ((op, node(op, d.normal(4, 32000), axis=1)) for op in ("ArgMax", "ArgMin"))
    yield "ArgMax of channels", node("ArgMax", d.normal(1, 21, 128, 128), axis=1)
    yield "CumSum", node("CumSum", tokens, const(2))
    yield "CumProd", node("CumProd", 1 + tokens / 100, const(1))
    yield from ((op, node(op, d.normal(12, 128, 128))) for op in ("Hardmax", "LogSoftmax", "Softmax"))
    yield "Softmax of channels", node("Softmax", d.normal(1, 21, 128, 128), axis=1)
    yield "Softmax of two columns", node("Softmax", d.normal(17640, 2))
    scale, bias, wide = const(d.uniform(0.5, 2, 64)), const(d.normal(64)), const(d.normal(768))
    yield "BatchNormalization", node("BatchNormalization", x, scale, bias, bias, scale)
    yield "InstanceNormalization", node("InstanceNormalization", x, scale, bias)
    yield "GroupNormalization", node("GroupNormalization", x, scale, bias, num_groups=8)
    yield "LayerNormalization", node("LayerNormalization", tokens, wide, wide)
    yield from ((op, node(op, tokens, wide)) for op in ("RMSNormalization", "SimplifiedLayerNormalization"))
    for op in ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"):
        yield op, node(op, tokens, tokens + 1, wide, domain=MICROSOFT, epsilon=1e-5)
    yield "LpNormalization", node("LpNormalization", tokens)
    yield "MeanVarianceNormalization", node("MeanVarianceNormalization", x)
    yield "LRN", node("LRN", x, size=5)
    for op in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"):
        yield op, node(op, d.normal(128, 1000), d.integers(0, 1000, 128), reduction="none")


def selection(d):
    yield "TopK", node("TopK", d.normal(1, 32000), ints(50), outputs=2)
    yield "TopK of short rows", node("TopK", d.normal(2000, 80), ints(5), outputs=2)
    yield "TopK of all", node("TopK", d.normal(1, 8400), ints(8400), outputs=2)
    yield "NonZero", node("NonZero", d.normal(256, 256) > 1)
    yield "Compress", node("Compress", d.normal(8400, 6), d.normal(8400) > 1, axis=0)
    yield "Unique", node("Unique", d.integers(0, 500, 10000))
    corners = d.uniform(0, 600, 1, 8400, 2)
    boxes, limits = np.concatenate([corners, corners + 40], 2), (ints(100), const([0.5]))
    scores = d.uniform(0, 1, 1, 80, 8400)
    yield (
        "NonMaxSuppression",
        node("NonMaxSuppression", boxes[:, :1000].copy(), scores[:, :1, :1000].copy(), *limits),
    )
    yield "NonMaxSuppression above a score", node("NonMaxSuppression", boxes, scores, *limits, const([0.999]))


def windows(d):
    x, grey, picture = d.normal(*MAP), d.normal(1, 1, 256, 256), d.normal(1, 3, 224, 224)
    signal, same = d.normal(1, 1, 16000), {"pads": [1] * 4}

    def weights(*shape):
        return const(d.normal(*shape, scale=0.1))

    yield "Conv", node("Conv", x, weights(64, 64, 3, 3), **same)
    yield "Conv 1x1", node("Conv", x, weights(128, 64, 1, 1))
    yield "Conv of a picture", node("Conv", picture, weights(32, 3, 3, 3), strides=[2, 2], **same)
    yield "Conv of patches", node("Conv", picture, weights(192, 3, 16, 16), strides=[16, 16])
    yield "Conv of one channel", node("Conv", grey, weights(1, 1, 5, 5), pads=[2] * 4)
    yield "Conv to three channels", node("Conv", x, weights(3, 64, 3, 3), **same)
    yield "Conv depthwise", node("Conv", x, weights(64, 1, 3, 3), group=64, **same)
    yield (
        "Conv depthwise of three channels",
        node("Conv", picture, weights(3, 1, 5, 5), group=3, pads=[2] * 4),
    )
    yield "Conv grouped", node("Conv", x, weights(64, 4, 3, 3), group=16, **same)
    yield "Conv of a signal", node("Conv", signal, weights(64, 1, 10), strides=[5])
    yield "Conv as a filter", node("Conv", signal, weights(1, 1, 63))
    yield "Conv 3-D", node("Conv", d.normal(1, 16, 16, 16, 16), weights(16, 16, 3, 3, 3), pads=[1] * 6)
    yield "FusedConv", node("FusedConv", x, weights(64, 64, 1, 1), domain=MICROSOFT, activation="Relu")
    yield "ConvTranspose", node("ConvTranspose", x, weights(64, 32, 4, 4), strides=[2, 2], **same)
    yield (
        "ConvTranspose to a signal",
        node("ConvTranspose", d.normal(1, 128, 500), weights(128, 1, 16), strides=[8]),
    )
    offsets, small = d.normal(1, 18, 28, 28), d.normal(1, 32, 28, 28)
    yield "DeformConv", node("DeformConv", small, weights(32, 32, 3, 3), offsets, **same)
    for op in ("MaxPool", "AveragePool"):
        yield op, node(op, x, kernel_shape=[3, 3], strides=[2, 2], **same)
        yield f"{op} of one channel", node(op, grey, kernel_shape=[3, 3], **same)
        yield f"{op} of three channels", node(op, picture, kernel_shape=[2, 2], strides=[2, 2])
        yield f"{op} of a signal", node(op, signal, kernel_shape=[4], strides=[4])
    yield "MaxPool with indices", node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], outputs=2)
    yield "LpPool", node("LpPool", x, kernel_shape=[2, 2], strides=[2, 2])
    places = np.arange(small.size).reshape(small.shape) * 4
    yield "MaxUnpool", node("MaxUnpool", small, places, kernel_shape=[2, 2], strides=[2, 2])
    for op in ("GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool"):
        yield op, node(op, d.normal(1, 1280, 7, 7))
    for mode in ("nearest", "linear", "cubic"):
        yield f"Resize {mode}", node("Resize", small, None, const([1.0, 1, 2, 2]), mode=mode)
    yield (
        "Resize of a picture",
        node("Resize", d.normal(1, 3, 480, 640), None, None, ints(1, 3, 224, 224), mode="linear"),
    )
    yield "GridSample", node("GridSample", small, d.uniform(-1, 1, 1, 56, 56, 2))
    yield "AffineGrid", node("AffineGrid", d.normal(1, 2, 3), ints(1, 3, 224, 224))
    regions = np.sort(d.uniform(0, 55, 50, 2, 2), 1).reshape(50, 4)
    yield (
        "RoiAlign",
        node(
            "RoiAlign", x, regions, np.zeros(50, np.int64), output_height=7, output_width=7, sampling_ratio=2
        ),
    )
    yield "MaxRoiPool", node("MaxRoiPool", x, np.pad(regions, ((0, 0), (1, 0))), pooled_shape=[7, 7])
    yield "DFT", node("DFT", d.normal(100, 512, 1), onesided=1)
    yield "STFT", node("STFT", d.normal(1, 16000, 1), const(160), const(np.hanning(400), np.float32))


def products(d):
    a, w, heads = d.normal(128, 384), d.normal(384, 384, scale=0.1), d.normal(1, 6, 128, 64)
    yield "MatMul", node("MatMul", a, const(w))
    yield "MatMul of a row", node("MatMul", a[:1], const(d.normal(384, 1536)))
    yield "MatMul of two inputs", node("MatMul", heads, d.normal(1, 6, 64, 128))
    yield "MatMul of small matrices", node("MatMul", d.normal(2000, 4, 4), d.normal(2000, 4, 4))
    yield "MatMul of float64", node("MatMul", a.astype(float), const(w.astype(float)))
    yield "MatMul of int32", node("MatMul", (a * 9).astype(np.int32), const((w * 99).astype(np.int32)))
    yield "Gemm", node("Gemm", a, const(w), const(w[0]), transB=1)
    yield "FusedGemm", node("FusedGemm", a, const(w), const(w[0]), domain=MICROSOFT, activation="Relu")
    yield "FusedMatMul", node("FusedMatMul", heads, heads + 1, domain=MICROSOFT, transB=1, alpha=0.125)
    yield "Einsum", node("Einsum", heads, heads + 1, equation="bhqd,bhkd->bhqk")
    yield "CDist", node("CDist", a, const(w), domain=MICROSOFT, metric="sqeuclidean")
    yield "Det", node("Det", d.normal(1000, 3, 3))
    yield "Attention", node("Attention", heads, heads + 1, heads - 1)
    yield (
        "MultiHeadAttention",
        node("MultiHeadAttention", a[None], a[None] / 2, a[None] + 1, domain=MICROSOFT, num_heads=6),
    )
    turns = const(d.normal(128, 32))
    yield "RotaryEmbedding", node("RotaryEmbedding", heads, turns, turns, np.arange(128)[None])
    for op, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        layer = (const(d.normal(1, gates * 128, size, scale=0.05)) for size in (40, 128))
        yield op, node(op, d.normal(50, 1, 40), *layer, hidden_size=128)
    yield "BiasGelu", node("BiasGelu", a, const(w[0]), domain=MICROSOFT)
    yield from ((op, node(op, a, domain=MICROSOFT)) for op in ("FastGelu", "QuickGelu"))


def quantized(d):
    x, a = d.normal(*MAP), d.normal(128, 384)
    maps, rows = d.integers(0, 256, *MAP, dtype=np.uint8), d.integers(0, 256, 128, 384, dtype=np.uint8)
    # Of 7 bits, on which ONNX Runtime does not saturate.
    matrix = const(d.integers(-63, 64, 384, 384, dtype=np.int8))
    filters = const(d.integers(-63, 64, 64, 64, 3, 3, dtype=np.int8))
    given, kept = (const(0.02), const(128, np.uint8)), (const(0.01), const(0, np.int8))
    result = const(0.23), const(128, np.uint8)
    yield "QuantizeLinear", node("QuantizeLinear", x, *given)
    yield "DequantizeLinear", node("DequantizeLinear", maps, *given)
    yield "DynamicQuantizeLinear", node("DynamicQuantizeLinear", x, outputs=3)
    yield "MatMulInteger", node("MatMulInteger", rows, matrix, given[1])
    yield "MatMulInteger of two inputs", node("MatMulInteger", rows, matrix.array, given[1])
    yield "ConvInteger", node("ConvInteger", maps, filters, given[1], pads=[1] * 4)
    yield "QLinearMatMul", node("QLinearMatMul", rows, *given, matrix, *kept, *result)
    yield "QLinearConv", node("QLinearConv", maps, *given, filters, *kept, *result, pads=[1] * 4)

    def contributed(op, *inputs, **attributes):
        return op, node(op, *inputs, domain=MICROSOFT, **attributes)

    yield contributed("DynamicQuantizeMatMul", a, matrix, *kept)
    yield contributed("MatMulIntegerToFloat", rows, matrix, given[0], kept[0], given[1], kept[1])
    yield contributed("QGemm", rows, *given, matrix, *kept, None, *result)
    yield from (
        contributed(op, maps, *given, maps[:, ::-1].copy(), *given, *result)
        for op in ("QLinearAdd", "QLinearMul")
    )
    yield from (contributed(op, maps, *given, *given) for op in ("QLinearSigmoid", "QLinearLeakyRelu"))
    yield contributed("QLinearWhere", x > 0, maps, *given, maps + 1, *given, *result)
    yield contributed("QLinearConcat", *result, maps, *given, maps + 1, *result, axis=1)
    yield contributed("QLinearSoftmax", rows, *given, const(1 / 256), const(0, np.uint8), axis=-1, opset=13)
    yield contributed("QLinearAveragePool", maps, *given, *given, kernel_shape=[2, 2], strides=[2, 2])
    yield contributed("QLinearGlobalAveragePool", maps, *given, *given, channels_last=0)
    nibbles, scales = (
        const(d.integers(0, 256, 1536, 12, 16, dtype=np.uint8)),
        const(d.uniform(0.01, 0.02, 1536 * 12)),
    )
    yield contributed("MatMulNBits", a[:1], nibbles, scales, K=384, N=1536, bits=4, block_size=32)


def classical(d):
    x = d.normal(1000, 32)

    def learnt(op, *inputs, **attributes):
        return op, node(op, *(inputs or [x]), domain=ML, **attributes)

    def numbers(count):
        return d.normal(count, scale=0.1).tolist()

    yield learnt("ArrayFeatureExtractor", x, ints(*range(0, 32, 3)))
    yield learnt("Binarizer")
    yield learnt("FeatureVectorizer", x, x + 1, inputdimensions=[32, 32])
    yield learnt("Imputer", imputed_value_floats=numbers(32), replaced_value_float=np.nan)
    yield learnt("LabelEncoder", d.integers(0, 50, 10000), keys_int64s=range(50), values_floats=numbers(50))
    yield learnt("Normalizer", norm="L2")
    yield learnt("OneHotEncoder", d.integers(0, 20, 1000, 4), cats_int64s=range(20))
    yield learnt("Scaler", offset=numbers(32), scale=numbers(32))
    yield learnt("LinearRegressor", coefficients=numbers(32), intercepts=[1.0])
    yield learnt(
        "LinearClassifier",
        coefficients=numbers(320),
        intercepts=numbers(10),
        classlabels_ints=range(10),
        outputs=2,
    )
    machine = {"kernel_type": "RBF", "kernel_params": [0.03, 0.0, 3.0], "support_vectors": numbers(6400)}
    machine |= {"coefficients": numbers(200), "rho": [0.1]}
    yield learnt("SVMRegressor", n_supports=200, **machine)
    yield learnt("SVMClassifier", vectors_per_class=[100, 100], classlabels_ints=[0, 1], outputs=2, **machine)


def cases():
    families = (elementwise, movement, reductions, selection, windows, products, quantized, classical)
    return {name: case for family in families for name, case in family(Data())}
