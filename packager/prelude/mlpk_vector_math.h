/* mlpk_v{exp,log,tanh,sigmoid,erf,sin,cos}: f32 functions of each lane, within a few ulps.
   NaN, infinities, signed zeros and denormals behave as in C's functions, and no result leaves the exact
   function's range.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_VECTOR_MATH_H
#define MLPK_VECTOR_MATH_H

#include "mlpk_tables.h"
#include "mlpk_vector_integer.h"

#if MLPK_LANES == 1
typedef uint32_t mlpk_vu;
#endif

#define MLPK_LOG2_E 0x1.715476p0f
#define MLPK_LN2 0x1.62e43p-1f
#define MLPK_1_OVER_PI 0x1.45f306p-2f

/* Adding this rounds a small float to an integer n, and leaves n + 127 in the low bits of the sum. */
#define MLPK_ROUNDER (0x1.8p23f + 127)

/* 2^n from such a sum, for n from -126 to 127. It is 0 for -127. */
MLPK_INLINE mlpk_vf mlpk_vpower_of_two(mlpk_vf sum) {
  return mlpk_vfrom_bits((mlpk_vi)((mlpk_vu)mlpk_vbits(sum) << 23));
}

/* a * b + c for a constant b. */
MLPK_INLINE mlpk_vf mlpk_vscale_add(mlpk_vf a, float b, mlpk_vf c) { return mlpk_vfma(a, mlpk_vsplat(b), c); }

MLPK_INLINE mlpk_vf mlpk_vpolynomial(const float* terms, int count, mlpk_vf x) {
  mlpk_vf sum = mlpk_vsplat(terms[count - 1]);
#if defined(__GNUC__)
#pragma GCC unroll 8
#endif
  for (int i = count - 2; i >= 0; --i) sum = mlpk_vfma(sum, x, mlpk_vsplat(terms[i]));
  return sum;
}

#define MLPK_VPOLYNOMIAL(table, x) mlpk_vpolynomial(table, MLPK_COUNT(table), x)

/* exp(x) for x up to 128, and NaN. */
MLPK_INLINE mlpk_vf mlpk_vexp_bounded(mlpk_vf x) {
  const mlpk_vf rounder = mlpk_vsplat(MLPK_ROUNDER);
#if defined(MLPK_AVX512)
  /* x = n log(2) + r. Lanes that underflow are masked off, which spares them a slow path in the CPU. */
  const uint16_t is_not_zero =
      __builtin_ia32_cmpps512_mask(x, mlpk_vsplat(-104), 21 /* not less */, 0xffff, MLPK_ROUND_AS_SET);
  const mlpk_vf n = mlpk_vscale_add(x, MLPK_LOG2_E, rounder) - rounder;
  const mlpk_vf r = mlpk_vscale_add(n, 0x1.05c61p-29f, mlpk_vscale_add(n, -MLPK_LN2, x));
  const mlpk_vf y = mlpk_vfma(MLPK_VPOLYNOMIAL(mlpk_vexp_terms, r), r, mlpk_vsplat(1));
  return __builtin_ia32_scalefps512_mask(y, n, mlpk_vsplat(0), is_not_zero, MLPK_ROUND_AS_SET);
#else
  /* x = 2 n log(2) + r. The result's exponent can be outside a float's range, but n, its half, cannot.
     At the lower limit the scale is exactly 0. */
  x = mlpk_vat_least(x, mlpk_vsplat(-176));
  const mlpk_vf sum = mlpk_vscale_add(x, MLPK_LOG2_E / 2, rounder);
  const mlpk_vf n = sum - rounder;
  const mlpk_vf r = mlpk_vscale_add(n, -0x1.7f7d1cp-19f, mlpk_vscale_add(n, -0x1.62e4p0f, x));
  const mlpk_vf scale = mlpk_vpower_of_two(sum);
  return mlpk_vfma(MLPK_VPOLYNOMIAL(mlpk_vexp_wide_terms, r), r, mlpk_vsplat(1)) * scale * scale;
#endif
}

MLPK_INLINE mlpk_vf mlpk_vexp(mlpk_vf x) { return mlpk_vexp_bounded(mlpk_vat_most(x, mlpk_vsplat(128))); }

