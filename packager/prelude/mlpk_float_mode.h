/* A thread's floating-point mode: flush-to-zero and the rounding direction. Audio hosts set it on their own
   threads, and a pool's workers must compute as their caller does.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_FLOAT_MODE_H
#define MLPK_FLOAT_MODE_H

#include <stdint.h>

#if defined(__GNUC__) && defined(__SSE__)
typedef uint32_t mlpk_float_mode;
#define MLPK_READ_MODE(mode) __asm__ volatile("stmxcsr %0" : "=m"(mode))
#define MLPK_WRITE_MODE(mode) __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory")
#elif defined(__GNUC__) && defined(__aarch64__)
typedef uint64_t mlpk_float_mode;
#define MLPK_READ_MODE(mode) __asm__ volatile("mrs %0, fpcr" : "=r"(mode))
#define MLPK_WRITE_MODE(mode) __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory")
#elif defined(__GNUC__) && defined(__arm__) && defined(__ARM_FP)
typedef uint32_t mlpk_float_mode;
#define MLPK_READ_MODE(mode) __asm__ volatile("vmrs %0, fpscr" : "=r"(mode))
#define MLPK_WRITE_MODE(mode) __asm__ volatile("vmsr fpscr, %0" : : "r"(mode) : "memory")
#elif defined(__GNUC__) && defined(__riscv_flen)
typedef uintptr_t mlpk_float_mode;
#define MLPK_READ_MODE(mode) __asm__ volatile("frrm %0" : "=r"(mode))
#define MLPK_WRITE_MODE(mode) __asm__ volatile("fsrm %0" : : "r"(mode) : "memory")
#else
typedef uint8_t mlpk_float_mode;
#define MLPK_READ_MODE(mode) ((mode) = 0)
#define MLPK_WRITE_MODE(mode) ((void)(mode))
#endif

static inline mlpk_float_mode mlpk_get_float_mode(void) {
  mlpk_float_mode mode;
  MLPK_READ_MODE(mode);
  return mode;
}

static inline void mlpk_set_float_mode(mlpk_float_mode mode) { MLPK_WRITE_MODE(mode); }

#endif
