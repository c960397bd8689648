"""`mlpack run` on packages that import from others, or that have no code for this machine."""

import json
import shutil
import signal
import subprocess

import importing
import numpy as np
import pytest
from archives import rebuilt
from c_programs import dense_model, random
from composing import EXAMPLE, example_stages
from harness import BUILD, HOST_TARGET, MLPACK, assert_agree, execute, make_model, onnx_runtime
from importing import X, expected
from pages import Page

RUNTIME = BUILD / "bin/mlpack-runtime"
OTHER_HOST = "aarch64" if HOST_TARGET == "x86-64" else "x86-64"
COMPILED = "has no code for this machine, so its C sources for {} are compiled in memory"
RUN_APP = ("run", "app.mlpk", "f", "-i", "x.npy", "-o", "y.npz")


@pytest.fixture
def place(mlpack, importers):
    """place(folder, name...) copies built packages there. The input and app.mlpk are there from the start."""

    def copy(folder, *names):
        (mlpack.folder / folder).mkdir(exist_ok=True)
        for name in names:
            shutil.copy(importers / f"{name}.mlpk", mlpack.folder / folder)

    shutil.copy(importers / "x.npy", mlpack.folder)
    copy(".", "app")
    return copy


def assert_saved(mlpack, name):
    assert_agree(dict(np.load(mlpack.folder / "y.npz")), {"y": expected(name)}, 1e-5)


def waiting(mlpack, *arguments):
    """The running command, once it has said that it waits."""
    process = subprocess.Popen([MLPACK, *arguments], cwd=mlpack.folder, stderr=subprocess.PIPE, text=True)
    assert "waiting up to 300 s for leaf.mlpk" in process.stderr.readline()
    return process


@pytest.mark.parametrize("target", [HOST_TARGET, "cortex-m4"])
def test_the_example_in_three_packages(mlpack, target):
    for name in ("camera", "backbone", "heads"):
        mlpack("build", EXAMPLE / f"split/{name}.yaml", "--target", target)
    pixels = np.load(EXAMPLE / "sample.npy")
    for function, outputs in example_stages(pixels).items():
        assert_agree(mlpack.run("heads.mlpk", {"pixels": pixels}, function, "-L", "."), outputs, 1e-5)


@pytest.mark.unsanitized  # its program links the libraries with the plain compiler
def test_the_page(tmp_path):
    with Page("docs/linking.md", tmp_path, replace={"x86-64": HOST_TARGET}) as page:
        page.run("", "On first use")


@pytest.mark.parametrize("program", [MLPACK, RUNTIME], ids=lambda path: path.name)
def test_imports_are_found_in_several_folders(mlpack, place, program):
    place("one", "mid")
    place("two words", "leaf")
    done = execute(program, *RUN_APP, "-Lone", "-L", "two words/", "--threads", 2, cwd=mlpack.folder)
    assert not done.stderr
    assert_saved(mlpack, "app.f")


def test_the_package_that_is_run_may_be_imported_back(mlpack, place):
    place(".", "ping")
    place("lib", "pong")
    mlpack("run", "ping.mlpk", "f", "-i", "x.npy", "-o", "y.npz", "-L", "lib")
    assert_saved(mlpack, "ping.f")
    refusal = mlpack("run", "ping.mlpk", "again", "-i", "x.npy", "-L", "lib", status=1).stderr
    assert "ping.again -> pong.again -> ping.again" in refusal


def test_a_stand_alone_library_may_import(mlpack, place):
    place("lib", "mid", "leaf")
    mlpack("extract", "app.mlpk", "-C", "out", "--shared")
    [library] = mlpack.folder.glob("out/**/libapp.so")
    mlpack("run", library, *RUN_APP[2:], "-L", "lib")
    assert_saved(mlpack, "app.f")


def test_timing_and_profiling_include_the_imports(mlpack, place):
    place("lib", "mid", "leaf")
    report = json.loads(mlpack(*RUN_APP, "-L", "lib", "--bench", "--profile", "--repeat", 3, "--json").stdout)
    assert report["runs"] == 3
    assert all(step["ms"] > 0 for step in report["profile"])
    assert_saved(mlpack, "app.f")


