/* The vector operations of quantised kernels, on an mlpk_vi of at least four lanes. A lane is one output
   channel. It holds a sum, or a word of four bytes or two 16-bit halves that are multiplied into one.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_QUANTIZED_H
#define MLPK_QUANTIZED_H

#include <stdint.h>

#include "mlpk_vector_math.h"

typedef int16_t mlpk_vhalves __attribute__((vector_size(4 * MLPK_LANES)));
typedef uint64_t mlpk_vdoubles __attribute__((vector_size(4 * MLPK_LANES)));
typedef uint8_t mlpk_vbytes2 __attribute__((vector_size(2 * MLPK_LANES)));

/* ---- Memory, at any alignment */

MLPK_INLINE mlpk_vi mlpk_qload(const void* p) {
  mlpk_vi v;
  __builtin_memcpy(&v, p, sizeof v);
  return v;
}

MLPK_INLINE void mlpk_qstore(void* p, mlpk_vi v) { __builtin_memcpy(p, &v, sizeof v); }

MLPK_INLINE mlpk_vi mlpk_qbroadcast(const void* p) {
  int32_t word;
  __builtin_memcpy(&word, p, sizeof word);
  return mlpk_vsplat_i32(word);
}

/* ---- Staging: input bytes, each XORed with `flip`, as unsigned elements of `size` 1 or 2 */

MLPK_INLINE void mlpk_qstage_vector(uint8_t* to, const uint8_t* from, int32_t flip, int size) {
  if (size == 1) {
    mlpk_qstore(to, mlpk_qload(from) ^ (int32_t)((uint32_t)flip * 0x01010101U));
  } else {
    mlpk_vbytes2 bytes;
    __builtin_memcpy(&bytes, from, sizeof bytes);
    mlpk_qstore(to, (mlpk_vi) __builtin_convertvector(bytes, mlpk_vhalves) ^ (flip * 0x00010001));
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
  const mlpk_vi v = mlpk_vsplat_i32((int32_t)((uint32_t)element * (size == 1 ? 0x01010101U : 0x00010001U)));
  for (int64_t i = 0; i < count * size; i += (int64_t)4 * MLPK_LANES) mlpk_qstore(to + i, v);
}

/* Moves the fields of each word up by `bits`, and puts `newest` in the lowest. */
MLPK_INLINE mlpk_vi mlpk_qpush(mlpk_vi words, mlpk_vi newest, int bits) {
  return (mlpk_vi)((mlpk_vu)words << bits) | newest;
}

/* ---- Products. Sums wrap, and nothing saturates. */

MLPK_INLINE mlpk_vi mlpk_qshift_left(mlpk_vi v, mlpk_vi count) {
  return (mlpk_vi)((mlpk_vu)v << (mlpk_vu)count);
}

/* The unsigned fields of `bits` that start at bit `first` of each byte. */
MLPK_INLINE mlpk_vi mlpk_qfields(mlpk_vi words, int first, int bits) {
  return (mlpk_vi)((mlpk_vu)words >> first & 0x01010101U * ((1U << bits) - 1));
}

/* Takes 8 off each byte, all of which are below 16. */
MLPK_INLINE mlpk_vi mlpk_qless_8(mlpk_vi words) {
  return (mlpk_vi)(((mlpk_vu)words + 0x78787878U) ^ 0x80808080U);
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
  return mlpk_vadd_i32(sums, (mlpk_vi)__builtin_ia32_pmaddwd128((mlpk_vhalves)x, (mlpk_vhalves)weights));
#elif defined(__wasm_simd128__) && MLPK_LANES == 4
  return mlpk_vadd_i32(sums, __builtin_wasm_dot_s_i32x4_i16x8((mlpk_vhalves)x, (mlpk_vhalves)weights));
#elif defined(MLPK_NEON)
  mlpk_vi low;
  mlpk_vi high;
  __asm__("smull %0.4s, %2.4h, %3.4h\n\tsmull2 %1.4s, %2.8h, %3.8h\n\taddp %0.4s, %0.4s, %1.4s"
          : "=&w"(low), "=w"(high)
          : "w"(x), "w"(weights));
  return mlpk_vadd_i32(sums, low);
#else
  for (int first = 0; first < 32; first += 16)
    sums = mlpk_vadd_i32(sums, mlpk_vfield(x, first, 16) * mlpk_vfield(weights, first, 16));
  return sums;
#endif
}

MLPK_INLINE mlpk_vi mlpk_qdot_unsigned(mlpk_vi sums, mlpk_vi x, mlpk_vi weights) {
#if defined(MLPK_AVX512) && defined(__AVX512VNNI__)
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(weights));
#elif defined(MLPK_AVX2) && defined(__AVXVNNI__)
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(x), "x"(weights));
#else
  for (int first = 0; first < 32; first += 8)
    sums = mlpk_vadd_i32(sums, (x >> first & 255) * mlpk_vfield(weights, first, 8));
