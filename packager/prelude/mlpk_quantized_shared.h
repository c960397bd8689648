/* Quantised layers for small processors: one routine for each kind, which all layers of that kind call.

   Each computes `count` pixels from `first` on. It takes them MLPK_QPIXELS at a time, in order, and reads no
   earlier pixel's input again. That is what lets the plan put a layer's output over its input.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_QUANTIZED_SHARED_H
#define MLPK_QUANTIZED_SHARED_H

#include <stddef.h>
#include <stdint.h>

#include "mlpk_quantized_finish.h"

/* Sums wait on the stack for this many channels. */
#define MLPK_QCHUNK 64

/* ---- Walking the output */

typedef struct mlpk_qpixel {
  const int8_t* image;
  int32_t y, x;
} mlpk_qpixel;

MLPK_INLINE mlpk_qpixel mlpk_qstart(const mlpk_qlayer* layer, const void* input, size_t number) {
  const size_t line = number / (size_t)layer->x.output;
  const size_t image = line / (size_t)layer->y.output;
  const mlpk_qpixel pixel = {
      (const int8_t*)input + (ptrdiff_t)image * layer->y.input * layer->x.input * layer->channels,
      (int32_t)(line % (size_t)layer->y.output), (int32_t)(number % (size_t)layer->x.output)};
  return pixel;
}

/* The places of the next results, as mlpk_qfinish takes them. Gives how many there are. */
MLPK_INLINE int mlpk_qplaces(uint8_t** places, uint8_t* out, ptrdiff_t pitch, size_t left) {
  places[0] = out;
  places[1] = left > 1 ? out + pitch : out;
  places[2] = left > 2 ? out + 2 * pitch : out;
  return left > 2 ? MLPK_QPIXELS : (int)left;
}

MLPK_INLINE void mlpk_qadvance(const mlpk_qlayer* layer, mlpk_qpixel* pixel) {
  if (++pixel->x < layer->x.output) return;
  pixel->x = 0;
  if (++pixel->y < layer->y.output) return;
  pixel->y = 0;
  pixel->image += (ptrdiff_t)layer->y.input * layer->x.input * layer->channels;
}

/* Finds the input of each of the pixel's taps, or gives `outside`, and moves on to the next pixel. If its
   window lies wholly inside the image, the result says how many more of its line do.  */
