/* The exact operations on floats: mlpk_{abs,min,max,floor,ceil,round,sqrt,rem}_T for T of f32 and f64.
   A compiler's builtin is used only where it is certain to become an instruction and not a call to libm.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_FLOAT_H
#define MLPK_FLOAT_H

#include <stdint.h>

#include "mlpk_ieee.h"

/* U is the unsigned type of T's size. From `whole` up every T is an integer. */
#define MLPK_FLOAT(name, T, U, whole)                                                                  \
  typedef union {                                                                                      \
    T value;                                                                                           \
    U bits;                                                                                            \
  } mlpk_##name##_view;                                                                                \
  static inline T mlpk_##name##_from_bits(U bits) { return (mlpk_##name##_view){.bits = bits}.value; } \
  static inline U mlpk_bits_from_##name(T x) { return (mlpk_##name##_view){.value = x}.bits; }         \
  static inline T mlpk_abs_##name(T x) {                                                               \
    return mlpk_##name##_from_bits(mlpk_bits_from_##name(x) & (U) - 1 >> 1);                           \
  }                                                                                                    \
  /* x, negated if `sign` has its sign bit set. */                                                     \
  static inline T mlpk_times_sign_##name(T x, T sign) {                                                \
    return mlpk_##name##_from_bits(mlpk_bits_from_##name(x) ^                                          \
                                   (mlpk_bits_from_##name(sign) & ~((U) - 1 >> 1)));                   \
  }                                                                                                    \
  static inline T mlpk_min_##name(T a, T b) { return a != a ? a : a < b ? a : b; }                     \
  static inline T mlpk_max_##name(T a, T b) { return a != a ? a : a > b ? a : b; }                     \
  static inline T mlpk_plain_round_##name(T x) {                                                       \
    const T shifted = mlpk_abs_##name(x) + (whole);                                                    \
    return mlpk_abs_##name(x) < (whole) ? mlpk_times_sign_##name(shifted - (whole), x) : x;            \
  }                                                                                                    \
  static inline T mlpk_plain_floor_##name(T x) {                                                       \
    const T nearest = mlpk_plain_round_##name(x);                                                      \
    return nearest > x ? nearest - 1 : nearest;                                                        \
  }

MLPK_FLOAT(f32, float, uint32_t, 0x1p23f)
MLPK_FLOAT(f64, double, uint64_t, 0x1p52)

#define MLPK_INFINITY mlpk_f64_from_bits(0x7ff0000000000000)
#define MLPK_NAN mlpk_f64_from_bits(0x7ff8000000000000)

#if defined(__clang__) && (defined(__SSE4_1__) || defined(__aarch64__))
static inline float mlpk_round_f32(float x) { return __builtin_rintf(x); }
static inline double mlpk_round_f64(double x) { return __builtin_rint(x); }
static inline float mlpk_floor_f32(float x) { return __builtin_floorf(x); }
static inline double mlpk_floor_f64(double x) { return __builtin_floor(x); }
#else
static inline float mlpk_round_f32(float x) { return mlpk_plain_round_f32(x); }
static inline double mlpk_round_f64(double x) { return mlpk_plain_round_f64(x); }
static inline float mlpk_floor_f32(float x) { return mlpk_plain_floor_f32(x); }
static inline double mlpk_floor_f64(double x) { return mlpk_plain_floor_f64(x); }
#endif

static inline float mlpk_ceil_f32(float x) { return -mlpk_floor_f32(-x); }
static inline double mlpk_ceil_f64(double x) { return -mlpk_floor_f64(-x); }

/* For n from -1022 to 1023. */
static inline double mlpk_power_of_two(int n) { return mlpk_f64_from_bits((uint64_t)(n + 1023) << 52); }

/* x 2^n with one rounding, for any n that twice the range above allows and that x does not take out of
   range half way. */
static inline double mlpk_scale(double x, int n) {
  return x * mlpk_power_of_two(n / 2) * mlpk_power_of_two(n - n / 2);
}

