/* Everything that generated kernels use. The including file defines MLPK_LANES.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_KERNEL_H
#define MLPK_KERNEL_H

#include <stdint.h>

#include "mlpk_ieee.h"
/* After it: */
#include "mlpk_call.h"
#include "mlpk_order.h"
#include "mlpk_scalar.h"
#include "mlpk_vector.h"
#include "mlpk_vector_integer.h"
#include "mlpk_vector_math.h"
#include "mlpk_vector_narrow.h"

#if defined(__GNUC__)
#define MLPK_ALIGNED __attribute__((aligned(4 * (MLPK_LANES < 2 ? 2 : MLPK_LANES))))
#else
#define MLPK_ALIGNED
#endif

/* A loop on a small processor counts NAME_ in 32 bits. Positions are still worked out in 64. */
#define MLPK_INDEX(name)        \
  const int64_t name = name##_; \
  (void)name

/* Functions, because compilers warn of an operator whose operands decide it, and a model may hold one. */
MLPK_INLINE uint8_t mlpk_eq_signed(int64_t a, int64_t b) { return a == b; }
MLPK_INLINE uint8_t mlpk_lt_signed(int64_t a, int64_t b) { return a < b; }
MLPK_INLINE uint8_t mlpk_le_signed(int64_t a, int64_t b) { return a <= b; }
MLPK_INLINE uint8_t mlpk_eq_unsigned(uint64_t a, uint64_t b) { return a == b; }
MLPK_INLINE uint8_t mlpk_lt_unsigned(uint64_t a, uint64_t b) { return a < b; }
MLPK_INLINE uint8_t mlpk_le_unsigned(uint64_t a, uint64_t b) { return a <= b; }

#endif