#endif
  return sums;
}

MLPK_INLINE mlpk_vi mlpk_qdot_signed(mlpk_vi sums, mlpk_vi x, mlpk_vi weights) {
#if defined(MLPK_NEON) && defined(__ARM_FEATURE_DOTPROD)
  __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(x), "w"(weights));
#else
  for (int first = 0; first < 32; first += 8)
    sums = mlpk_vadd_i32(sums, mlpk_vfield(x, first, 8) * mlpk_vfield(weights, first, 8));
#endif
  return sums;
}

/* The same into the two halves of each lane, for unsigned bytes that are small enough never to overflow
 * those. */
MLPK_INLINE mlpk_vi mlpk_qdot_small(mlpk_vi sums, mlpk_vi small, mlpk_vi x) {
#if defined(MLPK_AVX2) || (defined(MLPK_AVX512) && defined(__AVX512BW__))
  mlpk_vi products;
  __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(small), "v"(x));
  return sums;
#else
  const mlpk_vhalves a = (mlpk_vhalves)small;
  const mlpk_vhalves even = (mlpk_vhalves)((mlpk_vu)x << 8 & 0xff00ff00U) >> 8;
  return (mlpk_vi)((mlpk_vhalves)sums + (a & 255) * even + (a >> 8) * ((mlpk_vhalves)x >> 8));
#endif
}

#if MLPK_LANES == 4

/* A vector is a 2x2 matrix of sums, two rows of 8 bytes, or two columns of 8 bytes. */
MLPK_INLINE mlpk_vi mlpk_qdot_matrix(mlpk_vi sums, mlpk_vi rows, mlpk_vi columns) {
#if defined(MLPK_NEON) && defined(__ARM_FEATURE_MATMUL_INT8)
  __asm__("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(rows), "w"(columns));
#else
  for (int i = 0; i < 2; ++i) {
    const mlpk_vi left = {rows[i], rows[i], rows[i + 2], rows[i + 2]};
    sums = mlpk_qdot_signed(sums, left, (mlpk_vi){columns[i], columns[i + 2], columns[i], columns[i + 2]});
  }
#endif
  return sums;
}

MLPK_INLINE mlpk_vi mlpk_qtwo_rows(const void* first, const void* second) {
  uint64_t rows[2];
  __builtin_memcpy(&rows[0], first, 8);
  __builtin_memcpy(&rows[1], second, 8);
  return (mlpk_vi)(mlpk_vdoubles){rows[0], rows[1]};
}

/* Of each operand, the lanes `half` * 2 and the next: in turns, or side by side. */
MLPK_INLINE mlpk_vi mlpk_qzip(mlpk_vi a, mlpk_vi b, int half) {
  return (mlpk_vi){a[2 * half], b[2 * half], a[2 * half + 1], b[2 * half + 1]};
}
MLPK_INLINE mlpk_vi mlpk_qjoin(mlpk_vi a, mlpk_vi b, int half) {
  return (mlpk_vi)(mlpk_vdoubles){((mlpk_vdoubles)a)[half], ((mlpk_vdoubles)b)[half]};
}

#endif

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
  const mlpk_vl product = __builtin_convertvector(x, mlpk_vl) * __builtin_convertvector(mantissa, mlpk_vl);
  return __builtin_convertvector((product + (1 << 30)) >> bits, mlpk_vi);
#endif
}

/* Each of these scales by mantissa / 2^31, divides by 2^shift and adds `zero`. */
MLPK_INLINE mlpk_vi mlpk_qscale(mlpk_vi x, mlpk_vi mantissa, mlpk_vi shift, int32_t zero) {
  const mlpk_vi high = mlpk_qhigh(x, mantissa, 31);
  const mlpk_vi mask = ~mlpk_qshift_left(mlpk_vsplat_i32(-1), shift);
  return mlpk_vadd_i32((high >> shift) - ((high & mask) > (mask >> 1) - (high >> 31)), mlpk_vsplat_i32(zero));
}

/* For shifts of at least 1. A tie moves away from zero because a negative number is first made 1 less. */
MLPK_INLINE mlpk_vi mlpk_qscale_down(mlpk_vi x, mlpk_vi mantissa, mlpk_vi shift_less_1, int32_t zero) {
  return ((((mlpk_qhigh(x, mantissa, 31) + (x >> 31)) >> shift_less_1) + 1) >> 1) + zero;
}

/* For shifts of at least 2, where all that is negative is then clamped to `zero` or above. */
MLPK_INLINE mlpk_vi mlpk_qscale_rectified(mlpk_vi x, mlpk_vi mantissa, mlpk_vi shift_less_2, int32_t zero) {
  return ((mlpk_qhigh(x, mantissa, 32) >> shift_less_2) + (2 * zero + 1)) >> 1;
}

#endif
