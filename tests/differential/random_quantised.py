"""Quantised layers. As in random_layers.py, each takes a graph and a value, and gives a value.

A QDQ layer's operand and result are dequantised codes. With scales that are powers of two its sums are exact
in float32, so its codes have one right value, even at a tie, and can stay inside the model, where the
compiler may fuse them away. All other codes are made outputs, for the judge to follow.
"""

import math
from dataclasses import dataclass

import numpy as np
import random_layers as floats
from judge import EXACT_INPUT
from random_graph import Value, require


@dataclass(eq=False)
class Dequantised(Value):
    codes: Value
    scale: np.ndarray
    zero: np.ndarray

    @property
    def is_dyadic(self):
        return bool(np.frexp(self.scale)[0] == 0.5)

    @property
    def operands(self):
        return self.codes, self.scale, self.zero


def rounded(scale, is_dyadic):
    return np.asarray(2 ** np.round(np.log2(scale)) if is_dyadic else scale, np.float32)


def grid(g, samples, dtype, is_dyadic):
    """A scale and a zero point at which a few of the samples saturate."""
    low, high = min(samples.min(), 0), max(samples.max(), 0)
    require(high - low > 1e-3)
    if g.chance(0.2):
        low, high = -max(high, -low), max(high, -low)
    zero = round(255 * -low / (high - low)) + np.iinfo(dtype).min
    return rounded((high - low) / 255 * g.random.uniform(0.7, 1.1), is_dyadic), np.array(zero, dtype)


def dequantise(g, codes, scale, zero):
    y = g("DequantizeLinear", codes, scale, zero)
    g.values[-1] = Dequantised(y.name, y.samples, codes, scale, zero)
    return g.values[-1]


def codes_of(g, op, *operands, is_exact, **attributes):
    codes = g(op, *operands, doc_string=EXACT_INPUT if is_exact else None, **attributes)
    if not is_exact:
        g.output(codes)
    return codes


def quantise(g, y, dtype, is_dyadic, is_exact):
    scale, zero = grid(g, y.samples[-1], dtype, is_dyadic)
    return dequantise(g, codes_of(g, "QuantizeLinear", y, scale, zero, is_exact=is_exact), scale, zero)


def requantise(g, y, x, is_exact=True):
    """Quantises y in the manner of x. `is_exact` says that it is if x's scale is a power of two."""
    dtype = x.zero.dtype if g.chance(0.9) else g.pick(np.int8, np.uint8)
    return quantise(g, y, dtype, x.is_dyadic, is_exact and x.is_dyadic)


def byte_weights(g, shape, axis, is_dyadic, per_channel=True):
    """Codes that use all 8 bits, with a scale and a zero point for the tensor or for each channel."""
    dtype = g.pick(np.int8, np.int8, np.uint8)
    count = (shape[axis],) if per_channel and shape[axis] > 1 and g.chance(0.6) else ()
    lowest = np.iinfo(dtype).min
    codes = g.random.integers(lowest, lowest + 256, shape).astype(dtype)
    zero = np.full(count, lowest + 128 + g.pick(0, 0, 0, g.between(-9, 9)), dtype)
    scale = g.random.uniform(0.5, 2, count) / 74 / math.sqrt(math.prod(shape) / shape[axis])
    return codes, rounded(scale, is_dyadic), zero


def whole_bias(g, count):
    return g.random.integers(-3000, 3000, count).astype(np.int32)


def qdq_weights(g, x, shape, axis, biases):
    """Dequantised weights and a bias, which may be None."""
    codes, scale, zero = byte_weights(g, shape, axis, x.is_dyadic)
    weights = g("DequantizeLinear", codes, scale, zero, axis=axis)
    if g.chance(0.25):
        return weights, None
    if not x.is_dyadic and g.chance(0.2):
        return weights, g.normal(biases, deviation=0.3)
    return weights, g("DequantizeLinear", whole_bias(g, biases), x.scale * scale, axis=0)


def clamp(g, y):
    return g.pick(lambda: y, lambda: g("Relu", y), lambda: g("Clip", y, 0.0, g.pick(6.0, 1.0)))()


def convolve(g, x, shape, **attributes):
    return requantise(g, clamp(g, g("Conv", x, *qdq_weights(g, x, shape, 0, shape[0]), **attributes)), x)


def conv(g, x):
    shape, groups = floats.filter_shape(g, x)
    return convolve(g, x, shape, group=groups, **floats.window(g, x, list(shape[2:])))


