/* From the sums of mlpk_quantized_shared.h to stored values: one routine for each kind of rounding.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_QUANTIZED_FINISH_H
#define MLPK_QUANTIZED_FINISH_H

#include "mlpk_quantized_dot.h"
#include "mlpk_vector_narrow.h"

/* Stores `count` channels of each pixel, from `offset` on. A pixel that is missing has the place of the
   first, which is written last. */
typedef void mlpk_qfinish(const mlpk_qlayer* layer, const int32_t* sums, uint8_t* const* pixels,
                          int32_t offset, int32_t count);

/* They follow the layer in its constants. */
MLPK_INLINE const mlpk_qfactor* mlpk_qfactors(const mlpk_qlayer* layer, int32_t channel) {
  return (const mlpk_qfactor*)(layer + 1) + (ptrdiff_t)channel * layer->factor_step;
}

/* a * b / 2^32, with ties rounded up, plus c. */
MLPK_INLINE int32_t mlpk_qhigh_add(int32_t a, int32_t b, int32_t c) {
#if defined(MLPK_ARM_DSP)
  __asm__("smmlar %0, %1, %2, %3" : "=r"(a) : "r"(a), "r"(b), "r"(c));
  return a;
#else
  return (int32_t)(((int64_t)a * b + ((int64_t)1 << 31)) >> 32) + c;
#endif
}

MLPK_INLINE uint8_t mlpk_qclamp(int32_t x, int32_t low, int32_t high) {
  return (uint8_t)(x < low ? low : x > high ? high : x);
}

/* Two-step rounding, for any factor. `extra` is the shift to the left. */
MLPK_INLINE int32_t mlpk_qtwo_step(int32_t x, const mlpk_qfactor* factor) {
  const int64_t product = (int64_t)(int32_t)((uint32_t)x << factor->extra) * factor->mantissa;
  const int32_t high = (int32_t)((product + (1 << 30)) >> 31);
  return factor->shift == 0 ? high : (((high + (high >> 31)) >> (factor->shift - 1)) + 1) >> 1;
}

/* The same, plus the zero point, for a sum below 2^30 and a shift of at least 1. `extra` is
   (zero + 1/2) * 2^shift. A tie moves away from zero because a negative number is made 1 less. */
MLPK_INLINE int32_t mlpk_qtwo_step_short(int32_t x, mlpk_qfactor factor) {
  return (mlpk_qhigh_add(mlpk_qwrapping_add(x, x), factor.mantissa, factor.extra) + (x >> 31)) >>
         factor.shift;
}

/* The same where negative numbers are clamped to the zero point, so that it does not matter how they round.
   The rest of the rounding is in the bias and in `extra`. */
MLPK_INLINE int32_t mlpk_qtwo_step_rectified(int32_t x, mlpk_qfactor factor) {
  return mlpk_qwrapping_add((int32_t)((int64_t)x * factor.mantissa >> 32), factor.extra) >> factor.shift;
}

/* Here the mantissa holds the bits of a float. */
MLPK_INLINE float mlpk_qreal(const mlpk_qfactor* factor) {
  return mlpk_f32_from_bits((uint32_t)factor->mantissa);
}

/* Rounds to even and adds the zero point. Far outside a byte's range, only the side is right. */
MLPK_INLINE int32_t mlpk_qnearest_even(float steps, int32_t zero) {
  const int32_t bits = (int32_t)mlpk_bits_from_f32(steps + MLPK_WHOLE);
  return (bits & ~(bits >> 31)) - (MLPK_WHOLE_BITS - zero);
}

