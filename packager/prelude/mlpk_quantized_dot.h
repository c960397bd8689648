/* The innermost loops of mlpk_quantized_shared.h: for Helium, for the DSP extension, and in plain C.

   mlpk_qwiden     turns `depth` signed bytes of two pixels into 16-bit columns, in an order of its own
   mlpk_qdot_2x2   adds the products of those with two interleaved rows to sums[2 * row + pixel]
   mlpk_qdot_1x2   adds the products of one pixel's bytes with two such rows to sums[2 * row]
   mlpk_qdot_taps  sets sums[2 * channel] for MLPK_QGROUP channels, from `first` on, of a depthwise layer
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_QUANTIZED_DOT_H
#define MLPK_QUANTIZED_DOT_H

#include <stdint.h>

#include "mlpk_quantized_layer.h"
#include "mlpk_vector.h"

#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_DSP) && !defined(__ARM_BIG_ENDIAN)
#define MLPK_ARM_DSP 1
#if defined(__ARM_FEATURE_MVE)
#define MLPK_HELIUM 1
#endif
#endif

MLPK_INLINE int32_t mlpk_qwrapping_add(int32_t a, int32_t b) { return (int32_t)((uint32_t)a + (uint32_t)b); }

/* a * b / 2^32, with ties rounded up, plus c. */
MLPK_INLINE int32_t mlpk_qhigh_add(int32_t a, int32_t b, int32_t c) {
#if defined(MLPK_ARM_DSP)
  __asm__("smmlar %0, %1, %2, %3" : "=r"(a) : "r"(a), "r"(b), "r"(c));
  return a;
#else
  return (int32_t)(((int64_t)a * b + ((int64_t)1 << 31)) >> 32) + c;
#endif
}

#if defined(MLPK_HELIUM)

typedef int8_t mlpk_qbytes4 __attribute__((vector_size(4), aligned(1), may_alias));
typedef int8_t mlpk_qbytes8 __attribute__((vector_size(8), aligned(1), may_alias));
typedef int16_t mlpk_qhalves4 __attribute__((vector_size(8), aligned(2), may_alias));
typedef int16_t mlpk_qhalves8 __attribute__((vector_size(16), aligned(2), may_alias));
typedef uint32_t mlpk_qwords4 __attribute__((vector_size(16), aligned(4), may_alias));

#define MLPK_QHALVES(p) __builtin_convertvector(*(const mlpk_qbytes8*)(p), mlpk_qhalves8)

MLPK_INLINE int32_t mlpk_qdot8(int32_t sum, mlpk_qhalves8 x, mlpk_qhalves8 weights) {
  __asm__("vmladava.s16 %0, %q1, %q2" : "+Te"(sum) : "w"(x), "w"(weights));
  return sum;
}

MLPK_INLINE void mlpk_qwiden(int16_t* columns, const int8_t* a, const int8_t* b, int32_t depth) {
  for (int32_t k = 0; k < depth; k += MLPK_QSTEP, columns += 2 * MLPK_QSTEP) {
    *(mlpk_qhalves8*)columns = MLPK_QHALVES(a + k);
    *(mlpk_qhalves8*)(columns + MLPK_QSTEP) = MLPK_QHALVES(b + k);
  }
}

MLPK_INLINE void mlpk_qdot_2x2(int32_t* sums, const int16_t* columns, const int8_t* weights, int32_t depth) {
  for (; depth > 0; depth -= MLPK_QSTEP, columns += 2 * MLPK_QSTEP, weights += 2 * MLPK_QSTEP) {
    const mlpk_qhalves8 a = *(const mlpk_qhalves8*)columns;
    const mlpk_qhalves8 b = *(const mlpk_qhalves8*)(columns + MLPK_QSTEP);
    const mlpk_qhalves8 first = MLPK_QHALVES(weights);
    const mlpk_qhalves8 second = MLPK_QHALVES(weights + MLPK_QSTEP);
    sums[0] = mlpk_qdot8(sums[0], a, first);
    sums[1] = mlpk_qdot8(sums[1], b, first);
    sums[2] = mlpk_qdot8(sums[2], a, second);
    sums[3] = mlpk_qdot8(sums[3], b, second);
  }
}

MLPK_INLINE void mlpk_qdot_1x2(int32_t* sums, const int8_t* x, const int8_t* weights, int32_t depth) {
  for (; depth > 0; depth -= MLPK_QSTEP, x += MLPK_QSTEP, weights += 2 * MLPK_QSTEP) {
    const mlpk_qhalves8 a = MLPK_QHALVES(x);
    sums[0] = mlpk_qdot8(sums[0], a, MLPK_QHALVES(weights));
    sums[2] = mlpk_qdot8(sums[2], a, MLPK_QHALVES(weights + MLPK_QSTEP));
  }
}

