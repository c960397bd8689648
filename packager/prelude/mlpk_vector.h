/* Vectors of MLPK_LANES floats (mlpk_vf) and of as many 32-bit integers (mlpk_vi). A mask is an mlpk_vi
   with each lane 0 or -1. With one lane they are plain scalars. +, -, * and / work on both forms.

   The including file defines MLPK_LANES. Each instruction-set path has a plain fallback, so a file
   written for one CPU still compiles, and gives the same results up to rounding, on any other.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_VECTOR_H
#define MLPK_VECTOR_H

#include <stdint.h>

#include "mlpk_scalar.h"

#if defined(__GNUC__)
#define MLPK_INLINE static inline __attribute__((always_inline, unused))
#else
#define MLPK_INLINE static inline
#endif

#if defined(__GNUC__)
#define MLPK_RARELY(condition) __builtin_expect(condition, 0)
#else
#define MLPK_RARELY(condition) (condition)
#endif

/* Asks for the cache line `bytes` past `base`, which need not exist. */
MLPK_INLINE void mlpk_prefetch(const void* base, int64_t bytes) {
#if defined(__GNUC__)
  __builtin_prefetch((const void*)((uintptr_t)base + (uintptr_t)bytes), 0,
                     2); /* NOLINT(performance-no-int-to-ptr) */
#else
  (void)base, (void)bytes;
#endif
}

#if MLPK_LANES == 1

typedef float mlpk_vf;
typedef int32_t mlpk_vi;

MLPK_INLINE mlpk_vf mlpk_vsplat(float x) { return x; }
MLPK_INLINE mlpk_vf mlpk_vload(const float* p) { return *p; }
MLPK_INLINE void mlpk_vstore(float* p, mlpk_vf v) { *p = v; }
MLPK_INLINE float mlpk_vlane(mlpk_vf v, int64_t lane) { return (void)lane, v; }
MLPK_INLINE mlpk_vi mlpk_vfirst(int64_t count) { return -(count > 0); }
MLPK_INLINE mlpk_vi mlpk_vbits(mlpk_vf v) { return (mlpk_vi)mlpk_bits_from_f32(v); }
MLPK_INLINE mlpk_vf mlpk_vfrom_bits(mlpk_vi v) { return mlpk_f32_from_bits((uint32_t)v); }
MLPK_INLINE mlpk_vf mlpk_vfrom_int(mlpk_vi v) { return (float)v; }
MLPK_INLINE mlpk_vi mlpk_veq(mlpk_vf a, mlpk_vf b) { return -(a == b); }
MLPK_INLINE mlpk_vi mlpk_vlt(mlpk_vf a, mlpk_vf b) { return -(a < b); }
MLPK_INLINE mlpk_vi mlpk_vle(mlpk_vf a, mlpk_vf b) { return -(a <= b); }

#else

/* Without the instruction set, wide vectors would be passed differently. All of this is inlined. */
#pragma GCC diagnostic ignored "-Wpsabi"

typedef float mlpk_vf __attribute__((vector_size(4 * MLPK_LANES)));
typedef int32_t mlpk_vi __attribute__((vector_size(4 * MLPK_LANES)));
typedef float mlpk_vf_unaligned __attribute__((vector_size(4 * MLPK_LANES), aligned(4), may_alias));

#if MLPK_LANES == 16
#define MLPK_EACH_LANE(f) \
  f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#elif MLPK_LANES == 8
#define MLPK_EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define MLPK_EACH_LANE(f) f(0), f(1), f(2), f(3)
#endif

#if MLPK_LANES == 16 && defined(__AVX512F__)
#define MLPK_AVX512 1
#define MLPK_ROUND_AS_SET 4 /* the rounding argument that means "no override" */
#elif MLPK_LANES == 8 && defined(__AVX2__) && defined(__FMA__)
#define MLPK_AVX2 1
#elif MLPK_LANES == 4 && defined(__SSE2__)
#define MLPK_SSE2 1
#elif MLPK_LANES == 4 && defined(__aarch64__)
#define MLPK_NEON 1
#endif

