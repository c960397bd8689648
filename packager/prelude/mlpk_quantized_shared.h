/* Quantised layers for small processors: one routine for each kind, which all layers of that kind call.

   Each takes its pixels two at a time, in order, and reads no earlier pixel's input again. That is what lets
   the plan put a layer's output over its input. An odd last pixel is its own partner.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_QUANTIZED_SHARED_H
#define MLPK_QUANTIZED_SHARED_H

#include <stddef.h>
#include <stdint.h>

#include "mlpk_call.h"
#include "mlpk_quantized_dot.h"
#include "mlpk_vector_narrow.h"

/* Sums wait on the stack for this many channels, as sums[2 * channel + pixel]. */
#define MLPK_QCHUNK 64

/* ---- From sums to stored values */

typedef void mlpk_qfinish(const mlpk_qlayer* layer, const int32_t* sums, const mlpk_qfactor* factor,
                          int32_t count, uint8_t* first, uint8_t* second);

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

/* Here the mantissa holds the bits of a float. */
MLPK_INLINE float mlpk_qreal(const mlpk_qfactor* factor) {
  return mlpk_f32_from_bits((uint32_t)factor->mantissa);
}

MLPK_INLINE uint8_t mlpk_qnearest_even(float steps, mlpk_qrange range) {
  steps = steps < -512 ? -512 : steps > 512 ? 512 : steps;
  return mlpk_qclamp((int32_t)mlpk_bits_from_f32(steps + MLPK_WHOLE) - MLPK_WHOLE_BITS + range.zero,
                     range.low, range.high);
}

#define MLPK_QFINISH(name, stored)                                                                    \
  MLPK_OUT_OF_LINE void name(const mlpk_qlayer* layer, const int32_t* sums, const mlpk_qfactor* next, \
                             int32_t count, uint8_t* first, uint8_t* second) {                        \
    const mlpk_qrange range = layer->range;                                                           \
    const int32_t step = layer->factor_step;                                                          \
    (void)range;                                                                                      \
    do {                                                                                              \
      const mlpk_qfactor factor = *next;                                                              \
      const int32_t a = sums[0];                                                                      \
      const int32_t b = sums[1];                                                                      \
      *first++ = stored(a);                                                                           \
      *second++ = stored(b);                                                                          \
      sums += 2, next += step;                                                                        \
    } while (--count != 0);                                                                           \
  }

#define MLPK_QSATURATED(x) mlpk_qclamp(mlpk_qtwo_step_short(x, factor), -128, 127)
#define MLPK_QSHORT(x) mlpk_qclamp(mlpk_qtwo_step_short(x, factor), range.low, range.high)
#define MLPK_QTWO_STEP(x) \
  mlpk_qclamp(mlpk_qwrapping_add(mlpk_qtwo_step(x, &factor), range.zero), range.low, range.high)
#define MLPK_QNEAREST_EVEN(x) mlpk_qnearest_even(mlpk_qreal(&factor) * (float)(x), range)

MLPK_QFINISH(mlpk_qfinish_saturated, MLPK_QSATURATED)
#if defined(MLPK_ARM_DSP) && !defined(MLPK_HELIUM)
/* Saturated, with the zero point at -128, where it does not matter how negative numbers round. */
#define MLPK_QRECTIFY(sum, to)                                                                       \
  "lsl " sum ", " sum ", #1\nsmmlar " sum ", " sum ", r9, r10\nasr " sum ", " sum ", r11\nssat " sum \
  ", #8, " sum "\nstrb " sum ", [" to "], #1\n"

