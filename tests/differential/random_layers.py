"""Float layers as real models have them. Each takes a graph and a value, and gives a value or raises Unfit.

A map is [batch, channels, length] or [batch, channels, height, width]. Tokens are [batch, length, features].
"""

import math

import numpy as np
from random_graph import require

END = 2**62


def width(g):
    """Under, at and over the vectors and the panels, or the blocks in which long sums are taken."""
    if g.is_wide:
        return g.pick(3, 16, 63, 64, 65, 96, 128, 130, 200, 257)
    return g.pick(1, 2, 3, 4, 5, 7, 8, 8, 12, 15, 16, 16, 17, 24, 31, 32, 33, 40, 48)


def divisor(g, number):
    return g.pick(*(d for d in range(1, number + 1) if number % d == 0))


def weights(g, *shape, depth):
    return g.normal(*shape, deviation=1.2 / math.sqrt(depth))


def bias(g, count):
    return g.normal(count, deviation=0.3) if g.chance(0.7) else None


# Of any value


def activation(g, x):
    return g.pick(
        *[lambda: g("Relu", x)] * 4,
        lambda: g("Clip", x, g.pick(0.0, -1.0), g.pick(6.0, 1.0)),
        lambda: g("LeakyRelu", x, alpha=0.1),
        lambda: g(g.pick("Sigmoid", "Tanh", "HardSigmoid", "HardSwish"), x),
        lambda: g(g.pick("Elu", "Softplus", "Softsign", "Mish", "Abs", "Neg"), x),
        lambda: g("Gelu", x, approximate=g.pick("none", "tanh")),
        lambda: g("Mul", x, g("Sigmoid", x)),
        lambda: g("Mul", g("Mul", x, g("Add", g("Erf", g("Div", x, math.sqrt(2))), 1.0)), 0.5),
        lambda: g(g.pick("Log", "Sqrt"), g("Add", g("Abs", x), 0.5)),
        lambda: g("Exp", g("Neg", g("Abs", x))),
    )()


def broadcast_shape(g, x):
    shape = [size if isinstance(size, int) and g.chance(0.5) else 1 for size in x.shape]
    return shape[g.between(0, x.rank) :]


def with_constant(g, x):
    op = g.pick("Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu")
    other = (g.positive if op in ("Div", "PRelu") else g.normal)(*broadcast_shape(g, x))
    return g(op, x, other) if op in ("Div", "PRelu") or g.chance(0.7) else g(op, other, x)


def earlier(g, x):
    """Another float value of the same shape."""
    alike = [y for y in g.values if y is not x and y.shape == x.shape and y.samples[0].dtype == np.float32]
    alike = [y for y in alike if all(np.abs(sample).max() < 1e3 for sample in y.samples)]  # and so no mask
    require(alike)
    return g.pick(*alike)


def with_earlier(g, x):
    return g(g.pick("Add", "Add", "Add", "Sub", "Mul", "Max", "Min"), x, earlier(g, x))


def gated(g, x):
    return g("Mul", g("Tanh", x), g("Sigmoid", earlier(g, x)))


def where(g, x):
    if g.chance(0.4):
        return g("Where", g.random.random(broadcast_shape(g, x)) < 0.6, x, g.pick(0.0, -1.0))
    return g("Where", g(g.pick("Greater", "Less"), x, 0.25), x, earlier(g, x) if g.chance(0.5) else 0.0)


def reduction(g, x):
    axes = sorted(g.random.choice(x.rank, g.between(1, 2), replace=False).tolist())
    op = g.pick("ReduceMean", "ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL2")
    y = g(op, x, axes) if g.chance(0.6) else g("Unsqueeze", g(op, x, axes, keepdims=0), axes)
    if g.chance(0.5):
        g.output(y)
        return x
    return g("Div", x, g("Add", y, 0.1)) if op == "ReduceL2" else g("Sub", x, y)


def softmax(g, x):
    axis = g.pick(-1, -1, g.between(1, x.rank - 1))
    require(x.shape[axis] != 1)
    return g(g.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=axis)


def running_sum(g, x):
    y = g("CumSum", x, g.between(1, x.rank - 1), reverse=g.between(0, 1), exclusive=g.between(0, 1))
    return g("Mul", y, 0.25)


