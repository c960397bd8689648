/* mlpk_{abs,div,rem,pow,min,max,shl,shr}_T for T from i8 to u64, and the casts mlpk_T_from_{f32,f64}.
   Results wrap. Division by zero gives 0. A shift by a count outside the width shifts every bit out.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_INTEGER_H
#define MLPK_INTEGER_H

#include <stdint.h>

/* Of sizes: b is not negative. */
static inline int64_t mlpk_floordiv(int64_t a, int64_t b) { return b == 0 ? 0 : a / b - (a % b < 0); }

/* W is an unsigned type that holds T and is not promoted to int, so arithmetic in it wraps. */
#define MLPK_INTEGER(name, T, W)                                      \
  static inline T mlpk_min_##name(T a, T b) { return a < b ? a : b; } \
  static inline T mlpk_max_##name(T a, T b) { return a > b ? a : b; } \
  static inline T mlpk_shl_##name(T a, T count) {                     \
    return (W)count < 8 * sizeof(T) ? (T)((W)a << count) : 0;         \
  }                                                                   \
  static inline T mlpk_wrapping_power_##name(W base, W exponent) {    \
    W result = 1;                                                     \
    for (; exponent != 0; exponent >>= 1, base *= base) {             \
      if (exponent & 1) result *= base;                               \
    }                                                                 \
    return (T)result;                                                 \
  }

#define MLPK_UNSIGNED(name, T, W)                                                                  \
  MLPK_INTEGER(name, T, W)                                                                         \
  static inline T mlpk_abs_##name(T a) { return a; }                                               \
  static inline T mlpk_div_##name(T a, T b) { return b == 0 ? 0 : a / b; }                         \
  static inline T mlpk_rem_##name(T a, T b) { return b == 0 ? 0 : a % b; }                         \
  static inline T mlpk_shr_##name(T a, T count) { return count < 8 * sizeof(T) ? a >> count : 0; } \
  static inline T mlpk_pow_##name(T a, T b) { return mlpk_wrapping_power_##name(a, b); }

#define MLPK_SIGNED(name, T, W)                                                                      \
  MLPK_INTEGER(name, T, W)                                                                           \
  static inline T mlpk_abs_##name(T a) { return a < 0 ? (T)(0 - (W)a) : a; }                         \
  static inline T mlpk_div_##name(T a, T b) { return b == 0 ? 0 : b == -1 ? (T)(0 - (W)a) : a / b; } \
  static inline T mlpk_rem_##name(T a, T b) { return b == 0 || b == -1 ? 0 : a % b; }                \
  static inline T mlpk_shr_##name(T a, T count) {                                                    \
    return a >> ((W)count < 8 * sizeof(T) ? (W)count : 8 * sizeof(T) - 1);                           \
  }                                                                                                  \
  static inline T mlpk_pow_##name(T a, T b) {                                                        \
    return b < 0 && a != 1 && a != -1 ? 0 : mlpk_wrapping_power_##name((W)a, (W)b);                  \
  }

/* Truncates and saturates, with NaN as 0. Where `high` is not a float it rounds up, to the first value
   that does not fit. */
#define MLPK_TRUNCATE(function, F, T, low, high)                                      \
  static inline T function(F x) {                                                     \
    if (sizeof(T) == 8 && (low) != 0 && x * x < (F)0x1p124)                           \
      return (T)x; /* one test, as no vector converts these */                        \
    return x >= (F)(high) ? (high) : x > (F)(low) ? (T)x : x <= (F)(low) ? (low) : 0; \
  }

#define MLPK_FROM_FLOAT(name, T, low, high)                  \
  MLPK_TRUNCATE(mlpk_##name##_from_f32, float, T, low, high) \
  MLPK_TRUNCATE(mlpk_##name##_from_f64, double, T, low, high)

MLPK_SIGNED(i8, int8_t, uint32_t)
MLPK_SIGNED(i16, int16_t, uint32_t)
MLPK_SIGNED(i32, int32_t, uint32_t)
MLPK_SIGNED(i64, int64_t, uint64_t)
MLPK_UNSIGNED(u8, uint8_t, uint32_t)
MLPK_UNSIGNED(u16, uint16_t, uint32_t)
MLPK_UNSIGNED(u32, uint32_t, uint32_t)
MLPK_UNSIGNED(u64, uint64_t, uint64_t)

MLPK_FROM_FLOAT(i2, int8_t, -2, 1)
MLPK_FROM_FLOAT(i4, int8_t, -8, 7)
MLPK_FROM_FLOAT(i8, int8_t, INT8_MIN, INT8_MAX)
MLPK_FROM_FLOAT(i16, int16_t, INT16_MIN, INT16_MAX)
MLPK_FROM_FLOAT(i32, int32_t, INT32_MIN, INT32_MAX)
MLPK_FROM_FLOAT(i64, int64_t, INT64_MIN, INT64_MAX)
MLPK_FROM_FLOAT(u2, uint8_t, 0, 3)
MLPK_FROM_FLOAT(u4, uint8_t, 0, 15)
MLPK_FROM_FLOAT(u8, uint8_t, 0, UINT8_MAX)
MLPK_FROM_FLOAT(u16, uint16_t, 0, UINT16_MAX)
MLPK_FROM_FLOAT(u32, uint32_t, 0, UINT32_MAX)
MLPK_FROM_FLOAT(u64, uint64_t, 0, UINT64_MAX)

#endif
