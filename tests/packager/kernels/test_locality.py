"""A result depends only on its own window: docs/numerics.md has the promise, and ONNX Runtime the values."""

from dataclasses import replace

import numpy as np
import pytest
from harness import Mlpack, onnx_runtime
from nodes import Data, Input, const, node, side_by_side

SIZE = 28
CHANNELS = 64
SHARE = 1e-5  # of the sum of the magnitudes of an element's terms
DATA = Data()
IMAGE = DATA.normal(1, CHANNELS, SIZE, SIZE)
LINE = IMAGE.reshape(1, CHANNELS, -1)


def weights(*shape):
    return const(DATA.normal(*shape))


LAYERS = {
    "winograd": node("Conv", IMAGE, weights(64, CHANNELS, 3, 3), pads=[1] * 4),
    "dilated": node("Conv", IMAGE, weights(64, CHANNELS, 3, 3), pads=[2] * 4, dilations=[2, 2]),
    "unpadded": node("Conv", IMAGE, weights(48, CHANNELS, 3, 3)),
    "line": node("Conv", LINE, weights(64, CHANNELS, 7), pads=[3, 3]),
    "dilated line": node("Conv", LINE, weights(40, CHANNELS, 11), pads=[30, 0], dilations=[3]),
    "short line": node("Conv", LINE, weights(128, CHANNELS, 3)),
    "strided": node("Conv", IMAGE, weights(20, CHANNELS, 3, 3), pads=[1] * 4, strides=[2, 2]),
    "grouped": node("Conv", IMAGE, weights(24, CHANNELS // 8, 3, 2), group=8),
    "depthwise": node("Conv", IMAGE, weights(CHANNELS, 1, 5, 5), pads=[2] * 4, group=CHANNELS),
    "transposed": node("ConvTranspose", IMAGE, weights(CHANNELS, 5, 3, 3), strides=[2, 2]),
    "sparse phases": node(
        "ConvTranspose", IMAGE, weights(CHANNELS, 5, 2, 5), strides=[3, 2], pads=[0, 1, 1, 2]
    ),
    "dilated phases": node(
        "ConvTranspose", IMAGE, weights(CHANNELS, 3, 3, 3), strides=[2, 2], dilations=[2, 3]
    ),
    "average": node("AveragePool", IMAGE, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    "product": node("MatMul", IMAGE, weights(SIZE, 19)),
    "running sum": node("CumSum", IMAGE, const(3)),
}


def marked(value, where=np.s_[0, 5, 13, 10]):
    image = IMAGE.copy()
    image[where] = value
    return image


IMAGES = {
    "plain": IMAGE,
    "mask": IMAGE * (DATA.uniform(0, 1, 7, 7) > 0.6).repeat(4, 0).repeat(4, 1)[::-1].astype(np.float32),
    "speckles": IMAGE * (DATA.uniform(0, 1, SIZE, SIZE) > 0.9),
    "black border": np.pad(IMAGE[..., 5:-6, 7:-3], [(0, 0), (0, 0), (5, 6), (7, 3)]),
    "fading": IMAGE * np.logspace(-12, 12, SIZE, dtype=np.float32),
    "bright pixel": marked(300, np.s_[0, :, 13, 10]),
    "no-data mark": marked(-9999),
    "huge mark": marked(1e30),
    "tiny": marked(1) * np.float32(1e-25) * (DATA.uniform(0, 1, SIZE, SIZE) > 0.9),
    "nan": marked(np.nan),
    "nan in a corner": marked(np.nan, np.s_[0, 0, -1, 0]),
    "infinity": marked(np.inf),
}


def by_magnitude(layer):
    inputs = [replace(x, array=np.abs(x.array)) if x.constant else Input(x.array) for x in layer.inputs]
    return replace(layer, inputs=inputs)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    mlpack = Mlpack(tmp_path_factory.mktemp("locality"))
    package = mlpack.build(side_by_side(LAYERS.values(), 22)[0], "--target", "native", "--no-vectors")
    steps = mlpack.manifest(package)["targets"][0]["functions"][0]["steps"]
    assert sum(step["kernel"].startswith("winograd") for step in steps) >= 6
    return package


@pytest.mark.parametrize("image", IMAGES.values(), ids=IMAGES)
def test_errors_are_small_against_each_window(mlpack, package, image):
    model, feeds, _ = side_by_side(LAYERS.values(), 22)
    of_magnitudes = side_by_side(map(by_magnitude, LAYERS.values()), 22)[0]
    finite = np.where(np.isfinite(image), image, 0)

    def fed(x):
        return {name: x.astype(np.float32).reshape(feed.shape) for name, feed in feeds.items()}

    def oracle(model, x):
        return onnx_runtime(model, fed(x)).values()

    for name, found, expected, magnitudes, marks in zip(
        LAYERS,
        mlpack.run(package, fed(image)).values(),
        oracle(model, finite),
        oracle(of_magnitudes, np.abs(finite)),
        oracle(of_magnitudes, ~np.isfinite(image)),
        strict=True,
    ):
        clean = marks == 0
        np.testing.assert_array_equal(np.isfinite(found), clean, name)
        assert (np.abs(found - expected) <= SHARE * magnitudes)[clean].all(), name


@pytest.mark.parametrize("algorithm", ["winograd2", "winograd4"])
def test_an_outlier_does_not_pass_through_a_weight_of_zero(mlpack, algorithm):
    """Each image has its mark at another place of a whole square, or of the corner that has only one core."""
    data = Data()
    pruned = data.normal(16, 16, 3, 3) * (data.uniform(0, 1, 16, 16, 3, 3) > 0.5)
    x = data.normal(36, 16, 10, 10)
    for place, image in enumerate(x):
        image[5, 4 + place // 6, 4 + place % 6] = -9999
    layer = node("Conv", x, const(pruned), pads=[1] * 4)
    model, feeds, _ = side_by_side([layer], 22)
    [found] = mlpack.run(mlpack.build(model, "--schedule", algorithm), feeds).values()
    [expected] = onnx_runtime(model, feeds).values()
    sizes = {name: np.abs(feed) for name, feed in feeds.items()}
    [magnitudes] = onnx_runtime(side_by_side([by_magnitude(layer)], 22)[0], sizes).values()
    assert (np.abs(found - expected) / magnitudes).max() <= SHARE
