/* Which instructions this CPU and its operating system allow: freestanding C99.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_CPU_H
#define MLPK_CPU_H

#include <stdint.h>

/* X(constant, the name in a manifest, bit) */
#define MLPK_CPU_FEATURES(X)               \
  X(MLPK_CPU_AVX2, "avx2", 0)              \
  X(MLPK_CPU_FMA, "fma", 1)                \
  X(MLPK_CPU_F16C, "f16c", 2)              \
  X(MLPK_CPU_AVX512F, "avx512f", 3)        \
  X(MLPK_CPU_AVX512DQ, "avx512dq", 4)      \
  X(MLPK_CPU_AVX512BW, "avx512bw", 5)      \
  X(MLPK_CPU_AVX512VL, "avx512vl", 6)      \
  X(MLPK_CPU_AVX512VNNI, "avx512vnni", 7)  \
  X(MLPK_CPU_DOTPROD, "dotprod", 8)        \
  X(MLPK_CPU_AVXVNNI, "avxvnni", 9)        \
  X(MLPK_CPU_AVX512BF16, "avx512bf16", 10) \
  X(MLPK_CPU_I8MM, "i8mm", 11)             \
  X(MLPK_CPU_BF16, "bf16", 12)

#define MLPK_CPU_CONSTANT(constant, name, bit) constant = 1 << (bit),
enum { MLPK_CPU_FEATURES(MLPK_CPU_CONSTANT) MLPK_CPU_BASELINE = 0 };
#undef MLPK_CPU_CONSTANT

#if defined(__x86_64__) && defined(__GNUC__)

typedef struct mlpk_cpuid_leaf {
  uint32_t eax, ebx, ecx, edx;
} mlpk_cpuid_leaf;

static inline mlpk_cpuid_leaf mlpk_cpuid(uint32_t number, uint32_t part) {
  mlpk_cpuid_leaf leaf;
  __asm__("cpuid" : "=a"(leaf.eax), "=b"(leaf.ebx), "=c"(leaf.ecx), "=d"(leaf.edx) : "a"(number), "c"(part));
  return leaf;
}

static inline uint32_t mlpk_cpu_features(void) {
  const uint32_t osxsave_and_avx = 3u << 27;
  const uint32_t ymm_state = 0x06;
  const uint32_t zmm_state = 0xe6;
  const uint32_t basic = mlpk_cpuid(1, 0).ecx;
  mlpk_cpuid_leaf extended;
  uint32_t further = 0;
  uint32_t saved = 0;
  uint32_t saved_high = 0;
  uint32_t features = 0;

  /* Wide registers are usable only if the operating system saves them. */
  if ((basic & osxsave_and_avx) != osxsave_and_avx) return 0;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(saved_high) : "c"(0));
  if ((saved & ymm_state) != ymm_state) return 0;
  if (basic >> 12 & 1) features |= MLPK_CPU_FMA;
  if (basic >> 29 & 1) features |= MLPK_CPU_F16C;

  if (mlpk_cpuid(0, 0).eax < 7) return features;
  extended = mlpk_cpuid(7, 0);
  if (extended.eax > 0) further = mlpk_cpuid(7, 1).eax;
  if (further >> 4 & 1) features |= MLPK_CPU_AVXVNNI;
  if (extended.ebx >> 5 & 1) features |= MLPK_CPU_AVX2;
  if ((saved & zmm_state) != zmm_state) return features;
  if (extended.ebx >> 16 & 1) features |= MLPK_CPU_AVX512F;
  if (extended.ebx >> 17 & 1) features |= MLPK_CPU_AVX512DQ;
  if (extended.ebx >> 30 & 1) features |= MLPK_CPU_AVX512BW;
  if (extended.ebx >> 31 & 1) features |= MLPK_CPU_AVX512VL;
  if (extended.ecx >> 11 & 1) features |= MLPK_CPU_AVX512VNNI;
  if (further >> 5 & 1) features |= MLPK_CPU_AVX512BF16;
  return features;
}

#elif defined(__aarch64__) && defined(__linux__)

#ifdef __cplusplus
#include <sys/auxv.h>
#else
unsigned long getauxval(unsigned long type);
#endif

static inline uint32_t mlpk_cpu_features(void) {
  const unsigned long at_hwcap = 16;
  const unsigned long at_hwcap2 = 26;
  uint32_t features = 0;
  if (getauxval(at_hwcap) >> 20 & 1) features |= MLPK_CPU_DOTPROD;
  if (getauxval(at_hwcap2) >> 13 & 1) features |= MLPK_CPU_I8MM;
  if (getauxval(at_hwcap2) >> 14 & 1) features |= MLPK_CPU_BF16;
  return features;
}

#elif defined(__aarch64__) && defined(__ENVIRONMENT_IPHONE_OS_VERSION_MIN_REQUIRED__)

int sysctlbyname(const char* name, void* value, __SIZE_TYPE__* size, void* next, __SIZE_TYPE__ next_size);

static inline uint32_t mlpk_cpu_features(void) {
  int has = 0;
  __SIZE_TYPE__ size = sizeof has;
  return sysctlbyname("hw.optional.arm.FEAT_DotProd", &has, &size, 0, 0) == 0 && has ? MLPK_CPU_DOTPROD : 0;
}

#else

static inline uint32_t mlpk_cpu_features(void) { return 0; }

#endif

#endif