MLPK_INLINE mlpk_vf mlpk_vsplat(float x) {
#define MLPK_X(lane) x
  return (mlpk_vf){MLPK_EACH_LANE(MLPK_X)};
#undef MLPK_X
}
MLPK_INLINE mlpk_vf mlpk_vload(const float* p) { return *(const mlpk_vf_unaligned*)p; }
MLPK_INLINE void mlpk_vstore(float* p, mlpk_vf v) { *(mlpk_vf_unaligned*)p = v; }
MLPK_INLINE float mlpk_vlane(mlpk_vf v, int64_t lane) { return v[lane]; }
MLPK_INLINE mlpk_vi mlpk_vbits(mlpk_vf v) { return (mlpk_vi)v; }
MLPK_INLINE mlpk_vf mlpk_vfrom_bits(mlpk_vi v) { return (mlpk_vf)v; }
MLPK_INLINE mlpk_vf mlpk_vfrom_int(mlpk_vi v) { return __builtin_convertvector(v, mlpk_vf); }

/* GCC 12 makes wrong Helium predicates of vector comparisons: of floats it keeps only the first lane, and of
   constants it sets every lane. Comparing lane by lane makes none. */
#if defined(__ARM_FEATURE_MVE) && !defined(__clang__)
#define MLPK_COMPARE(is) \
  (mlpk_vi) { -(a[0] is b[0]), -(a[1] is b[1]), -(a[2] is b[2]), -(a[3] is b[3]) }
#else
#define MLPK_COMPARE(is) (a is b)
#endif
MLPK_INLINE mlpk_vi mlpk_veq(mlpk_vf a, mlpk_vf b) { return MLPK_COMPARE(==); }
MLPK_INLINE mlpk_vi mlpk_vlt(mlpk_vf a, mlpk_vf b) { return MLPK_COMPARE(<); }
MLPK_INLINE mlpk_vi mlpk_vle(mlpk_vf a, mlpk_vf b) { return MLPK_COMPARE(<=); }

/* The mask of the first `count` lanes. */
MLPK_INLINE mlpk_vi mlpk_vfirst(int64_t count) {
  const mlpk_vi a = {MLPK_EACH_LANE(+)};
  const mlpk_vi b = (mlpk_vi){0} + (int32_t)count;
  return MLPK_COMPARE(<);
}

#endif

/* The first `count` lanes, from 0 to MLPK_LANES, touching no other memory. The rest load as zeros. */
MLPK_INLINE mlpk_vf mlpk_vload_first(const float* p, int64_t count) {
#if defined(MLPK_AVX512)
  return __builtin_ia32_loadups512_mask(p, mlpk_vsplat(0), (uint16_t)((1U << count) - 1));
#elif defined(MLPK_AVX2)
  return __builtin_ia32_maskloadps256((const mlpk_vf*)p, mlpk_vfirst(count));
#else
  float lanes[MLPK_LANES];
  for (int i = 0; i < MLPK_LANES; ++i) lanes[i] = i < count ? p[i] : 0;
  return mlpk_vload(lanes);
#endif
}

MLPK_INLINE void mlpk_vstore_first(float* p, mlpk_vf v, int64_t count) {
#if defined(MLPK_AVX512)
  __builtin_ia32_storeups512_mask(p, v, (uint16_t)((1U << count) - 1));
#elif defined(MLPK_AVX2)
  /* A masked store takes AMD's processors tens of cycles. */
  if (__builtin_constant_p(count) && count >= 0 && count <= MLPK_LANES) {
    __builtin_memcpy(p, &v, (uint64_t)count * sizeof(float));
  } else {
    __builtin_ia32_maskstoreps256((mlpk_vf*)p, mlpk_vfirst(count), v);
  }
#else
  for (int i = 0; i < MLPK_LANES; ++i) {
    if (i < count) p[i] = mlpk_vlane(v, i);
  }
#endif
}

MLPK_INLINE int mlpk_vany(mlpk_vi mask) {
#if defined(MLPK_AVX512)
  return __builtin_ia32_cmpd512_mask(mask, mlpk_vbits(mlpk_vsplat(0)), 4 /* not equal */, 0xffff) != 0;
#elif defined(MLPK_AVX2)
  return __builtin_ia32_movmskps256(mlpk_vfrom_bits(mask)) != 0;
#elif defined(MLPK_SSE2)
  return __builtin_ia32_movmskps(mlpk_vfrom_bits(mask)) != 0;
#elif MLPK_LANES == 1
  return mask != 0;
#else
  int32_t any = 0;
  for (int i = 0; i < MLPK_LANES; ++i) any |= mask[i];
  return any != 0;
#endif
}

MLPK_INLINE mlpk_vf mlpk_vselect(mlpk_vi mask, mlpk_vf yes, mlpk_vf no) {
  return mlpk_vfrom_bits((mask & mlpk_vbits(yes)) | (~mask & mlpk_vbits(no)));
}

