/* mlpk_{exp,expm1,log,log1p,tanh,sigmoid,erf,sin,cos,atan,pow}_T for T of f32 and f64, with the special
   cases of C's functions. Each reduces its argument to a short range and evaluates a polynomial there.
   The f32 functions round the f64 result; mlpk_vector_math.h has quicker ones that never leave f32.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_SCALAR_MATH_H
#define MLPK_SCALAR_MATH_H

#include "mlpk_float.h"
#include "mlpk_tables.h"

/* The high parts end in enough zeros that their products with a quotient are exact. */
#define MLPK_LN2_HIGH 0x1.62e42ffp-1
#define MLPK_LN2_LOW (-0x1.718432a1b0e26p-35)
#define MLPK_HALF_PI_HIGH 0x1.921fb544p0
#define MLPK_HALF_PI_LOW 0x1.0b4611a626331p-34

/* The even and odd terms are summed apart, which halves the wait for each step's result. */
static inline double mlpk_polynomial(const double* terms, int count, double x) {
  double top = terms[count - 1];
  double next = terms[count - 2];
  for (int i = count - 3; i > 0; --i) {
    const double sum = top * (x * x) + terms[i];
    top = next;
    next = sum;
  }
  return (top * x + next) * x + terms[0];
}

#define MLPK_POLYNOMIAL(table, x) mlpk_polynomial(table, MLPK_COUNT(table), x)

/* ---- high + low: about twice the digits of a double */

typedef struct mlpk_pair {
  double high, low;
} mlpk_pair;

/* Exact if |a| >= |b| or a is zero. */
static inline mlpk_pair mlpk_pair_sum(double a, double b) {
  const double high = a + b;
  return (mlpk_pair){high, b - (high - a)};
}

static inline mlpk_pair mlpk_pair_add(mlpk_pair larger, mlpk_pair smaller) {
  const mlpk_pair sum = mlpk_pair_sum(larger.high, smaller.high);
  return mlpk_pair_sum(sum.high, sum.low + larger.low + smaller.low);
}

/* The leading 26 bits, so that the product of two is exact. */
static inline double mlpk_upper_half(double x) {
  return mlpk_f64_from_bits(mlpk_bits_from_f64(x) >> 27 << 27);
}

static inline mlpk_pair mlpk_pair_mul(mlpk_pair a, mlpk_pair b) {
  const double a_upper = mlpk_upper_half(a.high);
  const double b_upper = mlpk_upper_half(b.high);
  const double a_rest = a.high - a_upper + a.low;
  const double b_rest = b.high - b_upper + b.low;
  return mlpk_pair_sum(a_upper * b_upper, a_upper * b_rest + a_rest * b.high);
}

/* ---- Exponentials */

/* exp(x) = 2^n (1 + r + rest) */
typedef struct mlpk_exp_parts {
  int n;
  double r, rest;
} mlpk_exp_parts;

static inline mlpk_exp_parts mlpk_split_exp(mlpk_pair x) {
  const double shifted = x.high * 0x1.71547652b82fep0 + 0x1.8p52;
  const double n = shifted - 0x1.8p52;
  const mlpk_pair r = mlpk_pair_sum(x.high - n * MLPK_LN2_HIGH, x.low - n * MLPK_LN2_LOW);
  return (mlpk_exp_parts){(int)n, r.high,
                          r.low + r.high * r.high * MLPK_POLYNOMIAL(mlpk_expm1_terms, r.high)};
}

static inline double mlpk_pair_exp(mlpk_pair x) {
  if (!(mlpk_abs_f64(x.high) < 750)) return x.high < 0 ? 0 : x.high + MLPK_INFINITY;
  const mlpk_exp_parts parts = mlpk_split_exp(x);
  const mlpk_pair sum = mlpk_pair_sum(1, parts.r);
  return mlpk_scale(sum.high + (sum.low + parts.rest), parts.n);
}

static inline double mlpk_exp_f64(double x) { return mlpk_pair_exp((mlpk_pair){x, 0}); }

static inline double mlpk_expm1_f64(double x) {
  if (x == 0) return x;
  if (!(mlpk_abs_f64(x) < 36)) return mlpk_exp_f64(x) - 1;
  const mlpk_exp_parts parts = mlpk_split_exp((mlpk_pair){x, 0});
  const double scale = mlpk_power_of_two(parts.n);
  return scale - 1 + scale * parts.r + scale * parts.rest;
}

static inline double mlpk_tanh_f64(double x) {
  if (mlpk_abs_f64(x) > 20) return mlpk_times_sign_f64(1, x);
  const double t = mlpk_expm1_f64(2 * mlpk_abs_f64(x));
  return mlpk_times_sign_f64(t / (t + 2), x);
}

