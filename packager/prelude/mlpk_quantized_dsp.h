/* The loops of mlpk_quantized_dot.h for Arm's DSP extension.

   SXTB16 widens bytes 0 and 2 of a word or, rotated, bytes 1 and 3. SMLAD adds the two products of such
   halves. A word of weights thus gives two steps of each of two filters, and the columns hold the same two
   steps of each pixel. SPDX-License-Identifier: 0BSD */
#ifndef MLPK_QUANTIZED_DSP_H
#define MLPK_QUANTIZED_DSP_H

#include <stddef.h>
#include <stdint.h>

#include "mlpk_call.h"
#include "mlpk_quantized_layer.h"
#include "mlpk_vector.h"

typedef uint32_t mlpk_qword __attribute__((may_alias));

/* Four bytes become two words, `pitch` apart. */
MLPK_INLINE void mlpk_qwiden_word(mlpk_qword* to, ptrdiff_t pitch, const int8_t* from) {
  uint32_t word;
  uint32_t even;
  __builtin_memcpy(&word, from, sizeof word);
  __asm__("sxtb16 %0, %1" : "=r"(even) : "r"(word));
  __asm__("sxtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
  to[0] = (even & 0xffff) | word << 16;
  to[pitch] = even >> 16 | (word & 0xffff0000);
}

MLPK_OUT_OF_LINE void mlpk_qwiden(int16_t* columns, const int8_t* const* rows, int32_t depth) {
  const int8_t* a = rows[0];
  const int8_t* b = rows[1];
  const int8_t* c = rows[2];
  mlpk_qword* to = (mlpk_qword*)columns;
  for (const int8_t* end = a + depth; a != end; a += MLPK_QSTEP, b += MLPK_QSTEP, c += MLPK_QSTEP) {
    for (int k = 0; k < MLPK_QSTEP; k += 4, to += 2 * MLPK_QPIXELS) {
      mlpk_qwiden_word(to, MLPK_QPIXELS, a + k);
      mlpk_qwiden_word(to + 1, MLPK_QPIXELS, b + k);
      mlpk_qwiden_word(to + 2, MLPK_QPIXELS, c + k);
    }
  }
}

MLPK_INLINE void mlpk_qwiden_row(int16_t* column, const int8_t* row, int32_t depth) {
  for (int32_t k = 0; k < depth; k += 4) mlpk_qwiden_word((mlpk_qword*)(column + k), 1, row + k);
}

/* The loops are in assembly because they need all fourteen registers, and compilers spill. The six arguments
   arrive in r0 to r5, and also lie on the stack in that order. r7 may be the frame pointer, so it is saved.
 */
#define MLPK_QLOOP(a, b, c, d, e, f, text)                                           \
  do {                                                                               \
    const uintptr_t given[] = {(uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c),       \
                               (uintptr_t)(d), (uintptr_t)(e), (uintptr_t)(f)};      \
    register uintptr_t r0 __asm__("r0") = given[0];                                  \
    register uintptr_t r1 __asm__("r1") = given[1];                                  \
    register uintptr_t r2 __asm__("r2") = given[2];                                  \
    register uintptr_t r3 __asm__("r3") = given[3];                                  \
    register uintptr_t r4 __asm__("r4") = given[4];                                  \
    register uintptr_t r5 __asm__("r5") = given[5];                                  \
    __asm__ volatile("push {r0-r5, r7}\n" text "add sp, #24\npop {r7}\n"             \
                     : "+r"(r0), "+r"(r1), "+r"(r2), "+r"(r3), "+r"(r4), "+r"(r5)    \
                     :                                                               \
                     : "r6", "r8", "r9", "r10", "r11", "r12", "lr", "cc", "memory"); \
  } while (0)

/* clang-format off */

/* r0 to r5 are the sums, r6 the columns and r7 the weights. The first steps add to the biases in r0 and r3. */
#define MLPK_QTWO_STEPS(word, b, c, e, f)   \
  "ldm.w r6!, {r8, r9, r10}\n"              \
  "sxtb16 lr, " word "\n"                   \
  "smlad r1, r9, lr, " b "\n"               \
  "smlad r2, r10, lr, " c "\n"              \
  "smlad r0, r8, lr, r0\n"                  \
  "sxtb16 lr, " word ", ror #8\n"           \
  "smlad r4, r9, lr, " e "\n"               \
  "smlad r5, r10, lr, " f "\n"              \
  "smlad r3, r8, lr, r3\n"

#define MLPK_QFOUR_STEPS(b, c, e, f)        \
  "ldrd r11, r12, [r7], #8\n"               \
  MLPK_QTWO_STEPS("r11", b, c, e, f)        \
  MLPK_QTWO_STEPS("r12", "r1", "r2", "r4", "r5")

#define MLPK_QFOUR_MORE MLPK_QFOUR_STEPS("r1", "r2", "r4", "r5")

/* After the first eight steps, a jump enters the loop where whole rounds of 32 remain. */
MLPK_OUT_OF_LINE void mlpk_qsum_columns(int32_t* sums, const int16_t* columns, const int8_t* weights,
                                        int32_t depth, int32_t count) {
  const int32_t bytes_for_eight = 2 * 19 * 4;
  const int32_t skipped = depth == MLPK_QSTEP ? 4 : (1 - depth / MLPK_QSTEP) & 3;
  MLPK_QLOOP(columns, sums, sums + MLPK_QPIXELS * count, columns + MLPK_QPIXELS * depth,
             skipped * bytes_for_eight, weights,
      "mov r6, r0\n"
      "mov r7, r5\n"
      "1: ldrd r0, r3, [r7], #8\n"
      MLPK_QFOUR_STEPS("r0", "r0", "r3", "r3") MLPK_QFOUR_MORE
      "ldr lr, [sp, #16]\n"
      "add pc, lr\n"
      "nop\n"
      "2:" MLPK_QFOUR_MORE MLPK_QFOUR_MORE MLPK_QFOUR_MORE MLPK_QFOUR_MORE
      MLPK_QFOUR_MORE MLPK_QFOUR_MORE MLPK_QFOUR_MORE MLPK_QFOUR_MORE
      "ldr lr, [sp, #12]\n"
      "cmp r6, lr\n"
      "bne 2b\n"
      "ldm sp, {r6, r8, r9}\n"
      "stm r8!, {r0-r5}\n"
      "str r8, [sp, #4]\n"
      "cmp r8, r9\n"
      "blo 1b\n");
}

#define MLPK_QROW_STEPS(x, word)            \
  "sxtb16 lr, " word "\n"                   \
  "smlad r0, " x ", lr, r0\n"               \
  "sxtb16 lr, " word ", ror #8\n"           \
  "smlad r1, " x ", lr, r1\n"

MLPK_OUT_OF_LINE void mlpk_qsum_row(int32_t* sums, const int16_t* column, const int8_t* weights,
                                    ptrdiff_t pitch, int32_t depth, int32_t count) {
  MLPK_QLOOP(sums, sums + MLPK_QPIXELS * count, column, column + depth, weights, pitch - 2 * depth,
      "mov r7, r4\n"
      "mov r4, r0\n"
      "1: ldr r2, [sp, #8]\n"
      "ldr r0, [r4]\n"
      "ldr r1, [r4, #12]\n"
      "2: ldm r2!, {r4, r5, r6, r8}\n"
      "ldm r7!, {r9, r10, r11, r12}\n"
      MLPK_QROW_STEPS("r4", "r9") MLPK_QROW_STEPS("r5", "r10")
      MLPK_QROW_STEPS("r6", "r11") MLPK_QROW_STEPS("r8", "r12")
      "cmp r2, r3\n"
      "bne 2b\n"
      "ldrd r4, r5, [sp]\n"
      "str r1, [r4, #12]\n"
      "str r0, [r4], #24\n"
      "str r4, [sp]\n"
      "ldr r6, [sp, #20]\n"
      "add r7, r6\n"
      "cmp r4, r5\n"
      "blo 1b\n");
}

/* r0 to r3 are the sums, r4 the weights, r5 the channel's offset and r6 the taps. */
#define MLPK_QTWO_TAPS(widen, taps)         \
  "ldrd r7, r9, " taps "\n"                 \
  "ldr r7, [r7, r5]\n"                      \
  "ldr r9, [r9, r5]\n"                      \
  "ldm r4!, {r10, r11, r12, lr}\n"          \
  "pkhbt r8, r7, r9, lsl #16\n"             \
  "pkhtb r9, r9, r7, asr #16\n"             \
  widen " r7, r8\n"                         \
  "smlad r0, r7, r10, r0\n"                 \
  widen " r7, r8, ror #8\n"                 \
  "smlad r1, r7, r11, r1\n"                 \
  widen " r7, r9\n"                         \
  "smlad r2, r7, r12, r2\n"                 \
  widen " r7, r9, ror #8\n"                 \
  "smlad r3, r7, lr, r3\n"

#define MLPK_QNINE_TAPS(widen)                                                  \
  MLPK_QTWO_TAPS(widen, "[r6]") MLPK_QTWO_TAPS(widen, "[r6, #8]")               \
  MLPK_QTWO_TAPS(widen, "[r6, #16]") MLPK_QTWO_TAPS(widen, "[r6, #24]")         \
  "ldr r9, [r6, #32]\n"                     \
  "ldr r9, [r9, r5]\n"                      \
  "ldm r4!, {r10, r11, r12, lr}\n"          \
  widen " r7, r9\n"                         \
  widen " r9, r9, ror #8\n"                 \
  "smlabb r0, r7, r10, r0\n"                \
  "smlabb r1, r9, r11, r1\n"                \
  "smlatb r2, r7, r12, r2\n"                \
  "smlatb r3, r9, lr, r3\n"

#define MLPK_QANY_TAPS(widen)               \
  "ldr r6, [sp, #8]\n"                      \
  "2:" MLPK_QTWO_TAPS(widen, "[r6], #8")    \
  "ldr r7, [sp, #12]\n"                     \
  "cmp r6, r7\n"                            \
  "blo 2b\n"

#define MLPK_QGROUPS(all_taps)                                              \
  MLPK_QLOOP(sums, offset + count, inputs, inputs + taps, weights, offset,  \
      "mov r6, r2\n"                        \
      "1: ldm r4!, {r0-r3}\n"               \
      all_taps                              \
      "ldrd r8, r9, [sp]\n"                 \
      "str r1, [r8, #12]\n"                 \
      "str r2, [r8, #24]\n"                 \
      "str r3, [r8, #36]\n"                 \
      "str r0, [r8], #48\n"                 \
      "str r8, [sp]\n"                      \
      "adds r5, #4\n"                       \
      "cmp r5, r9\n"                        \
      "bne 1b\n")

/* clang-format on */

MLPK_INLINE void mlpk_qsum_groups(int32_t* sums, const int8_t* const* inputs, ptrdiff_t offset,
                                  const int16_t* weights, int32_t taps, int32_t count, int is_unsigned) {
  if (taps == 9 && !is_unsigned) {
    MLPK_QGROUPS(MLPK_QNINE_TAPS("sxtb16"));
  } else if (taps == 9) {
    MLPK_QGROUPS(MLPK_QNINE_TAPS("uxtb16"));
  } else if (!is_unsigned) {
    MLPK_QGROUPS(MLPK_QANY_TAPS("sxtb16"));
  } else {
    MLPK_QGROUPS(MLPK_QANY_TAPS("uxtb16"));
  }
}

#endif
