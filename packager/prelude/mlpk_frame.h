/* What an entry point hands to a function's body.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_FRAME_H
#define MLPK_FRAME_H

#include <stdint.h>

#include "mlpk/abi.h"
#include "mlpk_integer.h"
#include "mlpk_system.h"

#if defined(__GNUC__) && !defined(_WIN32)
#define MLPK_HIDDEN __attribute__((visibility("hidden")))
#else
#define MLPK_HIDDEN
#endif

typedef struct mlpk_frame {
  const mlpk_options* options; /* never null; threads is at least 1, and 1 without a parallel_for */
  uint32_t variant;            /* position among the target's variants */
  const uint8_t* weights;
  uint8_t* arena;
  uint8_t* scratch;          /* the function's scratch bytes for each thread */
  const void* const* inputs; /* in the signature's order, state included */
  void* const* outputs;
  int64_t* dims;          /* by symbol: the entry point sets the free ones, and the body the rest */
  uint32_t first_step;    /* the number of the body's first step within the public function */
  const mlpk_slot* slots; /* the instance's, by import */
  uint8_t* kept;          /* what built-in functions keep from call to call */
} mlpk_frame;

#endif
