/* mlpk_f32_from_S and mlpk_S_from_f64 for each float type S of 16 bits and fewer.

   Encoding rounds to nearest, ties to even. A value past the largest finite one becomes that one if
   `saturate` is set or the type has nothing else, and otherwise infinity or, without one, NaN.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_MINIFLOAT_H
#define MLPK_MINIFLOAT_H

#include "mlpk_float.h"

/* `largest`, `overflow` and `nan` are codes without the sign bit, except that a type which spends negative
   zero on NaN has the sign bit alone for the last two. */
typedef struct mlpk_minifloat {
  int mantissa_bits, bias;
  uint32_t sign, largest, overflow, nan;
} mlpk_minifloat;

static inline float mlpk_decode(uint32_t bits, mlpk_minifloat type) {
  const uint32_t code = bits & (type.sign - 1);
  const float step = mlpk_f32_from_bits((uint32_t)(128 - type.bias - type.mantissa_bits) << 23);
  uint32_t result = (code << (23 - type.mantissa_bits)) + ((uint32_t)(127 - type.bias) << 23);
  if (code >> type.mantissa_bits == 0) result = mlpk_bits_from_f32((float)(int32_t)code * step);
  if (code > type.largest) result = code == type.overflow && code != type.nan ? 0x7f800000 : 0x7fc00000;
  if (bits == type.sign && type.overflow == type.sign) result = 0x7fc00000;
  return mlpk_f32_from_bits(result | (bits & type.sign ? 0x80000000 : 0));
}

/* Adding a power of two whose last digit is the type's step at x does the rounding, and leaves the number
   of steps in the low bits of the sum. */
static inline uint32_t mlpk_encode(double x, int saturate, mlpk_minifloat type) {
  const double magnitude = mlpk_abs_f64(x) < 0x1p200 ? mlpk_abs_f64(x) : 0x1p200;
  const int biased = (int)(mlpk_bits_from_f64(magnitude) >> 52) - 1023 + type.bias;
  const int exponent = biased > 1 ? biased : 1;
  const double sum = magnitude + mlpk_power_of_two(exponent - type.bias - type.mantissa_bits + 52);
  uint32_t code = ((uint32_t)(exponent - 1) << type.mantissa_bits) + (uint32_t)mlpk_bits_from_f64(sum);
  if (code > type.largest) code = saturate ? type.largest : type.overflow;
  if (x != x) code = type.nan;
  if (code == 0 && type.overflow == type.sign) return 0;
  return code | (mlpk_bits_from_f64(x) >> 63 ? type.sign : 0);
}

#define MLPK_ENCODER(name, T, ...)                                     \
  static inline T mlpk_##name##_from_f64(double x, int saturate) {     \
    return (T)mlpk_encode(x, saturate, (mlpk_minifloat){__VA_ARGS__}); \
  }

#define MLPK_MINIFLOAT(name, T, ...)                         \
  MLPK_ENCODER(name, T, __VA_ARGS__)                         \
  static inline float mlpk_f32_from_##name(T bits) {         \
    return mlpk_decode(bits, (mlpk_minifloat){__VA_ARGS__}); \
  }

#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FP) && (__ARM_FP & 2)
MLPK_ENCODER(f16, uint16_t, 10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00)
static inline float mlpk_f32_from_f16(uint16_t bits) {
  float x = mlpk_f32_from_bits(bits);
  __asm__("vcvtb.f32.f16 %0, %0" : "+t"(x));
  return x;
}
#else
MLPK_MINIFLOAT(f16, uint16_t, 10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00)
#endif
MLPK_MINIFLOAT(f8e4m3fn, uint8_t, 3, 7, 0x80, 0x7e, 0x7f, 0x7f)
MLPK_MINIFLOAT(f8e4m3fnuz, uint8_t, 3, 8, 0x80, 0x7f, 0x80, 0x80)
MLPK_MINIFLOAT(f8e5m2, uint8_t, 2, 15, 0x80, 0x7b, 0x7c, 0x7e)
MLPK_MINIFLOAT(f8e5m2fnuz, uint8_t, 2, 16, 0x80, 0x7f, 0x80, 0x80)
MLPK_MINIFLOAT(f4e2m1, uint8_t, 1, 1, 0x8, 0x7, 0x7, 0x8)
MLPK_ENCODER(bf16, uint16_t, 7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0)

static inline float mlpk_f32_from_bf16(uint16_t bits) { return mlpk_f32_from_bits((uint32_t)bits << 16); }

/* E8M0 is a bare exponent: no sign, no zero, and 0xff for NaN. Ties round up. */
static inline float mlpk_f32_from_f8e8m0(uint8_t bits) {
  return mlpk_f32_from_bits((uint32_t)bits << 23 | (bits == 0 || bits == 0xff ? 0x400000 : 0));
}

static inline uint8_t mlpk_f8e8m0_from_f64(double x, int saturate) {
  if (!(x > 0)) return x == 0 && saturate ? 0 : 0xff;
  const int code = (int)(((mlpk_bits_from_f64(x) >> 51) + 1) >> 1) - 1023 + 127;
  return (uint8_t)(code < 0 ? 0 : code < 0xff ? code : saturate ? 0xfe : 0xff);
}

#endif