def test_without_its_imports_the_way_out_is_named(mlpack, place):
    assert_agree(mlpack.run("app.mlpk", {"x": X}, "alone"), {"y": expected("app.alone")})
    refusal = mlpack(*RUN_APP, status=1).stderr
    assert all(part in refusal for part in ("app.f imports", "search path is empty", "-L DIR", "mlpack link"))
    assert "also missing: leaf" in refusal
    assert "--wait SECONDS" in mlpack(*RUN_APP, "-L", "nowhere", status=1).stderr
    place(".", "mid", "leaf")
    assert "lies beside app.mlpk: add -L ." in mlpack(*RUN_APP, status=1).stderr
    assert not (mlpack.folder / "y.npz").exists()


def test_a_package_that_is_built_meanwhile_ends_the_wait(mlpack, place):
    place("lib", "mid")
    with waiting(mlpack, *RUN_APP, "-L", "lib", "--wait", "300") as process:
        importing.build(mlpack.folder / "lib", "leaf", importing.PACKAGES["leaf"])
        assert process.wait(60) == 0
    assert_saved(mlpack, "app.f")


def test_a_time_out_and_a_retry(mlpack, place):
    place("lib", "mid", "leaf")
    (mlpack.folder / "lib/leaf.mlpk").rename(mlpack.folder / "lib/laef.mlpk")
    refusal = mlpack(*RUN_APP, "-L", "lib", "--wait", "0.1", status=1).stderr
    assert all(part in refusal for part in ("app.f imports", "0.1 s", "lib/leaf.mlpk", 'mean "laef"'))
    place("lib", "leaf")
    mlpack(*RUN_APP, "-L", "lib", "--wait", "0.1")
    assert_saved(mlpack, "app.f")


def test_a_signal_ends_the_wait(mlpack, place):
    place("lib", "mid")
    with waiting(mlpack, *RUN_APP, "-L", "lib", "--wait", "300") as process:
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM


@pytest.mark.parametrize("program", [MLPACK, RUNTIME], ids=lambda path: path.name)
def test_a_key_holds_for_imported_packages(mlpack, place, importers, program):
    place(".", "signed/mid")
    place("lib", "leaf")
    command = (program, "run", "mid.mlpk", *RUN_APP[2:], "-L", "lib", "--key", importers / "public.pem")
    assert "lib/leaf.mlpk is not signed" in execute(*command, cwd=mlpack.folder, status=1).stderr
    place("lib", "signed/leaf")
    execute(*command, cwd=mlpack.folder)
    assert_saved(mlpack, "mid.f")


@pytest.mark.parametrize(
    "flags",
    [
        ("--wait", "1"),
        ("-L", ""),
        *(("-L", ".", "--wait", text) for text in ("-1", "soon", "nan", "3s", "")),
        ("-L", ".", "--remote", "serial:none"),
    ],
)
def test_wrong_usage(mlpack, digits, flags):
    assert flags[-2] in mlpack("run", digits, "--bench", *flags, status=2).stderr


def test_the_cpu_is_checked_for_an_imported_package(mlpack, place, importers):
    def demand(manifest, _):
        manifest["targets"][0]["variants"][0]["features"] = ["dotprod" if OTHER_HOST == "aarch64" else "avx2"]

    place("lib", "mid")
    rebuilt(importers / "leaf.mlpk", mlpack.folder / "lib/leaf.mlpk", demand)
    refusal = mlpack(*RUN_APP, "-L", "lib", status=1).stderr
    assert "which this CPU lacks" in refusal
    assert "needed by" in refusal


def test_both_sides_of_the_limits(mlpack):
    """Two packages call each other down to a model that adds 1, so the result counts the calls."""
    step = make_model("step (float[1,4] x) => (float[1,4] y) { y = Add(x, one) }", {"one": np.float32(1)})
    packages = {"even": {"deep0": step, "left0": step, "right0": step}, "odd": {}}
    for level in range(1, 66):
        own, other = ("odd", "even") if level % 2 else ("even", "odd")
        packages[own][f"deep{level}"] = [f"{other}.deep{level - 1}"]
        if level <= 11:
            both = [f"{other}.left{level - 1}", f"{other}.right{level - 1}"]
            packages[own] |= {f"left{level}": both, f"right{level}": both}
    packages["even"]["full"] = ["odd.left11"]  # 4,095 instances, and its own
    packages["odd"]["over"] = ["even.full"]
    for name, functions in packages.items():
        importing.build(mlpack.folder, name, functions)

    zeros = {"x": np.zeros((1, 4), np.float32)}
    assert mlpack.run("even.mlpk", zeros, "deep64", "-L.")["y"].tolist() == [[1] * 4]
    assert mlpack.run("even.mlpk", zeros, "full", "-L.")["y"].tolist() == [[2048] * 4]
    assert "more than 64 calls" in mlpack("run", "odd.mlpk", "deep65", "--bench", "-L.", status=1).stderr
    assert "more than 4096 instances" in mlpack("run", "odd.mlpk", "over", "--bench", "-L.", status=1).stderr


