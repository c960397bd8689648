/* Products of 16-bit numbers, two to a lane. The pairs, and sums of integers, are held as the bits of an
   mlpk_vf, so that a tile moves them as it does floats. SPDX-License-Identifier: 0BSD */
#ifndef MLPK_PAIRS_H
#define MLPK_PAIRS_H

#include "mlpk_quantized.h"
#include "mlpk_vector_narrow.h"

MLPK_INLINE uint16_t* mlpk_as_halves(void* pairs) { return (uint16_t*)pairs; }
MLPK_INLINE const float* mlpk_as_pairs(const void* halves) { return (const float*)halves; }

/* Of the low halves of the lanes: each of `even` with the same of `odd`; or all of `first` and then all of
 * `second`. */
MLPK_INLINE mlpk_vf mlpk_vpair(mlpk_vi even, mlpk_vi odd) {
  return (mlpk_vf)(((mlpk_vu)even & 0xffff) | (mlpk_vu)odd << 16);
}

MLPK_INLINE mlpk_vf mlpk_vpair_neighbours(mlpk_vi first, mlpk_vi second) {
#define MLPK_EVEN(lane) (2 * (lane))
#define MLPK_ODD(lane) (2 * (lane) + 1)
  return mlpk_vpair(MLPK_SHUFFLE(first, second, MLPK_EVEN), MLPK_SHUFFLE(first, second, MLPK_ODD));
#undef MLPK_EVEN
#undef MLPK_ODD
}

MLPK_INLINE mlpk_vf mlpk_vdot_i16(mlpk_vf a, mlpk_vf b, mlpk_vf sums) {
  return (mlpk_vf)mlpk_qdot_halves((mlpk_vi)sums, (mlpk_vi)a, (mlpk_vi)b);
}

MLPK_INLINE mlpk_vf mlpk_vdot_bf16(mlpk_vf a, mlpk_vf b, mlpk_vf sums) {
  for (int first = 0; first < 32; first += 16)
    sums = mlpk_vfma(mlpk_vbfloat_in((mlpk_vi)a, first), mlpk_vbfloat_in((mlpk_vi)b, first), sums);
  return sums;
}

/* The same, for the variants that have one instruction for it. */

MLPK_INLINE mlpk_vf mlpk_vdot_i16_fused(mlpk_vf a, mlpk_vf b, mlpk_vf sums) {
#if defined(MLPK_AVX512) && defined(__AVX512VNNI__)
  __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif defined(MLPK_AVX2) && defined(__AVXVNNI__)
  __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
#else
  sums = mlpk_vdot_i16(a, b, sums);
#endif
  return sums;
}

MLPK_INLINE mlpk_vf mlpk_vdot_bf16_fused(mlpk_vf a, mlpk_vf b, mlpk_vf sums) {
#if defined(MLPK_AVX512) && defined(__AVX512BF16__)
  __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif defined(MLPK_NEON) && defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
  __asm__("bfdot %0.4s, %1.8h, %2.8h" : "+w"(sums) : "w"(a), "w"(b));
#else
  sums = mlpk_vdot_bf16(a, b, sums);
#endif
  return sums;
}

#endif
