/* The innermost loops of mlpk_quantized_shared.h: for Helium, for the DSP extension, and in plain C.

   mlpk_qwiden        turns `depth` signed bytes of two pixels into 16-bit columns, in an order of its own
   mlpk_qsum_columns  multiplies those by `count` rows of weights, into sums[2 * row + pixel]
   mlpk_qsum_row      does the same for the bytes of one pixel, which stands for both
   mlpk_qsum_groups   sets sums[2 * (channel - first)] for whole groups of a depthwise layer's channels
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_QUANTIZED_DOT_H
#define MLPK_QUANTIZED_DOT_H

#include <stddef.h>
#include <stdint.h>

#include "mlpk_call.h"
#include "mlpk_quantized_layer.h"
#include "mlpk_vector.h"

#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_DSP) && \
    defined(__ARM_FEATURE_UNALIGNED) && !defined(__ARM_BIG_ENDIAN)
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

/* The loops are in assembly because they need every register but the frame pointer, and compilers spill.
   What does not fit is in `block`, to which r0 points. */
#define MLPK_QLOOP(block, text)                                                                         \
  do {                                                                                                  \
    register const void** r0 __asm__("r0") = block;                                                     \
    __asm__ volatile(text                                                                               \
                     :                                                                                  \
                     : "r"(r0)                                                                          \
                     : "r1", "r2", "r3", "r4", "r5", "r6", "r8", "r9", "r10", "r11", "r12", "lr", "cc", \
                       "memory");                                                                       \
  } while (0)

/* clang-format off */

/* Around the loop over the depth: r1 to r4 are the sums, r5 and r6 the input and its end, r8 the weights. */
#define MLPK_QROWS(step)                 \
  "ldr r8, [r0, #20]\n"                  \
  "1: ldm r0, {r2, r5, r6}\n"            \
  "ldrd r1, r3, [r2], #8\n"              \
  "str r2, [r0]\n"                       \
  step                                   \
  "ldrd r5, r6, [r0, #12]\n"             \
  "stmia r5!, {r1, r2, r3, r4}\n"        \
  "str r5, [r0, #12]\n"                  \
  "cmp r5, r6\n"                         \
  "blo 1b\n"

#define MLPK_QTWO_BYTES(rotation)        \
  "ldrd r9, r10, [r5], #8\n"             \
  "sxtb16 lr, r11" rotation "\n"         \
  "smlad r1, r9, lr, r1\n"               \
  "smlad r2, r10, lr, r2\n"              \
  "sxtb16 lr, r12" rotation "\n"         \
  "smlad r3, r9, lr, r3\n"               \
  "smlad r4, r10, lr, r4\n"

#define MLPK_QFOUR_BYTES(advance)        \
  "ldr r12, [r8, #8]\n"                  \
  "ldr r11, [r8], #" advance "\n"        \
  MLPK_QTWO_BYTES("")                    \
  MLPK_QTWO_BYTES(", ror #8")

MLPK_OUT_OF_LINE void mlpk_qsum_columns(int32_t* sums, const int32_t* bias, const int16_t* columns,
                                        const int8_t* weights, int32_t depth, int32_t count) {
  const void* block[] = {bias, columns, columns + 2 * depth, sums, sums + 2 * count, weights};
  MLPK_QLOOP(block, MLPK_QROWS(
      "mov r2, r1\n"
      "mov r4, r3\n"
      "2:" MLPK_QFOUR_BYTES("4") MLPK_QFOUR_BYTES("12")
      "cmp r5, r6\n"
      "bne 2b\n"));
}

#define MLPK_QONE_ROW(sum)               \
  "ldrd r11, r12, [r8], #8\n"            \
  "sxtb16 lr, r11\n"                     \
  "smlad " sum ", r2, lr, " sum "\n"     \
  "sxtb16 lr, r11, ror #8\n"             \
  "smlad " sum ", r4, lr, " sum "\n"     \
  "sxtb16 lr, r12\n"                     \
  "smlad " sum ", r9, lr, " sum "\n"     \
  "sxtb16 lr, r12, ror #8\n"             \
  "smlad " sum ", r10, lr, " sum "\n"

MLPK_OUT_OF_LINE void mlpk_qsum_row(int32_t* sums, const int32_t* bias, const int8_t* row,
                                    const int8_t* weights, int32_t depth, int32_t count) {
  const void* block[] = {bias, row, row + depth, sums, sums + 2 * count, weights};
  MLPK_QLOOP(block, MLPK_QROWS(
      "2: ldr r4, [r5], #4\n"
      "ldr r10, [r5], #4\n"
      "sxtb16 r2, r4\n"
      "sxtb16 r4, r4, ror #8\n"
      "sxtb16 r9, r10\n"
      "sxtb16 r10, r10, ror #8\n"
      MLPK_QONE_ROW("r1") MLPK_QONE_ROW("r3")
      "cmp r5, r6\n"
      "bne 2b\n"
      "mov r2, r1\n"
      "mov r4, r3\n"));
}

