/* lazy FOLDER FUNCTION PACKAGE... looks the function up in each package and calls the last one, on four
   floats from standard input. It prints the milliseconds that took, the packages opened and linked, and the
   result. */
#include <stdio.h>
#include <time.h>

#include "mlpk/session.h"

static double now_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static int call(const mlpk_package* package, const char* function, const float* x, float* y) {
  int64_t shape[] = {1, 4};
  const mlpk_dtype f32 = {MLPK_DTYPE_FLOAT, 32, 1};
  mlpk_tensor tensors[] = {mlpk_make_tensor(x, f32, 2, shape), mlpk_make_tensor(y, f32, 2, shape)};
  const mlpk_value values[] = {{MLPK_VALUE_TENSOR, &tensors[0]}, {MLPK_VALUE_TENSOR, &tensors[1]}};
  mlpk_runner* runner = NULL;
  int status = mlpk_runner_create(package, NULL, &runner);
  if (status == MLPK_OK) status = mlpk_runner_call(runner, function, &values[0], 1, &values[1], 1);
  mlpk_runner_destroy(runner);
  return status;
}

int main(int count, char** arguments) {
  float x[4];
  float y[4];
  if (count < 4 || fread(x, sizeof x, 1, stdin) != 1) return 2;

  const double start = now_ms();
  const mlpk_session_options options = {.search_path = (const char* const*)&arguments[1],
                                        .search_path_count = 1};
  mlpk_session* session = NULL;
  mlpk_package* package = NULL;
  int status = mlpk_session_create(&options, &session);
  for (int i = 3; status == MLPK_OK && i < count; ++i) {
    mlpk_close(package);
    status = mlpk_session_lookup(session, arguments[i], arguments[2], 0, &package);
  }
  if (status == MLPK_OK) status = call(package, arguments[2], x, y);
  const double elapsed = now_ms() - start;

  mlpk_session_counts counts;
  if (status != MLPK_OK || mlpk_session_count(session, &counts) != MLPK_OK) {
    fprintf(stderr, "%s\n", mlpk_last_error());
    return 1;
  }
  printf("%f %d %d %.9g %.9g %.9g %.9g\n", elapsed, (int)counts.opened, (int)counts.linked, y[0], y[1], y[2],
         y[3]);
  mlpk_close(package);
  mlpk_session_destroy(session);
  return 0;
}
