/* The innermost loops of mlpk_quantized_shared.h: for Helium, for the DSP extension, and in plain C.

   mlpk_qwiden        turns `depth` signed bytes of three pixels into 16-bit columns, in an order of its own
   mlpk_qsum_columns  multiplies those by `count` filters, and sets the sums
   mlpk_qwiden_row    widens a piece of one pixel
   mlpk_qsum_row      adds its products with a piece of each filter to the sums; pairs are `pitch` apart
   mlpk_qsum_groups   sets one pixel's sums for `count` channels of a depthwise layer, in whole groups

   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_QUANTIZED_DOT_H
#define MLPK_QUANTIZED_DOT_H

#include <stddef.h>
#include <stdint.h>

#include "mlpk_call.h"
#include "mlpk_quantized_layer.h"
#include "mlpk_vector.h"

#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_DSP) && \
    defined(__ARM_FEATURE_UNALIGNED) && !defined(__ARM_BIG_ENDIAN)
#define MLPK_ARM_DSP 1
#if defined(__ARM_FEATURE_MVE)
#define MLPK_HELIUM 1
#endif
#endif

MLPK_INLINE int32_t mlpk_qwrapping_add(int32_t a, int32_t b) { return (int32_t)((uint32_t)a + (uint32_t)b); }

MLPK_INLINE int32_t mlpk_qbias(const void* biases, ptrdiff_t number) {
  int32_t bias;
  MLPK_COPY(&bias, (const int32_t*)biases + number, sizeof bias);
  return bias;
}

#if defined(MLPK_HELIUM)

typedef int8_t mlpk_qbytes4 __attribute__((vector_size(4), aligned(1), may_alias));
typedef int8_t mlpk_qbytes8 __attribute__((vector_size(8), aligned(1), may_alias));
typedef int16_t mlpk_qhalves8 __attribute__((vector_size(16), aligned(2), may_alias));
typedef int32_t mlpk_qints4 __attribute__((vector_size(16), aligned(4), may_alias));
typedef uint32_t mlpk_qwords4 __attribute__((vector_size(16), aligned(4), may_alias));

#define MLPK_QHALVES(p) __builtin_convertvector(*(const mlpk_qbytes8*)(p), mlpk_qhalves8)

MLPK_INLINE void mlpk_qwiden(int16_t* columns, const int8_t* const* rows, int32_t depth) {
  for (int32_t k = 0; k < depth; k += MLPK_QSTEP) {
    for (int pixel = 0; pixel < MLPK_QPIXELS; ++pixel, columns += MLPK_QSTEP)
      *(mlpk_qhalves8*)columns = MLPK_QHALVES(rows[pixel] + k);
  }
}

MLPK_INLINE void mlpk_qwiden_row(int16_t* column, const int8_t* row, int32_t depth) {
  for (int32_t k = 0; k < depth; k += MLPK_QSTEP) *(mlpk_qhalves8*)(column + k) = MLPK_QHALVES(row + k);
}

MLPK_INLINE void mlpk_qdot8(int32_t* sums, const int16_t* column, mlpk_qhalves8 first, mlpk_qhalves8 second) {
  const mlpk_qhalves8 x = *(const mlpk_qhalves8*)column;
  __asm__("vmladava.s16 %0, %q1, %q2" : "+Te"(sums[0]) : "w"(x), "w"(first));
  __asm__("vmladava.s16 %0, %q1, %q2" : "+Te"(sums[MLPK_QPIXELS]) : "w"(x), "w"(second));
}

MLPK_INLINE void mlpk_qdot(int32_t* sums, const int16_t* columns, const int8_t* weights, int32_t depth,
                           int pixels) {
  for (; depth > 0; depth -= MLPK_QSTEP, columns += pixels * MLPK_QSTEP, weights += 2 * MLPK_QSTEP) {
    const mlpk_qhalves8 both = *(const mlpk_qhalves8*)weights;
    mlpk_qhalves8 first;
    __asm__("vmovlb.s8 %q0, %q1" : "=w"(first) : "w"(both));
    mlpk_qdot8(sums, columns, first, both >> 8);
    if (pixels == 1) continue;
    mlpk_qdot8(sums + 1, columns + MLPK_QSTEP, first, both >> 8);
    mlpk_qdot8(sums + 2, columns + 2 * MLPK_QSTEP, first, both >> 8);
  }
}

MLPK_INLINE void mlpk_qdot_taps(int32_t* sums, const int8_t* const* inputs, ptrdiff_t offset,
                                const int16_t* weights, int32_t taps, int is_unsigned) {
  const uint32_t mask = is_unsigned ? 255 : UINT32_MAX;
  mlpk_qwords4 total = *(const mlpk_qwords4*)weights;
  for (int32_t tap = 0; tap < taps; tap += 2) {
    const mlpk_qints4 both = *(const mlpk_qints4*)(weights += 2 * MLPK_QGROUP);
    total += (__builtin_convertvector(*(const mlpk_qbytes4*)(inputs[tap] + offset), mlpk_qwords4) & mask) *
             (mlpk_qwords4)((mlpk_qints4)((mlpk_qwords4)both << 16) >> 16);
    total +=
        (__builtin_convertvector(*(const mlpk_qbytes4*)(inputs[tap + 1] + offset), mlpk_qwords4) & mask) *
        (mlpk_qwords4)(both >> 16);
  }
  for (int i = 0; i < MLPK_QGROUP; ++i) sums[MLPK_QPIXELS * i] = (int32_t)total[i];
}

#elif defined(MLPK_ARM_DSP)

#include "mlpk_quantized_dsp.h"

#else

MLPK_INLINE void mlpk_qwiden(int16_t* columns, const int8_t* const* rows, int32_t depth) {
  for (int32_t k = 0; k < depth; ++k) {
    for (int pixel = 0; pixel < MLPK_QPIXELS; ++pixel) *columns++ = rows[pixel][k];
  }
}

MLPK_INLINE void mlpk_qwiden_row(int16_t* column, const int8_t* row, int32_t depth) {
  for (int32_t k = 0; k < depth; ++k) column[k] = row[k];
}

MLPK_INLINE void mlpk_qdot_step(int32_t* sums, int32_t x, const int8_t* weights) {
  sums[0] = mlpk_qwrapping_add(sums[0], x * weights[0]);
  sums[MLPK_QPIXELS] = mlpk_qwrapping_add(sums[MLPK_QPIXELS], x * weights[1]);
}

MLPK_INLINE void mlpk_qdot(int32_t* sums, const int16_t* columns, const int8_t* weights, int32_t depth,
                           int pixels) {
  for (; depth > 0; depth -= MLPK_QSTEP) {
    for (int k = 0; k < MLPK_QSTEP; ++k, columns += pixels, weights += 2) {
      mlpk_qdot_step(sums, columns[0], weights);
      if (pixels == 1) continue;
      mlpk_qdot_step(sums + 1, columns[1], weights);
      mlpk_qdot_step(sums + 2, columns[2], weights);
    }
  }
}

MLPK_INLINE void mlpk_qdot_taps(int32_t* sums, const int8_t* const* inputs, ptrdiff_t offset,
                                const int16_t* weights, int32_t taps, int is_unsigned) {
  int32_t total[MLPK_QGROUP];
  MLPK_COPY(total, weights, sizeof total);
  for (int32_t tap = 0; tap < taps; tap += 2) {
    const int8_t* a = inputs[tap] + offset;
    const int8_t* b = inputs[tap + 1] + offset;
    weights += (ptrdiff_t)2 * MLPK_QGROUP;
    for (ptrdiff_t i = 0; i < MLPK_QGROUP; ++i) {
      total[i] = mlpk_qwrapping_add(total[i], (is_unsigned ? (uint8_t)a[i] : a[i]) * weights[2 * i] +
                                                  (is_unsigned ? (uint8_t)b[i] : b[i]) * weights[2 * i + 1]);
    }
  }
  for (int i = 0; i < MLPK_QGROUP; ++i, sums += MLPK_QPIXELS) *sums = total[i];
}

#endif

#if defined(MLPK_HELIUM) || !defined(MLPK_ARM_DSP)

MLPK_OUT_OF_LINE void mlpk_qsum_columns(int32_t* sums, const int16_t* columns, const int8_t* weights,
                                        int32_t depth, int32_t count) {
  for (; count > 0; count -= 2, weights += MLPK_QBIAS_BYTES + (ptrdiff_t)2 * depth) {
    const int32_t first = mlpk_qbias(weights, 0);
    const int32_t second = mlpk_qbias(weights, 1);
    int32_t tile[2 * MLPK_QPIXELS] = {first, first, first, second, second, second};
    mlpk_qdot(tile, columns, weights + MLPK_QBIAS_BYTES, depth, MLPK_QPIXELS);
    for (int i = 0; i < 2 * MLPK_QPIXELS; ++i) *sums++ = tile[i];
  }
}

MLPK_OUT_OF_LINE void mlpk_qsum_row(int32_t* sums, const int16_t* column, const int8_t* weights,
                                    ptrdiff_t pitch, int32_t depth, int32_t count) {
  for (ptrdiff_t pair = 0; 2 * pair < count; ++pair, sums += (ptrdiff_t)2 * MLPK_QPIXELS) {
    int32_t tile[MLPK_QPIXELS + 1] = {sums[0], 0, 0, sums[MLPK_QPIXELS]};
    mlpk_qdot(tile, column, weights + pair * pitch, depth, 1);
    sums[0] = tile[0], sums[MLPK_QPIXELS] = tile[MLPK_QPIXELS];
  }
}

MLPK_INLINE void mlpk_qsum_groups(int32_t* sums, const int8_t* const* inputs, ptrdiff_t offset,
                                  const int16_t* weights, int32_t taps, int32_t count, int is_unsigned) {
  for (const ptrdiff_t end = offset + count; offset < end; offset += MLPK_QGROUP) {
    if (is_unsigned) {
      mlpk_qdot_taps(sums, inputs, offset, weights, taps, 1);
    } else {
      mlpk_qdot_taps(sums, inputs, offset, weights, taps, 0);
    }
    sums += (ptrdiff_t)MLPK_QPIXELS * MLPK_QGROUP;
    weights += (ptrdiff_t)(2 + taps + taps % 2) * MLPK_QGROUP;
  }
}

#endif

#endif