/* a * b + c, rounded once where the CPU can. */
MLPK_INLINE mlpk_vf mlpk_vfma(mlpk_vf a, mlpk_vf b, mlpk_vf c) {
#if defined(MLPK_AVX512)
  return __builtin_ia32_vfmaddps512_mask(a, b, c, 0xffff, MLPK_ROUND_AS_SET);
#elif defined(MLPK_AVX2)
  return __builtin_ia32_vfmaddps256(a, b, c);
#elif defined(MLPK_NEON) && defined(__clang__) && __clang_major__ >= 17
  return __builtin_elementwise_fma(a, b, c);
#elif defined(MLPK_NEON)
  __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(c) : "w"(a), "w"(b));
  return c;
#else
  return a * b + c;
#endif
}

/* These two give x where either operand is NaN, so they serve when `limit` cannot be one. */
MLPK_INLINE mlpk_vf mlpk_vat_least(mlpk_vf x, mlpk_vf limit) {
#if defined(MLPK_AVX2)
  return __builtin_ia32_maxps256(limit, x);
#elif defined(MLPK_SSE2)
  return __builtin_ia32_maxps(limit, x);
#else
  return mlpk_vselect(mlpk_vlt(x, limit), limit, x);
#endif
}

MLPK_INLINE mlpk_vf mlpk_vat_most(mlpk_vf x, mlpk_vf limit) {
#if defined(MLPK_AVX2)
  return __builtin_ia32_minps256(limit, x);
#elif defined(MLPK_SSE2)
  return __builtin_ia32_minps(limit, x);
#else
  return mlpk_vselect(mlpk_vlt(limit, x), limit, x);
#endif
}

/* NaN if either is. */
MLPK_INLINE mlpk_vf mlpk_vmax(mlpk_vf a, mlpk_vf b) {
  return mlpk_vselect(mlpk_veq(b, b), mlpk_vat_least(a, b), b);
}
MLPK_INLINE mlpk_vf mlpk_vmin(mlpk_vf a, mlpk_vf b) {
  return mlpk_vselect(mlpk_veq(b, b), mlpk_vat_most(a, b), b);
}

MLPK_INLINE mlpk_vf mlpk_vabs(mlpk_vf x) { return mlpk_vfrom_bits(mlpk_vbits(x) & INT32_MAX); }

/* `magnitude`, which has no sign bit, with that of `sign`. */
MLPK_INLINE mlpk_vf mlpk_vwith_sign(mlpk_vf magnitude, mlpk_vf sign) {
  return mlpk_vfrom_bits(mlpk_vbits(magnitude) | (mlpk_vbits(sign) & INT32_MIN));
}

MLPK_INLINE mlpk_vf mlpk_vsqrt(mlpk_vf x) {
#if defined(MLPK_AVX512) && defined(__clang__)
  return __builtin_ia32_sqrtps512(x, MLPK_ROUND_AS_SET);
#elif defined(MLPK_AVX512)
  return __builtin_ia32_sqrtps512_mask(x, x, -1, MLPK_ROUND_AS_SET);
#elif defined(MLPK_AVX2)
  return __builtin_ia32_sqrtps256(x);
#elif defined(MLPK_SSE2)
  return __builtin_ia32_sqrtps(x);
#elif defined(MLPK_NEON)
  __asm__("fsqrt %0.4s, %0.4s" : "+w"(x));
  return x;
#else
  float lanes[MLPK_LANES];
  for (int i = 0; i < MLPK_LANES; ++i) lanes[i] = mlpk_sqrt_f32(mlpk_vlane(x, i));
  return mlpk_vload(lanes);
#endif
}

/* Ties go to even. From 2^23 up every float is whole, so adding that much drops the fraction. */
MLPK_INLINE mlpk_vf mlpk_vround(mlpk_vf x) {
#if defined(MLPK_AVX512)
  __asm__("vrndscaleps $8, %1, %0" : "=v"(x) : "v"(x));
  return x;
#elif defined(MLPK_AVX2)
  return __builtin_ia32_roundps256(x, 8);
#elif defined(MLPK_NEON)
  __asm__("frintn %0.4s, %0.4s" : "+w"(x));
  return x;
#else
  const mlpk_vf whole = mlpk_vsplat(8388608.0F);
  const mlpk_vf size = mlpk_vabs(x);
  return mlpk_vselect(mlpk_vlt(size, whole), mlpk_vwith_sign(size + whole - whole, x), x);
#endif
}

MLPK_INLINE mlpk_vf mlpk_vfloor(mlpk_vf x) {
  const mlpk_vf nearest = mlpk_vround(x);
  return mlpk_vselect(mlpk_vlt(x, nearest), nearest - mlpk_vsplat(1), nearest);
}

