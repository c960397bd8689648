"""The benchmark of scale runs and reports, and large weights build and link. No time is judged here."""

import os
import re
import shutil
import sys

import numpy as np
import pytest
import scale
import scale_models
from devices import run_on
from harness import HOST_TARGET, ROOT, Mlpack, assert_agree, execute
from pages import Page

LARGE = 2_200_000_000


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("models", "rows"),
    [
        (["sums", "gather"], 3),
        pytest.param([], len(scale_models.GRAPHS) + 2 * len(scale_models.WEIGHTS), marks=pytest.mark.full),
    ],
)
def test_it_prints_a_row_for_each_model(models, rows):
    command = (sys.executable, ROOT / "tests/bench/scale.py", *models, "--nodes", 30, "--megabytes", 2)
    done = execute(*command, env=os.environ | {"PYTHONPATH": f"{ROOT}/tests/support"}, status=None)
    assert len(re.findall(r"(?m)^\| `\w+` .*\| \d+, \d+ \| \d+\.\d \|", done.stdout)) == rows, done.stderr


def test_a_wrong_answer_gets_no_figures(tmp_path):
    case = scale_models.dense(3)
    case.expected = scale_models.dense(6).expected
    with pytest.raises(AssertionError, match="Not equal"):
        scale.measure(tmp_path, case)


@pytest.fixture
def folder(tmp_path):
    """Emptied even after a failure."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("name", ["gemm_transposed", "layers_transposed"])
def test_large_weights_build_in_little_more_than_their_size(folder, name):
    case = scale_models.WEIGHTS[name](scale_models.Weights(folder / "weights.bin", LARGE))
    assert scale.measure(folder, case).memory < scale.MEMORY_GOAL * LARGE


@pytest.mark.full
def test_copies_that_wait_on_the_disk_give_the_right_answer(folder):
    """Widened and then packed, these weights take 2.6 GB."""
    case = scale_models.layers(scale_models.Weights(folder / "weights.bin", 650_000_000, np.float16))
    assert scale.measure(folder, case, "--no-vectors").memory < 2.6e9


@pytest.mark.full
def test_large_weights_link_for_aarch64(folder):
    mlpack, case = Mlpack(folder), scale_models.gather(scale_models.Weights(folder / "weights.bin", LARGE))
    package = mlpack.build(case.model, "--target", "aarch64")
    assert_agree(run_on(mlpack, package, "aarch64", [case.inputs]).outputs[0], case.expected(), 0)


@pytest.mark.skipif(HOST_TARGET != "x86-64", reason="this machine is not x86-64")
@pytest.mark.unsanitized
@pytest.mark.parametrize("size", [1_000_000, pytest.param(LARGE, marks=pytest.mark.full)])
def test_the_manuals_ways_of_linking_give_numpys_answer(folder, size):
    case = scale_models.matmul(scale_models.Weights(folder / "weights.bin", size))
    files = {"big.onnx": case.model, "x.f32": case.inputs["x"].tobytes()}
    with Page("docs/large-models.md", folder, files=files) as page:
        page.run()
        page.sh("./app-gnu < x.f32 > gnu.f32 && ./app-lld < x.f32 > lld.f32 && mlpack verify big.mlpk")
    expected = case.expected()["y"].ravel()
    for name in ("y", "gnu", "lld"):
        assert_agree({name: np.fromfile(folder / f"{name}.f32", np.float32)}, {name: expected})
