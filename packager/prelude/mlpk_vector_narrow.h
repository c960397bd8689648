/* Conversions between floats and what has 16 bits or fewer. In a vector, a 16-bit float is its bits in an
   mlpk_vi. SPDX-License-Identifier: 0BSD */
#ifndef MLPK_VECTOR_NARROW_H
#define MLPK_VECTOR_NARROW_H

#include "mlpk_scalar.h"
#include "mlpk_vector_integer.h"

/* 1.5 * 2^23: a sum with it has no fraction, and the whole number in its low bits. */
#define MLPK_WHOLE 12582912.0F
#define MLPK_WHOLE_BITS 0x4b400000

/* round(steps) + zero, within the bounds. NaN gives 0. */
MLPK_INLINE int32_t mlpk_quantize(float steps, int32_t zero, int32_t low, int32_t high) {
  const uint32_t above = mlpk_bits_from_f32(steps + MLPK_WHOLE) - (uint32_t)(MLPK_WHOLE_BITS + low - zero);
  if (MLPK_RARELY(above > (uint32_t)(high - low))) return steps != steps ? 0 : steps < 0 ? low : high;
  return (int32_t)above + low;
}

/* The bfloat16 at bit `first` of a word. */
MLPK_INLINE float mlpk_bfloat_in(int32_t word, int64_t first) {
  return mlpk_f32_from_bits((uint32_t)word << (16 - first) & 0xffff0000U);
}

#if MLPK_LANES > 1

MLPK_INLINE mlpk_vf mlpk_vclamp(mlpk_vf x, int32_t low, int32_t high) {
  mlpk_vf clamped = mlpk_vat_most(mlpk_vat_least(x, mlpk_vsplat((float)low)), mlpk_vsplat((float)high));
#if defined(MLPK_AVX512)
  /* Or Clang folds the bound into what follows, as a slower comparison and mask. */
  __asm__("" : "+v"(clamped));
#endif
  return clamped;
}

/* As mlpk_quantize, for what is not NaN. */
MLPK_INLINE mlpk_vi mlpk_vquantize_number(mlpk_vf steps, int32_t zero, int32_t low, int32_t high) {
  const mlpk_vi rounded = mlpk_vbits(mlpk_vclamp(steps, low - zero, high - zero) + MLPK_WHOLE);
  return mlpk_vadd_i32(rounded, mlpk_vsplat_i32(zero - MLPK_WHOLE_BITS));
}

MLPK_INLINE mlpk_vi mlpk_vquantize(mlpk_vf steps, int32_t zero, int32_t low, int32_t high) {
  return mlpk_vquantize_number(steps, zero, low, high) & mlpk_veq(steps, steps);
}

MLPK_INLINE mlpk_vi mlpk_vtruncate(mlpk_vf x, int32_t low, int32_t high) {
  return __builtin_convertvector(mlpk_vclamp(mlpk_vfrom_bits(mlpk_vbits(x) & mlpk_veq(x, x)), low, high),
                                 mlpk_vi);
}

MLPK_INLINE mlpk_vi mlpk_vi32_from_f32(mlpk_vf x) {
  const mlpk_vi is_too_large = mlpk_vle(mlpk_vsplat(0x1p31f), x);
#if defined(MLPK_AVX2)
  /* The instruction gives INT32_MIN for all that does not fit. */
  mlpk_vi whole;
  __asm__("vcvttps2dq %1, %0" : "=x"(whole) : "x"(x));
  return (whole ^ is_too_large) & mlpk_veq(x, x);
#else
  /* The largest float below 2^31 lacks only its last seven bits. */
  return mlpk_vtruncate(x, INT32_MIN, INT32_MAX - 127) | (is_too_large & 127);
#endif
}

