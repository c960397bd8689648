/* mlpk_v{exp,expm1,log,log1p,tanh,sigmoid,erf,sin,cos,atan,pow}: f32 functions of each lane, within a few
   ulps. NaN, infinities, signed zeros and denormals behave as in C's functions, and no result leaves the
   exact function's range. SPDX-License-Identifier: 0BSD */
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

/* Half the scale, so that it is a float up to the overflow. */
MLPK_INLINE mlpk_vf mlpk_vexpm1(mlpk_vf x) {
  const mlpk_vf rounder = mlpk_vsplat(MLPK_ROUNDER - 1);
  const mlpk_vf half = mlpk_vsplat(0.5f);
  const mlpk_vf bounded = mlpk_vat_most(mlpk_vat_least(x, mlpk_vsplat(-20)), mlpk_vsplat(89));
  const mlpk_vf sum = mlpk_vscale_add(bounded, MLPK_LOG2_E, rounder);
  const mlpk_vf n = sum - rounder;
  const mlpk_vf r = half * mlpk_vscale_add(n, -0x1.7f7d1cp-20f, mlpk_vscale_add(n, -0x1.62e4p-1f, bounded));
  const mlpk_vf scale = mlpk_vpower_of_two(sum);
  const mlpk_vf y = mlpk_vfma(scale * r, MLPK_VPOLYNOMIAL(mlpk_vexpm1_terms, r), scale - half);
  return mlpk_vselect(mlpk_vlt(mlpk_vabs(x), mlpk_vsplat(0x1p-25f)), x, y + y);
}

MLPK_INLINE mlpk_vf mlpk_vlog1p(mlpk_vf x) {
  const mlpk_vf one = mlpk_vsplat(1);
  const mlpk_vf sum = one + x;
  const mlpk_vi is_rounded = mlpk_vlt(mlpk_vsplat(0), sum) & mlpk_vlt(sum, mlpk_vsplat(0x1p24f));
  const mlpk_vf rounded_off = mlpk_vfrom_bits(mlpk_vbits((x - (sum - one)) / sum) & is_rounded);
  return mlpk_vselect(mlpk_veq(sum, one), x, mlpk_vlog(sum) + rounded_off);
}

/* The nearest of 0, pi / 4 and pi / 2, plus the series for the tangent z that is left. */
MLPK_INLINE mlpk_vf mlpk_vatan(mlpk_vf x) {
  static const float terms[] = {-1.0f / 3,  1.0f / 5,  -1.0f / 7,  1.0f / 9,
                                -1.0f / 11, 1.0f / 13, -1.0f / 15, 1.0f / 17};
  const mlpk_vf one = mlpk_vsplat(1);
  const mlpk_vf a = mlpk_vabs(x);
  const mlpk_vi is_far = mlpk_vlt(mlpk_vsplat(2.4142f), a);
  const mlpk_vf middle = mlpk_vfrom_bits(mlpk_vbits(one) & mlpk_vlt(mlpk_vsplat(0.4142f), a));
  const mlpk_vf z =
      mlpk_vselect(is_far, -one, a - middle) / mlpk_vselect(is_far, a, mlpk_vfma(a, middle, one));
  const mlpk_vf eighths = mlpk_vselect(is_far, mlpk_vsplat(2), middle);
  const mlpk_vf rest = mlpk_vscale_add(eighths, -0x1.777a5cp-26f, z * z * z * MLPK_VPOLYNOMIAL(terms, z * z));
  return mlpk_vwith_sign(mlpk_vscale_add(eighths, 0x1.921fb6p-1f, z + rest), x);
}

/* ---- Powers. The exponent multiplies the logarithm's error by up to 100, so that is kept as high + low. */

/* The leading 12 bits, so that the product of two is exact. */
MLPK_INLINE mlpk_vf mlpk_vupper_half(mlpk_vf x) { return mlpk_vfrom_bits(mlpk_vbits(x) & -4096); }