MLPK_INLINE void mlpk_qdot_taps(int32_t* sums, const int32_t* bias, const int8_t* const* inputs,
                                int32_t first, const int16_t* weights, int32_t taps) {
  mlpk_qwords4 total = *(const mlpk_qwords4*)bias;
  for (int32_t tap = 0; tap < taps; ++tap, weights += MLPK_QGROUP) {
    total += __builtin_convertvector(*(const mlpk_qbytes4*)(inputs[tap] + first), mlpk_qwords4) *
             __builtin_convertvector(*(const mlpk_qhalves4*)weights, mlpk_qwords4);
  }
  for (int i = 0; i < MLPK_QGROUP; ++i) sums[2 * i] = (int32_t)total[i];
}

#elif defined(MLPK_ARM_DSP)

/* SXTB16 widens bytes 0 and 2 of a word, or rotated, bytes 1 and 3. So the columns hold, for each four
   bytes, the even ones of both pixels and then the odd ones of both. */

typedef int32_t mlpk_qword __attribute__((may_alias));

MLPK_INLINE int32_t mlpk_qword_at(const int8_t* p) {
  int32_t word;
  __builtin_memcpy(&word, p, sizeof word);
  return word;
}

MLPK_INLINE int32_t mlpk_qeven(int32_t word) {
  __asm__("sxtb16 %0, %1" : "=r"(word) : "r"(word));
  return word;
}