/* Only exp(-|x|) is taken, so that nothing overflows and small results keep their digits. */
MLPK_INLINE mlpk_vf mlpk_vsigmoid(mlpk_vf x) {
  const mlpk_vf negative = mlpk_vfrom_bits(mlpk_vbits(x) | INT32_MIN);
#if defined(MLPK_AVX512)
  const mlpk_vf one = mlpk_vsplat(1);
  const mlpk_vf t = mlpk_vexp_bounded(negative);
#else
  /* Both sides of the quotient are 2^32 times too large. So the exponent stays within a float's range without
     the long polynomial of mlpk_vexp, and it is the division that gives denormals. At the limit t is 0. */
  const mlpk_vf one = mlpk_vsplat(0x1p32f);
  const mlpk_vf rounder = mlpk_vsplat(MLPK_ROUNDER + 32);
  const mlpk_vf bounded = mlpk_vat_least(negative, mlpk_vsplat(-110));
  const mlpk_vf sum = mlpk_vscale_add(bounded, MLPK_LOG2_E, rounder);
  const mlpk_vf n = sum - rounder;
  const mlpk_vf r = mlpk_vscale_add(n, -0x1.7f7d1cp-20f, mlpk_vscale_add(n, -0x1.62e4p-1f, bounded));
  const mlpk_vf scale = mlpk_vpower_of_two(sum);
  const mlpk_vf t = mlpk_vfma(MLPK_VPOLYNOMIAL(mlpk_vexp_terms, r), r * scale, scale);
#endif
  return mlpk_vselect(mlpk_vbits(x) >> 31, t, one) / (one + t);
}

/* t / (t + 2) for t = exp(2 x) - 1 and x = n log(2) / 2 + r. One step is enough to find r: its error grows
   with n far more slowly than tanh flattens. */
MLPK_INLINE mlpk_vf mlpk_vtanh(mlpk_vf x) {
  const mlpk_vf rounder = mlpk_vsplat(MLPK_ROUNDER);
  x = mlpk_vat_most(mlpk_vat_least(x, mlpk_vsplat(-10)), mlpk_vsplat(10));
  const mlpk_vf sum = mlpk_vscale_add(x, 2 * MLPK_LOG2_E, rounder);
  const mlpk_vf r = mlpk_vscale_add(sum - rounder, -MLPK_LN2 / 2, x);
  const mlpk_vf scale = mlpk_vpower_of_two(sum);
  /* Not scale - 1, which would lose the sign of a zero. */
  const mlpk_vf t = mlpk_vfma(scale * r, MLPK_VPOLYNOMIAL(mlpk_vexpm1_terms, r), -(mlpk_vsplat(1) - scale));
  return t / (t + mlpk_vsplat(2));
}

/* Up to the limit, a count of half turns times a part of pi is not rounded before it is subtracted. */
#if defined(MLPK_AVX512) || defined(MLPK_AVX2) || defined(MLPK_NEON)
#define MLPK_PI_PARTS mlpk_vpi_parts
#define MLPK_ANGLE_LIMIT 0x1p20f
#else
#define MLPK_PI_PARTS mlpk_vpi_short_parts
#define MLPK_ANGLE_LIMIT 0x1p14f
#endif

/* y, with the lanes whose angle is past the limit computed one by one. */
#if defined(__GNUC__)
__attribute__((noinline, cold, unused))
#endif
static mlpk_vf
mlpk_vsin_of_far_lanes(mlpk_vf angle, int quarters, mlpk_vf y) {
  float lanes[MLPK_LANES];
  for (int i = 0; i < MLPK_LANES; ++i) {
    const float a = mlpk_vlane(angle, i);
    lanes[i] = a > MLPK_ANGLE_LIMIT ? (float)mlpk_turned_sin(a, (uint32_t)quarters) : mlpk_vlane(y, i);
  }
  return mlpk_vload(lanes);
}

/* sin(angle + quarters pi / 2) = +-sin(r) for an angle that is not negative, and 0 or 1 quarters. */
MLPK_INLINE mlpk_vf mlpk_vturned_sin(mlpk_vf angle, int quarters) {
  const mlpk_vf rounder = mlpk_vsplat(0x1.8p23f);
  const mlpk_vf half = mlpk_vsplat(0.5f * (float)quarters);
  const mlpk_vf sum = quarters ? mlpk_vscale_add(angle, MLPK_1_OVER_PI, half) + rounder
                               : mlpk_vscale_add(angle, MLPK_1_OVER_PI, rounder);
  const mlpk_vf n = sum - rounder - half;
  mlpk_vf r = angle;
#if defined(__GNUC__)
#pragma GCC unroll 8
#endif
  for (int i = 0; i < MLPK_COUNT(MLPK_PI_PARTS); ++i) r = mlpk_vscale_add(n, -MLPK_PI_PARTS[i], r);
  const mlpk_vf t = r * r;
  mlpk_vf y = mlpk_vfma(MLPK_VPOLYNOMIAL(mlpk_vsin_terms, t), t * r, r);
  y = mlpk_vat_most(mlpk_vat_least(y, mlpk_vsplat(-1)), mlpk_vsplat(1));
  y = mlpk_vfrom_bits(mlpk_vbits(y) ^ (mlpk_vi)((mlpk_vu)mlpk_vbits(sum) << 31));
  if (mlpk_vany(mlpk_vlt(mlpk_vsplat(MLPK_ANGLE_LIMIT), angle)))
    y = mlpk_vsin_of_far_lanes(angle, quarters, y);
  return y;
}