MLPK_INLINE mlpk_vf mlpk_vceil(mlpk_vf x) { return -mlpk_vfloor(-x); }

/* Lane i of mlpk_vswapN(v) is lane i ^ N of v. Combining v with each of these in turn, for every N below
   MLPK_LANES, leaves the combination of all lanes in every lane. */
#if MLPK_LANES > 1
#if defined(__clang__) || __GNUC__ >= 12
#define MLPK_SHUFFLE(a, b, lane) __builtin_shufflevector(a, b, MLPK_EACH_LANE(lane))
#else
#define MLPK_SHUFFLE(a, b, lane) __builtin_shuffle(a, b, (mlpk_vi){MLPK_EACH_LANE(lane)})
#endif
#define MLPK_XOR1(lane) ((lane) ^ 1)
#define MLPK_XOR2(lane) ((lane) ^ 2)
#define MLPK_XOR4(lane) (((lane) ^ 4) % MLPK_LANES)
#define MLPK_XOR8(lane) (((lane) ^ 8) % MLPK_LANES)
MLPK_INLINE mlpk_vf mlpk_vswap1(mlpk_vf v) { return MLPK_SHUFFLE(v, v, MLPK_XOR1); }
MLPK_INLINE mlpk_vf mlpk_vswap2(mlpk_vf v) { return MLPK_SHUFFLE(v, v, MLPK_XOR2); }
MLPK_INLINE mlpk_vf mlpk_vswap4(mlpk_vf v) { return MLPK_SHUFFLE(v, v, MLPK_XOR4); }
MLPK_INLINE mlpk_vf mlpk_vswap8(mlpk_vf v) { return MLPK_SHUFFLE(v, v, MLPK_XOR8); }

/* p[0], p[2], p[4] and so on, touching nothing after the last. */
#define MLPK_EVEN_OVERLAPPED(lane) (2 * (lane) + ((lane) >= MLPK_LANES / 2))
MLPK_INLINE mlpk_vf mlpk_vload_even(const float* p) {
  return MLPK_SHUFFLE(mlpk_vload(p), mlpk_vload(p + MLPK_LANES - 1), MLPK_EVEN_OVERLAPPED);
}

/* The low or high halves of a and b, interleaved. log2(MLPK_LANES) rounds of these transpose a square. */
#define MLPK_ZIP_LOW(lane) ((lane) / 2 + (lane) % 2 * MLPK_LANES)
#define MLPK_ZIP_HIGH(lane) (MLPK_ZIP_LOW(lane) + MLPK_LANES / 2)
MLPK_INLINE mlpk_vf mlpk_vzip_low(mlpk_vf a, mlpk_vf b) { return MLPK_SHUFFLE(a, b, MLPK_ZIP_LOW); }
MLPK_INLINE mlpk_vf mlpk_vzip_high(mlpk_vf a, mlpk_vf b) { return MLPK_SHUFFLE(a, b, MLPK_ZIP_HIGH); }

/* The same within each four lanes, and on whole fours. Processors do these in one step each. */
#define MLPK_WITHIN_LOW(lane) ((lane) / 4 * 4 + (lane) % 4 / 2 + (lane) % 2 * MLPK_LANES)
#define MLPK_WITHIN_HIGH(lane) (MLPK_WITHIN_LOW(lane) + 2)
#define MLPK_FOURS_LOW(lane) ((lane) / 4 % 2 * MLPK_LANES + (lane) / 8 * 4 + (lane) % 4)
#define MLPK_FOURS_HIGH(lane) (MLPK_FOURS_LOW(lane) + MLPK_LANES / 2)
MLPK_INLINE mlpk_vf mlpk_vwithin_low(mlpk_vf a, mlpk_vf b) { return MLPK_SHUFFLE(a, b, MLPK_WITHIN_LOW); }
MLPK_INLINE mlpk_vf mlpk_vwithin_high(mlpk_vf a, mlpk_vf b) { return MLPK_SHUFFLE(a, b, MLPK_WITHIN_HIGH); }
MLPK_INLINE mlpk_vf mlpk_vfours_low(mlpk_vf a, mlpk_vf b) { return MLPK_SHUFFLE(a, b, MLPK_FOURS_LOW); }
MLPK_INLINE mlpk_vf mlpk_vfours_high(mlpk_vf a, mlpk_vf b) { return MLPK_SHUFFLE(a, b, MLPK_FOURS_HIGH); }
#endif

#endif
