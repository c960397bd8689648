"""Imports as a C program binds them by hand."""

import numpy as np
from c_programs import linking, run_c
from composing import compose
from harness import make_model

POSITIVE = make_model("""positive (float[n] x, float[1] calls) => (float[found] kept, float[1] next) {
    one = Constant<value_floats = [1.0]>()
    next = Add(calls, one)
    mask = Greater(x, calls)
    kept = Compress<axis = 0>(x, mask)
}""")
NEGATE = make_model("negate (float[n] kept) => (float[n] y) { y = Neg(kept) }")

SET_UP = """
    #include "app.h"
    #include "lib.h"
    _Alignas(64) static char app_memory[APP_WORKSPACE_BYTES], lib_memory[LIB_WORKSPACE_BYTES];
    static app_instance app;
    static lib_instance lib;

    static mlpk_slot slot_of(const mlpk_module* module, const char* name, void* instance) {
      const mlpk_slot slot = {mlpk_find_function(module, name), instance, module->reset};
      return slot;
    }

    static void set_up(void) {
      memset(&app, 0xff, sizeof app);
      CHECK(app_init(&app, app_memory, sizeof app_memory, NULL) == MLPK_OK);
      CHECK(lib_init(&lib, lib_memory, sizeof lib_memory, NULL) == MLPK_OK);
    }
"""


def test_an_import_with_state_and_sizes_that_vary(mlpack):
    provider = """
        states: {next: calls}
        functions:
          above: {model: positive.onnx, dims: {n: 1..4}}
          narrow: {model: positive.onnx, dims: {n: 1..3}}
          other: {model: negate.onnx, dims: {n: 1..4}}
    """
    importer = """
        imports: {lib.above: {from: lib.mlpk}}
        functions:
          negate: {model: negate.onnx, dims: {n: 0..4}}
          run: {pipeline: [{call: lib.above}, {call: negate}]}
    """
    files = {"positive.onnx": POSITIVE, "negate.onnx": NEGATE}
    lib = compose(mlpack, provider, files, name="lib")
    app = compose(mlpack, importer, files)
    manifest = mlpack.manifest(app)
    assert [function["imports"] for function in manifest["functions"]] == [[], [0]]
    assert [(one["package"], one["function"]["name"]) for one in manifest["imports"]] == [("lib", "above")]

    program = """
        static void show(void) {
          const float x[] = {0.5f, -1, 2, 1.5f};
          float y[APP_RUN_OUT_Y_COUNT];
          int64_t found = -1;
          printf("%d:", app_run(&app, 4, x, y, &found));
          for (int i = 0; i < found; ++i) printf(" %g", y[i]);
          printf("\\n");
        }
        int main(void) {
          const mlpk_module* module = lib_query(MLPK_ABI_VERSION);
          const mlpk_slot above = slot_of(module, "above", &lib), narrow = slot_of(module, "narrow", &lib),
                          other = slot_of(module, "other", &lib);
          set_up();
          show();
          CHECK(app_bind(&app, APP_IMPORT_LIB_ABOVE, &narrow) == MLPK_ERROR_IMPORT);
          CHECK(app_bind(&app, APP_IMPORT_LIB_ABOVE, &other) == MLPK_ERROR_IMPORT);
          CHECK(app_bind(&app, 1, &above) == MLPK_ERROR_ARGUMENT);
          CHECK(app_bind(&app, APP_IMPORT_LIB_ABOVE, &above) == MLPK_OK);
          show();
          show();
          app_reset(&app);
          show();
          CHECK(app_bind(&app, APP_IMPORT_LIB_ABOVE, NULL) == MLPK_OK);
          show();
        }
    """
    printed = run_c(mlpack.folder, SET_UP + program, *linking(mlpack.unpack(app), mlpack.unpack(lib)))
    x = np.float32([0.5, -1, 2, 1.5])
    first, second = ("0:" + "".join(f" {-value:g}" for value in x[x > calls]) for calls in (0, 1))
    assert printed.splitlines() == ["19:", first, second, first, "19:"]


def test_a_call_back_into_a_waiting_instance_is_an_error(mlpack):
    spec = """
        imports: {%s.run: {signature: "(x: f32[2]) -> (y: f32[2])"}}
        functions: {run: {pipeline: [{call: %s.run}]}}
    """
    app = compose(mlpack, spec % ("lib", "lib"), {})
    lib = compose(mlpack, spec % ("app", "app"), {}, name="lib")
    program = """
        int main(void) {
          const mlpk_slot to_lib = slot_of(lib_query(MLPK_ABI_VERSION), "run", &lib);
          const mlpk_slot to_app = slot_of(app_query(MLPK_ABI_VERSION), "run", &app);
          float x[2] = {0}, y[2];
          set_up();
          CHECK(app_bind(&app, 0, &to_lib) == MLPK_OK && lib_bind(&lib, 0, &to_app) == MLPK_OK);
          CHECK(app_run(&app, x, y) == MLPK_ERROR_IMPORT);
          app_reset(&app);
          CHECK(!app.busy && !lib.busy);
        }
    """
    run_c(mlpack.folder, SET_UP + program, *linking(mlpack.unpack(app), mlpack.unpack(lib)))