MLPK_INLINE mlpk_vf mlpk_vsin(mlpk_vf x) {
  return mlpk_vfrom_bits(mlpk_vbits(mlpk_vturned_sin(mlpk_vabs(x), 0)) ^ (mlpk_vbits(x) & INT32_MIN));
}
MLPK_INLINE mlpk_vf mlpk_vcos(mlpk_vf x) { return mlpk_vturned_sin(mlpk_vabs(x), 1); }

/* log(2^n m) for m from 3/4 to 3/2. */
MLPK_INLINE mlpk_vf mlpk_vlog_of_parts(mlpk_vf n, mlpk_vf m) {
  const mlpk_vf f = m - mlpk_vsplat(1);
  return mlpk_vscale_add(n, MLPK_LN2, mlpk_vfma(MLPK_VPOLYNOMIAL(mlpk_vlog_terms, f), f * f, f));
}

#if defined(MLPK_AVX512)

/* The instructions settle the special cases: m is NaN for a negative x, and n is infinite where log is. */
MLPK_INLINE mlpk_vf mlpk_vlog(mlpk_vf x) {
  const mlpk_vf m = __builtin_ia32_getmantps512_mask(x, 15 /* 3/4 to 3/2 */, x, 0xffff, MLPK_ROUND_AS_SET);
  const mlpk_vf n = __builtin_ia32_getexpps512_mask(x, x, 0xffff, MLPK_ROUND_AS_SET) -
                    __builtin_ia32_getexpps512_mask(m, m, 0xffff, MLPK_ROUND_AS_SET);
  return mlpk_vlog_of_parts(n, m);
}

/* table[index % 32] for each lane. */
MLPK_INLINE mlpk_vf mlpk_vlook_up(const float* table, mlpk_vi index) {
#if defined(__clang__)
  return __builtin_ia32_vpermi2varps512(mlpk_vload(table), index, mlpk_vload(table + 16));
#else
  return __builtin_shuffle(mlpk_vload(table), mlpk_vload(table + 16), index);
#endif
}

/* A short polynomial for each eighth from 0 to 4, where erf is 1. */
MLPK_INLINE mlpk_vf mlpk_verf(mlpk_vf x) {
  const mlpk_vf rounder = mlpk_vsplat(0x1p23f);
  const mlpk_vf size = mlpk_vat_most(mlpk_vabs(x), mlpk_vsplat(31.0f / 8));
  const mlpk_vf sum = mlpk_vscale_add(size, 8, rounder);
  const mlpk_vf r = mlpk_vscale_add(size, 8, rounder - sum);
  const mlpk_vi piece = mlpk_vbits(sum);
  mlpk_vf y = mlpk_vlook_up(mlpk_verf_pieces + 128, piece);
#pragma GCC unroll 4
  for (int first = 96; first >= 0; first -= 32)
    y = mlpk_vfma(y, r, mlpk_vlook_up(mlpk_verf_pieces + first, piece));
  return mlpk_vwith_sign(y, x);
}

#else

MLPK_INLINE mlpk_vf mlpk_vlog(mlpk_vf x) {
  const mlpk_vf zero = mlpk_vsplat(0);
  const mlpk_vf infinity = mlpk_vsplat((float)MLPK_INFINITY);
  const mlpk_vi is_denormal = mlpk_vlt(x, mlpk_vsplat(0x1p-126f));
  const mlpk_vi bits = mlpk_vbits(mlpk_vselect(is_denormal, x * mlpk_vsplat(0x1p23f), x)) & INT32_MAX;
  const mlpk_vi from_three_quarters = bits - 0x3f400000;
  const mlpk_vf y = mlpk_vlog_of_parts(mlpk_vfrom_int((from_three_quarters >> 23) + (is_denormal & -23)),
                                       mlpk_vfrom_bits((from_three_quarters & 0x7fffff) + 0x3f400000));
  const mlpk_vf signless =
      mlpk_vselect(mlpk_veq(x, zero), -infinity, mlpk_vselect(mlpk_vlt(x, infinity), y, x));
  return mlpk_vfrom_bits(mlpk_vbits(signless) | mlpk_vlt(x, zero)); /* all ones is a NaN */
}

/* Past the fitted range the quotient stays constant, so x takes the result beyond 1, where it is cut off. */
MLPK_INLINE mlpk_vf mlpk_verf(mlpk_vf x) {
  const mlpk_vf t = mlpk_vat_most(x * x, mlpk_vsplat(15));
  const mlpk_vf y = x * MLPK_VPOLYNOMIAL(mlpk_verf_terms, t) / MLPK_VPOLYNOMIAL(mlpk_verf_divisor, t);
  return mlpk_vat_most(mlpk_vat_least(y, mlpk_vsplat(-1)), mlpk_vsplat(1));
}

#endif

#endif
