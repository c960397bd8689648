"""The benchmark's own machinery, on models that need neither PyTorch nor a network."""

import json
import os
import re
import sys

import figures
import numpy as np
import onnx
import operator_cases
import pytest
from harness import ROOT, execute, make_model
from operations import run_and_count

pytestmark = pytest.mark.unsanitized


def bench(folder, *arguments, status=0):
    """Gives the finished process and the results."""
    environment = os.environ | {"PYTHONPATH": f"{ROOT}/tests/support:{ROOT}/runtime/python"}
    command = (sys.executable, ROOT / "tests/bench/bench.py", *arguments, "--json", "results.json")
    done = execute(*command, status=status, cwd=folder, env=environment)
    return done, json.loads((folder / "results.json").read_text())


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def save(path, graph, weights, inputs):
    onnx.save(make_model(graph, weights), path)
    np.savez(path.with_suffix(".npz"), **inputs)
    return path


def test_counts_the_operations_of_products(tmp_path):
    graph = """g (float[1,4,6,6] x) => (float[1,7] y) {
        c = Conv <group = 2> (x, kernel)
        t = ConvTranspose <strides = [2, 2]> (c, spread)
        m = MatMul (t, columns)
        f = Flatten (m)
        y = Gemm <transB = 1> (f, dense)
    }"""
    weights = {
        "kernel": noise(6, 2, 3, 3),
        "spread": noise(6, 3, 2, 2),
        "columns": noise(8, 5),
        "dense": noise(7, 120),
    }
    inputs = {"x": noise(1, 4, 6, 6)}
    _, flops = run_and_count(save(tmp_path / "products.onnx", graph, weights, inputs), [inputs])
    assert flops == 2 * (6 * 4 * 4 * 18 + 6 * 4 * 4 * 12 + 3 * 8 * 5 * 8 + 7 * 120)


def test_measures_a_file_and_reports_it_again(tmp_path):
    graph = "g (float[1,32] x) => (float[1,8] y) { y = MatMul (x, w) }"
    save(tmp_path / "measured.onnx", graph, {"w": noise(32, 8)}, {"x": noise(1, 32)})
    done, results = bench(tmp_path, "measured.onnx", "--quick", "--rounds", 3, "--markdown", "table.md")
    (model,) = results["models"]
    ours, theirs = model["timings"]["mlpack"], model["timings"]["onnxruntime"]
    assert (ours["ratio"], model["flops"]) == (1, 512)
    assert min(ours["seconds"], theirs["seconds"], model["control"], model["peak"]) > 0
    assert f" {theirs['ratio']:.2f} |" in done.stdout == (tmp_path / "table.md").read_text()

    model["goal"] = 2 * theirs["ratio"]
    (tmp_path / "missed.json").write_text(json.dumps(results))
    done, _ = bench(tmp_path, "--results", "missed.json", "--check", status=3)
    assert "short of its goal: measured.onnx" in done.stderr


def test_outputs_that_differ_are_a_failure_and_get_no_time(tmp_path):
    """The package is given other weights than ONNX Runtime has."""
    graph = "g (float[1,4] x, float[4] w) => (float[1,4] y) { y = Mul (x, w) }"
    save(tmp_path / "differing.onnx", graph, {"w": noise(4)}, {"x": noise(1, 4)})
    np.save(tmp_path / "other.npy", noise(4) * np.float32(1.01))
    _, results = bench(tmp_path, "differing.onnx", "--quick", "--build-flags=--const w=other.npy", status=1)
    assert not results["models"]
    assert "Not equal to tolerance" in results["failed"]["differing.onnx"]


def test_the_page_of_figures_gets_what_each_command_prints():
    def page(*outputs):
        form = "Text.\n\n    scripts/bench {}\n\n<!-- printed -->\n{}<!-- end -->\n\n"
        return "".join(form.format(*pair) for pair in zip("abc", outputs, strict=True))

    printed = {"scripts/bench a": "| 1 |\n| 2 |\n\n", "scripts/bench c": "3"}
    *_, last = figures.measured_again(page("", "old\n", "old\n\nold\n"), printed.get)
    assert last == page("| 1 |\n| 2 |\n", "old\n", "3\n")


def test_every_operator_has_a_case_or_a_reason():
    table = (ROOT / "docs/operators.md").read_text()
    listed = set(re.findall(r"^\| ([A-Z]\w+) \|[^|]*\| \d", table, re.MULTILINE))
    timed = {case.op for case in operator_cases.cases().values()}
    left_out = {name for names in operator_cases.LEFT_OUT.values() for name in names.split()}
    assert (listed ^ (timed | left_out), timed & left_out) == (set(), set())