/* For a positive, finite x = 2^n m. log(m) = 2 atanh(s) for s = (m - 1) / (m + 1). */
MLPK_INLINE mlpk_vf mlpk_vlog_high(mlpk_vf x, mlpk_vf* low) {
  static const float terms[] = {2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9, 2.0f / 11};
  const int32_t root_of_half = 0x3f3504f3;
  const mlpk_vf one = mlpk_vsplat(1);
  const mlpk_vi is_denormal = mlpk_vlt(x, mlpk_vsplat(0x1p-126f));
  const mlpk_vi bits = mlpk_vbits(mlpk_vselect(is_denormal, x * mlpk_vsplat(0x1p23f), x)) - root_of_half;
  const mlpk_vf n = mlpk_vfrom_int((bits >> 23) + (is_denormal & -23));
  const mlpk_vf m = mlpk_vfrom_bits((bits & 0x7fffff) + root_of_half);
  const mlpk_vf inverse = one / (m + one);
  const mlpk_vf divisor = mlpk_vupper_half(m + one);
  const mlpk_vf s_high = mlpk_vupper_half((m - one) * inverse);
  const mlpk_vf s_low = (m - one - s_high * divisor - s_high * (m - (divisor - one))) * inverse;
  const mlpk_vf s = s_high + s_low;
  const mlpk_vf rest = mlpk_vscale_add(n, 0x1.7f7d1cp-20f,
                                       mlpk_vfma(s * s * s, MLPK_VPOLYNOMIAL(terms, s * s), s_low + s_low));
  const mlpk_vf whole = n * mlpk_vsplat(0x1.62e4p-1f);
  const mlpk_vf high = mlpk_vupper_half(whole + (s_high + s_high) + rest);
  *low = whole - high + (s_high + s_high) + rest;
  return high;
}

/* Right to a quarter of an ulp before it is rounded, for a sum between -110 and 110. */
MLPK_INLINE mlpk_vf mlpk_vexp_of_sum(mlpk_vf high, mlpk_vf low) {
  static const float terms[] = {1.0f / 2,   1.0f / 6,    1.0f / 24,   1.0f / 120,
                                1.0f / 720, 1.0f / 5040, 1.0f / 40320};
  const mlpk_vf one = mlpk_vsplat(1);
  const mlpk_vf rounder = mlpk_vsplat(MLPK_ROUNDER);
  const mlpk_vf n = mlpk_vscale_add(high + low, MLPK_LOG2_E, rounder) - rounder;
  const mlpk_vf half_n = mlpk_vscale_add(n, 0.5f, rounder);
  high = mlpk_vscale_add(n, -0x1.62e4p-1f, high);
  low = mlpk_vscale_add(n, -0x1.7f7d1cp-20f, low);
  const mlpk_vf r = high + low;
  const mlpk_vf first = one + r;
  const mlpk_vf rest =
      mlpk_vfma(r * r, MLPK_VPOLYNOMIAL(terms, r), (high - r + low) * first + (one - first + r));
  return (first + rest) * mlpk_vpower_of_two(half_n) * mlpk_vpower_of_two(n - (half_n - rounder) + rounder);
}

/* A power that is a float comes out exactly. */
MLPK_INLINE mlpk_vf mlpk_vpow(mlpk_vf x, mlpk_vf y) {
  const mlpk_vf zero = mlpk_vsplat(0);
  const mlpk_vf one = mlpk_vsplat(1);
  const mlpk_vf infinity = mlpk_vsplat((float)MLPK_INFINITY);
  const mlpk_vf size = mlpk_vabs(x);
  const mlpk_vi is_number = mlpk_vlt(zero, size) & mlpk_vlt(size, infinity);
  y = mlpk_vat_most(mlpk_vat_least(y, mlpk_vsplat(-0x1p40f)), mlpk_vsplat(0x1p40f));
  mlpk_vf log_low;
  const mlpk_vf log_high = mlpk_vlog_high(size, &log_low);
  const mlpk_vf y_high = mlpk_vupper_half(y);
  const mlpk_vf high = y_high * log_high;
  const mlpk_vf low = mlpk_vfma(y, log_low, (y - y_high) * log_high);
  /* Where there is no finite result to compute, this is far from 0, or NaN. */
  const mlpk_vf exponent = mlpk_vselect(is_number, high + low, (size - one) * infinity * y);
  const mlpk_vf limit = mlpk_vselect(mlpk_vlt(exponent, zero), zero, exponent * infinity);
  mlpk_vf power =
      mlpk_vselect(mlpk_vlt(mlpk_vabs(exponent), mlpk_vsplat(110)), mlpk_vexp_of_sum(high, low), limit);
  const mlpk_vi is_whole = mlpk_veq(mlpk_vround(y), y);
  const mlpk_vi is_odd = is_whole & ~mlpk_veq(mlpk_vround(y * mlpk_vsplat(0.5f)), y * mlpk_vsplat(0.5f));
  power = mlpk_vfrom_bits((mlpk_vbits(power) ^ (mlpk_vbits(x) & is_odd & INT32_MIN)) |
                          (mlpk_vbits(x) >> 31 & is_number & ~is_whole));
  return mlpk_vselect(mlpk_veq(x, one) | mlpk_veq(y, zero), one, power);
}

#endif
