/* The vector operations of quantised kernels, on an mlpk_vi of at least four lanes. A lane is one output
   channel. It holds a sum, or a word of four bytes or two 16-bit halves that are multiplied into one.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_QUANTIZED_H
#define MLPK_QUANTIZED_H

#include <stdint.h>

#include "mlpk_vector_math.h"

typedef int16_t mlpk_vhalves __attribute__((vector_size(4 * MLPK_LANES)));
typedef uint64_t mlpk_vdoubles __attribute__((vector_size(4 * MLPK_LANES)));
typedef int64_t mlpk_vwide __attribute__((vector_size(8 * MLPK_LANES)));
typedef uint8_t mlpk_vbytes __attribute__((vector_size(MLPK_LANES)));
typedef uint8_t mlpk_vbytes2 __attribute__((vector_size(2 * MLPK_LANES)));

/* ---- Memory, at any alignment */

MLPK_INLINE mlpk_vi mlpk_qsplat(int32_t x) { return (mlpk_vi){0} + x; }

MLPK_INLINE mlpk_vi mlpk_qload(const void* p) {
  mlpk_vi v;
  __builtin_memcpy(&v, p, sizeof v);
  return v;
}

MLPK_INLINE mlpk_vi mlpk_qbroadcast(const void* p) {
  int32_t word;
  __builtin_memcpy(&word, p, sizeof word);
  return mlpk_qsplat(word);
}

/* One unsigned byte to each of the first `count` lanes. */
MLPK_INLINE mlpk_vi mlpk_qload_bytes(const void* p, int64_t count) {
  mlpk_vbytes bytes = {0};
  __builtin_memcpy(&bytes, p, (uintptr_t)count);
  return __builtin_convertvector(bytes, mlpk_vi);
}

MLPK_INLINE void mlpk_qstore(void* p, mlpk_vi v, int64_t count) {
  __builtin_memcpy(p, &v, 4 * (uintptr_t)count);
}

MLPK_INLINE mlpk_vi mlpk_qchoose(mlpk_vi mask, mlpk_vi yes, mlpk_vi no) {
  return (yes & mask) | (no & ~mask);
}

MLPK_INLINE void mlpk_qstore_bytes(void* p, mlpk_vi v, int32_t low, int32_t high, int64_t count) {
  v = mlpk_qchoose(v < low, mlpk_qsplat(low), v);
  v = mlpk_qchoose(v > high, mlpk_qsplat(high), v);
  const mlpk_vbytes bytes = __builtin_convertvector(v, mlpk_vbytes);
  __builtin_memcpy(p, &bytes, (uintptr_t)count);
}

/* ---- Staging: input bytes, each XORed with `flip`, as unsigned elements of `size` 1 or 2 */

MLPK_INLINE void mlpk_qstage_vector(uint8_t* to, const uint8_t* from, int32_t flip, int size) {
  if (size == 1) {
    mlpk_qstore(to, mlpk_qload(from) ^ (int32_t)((uint32_t)flip * 0x01010101U), MLPK_LANES);
  } else {
    mlpk_vbytes2 bytes;
    __builtin_memcpy(&bytes, from, sizeof bytes);
    mlpk_qstore(to, (mlpk_vi) __builtin_convertvector(bytes, mlpk_vhalves) ^ (flip * 0x00010001), MLPK_LANES);
  }
}

MLPK_INLINE void mlpk_qstage(uint8_t* to, const void* from, int64_t count, int32_t flip, int size) {
  const uint8_t* bytes = (const uint8_t*)from;
  const int64_t step = 4 * MLPK_LANES / size;
  if (count >= step) {
    for (int64_t i = 0; i + step < count; i += step) mlpk_qstage_vector(to + i * size, bytes + i, flip, size);
    mlpk_qstage_vector(to + (count - step) * size, bytes + count - step, flip, size);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    const uint16_t element = (uint16_t)(bytes[i] ^ flip);
    if (size == 1) to[i] = (uint8_t)element;
    if (size == 2) __builtin_memcpy(to + 2 * i, &element, 2);
  }
}

