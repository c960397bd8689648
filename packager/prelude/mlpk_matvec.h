/* A row of floats times a panel of four columns, for processors without vectors.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_MATVEC_H
#define MLPK_MATVEC_H

#include <stdint.h>

#include "mlpk_call.h"

/* clang-format off */
#define MLPK_ONE_STEP(x, a, b, c, d)                                                                 \
  "vmul.f32 " a ", " a ", " x "\nvmul.f32 " b ", " b ", " x "\n"                                     \
  "vmul.f32 " c ", " c ", " x "\nvmul.f32 " d ", " d ", " x "\n"                                     \
  "vadd.f32 %0, %0, " a "\nvadd.f32 %1, %1, " b "\nvadd.f32 %2, %2, " c "\nvadd.f32 %3, %3, " d "\n"

#define MLPK_TWO_STEPS(x, y)                  \
  "vldmia %5!, {s8-s15}\n"                    \
  MLPK_ONE_STEP(x, "s8", "s9", "s10", "s11")  \
  MLPK_ONE_STEP(y, "s12", "s13", "s14", "s15")
/* clang-format on */

MLPK_OUT_OF_LINE void mlpk_row_times_panel(float* sums, const float* row, const float* panel, int32_t depth) {
  float a = 0;
  float b = 0;
  float c = 0;
  float d = 0;
#if defined(__GNUC__) && defined(__arm__) && defined(__ARM_FP)
  /* Compilers load floats one at a time, at two cycles each. A fused multiply-add would take three. */
  for (; depth >= 4; depth -= 4) {
    __asm__("vldmia %4!, {s4-s7}\n" MLPK_TWO_STEPS("s4", "s5") MLPK_TWO_STEPS("s6", "s7")
            : "+t"(a), "+t"(b), "+t"(c), "+t"(d), "+r"(row), "+r"(panel)
            :
            : "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "s12", "s13", "s14", "s15", "memory");
  }
#endif
  for (; depth > 0; --depth, ++row, panel += 4) {
    a += *row * panel[0];
    b += *row * panel[1];
    c += *row * panel[2];
    d += *row * panel[3];
  }
  sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d;
}

#endif
