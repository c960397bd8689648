"""Both sides of the limit on the Signal operators' options, under a cap on memory."""

import mlpack_aot
import numpy as np
import pytest
from capping import Limits, building, capped
from tflite_models import Model, signal_node

pytestmark = pytest.mark.unsanitized  # a sanitiser reserves terabytes
limit = Limits()

MOST = 1 << 20


def with_node(mlpack, name, given, results, **options):
    model = Model()
    signal_node(model.main, name, [model.main.input(*given)], results, **options)
    return building(model.save(mlpack.folder / "model.tflite"), "--no-vectors")


def predict(mlpack):
    return mlpack_aot.load(mlpack.folder / "model.mlpk").predict


def ramp(count):
    return (np.arange(count) % 30011).astype(np.int16)


@limit(MOST, "expected 0 to 1048576")
def samples_of_a_delay(mlpack, n):
    yield with_node(mlpack, "Delay", ((n + 3,), "int16"), [((n + 3,), "int16")], delay_length=n)
    np.testing.assert_array_equal(predict(mlpack)(ramp(n + 3)), np.pad(ramp(3), (n, 0)))


@limit(MOST, "expected 1 to 1048576")
def samples_of_a_frame(mlpack, n):
    results = [((1, n), "int16"), ((), "bool")]
    yield with_node(mlpack, "Framer", ((4,), "int16"), results, frame_size=n, frame_step=4, prefill=True)
    np.testing.assert_array_equal(predict(mlpack)(ramp(4))[0], [np.pad(ramp(4), (n - 4, 0))])


def with_stack(mlpack, channels=2, left=0, right=0):
    frames = left + right + 1
    options = {"num_channels": channels, "stacker_left_context": left, "stacker_right_context": right}
    results = [((frames * channels,), "int16"), ((), "bool")]
    yield with_node(mlpack, "Stacker", ((channels,), "int16"), results, stacker_step=1, **options)
    np.testing.assert_array_equal(predict(mlpack)(ramp(channels))[0], np.tile(ramp(channels), frames))


@limit(MOST, "expected 1 to 1048576")
def channels(mlpack, n):
    return with_stack(mlpack, channels=n)


@limit(MOST, "expected 0 to 1048576")
def earlier_frames(mlpack, n):
    return with_stack(mlpack, left=n)


@limit(MOST, "expected 0 to 1048576")
def later_frames(mlpack, n):
    return with_stack(mlpack, right=n)


@limit(MOST, "expected 4 to 1048576", beyond=2 * MOST, full=True)
def length_of_a_transform(mlpack, n):
    yield with_node(mlpack, "Rfft", ((9,), "float32"), [((n + 2,), "float32")], T=0, fft_length=n)
    spectrum = predict(mlpack)(np.float32(ramp(9))).view(np.complex64)
    np.testing.assert_allclose(spectrum, np.fft.rfft(ramp(9), n), atol=1e-4)


@pytest.mark.parametrize("check", limit)
def test_both_sides(mlpack, check):
    check(mlpack)


def test_large_options_together_are_only_planned(mlpack):
    """The state would have 2 GiB."""
    words = next(with_stack(mlpack, MOST, 1023))
    capped(mlpack, words[:-1])
    assert mlpack.manifest("model.mlpk")["functions"][0]["workspace_bytes"] >= 2048 * MOST
