/* What hand-written C gets for <math.h>: the usual functions, with no libm behind them and no errno.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_C_MATH_H
#define MLPK_C_MATH_H

#include "mlpk_scalar_math.h"

#define M_E 2.71828182845904523536
#define M_LN2 0.693147180559945309417
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.785398163397448309616
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.707106781186547524401

#if defined(__GNUC__)
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#else
#define INFINITY ((float)MLPK_INFINITY)
#define NAN ((float)MLPK_NAN)
#endif
#define HUGE_VAL ((double)INFINITY)
#define HUGE_VALF INFINITY

static inline int mlpk_c_signbit(double x) { return (int)(mlpk_bits_from_f64(x) >> 63); }
static inline int mlpk_c_isnan(double x) { return x != x; }
static inline int mlpk_c_isinf(double x) { return mlpk_abs_f64(x) == HUGE_VAL; }
static inline int mlpk_c_isfinite(double x) { return mlpk_abs_f64(x) < HUGE_VAL; }

/* These are exact, so each type has its own. */
#define MLPK_C_EXACT(name, T)                                                                   \
  static inline T mlpk_c_copysign_##name(T x, T sign) {                                         \
    return mlpk_times_sign_##name(mlpk_abs_##name(x), sign);                                    \
  }                                                                                             \
  static inline T mlpk_c_trunc_##name(T x) {                                                    \
    return mlpk_times_sign_##name(mlpk_floor_##name(mlpk_abs_##name(x)), x);                    \
  }                                                                                             \
  static inline T mlpk_c_round_##name(T x) {                                                    \
    const T whole = mlpk_floor_##name(mlpk_abs_##name(x));                                      \
    return mlpk_times_sign_##name(mlpk_abs_##name(x) - whole >= (T)0.5 ? whole + 1 : whole, x); \
  }                                                                                             \
  static inline long mlpk_c_lround_##name(T x) { return (long)mlpk_c_round_##name(x); }         \
  static inline long mlpk_c_lrint_##name(T x) { return (long)mlpk_round_##name(x); }            \
  static inline T mlpk_c_fmin_##name(T a, T b) { return b != b || a < b ? a : b; }              \
  static inline T mlpk_c_fmax_##name(T a, T b) { return b != b || a > b ? a : b; }

MLPK_C_EXACT(f32, float)
MLPK_C_EXACT(f64, double)

static inline double mlpk_c_exp2_f64(double x) { return mlpk_pow_f64(2, x); }
static inline double mlpk_c_tan_f64(double x) { return mlpk_sin_f64(x) / mlpk_cos_f64(x); }

/* A power of the base gives its exponent exactly, as people who round the result down expect. */
static inline double mlpk_c_log_to(double x, double base, double log_of_base) {
  const double quotient = mlpk_log_f64(x) / log_of_base;
  const double whole = mlpk_round_f64(quotient);
  return mlpk_abs_f64(whole) >= 1 && mlpk_abs_f64(quotient - whole) < 1e-9 && mlpk_pow_f64(base, whole) == x
             ? whole
             : quotient;
}
static inline double mlpk_c_log2_f64(double x) { return mlpk_c_log_to(x, 2, M_LN2); }
static inline double mlpk_c_log10_f64(double x) { return mlpk_c_log_to(x, 10, M_LN10); }

static inline double mlpk_c_atan2_f64(double y, double x) {
  if (x != x || y != y) return x + y;
  const double slope = y == 0 ? 0 : mlpk_abs_f64(x) == mlpk_abs_f64(y) ? 1 : mlpk_abs_f64(y / x);
  const double angle = mlpk_atan_f64(slope);
  return mlpk_times_sign_f64(mlpk_c_signbit(x) ? M_PI - angle : angle, y);
}