MLPK_OUT_OF_LINE void mlpk_qfinish_rectified(const mlpk_qlayer* layer, const int32_t* sums,
                                             const mlpk_qfactor* factor, int32_t count, uint8_t* first,
                                             uint8_t* second) {
  const void* block[] = {
      sums, sums + 2 * count, factor, (const void*)(layer->factor_step * sizeof *factor), first, second};
  MLPK_QLOOP(block,
             "ldm r0, {r1, r2, r3, r4, r5, r6}\n"
             "1: ldm r3, {r9, r10, r11}\nadd r3, r4\nldrd r12, lr, [r1], #8\n" MLPK_QRECTIFY("r12", "r5")
                 MLPK_QRECTIFY("lr", "r6") "cmp r1, r2\nbne 1b\n");
}
#else
#define mlpk_qfinish_rectified mlpk_qfinish_saturated
#endif

MLPK_QFINISH(mlpk_qfinish_short, MLPK_QSHORT)
MLPK_QFINISH(mlpk_qfinish_two_step, MLPK_QTWO_STEP)
MLPK_QFINISH(mlpk_qfinish_nearest_even, MLPK_QNEAREST_EVEN)

MLPK_OUT_OF_LINE void mlpk_qfinish_sums(const mlpk_qlayer* layer, const int32_t* sums,
                                        const mlpk_qfactor* factor, int32_t count, uint8_t* first,
                                        uint8_t* second) {
  (void)layer, (void)factor;
  for (int32_t i = 0; i < count; ++i, sums += 2) {
    ((int32_t*)(void*)first)[i] = sums[0];
    ((int32_t*)(void*)second)[i] = sums[1];
  }
}

/* ---- Walking the output */

typedef struct mlpk_qpixel {
  const int8_t* image;
  int32_t y, x;
} mlpk_qpixel;

MLPK_INLINE void mlpk_qadvance(const mlpk_qlayer* layer, mlpk_qpixel* pixel) {
  if (++pixel->x < layer->x.output) return;
  pixel->x = 0;
  if (++pixel->y < layer->y.output) return;
  pixel->y = 0;
  pixel->image += (ptrdiff_t)layer->y.input * layer->x.input * layer->channels;
}

/* Finds the input of each of the pixel's taps, or gives `outside`, and moves on to the next pixel. */
MLPK_OUT_OF_LINE void mlpk_qlocate(const mlpk_qlayer* layer, mlpk_qpixel* pixel, const int8_t* outside,
                                   const int8_t** taps) {
  const mlpk_qaxis columns = layer->x;
  const ptrdiff_t channels = layer->channels;
  const int32_t left = pixel->x * columns.stride - columns.before;
  const int whole = left >= 0 && left + (columns.taps - 1) * columns.dilation < columns.input;
  int32_t y = pixel->y * layer->y.stride - layer->y.before;
  for (int32_t rows = layer->y.taps; rows > 0; --rows, y += layer->y.dilation) {
    const int8_t** const end = taps + columns.taps;
    if ((uint32_t)y >= (uint32_t)layer->y.input) {
      while (taps != end) *taps++ = outside;
      continue;
    }
    const int8_t* row = pixel->image + y * channels * columns.input;
    if (whole && columns.taps == 3) {
      taps[0] = row + left * channels;
      taps[1] = taps[0] + columns.dilation * channels;
      taps[2] = taps[1] + columns.dilation * channels;
      taps = end;
    }
    for (int32_t x = left; taps != end; x += columns.dilation)
      *taps++ = (uint32_t)x < (uint32_t)columns.input ? row + x * channels : outside;
  }
  mlpk_qadvance(layer, pixel);
}

MLPK_INLINE void mlpk_qcopy(int8_t* to, const int8_t* from, int32_t count) {
  if (count < 4) {
    to[0] = from[0];
    to[count / 2] = from[count / 2];
    to[count - 1] = from[count - 1];
    return;
  }
  MLPK_COPY(to + count - 4, from + count - 4, 4);
  if (count > 4) MLPK_COPY(to, from, 4);
  if (count > 8) MLPK_COPY(to + 4, from + 4, 4);
  for (int32_t i = 8; i + 4 < count; i += 4) MLPK_COPY(to + i, from + i, 4);
}

