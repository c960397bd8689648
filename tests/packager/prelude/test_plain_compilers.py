"""A package's sources are right whatever the user's compiler is told, or do not compile."""

import numpy as np
import pytest
from c_programs import linking, run_c
from devices import run_on, run_plain_c
from harness import ROOT, Mlpack, assert_agree, execute, make_model, onnx_runtime
from nodes import ONE_VARIANT, Data
from test_quantized_layers import qdq_network
from test_targets import convolutional_model


def delicate_model():
    """A product that must be rounded before the next step, and memory that changes its type."""
    text = """g (float[64] x, float[64] squares) => (float[64] rest, int32[64] counts, float[64] whole) {
        product = Mul(x, x)
        rest = Sub(product, squares)
        running = CumSum(x, axis)
        whole = Round(running)
        integers = Cast<to=6>(whole)
        counts = CumSum(integers, axis)
    }"""
    x = np.float32(Data().integers(1, 2**14, 64) / 1024)
    return make_model(text, {"axis": 0}), {"x": x, "squares": x * x}


MODELS = {"delicate": delicate_model(), "floats": convolutional_model(), "integers": qdq_network(np.int8)[:2]}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    mlpack = Mlpack(tmp_path_factory.mktemp("plain"))
    paths = [mlpack.save(model, name) for name, (model, _) in MODELS.items()]
    mlpack("build", *paths, "--name", "net", "--target", "native", "--target", "c")
    return mlpack.folder / "net.mlpk"


@pytest.mark.parametrize("target", ["native", "c"])
@pytest.mark.parametrize(
    "command", ["gcc -O2", "gcc -O3 -march=native -flto", "clang-19 -O3 -march=native -flto -fuse-ld=lld"]
)
def test_no_flag_is_needed(mlpack, package, target, command):
    for name, (model, inputs) in MODELS.items():
        result = run_on(mlpack, package, target, [inputs], name, runner=run_plain_c(*command.split()))
        assert_agree(result.outputs[0], onnx_runtime(model, inputs))


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_fast_math_does_not_compile(mlpack, package, compiler):
    folder = mlpack.unpack(package)
    kernels = next(folder.glob("targets/c/src/*_kernels_*.c"))
    done = execute(compiler, "-Ofast", "-fsyntax-only", f"-I{folder}/include", kernels, status=1)
    assert "-fno-fast-math" in done.stderr


@pytest.mark.parametrize("lanes", [1, 4, 16])
def test_the_headers_of_the_prelude_share_no_name(tmp_path, lanes):
    """A package's models decide which of them meet in one file."""
    prelude = ROOT / "packager/prelude"
    for_one_cpu = {"mlpk_quantized_dsp.h"} | ({"mlpk_quantized.h", "mlpk_pairs.h"} if lanes == 1 else set())
    headers = sorted({path.name for path in prelude.glob("*.h")} - for_one_cpu)
    source = tmp_path / "all.c"
    source.write_text("".join(f'#include "{name}"\n' for name in ["mlpk_kernel.h", *headers]))
    flags = [f"-I{prelude}", f"-I{ROOT}/runtime/core/include", f"-DMLPK_LANES={lanes}"]
    execute("clang-19", "-fsyntax-only", "-Werror", "-Wno-undefined-internal", *flags, source)


def test_threads_take_the_callers_flush_to_zero_mode(mlpack):
    model = make_model("g (float[2000000] x) => (y) { y = Mul(x, x) }")
    folder = mlpack.unpack(mlpack.build(model, *ONE_VARIANT, "--no-vectors"))
    program = """
        #include "mlpk_pool.h"
        #include "model.h"
        static float x[2000000], y[2000000];
        static uint8_t workspace[MODEL_WORKSPACE_BYTES + 4096] __attribute__((aligned(64)));
        static void flush(int on) {
        #if defined(__x86_64__)
          __builtin_ia32_ldmxcsr(0x1f80 | (on ? 0x8040 : 0));
        #else
          __builtin_aarch64_set_fpcr(on << 24);
        #endif
        }
        int main(void) {
          mlpk_options options = {.threads = 4, .pool = mlpk_pool_create(4), .parallel_for = mlpk_pool_run};
          model_instance instance;
          CHECK(model_init(&instance, workspace, sizeof workspace, &options) == MLPK_OK);
          for (size_t i = 0; i < COUNT(x); ++i) x[i] = 1e-20f;
          for (int call = 0; call < 20; ++call) {
            flush(call % 2);
            CHECK(model_predict(&instance, x, y) == MLPK_OK);
            flush(0);
            for (size_t i = 0; i < COUNT(y); ++i) CHECK((y[i] == 0) == call % 2);
          }
        }"""
    extras = [f"-I{folder}/extras", folder / "extras/mlpk_pool.c", "-pthread"]
    run_c(mlpack.folder, program, *extras, *linking(folder, target="native"))
