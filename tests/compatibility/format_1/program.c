/* program PACKAGE PUBLIC_KEY_TEXT FOLDER uses the typed API, the registry, the loader and a session of the
   first release. FOLDER holds other.mlpk. `dense` is x times [[1, 2], [3, 4], [5, 6]], plus [0.5, -0.5]. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mlpk/loader.h"
#include "mlpk/session.h"
#include "tiny.h"

#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

static float x[] = {1, 2, 3, 0, 0, 1}, y[4];
static int64_t x_shape[] = {1, 3}, y_shape[] = {1, 2};
static mlpk_tensor x_tensor = {x, MLPK_DEVICE_CPU, 0, 2, {MLPK_DTYPE_FLOAT, 32, 1}, x_shape, NULL, 0};
static mlpk_tensor y_tensor = {y, MLPK_DEVICE_CPU, 0, 2, {MLPK_DTYPE_FLOAT, 32, 1}, y_shape, NULL, 0};
static const mlpk_value input = {MLPK_VALUE_TENSOR, &x_tensor}, output = {MLPK_VALUE_TENSOR, &y_tensor};
static _Alignas(TINY_WORKSPACE_ALIGNMENT) char workspace[TINY_WORKSPACE_BYTES_FOR(2)];

static void typed(void) {
  tiny_instance tiny;
  const int64_t step = 5;
  int64_t total = 0;
  CHECK(tiny_init(&tiny, workspace, TINY_WORKSPACE_BYTES - 1, NULL) == MLPK_ERROR_WORKSPACE);
  CHECK(tiny_init(&tiny, workspace, TINY_WORKSPACE_BYTES, NULL) == MLPK_OK);
  CHECK(TINY_PREDICT_IN_X_COUNT == 12 && TINY_PREDICT_OUT_Y_COUNT == 8);
  CHECK(tiny_predict(&tiny, 2, x, y) == MLPK_OK && y[0] == 44.5f && y[3] == 11.5f);
  CHECK(tiny_predict(&tiny, TINY_PREDICT_DIM_BATCH_MAX + 1, x, y) == MLPK_ERROR_RANGE);
  CHECK(!tiny_count(&tiny, &step, &total) && !tiny_count(&tiny, &step, &total) && total == 10);
  tiny_reset(&tiny);
  CHECK(!tiny_count(&tiny, &step, &total) && total == 5);
  CHECK(tiny_negated(&tiny, x, y) == MLPK_ERROR_IMPORT);
  const mlpk_slot unlike = {mlpk_find_function(tiny_query(1), "count"), &tiny, NULL};
  CHECK(tiny_bind(&tiny, TINY_IMPORT_OTHER_NEGATE, &unlike) == MLPK_ERROR_IMPORT);
}

static void registry(void) {
  tiny_instance tiny;
  size_t best = 0;
  const mlpk_module* module = tiny_query(1);
  const mlpk_function* dense = mlpk_find_function(module, "dense");
  CHECK(module->function_count == 4 && dense && !mlpk_find_function(module, "twice"));
  CHECK(mlpk_suggest_functions(module, "dnese", &best, 1) == 1 && module->functions[best] == dense);
  CHECK(!strcmp(dense->inputs[0].name, "x") && dense->dimensions[0].max == 4);
  CHECK(module->init(&tiny, workspace, module->workspace_bytes, &(mlpk_options){.threads = 1}) == MLPK_OK);
  CHECK(dense->call(&tiny, &input, 1, &output, 1) == MLPK_OK && y[0] == 22.5f && y[1] == 27.5f);
  CHECK(dense->call(&tiny, &input, 0, &output, 1) == MLPK_ERROR_COUNT);
  CHECK(strlen(mlpk_status_text(MLPK_ERROR_COUNT)) > 0);
}

static void loader(const char* path, const char* key) {
  mlpk_package* package = NULL;
  mlpk_runner* runner = NULL;
  const mlpk_function* function = NULL;
  size_t index = 1;
  CHECK(mlpk_open(path, &(mlpk_open_options){.flags = MLPK_OPEN_LIST_ONLY}, &package) == MLPK_OK);
  CHECK(!strcmp(mlpk_package_name(package), "tiny") && mlpk_package_function_count(package) == 4);
  CHECK(strstr(mlpk_package_manifest(package), "\"format_version\""));
  CHECK(mlpk_package_find_function(package, "predcit", &function) == MLPK_ERROR_NAME);
  CHECK(strstr(mlpk_last_error(), "predict"));
  function = mlpk_package_function(package, 0);
  CHECK(!mlpk_function_find_input(function, "x", &index) && index == 0);
  CHECK(mlpk_function_find_output(function, "z", &index) == MLPK_ERROR_NAME);
  mlpk_close(package);

  CHECK(mlpk_open(path, &(mlpk_open_options){.public_key = key}, &package) == MLPK_OK);
  CHECK(mlpk_runner_create(package, &(mlpk_options){.threads = 2}, &runner) == MLPK_OK);
  mlpk_close(package);
  y_shape[0] = y_shape[1] = 0;
  CHECK(!mlpk_runner_output_shapes(runner, "predict", &input, 1, &output, 1) && y_shape[1] == 2);
  CHECK(!mlpk_runner_call(runner, "predict", &input, 1, &output, 1) && y[0] == 44.5f && y[1] == 55.5f);
  CHECK(!strcmp(mlpk_runner_variant(runner), "sse2"));
  mlpk_runner_reset(runner);
  mlpk_runner_destroy(runner);
}

static void session(const char* path, const char* folder) {
  mlpk_session* session = NULL;
  mlpk_package* package = NULL;
  mlpk_runner* runner = NULL;
  const mlpk_session_options options = {.search_path = &folder, .search_path_count = 1};
  CHECK(!mlpk_session_create(&options, &session) && !mlpk_session_add(session, path));
  CHECK(!mlpk_session_lookup(session, "tiny", "negated", 0, &package));
  CHECK(!mlpk_runner_create(package, NULL, &runner));
  CHECK(!mlpk_runner_call(runner, "negated", &input, 1, &output, 1) && y[0] == -21.5f && y[1] == -28.5f);
  mlpk_runner_destroy(runner);
  mlpk_close(package);
  mlpk_session_destroy(session);
}

int main(int argc, char** argv) {
  CHECK(argc == 4);
  typed();
  registry();
  loader(argv[1], argv[2]);
  session(argv[1], argv[3]);
  puts("ok");
  return 0;
}