MLPK_INLINE int32_t mlpk_qodd(int32_t word) {
  __asm__("sxtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
  return word;
}

MLPK_INLINE void mlpk_qwiden(int16_t* columns, const int8_t* a, const int8_t* b, int32_t depth) {
  mlpk_qword* to = (mlpk_qword*)columns;
  for (const int8_t* end = a + depth; a != end; a += 4, b += 4, to += 4) {
    const int32_t left = mlpk_qword_at(a);
    const int32_t right = mlpk_qword_at(b);
    to[0] = mlpk_qeven(left);
    to[1] = mlpk_qeven(right);
    to[2] = mlpk_qodd(left);
    to[3] = mlpk_qodd(right);
  }
}

/* The loops are in assembly because they need twelve of the thirteen registers, and compilers spill. */

#define MLPK_QTWO_BYTES(rotation)      \
  "ldrd %[a], %[b], [%[x]], #8\n\t"    \
  "sxtb16 %[t], %[u]" rotation         \
  "\n\t"                               \
  "smlad %[s0], %[a], %[t], %[s0]\n\t" \
  "smlad %[s1], %[b], %[t], %[s1]\n\t" \
  "sxtb16 %[t], %[v]" rotation         \
  "\n\t"                               \
  "smlad %[s2], %[a], %[t], %[s2]\n\t" \
  "smlad %[s3], %[b], %[t], %[s3]\n\t"

#define MLPK_QFOUR_BYTES(advance)                                                                           \
  "ldr %[v], [%[w], #8]\n\tldr %[u], [%[w]], #" advance "\n\t" MLPK_QTWO_BYTES("") MLPK_QTWO_BYTES(", ror " \
                                                                                                   "#8")

MLPK_INLINE void mlpk_qdot_2x2(int32_t* sums, const int16_t* columns, const int8_t* weights, int32_t depth) {
  int32_t a, b, t, u, v;
  __asm__("1:\n\t" MLPK_QFOUR_BYTES("4") MLPK_QFOUR_BYTES("12") "subs %[n], #8\n\tbne 1b"
          : [s0] "+r"(sums[0]), [s1] "+r"(sums[1]), [s2] "+r"(sums[2]), [s3] "+r"(sums[3]), [x] "+r"(columns),
            [w] "+r"(weights), [n] "+r"(depth), [a] "=&r"(a), [b] "=&r"(b), [t] "=&r"(t), [u] "=&r"(u),
            [v] "=&r"(v)
          :
          : "cc", "memory");
}

#define MLPK_QONE_ROW(sum)               \
  "ldrd %[u], %[v], [%[w]], #8\n\t"      \
  "sxtb16 %[t], %[u]\n\t"                \
  "smlad %[" sum "], %[a], %[t], %[" sum \
  "]\n\t"                                \
  "sxtb16 %[t], %[u], ror #8\n\t"        \
  "smlad %[" sum "], %[b], %[t], %[" sum \
  "]\n\t"                                \
  "sxtb16 %[t], %[v]\n\t"                \
  "smlad %[" sum "], %[c], %[t], %[" sum \
  "]\n\t"                                \
  "sxtb16 %[t], %[v], ror #8\n\t"        \
  "smlad %[" sum "], %[d], %[t], %[" sum "]\n\t"

MLPK_INLINE void mlpk_qdot_1x2(int32_t* sums, const int8_t* x, const int8_t* weights, int32_t depth) {
  int32_t a, b, c, d, t, u, v;
  __asm__(
      "1:\n\tldr %[b], [%[x]], #4\n\tldr %[d], [%[x]], #4\n\t"
      "sxtb16 %[a], %[b]\n\tsxtb16 %[b], %[b], ror #8\n\t"
      "sxtb16 %[c], %[d]\n\tsxtb16 %[d], %[d], ror #8\n\t" MLPK_QONE_ROW("s0")
          MLPK_QONE_ROW("s2") "subs %[n], #8\n\tbne 1b"
      : [s0] "+r"(sums[0]), [s2] "+r"(sums[2]), [x] "+r"(x), [w] "+r"(weights), [n] "+r"(depth), [a] "=&r"(a),
        [b] "=&r"(b), [c] "=&r"(c), [d] "=&r"(d), [t] "=&r"(t), [u] "=&r"(u), [v] "=&r"(v)
      :
      : "cc", "memory");
}

#define MLPK_QTAP                       \
  "ldr %[b], [%[x]], #4\n\t"            \
  "ldrd %[u], %[v], [%[w]], #8\n\t"     \
  "ldr %[b], [%[b], %[first]]\n\t"      \
  "sxtb16 %[a], %[b]\n\t"               \
  "sxtb16 %[b], %[b], ror #8\n\t"       \
  "smlabb %[s0], %[a], %[u], %[s0]\n\t" \
  "smlabt %[s1], %[b], %[u], %[s1]\n\t" \
  "smlatb %[s2], %[a], %[v], %[s2]\n\t" \
  "smlatt %[s3], %[b], %[v], %[s3]\n\t"

#define MLPK_QTAPS(text)                                                                                     \
  __asm__(text                                                                                               \
          : [s0] "+r"(s0), [s1] "+r"(s1), [s2] "+r"(s2), [s3] "+r"(s3), [x] "+r"(inputs), [w] "+r"(weights), \
            [a] "=&r"(a), [b] "=&r"(b), [u] "=&r"(u), [v] "=&r"(v)                                           \
          : [first] "r"(first)                                                                               \
          : "memory")

MLPK_INLINE void mlpk_qdot_taps(int32_t* sums, const int32_t* bias, const int8_t* const* inputs,
                                int32_t first, const int16_t* weights, int32_t taps) {
  int32_t s0 = bias[0], s1 = bias[1], s2 = bias[2], s3 = bias[3];
  int32_t a, b, u, v;
  if (taps == 9) {
    MLPK_QTAPS(MLPK_QTAP MLPK_QTAP MLPK_QTAP MLPK_QTAP MLPK_QTAP MLPK_QTAP MLPK_QTAP MLPK_QTAP MLPK_QTAP);
  } else {
    for (; taps > 0; --taps) MLPK_QTAPS(MLPK_QTAP);
  }
  sums[0] = s0, sums[2] = s1, sums[4] = s2, sums[6] = s3;
}

#else

MLPK_INLINE void mlpk_qwiden(int16_t* columns, const int8_t* a, const int8_t* b, int32_t depth) {
  for (int32_t k = 0; k < depth; ++k, columns += 2) {
    columns[0] = a[k];
    columns[1] = b[k];
  }
}

MLPK_INLINE void mlpk_qdot_2x2(int32_t* sums, const int16_t* columns, const int8_t* weights, int32_t depth) {
  for (; depth > 0; depth -= MLPK_QSTEP, weights += MLPK_QSTEP) {
    for (int k = 0; k < MLPK_QSTEP; ++k, columns += 2, ++weights) {
      sums[0] = mlpk_qwrapping_add(sums[0], columns[0] * weights[0]);
      sums[1] = mlpk_qwrapping_add(sums[1], columns[1] * weights[0]);
      sums[2] = mlpk_qwrapping_add(sums[2], columns[0] * weights[MLPK_QSTEP]);
      sums[3] = mlpk_qwrapping_add(sums[3], columns[1] * weights[MLPK_QSTEP]);
    }
  }
}

MLPK_INLINE void mlpk_qdot_1x2(int32_t* sums, const int8_t* x, const int8_t* weights, int32_t depth) {
  for (; depth > 0; depth -= MLPK_QSTEP, weights += MLPK_QSTEP) {
    for (int k = 0; k < MLPK_QSTEP; ++k, ++x, ++weights) {
      sums[0] = mlpk_qwrapping_add(sums[0], *x * weights[0]);
      sums[2] = mlpk_qwrapping_add(sums[2], *x * weights[MLPK_QSTEP]);
    }
  }
}

MLPK_INLINE void mlpk_qdot_taps(int32_t* sums, const int32_t* bias, const int8_t* const* inputs,
                                int32_t first, const int16_t* weights, int32_t taps) {
  int32_t total[MLPK_QGROUP] = {bias[0], bias[1], bias[2], bias[3]};
  for (int32_t tap = 0; tap < taps; ++tap, weights += MLPK_QGROUP) {
    const int8_t* x = inputs[tap] + first;
    for (int i = 0; i < MLPK_QGROUP; ++i) total[i] = mlpk_qwrapping_add(total[i], x[i] * weights[i]);
  }
  for (int i = 0; i < MLPK_QGROUP; ++i, sums += 2) *sums = total[i];
}

#endif

#endif