static inline double mlpk_c_hypot_f64(double x, double y) {
  if (mlpk_c_isinf(x) || mlpk_c_isinf(y)) return HUGE_VAL;
  const double larger = mlpk_max_f64(mlpk_abs_f64(x), mlpk_abs_f64(y));
  if (larger == 0) return 0;
  /* Scaling by a power of two is exact, and keeps the squares in range. */
  const double unit = larger > 0x1p500 ? 0x1p600 : larger < 0x1p-500 ? 0x1p-600 : 1;
  return unit * mlpk_sqrt_f64((x / unit) * (x / unit) + (y / unit) * (y / unit));
}

static inline float mlpk_c_exp2_f32(float x) { return (float)mlpk_c_exp2_f64(x); }
static inline float mlpk_c_tan_f32(float x) { return (float)mlpk_c_tan_f64(x); }
static inline float mlpk_c_log2_f32(float x) { return (float)mlpk_c_log2_f64(x); }
static inline float mlpk_c_log10_f32(float x) { return (float)mlpk_c_log10_f64(x); }
static inline float mlpk_c_atan2_f32(float y, float x) { return (float)mlpk_c_atan2_f64(y, x); }
static inline float mlpk_c_hypot_f32(float x, float y) { return (float)mlpk_c_hypot_f64(x, y); }

#define signbit mlpk_c_signbit
#define isnan mlpk_c_isnan
#define isinf mlpk_c_isinf
#define isfinite mlpk_c_isfinite
#define exp mlpk_exp_f64
#define expf mlpk_exp_f32
#define expm1 mlpk_expm1_f64
#define expm1f mlpk_expm1_f32
#define log mlpk_log_f64
#define logf mlpk_log_f32
#define log1p mlpk_log1p_f64
#define log1pf mlpk_log1p_f32
#define tanh mlpk_tanh_f64
#define tanhf mlpk_tanh_f32
#define erf mlpk_erf_f64
#define erff mlpk_erf_f32
#define sin mlpk_sin_f64
#define sinf mlpk_sin_f32
#define cos mlpk_cos_f64
#define cosf mlpk_cos_f32
#define atan mlpk_atan_f64
#define atanf mlpk_atan_f32
#define pow mlpk_pow_f64
#define powf mlpk_pow_f32
#define sqrt mlpk_sqrt_f64
#define sqrtf mlpk_sqrt_f32
#define floor mlpk_floor_f64
#define floorf mlpk_floor_f32
#define ceil mlpk_ceil_f64
#define ceilf mlpk_ceil_f32
#define fabs mlpk_abs_f64
#define fabsf mlpk_abs_f32
#define fmod mlpk_rem_f64
#define fmodf mlpk_rem_f32
#define rint mlpk_round_f64
#define rintf mlpk_round_f32
#define nearbyint mlpk_round_f64
#define nearbyintf mlpk_round_f32
#define exp2 mlpk_c_exp2_f64
#define exp2f mlpk_c_exp2_f32
#define log2 mlpk_c_log2_f64
#define log2f mlpk_c_log2_f32
#define log10 mlpk_c_log10_f64
#define log10f mlpk_c_log10_f32
#define tan mlpk_c_tan_f64
#define tanf mlpk_c_tan_f32
#define atan2 mlpk_c_atan2_f64
#define atan2f mlpk_c_atan2_f32
#define hypot mlpk_c_hypot_f64
#define hypotf mlpk_c_hypot_f32
#define trunc mlpk_c_trunc_f64
#define truncf mlpk_c_trunc_f32
#define round mlpk_c_round_f64
#define roundf mlpk_c_round_f32
#define lround mlpk_c_lround_f64
#define lroundf mlpk_c_lround_f32
#define lrint mlpk_c_lrint_f64
#define lrintf mlpk_c_lrint_f32
#define fmin mlpk_c_fmin_f64
#define fminf mlpk_c_fmin_f32
#define fmax mlpk_c_fmax_f64
#define fmaxf mlpk_c_fmax_f32
#define copysign mlpk_c_copysign_f64
#define copysignf mlpk_c_copysign_f32

#endif
