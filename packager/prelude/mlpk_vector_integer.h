/* Vectors of integers, with the arithmetic of mlpk_integer.h. Those of up to 32 bits are widened to an
   mlpk_vi as they are loaded, and cut as they are stored. An mlpk_vl has as many lanes of 64 bits.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_VECTOR_INTEGER_H
#define MLPK_VECTOR_INTEGER_H

#include "mlpk_vector.h"

/* The signed field of `bits` that starts at bit `first`. */
MLPK_INLINE int32_t mlpk_field(int32_t word, int64_t first, int bits) {
  return (int32_t)((uint32_t)word << (32 - first - bits)) >> (32 - bits);
}

#if MLPK_LANES > 1

typedef uint32_t mlpk_vu __attribute__((vector_size(4 * MLPK_LANES)));
typedef int64_t mlpk_vl __attribute__((vector_size(8 * MLPK_LANES)));
typedef uint64_t mlpk_vul __attribute__((vector_size(8 * MLPK_LANES)));

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */

/* The `first` forms touch only `count` elements, and load zeros after them. */
#define MLPK_VECTOR_MEMORY(name, T, V)                                                                      \
  typedef T mlpk_packed_##name __attribute__((vector_size(sizeof(T) * MLPK_LANES), aligned(1), may_alias)); \
  MLPK_INLINE V mlpk_vload_##name(const T* p) {                                                             \
    return __builtin_convertvector(*(const mlpk_packed_##name*)p, V);                                       \
  }                                                                                                         \
  MLPK_INLINE void mlpk_vstore_##name(T* p, V v) {                                                          \
    *(mlpk_packed_##name*)p = __builtin_convertvector(v, mlpk_packed_##name);                               \
  }                                                                                                         \
  MLPK_INLINE V mlpk_vload_first_##name(const T* p, int64_t count) {                                        \
    T lanes[MLPK_LANES];                                                                                    \
    for (int i = 0; i < MLPK_LANES; ++i) lanes[i] = i < count ? p[i] : 0;                                   \
    return mlpk_vload_##name(lanes);                                                                        \
  }                                                                                                         \
  MLPK_INLINE void mlpk_vstore_first_##name(T* p, V v, int64_t count) {                                     \
    T lanes[MLPK_LANES];                                                                                    \
    mlpk_vstore_##name(lanes, v);                                                                           \
    for (int i = 0; i < MLPK_LANES; ++i) {                                                                  \
      if (i < count) p[i] = lanes[i];                                                                       \
    }                                                                                                       \
  }

MLPK_VECTOR_MEMORY(i8, int8_t, mlpk_vi)
MLPK_VECTOR_MEMORY(u8, uint8_t, mlpk_vi)
MLPK_VECTOR_MEMORY(i16, int16_t, mlpk_vi)
MLPK_VECTOR_MEMORY(u16, uint16_t, mlpk_vi)
MLPK_VECTOR_MEMORY(i32, int32_t, mlpk_vi)
MLPK_VECTOR_MEMORY(i64, int64_t, mlpk_vl)

#define MLPK_VECTOR_ARITHMETIC(name, T, V, U)                                                        \
  MLPK_INLINE V mlpk_vsplat_##name(T x) { return (V){0} + x; }                                       \
  MLPK_INLINE T mlpk_vlane_##name(V v, int64_t lane) { return v[lane]; }                             \
  MLPK_INLINE V mlpk_vadd_##name(V a, V b) { return (V)((U)a + (U)b); }                              \
  MLPK_INLINE V mlpk_vsub_##name(V a, V b) { return (V)((U)a - (U)b); }                              \
  MLPK_INLINE V mlpk_vmul_##name(V a, V b) { return (V)((U)a * (U)b); }                              \
  MLPK_INLINE V mlpk_vneg_##name(V a) { return (V)(-(U)a); }                                         \
  MLPK_INLINE V mlpk_vchoose_##name(V mask, V yes, V no) { return (yes & mask) | (no & ~mask); }     \
  MLPK_INLINE V mlpk_vmin_##name(V a, V b) { return mlpk_vchoose_##name((V)(a < b), a, b); }         \
  MLPK_INLINE V mlpk_vmax_##name(V a, V b) { return mlpk_vchoose_##name((V)(a > b), a, b); }         \
  MLPK_INLINE V mlpk_vabs_##name(V a) { return mlpk_vmax_##name(a, mlpk_vneg_##name(a)); }           \
  MLPK_INLINE mlpk_vi mlpk_veq_##name(V a, V b) { return __builtin_convertvector(a == b, mlpk_vi); } \
  MLPK_INLINE mlpk_vi mlpk_vlt_##name(V a, V b) { return __builtin_convertvector(a < b, mlpk_vi); }  \
  MLPK_INLINE mlpk_vi mlpk_vle_##name(V a, V b) { return __builtin_convertvector(a <= b, mlpk_vi); } \
  MLPK_INLINE V mlpk_vselect_##name(mlpk_vi mask, V yes, V no) {                                     \
    return mlpk_vchoose_##name(__builtin_convertvector(mask, V), yes, no);                           \
  }                                                                                                  \
  MLPK_INLINE V mlpk_vshl_##name(V a, V count) {                                                     \
    const T most = (T)(8 * sizeof(T) - 1);                                                           \
    return (V)((U)a << (U)(count & most)) & (V)((count & ~most) == 0);                               \
  }                                                                                                  \
  MLPK_INLINE V mlpk_vshr_##name(V a, V count) {                                                     \
    const T most = (T)(8 * sizeof(T) - 1);                                                           \
    return a >> mlpk_vchoose_##name((V)((count & ~most) == 0), count, mlpk_vsplat_##name(most));     \
  }                                                                                                  \
  MLPK_INLINE mlpk_vf mlpk_vf32_from_##name(V a) { return __builtin_convertvector(a, mlpk_vf); }

MLPK_VECTOR_ARITHMETIC(i32, int32_t, mlpk_vi, mlpk_vu)
MLPK_VECTOR_ARITHMETIC(i64, int64_t, mlpk_vl, mlpk_vul)

/* NOLINTEND(bugprone-macro-parentheses) */

MLPK_INLINE mlpk_vl mlpk_vi64_from_i32(mlpk_vi a) { return __builtin_convertvector(a, mlpk_vl); }
MLPK_INLINE mlpk_vi mlpk_vi32_from_i64(mlpk_vl a) { return __builtin_convertvector(a, mlpk_vi); }
MLPK_INLINE mlpk_vl mlpk_vcount_from(int64_t first) { return (mlpk_vl){MLPK_EACH_LANE(+)} + first; }

MLPK_INLINE mlpk_vi mlpk_vfma_i32(mlpk_vi a, mlpk_vi b, mlpk_vi c) {
  return mlpk_vadd_i32(mlpk_vmul_i32(a, b), c);
}

MLPK_INLINE mlpk_vi mlpk_vfield(mlpk_vi words, int64_t first, int bits) {
  return (mlpk_vi)((mlpk_vu)words << (uint32_t)(32 - first - bits)) >> (32 - bits);
}

#endif

#endif