/* r1 to r4 are the sums, r5 the biases, r6 the inputs, r8 the weights and r9 the channel. */
#define MLPK_QTAP(input)                 \
  "ldr r10, " input "\n"                 \
  "ldrd r11, r12, [r8], #8\n"            \
  "ldr r10, [r10, r9]\n"                 \
  "sxtb16 lr, r10\n"                     \
  "sxtb16 r10, r10, ror #8\n"            \
  "smlabb r1, lr, r11, r1\n"             \
  "smlabt r2, r10, r11, r2\n"            \
  "smlatb r3, lr, r12, r3\n"             \
  "smlatt r4, r10, r12, r4\n"

#define MLPK_QGROUPS(taps)               \
  "ldm r0, {r5, r6, r8, r9}\n"           \
  "1: ldmia r5!, {r1, r2, r3, r4}\n"     \
  taps                                   \
  "ldrd r10, r11, [r0, #16]\n"           \
  "str r2, [r10, #8]\n"                  \
  "str r3, [r10, #16]\n"                 \
  "str r4, [r10, #24]\n"                 \
  "str r1, [r10], #32\n"                 \
  "str r10, [r0, #16]\n"                 \
  "add r9, r9, #4\n"                     \
  "cmp r5, r11\n"                        \
  "blo 1b\n"

MLPK_INLINE void mlpk_qsum_groups(int32_t* sums, const int32_t* bias, const int8_t* const* inputs,
                                  const int16_t* weights, int32_t taps, int32_t first, int32_t end) {
  const void* block[] = {bias + first, inputs, weights + first * taps, (const void*)(intptr_t)first,
                         sums, bias + end, inputs + taps};
  if (taps == 9) {
    MLPK_QLOOP(block, MLPK_QGROUPS(
        MLPK_QTAP("[r6]") MLPK_QTAP("[r6, #4]") MLPK_QTAP("[r6, #8]")
        MLPK_QTAP("[r6, #12]") MLPK_QTAP("[r6, #16]") MLPK_QTAP("[r6, #20]")
        MLPK_QTAP("[r6, #24]") MLPK_QTAP("[r6, #28]") MLPK_QTAP("[r6, #32]")));
  } else {
    MLPK_QLOOP(block, MLPK_QGROUPS(
        "ldr r6, [r0, #4]\n"
        "2:" MLPK_QTAP("[r6], #4")
        "ldr r10, [r0, #24]\n"
        "cmp r6, r10\n"
        "bne 2b\n"));
  }
}

/* clang-format on */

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

#if defined(MLPK_HELIUM) || !defined(MLPK_ARM_DSP)

MLPK_OUT_OF_LINE void mlpk_qsum_columns(int32_t* sums, const int32_t* bias, const int16_t* columns,
                                        const int8_t* weights, int32_t depth, int32_t count) {
  for (const int32_t* end = bias + count; bias < end; bias += 2, sums += 4, weights += (ptrdiff_t)2 * depth) {
    int32_t tile[4] = {bias[0], bias[0], bias[1], bias[1]};
    mlpk_qdot_2x2(tile, columns, weights, depth);
    sums[0] = tile[0], sums[1] = tile[1], sums[2] = tile[2], sums[3] = tile[3];
  }
}

MLPK_OUT_OF_LINE void mlpk_qsum_row(int32_t* sums, const int32_t* bias, const int8_t* row,
                                    const int8_t* weights, int32_t depth, int32_t count) {
  for (const int32_t* end = bias + count; bias < end; bias += 2, sums += 4, weights += (ptrdiff_t)2 * depth) {
    int32_t tile[4] = {bias[0], 0, bias[1], 0};
    mlpk_qdot_1x2(tile, row, weights, depth);
    sums[0] = sums[1] = tile[0];
    sums[2] = sums[3] = tile[2];
  }
}

MLPK_INLINE void mlpk_qsum_groups(int32_t* sums, const int32_t* bias, const int8_t* const* inputs,
                                  const int16_t* weights, int32_t taps, int32_t first, int32_t end) {
  for (; first < end; first += MLPK_QGROUP, sums += (ptrdiff_t)2 * MLPK_QGROUP)
    mlpk_qdot_taps(sums, bias + first, inputs, first, weights + (ptrdiff_t)first * taps, taps);
}

#endif

#endif
