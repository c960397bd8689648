/* What hand-written C gets for <string.h>: the three functions that every target has, and two more.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_C_STRING_H
#define MLPK_C_STRING_H

#include <stddef.h>

#if defined(__GNUC__)
#define memcpy(to, from, bytes) __builtin_memcpy(to, from, bytes)
#define memmove(to, from, bytes) __builtin_memmove(to, from, bytes)
#define memset(to, byte, bytes) __builtin_memset(to, byte, bytes)
#else
#include <string.h>
#endif

static inline int mlpk_c_memcmp(const void* a, const void* b, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) {
    const int difference = ((const unsigned char*)a)[i] - ((const unsigned char*)b)[i];
    if (difference != 0) return difference;
  }
  return 0;
}

static inline size_t mlpk_c_strlen(const char* text) {
  size_t length = 0;
  while (text[length]) ++length;
  return length;
}

#define memcmp mlpk_c_memcmp
#define strlen mlpk_c_strlen

#endif