static inline double mlpk_sigmoid_f64(double x) {
  const double t = mlpk_exp_f64(-mlpk_abs_f64(x));
  return (x < 0 ? t : 1) / (1 + t);
}

static inline double mlpk_erf_f64(double x) {
  const double a = mlpk_abs_f64(x);
  if (a < 1) return x + x * MLPK_POLYNOMIAL(mlpk_erf_terms, x * x);
  if (a > 6) return mlpk_times_sign_f64(1, x);
  return mlpk_times_sign_f64(1 - mlpk_exp_f64(-a * a) * MLPK_POLYNOMIAL(mlpk_erfc_terms, (a - 2) / (a + 2)),
                             x);
}

/* ---- Logarithms. x = 2^n (1 + f), and log(1 + f) = 2 atanh(s) for s = f / (2 + f). */

/* Gives f, with 1 + f between the square roots of 1/2 and 2. */
static inline double mlpk_split_log(double x, double* n) {
  const mlpk_unpacked parts = mlpk_unpack(x);
  const int shift = parts.significand > 0x16a09e667f3bcc ? 53 : 52;
  *n = parts.exponent + shift;
  return (double)(int64_t)parts.significand * mlpk_power_of_two(-shift) - 1;
}

static inline double mlpk_log_f64(double x) {
  if (!(x > 0 && x < MLPK_INFINITY)) return x == 0 ? -MLPK_INFINITY : x < 0 ? MLPK_NAN : x;
  double n;
  const double f = mlpk_split_log(x, &n);
  const double s = f / (2 + f);
  const double t = s * s;
  const double tail = t * (2.0 / 3 + t * MLPK_POLYNOMIAL(mlpk_atanh_terms, t));
  /* 2 s = f - s f, which keeps the rounding of s out of the leading term. */
  return n * MLPK_LN2_HIGH + (f + (n * MLPK_LN2_LOW - s * (f - tail)));
}

static inline double mlpk_log1p_f64(double x) {
  const double sum = 1 + x;
  if (sum == 1) return x;
  const double rounded_off = sum > 0 && sum < 0x1p53 ? (x - (sum - 1)) / sum : 0;
  return mlpk_log_f64(sum) + rounded_off;
}

/* Of a finite positive x, to about 64 bits: pow multiplies this error by up to 745. */
static inline mlpk_pair mlpk_pair_log(double x) {
  double n;
  const double f = mlpk_split_log(x, &n);
  const mlpk_pair divisor = mlpk_pair_sum(2, f);
  const mlpk_pair guess = {f / divisor.high, 0};
  const mlpk_pair back = mlpk_pair_mul(guess, divisor);
  const mlpk_pair s = {guess.high, (f - back.high - back.low) / divisor.high};
  const mlpk_pair t = mlpk_pair_mul(s, s);
  const mlpk_pair factor =
      mlpk_pair_sum(2.0 / 3, 0x1p-53 / 3 + t.high * MLPK_POLYNOMIAL(mlpk_atanh_terms, t.high));
  const mlpk_pair tail = mlpk_pair_mul(mlpk_pair_mul(s, t), factor);
  const mlpk_pair fraction = mlpk_pair_add((mlpk_pair){2 * s.high, 2 * s.low}, tail);
  return mlpk_pair_add((mlpk_pair){n * MLPK_LN2_HIGH, n * MLPK_LN2_LOW}, fraction);
}

/* x^y for an x that is not negative. Unless `is_precise`, it has only the digits that an f32 needs. */
static inline double mlpk_positive_pow(double x, double y, int is_precise) {
  if (x == 1 || y == 0) return 1;
  if (!is_precise || !(x > 0 && x < MLPK_INFINITY && mlpk_abs_f64(y) < 0x1p64)) {
    return mlpk_exp_f64(y * mlpk_log_f64(x));
  }
  return mlpk_pair_exp(mlpk_pair_mul(mlpk_pair_log(x), (mlpk_pair){y, 0}));
}

static inline double mlpk_pow(double x, double y, int is_precise) {
  const double magnitude = mlpk_positive_pow(mlpk_abs_f64(x), y, is_precise);
  if (mlpk_round_f64(y) != y) return x < 0 && x > -MLPK_INFINITY ? MLPK_NAN : magnitude;
  return mlpk_round_f64(y / 2) != y / 2 ? mlpk_times_sign_f64(magnitude, x) : magnitude;
}

static inline double mlpk_pow_f64(double x, double y) { return mlpk_pow(x, y, 1); }
static inline float mlpk_pow_f32(float x, float y) { return (float)mlpk_pow(x, y, 0); }

/* ---- Angles */

