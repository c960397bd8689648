/* The arithmetic here counts on every operation being rounded by itself, and on infinities and NaN. This
   header asks the compiler for that, whatever its flags, or stops it. It comes before any function that has
   floats. SPDX-License-Identifier: 0BSD */
#ifndef MLPK_IEEE_H
#define MLPK_IEEE_H

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(_M_FP_FAST) || \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "these sources give wrong results with -ffast-math or -Ofast: add -fno-fast-math for them"
#endif

#if defined(__FLT_EVAL_METHOD__) && __FLT_EVAL_METHOD__ == 2
#error "these sources give wrong results on the x87: add -msse2 -mfpmath=sse"
#endif

#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off")
#elif defined(_MSC_VER)
#pragma fp_contract(off)
#endif

#endif