/* Copies the pixel's window into one row of signed bytes, and moves on to the next pixel. */
MLPK_OUT_OF_LINE void mlpk_qgather(const mlpk_qlayer* layer, mlpk_qpixel* pixel, int8_t* row) {
  const int32_t channels = layer->channels;
  const int32_t width = layer->x.input;
  const int32_t left = pixel->x * layer->x.stride - layer->x.before;
  const int whole = layer->x.dilation == 1 && left >= 0 && left + layer->x.taps <= width;
  const int32_t runs = whole ? 1 : layer->x.taps;
  const int32_t length = whole ? layer->x.taps * channels : channels;
  int32_t y = pixel->y * layer->y.stride - layer->y.before;
  int8_t* to = row;
  for (int32_t rows = layer->y.taps; rows > 0; --rows, y += layer->y.dilation) {
    for (int32_t run = 0, x = left; run < runs; ++run, x += layer->x.dilation, to += length) {
      if ((uint32_t)y < (uint32_t)layer->y.input && (uint32_t)x < (uint32_t)width) {
        mlpk_qcopy(to, pixel->image + ((ptrdiff_t)y * width + x) * channels, length);
      } else {
        MLPK_FILL(to, layer->fill, (size_t)length);
      }
    }
  }
  if (layer->flip != 0) {
    for (; row != to; ++row) *row = (int8_t)(*row ^ INT8_MIN);
  }
  mlpk_qadvance(layer, pixel);
}

/* One pixel of a depthwise layer. Unsigned inputs, and channels past the last group, go one at a time. */
MLPK_OUT_OF_LINE void mlpk_qsum_taps(const mlpk_qlayer* layer, int32_t* sums, const int32_t* bias,
                                     const int8_t* const* inputs, const int16_t* weights, int32_t channel,
                                     int32_t end) {
  const int32_t taps = layer->depth;
  const int32_t grouped = layer->flip != 0 ? channel : end / MLPK_QGROUP * MLPK_QGROUP;
  if (channel < grouped) {
    mlpk_qsum_groups(sums, bias, inputs, weights, taps, channel, grouped);
    sums += (ptrdiff_t)2 * (grouped - channel);
    channel = grouped;
  }
  for (; channel < end; ++channel, sums += 2) {
    const int32_t lane = channel % MLPK_QGROUP;
    const int16_t* weight = weights + (ptrdiff_t)(channel - lane) * taps + lane;
    *sums = bias[channel];
    for (int32_t tap = 0; tap < taps; ++tap, weight += MLPK_QGROUP)
      *sums = mlpk_qwrapping_add(*sums, (int8_t)(inputs[tap][channel] ^ layer->flip) * *weight);
  }
}

/* ---- The layers. `constants` holds the mlpk_qlayer, the biases padded to MLPK_QGROUP, and the factors. */

MLPK_INLINE const int32_t* mlpk_qbiases(const mlpk_qlayer* layer) { return (const int32_t*)(layer + 1); }

MLPK_INLINE const mlpk_qfactor* mlpk_qfactors(const mlpk_qlayer* layer) {
  return (const mlpk_qfactor*)(mlpk_qbiases(layer) + ((layer->filters + MLPK_QGROUP - 1) & -MLPK_QGROUP));
}

/* The sum of a window, which the weights' zero points multiply. */
MLPK_OUT_OF_LINE void mlpk_qtotal(const mlpk_qlayer* layer, const int8_t* row, int32_t* total) {
  const int32_t count = layer->y.taps * layer->x.taps * layer->channels;
  int32_t sum = 0;
  for (int32_t k = 0; k < count; ++k) sum = mlpk_qwrapping_add(sum, row[k]);
  *total = sum;
}

/* Each word of nibbles, which are 8 too large, becomes two words of bytes. */
MLPK_OUT_OF_LINE void mlpk_qunpack(int8_t* to, const int8_t* from, ptrdiff_t count) {
  for (const int8_t* end = to + count; to != end; to += 8, from += 4) {
    uint32_t words[2];
    MLPK_COPY(&words[0], from, 4);
    words[1] = ((words[0] >> 4 & 0x0f0f0f0fU) + 0x78787878U) ^ 0x80808080U;
    words[0] = ((words[0] & 0x0f0f0f0fU) + 0x78787878U) ^ 0x80808080U;
    MLPK_COPY(to, words, 8);
  }
}

