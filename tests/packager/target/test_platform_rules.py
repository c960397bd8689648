"""What each system asks of a library, beyond right results."""

import re

import numpy as np
import pytest
from c_programs import dense_model, library, linking, random, run_c
from devices import MINGW, run_on, wine
from harness import HOST_TARGET, MLPACK, assert_agree, execute, make_model, onnx_runtime
from tflite_models import Model, lite, random_array


def unpacked_for(mlpack, target, model=None):
    return mlpack.unpack(
        mlpack.build(model or dense_model(1, 40, 64, 48), "--target", target, "--no-vectors")
    )


def disassembly(folder, target):
    return execute("llvm-objdump-19", "-d", "--mattr=+all", library(folder, target)).stdout


def test_android_keeps_its_register(mlpack):
    model = make_model("g (float[1,32,20,20] x) => (y) { y = Conv(x, w) }", {"w": random(0, 48, 32, 3, 3)})
    uses = {
        name: re.findall(r"\b[xw]18\b", disassembly(unpacked_for(mlpack, name, model), name))
        for name in ("aarch64", "android-arm64")
    }
    assert uses["aarch64"] and not uses["android-arm64"]


@pytest.mark.parametrize("target", ["macos-arm64", "ios-arm64"])
def test_apple_multiplies_bytes_with_the_dot_product(mlpack, target):
    weights = np.arange(64 * 32).reshape(64, 32).astype(np.int8)
    model = make_model("g (int8[8,64] x) => (y) { y = MatMulInteger(x, w) }", {"w": weights})
    assert "sdot" in disassembly(unpacked_for(mlpack, target, model), target)


@pytest.mark.parametrize(
    ("target", "mark"), [("x86-64", "IBT, SHSTK"), ("aarch64", "BTI, PAC"), ("android-arm64", "BTI, PAC")]
)
def test_every_object_is_marked_for_branch_protection(mlpack, target, mark):
    folder = unpacked_for(mlpack, target)
    triple = mlpack.manifest(mlpack.folder / "model.mlpk")["targets"][0]["triple"]
    out = mlpack.folder / "rebuilt"
    execute(
        "make",
        "-C",
        folder / f"targets/{target}/src",
        f"OUT={out}",
        f"CC=clang-19 --target={triple}",
        "AR=llvm-ar-19",
    )
    for path in (library(folder, target), out / "libmodel.a"):
        notes = execute("llvm-readelf-19", "-n", path).stdout.split("File: ")[1:]
        assert len(notes) > 3 and all(mark in text for text in notes)


@pytest.mark.parametrize(
    ("target", "section"),
    [
        ("armv7", ".ARM.exidx"),
        ("riscv64", ".eh_frame"),
        ("aarch64", ".eh_frame"),
        ("ios-arm64", "__compact_unwind"),
        ("macos-x64", "__eh_frame"),
    ],
)
def test_hosted_code_has_unwind_tables(mlpack, target, section):
    objects = (unpacked_for(mlpack, target) / f"targets/{target}/obj").glob("*.o")
    listings = [execute("llvm-objdump-19", "-h", path).stdout for path in objects]
    assert listings and all(section in text for text in listings)


# The profile hook is called from the depths of a call.
BACKTRACE = """#include "model.h"
static int reaches_main;
int main(void);
static void look(void* argument, uint32_t step, uint32_t finished) {
  void* frames[32];
  (void)argument, (void)step, (void)finished;
  for (int i = TRACE(frames); i-- > 0;) reaches_main |= (size_t)frames[i] - (size_t)main < 400;
}
int main(void) {
  static _Alignas(64) char workspace[MODEL_WORKSPACE_BYTES + 1];
  static float x[40 * 64], y[40 * 48];
  const mlpk_options options = {.profile = look};
  model_instance instance;
  model_init(&instance, workspace, sizeof workspace, &options);
  model_predict(&instance, x, y);
  return printf("%d", reaches_main) < 0;
}"""


def test_a_backtrace_passes_through_a_call(mlpack):
    source = "#include <execinfo.h>\n#define TRACE(frames) backtrace(frames, 32)\n" + BACKTRACE
    assert run_c(mlpack.folder, source, *linking(unpacked_for(mlpack, HOST_TARGET))) == "1"


def test_a_backtrace_passes_through_a_call_on_windows(mlpack):
    folder = unpacked_for(mlpack, "windows-x64")
    head = "#include <windows.h>\n#include <stdio.h>\n"
    head += "#define TRACE(frames) CaptureStackBackTrace(0, 32, frames, 0)\n"
    (mlpack.folder / "app.c").write_text(head + BACKTRACE)
    execute(MINGW, "app.c", *linking(folder, target="windows-x64"), "-o", "app.exe", cwd=mlpack.folder)
    assert wine(mlpack.folder / "app.exe") == "1"
    assert not re.search(
        r"\.[px]data\$", execute("llvm-objdump-19", "-h", library(folder, "windows-x64")).stdout
    )


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_strict_alignment_holds_where_an_unaligned_access_faults(mlpack, target):
    """Rows of seven bytes start at every kind of address."""
    model, generator = Model(), np.random.default_rng(0)
    g = model.main
    x = g.input((1, 5, 5, 7), "int8", (0.05, 1), name="x")
    bias = g.constant(np.zeros(7, np.int32), (0.0005, 0))
    steps = {"strideW": 1, "strideH": 1}
    for name, shape, options in (
        ("CONV_2D", (7, 1, 1, 7), "Conv2D"),
        ("DEPTHWISE_CONV_2D", (1, 3, 3, 7), "DepthwiseConv2D"),
    ):
        weights = g.constant(random_array(generator, shape, "int8"), (0.01, 0))
        g.give(name, [x, weights, bias], quantization=(0.2, 0), options=options, **steps)
    path = model.save(mlpack.folder / "model.tflite")
    package = mlpack.build(path, "--target", target, "--cpu", f"{target}+strict-align")
    inputs = {"x": random_array(generator, x.shape, "int8")}
    found = run_on(mlpack, package, target, [inputs]).outputs[0]
    assert_agree(found, dict(zip(found, lite(path)(list(inputs.values())), strict=True)))
    mlpack("link", package, "--name", "joined", "-o", "joined.mlpk")


def test_everything_works_where_memory_files_may_not_be_programs(mlpack):
    """The setting belongs to a namespace of processes, which the test makes for itself."""
    hardened = [
        "unshare",
        "--pid",
        "--fork",
        "--mount-proc",
        "sh",
        "-c",
        'echo 2 > /proc/sys/vm/memfd_noexec && "$@"',
        "-",
    ]
    if execute(*hardened, "true", status=None).returncode != 0:
        pytest.skip("this machine lacks root or Linux 6.3")
    model, x = dense_model(1), random(2, 2, 8)
    np.save(mlpack.folder / "x.npy", x)
    execute(*hardened, MLPACK, "build", mlpack.save(model), "--check", cwd=mlpack.folder)
    execute(*hardened, MLPACK, "run", "model.mlpk", "-i", "x.npy", "-o", "y.npz", cwd=mlpack.folder)
    assert_agree(dict(np.load(mlpack.folder / "y.npz")), onnx_runtime(model, {"x": x}))
