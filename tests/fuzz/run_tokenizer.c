#include "tests/fuzz/run_tokenizer.h"

#include "packager/prelude/mlpk_detokenize.h"
#include "packager/prelude/mlpk_tokenize.h"

/* `*count` is the input's size, and becomes the output's. */
static int run(int (*builtin)(const mlpk_frame*, int), const void* const* inputs, uint8_t* arena,
               int64_t* count, void* output) {
  const mlpk_options options = {0};
  int64_t dims[2] = {*count, 0};
  mlpk_frame frame = {.options = &options, .inputs = inputs, .outputs = &output, .dims = dims};
  frame.arena = arena;
  const int status = builtin(&frame, 0);
  *count = dims[1];
  return status;
}

int run_tokenize(const mlpk_tokenizing* settings, const void* tables, uint8_t* arena, const uint8_t* text,
                 int64_t* count, int64_t* ids) {
  const void* const inputs[] = {settings, tables, text};
  return run(mlpk_tokenize, inputs, arena, count, ids);
}

int run_detokenize(const mlpk_detokenizing* settings, const void* tables, const int64_t* ids, int64_t* count,
                   uint8_t* text) {
  const void* const inputs[] = {settings, tables, ids};
  return run(mlpk_detokenize, inputs, NULL, count, text);
}
