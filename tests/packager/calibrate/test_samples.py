"""What --calibrate takes, in each way of asking for it, and what it refuses."""

import mlpack_aot
import numpy as np
import pytest
import soundfile
from calibrating import (
    ANY_ERROR,
    INT8,
    calibrated,
    error_of,
    layers_of,
    normal,
    perceptron,
    refusal,
    residual_network,
    rows_for,
    share,
    weights_for,
)
from composing import compose
from everywhere import weights_bytes
from folders import WIDTH, WORDS, byte_tokenizer, language_model, speech_model, text_encoder, write_folder
from harness import make_model, onnx_runtime
from PIL import Image


def counts_of(mlpack, package):
    calibration = mlpack.manifest(package)["calibration"]
    return calibration["samples"], calibration["held_out"]


def sentences(count, seed=0):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list("abcdefgé "), 12)) + "." for _ in range(count)]


def test_the_same_data_gives_the_same_bytes_in_any_form_and_order(mlpack):
    model = perceptron()
    rows = rows_for(model, 60)
    flags = (*INT8, "--max-error", "1%")
    expected = calibrated(mlpack, model, rows, *flags, "--jobs", 1).read_bytes()
    assert (
        calibrated(mlpack, model, np.vstack([rows[::-1], rows[:5]]), *flags, "--jobs", 5).read_bytes()
        == expected
    )
    np.savetxt(mlpack.folder / "rows.csv", rows, delimiter=",")
    (mlpack.folder / "each/deeper").mkdir(parents=True)
    np.save(mlpack.folder / "each/deeper/most.npy", rows[10:])
    for number, row in enumerate(rows[:10]):
        np.save(mlpack.folder / f"each/{number}.npy", row)
    for path in ("rows.csv", "x=rows.csv", "each", "x=each/"):
        assert mlpack.build(model, *flags, "--calibrate", path).read_bytes() == expected, path


def test_a_table_with_a_column_of_labels(mlpack):
    model = perceptron()
    rows = rows_for(model, 40)
    expected = calibrated(mlpack, model, rows, *INT8).read_bytes()
    lines = [",".join(["cat", *map(repr, row.tolist())]) for row in rows]
    (mlpack.folder / "rows.csv").write_text("\n".join(lines))
    flags = (*INT8, "--calibrate", "rows.csv")
    assert "--columns" in refusal(mlpack, model, *flags)
    assert mlpack.build(model, *flags, "--columns", "2-49", "--header", "no").read_bytes() == expected
    assert "--calibrate is missing" in refusal(mlpack, model, "--columns", "2-49", status=2)


def test_pictures_go_through_the_packages_preprocessing(mlpack):
    model = residual_network()
    pixels = np.random.default_rng(0).integers(0, 256, (41, 32, 32, 3), np.uint8)
    (mlpack.folder / "photos/.thumbnails").mkdir(parents=True)
    for number, picture in enumerate(pixels[:40]):
        Image.fromarray(picture).save(mlpack.folder / f"photos/{number}.{'PNG' if number % 2 else 'png'}")
    for name in ("labels.txt", ".DS_Store", ".thumbnails/0.png"):
        (mlpack.folder / "photos" / name).write_text("no picture")
    flags = (
        *INT8,
        "--calibrate",
        "photos",
        "--scale",
        "1",
        "--mean",
        "100",
        "--std",
        "2",
        "--depfile",
        "rule",
    )
    assert "1 file passed over" in mlpack("build", mlpack.save(model), *flags, "--target", "native").stderr
    assert (
        counts_of(mlpack, "model.mlpk") == (30, 10)
        and "photos/38.png" in (mlpack.folder / "rule").read_text()
    )
    expected = onnx_runtime(model, {"x": (pixels[40:].transpose(0, 3, 1, 2) - np.float32(100)) / 2})["y"]
    assert share(mlpack_aot.load(mlpack.folder / "model.mlpk").predict_picture(pixels[40]), expected) < 0.05


@pytest.mark.parametrize("streams", [False, True])
def test_a_recording_is_cut_into_samples(mlpack, streams):
    model = make_model(
        f"""g (float[1, 1, {"time" if streams else 256}] x) => (y) {{
            a = Conv<pads = [8, 0]>(x, u)  r = Relu(a)  y = Conv<pads = [2, 0]>(r, v) }}""",
        weights_for({"u": (16, 1, 9), "v": (4, 16, 3)}),
    )
    sound = normal(1, 256 * 65, scale=0.1)
    soundfile.write(mlpack.folder / "talk.wav", sound[256:], 16000, "FLOAT")
    flags = ["--stream", "time", "--dim", "time=1..256"] * streams
    package = mlpack.build(model, *INT8, "--calibrate", "talk.wav", *flags)
    assert counts_of(mlpack, package) == ((24, 8) if streams else (48, 16))
    assert error_of(package, model, sound[:256].reshape(1, 1, 256)) < 0.03