/* May write up to a vector past the end. */
MLPK_INLINE void mlpk_qfill(uint8_t* to, int64_t count, int32_t element, int size) {
  const mlpk_vi v = mlpk_qsplat((int32_t)((uint32_t)element * (size == 1 ? 0x01010101U : 0x00010001U)));
  for (int64_t i = 0; i < count * size; i += (int64_t)4 * MLPK_LANES) mlpk_qstore(to + i, v, MLPK_LANES);
}

/* Moves the fields of each word up by `bits`, and puts `newest` in the lowest. */
MLPK_INLINE mlpk_vi mlpk_qpush(mlpk_vi words, mlpk_vi newest, int bits) {
  return (mlpk_vi)((mlpk_vu)words << bits) | newest;
}

/* ---- Products. Sums wrap, and nothing saturates. */

MLPK_INLINE mlpk_vi mlpk_qadd(mlpk_vi a, mlpk_vi b) { return (mlpk_vi)((mlpk_vu)a + (mlpk_vu)b); }
MLPK_INLINE mlpk_vi mlpk_qshift_left(mlpk_vi v, mlpk_vi count) {
  return (mlpk_vi)((mlpk_vu)v << (mlpk_vu)count);
}

/* The signed field of `bits` that starts at bit `first` of each word. */
MLPK_INLINE mlpk_vi mlpk_qfield(mlpk_vi words, int first, int bits) {
  return (mlpk_vi)((mlpk_vu)words << (32 - first - bits)) >> (32 - bits);
}

/* Bytes 0 and 1 of each word, or for `half` 1 bytes 2 and 3, as signed halves. */
MLPK_INLINE mlpk_vi mlpk_qpairs(mlpk_vi words, int half) {
#if defined(MLPK_AVX2) || (defined(MLPK_AVX512) && defined(__AVX512BW__))
#define MLPK_X(lane) 0x01000000 + (lane) % 4 * 0x04000400
  const mlpk_vi order = (mlpk_vi){MLPK_EACH_LANE(MLPK_X)} + half * 0x02000200;
#undef MLPK_X
  mlpk_vhalves high;
  __asm__("vpshufb %2, %1, %0" : "=v"(high) : "v"(words), "v"(order));
#else
  const mlpk_vu low = (mlpk_vu)words >> (16 * half);
  const mlpk_vhalves high = (mlpk_vhalves)(((low << 8) & 0xffff) | (low << 16 & 0xff000000));
#endif
  return (mlpk_vi)(high >> 8);
}

MLPK_INLINE mlpk_vi mlpk_qdot_halves(mlpk_vi sums, mlpk_vi x, mlpk_vi weights) {
#if defined(MLPK_AVX2) || (defined(MLPK_AVX512) && defined(__AVX512BW__))
  /* As one statement, so that a compiler cannot put off the additions and run out of registers. */
  mlpk_vi products;
  __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(x), "v"(weights));
  return sums;
#elif defined(MLPK_SSE2)
  return mlpk_qadd(sums, (mlpk_vi)__builtin_ia32_pmaddwd128((mlpk_vhalves)x, (mlpk_vhalves)weights));
#elif defined(__wasm_simd128__) && MLPK_LANES == 4
  return mlpk_qadd(sums, __builtin_wasm_dot_s_i32x4_i16x8((mlpk_vhalves)x, (mlpk_vhalves)weights));
#elif defined(MLPK_NEON)
  mlpk_vi low;
  mlpk_vi high;
  __asm__("smull %0.4s, %2.4h, %3.4h\n\tsmull2 %1.4s, %2.8h, %3.8h\n\taddp %0.4s, %0.4s, %1.4s"
          : "=&w"(low), "=w"(high)
          : "w"(x), "w"(weights));
  return mlpk_qadd(sums, low);
#else
  for (int first = 0; first < 32; first += 16)
    sums = mlpk_qadd(sums, mlpk_qfield(x, first, 16) * mlpk_qfield(weights, first, 16));
  return sums;
#endif
}

MLPK_INLINE mlpk_vi mlpk_qdot_unsigned(mlpk_vi sums, mlpk_vi x, mlpk_vi weights) {
#if defined(MLPK_AVX512) && defined(__AVX512VNNI__)
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(weights));
#else
  for (int first = 0; first < 32; first += 8)
    sums = mlpk_qadd(sums, (x >> first & 255) * mlpk_qfield(weights, first, 8));
