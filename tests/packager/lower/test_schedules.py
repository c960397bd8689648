"""Schedules: that they can be seen and replaced, and that every one gives the same answers."""

import json

import numpy as np
import pytest
from capping import building, capped
from harness import make_model, onnx_runtime

NATIVE = ["--target", "native"]
RANDOM = np.random.default_rng(0)
WEIGHTS = {"filters": (RANDOM.normal(size=(48, 32, 3, 3)) / 16).astype(np.float32)}
INPUTS = {"image": RANDOM.normal(size=(1, 32, 23, 23)).astype(np.float32)}


def convolution(batch=1):
    text = f"""g (float[{batch},32,23,23] image) => (features) {{
        sums = Conv<pads=[1,1,1,1]>(image, filters)  features = Relu(sums) }}"""
    model = make_model(text, WEIGHTS)
    model.graph.node[0].name = "stem"
    return model


def schedules_of(mlpack, package):
    kernels = mlpack.manifest(package)["targets"][0]["functions"][0]["schedules"]
    return [text for variants in kernels.values() for text in variants.values()]


@pytest.mark.parametrize("algorithm", ["conv_lines", "conv_pixels", "winograd2", "winograd4"])
@pytest.mark.parametrize("tile", ["1x1", "5x2"])
def test_each_algorithm_and_tile_gives_the_same_answers(mlpack, algorithm, tile):
    model = convolution()
    package = mlpack.build(model, *NATIVE, "--schedule", f"stem={algorithm}:{tile}")
    assert any(text.startswith(f"{algorithm}, tile {tile}") for text in schedules_of(mlpack, package))
    found = mlpack.run(package, INPUTS)["features"]
    np.testing.assert_allclose(found, onnx_runtime(model, INPUTS)["features"], atol=1e-4)


@pytest.mark.full
@pytest.mark.unsanitized
def test_the_largest_tile(mlpack):
    weights = RANDOM.normal(size=(16, 128)).astype(np.float32)
    model = make_model("g (float[56,16] x) => (y) { y = MatMul(x, w) }", {"w": weights})
    words = building(mlpack.save(model), "--schedule")
    capped(mlpack, [*words, "matmul:28x8"], 1536)
    inputs = {"x": RANDOM.normal(size=(56, 16)).astype(np.float32)}
    np.testing.assert_allclose(mlpack.run("model.mlpk", inputs)["y"], inputs["x"] @ weights, atol=1e-4)
    for tile in ("29x8", "28x9"):
        assert "from 1x1 to 28x8" in capped(mlpack, [*words, f"matmul:{tile}"], status=2).stderr


@pytest.mark.parametrize(
    ("schedule", "status", "words"),
    [
        ("winograd3", 2, "did you mean"),
        ("conv_lines:0x1", 2, "from 1x1 to"),
        ("pool:2x2", 2, "cannot set a tile"),
        ("matmul", 1, "fits no kernel"),
        ("stme=conv_lines", 1, "fits no kernel"),
    ],
)
def test_a_schedule_that_would_change_nothing_is_refused(mlpack, schedule, status, words):
    model = mlpack.save(convolution())
    assert words in mlpack("build", model, *NATIVE, "--schedule", schedule, status=status).stderr


def test_the_dump_the_profile_and_the_sources_show_schedules_and_names(mlpack):
    flags = ["--dim", "pictures=1..2", "--schedule", "conv_pixels:3x1", "--dump-ir", "ir"]
    package = mlpack.build(convolution("pictures"), *NATIVE, *flags)
    [dump] = (mlpack.folder / "ir").glob("*schedule.txt")
    assert "conv_pixels, tile 3x1" in dump.read_text() and "winograd4 costs" in dump.read_text()

    profile = json.loads(mlpack("run", package, "--profile", "--repeat", "1", "--json").stdout)["profile"]
    assert any(step["schedule"].startswith("conv_pixels, tile 3x1") for step in profile)

    sources = "".join(path.read_text() for path in mlpack.unpack(package).glob("targets/*/src/*.c"))
    for words in [
        "MLPK_WEIGHT(filters_panels)",
        "MLPK_INPUT(image)",
        "MLPK_OUTPUT(features)",
        "int64_t dim_pictures",
        "f32[pictures,23,23,32], f32[3,3,32,48] ->",
        "schedule: conv_pixels, tile 3x1",
    ]:
        assert words in sources
    assert "frame->weights +" not in sources
