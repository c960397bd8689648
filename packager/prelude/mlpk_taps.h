/* Which pixels of a picture make each resized one, and with what weights, as Pillow has them.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_TAPS_H
#define MLPK_TAPS_H

#include "mlpk_integer.h"
#include "mlpk_scalar_math.h"
#include "mlpk_settings.h"

enum { MLPK_TAP_BITS = 22 };

/* The part [start, end) of the picture's `size` is resized to `resized`. Of that, `count` from `first` on go
 * to `place`. */
typedef struct mlpk_axis {
  int64_t size;
  float start;
  float end;
  int64_t resized;
  int64_t first;
  int64_t count;
  int64_t place;
  int64_t stride;  /* in the picture, in bytes */
  int64_t spacing; /* of the taps */
  int32_t* taps;   /* for each of `count`: the first pixel, how many there are, and their weights */
} mlpk_axis;

static inline void mlpk_fit_axes(const mlpk_picturing* s, mlpk_axis* axes) {
  const double ratio = (double)axes[1].size / (double)axes[0].size;
  const double wanted = (double)axes[1].count / (double)axes[0].count;
  mlpk_axis* const longer = &axes[ratio > wanted];
  mlpk_axis* const shorter = &axes[!(ratio > wanted)];
  if (s->fit == MLPK_FIT_SHORTEST_EDGE) {
    const int64_t least = mlpk_min_i64(axes[0].size, axes[1].size);
    for (mlpk_axis* axis = axes; axis < axes + 2; ++axis) {
      axis->resized = s->shortest_edge * axis->size / least;
      axis->first = (axis->resized - axis->count) / 2;
    }
  } else if (s->fit == MLPK_FIT_CROP && ratio != wanted) {
    const double kept = ratio > wanted ? wanted * (double)axes[0].size : (double)axes[1].size / wanted;
    const double start = ((double)longer->size - kept) / 2;
    longer->start = (float)start;
    longer->end = (float)(start + kept);
  } else if (s->fit == MLPK_FIT_PAD && ratio != wanted) {
    const double exact = (double)shorter->size / (double)longer->size * (double)longer->count;
    shorter->resized = mlpk_max_i64((int64_t)mlpk_round_f64(exact), 1);
    shorter->place = (int64_t)mlpk_round_f64((double)(shorter->count - shorter->resized) / 2);
    shorter->count = shorter->resized;
  }
}

static inline double mlpk_sinc(double x) {
  const double angle = x * 3.14159265358979323846;
  return x == 0 ? 1 : mlpk_sin_f64(angle) / angle;
}

static inline double mlpk_filter_weight(int64_t filter, double offset) {
  const double x = mlpk_abs_f64(offset);
  if (x >= (double)(filter + 1)) return 0;
  if (filter == MLPK_BILINEAR) return 1 - x;
  if (filter == MLPK_LANCZOS) return mlpk_sinc(x) * mlpk_sinc(x / 3);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4);
}

/* A filter's radius is its number plus 1, widened by the factor of shrinking. */
static inline void mlpk_make_taps(mlpk_axis* axis, int64_t filter) {
  const double step = (double)(axis->end - axis->start) / (double)axis->resized;
  const double widening = step > 1 ? step : 1;
  const double reach = filter == MLPK_NEAREST ? 0 : (double)(filter + 1) * widening;
  double nearest = axis->start + step / 2;
  axis->spacing = 2 * (int64_t)mlpk_ceil_f64(reach) + 3;
  for (int64_t i = 0; filter == MLPK_NEAREST && i < axis->first; ++i) nearest += step;
  for (int64_t i = 0; i < axis->count; ++i, nearest += step) {
    int32_t* taps = axis->taps + i * axis->spacing;
    if (filter == MLPK_NEAREST) {
      taps[0] = (int32_t)mlpk_min_i64((int64_t)nearest, axis->size - 1);
      taps[1] = 1;
      taps[2] = 1 << MLPK_TAP_BITS;
      continue;
    }
    const double centre = axis->start + ((double)(axis->first + i) + 0.5) * step;
    double sum = 0;
    /* NOLINTBEGIN(bugprone-incorrect-roundings): as Pillow rounds */
    taps[0] = (int32_t)mlpk_max_i64((int64_t)(centre - reach + 0.5), 0);
    taps[1] = (int32_t)mlpk_min_i64((int64_t)(centre + reach + 0.5), axis->size) - taps[0];
    /* NOLINTEND(bugprone-incorrect-roundings) */
    for (int pass = 0; pass < 2; ++pass) {
      for (int32_t k = 0; k < taps[1]; ++k) {
        const double weight = mlpk_filter_weight(filter, (taps[0] + k - centre + 0.5) * (1 / widening));
        if (pass == 0) sum += weight;
        if (pass == 1)
          taps[2 + k] = (int32_t)(weight / sum * (1 << MLPK_TAP_BITS) + (weight < 0 ? -0.5 : 0.5));
      }
    }
  }
}

#endif