/* The scratch has 2 * depth bytes for the rows unless the layer is direct, after 4 * depth for the columns
   unless there is only one pixel. `zeros` are the weights' zero points, or null. If `unpacked` is not null
   the weights are nibbles, and it has room for MLPK_QUNPACKED rows of them. */
MLPK_INLINE void mlpk_qconvolve(const int32_t* constants, const int8_t* weights, mlpk_qfinish* finish,
                                const void* input, void* output, size_t pixels, uint8_t* scratch,
                                const int32_t* zeros, int8_t* unpacked) {
  const int32_t chunk = unpacked ? MLPK_QUNPACKED : MLPK_QCHUNK;
  const mlpk_qlayer* layer = (const mlpk_qlayer*)constants;
  const mlpk_qfactor* factors = mlpk_qfactors(layer);
  const ptrdiff_t depth = layer->depth;
  const ptrdiff_t pitch = (ptrdiff_t)layer->filters * layer->output_bytes;
  int16_t* columns = (int16_t*)(void*)scratch;
  int8_t* rows = layer->direct ? NULL : (int8_t*)scratch + (pixels > 1 ? 4 * depth : 0);
  mlpk_qpixel pixel = {(const int8_t*)input, 0, 0};
  int32_t sums[2 * MLPK_QCHUNK];
  for (uint8_t* out = (uint8_t*)output; pixels > 0;) {
    const int two = pixels > 1;
    const int8_t* row = rows;
    if (layer->direct) {
      row = pixel.image;
      pixel.image += depth << two;
    } else {
      mlpk_qgather(layer, &pixel, rows);
      if (two) mlpk_qgather(layer, &pixel, rows + depth);
    }
    if (two) mlpk_qwiden(columns, row, row + depth, layer->depth);
    int32_t totals[2] = {0, 0};
    for (int i = 0; zeros && i < 2; ++i) mlpk_qtotal(layer, row + (i & two) * depth, &totals[i]);
    for (int32_t first = 0; first < layer->filters; first += chunk) {
      const int32_t count = mlpk_min_i32(layer->filters - first, chunk);
      const int8_t* const bytes = unpacked ? unpacked : weights + first * depth;
      uint8_t* to = out + (ptrdiff_t)first * layer->output_bytes;
      if (unpacked) mlpk_qunpack(unpacked, weights + first * depth / 2, (count + count % 2) * depth);
      if (two) {
        mlpk_qsum_columns(sums, mlpk_qbiases(layer) + first, columns, bytes, layer->depth, count);
      } else {
        mlpk_qsum_row(sums, mlpk_qbiases(layer) + first, row, bytes, layer->depth, count);
      }
      for (int32_t i = 0; zeros && i < 2 * count; ++i)
        sums[i] = (int32_t)((uint32_t)sums[i] - (uint32_t)zeros[first + i / 2] * (uint32_t)totals[i % 2]);
      finish(layer, sums, factors + (ptrdiff_t)first * layer->factor_step, count, to, two ? to + pitch : to);
    }
    out += pitch << two;
    pixels -= (size_t)1 << two;
  }
}

MLPK_OUT_OF_LINE void mlpk_qconv(const int32_t* constants, const int8_t* weights, mlpk_qfinish* finish,
                                 const void* input, void* output, size_t pixels, uint8_t* scratch) {
  mlpk_qconvolve(constants, weights, finish, input, output, pixels, scratch, NULL, NULL);
}