/* significand 2^exponent, where the significand's top bit is bit 52. */
typedef struct mlpk_unpacked {
  uint64_t significand;
  int exponent;
} mlpk_unpacked;

/* The magnitude of a finite x other than zero. */
static inline mlpk_unpacked mlpk_unpack(double x) {
  const int is_denormal = mlpk_abs_f64(x) < 0x1p-1022;
  const uint64_t bits = mlpk_bits_from_f64(is_denormal ? x * 0x1p52 : x);
  const uint64_t top = (uint64_t)1 << 52;
  return (mlpk_unpacked){top | (bits & (top - 1)), (int)(bits >> 52 & 0x7ff) - 1075 - 52 * is_denormal};
}

/* One bit of the root at a time, and one more to round by. No root lies half way between two doubles. */
static inline double mlpk_plain_sqrt(double x) {
  if (!(x > 0 && x < MLPK_INFINITY)) return x < 0 ? MLPK_NAN : x;
  const mlpk_unpacked parts = mlpk_unpack(x);
  const int is_odd = parts.exponent % 2 != 0;
  uint64_t digits = parts.significand << (10 + is_odd);
  uint64_t root = 0;
  uint64_t rest = 0;
  for (int i = 0; i < 54; ++i, digits <<= 2) {
    const uint64_t trial = root << 2 | 1;
    rest = rest << 2 | digits >> 62;
    root = root << 1 | (rest >= trial);
    if (root & 1) rest -= trial;
  }
  return (double)(int64_t)((root + 1) >> 1) * mlpk_power_of_two((parts.exponent - is_odd) / 2 - 26);
}

#if defined(__clang__) && __clang_major__ >= 18 && (defined(__SSE2__) || defined(__aarch64__))
static inline float mlpk_sqrt_f32(float x) { return __builtin_elementwise_sqrt(x); }
static inline double mlpk_sqrt_f64(double x) { return __builtin_elementwise_sqrt(x); }
#else
static inline double mlpk_sqrt_f64(double x) {
#if defined(__GNUC__) && defined(__SSE2__)
  typedef double two_doubles __attribute__((vector_size(16)));
  return __builtin_ia32_sqrtsd((two_doubles){x, x})[0];
#elif defined(__GNUC__) && defined(__aarch64__)
  __asm__("fsqrt %d0, %d0" : "+w"(x));
  return x;
#else
  return mlpk_plain_sqrt(x);
#endif
}
static inline float mlpk_sqrt_f32(float x) {
#if defined(__GNUC__) && defined(__arm__) && defined(__ARM_FP)
  __asm__("vsqrt.f32 %0, %0" : "+t"(x));
  return x;
#else
  return (float)mlpk_sqrt_f64(x);
#endif
}
#endif

/* As fmod: long division of the significands, by as many bits at a time as 64 leave room for. */
static inline double mlpk_rem_f64(double x, double y) {
  if (mlpk_abs_f64(x) < mlpk_abs_f64(y)) return x;
  if (!(mlpk_abs_f64(x) < MLPK_INFINITY && mlpk_abs_f64(y) > 0)) return MLPK_NAN;
  const mlpk_unpacked dividend = mlpk_unpack(x);
  const mlpk_unpacked divisor = mlpk_unpack(y);
  uint64_t rest = dividend.significand;
  for (int bits = dividend.exponent - divisor.exponent; bits >= 0; bits -= 11) {
    rest = (rest << (bits < 11 ? bits : 11)) % divisor.significand;
  }
  return mlpk_times_sign_f64(mlpk_scale((double)(int64_t)rest, divisor.exponent), x);
}

/* In doubles, a small quotient has the right whole part, and its product is exact. */
static inline float mlpk_rem_f32(float x, float y) {
  const double size = mlpk_abs_f32(x);
  const double divisor = mlpk_abs_f32(y);
  const double quotient = size / divisor;
  if (!(quotient < 0x1p28 && divisor < MLPK_INFINITY)) return (float)mlpk_rem_f64(x, y);
  return mlpk_times_sign_f32((float)(size - (int32_t)quotient * divisor), x);
}

#endif