MLPK_OUT_OF_LINE int32_t mlpk_qlocate(const mlpk_qlayer* layer, mlpk_qpixel* pixel, const int8_t* outside,
                                      const int8_t** taps) {
  const mlpk_qaxis columns = layer->x;
  const ptrdiff_t channels = layer->channels;
  const int32_t left = pixel->x * columns.stride - columns.before;
  const int32_t spare = columns.input - 1 - left - (columns.taps - 1) * columns.dilation;
  const int whole = left >= 0 && spare >= 0;
  int32_t more = whole ? mlpk_min_i32(spare / columns.stride, columns.output - 1 - pixel->x) : 0;
  int32_t y = pixel->y * layer->y.stride - layer->y.before;
  for (int32_t rows = layer->y.taps; rows > 0; --rows, y += layer->y.dilation) {
    const int8_t** const end = taps + columns.taps;
    if ((uint32_t)y >= (uint32_t)layer->y.input) {
      while (taps != end) *taps++ = outside;
      more = 0;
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
  *taps = taps[-1]; /* the padding of an odd count */
  mlpk_qadvance(layer, pixel);
  return more;
}

MLPK_INLINE void mlpk_qcopy(int8_t* to, const int8_t* from, int32_t count) {
  if (count < 4) {
    to[0] = from[0];
    to[count / 2] = from[count / 2];
    to[count - 1] = from[count - 1];
    return;
  }
  MLPK_COPY(to + count - 4, from + count - 4, 4);
  MLPK_COPY(to, from, 4);
  if (count <= 8) return;
  MLPK_COPY(to + 4, from + 4, 4);
  for (int32_t i = 8; i + 4 < count; i += 4) MLPK_COPY(to + i, from + i, 4);
}

MLPK_OUT_OF_LINE void mlpk_qgather_at_edge(const mlpk_qlayer* layer, const int8_t* image, int32_t y,
                                           int32_t left, int8_t* to) {
  const int32_t channels = layer->channels;
  const int32_t width = layer->x.input;
  for (int32_t rows = layer->y.taps; rows > 0; --rows, y += layer->y.dilation) {
    for (int32_t tap = 0, x = left; tap < layer->x.taps; ++tap, x += layer->x.dilation, to += channels) {
      if ((uint32_t)y < (uint32_t)layer->y.input && (uint32_t)x < (uint32_t)width) {
        mlpk_qcopy(to, image + ((ptrdiff_t)y * width + x) * channels, channels);
      } else {
        MLPK_FILL(to, layer->fill, (size_t)channels);
      }
    }
  }
}

/* Copies the windows of `count` pixels, each into a row of signed bytes, and moves on past them. */
MLPK_OUT_OF_LINE void mlpk_qgather(const mlpk_qlayer* layer, mlpk_qpixel* pixel, int8_t* row, int count) {
  const int32_t length = layer->x.taps * layer->channels;
  const ptrdiff_t line = (ptrdiff_t)layer->x.input * layer->channels;
  for (; count > 0; --count, row += layer->depth) {
    const int32_t left = pixel->x * layer->x.stride - layer->x.before;
    const int32_t top = pixel->y * layer->y.stride - layer->y.before;
    int8_t* const end = row + (ptrdiff_t)layer->y.taps * length;
    if (layer->x.dilation != 1 || (left | top) < 0 || left + layer->x.taps > layer->x.input ||
        top + (layer->y.taps - 1) * layer->y.dilation >= layer->y.input) {
      mlpk_qgather_at_edge(layer, pixel->image, top, left, row);
    } else {
      const ptrdiff_t step = line * layer->y.dilation;
      ptrdiff_t from = top * line + (ptrdiff_t)left * layer->channels;
      for (int8_t* to = row; to != end; to += length, from += step)
        mlpk_qcopy(to, pixel->image + from, length);
    }
    if (layer->flip != 0) {
      for (int8_t* byte = row; byte != end; ++byte) *byte = (int8_t)(*byte ^ INT8_MIN);
    }
    mlpk_qadvance(layer, pixel);
  }
}

/* ---- The layers. `constants` holds the mlpk_qlayer and the factors. */

/* Takes the weights' zero points, times the sum of the pixel's window, off its sums. */
MLPK_OUT_OF_LINE void mlpk_qcentre(const mlpk_qlayer* layer, int32_t* sums, const int8_t* row,
                                   const int32_t* zeros, int32_t count) {
  uint32_t total = 0;
  for (int32_t k = layer->y.taps * layer->x.taps * layer->channels; k > 0; --k) total += (uint32_t)*row++;
  for (; count > 0; --count, sums += MLPK_QPIXELS)
    *sums = (int32_t)((uint32_t)*sums - (uint32_t)*zeros++ * total);
}

/* Each word of nibbles, which are 8 too large, becomes two words of bytes. */
MLPK_OUT_OF_LINE void mlpk_qunpack(int8_t* to, const int8_t* from, ptrdiff_t depth, int32_t count) {
  for (; count > 0; count -= 2) {
    MLPK_COPY(to, from, MLPK_QBIAS_BYTES);
    to += MLPK_QBIAS_BYTES, from += MLPK_QBIAS_BYTES;
    for (const int8_t* end = from + depth; from != end; to += 8, from += 4) {
      uint32_t words[2];
      MLPK_COPY(&words[0], from, 4);
      words[1] = ((words[0] >> 4 & 0x0f0f0f0fU) + 0x78787878U) ^ 0x80808080U;
      words[0] = ((words[0] & 0x0f0f0f0fU) + 0x78787878U) ^ 0x80808080U;
      MLPK_COPY(to, words, 8);
    }
  }
}

MLPK_OUT_OF_LINE void mlpk_qsum_pixel(int32_t* sums, int16_t* column, const int8_t* row,
                                      const int8_t* weights, int32_t depth, int32_t count) {
  const ptrdiff_t pitch = MLPK_QBIAS_BYTES + (ptrdiff_t)2 * depth;
  int32_t* sum = sums;
  for (int32_t i = 0; i < count + count % 2; ++i, sum += MLPK_QPIXELS)
    sum[0] = sum[1] = sum[2] = mlpk_qbias(weights + i / 2 * pitch, i % 2);
  for (int32_t k = 0; k < depth; k += MLPK_QPIECE) {
    const int32_t piece = mlpk_min_i32(depth - k, MLPK_QPIECE);
    mlpk_qwiden_row(column, row + k, piece);
    mlpk_qsum_row(sums, column, weights + MLPK_QBIAS_BYTES + (ptrdiff_t)2 * k, pitch, piece, count);
  }
}

/* `rows` has room for the windows of the pixels that are taken together, unless the layer is direct. `zeros`
   are the weights' zero points, or null. If `unpacked` is not null the weights are nibbles, and it has room
   for MLPK_QUNPACKED filters. */
MLPK_INLINE void mlpk_qconvolve(const int32_t* constants, const int8_t* weights, mlpk_qfinish* finish,
                                const void* input, void* output, size_t first, size_t count, int16_t* columns,
                                int8_t* rows, const int32_t* zeros, int8_t* unpacked) {
  const int32_t chunk = unpacked ? MLPK_QUNPACKED : MLPK_QCHUNK;
  const mlpk_qlayer* layer = (const mlpk_qlayer*)constants;
  const ptrdiff_t depth = layer->depth;
  const ptrdiff_t pitch = (ptrdiff_t)layer->filters * layer->output_bytes;
  mlpk_qpixel pixel = mlpk_qstart(layer, input, first);
  int32_t sums[MLPK_QPIXELS * MLPK_QCHUNK];
  for (const size_t end = first + count; first < end; first += MLPK_QPIXELS) {
    uint8_t* places[MLPK_QPIXELS];
    const int taken = mlpk_qplaces(places, (uint8_t*)output + (ptrdiff_t)first * pitch, pitch, end - first);
    const int8_t* const row = layer->direct ? (const int8_t*)input + (ptrdiff_t)first * depth : rows;
    if (!layer->direct) mlpk_qgather(layer, &pixel, rows, taken);
    if (taken > 1) {
      const int8_t* const all[MLPK_QPIXELS] = {row, row + depth, row + (taken - 1) * depth};
      mlpk_qwiden(columns, all, layer->depth);
    }
    for (int32_t filter = 0; filter < layer->filters; filter += chunk) {
      const int32_t filters = mlpk_min_i32(layer->filters - filter, chunk);
      const int8_t* const stored = weights + filter / 2 * (MLPK_QBIAS_BYTES + (unpacked ? depth : 2 * depth));
      if (unpacked) mlpk_qunpack(unpacked, stored, depth, filters);
      if (taken > 1) {
        mlpk_qsum_columns(sums, columns, unpacked ? unpacked : stored, layer->depth, filters);
      } else {
        mlpk_qsum_pixel(sums, columns, row, unpacked ? unpacked : stored, layer->depth, filters);
      }
      for (int i = 0; zeros && i < taken; ++i)
        mlpk_qcentre(layer, sums + i, row + i * depth, zeros + filter, filters);
      finish(layer, sums, places, filter, filters);
    }
  }
}

MLPK_OUT_OF_LINE void mlpk_qconv(const int32_t* constants, const int8_t* weights, mlpk_qfinish* finish,
                                 const void* input, void* output, size_t first, size_t count,
                                 int16_t* columns, int8_t* rows) {
  mlpk_qconvolve(constants, weights, finish, input, output, first, count, columns, rows, NULL, NULL);
}

MLPK_OUT_OF_LINE void mlpk_qconv_any(const int32_t* constants, const int8_t* weights, mlpk_qfinish* finish,
                                     const void* input, void* output, size_t first, size_t count,
                                     int16_t* columns, int8_t* rows, const int32_t* zeros, int8_t* unpacked) {
  mlpk_qconvolve(constants, weights, finish, input, output, first, count, columns, rows, zeros, unpacked);
}

/* As mlpk_qsum_groups, for fewer channels than a group has. */
MLPK_OUT_OF_LINE void mlpk_qsum_channels(int32_t* sums, const int8_t* const* inputs, ptrdiff_t offset,
                                         const int16_t* weights, int32_t taps, int32_t count,
                                         int is_unsigned) {
  for (ptrdiff_t i = 0; i < count; ++i, sums += MLPK_QPIXELS) {
    *sums = mlpk_qbias(weights, i);
    for (ptrdiff_t tap = 0; tap < taps; ++tap) {
      const int8_t x = inputs[tap][offset + i];
      *sums = mlpk_qwrapping_add(
          *sums, (is_unsigned ? (uint8_t)x : x) * weights[((1 + tap / 2) * MLPK_QGROUP + i) * 2 + tap % 2]);
    }
  }
}

/* The scratch has a table of depth + 1 pointers for each of MLPK_QPIXELS, and then one pixel of padding.
   Neighbours whose windows lie inside the image share a table, and add an offset to its pointers. */
MLPK_OUT_OF_LINE void mlpk_qdepthwise(const int32_t* constants, const int16_t* weights, mlpk_qfinish* finish,
                                      const void* input, void* output, size_t first, size_t count,
                                      uint8_t* scratch) {
  const mlpk_qlayer* layer = (const mlpk_qlayer*)constants;
  const ptrdiff_t pitch = (ptrdiff_t)layer->filters * layer->output_bytes;
  const int32_t taps = layer->y.taps * layer->x.taps;
  const int8_t** const tables = (const int8_t**)(void*)scratch;
  const int8_t** const tables_end = tables + (ptrdiff_t)MLPK_QPIXELS * (layer->depth + 1);
  const int8_t** table = tables;
  ptrdiff_t offset = 0;
  int32_t sharers = 0;
  mlpk_qpixel pixel = mlpk_qstart(layer, input, first);
  int32_t sums[MLPK_QPIXELS * MLPK_QCHUNK];
  if (count < MLPK_QPIXELS) MLPK_FILL(sums, 0, sizeof sums);
  MLPK_FILL((void*)tables_end, layer->fill, (size_t)layer->channels);
  for (const size_t end = first + count; first < end; first += MLPK_QPIXELS) {
    uint8_t* places[MLPK_QPIXELS];
    const int8_t* const* inputs[MLPK_QPIXELS];
    ptrdiff_t offsets[MLPK_QPIXELS];
    const int taken = mlpk_qplaces(places, (uint8_t*)output + (ptrdiff_t)first * pitch, pitch, end - first);
    for (int i = 0; i < taken; ++i) {
      if (sharers-- > 0) {
        offset += (ptrdiff_t)layer->x.stride * layer->channels;
        mlpk_qadvance(layer, &pixel);
      } else {
        table += layer->depth + 1;
        if (table == tables_end) table = tables;
        offset = 0;
        sharers = mlpk_qlocate(layer, &pixel, (const int8_t*)tables_end, table);
      }
      inputs[i] = table, offsets[i] = offset;
    }
    for (int32_t channel = 0; channel < layer->filters; channel += MLPK_QCHUNK) {
      const int32_t channels = mlpk_min_i32(layer->filters - channel, MLPK_QCHUNK);
      const ptrdiff_t grouped = channels & -MLPK_QGROUP;
      const int16_t* const own = weights + (ptrdiff_t)channel * (2 + layer->depth);
      for (int i = 0; grouped > 0 && i < taken; ++i)
        mlpk_qsum_groups(sums + i, inputs[i], offsets[i] + channel, own, taps, (int32_t)grouped, layer->flip);
      for (int i = 0; grouped < channels && i < taken; ++i) {
        mlpk_qsum_channels(sums + MLPK_QPIXELS * grouped + i, inputs[i], offsets[i] + channel + grouped,
                           own + grouped * (2 + layer->depth), taps, channels % MLPK_QGROUP, layer->flip);
      }
      finish(layer, sums, places, channel, channels);
    }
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
    const int32_t stored = mlpk_qnearest_even((left + right) / mlpk_qreal(&sum.factors[2]), sum.range.zero);
    ((uint8_t*)output)[i] = mlpk_qclamp(stored, sum.range.low, sum.range.high);
  }
}

#endif