MLPK_OUT_OF_LINE void mlpk_qconv_any(const int32_t* constants, const int8_t* weights, mlpk_qfinish* finish,
                                     const void* input, void* output, size_t pixels, uint8_t* scratch,
                                     const int32_t* zeros, int8_t* unpacked) {
  mlpk_qconvolve(constants, weights, finish, input, output, pixels, scratch, zeros, unpacked);
}

/* The scratch has 2 * taps pointers, and then one pixel of padding. */
MLPK_OUT_OF_LINE void mlpk_qdepthwise(const int32_t* constants, const int16_t* weights, mlpk_qfinish* finish,
                                      const void* input, void* output, size_t pixels, uint8_t* scratch) {
  const mlpk_qlayer* layer = (const mlpk_qlayer*)constants;
  const mlpk_qfactor* factors = mlpk_qfactors(layer);
  const ptrdiff_t pitch = (ptrdiff_t)layer->filters * layer->output_bytes;
  const int8_t** taps = (const int8_t**)(void*)scratch;
  int8_t* outside = (int8_t*)(taps + (ptrdiff_t)2 * layer->depth);
  mlpk_qpixel pixel = {(const int8_t*)input, 0, 0};
  int32_t sums[2 * MLPK_QCHUNK];
  MLPK_FILL(outside, layer->fill, (size_t)layer->channels);
  for (uint8_t* out = (uint8_t*)output; pixels > 0;) {
    const int two = pixels > 1;
    const int8_t** partner = two ? taps + layer->depth : taps;
    mlpk_qlocate(layer, &pixel, outside, taps);
    if (two) mlpk_qlocate(layer, &pixel, outside, partner);
    for (int32_t first = 0; first < layer->filters; first += MLPK_QCHUNK) {
      const int32_t end = mlpk_min_i32(layer->filters, first + MLPK_QCHUNK);
      uint8_t* to = out + (ptrdiff_t)first * layer->output_bytes;
      mlpk_qsum_taps(layer, sums, mlpk_qbiases(layer), taps, weights, first, end);
      mlpk_qsum_taps(layer, sums + 1, mlpk_qbiases(layer), partner, weights, first, end);
      finish(layer, sums, factors + (ptrdiff_t)first * layer->factor_step, end - first, to,
             two ? to + pitch : to);
    }
    out += pitch << two;
    pixels -= (size_t)1 << two;
  }
}

MLPK_INLINE int32_t mlpk_qoperand(const mlpk_qsum* sum, int which, const void* operand, size_t i) {
  return (int8_t)(((const uint8_t*)operand)[i] ^ sum->flip) - sum->zeros[which];
}

MLPK_OUT_OF_LINE void mlpk_qadd_two_step(const int32_t* constants, const void* a, const void* b, void* output,
                                         size_t count) {
  const mlpk_qsum sum = *(const mlpk_qsum*)constants;
  for (size_t i = 0; i < count; ++i) {
    const int32_t total = mlpk_qtwo_step(mlpk_qoperand(&sum, 0, a, i), &sum.factors[0]) +
                          mlpk_qtwo_step(mlpk_qoperand(&sum, 1, b, i), &sum.factors[1]);
    const int32_t stored = mlpk_qwrapping_add(mlpk_qtwo_step(total, &sum.factors[2]), sum.range.zero);
    ((uint8_t*)output)[i] = mlpk_qclamp(stored, sum.range.low, sum.range.high);
  }
}

MLPK_OUT_OF_LINE void mlpk_qadd_nearest_even(const int32_t* constants, const void* a, const void* b,
                                             void* output, size_t count) {
  const mlpk_qsum sum = *(const mlpk_qsum*)constants;
  for (size_t i = 0; i < count; ++i) {
    const float left = (float)mlpk_qoperand(&sum, 0, a, i) * mlpk_qreal(&sum.factors[0]);
    const float right = (float)mlpk_qoperand(&sum, 1, b, i) * mlpk_qreal(&sum.factors[1]);
    ((uint8_t*)output)[i] = mlpk_qnearest_even((left + right) / mlpk_qreal(&sum.factors[2]), sum.range);
  }
}

#endif