def test_several_inputs_and_a_free_batch(mlpack):
    model = make_model(
        """g (float[n, 32] a, int64[n] word) => (y) {
            e = Gather(table, word)  s = Add(a, e)  y = MatMul(s, w) }""",
        weights_for({"w": (32, 32)}) | {"table": normal(1, 100, 32)},
    )
    rows = {"a": normal(2, 80, 32), "word": np.arange(80)}
    np.savez(mlpack.folder / "rows.npz", **rows)
    package = mlpack.build(model, *INT8, "--calibrate", "rows.npz", "--dim", "n=1..100")
    assert counts_of(mlpack, package) == (60, 20) and layers_of(mlpack, package) == [
        ("int8", "float32"),
        ("int8", "int8"),
    ]
    unseen = {"a": normal(3, 20, 32), "word": np.arange(80, 100)}
    assert share(mlpack.run(package, unseen)["y"], onnx_runtime(model, unseen)["y"]) < 0.02

    again = mlpack_aot.build(
        model,
        mlpack.folder / "again.mlpk",
        quantize="int8",
        calibrate=rows,
        max_error=0.05,
        dims={"n": (1, 100)},
        targets="native",
    )
    assert (
        mlpack.manifest(again)["calibration"]["outputs"] == mlpack.manifest(package)["calibration"]["outputs"]
    )


def test_each_function_has_its_own_data(mlpack):
    paths = [mlpack.save(perceptron(), "first"), mlpack.save(perceptron(b=normal(9, 96)), "second")]
    np.save(mlpack.folder / "rows.npy", rows_for(perceptron(), 100))
    command = ("build", *paths, *INT8, "--target", "native", "--calibrate")
    assert "FUNCTION=PATH" in mlpack(*command, "rows.npy", status=2).stderr
    assert '"first" has no data' in mlpack(*command, "second=rows.npy").stderr
    inputs = {"x": rows_for(perceptron(), 1, seed=1)}
    first, second = (
        share(mlpack.run("first.mlpk", inputs, path.stem)["y"], onnx_runtime(path, inputs)["y"])
        for path in paths
    )
    assert first < 1e-5 < second < 0.05


def test_the_keys_of_an_mlpack_yaml_and_a_pipeline_with_c(mlpack):
    model = perceptron()
    (mlpack.folder / "data").mkdir()
    np.save(mlpack.folder / "data/rows.npy", rows_for(model, 200) / 50)
    spec = """
        quantize: int8
        calibrate: data/rows.npy
        max_error: 4%
        functions:
          louder: {c: {sources: [louder.c]}, signature: "(raw: f32[1,48]) -> (x: f32[1,48])", internal: true}
          net: {model: net.onnx, internal: true}
          predict: {pipeline: [{call: louder}, {call: net}]}"""
    louder = (
        "int louder(const float* x, float* z) { for (int i = 0; i < 48; ++i) z[i] = 50 * x[i]; return 0; }"
    )
    package = compose(mlpack, spec, {"net.onnx": model, "louder.c": louder})
    assert mlpack.manifest(package)["calibration"]["max_error"] == 0.04
    rows = rows_for(model, 1, seed=1)
    assert (
        0.001
        < share(mlpack.run(package, {"raw": rows / 50})["y"], onnx_runtime(model, {"x": rows})["y"])
        < 0.05
    )


