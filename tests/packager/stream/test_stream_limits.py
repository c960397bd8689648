"""Both sides of each limit on --stream, under a cap on memory."""

import numpy as np
import pytest
from capping import Limits, building
from harness import make_model

pytestmark = pytest.mark.unsanitized  # a sanitiser reserves terabytes
limit = Limits()


def streamed(mlpack, body, **constants):
    model = make_model(f"g (float[1,1,n] x) => (y) {{ {body} }}", constants)
    return building(mlpack.save(model), "--stream", "n", "--dim", "n=1..512")


def in_blocks(mlpack, length):
    """A ramp, and the output for it."""
    x = np.arange(1, length + 1, dtype=np.float32).reshape(1, 1, -1)
    return x, mlpack.run("model.mlpk", {"x": x})["y"]


def stride(n):
    return f"a0 = MaxPool<kernel_shape=[1], strides=[{n}]>(x)"


@limit(1 << 16, "multiply to more than 65536")
def product_of_strides(mlpack, n):
    yield streamed(mlpack, f"{stride(n)}  y = Neg(a0)")
    x, y = in_blocks(mlpack, 2 * n + 1)
    np.testing.assert_array_equal(y, -x[..., ::n])


@limit(252, "add up to more than 16777216", beyond=256, full=True)
def nodes_after_the_longest_stride(mlpack, n):
    chain = " ".join(f"a{i + 1} = Neg(a{i})" for i in range(n))
    yield streamed(mlpack, f"{stride(1 << 16)}  {chain}  y = Identity(a{n})")
    x, y = in_blocks(mlpack, 70_000)
    np.testing.assert_array_equal(y, (-1) ** n * x[..., :: 1 << 16])


@limit((1 << 30) - 1, "lags by more than 1073741824")
def positions_of_a_delay(mlpack, n):
    yield streamed(mlpack, f"y = Conv<dilations=[{n}], pads=[0,{n}]>(x, w)", w=np.ones((1, 1, 2), np.float32))
    assert mlpack.manifest("model.mlpk")["functions"][0]["outputs"][0]["stream"]["delay"] == n


@limit((1 << 31) - 2, "2147483647")
def positions_of_a_history(mlpack, n):
    """A window spans one more."""
    yield streamed(mlpack, f"y = Conv<dilations=[{n}], pads=[{n},0]>(x, w)", w=np.ones((1, 1, 2), np.float32))
    assert mlpack.manifest("model.mlpk")["functions"][0]["workspace_bytes"] >= 4 * n


@limit((1 << 31) - 1, "looks back by more than 2147483647")
def positions_before_the_end(mlpack, n):
    yield streamed(mlpack, "y = Gather<axis=2>(x, back)", back=np.int64(-n))
    assert mlpack.manifest("model.mlpk")["functions"][0]["workspace_bytes"] >= 4 * n


@limit(256, "working out its indices takes more than", beyond=1024, mebibytes=3072, full=True)
def frames_that_hold_each_position(mlpack, n):
    body = "s = Reshape(x, column)  y = STFT(s, hop, , size)"
    yield streamed(mlpack, body, column=[1, -1, 1], hop=np.int64(1), size=np.int64(n))
    x, y = in_blocks(mlpack, 300)
    np.testing.assert_allclose(y[0, -1] @ [1, 1j], np.fft.rfft(x[0, 0, -n:]), atol=0.1)


@pytest.mark.parametrize("check", limit)
def test_both_sides(mlpack, check):
    check(mlpack)