def pad(g, x):
    mode = g.pick("constant", "constant", "reflect", "edge", "wrap")
    require(mode != "wrap" or g.opset >= 19)
    first = g.pick(1, 2, 2)
    most = [
        0 if i < first else 3 if mode in ("constant", "edge") else min(3, x.least(i) - 1)
        for i in range(x.rank)
    ]
    value = [g.pick(0.0, 0.0, -1.5)] if mode == "constant" else []
    crops = mode == "constant" and min(x.samples[0].shape[first:]) > 2 and g.chance(0.3)
    return g("Pad", x, [g.between(-1 if crops and size else 0, size) for size in most * 2], *value, mode=mode)


def slice_of(g, x):
    start, end, step = g.pick(
        (1, END, 1),
        (0, -1, 1),
        (2, -1, 1),
        (0, END, 2),
        (1, END, 3),
        (-1, -END, -1),
        (-2, 0, -2),
        (-5, END, 1),
    )
    return g("Slice", x, [start], [end], [g.between(1, x.rank - 1)], [step])


def gather(g, x):
    axis = g.between(1, x.rank - 1)
    return g("Gather", x, g.random.integers(-x.least(axis), x.least(axis), g.between(2, 12)), axis=axis)


def transpose(g, x):
    return g("Transpose", x, perm=[0, *(1 + g.random.permutation(x.rank - 1)).tolist()])


def split(g, x):
    axis = g.pick(1, -1)
    size = x.fixed(axis)
    require(size > 1)
    if size % 2 == 0 and g.chance(0.5):
        left, right = g("Split", x, axis=axis, num_outputs=2, results=2)
        return g("Mul", left, g("Sigmoid", right))
    first = g.between(1, size - 1)
    left, right = g("Split", x, [first, size - first], axis=axis, results=2)
    return g("Concat", activation(g, right), left, axis=axis)


def concat(g, x):
    parts = [x, earlier(g, x), activation(g, x)][: g.between(2, 3)]
    return g("Concat", *parts, axis=g.between(1, x.rank - 1))


def tile(g, x):
    return g("Tile", x, [1, *(g.pick(1, 1, 2) for _ in range(x.rank - 1))])


def expand(g, x):
    """Repeats each position of an axis, as grouped-query attention does its heads."""
    axis = g.between(1, x.rank - 1)
    repeats = [2 if i == axis + 1 else 1 for i in range(x.rank + 1)]
    shape = g("Mul", g("Shape", x), repeats[1:])
    return g("Reshape", g("Expand", g("Unsqueeze", x, [axis + 1]), repeats), shape)


def flattened(g, x):
    """Some work on two axes as if they were one."""
    require(x.rank > 2)
    y = g.grow(g("Reshape", x, [*[0] * (x.rank - 2), -1]), (activation, with_constant, softmax, running_sum))
    return g("Reshape", y, g("Shape", x))