/* Gives r, with |r| <= pi / 4 and x = r + turns pi / 2 modulo 2 pi, for any finite x above pi / 4.
   The significand multiplies 192 bits of 2 / pi in fixed point. Earlier bits would only add whole circles,
   and later ones are too small to matter even for the doubles that come closest to a multiple of pi / 2. */
static inline double mlpk_reduce_angle(double x, uint32_t* turns) {
  const mlpk_unpacked parts = mlpk_unpack(x);
  const int first = parts.exponent + 62;
  uint32_t product[6]; /* from the top, whose two leading bits are the whole part */
  uint64_t carry = 0;
  for (int i = 5; i >= 0; --i) {
    const uint32_t* words = mlpk_two_over_pi + first / 32 + i;
    const uint64_t word = ((uint64_t)words[0] << 32 | words[1]) << first % 32 >> 32;
    const uint64_t low = word * (uint32_t)parts.significand + (uint32_t)carry;
    product[i] = (uint32_t)low;
    carry = (low >> 32) + (carry >> 32) + word * (parts.significand >> 32);
  }
  const uint32_t negate = product[0] >> 29 & 1 ? 0xffffffff : 0;
  *turns = (product[0] >> 30) - negate;
  mlpk_pair fraction = {0, 0};
  for (int i = 0; i < 6; ++i) {
    const uint32_t digits = (product[i] ^ negate) & (i == 0 ? 0x3fffffff : 0xffffffff);
    fraction = mlpk_pair_add(fraction, (mlpk_pair){digits * mlpk_power_of_two(-30 - 32 * i), 0});
  }
  const double r = mlpk_pair_mul(fraction, mlpk_pair_sum(MLPK_HALF_PI_HIGH, MLPK_HALF_PI_LOW)).high;
  return negate ? -r : r;
}

/* sin(x + more_turns pi / 2) for an x that is not negative. */
static inline double mlpk_turned_sin(double x, uint32_t more_turns) {
  if (!(x < MLPK_INFINITY)) return MLPK_NAN;
  const double n = x < 0x1p20 ? mlpk_round_f64(x * 0x1.45f306dc9c883p-1) : 0;
  uint32_t turns = (uint32_t)n;
  double r = x - n * MLPK_HALF_PI_HIGH - n * MLPK_HALF_PI_LOW;
  if (x >= 0x1p20 || mlpk_abs_f64(r) < n * 0x1p-28) r = mlpk_reduce_angle(x, &turns);
  turns += more_turns;
  const double t = r * r;
  const double y = turns & 1 ? 1 - (t / 2 - t * t * MLPK_POLYNOMIAL(mlpk_cos_terms, t))
                             : r - r * t * MLPK_POLYNOMIAL(mlpk_sin_terms, t);
  return turns & 2 ? -y : y;
}

static inline double mlpk_sin_f64(double x) {
  return mlpk_times_sign_f64(mlpk_turned_sin(mlpk_abs_f64(x), 0), x);
}
static inline double mlpk_cos_f64(double x) { return mlpk_turned_sin(mlpk_abs_f64(x), 1); }

/* The nearest of 0, pi / 4 and pi / 2, plus the angle whose tangent z is left. */
static inline double mlpk_atan_f64(double x) {
  const double a = mlpk_abs_f64(x);
  const double turns = a < 0.4142 ? 0 : a < 2.4142 ? 0.5 : 1;
  const double z = turns == 0 ? a : turns == 1 ? -1 / a : (a - 1) / (a + 1);
  const double tail = turns * MLPK_HALF_PI_LOW - z * z * z * MLPK_POLYNOMIAL(mlpk_atan_terms, z * z);
  return mlpk_times_sign_f64(turns * MLPK_HALF_PI_HIGH + z + tail, x);
}

/* ---- f32 */

static inline float mlpk_exp_f32(float x) { return (float)mlpk_exp_f64(x); }
static inline float mlpk_expm1_f32(float x) { return (float)mlpk_expm1_f64(x); }
static inline float mlpk_log_f32(float x) { return (float)mlpk_log_f64(x); }
static inline float mlpk_log1p_f32(float x) { return (float)mlpk_log1p_f64(x); }
static inline float mlpk_tanh_f32(float x) { return (float)mlpk_tanh_f64(x); }
static inline float mlpk_sigmoid_f32(float x) { return (float)mlpk_sigmoid_f64(x); }
static inline float mlpk_erf_f32(float x) { return (float)mlpk_erf_f64(x); }
static inline float mlpk_sin_f32(float x) { return (float)mlpk_sin_f64(x); }
static inline float mlpk_cos_f32(float x) { return (float)mlpk_cos_f64(x); }
static inline float mlpk_atan_f32(float x) { return (float)mlpk_atan_f64(x); }

#endif
