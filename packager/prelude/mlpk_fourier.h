/* The Fourier transform of a power of two, in place, for processors without vectors.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_FOURIER_H
#define MLPK_FOURIER_H

#include <stddef.h>

#include "mlpk_call.h"
#include "mlpk_vector.h"

/* One butterfly of each group of 2 * `half` floats, with the factor c + i s. */
MLPK_INLINE void mlpk_butterflies(float* a, ptrdiff_t groups, ptrdiff_t half, float c, float s) {
  for (;; a += 2 * half) {
    float* const b = a + half;
    const float real = b[0] * c - b[1] * s;
    const float imaginary = b[0] * s + b[1] * c;
    b[0] = a[0] - real;
    b[1] = a[1] - imaginary;
    a[0] += real;
    a[1] += imaginary;
    if (--groups == 0) return;
  }
}

/* The factors 1 and `sign` i of the first two rounds need no product. */
MLPK_INLINE void mlpk_fourier_of_four(float* x, float sign) {
  const float ar = x[0] + x[2], ai = x[1] + x[3], br = x[0] - x[2], bi = x[1] - x[3];
  const float cr = x[4] + x[6], ci = x[5] + x[7];
  const float dr = sign * (x[7] - x[5]), di = sign * (x[4] - x[6]);
  x[0] = ar + cr, x[1] = ai + ci, x[2] = br + dr, x[3] = bi + di;
  x[4] = ar - cr, x[5] = ai - ci, x[6] = br - dr, x[7] = bi - di;
}

/* `in` has `parts` floats for each of `count` numbers, and `out` two. `cosines` covers a quarter turn in
   count / 4 + 1 steps, and so gives the sines backwards. */
MLPK_OUT_OF_LINE void mlpk_fourier(const float* in, int parts, float* out, ptrdiff_t count,
                                   const float* cosines, float sign) {
  const ptrdiff_t quarter = count / 4;
  /* Four inputs that are a quarter apart become neighbours. `at` counts with its bits reversed. */
  for (ptrdiff_t i = 0, at = 0; i < quarter; ++i, in += parts) {
    float* const x = out + 8 * at;
    ptrdiff_t bit = quarter / 2;
    for (int j = 0; j < 4; ++j) {
      const float* from = in + (j / 2 + j % 2 * 2) * quarter * parts;
      x[2 * j] = from[0];
      x[2 * j + 1] = parts == 2 ? from[1] : 0;
    }
    mlpk_fourier_of_four(x, sign);
    for (; (at & bit) != 0; bit /= 2) at ^= bit;
    at |= bit;
  }
  for (ptrdiff_t half = 8, groups = count / 8; groups > 0; half *= 2, groups /= 2) {
    for (ptrdiff_t k = 0; k < half / 4; ++k) {
      const float c = cosines[k * groups];
      const float s = cosines[quarter - k * groups];
      mlpk_butterflies(out + 2 * k, groups, half, c, sign * s);
      mlpk_butterflies(out + 2 * k + half / 2, groups, half, -s, sign * c);
    }
  }
}

#endif