#endif
  return sums;
}

MLPK_INLINE mlpk_vi mlpk_qdot_signed(mlpk_vi sums, mlpk_vi x, mlpk_vi weights) {
#if defined(MLPK_NEON) && defined(__ARM_FEATURE_DOTPROD)
  __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(x), "w"(weights));
#else
  for (int first = 0; first < 32; first += 8)
    sums = mlpk_qadd(sums, mlpk_qfield(x, first, 8) * mlpk_qfield(weights, first, 8));
#endif
  return sums;
}

/* ---- Two-step rounding. Mantissas are not negative. */

/* (x * mantissa + 2^30) >> bits, where `bits` is 31 or 32. */
MLPK_INLINE mlpk_vi mlpk_qhigh(mlpk_vi x, mlpk_vi mantissa, int bits) {
#if defined(MLPK_AVX2) || defined(MLPK_AVX512)
  mlpk_vdoubles even;
  mlpk_vdoubles odd;
  __asm__("vpmuldq %2, %1, %0" : "=v"(even) : "v"(x), "v"(mantissa));
  __asm__("vpmuldq %2, %1, %0" : "=v"(odd) : "v"((mlpk_vdoubles)x >> 32), "v"((mlpk_vdoubles)mantissa >> 32));
  even = (even + (1 << 30)) << (32 - bits);
  odd = (odd + (1 << 30)) << (32 - bits);
#define MLPK_X(lane) ((lane) % 2 ? MLPK_LANES + (lane) : (lane) + 1)
  return __builtin_shufflevector((mlpk_vi)even, (mlpk_vi)odd, MLPK_EACH_LANE(MLPK_X));
#undef MLPK_X
#elif defined(MLPK_NEON)
  __asm__("sqrdmulh %0.4s, %1.4s, %2.4s" : "=w"(x) : "w"(x), "w"(mantissa));
  return x >> (bits - 31);
#else
  const mlpk_vwide product =
      __builtin_convertvector(x, mlpk_vwide) * __builtin_convertvector(mantissa, mlpk_vwide);
  return __builtin_convertvector((product + (1 << 30)) >> bits, mlpk_vi);
#endif
}

/* Each of these scales by mantissa / 2^31, divides by 2^shift and adds `zero`. */
MLPK_INLINE mlpk_vi mlpk_qscale(mlpk_vi x, mlpk_vi mantissa, mlpk_vi shift, int32_t zero) {
  const mlpk_vi high = mlpk_qhigh(x, mantissa, 31);
  const mlpk_vi mask = ~mlpk_qshift_left(mlpk_qsplat(-1), shift);
  return mlpk_qadd((high >> shift) - ((high & mask) > (mask >> 1) - (high >> 31)), mlpk_qsplat(zero));
}

/* For shifts of at least 1. A tie moves away from zero because a negative number is first made 1 less. */
MLPK_INLINE mlpk_vi mlpk_qscale_down(mlpk_vi x, mlpk_vi mantissa, mlpk_vi shift_less_1, int32_t zero) {
  return ((((mlpk_qhigh(x, mantissa, 31) + (x >> 31)) >> shift_less_1) + 1) >> 1) + zero;
}

/* For shifts of at least 2, where all that is negative is then clamped to `zero` or above. */
MLPK_INLINE mlpk_vi mlpk_qscale_rectified(mlpk_vi x, mlpk_vi mantissa, mlpk_vi shift_less_2, int32_t zero) {
  return ((mlpk_qhigh(x, mantissa, 32) >> shift_less_2) + (2 * zero + 1)) >> 1;
}

/* ---- Rounding to nearest even */

MLPK_INLINE mlpk_vi mlpk_qround(mlpk_vf steps, int32_t zero) {
  const float magic = 12582912.0F; /* 1.5 * 2^23: sums with it have no fraction */
  steps = mlpk_vat_most(mlpk_vat_least(steps, mlpk_vsplat(-512)), mlpk_vsplat(512));
  return mlpk_vbits(steps + magic) + (zero - 0x4b400000);
}

#endif