#define MLPK_QFINISH(name, value, low, high)                                                        \
  MLPK_OUT_OF_LINE void name(const mlpk_qlayer* layer, const int32_t* sums, uint8_t* const* pixels, \
                             int32_t offset, int32_t count) {                                       \
    const mlpk_qrange range = layer->range;                                                         \
    const int32_t step = layer->factor_step;                                                        \
    const mlpk_qfactor* next = mlpk_qfactors(layer, offset);                                        \
    const int32_t* const end = sums + (ptrdiff_t)MLPK_QPIXELS * count;                              \
    uint8_t* first = pixels[0] + offset;                                                            \
    uint8_t* second = pixels[1] + offset;                                                           \
    uint8_t* third = pixels[2] + offset;                                                            \
    (void)range;                                                                                    \
    do {                                                                                            \
      const mlpk_qfactor factor = *next;                                                            \
      *third++ = mlpk_qclamp(value(sums[2]), low, high);                                            \
      *second++ = mlpk_qclamp(value(sums[1]), low, high);                                           \
      *first++ = mlpk_qclamp(value(sums[0]), low, high);                                            \
      sums += MLPK_QPIXELS, next += step;                                                           \
    } while (sums != end);                                                                          \
  }

#define MLPK_QRECTIFIED(x) mlpk_qtwo_step_rectified(x, factor)
#define MLPK_QSHORT(x) mlpk_qtwo_step_short(x, factor)
#define MLPK_QTWO_STEP(x) mlpk_qwrapping_add(mlpk_qtwo_step(x, &factor), range.zero)
#define MLPK_QNEAREST_EVEN(x) mlpk_qnearest_even(mlpk_qreal(&factor) * (float)(x), range.zero)

MLPK_QFINISH(mlpk_qfinish_short, MLPK_QSHORT, range.low, range.high)
MLPK_QFINISH(mlpk_qfinish_short_i8, MLPK_QSHORT, -128, 127)
MLPK_QFINISH(mlpk_qfinish_two_step, MLPK_QTWO_STEP, range.low, range.high)
MLPK_QFINISH(mlpk_qfinish_nearest_even, MLPK_QNEAREST_EVEN, range.low, range.high)
MLPK_QFINISH(mlpk_qfinish_nearest_even_i8, MLPK_QNEAREST_EVEN, -128, 127)
MLPK_QFINISH(mlpk_qfinish_nearest_even_u8, MLPK_QNEAREST_EVEN, 0, 255)

#if defined(MLPK_ARM_DSP) && !defined(MLPK_HELIUM)

/* clang-format off */
#define MLPK_QRECTIFY(sum, to)              \
  "smmla " sum ", " sum ", r9, r10\n"       \
  "asr " sum ", " sum ", r11\n"             \
  "ssat " sum ", #8, " sum "\n"             \
  "strb " sum ", [" to "], #1\n"

/* The loop starts again at 1 for a new factor, and at 2 for the same. */
#define MLPK_QRECTIFY_ALL(again)                                                                  \
  MLPK_QLOOP(sums, sums + MLPK_QPIXELS * count, mlpk_qfactors(layer, offset), pixels[0] + offset, \
             pixels[1] + offset, pixels[2] + offset,                                              \
      "1: ldm r2!, {r9, r10, r11}\n"                                                              \
      "2: ldm r0!, {r6, r7, r8}\n"                                                                \
      MLPK_QRECTIFY("r8", "r5") MLPK_QRECTIFY("r7", "r4") MLPK_QRECTIFY("r6", "r3")               \
      "cmp r0, r1\n"                                                                              \
      "bne " again "\n")
/* clang-format on */

MLPK_OUT_OF_LINE void mlpk_qfinish_rectified(const mlpk_qlayer* layer, const int32_t* sums,
                                             uint8_t* const* pixels, int32_t offset, int32_t count) {
  if (layer->factor_step != 0) {
    MLPK_QRECTIFY_ALL("1b");
  } else {
    MLPK_QRECTIFY_ALL("2b");
  }
}

#else
MLPK_QFINISH(mlpk_qfinish_rectified, MLPK_QRECTIFIED, -128, 127)
#endif

MLPK_OUT_OF_LINE void mlpk_qfinish_sums(const mlpk_qlayer* layer, const int32_t* sums, uint8_t* const* pixels,
                                        int32_t offset, int32_t count) {
  (void)layer;
  for (int32_t i = offset; i < offset + count; ++i, sums += MLPK_QPIXELS) {
    for (int pixel = MLPK_QPIXELS - 1; pixel >= 0; --pixel) ((int32_t*)(void*)pixels[pixel])[i] = sums[pixel];
  }
}

#endif