def same_conv(g, x, filters, taps, groups=1):
    taps = [taps] * (x.rank - 2)
    shape = (filters, x.fixed(1) // groups, *taps)
    return convolve(g, x, shape, group=groups, **floats.window(g, x, taps, keeps_size=True))


def conv_transpose(g, x):
    taps, filters = floats.random_taps(g, x), floats.width(g)
    weights, bias = qdq_weights(g, x, (x.fixed(1), filters, *taps), 1, filters)
    pads = [g.between(0, (size - 1) // 2) for size in taps * 2]
    return requantise(g, g("ConvTranspose", x, weights, bias, strides=[2] * len(taps), pads=pads), x)


def residual(g, x):
    return requantise(g, clamp(g, g("Add", same_conv(g, x, x.fixed(1), g.pick(1, 3)), x)), x)


def inverted_residual(g, x, wide=None):
    wide = wide or g.pick(24, 36, 48)
    inner = same_conv(g, same_conv(g, x, wide, 1), wide, g.pick(3, 3, 5), groups=wide)
    return requantise(g, g("Add", x, same_conv(g, inner, x.fixed(1), 1)), x)


def dense(g, x, features=None):
    features = features or floats.width(g)
    weights, bias = qdq_weights(g, x, (x.fixed(-1), features), 1, features)
    y = g("MatMul", x, weights)
    return requantise(g, clamp(g, y if bias is None else g("Add", y, bias)), x)


def classifier(g, x):
    pooled, features = requantise(g, g("GlobalAveragePool", x), x, is_exact=False), floats.width(g)
    weights, bias = qdq_weights(g, pooled, (features, x.fixed(1)), 0, features)
    return requantise(g, g("Gemm", g("Flatten", pooled), weights, bias, transB=1), pooled)


def attention(g, x):
    depth = g.pick(8, 16, 20)
    queries, keys, values = (dense(g, x, depth) for _ in range(3))
    scores = requantise(g, g("MatMul", queries, g("Transpose", keys, perm=[0, 2, 1])), x)
    shares = requantise(g, g("Softmax", g("Mul", scores, 0.25), axis=-1), x, is_exact=False)
    return requantise(g, g("MatMul", shares, values), x)


def moved(g, x, layers=(floats.slice_of, floats.gather, floats.transpose, floats.pad)):
    """Work that makes no new numbers, but for a padding's, and that keeps the scale."""
    y = g.grow(x, layers)
    is_exact = x.is_dyadic or g.nodes[-1].op_type != "Pad"
    return dequantise(
        g, codes_of(g, "QuantizeLinear", y, x.scale, x.zero, is_exact=is_exact), x.scale, x.zero
    )


def max_pool(g, x):
    return moved(g, x, [lambda g, x: floats.pool(g, x, "MaxPool")])


def joined(g, x):
    others = [y for y in g.values if isinstance(y, Dequantised) and y is not x and y.shape == x.shape]
    require(others)
    op = g.pick("Add", "Mul", "Concat")
    return requantise(g, g(op, x, g.pick(*others), **({"axis": 1} if op == "Concat" else {})), x)


def in_floats(*layers):
    return lambda g, x: requantise(g, g.grow(x, layers), x, is_exact=False)


def by_channel(g, x):
    """Activations with a scale for each channel, which no integer kernel takes."""
    scale, zero = x.scale * g.positive(x.fixed(1)), np.full(x.fixed(1), x.zero)
    codes = codes_of(g, "QuantizeLinear", x, scale, zero, axis=1, is_exact=False)
    return requantise(g, g("DequantizeLinear", codes, scale, zero, axis=1), x, is_exact=False)


def qlinear(g, x, op, weights, *bias, **attributes):
    spread = np.float32([-2, 3]) * np.sqrt(np.mean(x.samples[-1] ** 2))
    scale, zero = grid(g, spread, x.zero.dtype, x.is_dyadic)
    codes = codes_of(g, op, *x.operands, *weights, scale, zero, *bias, is_exact=x.is_dyadic, **attributes)
    return dequantise(g, codes, scale, zero)


def qlinear_conv(g, x):
    shape, groups = floats.filter_shape(g, x)
    weights, window = byte_weights(g, shape, 0, x.is_dyadic), floats.window(g, x, list(shape[2:]))
    return qlinear(g, x, "QLinearConv", weights, whole_bias(g, shape[0]), group=groups, **window)


def qlinear_matmul(g, x):
    return qlinear(g, x, "QLinearMatMul", byte_weights(g, (x.fixed(-1), floats.width(g)), 1, x.is_dyadic))


MAPS = (
    *[conv] * 4,
    *[qlinear_conv] * 3,
    *(conv_transpose, residual, inverted_residual, max_pool, moved, joined, by_channel),
    *(in_floats(floats.activation), in_floats(floats.pool, floats.resize)),
)
TOKENS = (
    *[dense, qlinear_matmul] * 2,
    *(attention, moved, joined, in_floats(floats.activation), in_floats(floats.token_norm, floats.softmax)),
)


# Layers between floats


def dynamic(g, x, op, weights, **attributes):
    codes, scale, zero = g("DynamicQuantizeLinear", x, results=3)
    g.output(codes, scale, zero)
    sums = g(op, codes, weights[0], zero, weights[2], **attributes)
    return g("Mul", g("Cast", sums, to=1), g("Mul", scale, weights[1]))


def dynamic_dense(g, x):
    features = floats.width(g)
    y = dynamic(g, x, "MatMulInteger", byte_weights(g, (x.fixed(-1), features), 1, False))
    return g("Add", y, g.normal(features, deviation=0.3))


def dynamic_conv(g, x):
    shape, groups = floats.filter_shape(g, x)
    weights = byte_weights(g, shape, 0, False, per_channel=False)
    return dynamic(g, x, "ConvInteger", weights, group=groups, **floats.window(g, x, list(shape[2:])))


def narrow_dense(g, x):
    """Only the weights are quantised."""
    shape = (x.fixed(-1), floats.width(g))
    return g("MatMul", x, g("DequantizeLinear", *byte_weights(g, shape, 1, False), axis=1))


def block_dense(g, x):
    depth, features = x.fixed(-1), g.pick(5, 16, 33, 64, 96)
    bits, block = g.pick(4, 4, 8), g.pick(16, 32, 32, 64)
    blocks = -(-depth // block)
    return g(
        "MatMulNBits",
        x,
        g.random.integers(0, 256, (features, blocks, block * bits // 8), np.uint8),
        g.positive(features, blocks) * np.float32(3 / 2**bits / math.sqrt(depth)),
        g.random.integers(0, 256, (features, -(-blocks * bits // 8)), np.uint8) if g.chance(0.5) else None,
        domain="com.microsoft",
        K=depth,
        N=features,
        bits=bits,
        block_size=block,
    )
