"""Calibration sets at their limits, and larger than the memory that a build may take."""

import os

import numpy as np
import pytest
import soundfile
from calibrating import ANY_ERROR, INT8, normal, perceptron, weights_for
from capping import building, with_little_heap
from folders import WIDTH, WORDS, text_encoder, write_folder
from harness import make_model

pytestmark = pytest.mark.unsanitized  # a sanitiser reserves terabytes

HEAP = 160  # MiB, of which compiling takes about half


def samples_used(mlpack, model, path, *flags):
    with_little_heap(
        mlpack, building(mlpack.save(model), *INT8, *ANY_ERROR, "--calibrate", path, *flags), HEAP
    )
    calibration = mlpack.manifest("model.mlpk")["calibration"]
    return calibration["samples"] + calibration["held_out"]


@pytest.mark.parametrize("count", [1024, 1025])
def test_files_and_rows_beyond_the_most_are_thinned(mlpack, count):
    rows = normal(1, count, 48)
    np.save(mlpack.folder / "rows.npy", rows)
    (mlpack.folder / "each").mkdir()
    os.mkfifo(mlpack.folder / "each/endless.npy")
    for number, row in enumerate(rows):
        np.save(mlpack.folder / f"each/{number:04}.npy", row)
    assert samples_used(mlpack, perceptron(), "rows.npy") == 1024
    expected = (mlpack.folder / "model.mlpk").read_bytes()
    assert samples_used(mlpack, perceptron(), "each") == 1024
    assert (mlpack.folder / "model.mlpk").read_bytes() == expected


@pytest.mark.full
def test_millions_of_lines(mlpack):
    model = make_model(
        """g (int64[batch, n] input_ids) => (last_hidden_state) {
            e = Gather(table, input_ids)  last_hidden_state = MatMul(e, w) }""",
        weights_for({"w": (WIDTH, WIDTH)}) | {"table": normal(1, WORDS, WIDTH)},
    )
    folder = write_folder(mlpack, text_encoder() | {"model.onnx": model})
    (mlpack.folder / "lines.txt").write_text("".join(f"n{i:x}\n" for i in range(2_000_000)))
    assert samples_used(mlpack, folder, "lines.txt", "--bound", "text=99") == 1024


def filters(length):
    return make_model(
        f"g (float[1, 1, {length}] x) => (y) {{ a = Conv(x, u)  r = Relu(a)  y = Conv(r, v) }}",
        weights_for({"u": (8, 1, 9), "v": (4, 8, 3)}),
    )


def test_a_folder_of_long_recordings(mlpack):
    """As floats they have 240 MB."""
    (mlpack.folder / "talk").mkdir()
    for number in range(100):
        sound = np.random.default_rng(number).integers(-999, 999, 600_000, np.int16)
        soundfile.write(mlpack.folder / f"talk/{number}.wav", sound, 16000)
    assert samples_used(mlpack, filters(256), "talk") == 1024


@pytest.mark.full
def test_a_recording_in_millions_of_blocks(mlpack):
    soundfile.write(mlpack.folder / "talk.wav", normal(1, 3_000_000, scale=0.1), 16000)
    assert samples_used(mlpack, filters("n"), "talk.wav", "--stream", "n", "--dim", "n=1") == 1024
