"""For each operator: where ONNX Runtime is overruled, how far rounding may move a result, and what is open.

A result's `size` is the magnitude that its rounding error is a share of. It comes from the result's own
window: for a sum, it is the sum of its terms' magnitudes.
"""

import numpy as np
from scipy.ndimage import maximum_filter

HUGE = 1e36  # sums of terms this large overflow or not, by their order
HUGE_ROOT = 1e17  # and so do sums of the squares of these
FLAT = 200  # beyond which a sigmoid and its like are at their limits

EXACT = {
    *("Abs", "Cast", "Clip", "Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "GlobalMaxPool"),
    *("Greater", "Less", "Max", "MaxPool", "Min", "Neg", "Pad", "Range", "ReduceMax", "ReduceMin", "Relu"),
    *("Reshape", "Shape", "Slice", "SpaceToDepth", "Split", "Tile", "Transpose", "Unsqueeze", "Where"),
    *("ConvInteger", "MatMulInteger", "Mod"),
}
SUMS = {
    *("Add", "AveragePool", "Conv", "ConvTranspose", "CumSum", "Einsum", "Gemm", "GlobalAveragePool"),
    *("MatMul", "ReduceMean", "ReduceSum"),
}
RELATIVE = {"DequantizeLinear", "Div", "Exp", "LeakyRelu", "Log", "Mul", "Pow", "PRelu", "Softsign", "Sqrt"}
# ONNX Runtime's error in these is a share of 1, however small the result.
ABSOLUTE = {"Elu", "Erf", "HardSigmoid", "Sigmoid", "Softplus", "Tanh"}
GATED = {"Gelu", "HardSwish", "Mish"}  # x times one of those
NORMS = {"GroupNormalization", "InstanceNormalization", "LayerNormalization", "RMSNormalization"}
SOFTMAXES = {"LogSoftmax", "Softmax"}
CELLS = {"GRU", "LSTM", "RNN"}
# No formula gives these their sizes. Their operands are shaken as well as their results.
COMPOUND = NORMS | SOFTMAXES | CELLS | {"Attention", "ReduceL2"}
SINGULAR = {"BatchNormalization", "MatMulNBits", "Resize", "Sub"}  # each has a rule of its own
OPERATORS = EXACT | SUMS | RELATIVE | ABSOLUTE | GATED | COMPOUND | SINGULAR


def finite_size(x):
    return np.where(np.isfinite(x), np.abs(x), np.float32(0))


def amended(step, arrays):
    """ONNX Runtime's results. Whether its comparisons keep a NaN depends on the element's place in a vector,
    whereas docs/numerics.md promises that a NaN reaches every result whose window holds it."""
    results = step(arrays)
    x, y = arrays[0], results[0]
    if step.op in CELLS:
        spoilt = spoilt_steps(step, arrays, np.all)
        return [np.where(mask, np.float32(np.nan), y) for mask, y in zip(spoilt, results, strict=True)]
    if step.op in ("MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin"):
        if np.isfinite(x).all():
            return results
        sign = np.float32(-1 if step.op == "ReduceMin" else 1)
        holds_nan = step([sign * np.isnan(x), *arrays[1:]])[0] != 0
        y = np.where(y == np.finfo(np.float32).min, -np.inf, y)  # from which its maxima start
    elif step.op in ("Max", "Min"):
        holds_nan = np.isnan(x) | np.isnan(arrays[1])
    elif step.op in ABSOLUTE | GATED | {"Clip", "Relu"}:
        holds_nan = np.isnan(x)
    elif step.op == "Attention":
        holds_nan = sees_nan(step, arrays[1])
    elif step.op in SOFTMAXES:
        holds_nan = ~np.isfinite(x.max(step.attributes["axis"], keepdims=True))
    else:
        return results
    return [np.where(holds_nan, np.float32(np.nan), y)]


def doubts(step, arrays, results):
    """For each float result, its size and where its value is open. Both broadcast, and None is nothing."""
    op, x, y = step.op, arrays[0], results[0]
    if op in EXACT or y.dtype != np.float32 or step.attributes.get("mode") == b"nearest":
        return [(None, None)] * len(results)
    if op in CELLS:
        partly = zip(
            results, spoilt_steps(step, arrays, np.any), spoilt_steps(step, arrays, np.all), strict=True
        )
        return [(finite_size(y) + 1, some & ~every) for y, some, every in partly]
    if op == "Resize":
        return [resize_doubts(step, arrays)]
    if op == "Attention":  # which may skip a masked key, or multiply it by 0
        is_unruly = np.any([~(np.abs(one) < HUGE_ROOT).all((1, 2), keepdims=True) for one in arrays], axis=0)
        return [
            (finite_size(step([*arrays[:2], np.abs(arrays[2])])[0]), is_unruly & ~sees_nan(step, arrays[1]))
        ]
    if op in NORMS or op == "ReduceL2":
        overflows = finite_size(x) > HUGE_ROOT
        reached = np.isnan(step([np.where(overflows, np.nan, np.ones_like(x)), *arrays[1:]])[0])
        if op in ("ReduceL2", "RMSNormalization"):
            return [(finite_size(y), reached)]
        # The mean's error is a share of the deviation, and so of the scale.
        return [(finite_size(y) + np.abs(arrays[1]).max(), reached)]
    size = size_of(step, arrays, y)
    return [(np.minimum(size, np.float32(HUGE)), ~(size <= HUGE))]


def size_of(step, arrays, y):
    op, x = step.op, arrays[0]
    sizes = [finite_size(a) if a is not None and a.dtype == np.float32 else a for a in arrays]
    if op in SUMS:
        return step(sizes)[0]
    if op == "Sub":
        return sizes[0] + sizes[1]
    if op == "BatchNormalization":
        return step([*sizes[:3], -sizes[3], sizes[4]])[0]
    if op == "MatMulNBits":
        depth = x.shape[-1]
        identity = np.eye(depth, dtype=np.float32).reshape(*[1] * (x.ndim - 2), depth, depth)
        return sizes[0] @ np.abs(step([identity, *arrays[1:]])[0].reshape(depth, -1))
    if op in GATED:
        return finite_size(y) + np.minimum(sizes[0], 1)
    if op in ABSOLUTE:
        return finite_size(y) + np.float32(0.25) * (np.abs(x) < FLAT)
    if op == "LogSoftmax":
        return finite_size(y) + np.float32(0.25)
    if op == "Softmax":
        return finite_size(y) + np.float32(1e-30)  # near the denormals, an exponential may be 0
    assert op in RELATIVE, f"{op} has no rule"
    return finite_size(y)


def resize_doubts(step, arrays):
    """A position is rounded too, so a neighbour of weight 0 may count a little. If that neighbour is not
    finite, ONNX does not say whether it is multiplied."""
    x = arrays[0]
    window = (1, 1, *[5 if step.attributes["mode"] == b"cubic" else 3] * (x.ndim - 2))
    linear = step.changed(mode="linear")

    def spread(values):
        return linear([maximum_filter(values, window), *arrays[1:]])[0]

    size = spread(finite_size(x))
    is_near = spread(np.float32(1) * ~np.isfinite(x)) > 0
    weighs_nan = np.abs(step([np.float32(1) * np.isnan(x), *arrays[1:]])[0]) > 1e-3
    return np.minimum(size, HUGE), (is_near & ~weighs_nan) | (size > HUGE)


def spoilt_steps(step, arrays, quantifier):
    """For each result of a recurrent layer, what follows a step at which any, or all, gates are NaN."""
    spoilt = quantifier(np.isnan(np.einsum("tbi,dgi->tdbg", *arrays[:2])), axis=3, keepdims=True)
    orders = {b"forward": [1], b"reverse": [-1], b"bidirectional": [1, -1]}[step.attributes["direction"]]
    steps = np.stack(
        [np.maximum.accumulate(spoilt[::order, i])[::order] for i, order in enumerate(orders)], 1
    )
    return steps, steps.any(axis=0)


def sees_nan(step, keys):
    """The queries that attend to a key that is NaN in every head."""
    is_nan = np.isnan(keys).all(axis=2, keepdims=True)
    return (
        np.maximum.accumulate(is_nan, axis=1)
        if step.attributes["is_causal"]
        else is_nan.any(1, keepdims=True)
    )