/* The entry for the low byte of each lane, in the lane's high byte. The other bytes are of no use. */
MLPK_INLINE mlpk_vi mlpk_vlookup(const void* table, mlpk_vi bytes) {
#if defined(MLPK_AVX512)
  const int32_t* const words = (const int32_t*)table;
  mlpk_vi low = bytes >> 2;
  mlpk_vi high = low;
  __asm__("vpermi2d %2, %1, %0" : "+v"(low) : "v"(mlpk_vload_i32(words)), "v"(mlpk_vload_i32(words + 16)));
  __asm__("vpermi2d %2, %1, %0"
          : "+v"(high)
          : "v"(mlpk_vload_i32(words + 32)), "v"(mlpk_vload_i32(words + 48)));
  return (mlpk_vi)((mlpk_vu)mlpk_vchoose_i32((bytes & 128) == 0, low, high) << (~(mlpk_vu)bytes << 3 & 24));
#else
#define MLPK_X(lane) ((const uint8_t*)table)[bytes[lane] & 255]
  return (mlpk_vi)((mlpk_vu){MLPK_EACH_LANE(MLPK_X)} << 24);
#undef MLPK_X
#endif
}

MLPK_INLINE mlpk_vf mlpk_vbfloat_in(mlpk_vi words, int64_t first) {
  return (mlpk_vf)((mlpk_vu)words << (uint32_t)(16 - first) & 0xffff0000U);
}

MLPK_INLINE mlpk_vf mlpk_vf32_from_bf16(mlpk_vi bits) { return mlpk_vbfloat_in(bits, 0); }

MLPK_INLINE mlpk_vi mlpk_vbf16_from_f32(mlpk_vf x) {
  const mlpk_vu bits = (mlpk_vu)x;
  const mlpk_vu nearest = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return mlpk_vchoose_i32(mlpk_veq(x, x), (mlpk_vi)nearest, (mlpk_vi)((bits >> 16 & 0x8000) | 0x7fc0));
}

#if defined(MLPK_AVX512) || (defined(MLPK_AVX2) && defined(__F16C__))
#define MLPK_F16C 1
#endif

typedef uint16_t mlpk_v16 __attribute__((vector_size(2 * MLPK_LANES)));

MLPK_INLINE mlpk_vf mlpk_vf32_from_f16(mlpk_vi bits) {
#if defined(MLPK_F16C) || defined(MLPK_NEON)
  const mlpk_v16 halves = __builtin_convertvector(bits, mlpk_v16);
  mlpk_vf x;
#if defined(MLPK_F16C)
  __asm__("vcvtph2ps %1, %0" : "=v"(x) : "v"(halves));
#else
  __asm__("fcvtl %0.4s, %1.4h" : "=w"(x) : "w"(halves));
#endif
  return x;
#else
  /* With its exponent moved, a normal number is right. Nothing here is denormal, since the caller may flush
   * those. */
  const mlpk_vi size = bits & 0x7fff;
  const mlpk_vi is_small = (size - 0x400) >> 31;
  const mlpk_vi moved = ((size << 13) + (112 << 23)) | ((0x7bff - size) >> 31 & 0x7f800000);
  const mlpk_vf x = mlpk_vselect(is_small, mlpk_vfrom_int(size) * 0x1p-24F, mlpk_vfrom_bits(moved));
  return (mlpk_vf)((mlpk_vu)x | ((mlpk_vu)bits & 0x8000) << 16);
#endif
}

MLPK_INLINE mlpk_vi mlpk_vf16_from_f32(mlpk_vf x) {
  mlpk_v16 halves;
#if defined(MLPK_F16C)
  __asm__("vcvtps2ph $0, %1, %0" : "=v"(halves) : "v"(x));
#elif defined(MLPK_NEON)
  __asm__("fcvtn %0.4h, %1.4s" : "=w"(halves) : "w"(x));
#else
#define MLPK_X(lane) mlpk_f16_from_f64(x[lane], 0)
  halves = (mlpk_v16){MLPK_EACH_LANE(MLPK_X)};
#undef MLPK_X
#endif
  return __builtin_convertvector(halves, mlpk_vi);
}

#endif

#endif