def product(g, x):
    """With no constant on the right: of two values, or of weights and a value."""
    if g.chance(0.5):
        return g("MatMul", weights(g, width(g), x.fixed(-2), depth=x.fixed(-2)), x)
    flipped = g("Transpose", earlier(g, x), perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
    return g("Mul", g("MatMul", *g.pick((x, flipped), (flipped, x))), 0.2)


ANY = (
    *[activation] * 4,
    *[with_constant, with_earlier] * 2,
    *(where, reduction, softmax, running_sum, pad, slice_of, gather, transpose, split, concat, tile),
    *(expand, flattened, product),
)


# Of maps


def window(g, x, taps, keeps_size=False, dilates=True):
    """The attributes of a window that fits the least size."""
    strides = [1 if keeps_size else g.pick(1, 1, 1, 2, 2, 3) for _ in taps]
    dilations = [g.pick(1, 1, 1, 2, 3) if dilates and size > 1 else 1 for size in taps]
    if g.chance(0.7):
        strides = strides[:1] * len(taps)
    spans = [(size - 1) * dilation for size, dilation in zip(taps, dilations, strict=True)]
    attributes = {"kernel_shape": taps, "strides": strides} | ({"dilations": dilations} if dilates else {})
    if max(dilations) == 1 and all(np.greater_equal(taps, strides)) and g.chance(0.15):
        return attributes | {"auto_pad": g.pick("SAME_UPPER", "SAME_LOWER")}
    same, causal = [s // 2 for s in spans] + [s - s // 2 for s in spans], spans + [0] * len(taps)
    uneven = [g.between(0, size - 1) for size in taps * 2]
    pads = g.pick(same, same, causal) if keeps_size else g.pick(same, same, causal, uneven, [0] * len(same))
    require(all(x.least(2 + i) + pads[i] + pads[i + len(taps)] > span for i, span in enumerate(spans)))
    return attributes | {"pads": pads}


def random_taps(g, x):
    if x.rank == 3:
        return [g.pick(1, 2, 3, 3, 4, 5, 7, 11)]
    return list(g.pick((1, 1), (1, 1), (3, 3), (3, 3), (3, 3), (5, 5), (2, 2), (1, 5), (3, 1), (4, 3)))


def filter_shape(g, x):
    """Dense, depthwise or grouped. Also gives the groups."""
    channels = x.fixed(1)
    groups = g.pick(1, 1, 1, channels, channels, divisor(g, channels))
    each = (
        width(g) if groups == 1 else g.pick(1, 1, 1, 2, 3) if groups == channels else g.pick(1, 2, 4, 9, 16)
    )
    require(channels <= 300 and groups * each <= 600)
    return (groups * each, channels // groups, *random_taps(g, x)), groups


def convolve(g, x, shape, **attributes):
    return g("Conv", x, weights(g, *shape, depth=math.prod(shape[1:])), bias(g, shape[0]), **attributes)


def conv(g, x):
    shape, groups = filter_shape(g, x)
    y = convolve(g, x, shape, group=groups, **window(g, x, list(shape[2:])))
    return activation(g, y) if g.chance(0.5) else y


def same_conv(g, x, filters, taps=None, groups=1):
    taps = taps or random_taps(g, x)
    shape = (filters, x.fixed(1) // groups, *taps)
    return convolve(g, x, shape, group=groups, **window(g, x, taps, keeps_size=True))


def pointwise(g, x, filters):
    return same_conv(g, x, filters, [1] * (x.rank - 2))


def wide_conv(g, x):
    """With the taps and the channels at which Winograd's method pays."""
    taps = [3, 3] if x.rank == 4 else [g.pick(3, 5, 7)]
    dilation = g.pick(1, 1, 1, 2)
    pads = [g.pick(1, 1, 1, 0, 2) * dilation * (taps[0] // 2)] * 2 * len(taps)
    require(all(x.least(2 + i) + 2 * pads[0] > dilation * (size - 1) for i, size in enumerate(taps)))
    shape = (g.pick(32, 40, 48, 64), x.fixed(1), *taps)
    y = convolve(g, x, shape, pads=pads, dilations=[dilation] * len(taps))
    return g("Relu", y) if g.chance(0.5) else y


def conv_transpose(g, x):
    (filters, channels, *taps), groups = filter_shape(g, x)
    strides = [g.pick(1, 2, 2, 3) for _ in taps]
    return g(
        "ConvTranspose",
        x,
        weights(g, channels * groups, filters // groups, *taps, depth=channels * math.prod(taps) / 2),
        bias(g, filters),
        group=groups,
        strides=strides,
        dilations=[g.pick(1, 1, 1, 2) for _ in taps],
        pads=[g.between(0, (size - 1) // 2) for size in taps * 2],
        output_padding=[g.between(0, stride - 1) for stride in strides],
    )


def pool(g, x, op=None):
    op = op or g.pick("MaxPool", "AveragePool")
    attributes = window(g, x, [g.pick(2, 2, 3, 3, 5)] * (x.rank - 2), dilates=op == "MaxPool")
    span = np.multiply(attributes.get("dilations", 1), attributes["kernel_shape"])
    require(
        max(attributes.get("dilations", [1])) == 1 or all(x.samples[0].shape[2:] >= span)
    )  # no empty window
    require(max(attributes.get("pads", [0])) < attributes["kernel_shape"][0])  # as ONNX Runtime does
    if op == "AveragePool":
        attributes["count_include_pad"] = g.between(0, 1)
    return g(op, x, ceil_mode=int("pads" in attributes and g.chance(0.3)), **attributes)


def map_norm(g, x):
    channels = x.fixed(1)
    scale, shift = g.positive(channels), g.normal(channels)
    if g.chance(0.6):
        return g("BatchNormalization", x, scale, shift, g.normal(channels), g.positive(channels))
    require(math.prod(x.samples[0].shape[2:]) >= 4)
    if g.opset >= 21 and g.chance(0.5):
        return g("GroupNormalization", x, scale, shift, num_groups=divisor(g, channels))
    return g("InstanceNormalization", x, scale, shift)


def resize(g, x):
    mode = g.pick("nearest", "nearest", "linear", "linear", "cubic")
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": g.pick(
            "half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"
        ),
        "nearest_mode": g.pick("floor", "round_prefer_floor"),
    }
    require(mode != "cubic" or x.rank == 4)  # as in ONNX Runtime
    if g.chance(0.3):
        sizes = [g.between(2, 20) for _ in range(x.rank - 2)]
        return g("Resize", x, None, None, g("Concat", g("Shape", x, end=2), sizes, axis=0), **attributes)
    return g("Resize", x, None, [1.0, 1.0, *[g.pick(2.0, 2.0, 3.0, 0.5, 1.5)] * (x.rank - 2)], **attributes)


def residual(g, x):
    inner = activation(g, same_conv(g, x, width(g)))
    return activation(g, g("Add", same_conv(g, inner, x.fixed(1)), x))


def inverted_residual(g, x, wide=None):
    wide = wide or g.pick(24, 36, 48)
    inner = activation(g, pointwise(g, x, wide))
    inner = activation(g, same_conv(g, inner, wide, [g.pick(3, 3, 5)] * (x.rank - 2), groups=wide))
    return g("Add", x, pointwise(g, inner, x.fixed(1)))


def branches(g, x):
    return g("Concat", *(same_conv(g, x, width(g)) for _ in range(2)), *[x][: g.between(0, 1)], axis=1)


def excitation(g, x):
    squeezed = g("Relu", pointwise(g, g(g.pick("GlobalAveragePool", "GlobalMaxPool"), x), 4))
    gate = g(g.pick("Sigmoid", "HardSigmoid"), pointwise(g, squeezed, x.fixed(1)))
    return pointwise(g, g("Mul", x, gate), width(g))


def shuffle(g, x):
    require(x.rank == 4)
    if g.chance(0.5):
        groups = divisor(g, x.fixed(1))
        shape = g("Concat", [0, groups, x.fixed(1) // groups], g("Shape", x, start=2), axis=0)
        return g("Reshape", g("Transpose", g("Reshape", x, shape), perm=[0, 2, 1, 3, 4]), g("Shape", x))
    if g.chance(0.5):
        odd = g("Concat", [0] * 6, g("Mod", g("Shape", x, start=2), 2), axis=0)
        return g("SpaceToDepth", g("Pad", x, odd), blocksize=2)
    return g("DepthToSpace", x, blocksize=2, mode=g.pick("DCR", "CRD"))


def classifier(g, x):
    pooled = g("Flatten", g("GlobalAveragePool", x) if g.chance(0.6) else x)
    return gemm(g, pooled)


MAPS = (
    *[conv] * 8,
    *[conv_transpose, pool, map_norm, resize] * 2,
    *(residual, inverted_residual, branches, excitation, shuffle),
)


# Of tokens


def to_tokens(g, x):
    return g("Transpose", g("Reshape", x, [0, x.fixed(1), -1]), perm=[0, 2, 1])


def dense(g, x, features=None):
    depth, features = x.fixed(-1), features or width(g)
    matrix = weights(g, depth, features, depth=depth)
    y = g("Einsum", x, matrix, equation="...d,df->...f") if g.chance(0.1) else g("MatMul", x, matrix)
    return g("Add", y, g.normal(features, deviation=0.3)) if g.chance(0.6) else y


def gemm(g, x):
    depth, features = x.fixed(-1), width(g)
    require(depth <= 4096)
    rows = g("Reshape", x, [-1, depth])
    flip_rows, flip_matrix = int(g.chance(0.2)), g.between(0, 1)
    matrix = weights(g, depth, features, depth=depth)
    y = g(
        "Gemm",
        g("Transpose", rows) if flip_rows else rows,
        matrix.T if flip_matrix else matrix,
        bias(g, features),
        transA=flip_rows,
        transB=flip_matrix,
        alpha=g.pick(1.0, 1.0, 0.7),
        beta=g.pick(1.0, 1.0, 0.5),
    )
    return y if x.rank == 2 else g("Reshape", y, g("Concat", g("Shape", x, end=-1), [features], axis=0))


def token_norm(g, x):
    features = x.fixed(-1)
    require(features >= 4)
    scale, shift = g.positive(features), g.normal(features)
    if g.chance(0.5):
        is_rms = g.opset >= 23 and g.chance(0.5)
        return g("RMSNormalization", x, scale) if is_rms else g("LayerNormalization", x, scale, shift)
    centred = g("Sub", x, g("ReduceMean", x, [-1])) if g.chance(0.5) else x
    root = g("Sqrt", g("Add", g("ReduceMean", g("Pow", centred, 2.0), [-1]), 1e-5))
    return g("Mul", g("Div", centred, root), scale)


def feed_forward(g, x):
    return g(
        "Add",
        x,
        dense(
            g,
            activation(g, dense(g, x, g.pick(520, 1100) if g.is_wide else g.pick(24, 64, 100))),
            x.fixed(-1),
        ),
    )


def masked(g, scores):
    """Each query sees the keys up to its own."""
    places = g("Range", 0, g("Gather", g("Shape", scores), -1), 1)
    is_later = g("Greater", places, g("Unsqueeze", places, [1]))
    if g.chance(0.5):
        return g("Where", is_later, g.pick(-np.inf, -1e9), scores)
    return g("Add", scores, g("Where", is_later, g.pick(-np.inf, -1e4), 0.0))


def attention(g, x):
    heads, depth = g.pick(1, 2, 3, 4), g.pick(40, 64, 80) if g.is_wide else g.pick(4, 8, 10, 16, 32)

    def project(*order):
        return g("Transpose", g("Reshape", dense(g, x, heads * depth), [0, 0, heads, depth]), perm=order)

    scores = g("MatMul", project(0, 2, 1, 3), project(0, 2, 3, 1))
    scores = g("Div", scores, math.sqrt(depth)) if g.chance(0.5) else g("Mul", scores, depth**-0.5)
    shares = g("Softmax", masked(g, scores) if g.chance(0.5) else scores, axis=-1)
    mixed = g("Transpose", g("MatMul", shares, project(0, 2, 1, 3)), perm=[0, 2, 1, 3])
    return g("Add", x, dense(g, g("Reshape", mixed, [0, 0, heads * depth]), x.fixed(-1)))


def attention_operator(g, x):
    require(g.opset >= 23)
    heads, repeats, depth = g.pick(1, 2), g.pick(1, 2, 3), g.pick(4, 10, 16, 64)
    operands = [dense(g, x, count * depth) for count in (heads * repeats, heads, heads)]
    return g(
        "Attention", *operands, q_num_heads=heads * repeats, kv_num_heads=heads, is_causal=g.between(0, 1)
    )


def recurrent(g, x):
    op, gates = g.pick(("LSTM", 4), ("GRU", 3), ("RNN", 1))
    direction, count = g.pick(("forward", 1), ("forward", 1), ("reverse", 1), ("bidirectional", 2))
    depth, hidden = x.fixed(-1), g.pick(64, 70) if g.is_wide else g.pick(3, 8, 16, 20)
    steps, last = g(
        op,
        g("Transpose", x, perm=[1, 0, 2]),
        weights(g, count, gates * hidden, depth, depth=depth),
        weights(g, count, gates * hidden, hidden, depth=4 * hidden),
        g.normal(count, 2 * gates * hidden, deviation=0.2) if g.chance(0.7) else None,
        hidden_size=hidden,
        direction=direction,
        results=2,
        **({"linear_before_reset": g.between(0, 1)} if op == "GRU" else {}),
    )
    if g.chance(0.5):
        g.output(last)
    return g("Reshape", g("Transpose", steps, perm=[2, 0, 1, 3]), [0, 0, count * hidden])


def along_time(g, x):
    return g("Transpose", g.grow(g("Transpose", x, perm=[0, 2, 1]), (conv, conv, pool)), perm=[0, 2, 1])


TOKENS = (
    *[dense, token_norm, attention, recurrent] * 3,
    *[gemm, feed_forward, along_time, attention_operator] * 2,
)
