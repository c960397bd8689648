"""`mlpack run` on recordings that are larger than the memory that it may take."""

import numpy as np
import pytest
import soundfile
import soxr
from capping import with_little_heap
from harness import make_model

pytestmark = pytest.mark.unsanitized  # a sanitiser reserves terabytes

HEAP = 24  # MiB
FRAMES = 4_000_003  # 32 MB in two channels of floats


@pytest.fixture(scope="module")
def sound():
    return np.random.default_rng(0).integers(-9999, 9999, (FRAMES, 2), np.int16)


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
def test_a_stream_of_two_channels(mlpack, sound, name):
    """FLAC's silence has more samples than bytes."""
    sound = sound * (np.arange(FRAMES) % 100_000 < 999)[:, None]
    model = make_model("g (float[1,2,n] x) => (y) { y = Pad(x, pads) }", {"pads": [0, 0, 3, 0, 0, 0]})
    package = mlpack.build(model, "--stream", "n", "--dim", "n=1..512")
    soundfile.write(mlpack.folder / name, sound, 16000)
    with_little_heap(mlpack, ["run", package, "-i", name, "-o", "y.wav"], HEAP)
    heard, _ = soundfile.read(mlpack.folder / "y.wav", dtype="int16")
    np.testing.assert_array_equal(heard, np.pad(sound, [(3, 0), (0, 0)])[:FRAMES])


def test_windows_that_overlap(mlpack, sound):
    """Together they have 800 million samples."""
    model = make_model("g (float[1,4000] x) => (y) { y = Gather<axis=1>(x, places) }", {"places": [0, 3999]})
    soundfile.write(mlpack.folder / "a.wav", sound, 32000)
    flags = ["--sample-rate", 16000, "--hop", 10, "-o", "y.npy"]
    with_little_heap(mlpack, ["run", mlpack.build(model), "-i", "a.wav", *flags], HEAP)
    samples = soxr.resample(np.float32(sound.mean(1) / 32768), 32000, 16000)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(samples, (0, 9)), 4000)[::10]
    np.testing.assert_allclose(np.load(mlpack.folder / "y.npy"), windows[:, [0, 3999]], atol=1e-5)


def test_without_a_folder_to_wait_in_it_takes_memory(mlpack, sound, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(mlpack.folder / "missing"))
    package = mlpack.build(make_model("g (float[1,4000] x) => (y) { y = Neg(x) }"))
    soundfile.write(mlpack.folder / "a.wav", sound[:2_000_000, 0], 16000)
    mlpack("run", package, "-i", "a.wav", "-o", "y.npy")
    np.testing.assert_array_equal(np.load(mlpack.folder / "y.npy").ravel(), sound[:2_000_000, 0] / -32768)
