/* What the built-in functions share. Each is called as a body is, and its first input is its settings.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_BUILTIN_H
#define MLPK_BUILTIN_H

#include "mlpk_call.h"
#include "mlpk_settings.h"

#define MLPK_READ_SETTINGS(frame, settings) MLPK_COPY(&(settings), (frame)->inputs[0], sizeof(settings))

/* The values of a part's free dimensions, by their names. */
typedef struct mlpk_sizes {
  int64_t count;
  int64_t past;
  int64_t source;
} mlpk_sizes;

/* Calls one of the compiled functions that a built-in one drives. They are numbered from the second argument
   of that one. Any further inputs and outputs, such as caches, are stored for it. */
MLPK_OUT_OF_LINE int mlpk_call_part(const mlpk_frame* frame, int part, const mlpk_sizes* sizes,
                                    const void* input, void* output);

#endif
