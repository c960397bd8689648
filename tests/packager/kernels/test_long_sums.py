"""Sums of millions of elements, against NumPy in float64 and in Python's integers."""

import numpy as np
import pytest
from harness import assert_agree
from nodes import Data, check_nodes, const, free, node, run_nodes, side_by_side

COUNT = 10_000_000


def normalized(x):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5)


def sums_of(x):
    """Pairs of a node and its result."""
    wide = x.astype(np.float64)
    image, tall = x.reshape(1, 1, 2500, -1), x.reshape(-1, 4)
    ones, zeros = const(np.ones(1, np.float32)), const(np.zeros(1, np.float32))
    return [
        (node("ReduceSum", x), wide.sum()),
        (node("ReduceMean", free(x, 0)), wide.mean()),
        (node("ReduceL2", x), np.linalg.norm(wide)),
        (node("ReduceSum", tall, const([0])), wide.reshape(-1, 4).sum(0)),
        (node("GlobalAveragePool", image), wide.mean()),
        (node("GlobalAveragePool", x.reshape(1, 20, 500, -1)), wide.reshape(20, -1).mean(1)),
        (
            node("AveragePool", image, kernel_shape=[1250, 4000], strides=[1250, 1]),
            wide.reshape(2, -1).mean(1),
        ),
        (node("MatMul", x, x), wide @ wide),
        (node("CumSum", x, const(0)), wide.cumsum()),
        (node("Softmax", x), np.exp(wide) / np.exp(wide).sum()),
        (node("LayerNormalization", x, ones), normalized(wide)),
        (node("InstanceNormalization", image, ones, zeros), normalized(wide)),
    ]


@pytest.mark.parametrize("target", ["native", "c"])
def test_floats_do_not_drift(mlpack, target):
    x = np.full(COUNT, 0.1, np.float32)
    x[::7] = Data().uniform(0, 2, len(x[::7]))
    nodes, expected = zip(*sums_of(x), strict=True)
    model, feeds, flags = side_by_side(nodes, 22)
    found = mlpack.run(mlpack.build(model, *flags, "--target", target, "--no-vectors"), feeds)
    wanted = {name: np.float32(y).reshape(found[name].shape) for name, y in zip(found, expected, strict=True)}
    assert_agree(found, wanted, 1e-5)


def test_a_long_sum_keeps_infinities(mlpack):
    x = np.ones((3, 5000), np.float32)
    x[0, 7], x[1, 4000], x[2, 9] = np.inf, -np.inf, np.nan
    check_nodes(mlpack, [node("ReduceSum", x, const([1])), node("ReduceMean", x.T.copy(), const([0]))])


def test_integers_do_not_wrap(mlpack):
    x = np.int32([[2_000_000_000, 2_000_000_000, 2_000_000_003], [-(2**31), -(2**31), -5]])
    (means,) = run_nodes(mlpack, [node("ReduceMean", x, const([1]))]).values()
    assert means.ravel().tolist() == [int(sum(row) / 3) for row in x.tolist()]
    check_nodes(mlpack, [node(op, x, const([1])) for op in ("ReduceSum", "ReduceSumSquare")])
