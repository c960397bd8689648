/* From a picture of any size to a model's input, with the pixels that Pillow gives.

   Each line of the picture is resampled along itself, and added to the sums of the result's lines that it
   counts for. So the memory does not depend on the picture's area. Weights have 22 fractional bits, and each
   of the two passes rounds to bytes. A table then turns a byte into its channel's element.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_PICTURE_H
#define MLPK_PICTURE_H

#include "mlpk_builtin.h"
#include "mlpk_taps.h"

static inline uint8_t mlpk_to_level(int32_t sum) {
  sum += 1 << (MLPK_TAP_BITS - 1);
  return (uint8_t)(sum < 0 ? 0 : sum >> MLPK_TAP_BITS > 255 ? 255 : sum >> MLPK_TAP_BITS);
}

static inline int32_t mlpk_luma(const uint8_t* pixel) {
  return ((int32_t)pixel[0] * 19595 + (int32_t)pixel[1] * 38470 + (int32_t)pixel[2] * 7471 + 0x8000) >> 16;
}

static inline void mlpk_resample_line(const uint8_t* from, const mlpk_axis* axis, int64_t colours,
                                      uint8_t* to) {
  for (int64_t i = 0; i < axis->count; ++i) {
    const int32_t* taps = axis->taps + i * axis->spacing;
    const uint8_t* pixel = from + taps[0] * axis->stride;
    int32_t sums[3] = {0, 0, 0};
    for (int32_t k = 0; k < taps[1]; ++k, pixel += axis->stride) {
      sums[0] += taps[2 + k] * (colours == 1 ? mlpk_luma(pixel) : pixel[0]);
      sums[1] += taps[2 + k] * pixel[1];
      sums[2] += taps[2 + k] * pixel[2];
    }
    for (int64_t c = 0; c < colours; ++c) *to++ = mlpk_to_level(sums[c]);
  }
}

/* Leaves sums of the shape [across, along, colours]. */
static inline void mlpk_resample(const uint8_t* picture, const mlpk_axis* across, const mlpk_axis* along,
                                 int64_t colours, uint8_t* line, int32_t* sums) {
  const int64_t length = along->count * colours;
  MLPK_FILL(sums, 0, (size_t)(across->count * length) * sizeof *sums);
  for (int64_t source = 0, open = 0; open < across->count; ++source) {
    for (int64_t i = open; i < across->count && across->taps[i * across->spacing] <= source; ++i) {
      const int32_t* taps = across->taps + i * across->spacing;
      const int32_t weight = taps[2 + source - taps[0]];
      if (i == open) mlpk_resample_line(picture + source * across->stride, along, colours, line);
      for (int64_t k = 0; k < length; ++k) sums[i * length + k] += weight * line[k];
    }
    while (open < across->count &&
           across->taps[open * across->spacing] + across->taps[open * across->spacing + 1] <= source + 1)
      ++open;
  }
}

static inline void mlpk_put_pixel(const mlpk_frame* frame, const mlpk_picturing* s, int64_t pixel,
                                  const uint8_t* levels) {
  const size_t size = (size_t)s->element_bytes;
  for (int64_t c = 0; c < s->channels; ++c) {
    const int64_t place = s->is_planar ? c * s->sizes[0] * s->sizes[1] + pixel : pixel * s->channels + c;
    const uint8_t level = levels[s->is_bgr && c < 3 && s->channels > 1 ? 2 - c : c];
    const uint8_t* from = (const uint8_t*)frame->inputs[1] + (size_t)(c * 256 + level) * size;
    for (size_t i = 0; i < size; ++i) ((uint8_t*)frame->outputs[0])[(size_t)place * size + i] = from[i];
  }
}

/* (settings, table: [channels, 256], picture: u8[height, width, 3]) -> (the model's input) */
MLPK_OUT_OF_LINE int mlpk_picture(const mlpk_frame* frame, int parts) {
  mlpk_picturing s;
  mlpk_axis axes[2];
  MLPK_READ_SETTINGS(frame, s);
  const uint8_t* picture = (const uint8_t*)frame->inputs[2];
  const int64_t colours = s.channels == 1 ? 1 : 3;
  (void)parts;
  if (s.sizes[0] == 0) {
    s.sizes[0] = frame->dims[0];
    s.sizes[1] = frame->dims[1];
    for (int64_t pixel = 0; pixel < s.sizes[0] * s.sizes[1]; ++pixel, picture += 3) {
      const uint8_t levels[4] = {(uint8_t)(colours == 1 ? mlpk_luma(picture) : picture[0]), picture[1],
                                 picture[2], 255};
      mlpk_put_pixel(frame, &s, pixel, levels);
    }
    return MLPK_OK;
  }

  for (int i = 0; i < 2; ++i) {
    const mlpk_axis whole = {frame->dims[i],
                             0,
                             (float)frame->dims[i],
                             s.sizes[i],
                             0,
                             s.sizes[i],
                             0,
                             i == 0 ? 3 * frame->dims[1] : 3,
                             0,
                             (int32_t*)(void*)(frame->arena + s.taps_at[i])};
    axes[i] = whole;
  }
  mlpk_fit_axes(&s, axes);
  for (int i = 0; i < 2; ++i) mlpk_make_taps(&axes[i], s.filter);
  /* Columns go first where they lose over twice as many pixels as rows do. */
  const int by_columns =
      axes[0].size - axes[0].resized > mlpk_max_i64(2 * (axes[1].size - axes[1].resized), 0);
  int32_t* sums = (int32_t*)(void*)(frame->arena + s.sums_at);
  mlpk_resample(picture, &axes[by_columns], &axes[!by_columns], colours, frame->arena + s.line_at, sums);
  for (int64_t pixel = 0; pixel < s.sizes[0] * s.sizes[1]; ++pixel) {
    const int64_t y = pixel / s.sizes[1] - axes[0].place;
    const int64_t x = pixel % s.sizes[1] - axes[1].place;
    uint8_t levels[4] = {0, 0, 0, 0};
    if (y >= 0 && y < axes[0].count && x >= 0 && x < axes[1].count) {
      const int32_t* own = sums + colours * (by_columns ? x * axes[0].count + y : y * axes[1].count + x);
      for (int64_t c = 0; c < colours; ++c) levels[c] = mlpk_to_level(own[c]);
      levels[3] = 255;
    }
    mlpk_put_pixel(frame, &s, pixel, levels);
  }
  return MLPK_OK;
}

#endif