def test_lines_of_text_for_an_encoder(mlpack):
    model = make_model(
        """g (int64[batch, n] input_ids) => (last_hidden_state) {
            e = Gather(table, input_ids)  last_hidden_state = MatMul(e, w) }""",
        weights_for({"w": (WIDTH, WIDTH)}) | {"table": normal(1, WORDS, WIDTH)},
    )
    folder = write_folder(mlpack, text_encoder(max_position_embeddings=40) | {"model.onnx": model})
    (mlpack.folder / "lines.txt").write_text("\r\n\r\n".join(sentences(40)), encoding="utf-8-sig")
    package = mlpack.build(folder, *INT8, "--calibrate", "lines.txt")
    assert counts_of(mlpack, package) == (30, 10)
    assert "top1" not in mlpack.manifest(package)["calibration"]["outputs"][0]
    [text] = sentences(1, seed=1)
    mean = onnx_runtime(model, {"input_ids": np.array([byte_tokenizer().encode(text).ids])})[
        "last_hidden_state"
    ][0].mean(0)
    assert 0.001 < share(mlpack_aot.load(package).embed(text), mean / np.linalg.norm(mean)) < 0.02

    (mlpack.folder / "lines.txt").write_text("\n".join([*sentences(40), "long " * 20]))
    assert "line 41 of lines.txt" in refusal(mlpack, folder, *INT8, "--calibrate", "lines.txt")


@pytest.mark.parametrize("flags", [INT8, ("--weights", "int4")])
def test_a_language_model_is_judged_by_its_logits_on_the_float_models_text(mlpack, flags):
    """If each wrote its own text, the logits would part for good at the first token that differs."""
    folder = write_folder(mlpack, language_model())
    (mlpack.folder / "lines.txt").write_text("\n".join(sentences(40)))
    package = mlpack.build(folder, *flags, "--calibrate", "lines.txt")
    [output] = mlpack.manifest(package)["calibration"]["outputs"]
    assert output["name"] == '"logits"' and output["top1"] < 1
    assert 0.002 < output["error"] < (0.05 if flags == INT8 else 0.5)
    floats = mlpack.build(folder, name="floats")
    assert weights_bytes(mlpack, floats) - weights_bytes(mlpack, package) > 2.9 * (WORDS + 4 * WIDTH) * WIDTH
    ours, theirs = (mlpack_aot.load(one).generate for one in (package, floats))
    assert np.mean([ours(text, 1) == theirs(text, 1) for text in sentences(40, seed=1)]) > 0.4  # of 258


def test_recordings_for_transcription(mlpack):
    (mlpack.folder / "talk").mkdir()
    for number in range(12):
        soundfile.write(mlpack.folder / f"talk/{number}.wav", normal(number, 8000, scale=0.1), 16000)
    package = mlpack.build(write_folder(mlpack, speech_model()), *INT8, "--calibrate", "talk", *ANY_ERROR)
    assert layers_of(mlpack, package).count(("int8", "int8")) == 1
    [output] = mlpack.manifest(package)["calibration"]["outputs"]
    assert output["name"] == '"logits"' and output["error"] > 0
    assert mlpack("run", package, "-i", "talk/0.wav").stdout.strip()


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (normal(1, 7, 48), "gives 7 samples, but calibration needs at least 8"),
        (np.tile(normal(1, 2, 48), (50, 1)), "100 samples, of which 98 repeat another"),
        (np.arange(100, dtype=np.float32)[:, None].repeat(48, 1), "of which 100 are constant"),
        (
            np.where(np.arange(20)[:, None] == 11, np.float32("nan"), normal(1, 20, 48)),
            "row 12 of rows.npy holds nan",
        ),
        (normal(1, 20, 47), "f32[1,48]"),
    ],
)
def test_poor_samples_are_refused(mlpack, rows, words):
    np.save(mlpack.folder / "rows.npy", rows)
    assert words in refusal(mlpack, perceptron(), *INT8, "--calibrate", "rows.npy")


def test_eight_samples_are_enough_and_a_long_table_is_thinned(mlpack):
    for count, used in ((8, (6, 2)), (5000, (768, 256))):
        assert (
            counts_of(mlpack, calibrated(mlpack, perceptron(), normal(1, count, 48), *INT8, *ANY_ERROR))
            == used
        )


def test_pictures_of_one_colour_and_an_empty_folder_are_refused(mlpack):
    (mlpack.folder / "photos").mkdir()
    flags = (*INT8, "--calibrate", "photos")
    assert "has no files" in refusal(mlpack, residual_network(), *flags)
    for number in range(20):
        Image.new("RGB", (32, 32), (number, 100, 200)).save(mlpack.folder / f"photos/{number}.png")
    assert "20 are constant" in refusal(mlpack, residual_network(), *flags)


def test_a_model_without_float_layers_is_refused(mlpack):
    np.save(mlpack.folder / "rows.npy", normal(1, 20, 48))
    model = make_model("g (float[1, 48] x) => (y) { y = Tanh(x) }")
    assert "finds no convolution" in refusal(mlpack, model, *INT8, "--calibrate", "rows.npy")