@pytest.mark.parametrize(
    "target", ["cortex-m0", "cortex-m55", "riscv32", "wasm32", "macos-arm64", OTHER_HOST]
)
def test_a_foreign_package_is_compiled_in_memory(mlpack, target):
    model, inputs = dense_model(1, 5, 19, 23), {"x": random(0, 5, 19)}
    package = mlpack.build(model, "--target", target)
    assert_agree(mlpack.run(package, inputs), onnx_runtime(model, inputs))
    assert COMPILED.format(target) in mlpack("run", package, "--bench", "--repeat", 1).stderr


def test_plain_c_from_another_kind_of_machine_is_compiled(mlpack):
    def move(manifest, _):
        manifest["targets"][0]["triple"] = "s390x-unknown-linux-gnu"

    model, inputs = dense_model(1), {"x": random(0, 2, 8)}
    here = mlpack.build(model, "--target", "c")
    assert not mlpack("run", here, "--bench", "--repeat", 1).stderr
    moved = rebuilt(here, mlpack.folder / "moved.mlpk", move)
    assert COMPILED.format("c") in mlpack("run", moved, "--bench", "--repeat", 1).stderr
    assert_agree(mlpack.run(moved, inputs), onnx_runtime(model, inputs))


def test_foreign_and_own_code_import_from_each_other(mlpack, place):
    place("lib", "mid", "foreign/leaf")
    assert mlpack(*RUN_APP, "-L", "lib").stderr.count(COMPILED.format("cortex-m4")) == 1
    assert_saved(mlpack, "app.f")
    refusal = execute(RUNTIME, *RUN_APP, "-L", "lib", cwd=mlpack.folder, status=1).stderr
    assert "leaf.mlpk has no code for this machine" in refusal


def test_a_merged_foreign_package_is_compiled(mlpack, place):
    place(".", "foreign/leaf")
    importing.build(mlpack.folder, "mid", importing.PACKAGES["mid"], targets=["cortex-m4"])
    mlpack("link", "mid.mlpk", "leaf.mlpk", "-o", "both.mlpk")
    assert COMPILED.format("cortex-m4") in mlpack("run", "both.mlpk", "mid.f", *RUN_APP[3:]).stderr
    assert_saved(mlpack, "mid.f")


def build_users_c(mlpack, statement=""):
    (mlpack.folder / "headers").mkdir()
    (mlpack.folder / "headers/table.h").write_text("static const float table[4] = {1, 2, 3, 4};\n")
    (mlpack.folder / "helper.c").write_text("float helper(float x) { return x * GAIN; }\n")
    (mlpack.folder / "scale.c").write_text(f"""
        #include "table.h"
        float helper(float x);
        int scale(const float* x, float* y) {{
          {statement}
          for (int i = 0; i < 4; ++i) y[i] = helper(x[i]) + table[i];
          return 0;
        }}""")
    code = {"sources": ["scale.c", "helper.c"], "include": ["headers"], "defines": {"GAIN": "3"}}
    functions = {"scale": {"c": code, "signature": importing.SIGNATURE}}
    return importing.build(mlpack.folder, "own_c", functions, targets=["cortex-m4"])


def test_users_c_is_compiled_too(mlpack):
    assert_agree(mlpack.run(build_users_c(mlpack), {"x": X}), {"y": 3 * X + np.float32([1, 2, 3, 4])}, 1e-6)


def test_users_c_for_one_processor_is_refused(mlpack):
    package = build_users_c(mlpack, '__asm__ volatile("cpsid i");')
    refusal = mlpack("run", package, "--bench", status=1).stderr
    assert all(part in refusal for part in ("do not compile for this machine", "cpsid", "--remote"))


def test_a_changed_source_is_not_compiled(mlpack, importers):
    content = (importers / "foreign/leaf.mlpk").read_bytes()
    assert b"return MLPK_ERROR_INSTANCE" in content
    (mlpack.folder / "leaf.mlpk").write_bytes(
        content.replace(b"return MLPK_ERROR_INSTANCE", b"return 0" + b" " * 18)
    )
    refusal = mlpack("run", "leaf.mlpk", "f", "--bench", "--trust-weights", status=1).stderr
    assert "digest" in refusal
    assert "compiled in memory" not in refusal
